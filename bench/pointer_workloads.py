"""Kernels whose matrices are arrays of pointers to rows, which are the guard's hardest case. They
have the form of those in workloads.py."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from guard_workloads import COUNT, Rows, one_thread_each
from harness import random_floats
from numpy.testing import assert_allclose
from workloads import Array, Workload


def product(side: int) -> Workload:
    a, b = Rows(side, side), Rows(side, side)

    def check(got: Array) -> None:
        assert_allclose(got, a.values @ b.values, rtol=1e-4)

    inputs, grid = (a.pointers, b.pointers, np.int32(side)), (side // 16, side // 16, 1)
    output = np.zeros((side, side), "f4")
    return Workload("pointer_product", f"{side} x {side}", output, inputs, (16, 16, 1), grid, check)


def sum_(height: int) -> Workload:
    width = COUNT // height
    a, b = Rows(height, width), Rows(height, width)

    def check(got: Array) -> None:
        assert_allclose(got, a.values + b.values)

    inputs, grid = (a.pointers, b.pointers, np.int32(width)), (width // 32, height // 8, 1)
    output = np.zeros((height, width), "f4")
    return Workload("pointer_sum", f"{height} x {width}", output, inputs, (32, 8, 1), grid, check)


def picked(height: int, count: int) -> Workload:
    rows = Rows(height, COUNT // 8)
    picks = (height * random_floats(count)).astype(np.int32)

    def check(got: Array) -> None:
        assert_allclose(got, rows.values[picks].sum(axis=0), rtol=1e-5)

    inputs, size = (rows.pointers, picks, np.int32(count)), f"{count} of {height}"
    return one_thread_each("picked_rows", size, np.zeros(COUNT // 8, "f4"), inputs, check)


POINTERS: tuple[Callable[[], Workload], ...] = (
    partial(product, 1024),
    partial(picked, 64, 32),
    partial(sum_, 4096),
    partial(sum_, 16384),
)
