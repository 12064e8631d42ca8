/* Reads from a turn's graph (turn_graph.h) what run/parting.c needs to know of the loop's loads.
 *
 * A load at the address of a store, as in `y[j] *= 2`, goes wherever that store goes. Any other
 * must keep to one allocation, so that its first turn tells where the later ones go.
 * `x[columns[j]]` does. `(j < 90 ? x : y)[j]` and `rows[j][0]` may not, since each turn *chooses*
 * their pointer. */
#include "backend/cpu/lower/turn_graph.h"

/* An access of the loop's own, and not the load that starts the stored place (turn_graph.c). */
static bool is_site(const cpu_op *node)
{
    return (op_loads(node) || op_stores(node)) && !node->invert;
}

static void note_stored_sites(const turn_graph *graph, thin_loop *loop)
{
    const cpu_op *end = graph->nodes + graph->count;
    for (const cpu_op *store = graph->nodes; store < end; store++)
        for (const cpu_op *op = graph->nodes; op_stores(store) && op < end; op++)
            if (is_site(op) && thin_is_same_access(op, store))
                loop->is_stored[op->target] = true;
}

/* The sources that can be the pointer in a result that is one, as a set. An index is scaled or
 * widened first, so it does not matter how that is chosen. */
static unsigned pointer_sources(const cpu_op *node)
{
    switch (node->code) {
    case OP_ADD_32:
    case OP_ADD_64:
    case OP_OR_32:
    case OP_OR_64:
    case OP_AND_64:
        return 3;
    case OP_SUB_32:
    case OP_SUB_64:
    case OP_LOW_HALF:
    case STRIP_CARRY:
        return 1;
    case OP_MAD_32:
    case OP_MAD_64:
        return 4;
    default:
        return 0;
    }
}

/* A move is all that shows of two pointers that swap, and an exclusive or can swap them too. */
static bool chooses(const cpu_op *node)
{
    return node->code == OP_SELECT || node->code == OP_LOAD_64 || node->code == OP_MOVE ||
           node->code == OP_XOR_64 || node->code == OP_JOIN_HALVES;
}

static void find_chosen(const turn_graph *graph, bool *is_chosen)
{
    for (uint32_t node = 0; node < graph->count; node++)
        is_chosen[node] = chooses(&graph->nodes[node]);
    for (bool again = true; again;) {
        again = false;
        EACH_EDGE (graph, node, which) {
            const cpu_op *op = &graph->nodes[node];
            if (!is_chosen[node] && pointer_sources(op) >> which & 1 &&
                is_chosen[op->from[which] / 2])
                is_chosen[node] = again = true;
        }
    }
}

void parting_survey(const turn_graph *graph, thin_loop *loop)
{
    bool is_chosen[STRIP_MOST_VALUES];
    find_chosen(graph, is_chosen);
    note_stored_sites(graph, loop);
    loop->may_part = true;
    for (const cpu_op *op = graph->nodes; op < graph->nodes + graph->count; op++)
        if (is_site(op) && !loop->is_stored[op->target] && op_reads_register(op, 0))
            loop->may_part &= !is_chosen[op->from[0] / 2];
}
