/* When a test fails, the twin stores the addresses and regions that it covered in a frame, and
 * calls the examiner with a row for each access. For each row, the examiner
 *
 *     finds the region in the table of allocations, if the pointer was loaded from memory;
 *     sets the access's bits in the mask, if it may be made;
 *     and otherwise writes a record in the device's log, and perhaps ends the thread.
 *
 * A read that starts in bounds is safe to make, being aligned. If it is a vector, it keeps the
 * parts that start in bounds.
 *
 * Thousands of threads may fail at once, so each first bids for a *claim* with an atomic maximum,
 * and writes only if it then finds its own bid there. A fatal fault takes the launch's claim, which
 * also tells the launch's other threads to stop. Any other takes its row's, for good. A thread may
 * win just before another outbids it, so each warp has a record of its own, and the host drops the
 * repeats. An exchange would settle a claim at once. But with any atomic that returns a value, or a
 * volatile load, the assembler takes a loop for a spin lock, and may leave its warp apart. */
#include "ptx/guard/examiner.h"

#include <inttypes.h>

#include "ptx/guard/writer.h"

/* Zeros from bad reads could keep a loop going for ever, so a thread is allowed only so many. */
#define MOST_STRAYS (1 << 20)

#define MOST_WARPS 64 /* of a multiprocessor */
#define LANE_BITS 5
/* Odd factors, which spread the records of one warp over the log. */
#define LAUNCH_SPREAD 10127
#define SITE_SPREAD 4099
#define FATAL_SPREAD 2053

#define LOAD_ROW(w, to, field) \
    guard_emit(w, "ld.global.nc.b32 $" to ", [$row+%zu];", offsetof(examiner_row, field))
#define LOAD_HEADER(w, to, field) \
    guard_emit(w, "ld.u64 $" to ", [$header+%zu];", offsetof(guard_header, field))
#define LOAD_REGION(w, to, field) \
    guard_emit(w, "ld.u64 $" to ", [$region+%zu];", offsetof(guard_region, field))
#define STORE_REGION(w, field) \
    guard_emit(w, "st.u64 [$region+%zu], $r_" #field ";", offsetof(guard_region, field))

static void test_flag(guard_writer *w, const char *to, unsigned flag)
{
    guard_emit(w, "and.b32 $m, $flags, %u;", flag);
    guard_emit(w, "setp.ne.u32 $%s, $m, 0;", to);
}

/* The twin may use a region for other pointers within it. So it gets only the pointer's own
 * allocation, and not the neighbour that a pointer at their seam may reach as well. A pointer to
 * other memory, such as another library's, gets the space between two allocations. */
static void narrow_and_remember(guard_writer *w)
{
    guard_emit(w, "setp.ge.u64 $p, $r_owner, %d;", GUARD_FIRST_ADDRESS);
    guard_emit(w, "setp.ge.and.u64 $ok|$near, $at, $r_owner, $p;");
    guard_emit(w, "selp.u64 $r_start, $r_owner, $r_start, $ok;");
    guard_emit(w, "selp.u64 $r_end, $r_owner, $r_end, $near;");
    guard_emit(w, "setp.eq.u64 $p, $r_owner, %d;", GUARD_NOBODY);
    guard_emit(w, "@$p max.u64 $r_start, $r_start, $low;");
    guard_emit(w, "@$p min.u64 $r_end, $r_end, $high;");
    guard_emit(w, "setp.lt.and.u64 $p, $r_start, $r_end, $p;");
    guard_emit(w, "or.pred $ok, $ok, $p;");
    LOAD_HEADER(w, "t", table);
    guard_place_answer(w, "%guard_at");
    guard_emit(w, "@$ok st.global.v2.u64 [$answer], {$r_start, $r_end};");
}

static void look_up(guard_writer *w)
{
    uint32_t known = ++w->labels;
    LOAD_REGION(w, "at", owner);
    guard_emit(w, "setp.ge.s64 $p, $at, 0;");
    guard_branch(w, "@$p", known);
    guard_emit(w, "and.b64 $at, $at, %" PRIu64 ";", ~GUARD_LOADED);
    LOAD_HEADER(w, "r_start", table);
    guard_emit(w, "ld.u32 $n, [$header+%zu];", offsetof(guard_header, table_count));
    guard_search_table(w);
    STORE_REGION(w, start);
    STORE_REGION(w, end);
    STORE_REGION(w, owner);
    narrow_and_remember(w);
    guard_place(w, known);
}

static void load_access(guard_writer *w)
{
    LOAD_ROW(w, "n", address);
    guard_emit(w, "mad.wide.u32 $t, $n, 1, $frame;");
    guard_emit(w, "ld.u64 $at, [$t];");
    LOAD_ROW(w, "n", offset);
    guard_emit(w, "mad.wide.s32 $at, $n, 1, $at;");
    guard_emit(w, "ld.global.nc.u32 $size, [$row+%zu];", offsetof(examiner_row, size));
    test_flag(w, "p", ROW_SIZE_IN_FRAME);
    guard_emit(w, "@$p ld.u64 $size, [$t+8];");
}

/* Sets $ok if the access is good, $starts if it is a read that starts in bounds, and $near if it
 * is a read that misses a real region only by a little. Leaves the bytes of the region from the
 * address on in $u. */
static void measure(guard_writer *w)
{
    LOAD_ROW(w, "m", misaligning_bits);
    guard_emit(w, "cvt.u32.u64 $n, $at;");
    guard_emit(w, "and.b32 $n, $n, $m;");
    test_flag(w, "reads", ROW_READS);
    LOAD_REGION(w, "t", owner);
    guard_emit(w, "setp.ne.or.u64 $ok, $t, %d, $reads;", GUARD_READ_ONLY);
    guard_emit(w, "setp.eq.and.u32 $ok, $n, 0, $ok;");
    guard_emit(w, "and.pred $near, $ok, $reads;");
    guard_emit(w, "setp.ge.and.u64 $near, $t, %d, $near;", GUARD_READ_ONLY);
    LOAD_REGION(w, "t", start);
    guard_emit(w, "sub.s64 $t, $at, $t;");
    guard_emit(w, "setp.ge.and.s64 $ok, $t, 0, $ok;");
    guard_emit(w, "setp.ge.and.s64 $near, $t, %d, $near;", -GUARD_NEAR_BYTES);
    LOAD_REGION(w, "u", end);
    guard_emit(w, "sub.s64 $u, $u, $at;");
    guard_emit(w, "setp.gt.and.s64 $starts, $u, 0, $ok;");
    guard_emit(w, "and.pred $starts, $starts, $reads;");
    guard_emit(w, "setp.ge.and.s64 $ok, $u, $size, $ok;");
    guard_emit(w, "setp.eq.or.u64 $ok, $size, 0, $ok;");
    test_flag(w, "made", ROW_MADE_IF_NEAR);
    guard_emit(w, "selp.u64 $t, $size, 0, $made;");
    guard_emit(w, "sub.s64 $t, $u, $t;");
    guard_emit(w, "setp.gt.and.s64 $near, $t, %d, $near;", -GUARD_NEAR_BYTES);
}

static void add_to_mask(guard_writer *w)
{
    guard_emit(w, "cvt.u32.u64 $n, $u;");
    guard_emit(w, "sub.u32 $n, $n, 1;");
    LOAD_ROW(w, "m", part_shift);
    guard_emit(w, "shr.u32 $n, $n, $m;");
    guard_emit(w, "shl.b32 $n, 2, $n;");
    guard_emit(w, "selp.u32 $n, $n, 1, $starts;");
    guard_emit(w, "selp.u32 $m, 2, 1, $near;");
    guard_emit(w, "selp.u32 $n, $m, $n, $made;");
    guard_emit(w, "selp.u32 $n, 0, $n, $ok;");
    guard_emit(w, "sub.u32 $n, $n, 1;");
    LOAD_ROW(w, "m", bits);
    guard_emit(w, "and.b32 $n, $n, $m;");
    LOAD_ROW(w, "m", first_bit);
    guard_emit(w, "shl.b32 $n, $n, $m;");
    guard_emit(w, "or.b32 $mask, $mask, $n;");
}

/* Branches to `lost` unless this thread is to write. Leaves its bid in $n. */
static void take_claim(guard_writer *w, uint32_t lost)
{
    LOAD_HEADER(w, "t", claim);
    LOAD_HEADER(w, "u", serial);
    guard_emit(w, "selp.u64 $t, $t, $row, $doomed;");
    guard_emit(w, "selp.u64 $u, $u, %d, $doomed;", GUARD_BIDS);
    guard_test_claim(w);
    guard_branch(w, "@$p", lost);
    guard_emit(w, "mov.u32 $n, %%smid;");
    guard_emit(w, "mov.u32 $m, %%warpid;");
    guard_emit(w, "mad.lo.u32 $n, $n, %d, $m;", MOST_WARPS);
    guard_emit(w, "mov.u32 $m, %%laneid;");
    guard_emit(w, "mad.lo.u32 $n, $n, %d, $m;", 1 << LANE_BITS);
    guard_emit(w, "mad.wide.u32 $u, $n, 1, $u;");
    guard_emit(w, "red.global.max.u64 [$t], $u;");
    guard_emit(w, "membar.gl;");
    guard_emit(w, "add.u64 $u, $u, 1;");
    guard_test_claim(w);
    guard_branch(w, "@$p", lost);
}

/* Puts the address of the warp's record in $t, and the thread's tag in $n. The launch's serial is
 * in $u, and the site in $z. A fatal fault has a place of its own, since other threads of the warp
 * may only just miss at the same site. */
static void find_record(guard_writer *w)
{
    guard_emit(w, "shr.u64 $t, $u, %d;", __builtin_ctz(GUARD_BIDS));
    guard_emit(w, "cvt.u32.u64 $m, $t;");
    guard_emit(w, "mad.lo.u32 $m, $z, %d, $m;", SITE_SPREAD);
    guard_emit(w, "@$doomed add.u32 $m, $m, %d;", FATAL_SPREAD);
    guard_emit(w, "mad.lo.u32 $n, $m, %d, $n;", LAUNCH_SPREAD << LANE_BITS);
    guard_emit(w, "bfe.u32 $m, $n, %d, %d;", LANE_BITS, __builtin_ctz(GUARD_LOG_SIZE));
    guard_emit(w, "or.b32 $n, $n, %u;", 1U << 31);
    LOAD_HEADER(w, "t", log);
    guard_emit(w, "mad.wide.u32 $t, $m, %zu, $t;", sizeof(guard_record));
}

/* The record is at $t, and its tag is in $n. */
static void store_piece(guard_writer *w, guard_piece_name piece)
{
    guard_emit(w, "st.global.v4.u32 [$t+%zu], {$x, $y, $z, $n};", piece * sizeof(guard_piece));
}

static void store_copy(guard_writer *w, guard_piece_name piece, const char *base, size_t offset)
{
    guard_emit(w, "ld.v2.u32 {$x, $y}, [$%s+%zu];", base, offset);
    store_piece(w, piece);
}

static void store_index(guard_writer *w, guard_piece_name piece, const char *special)
{
    for (const char *axis = "xyz"; *axis; axis++)
        guard_emit(w, "mov.u32 $%c, %%%s.%c;", *axis, special, *axis);
    store_piece(w, piece);
}

static void write_record(guard_writer *w)
{
    LOAD_HEADER(w, "u", serial);
    LOAD_ROW(w, "z", site);
    find_record(w);
    guard_emit(w, "mov.b64 {$x, $y}, $at;");
    store_piece(w, GUARD_PIECE_ADDRESS);
    guard_emit(w, "selp.u32 $z, 1, 0, $doomed;");
    store_copy(w, GUARD_PIECE_SERIAL, "header", offsetof(guard_header, serial));
    store_copy(w, GUARD_PIECE_START, "region", offsetof(guard_region, start));
    store_copy(w, GUARD_PIECE_END, "region", offsetof(guard_region, end));
    store_copy(w, GUARD_PIECE_OWNER, "region", offsetof(guard_region, owner));
    store_index(w, GUARD_PIECE_THREAD, "tid");
    store_index(w, GUARD_PIECE_BLOCK, "ctaid");
    guard_emit(w, "membar.sys;");
    LOAD_HEADER(w, "t", log);
    guard_emit(w, "st.global.u32 [$t+%zu], $n;", offsetof(guard_log, has_news));
}

static void handle_fault(guard_writer *w)
{
    uint32_t recorded = ++w->labels;
    test_flag(w, "p", ROW_TOLERATES);
    guard_emit(w, "or.pred $p, $p, $near;");
    guard_emit(w, "add.u32 $strays, $strays, 1;");
    guard_emit(w, "setp.gt.or.u32 $doomed, $strays, %d, !$p;", MOST_STRAYS);
    take_claim(w, recorded);
    write_record(w);
    guard_place(w, recorded);
    test_flag(w, "p", ROW_TRAPS);
    guard_emit(w, "setp.gt.and.u32 $p, $strays, %d, $p;", MOST_STRAYS);
    guard_emit(w, "@$p trap;");
    test_flag(w, "p", ROW_ENDS);
    guard_emit(w, "and.pred $p, $p, $doomed;");
    guard_emit(w, "setp.gt.or.u32 $p, $strays, %d, $p;", MOST_STRAYS);
    guard_emit(w, "@$p exit;");
}

static void examine_row(guard_writer *w, bool looks_up)
{
    uint32_t good = ++w->labels;
    LOAD_ROW(w, "flags", flags);
    LOAD_ROW(w, "n", region);
    test_flag(w, "p", ROW_REGION_IN_HEADER);
    guard_emit(w, "selp.u64 $region, $header, $frame, $p;");
    guard_emit(w, "mad.wide.u32 $region, $n, 1, $region;");
    if (looks_up)
        look_up(w);
    load_access(w);
    measure(w);
    add_to_mask(w);
    test_flag(w, "p", ROW_FAILS);
    guard_emit(w, "@$p mov.pred $ok, 0;");
    guard_branch(w, "@$ok", good);
    handle_fault(w);
    guard_place(w, good);
}

void guard_declare_examiner(text *out)
{
    text_add(out, ".func (.param .b64 verdict) " GUARD_EXAMINE
                  "(.param .b64 header, .param .b64 frame, .param .b64 row, .param .b32 strays)");
}

void guard_examine_in_place(guard_writer *w, bool looks_up)
{
    uint32_t again = ++w->labels;
    guard_emit(w, "{ .reg .pred $p, $ok, $reads, $made, $starts, $near, $doomed;");
    guard_emit(w, ".reg .b32 $n, $m, $x, $y, $z, $flags;");
    guard_emit(w, ".reg .b64 $t, $u, $v, $at, $size, $region, $r_start, $r_end, $r_owner;");
    guard_emit(w, ".reg .b64 $low, $high, $answer;");
    guard_emit(w, "mov.u32 $mask, 0;");
    guard_place(w, again);
    guard_emit(w, ".pragma \"nounroll\";");
    examine_row(w, looks_up);
    guard_emit(w, "add.u64 $row, $row, %zu;", sizeof(examiner_row));
    test_flag(w, "p", ROW_IS_LAST);
    guard_branch(w, "@!$p", again);
    guard_emit(w, "}");
}

void guard_write_examiner(text *out, bool looks_up)
{
    guard_writer writer = {.out = out}, *w = &writer;
    text_add(out, "\n{\n");
    guard_emit(w, ".reg .b32 $mask, $strays;");
    guard_emit(w, ".reg .b64 $header, $frame, $row;");
    guard_emit(w, "ld.param.u64 $header, [header];");
    guard_emit(w, "ld.param.u64 $frame, [frame];");
    guard_emit(w, "ld.param.u64 $row, [row];");
    guard_emit(w, "ld.param.u32 $strays, [strays];");
    guard_examine_in_place(w, looks_up);
    guard_emit(w, "mov.b64 $row, {$mask, $strays};");
    guard_emit(w, "st.param.b64 [verdict], $row;");
    guard_emit(w, "ret;");
    text_add(out, "}\n");
}
