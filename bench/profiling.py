"""What profiling costs a launch, and whether `--lines` agrees with Nsight Compute. It needs a GPU.

python bench/profiling.py cost
python bench/profiling.py counts      needs `ncu`; the exit status is 1 if a count is over 10% out
"""

from __future__ import annotations

import contextlib
import csv
import itertools
import json
import os
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Callable

import harness
import numpy as np

import cupola

SIDE = 256
SPIN = "__global__ void spin(int cycles) { for (auto t = clock64(); clock64() < t + cycles;) {} }"
PATTERNS = "strided", "gather", "transpose", "padded", "tree", "wide", "stencil", "particles"
SECTORS = [f"l1tex__t_sectors_pipe_lsu_mem_global_op_{op}.sum" for op in ("ld", "st")]
CONFLICTS = [f"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{op}.sum" for op in ("ld", "st")]
# Of the instructions themselves. The counters above also count clashes with the cache's traffic.
PASSES, FEWEST_PASSES = "memory_l1_wavefronts_shared", "memory_l1_wavefronts_shared_ideal"


def launch_patterns() -> None:
    import pycuda.autoinit  # noqa: F401
    from pycuda import gpuarray
    from pycuda.compiler import SourceModule

    module = SourceModule(harness.source("access_patterns"), no_extern_c=True)
    out, values = (gpuarray.to_gpu(harness.random_floats(8 * SIDE**2)) for _ in range(2))
    places = gpuarray.to_gpu(np.random.default_rng(1).integers(0, 512, SIDE**2, np.int32))
    for name in PATTERNS:
        module.get_function(name)(
            out, values, places, block=(32, 8, 1), grid=(SIDE // 32, SIDE // 8)
        )


def output_of(*tool: str) -> str:
    """Only the plain kernels are to run, and not their checked twins."""
    command = [*tool, sys.executable, __file__, "launch"]
    environment = {**os.environ, "CUPOLA_GUARD": "off"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def counted_here() -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    report = json.loads(output_of(sys.executable, "-m", "cupola", "profile", "--json", "--lines"))
    for line in report["lines"]:
        for what in "sectors_fetched", "bank_conflicts":
            counts[line["kernel"], what] += line[what]
    return counts


def counted_by_ncu() -> dict[str, dict[str, int]]:
    metrics = [*SECTORS, *CONFLICTS, PASSES, FEWEST_PASSES]
    options = "--csv", "--page=raw", "--clock-control=none"
    lines = output_of("ncu", *options, "--metrics", ",".join(metrics)).splitlines()
    rows = csv.DictReader(line for line in lines if line.startswith('"'))
    by_name = {row["Kernel Name"].partition("(")[0]: row for row in rows}
    return {
        name: {metric: int(float(by_name[name][metric].replace(",", ""))) for metric in metrics}
        for name in PATTERNS
    }


def compare_counts() -> None:
    ours, theirs, agrees = counted_here(), counted_by_ncu(), True
    print("| kernel | sectors | by ncu | bank conflicts | by ncu | by its counters |")
    for name in PATTERNS:
        found = theirs[name]
        sectors = ours[name, "sectors_fetched"], sum(found[metric] for metric in SECTORS)
        conflicts = ours[name, "bank_conflicts"], found[PASSES] - found[FEWEST_PASSES]
        agrees &= all(abs(here - there) <= 0.1 * there for here, there in (sectors, conflicts))
        cells = *sectors, *conflicts, sum(found[metric] for metric in CONFLICTS)
        print("|", name, "|", " | ".join(f"{cell:,}" for cell in cells), "|")
    sys.exit(not agrees)


def measure_cost() -> None:
    import pycuda.autoinit  # noqa: F401
    from pycuda import driver, gpuarray
    from pycuda.compiler import SourceModule

    add = SourceModule(harness.source("add")).get_function("add")
    a, count = gpuarray.zeros(harness.SMALL, np.float32), np.int32(harness.SMALL)
    large = gpuarray.zeros(harness.LARGE // 16, np.float32)
    widths = itertools.cycle(range(2048))
    spin = SourceModule(SPIN).get_function("spin")
    waits = np.random.default_rng(1).integers(0, 80_000, harness.BURST, np.int32)

    def launches() -> None:
        for _ in range(harness.BURST):
            add(a, a, a, count, block=(32, 1, 1))

    def operations() -> None:
        for _ in range(harness.BURST):
            a.__iadd__(a)

    def round_trips() -> None:
        for _ in range(harness.BURST):
            add(a, a, a, count, block=(32, 1, 1))
            driver.Context.synchronize()

    def longer_launches() -> None:
        for _ in range(harness.BURST):
            add(large, large, large, large.size, block=(256, 1, 1), grid=(large.size // 256, 1))

    def new_grids() -> None:
        for width in itertools.islice(widths, harness.BURST):
            add(a, a, a, count, block=(32, 1, 1), grid=(width % 64 + 1, width // 64 + 1))

    def uneven_launches() -> None:
        for cycles in waits:
            spin(cycles, block=(32, 1, 1))

    def microseconds(burst: Callable[[], None], is_profiled: bool) -> float:
        with cupola.profile() if is_profiled else contextlib.nullcontext():
            seconds = harness.median_seconds(lambda: (burst(), driver.Context.synchronize()), 5)
        return 1e6 * seconds / harness.BURST

    print("| us for each of | with no profile | in a profile |")
    for burst in launches, longer_launches, operations, round_trips, new_grids, uneven_launches:
        turns = [[microseconds(burst, is_on) for is_on in (False, True)] for _ in range(9)]
        off, on = map(statistics.median, zip(*turns, strict=True))
        print(f"| {burst.__name__} | {off:.2f} | {on:.2f} |")


if __name__ == "__main__":
    jobs = {"cost": measure_cost, "counts": compare_counts, "launch": launch_patterns}
    jobs.get("".join(sys.argv[1:]), lambda: sys.exit(__doc__))()
