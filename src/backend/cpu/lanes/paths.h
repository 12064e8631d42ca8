/* Schedules a batch's threads, so that those which branch apart come together again soon.
 *
 * The path that runs is the one furthest behind: in the deepest call, at the lowest op. In
 *
 *     if (c) a(); else b();  after();
 *
 * the threads with c run a() and jump to after(), which puts them ahead. So the others run b(), and
 * on reaching after() they join the first, and all go on as one path.
 *
 * That rule alone would never end a spin lock whose holder is ahead. So a loop that polls memory,
 * and sees the same values twice running, yields to the other paths.
 *
 * lanes.h includes this last, so that masks are vectors of each instruction set. */
#include "backend/cpu/check/watch.h"
#include "backend/cpu/run/block_group.h"
#include "backend/cpu/run/thin_loop.h"

/* A loop that polls may be spinning although what it sees keeps changing. */
#define POLLING_TURNS 4096
/* A turn that spins gives up the core, so one that waits on a near read counts as this many more.
 */
#define SPINNING_NEAR_READS 255

static void bound_lanes(batch *work, unsigned first, unsigned last)
{
    const lane_layout *layout = work->layout;
    lane_bounds *bounds = &work->bounds;
    bool one_row = true; /* along all the slower axes */
    uint32_t begin = 0, end = 1;
    for (unsigned axis = layout->axis_count; axis-- > 0;) {
        uint32_t low = one_row ? layout->coordinates[axis][first] : 0;
        uint32_t high = one_row ? layout->coordinates[axis][last] : layout->extents[axis] - 1;
        bounds->low[axis] = low;
        bounds->width[axis] = high - low;
        begin += low * layout->strides[axis];
        end += high * layout->strides[axis];
        one_row &= low == high;
    }
    bounds->begin = begin;
    bounds->end = end;
}

/* Lanes that data has scattered over a full batch get its whole box. A tighter one would save
 * little, and the next addresses would have to wait for that data. */
INLINE void activate(batch *work, lane_mask lanes)
{
    const uint32_t chunks = mask_chunks(lanes), every_chunk = (1U << work->layout->chunks) - 1;
    work->active = lanes;
    work->listed_count = 0;
    if (work->is_scattered && work->lane_count == work->layout->lanes && chunks == every_chunk) {
        work->active_chunks = every_chunk;
        work->first_lane = (unsigned)__builtin_ctzll(lanes.words[0]);
        work->bounds = work->layout->whole;
        return;
    }
    work->active_chunks = chunks;
    unsigned low = (unsigned)__builtin_ctz(chunks) / 2;
    unsigned high = (31 - (unsigned)__builtin_clz(chunks)) / 2;
    work->first_lane = 64 * low + (unsigned)__builtin_ctzll(work->active.words[low]);
    bound_lanes(work, work->first_lane,
                64 * high + 63 - (unsigned)__builtin_clzll(work->active.words[high]));
}

static bool same_place(const path *a, const path *b)
{
    return a->at == b->at && a->frame == b->frame && a->state == b->state &&
           (a->state != PATH_AT_BARRIER || a->barrier == b->barrier);
}

INLINE void park(batch *work, path waiting)
{
    path *joined = work->paths, *end = work->paths + work->path_count;
    while (joined < end && !same_place(joined, &waiting))
        joined++;
    joined->lanes = joined < end ? mask_or(joined->lanes, waiting.lanes) : waiting.lanes;
    joined->frame = waiting.frame;
    joined->at = waiting.at;
    joined->state = waiting.state;
    joined->barrier = waiting.barrier;
    work->path_count += joined == end;
}

INLINE void park_here(batch *work, lane_mask lanes, const cpu_op *at, path_state state)
{
    park(work, (path){lanes, work->frame, batch_op_index(work, at), state, 0});
}

/* Removes the paths that are in this place, and gives their lanes. */
INLINE lane_mask take_paths(batch *work, path place)
{
    lane_mask lanes = {0};
    for (uint32_t i = work->path_count; i-- > 0;) {
        if (same_place(&work->paths[i], &place)) {
            lanes = mask_or(lanes, work->paths[i].lanes);
            if (i != --work->path_count)
                work->paths[i] = work->paths[work->path_count];
        }
    }
    return lanes;
}

static void keep_live(batch *work, const cpu_op *at)
{
    const cpu_function *function = work->frame->function;
    for (uint32_t i = 0; i < function->live_words; i++)
        work->kept[i] |= function->live_sets[at->live + i];
}

/* Notes what the parked paths mean for the one that is about to run. */
static void note_parked_paths(batch *work)
{
    const cpu_function *function = work->frame->function;
    work->join = function->ops + function->op_count;
    work->kept[0] = 0;
    if (function->live_words > 1)
        memset(work->kept, 0, function->live_words * sizeof *work->kept);
    for (uint32_t i = 0; i < work->path_count; i++) {
        const path *parked = &work->paths[i];
        const frame *place = parked->frame;
        uint32_t at = parked->at;
        for (; place->depth > work->frame->depth; place = place->caller)
            at = place->return_to;
        if (place != work->frame)
            continue;
        keep_live(work, function->ops + at);
        if (parked->state == PATH_READY && function->ops + at < work->join)
            work->join = function->ops + at;
    }
}

static bool is_behind(const path *a, const path *b)
{
    return !b ||
           (a->frame->depth != b->frame->depth ? a->frame->depth > b->frame->depth : a->at < b->at);
}

/* Makes the ready path that is furthest behind the active one, and gives its op. */
static const cpu_op *resume(batch *work)
{
    const path *chosen = NULL;
    for (uint32_t i = 0; i < work->path_count; i++)
        if (work->paths[i].state == PATH_READY && is_behind(&work->paths[i], chosen))
            chosen = &work->paths[i];
    if (!chosen)
        return NULL;
    const cpu_op *op = chosen->frame->function->ops + chosen->at;
    work->frame = chosen->frame;
    work->sources[0] = (uint8_t *)chosen->frame->registers;
    activate(work, take_paths(work, *chosen));
    note_parked_paths(work);
    return op;
}

static void run_merging(batch *work, const cpu_op *op, cpu_register *to)
{
    cpu_register *result = op->code == OP_MOVE ? batch_source(work, op, 0) : work->worker->scratch;
    if (op->code != OP_MOVE)
        work->code->run[op->code](work, op, result);
    if (op->to_kind == REGISTER_PREDICATE)
        to->bits =
            mask_or(mask_without(to->bits, work->active), mask_and(result->bits, work->active));
    else
        merge(work, to, result, op->to_kind == REGISTER_64);
}

/* Laps count first: a meeting that is not beyond the last one starts a new lap. Within a lap, the
 * order is that of is_behind. */
static void note_progress(batch *work, const cpu_op *op)
{
    const uint64_t lap = (uint64_t)1 << 40;
    uint64_t place =
        (UINT8_MAX - smaller(work->frame->depth, UINT8_MAX)) << 32 | batch_op_index(work, op);
    uint64_t last = work->progress % lap;
    work->progress += place - last + (place <= last ? lap : 0);
}

/* False when the batch comes back to the meeting that it stopped at. */
static bool stops_at(batch *work, const cpu_op *op)
{
    work->is_held = work->keeps_step && !work->meeting;
    work->meeting = work->is_held ? op : NULL;
    if (work->is_held)
        note_progress(work, op);
    return work->is_held;
}

/* The control ops give the next op, or NULL if they have parked, held or ended the active path. */

static const cpu_op *branch(batch *work, const cpu_op *op)
{
    const cpu_op *target = work->frame->function->ops + op->target;
    const bool is_forward = target > op;
    const cpu_register *condition = batch_source(work, op, 0);
    const lane_mask leading = op->invert == is_forward ? mask_without(work->active, condition->bits)
                                                       : mask_and(work->active, condition->bits);
    const lane_mask trailing = mask_without(work->active, leading);
    const cpu_op *ahead = is_forward ? target : op + 1, *behind = is_forward ? op + 1 : target;
    if (!mask_any(leading))
        return behind;
    if (!mask_any(trailing))
        return ahead;
    if (ahead->code == OP_RETURN && !work->frame->caller) {
        work->alive = mask_without(work->alive, leading);
    } else {
        park_here(work, leading, ahead, PATH_READY);
        keep_live(work, ahead);
        work->join = ahead < work->join ? ahead : work->join;
    }
    work->is_scattered = condition->shape & SHAPE_VARYING;
    activate(work, trailing);
    return behind;
}

static bool is_spinning(batch *work)
{
    bool same = work->seen && work->seen == work->seen_before;
    work->seen_before = work->seen;
    work->seen = 0;
    work->polled = false;
    if (same && work->near_reads != work->near_reads_before)
        work->near_reads += SPINNING_NEAR_READS;
    work->near_reads_before = work->near_reads;
    return same || ++work->polling_turns % POLLING_TURNS == 0;
}

static const cpu_op *jump(batch *work, const cpu_op *op)
{
    const cpu_op *target = work->frame->function->ops + op->target;
    if (target > op)
        return target;
    count_turn(work, op);
    /* A batch that was held here goes on with the others, even if it no longer counts as thin. */
    if ((is_thin(work, op) || work->meeting == op) &&
        ((op->loop->has_meetings && stops_at(work, op)) || thin_loop_run(work, op)))
        return NULL;
    bool spinning = work->polled && is_spinning(work);
    if (--work->worker->ticks && !spinning)
        return target;
    park_here(work, work->active, target, spinning ? PATH_YIELDED : PATH_READY);
    return NULL;
}

/* Of these lanes, those that name in their mask a thread which is neither here nor gone. */
static lane_mask find_early(const batch *work, const cpu_op *op, lane_mask here)
{
    lane_mask absent = mask_without(work->alive, here), early = {0};
    for (unsigned lane = mask_next(&here, 0); lane < BATCH_LANES;) {
        warp_span warp = batch_warp(work, lane);
        uint32_t missing = mask_slice(&absent, warp.first, warp.count);
        if (missing && (batch_value(work, op, 0, lane) & missing))
            mask_add(&early, lane);
        lane = mask_next(&here, missing ? lane + 1 : warp.first + warp.count);
    }
    return early;
}

static const cpu_op *sync_warp(batch *work, const cpu_op *op)
{
    if (!work->path_count && !work->watch)
        return op + 1;
    path place = {.frame = work->frame, .at = batch_op_index(work, op), .state = PATH_AT_WARP_SYNC};
    lane_mask waiting = take_paths(work, place), here = mask_or(work->active, waiting);
    lane_mask early = find_early(work, op, here), passing = mask_without(here, early);
    if (work->watch)
        watch_sync_warps(work, op, passing);
    if (!mask_any(waiting) && !mask_any(early))
        return op + 1;
    if (mask_any(early))
        park_here(work, early, op, PATH_AT_WARP_SYNC);
    if (mask_any(passing))
        park_here(work, passing, op + 1, PATH_READY);
    return NULL;
}

static const cpu_op *run_control(batch *work, const cpu_op *op)
{
    switch (op->code) {
    case OP_JUMP:
        return jump(work, op);
    case OP_BRANCH:
        return branch(work, op);
    case OP_BARRIER:
        return block_group_arrive(work, op) ? op + 1 : NULL;
    case OP_WARP_SYNC:
        return sync_warp(work, op);
    case OP_CALL:
        work->worker->ticks--;
        frame_call(work, op);
        return NULL;
    case OP_RETURN:
        frame_return(work);
        return NULL;
    case OP_EXIT:
        frame_exit(work);
        return NULL;
    default:
        access_report(work, op, work->first_lane, &(fault){.kind = FAULT_TRAP});
        return NULL;
    }
}

/* A fault ends this by moving `join` to the start. */
static void run_path(batch *work, const cpu_op *op)
{
    op_handler *const *run = work->code->run;
    uint8_t *registers = work->sources[0];
    const uint64_t *kept = work->kept;
    while (op < work->join) {
        if (op->code < OP_FIRST_PLAIN) {
            op = run_control(work, op);
            if (!op)
                return;
            continue;
        }
        if (op->is_meeting && stops_at(work, op))
            return;
        cpu_register *to = (cpu_register *)(registers + op->to);
        if (kept[op->slot / 64] >> op->slot % 64 & 1)
            run_merging(work, op, to);
        else
            run[op->code](work, op, to);
        op++;
    }
    park_here(work, work->active, op, PATH_READY);
}

/* The whole warps of the threads that have yielded. */
static lane_mask spinning_warps(const batch *work)
{
    lane_mask warps = {0};
    for (uint32_t i = 0; i < work->path_count; i++) {
        const lane_mask *lanes = &work->paths[i].lanes;
        if (work->paths[i].state != PATH_YIELDED)
            continue;
        for (unsigned lane = mask_next(lanes, 0); lane < BATCH_LANES;) {
            warp_span warp = batch_warp(work, lane);
            warps = mask_or(warps, mask_range(warp.first, warp.first + warp.count));
            lane = mask_next(lanes, warp.first + warp.count);
        }
    }
    return warps;
}

/* With no path ready, the threads that a warp sync awaits and cannot meet will never come, unless
 * they are spinning. So the hindmost may pass. */
static bool release_warp_sync(batch *work)
{
    if (warp_sync_open(work))
        return true;
    lane_mask held = spinning_warps(work);
    path *chosen = NULL;
    for (uint32_t i = 0; i < work->path_count; i++) {
        path *parked = &work->paths[i];
        if (parked->state == PATH_AT_WARP_SYNC && mask_any(mask_without(parked->lanes, held)) &&
            is_behind(parked, chosen))
            chosen = parked;
    }
    if (!chosen)
        return false;
    lane_mask passing = mask_without(chosen->lanes, held);
    if (work->watch)
        warp_sync_abandon(work, chosen, mask_next(&passing, 0));
    warp_sync_pass(work, chosen, passing);
    return true;
}

static run_outcome wake_spinners(batch *work)
{
    run_outcome outcome = RUN_BLOCKED;
    for (uint32_t i = 0; i < work->path_count; i++) {
        if (work->paths[i].state == PATH_YIELDED) {
            work->paths[i].state = PATH_READY;
            outcome = RUN_STALLED;
        }
    }
    return outcome;
}

static run_outcome run_batch(batch *work)
{
    while (work->path_count || work->meeting) {
        if (work->is_held)
            return RUN_HELD;
        const cpu_op *op = work->meeting ? work->meeting : resume(work);
        if (op)
            run_path(work, op);
        else if (!work->job->program->sees_warps || !release_warp_sync(work))
            return wake_spinners(work);
        if (work->failed)
            return RUN_FAILED;
        if (!work->worker->ticks)
            return RUN_PAUSED;
    }
    return RUN_FINISHED;
}
