/* The code with which a twin finds a pointer in a guard_table: among its recent answers, or else by
 * a binary search. The search is written out in place. The examiner would take several times as
 * long, and make the kernel keep its registers across a call. */
#include "ptx/guard/writer.h"

/* The rows of a matrix are evenly spaced, and so all differ modulo a prime, if there are no more of
 * them than that. Multiplying by its reciprocal spreads them in nearly the same way. */
#define HASH_PRIME 16381
#define HASH_SHIFT 8

_Static_assert(HASH_PRIME <= GUARD_RECENT_POINTERS, "each remainder has a place of its own");

void guard_search_table(guard_writer *w)
{
    uint32_t next_table = ++w->labels, again = ++w->labels;
    guard_emit(w, "mov.u64 $low, 0;");
    guard_emit(w, "mov.u64 $high, -1;");
    guard_place(w, next_table);
    guard_emit(w, "add.u64 $v, $r_start, %zu;", offsetof(guard_table, entries));
    guard_place(w, again);
    guard_emit(w, "shr.u32 $m, $n, 1;");
    guard_emit(w, "sub.u32 $n, $n, $m;");
    guard_emit(w, "mad.wide.u32 $t, $m, %zu, $v;", sizeof(guard_entry));
    guard_emit(w, "ld.global.nc.u64 $u, [$t];");
    guard_emit(w, "setp.le.u64 $p, $u, $at;");
    guard_emit(w, "selp.u64 $v, $t, $v, $p;");
    guard_emit(w, "@$p max.u64 $low, $low, $u;");
    guard_emit(w, "@!$p min.u64 $high, $high, $u;");
    guard_emit(w, "setp.gt.u32 $p, $n, 1;");
    guard_branch(w, "@$p", again);
    guard_emit(w, "ld.global.nc.u64 $r_start, [$v+%zu];", offsetof(guard_entry, region.start));
    guard_emit(w, "ld.global.nc.v2.u64 {$r_end, $r_owner}, [$v+%zu];",
               offsetof(guard_entry, region.end));
    guard_emit(w, "cvt.u32.u64 $n, $r_end;");
    guard_emit(w, "setp.eq.u64 $p, $r_owner, %d;", GUARD_DEEPER);
    guard_branch(w, "@$p", next_table);
}

void guard_test_holding(guard_writer *w, const char *pointer)
{
    guard_emit(w, "setp.ge.s64 $p, %s, $r_start;", pointer);
    guard_emit(w, "setp.lt.and.s64 $p, %s, $r_end, $p;", pointer);
}

void guard_place_answer(guard_writer *w, const char *pointer)
{
    guard_emit(w, "shr.u64 $u, %s, %d;", pointer, HASH_SHIFT);
    guard_emit(w, "cvt.u32.u64 $m, $u;");
    guard_emit(w, "mul.lo.u32 $m, $m, %u;", UINT32_MAX / HASH_PRIME);
    guard_emit(w, "shr.u32 $m, $m, %d;", 32 - __builtin_ctz(GUARD_RECENT_POINTERS));
    guard_emit(w, "mad.wide.u32 $answer, $m, %zu, $t;", sizeof(guard_recent));
}

/* Neighbouring slots have neighbouring answers, which a warp reads together. */
static void place_by_slot(guard_writer *w)
{
    guard_emit(w, "cvt.u32.u64 $m, $t;");
    guard_emit(w, "and.b32 $m, $m, %zu;", (GUARD_RECENT_SLOTS - 1) * sizeof(uint64_t));
    guard_load_header(w, "t", offsetof(guard_header, table));
    guard_emit(w, "add.u64 $t, $t, %zu;", offsetof(guard_table, recent.by_slot));
    guard_emit(w, "mad.wide.u32 $answer, $m, %zu, $t;", sizeof(guard_recent) / sizeof(uint64_t));
}

/* A region that serves other pointers is only one allocation, without the neighbour that a pointer
 * at their seam may reach as well. Null is at every leaf of a tree, so it needs no search. */
static void search_and_remember(guard_writer *w, const char *pointer, look_up_kind kind,
                                uint32_t found)
{
    if (kind == LOOK_UP_LINK) {
        guard_emit(w, "mov.u64 $r_end, 0;");
        guard_emit(w, "setp.eq.u64 $p, %s, 0;", pointer);
        guard_branch(w, "@$p", found);
    }
    guard_emit(w, "mov.b64 $at, %s;", pointer);
    guard_load_header(w, "r_start", offsetof(guard_header, table));
    guard_emit(w, "ld.param.u32 $n, [" GUARD_PARAM "+%zu];", offsetof(guard_header, table_count));
    guard_search_table(w);
    guard_emit(w, "setp.ge.u64 $p, $r_owner, %d;", GUARD_FIRST_ADDRESS);
    if (kind != LOOK_UP_LINK)
        guard_emit(w, "setp.ge.and.u64 $p, $at, $r_owner, $p;");
    guard_emit(w, "@$p st.global.v2.u64 [$answer], {$r_owner, $r_end};");
    if (kind != LOOK_UP_SLOT)
        guard_emit(w, "selp.u64 $r_start, $r_owner, $r_start, $p;");
}

static void try_recent(guard_writer *w, const char *pointer, look_up_kind kind)
{
    if (kind == LOOK_UP_SLOT) {
        place_by_slot(w);
    } else {
        guard_load_header(w, "t", offsetof(guard_header, table));
        guard_place_answer(w, pointer);
    }
    guard_emit(w, "ld.global.v2.u64 {$r_start, $r_end}, [$answer];");
    guard_test_holding(w, pointer);
}

/* On a miss the end goes far below any address, which takes a change of only the upper half. */
void guard_guess_bounds(guard_writer *w, const char *pointer)
{
    try_recent(w, pointer, LOOK_UP_POINTER);
    guard_emit(w, "mov.b64 {$n, $m}, $r_end;");
    guard_emit(w, "selp.b32 $m, $m, %d, $p;", INT32_MIN / 2);
    guard_emit(w, "mov.b64 $r_end, {$n, $m};");
}

void guard_look_up(guard_writer *w, const char *pointer, look_up_kind kind)
{
    uint32_t found = ++w->labels;
    try_recent(w, pointer, kind);
    guard_branch(w, "@$p", found);
    search_and_remember(w, pointer, kind, found);
    guard_place(w, found);
}
