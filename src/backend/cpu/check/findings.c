/* Turns what a watch has found about an access into a fault, which the runtime will word. */
#include "backend/cpu/check/state.h"

#include "backend/cpu/check/in_place.h"
#include "base/list.h"

bool finding_is_news(worker_watch *worker, fault_kind kind, uint64_t a, uint64_t b, uint64_t c)
{
    uint64_t key = hash_mix(hash_mix(hash_mix(hash_mix(1, kind), a), b), c);
    uint64_t *recent = &worker->news[(key >> 24) % RECENT_NEWS];
    bool is_news = *recent != key;
    *recent = key;
    return is_news;
}

static bool is_news(const accessor *through, fault_kind kind, uint32_t other_site)
{
    return !through->work->failed &&
           finding_is_news(through->work->watch->block->worker, kind,
                           watch_site(through->work, through->op), other_site, through->last.start);
}

static fault describe(const accessor *through, fault_kind kind, unsigned lane, uint64_t address)
{
    batch *work = through->work;
    fault found = {.kind = kind,
                   .access = through->access,
                   .space = through->last.space,
                   .tolerated = work->watch->block->launch->level != WATCH_SHARED,
                   .size = through->size,
                   .address = address,
                   .region = through->last.start,
                   .region_size = through->last.size,
                   .symbol = access_window_name(work, &through->last)};
    access_locate(work, through->op, lane, &found);
    return found;
}

static void forget_suspects(block_watch *block, uint64_t start)
{
    size_t count = 0;
    for (size_t i = 0; i < block->suspect_count; i++)
        if (block->suspects[i].region != start)
            block->suspects[count++] = block->suspects[i];
    block->suspect_count = count;
}

static bool is_test_for_mark(const launch_watch *launch, const touch *read, const touch *store)
{
    return read->manner == TOUCH_TESTED &&
           in_place_stores_mark(facts_place(launch->facts, launch->kernel, store->site));
}

void finding_race(const accessor *through, uint64_t address, const touch *next,
                  const line_race *race)
{
    batch *work = through->work;
    block_watch *block = work->watch->block;
    const touch *old = race->old;
    forget_suspects(block, through->last.start);
    if (!is_news(through, FAULT_RACE, old->site))
        return;
    fault found = describe(through, FAULT_RACE, race->thread - work->first_thread, address);
    ptx_source_line place = facts_locate(block->launch->facts, block->launch->kernel, old->site);
    found.is_unasked = block->launch->level == WATCH_BETWEEN_BLOCKS;
    if (found.is_unasked &&
        (is_test_for_mark(block->launch, old, next) || is_test_for_mark(block->launch, next, old)))
        return;
    const uint32_t threads = work->layout->threads, other = race->old_thread % threads;
    found.other = (fault_party){
        .access = touch_access(old),
        .thread = layout_thread(work->layout, other),
        .block = layout_block(work->layout, old->block, race->old_thread),
        .file = place.file,
        .line = (int)place.line,
        .line_is_nearest = place.is_nearest,
        .is_in_same_warp = other / WARP_LANES == race->thread % threads / WARP_LANES,
        .is_in_other_block = old->block != next->block ||
                             order_are_far(&block->order, race->old_thread, race->thread),
        .is_anonymous = old->block == SOME_BLOCK,
        .lock_lacks_fence =
            lock_lacks_fence(&block->order, old->block, race->old_thread, old->time, race->thread),
        .scope_is_block = old->manner & next->manner & TOUCH_ATOMIC};
    access_log(work, &found);
}

/* The compiler's own reads of local memory, as when it passes a struct, have no line of the user's.
 * Nor does anything write the one byte of an empty struct. */
static bool is_compilers(const accessor *through)
{
    const batch *work = through->work;
    const cpu_function *function = work->frame->function;
    if (through->last.space != FAULT_LOCAL)
        return false;
    return !function->is_users ||
           (through->last.size == 1 && watch_facts(work, through->op)->is_lenient) ||
           cpu_module_locate(work->job->module, function->source, through->op->instruction)
               .is_nearest;
}

void finding_unwritten(const accessor *through, unsigned lane, uint64_t address)
{
    block_watch *block = through->work->watch->block;
    if (!is_news(through, FAULT_UNWRITTEN, 0) || is_compilers(through))
        return;
    fault found = describe(through, FAULT_UNWRITTEN, lane, address);
    found.awaits_copy = found.space == FAULT_SHARED && async_copies_cover(block, (uint32_t)address);
    if (found.space == FAULT_SHARED &&
        LIST_RESERVE(block->suspects, block->suspect_capacity, block->suspect_count + 1))
        block->suspects[block->suspect_count++] = found;
    else
        access_log(through->work, &found);
}

void watch_unset_variable(batch *work, const cpu_op *op, unsigned lane)
{
    if (finding_is_news(work->watch->block->worker, FAULT_UNSET, watch_site(work, op), 0, 0))
        access_report(work, op, lane,
                      &(fault){.kind = FAULT_UNSET,
                               .tolerated = true,
                               .detail = "used a local variable that nothing wrote"});
}

bool findings_report_suspects(block_group *group)
{
    block_watch *block = group->watch;
    bool goes_on = !block->suspect_count || block->suspects->tolerated;
    for (size_t i = 0; i < block->suspect_count; i++)
        grid_report(group->job, group->number, &block->suspects[i]);
    block->suspect_count = 0;
    return goes_on;
}

void finding_outside_view(const accessor *through, unsigned lane, uint64_t address)
{
    if (!is_news(through, FAULT_OUTSIDE_VIEW, 0))
        return;
    fault found = describe(through, FAULT_OUTSIDE_VIEW, lane, address);
    access_log(through->work, &found);
}
