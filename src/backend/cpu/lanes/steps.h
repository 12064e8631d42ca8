/* The interpreter of a thin loop's steps (backend/cpu/thin_loop.h). lanes.h includes this after the
 * compute_ functions, so a step gives the same bits as its op.
 *
 * It is one function, in which each step ends with a jump of its own to the next. The processor
 * predicts those jumps, so a step costs three or four cycles. */
#include "backend/cpu/run/thin_loop.h"

#define MOST_THIN_THREADS 256
#define MOST_COUNTED_TURNS 1024

static void count_turn(batch *work, const cpu_op *turn)
{
    const uint32_t before = turn == work->last_turn ? work->turns_made : 0;
    work->turns_made = (uint32_t)smaller(before + 1, MOST_COUNTED_TURNS);
    work->last_turn = turn;
}

/* Whether the active threads, at this jump back, would be quicker on their own. A strip pays only
 * if its thread has many turns to go, and the best guess at that is as many as it has made. Steps
 * call no handlers, so they are not for a table in which those were replaced to watch them. */
static bool is_thin(const batch *work, const cpu_op *turn)
{
    const thin_loop *loop = turn->loop;
    const uint64_t made = work->turns_made, threads = mask_count(work->active);
    if (!loop || threads > MOST_THIN_THREADS || work->code != work->code->original)
        return false;
    const turn_costs *costs = &loop->costs;
    const uint64_t in_lanes =
        costs->lanes + costs->chunk * (u32)__builtin_popcount(work->active_chunks);
    if (threads * (costs->steps + costs->waits) <= in_lanes)
        return true;
    const strip_program *strip = &loop->strip;
    return strip->ops && !(work->worker->unsuited_loops & thin_loop_bit(turn)) &&
           threads * (strip->start_cost + 2 * costs->steps + made * strip->turn_cost) <=
               made * in_lanes;
}

/* fesetround also sets the x87's mode, which takes far longer. With FMA, no op calls the C library
 * while the mode is set. */
INLINE void set_rounding(ptx_rounding mode)
{
#ifdef __FMA__
    _MM_SET_ROUNDING_MODE(mode == PTX_ROUND_RZ   ? _MM_ROUND_TOWARD_ZERO
                          : mode == PTX_ROUND_RM ? _MM_ROUND_DOWN
                          : mode == PTX_ROUND_RP ? _MM_ROUND_UP
                                                 : _MM_ROUND_NEAREST);
#else
    special_set_rounding(mode);
#endif
}

static void run_rounding(batch *work, const cpu_op *op, cpu_register *to)
{
    (void)work, (void)to;
    set_rounding((ptx_rounding)op->offset);
}

/* A selection would add its own latency to each term of a sum. */
INLINE f32 canonical_by_branch(f32 value)
{
    if (__builtin_expect(isnan(value), 0)) {
        __asm__ volatile("");
        return canonical(value);
    }
    return value;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types, members and labels */
#define CELL(type, member) (*(type *)(cells + step->own.member))
#define RUN_STEP goto * step->labels[in_step]
#define NEXT_STEP \
    step++;       \
    RUN_STEP
#define JUMP_IF(condition)          \
    if (condition) {                \
        step += step->own.distance; \
        RUN_STEP;                   \
    }                               \
    NEXT_STEP

#define TURN                    \
    if (turns++ == most_turns)  \
        goto wait;              \
    step += step->own.distance; \
    RUN_STEP

#define ADDRESS_OF_PLAIN CELL(u64, a)
#define ADDRESS_OF_INDEX_S32 (CELL(u64, a) + (u64)CELL(s32, b) * step->own.c)
#define ADDRESS_OF_INDEX_U32 (CELL(u64, a) + (u64)CELL(u32, b) * step->own.c)
#define ADDRESS_OF_INDEX_64 (CELL(u64, a) + CELL(u64, b) * step->own.c)

#define ACCESS_STEP(name, form, action, otherwise)                                      \
    name##_##form:                                                                      \
    {                                                                                   \
        const quick_window *site = &step->site;                                         \
        u64 offset = ADDRESS_OF_##form - site->start;                                   \
        uint8_t *place;                                                                 \
        if (quick_window_holds(site, offset))                                           \
            place = site->host + offset;                                                \
        else if (!(place = thin_loop_resolve(run, thread, step, offset + site->start))) \
            goto otherwise;                                                             \
        action;                                                                         \
        NEXT_STEP;                                                                      \
    }
#define ACCESS_STEPS(bits, form)                                                             \
    ACCESS_STEP(LOAD_##bits, form, CELL(u64, to) = read_bytes(place, bits / 8), bad_load)    \
    ACCESS_STEP(STORE_##bits, form,                                                          \
                write_bytes(place, bits / 8, lane_get(cells + step->own.to, 0, bits == 64)), \
                bad_store)
#define ACCESS_LABEL(name, form) \
    [STEP_ACCESS + ADDRESS_##form * ACCESS_OPS + OP_##name - OP_LOAD_8] = &&name##_##form,
#define ACCESS_LABELS(bits, form) ACCESS_LABEL(LOAD_##bits, form) ACCESS_LABEL(STORE_##bits, form)
#define EACH_SIZE(each, form) each(8, form) each(16, form) each(32, form) each(64, form)
#define EACH_ACCESS(each)  \
    EACH_SIZE(each, PLAIN) \
    EACH_SIZE(each, INDEX_S32) EACH_SIZE(each, INDEX_U32) EACH_SIZE(each, INDEX_64)

/* Runs each thread that is at `from`, until it leaves the loop, must wait, or has made that many
 * turns. Gives the step of the hindmost thread that is left. With no `from` it only fills in the
 * steps' labels, which no other function can name. */
/* clang-format off */
/* NOLINTNEXTLINE(readability-function-size): a jump cannot leave its function */
static linked_step *run_steps(thin_run *run, thin_queue *queue, linked_step *from, size_t in_step,
                              uint32_t most_turns)
{
    static const void *const labels[STEP_COUNT] = {
        [OP_JUMP] = &&jump,          [OP_BRANCH] = &&branch,
        [OP_MOVE] = &&move_32,       [STEP_MOVE_64] = &&move_64,
        [OP_SELECT] = &&select_32,   [STEP_SELECT_64] = &&select_64,
        [OP_LOGIC] = &&logic,        [STEP_ROUNDING] = &&rounding,
        [STEP_TURN] = &&turn,        [STEP_WAIT] = &&wait,
        [STEP_LEAVE] = &&leave,      [STEP_OTHER_ACCESS] = &&other_access,
        [STEP_NEXT_ROW] = &&next_row,
        EACH_ACCESS(ACCESS_LABELS)
#define OPERATION(name, ...) [OP_##name] = &&name,
#define COMPARISON(name, ...)                                                                     \
        [OP_##name] = &&name, [STEP_TEST + OP_##name - OP_EQUAL_32] = &&TEST_##name,              \
        [STEP_TEST_AND_TURN + OP_##name - OP_EQUAL_32] = &&TEST_AND_TURN_##name,
#include "backend/cpu/operation_table.h"
    };
    for (size_t i = 0; !from && i < 2 * (size_t)run->step_count; i++)
        run->steps[i / 2].labels[i % 2] = labels[run->steps[i / 2].own.codes[i % 2]];
    if (!from)
        return NULL;

    thin_thread **next = queue->threads, **staying = next, **end = next + queue->count, *thread;
    linked_step *step, *hindmost = NULL;
    u64 *cells;
    uint32_t turns;

start:
    if (next == end) {
        queue->count = (uint32_t)(staying - queue->threads);
        return hindmost;
    }
    thread = *next++;
    step = thread->at;
    cells = thread->cells;
    turns = 0;
    if (step == from)
        goto *step->labels[false];
wait:
    *staying++ = thread;
    hindmost = hindmost && hindmost < step ? hindmost : step;
leave:
    thread->at = step;
    run->turns += turns;
    goto start;

next_row:
    cells += step->own.c;
    TURN;
turn:
    TURN;
jump:
    step += step->own.distance;
    RUN_STEP;
branch:
    JUMP_IF(CELL(u32, a) != step->own.invert);
move_32:
    CELL(u32, to) = CELL(u32, a);
    NEXT_STEP;
move_64:
    CELL(u64, to) = CELL(u64, a);
    NEXT_STEP;
select_32:
    CELL(u32, to) = CELL(u32, b) ^ ((CELL(u32, a) ^ CELL(u32, b)) & (0 - CELL(u32, c)));
    NEXT_STEP;
select_64:
    CELL(u64, to) = CELL(u64, b) ^ ((CELL(u64, a) ^ CELL(u64, b)) & (0 - (u64)CELL(u32, c)));
    NEXT_STEP;
logic:
    CELL(u32, to) = step->own.c >> (2 * CELL(u32, a) + CELL(u32, b)) % 4 & 1;
    NEXT_STEP;
rounding:
    set_rounding(step->own.c);
    NEXT_STEP;

    EACH_ACCESS(ACCESS_STEPS)
other_access:
    thin_loop_access(run, thread, step);
    if (run->failed)
        return NULL;
    NEXT_STEP;
bad_load:
    CELL(u64, to) = 0;
bad_store:
    if (run->failed)
        return NULL;
    NEXT_STEP;

#define canonical canonical_by_branch
#define OPERATION(name, count, R, A, B, rule, expression)                                         \
name: {                                                                                           \
    A a = CELL(A, a);                                                                             \
    B b = CELL(B, b), c = CELL(B, c);                                                             \
    (void)b, (void)c;                                                                             \
    CELL(R, to) = (R)(expression);                                                                \
    NEXT_STEP;                                                                                    \
}
#define COMPARISON(name, A, ...)                                                                  \
name:                                                                                             \
    CELL(u32, to) = compute_##name(CELL(A, a), CELL(A, b)) != step->own.invert;                   \
    NEXT_STEP;                                                                                    \
TEST_##name:                                                                                      \
    JUMP_IF(compute_##name(CELL(A, a), CELL(A, b)) != step->own.invert);                          \
TEST_AND_TURN_##name:                                                                             \
    if (compute_##name(CELL(A, a), CELL(A, b)) != step->own.invert)                               \
        goto jump;                                                                                \
    step++;                                                                                       \
    TURN;
#include "backend/cpu/operation_table.h"
#undef canonical
}
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
