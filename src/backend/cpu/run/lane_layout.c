/* Chooses the box of lanes, and the block groups, for a launch (lane_layout.h). */
#include "backend/cpu/run/lane_layout.h"

#include "base/numbers.h"

#include <string.h>

#define GROUP_SHARED_MOST (64 * KIB)

static unsigned add_axis(lane_layout *layout, uint32_t extent)
{
    if (extent == 1)
        return NO_AXIS;
    layout->extents[layout->axis_count] = extent;
    layout->lanes *= extent;
    return layout->axis_count++;
}

/* As many blocks as fit, but not so many that a worker would have none. */
static void group_small_blocks(uint32_t room, const backend_launch *launch, int workers,
                               lane_layout *layout)
{
    for (unsigned part = 0; part < 3; part++)
        layout->thread_axes[part] = add_axis(layout, layout->block[part]);
    if (room < 2 * layout->threads || launch->grouping.is_cooperative ||
        layout->axis_count == BOX_AXES)
        return;
    const uint32_t *grid = layout->grid;
    uint64_t blocks = room / layout->threads;
    blocks = smaller(blocks, divide_up((uint64_t)grid[0] * grid[1] * grid[2], (uint64_t)workers));
    blocks = smaller(blocks, larger(1, GROUP_SHARED_MOST / larger(1, layout->shared_stride)));
    for (unsigned part = 1; part < 3; part++)
        if (grid[layout->block_part] < blocks && grid[part] > grid[layout->block_part])
            layout->block_part = part;
    layout->group_blocks = (uint32_t)smaller(blocks, grid[layout->block_part]);
    layout->block_axis = add_axis(layout, layout->group_blocks);
}

/* Cuts a large block into boxes of whole rows or planes, where that leaves them well filled. */
static void split_block(uint32_t room, bool sees_warps, lane_layout *layout)
{
    const uint32_t *block = layout->block;
    uint32_t cut = 0, inner = 1;
    while (cut < 2 && inner * block[cut] <= room)
        inner *= block[cut++];
    bool is_last = inner * block[cut] == layout->threads;
    for (uint32_t take = room / inner; take * inner >= room / 2; take--) {
        if ((!is_last && block[cut] % take) || (sees_warps && take * inner % WARP_LANES))
            continue;
        for (unsigned part = 0; part <= cut; part++)
            layout->thread_axes[part] = add_axis(layout, part < cut ? block[part] : take);
        return;
    }
    layout->boxed = false;
    add_axis(layout, room);
}

static void fill_coordinates(lane_layout *layout)
{
    const size_t lanes = (size_t)layout->chunks * CHUNK_LANES;
    for (unsigned axis = 0; axis < layout->axis_count; axis++) {
        const size_t stride = layout->strides[axis], extent = layout->extents[axis];
        uint32_t *along = layout->coordinates[axis];
        for (size_t at = 0; stride == 1 && at < extent; at++)
            along[at] = (uint32_t)at;
        for (size_t at = 0; stride > 1 && at < extent; at++)
            for (size_t i = 0; i < stride; i++)
                along[at * stride + i] = (uint32_t)at;
        for (size_t done = stride * extent; done < lanes; done *= 2)
            memcpy(along + done, along, smaller(done, lanes - done) * sizeof *along);
    }
}

void layout_plan(const cpu_program *program, const backend_launch *launch, int workers,
                 bool is_watched, bool may_group, lane_layout *layout)
{
    const cupola_dim3 block = launch->block, grid = launch->grid;
    *layout = (lane_layout){
        .extents = {1, 1, 1},
        .lanes = 1,
        .block = {block.x, block.y, block.z},
        .grid = {grid.x, grid.y, grid.z},
        .threads = block.x * block.y * block.z,
        .boxed = true,
        .thread_axes = {NO_AXIS, NO_AXIS, NO_AXIS},
        .block_axis = NO_AXIS,
        .group_blocks = 1,
        .shared_stride = (uint32_t)round_up(program->static_shared + launch->shared, 64),
    };
    const uint32_t room = program->is_narrow || is_watched ? NARROW_LANES : BATCH_LANES;
    if (layout->threads <= room)
        group_small_blocks(may_group && !program->counts_barriers ? room : 0, launch, workers,
                           layout);
    else
        split_block(room, program->sees_warps || is_watched || launch->counts_lines, layout);
    layout->chunks = (uint32_t)divide_up(layout->lanes, CHUNK_LANES);
    layout->strides[0] = 1;
    for (unsigned axis = 1; axis < BOX_AXES; axis++)
        layout->strides[axis] = layout->strides[axis - 1] * layout->extents[axis - 1];
    fill_coordinates(layout);
    const uint32_t *blocks = layout->coordinates[layout->block_axis];
    for (unsigned lane = 0; program->sees_warps && lane < layout->chunks * CHUNK_LANES; lane++)
        layout->in_warp[lane] = (lane - blocks[lane] * layout->threads) % WARP_LANES;
    for (unsigned axis = 0; axis < BOX_AXES; axis++)
        layout->whole.width[axis] = layout->extents[axis] - 1;
    layout->whole.end = layout->lanes;

    uint32_t *groups = layout->group_grid;
    memcpy(groups, layout->grid, sizeof layout->grid);
    groups[layout->block_part] =
        (uint32_t)divide_up(groups[layout->block_part], layout->group_blocks);
    layout->group_count = (uint64_t)groups[0] * groups[1] * groups[2];
    layout->group_batches = (uint32_t)divide_up(layout->threads, layout->lanes);
}
