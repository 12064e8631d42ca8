/* Running the threads that are left in a thin loop (backend/cpu/thin_loop.h). */
#ifndef CPU_RUN_THIN_LOOP_H
#define CPU_RUN_THIN_LOOP_H

#include "backend/cpu/run/access.h"
#include "backend/cpu/thin_loop.h"

/* A run's own copy of a step, which leaves the interpreter little to look up. */
typedef struct linked_step {
    const void *labels[2]; /* for its codes */
    thin_step own;
    quick_window site; /* where an access last was, if in global memory */
} linked_step;

typedef struct thin_thread {
    uint64_t *cells;
    linked_step *at;
    batch *work;
    unsigned lane;
} thin_thread;

/* Threads that are still in the loop, in order. */
typedef struct thin_queue {
    thin_thread **threads;
    uint32_t count;
} thin_queue;

/* The host's memory that one access of a strip may touch. */
typedef struct footprint {
    uint8_t *start;
    size_t length;
    int64_t step; /* from each turn's place to the next, if it is linear */
    uint8_t size;
    bool is_linear;
} footprint;

/* What a strip (backend/cpu/strip.h) runs on. */
typedef struct strip_run {
    lane_layout layout;
    batch turns;
    const thin_thread *thread;
    footprint footprints[THIN_MOST_SITES + 1];
    uint64_t sink; /* for the stores that a turn does not make */
    _Alignas(64) uint64_t places[STRIP_LANES];
    _Alignas(64) uint8_t registers[STRIP_MOST_VALUES * STRIP_REGISTER_SIZE];
    uint64_t rows[(STRIP_LANES + 1) * STRIP_MOST_ROW];
} strip_run;

typedef struct host_span {
    uintptr_t start, end; /* it is empty if `end` is 0 */
} host_span;

typedef struct thin_run {
    strip_run strip;
    thin_thread *threads[CPU_BLOCK_THREADS];
    thin_queue left; /* in `threads` */
    uint32_t step_count;
    uint64_t turns; /* by all of them together */
    int64_t credit; /* turns made in strips, less those made as steps; if negative, strips fail */
    bool failed;

    thin_thread entered[CPU_BLOCK_THREADS];
    accessor accessors[THIN_MOST_SITES];
    host_span visited[THIN_MOST_SITES]; /* holds each allocation that a thread has met there */
    linked_step steps[THIN_MOST_STEPS];
    uint64_t cells[];
} thin_run;

/* The loop's bit in a worker's `unsuited_loops`. Two loops may share one, which only costs time. */
static inline uint64_t thin_loop_bit(const cpu_op *turn)
{
    return 1ULL << turn->target % 64;
}

/* Runs the active threads from the jump `turn` until they leave its loop, or for a while, and parks
 * them. False if they must go on as lanes for now. */
bool thin_loop_run(batch *work, const cpu_op *turn);

/* A step's access that is not within its site's window: as access_resolve. */
uint8_t *thin_loop_resolve(thin_run *run, const thin_thread *thread, linked_step *step,
                           uint64_t base);

/* A STEP_OTHER_ACCESS. */
void thin_loop_access(thin_run *run, const thin_thread *thread, linked_step *step);

/* parting.c: for how many turns the threads, which are at the jump back, may run apart. */
uint32_t parting_turns(thin_run *run, const lane_code *code, const thin_loop *loop);

/* After each use of the site's accessor. */
void parting_note_access(thin_run *run, unsigned site);

#endif
