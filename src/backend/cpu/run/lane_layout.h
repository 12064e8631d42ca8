/* How a launch's threads are laid on lanes.
 *
 * The interpreter runs up to 512 threads at once, as the lanes of a *batch*. A *block group* is the
 * unit that a worker takes on, with its shared memory and barriers: one large block cut into
 * several batches, or several small blocks in one batch.
 *
 *     block (32, 32, 1)    one block in two batches of 32 x 16 threads
 *     block (8, 4, 1)      up to 16 blocks in one batch of 8 x 4 x 16 lanes
 *
 * A wider batch spreads each op's fixed cost over more threads. But two kinds of program are
 * *narrow*, with at most 256 lanes. One shows the order of its threads, as a sum by atomicAdd does
 * in its last bits; such ops go thread by thread, and would gain little. The other has barriers,
 * and so usually tests such as `threadIdx.x < step`, whose lanes are a small box only while a batch
 * holds one block.
 *
 * Wherever it can be, a batch is a box. Its axes are those of threadIdx that vary within it, from
 * the fastest, and then the block's place in its group. threadIdx and blockIdx are then linear in a
 * lane's coordinates, and so is most index arithmetic, which lanes/linear.h makes use of. */
#ifndef CPU_RUN_LANE_LAYOUT_H
#define CPU_RUN_LANE_LAYOUT_H

#include "backend/backend.h"
#include "backend/cpu/program.h"

#define BOX_AXES 3
#define NO_AXIS BOX_AXES /* its coordinate is 0 in every lane */
#define GROUP_BATCHES 8

/* A box around some lanes. Its own lanes are consecutive. */
typedef struct lane_bounds {
    uint32_t low[BOX_AXES], width[BOX_AXES]; /* width is the highest coordinate less the lowest */
    uint32_t begin, end;
} lane_bounds;

typedef struct lane_layout {
    _Alignas(64) uint32_t coordinates[BOX_AXES + 1][BATCH_LANES];
    uint32_t in_warp[BATCH_LANES]; /* each lane's %laneid, in a program that sees warps */
    uint32_t extents[BOX_AXES], strides[BOX_AXES]; /* of a full batch, in lanes */
    unsigned axis_count;
    uint32_t lanes, chunks; /* in a full batch */
    lane_bounds whole;

    uint32_t block[3], grid[3];
    uint32_t threads;        /* in a block */
    bool boxed;              /* otherwise the box is a plain row, and threadIdx is not linear */
    unsigned thread_axes[3]; /* the axis that each of threadIdx's parts runs along */
    unsigned block_axis;     /* and the one that counts blocks */
    uint32_t group_blocks;   /* in each block group */
    uint32_t block_part;     /* they are neighbours in this part of blockIdx */

    uint32_t group_batches, group_grid[3];
    uint64_t group_count;
    uint32_t shared_stride; /* bytes for each block */
} lane_layout;

/* Under a watch, batches are narrow and no warp is split. */
void layout_plan(const cpu_program *program, const backend_launch *launch, int workers,
                 bool is_watched, bool may_group, lane_layout *layout);

/* threadIdx of the thread with this number in its block. */
static inline cupola_dim3 layout_thread(const lane_layout *layout, uint32_t thread)
{
    uint32_t row = thread / layout->block[0];
    return (cupola_dim3){thread % layout->block[0], row % layout->block[1], row / layout->block[1]};
}

/* blockIdx of a thread, which is numbered within its block group. */
static inline cupola_dim3 layout_block(const lane_layout *layout, uint32_t group, uint32_t thread)
{
    const uint32_t *groups = layout->group_grid, row = group / groups[0];
    uint32_t block[3] = {group % groups[0], row % groups[1], row / groups[1]};
    block[layout->block_part] =
        block[layout->block_part] * layout->group_blocks + thread / layout->threads;
    return (cupola_dim3){block[0], block[1], block[2]};
}

#endif
