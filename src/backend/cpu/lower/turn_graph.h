/* One turn of a loop as a graph of values, from which strips.c makes a strip (../strip.h). */
#ifndef CPU_LOWER_TURN_GRAPH_H
#define CPU_LOWER_TURN_GRAPH_H

#include "backend/cpu/thin_loop.h"

#define NO_CELL UINT32_MAX

/* A node is an op of a strip. Each of its sources is a constant, or twice the index of an earlier
 * node. The exception is the `a` of a STRIP_CARRY, which is made in the turn before and so may be
 * any node. A carry's `target` is the thread's cell for it, or NO_CELL. The `offset` of arithmetic
 * is its ptx_rounding, or 0 to round to the nearest. */
typedef struct turn_graph {
    cpu_op nodes[STRIP_MOST_VALUES];
    uint32_t count;
    /* For each node, the set of those that it depends on, in this turn or an earlier one. */
    uint64_t needs[STRIP_MOST_VALUES][STRIP_MOST_VALUES / 64];
} turn_graph;

/* For the loop that ends with the jump `turn`. False if it cannot run in strips. */
bool turn_graph_build(turn_graph *graph, const cpu_function *function, const cpu_op *turn,
                      const thin_loop *loop);

/* Each source of each node, but for constants. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names that are being declared */
#define EACH_EDGE(graph, node, which)                      \
    for (uint32_t node = 0; node < (graph)->count; node++) \
        for (unsigned which = 0; which < 3; which++)       \
            if (op_reads_register(&(graph)->nodes[node], which))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool graph_needs(const turn_graph *graph, uint32_t node, uint32_t other)
{
    return graph->needs[node][other / 64] >> other % 64 & 1;
}

static inline bool graph_are_recurrent(const turn_graph *graph, uint32_t node, uint32_t other)
{
    return graph_needs(graph, node, other) && graph_needs(graph, other, node);
}

/* Whether that source of the node is in the node's own recurrence. */
static inline bool graph_recurs(const turn_graph *graph, uint32_t node, unsigned which)
{
    const cpu_op *op = &graph->nodes[node];
    return op_reads_register(op, which) && graph_are_recurrent(graph, node, op->from[which] / 2);
}

/* Whether it rounds otherwise than to the nearest. */
static inline bool node_is_directed(const cpu_op *node)
{
    return node->code > OP_STORE_64 && node->code < OP_COUNT && node->offset;
}

/* A link, and what its fold must be. */
typedef struct turn_link {
    cpu_op op;
    uint32_t node, previous; /* the node that it makes, and the source that it goes on from */
    uint16_t code;           /* 0 if the node is no link */
    bool is_last;            /* the running value is the last source of that op */
} turn_link;

/* folds.c: the links of the carry's recurrence, from the last to the first. Gives their number, or
 * 0 if it is no fold. */
uint32_t folds_find(const turn_graph *graph, uint32_t carry, turn_link *links);

/* parting.c: sets the loop's `may_part`, and adds to its `is_stored`. */
void parting_survey(const turn_graph *graph, thin_loop *loop);

/* strips.c: sets the loop's strip, if it can have one, and adds to `steps` at most twice
 * STRIP_MOST_VALUES. False when memory runs out. */
bool strip_add(thin_loop *loop, thin_step *steps, const cpu_function *function, const cpu_op *turn,
               arena *memory);

#endif
