/* The *watch* over a launch, which finds the mistakes that stay in bounds. These are the calls that
 * the interpreter makes, when a job, a block group or a batch has a `watch`. Loads, stores, atomics
 * and fences need none, since the job then runs a table of lane code that looks at each first.
 *
 * A watch takes a block group for one block, and numbers its threads together. So blocks share a
 * group only if nothing can order their threads or set them apart: see watch_allows_groups. */
#ifndef CPU_CHECK_WATCH_H
#define CPU_CHECK_WATCH_H

#include "backend/cpu/run/access.h"
#include "backend/cpu/run/block_group.h"

/* Gives the job a watch if it should have one, and may change its `code` and `workers`. */
MUST_USE cupola_status watch_begin(grid_job *job, cpu_kernel *kernel);

/* Whether small blocks may share a batch, as they always may with no watch. */
bool watch_allows_groups(const grid_job *job);

/* Once the workers have left. It compares what the launch touched with other streams' work. */
MUST_USE cupola_status watch_end(grid_job *job);

/* Sets the `watch` of the group and of its batches. False when memory runs out. */
bool watch_add_group(block_group *group, const grid_worker *worker);
void watch_destroy_group(block_group *group);
void watch_start_block(block_group *group);

/* The threads start a kernel or a call. */
void watch_enter_frame(batch *work, const frame *entered, lane_mask lanes);

/* The threads pass a WARP_SYNC of the running frame. */
void watch_sync_warps(batch *work, const cpu_op *op, lane_mask lanes);

/* Part of this lane's mask will never come to the WARP_SYNC, at which the lanes in `came` wait. */
void watch_abandon_warp_sync(batch *work, const cpu_op *op, unsigned lane, uint32_t came);

/* A shuffle reads from a lane of its mask that has exited, or never existed. */
void watch_shuffle_from_absent(batch *work, const cpu_op *op, unsigned lane, unsigned source);

void watch_reach_barrier(batch *work, const cpu_op *op, lane_mask lanes, unsigned number);

/* The threads go on from a barrier that was not for the whole block. */
void watch_leave_barrier(batch *work, lane_mask lanes, unsigned number);

/* The whole block passes a barrier, or has ended. False if that has ended the launch. */
bool watch_sync_block(block_group *group);

/* A form is about to make an access at a generic address. */
void watch_form_access(const accessor *through, unsigned lane, uint64_t address);

/* The thread has made a cp.async to that address, which lies at the host's pointer. */
void watch_start_copy(batch *work, unsigned lane, uint64_t address, const uint8_t *host,
                      unsigned size);
void watch_commit_copies(batch *work, unsigned lane);

/* It waits for all but so many of its newest committed groups, or with -1 for every copy. */
void watch_await_copies(batch *work, const cpu_op *op, unsigned lane, int64_t groups_left);

/* The thread uses a variable in a register that nothing wrote (lower/unset.c). */
void watch_unset_variable(batch *work, const cpu_op *op, unsigned lane);

/* The active thread has new memory from malloc. */
void watch_allocation(batch *work, const uint8_t *host, size_t size);

#endif
