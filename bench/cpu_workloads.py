"""What is hard for the CPU device: threads that part ways, and jobs that are sequential."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import harness
import numpy as np
from harness import random_floats
from numpy.testing import assert_allclose, assert_array_equal
from workloads import Array, Workload

ROWS = TABLE = 1 << 16
ELEMENTS = 1 << 22

# Each is run with `np` as NumPy, and as cupola.numpy.
EXPRESSIONS = {
    "`cumsum` of float32": "np.cumsum(floats)",
    "`cumsum` of float64": "np.cumsum(doubles)",
    "`cumsum` of int64": "np.cumsum(integers)",
    "`a[mask]`, half kept": "floats[half]",
    "`a[mask]`, 1% kept": "floats[few]",
    "`a[a > 0.99]`": "floats[floats > 0.99]",
    "`count_nonzero` of a mask": "np.count_nonzero(half)",
    "`nonzero`, half true": "np.nonzero(half)[0]",
    "`nonzero`, 1% true": "np.nonzero(few)[0]",
}


def operands() -> dict[str, Any]:
    floats = random_floats(ELEMENTS)
    return {
        "floats": floats,
        "doubles": floats.astype(np.float64),
        "integers": (100 * floats).astype(np.int64),
        "half": floats > 0.5,
        "few": floats > 0.99,
    }


def flat_landform(rows: int) -> Workload:
    slope, tpi, classes = (each[:rows].ravel() for each in harness.terrain_job())
    return Workload(
        name="flat_landform",
        size=f"{tpi.size:,}",
        output=np.zeros_like(classes),
        inputs=(slope, tpi, np.int32(tpi.size)),
        block=(256, 1, 1),
        grid=(tpi.size // 256, 1, 1),
        check=lambda got: assert_array_equal(got, classes),
    )


def _row_sums(
    name: str, tail: str, inputs: tuple[Any, ...], starts: Array, terms: Array
) -> Workload:
    sums = np.diff(np.concatenate([[0], np.cumsum(terms, dtype=np.float64)])[starts])
    return Workload(
        name=name,
        size=tail,
        output=np.zeros(ROWS, np.float32),
        inputs=(*inputs, np.int32(ROWS)),
        block=(256, 1, 1),
        grid=(ROWS // 256, 1, 1),
        check=lambda got: assert_allclose(got, sums, rtol=1e-4, atol=1e-6),
    )


def _uneven_gather(tail: str, lengths: Array, starts: Array) -> Workload:
    table, places = random_floats(TABLE), np.empty(starts[-1], np.uint32)
    live, states = np.arange(ROWS), np.arange(ROWS, dtype=np.uint32)
    for turn in range(lengths.max()):
        live = live[lengths[live] > turn]
        states[live] = states[live] * 1664525 + 1013904223
        places[starts[live] + turn] = (states[live] >> 8) % TABLE
    return _row_sums(
        "uneven_gather", tail, (lengths, table, np.int32(TABLE)), starts, table[places]
    )


def _sparse_product(name: str, tail: str, starts: Array, missing: float = 0) -> Workload:
    rng = np.random.default_rng(2)
    columns = rng.integers(0, TABLE, starts[-1], np.int32)
    columns[rng.random(starts[-1]) < missing] = -1
    entries, x = random_floats(starts[-1]), random_floats(TABLE)
    terms = np.where(columns >= 0, entries * x[columns], 0)
    return _row_sums(name, tail, (starts, columns, entries, x), starts, terms)


def uneven_loops() -> Iterator[Workload]:
    """Each thread makes 14 to 16 turns on average."""
    rng = np.random.default_rng(1)
    tails = {
        "log-normal": rng.lognormal(2, 1.2, ROWS),
        "Pareto": np.minimum(3 + 6 * rng.pareto(1.5, ROWS), 5000),
        "4, or for 1% 1,000": np.where(rng.random(ROWS) < 0.01, 1000, 4),
        "4, or for eight 100,000": np.where(rng.permutation(ROWS) < 8, 100_000, 4),
    }
    for tail, drawn in tails.items():
        lengths = drawn.astype(np.int32)
        starts = np.cumsum(np.append(0, lengths), dtype=np.int32)
        yield _uneven_gather(tail, lengths, starts)
        yield _sparse_product("sparse_product", tail, starts)
        yield _sparse_product("uneven_branch", tail, starts, missing=0.001)
        yield _sparse_product("uneven_update", tail, starts)
