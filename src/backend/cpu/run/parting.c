/* Finds whether the threads of a thin loop (backend/cpu/thin_loop.h) that writes memory may *part*:
 * run one after the other, and not in step. They may for as long as none could notice. In
 *
 *     for (int j = starts[row]; j < starts[row + 1]; j++) y[j] += x[columns[j]];
 *
 * each thread's stores stay below the next one's, it loads from `y` only where it stores, and no
 * thread stores to `x`.
 *
 * Where the stores will go is worked out from their addresses. Where the loads will go is not
 * known, but lower/parting.c has shown that each stays in the allocation where it has been so far.
 */
#include "backend/cpu/run/thin_loop.h"

/* Whether each thread's sole store goes to a place of its own. */
static bool stores_are_apart(const thin_run *run, const cpu_op *store)
{
    uint64_t lowest = 0;
    for (uint32_t i = 0; i < run->left.count; i++) {
        uint64_t address = access_address(run->threads[i]->work, store, run->threads[i]->lane);
        if (address < lowest)
            return false;
        lowest = address + store->span;
    }
    return true;
}

/* Where a store goes in a thread's next turns. */
typedef struct progression {
    uint64_t first;
    int64_t step;
} progression;

/* False unless each is linear for a whole strip. */
static bool foresee_stores(thin_run *run, const lane_code *code, const strip_program *strip,
                           thin_thread *thread, progression *found)
{
    const strip_program addresses = {.ops = strip->ops, .op_count = strip->address_ops};
    code->run_strip(run, &addresses, thread, STRIP_LANES);
    for (uint32_t i = 0; i < strip->store_count; i++) {
        const cpu_op *store = &strip->ops[strip->first_store + i];
        const cpu_register *address = batch_source(&run->strip.turns, store, 0);
        if (address->shape == SHAPE_VARYING)
            return false;
        found[i].first = access_address(&run->strip.turns, store, 0);
        found[i].step = store->from_kinds[0] == REGISTER_64 ? (int64_t)address->terms[1]
                                                            : (int32_t)address->terms[1];
        if (found[i].step != (int32_t)found[i].step)
            return false;
    }
    return true;
}

/* For how many turns the first store, of `span` bytes, stays below the second. */
static uint64_t turns_below(progression low, unsigned span, progression high)
{
    if (region_of(low.first) != region_of(high.first))
        return region_of(low.first) ? STRIP_LANES : 0;
    if (high.first < low.first + span)
        return 0;
    int64_t closing = (low.step > 0 ? low.step : 0) - (high.step < 0 ? high.step : 0);
    return closing ? 1 + (high.first - low.first - span) / (uint64_t)closing : STRIP_LANES;
}

/* For how many turns each thread's stores stay below those of the next, as in
 *
 *     for (int j = starts[row]; j < starts[row + 1]; j++) values[j] *= scale; */
static uint32_t turns_in_order(thin_run *run, const lane_code *code, const strip_program *strip)
{
    progression both[2][THIN_MOST_SITES];
    uint64_t turns = strip->address_ops ? STRIP_LANES : 0;
    for (uint32_t i = 0; i < run->left.count && turns; i++) {
        progression *low = both[!(i % 2)], *high = both[i % 2];
        if (!foresee_stores(run, code, strip, run->threads[i], high))
            return 0;
        for (uint32_t a = 0; i && a < strip->store_count; a++) {
            if (region_of(low[a].first) != region_of(high[a].first))
                return 0;
            for (uint32_t b = 0; b < strip->store_count; b++)
                turns = smaller(
                    turns, turns_below(low[a], strip->ops[strip->first_store + a].span, high[b]));
        }
    }
    return (uint32_t)turns;
}

static bool overlap(const host_span *a, const host_span *b)
{
    return a->start < b->end && b->start < a->end;
}

/* Whether every access has been made, and each load was to a place that its own thread stores to,
 * or to allocations that none does. */
static bool loads_are_elsewhere(const thin_run *run, const thin_loop *loop)
{
    for (uint32_t site = 0; site < loop->site_count; site++)
        if (!run->visited[site].end)
            return false;
    for (uint32_t load = 0; load < loop->site_count; load++)
        for (uint32_t store = 0; !loop->is_stored[load] && store < loop->site_count; store++)
            if (loop->is_stored[store] && overlap(&run->visited[load], &run->visited[store]))
                return false;
    return true;
}

uint32_t parting_turns(thin_run *run, const lane_code *code, const thin_loop *loop)
{
    if (!loop->may_part || !loads_are_elsewhere(run, loop))
        return 0;
    if (loop->sole_store)
        return stores_are_apart(run, loop->sole_store) ? UINT32_MAX : 0;
    return turns_in_order(run, code, &loop->strip);
}

void parting_note_access(thin_run *run, unsigned site)
{
    const window *memory = &run->accessors[site].last;
    const uintptr_t start = (uintptr_t)memory->host;
    host_span *visited = &run->visited[site];
    if (memory->size)
        *visited = (host_span){visited->end ? smaller(visited->start, start) : start,
                               larger(visited->end, start + memory->size)};
}
