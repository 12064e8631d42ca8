/* Turns a loop's body into a graph with no branches, in which each value is made once. For
 *
 *     for (; j < end; j++) if (a[j] > 0) sum += b[j];
 *
 * it gives
 *
 *     j0 = carry(j1)    sum0 = carry(sum1)    p = load(a + j0) > 0
 *     sum1 = p ? sum0 + load(b + j0, where p) : sum0    j1 = j0 + 1    cut where j1 >= end
 *
 * One pass over the ops keeps a *state*: the value that each register has, and the predicate under
 * which the op is reached. A jump forward leaves a copy of the state at its target, and where two
 * states meet, each register in which they differ gets a selection.
 *
 * A place that is stored to in every turn, as in `out[i] += ...`, counts as one more register, so
 * that its loads need not wait for its stores. Those become one, at the end of the turn. */
#include "backend/cpu/lower/turn_graph.h"

#include <string.h>

#define MOST_NAMES THIN_MOST_CELLS
#define MOST_PENDING 8
#define NO_VALUE (UINT32_MAX - 1)
#define STORED_PLACE NO_VALUE /* in place of a register's offset */

/* Truth tables for OP_LOGIC. */
enum {
    A_WITHOUT_B = 4,
    A_AND_B = 8,
    A_OR_B = 14,
    NOT_A = 3
};

typedef struct register_name {
    uint32_t source, slot; /* the slot is 0 for the stored place, which is always live */
    uint8_t kind;
} register_name;

typedef struct turn_state {
    const cpu_op *at;
    uint32_t guard; /* NO_VALUE if every turn comes here */
    uint32_t values[MOST_NAMES];
} turn_state;

typedef struct graph_builder {
    turn_graph *graph;
    const cpu_function *function;
    const thin_loop *loop;
    bool refused, is_reached;
    uint32_t name_count, pending_count, site_count;
    int64_t rounding;
    cpu_op last_store; /* to the stored place, under the guards of them all */
    register_name names[MOST_NAMES];
    turn_state now, pending[MOST_PENDING];
} graph_builder;

static uint32_t add_node(graph_builder *work, cpu_op node)
{
    for (unsigned which = 0; which < 3; which++)
        work->refused |= node.from_kinds[which] && node.from[which] == NO_VALUE;
    work->refused |= work->graph->count == STRIP_MOST_VALUES;
    if (work->refused)
        return 0;
    work->graph->nodes[work->graph->count] = node;
    return 2 * work->graph->count++;
}

static uint32_t add_logic(graph_builder *work, unsigned table, uint32_t a, uint32_t b)
{
    return add_node(work, (cpu_op){.code = OP_LOGIC,
                                   .to_kind = REGISTER_PREDICATE,
                                   .from_kinds = {REGISTER_PREDICATE, REGISTER_PREDICATE},
                                   .from = {a, b},
                                   .offset = table});
}

static uint32_t add_select(graph_builder *work, uint8_t kind, uint32_t guard, uint32_t a,
                           uint32_t b)
{
    if (kind != REGISTER_PREDICATE)
        return add_node(work, (cpu_op){.code = OP_SELECT,
                                       .to_kind = kind,
                                       .from_kinds = {kind, kind, REGISTER_PREDICATE},
                                       .from = {a, b, guard}});
    uint32_t chosen = add_logic(work, A_AND_B, a, guard);
    return add_logic(work, A_OR_B, chosen, add_logic(work, A_WITHOUT_B, b, guard));
}

static uint32_t add_input(graph_builder *work, uint32_t cell)
{
    return add_node(
        work,
        (cpu_op){.code = STRIP_INPUT, .to_kind = work->loop->cells[cell].kind, .target = cell});
}

/* Its `a` is filled in at the end of the turn. */
static uint32_t add_carry(graph_builder *work, uint8_t kind, uint32_t first, uint32_t cell)
{
    work->refused |= kind == REGISTER_PREDICATE;
    return add_node(work, (cpu_op){.code = STRIP_CARRY,
                                   .to_kind = kind,
                                   .from_kinds = {kind, kind},
                                   .from = {0, first},
                                   .target = cell});
}

/* The index of the register's name, or `name_count`. */
static uint32_t find_name(const graph_builder *work, uint32_t source)
{
    uint32_t i = 0;
    while (i < work->name_count && work->names[i].source != source)
        i++;
    return i;
}

static uint32_t value_of(const graph_builder *work, uint32_t source)
{
    return source & SOURCE_CONSTANT ? source : work->now.values[find_name(work, source)];
}

static void assign(graph_builder *work, register_name name, uint32_t value)
{
    uint32_t i = find_name(work, name.source);
    work->refused |= i + 1 == MOST_NAMES;
    if (work->refused)
        return;
    work->name_count += i == work->name_count;
    work->names[i] = name;
    work->now.values[i] = value;
}

static cpu_op with_values(const graph_builder *work, const cpu_op *op)
{
    cpu_op node = *op;
    for (unsigned which = 0; which < 3; which++)
        node.from[which] = op->from_kinds[which] ? value_of(work, op->from[which]) : 0;
    return node;
}

static bool is_stored_place(const graph_builder *work, const cpu_op *op)
{
    const cpu_op *store = work->loop->sole_store;
    return store && op->space == store->space && thin_is_same_access(op, store) &&
           op->size == op->span && store->size == op->span && op->size >= 4;
}

static void start_turn(graph_builder *work)
{
    const thin_loop *loop = work->loop;
    work->now.guard = NO_VALUE;
    for (uint32_t i = 0; i < MOST_NAMES; i++)
        work->now.values[i] = NO_VALUE;
    for (uint32_t i = 0; i < loop->cell_count; i++) {
        const thin_cell *cell = &loop->cells[i];
        if (!cell->is_input || !cell->slot)
            continue;
        uint32_t value = add_input(work, i);
        assign(work, (register_name){cell->source, cell->slot, cell->kind},
               cell->is_written ? add_carry(work, cell->kind, value, i) : value);
    }
    if (!loop->sole_store || !is_stored_place(work, loop->sole_store))
        return;
    cpu_op load = with_values(work, loop->sole_store);
    load.code -= OP_STORE_8 - OP_LOAD_8;
    load.to_kind = load.from_kinds[1];
    load.from_kinds[1] = REGISTER_NONE;
    load.invert = true;
    load.target = loop->site_count;
    assign(work, (register_name){STORED_PLACE, 0, load.to_kind},
           add_carry(work, load.to_kind, add_node(work, load), NO_CELL));
}

/* A carry whose `a` is another carry gets a move between them, so that each is a turn late. */
static void end_turn(graph_builder *work)
{
    for (uint32_t i = 0; i < work->graph->count; i++) {
        cpu_op *carry = &work->graph->nodes[i];
        if (carry->code != STRIP_CARRY)
            continue;
        uint32_t last =
            value_of(work, carry->target == NO_CELL ? STORED_PLACE
                                                    : work->loop->cells[carry->target].source);
        work->refused |= last == NO_VALUE;
        if (!work->refused && !(last & SOURCE_CONSTANT) &&
            work->graph->nodes[last / 2].code == STRIP_CARRY)
            last = add_node(work, (cpu_op){.code = OP_MOVE,
                                           .to_kind = carry->to_kind,
                                           .from_kinds = {carry->to_kind},
                                           .from = {last}});
        carry->from[0] = last;
    }
}

static turn_state *pending_at(graph_builder *work, const cpu_op *op)
{
    for (uint32_t i = 0; i < work->pending_count; i++)
        if (work->pending[i].at == op)
            return &work->pending[i];
    return NULL;
}

/* The turns in `guard` come to the target with the present values. */
static void arrive(graph_builder *work, const cpu_op *target, uint32_t guard)
{
    turn_state *there = pending_at(work, target);
    if (!there) {
        work->refused |= work->pending_count == MOST_PENDING;
        there = &work->pending[work->refused ? 0 : work->pending_count++];
        *there = work->now;
        there->at = target;
        there->guard = guard;
        return;
    }
    for (uint32_t i = 0; i < work->name_count; i++) {
        const register_name *name = &work->names[i];
        if (there->values[i] != work->now.values[i] &&
            (!name->slot || slot_is_live(work->function, target, name->slot)))
            there->values[i] =
                add_select(work, name->kind, guard, work->now.values[i], there->values[i]);
    }
    there->guard = add_logic(work, A_OR_B, there->guard, guard);
}

static void join(graph_builder *work, const cpu_op *op)
{
    turn_state *there = pending_at(work, op);
    if (!there)
        return;
    if (work->is_reached)
        arrive(work, op, work->now.guard);
    work->now = *there;
    *there = work->pending[--work->pending_count];
    work->now.guard = work->pending_count ? work->now.guard : NO_VALUE;
    work->is_reached = true;
}

/* The turns that reach a branch, and in which its predicate has this value. */
static uint32_t narrow_guard(graph_builder *work, const cpu_op *branch, bool value)
{
    uint32_t tested = value_of(work, branch->from[0]);
    if (work->now.guard != NO_VALUE)
        return add_logic(work, value ? A_AND_B : A_WITHOUT_B, work->now.guard, tested);
    if (value || tested == NO_VALUE)
        return tested;
    cpu_op opposite = tested & SOURCE_CONSTANT ? (cpu_op){0} : work->graph->nodes[tested / 2];
    opposite.invert = !opposite.invert;
    return opposite.code >= OP_EQUAL_32 && opposite.code < OP_COUNT
               ? add_node(work, opposite)
               : add_logic(work, NOT_A, tested, tested);
}

/* The turns that leave the loop are cut off, so it does not matter what else is done in them. */
static void add_control(graph_builder *work, const cpu_op *op, const cpu_op *turn)
{
    const cpu_op *target = op_jumps(op) ? work->function->ops + op->target : turn + 1;
    work->refused |= target <= op;
    work->is_reached = op->code == OP_BRANCH;
    uint32_t taken = work->is_reached ? narrow_guard(work, op, !op->invert) : work->now.guard;
    if (target > turn) {
        add_node(work,
                 (cpu_op){.code = STRIP_CUT, .from_kinds = {REGISTER_PREDICATE}, .from = {taken}});
        return;
    }
    arrive(work, target, taken);
    if (work->is_reached)
        work->now.guard = narrow_guard(work, op, op->invert);
}

static void store_to_place(graph_builder *work, cpu_op store)
{
    const cpu_op *before = &work->last_store;
    assign(work, (register_name){STORED_PLACE, 0, store.from_kinds[1]}, store.from[1]);
    if (before->code && before->from_kinds[2] && store.from_kinds[2])
        store.from[2] = add_logic(work, A_OR_B, before->from[2], store.from[2]);
    else if (before->code)
        store.from_kinds[2] = REGISTER_NONE;
    work->last_store = store;
}

static void add_last_store(graph_builder *work)
{
    work->last_store.from[1] = value_of(work, STORED_PLACE);
    if (work->last_store.code)
        add_node(work, work->last_store);
}

static uint32_t add_access(graph_builder *work, const cpu_op *op)
{
    work->refused |= op->space > SPACE_SHARED;
    cpu_op node = with_values(work, op);
    node.from_kinds[2] = work->now.guard == NO_VALUE ? REGISTER_NONE : REGISTER_PREDICATE;
    node.from[2] = node.from_kinds[2] ? work->now.guard : 0;
    node.invert = false;
    node.target = work->site_count++;
    if (!is_stored_place(work, op)) {
        work->refused |= op_stores(op) && value_of(work, STORED_PLACE) != NO_VALUE;
        return add_node(work, node);
    }
    if (op_stores(op))
        store_to_place(work, node);
    return value_of(work, STORED_PLACE);
}

static uint32_t add_op(graph_builder *work, const cpu_op *op)
{
    for (uint32_t i = 0; i < work->loop->cell_count; i++)
        if (work->loop->cells[i].invariant == op)
            return add_input(work, i);
    if (op->code == OP_MOVE)
        return value_of(work, op->from[0]);
    if (op_loads(op) || op_stores(op))
        return add_access(work, op);
    if (op->code == OP_ROUNDING) {
        work->rounding = op->offset == PTX_ROUND_RN ? 0 : op->offset;
        return NO_VALUE;
    }
    work->refused |= op->code == OP_ATOMIC;
    cpu_op node = with_values(work, op);
    node.offset = op->code == OP_LOGIC ? op->offset : work->rounding;
    return add_node(work, node);
}

static void add_needs(turn_graph *graph, uint32_t node, uint32_t source)
{
    for (unsigned i = 0; i < STRIP_MOST_VALUES / 64; i++)
        graph->needs[node][i] |= graph->needs[source][i];
    graph->needs[node][source / 64] |= 1ULL << source % 64;
}

/* After one pass in order, only paths that go on from a carry's `a` are missing. Warshall's
 * algorithm adds those. */
static void find_needs(turn_graph *graph)
{
    memset(graph->needs, 0, graph->count * sizeof *graph->needs);
    EACH_EDGE (graph, node, which)
        add_needs(graph, node, graph->nodes[node].from[which] / 2);
    for (const cpu_op *carry = graph->nodes; carry < graph->nodes + graph->count; carry++) {
        if (carry->code != STRIP_CARRY || !op_reads_register(carry, 0))
            continue;
        for (uint32_t node = 0; node < graph->count; node++)
            if (graph_needs(graph, node, carry->from[0] / 2))
                add_needs(graph, node, carry->from[0] / 2);
    }
}

bool turn_graph_build(turn_graph *graph, const cpu_function *function, const cpu_op *turn,
                      const thin_loop *loop)
{
    graph_builder work = {.graph = graph, .function = function, .loop = loop, .is_reached = true};
    graph->count = 0;
    start_turn(&work);
    for (const cpu_op *op = function->ops + turn->target; op < turn && !work.refused; op++) {
        join(&work, op);
        work.refused |= !work.is_reached;
        if (op->code < OP_FIRST_PLAIN) {
            add_control(&work, op, turn);
            continue;
        }
        uint32_t value = add_op(&work, op);
        if (op->to_kind)
            assign(&work, (register_name){op->to, op->slot, op->to_kind}, value);
    }
    join(&work, turn);
    add_last_store(&work);
    end_turn(&work);
    if (!work.is_reached || work.refused)
        return false;
    find_needs(graph);
    return true;
}
