/* A loop whose bounds are loaded from memory cannot be proved in range before its launch:
 *
 *     for (j = starts[row]; j < starts[row + 1]; j++) sum += entries[j];
 *
 * But the compiler turns `entries[j]` into a pointer that grows by a fixed step, and when the loop
 * starts its number of turns is known. So the twin tests that pointer's first and last value, once.
 * Each turn then only asks whether that test passed, and checks its accesses carefully if not.
 *
 * The loop must be one block, so that each access is made on every turn. A first walk through the
 * block (linear.h) finds the steps, and a second gathers the accesses. Those through pointers that
 * the loop loads are left to columns.c. */
#include "ptx/guard/loops.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "ptx/guard/columns.h"

#define MOST_TURNS (1 << 28)
#define REDUCING_CAPABILITY 80 /* the first to have redux */

/* How many times a span's accesses add their step's addend, within a turn. */
typedef struct times_range {
    uint32_t least, most;
} times_range;

typedef struct span_list {
    guard_span spans[STRETCH_MOST_SPANS];
    times_range times[STRETCH_MOST_SPANS]; /* by span */
    uint32_t count;
} span_list;

typedef struct loop {
    guard_writer *w;
    planner *p;
    loop_walk stepped, walk;
    span_list checked;
    column_list columns;
    span_list writes;      /* checked or not, but for those of the columns */
    bool may_change_slots; /* in a way that no test of `writes` can rule out */
} loop;

linear *loop_values_create(const ptx_function *function, arena *memory)
{
    return ARENA_NEW(memory, linear, 2 * (size_t)function->register_count + 1); /* for two walks */
}

/* Whether a turn moves the value by a step that keeps its alignment, and has the same addend. */
static bool steps_evenly(const loop *l, linear value, uint32_t alignment)
{
    if (!value.is_known || value.slot.load)
        return false;
    linear step = walk_step(&l->stepped, value.root);
    if (!step.is_known || step.offset % alignment)
        return false;
    if (!step.addend)
        return !value.addend;
    return (!value.addend || value.addend->index == step.addend->index) &&
           ptx_type_bits(step.addend->type) == 64 &&
           trace_operand(l->p->found, step.addend).kind == TRACE_INTEGER;
}

/* Puts the access in terms of what a register held as the turn began. False if it cannot. */
static bool add_access(const loop *l, const ptx_instruction *instruction, span_list *list)
{
    guard_access access;
    if (!suits_stretch(instruction) || !simple_access(instruction, &access) ||
        access.address.base != PTX_OPERAND_REGISTER)
        return false;
    linear value = walk_value(&l->walk, access.address.index);
    if (!steps_evenly(l, value, access.alignment))
        return false;
    access.address.index = value.root;
    access.address.offset += value.offset;
    /* If the addend is the whole step, the accesses lie in a row, and the two ends settle all. */
    bool is_row = !walk_step(&l->stepped, value.root).offset;
    for (uint32_t i = 0; i < list->count; i++) {
        guard_span *span = &list->spans[i];
        times_range *times = &list->times[i];
        bool has_same_offsets =
            span->low == access.address.offset && span->high - span->low == access_size(&access);
        bool has_same_times = times->least == value.times && times->most == value.times;
        if ((has_same_times || (is_row && has_same_offsets)) && span_takes(span, &access)) {
            *times = (times_range){(uint32_t)smaller(times->least, value.times),
                                   (uint32_t)larger(times->most, value.times)};
            return true;
        }
    }
    if (list->count == STRETCH_MOST_SPANS)
        return false;
    list->times[list->count] = (times_range){value.times, value.times};
    list->spans[list->count++] = span_of(&access);
    return true;
}

/* Whether it only writes, and so cannot order another thread's writes before the loop's reads. */
static bool only_writes(const guard_writer *w, const ptx_instruction *instruction)
{
    ptx_opcode opcode = instruction->opcode;
    return opcode == PTX_OP_ST ||
           ((opcode == PTX_OP_ATOM || opcode == PTX_OP_RED) && guard_is_reduction(w, instruction));
}

static void gather_instruction(loop *l, uint32_t at)
{
    const ptx_instruction *instruction = &l->p->code[at];
    bool is_in_column = false;
    if (l->p->found->checks[at]) {
        l->p->is_tested[at] = add_access(l, instruction, &l->checked);
        is_in_column = columns_add(&l->columns, &l->walk, &l->stepped, at);
    }
    if (!is_ordered(instruction) || instruction->opcode == PTX_OP_BRA)
        return;
    if (!only_writes(l->w, instruction))
        l->may_change_slots = true;
    else if (!is_in_column && instruction->modifiers.space <= PTX_SPACE_GLOBAL)
        l->may_change_slots |= !add_access(l, instruction, &l->writes);
}

/* A write that lies among the slots would fail its test, and send every turn to the examiner. */
static bool may_write_among_slots(const loop *l)
{
    for (const guard_span *span = l->writes.spans; span < l->writes.spans + l->writes.count; span++)
        if (columns_share_array(&l->columns, &span->widest,
                                walk_step(&l->stepped, span->widest.address.index).offset))
            return true;
    return false;
}

static void gather(loop *l, const ptx_block *block)
{
    for (uint32_t at = block->first; at < block->end; at++) {
        gather_instruction(l, at);
        walk_over(&l->walk, &l->p->code[at]);
    }
    columns_settle(&l->columns);
    if (l->may_change_slots || may_write_among_slots(l))
        l->columns.count = 0;
    if (l->columns.count)
        columns_mark_tested(&l->columns, block);
}

/* The loop goes on while `counter` compares so with `bound`. */
typedef struct exit_test {
    linear counter;
    int64_t step;
    const ptx_operand *bound;
    ptx_compare compare; /* NE, LT, LE, GT or GE */
    char sign;           /* 's' or 'u' */
} exit_test;

static ptx_compare oriented(ptx_compare compare, bool swaps, bool negates)
{
    static const ptx_compare swapped[] = {
        [PTX_COMPARE_EQ] = PTX_COMPARE_EQ, [PTX_COMPARE_NE] = PTX_COMPARE_NE,
        [PTX_COMPARE_LT] = PTX_COMPARE_GT, [PTX_COMPARE_LE] = PTX_COMPARE_GE,
        [PTX_COMPARE_GT] = PTX_COMPARE_LT, [PTX_COMPARE_GE] = PTX_COMPARE_LE};
    static const ptx_compare negated[] = {
        [PTX_COMPARE_EQ] = PTX_COMPARE_NE, [PTX_COMPARE_NE] = PTX_COMPARE_EQ,
        [PTX_COMPARE_LT] = PTX_COMPARE_GE, [PTX_COMPARE_LE] = PTX_COMPARE_GT,
        [PTX_COMPARE_GT] = PTX_COMPARE_LE, [PTX_COMPARE_GE] = PTX_COMPARE_LT};
    if (compare > PTX_COMPARE_GE)
        return PTX_COMPARE_NONE;
    compare = swaps ? swapped[compare] : compare;
    return negates ? negated[compare] : compare;
}

static bool find_exit_test(const loop_walk *l, const ptx_instruction *branch, exit_test *test)
{
    const ptx_instruction *setp = l->comparison;
    ptx_type type = setp ? setp->modifiers.types[0] : PTX_TYPE_NONE;
    if ((type != PTX_TYPE_S32 && type != PTX_TYPE_U32) || setp->guard || setp->operand_count != 3)
        return false;
    bool swaps = walk_is_invariant(l, &setp->operands[1]);
    *test = (exit_test){l->sides[swaps], .bound = &setp->operands[2 - swaps],
                        .compare = oriented(setp->modifiers.compare, swaps, branch->guard->negated),
                        .sign = type == PTX_TYPE_S32 ? 's' : 'u'};
    if (!test->counter.is_known || !walk_is_invariant(l, test->bound))
        return false;
    linear step = walk_step(l, test->counter.root);
    test->step = step.offset;
    bool rises = test->compare == PTX_COMPARE_LT || test->compare == PTX_COMPARE_LE;
    bool falls = test->compare == PTX_COMPARE_GT || test->compare == PTX_COMPARE_GE;
    return step.is_known && !step.addend && step.offset &&
           (test->compare == PTX_COMPARE_NE || (step.offset > 0 ? rises : falls));
}

/* Puts in $m how far the counter in $n has to go before the loop ends, rounded up to a step. */
static void find_distance(guard_writer *w, const exit_test *test)
{
    bool rises = test->step > 0;
    int beyond = (test->compare == PTX_COMPARE_LE) - (test->compare == PTX_COMPARE_GE);
    guard_emit(w, "add.s32 $m, $bound, %d;", beyond);
    if (test->compare != PTX_COMPARE_NE)
        guard_emit(w, "%s.%c32 $m, $m, $n;", rises ? "max" : "min", test->sign);
    guard_emit(w, rises ? "sub.s32 $m, $m, $n;" : "sub.s32 $m, $n, $m;");
    if (test->compare != PTX_COMPARE_NE)
        guard_emit(w, "add.s32 $m, $m, %lld;", llabs(test->step) - 1);
}

/* Puts the number of the last turn, from 0, in $last. Where 32 bits wrap it may be too small, so
 * $ok is cleared unless the loop's own comparison does end it on that turn. */
static void count_turns(guard_writer *w, const exit_test *test)
{
    static const char *const ends_if[] = {[PTX_COMPARE_NE] = "eq",
                                          [PTX_COMPARE_LT] = "ge",
                                          [PTX_COMPARE_LE] = "gt",
                                          [PTX_COMPARE_GT] = "le",
                                          [PTX_COMPARE_GE] = "lt"};
    uint32_t stride = (uint32_t)llabs(test->step);
    guard_emit(w, "add.s32 $n, %s, %" PRId64 ";", w->function->registers[test->counter.root].name,
               test->counter.offset);
    if (test->counter.addend)
        guard_emit(w, "mad.lo.s32 $n, %s, %u, $n;", guard_name(w, test->counter.addend),
                   test->counter.times);
    if (test->bound->kind == PTX_OPERAND_REGISTER)
        guard_emit(w, "mov.b32 $bound, %s;", guard_name(w, test->bound));
    else
        guard_emit(w, "mov.b32 $bound, %" PRIu64 ";", test->bound->bits);
    find_distance(w, test);
    if (stride & (stride - 1))
        guard_emit(w, "div.u32 $m, $m, %u;", stride);
    else
        guard_emit(w, "shr.u32 $m, $m, %d;", __builtin_ctz(stride));
    guard_emit(w, "setp.lt.and.u32 $ok, $m, %d, $ok;", MOST_TURNS);
    guard_emit(w, "cvt.u64.u32 $last, $m;");
    guard_emit(w, "mad.lo.s32 $n, $m, %" PRId64 ", $n;", test->step);
    guard_emit(w, "setp.%s.and.%c32 $ok, $n, $bound, $ok;", ends_if[test->compare], test->sign);
}

/* Sets $shift and $reach for the list's span, and gives whether it moves. An addend must be
 * aligned, and small enough that no product overflows. */
static bool find_reach(const loop *l, const span_list *list, uint32_t index)
{
    guard_writer *w = l->w;
    const guard_span *span = &list->spans[index];
    times_range times = list->times[index];
    linear step = walk_step(&l->stepped, span->widest.address.index);
    guard_emit(w, "mov.u64 $shift, 0;");
    guard_emit(w, "mov.u64 $reach, %" PRId64 ";", step.offset);
    if (step.addend) {
        const char *addend = guard_name(w, step.addend);
        guard_emit(w, "mul.lo.s64 $shift, %s, %u;", addend, times.least);
        guard_emit(w, "mad.lo.s64 $reach, %s, %u, $reach;", addend, step.times);
        guard_emit(w, "add.s64 $t, %s, %d;", addend, 1 << 30);
        guard_emit(w, "and.b64 $t, $t, %" PRId64 ";",
                   (int64_t)INT32_MIN + span->widest.alignment - 1);
        guard_emit(w, "setp.eq.and.s64 $ok, $t, 0, $ok;");
    }
    guard_emit(w, "mul.lo.s64 $reach, $reach, $last;");
    if (times.most > times.least)
        guard_emit(w, "mad.lo.s64 $reach, %s, %u, $reach;", guard_name(w, step.addend),
                   times.most - times.least);
    return step.addend || step.offset;
}

static void write_tests(const loop *l, const exit_test *test)
{
    guard_writer *w = l->w;
    const ptx_block *block = l->walk.block;
    for (uint32_t at = block->first; at < block->end; at++)
        if (walk_is_fixed(&l->stepped, &l->p->code[at]))
            guard_write_instruction(w, &l->p->code[at]);
    guard_open_test(w, false);
    count_turns(w, test);
    for (uint32_t i = 0; i < l->checked.count; i++) {
        guard_load_bounds(w, &l->checked.spans[i].widest);
        guard_test_span(w, &l->checked.spans[i], find_reach(l, &l->checked, i));
    }
    guard_close_test(w);
    for (uint32_t i = 0; l->columns.count && i < l->writes.count; i++) {
        find_reach(l, &l->writes, i);
        columns_test_apart(&l->columns, &l->writes.spans[i]);
    }
    if (l->columns.count)
        columns_test(&l->columns);
    guard_emit(w, "mov.pred $safe, $ok;");
}

static bool turns_together(const guard_writer *w, const exit_test *test)
{
    return !w->uses[test->counter.root].differs_in_warp &&
           (test->bound->kind != PTX_OPERAND_REGISTER ||
            !w->uses[test->bound->index].differs_in_warp);
}

/* The compiler marks the loop that does the few turns which unrolling leaves over. A test before
 * that one would cost more than it saved. */
static bool is_worth_testing(const planner *p, const ptx_block *block)
{
    const ptx_instruction *first = &p->code[block->first], *branch = &p->code[block->end - 1];
    return branch->opcode == PTX_OP_BRA && branch->guard &&
           p->found->function->labels[branch->operands[0].index].instruction == block->first &&
           !(first->opcode == PTX_OP_PRAGMA && strstr(first->pieces[0], "nounroll"));
}

bool guard_test_loop(guard_writer *w, planner *p, linear *values, const ptx_block *block)
{
    if (!is_worth_testing(p, block))
        return false;
    loop l = {w, p, walk_start(p, block, values),
              walk_start(p, block, values + p->found->function->register_count),
              .columns = {.w = w, .p = p}};
    for (uint32_t at = block->first; at < block->end; at++)
        walk_over(&l.stepped, &p->code[at]);
    exit_test test;
    if (!find_exit_test(&l.stepped, &p->code[block->end - 1], &test))
        return false;
    l.columns.is_shared = w->capability >= REDUCING_CAPABILITY && turns_together(w, &test);
    gather(&l, block);
    if (!l.checked.count && !l.columns.count)
        return false;
    write_tests(&l, &test);
    return true;
}
