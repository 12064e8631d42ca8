/* The loads and stores of a strip (backend/cpu/strip.h).
 *
 * Each is first *located*, which checks it for every turn and finds its footprint. One whose
 * address is linear is then a sweep, as in memory.h, and any other has a list of places. Loads are
 * made at once. Stores wait until all have been located, and are made only if the footprints show
 * that no access would notice the change of order. */
#ifndef CPU_LANES_STRIP_MEMORY_H
#define CPU_LANES_STRIP_MEMORY_H

#include "backend/cpu/lanes/memory.h"
#include "backend/cpu/lanes/strip_turns.h"

#include <stdlib.h>

/* The window of the access in one turn. A thread's local memory is not in one piece, so it is left
 * to steps. */
INLINE quick_window window_of_turn(const strip_run *strip, const cpu_op *op, unsigned turn)
{
    const thin_thread *thread = strip->thread;
    window memory = window_find(thread->work, op->space, access_address(&strip->turns, op, turn));
    if (!memory.size || memory.space == FAULT_LOCAL ||
        (!op->to_kind && memory.state != REGION_WRITABLE))
        return (quick_window){0};
    memory.host += window_place(thread->work, &memory, 0, thread->lane);
    return quick_window_of(&memory, op);
}

/* False unless the address is linear, and good in every turn. */
INLINE bool find_progression(const batch *turns, const cpu_op *op, const quick_window *quick,
                             footprint *found)
{
    const cpu_register *address = batch_source(turns, op, 0);
    value_range range;
    if (address->shape == SHAPE_VARYING ||
        !linear_range(turns, address, op->from_kinds[0] == REGISTER_64, false, &range))
        return false;
    u64 low = (u64)range.low - quick->start, high = (u64)range.high - quick->start;
    if (low > high || high >= quick->limit || (low | (u64)range.steps[0]) & quick->low_bits)
        return false;
    *found = (footprint){quick->host + low, high - low + op->size, range.steps[0], op->size, true};
    return true;
}

/* Sets each turn's place in the host's memory, or `spare` if it makes no access. Cuts the strip
 * before a bad one. */
INLINE void find_places_as(strip_run *strip, const cpu_op *op, quick_window quick,
                           const lane_mask *wanted, u64 *places, u64 spare, bool wide)
{
    const batch *turns = &strip->turns;
    lane_view addresses = view_of(turns, batch_source(turns, op, 0), wide);
    EACH_CHUNK (first, turns) {
        const void *from = view_from(addresses, first);
        u64 bits = wanted->chunks[first / CHUNK_LANES], good = 0;
        IN_CHUNK (i) {
            u64 offset = lane_get(from, i, wide) - quick.start;
            offset = wide ? offset : (u32)offset;
            u64 holds = (u64)(offset < quick.limit) & (u64)((offset & quick.low_bits) == 0);
            u64 bit = (0 - holds) & bits & lane_bit[i];
            places[first + i] =
                spare + (((uintptr_t)quick.host + offset - spare) & (0 - (u64)(bit != 0)));
            good |= bit;
        }
        if (good != bits) {
            set_turns(strip, (uint32_t)first + (uint32_t)__builtin_ctzll(good ^ bits));
            return;
        }
    }
}

__attribute__((noinline)) static void find_places(strip_run *strip, const cpu_op *op,
                                                  const quick_window *quick,
                                                  const lane_mask *wanted, u64 *places,
                                                  const u64 *spare)
{
    if (op->from_kinds[0] == REGISTER_64)
        find_places_as(strip, op, *quick, wanted, places, (uintptr_t)spare, true);
    else
        find_places_as(strip, op, *quick, wanted, places, (uintptr_t)spare, false);
}

INLINE void locate(strip_run *strip, const cpu_op *op, u64 *places, const u64 *spare)
{
    const lane_mask wanted = guarded_turns(&strip->turns, op, false);
    quick_window quick = {0};
    if (mask_any(wanted))
        quick = window_of_turn(strip, op, op->from_kinds[2] ? mask_next(&wanted, 0) : 0);
    footprint *found = &strip->footprints[op->target];
    if (find_progression(&strip->turns, op, &quick, found))
        return;
    *found =
        (footprint){.start = quick.host, .length = quick.limit ? quick.limit - 1 + op->size : 0};
    find_places(strip, op, &quick, &wanted, places, spare);
}

/* The offset of the first turn's place from the footprint's start. */
INLINE s64 first_of(const footprint *linear)
{
    return linear->step < 0 ? (s64)linear->length - linear->size : 0;
}

INLINE sweep sweep_of(const strip_run *strip, const footprint *linear)
{
    uint8_t *first = linear->start + first_of(linear);
    return (sweep){first, {linear->step}, turns_of(strip), 1, 1};
}

/* What the next strip will want, so that it arrives during this one's recurrences. */
INLINE void prefetch_next(const strip_run *strip, const footprint *linear)
{
    if (linear->step <= 0 || linear->step > CACHE_LINE || turns_of(strip) < STRIP_LANES)
        return;
    KEEP_ROLLED for (size_t at = linear->length; at < 2 * linear->length; at += CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)linear->start + at));
}

INLINE void load_turns_as(strip_run *strip, const cpu_op *op, cpu_register *to, unsigned size)
{
    const footprint *found = &strip->footprints[op->target];
    if (found->is_linear) {
        const sweep area = sweep_of(strip, found);
        load_sweep(&strip->turns, &area, to, size);
        prefetch_next(strip, found);
        return;
    }
    EACH_CHUNK (first, &strip->turns) {
        const u64 *places = strip->places + first;
        void *out = (uint8_t *)register_lanes(to) + first * (size == 8 ? 8 : 4);
#pragma GCC unroll 32
        for (size_t i = 0; i < CHUNK_LANES; i++)
            lane_set(out, i, size == 8, read_bytes((const uint8_t *)places[i], size));
    }
    register_set_varying(to);
}

INLINE void store_turns_as(strip_run *strip, const cpu_op *op, cpu_register *own, unsigned size)
{
    batch *turns = &strip->turns;
    const footprint *found = &strip->footprints[op->target];
    const lane_view values = view_of(turns, batch_source(turns, op, 1), size == 8);
    const size_t count = turns_of(strip);
    if (!found->is_linear) {
        const u64 *places = register_lanes(own);
        for (size_t i = 0; i < count; i++)
            write_bytes((uint8_t *)places[i], size,
                        lane_get(values.lanes, i & values.reach, size == 8));
    } else if (!found->step && !op->from_kinds[2]) {
        write_bytes(found->start, size,
                    lane_get(values.lanes, (count - 1) & values.reach, size == 8));
    } else {
        const lane_mask all = turns->active;
        const sweep area = sweep_of(strip, found);
        turns->active = guarded_turns(turns, op, false);
        store_sweep(turns, &area, values, size);
        turns->active = all;
    }
}

#define WITH_SIZE(size, function, ...)        \
    ((size) == 4   ? function(__VA_ARGS__, 4) \
     : (size) == 8 ? function(__VA_ARGS__, 8) \
     : (size) == 2 ? function(__VA_ARGS__, 2) \
                   : function(__VA_ARGS__, 1))

/* A store keeps its places in its own register. */
__attribute__((noinline)) static void access_turns(strip_run *strip, const cpu_op *op,
                                                   cpu_register *to)
{
    static const u64 zero;
    locate(strip, op, op_loads(op) ? strip->places : register_lanes(to),
           op_loads(op) ? &zero : &strip->sink);
    if (op_loads(op))
        WITH_SIZE(op->size, load_turns_as, strip, op, to);
}

/* Whether it matters that all the turns of one access are made before any of a store's. It does not
 * if the two are interleaved, or as in `a[j] *= 2`, share only the same turn's place. */
static bool may_cross(const footprint *access, const footprint *store, bool access_is_first)
{
    s64 gap = (s64)((uintptr_t)access->start - (uintptr_t)store->start);
    if (gap >= (s64)store->length || -gap >= (s64)access->length)
        return false;
    if (!access->step || access->step != store->step)
        return true;
    const s64 period = llabs(store->step);
    gap += first_of(access) - first_of(store);
    if (!gap && access_is_first)
        return period < access->size || period < store->size;
    gap = (gap % period + period) % period;
    return gap < store->size || gap + access->size > period;
}

/* False, with nothing written, if the strip must be dropped. */
__attribute__((noinline)) static bool write_turns(strip_run *strip, const strip_program *program)
{
    const cpu_op *stores = program->ops + program->first_store,
                 *end = stores + program->store_count;
    for (const cpu_op *op = program->ops; op < end; op++) {
        if (op < stores && (!op_loads(op) || op->invert))
            continue;
        for (const cpu_op *store = op < stores ? stores : op + 1; store < end; store++)
            if (may_cross(&strip->footprints[op->target], &strip->footprints[store->target],
                          op->target < store->target))
                return false;
    }
    for (const cpu_op *store = stores; store < end; store++)
        WITH_SIZE(store->size, store_turns_as, strip, store, result_of(&strip->turns, store));
    return true;
}

#endif
