"""Loops over an array of pointers, whose accesses a twin tests before the loop starts."""

import numpy as np
import pytest
from launches import WARP, fault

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
