/* Once a test has failed, the examiner (examiner.c) checks each access that it covered, and the
 * accesses are then made as far as its mask allows:
 *
 *     store each address and each region in the frame, once
 *     mask = examine(frame, the rows of these accesses)
 *     for each access:  load its address again;  make it if its bit is set, or clear its result
 *
 * The assembler's time grows with the length of this code, which almost never runs. And a value
 * that is kept across the call takes a register from every thread, so addresses are not. */
#include <inttypes.h>
#include <string.h>

#include "ptx/guard/stretch.h"

static bool has_fixed_size(const guard_access *access)
{
    return !access->length.kind && !access->lanes;
}

/* An atomic on a byte or a short is made of one on the word around it, which may hang over. */
static uint32_t needed_size(const guard_access *access)
{
    return access->action == GUARD_ATOMIC && access_size(access) == 4 ? 1 : access_size(access);
}

/* Puts the bytes that it touches in $size. */
static void load_size(guard_writer *w, const guard_access *access)
{
    const ptx_operand *length = &access->length;
    if (!length->kind) {
        guard_emit(w, "mov.u64 $size, %u;", needed_size(access));
    } else if (length->type == PTX_TYPE_PRED) {
        guard_emit(w, "selp.u64 $size, 0, %u, %s;", access_size(access), guard_name(w, length));
        if (length->negated)
            guard_emit(w, "sub.u64 $size, %u, $size;", access_size(access));
    } else {
        guard_emit(w, "mad.wide.u32 $size, %s, %u, %u;", guard_name(w, length), access->unit_bits,
                   access->bits + 7);
        guard_emit(w, "shr.u64 $size, $size, 3;");
    }
    if (access->lanes) {
        guard_emit(w, "mov.u32 $n, %%laneid;");
        guard_emit(w, "setp.lt.u32 $p, $n, %u;", access->lanes);
        guard_emit(w, "selp.u64 $size, $size, 0, $p;");
    }
}

/* Where its offset can be added after the address is made generic, the part of it that is so. */
static int32_t late_offset(const guard_writer *w, const guard_access *access)
{
    int64_t offset = access->address.offset;
    bool is_late = access->space <= PTX_SPACE_GLOBAL || guard_native_variable(w, access);
    return is_late && offset == (int32_t)offset ? (int32_t)offset : 0;
}

static bool has_same_base(const guard_writer *w, const guard_access *a, const guard_access *b)
{
    const ptx_operand *x = &a->address, *y = &b->address;
    return a->space == b->space && x->base == y->base && x->index == y->index &&
           (x->base != PTX_OPERAND_VARIABLE || x->variable == y->variable) &&
           x->offset - late_offset(w, a) == y->offset - late_offset(w, b);
}

static uint32_t part_count(const check_list *list, uint32_t index)
{
    const ptx_instruction *instruction = list->instructions[index];
    bool is_read = list->accesses[index].action == GUARD_READ;
    return is_read && suits_stretch(instruction) ? instruction->modifiers.vector : 1;
}

static uint32_t flags_of(const guard_writer *w, const guard_access *access, bool may_end)
{
    return (access->action == GUARD_READ ? ROW_READS : 0) |
           (access->is_made_if_near ? ROW_MADE_IF_NEAR : 0) |
           (has_fixed_size(access) ? 0 : ROW_SIZE_IN_FRAME) |
           (w->options->tolerates ? ROW_TOLERATES : 0) | (w->cannot_exit ? ROW_TRAPS : 0) |
           (may_end && !guard_goes_on(w) ? ROW_ENDS : 0);
}

/* All but its places in the frame and in the mask. */
static examiner_row row_of(guard_writer *w, const check_list *list, uint32_t index, bool may_end)
{
    const guard_access *access = &list->accesses[index];
    uint32_t parts = part_count(list, index), size = access_size(access);
    guard_site site = {.action = access->action,
                       .size = size,
                       .alignment = access->alignment,
                       .is_made_if_near = access->is_made_if_near};
    return (examiner_row){.flags = flags_of(w, access, may_end) |
                                   (index + 1 == list->count ? ROW_IS_LAST : 0),
                          .site = guard_add_site(w, list->instructions[index], site),
                          .offset = late_offset(w, access),
                          .size = needed_size(access),
                          .misaligning_bits = access->alignment - 1,
                          .bits = (1U << parts) - 1,
                          .part_shift = (uint32_t)__builtin_ctz(size / parts)};
}

/* An access shares the place of an earlier one that has the same address. */
static void pass_address(guard_writer *w, examination *call, check_list *list, uint32_t index)
{
    const guard_access *access = &list->accesses[index];
    examiner_row *row = &list->rows[index];
    for (uint32_t i = 0; i < index && has_fixed_size(access); i++) {
        if (has_same_base(w, access, &list->accesses[i])) {
            row->address = list->rows[i].address;
            return;
        }
    }
    guard_load_base(w, access, access->address.offset - row->offset);
    row->address = guard_store_word(w, call, "at");
    if (!has_fixed_size(access)) {
        load_size(w, access);
        guard_store_word(w, call, "size");
    }
}

/* Likewise for its region. */
static void pass_bounds(guard_writer *w, examination *call, check_list *list, uint32_t index)
{
    const guard_access *access = &list->accesses[index];
    examiner_row *row = &list->rows[index];
    for (uint32_t i = 0; i < index; i++) {
        if (guard_has_same_bounds(w, access, &list->accesses[i])) {
            row->region = list->rows[i].region;
            row->flags |= list->rows[i].flags & ROW_REGION_IN_HEADER;
            return;
        }
    }
    guard_load_bounds(w, access);
    guard_pass_region(w, call, trace_operand(w->found, &access->address), row);
}

void guard_check_carefully(guard_writer *w, check_list *list, bool may_end)
{
    examination call = guard_open_examination(w);
    for (uint32_t i = 0, bit = 0; i < list->count; bit += part_count(list, i++)) {
        list->rows[i] = row_of(w, list, i, may_end);
        list->rows[i].first_bit = bit;
        pass_address(w, &call, list, i);
        pass_bounds(w, &call, list, i);
        guard_add_row(w, &list->rows[i]);
    }
    guard_call_examiner(w, &call);
}

/* Sets $ok to the bit for one part of an access. */
static void test_mask(guard_writer *w, const examiner_row *row, uint32_t part)
{
    guard_emit(w, "and.b32 $n, $mask, %u;", 1U << (row->first_bit + part));
    guard_emit(w, "setp.ne.u32 $ok, $n, 0;");
}

/* `condition` is as for guard_branch. What asks whether a barrier has opened must not wait for
 * ever. */
static void clear_result(guard_writer *w, const char *condition, const ptx_operand *result)
{
    if (result->kind != PTX_OPERAND_REGISTER)
        return;
    unsigned bits = ptx_type_bits(w->function->registers[result->index].type);
    const char *name = guard_name(w, result);
    phrase prefix = guard_prefix(condition);
    if (bits == 8 || bits == 128)
        guard_emit(w, "mov.u64 $t, 0;");
    if (bits == 1)
        guard_emit(w, "%smov.pred %s, 1;", prefix.text, name);
    else if (bits == 8)
        guard_emit(w, "%scvt.u8.u64 %s, $t;", prefix.text, name);
    else if (bits == 128)
        guard_emit(w, "%smov.b128 %s, {$t, $t};", prefix.text, name);
    else
        guard_emit(w, "%smov.b%u %s, 0;", prefix.text, bits, name);
}

typedef struct register_search {
    uint32_t wanted;
    bool is_read;
} register_search;

static void note_read(void *context, uint32_t reg, bool written)
{
    register_search *search = context;
    search->is_read |= reg == search->wanted && !written;
}

static bool reads_register(const ptx_instruction *instruction, const ptx_operand *operand)
{
    register_search search = {.wanted = operand->index};
    ptx_visit_registers(instruction, note_read, &search);
    return search.is_read;
}

/* Makes the instruction if $ok is set, and else clears its results. They are cleared first where
 * they can be: the assembler takes a register that only conditional instructions write to be in use
 * since the function began. */
static void write_or_clear(guard_writer *w, const ptx_instruction *instruction)
{
    uint32_t count;
    const ptx_operand *results = result_parts(instruction, &count);
    for (uint32_t i = 0; i < count; i++)
        if (!reads_register(instruction, &results[i]))
            clear_result(w, "", &results[i]);
    guard_write_redirected(w, "@$ok", instruction);
    for (uint32_t i = 0; i < count; i++)
        if (reads_register(instruction, &results[i]))
            clear_result(w, "@!$ok", &results[i]);
}

/* Makes the access if $ok is set. An address in global memory comes back from the frame. */
static void write_from_frame(guard_writer *w, const check_list *list, uint32_t index)
{
    const guard_access *access = &list->accesses[index];
    const examiner_row *row = &list->rows[index];
    ptx_instruction copy = *list->instructions[index];
    if (access->space <= PTX_SPACE_GLOBAL && access->address.base == PTX_OPERAND_REGISTER) {
        ptx_operand address = guard_variable_operand(w, PTX_OPERAND_ADDRESS);
        address.offset = row->offset;
        guard_load_word(w, "variable", row->address);
        guard_replace_operand(w, &copy, guard_address_index(&copy), address);
    }
    write_or_clear(w, &copy);
}

void guard_write_masked(guard_writer *w, const check_list *list, uint32_t index)
{
    uint32_t count;
    const ptx_operand *results = result_parts(list->instructions[index], &count);
    test_mask(w, &list->rows[index], 0);
    write_from_frame(w, list, index);
    for (uint32_t i = 1; i < count && i < part_count(list, index); i++) {
        test_mask(w, &list->rows[index], i);
        clear_result(w, "@!$ok", &results[i]);
    }
    w->blocks++; /* the assembler branches around an access that has a condition */
}

/* An asynchronous copy whose source alone is bad writes zeros. */
static void write_zeros(guard_writer *w, const guard_access *to)
{
    guard_load_base(w, to, to->address.offset);
    guard_emit(w, "setp.eq.u32 $p, $mask, 1;");
    for (uint32_t at = 0; at < access_size(to); at += sizeof(uint32_t))
        guard_emit(w, "@$p st%s.u32 [$at+%u], 0;", guard_native_variable(w, to) ? ".shared" : "",
                   at);
}

/* Clears $runs if the access touches anything, and is not wholly good. A wild address could
 * overflow a difference, so it is only compared. */
static void test_alone(guard_writer *w, const guard_access *access)
{
    guard_open_test(w, false);
    guard_load_bounds(w, access);
    guard_load_base(w, access, access->address.offset);
    load_size(w, access);
    guard_emit(w, "setp.ge.and.s64 $ok, $at, $r_start, $ok;");
    guard_emit(w, "sub.s64 $t, $r_end, $size;");
    guard_emit(w, "setp.le.and.s64 $ok, $at, $t, $ok;");
    guard_test_alignment(w, 0, access->alignment);
    if (access->action != GUARD_READ)
        guard_test_writing(w, access);
    guard_close_test(w);
    if (!has_fixed_size(access))
        guard_emit(w, "setp.eq.or.u64 $ok, $size, 0, $ok;");
    guard_emit(w, "and.pred $runs, $runs, $ok;");
}

/* Leaves $runs set if the instruction is to be made. */
static void check_alone(guard_writer *w, check_list *list, bool is_collective)
{
    uint32_t careful = ++w->labels, join = ++w->labels;
    guard_emit(w, "mov.pred $runs, 1;");
    for (uint32_t i = 0; i < list->count; i++)
        test_alone(w, &list->accesses[i]);
    guard_branch(w, "@!$runs", careful);
    guard_place(w, join);
    text *body = guard_go_cold(w, careful);
    guard_check_carefully(w, list, !is_collective);
    if (list->count == 2 && (list->rows[1].flags & (ROW_READS | ROW_MADE_IF_NEAR)) == ROW_READS)
        write_zeros(w, &list->accesses[0]);
    guard_emit(w, "setp.eq.u32 $runs, $mask, %u;", (1U << list->count) - 1);
    guard_branch(w, "", join);
    w->out = body;
}

/* A warp makes a collective access whole or not at all, and ends together too. */
void guard_write_alone(guard_writer *w, const ptx_instruction *instruction)
{
    access_list found = accesses_of(instruction);
    check_list list = {{instruction, instruction, instruction}, .count = found.count};
    memcpy(list.accesses, found.items, sizeof found.items);
    uint32_t next = guard_skip_unless_guard(w, instruction);
    check_alone(w, &list, found.is_collective);
    if (found.is_collective)
        guard_emit(w, "vote.sync.all.pred $ok, $runs, -1;");
    else
        guard_emit(w, "mov.pred $ok, $runs;");
    if (found.is_collective && !guard_goes_on(w))
        guard_emit(w, "@!$ok exit;");
    write_or_clear(w, instruction);
    guard_place(w, next);
    guard_write_shadows(w, instruction);
}
