/* Which accesses of a launch come before which, whatever the order in which threads happen to run.
 * Threads are given by their numbers in the block, and sets of them as a warp and a mask. */
#ifndef CPU_CHECK_ORDER_H
#define CPU_CHECK_ORDER_H

#include "backend/cpu/check/clock.h"
#include "backend/cpu/device.h"
#include "backend/cpu/program.h"
#include "base/map.h"

#define BLOCK_WARPS (CPU_BLOCK_THREADS / WARP_LANES)

typedef enum order_scope {
    SCOPE_BLOCK,
    SCOPE_DEVICE,
    SCOPE_COUNT
} order_scope;

/* What has been released at each address. Start from {0}. */
typedef struct signal_table {
    map by_address;
    arena memory;
    struct signal *newest;
} signal_table;

/* One thread's time with a lock (locks.c). */
typedef struct lock_hold {
    uint32_t found; /* in the lock's word, as it was taken */
    uint32_t block, thread;
    uint32_t taken, fenced[SCOPE_COUNT], released;
} lock_hold;

typedef struct thread_order {
    vector_clock *known;
    vector_clock *fenced[SCOPE_COUNT]; /* what its next signal of each scope would release */
} thread_order;

typedef struct block_order {
    uint32_t number;
    uint32_t now, synced; /* the second is the time of the last barrier of the whole block */
    uint32_t thread_count, block_threads; /* in the whole group, and in each of its blocks */
    bool has_clocks, out_of_memory;
    uint32_t warp_synced[BLOCK_WARPS]; /* when the whole warp last synchronised */
    uint32_t (*heard)[WARP_LANES];     /* when each thread last did so with each lane; or NULL */
    thread_order all, *each;           /* a thread has its own clocks, and those of `all` */
    vector_clock *barriers[BARRIER_COUNT];
    signal_table near, *far;     /* signals within the block, and the launch's own table */
    struct lock_holder *holders; /* one for each thread; NULL until any tries a lock */
} block_order;

/* False when memory runs out. It must be destroyed even so. */
bool order_create(block_order *order, uint32_t thread_count, uint32_t block_threads,
                  signal_table *far);
void order_destroy(block_order *order);
void signal_table_destroy(signal_table *table);

void order_start_block(block_order *order, uint32_t number);
void order_sync_block(block_order *order);

/* `is_whole` says that the lanes are all those of the warp that have not exited. */
void order_sync_warp(block_order *order, unsigned warp, uint32_t lanes, bool is_whole);
void order_fence(block_order *order, unsigned warp, uint32_t lanes, bool is_whole,
                 order_scope scope);

/* A barrier that is for only some of the block. */
void order_reach_barrier(block_order *order, unsigned barrier, unsigned warp);
void order_leave_barrier(block_order *order, unsigned barrier, unsigned warp, uint32_t lanes);

/* A thread reads, or writes, a flag or a lock at the host's pointer. */
void order_acquire(block_order *order, unsigned thread, const void *host, order_scope scope);
void order_release(block_order *order, unsigned thread, const void *host, order_scope scope);

/* NULL unless something has been released there. All zeros until that was a lock. */
lock_hold *order_last_hold(block_order *order, const void *host, order_scope scope);

/* Whether two threads of one group are in different blocks. */
static inline bool order_are_far(const block_order *order, unsigned a, unsigned b)
{
    return a / order->block_threads != b / order->block_threads;
}

static inline bool order_has_fenced(const block_order *order, unsigned thread)
{
    return order->all.fenced[SCOPE_BLOCK] || order->each[thread].fenced[SCOPE_BLOCK];
}

/* Whether what a thread of any block did at that time comes before what `next` does now: by
 * barriers and warp syncs, and by flags and locks. */
bool order_by_syncs(const block_order *order, uint32_t block, unsigned thread, uint32_t time,
                    unsigned next);
bool order_by_signals(const block_order *order, uint32_t block, unsigned thread, uint32_t time,
                      unsigned next);

#endif
