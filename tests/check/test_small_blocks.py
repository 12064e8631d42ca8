"""Checking a grid of many small blocks, which share batches. Reports must name the real blocks."""

import json

import numpy as np
import pytest
from checked import findings_of, results_of

pytestmark = pytest.mark.cpu_only

# `b` is the block's number, of 2,000, and `last` says that the thread is its block's last.
HEAD = """__global__ void k(int *out, int *flag, const int *unwritten) {
    [[maybe_unused]] int b = blockIdx.y * gridDim.x + blockIdx.x, i = b * blockDim.x + threadIdx.x;
    [[maybe_unused]] bool last = threadIdx.x + 1 == blockDim.x;
"""
SHAPES = {"1": (1, (2000, 1)), "3": (3, (2000, 1)), "32 in a plane": (32, (4, 500))}
# A body, and blocks that its one report must name; or None if it is right.
CASES = {
    "each its own": ("out[i] += i; out[i] *= 2;", None),
    "one value from all": ("*flag = 1;", None),
    "and each reads it": ("*flag = 1; out[i] = *(out[i] ? out : flag);", None),
    "a flag that other blocks set": ("if (b % 2) *flag = 1; else out[i] = *flag;", []),
    "neighbours write": ("if (last && (b == 700 || b == 704)) *flag = b;", [700, 704]),
    "far blocks write": ("if (last && (b == 5 || b == 1999)) *flag = b;", [5, 1999]),
    "a neighbour reads": (
        "if (last && b == 9) *flag = 1;\nif (last && b == 13) out[i] = *flag;",
        [9, 13],
    ),
    "a block reads what all its threads stored": ("out[b] = b; if (out[b] < 0) *flag = b;", None),
    "and then its neighbour's": ("out[b] = b;\nif (last && b == 9 && out[13] == 5) *flag = 1;", []),
    "unwritten": ("if (last && b == 1234) out[i] = unwritten[3];", [1234]),
}


def run_cases():
    import pycuda.autoinit  # noqa: F401
    import pycuda.driver as drv
    from pycuda.compiler import SourceModule

    def run(body, threads, grid):
        k = SourceModule(f"{HEAD}{body} }} // {threads}").get_function("k")
        out, flag = (drv.to_device(np.zeros(n, np.int32)) for n in (2000 * threads, 1))
        return findings_of(
            lambda: k(out, flag, drv.mem_alloc(64), block=(threads, 1, 1), grid=grid)
        )

    return {
        name: {shape: run(body, *SHAPES[shape]) for shape in SHAPES}
        for name, (body, _) in CASES.items()
    }


@pytest.fixture(scope="module")
def results():
    return results_of(__file__)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", CASES)
def test_a_report_names_the_blocks(results, name, shape):
    findings, blocks, (threads, (width, _)) = results[name][shape], CASES[name][1], SHAPES[shape]
    assert len(findings) == (blocks is not None), findings
    for b in blocks or []:
        assert (
            f"thread ({threads - 1}, 0, 0) of block ({b % width}, {b // width}, 0)" in findings[0]
        )
        assert "__syncwarp" not in findings[0]


if __name__ == "__main__":
    print(json.dumps(run_cases()))
