/* The ops of a strip (backend/cpu/strip.h) in which a turn needs the one before it. lanes.h
 * includes this after steps.h. */
#include "backend/cpu/lanes/strip_turns.h"

static void carry_turns(const batch *turns, const cpu_op *op, cpu_register *to)
{
    const bool wide = op->to_kind == REGISTER_64;
    cpu_register *last = batch_source(turns, op, 0);
    const u64 first = batch_source(turns, op, 1)->terms[0], step = last->terms[1];
    if (last->shape != SHAPE_VARYING && !low_bits(last->terms[0] - step - first, wide ? 64 : 32)) {
        set_terms(to, (u64[TERMS]){first, step}, wide);
        return;
    }
    lane_view from = view_of(turns, last, wide);
    EACH_CHUNK (at, turns)
        memcpy((uint8_t *)register_lanes(to) + (at + 1) * from.size, view_from(from, at),
               CHUNK_LANES * from.size);
    lane_set(register_lanes(to), 0, wide, first);
    register_set_varying(to);
}

typedef struct fold_link {
    lane_view a, b;
    void *out;
    const lane_mask *guard; /* NULL if it applies in every turn */
    bool invert;
} fold_link;

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define canonical canonical_by_branch
#define OPERATION(name, sources, R, A, B, rule, expression)                             \
    INLINE void fold_##name(const fold_link *links, const fold_link *end, size_t turns, \
                            const void *first, bool is_last)                            \
    {                                                                                   \
        R running = *(const R *)first;                                                  \
        for (size_t turn = 0; turn < turns; turn++) {                                   \
            for (const fold_link *link = links; link < end; link++) {                   \
                B x = ((const B *)link->a.lanes)[turn & link->a.reach];                 \
                B y = ((const B *)link->b.lanes)[turn & link->b.reach];                 \
                A a = is_last ? (A)x : (A)running;                                      \
                B b = is_last ? y : x, c = is_last ? (B)running : y;                    \
                (void)a, (void)b, (void)c;                                              \
                if (!link->guard || mask_has(link->guard, (unsigned)turn))              \
                    running = (R)(expression);                                          \
                ((R *)link->out)[turn] = running;                                       \
            }                                                                           \
        }                                                                               \
    }
#define COMPARISON(name, A, ...)                                                                  \
    INLINE void fold_##name(const fold_link *links, const fold_link *end, size_t turns,           \
                            const void *first, bool is_last)                                      \
    {                                                                                             \
        A running = *(const A *)first;                                                            \
        for (size_t turn = 0; turn < turns; turn++) {                                             \
            for (const fold_link *link = links; link < end; link++) {                             \
                A x = ((const A *)link->a.lanes)[turn & link->a.reach];                           \
                if (compute_##name(is_last ? x : running, is_last ? running : x) != link->invert) \
                    running = ((const A *)link->b.lanes)[turn & link->b.reach];                   \
                ((A *)link->out)[turn] = running;                                                 \
            }                                                                                     \
        }                                                                                         \
    }
OPERATION(SELECT, 2, u32, u32, u32, linear_never, b)
OPERATION(SELECT_64, 2, u64, u64, u64, linear_never, b)
#include "backend/cpu/operation_table.h"
#undef canonical
/* NOLINTEND(bugprone-macro-parentheses) */

/* A counter or a pointer, to which each turn adds the same, is linear. */
static bool fold_linearly(const batch *turns, const cpu_op *fold)
{
    const u64 sign = fold->offset == OP_SUB_32 ? UINT64_MAX : 1;
    if (fold->offset != OP_ADD_32 && fold->offset != OP_ADD_64 && fold->offset != OP_SUB_32)
        return false;
    u64 terms[TERMS] = {batch_source(turns, fold, 0)->terms[0]};
    for (const cpu_op *link = fold + 1; link <= fold + fold->target; link++) {
        if (link->from_kinds[2] || batch_source(turns, link, 0)->shape != SHAPE_UNIFORM)
            return false;
        terms[1] += sign * batch_source(turns, link, 0)->terms[0];
    }
    for (const cpu_op *link = fold + 1; link <= fold + fold->target; link++) {
        terms[0] += sign * batch_source(turns, link, 0)->terms[0];
        set_terms(result_of(turns, link), terms, link->to_kind == REGISTER_64);
    }
    return true;
}

APART void fold_turns(const batch *turns, const cpu_op *fold)
{
    fold_link links[STRIP_MOST_LINKS], *end = links + fold->target;
    lane_mask guards[STRIP_MOST_LINKS];
    for (uint32_t i = 0; i < fold->target; i++) {
        const cpu_op *link = fold + 1 + i;
        const bool wide = link->to_kind == REGISTER_64;
        guards[i] = guarded_turns(turns, link, link->invert);
        links[i] = (fold_link){view_of(turns, batch_source(turns, link, 0), wide),
                               view_of(turns, batch_source(turns, link, 1), wide),
                               register_lanes(result_of(turns, link)),
                               mask_any(mask_without(turns->active, guards[i])) ? &guards[i] : NULL,
                               link->invert};
        register_set_varying(result_of(turns, link));
    }
    const void *first = batch_source(turns, fold, 0)->terms;
#define FOLD(name, is_last)                                         \
    case 2 * OP_##name + (is_last):                                 \
        fold_##name(links, end, turns->bounds.end, first, is_last); \
        break;
#define FOLD_FIRST(name) FOLD(name, false)
#define FOLD_EITHER(name) FOLD(name, false) FOLD(name, true)
    switch (2 * fold->offset + fold->invert) {
        EACH_COMMUTING_FOLD(FOLD_FIRST)
        EACH_ORDERED_FOLD(FOLD_FIRST)
        EACH_TERNARY_FOLD(FOLD_EITHER)
        EACH_COMPARING_FOLD(FOLD_EITHER)
        FOLD_FIRST(SELECT)
    default:
        fold_SELECT_64(links, end, turns->bounds.end, first, false);
        break;
    }
}

static void fill_rows(strip_run *strip, const cpu_op *op)
{
    const batch *turns = &strip->turns;
    const bool wide = op->to_kind == REGISTER_64;
    cpu_register *from = batch_source(turns, op, 0);
    u64 *cell = strip->rows + op->size + op->target;
    const size_t count = turns_of(strip), width = op->size;
    if (op->to_kind == REGISTER_PREDICATE) {
        for (unsigned turn = 0; turn < count; turn++)
            cell[turn * width] = mask_has(&from->bits, turn);
        return;
    }
    lane_view values = view_of(turns, from, wide);
    UNROLLED for (size_t turn = 0; turn < count; turn++) cell[turn * width] =
        lane_get(values.lanes, turn & values.reach, wide);
}

static void read_rows(const strip_run *strip, const cpu_op *op, cpu_register *to)
{
    const bool wide = op->to_kind == REGISTER_64;
    const u64 *cell = strip->rows + op->size + op->target;
    const size_t count = turns_of(strip), width = op->size;
    if (op->to_kind == REGISTER_PREDICATE) {
        for (size_t first = 0; first < count; first += 64) {
            u64 bits = 0;
            for (size_t turn = smaller(count, first + 64); turn-- > first;)
                bits = 2 * bits + lane_get(cell + turn * width, 0, false);
            to->bits.words[first / 64] = bits;
        }
        return;
    }
    UNROLLED for (size_t turn = 0; turn < count; turn++)
        lane_set(register_lanes(to), turn, wide, lane_get(cell + turn * width, 0, wide));
    register_set_varying(to);
}

static void step_rows(thin_run *run, const cpu_op *op)
{
    thin_thread rows = {.cells = run->strip.rows, .at = run->steps + op->target}, *only = &rows;
    run_steps(run, &(thin_queue){&only, 1}, rows.at, false, turns_of(&run->strip) - 1);
}
