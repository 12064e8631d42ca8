/* Runs a block group, and keeps its barriers.
 *
 * Each batch runs until all its threads have ended, wait at a barrier or spin. Then each barrier
 * that has all its threads is opened, and the round starts again. So for a block of 1,024 threads
 * with one __syncthreads(), four batches run up to the barrier in turn, and then four run on from
 * it.
 *
 * Between barriers, batches keep in step wherever the order of their accesses could show: each is
 * held at a meeting (lower/meetings.c), and those furthest behind go on first. So a race that a GPU
 * forgives is forgiven in a block of any size. Once a batch spins, none is held until the next
 * barrier, since it may be waiting for one that is ahead.
 *
 * Threads that have exited do not count towards a barrier, as on a GPU. If no barrier can open and
 * nothing spins, the block can never go on, and that is reported as a fault. */
#include "backend/cpu/run/block_group.h"

#include "backend/cpu/check/watch.h"

#include <stdlib.h>

static batch *create_batch(block_group *group, grid_worker *worker, uint32_t first_thread)
{
    grid_job *job = worker->job;
    size_t kept_size = round_up(job->program->live_words * sizeof(uint64_t), _Alignof(batch));
    batch *work = malloc(sizeof *work + kept_size);
    if (!work)
        return NULL;
    memset(work, 0, offsetof(batch, paths));
    work->kept = (uint64_t *)(work + 1);
    work->sources[SOURCE_CONSTANT] = job->program->constants;
    work->code = job->code;
    work->layout = &job->layout;
    work->job = job;
    work->worker = worker;
    work->group = group;
    work->block = group->block;
    work->shared = group->shared;
    work->first_thread = first_thread;
    cupola_dim3 origin = layout_thread(work->layout, first_thread);
    memcpy(work->origin, &origin, sizeof work->origin);
    work->root = frame_create(work, job->program->entry, NULL);
    return work;
}

block_group *block_group_create(grid_worker *worker)
{
    const lane_layout *layout = &worker->job->layout;
    block_group *group = calloc(1, sizeof *group);
    if (!group)
        return NULL;
    group->job = worker->job;
    size_t shared_size = (size_t)layout->shared_stride * layout->group_blocks + 64;
    group->shared = aligned_alloc(64, shared_size);
    bool complete = group->shared;
    if (complete)
        memset(group->shared, 0, shared_size);
    for (uint32_t i = 0; complete && i < layout->group_batches; i++) {
        group->batches[i] = create_batch(group, worker, i * layout->lanes);
        complete = group->batches[i] && group->batches[i]->root;
    }
    if (complete && (!group->job->watch || watch_add_group(group, worker)))
        return group;
    block_group_destroy_all(group);
    return NULL;
}

void block_group_destroy_all(block_group *first)
{
    for (block_group *group = first, *next; group; group = next) {
        next = group->next;
        for (unsigned i = 0; i < GROUP_BATCHES && group->batches[i]; i++) {
            free(group->batches[i]->local);
            free(group->batches[i]);
        }
        if (group->watch)
            watch_destroy_group(group);
        free(group->shared);
        free(group);
    }
}

/* One batch is always in step. */
static void keep_step(block_group *group, bool is_wanted)
{
    uint32_t count = group->job->layout.group_batches;
    for (uint32_t i = 0; count > 1 && i < count; i++) {
        batch *work = group->batches[i];
        work->keeps_step = is_wanted;
        work->is_held = false;
        work->progress = 0;
    }
}

static void release_hindmost(block_group *group)
{
    uint32_t count = group->job->layout.group_batches;
    uint64_t least = UINT64_MAX;
    for (uint32_t i = 0; i < count; i++)
        if (group->batches[i]->is_held)
            least = smaller(least, group->batches[i]->progress);
    for (uint32_t i = 0; i < count; i++)
        group->batches[i]->is_held &= group->batches[i]->progress != least;
}

static void start_batch(batch *work, uint32_t lane_count)
{
    uint32_t first_op = work->lane_count ? work->root->function->preamble_ops : 0;
    if (lane_count != work->lane_count)
        work->all = mask_range(0, lane_count);
    work->lane_count = lane_count;
    work->alive = work->all;
    work->polled = work->is_held = false;
    work->meeting = work->last_turn = NULL;
    work->seen = work->seen_before = 0;
    work->polling_turns = work->near_reads = work->near_reads_before = 0;
    work->paths[0] = (path){work->all, work->root, first_op, PATH_READY, 0};
    work->path_count = 1;
    if (work->watch)
        watch_enter_frame(work, work->root, work->alive);
}

void block_group_start(block_group *group, uint64_t number)
{
    const lane_layout *layout = &group->job->layout;
    uint64_t row = number / layout->group_grid[0];
    group->number = number;
    group->block[0] = (uint32_t)(number % layout->group_grid[0]);
    group->block[1] = (uint32_t)(row % layout->group_grid[1]);
    group->block[2] = (uint32_t)(row / layout->group_grid[1]);
    uint32_t first = group->block[layout->block_part] *= layout->group_blocks;
    uint64_t threads =
        layout->threads * smaller(layout->group_blocks, layout->grid[layout->block_part] - first);
    for (uint32_t i = 0; i < layout->group_batches; i++)
        start_batch(group->batches[i],
                    (uint32_t)smaller(layout->lanes, threads - i * layout->lanes));
    keep_step(group, true);
    if (group->job->program->counts_barriers)
        memset(group->barriers, 0, sizeof group->barriers);
    if (group->watch)
        watch_start_block(group);
}

/* A barrier with a count takes each warp for 32 threads, however many it has. */
static uint32_t in_whole_warps(lane_mask lanes, lane_mask excluding)
{
    uint32_t threads = 0;
    for (unsigned i = 0; i < BATCH_CHUNKS; i++)
        threads += lanes.chunks[i] && !excluding.chunks[i] ? WARP_LANES : 0;
    return threads;
}

static void arrive_at(batch *work, const cpu_op *op, lane_mask lanes, uint8_t number)
{
    barrier_state *barrier = &work->group->barriers[number];
    barrier->expected = (uint32_t)batch_value(work, op, 1, mask_next(&lanes, 0));
    if (work->watch)
        watch_reach_barrier(work, op, lanes, number);
    if (op->size == BARRIER_VOTES) {
        lane_mask votes = batch_source(work, op, 2)->bits;
        barrier->votes[true] += mask_count(mask_and(lanes, votes));
        barrier->votes[false] += mask_count(mask_without(lanes, votes));
    }
    if (op->size == BARRIER_ARRIVES)
        barrier->arrived += in_whole_warps(lanes, (lane_mask){0});
    else
        batch_park(work, (path){lanes, work->frame, batch_op_index(work, op) + 1, PATH_AT_BARRIER,
                                number});
}

bool block_group_arrive(batch *work, const cpu_op *op)
{
    if (!work->path_count && work->layout->group_batches == 1 &&
        !work->job->program->counts_barriers && !work->watch)
        return true;
    for (lane_mask left = work->active; mask_any(left);) {
        uint64_t number;
        lane_mask same = batch_agreeing(work, op, 0, left, &number);
        arrive_at(work, op, same, number % BARRIER_COUNT);
        left = mask_without(left, same);
    }
    return op->size == BARRIER_ARRIVES;
}

void block_group_tally(batch *work, const cpu_op *op, cpu_register *to)
{
    EACH_LANE (lane, &work->active) {
        uint64_t number = batch_value(work, op, 0, lane) % BARRIER_COUNT;
        register_put(to, REGISTER_32, lane, work->group->barriers[number].tally[!op->invert]);
    }
    register_set_varying(to);
}

static lane_mask waiting_at(const batch *work, unsigned number)
{
    lane_mask lanes = {0};
    for (uint32_t i = 0; i < work->path_count; i++)
        if (work->paths[i].state == PATH_AT_BARRIER && work->paths[i].barrier == number)
            lanes = mask_or(lanes, work->paths[i].lanes);
    return lanes;
}

static void let_through(batch *work, unsigned number, lane_mask lanes)
{
    for (uint32_t i = 0, count = work->path_count; i < count; i++) {
        path *parked = &work->paths[i];
        if (parked->state != PATH_AT_BARRIER || parked->barrier != number)
            continue;
        lane_mask staying = mask_without(parked->lanes, lanes);
        lane_mask going = mask_and(parked->lanes, lanes);
        if (!mask_any(staying)) {
            parked->state = PATH_READY;
        } else if (mask_any(going)) {
            parked->lanes = staying;
            batch_park(work, (path){going, parked->frame, parked->at, PATH_READY, 0});
        }
    }
}

/* Blocks that share a batch have only the plain barrier, which each passes on its own. */
static bool open_each_block(batch *work)
{
    lane_mask waiting = waiting_at(work, 0), absent = mask_without(work->alive, waiting);
    uint32_t threads = work->layout->threads;
    for (unsigned lane = mask_next(&absent, 0); lane < BATCH_LANES;) {
        unsigned first = batch_block(work, lane) * threads;
        waiting = mask_without(waiting, mask_range(first, first + threads));
        lane = mask_next(&absent, first + threads);
    }
    let_through(work, 0, waiting);
    return mask_any(waiting);
}

static void tell_watch(block_group *group, unsigned number, bool is_whole_block)
{
    for (uint32_t i = 0; i < group->job->layout.group_batches && !is_whole_block; i++)
        watch_leave_barrier(group->batches[i], waiting_at(group->batches[i], number), number);
    if (is_whole_block && !watch_sync_block(group))
        group->batches[0]->failed = true;
}

static bool open_barrier(block_group *group, unsigned number)
{
    const lane_layout *layout = &group->job->layout;
    barrier_state *barrier = &group->barriers[number];
    uint32_t waiting = 0;
    bool any_absent = false;
    for (uint32_t i = 0; i < layout->group_batches; i++) {
        lane_mask here = waiting_at(group->batches[i], number);
        lane_mask absent = mask_without(group->batches[i]->alive, here);
        waiting += in_whole_warps(here, absent);
        any_absent |= mask_any(absent);
    }
    if (!waiting ||
        (barrier->expected ? barrier->arrived + waiting < barrier->expected : any_absent))
        return false;
    if (group->watch)
        tell_watch(group, number, !any_absent && !barrier->arrived);
    barrier->arrived -= barrier->expected - (uint32_t)smaller(waiting, barrier->expected);
    memcpy(barrier->tally, barrier->votes, sizeof barrier->tally);
    memset(barrier->votes, 0, sizeof barrier->votes);
    for (uint32_t i = 0; i < layout->group_batches; i++)
        let_through(group->batches[i], number, group->batches[i]->alive);
    return true;
}

static bool open_barriers(block_group *group)
{
    if (group->job->layout.group_blocks > 1)
        return open_each_block(group->batches[0]);
    bool opened = false;
    for (unsigned i = 0; i < (group->job->program->counts_barriers ? BARRIER_COUNT : 1); i++)
        opened |= open_barrier(group, i);
    return opened;
}

static void report_deadlock(block_group *group)
{
    batch *stuck = group->batches[0];
    for (unsigned i = 1; !stuck->path_count; i++)
        stuck = group->batches[i];
    const path *parked = &stuck->paths[0];
    uint32_t here = 0, running = 0, expected = group->barriers[parked->barrier].expected;
    for (uint32_t i = 0; i < group->job->layout.group_batches; i++) {
        here += mask_count(waiting_at(group->batches[i], parked->barrier));
        running += mask_count(group->batches[i]->alive);
    }
    stuck->frame = parked->frame;
    access_fail(stuck, parked->frame->function->ops + parked->at - 1, mask_next(&parked->lanes, 0),
                "waits at a barrier that can never complete: barrier %u needs %u threads and has "
                "%u, and the rest %s",
                parked->barrier, expected ? expected : running, here,
                here == running ? "have exited or never existed" : "wait at another barrier");
}

void block_group_fail_spinning(block_group *group, const char *detail)
{
    for (uint32_t i = 0; i < group->job->layout.group_batches; i++) {
        batch *work = group->batches[i];
        for (const path *parked = work->paths; parked < work->paths + work->path_count; parked++) {
            if (parked->state != PATH_READY)
                continue;
            work->frame = parked->frame;
            access_fail(work, parked->frame->function->ops + parked->at,
                        mask_next(&parked->lanes, 0), "%s", detail);
            return;
        }
    }
}

run_outcome block_group_run(block_group *group)
{
    for (;;) {
        bool finished = true, stalled = false, held = false;
        for (uint32_t i = 0; i < group->job->layout.group_batches; i++) {
            run_outcome outcome = group->job->code->run_batch(group->batches[i]);
            if (outcome == RUN_PAUSED || outcome == RUN_FAILED)
                return outcome;
            stalled |= outcome == RUN_STALLED;
            held |= outcome == RUN_HELD;
            finished &= outcome == RUN_FINISHED;
        }
        if (finished)
            return !group->watch || watch_sync_block(group) ? RUN_FINISHED : RUN_FAILED;
        if (stalled)
            keep_step(group, false);
        if (held) {
            release_hindmost(group);
            continue;
        }
        if (open_barriers(group)) {
            if (group->batches[0]->failed)
                return RUN_FAILED;
            keep_step(group, !stalled);
            continue;
        }
        if (stalled)
            return RUN_STALLED;
        report_deadlock(group);
        return RUN_FAILED;
    }
}
