/* A batch: up to BATCH_LANES threads that step through a program together, so that each op is one
 * short vector loop over their *lanes*.
 *
 * Threads that have branched apart are on different *paths*. One path is active, and the others are
 * parked until lanes/paths.h resumes them.
 *
 * An op computes whole chunks of 32 lanes, the inactive ones too, or leaves its result as the terms
 * of a linear value. Either way it overwrites the whole register. That is harmless unless a parked
 * thread still needs its old value, as in
 *
 *     x = 1; if (c) x = 2; use(x);
 *
 * Only there is the result computed aside, and merged in under the mask of active lanes. */
#ifndef CPU_RUN_BATCH_H
#define CPU_RUN_BATCH_H

#include "backend/cpu/run/grid.h"
#include "backend/cpu/run/lane_mask.h"

#include <string.h>

/* The registers of one call, which all the threads that make it from one place share. */
typedef struct frame {
    const cpu_function *function;
    struct frame *caller, *next_spare, *next;
    lane_mask lanes; /* the threads in it, or in calls that it made */
    uint32_t return_to;
    uint32_t depth, segment;
    uint32_t local_offset; /* in each thread's local memory */
    size_t weight;         /* bytes of registers, with its callers' */
    cpu_register registers[];
} frame;

typedef enum path_state {
    PATH_READY,
    PATH_YIELDED,    /* spinning: runs again once the others have had a turn */
    PATH_AT_BARRIER, /* `at` is the op after it */
    PATH_AT_WARP_SYNC
} path_state;

typedef struct path {
    lane_mask lanes;
    frame *frame;
    uint32_t at;
    uint8_t state, barrier;
} path;

typedef struct batch {
    /* The active path */
    lane_mask active;
    uint32_t active_chunks; /* a bit for each */
    uint32_t first_lane;
    uint32_t listed_count; /* of `listed`, or 0 until something needs that list */
    lane_bounds bounds;    /* around them */
    bool is_scattered;     /* the last branch that split a path followed varying values */
    uint8_t *sources[2];   /* the frame's registers and the constants */
    frame *frame;
    const cpu_op *join; /* where the nearest ready path waits */
    uint64_t *kept;     /* the frame's registers that parked threads need */

    const struct lane_code *code;
    const lane_layout *layout;
    grid_job *job;
    grid_worker *worker;
    struct block_group *group;
    const uint32_t *block; /* blockIdx of the first block in its group */
    uint8_t *shared;
    uint8_t *local; /* interleaved: see local_offset */
    uint32_t local_size;
    frame *root;
    uint32_t first_thread, origin[3]; /* the number and threadIdx of lane 0 */
    uint32_t lane_count;              /* 0 until it first starts */
    lane_mask all, alive;
    bool failed;

    /* At a meeting the active path stops as it is, and is not parked. */
    bool keeps_step, is_held;
    const cpu_op *meeting; /* where it stopped, until it goes on */
    uint64_t progress;     /* orders the batches that are held: see note_progress */

    const cpu_op *last_turn; /* the latest jump back */
    uint32_t turns_made;     /* by that jump, with no other between */

    /* A loop that sees the same things twice running is spinning. */
    bool polled;
    uint64_t seen, seen_before;
    uint32_t polling_turns;
    uint32_t near_reads, near_reads_before; /* now, and at the last polling turn */

    struct batch_watch *watch; /* NULL unless the launch is watched (check/watch.h) */

    /* The threads that last passed a warp sync together, and those that have yet to run its form.
     */
    lane_mask synced, yet_to_run;

    uint16_t listed[BATCH_LANES]; /* the active lanes, in order */

    uint32_t path_count;
    path paths[BATCH_LANES];
    uint64_t offered[BATCH_LANES]; /* what each synced thread gives its partners */
} batch;

typedef enum run_outcome {
    RUN_FINISHED,
    RUN_BLOCKED, /* every thread is at a barrier */
    RUN_STALLED, /* or is spinning */
    RUN_HELD,    /* the batch is at a meeting */
    RUN_PAUSED,  /* the worker's ticks ran out */
    RUN_FAILED
} run_outcome;

/* `to` is the op's register, or scratch space. */
typedef void op_handler(batch *work, const cpu_op *op, cpu_register *to);

struct strip_program;
struct thin_queue;
struct thin_thread;

/* The scheduler and the vector loops, for one instruction set. */
typedef struct lane_code {
    op_handler *run[OP_COUNT];
    run_outcome (*run_batch)(batch *work);
    void (*park)(batch *work, path waiting);
    void (*spread)(const batch *work, cpu_register *value, bool wide);
    struct linked_step *(*run_steps)(struct thin_run *run, struct thin_queue *queue,
                                     struct linked_step *from, size_t in_step, uint32_t most_turns);
    uint32_t (*run_strip)(struct thin_run *run, const struct strip_program *program,
                          struct thin_thread *thread, uint32_t most_turns);
    const struct lane_code *original; /* the table itself, unless this is a copy */
} lane_code;

/* A sanitizer's build leaves the wide ones out, since each takes as long as half the library. */
#if defined(__x86_64__) && !defined(CPU_BASELINE_ONLY)
#define CPU_WIDE_LANES
#endif
extern const lane_code lanes_baseline, lanes_avx2, lanes_avx512;

static inline void batch_park(batch *work, path waiting)
{
    work->code->park(work, waiting);
}

/* calls.c. The first gives NULL when memory runs out; the others park the active threads. */
frame *frame_create(batch *work, const cpu_function *function, frame *caller);
void frame_destroy_all(grid_worker *worker);
void frame_call(batch *work, const cpu_op *op);
void frame_return(batch *work);
void frame_exit(batch *work);

/* Handlers that are the same for every instruction set. */
op_handler special_read, special_parameter, special_local_address, special_fence, special_poll,
    block_group_tally, form_stage, form_run, form_fetch, atomic_run;

/* Sets how this thread of the host rounds, until it is set back to PTX_ROUND_RN. */
void special_set_rounding(ptx_rounding mode);

static inline cpu_register *batch_source(const batch *work, const cpu_op *op, unsigned which)
{
    uint32_t from = op->from[which];
    return (cpu_register *)(work->sources[from & SOURCE_CONSTANT] + (from & ~SOURCE_CONSTANT));
}

static inline uint32_t batch_op_index(const batch *work, const cpu_op *op)
{
    return (uint32_t)(op - work->frame->function->ops);
}

static inline const ptx_instruction *batch_instruction(const batch *work, const cpu_op *op)
{
    return &work->frame->function->source->instructions[op->instruction];
}

typedef struct code_place {
    const ptx_function *function;
    uint32_t instruction;
} code_place;

/* Under -G nothing is inlined, so what a library's function does is charged to the user's call. */
static inline code_place batch_blame(const batch *work, const cpu_op *op)
{
    const cpu_op *call = op;
    for (const frame *in = work->frame;; in = in->caller) {
        if (in->function->is_users)
            return (code_place){in->function->source, call->instruction};
        if (!in->caller)
            return (code_place){work->frame->function->source, op->instruction};
        call = in->caller->function->ops + in->return_to - 1;
    }
}

/* The place of a lane's block in its group, and of its thread in that block. */
static inline uint32_t batch_block(const batch *work, unsigned lane)
{
    return work->layout->coordinates[work->layout->block_axis][lane];
}

static inline uint32_t batch_thread(const batch *work, unsigned lane)
{
    return work->first_thread + lane - batch_block(work, lane) * work->layout->threads;
}

typedef struct warp_span {
    unsigned first, count;
} warp_span;

/* Only for programs that see warps. A block's last warp may be short. */
static inline warp_span batch_warp(const batch *work, unsigned lane)
{
    uint32_t thread = batch_thread(work, lane), within = thread % WARP_LANES;
    return (warp_span){lane - within,
                       (unsigned)smaller(WARP_LANES, work->layout->threads - (thread - within))};
}

/* warp_sync.c. With no path ready, lets through the threads at warp syncs whose masks are complete.
 * False if there are none. */
bool warp_sync_open(batch *work);

/* Tells the watch that part of this lane's mask will never come to the path's warp sync. */
void warp_sync_abandon(batch *work, const path *parked, unsigned lane);

/* Lets some threads of a path through its warp sync. */
void warp_sync_pass(batch *work, path *parked, lane_mask lanes);

/* A bit for each thread of the warp that synced with the active ones from elsewhere. */
uint32_t warp_sync_partners(const batch *work, warp_span warp);

/* The same, and it fills in the first input of a FORM for them. */
uint32_t warp_sync_add_partners(batch *work, const cpu_op *op, warp_span warp);

/* Where a byte of a thread's local memory lies: the same grain of each thread is together. */
static inline uint64_t local_offset(const lane_layout *layout, uint64_t offset, unsigned lane)
{
    return (offset - offset % LOCAL_GRAIN) * (layout->chunks * CHUNK_LANES) + lane * LOCAL_GRAIN +
           offset % LOCAL_GRAIN;
}

static inline void *register_lanes(cpu_register *value)
{
    return (uint8_t *)value + CONSTANT_SIZE;
}

static inline void register_set_uniform(cpu_register *to, uint64_t value)
{
    to->terms[0] = value;
    to->terms[1] = to->terms[2] = to->terms[3] = 0;
    to->view = NULL;
    to->shape = SHAPE_UNIFORM;
}

/* After its lanes have been written. */
static inline void register_set_varying(cpu_register *to)
{
    to->view = register_lanes(to);
    to->reach = UINT32_MAX;
    to->shape = SHAPE_VARYING;
}

static inline void register_put(cpu_register *to, register_kind kind, unsigned lane, uint64_t value)
{
    if (kind == REGISTER_64)
        ((uint64_t *)register_lanes(to))[lane] = value;
    else
        ((uint32_t *)register_lanes(to))[lane] = (uint32_t)value;
}

/* One lane of a register of any kind and shape. */
static inline uint64_t register_value(const batch *work, const cpu_register *from,
                                      register_kind kind, unsigned lane)
{
    if (kind == REGISTER_PREDICATE)
        return mask_has(&from->bits, lane);
    if (from->shape == SHAPE_VARYING)
        return kind == REGISTER_64 ? ((const uint64_t *)from->view)[lane]
                                   : ((const uint32_t *)from->view)[lane];
    uint64_t value = from->terms[0];
    for (unsigned axis = 0; from->shape == SHAPE_LINEAR && axis < BOX_AXES; axis++)
        value += from->terms[1 + axis] * work->layout->coordinates[axis][lane];
    return kind == REGISTER_64 ? value : (uint32_t)value;
}

static inline uint64_t batch_value(const batch *work, const cpu_op *op, unsigned which,
                                   unsigned lane)
{
    return register_value(work, batch_source(work, op, which), op->from_kinds[which], lane);
}

/* Of these lanes, which are not none, those whose source has the same value as the first's. */
static inline lane_mask batch_agreeing(const batch *work, const cpu_op *op, unsigned which,
                                       lane_mask lanes, uint64_t *value)
{
    *value = batch_value(work, op, which, mask_next(&lanes, 0));
    if (batch_source(work, op, which)->shape == SHAPE_UNIFORM)
        return lanes;
    lane_mask same = {0};
    EACH_LANE (lane, &lanes)
        if (batch_value(work, op, which, lane) == *value)
            mask_add(&same, lane);
    return same;
}

#endif
