/* Shows a batch's load, store or atomic to the lines that it touches.
 *
 * To look at each thread's access alone would cost a hundred times what the access does. So the
 * lanes are cut into *runs*, whose addresses are equal or rise by a small power of two, and each
 * run into the pieces that lie in one line. `a[i]` for 256 floats is one run, and 16 pieces.
 *
 * A bad access is passed over, and left for the interpreter to report. */
#include "backend/cpu/check/pieces.h"

#define LONGEST_STEP 32

static void pass_signals(const watched_access *seen, piece run)
{
    block_order *order = &seen->block->order;
    unsigned manner = seen->manner, thread = seen->first_thread + run.lane;
    order_scope scope =
        manner & TOUCH_IN_BLOCK || seen->judge.is_shared ? SCOPE_BLOCK : SCOPE_DEVICE;
    bool acquires = seen->through.access != FAULT_WRITE && seen->uses & RESULT_USED;
    if (!order->has_clocks && !order->far->newest && !seen->tries_lock)
        return;
    for (unsigned i = 0; i < run.count; i++, run.host += run.step) {
        if (acquires)
            order_acquire(order, thread + i, run.host, scope);
        if (manner & TOUCH_WRITES)
            order_release(order, thread + i, run.host, scope);
        if (seen->tries_lock && !seen->judge.is_shared)
            lock_try(order, thread + i, run.host);
        else if (manner & TOUCH_WRITES && !(manner & TOUCH_TESTED))
            lock_release(order, thread + i, run.host, scope);
    }
}

static void check_views(const watched_access *seen, lane_run run)
{
    unsigned size = seen->through.size;
    uint64_t first = run.address + seen->through.part;
    if (views_hold(seen->views, first, (run.count - 1) * run.step + size))
        return;
    for (unsigned i = 0; i < run.count; i++, first += run.step) {
        if (!views_hold(seen->views, first, size)) {
            finding_outside_view(&seen->through, run.lane + i, first);
            return;
        }
    }
}

static void enter_window(watched_access *seen, uint64_t address)
{
    const launch_watch *launch = seen->block->launch;
    accessor *through = &seen->through;
    window *memory = &through->last;
    *memory = window_find(through->work, through->space, address);
    /* Parameters and constants cannot change during a launch, but can between two. */
    if (region_of(address) == REGION_PARAMS ||
        (through->access != FAULT_READ && memory->state != REGION_WRITABLE))
        memory->size = 0;
    bool is_shared = seen->judge.is_shared = memory->space == FAULT_SHARED;
    seen->judge.may_settle = is_shared ? !seen->block->order.has_clocks : !launch->facts->signals;
    seen->judge.ended = is_shared ? NULL : launch->ended;
    seen->settled_index = seen->judge.may_settle ? line_settled_index(seen->manner) : -1;
    /* Another library may lend memory whose elements straddle lines. */
    seen->is_watched = launch->level != (is_shared ? WATCH_BETWEEN_BLOCKS : WATCH_SHARED) &&
                       !((uintptr_t)memory->host & (through->size - 1));
    bool is_limited = launch->views.count && through->access != FAULT_READ &&
                      views_limit(&launch->views, memory->start);
    seen->views = is_limited ? &launch->views : NULL;
}

INLINE bool fits_window(const accessor *through, lane_run run)
{
    return fits_within(run.address - through->last.start,
                       (run.count - 1) * run.step + through->span, through->last.size) &&
           !((run.address | run.step) & (through->span - 1));
}

static void watch_lane_by_lane(watched_access *seen, lane_run run);

INLINE void watch_run(watched_access *seen, lane_run run)
{
    const accessor *through = &seen->through;
    if (!fits_window(through, run)) {
        enter_window(seen, run.address);
        if (!fits_window(through, run)) {
            if (run.step)
                watch_lane_by_lane(seen, run);
            return;
        }
    }
    if (through->last.space == FAULT_LOCAL) {
        local_watch_run(through, run);
        return;
    }
    piece all = {through->last.host + (run.address - through->last.start) + through->part, run.lane,
                 run.count, run.step};
    if (seen->views)
        check_views(seen, run);
    if (seen->is_watched && run.step)
        watch_rising(seen, all);
    else if (seen->is_watched)
        watch_equal(seen, all);
    if (seen->manner & TOUCH_STRONG)
        pass_signals(seen, all);
}

static void watch_lane_by_lane(watched_access *seen, lane_run run)
{
    for (unsigned i = 0; i < run.count; i++)
        if (!seen->has_gaps || mask_has(&seen->through.work->active, run.lane + i))
            watch_run(seen, (lane_run){run.address + i * run.step, run.lane + i, 1, 0});
}

INLINE bool is_step(uint64_t step, unsigned size)
{
    return !step || (step <= LONGEST_STEP && step >= size && !(step & (step - 1)));
}

/* These two take the active lanes from `lane` up to `end`. */

INLINE void watch_linear(watched_access *seen, const cpu_op *op, unsigned lane, unsigned end)
{
    const batch *work = seen->through.work;
    const cpu_register *from = batch_source(work, op, 0);
    const uint32_t *columns = work->layout->coordinates[0];
    const unsigned width = work->layout->extents[0];
    const bool rows_join = from->shape == SHAPE_UNIFORM ||
                           (!work->bounds.width[2] && from->terms[2] == from->terms[1] * width);
    const unsigned row = rows_join ? 2 * BATCH_LANES : width;
    const bool is_run = is_step(from->terms[1], op->size);
    while (lane < end) {
        unsigned count = is_run ? (unsigned)smaller(end - lane, row - columns[lane]) : 1;
        watch_run(seen, (lane_run){access_address(work, op, lane), lane, count,
                                   count > 1 ? (unsigned)from->terms[1] : 0});
        lane = seen->has_gaps ? mask_next(&work->active, lane + count) : lane + count;
    }
}

INLINE void watch_varying(watched_access *seen, const uint64_t *addresses, uint64_t offset,
                          unsigned lane, unsigned end)
{
    while (lane < end) {
        uint64_t step = lane + 1 < end ? addresses[lane + 1] - addresses[lane] : UINT64_MAX;
        unsigned next = lane + 1;
        if (is_step(step, seen->through.size))
            while (next < end && addresses[next] - addresses[next - 1] == step)
                next++;
        watch_run(seen, (lane_run){addresses[lane] + offset, lane, next - lane,
                                   next > lane + 1 ? (unsigned)step : 0});
        lane = next;
    }
}

/* Whether data has scattered the lanes of a plain read whose addresses rise evenly. */
static bool may_span_gaps(const watched_access *seen, const cpu_op *op, lane_mask idle)
{
    const batch *work = seen->through.work;
    const cpu_register *from = batch_source(work, op, 0);
    return from->shape == SHAPE_LINEAR && from->terms[1] > 1 && is_step(from->terms[1], op->size) &&
           line_settled_index(seen->manner) == 0 && op->space != SPACE_LOCAL &&
           region_of(access_address(work, op, work->first_lane)) != REGION_LOCAL &&
           mask_next(&work->active, mask_next(&idle, work->first_lane)) < BATCH_LANES;
}

static void watch_lanes(watched_access *seen, const cpu_op *op)
{
    const batch *work = seen->through.work;
    const cpu_register *from = batch_source(work, op, 0);
    const bool is_varying = from->shape == SHAPE_VARYING,
               is_wide = op->from_kinds[0] == REGISTER_64;
    uint64_t widened[BATCH_LANES];
    if (is_varying && !is_wide)
        EACH_LANE (lane, &work->active)
            widened[lane] = access_address(work, op, lane);
    lane_mask idle = mask_without(mask_range(0, BATCH_LANES), work->active);
    if (may_span_gaps(seen, op, idle)) {
        seen->has_gaps = true;
        watch_linear(seen, op, work->first_lane,
                     (unsigned)smaller(work->bounds.end, work->lane_count));
        return;
    }
    for (unsigned lane = work->first_lane, end; lane < BATCH_LANES;
         lane = mask_next(&work->active, end)) {
        end = mask_next(&idle, lane);
        if (is_varying)
            watch_varying(seen, is_wide ? from->view : widened, is_wide ? (uint64_t)op->offset : 0,
                          lane, end);
        else
            watch_linear(seen, op, lane, end);
    }
}

/* Under -G an atomic is a function that returns its result. */
static unsigned find_uses(const batch *work, const kernel_facts *facts, unsigned uses)
{
    for (const frame *in = work->frame; uses & RESULT_RETURNED && in->caller; in = in->caller) {
        const cpu_function *caller = in->caller->function;
        uint32_t call =
            facts_site(facts, caller->source, caller->ops[in->return_to - 1].instruction);
        uses = (uses & ~RESULT_RETURNED) | facts->sites[call].uses;
    }
    return uses;
}

static unsigned find_manner(const watched_access *seen, unsigned lane)
{
    unsigned manner = seen->facts->manner;
    if (seen->through.access == FAULT_ATOMIC)
        manner |= TOUCH_WRITES | TOUCH_UPDATES | TOUCH_ATOMIC;
    if (seen->through.access != FAULT_WRITE)
        return manner | (seen->uses & RESULT_TESTED ? TOUCH_TESTED : 0);
    bool is_fenced =
        manner & TOUCH_VOLATILE && order_has_fenced(&seen->block->order, seen->first_thread + lane);
    return manner | TOUCH_WRITES | (is_fenced ? TOUCH_FENCED : 0);
}

/* Some accesses are fences too. Shared memory keeps its accesses in order, so a lock there needs
 * none, and nor does a barrier that lives there. */
static void pass_own_fence(const accessor *through, lane_mask lanes, uint64_t address)
{
    const ptx_modifiers *how = &batch_instruction(through->work, through->op)->modifiers;
    bool is_shared = through->space == SPACE_SHARED || region_of(address) == REGION_SHARED;
    bool is_lock = through->access == FAULT_ATOMIC &&
                   (through->op->code == OP_FORM || how->operation == PTX_OPERATION_EXCH ||
                    how->operation == PTX_OPERATION_CAS);
    if (through->access == FAULT_READ || through->part)
        return;
    if (is_shared && is_lock)
        watch_fence(through->work, lanes, SCOPE_BLOCK);
    else if (how->order >= PTX_ORDER_RELEASE)
        watch_fence(through->work, lanes, how->scope == PTX_SCOPE_CTA ? SCOPE_BLOCK : SCOPE_DEVICE);
}

INLINE void begin(watched_access *seen, const accessor *through, unsigned lane)
{
    const batch *work = through->work;
    block_watch *block = work->watch->block;
    const instruction_facts *facts = watch_facts(work, through->op);
    seen->judge =
        (line_judge){&block->order,
                     &block->worker->lists,
                     block->echoed,
                     .is_unasked = block->launch->level == WATCH_BETWEEN_BLOCKS,
                     .phase = block->order.has_clocks
                                  ? 0
                                  : (uint32_t)(hash_mix(block->order.number + 1ULL,
                                                        (uint64_t)block->order.synced << 32) >>
                                               8),
                     .warp_shift = work->job->program->sees_warps ? __builtin_ctz(WARP_LANES) : 0,
                     .tell = tell_race};
    seen->through = *through;
    seen->block = block;
    seen->facts = facts;
    seen->uses = find_uses(work, block->launch->facts, facts->uses);
    seen->is_judged = facts_judge_read(facts, through->access, through->part, through->size);
    seen->values = NULL;
    seen->has_gaps = false;
    seen->locked = NULL;
    seen->first_thread = work->first_thread;
    seen->manner = find_manner(seen, lane);
    seen->tries_lock =
        facts->may_lock && seen->manner & TOUCH_TESTED && block->launch->facts->has_fences;
    block->order.now += seen->tries_lock; /* what the thread did before is outside the lock */
    seen->model = (touch){.block = block->order.number,
                          .time = block->order.now,
                          .site = watch_site(work, through->op),
                          .manner = seen->manner};
}

/* The lanes of one of an op's sources, which the register may have held only as terms. */
static const void *lanes_of(const batch *work, const cpu_op *op, unsigned which)
{
    cpu_register *from = batch_source(work, op, which);
    if (!from->view)
        work->code->spread(work, from, op->from_kinds[which] == REGISTER_64);
    return from->view;
}

/* `room` is for a value that is the same in every lane. */
static void find_values(watched_access *seen, const cpu_op *op, uint64_t room[BATCH_LANES])
{
    const batch *work = seen->through.work;
    const cpu_register *from = batch_source(work, op, 1);
    bool is_uniform = from->shape == SHAPE_UNIFORM;
    seen->value_size = op->from_kinds[1] == REGISTER_32 ? 4 : 8;
    seen->values = is_uniform ? room : lanes_of(work, op, 1);
    uint64_t pair =
        seen->value_size == 4 ? (uint32_t)from->terms[0] * 0x100000001U : from->terms[0];
    for (size_t i = 0; is_uniform && i < BATCH_LANES; i++)
        room[i] = pair;
}

void accesses_watch(batch *work, const cpu_op *op)
{
    fault_access access = op->code == OP_ATOMIC    ? FAULT_ATOMIC
                          : op->code >= OP_STORE_8 ? FAULT_WRITE
                                                   : FAULT_READ;
    accessor through = accessor_for(work, op, access);
    uint64_t first = access_address(work, op, work->first_lane), room[BATCH_LANES];
    bool is_local = op->space == SPACE_LOCAL || region_of(first) == REGION_LOCAL;
    watched_access seen;
    pass_own_fence(&through, work->active, first);
    begin(&seen, &through, work->first_lane);
    if (access == FAULT_WRITE && !is_local)
        find_values(&seen, op, room);
    if (access != FAULT_READ && !is_local && !op->part)
        divergence_note_store(work, op);
    watch_lanes(&seen, op);
    unlock_page(&seen);
}

void watch_form_access(const accessor *through, unsigned lane, uint64_t address)
{
    watched_access seen;
    if (through->access == FAULT_ATOMIC ||
        batch_instruction(through->work, through->op)->modifiers.order >= PTX_ORDER_RELEASE)
        pass_own_fence(through, mask_range(lane, lane + 1), address);
    begin(&seen, through, lane);
    watch_lane_by_lane(&seen, (lane_run){address, lane, 1, 0});
    unlock_page(&seen);
}
