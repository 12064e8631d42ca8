/* Gives each loop its scalar form (thin_loop.h), once registers are allocated. A loop is the ops
 * from the target of a jump back to that jump. It is passed over if it has an op that needs the
 * scheduler or a whole warp, such as a call, a barrier, a poll or a shuffle.
 *
 * Where the loop writes shared or global memory, a thread must wait for those behind it before each
 * such write, before the jump back, and before the first read after either. In
 *
 *     for (...) out[i] += a[j] * b[j];
 *
 * all the threads thus load, then all store, and then all turn, just as lanes do. */
#include "backend/cpu/lower/lower.h"
#include "backend/cpu/lower/turn_graph.h"

#include <string.h>

#define MOST_INNER_LOOPS 16

/* The time of one turn, in tenths of a nanosecond. */
#define OP_COST 25
#define ROUNDING_COST 400
#define CHUNK_COST 10
#define ACCESS_CHUNK_COST 60

typedef struct op_notes {
    uint32_t step;
    bool is_target, is_unsettled; /* a jump to it may have passed a write, or follow one */
} op_notes;

typedef struct translator {
    const cpu_program *program;
    const cpu_function *function;
    const cpu_op *first, *last;
    thin_loop loop;
    bool refused;
    bool is_unsettled; /* threads that are behind may have a write still to make */
    thin_cell cells[THIN_MOST_CELLS];
    thin_step steps[THIN_MOST_STEPS];
    op_notes notes[THIN_MOST_OPS];
} translator;

static bool is_access(const cpu_op *op)
{
    return op->code >= OP_ATOMIC && op->code <= OP_STORE_64;
}

static bool is_write(const cpu_op *op)
{
    return op->code == OP_ATOMIC || op_stores(op);
}

static bool is_shared_write(const translator *work, const cpu_op *op)
{
    return is_write(op) && meetings_spaces_of(work->function, op);
}

static bool is_turn(const translator *work, const cpu_op *op)
{
    return op->code == OP_JUMP && work->function->ops + op->target <= op;
}

static bool holds(const translator *work, const cpu_op *op)
{
    return op >= work->first && op <= work->last;
}

static bool reads(const cpu_op *op, unsigned which, uint32_t source)
{
    return op->from_kinds[which] && op->from[which] == source;
}

/* Whether the result of `maker` may be read once `user` has run. */
static bool outlives(const translator *work, const cpu_op *maker, const cpu_op *user)
{
    const cpu_function *function = work->function;
    const cpu_op *op = user;
    while (op->code >= OP_FIRST_PLAIN) {
        if (op->slot == maker->slot)
            return false;
        op++;
        if (reads(op, 0, maker->to) || reads(op, 1, maker->to) || reads(op, 2, maker->to))
            return true;
    }
    if (op->code != OP_JUMP && op->code != OP_BRANCH)
        return true;
    return slot_is_live(function, function->ops + op->target, maker->slot) ||
           (op->code == OP_BRANCH && slot_is_live(function, op + 1, maker->slot));
}

static uint32_t slot_at(const cpu_function *function, uint32_t offset)
{
    uint32_t low = 0;
    for (uint32_t high = function->slot_count; high - low > 1;) {
        uint32_t middle = (low + high) / 2;
        *(function->slot_offsets[middle] <= offset ? &low : &high) = middle;
    }
    return low;
}

static uint8_t add_cell(translator *work, thin_cell cell)
{
    if (work->loop.cell_count == THIN_MOST_CELLS) {
        work->refused = true;
        return 0;
    }
    work->cells[work->loop.cell_count] = cell;
    return (uint8_t)work->loop.cell_count++;
}

static uint8_t cell_of(translator *work, uint32_t source, uint8_t kind)
{
    if (!kind)
        return 0;
    for (uint32_t i = 0; i < work->loop.cell_count; i++)
        if (work->cells[i].source == source)
            return (uint8_t)i;
    uint32_t slot = source & SOURCE_CONSTANT ? 0 : slot_at(work->function, source);
    bool is_input = !slot || slot_is_live(work->function, work->first, slot);
    return add_cell(
        work, (thin_cell){.source = source, .slot = slot, .kind = kind, .is_input = is_input});
}

static uint8_t source_cell(translator *work, const cpu_op *op, unsigned which)
{
    return cell_of(work, op->from[which], op->from_kinds[which]);
}

static uint8_t result_cell(translator *work, const cpu_op *op)
{
    uint8_t cell = cell_of(work, op->to, op->to_kind);
    work->cells[cell].is_written |= op->to_kind != REGISTER_NONE;
    return cell;
}

static thin_step step_for(const translator *work, const cpu_op *op, unsigned code)
{
    return (thin_step){.codes = {(uint8_t)code, (uint8_t)code},
                       .invert = op->invert,
                       .origin = (uint32_t)(op - work->function->ops)};
}

static thin_step plain_step(translator *work, const cpu_op *op, unsigned code)
{
    thin_step step = step_for(work, op, code);
    step.a = source_cell(work, op, 0);
    step.b = source_cell(work, op, 1);
    step.c = source_cell(work, op, 2);
    step.to = result_cell(work, op);
    return step;
}

/* Whether the next op is reached only from this one, and is the last to need its result. */
static bool feeds_next(const translator *work, const cpu_op *op, unsigned which)
{
    const cpu_op *next = op + 1;
    return !work->notes[next - work->first].is_target && reads(next, which, op->to) &&
           !reads(next, !which, op->to) && !outlives(work, op, next);
}

static bool is_generic_access(const cpu_op *op)
{
    return is_access(op) && op->code != OP_ATOMIC && op->space == SPACE_GENERIC;
}

static bool adds_address(const translator *work, const cpu_op *op)
{
    return op->code == OP_ADD_64 && is_generic_access(op + 1) && feeds_next(work, op, 0);
}

/* The constant by which the op turns an index into a 64-bit offset; 0 if it does not. */
static uint8_t scale_of(const translator *work, const cpu_op *op)
{
    if ((op->code != OP_MUL_WIDE_S32 && op->code != OP_MUL_WIDE_U32 && op->code != OP_SHL_64) ||
        !(op->from[1] & SOURCE_CONSTANT))
        return 0;
    const uint8_t *constant = work->program->constants + op->from[1] - SOURCE_CONSTANT;
    uint64_t scale;
    memcpy(&scale, constant, sizeof scale);
    if (op->code == OP_SHL_64)
        scale = scale < 8 ? 1U << scale : 0;
    return scale <= UINT8_MAX ? (uint8_t)scale : 0;
}

/* All but the cells of its address. */
static thin_step access_step(translator *work, const cpu_op *op, step_addressing addressing)
{
    thin_step step =
        is_generic_access(op)
            ? step_for(work, op, STEP_ACCESS + addressing * ACCESS_OPS + op->code - OP_LOAD_8)
            : plain_step(work, op, STEP_OTHER_ACCESS);
    if (is_generic_access(op))
        step.to = is_write(op) ? source_cell(work, op, 1) : result_cell(work, op);
    work->refused |= work->loop.site_count == THIN_MOST_SITES;
    step.site = (uint8_t)work->loop.site_count++;
    return step;
}

/* For `base + index`, which is `sum`, and the access after it. `scaling` may be NULL. */
static thin_step indexed_step(translator *work, const cpu_op *scaling, const cpu_op *sum)
{
    step_addressing addressing = !scaling || scaling->code == OP_SHL_64 ? ADDRESS_INDEX_64
                                 : scaling->code == OP_MUL_WIDE_S32     ? ADDRESS_INDEX_S32
                                                                        : ADDRESS_INDEX_U32;
    thin_step step = access_step(work, sum + 1, addressing);
    step.a = source_cell(work, sum, scaling && reads(sum, 0, scaling->to));
    step.b = scaling ? source_cell(work, scaling, 0) : source_cell(work, sum, 1);
    step.c = scaling ? scale_of(work, scaling) : 1;
    return step;
}

static thin_step test_step(translator *work, const cpu_op *comparison)
{
    thin_step step = step_for(work, comparison + 1, STEP_TEST + comparison->code - OP_EQUAL_32);
    if (comparison + 2 <= work->last && is_turn(work, comparison + 2))
        step.codes[false] += STEP_TEST_AND_TURN - STEP_TEST;
    step.invert ^= comparison->invert;
    step.a = source_cell(work, comparison, 0);
    step.b = source_cell(work, comparison, 1);
    return step;
}

static bool reads_clock(const cpu_op *op)
{
    int64_t which = op->offset;
    return op->code == OP_SPECIAL &&
           (which == PTX_SPECIAL_CLOCK || which == PTX_SPECIAL_CLOCK64 ||
            which == PTX_SPECIAL_CLOCK_HI || which == PTX_SPECIAL_GLOBALTIMER ||
            which == PTX_SPECIAL_GLOBALTIMER_LO || which == PTX_SPECIAL_GLOBALTIMER_HI);
}

static thin_step invariant_step(translator *work, const cpu_op *op)
{
    work->refused |= reads_clock(op);
    thin_step step = plain_step(work, op, op->to_kind == REGISTER_64 ? STEP_MOVE_64 : OP_MOVE);
    step.a = add_cell(work, (thin_cell){.kind = op->to_kind, .is_input = true, .invariant = op});
    return step;
}

static thin_step single_step(translator *work, const cpu_op *op)
{
    thin_step step;
    switch (op->code) {
    case OP_JUMP:
        return step_for(work, op, is_turn(work, op) ? STEP_TURN : OP_JUMP);
    case OP_RETURN:
    case OP_EXIT:
    case OP_TRAP:
        return step_for(work, op, STEP_LEAVE);
    case OP_MOVE:
    case OP_SELECT:
        return plain_step(work, op, thin_plain_code(op));
    case OP_LOGIC:
    case OP_ROUNDING:
        step = plain_step(work, op, op->code == OP_LOGIC ? OP_LOGIC : STEP_ROUNDING);
        step.c = (uint8_t)op->offset;
        return step;
    case OP_SPECIAL:
    case OP_PARAMETER:
    case OP_LOCAL_ADDRESS:
        return invariant_step(work, op);
    default:
        work->refused |= op->code != OP_BRANCH && op->code < OP_ATOMIC;
        if (!is_access(op))
            return plain_step(work, op, op->code);
        step = access_step(work, op, ADDRESS_PLAIN);
        step.a = source_cell(work, op, 0);
        return step;
    }
}

/* The step for this op, and for as many of those after it as it can take in. */
static thin_step next_step(translator *work, const cpu_op *op)
{
    if (scale_of(work, op) && adds_address(work, op + 1) &&
        (feeds_next(work, op, 0) || feeds_next(work, op, 1)))
        return indexed_step(work, op, op + 1);
    if (adds_address(work, op))
        return indexed_step(work, NULL, op);
    if (op->code >= OP_EQUAL_32 && op[1].code == OP_BRANCH && feeds_next(work, op, 0))
        return test_step(work, op);
    return single_step(work, op);
}

static bool waits_at(translator *work, const cpu_op *op)
{
    bool unsettles = is_shared_write(work, op) || op == work->last;
    if (!unsettles && !(work->is_unsettled && meetings_spaces_of(work->function, op)))
        return false;
    work->is_unsettled = unsettles;
    return true;
}

static void note_jump(translator *work, const cpu_op *op)
{
    const cpu_op *target = work->function->ops + op->target;
    if (!work->loop.writes || !holds(work, target) || target <= op)
        return;
    bool *is_unsettled = &work->notes[target - work->first].is_unsettled;
    *is_unsettled |= work->is_unsettled;
    for (const cpu_op *passed = op; passed < target && !*is_unsettled; passed++)
        *is_unsettled = is_shared_write(work, passed);
}

static void make_steps(translator *work)
{
    for (const cpu_op *op = work->first; op <= work->last && !work->refused; op++) {
        op_notes *notes = &work->notes[op - work->first];
        notes->step = work->loop.step_count++;
        thin_step *step = &work->steps[notes->step];
        *step = next_step(work, op);
        op = work->function->ops + step->origin;
        work->is_unsettled |= notes->is_unsettled;
        if (waits_at(work, op))
            step->codes[true] = STEP_WAIT;
        if (op_jumps(op))
            note_jump(work, op);
    }
}

static void aim_jumps(translator *work)
{
    work->loop.all_steps = work->loop.step_count;
    for (uint32_t i = 0; i < work->loop.step_count; i++) {
        const cpu_op *op = work->function->ops + work->steps[i].origin;
        if (!op_jumps(op))
            continue;
        const cpu_op *target = work->function->ops + op->target;
        uint32_t to =
            holds(work, target) ? work->notes[target - work->first].step : work->loop.all_steps++;
        if (!holds(work, target))
            work->steps[to] = step_for(work, target, STEP_LEAVE);
        work->steps[i].distance = (int32_t)to - (int32_t)i;
    }
}

/* Threads that keep in step can be paused only at the one place where all of them meet, so a loop
 * that writes must have no loop within it. */
static bool survey(translator *work)
{
    unsigned inner_loops = 0;
    for (const cpu_op *op = work->first; op <= work->last; op++) {
        work->loop.writes |= is_shared_write(work, op);
        work->loop.has_meetings |= op->is_meeting;
        if (!op_jumps(op))
            continue;
        const cpu_op *target = work->function->ops + op->target;
        if (target < work->first || (target <= op && op->code == OP_BRANCH))
            return false;
        if (holds(work, target))
            work->notes[target - work->first].is_target = true;
        inner_loops += op < work->last && is_turn(work, op);
    }
    return inner_loops <= (work->loop.writes ? 0 : MOST_INNER_LOOPS);
}

/* As in `out[i] += ...`, where a run can show that the threads' order makes no difference. */
static const cpu_op *find_sole_store(const translator *work)
{
    const cpu_op *store = NULL;
    for (const cpu_op *op = work->first; op <= work->last; op++) {
        if (!is_shared_write(work, op))
            continue;
        store = store ? store : op;
        if (!is_generic_access(op) || !thin_is_same_access(op, store))
            return NULL;
    }
    for (const cpu_op *op = work->first; store && op <= work->last; op++)
        if (op->to_kind && op->to == store->from[0])
            return NULL;
    return store;
}

static void note_sole_store(translator *work)
{
    thin_loop *loop = &work->loop;
    loop->sole_store = find_sole_store(work);
    for (uint32_t i = 0; loop->sole_store && i < loop->step_count; i++) {
        const cpu_op *op = work->function->ops + work->steps[i].origin;
        if (is_access(op))
            loop->is_stored[work->steps[i].site] = thin_is_same_access(op, loop->sole_store);
    }
}

static turn_costs weigh(const translator *work)
{
    const thin_loop *loop = &work->loop;
    uint32_t ops = (uint32_t)(work->last - work->first) + 1;
    turn_costs costs = {.lanes = ops * OP_COST,
                        .chunk = ops * CHUNK_COST + loop->site_count * ACCESS_CHUNK_COST};
    for (const thin_step *step = work->steps; step < work->steps + loop->step_count; step++) {
        uint32_t extra = step->codes[false] == STEP_ROUNDING ? ROUNDING_COST : 0;
        costs.lanes += extra;
        costs.steps += STEP_COST + extra;
        if (loop->writes && !loop->sole_store && step->codes[true] == STEP_WAIT)
            costs.waits += 3 * STEP_COST;
    }
    return costs;
}

static const thin_loop *keep(translator *work, arena *memory)
{
    thin_loop *loop = &work->loop;
    loop->steps = arena_copy(memory, work->steps, loop->all_steps * sizeof(thin_step));
    loop->cells = arena_copy(memory, work->cells, loop->cell_count * sizeof(thin_cell));
    return loop->steps && loop->cells ? arena_copy(memory, loop, sizeof *loop) : NULL;
}

static bool translate(translator *work, cpu_program *program, const cpu_function *function,
                      cpu_op *turn)
{
    memset(work, 0, offsetof(translator, steps));
    work->program = program;
    work->function = function;
    work->first = function->ops + turn->target;
    work->last = turn;
    memset(work->notes, 0, (size_t)(turn - work->first + 1) * sizeof *work->notes);
    if (!survey(work))
        return true;
    make_steps(work);
    if (work->refused)
        return true;
    aim_jumps(work);
    note_sole_store(work);
    work->loop.costs = weigh(work);
    work->loop.cells = work->cells;
    if (!strip_add(&work->loop, work->steps, function, turn, &program->memory))
        return false;
    turn->loop = keep(work, &program->memory);
    return turn->loop != NULL;
}

bool thin_loops_add(cpu_program *program, const cpu_function *function, arena *scratch)
{
    translator *work = NULL;
    for (uint32_t i = 0; i < function->op_count; i++) {
        cpu_op *op = (cpu_op *)&function->ops[i];
        if (op->code != OP_JUMP || op->target > i || i - op->target >= THIN_MOST_OPS)
            continue;
        work = work ? work : ARENA_NEW(scratch, translator, 1);
        if (!work || !translate(work, program, function, op))
            return false;
    }
    return true;
}
