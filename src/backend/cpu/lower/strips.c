/* Puts the nodes of a turn's graph (turn_graph.h) in the order in which a strip runs them.
 *
 * Each node follows its sources. The tests that leave the loop come first, so that little is done
 * for turns that will be cut off, and the stores come last. Nodes that need each other, by way of a
 * carry, are a recurrence, and are placed together: as a fold if they have that form (folds.c), and
 * otherwise as steps. A loop with a load in a recurrence, such as a walk along a list, gets no
 * strip. */
#include "backend/cpu/lower/turn_graph.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

#define MOST_OPS (4 * STRIP_MOST_VALUES)

/* In tenths of a nanosecond, as STEP_COST: for each op of a strip, and then for each turn. */
#define OP_COST 50
#define LANE_COST 1
#define ACCESS_COST 4
#define ROW_STEP_COST 15 /* each waits for the one before, by way of memory */

typedef struct node_notes {
    bool is_placed, is_made; /* a recurrence is placed whole, but need not make all its values */
    bool is_read_outside;    /* of its recurrence */
} node_notes;

typedef struct planner {
    turn_graph graph;
    node_notes notes[STRIP_MOST_VALUES];
    thin_loop *loop;
    thin_step *steps;
    bool refused;
    strip_program strip;
    uint32_t op_count;
    cpu_op ops[MOST_OPS];
} planner;

static void start_notes(planner *work)
{
    const turn_graph *graph = &work->graph;
    memset(work->notes, 0, graph->count * sizeof *work->notes);
    EACH_EDGE (graph, node, which)
        work->notes[graph->nodes[node].from[which] / 2].is_read_outside |=
            !graph_recurs(graph, node, which) || graph->nodes[node].code == STRIP_CARRY;
}

static uint32_t register_of(uint32_t value)
{
    return value & SOURCE_CONSTANT ? value : value / 2 * (uint32_t)STRIP_REGISTER_SIZE;
}

/* The op's sources are values of the graph, and its result is that of the node. */
static void emit(planner *work, cpu_op op, uint32_t node, unsigned cost)
{
    work->refused |= work->op_count == MOST_OPS;
    op.to = register_of(2 * node);
    for (unsigned which = 0; which < 3; which++)
        op.from[which] = register_of(op.from[which]);
    work->strip.turn_cost += cost;
    if (!work->refused)
        work->ops[work->op_count++] = op;
}

static bool place_fold(planner *work, uint32_t carry)
{
    const cpu_op *first = &work->graph.nodes[carry];
    turn_link links[STRIP_MOST_LINKS];
    uint32_t count = folds_find(&work->graph, carry, links);
    if (!count)
        return false;
    emit(work,
         (cpu_op){.code = STRIP_FOLD,
                  .from = {first->from[1]},
                  .target = count,
                  .offset = links->code,
                  .invert = links->is_last},
         carry, 0);
    bool may_be_linear = links->code == OP_ADD_32 || links->code == OP_ADD_64;
    while (count--) {
        links[count].op.code = STRIP_LINK;
        links[count].op.to_kind = first->to_kind;
        work->notes[links[count].node].is_made = true;
        emit(work, links[count].op, links[count].node, may_be_linear ? LANE_COST : STEP_COST);
    }
    return true;
}

/* The values that a recurrence's steps make and read. */
typedef struct row {
    uint32_t values[STRIP_MOST_ROW], made, count;
    uint8_t kinds[STRIP_MOST_ROW];
} row;

static uint32_t row_cell(planner *work, row *cells, uint32_t value, uint8_t kind)
{
    uint32_t i = 0;
    while (i < cells->count && cells->values[i] != value)
        i++;
    work->refused |= i == STRIP_MOST_ROW;
    if (work->refused)
        return 0;
    cells->count += i == cells->count;
    cells->values[i] = value;
    cells->kinds[i] = kind;
    return i;
}

static void lay_out_row(planner *work, uint32_t carry, row *cells)
{
    const cpu_op *nodes = work->graph.nodes;
    for (uint32_t node = 0; node < work->graph.count; node++)
        if (graph_are_recurrent(&work->graph, carry, node) && nodes[node].code != STRIP_CARRY)
            row_cell(work, cells, 2 * node, nodes[node].to_kind);
    cells->made = cells->count;
    for (uint32_t i = 0; i < cells->made; i++) {
        const cpu_op *op = &nodes[cells->values[i] / 2];
        work->refused |= op_loads(op) || node_is_directed(op);
        for (unsigned which = 0; which < 3; which++)
            if (op->from_kinds[which] && !graph_recurs(&work->graph, cells->values[i] / 2, which))
                row_cell(work, cells, op->from[which], op->from_kinds[which]);
    }
}

/* A step's cells start at the row before its own, which is where it finds a carry. */
static uint8_t step_source(planner *work, row *cells, uint32_t node, unsigned which)
{
    const cpu_op *op = &work->graph.nodes[node];
    if (!op->from_kinds[which])
        return 0;
    uint32_t value = op->from[which];
    bool is_carried =
        graph_recurs(&work->graph, node, which) && work->graph.nodes[value / 2].code == STRIP_CARRY;
    value = is_carried ? work->graph.nodes[value / 2].from[0] : value;
    return (uint8_t)(row_cell(work, cells, value, op->from_kinds[which]) +
                     (is_carried ? 0 : cells->count));
}

static void add_steps(planner *work, row *cells)
{
    thin_step *step = work->steps + work->loop->all_steps;
    for (uint32_t i = 0; i < cells->made; i++, step++) {
        uint32_t node = cells->values[i] / 2;
        const cpu_op *op = &work->graph.nodes[node];
        *step = (thin_step){.codes = {thin_plain_code(op)},
                            .invert = op->invert,
                            .to = (uint8_t)(cells->count + i),
                            .a = step_source(work, cells, node, 0),
                            .b = step_source(work, cells, node, 1),
                            .c = op->code == OP_LOGIC ? (uint8_t)op->offset
                                                      : step_source(work, cells, node, 2)};
    }
    *step = (thin_step){
        .codes = {STEP_NEXT_ROW}, .c = (uint8_t)cells->count, .distance = -(int32_t)cells->made};
    work->loop->all_steps += cells->made + 1;
}

static void emit_column(planner *work, strip_code code, const row *cells, uint32_t cell,
                        uint32_t value)
{
    cpu_op op = {.code = code,
                 .to_kind = cells->kinds[cell],
                 .from = {value},
                 .size = (uint8_t)cells->count,
                 .target = cell};
    emit(work, op, code == STRIP_FROM_ROWS ? value / 2 : 0, code == STRIP_SEED ? 0 : 2 * LANE_COST);
}

static void place_rows(planner *work, uint32_t carry)
{
    row cells = {0};
    lay_out_row(work, carry, &cells);
    bool is_seeded[STRIP_MOST_ROW] = {0};
    for (uint32_t node = 0; node < work->graph.count; node++) {
        const cpu_op *op = &work->graph.nodes[node];
        if (op->code != STRIP_CARRY || !graph_are_recurrent(&work->graph, carry, node))
            continue;
        uint32_t cell = row_cell(work, &cells, op->from[0], op->to_kind);
        work->refused |= is_seeded[cell];
        is_seeded[cell] = true;
        emit_column(work, STRIP_SEED, &cells, cell, op->from[1]);
    }
    if (work->refused)
        return;
    for (uint32_t i = cells.made; i < cells.count; i++)
        emit_column(work, STRIP_TO_ROWS, &cells, i, cells.values[i]);
    emit(work, (cpu_op){.code = STRIP_STEPS, .target = work->loop->all_steps}, carry,
         (cells.made + 1) * ROW_STEP_COST);
    add_steps(work, &cells);
    for (uint32_t i = 0; i < cells.made; i++) {
        node_notes *notes = &work->notes[cells.values[i] / 2];
        notes->is_made = notes->is_read_outside;
        if (notes->is_made)
            emit_column(work, STRIP_FROM_ROWS, &cells, i, cells.values[i]);
    }
}

static unsigned cost_of(const cpu_op *op)
{
    return op->code == STRIP_INPUT ? 0 : op_loads(op) || op_stores(op) ? ACCESS_COST : LANE_COST;
}

static void place(planner *work, uint32_t node);

/* The first node of a recurrence is a carry. */
static void place_recurrence(planner *work, uint32_t member)
{
    uint32_t first = member;
    EACH_EDGE (&work->graph, node, which) {
        if (!graph_are_recurrent(&work->graph, member, node))
            continue;
        first = (uint32_t)smaller(first, node);
        work->notes[node].is_placed = true;
        if (!graph_recurs(&work->graph, node, which))
            place(work, work->graph.nodes[node].from[which] / 2);
    }
    if (!place_fold(work, first))
        place_rows(work, first);
}

static void place_sources(planner *work, uint32_t node)
{
    const cpu_op *op = &work->graph.nodes[node];
    for (unsigned which = 0; which < 3; which++)
        if (op_reads_register(op, which))
            place(work, op->from[which] / 2);
}

/* Emits the node after its sources. A fold or steps make only some of a recurrence's values, and
 * the others, such as its carry, are then ordinary ops on those. */
static void place(planner *work, uint32_t node)
{
    const cpu_op *op = &work->graph.nodes[node];
    node_notes *notes = &work->notes[node];
    if (!notes->is_placed && graph_needs(&work->graph, node, node))
        place_recurrence(work, node);
    if (notes->is_made || work->refused)
        return;
    notes->is_made = true;
    place_sources(work, node);
    if (node_is_directed(op))
        emit(work, (cpu_op){.code = OP_ROUNDING, .offset = op->offset}, node, 0);
    emit(work, *op, node, cost_of(op));
    if (node_is_directed(op))
        emit(work, (cpu_op){.code = OP_ROUNDING, .offset = PTX_ROUND_RN}, node, 0);
}

static bool is_output(const cpu_op *op)
{
    return op->code == STRIP_CARRY && op->target != NO_CELL;
}

/* Gives the number of ops so far, or 0 if one of them is a load. */
static uint32_t place_store_addresses(planner *work)
{
    const cpu_op *nodes = work->graph.nodes;
    for (uint32_t i = 0; i < work->graph.count; i++)
        if (op_stores(&nodes[i]) && op_reads_register(&nodes[i], 0))
            place(work, nodes[i].from[0] / 2);
    for (uint32_t i = 0; i < work->op_count; i++)
        if (op_loads(&work->ops[i]))
            return 0;
    return work->op_count;
}

/* Cuts go from last to first, since the last is usually the loop's own test, which cuts off the
 * most. A load that nothing reads is still placed, so that its address is checked. */
static void place_reads(planner *work)
{
    const cpu_op *nodes = work->graph.nodes;
    for (uint32_t i = work->graph.count; i-- > 0;)
        if (nodes[i].code == STRIP_CUT)
            place(work, i);
    for (uint32_t i = 0; i < work->graph.count; i++) {
        if (op_stores(&nodes[i]))
            place_sources(work, i);
        else if (is_output(&nodes[i]) && op_reads_register(&nodes[i], 0))
            place(work, nodes[i].from[0] / 2);
        else if (op_loads(&nodes[i]) && !nodes[i].invert)
            place(work, i);
    }
}

static void place_writes(planner *work)
{
    const cpu_op *nodes = work->graph.nodes;
    strip_program *strip = &work->strip;
    strip->first_store = work->op_count;
    for (uint32_t i = 0; i < work->graph.count; i++)
        if (op_stores(&nodes[i]))
            place(work, i);
    strip->store_count = work->op_count - strip->first_store;
    if (strip->store_count)
        emit(work, (cpu_op){.code = STRIP_WRITE}, 0, 0);
    for (uint32_t i = 0; i < work->graph.count; i++) {
        cpu_op output = nodes[i];
        output.code = STRIP_OUTPUT;
        if (is_output(&nodes[i]))
            emit(work, output, i, 0);
    }
}

static bool keep(planner *work, arena *memory)
{
    strip_program *strip = &work->strip;
    uint32_t by_steps = work->loop->costs.steps;
    if (work->refused || strip->turn_cost >= by_steps)
        return true;
    strip->start_cost = work->op_count * OP_COST;
    strip->least_turns = 1 + strip->start_cost / (by_steps - strip->turn_cost);
    if (strip->least_turns > STRIP_LANES / 2)
        return true;
    strip->op_count = work->op_count;
    strip->ops = arena_copy(memory, work->ops, work->op_count * sizeof *work->ops);
    work->loop->strip = *strip;
    return strip->ops != NULL;
}

bool strip_add(thin_loop *loop, thin_step *steps, const cpu_function *function, const cpu_op *turn,
               arena *memory)
{
    planner *work = malloc(sizeof *work);
    if (!work)
        return false;
    work->loop = loop;
    work->steps = steps;
    work->strip = (strip_program){0};
    work->op_count = 0;
    work->refused = !turn_graph_build(&work->graph, function, turn, loop);
    if (!work->refused) {
        parting_survey(&work->graph, loop);
        start_notes(work);
        work->strip.address_ops = place_store_addresses(work);
        place_reads(work);
        place_writes(work);
    }
    bool has_memory = keep(work, memory);
    free(work);
    return has_memory;
}
