/* Runs a strip (backend/cpu/strip.h). Its arithmetic goes to the handlers that a batch of threads
 * has. lanes.h includes this after steps.h. */
#include "backend/cpu/lanes/recurrences.h"
#include "backend/cpu/lanes/strip_memory.h"

static void read_input(const strip_run *strip, const cpu_op *op, cpu_register *to)
{
    u64 value = lane_get(strip->thread->cells + op->target, 0, op->to_kind == REGISTER_64);
    if (op->to_kind == REGISTER_PREDICATE)
        set_predicate(to, value);
    else
        register_set_uniform(to, value);
}

static void cut_turns(strip_run *strip, const cpu_op *op)
{
    lane_mask leaving = mask_and(batch_source(&strip->turns, op, 0)->bits, strip->turns.active);
    if (mask_any(leaving))
        set_turns(strip, mask_next(&leaving, 0));
}

/* False if the strip must be dropped. */
INLINE bool run_strip_op(thin_run *run, const strip_program *program, const cpu_op *op)
{
    strip_run *strip = &run->strip;
    batch *turns = &strip->turns;
    cpu_register *to = result_of(turns, op);
    switch (op->code) {
    case STRIP_INPUT:
        read_input(strip, op, to);
        break;
    case STRIP_CARRY:
        carry_turns(turns, op, to);
        break;
    case STRIP_CUT:
        cut_turns(strip, op);
        return turns_of(strip) >= program->least_turns;
    case STRIP_FOLD:
        if (!fold_linearly(turns, op))
            fold_turns(turns, op);
        break;
    case STRIP_SEED:
        strip->rows[op->target] = batch_source(turns, op, 0)->terms[0];
        break;
    case STRIP_TO_ROWS:
        fill_rows(strip, op);
        break;
    case STRIP_STEPS:
        step_rows(run, op);
        break;
    case STRIP_FROM_ROWS:
        read_rows(strip, op, to);
        break;
    case STRIP_WRITE:
        return write_turns(strip, program);
    case STRIP_OUTPUT:
        strip->thread->cells[op->target] = batch_value(turns, op, 0, turns_of(strip) - 1);
        break;
    default:
        if (op_loads(op) || op_stores(op))
            access_turns(strip, op, to);
        else
            LANE_CODE.run[op->code](turns, op, to);
    }
    return turns_of(strip) > 0;
}

/* Gives the number of turns that it made, from the loop's jump back to the same. */
static uint32_t run_strip(thin_run *run, const strip_program *program, thin_thread *thread,
                          uint32_t most_turns)
{
    run->strip.thread = thread;
    set_turns(&run->strip, most_turns);
    for (const cpu_op *op = program->ops, *end = op + program->op_count; op < end; op++) {
        if (!run_strip_op(run, program, op))
            return 0;
        if (op->code == STRIP_FOLD)
            op += op->target;
    }
    return turns_of(&run->strip);
}
