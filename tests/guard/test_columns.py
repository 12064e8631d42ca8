"""Loops over an array of pointers, whose accesses a twin tests before the loop starts."""

import numpy as np
import pytest
from launches import ONE, WARP, fault

from support import holds, kernel

LINE = 5  # of each loop
FAR = 20_000  # elements: a read that misses by so many is fatal
SOURCE = """struct item { int weight, *row, *other; };
__global__ void k(int *out, int **rows, const int *places, int count) {
    int t = threadIdx.y * blockDim.x + threadIdx.x, i = places[t], y = threadIdx.y;
    int sum = 0, by = out[t];
    for (int k = 0; k < count; k++) { LOOP }
    out[t] += sum + 0 * (y + by);
}"""

# Each has the slot and the element of every access that a thread makes in turn k.
LOOPS = {
    "sum += rows[k][i];": lambda k, i, t, y: [(k, i)],
    "out[t] += rows[k][i];": lambda k, i, t, y: [(k, i)],
    "sum += rows[40 - k][i];": lambda k, i, t, y: [(40 - k, i)],
    "sum += rows[k + 9 * y][i];": lambda k, i, t, y: [(k + 9 * y, i)],
    "sum += rows[k][i - 1] + rows[k][i + 2];": lambda k, i, t, y: [(k, i - 1), (k, i + 2)],
    "sum += rows[k][i] + rows[k + 41][y];": lambda k, i, t, y: [(k, i), (k + 41, y)],
    "sum += ((item *)rows)[k].row[i] + ((item *)rows)[k].other[i];": (
        lambda k, i, t, y: [(3 * k + 1, i), (3 * k + 2, i)]
    ),
    "out[t] += rows[t][i + k];": lambda k, i, t, y: [(t, i + k)],
    "out[t] += rows[y][k] + rows[k][i];": lambda k, i, t, y: [(y, k), (k, i)],
}


def looping(body, **options):
    return kernel(SOURCE.replace("LOOP", body), "k", **options)


def accesses_of(loop, places, width, count):
    """For each thread, its (slot, element) pairs."""
    return [
        [pair for k in range(count) for pair in LOOPS[loop](k, i, t, t // width)]
        for t, i in enumerate(places.tolist())
    ]


def pointers_to(drv, rows):
    return drv.to_device(np.uint64([int(row) for row in rows]))


@pytest.mark.parametrize("guard", ["auto", "always"])
@pytest.mark.parametrize("loop", LOOPS)
def test_rows_that_are_just_long_enough_and_one_that_is_not(drv, loop, guard):
    k, rng = looping(loop, guard=guard), np.random.default_rng(len(loop))
    for width, height, count in (32, 2, 40), (5, 3, 12), (16, 4, 37), (1, 1, 8), (40, 1, 4):
        places = rng.integers(1, 60, width * height, np.int32)
        places[rng.integers(len(places))] += FAR
        accesses = accesses_of(loop, places, width, count)
        lengths = np.ones(128, int)
        np.maximum.at(lengths, *np.add(np.concatenate(accesses), [0, 1]).T)
        values = [rng.integers(-99, 99, length, np.int32) for length in lengths]
        rows = [drv.to_device(row) for row in values]
        out, given = drv.to_device(0 * places), (drv.to_device(places), count)
        k(out, pointers_to(drv, rows), *given, block=(width, height, 1))
        holds(out, np.int32([sum(values[slot][at] for slot, at in own) for own in accesses]))

        longest = np.flatnonzero(lengths > FAR)
        for slot in longest[0], longest[-1], rng.choice(longest):
            short = drv.to_device(values[slot][:200])
            table = pointers_to(drv, [*rows[:slot], short, *rows[slot + 1 :]])
            k(out, table, *given, block=(width, height, 1))
            caught = fault(drv)
            assert (caught.line, caught.allocation_size) == (LINE, 800)


@pytest.mark.parametrize(("place", "shift"), [(64, 0), (-1, 0), (1 << 30, 0), (3, 2)])
@pytest.mark.parametrize("thread", [0, 13, 31])
def test_one_thread_writes_just_outside_its_rows_or_askew(drv, thread, place, shift):
    k = looping("*(int *)((char *)rows[k] + (4L * i + by)) = k;")
    places, shifts = np.arange(16, 48, dtype=np.int32), np.zeros(32, np.int32)
    places[thread], shifts[thread] = place, shift
    rows = [drv.mem_alloc(256) for _ in range(8)]
    k(drv.to_device(shifts), pointers_to(drv, rows), drv.to_device(places), 8, **WARP)
    caught = fault(drv)
    assert (caught.line, caught.thread) == (LINE, (thread, 0, 0))


@pytest.mark.parametrize("pointer", [0, 0x7FFFFFFFFFFFFFF0, 0xBFF0000000000000, None])
def test_a_bad_pointer_among_good_ones(drv, pointer):
    k = looping("rows[k][i] = k;")
    row, zeros = drv.mem_alloc(256), drv.to_device(np.zeros(32, np.int32))
    table = pointers_to(drv, [row] * 33 + [int(row) + 2 if pointer is None else pointer, row, row])
    k(zeros, table, zeros, 36, **WARP)
    assert fault(drv).line == LINE


@pytest.mark.filterwarnings("ignore::cupola.NearReadWarning")
def test_the_array_of_pointers_is_too_short(drv):
    k, row = looping("rows[k][i] = k;"), drv.mem_alloc(256)
    zeros = drv.to_device(np.zeros(32, np.int32))
    k(zeros, pointers_to(drv, [row] * 8), zeros, 1 << 24, **WARP)
    assert fault(drv).line == LINE


@pytest.mark.parametrize("guard", ["auto", "always"])
@pytest.mark.parametrize(
    ("spoil", "threads"),
    [
        ("same[k + 1] = 0;", 1),
        ("((int **)rows[k + 20])[7] = 0;", 1),
        ("same[threadIdx.x ? 7 : 39] = 0; __syncthreads();", 33),
        ("same[7 * (k == 3) + 39 * (k != 3)] = 0;", 1),
    ],
)
def test_a_loop_spoils_a_pointer_before_it_loads_it(drv, spoil, threads, guard):
    source = f"""__global__ void k(int **rows, int **same, int count) {{
        for (int k = 0; k < count; k++) {{ rows[k][threadIdx.x] = k; {spoil} }}
    }}"""
    row, table = drv.mem_alloc(256), drv.mem_alloc(8 * 40)
    drv.memcpy_htod(table, np.uint64([int(row)] * 20 + [int(table)] * 20))
    kernel(source, "k", guard=guard)(table, table, 8, block=(threads, 1, 1))
    assert fault(drv).line == 2


def test_rows_that_count_from_one_and_lie_in_one_allocation(drv):
    k = looping("sum += rows[k][i];")
    values = np.arange(36 * 32, dtype=np.int32).reshape(36, 32)
    whole, out = drv.to_device(values), drv.to_device(np.zeros(32, np.int32))
    table = pointers_to(drv, int(whole) - 4 + 128 * np.arange(36))
    k(out, table, drv.to_device(np.arange(1, 33, dtype=np.int32)), 36, **WARP)
    holds(out, values.sum(0, np.int32))


@pytest.mark.parametrize("own", ["threadIdx.x", "threadIdx.y"])
def test_a_write_that_one_thread_tests_spoils_the_slot_of_another(drv, own):
    """The write of turn 2 reaches only the last thread's slot, and thread 2 looks its row up."""
    source = f"""__global__ void k(long **rows, int **own, const int *places, int count) {{
        int i = places[threadIdx.x + threadIdx.y];
        for (int k = 0; k < count; k++) {{ rows[k][i] = 0; own[{own}][k] = k; }}
    }}"""
    row, zeros = drv.mem_alloc(256), drv.to_device(np.zeros(8, np.int32))
    others = pointers_to(drv, [row] * 8)
    table = pointers_to(drv, [row, row, int(others) + 8 * 7] + [row] * 5)
    block = (8, 1, 1) if own == "threadIdx.x" else (1, 8, 1)
    kernel(source, "k")(table, others, zeros, 8, block=block)
    assert fault(drv).line == 3


@pytest.mark.parametrize("slot", ["k", "11 - k"])
@pytest.mark.parametrize("field", range(6))
def test_a_loop_writes_between_the_slots_or_on_one(drv, slot, field):
    source = f"""struct item {{ int before[2], *row, after[2]; }};
    __global__ void k(item *items, int *same, int count) {{
        for (int k = 0; k < count; k++) {{ items[{slot}].row[threadIdx.x] = k; *same = -1; }}
    }}"""
    row = drv.to_device(np.zeros(1, np.int32))
    items = pointers_to(drv, [0, row, 0] * 12)
    kernel(source, "k")(items, np.uint64(int(items) + 24 * 6 + 4 * field), 12, **ONE)
    if field in (2, 3):
        assert fault(drv).line == 3
    else:
        holds(row, np.int32([11]))


HANDWRITTEN = """.version 7.0
.target sm_80
.address_size 64
.global .u32 spare[128];
.visible .entry k(.param .u64 rows, .param .u32 count) {
    .reg .pred %p, %first; .reg .b32 %t, %k, %n; .reg .b64 %slot, %row;
    ld.param.u64 %slot, [rows];
    ld.param.u32 %n, [count];
    cvta.to.global.u64 %slot, %slot;
    mov.u32 %t, %tid.x;
    setp.eq.u32 %first, %t, 0;
    mov.u32 %k, 0;
    bra loop;
after:
    .loc 1 9 0
    @%first st.global.u32 [%row+256], %k;
    ret;
loop:
    .loc 1 7 0
    ld.global.u64 %row, [%slot];
    st.global.u32 [%row], %k;
    add.s64 %slot, %slot, 8;
    add.s32 %k, %k, 1;
    setp.lt.s32 %p, %k, %n;
    @%p bra loop;
    bra after;
}
.file 1 "k.cu"
"""


def test_the_last_pointer_is_used_by_code_that_stands_before_the_loop(drv):
    """The first thread looks up only the variable, for which any address would do."""
    module, last = drv.module_from_buffer(HANDWRITTEN.encode()), drv.mem_alloc(256)
    table = pointers_to(drv, [module.get_global("spare")[0], last])
    module.get_function("k")(table, np.int32(2), block=(2, 1, 1))
    assert fault(drv).line == 9


@pytest.mark.parametrize(
    ("loop", "first", "bound", "turns"),
    [
        ("int k = a; k < b; k += 3", 2**31 - 40, 2**31 - 1, 13),
        ("int k = a; k <= b; k += 2", -7, 16, 12),
        ("int k = a; k >= b; k -= 5", 30, -30, 13),
        ("unsigned k = a; k > b; k -= 4", 48, 0, 12),
        ("unsigned k = a; k != b; k += 3", -18, 18, 12),
        ("unsigned k = a; k < b; k += 6", 2**31 - 36, 2**31 + 36, 12),
    ],
)
def test_turns_are_counted_near_the_ends_of_a_type(drv, loop, first, bound, turns):
    source = f"""__global__ void k(int **rows, const int *ends) {{
        int a = ends[0], b = ends[1];
        for ({loop}) (*rows++)[threadIdx.x] = 1;
    }}"""
    k, rows = kernel(source, "k"), [drv.to_device(np.zeros(32, np.int32)) for _ in range(turns)]
    ends = drv.to_device(np.int64([first, bound]).astype(np.int32))
    k(pointers_to(drv, rows), ends, **WARP)
    holds(rows[-1], np.ones(32, np.int32))
    k(pointers_to(drv, [*rows[:-1], 0]), ends, **WARP)
    assert fault(drv).line == 3
