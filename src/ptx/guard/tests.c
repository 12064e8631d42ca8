/* A *test* is what correct code pays for: a few comparisons for a whole span of accesses, and a
 * branch. It may fail when nothing is wrong, since the examiner then looks at each access exactly.
 */
#include <inttypes.h>
#include <string.h>

#include "base/list.h"
#include "ptx/guard/writer.h"

const ptx_variable *guard_native_variable(const guard_writer *w, const guard_access *access)
{
    traced value = trace_operand(w->found, &access->address);
    bool is_native =
        value.origin == ORIGIN_VARIABLE && space_in_twin(value.variable->space) == access->space;
    return is_native ? value.variable : NULL;
}

void guard_load_bounds(guard_writer *w, const guard_access *access)
{
    const ptx_variable *native = guard_native_variable(w, access);
    if (native)
        guard_load_variable_region(w, native, false);
    else
        guard_load_region(w, trace_operand(w->found, &access->address));
}

bool guard_has_same_bounds(const guard_writer *w, const guard_access *a, const guard_access *b)
{
    traced x = trace_operand(w->found, &a->address), y = trace_operand(w->found, &b->address);
    return a->space == b->space && x.origin == y.origin && x.variable == y.variable &&
           x.index == y.index;
}

void guard_load_base(guard_writer *w, const guard_access *access, int64_t offset)
{
    const ptx_operand *address = &access->address;
    const ptx_variable *native = guard_native_variable(w, access);
    bool is_variable = address->base == PTX_OPERAND_VARIABLE;
    if (is_variable)
        guard_load_address(w, "at", address->variable);
    else if (address->base == PTX_OPERAND_NONE)
        guard_emit(w, "mov.u64 $at, 0;");
    else if (ptx_type_bits(address->type) == 32 ||
             (native && (native->space == PTX_SPACE_SHARED || native->space == PTX_SPACE_LOCAL)))
        guard_emit(w, "cvt.s64.s32 $at, %s;", guard_name(w, address));
    else
        guard_emit(w, "mov.b64 $at, %s;", guard_name(w, address));
    if (offset)
        guard_emit(w, "add.s64 $at, $at, %" PRId64 ";", offset);
    if (!native)
        guard_make_generic(w, "at", is_variable ? address->variable->space : access->space);
}

void guard_open_test(guard_writer *w, bool needs_safe)
{
    guard_emit(w, needs_safe ? "mov.pred $ok, $safe;" : "mov.pred $ok, 1;");
    guard_emit(w, "mov.b32 $odd, 0;");
}

/* The bits that should be clear are gathered in $odd, for one comparison. */
void guard_test_alignment(guard_writer *w, int64_t offset, uint32_t alignment)
{
    if (alignment == 1)
        return;
    guard_emit(w, "cvt.u32.u64 $n, $at;");
    if ((uint64_t)offset % alignment)
        guard_emit(w, "add.u32 $n, $n, %u;", (uint32_t)offset % alignment);
    guard_emit(w, "and.b32 $n, $n, %u;", alignment - 1);
    guard_emit(w, "or.b32 $odd, $odd, $n;");
}

void guard_close_test(guard_writer *w)
{
    guard_emit(w, "setp.eq.and.u32 $ok, $odd, 0, $ok;");
}

void guard_test_writing(guard_writer *w, const guard_access *access)
{
    if (!guard_native_variable(w, access))
        guard_emit(w, "setp.ne.and.u64 $ok, $r_owner, %d, $ok;", GUARD_READ_ONLY);
}

/* The offsets go on the side of the bounds, which cannot overflow and seldom vary. */
static void test_bounds(guard_writer *w, int64_t low, int64_t high)
{
    if (low)
        guard_emit(w, "sub.s64 $r_start, $r_start, %" PRId64 ";", low);
    guard_emit(w, "setp.ge.and.s64 $ok, $at, $r_start, $ok;");
    guard_emit(w, "sub.s64 $r_end, $r_end, %" PRId64 ";", high);
    guard_emit(w, "setp.le.and.s64 $ok, $at, $r_end, $ok;");
}

/* Outside global memory only the low 32 bits of an address count. */
static void test_small_bounds(guard_writer *w, int64_t size, const ptx_variable *variable)
{
    guard_emit(w, "cvt.u32.u64 $n, $at;");
    guard_emit(w, "cvt.u32.u64 $m, $r_start;");
    guard_emit(w, "sub.u32 $n, $n, $m;");
    if (variable->size)
        guard_emit(w, "mov.u32 $m, %" PRIu64 ";", variable->size);
    else
        guard_emit(w, "mov.u32 $m, %%dynamic_smem_size;");
    guard_emit(w, "sub.s32 $m, $m, %" PRId64 ";", size - 1);
    guard_emit(w, "max.s32 $m, $m, 0;");
    guard_emit(w, "setp.lt.and.u32 $ok, $n, $m, $ok;");
}

void guard_test_span(guard_writer *w, const guard_span *span, bool moves)
{
    const guard_access *access = &span->widest;
    const ptx_variable *native = guard_native_variable(w, access);
    /* A register alone may point outside a small space, where it has no generic form. */
    bool is_small = access->space > PTX_SPACE_GLOBAL;
    int64_t moved = is_small ? span->low : 0;
    guard_load_base(w, access, moved);
    if (moves)
        guard_emit(w, "add.s64 $at, $at, $shift;");
    guard_test_alignment(w, access->address.offset - moved, access->alignment);
    if (span->writes)
        guard_test_writing(w, access);
    if (native && is_small && !moves) {
        test_small_bounds(w, span->high - moved, native);
        return;
    }
    test_bounds(w, span->low - moved, span->high - moved);
    if (moves) {
        guard_emit(w, "add.s64 $at, $at, $reach;");
        guard_emit(w, "setp.ge.and.s64 $ok, $at, $r_start, $ok;");
        guard_emit(w, "setp.le.and.s64 $ok, $at, $r_end, $ok;");
    }
}

static guard_indexing indexing_of(const guard_writer *w, const guard_span *span)
{
    traced param = trace_operand(w->found, &span->widest.address);
    return (guard_indexing){.pointer = trace_param_index(w->found, param),
                            .scale = span->scale,
                            .low = (int32_t)span->low,
                            .high = (int32_t)span->high,
                            .aligned = (int32_t)span->widest.address.offset,
                            .alignment = span->widest.alignment,
                            .writes = span->writes};
}

static bool has_same_index(const guard_span *a, const guard_span *b)
{
    return !a->is_tested && !b->is_tested && a->index && b->index &&
           a->index->index == b->index->index && a->is_signed == b->is_signed;
}

/* The number of the twin's limit that equals `wanted`, which it adds if need be. That is
 * GUARD_MOST_LIMITS if there is no room. */
static uint32_t find_limit(guard_twin *twin, const guard_limit_rule *wanted)
{
    uint32_t number = 0;
    while (number < twin->limit_count && memcmp(&twin->limits[number], wanted, sizeof *wanted) != 0)
        number++;
    if (number == twin->limit_count && number < GUARD_MOST_LIMITS)
        twin->limits[twin->limit_count++] = *wanted;
    return number;
}

/* Two comparisons for all the spans that have the first one's index, in place of seven for each.
 * Gives a bit for each span that this has tested. */
static uint32_t test_index(guard_writer *w, const guard_span *spans, uint32_t count)
{
    guard_limit_rule rule = {.is_signed = spans->is_signed};
    uint32_t covered = 0;
    for (uint32_t i = 0; i < count && rule.count < COUNT_OF(rule.uses); i++) {
        if (has_same_index(spans, &spans[i])) {
            rule.uses[rule.count++] = indexing_of(w, &spans[i]);
            covered |= 1U << i;
        }
    }
    uint32_t number = covered ? find_limit(w->twin, &rule) : GUARD_MOST_LIMITS;
    if (number == GUARD_MOST_LIMITS)
        return 0;
    size_t at = guard_added_size(w->found->param_count, number);
    const char *index = guard_name(w, spans->index), *type = rule.is_signed ? "s32" : "u32";
    guard_emit(w, "ld.param.v2.u32 {$n, $m}, [" GUARD_PARAM "+%zu];", at);
    guard_emit(w, "setp.ge.and.%s $ok, %s, $n, $ok;", type, index);
    guard_emit(w, "setp.le.and.%s $ok, %s, $m, $ok;", type, index);
    return covered;
}

void guard_write_test(guard_writer *w, const guard_span *spans, uint32_t count, uint32_t label)
{
    bool needs_safe = false;
    for (uint32_t i = 0; i < count; i++)
        needs_safe |= spans[i].is_tested;
    guard_open_test(w, needs_safe);
    for (uint32_t i = 0, covered = 0; i < count; i++, covered >>= 1) {
        if (!(covered & 1))
            covered |= test_index(w, &spans[i], count - i);
        if (covered & 1 || spans[i].is_tested)
            continue;
        guard_load_bounds(w, &spans[i].widest);
        guard_test_span(w, &spans[i], false);
    }
    guard_close_test(w);
    guard_branch(w, "@!$ok", label);
}
