/* Finds races, whichever thread happens to run first here. In
 *
 *     tile[t] = x;  y = tile[t ^ 32];
 *
 * thread 0 reads what thread 32 writes, with no barrier between. To see that, a line keeps a list
 * of *touches*, and a new one races with an old one if they share a byte, one of them writes, they
 * are not *meant* to meet as two atomics are, and nothing orders them (order.h).
 *
 * Neighbouring threads usually touch neighbouring elements, so one touch stands for all of them:
 * the store above is one touch in each line, and most lines never have more than a few.
 *
 * A plain store replaces all the touches of its bytes. Other accesses pile up, so of each manner a
 * byte keeps only the newest, and then one each from the same warp, another warp and another block.
 * Whoever races with one that was dropped will race with one of those too, unless a lock or a flag
 * orders just them. */
#include "backend/cpu/check/line.h"

#include "backend/cpu/check/locks.h"

#include <limits.h>
#include <string.h>

#define FEWEST_LISTED 4
#define ECHOES (TOUCH_ECHO | TOUCH_FAR_ECHO)

typedef enum distance {
    SAME_WARP,
    OTHER_WARP,
    OTHER_BLOCK,
    DISTANCE_COUNT
} distance;

static bool is_store(const touch *made)
{
    return (made->manner & (TOUCH_WRITES | TOUCH_ATOMIC)) == TOUCH_WRITES;
}

/* `other` is volatile or atomic. A flag is a store after a fence, or what a thread tests. In shared
 * memory a test says too little, as reductions compare what they read. */
static bool meets_volatile(const line_judge *judge, unsigned own, unsigned other)
{
    if (!(own & TOUCH_WRITES) && other & TOUCH_ATOMIC)
        return true;
    if (other & TOUCH_ATOMIC)
        return own & TOUCH_FENCED || other & TOUCH_TESTED;
    return !(own & other & TOUCH_WRITES) &&
           (own | other) & (judge->is_shared ? TOUCH_FENCED : TOUCH_TESTED);
}

/* A loop around atomicCAS starts from a plain read, which the swap then confirms. */
static bool are_meant(const line_judge *judge, const touch *old, const touch *next)
{
    unsigned a = old->manner, b = next->manner;
    if (a & b & TOUCH_ATOMIC)
        return old->block == next->block || !((a | b) & TOUCH_IN_BLOCK);
    if (!(a & TOUCH_STRONG) || !(b & TOUCH_STRONG))
        return (a == TOUCH_TESTED && b & TOUCH_SWAPS) || (b == TOUCH_TESTED && a & TOUCH_SWAPS);
    return a & TOUCH_VOLATILE ? meets_volatile(judge, a, b) : meets_volatile(judge, b, a);
}

/* By the same threads, or before the block's last barrier. */
static bool plainly_precedes(const block_order *order, const touch *old, const touch *next)
{
    return old->block == next->block &&
           (old->time < order->synced ||
            (old->thread == next->thread && old->shift == next->shift && !old->crowd &&
             !next->crowd));
}

/* A warp is taken to run in step where `volatile` asks for it. A thread that has stored the same
 * value as others may read it, but not what only the threads of another block have stored. */
static bool threads_race(const line_judge *judge, const touch *old, unsigned first,
                         const touch *next, unsigned second)
{
    const block_order *order = judge->order;
    if (old->block == next->block) {
        if ((old->manner | next->manner) & TOUCH_VOLATILE &&
            first / WARP_LANES == second / WARP_LANES)
            return false;
        if (old->manner & TOUCH_ECHO && !(next->manner & TOUCH_WRITES) &&
            judge->echoed[second] >= order->synced &&
            (old->manner & TOUCH_FAR_ECHO || !order_are_far(order, first, second)))
            return false;
    }
    return !order_by_syncs(order, old->block, first, old->time, second) &&
           (!order_by_signals(order, old->block, first, old->time, second) ||
            lock_lacks_fence(order, old->block, first, old->time, second));
}

static bool races_at(const line_judge *judge, const touch *next, line_race *found)
{
    const touch *old = found->old;
    unsigned first = touch_thread(old, found->byte), second = touch_thread(next, found->byte);
    for (found->thread = second; found->thread <= second + next->crowd; found->thread++)
        for (found->old_thread = first; found->old_thread <= first + old->crowd;
             found->old_thread++)
            if (threads_race(judge, old, found->old_thread, next, found->thread))
                return true;
    return false;
}

/* Seeks the first of these bytes at which nothing orders the two. */
static bool find_race(const line_judge *judge, const touch *old, const touch *next, uint64_t bytes,
                      line_race *found)
{
    if (plainly_precedes(judge->order, old, next))
        return false;
    unsigned shift = (unsigned)smaller(old->shift, next->shift);
    found->old = old;
    while (bytes) {
        found->byte = (unsigned)__builtin_ctzll(bytes);
        if (races_at(judge, next, found))
            return true;
        unsigned end = ((found->byte >> shift) + 1) << shift;
        bytes = end < LINE_BYTES ? bytes >> end << end : 0;
    }
    return false;
}

static void note_echoed(const line_judge *judge, const touch *made, uint64_t bytes)
{
    for (; bytes && made->block == judge->order->number; bytes &= bytes - 1)
        judge->echoed[touch_thread(made, (unsigned)__builtin_ctzll(bytes))] = judge->order->now;
}

/* Many threads may store one value, such as a flag. Gives the bytes where the next store does so.
 */
static uint64_t find_echoes(const line_judge *judge, line_history *line, touch *next, uint64_t same)
{
    uint64_t echoes = 0;
    line_race found;
    for (touch *old = line_touches(line), *end = old + line->count; old < end; old++) {
        uint64_t common = old->bytes & same;
        if (!common || !is_store(old) ||
            !(old->manner & TOUCH_FAR_ECHO || find_race(judge, old, next, common, &found)))
            continue;
        unsigned byte = (unsigned)__builtin_ctzll(common);
        bool is_far =
            old->block != next->block ||
            order_are_far(judge->order, touch_thread(old, byte), touch_thread(next, byte));
        old->manner |= is_far ? ECHOES : TOUCH_ECHO;
        next->manner |= old->manner & ECHOES;
        note_echoed(judge, old, common);
        echoes |= common;
    }
    note_echoed(judge, next, echoes);
    return echoes;
}

static void judge_pair(line_judge *judge, const touch *old, const touch *next, uint64_t bytes)
{
    line_race found;
    bool is_far = old->block != next->block;
    unsigned either = old->manner | next->manner, both = old->manner & next->manner;
    if (judge->is_unasked && (!is_far || either & TOUCH_STRONG || both & TOUCH_WRITES))
        return;
    found.is_meant = are_meant(judge, old, next);
    if ((found.is_meant && !(old->manner & TOUCH_FIRST)) ||
        (is_far && old->manner & TOUCH_FAR_ECHO && !(next->manner & TOUCH_WRITES)))
        return;
    if (find_race(judge, old, next, bytes, &found))
        judge->tell(judge, next, &found);
}

static bool differ_in_warp(const line_judge *judge, const touch *old, const touch *next, int byte)
{
    return (touch_thread(old, (unsigned)byte) ^ touch_thread(next, (unsigned)byte)) >>
           judge->warp_shift;
}

static distance distance_between(const line_judge *judge, const touch *old, const touch *next,
                                 uint64_t common)
{
    if (old->block != next->block)
        return OTHER_BLOCK;
    return differ_in_warp(judge, old, next, __builtin_ctzll(common)) &&
                   differ_in_warp(judge, old, next, 63 - __builtin_clzll(common))
               ? OTHER_WARP
               : SAME_WARP;
}

/* A thread that tests a counter or a flag has seen the updates so far, so they come before whatever
 * it does next: `if (atomicAdd(count, 1) == last) *count = 0`. */
static bool observes(const touch *made)
{
    return made->manner & TOUCH_STRONG && made->manner & TOUCH_TESTED;
}

/* Of the bytes that they have in common, those that the old touch need no longer keep. `kept` is
 * those that newer touches of its manner keep, at each distance. */
static uint64_t replaced_bytes(const line_judge *judge, const touch *old, const touch *next,
                               uint64_t common, uint64_t kept[DISTANCE_COUNT])
{
    if (next->manner == TOUCH_WRITES ||
        (observes(next) && old->manner & TOUCH_WRITES && old->manner & TOUCH_STRONG))
        return common;
    if ((old->manner ^ next->manner) & ~ECHOES)
        return 0;
    if (plainly_precedes(judge->order, old, next))
        return common;
    uint64_t *others = &kept[distance_between(judge, old, next, common)],
             replaced = common & *others;
    *others |= common;
    return replaced;
}

static void drop_empty(line_history *line)
{
    touch *all = line_touches(line);
    unsigned count = 0;
    for (unsigned i = 0; i < line->count; i++)
        if (all[i].bytes)
            all[count++] = all[i];
    line->count = (uint16_t)count;
}

static void change_settled(line_history *line, int index, uint64_t removed, uint64_t added)
{
    atomic_store_explicit(&line->settled[index], (line_settled(line, index) & ~removed) | added,
                          memory_order_relaxed);
}

static void settle_in_phase(line_history *line, uint32_t phase, uint64_t bytes)
{
    if (!bytes)
        return;
    change_settled(line, 1, line_phase(line) == phase ? 0 : UINT64_MAX, bytes);
    atomic_store_explicit(&line->phase, phase, memory_order_relaxed);
}

/* Once two threads that nothing can order have read a byte, any write races with one of them. For
 * two warps of one block, that holds until its next barrier. */
static void settle(const line_judge *judge, line_history *line, const touch *next,
                   const uint64_t kept[DISTANCE_COUNT])
{
    int index = judge->may_settle ? line_settled_index(next->manner) : -1;
    uint64_t far_apart = kept[judge->is_shared ? OTHER_WARP : OTHER_BLOCK];
    if (index == 0) {
        change_settled(line, 0, 0, far_apart & ~line->written);
        if (!judge->is_shared && judge->phase)
            settle_in_phase(line, judge->phase, kept[OTHER_WARP] & ~line->written);
        return;
    }
    change_settled(line, 0, next->bytes, 0);
    change_settled(line, 1, next->bytes, 0);
    if (index == 1)
        settle_in_phase(line, judge->is_shared ? line_phase(line) : 0, far_apart);
}

static void meet_others(line_judge *judge, line_history *line, touch *next, uint64_t same)
{
    uint64_t echoes = same && is_store(next) ? find_echoes(judge, line, next, same) : 0;
    uint64_t kept[DISTANCE_COUNT] = {0};
    bool has_empty = false;
    touch *first = line_touches(line);
    for (touch *old = first + line->count; old-- != first;) {
        uint64_t common = old->bytes & next->bytes;
        if (!common)
            continue;
        if ((old->manner | next->manner) & TOUCH_WRITES && common & ~echoes)
            judge_pair(judge, old, next, common & ~echoes);
        old->bytes &= ~replaced_bytes(judge, old, next, common, kept);
        has_empty |= !old->bytes;
    }
    if (has_empty)
        drop_empty(line);
    settle(judge, line, next, kept);
}

static unsigned size_index(unsigned capacity)
{
    return (unsigned)__builtin_ctz(capacity / FEWEST_LISTED);
}

static touch *take_list(touch_lists *lists, unsigned capacity)
{
    if (size_index(capacity) == LIST_SIZES)
        return NULL;
    void **spare = &lists->spares[size_index(capacity)], *list = *spare;
    if (list)
        *spare = *(void **)list;
    else if (capacity == FEWEST_LISTED || lists->pool.total < lists->allowance)
        list = shadow_pool_take(&lists->pool, capacity * sizeof(touch), _Alignof(touch));
    return list;
}

static bool grow(touch_lists *lists, line_history *line)
{
    unsigned capacity = line->capacity ? 2U * line->capacity : FEWEST_LISTED;
    touch *list = take_list(lists, capacity);
    if (!list)
        return false;
    memcpy(list, line_touches(line), line->count * sizeof *list);
    if (line->capacity) {
        void **spare = &lists->spares[size_index(line->capacity)];
        *(void **)line->many = *spare;
        *spare = line->many;
    }
    line->many = list;
    line->capacity = (uint16_t)capacity;
    return true;
}

/* A block that has ended races alike with all that come later, so the touches of such blocks at one
 * site can become one. A report then lacks only the other thread's number. */
static void merge_ended(const _Atomic uint8_t *ended, line_history *line)
{
    touch *all = line_touches(line);
    for (touch *made = all; made < all + line->count; made++) {
        if (made->block != SOME_BLOCK &&
            !(atomic_load_explicit(&ended[made->block / CHAR_BIT], memory_order_relaxed) >>
                  made->block % CHAR_BIT &
              1))
            continue;
        touch *into = all;
        while (into < made && (into->block != SOME_BLOCK || into->site != made->site ||
                               into->manner != made->manner))
            into++;
        uint64_t bytes = made->bytes | into->bytes;
        made->bytes = 0;
        *into = (touch){bytes, .block = SOME_BLOCK, .site = made->site, .manner = made->manner,
                        .shift = ONE_THREAD};
    }
    drop_empty(line);
}

/* The oldest read goes, or else the oldest of all. */
static void forget_one(line_history *line)
{
    touch *all = line_touches(line);
    unsigned oldest = 0;
    while (oldest < line->count && all[oldest].manner & TOUCH_WRITES)
        oldest++;
    all[oldest < line->count ? oldest : 0].bytes = 0;
    drop_empty(line);
}

void line_add(line_judge *judge, line_history *line, touch *next, uint64_t same)
{
    if (line->touched & next->bytes)
        meet_others(judge, line, next, same);
    if (observes(next) && next->manner & TOUCH_WRITES) { /* the last thread has seen the others */
        next->thread = (int16_t)(next->thread + next->crowd);
        next->crowd = 0;
    }
    while (!line_append(line, next->bytes, next->words, next->manner & TOUCH_WRITES)) {
        if (grow(judge->lists, line))
            continue;
        judge->order->out_of_memory |= !line->capacity;
        unsigned count = line->count;
        if (judge->ended)
            merge_ended(judge->ended, line);
        if (line->count == count)
            forget_one(line);
    }
}

void line_forget(line_history *line, uint64_t bytes)
{
    for (unsigned i = 0; i < line->count; i++)
        line_touches(line)[i].bytes &= ~bytes;
    drop_empty(line);
    change_settled(line, 0, bytes, 0);
    change_settled(line, 1, bytes, 0);
    line->touched &= ~bytes;
    line->written &= ~bytes;
}
