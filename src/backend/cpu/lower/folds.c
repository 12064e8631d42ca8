/* Finds whether a recurrence of a turn's graph (turn_graph.h) is a fold: a chain of *links* from
 * its carry back to that carry, which all apply the same op to a running value. A loop that was
 * unrolled has several, as in
 *
 *     sum0 = carry(sum2)    sum1 = sum0 + a    sum2 = p ? sum1 + b : sum1 */
#include "backend/cpu/lower/turn_graph.h"

#define CASE(name) case OP_##name:

/* Which source of a link's op may be the running value, as a set. */
static unsigned foldable_sources(unsigned code)
{
    switch (code) {
        EACH_ORDERED_FOLD(CASE)
        return 1;
        EACH_COMMUTING_FOLD(CASE)
        return 3;
        EACH_TERNARY_FOLD(CASE)
        return 7;
    default:
        return 0;
    }
}

static bool is_foldable_test(unsigned code)
{
    switch (code) {
        EACH_COMPARING_FOLD(CASE)
        return true;
    default:
        return false;
    }
}

/* The node's sources that are in its own recurrence, as a set. */
static unsigned recurring_sources(const turn_graph *graph, uint32_t node)
{
    return graph_recurs(graph, node, 0) | graph_recurs(graph, node, 1) << 1 |
           graph_recurs(graph, node, 2) << 2;
}

/* `sum + a` */
static turn_link plain_link(const turn_graph *graph, uint32_t node)
{
    const cpu_op *op = &graph->nodes[node];
    unsigned running = recurring_sources(graph, node);
    if (running & (running - 1) || node_is_directed(op) || !(running & foldable_sources(op->code)))
        return (turn_link){0};
    uint32_t a = op->from[running == 1];
    uint32_t b = running == 4 ? op->from[1] : op->from_kinds[2] ? op->from[2] : a;
    return (turn_link){.op.from = {a, b},
                       .previous = op->from[running / 2],
                       .code = op->code,
                       .is_last = running == 4};
}

/* `a > most ? b : most`, where `kept` is the source of the selection that is `most`. */
static turn_link comparing_link(const turn_graph *graph, const cpu_op *select, bool kept)
{
    const cpu_op *test = &graph->nodes[select->from[2] / 2];
    unsigned running = recurring_sources(graph, select->from[2] / 2);
    if (!is_foldable_test(test->code) || running == 3 ||
        test->from[running / 2] != select->from[kept])
        return (turn_link){0};
    return (turn_link){.op = {.from = {test->from[running == 1], select->from[!kept]},
                              .invert = test->invert == kept},
                       .previous = select->from[kept],
                       .code = test->code,
                       .is_last = running == 2};
}

/* Either of those, or `p ? sum + a : sum`, or `p ? a : last`. */
static turn_link find_link(const turn_graph *graph, uint32_t node)
{
    const cpu_op *select = &graph->nodes[node];
    if (select->code != OP_SELECT)
        return plain_link(graph, node);
    unsigned running = recurring_sources(graph, node);
    bool kept = running == 3 ? select->from[1] < select->from[0] : running & 2;
    if (running > 3)
        return running == 5 || running == 6 ? comparing_link(graph, select, kept) : (turn_link){0};
    uint32_t other = select->from[!kept];
    turn_link found = running == 3 ? plain_link(graph, other / 2)
                                   : (turn_link){.op.from = {other, other},
                                                 .previous = select->from[kept],
                                                 .code = thin_plain_code(select)};
    found.op.invert = !kept;
    found.op.from_kinds[2] = REGISTER_PREDICATE;
    found.op.from[2] = select->from[2];
    return found.previous == select->from[kept] ? found : (turn_link){0};
}

uint32_t folds_find(const turn_graph *graph, uint32_t carry, turn_link *links)
{
    uint32_t count = 0;
    for (uint32_t node = graph->nodes[carry].from[0] / 2; node != carry; count++) {
        turn_link found = find_link(graph, node);
        if (!found.code || count == STRIP_MOST_LINKS ||
            (count && (found.code != links->code || found.is_last != links->is_last)))
            return 0;
        found.node = node;
        links[count] = found;
        node = found.previous / 2;
    }
    return count;
}
