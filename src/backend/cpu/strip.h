/* A loop in a third form, for a thread that runs it alone (thin_loop.h): the lanes hold that
 * thread's next turns, which are a *strip*.
 *
 *     for (; j < end; j++) sum += values[j] * x[columns[j]];
 *
 * Lane t is the turn that is t ahead. `j` is then linear in the lane, so `j < end` shows how many
 * turns there will be, and the three loads are vector ops. Only `sum` needs the turn before it.
 * Such a *recurrence* runs turn by turn, so floats are added in the program's order. If it repeats
 * one op, as here, it is a *fold*, which keeps its value in a register of the processor. Any
 * other runs as scalar steps, on a *row* of cells for each turn.
 *
 * A strip is a guess, and changes nothing until its last ops. It is cut short before the first turn
 * that would leave the loop or make a bad access, and dropped if another access may overlap one of
 * its stores. The thread makes that turn as scalar steps, so only they leave a loop or report a
 * fault.
 *
 * lower/turn_graph.c and lower/strips.c make a strip's ops, and lanes/strips.h runs them. */
#ifndef CPU_STRIP_H
#define CPU_STRIP_H

#include "backend/cpu/program.h"

#define STRIP_LANES 128
#define STRIP_MOST_VALUES 512
#define STRIP_MOST_LINKS 16 /* in a fold */
#define STRIP_MOST_ROW 128  /* cells, so that a step can name those of two rows */

/* A strip's ops are the program's arithmetic, loads and stores, and the codes below. It has no
 * jumps, so an access under a branch has a predicate as its source c, and is made only in the turns
 * where that holds. Its `target` is its site: its number among the loop's accesses. A store only
 * checks its addresses, and STRIP_WRITE makes it later. A load with `invert` fetches the value that
 * `out[i] += ...` starts from, and so is the one load that may overlap a store freely. */
typedef enum strip_code {
    STRIP_INPUT = OP_COUNT, /* the thread's cell `target` */
    STRIP_CARRY,            /* a of the turn before, or in the first turn b */
    STRIP_CUT,              /* before the first turn in which predicate a holds */
    /* A running value starts as a. Then, in each turn, the `target` links that follow this op each
     * update it with the op whose code is `offset`, which is one of:
     *
     *     arithmetic      sum = sum + a                with `invert`, sum = a * b + sum
     *     a selection     last = a
     *     a comparison    most = most < a ? b : most   with `invert`, a < most
     *
     * The last of these is negated in a link that has `invert`. */
    STRIP_FOLD,
    STRIP_LINK, /* the other sources are a and b; it applies if c holds, or with `invert` if not */
    /* Rows have `size` cells, and the first comes before the first turn's. */
    STRIP_SEED,      /* a to cell `target` of the first row */
    STRIP_TO_ROWS,   /* a to that cell of the others */
    STRIP_STEPS,     /* runs the loop's steps from number `target`, on each row */
    STRIP_FROM_ROWS, /* cell `target` */
    STRIP_WRITE,     /* makes the stores, which come just before it */
    STRIP_OUTPUT     /* a of the last turn to the thread's cell `target` */
} strip_code;

/* The ops that can be folded. Each costs code for every instruction set. */
/* clang-format off */
#define EACH_COMMUTING_FOLD(each)                                                                 \
    each(ADD_32) each(ADD_64) each(ADD_F32) each(ADD_F64) each(MUL_F32) each(MUL_F64)             \
    each(MIN_S32) each(MAX_S32) each(MIN_F32) each(MAX_F32)
#define EACH_ORDERED_FOLD(each) each(SUB_32) each(SUB_F32) each(SUB_F64) each(MIN_F64) each(MAX_F64)
#define EACH_TERNARY_FOLD(each) each(MAD_32) each(MAD_64) each(FMA_F32) each(FMA_F64)
#define EACH_COMPARING_FOLD(each) each(LESS_S32) each(LESS_U32) each(LESS_F32) each(LESS_F64)
/* clang-format on */

typedef struct strip_program {
    const cpu_op *ops; /* NULL if the loop has no such form, or would not gain by it */
    uint32_t op_count, first_store, store_count;
    /* So many of the first ops work out the stores' addresses; 0 if that takes a load. */
    uint32_t address_ops;
    uint32_t start_cost, turn_cost; /* as STEP_COST */
    uint32_t least_turns;           /* a shorter strip is slower than steps */
} strip_program;

/* A carry writes one lane past the last. */
#define STRIP_REGISTER_SIZE (CONSTANT_SIZE + (STRIP_LANES + 8) * sizeof(uint64_t))

#endif
