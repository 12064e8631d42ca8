/* Testing, before a loop starts, its accesses through the pointers that it loads. columns.c says
 * what a column and a slot are. */
#ifndef PTX_GUARD_COLUMNS_H
#define PTX_GUARD_COLUMNS_H

#include "ptx/guard/linear.h"

#define COLUMNS_MOST_ACCESSES 64

typedef struct column {
    guard_span span;   /* its offsets are from the pointer plus `offset_root` */
    pointer_slot slot; /* the first that a turn reads */
    int64_t stride;    /* from each slot to the next; 0 if there is only one */
    uint32_t slots_in_turn;
    uint32_t offset_root; /* or NO_ROOT */
    int64_t offset_step;  /* 0 unless `stride` is */
} column;

/* The caller sets `w`, `p` and `is_shared`, and the rest starts as zeros. */
typedef struct column_list {
    guard_writer *w;
    planner *p;
    bool is_shared; /* a warp's threads can share a test, and probably make as many turns */
    column items[COLUMNS_MOST_ACCESSES];
    uint32_t accesses[COLUMNS_MOST_ACCESSES]; /* instructions */
    uint32_t count, access_count;
} column_list;

/* Sets `differs_in_warp` of each register. */
void columns_survey_registers(guard_writer *w);

/* Takes in the access at which `walk` stands, if it is through a pointer that the loop loads, and
 * can be tested beforehand. `stepped` is a walk that has ended. */
bool columns_add(column_list *list, const loop_walk *walk, const loop_walk *stepped, uint32_t at);

/* After the last columns_add. It joins the columns that unrolling has made of one, and empties the
 * list if testing them would not pay. */
void columns_settle(column_list *list);

/* Whether a write, which moves by `step` bytes in a turn, may well be to the array that holds some
 * column's slots. It is only a guess, since columns_test_apart decides. */
bool columns_share_array(const column_list *list, const guard_access *write, int64_t step);

/* Once it is certain that columns_test will be written. */
void columns_mark_tested(const column_list *list, const ptx_block *block);

/* These two follow the count of turns. The first clears $ok unless a span, with $shift and $reach
 * as in guard_test_span, misses every slot. The second needs the loop's other tests to be closed.
 */
void columns_test_apart(const column_list *list, const guard_span *span);
void columns_test(const column_list *list);

#endif
