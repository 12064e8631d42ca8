/* Each block counts its own *time*, which ticks whenever some of its threads synchronise, and each
 * access is stamped with it. Barriers and warp syncs then need only a time apiece: all that is
 * older than the last one is ordered.
 *
 * Locks and flags need vector clocks. In
 *
 *     *data = 7;  __threadfence();  atomicExch(flag, 1);
 *
 * the fence takes a copy of all that the thread has done and knows. The atomic *releases* that copy
 * at the flag's address, and a thread that reads the same flag *acquires* it. A block's fence makes
 * a copy that only its own block can acquire.
 *
 * Two things are allowed that PTX does not promise, since NVIDIA's own samples do them. The reader
 * of a flag needs no fence, though a lock's taker does (locks.c). And one thread may signal for
 * others that fenced and then synchronised with it.
 */
#include "backend/cpu/check/order.h"

#include <stdlib.h>
#include <string.h>

/* A clock's key is a block, and one of its threads, or one of its warps, or the whole of it. */
#define WHO_WARP CPU_BLOCK_THREADS
#define WHO_BLOCK (WHO_WARP + BLOCK_WARPS)
#define WHO_COUNT (2 * CPU_BLOCK_THREADS)

#define SIGNAL_BYTES 4

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `lane` is a name that is being declared */
#define EACH_BIT(lane, lanes)                                                            \
    for (uint32_t left_ = (lanes), lane; left_ && ((lane) = __builtin_ctz(left_), true); \
         left_ &= left_ - 1)

typedef struct signal {
    struct signal *older;
    uintptr_t place;
    vector_clock *released;
    lock_hold last;
} signal;

static uint64_t key_of(uint32_t block, unsigned who)
{
    return (uint64_t)block * WHO_COUNT + who;
}

static void join(block_order *order, vector_clock **clock, vector_clock *other)
{
    order->out_of_memory |= !clock_join(clock, other);
    order->has_clocks |= other != NULL;
}

static void note(block_order *order, vector_clock **clock, unsigned who, uint32_t time)
{
    order->out_of_memory |= !clock_raise(clock, key_of(order->number, who), time);
}

static void join_thread(block_order *order, thread_order *into, const thread_order *other)
{
    join(order, &into->known, other->known);
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        join(order, &into->fenced[scope], other->fenced[scope]);
}

static void clear_thread(thread_order *thread)
{
    clock_clear(&thread->known);
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        clock_clear(&thread->fenced[scope]);
}

void signal_table_destroy(signal_table *table)
{
    for (signal *each = table->newest; each; each = each->older)
        clock_clear(&each->released);
    map_destroy(&table->by_address);
    arena_destroy(&table->memory);
    *table = (signal_table){0};
}

static void clear_clocks(block_order *order)
{
    if (!order->has_clocks)
        return;
    for (uint32_t i = 0; i < order->thread_count; i++)
        clear_thread(&order->each[i]);
    clear_thread(&order->all);
    for (int i = 0; i < BARRIER_COUNT; i++)
        clock_clear(&order->barriers[i]);
    signal_table_destroy(&order->near);
    order->has_clocks = false;
}

bool order_create(block_order *order, uint32_t thread_count, uint32_t block_threads,
                  signal_table *far)
{
    *order = (block_order){.thread_count = (uint32_t)round_up(thread_count, WARP_LANES),
                           .block_threads = block_threads,
                           .far = far};
    order->each = calloc(order->thread_count, sizeof *order->each);
    return order->each != NULL;
}

void order_destroy(block_order *order)
{
    clear_clocks(order);
    free(order->each);
    free(order->heard);
}

/* Time runs on from the last block, so what that left in the tables of times orders nothing. */
void order_start_block(block_order *order, uint32_t number)
{
    clear_clocks(order);
    order->number = number;
    order->synced = ++order->now;
}

void order_sync_block(block_order *order)
{
    order->synced = ++order->now;
    const thread_order *last = NULL;
    for (uint32_t i = 0; order->has_clocks && i < order->thread_count; i++) {
        if (!last || memcmp(last, &order->each[i], sizeof *last) != 0)
            join_thread(order, &order->all, last = &order->each[i]);
    }
    for (uint32_t i = 0; order->has_clocks && i < order->thread_count; i++)
        clear_thread(&order->each[i]);
}

/* Each of the lanes hears from the others, and through them from those that they had heard from. */
static void hear_each_other(block_order *order, unsigned warp, uint32_t lanes)
{
    if (!order->heard && !(order->heard = calloc(order->thread_count, sizeof *order->heard))) {
        order->out_of_memory = true;
        return;
    }
    uint32_t(*heard)[WARP_LANES] = order->heard + warp * WARP_LANES, common[WARP_LANES] = {0};
    EACH_BIT(lane, lanes)
    for (unsigned i = 0; i < WARP_LANES; i++)
        common[i] = heard[lane][i] > common[i] ? heard[lane][i] : common[i];
    EACH_BIT(lane, lanes)
    common[lane] = order->now;
    EACH_BIT(lane, lanes)
    memcpy(heard[lane], common, sizeof common);
}

static void share_clocks(block_order *order, thread_order *warp, uint32_t lanes)
{
    thread_order common = {0};
    EACH_BIT(lane, lanes)
    join_thread(order, &common, &warp[lane]);
    EACH_BIT(lane, lanes)
    {
        clear_thread(&warp[lane]);
        join_thread(order, &warp[lane], &common);
    }
    clear_thread(&common);
}

void order_sync_warp(block_order *order, unsigned warp, uint32_t lanes, bool is_whole)
{
    order->now++;
    if (is_whole)
        order->warp_synced[warp] = order->now;
    else
        hear_each_other(order, warp, lanes);
    if (order->has_clocks)
        share_clocks(order, order->each + warp * WARP_LANES, lanes);
}

/* What the whole warp knows, with its own work up to that time. The caller clears it. */
static vector_clock *warp_history(block_order *order, unsigned warp, uint32_t time)
{
    vector_clock *history = NULL;
    join(order, &history, order->all.known);
    note(order, &history, WHO_BLOCK, order->synced);
    if (time > order->synced)
        note(order, &history, WHO_WARP + warp, time);
    return history;
}

static void add_own_history(block_order *order, unsigned thread, vector_clock **history)
{
    unsigned warp = thread / WARP_LANES;
    uint32_t covered = (uint32_t)larger(order->synced, order->warp_synced[warp]);
    for (unsigned lane = 0; order->heard && lane < WARP_LANES; lane++)
        if (order->heard[thread][lane] > covered)
            note(order, history, warp * WARP_LANES + lane, order->heard[thread][lane]);
    note(order, history, thread, order->now);
}

void order_fence(block_order *order, unsigned warp, uint32_t lanes, bool is_whole,
                 order_scope scope)
{
    order->now++;
    vector_clock *common =
        warp_history(order, warp, is_whole ? order->now : order->warp_synced[warp]);
    vector_clock *history = NULL;
    const vector_clock *known = NULL;
    EACH_BIT(lane, lanes)
    {
        thread_order *own = &order->each[warp * WARP_LANES + lane];
        if (!history || !is_whole || own->known != known) {
            clock_clear(&history);
            join(order, &history, common);
            join(order, &history, own->known);
            known = own->known;
        }
        if (!is_whole)
            add_own_history(order, warp * WARP_LANES + lane, &history);
        for (order_scope each = SCOPE_BLOCK; each <= scope; each++) {
            clock_clear(&own->fenced[each]);
            join(order, &own->fenced[each], history);
        }
    }
    clock_clear(&history);
    clock_clear(&common);
}

void order_reach_barrier(block_order *order, unsigned barrier, unsigned warp)
{
    vector_clock *history = warp_history(order, warp, ++order->now);
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        join(order, &history, order->each[warp * WARP_LANES + lane].known);
    join(order, &order->barriers[barrier], history);
    clock_clear(&history);
}

void order_leave_barrier(block_order *order, unsigned barrier, unsigned warp, uint32_t lanes)
{
    EACH_BIT(lane, lanes)
    join(order, &order->each[warp * WARP_LANES + lane].known, order->barriers[barrier]);
}

static signal_table *table_for(block_order *order, order_scope scope)
{
    return scope == SCOPE_BLOCK ? &order->near : order->far;
}

static signal *find_signal(const signal_table *table, const void *host)
{
    uintptr_t place = (uintptr_t)host / SIGNAL_BYTES;
    return table->newest ? map_get(&table->by_address, &place, sizeof place) : NULL;
}

static signal *add_signal(signal_table *table, const void *host)
{
    signal *added = ARENA_NEW(&table->memory, signal, 1);
    if (!added)
        return NULL;
    *added = (signal){table->newest, .place = (uintptr_t)host / SIGNAL_BYTES};
    table->newest = added;
    return map_put(&table->by_address, &added->place, sizeof added->place, added) ? added : NULL;
}

void order_acquire(block_order *order, unsigned thread, const void *host, order_scope scope)
{
    for (order_scope each = SCOPE_BLOCK; each <= scope; each++) {
        const signal *found = find_signal(table_for(order, each), host);
        if (found)
            join(order, &order->each[thread].known, found->released);
    }
}

void order_release(block_order *order, unsigned thread, const void *host, order_scope scope)
{
    for (order_scope each = SCOPE_BLOCK; each <= scope; each++) {
        vector_clock *own = order->each[thread].fenced[each], *common = order->all.fenced[each];
        if (!own && !common)
            continue;
        signal *found = find_signal(table_for(order, each), host);
        if (!found && !(found = add_signal(table_for(order, each), host))) {
            order->out_of_memory = true;
            return;
        }
        join(order, &found->released, own);
        join(order, &found->released, common);
    }
}

lock_hold *order_last_hold(block_order *order, const void *host, order_scope scope)
{
    signal *found = find_signal(table_for(order, scope), host);
    return found ? &found->last : NULL;
}

static bool knows(const vector_clock *clock, uint32_t block, unsigned thread, uint32_t time)
{
    return clock && (clock_time(clock, key_of(block, WHO_BLOCK)) > time ||
                     clock_time(clock, key_of(block, WHO_WARP + thread / WARP_LANES)) > time ||
                     clock_time(clock, key_of(block, thread)) > time);
}

bool order_by_syncs(const block_order *order, uint32_t block, unsigned thread, uint32_t time,
                    unsigned next)
{
    if (block != order->number)
        return false;
    if (time < order->synced || thread == next)
        return true;
    return thread / WARP_LANES == next / WARP_LANES &&
           (time < order->warp_synced[next / WARP_LANES] ||
            (order->heard && time < order->heard[next][thread % WARP_LANES]));
}

bool order_by_signals(const block_order *order, uint32_t block, unsigned thread, uint32_t time,
                      unsigned next)
{
    return knows(order->all.known, block, thread, time) ||
           knows(order->each[next].known, block, thread, time);
}
