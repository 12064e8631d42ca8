/* Runs a launch: hands out its block groups to worker threads.
 *
 * The thread that made the launch, the *leader*, starts on the first group alone. Only if the
 * launch is still running after 40 us, about what it costs to wake a thread, does it call for
 * helpers. Each worker then claims runs of neighbouring groups from a shared counter. The leader
 * alone calls the program's hooks, for printf and for Ctrl-C.
 *
 * A worker usually finishes one group before it starts the next. But block 0 may spin until block 5
 * sets a flag. So when all of a worker's groups are spinning it starts another, and they take
 * turns, as resident blocks do on a GPU. In a cooperative launch there is no limit to that, and so
 * a barrier across the grid, which is such a spin, completes once every block has started and
 * reached it. */
#include "backend/cpu/run/grid.h"

#include "backend/cpu/check/watch.h"
#include "backend/cpu/memory/regions.h"
#include "backend/cpu/profile/count_lines.h"
#include "backend/cpu/run/block_group.h"
#include "base/hooks.h"
#include "base/list.h"
#include "base/os/workers.h"

#include <fenv.h>
#include <sched.h>
#include <stdlib.h>

#define ALONE_NANOSECONDS 40000
#define FIRST_TICKS 16
#define TICKS 256
#define GROUPS_UNWATCHED 64 /* finished between two looks at the clock */
#define MOST_CLAIMED 256
#define MOST_ALIKE 64 /* allocations that one line's mistake is logged for */
#define STARTED_TOGETHER 16
#define STUCK_TURNS                                                              \
    4096 /* in which a twin's threads can see that another has faulted, and exit \
          */

/* The calling thread's part. */
typedef struct leader {
    grid_worker worker;
    bool wants_help; /* when `deadline` passes; otherwise the hooks are due then */
    uint64_t deadline;
} leader;

/* The one that this thread has left, to call the hook in which signal handlers run. */
static _Thread_local leader *in_hook;

static void stop_before(grid_job *job, uint64_t number)
{
    job->group_limit = smaller(job->group_limit, number);
    job->stopping = true;
}

static bool is_at(const fault *found, const char *file, int line)
{
    return found->line == line && found->file == file;
}

/* A race is the same whichever of its two lines ran first. */
static bool have_same_lines(const fault *a, const fault *b)
{
    if (is_at(a, b->file, b->line) && a->other.line == b->other.line &&
        a->other.file == b->other.file)
        return a->kind != FAULT_UNORDERED || strcmp(a->detail, b->detail) == 0;
    return is_at(a, b->other.file, b->other.line) && is_at(b, a->other.file, a->other.line);
}

static bool is_logged(const fault_log *log, const fault *found)
{
    unsigned alike = 0;
    for (size_t i = 0; i < log->count; i++) {
        const fault *old = &log->faults[i];
        if (old->kind == found->kind && have_same_lines(old, found) &&
            (old->kind < FAULT_RACE || old->region == found->region || ++alike == MOST_ALIKE))
            return true;
    }
    return false;
}

static void log_fault(grid_job *job, const fault *found)
{
    fault_log *log = job->launch->faults;
    if (LIST_RESERVE(log->faults, log->capacity, log->count + 1))
        log->faults[log->count++] = *found;
    else
        job->out_of_memory = true;
}

/* Earlier groups go on, so that the report does not depend on which worker was quicker. */
void grid_report(grid_job *job, uint64_t number, const fault *found)
{
    pthread_mutex_lock(&job->lock);
    if (found->tolerated) {
        if (!is_logged(job->launch->faults, found))
            log_fault(job, found);
    } else if (number < job->group_limit) {
        job->has_fault = true;
        job->worst = *found;
        stop_before(job, number);
    }
    pthread_mutex_unlock(&job->lock);
}

static void abandon(grid_job *job, bool *reason)
{
    pthread_mutex_lock(&job->lock);
    *reason = true;
    stop_before(job, 0);
    pthread_mutex_unlock(&job->lock);
}

void grid_run_out_of_memory(grid_job *job)
{
    abandon(job, &job->out_of_memory);
}

void grid_print(grid_job *job, const char *output, size_t size)
{
    pthread_mutex_lock(&job->lock);
    text_add_bytes(&job->output, output, size);
    pthread_mutex_unlock(&job->lock);
}

static void flush_output(grid_job *job)
{
    pthread_mutex_lock(&job->lock);
    text output = job->output;
    job->output = (text){0};
    pthread_mutex_unlock(&job->lock);
    if (output.size)
        hook_print(output.data, output.size);
    if (output.failed)
        grid_run_out_of_memory(job);
    text_destroy(&output);
}

static void call_hooks(leader *lead)
{
    grid_job *job = lead->worker.job;
    flush_output(job);
    leader *outer = in_hook;
    in_hook = lead;
    if (!job->interrupted && hook_interrupted())
        abandon(job, &job->interrupted);
    in_hook = outer;
    lead->deadline = monotonic_nanoseconds() + HOOK_NANOSECONDS;
}

static bool worker_create(grid_worker *worker, grid_job *job, unsigned number)
{
    const cpu_program *program = job->program;
    *worker = (grid_worker){.job = job, .number = number, .ticks = FIRST_TICKS};
    worker->scratch = aligned_alloc(_Alignof(cpu_register), register_size(REGISTER_64));
    worker->form_rows = calloc((size_t)program->form_columns * job->layout.lanes + 1, 8);
    worker->spare_frames = calloc(program->function_count, sizeof(frame *));
    if (worker->scratch && worker->form_rows && worker->spare_frames)
        return true;
    grid_run_out_of_memory(job);
    return false;
}

static void worker_destroy(grid_worker *worker)
{
    block_group_destroy_all(worker->running);
    block_group_destroy_all(worker->idle);
    frame_destroy_all(worker);
    free(worker->spare_frames);
    free(worker->form_rows);
    free(worker->thin);
    free(worker->scratch);
}

/* Runs of neighbours, which shorten towards the end so that the workers finish together. */
static bool claim_group(grid_worker *worker, uint64_t *number)
{
    grid_job *job = worker->job;
    if (worker->next_group == worker->end_group) {
        uint64_t total = job->layout.group_count,
                 left = total - smaller(total, job->groups_claimed);
        uint64_t share = left / (8 * (uint64_t)job->module->device->workers);
        share = larger(1, smaller(share, MOST_CLAIMED));
        worker->next_group = atomic_fetch_add(&job->groups_claimed, share);
        worker->end_group = worker->next_group + share;
    }
    if (worker->next_group >= atomic_load_explicit(&job->group_limit, memory_order_relaxed))
        return false;
    *number = worker->next_group++;
    return true;
}

static bool start_group(grid_worker *worker)
{
    uint64_t number;
    if (!claim_group(worker, &number))
        return false;
    block_group *group = worker->idle ? worker->idle : block_group_create(worker);
    if (!group) {
        grid_run_out_of_memory(worker->job);
        return false;
    }
    worker->idle = group->next;
    group->next = worker->running;
    worker->running = group;
    block_group_start(group, number);
    return true;
}

/* A block that has finished has passed all its barriers, so one that is open now will stay so. */
static bool grid_barrier_is_stuck(const grid_job *job)
{
    return job->groups_finished && job->workspace.arrivals << 1;
}

/* Every block of a cooperative grid may have to start before any can go on. */
static void make_way_for_all(grid_worker *worker)
{
    if (grid_barrier_is_stuck(worker->job) && ++worker->stuck_turns > STUCK_TURNS) {
        block_group_fail_spinning(worker->running,
                                  "waits at a barrier across the grid that can never complete: "
                                  "another block has exited without reaching it");
        return;
    }
    int started = 0;
    while (started < STARTED_TOGETHER && start_group(worker))
        started++;
    if (!started)
        sched_yield();
}

/* All of this worker's blocks spin, perhaps on one that has not started. */
static void make_way(grid_worker *worker)
{
    grid_job *job = worker->job;
    uint64_t each = smaller(CPU_CORE_BLOCKS, CPU_CORE_THREADS / job->layout.threads);
    uint64_t resident = each * (uint64_t)job->module->device->workers;
    if (job->extra_groups < resident && start_group(worker))
        job->extra_groups++;
    else
        sched_yield();
}

/* Gives each running block group a turn. False if the worker should stop. */
static bool take_turns(grid_worker *worker)
{
    bool all_stalled = true;
    for (block_group **link = &worker->running, *group; (group = *link);) {
        run_outcome outcome = block_group_run(group);
        if (outcome == RUN_FAILED)
            return false;
        all_stalled &= outcome == RUN_STALLED;
        /* Else with many that spin, one would pause in every round, and no more would start. */
        if (!worker->ticks || outcome == RUN_STALLED)
            worker->ticks = TICKS;
        if (outcome != RUN_FINISHED) {
            link = &group->next;
            continue;
        }
        *link = group->next;
        group->next = worker->idle;
        worker->idle = group;
        if (worker->job->workspace_address)
            worker->job->groups_finished++;
        else if (worker->running)
            worker->job->extra_groups--;
    }
    if (all_stalled)
        (worker->job->workspace_address ? make_way_for_all : make_way)(worker);
    return !worker->running || !worker->job->stopping;
}

/* Gives true if the leader has broken off to call for help. Helpers have no `lead`. */
static bool work(grid_worker *worker, leader *lead)
{
    for (unsigned turns = 1; (worker->running || start_group(worker)) && take_turns(worker);
         turns++) {
        if (!lead || !(lead->wants_help || worker->running || turns % GROUPS_UNWATCHED == 0) ||
            monotonic_nanoseconds() < lead->deadline)
            continue;
        if (lead->wants_help)
            return true;
        call_hooks(lead);
    }
    return false;
}

static void help(grid_job *job, unsigned number)
{
    pthread_mutex_lock(&job->lock);
    job->helpers++;
    pthread_mutex_unlock(&job->lock);
    fesetenv(FE_DFL_ENV);
    grid_worker worker;
    if (worker_create(&worker, job, number))
        work(&worker, NULL);
    worker_destroy(&worker);
    pthread_mutex_lock(&job->lock);
    job->helpers--;
    pthread_cond_signal(&job->helper_left);
    pthread_mutex_unlock(&job->lock);
}

/* False if the hooks fell due first. */
static bool wait_for_helpers(grid_job *job, uint64_t deadline)
{
    struct timespec until = {(time_t)(deadline / 1000000000), (long)(deadline % 1000000000)};
    pthread_mutex_lock(&job->lock);
    for (int late = 0; job->helpers && !late;)
        late = pthread_cond_timedwait(&job->helper_left, &job->lock, &until);
    bool all_left = !job->helpers;
    pthread_mutex_unlock(&job->lock);
    return all_left;
}

static void take_part(void *shared, int number)
{
    leader *lead = shared;
    grid_job *job = lead->worker.job;
    if (number) {
        help(job, (unsigned)number);
        return;
    }
    work(&lead->worker, lead);
    while (!wait_for_helpers(job, lead->deadline))
        call_hooks(lead);
}

/* The leader calls hooks only between turns, so it can go on from inside one. When the hook returns
 * it finds nothing left to do. */
cupola_status grid_finish_interrupted(void)
{
    leader *lead = in_hook;
    if (!lead)
        return NULL;
    grid_job *job = lead->worker.job;
    fenv_t handlers;
    fegetenv(&handlers);
    fesetenv(FE_DFL_ENV);
    take_part(lead, 0);
    fesetenv(&handlers);
    if (job->interrupted)
        return status_error(CUPOLA_ERROR_INTERRUPTED, "the kernel was interrupted");
    if (!job->stopping)
        return NULL;
    return status_error(
        CUPOLA_ERROR_INVALID,
        "the kernel that this signal handler interrupted went wrong, so its results "
        "are not whole. The program's next synchronisation says how");
}

static void lead_job(grid_job *job)
{
    int workers = job->workers;
    leader lead = {.wants_help = workers > 1 && job->layout.group_count > 1};
    lead.deadline =
        monotonic_nanoseconds() + (lead.wants_help ? ALONE_NANOSECONDS : HOOK_NANOSECONDS);
    if (worker_create(&lead.worker, job, 0) && work(&lead.worker, &lead)) {
        uint64_t total = job->layout.group_count,
                 left = total - smaller(total, job->groups_claimed);
        lead.wants_help = false;
        lead.deadline += HOOK_NANOSECONDS;
        workers_run((int)smaller((uint64_t)workers, left + 1), take_part, &lead);
    }
    worker_destroy(&lead.worker);
}

static cupola_status conclude(grid_job *job)
{
    flush_output(job);
    if (job->has_fault)
        log_fault(job, &job->worst);
    if (job->interrupted)
        return status_error(CUPOLA_ERROR_INTERRUPTED,
                            "the kernel was interrupted, and has written only part of its results");
    return job->out_of_memory ? status_no_memory() : NULL;
}

cupola_status grid_run(cpu_kernel *kernel, const backend_launch *launch)
{
    grid_job job = {.module = kernel->module,
                    .program = &kernel->program,
                    .launch = launch,
                    .code = kernel->module->device->code,
                    .workers = kernel->module->device->workers,
                    .lock = PTHREAD_MUTEX_INITIALIZER};
    if (launch->grouping.is_cooperative)
        TRY(region_bind(&job.workspace, sizeof job.workspace, REGION_WRITABLE,
                        &job.workspace_address));
    cupola_status status = watch_begin(&job, kernel);
    layout_plan(job.program, launch, job.workers, job.watch, watch_allows_groups(&job),
                &job.layout);
    job.group_limit = job.layout.group_count;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&job.helper_left, &monotonic);
    pthread_condattr_destroy(&monotonic);

    /* A library built with fast math may have left this thread flushing subnormals. */
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    if (!status && launch->counts_lines && !count_lines_begin(&job))
        status = status_no_memory();
    if (!status)
        lead_job(&job);
    count_lines_end(&job);
    fesetenv(&callers);

    if (job.watch)
        status = watch_end(&job);
    if (job.workspace_address)
        region_unbind(job.workspace_address);
    status = status_first(conclude(&job), status);
    pthread_cond_destroy(&job.helper_left);
    pthread_mutex_destroy(&job.lock);
    return status;
}
