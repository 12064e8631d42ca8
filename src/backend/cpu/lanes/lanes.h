/* The vector loops, as plain C for the compiler to vectorise. Each .c here includes this, with
 * LANE_CODE as the name of its table, and is compiled for one instruction set. */
#include "backend/cpu/lanes/approximate.h"
#include "backend/cpu/lanes/half.h"
#include "backend/cpu/lanes/masks.h"
#include "backend/cpu/lanes/memory.h"
#include "backend/cpu/lanes/shuffle.h"

INLINE operands operands_of(const batch *work, const cpu_op *op, cpu_register *to, unsigned count,
                            bool wide, bool is_signed)
{
    cpu_register *a = batch_source(work, op, 0), *b = count > 1 ? batch_source(work, op, 1) : a;
    return (operands){work, to, a, b, count > 2 ? batch_source(work, op, 2) : b, wide, is_signed};
}

INLINE void set_predicate(cpu_register *to, bool value)
{
    EACH_PIECE (i)
        PIECE(to->bits, i) = (mask_piece){0} - (u32)value;
    to->shape = SHAPE_UNIFORM;
}

#define IS_WIDE(type) (sizeof(type) == 8)
#define IS_SIGNED(type) ((type)-1 < (type)1)

/* The lanes are worked out in a function of their own, so that a linear result does not pay for
 * its saving of registers. */
#define APART __attribute__((noinline)) static

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define OPERATION(name, count, R, A, B, rule, expression)                                      \
    INLINE R compute_##name(A a, B b, B c)                                                     \
    {                                                                                          \
        (void)b, (void)c;                                                                      \
        return (R)(expression);                                                                \
    }                                                                                          \
    APART void lanes_##name(const batch *work, cpu_register *to, cpu_register *from_a,         \
                            cpu_register *from_b, cpu_register *from_c)                        \
    {                                                                                          \
        lane_view a = view_of(work, from_a, IS_WIDE(A));                                       \
        lane_view b = count > 1 ? view_of(work, from_b, IS_WIDE(B)) : a;                       \
        lane_view c = count > 2 ? view_of(work, from_c, IS_WIDE(B)) : b;                       \
        EACH_CHUNK (first, work) {                                                             \
            const A *as = view_from(a, first);                                                 \
            const B *bs = view_from(b, first), *cs = view_from(c, first);                      \
            R *out = (R *)register_lanes(to) + first;                                          \
            IN_CHUNK (i)                                                                       \
                out[i] = compute_##name(as[i], bs[i], cs[i]);                                  \
        }                                                                                      \
        register_set_varying(to);                                                              \
    }                                                                                          \
    static void run_##name(batch *work, const cpu_op *op, cpu_register *to)                    \
    {                                                                                          \
        operands in = operands_of(work, op, to, count, IS_WIDE(A), IS_SIGNED(A));              \
        unsigned shape = in.a->shape | in.b->shape | in.c->shape;                              \
        if (shape == SHAPE_UNIFORM) {                                                          \
            R value = compute_##name(*(A *)in.a->terms, *(B *)in.b->terms, *(B *)in.c->terms); \
            u64 bits = 0;                                                                      \
            memcpy(&bits, &value, sizeof value);                                               \
            register_set_uniform(to, bits);                                                    \
        } else if (shape != SHAPE_LINEAR || !rule(&in)) {                                      \
            lanes_##name(work, to, in.a, in.b, in.c);                                          \
        }                                                                                      \
    }

#define COMPARISON(name, A, rule, relation, expression)                                         \
    INLINE bool compute_##name(A a, A b)                                                        \
    {                                                                                           \
        return expression;                                                                      \
    }                                                                                           \
    COMPARE_WORD(name, A, relation)                                                             \
    INLINE void compare_words_##name(const batch *work, cpu_register *to, lane_view a,          \
                                     lane_view b, u32 flip)                                     \
    {                                                                                           \
        lane_mask bits = {0};                                                                   \
        UNROLLED EACH_WORD (word, work) set_word(&bits, word, compare_##name(a, b, word));      \
        EACH_PIECE (i)                                                                          \
            PIECE(to->bits, i) = PIECE(bits, i) ^ flip;                                         \
    }                                                                                           \
    APART void lanes_##name(const batch *work, cpu_register *to, cpu_register *from_a,          \
                            cpu_register *from_b, u32 flip)                                     \
    {                                                                                           \
        lane_view a = view_of(work, from_a, IS_WIDE(A)), b = view_of(work, from_b, IS_WIDE(A)); \
        WITH_REACHES(a, b, compare_words_##name(work, to, a, b, flip));                         \
        to->shape = (from_a->shape | from_b->shape) & SHAPE_VARYING;                            \
    }                                                                                           \
    static void run_##name(batch *work, const cpu_op *op, cpu_register *to)                     \
    {                                                                                           \
        operands in = operands_of(work, op, to, 2, IS_WIDE(A), IS_SIGNED(A));                   \
        unsigned shape = in.a->shape | in.b->shape;                                             \
        bool answer = compute_##name(*(A *)in.a->terms, *(A *)in.b->terms);                     \
        if (shape == SHAPE_UNIFORM || (shape == SHAPE_LINEAR && rule(&in, &answer)))            \
            set_predicate(to, answer != op->invert);                                            \
        else                                                                                    \
            lanes_##name(work, to, in.a, in.b, 0 - (u32)op->invert);                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#include "backend/cpu/operation_table.h"

#include "backend/cpu/lanes/steps.h"
#include "backend/cpu/lanes/strips.h"

INLINE void copy_register(const batch *work, cpu_register *to, cpu_register *from, bool wide)
{
    if (to == from)
        return;
    if (from->shape != SHAPE_VARYING) {
        set_terms(to, from->terms, true);
        return;
    }
    EACH_CHUNK (first, work)
        IN_CHUNK (i)
            lane_set(register_lanes(to), first + i, wide,
                     lane_get(register_lanes(from), first + i, wide));
    register_set_varying(to);
}

static void run_move(batch *work, const cpu_op *op, cpu_register *to)
{
    cpu_register *from = batch_source(work, op, 0);
    if (op->to_kind == REGISTER_PREDICATE)
        to->bits = from->bits;
    else if (op->to_kind == REGISTER_64)
        copy_register(work, to, from, true);
    else
        copy_register(work, to, from, false);
}

INLINE void select_as(batch *work, const cpu_op *op, cpu_register *to, bool wide)
{
    operands in = operands_of(work, op, to, 3, wide, false);
    if (!mask_any(mask_without(work->active, in.c->bits)))
        copy_register(work, to, in.a, wide);
    else if (!mask_any(mask_and(work->active, in.c->bits)))
        copy_register(work, to, in.b, wide);
    else
        blend(work, to, view_of(work, in.a, wide), view_of(work, in.b, wide), &in.c->bits, wide);
}

static void run_select(batch *work, const cpu_op *op, cpu_register *to)
{
    if (op->to_kind == REGISTER_64)
        select_as(work, op, to, true);
    else
        select_as(work, op, to, false);
}

INLINE void merge_as(batch *work, cpu_register *to, cpu_register *from, bool wide)
{
    if (to->shape != SHAPE_VARYING && from->shape != SHAPE_VARYING &&
        !memcmp(to->terms, from->terms, sizeof to->terms))
        return;
    lane_view fresh = view_of(work, from, wide);
    if (to->view != register_lanes(to))
        spread(work, to, wide);
    blend(work, to, fresh, view_of(work, to, wide), &work->active, wide);
}

static void merge(batch *work, cpu_register *to, cpu_register *from, bool wide)
{
    if (wide)
        merge_as(work, to, from, true);
    else
        merge_as(work, to, from, false);
}

static void run_logic(batch *work, const cpu_op *op, cpu_register *to)
{
    const cpu_register *from_a = batch_source(work, op, 0), *from_b = batch_source(work, op, 1);
    to->shape = from_a->shape | from_b->shape;
    u32 cases[4];
    UNROLLED for (unsigned i = 0; i < 4; i++) cases[i] = 0 - ((u32)op->offset >> i & 1);
    EACH_PIECE (i) {
        mask_piece a = PIECE(from_a->bits, i), b = PIECE(from_b->bits, i);
        PIECE(to->bits, i) =
            (~a & ((~b & cases[0]) | (b & cases[1]))) | (a & ((~b & cases[2]) | (b & cases[3])));
    }
}

#include "backend/cpu/lanes/paths.h"

const lane_code LANE_CODE = {
    .run_batch = run_batch,
    .park = park,
    .spread = spread,
    .run_steps = run_steps,
    .run_strip = run_strip,
    .original = &LANE_CODE,
    .run =
        {
            [OP_MOVE] = run_move,
            [OP_SELECT] = run_select,
            [OP_LOGIC] = run_logic,
            [OP_SPECIAL] = special_read,
            [OP_PARAMETER] = special_parameter,
            [OP_LOCAL_ADDRESS] = special_local_address,
            [OP_ROUNDING] = run_rounding,
            [OP_FENCE] = special_fence,
            [OP_POLL] = special_poll,
            [OP_TALLY] = block_group_tally,
            [OP_STAGE] = form_stage,
            [OP_FORM] = form_run,
            [OP_FETCH] = form_fetch,
            [OP_SHUFFLE_SOURCE] = run_shuffle_source,
            [OP_SHUFFLE] = run_shuffle,
            [OP_ATOMIC] = atomic_run,
            [OP_LOAD_8] = run_LOAD_8,
            [OP_LOAD_16] = run_LOAD_16,
            [OP_LOAD_32] = run_LOAD_32,
            [OP_LOAD_64] = run_LOAD_64,
            [OP_STORE_8] = run_STORE_8,
            [OP_STORE_16] = run_STORE_16,
            [OP_STORE_32] = run_STORE_32,
            [OP_STORE_64] = run_STORE_64,
#define OPERATION(name, ...) [OP_##name] = run_##name,
#define COMPARISON(name, ...) [OP_##name] = run_##name,
#include "backend/cpu/operation_table.h"
        },
};
