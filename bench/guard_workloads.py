"""More kernels for the guard's benchmark: two whose addresses follow from their arguments, and ten
whose addresses come from their data. They have the form of those in workloads.py."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from harness import random_floats
from numpy.testing import assert_allclose, assert_array_equal
from workloads import Array, Workload

import pycuda.driver as drv

COUNT = 1 << 24
SAMPLE = 1 << 12  # of the results, those that are checked where NumPy would be slow


def indices(limit: int, count: int = COUNT) -> Array:
    return np.random.default_rng(limit).integers(0, limit, count, np.int32)


def one_thread_each(
    name: str,
    size: str,
    output: Array,
    inputs: tuple[Array | np.generic, ...],
    check: Callable[[Array], object],
) -> Workload:
    return Workload(name, size, output, inputs, (256, 1, 1), (output.size // 256, 1, 1), check)


def all_pairs() -> Workload:
    count = 1 << 16
    points = random_floats(3 * count).reshape(3, count)

    def check(got: Array) -> None:
        squares = (points[:, :16, None].astype(np.float64) - points[:, None, :]) ** 2
        assert_allclose(got[:16], ((squares.sum(axis=0) + 0.01) ** -0.5).sum(axis=1), rtol=1e-3)

    inputs = (*points, np.int32(count))
    return one_thread_each("all_pairs", f"{count:,}", np.zeros(count, "f4"), inputs, check)


def filter_() -> Workload:
    signal, taps = random_floats(COUNT + 64), random_floats(64)
    expected = np.correlate(signal[: SAMPLE + 63], taps)
    return one_thread_each(
        "filter",
        f"{COUNT:,}, 64 taps",
        np.zeros(COUNT, "f4"),
        (signal, taps, np.int32(64), np.int32(COUNT)),
        lambda got: assert_allclose(got[:SAMPLE], expected, rtol=1e-5),
    )


def gather() -> Workload:
    values, at = random_floats(COUNT), indices(COUNT)
    return one_thread_each(
        "gather",
        f"{COUNT:,}",
        np.zeros(COUNT, "f4"),
        (values, at, np.int32(COUNT)),
        lambda got: assert_array_equal(got, values[at]),
    )


def _histogram(name: str, bins: int, count: int, blocks: int) -> Workload:
    values = indices(bins, count)
    return Workload(
        name=name,
        size=f"{count:,} in {bins:,} bins",
        output=np.zeros(bins, np.uint32),
        inputs=(values, np.int32(count)),
        block=(256, 1, 1),
        grid=(blocks, 1, 1),
        check=lambda got: assert_array_equal(got, np.bincount(values)),
    )


def histogram() -> Workload:
    return _histogram("histogram", 1 << 16, COUNT, COUNT // 256)


def block_histogram() -> Workload:
    return _histogram("block_histogram", 256, 2 * COUNT, 1 << 11)


def sparse_product() -> Workload:
    rows = 1 << 20
    starts = np.cumsum([0, *(4 + indices(25, rows))], dtype=np.int32)
    owners = np.repeat(np.arange(rows, dtype=np.int32), np.diff(starts))
    columns = (owners + indices(4096, len(owners))) % rows
    entries, x = random_floats(len(owners)), random_floats(rows)
    return one_thread_each(
        "sparse_product",
        f"{rows:,} rows of 4 to 28",
        np.zeros(rows, "f4"),
        (starts, columns, entries, x, np.int32(rows)),
        lambda got: assert_allclose(got, np.bincount(owners, entries * x[columns]), rtol=1e-5),
    )


def search() -> Workload:
    table, keys = np.sort(random_floats(1 << 20)), random_floats(COUNT // 4)
    return one_thread_each(
        "search",
        f"{len(keys):,} among {len(table):,}",
        np.zeros(len(keys), "i4"),
        (table, np.int32(len(table)), keys, np.int32(len(keys))),
        lambda got: assert_array_equal(got[:SAMPLE], np.searchsorted(table, keys[:SAMPLE])),
    )


def automaton() -> Workload:
    states, steps, count = 1 << 12, 64, COUNT // 4
    table, start = indices(states, 4 * states), np.arange(SAMPLE)
    expected = start % 64
    for k in range(steps):
        expected = table[4 * expected + (start + k) % 4]
    return one_thread_each(
        "automaton",
        f"{count:,}, {steps} steps",
        np.zeros(count, "i4"),
        (table, np.int32(steps), np.int32(count)),
        lambda got: assert_array_equal(got[:SAMPLE], expected),
    )


def neighbours() -> Workload:
    count, most = 1 << 19, 48
    points, lengths = random_floats(3 * count).reshape(3, count), 16 + indices(most - 15, count)
    lists = (
        np.arange(count, dtype=np.int32) + indices(512, most * count).reshape(most, -1)
    ) % count
    squares = ((points[:, None, :SAMPLE] - points[:, lists[:, :SAMPLE]]) ** 2).sum(axis=0)
    expected = ((squares + 0.01) ** -0.5 * (np.arange(most)[:, None] < lengths[:SAMPLE])).sum(0)
    return one_thread_each(
        "neighbours",
        f"{count:,} with 16 to {most} each",
        np.zeros(count, "f4"),
        (*points, lists, lengths, np.int32(count)),
        lambda got: assert_allclose(got[:SAMPLE], expected, rtol=1e-4),
    )


def resample() -> Workload:
    side = 4096
    ys, xs = np.float32(0.875) * np.indices((side, side), np.float32).reshape(2, -1) + 0.25
    ramp = np.add.outer(2 * np.arange(side, dtype="f4"), np.arange(side, dtype="f4"))
    return one_thread_each(
        "resample",
        f"{side} x {side}",
        np.zeros(side * side, "f4"),
        (ramp, xs, ys, np.int32(side)),
        lambda got: assert_allclose(got[::97], 2 * ys[::97] + xs[::97], rtol=1e-5),
    )


def weighted_gather() -> Workload:
    signal, at = random_floats(COUNT + 80), np.arange(COUNT, dtype=np.int32) + indices(64)
    expected = signal[at[:SAMPLE, None] + np.arange(16)] @ np.r_[1:9, 8:0:-1]
    return one_thread_each(
        "weighted_gather",
        f"{COUNT:,}, 16 constant weights",
        np.zeros(COUNT, "f4"),
        (signal, at, np.int32(COUNT)),
        lambda got: assert_allclose(got[:SAMPLE], expected, rtol=1e-5),
    )


class Rows:
    """A random matrix, each of whose rows is an allocation on the device while this lives."""

    def __init__(self, height: int, width: int) -> None:
        self.values = random_floats(height * width).reshape(height, width)
        self.copies = [drv.to_device(row) for row in self.values]
        self.pointers = np.array([int(copy) for copy in self.copies], np.uint64)


def row_pointers() -> Workload:
    count = COUNT // 4
    rows = Rows(16, count)

    def check(got: Array) -> None:
        assert_allclose(got, rows.values.sum(axis=0), rtol=1e-5)

    inputs = (rows.pointers, np.int32(16), np.int32(count))
    size = f"16 rows of {count:,}"
    return one_thread_each("row_pointers", size, np.zeros(count, "f4"), inputs, check)


REGULAR = (all_pairs, filter_)
INDIRECT = (
    gather,
    histogram,
    block_histogram,
    sparse_product,
    search,
    automaton,
    neighbours,
    resample,
    weighted_gather,
    row_pointers,
)
