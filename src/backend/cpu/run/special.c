/* The ops that read the launch's state or set the worker's: special registers, parameters, fences
 * and the rounding mode. */
#include "backend/cpu/lanes/scalar.h"
#include "backend/cpu/run/batch.h"

#include <fenv.h>

static void set_counting(cpu_register *to, uint32_t first, unsigned axis)
{
    register_set_uniform(to, first);
    if (axis == NO_AXIS)
        return;
    to->terms[1 + axis] = 1;
    to->shape = SHAPE_LINEAR;
}

static uint32_t read_in_lane(const batch *work, const cpu_op *op, unsigned lane)
{
    uint32_t thread = batch_thread(work, lane), own = 1U << thread % WARP_LANES;
    switch (op->offset) {
    case PTX_SPECIAL_TID: {
        cupola_dim3 index = layout_thread(work->layout, thread);
        return op->part == 0 ? index.x : op->part == 1 ? index.y : index.z;
    }
    case PTX_SPECIAL_LANEID:
        return thread % WARP_LANES;
    case PTX_SPECIAL_WARPID:
        return thread / WARP_LANES;
    case PTX_SPECIAL_LANEMASK_EQ:
        return own;
    case PTX_SPECIAL_LANEMASK_LT:
        return own - 1;
    case PTX_SPECIAL_LANEMASK_LE:
        return own | (own - 1);
    case PTX_SPECIAL_LANEMASK_GE:
        return ~(own - 1);
    default:
        return ~(own | (own - 1));
    }
}

static uint64_t read_clock(const batch *work)
{
    uint64_t now = monotonic_nanoseconds(), rate = (uint64_t)work->job->module->device->kilohertz;
    return now / 1000000 * rate + now % 1000000 * rate / 1000000;
}

/* False for those that differ from lane to lane. */
static bool read_uniform(const batch *work, const cpu_op *op, uint64_t *value)
{
    const grid_job *job = work->job;
    switch (op->offset) {
    case PTX_SPECIAL_NTID:
    case PTX_SPECIAL_NCTAID:
        *value = (op->offset == PTX_SPECIAL_NTID ? job->layout.block : job->layout.grid)[op->part];
        return true;
    case PTX_SPECIAL_NWARPID:
        *value = CPU_CORE_THREADS / WARP_LANES;
        return true;
    case PTX_SPECIAL_SMID:
    case PTX_SPECIAL_NSMID:
        *value = op->offset == PTX_SPECIAL_SMID ? work->worker->number
                                                : (unsigned)job->module->device->workers;
        return true;
    case PTX_SPECIAL_CLOCK:
    case PTX_SPECIAL_CLOCK64:
    case PTX_SPECIAL_CLOCK_HI:
        *value = read_clock(work) >> (op->offset == PTX_SPECIAL_CLOCK_HI ? 32 : 0);
        return true;
    case PTX_SPECIAL_GLOBALTIMER:
    case PTX_SPECIAL_GLOBALTIMER_LO:
    case PTX_SPECIAL_GLOBALTIMER_HI:
        *value = monotonic_nanoseconds() >> (op->offset == PTX_SPECIAL_GLOBALTIMER_HI ? 32 : 0);
        return true;
    case PTX_SPECIAL_TOTAL_SMEM_SIZE:
    case PTX_SPECIAL_DYNAMIC_SMEM_SIZE:
        *value = job->launch->shared +
                 (op->offset == PTX_SPECIAL_TOTAL_SMEM_SIZE ? job->program->declared_shared : 0);
        return true;
    case PTX_SPECIAL_ENVREG:
        *value = op->part == 1   ? job->workspace_address >> 32
                 : op->part == 2 ? job->workspace_address
                                 : 0;
        return true;
    case PTX_SPECIAL_GRIDID:
    case PTX_SPECIAL_PM:
        *value = 0;
        return true;
    default:
        return false;
    }
}

void special_read(batch *work, const cpu_op *op, cpu_register *to)
{
    const lane_layout *layout = work->layout;
    uint64_t value;
    if (op->offset == PTX_SPECIAL_TID && layout->boxed) {
        set_counting(to, work->origin[op->part], layout->thread_axes[op->part]);
    } else if (op->offset == PTX_SPECIAL_CTAID) {
        set_counting(to, work->block[op->part],
                     op->part == layout->block_part ? layout->block_axis : NO_AXIS);
    } else if (read_uniform(work, op, &value)) {
        register_set_uniform(to, op->to_kind == REGISTER_64 ? value : (uint32_t)value);
    } else {
        EACH_LANE (lane, &work->active)
            register_put(to, op->to_kind, lane, read_in_lane(work, op, lane));
        register_set_varying(to);
    }
}

void special_parameter(batch *work, const cpu_op *op, cpu_register *to)
{
    const uint8_t *from = (const uint8_t *)work->job->launch->params + op->offset;
    uint64_t value;
    uint32_t word;
    if (op->size == 8) {
        memcpy(&value, from, 8);
    } else if (op->size == 4) {
        memcpy(&word, from, 4);
        value = word;
    } else {
        value = from[0] | (op->size == 2 ? from[1] << 8 : 0);
    }
    register_set_uniform(to, value);
}

void special_local_address(batch *work, const cpu_op *op, cpu_register *to)
{
    register_set_uniform(to, segment_start(work->frame->segment) + (uint64_t)op->offset);
}

void special_set_rounding(ptx_rounding mode)
{
    fesetround(mode == PTX_ROUND_RZ   ? FE_TOWARDZERO
               : mode == PTX_ROUND_RM ? FE_DOWNWARD
               : mode == PTX_ROUND_RP ? FE_UPWARD
                                      : FE_TONEAREST);
}

void special_fence(batch *work, const cpu_op *op, cpu_register *to)
{
    (void)work, (void)op, (void)to;
    atomic_thread_fence(memory_order_seq_cst);
}

/* The first thread stands for them all: to be wrong costs only a needless yield, or a late one. */
void special_poll(batch *work, const cpu_op *op, cpu_register *to)
{
    (void)to;
    work->polled = true;
    for (unsigned which = 0; which < 2 && !op->invert; which++)
        work->seen =
            (work->seen + batch_value(work, op, which, work->first_lane) + 1) * 0x9E3779B97F4A7C15U;
}
