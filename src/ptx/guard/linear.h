/* What a loop of one block does to its registers in a turn.
 *
 * A *walk* through the block writes each register as a *linear* value: what some register, its
 * root, held as the turn began, plus a number, plus perhaps a multiple of a register that the loop
 * never changes. A pointer that the loop loads may be one more term. In
 *
 *     row = load(slot + 8);  at = row + offset;  slot = slot + 32;
 *
 * `at` is the pointer from `slot` + 8, plus the root `offset`. When the walk has ended, `slot` is
 * its own root plus 32, which is its *step*. */
#ifndef PTX_GUARD_LINEAR_H
#define PTX_GUARD_LINEAR_H

#include "ptx/guard/stretch.h"

#define NO_ROOT UINT32_MAX /* of a loaded pointer to which no register has been added */

/* Where a loop loads a pointer from. */
typedef struct pointer_slot {
    const ptx_instruction *load; /* NULL for none */
    uint32_t root;
    int64_t offset;
} pointer_slot;

typedef struct linear {
    uint32_t loop; /* the number of the latest loop that writes the register */
    bool is_written, is_known;
    bool is_renewed; /* walk_start has come to an instruction that writes it */
    /* A turn reads it before writing it, or writes it twice. If not, what it holds as the loop
     * starts does not matter. */
    bool is_carried;
    bool is_fixed; /* each turn works it out afresh, with the same result */
    uint32_t root;
    int64_t offset;
    const ptx_operand *addend;
    uint32_t times; /* that the addend is added */
    pointer_slot slot;
} linear;

typedef struct loop_walk {
    const planner *p;
    const ptx_block *block;
    linear *values;                    /* by register */
    const ptx_instruction *comparison; /* the last to write the predicate of the branch */
    linear sides[2];                   /* of the comparison */
} loop_walk;

/* `values` start as zeros, and may be used again for another loop. */
loop_walk walk_start(const planner *p, const ptx_block *block, linear *values);
void walk_over(loop_walk *l, const ptx_instruction *instruction);

/* Whether the instruction's result `is_fixed`. It counts as invariant, so the instruction must also
 * be written before the loop. */
bool walk_is_fixed(const loop_walk *l, const ptx_instruction *instruction);

bool walk_is_invariant(const loop_walk *l, const ptx_operand *operand);
linear walk_value(const loop_walk *l, uint32_t reg);

/* After a walk: what a turn adds to the register. It is not known unless that is all it does. */
linear walk_step(const loop_walk *l, uint32_t reg);

#endif
