/* Starts and ends a watch, and tells its parts how the threads synchronise.
 *
 *     accesses.c       cuts each load, store and atomic into pieces that lie in one line
 *     line.c           finds races among a line's accesses, asking order.c what orders them
 *     locks.c          finds locks that were taken with no fence
 *     async_copies.c   finds a cp.async that nothing waited for
 *     local_memory.c   finds reads of local memory that nothing wrote
 *     views.c          finds writes outside the view that was passed
 *     divergence.c     finds barriers and warp syncs that some threads miss
 *     in_place.c       chooses the launches to watch when no setting asks for it
 *     launch_pages.c   keeps the lines of global memory, and at the end shows them to ../shadow/
 */
#include "backend/cpu/check/state.h"

#include "backend/cpu/check/in_place.h"

#include <limits.h>
#include <stdlib.h>

/* A smaller launch runs on one worker, so that its reports always name the same threads. */
#define FEWEST_PARALLEL_THREADS 16384

/* Fewer run one after another, which is quick enough and gives the simplest reports. */
#define FEWEST_GROUPED_BLOCKS 1024

/* Unasked, a kernel is watched in only so many launches, and for so many accesses by each worker. A
 * launch that takes all those is its last to be watched. */
#define UNASKED_LAUNCHES 8
#define UNASKED_ACCESSES 8192

static bool may_look(launch_watch *launch, worker_watch *worker)
{
    if (launch->level != WATCH_BETWEEN_BLOCKS || ++worker->accesses <= UNASKED_ACCESSES)
        return true;
    if (worker->accesses == UNASKED_ACCESSES + 1)
        launch->kernel->watched_launches = UNASKED_LAUNCHES;
    return false;
}

static void run_access(batch *work, const cpu_op *op, cpu_register *to)
{
    const block_watch *block = work->watch->block;
    if (op->space != SPACE_FRAME && may_look(block->launch, block->worker))
        accesses_watch(work, op);
    block->launch->plain->run[op->code](work, op, to);
}

static bool is_whole_warp(const batch *work, unsigned chunk, uint32_t lanes)
{
    return !(work->alive.chunks[chunk] & ~lanes);
}

static unsigned warp_of(const batch *work, unsigned chunk)
{
    return work->first_thread / WARP_LANES + chunk;
}

void watch_fence(batch *work, lane_mask lanes, order_scope scope)
{
    block_order *order = &work->watch->block->order;
    for (unsigned chunk = 0; chunk < BATCH_CHUNKS; chunk++)
        if (lanes.chunks[chunk])
            order_fence(order, warp_of(work, chunk), lanes.chunks[chunk],
                        is_whole_warp(work, chunk, lanes.chunks[chunk]), scope);
    if (order->holders)
        EACH_LANE (lane, &lanes)
            lock_note_fence(order, work->first_thread + lane, scope);
}

/* A fence of any scope leaves a poll that saw nothing. */
static void run_poll(batch *work, const cpu_op *op, cpu_register *to)
{
    if (op->invert)
        watch_fence(work, work->active,
                    batch_instruction(work, op)->modifiers.scope == PTX_SCOPE_CTA ? SCOPE_BLOCK
                                                                                  : SCOPE_DEVICE);
    work->watch->block->launch->plain->run[OP_POLL](work, op, to);
}

/* No GPU runs more threads at once, and so none forgives a race between the blocks of a larger
 * grid. */
static bool may_be_forgiven(const cpu_kernel *kernel, const backend_launch *launch)
{
    uint64_t blocks = dim3_volume(launch->grid);
    return launch->origin && launch->origin->is_guarded && blocks > 1 &&
           kernel->watched_launches < UNASKED_LAUNCHES && in_place_is_likely(kernel, launch) &&
           blocks <= CPU_COOPERATIVE_MULTIPROCESSORS *
                         smaller(CPU_CORE_BLOCKS, CPU_CORE_THREADS / dim3_volume(launch->block));
}

static watch_level choose_level(const grid_job *job, cpu_kernel *kernel)
{
    watch_level level = job->module->device->watch_level;
    if (level == WATCH_ALL || (level == WATCH_SHARED && job->program->shared_count > 1))
        return level;
    if (!may_be_forgiven(kernel, job->launch))
        return WATCH_NOTHING;
    kernel->watched_launches++;
    return WATCH_BETWEEN_BLOCKS;
}

/* Clocks are not thread-safe, so a kernel whose blocks signal to each other has one worker. */
static int choose_workers(const grid_job *job, const kernel_facts *facts)
{
    const backend_launch *launch = job->launch;
    uint64_t blocks = divide_up(FEWEST_PARALLEL_THREADS, dim3_volume(launch->block));
    return facts->signals || dim3_volume(launch->grid) < blocks ? 1 : job->workers;
}

static bool prepare_for_all(launch_watch *watch, const backend_launch *launch,
                            const kernel_facts *facts)
{
    uint64_t blocks = dim3_volume(launch->grid);
    bool notes_ends = !facts->signals && blocks < SOME_BLOCK;
    watch->ended = notes_ends ? calloc(blocks / CHAR_BIT + 1, 1) : NULL;
    if ((watch->ended || !notes_ends) && views_list(launch, &watch->views))
        return true;
    free((void *)watch->ended);
    return false;
}

cupola_status watch_begin(grid_job *job, cpu_kernel *kernel)
{
    watch_level level = choose_level(job, kernel);
    const kernel_facts *facts;
    if (level == WATCH_NOTHING)
        return NULL;
    TRY(facts_of(kernel, &facts));
    if (level == WATCH_BETWEEN_BLOCKS && facts->signals && facts->has_atomics)
        return NULL;
    int workers = choose_workers(job, facts);
    launch_watch *watch = calloc(1, sizeof *watch + (size_t)workers * sizeof(worker_watch *));
    if (!watch || (level == WATCH_ALL && !prepare_for_all(watch, job->launch, facts))) {
        free(watch);
        return status_no_memory();
    }
    watch->level = level;
    watch->is_parallel = workers > 1;
    watch->kernel = kernel;
    watch->facts = facts;
    watch->plain = job->code;
    watch->code = *job->code;
    for (unsigned code = OP_ATOMIC; code <= OP_STORE_64; code++)
        watch->code.run[code] = run_access;
    watch->code.run[OP_POLL] = run_poll;
    job->workers = watch->worker_count = workers;
    job->code = &watch->code;
    job->watch = watch;
    return NULL;
}

/* With no barrier, shared memory, atomic, volatile access, fence or warp instruction, nothing can
 * order two threads of a block. So they race just as two of different blocks do. */
bool watch_allows_groups(const grid_job *job)
{
    const launch_watch *watch = job->watch;
    const cpu_program *program = job->program;
    return !watch || (watch->level == WATCH_ALL && dim3_volume(job->launch->block) <= WARP_LANES &&
                      dim3_volume(job->launch->grid) >= FEWEST_GROUPED_BLOCKS &&
                      !program->is_narrow && !program->sees_warps && program->shared_count <= 1 &&
                      !watch->facts->has_atomics && !watch->facts->has_fences);
}

cupola_status watch_end(grid_job *job)
{
    launch_watch *watch = job->watch;
    cupola_status status = watch->level == WATCH_ALL ? launch_pages_compare_streams(job) : NULL;
    for (int i = 0; i < watch->worker_count; i++) {
        if (watch->workers[i])
            shadow_pool_destroy(&watch->workers[i]->lists.pool);
        free(watch->workers[i]);
    }
    signal_table_destroy(&watch->signals);
    views_destroy(&watch->views);
    free((void *)watch->ended);
    free(watch);
    return status;
}

/* What all the workers' lists of touches may take beyond launch_pages.c's allowance for each page.
 */
#define FIRST_ALLOWANCE (8 * MIB)

static worker_watch *find_worker(launch_watch *launch, unsigned number)
{
    worker_watch **own = &launch->workers[number];
    if (!*own && (*own = aligned_alloc(_Alignof(worker_watch), sizeof **own)))
        **own = (worker_watch){.lists.allowance = FIRST_ALLOWANCE / (size_t)launch->worker_count,
                               .launch = launch};
    return *own;
}

bool watch_add_group(block_group *group, const grid_worker *worker)
{
    const lane_layout *layout = &group->job->layout;
    block_watch *block = group->watch = calloc(1, sizeof *block);
    if (!block)
        return false;
    uint32_t threads = layout->threads * layout->group_blocks;
    size_t lines = layout->shared_stride / LINE_BYTES + 1;
    block->launch = group->job->watch;
    block->worker = find_worker(block->launch, worker->number);
    block->echoed = calloc(threads, sizeof *block->echoed);
    block->lines = calloc(lines, sizeof *block->lines);
    block->written = calloc(lines, sizeof *block->written);
    for (uint32_t i = 0; i < layout->group_batches; i++) {
        block->batches[i].block = block;
        group->batches[i]->watch = &block->batches[i];
    }
    return order_create(&block->order, threads, layout->threads, &block->launch->signals) &&
           block->worker && block->echoed && block->lines && block->written;
}

void watch_destroy_group(block_group *group)
{
    block_watch *block = group->watch;
    for (unsigned i = 0; i < GROUP_BATCHES; i++)
        free(block->batches[i].unwritten);
    lock_forget_all(&block->order);
    async_copies_forget(block);
    order_destroy(&block->order);
    free(block->suspects);
    free(block->written);
    free(block->lines);
    free(block->echoed);
    free(block);
}

/* What cooperative groups reserve starts as zeros. */
void watch_start_block(block_group *group)
{
    block_watch *block = group->watch;
    const cpu_program *program = group->job->program;
    uint32_t last = block->order.number;
    if (block->order.now && block->launch->ended)
        atomic_fetch_or_explicit(&block->launch->ended[last / CHAR_BIT],
                                 (uint8_t)(1U << last % CHAR_BIT), memory_order_relaxed);
    lock_forget_all(&block->order);
    async_copies_forget(block);
    order_start_block(&block->order, (uint32_t)group->number);
    memset(block->written, 0, group->job->layout.shared_stride / CHAR_BIT);
    if (program->reserved_segment)
        memset(block->written, UINT8_MAX,
               program->shared[program->reserved_segment].size / CHAR_BIT);
}

bool watch_sync_block(block_group *group)
{
    block_watch *block = group->watch;
    if (block->launch->level == WATCH_ALL)
        divergence_open_barrier(group);
    order_sync_block(&block->order);
    lock_note_barrier(&block->order);
    if (block->order.out_of_memory)
        grid_run_out_of_memory(group->job);
    return findings_report_suspects(group) && !block->order.out_of_memory;
}

void watch_reach_barrier(batch *work, const cpu_op *op, lane_mask lanes, unsigned number)
{
    block_watch *block = work->watch->block;
    bool has_count = work->group->barriers[number].expected;
    if (!has_count && block->launch->level == WATCH_ALL)
        divergence_reach_barrier(work, op, mask_next(&lanes, 0));
    for (unsigned chunk = 0; has_count && chunk < BATCH_CHUNKS; chunk++)
        if (lanes.chunks[chunk])
            order_reach_barrier(&block->order, number, warp_of(work, chunk));
}

void watch_leave_barrier(batch *work, lane_mask lanes, unsigned number)
{
    for (unsigned chunk = 0; chunk < BATCH_CHUNKS; chunk++)
        order_leave_barrier(&work->watch->block->order, number, warp_of(work, chunk),
                            lanes.chunks[chunk]);
}

void watch_sync_warps(batch *work, const cpu_op *op, lane_mask lanes)
{
    block_watch *block = work->watch->block;
    for (unsigned chunk = 0; chunk < BATCH_CHUNKS; chunk++) {
        for (uint32_t left = lanes.chunks[chunk]; left;) {
            unsigned lane = chunk * WARP_LANES + (unsigned)__builtin_ctz(left);
            uint32_t mask = (uint32_t)batch_value(work, op, 0, lane);
            order_sync_warp(&block->order, warp_of(work, chunk), mask,
                            is_whole_warp(work, chunk, mask));
            if (block->launch->level == WATCH_ALL)
                divergence_sync_warp(work, op, lane, mask);
            left &= (left - 1) & ~mask;
        }
    }
}
