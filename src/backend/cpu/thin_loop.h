/* A loop in a second form, for when it has *thinned out*: few of a batch's threads are still in it.
 *
 *     for (int j = starts[row]; j < starts[row + 1]; j++) sum += values[j] * x[columns[j]];
 *
 * If one row has 1,000 entries and the others have four, nearly every turn of this loop has one
 * live lane, and a vector op would cost as much for it as for 32. So each such thread gets a copy
 * of the loop's registers, as an array of *cells*, and runs scalar *steps* on them. A step is an
 * op, or a few that often come together: `x[columns[j]]` is a multiplication, an addition and a
 * load in the program, and one step here.
 *
 * If the loop writes nothing that another thread can see, the threads run one after the other. If
 * it does, they keep the order that they have as lanes. Each then waits at the steps where that
 * order could show, and those that are furthest behind go on first. They stop waiting for as many
 * turns as each is shown to write only places of its own, in allocations that the others do not
 * read (run/parting.c). A thread that need not wait makes most of its turns in strips (strip.h).
 *
 * lower/thin_loops.c makes the steps, run/thin_loop.c moves threads to cells and back, and
 * lanes/steps.h is the interpreter. */
#ifndef CPU_THIN_LOOP_H
#define CPU_THIN_LOOP_H

#include "backend/cpu/strip.h"

#define THIN_MOST_OPS 2048
#define THIN_MOST_STEPS (2 * (THIN_MOST_OPS + STRIP_MOST_VALUES))
#define THIN_MOST_CELLS 256
#define THIN_MOST_SITES 128
#define STEP_COST 10 /* in tenths of a nanosecond */

/* How an access to generic memory finds its address. `c` is a number here, and not a cell. */
typedef enum step_addressing {
    ADDRESS_PLAIN,     /* a */
    ADDRESS_INDEX_S32, /* a + b * c */
    ADDRESS_INDEX_U32,
    ADDRESS_INDEX_64,
    ADDRESSING_COUNT
} step_addressing;

#define ACCESS_OPS (OP_STORE_64 - OP_LOAD_8 + 1)
#define COMPARISON_OPS (OP_COUNT - OP_EQUAL_32)

/* OP_JUMP, OP_BRANCH and the ops of operation_table.h keep their codes. So do OP_MOVE and
 * OP_SELECT, for 32 bits and predicates, and OP_LOGIC, with its truth table as `c`. */
typedef enum step_code {
    STEP_MOVE_64 = OP_COUNT,
    STEP_SELECT_64,
    STEP_ROUNDING,     /* to the mode `c` */
    STEP_TURN,         /* a jump back */
    STEP_NEXT_ROW,     /* the same in a strip, whose rows have `c` cells */
    STEP_WAIT,         /* for the threads that are further behind */
    STEP_LEAVE,        /* the loop, for the op of the step's origin */
    STEP_OTHER_ACCESS, /* an atomic, or a load or store in a space that is not generic */
    STEP_ACCESS,       /* plus ACCESS_OPS times a step_addressing, plus the op less OP_LOAD_8 */
    /* A comparison and a branch on it: plus the op less OP_EQUAL_32. */
    STEP_TEST = STEP_ACCESS + ADDRESSING_COUNT * ACCESS_OPS,
    /* The same before a STEP_TURN, which it makes too unless threads keep in step. */
    STEP_TEST_AND_TURN = STEP_TEST + COMPARISON_OPS,
    STEP_COUNT = STEP_TEST_AND_TURN + COMPARISON_OPS
} step_code;

_Static_assert(STEP_COUNT <= UINT8_MAX + 1, "a code is a byte");

typedef struct thin_step {
    uint8_t codes[2]; /* for threads that run apart, and in step; the second may be STEP_WAIT */
    bool invert;
    uint8_t site;        /* an access's number among the loop's */
    uint8_t to, a, b, c; /* cells. A store takes its value from `to` */
    int32_t distance;    /* of a jump, in steps */
    uint32_t origin;     /* its last op */
} thin_step;

/* What a cell stands for. */
typedef struct thin_cell {
    uint32_t source; /* as an op names it */
    uint32_t slot;   /* 0 for a constant */
    uint8_t kind;
    bool is_input, is_written;
    const cpu_op *invariant; /* or else the result of this op, which is the same in every turn */
} thin_cell;

/* The time of one turn, as STEP_COST. */
typedef struct turn_costs {
    uint32_t lanes, chunk; /* for a batch, and for each chunk in which it has a thread */
    uint32_t steps, waits; /* for a thread, and more if it must keep in step */
} turn_costs;

typedef struct thin_loop {
    const thin_step *steps;
    const thin_cell *cells;
    uint32_t step_count; /* in the loop itself, whose last is its STEP_TURN */
    uint32_t all_steps;  /* with the STEP_LEAVEs that follow, and the strip's */
    uint32_t cell_count, site_count;
    turn_costs costs;
    strip_program strip;
    bool is_stored[THIN_MOST_SITES]; /* the site is a store, or has the address of one */
    bool writes;                     /* to memory that threads share */
    bool may_part;                   /* each other site keeps to one allocation, in each thread */
    const cpu_op *sole_store; /* if all those writes are like this one, to an address that stays */
    bool has_meetings;        /* among its ops */
} thin_loop;

/* Of the step for an op that only computes. */
static inline uint8_t thin_plain_code(const cpu_op *op)
{
    if (op->to_kind == REGISTER_64 && (op->code == OP_MOVE || op->code == OP_SELECT))
        return op->code == OP_MOVE ? STEP_MOVE_64 : STEP_SELECT_64;
    return (uint8_t)op->code;
}

static inline bool thin_is_same_access(const cpu_op *a, const cpu_op *b)
{
    return a->from[0] == b->from[0] && a->offset == b->offset && a->span == b->span;
}

#endif
