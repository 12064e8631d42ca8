/* Testing, before a loop starts, its accesses through the pointers that it loads. */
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

/* Start from zeros, but for the first three. */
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

/* Whether a write is to the same array as some column's slots, as far as can be told. */
bool columns_share_array(const column_list *list, const guard_access *write);

/* Once the loop is known to have no write that cannot be held apart from the slots. It marks the
 * accesses as tested, or else empties the list. */
void columns_settle(column_list *list, const ptx_block *block);

/* These two follow the count of turns. The first clears $ok unless a span, with $shift and $reach
 * as in guard_test_span, misses every slot. The second needs the loop's other tests to be closed.
 */
void columns_test_apart(const column_list *list, const guard_span *span);
void columns_test(const column_list *list);

#endif
