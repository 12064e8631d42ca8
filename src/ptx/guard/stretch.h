/* Choosing the accesses that share a test, and what has to move for that. */
#ifndef PTX_GUARD_STRETCH_H
#define PTX_GUARD_STRETCH_H

#include "ptx/flow.h"
#include "ptx/guard/writer.h"

#define STRETCH_MOST_SPANS 8 /* the address of each takes registers */

/* Where an instruction is written, as far as the latest stretch is concerned. */
typedef enum placement {
    PLACED_LATER,
    PLACED_BEFORE, /* ahead of the test */
    PLACED_WITHIN, /* behind it, and again in the careful copy */
    PLACED_ALREADY
} placement;

typedef struct stretch {
    uint32_t first, end;
    uint32_t prefix_end; /* from here on only reads are within it, and none needs another */
    guard_span spans[STRETCH_MOST_SPANS];
    uint32_t span_count;
    check_list checks;
} stretch;

typedef struct planner {
    const trace *found;
    const ptx_instruction *code;
    ptx_flow flow;
    placement *placements; /* by instruction */
    bool *is_tested;       /* by instruction: before its loop (loops.h) */
    struct register_marks *marks;
    uint32_t stretch_count;
    const ptx_instruction *at; /* these two are for visitors */
    bool clashes;
} planner;

/* False if memory ran out. */
bool planner_start(planner *p, const trace *found, arena *memory);

/* The stretch that starts with the access at `first`, which suits one. It sets `placements`. No
 * label lies before `limit`. */
stretch plan_stretch(planner *p, uint32_t first, uint32_t limit);

bool suits_stretch(const ptx_instruction *instruction);

/* Whether it must keep its order with reads. */
bool is_ordered(const ptx_instruction *instruction);

/* Widens the span to cover the access, if one test can serve both. */
bool span_takes(guard_span *span, const guard_access *access);

guard_span span_of(const guard_access *access);

#endif
