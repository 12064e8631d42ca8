/* A matrix that is kept as an array of pointers costs a look-up for each number that is read:
 *
 *     for (k = 0; k < count; k++) sum += rows[k][i];
 *
 * But a warp's threads all load the same pointers, and differ only in `i`. So before the loop they
 * find their least and greatest `i`, and deal the pointers out. Each thread looks its share up, and
 * tests both offsets. Such accesses are a *column*, and each `rows[k]` is one of its *slots*.
 * A column may instead have one slot and an offset that steps, as in `rows[i][k]`. Each thread then
 * tests its own.
 *
 * The loop must load the pointers that were tested. So it may have nothing that could show it
 * another thread's writes, such as a barrier or a volatile load, and each of its own writes is
 * tested to miss the slots. */
#include "ptx/guard/columns.h"

#include <inttypes.h>
#include <stdlib.h>

#define MOST_COLUMNS 4       /* since each is tested against the others' slots */
#define MOST_SLOTS_IN_TURN 8 /* so that a count of slots fits 31 bits */
#define SLOT_SIZE 8

typedef struct dependence {
    register_use *uses;
    bool differs;
} dependence;

static void note_dependence(void *context, uint32_t reg, bool written)
{
    dependence *found = context;
    if (written)
        found->uses[reg].differs_in_warp |= found->differs;
    else
        found->differs |= found->uses[reg].differs_in_warp;
}

static bool names_thread(const ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_SPECIAL &&
           (operand->special == PTX_SPECIAL_LANEID ||
            (operand->special == PTX_SPECIAL_TID && operand->index == 0));
}

/* This is only a guess, which speed depends on: the test itself finds which threads agree. */
void columns_survey_registers(guard_writer *w)
{
    const ptx_function *function = w->found->function;
    for (uint32_t at = 0; at < function->instruction_count; at++) {
        const ptx_instruction *instruction = &function->instructions[at];
        dependence found = {w->uses, instruction->opcode == PTX_OP_ATOM};
        for (uint32_t i = 0; i < instruction->operand_count; i++)
            found.differs |= names_thread(&instruction->operands[i]);
        ptx_visit_registers(instruction, note_dependence, &found);
    }
}

/* The load that an access takes its region from, if that is always the same one. */
static register_use *load_behind(const guard_writer *w, const guard_access *access)
{
    traced value = trace_operand(w->found, &access->address);
    return value.origin == ORIGIN_SHADOW ? w->uses[value.index].loaded : NULL;
}

static bool find_step(const loop_walk *stepped, uint32_t root, int64_t *bytes)
{
    linear step = root == NO_ROOT ? (linear){.is_known = true} : walk_step(stepped, root);
    *bytes = step.offset;
    return step.is_known && !step.addend;
}

/* The test loads the slots too, so they must be known to be in range by then. */
static bool is_safe_to_load(const column_list *list, const ptx_instruction *load)
{
    size_t at = (size_t)(load - list->p->code);
    return !list->w->found->checks[at] || list->p->is_tested[at];
}

static bool describe(const column_list *list, const loop_walk *stepped, guard_access access,
                     linear value, column *made)
{
    const register_use *uses = list->w->uses;
    if (!value.is_known || !value.slot.load || value.addend || access.space > PTX_SPACE_GLOBAL ||
        !is_safe_to_load(list, value.slot.load))
        return false;
    uint32_t pointer = value.slot.load->operands[0].index;
    if (load_behind(list->w, &access) != &uses[pointer])
        return false;
    access.address.index = pointer;
    access.address.offset += value.offset;
    *made = (column){span_of(&access), value.slot, .slots_in_turn = 1, .offset_root = value.root};
    if (!find_step(stepped, value.slot.root, &made->stride) ||
        !find_step(stepped, value.root, &made->offset_step))
        return false;
    if (!made->stride)
        return made->offset_step % access.alignment == 0;
    return !made->offset_step && list->is_shared && !uses[value.slot.root].differs_in_warp;
}

static bool reads_slot(const column *item, const column *like, int64_t slot_offset)
{
    return item->slots_in_turn && item->slot.root == like->slot.root &&
           item->slot.offset == slot_offset && item->offset_root == like->offset_root;
}

static bool widens(column *item, const column *added)
{
    guard_access access = added->span.widest;
    access.address.index = item->span.widest.address.index;
    return reads_slot(item, added, added->slot.offset) && span_takes(&item->span, &access);
}

bool columns_add(column_list *list, const loop_walk *walk, const loop_walk *stepped, uint32_t at)
{
    const ptx_instruction *instruction = &list->p->code[at];
    guard_access access;
    column added;
    if (list->access_count == COLUMNS_MOST_ACCESSES || !suits_stretch(instruction) ||
        !simple_access(instruction, &access) || access.address.base != PTX_OPERAND_REGISTER ||
        !describe(list, stepped, access, walk_value(walk, access.address.index), &added))
        return false;
    list->accesses[list->access_count++] = at;
    for (uint32_t i = 0; i < list->count; i++)
        if (widens(&list->items[i], &added))
            return true;
    list->items[list->count++] = added;
    return true;
}

/* Whether the slots are fields of structs, with other data between them. */
static bool has_gaps(const column *item)
{
    return llabs(item->stride) > SLOT_SIZE;
}

/* A write that keeps step with such slots is to structs like theirs, which may be the same ones. */
bool columns_share_array(const column_list *list, const guard_access *write, int64_t step)
{
    for (const column *item = list->items; item < list->items + list->count; item++) {
        guard_access slots;
        simple_access(item->slot.load, &slots);
        if (guard_has_same_bounds(list->w, &slots, write) ||
            (has_gaps(item) && step == item->stride * item->slots_in_turn))
            return true;
    }
    return false;
}

static column *find_alike(column_list *list, const column *like, int64_t slot_offset)
{
    const guard_span *a = &like->span;
    for (column *item = list->items; item < list->items + list->count; item++) {
        const guard_span *b = &item->span;
        if (item > like && reads_slot(item, like, slot_offset) && a->low == b->low &&
            a->high == b->high && a->writes == b->writes &&
            a->widest.alignment == b->widest.alignment &&
            a->widest.address.offset == b->widest.address.offset)
            return item;
    }
    return NULL;
}

/* Unrolling has made several columns of one. Those that it takes back are left with no slots. */
static bool roll_up(column_list *list, column *first, uint32_t copies)
{
    int64_t stride = first->stride / copies;
    for (uint32_t i = 1; i < copies; i++)
        if (first->stride % copies || !find_alike(list, first, first->slot.offset + i * stride))
            return false;
    for (uint32_t i = 1; i < copies; i++)
        find_alike(list, first, first->slot.offset + i * stride)->slots_in_turn = 0;
    first->stride = stride;
    first->slots_in_turn = copies;
    return true;
}

void columns_mark_tested(const column_list *list, const ptx_block *block)
{
    for (uint32_t i = 0; i < list->access_count; i++) {
        access_list found = accesses_of(&list->p->code[list->accesses[i]]);
        register_use *pointer = load_behind(list->w, found.items);
        pointer->needs_no_region = !pointer->is_used_later;
        list->p->is_tested[list->accesses[i]] = true;
    }
    for (uint32_t at = block->first; at < block->end; at++) {
        access_list found = accesses_of(&list->p->code[at]);
        for (uint32_t i = 0; i < found.count && !list->p->is_tested[at]; i++)
            if (load_behind(list->w, &found.items[i]))
                load_behind(list->w, &found.items[i])->needs_no_region = false;
    }
}

/* Threads that share out the test of a write must agree on all their slots (see form_group). If
 * they probably do not, each would look up every pointer, which is slower than no test. */
static bool is_worth_sharing(const column_list *list)
{
    bool shares_write = false, slots_differ = false;
    for (const column *item = list->items; item < list->items + list->count; item++) {
        shares_write |= item->stride && item->span.writes;
        slots_differ |= list->w->uses[item->slot.root].differs_in_warp;
    }
    return !shares_write || !slots_differ;
}

void columns_settle(column_list *list)
{
    uint32_t kept = 0;
    for (column *item = list->items; item < list->items + list->count; item++) {
        for (uint32_t copies = MOST_SLOTS_IN_TURN; item->slots_in_turn && item->stride; copies--)
            if (roll_up(list, item, copies))
                break;
        if (item->slots_in_turn)
            list->items[kept++] = *item;
    }
    list->count = kept;
    if (kept > MOST_COLUMNS || !is_worth_sharing(list))
        list->count = 0;
}

static const char *name_of(const guard_writer *w, uint32_t reg)
{
    return reg == NO_ROOT ? "0" : w->function->registers[reg].name;
}

/* Sets $p if the bytes from $low up to $high lie between two neighbouring slots. The register
 * `lowest` holds the address of the lowest slot. A wrapped quotient only picks the wrong gap. */
static void test_gap(guard_writer *w, const column *item, char lowest)
{
    long long pitch = llabs(item->stride);
    guard_emit(w, "sub.s64 $at, $low, $%c;", lowest);
    guard_emit(w, "cvt.u32.u64 $n, $at;");
    guard_emit(w, "div.u32 $n, $n, %lld;", pitch);
    guard_emit(w, "mad.wide.u32 $at, $n, %lld, $%c;", pitch, lowest);
    guard_emit(w, "add.s64 $v, $at, %d;", SLOT_SIZE);
    guard_emit(w, "setp.ge.s64 $p, $low, $v;");
    guard_emit(w, "add.s64 $v, $at, %lld;", pitch);
    guard_emit(w, "setp.le.and.s64 $p, $high, $v, $p;");
}

/* Clears $ok if the bytes from $low up to $high may overlap a slot. */
static void test_apart(guard_writer *w, const column *item)
{
    const char *root = name_of(w, item->slot.root);
    char lowest = item->stride < 0 ? 'u' : 't', highest = item->stride < 0 ? 't' : 'u';
    int64_t last_offset = item->slot.offset + (item->slots_in_turn - 1) * item->stride;
    guard_emit(w, "add.s64 $t, %s, %" PRId64 ";", root, item->slot.offset);
    guard_emit(w, "mad.lo.s64 $u, $last, %" PRId64 ", %s;", item->stride * item->slots_in_turn,
               root);
    guard_emit(w, "add.s64 $u, $u, %" PRId64 ";", last_offset);
    if (has_gaps(item))
        test_gap(w, item, lowest);
    else
        guard_emit(w, "mov.pred $p, 0;");
    guard_emit(w, "add.s64 $v, $%c, %d;", highest, SLOT_SIZE);
    guard_emit(w, "setp.ge.or.s64 $p, $low, $v, $p;");
    guard_emit(w, "setp.le.or.s64 $p, $high, $%c, $p;", lowest);
    guard_emit(w, "and.pred $ok, $ok, $p;");
}

void columns_test_apart(const column_list *list, const guard_span *span)
{
    guard_writer *w = list->w;
    guard_load_base(w, &span->widest, 0);
    guard_emit(w, "add.s64 $at, $at, $shift;");
    guard_emit(w, "min.s64 $low, $reach, 0;");
    guard_emit(w, "max.s64 $high, $reach, 0;");
    guard_emit(w, "add.s64 $low, $low, $at;");
    guard_emit(w, "add.s64 $high, $high, $at;");
    guard_emit(w, "add.s64 $low, $low, %" PRId64 ";", span->low);
    guard_emit(w, "add.s64 $high, $high, %" PRId64 ";", span->high);
    for (uint32_t i = 0; i < list->count; i++)
        test_apart(w, &list->items[i]);
}

/* For the pointer in the slot that lies $t after the first. It borrows the register into which the
 * loop loads that pointer. */
static void test_slot(const column_list *list, const column *item)
{
    guard_writer *w = list->w;
    const char *pointer = guard_name(w, item->slot.load->operands);
    guard_emit(w, "add.s64 $t, $t, %s;", name_of(w, item->slot.root));
    guard_emit(w, "add.s64 $t, $t, %" PRId64 ";", item->slot.offset);
    guard_emit(w, "ld.global.b64 %s, [$t];", pointer);
    guard_look_up(w, pointer, LOOK_UP_SLOT);
    guard_set_loaded_owner(w, pointer);
    guard_emit(w, "mov.b32 $odd, 0;");
    guard_test_span(w, &item->span, true);
    guard_close_test(w);
    if (item->span.writes)
        columns_test_apart(list, &item->span);
}

static void test_own_slot(const column_list *list, const column *item)
{
    guard_emit(list->w, "mov.b64 $shift, %s;", name_of(list->w, item->offset_root));
    guard_emit(list->w, "mul.lo.s64 $reach, $last, %" PRId64 ";", item->offset_step);
    guard_emit(list->w, "mov.b64 $t, 0;");
    test_slot(list, item);
}

/* Leaves in $group only the threads that have the same value of a register. $m has them all. */
static void match_register(guard_writer *w, uint32_t reg)
{
    guard_emit(w, "match.any.sync.b64 $n, %s, $m;", name_of(w, reg));
    guard_emit(w, "and.b32 $group, $group, $n;");
}

/* Sets $group to the threads that have the same slots, and offsets with the same upper half. Their
 * least offset goes in $shift, and the greatest is $reach more. One thread tests for all that a
 * write misses the slots, so then those of the other columns must be the same too. */
static void form_group(const column_list *list, const column *item)
{
    guard_writer *w = list->w;
    guard_emit(w, "mov.b64 $shift, %s;", name_of(w, item->offset_root));
    guard_emit(w, "mov.b64 {$slot, $slots}, $shift;");
    guard_emit(w, "cvt.u32.u64 $n, $last;");
    guard_emit(w, "mov.b64 $t, {$n, $slots};");
    guard_emit(w, "activemask.b32 $m;");
    guard_emit(w, "match.any.sync.b64 $group, $t, $m;");
    match_register(w, item->slot.root);
    for (const column *other = list->items; other < list->items + list->count; other++)
        if (item->span.writes && other->slot.root != item->slot.root)
            match_register(w, other->slot.root);
    guard_emit(w, "redux.sync.min.u32 $n, $slot, $group;");
    guard_emit(w, "redux.sync.max.u32 $m, $slot, $group;");
    guard_emit(w, "mov.b64 $shift, {$n, $slots};");
    guard_emit(w, "sub.u32 $m, $m, $n;");
    guard_emit(w, "cvt.u64.u32 $reach, $m;");
    guard_emit(w, "sub.u32 $n, $slot, $n;");
    guard_emit(w, "and.b32 $odd, $n, %u;", item->span.widest.alignment - 1);
    guard_close_test(w);
}

static void test_shared_slots(const column_list *list, const column *item)
{
    guard_writer *w = list->w;
    uint32_t again = ++w->labels, done = ++w->labels;
    form_group(list, item);
    guard_emit(w, "mov.u32 $n, %%lanemask_lt;");
    guard_emit(w, "and.b32 $n, $n, $group;");
    guard_emit(w, "popc.b32 $slot, $n;");
    guard_emit(w, "cvt.u32.u64 $n, $last;");
    guard_emit(w, "mad.lo.u32 $slots, $n, %u, %u;", item->slots_in_turn, item->slots_in_turn);
    guard_place(w, again);
    guard_emit(w, ".pragma \"nounroll\";");
    guard_emit(w, "setp.ge.u32 $p, $slot, $slots;");
    guard_branch(w, "@$p", done);
    guard_emit(w, "mul.wide.s32 $t, $slot, %" PRId64 ";", item->stride);
    test_slot(list, item);
    guard_emit(w, "popc.b32 $n, $group;");
    guard_emit(w, "add.u32 $slot, $slot, $n;");
    guard_branch(w, "", again);
    guard_place(w, done);
    guard_emit(w, "vote.sync.all.pred $ok, $ok, $group;");
}

void columns_test(const column_list *list)
{
    uint32_t failed = ++list->w->labels;
    guard_branch(list->w, "@!$ok", failed);
    for (const column *item = list->items; item < list->items + list->count; item++)
        (item->stride ? test_shared_slots : test_own_slot)(list, item);
    guard_place(list->w, failed);
}
