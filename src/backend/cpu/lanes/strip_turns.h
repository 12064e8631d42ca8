/* The turns of a strip (backend/cpu/strip.h), which are the active lanes of a batch of its own. */
#ifndef CPU_LANES_STRIP_TURNS_H
#define CPU_LANES_STRIP_TURNS_H

#include "backend/cpu/lanes/view.h"
#include "backend/cpu/run/thin_loop.h"

INLINE uint32_t turns_of(const strip_run *strip)
{
    return strip->turns.bounds.end;
}

/* The mask is made in vectors, since that is how it is read. */
INLINE void set_turns(strip_run *strip, uint32_t count)
{
    const u32 whole = count / CHUNK_LANES, rest = (1U << count % CHUNK_LANES) - 1;
    batch *turns = &strip->turns;
    EACH_PIECE (i) {
        mask_piece chunks;
        for (u32 width = sizeof chunks / sizeof(u32), j = 0; j < width; j++)
            chunks[j] = i * width + j;
        PIECE(turns->active, i) =
            (mask_piece)(chunks < whole) | ((mask_piece)(chunks == whole) & rest);
    }
    strip->layout.chunks = whole + (rest != 0);
    turns->active_chunks = (1U << strip->layout.chunks) - 1;
    turns->bounds.width[0] = count - 1;
    turns->bounds.end = count;
}

/* Those in which an access or a link applies. */
INLINE lane_mask guarded_turns(const batch *turns, const cpu_op *op, bool invert)
{
    if (!op->from_kinds[2])
        return turns->active;
    const lane_mask *guard = &batch_source(turns, op, 2)->bits;
    return invert ? mask_without(turns->active, *guard) : mask_and(turns->active, *guard);
}

INLINE cpu_register *result_of(const batch *turns, const cpu_op *op)
{
    return (cpu_register *)(turns->sources[0] + op->to);
}

#endif
