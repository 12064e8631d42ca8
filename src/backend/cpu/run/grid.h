/* One launch, and the workers that run it. */
#ifndef CPU_RUN_GRID_H
#define CPU_RUN_GRID_H

#include "backend/cpu/module.h"
#include "backend/cpu/run/lane_layout.h"

#include <pthread.h>

/* What cooperative groups expect at the address in %envreg1 and %envreg2. As they reach a barrier
 * across the grid, the blocks add numbers to `arrivals` whose sum flips just its top bit. */
typedef struct grid_workspace {
    uint32_t size;
    _Atomic uint32_t arrivals;
} grid_workspace;

typedef struct grid_job {
    lane_layout layout;
    const cpu_module *module;
    const cpu_program *program;
    const backend_launch *launch;
    const struct lane_code *code;
    struct launch_watch *watch;   /* NULL unless it is watched (check/watch.h) */
    struct line_counter *counter; /* NULL unless the launch counts lines */
    uint64_t workspace_address;   /* 0 unless the launch is cooperative */

    _Atomic uint64_t group_limit; /* no block group from this one on may start */
    _Atomic bool stopping;        /* and those that run end at their next pause */
    int workers;                  /* the most that may take part */

    pthread_mutex_t lock; /* for all below, and the launch's fault log */
    pthread_cond_t helper_left;
    int helpers;
    bool has_fault, out_of_memory, interrupted;
    text output;
    fault worst; /* the one in the block group with the lowest number */

    /* These need no lock, and lie far from what all the workers keep reading. */
    _Atomic uint64_t groups_claimed;
    _Atomic uint32_t extra_groups;    /* started while a worker's others were spinning */
    _Atomic uint64_t groups_finished; /* counted only in a cooperative launch */
    grid_workspace workspace;
} grid_job;

#define NOTED_OPS 16
#define PREFETCH_MARKS 16

typedef struct grid_worker {
    grid_job *job;
    unsigned number;
    unsigned ticks;        /* loop turns and calls until the next pause */
    unsigned stuck_turns;  /* spent at a barrier across the grid that cannot complete */
    cpu_register *scratch; /* holds a result that must be merged into its register */
    uint64_t *form_rows;
    struct thin_run *thin;                /* NULL until a loop thins out */
    uint64_t unsuited_loops;              /* whose strips have failed, by thin_loop_bit */
    struct frame **spare_frames, *frames; /* a list for each function, and one of them all */
    const cpu_op *noted[NOTED_OPS];       /* tolerated faults that the log has been told of */
    uint64_t prefetched[PREFETCH_MARKS];  /* the highest address, by its region's number */

    struct block_group *running, *idle;
    uint64_t next_group, end_group; /* claimed but not started */
} grid_worker;

/* The launch has passed cpu_kernel_check_launch. */
MUST_USE cupola_status grid_run(cpu_kernel *kernel, const backend_launch *launch);

/* Logs a fault of the block group with this number, and unless it is tolerated, ends the launch. */
void grid_report(grid_job *job, uint64_t number, const fault *found);

void grid_run_out_of_memory(grid_job *job);

/* Queues a kernel's output for the thread that launched it. */
void grid_print(grid_job *job, const char *output, size_t size);

/* From a signal handler: runs the launch that it interrupted, if any, to its end. */
MUST_USE cupola_status grid_finish_interrupted(void);

#endif
