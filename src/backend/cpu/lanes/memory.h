/* Loads and stores for all the active lanes, by the quickest of three ways that applies.
 *
 * 1. A linear address, as in `a[i]`, is checked once, at its lowest and highest lanes. The memory
 *    under the batch, a *sweep*, is then moved row by row.
 * 2. Other addresses, as in `a[index[i]]`, go lane by lane, down a list of the active lanes.
 *    Each is checked against the window (the allocation) of the first.
 * 3. One that fails that goes through run/access.c, which also reports faults. */
#ifndef CPU_LANES_MEMORY_H
#define CPU_LANES_MEMORY_H

#include "backend/cpu/lanes/view.h"
#include "backend/cpu/run/access.h"

#define ROW_PIECE 16
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `i` is a name that is being declared */
#define IN_PIECE(i) INDEPENDENT KEEP_ROLLED for (size_t i = 0; i < ROW_PIECE; i++)

#define VECTOR_STEP 16 /* from one thread's float4 or double2 to the next */
#define CACHE_LINE 64
#define PREFETCH_BYTES 256

/* The host memory under the active box: rows of lanes, with strides in bytes. */
typedef struct sweep {
    uint8_t *first;
    s64 steps[BOX_AXES + 1];
    size_t length, rows, planes;
} sweep;

INLINE void shape_sweep(const lane_bounds *bounds, sweep *area)
{
    area->length = bounds->width[0] + 1;
    area->rows = bounds->width[1] + 1;
    area->planes = bounds->width[2] + 1;
    if (area->steps[2] == area->steps[1] * (s64)area->rows) {
        area->rows *= area->planes;
        area->planes = 1;
    }
    if (area->steps[1] == area->steps[0] * (s64)area->length) {
        area->length *= area->rows;
        area->rows = 1;
    }
}

/* What the next block will want. The processor's own prefetcher looks less far ahead, and cannot
 * track all the rows of a tile. Unrolled, this loop makes saxpy take twice as long on Zen 5. */
INLINE void prefetch_rows(const sweep *area)
{
    size_t bytes = area->length * (size_t)area->steps[0];
    if (area->steps[2] == (s64)bytes) /* blocks side by side */
        bytes *= area->planes;
    uintptr_t ahead = (uintptr_t)area->first + larger(bytes, PREFETCH_BYTES);
    for (size_t y = 0; y < area->rows; y++, ahead += (uintptr_t)area->steps[1])
        KEEP_ROLLED for (size_t at = 0; at < bytes; at += CACHE_LINE)
            __builtin_prefetch((const void *)(ahead + at));
}

INLINE bool find_sweep(const batch *work, const cpu_op *op, bool writes, sweep *area)
{
    const cpu_register *address = batch_source(work, op, 0);
    const lane_bounds *bounds = &work->bounds;
    value_range range;
    if (address->shape == SHAPE_VARYING ||
        !linear_range(work, address, op->from_kinds[0] == REGISTER_64, false, &range))
        return false;
    u64 first = (u64)range.first + (u64)op->offset;
    window memory = window_find(work, op->space, first);
    u64 shift = (u64)op->offset - memory.start;
    u64 low_bits = first | (u64)(range.steps[0] | range.steps[1] | range.steps[2]);
    if (!fits_within((u64)range.low + shift, (u64)(range.high - range.low) + op->span,
                     memory.size) ||
        (low_bits & (op->span - 1U)) || (writes && memory.state != REGION_WRITABLE) ||
        (memory.space == FAULT_LOCAL && range.low != range.high))
        return false;
    area->first =
        memory.host + window_place(work, &memory, first - memory.start + op->part, bounds->begin);
    for (unsigned axis = 0; axis < BOX_AXES; axis++) {
        s64 step = range.steps[axis];
        if (memory.space == FAULT_LOCAL && bounds->width[axis])
            step = (s64)work->layout->strides[axis] * LOCAL_GRAIN;
        if (memory.space == FAULT_SHARED && axis == work->layout->block_axis && bounds->width[axis])
            step += work->layout->shared_stride;
        area->steps[axis] = step;
    }
    shape_sweep(bounds, area);
    if (memory.space == FAULT_GLOBAL && !op->part && area->steps[0] == op->span)
        prefetch_rows(area);
    return true;
}

/* `step` is `size`, or 0. */
INLINE void load_piece(uint8_t *out, const uint8_t *from, s64 step, size_t at, unsigned size)
{
    const uint8_t *piece = from + (s64)at * step;
    u64 same = read_bytes(piece, size);
    IN_PIECE (i)
        lane_set(out, at + i, size == 8, step ? read_bytes(piece + i * size, size) : same);
}

INLINE void load_row(uint8_t *out, const uint8_t *from, s64 step, size_t length, unsigned size)
{
    const bool wide = size == 8;
    if ((step != size && step) || length < ROW_PIECE) {
        INDEPENDENT UNROLLED for (size_t at = 0; at < length; at++)
            lane_set(out, at, wide, read_bytes(from + (s64)at * step, size));
        return;
    }
    UNROLLED for (size_t at = 0; at < length - ROW_PIECE; at += ROW_PIECE)
        load_piece(out, from, step, at, size);
    load_piece(out, from, step, length - ROW_PIECE, size); /* it may overlap the one before */
}

INLINE void load_rows(uint8_t *out, sweep area, s64 step, size_t length, unsigned size)
{
    for (size_t z = 0; z < area.planes; z++) {
        const uint8_t *plane = area.first + (s64)z * area.steps[2];
        for (size_t y = 0; y < area.rows; y++, out += length * (size == 8 ? 8 : 4))
            load_row(out, plane + (s64)y * area.steps[1], step, length, size);
    }
}

/* The common steps and lengths become constants, which leaves a few moves for each row. */
INLINE void load_sweep(const batch *work, const sweep *area, cpu_register *to, unsigned size)
{
    s64 step = area->steps[0];
    if (!(step | area->steps[1] | area->steps[2])) {
        register_set_uniform(to, read_bytes(area->first, size));
        return;
    }
    uint8_t *out = (uint8_t *)register_lanes(to) + work->bounds.begin * (size == 8 ? 8 : 4);
    if (step == size && area->length == 16)
        load_rows(out, *area, size, 16, size);
    else if (step == size && area->length == 32)
        load_rows(out, *area, size, 32, size);
    else if (step == size)
        load_rows(out, *area, size, area->length, size);
    else if (!step && area->length == 16)
        load_rows(out, *area, 0, 16, size);
    else if (!step)
        load_rows(out, *area, 0, area->length, size);
    else if (step == VECTOR_STEP && size >= 4)
        load_rows(out, *area, VECTOR_STEP, area->length, size);
    else
        load_rows(out, *area, step, area->length, size);
    register_set_varying(to);
}

/* The lanes in `bits` of up to ROW_PIECE, to elements that are `step` bytes apart. */
INLINE void store_spaced_piece(uint8_t *to, s64 step, const uint8_t *values, u32 bits,
                               unsigned size)
{
#ifdef __AVX512DQ__
    if (step == VECTOR_STEP && size >= 4) {
        const __m512i order =
            size == 4 ? _mm512_set_epi32(3, 3, 3, 3, 2, 2, 2, 2, 1, 1, 1, 1, 0, 0, 0, 0)
                      : _mm512_set_epi32(7, 6, 7, 6, 5, 4, 5, 4, 3, 2, 3, 2, 1, 0, 1, 0);
        u64 words = _pdep_u64(bits, 0x1111111111111111) * (size == 4 ? 1 : 3);
        for (; words; words >>= 16, to += 4 * VECTOR_STEP, values += 4 * size)
            _mm512_mask_storeu_epi32(to, (__mmask16)words,
                                     _mm512_permutexvar_epi32(order, _mm512_loadu_si512(values)));
        return;
    }
#endif
    if (bits == UINT16_MAX) {
        UNROLLED for (s64 i = 0; i < ROW_PIECE; i++)
            write_bytes(to + i * step, size, lane_get(values, (size_t)i, size == 8));
        return;
    }
    for (; bits; bits &= bits - 1) {
        s64 i = __builtin_ctz(bits);
        write_bytes(to + i * step, size, lane_get(values, (size_t)i, size == 8));
    }
}

/* The same to adjacent elements. A compiler would branch on the
 * bits, which follow the data and so cannot be predicted. */
INLINE void store_piece(uint8_t *to, const uint8_t *values, u32 bits, unsigned size)
{
#ifdef __AVX512DQ__
    if (size == 8) {
        _mm512_mask_storeu_epi64(to, (__mmask8)bits, _mm512_loadu_si512(values));
        _mm512_mask_storeu_epi64(to + 64, (__mmask8)(bits >> 8), _mm512_loadu_si512(values + 64));
    } else if (size == 4) {
        _mm512_mask_storeu_epi32(to, (__mmask16)bits, _mm512_loadu_si512(values));
    } else if (size == 2) {
        _mm256_mask_storeu_epi16(to, (__mmask16)bits,
                                 _mm512_cvtepi32_epi16(_mm512_loadu_si512(values)));
    } else {
        _mm_mask_storeu_epi8(to, (__mmask16)bits, _mm512_cvtepi32_epi8(_mm512_loadu_si512(values)));
    }
#else
    if (bits == UINT16_MAX) {
        IN_PIECE (i)
            write_bytes(to + i * size, size, lane_get(values, i, size == 8));
        return;
    }
    store_spaced_piece(to, size, values, bits, size);
#endif
}

/* `bits` has a byte for every eight lanes, and room to read past the last. */
INLINE void store_row(uint8_t *row, s64 step, lane_view values, const uint8_t *bits, size_t lane,
                      size_t length, unsigned size)
{
    if (step == size && !((lane | length) % ROW_PIECE)) {
        UNROLLED for (size_t at = 0; at < length; at += ROW_PIECE, lane += ROW_PIECE)
            store_piece(row + at * size, view_from(values, lane),
                        ((const uint16_t *)bits)[lane / ROW_PIECE], size);
        return;
    }
    for (size_t at = 0; at < length; at += ROW_PIECE, lane += ROW_PIECE) {
        u32 active;
        memcpy(&active, bits + lane / 8, sizeof active);
        active = active >> lane % 8 & ((1U << smaller(ROW_PIECE, length - at)) - 1);
        const void *piece = view_from(values, lane);
        if (step == size)
            store_piece(row + at * size, piece, active, size);
        else
            store_spaced_piece(row + (s64)at * step, step, piece, active, size);
    }
}

INLINE void store_rows(const batch *work, sweep area, lane_view values, s64 step, size_t length,
                       unsigned size)
{
    const uint8_t *bits = (const uint8_t *)work + offsetof(batch, active);
    size_t lane = work->bounds.begin;
    for (size_t z = 0; z < area.planes; z++) {
        uint8_t *row = area.first + (s64)z * area.steps[2];
        for (size_t y = 0; y < area.rows; y++, lane += length)
            store_row(row + (s64)y * area.steps[1], step, values, bits, lane, length, size);
    }
}

INLINE void store_sweep(const batch *work, const sweep *area, lane_view values, unsigned size)
{
    if (area->steps[0] != size)
        store_rows(work, *area, values, area->steps[0], area->length, size);
    else if (area->length == 16)
        store_rows(work, *area, values, size, 16, size);
    else if (area->length == 32)
        store_rows(work, *area, values, size, 32, size);
    else
        store_rows(work, *area, values, size, area->length, size);
}

/* Keeps the list until the active lanes change. */
static void list_lanes(batch *work)
{
    uint16_t *next = work->listed;
#ifdef __AVX512DQ__
    const __m512i piece = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    EACH_CHUNK (first, work) {
        for (unsigned at = 0; at < CHUNK_LANES; at += 16) {
            __mmask16 bits = (__mmask16)(work->active.chunks[first / CHUNK_LANES] >> at);
            __m512i lanes = _mm512_add_epi32(piece, _mm512_set1_epi32((int)(first + at)));
            _mm256_storeu_si256((__m256i *)next, _mm512_cvtepi32_epi16(_mm512_mask_compress_epi32(
                                                     lanes, bits, lanes)));
            next += __builtin_popcount(bits);
        }
    }
#else
    for (unsigned word = 0; word < MASK_WORDS; word++)
        for (u64 bits = work->active.words[word]; bits; bits &= bits - 1)
            *next++ = (uint16_t)(64 * word + (unsigned)__builtin_ctzll(bits));
#endif
    work->listed_count = (uint32_t)(next - work->listed);
}

/* `values` is a store's source. For a load, `out` gets the lanes. Gives the first of the list whose
 * address is not within the window, or `end`. */
INLINE const uint16_t *move_lanes(const batch *work, const cpu_op *op, const window *memory,
                                  const uint16_t *next, const uint16_t *end, void *out,
                                  lane_view values, unsigned size, bool wide, fault_space space)
{
    const quick_window quick = quick_window_of(memory, op);
    const lane_view addresses = view_of(work, batch_source(work, op, 0), wide);
    const lane_layout *layout = work->layout;
    const u32 *blocks = layout->coordinates[layout->block_axis];
    const u64 stride = layout->shared_stride, lanes = layout->chunks * CHUNK_LANES, part = op->part;
    UNROLLED for (; next < end; next++)
    {
        size_t lane = *next;
        u64 offset = lane_get(addresses.lanes, lane & addresses.reach, wide) - quick.start;
        offset = wide ? offset : (u32)offset;
        if (!quick_window_holds(&quick, offset))
            break;
        uint8_t *place =
            space == FAULT_LOCAL
                ? memory->host + ((offset + part) & -(u64)LOCAL_GRAIN) * lanes +
                      lane * LOCAL_GRAIN + (offset + part) % LOCAL_GRAIN
                : quick.host + offset + (space == FAULT_SHARED ? blocks[lane] * stride : 0);
        if (out)
            lane_set(out, lane, size == 8, read_bytes(place, size));
        else
            write_bytes(place, size, lane_get(values.lanes, lane & values.reach, size == 8));
    }
    return next;
}

/* Threads that walk along neighbouring rows, as in a sparse matrix, will want all that lies between
 * the first and the last. It comes sooner in order than as each of them misses the cache. */
static void prefetch_between(const batch *work, const cpu_op *op, const window *memory)
{
    u64 *mark = &work->worker->prefetched[region_of(memory->start) % PREFETCH_MARKS];
    u64 at = larger(*mark, access_address(work, op, work->first_lane));
    const u64 end = access_address(work, op, work->listed[work->listed_count - 1]);
    if (end - at > PREFETCH_BYTES * work->listed_count)
        return;
    KEEP_ROLLED for (*mark = end; at < end; at += CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)memory->host + at - memory->start));
}

INLINE void move_each(batch *work, const cpu_op *op, void *out, lane_view values, unsigned size)
{
    window memory = window_find(work, op->space, access_address(work, op, work->first_lane));
    memory.size = out || memory.state == REGION_WRITABLE ? memory.size : 0;
    if (memory.space == FAULT_GLOBAL)
        prefetch_between(work, op, &memory);
    const bool wide = op->from_kinds[0] == REGISTER_64;
    accessor through = accessor_for(work, op, out ? FAULT_READ : FAULT_WRITE);
    for (const uint16_t *next = work->listed, *end = next + work->listed_count; next < end;
         next++) {
#define MOVE_LANES(wide, space) \
    move_lanes(work, op, &memory, next, end, out, values, size, wide, space)
        next = memory.space == FAULT_LOCAL    ? MOVE_LANES(wide, FAULT_LOCAL)
               : memory.space != FAULT_SHARED ? MOVE_LANES(true, FAULT_GLOBAL)
               : wide                         ? MOVE_LANES(true, FAULT_SHARED)
                                              : MOVE_LANES(false, FAULT_SHARED);
#undef MOVE_LANES
        if (next == end)
            return;
        uint8_t *place = access_resolve(&through, *next, access_address(work, op, *next));
        if (out)
            lane_set(out, *next, size == 8, place ? read_bytes(place, size) : 0);
        else if (place)
            write_bytes(place, size, batch_value(work, op, 1, *next));
    }
}

/* What was there may be subnormal as a float, which would slow the ops that follow. */
INLINE void clear_inactive(const batch *work, void *lanes, bool wide)
{
    EACH_CHUNK (first, work) {
        u32 bits = work->active.chunks[first / CHUNK_LANES];
        IN_CHUNK (i) {
            if (wide)
                ((u64 *)lanes)[first + i] &= bits & lane_bit[i] ? UINT64_MAX : 0;
            else
                ((u32 *)lanes)[first + i] &= bits & lane_bit[i] ? UINT32_MAX : 0;
        }
    }
}

INLINE void load(batch *work, const cpu_op *op, cpu_register *to, unsigned size)
{
    sweep area;
    if (find_sweep(work, op, false, &area)) {
        load_sweep(work, &area, to, size);
        return;
    }
    if (!work->listed_count)
        list_lanes(work);
    view_of(work, batch_source(work, op, 0), op->from_kinds[0] == REGISTER_64);
    if (work->listed_count < CHUNK_LANES * (u32)__builtin_popcount(work->active_chunks))
        clear_inactive(work, register_lanes(to), size == 8);
    move_each(work, op, register_lanes(to), (lane_view){0}, size);
    register_set_varying(to);
}

INLINE void store(batch *work, const cpu_op *op, unsigned size)
{
    lane_view values = view_of(work, batch_source(work, op, 1), size == 8);
    sweep area;
    if (find_sweep(work, op, true, &area)) {
        store_sweep(work, &area, values, size);
        return;
    }
    if (!work->listed_count)
        list_lanes(work);
    move_each(work, op, NULL, values, size);
}

#define ACCESSES(bits)                                                            \
    static void run_LOAD_##bits(batch *work, const cpu_op *op, cpu_register *to)  \
    {                                                                             \
        load(work, op, to, (bits) / 8);                                           \
    }                                                                             \
    static void run_STORE_##bits(batch *work, const cpu_op *op, cpu_register *to) \
    {                                                                             \
        (void)to;                                                                 \
        store(work, op, (bits) / 8);                                              \
    }
ACCESSES(8)
ACCESSES(16)
ACCESSES(32)
ACCESSES(64)

#endif
