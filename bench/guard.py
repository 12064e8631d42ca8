"""What the guard costs on a GPU, against guard="off": in kernels, launches and first results.

    python bench/guard.py [--floor LIBRARY] [--only kernels pointers launches first]

LIBRARY is the one built from floor.c. Without it, launches are given without cuLaunchKernel's own
time. Nothing is taken from the disk cache.
"""

from __future__ import annotations

import argparse
import itertools
import statistics
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path

import guard_workloads
import harness
import numpy as np
from harness import BURST, SMALL, seconds
from on_pycuda import floor_timer
from pointer_workloads import POINTERS
from workloads import WORKLOADS, Workload

import pycuda.driver as drv
from pycuda.compiler import SourceModule

MODES = ("off", "auto", "always")
MANY_ALLOCATIONS = 16_000


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def geometric_mean(values: Iterable[float]) -> str:
    return f"{statistics.geometric_mean(values):.2f}x"


class Job:
    """A workload, with its arguments on the device."""

    def __init__(self, work: Workload) -> None:
        self.work = work
        self.given = [drv.to_device(a) if isinstance(a, np.ndarray) else a for a in work.arguments]

    def launch(self, kernel: drv.Function) -> None:
        kernel(*self.given, block=self.work.block, grid=self.work.grid)

    def result(self, kernel: drv.Function) -> bytes:
        drv.memcpy_htod(self.given[0], self.work.output)
        self.launch(kernel)
        return drv.from_device_like(self.given[0], self.work.output).tobytes()

    def milliseconds(self, kernel: drv.Function, count: int = 10) -> float:
        self.launch(kernel)
        start = drv.Event().record()
        for _ in range(count):
            self.launch(kernel)
        return float(drv.Event().record().synchronize().time_since(start)) / count

    def first_result(self, guard: str, cache: str) -> tuple[float, float]:
        """The seconds to compile a source that is new, and then to launch it and wait."""
        source = self.work.source.replace(self.work.name, name := f"k{uuid.uuid4().hex}")
        kept = []

        def build() -> None:
            kept.append(SourceModule(source, guard=guard, cache_dir=cache).get_function(name))

        def run() -> None:
            self.launch(kept[0])
            drv.Context.synchronize()

        return seconds(build), seconds(run)


def time_kernel(job: Job, cache: str) -> list[float]:
    """Prints the job's row, and gives its two ratios."""
    work = job.work
    modules = [SourceModule(work.source, guard=mode, cache_dir=cache) for mode in MODES]
    kernels = [module.get_function(work.name) for module in modules]
    results = {job.result(kernel) for kernel in kernels}
    if len(results) > 1:
        sys.exit(f"a guarded result of {work.name} differs from the plain one")
    work.check(np.frombuffer(results.pop(), work.output.dtype).reshape(work.output.shape))
    turns = [[job.milliseconds(kernel) for kernel in kernels] for _ in range(5)]
    plain, *guarded = np.median(turns, axis=0)
    ratios = [time / plain for time in guarded]
    cells = f"{plain:.3f}", kernels[1].guard, *(f"{ratio:.2f}x" for ratio in ratios)
    print_row(work.name, work.size, *cells)
    return ratios


def kernel_table(jobs: Iterable[Job], cache: str) -> None:
    print_heading("kernel", "size", "`off` (ms)", "under `auto` it is", "`auto`", "`always`")
    ratios = [time_kernel(job, cache) for job in jobs]
    print_row("geometric mean", "", "", "", *map(geometric_mean, zip(*ratios, strict=True)))


def first_table(regular: list[Job], indirect: list[Job], cache: str) -> None:
    """The first twin of a process also waits for nvJitLink to load, which is left out here."""
    indirect[0].first_result("auto", cache)
    print_heading("kernel", "compile to first result: `off` (ms)", "`auto` (ms)", "ratio")
    ratios = []
    for job in indirect:
        turns = [[sum(job.first_result(mode, cache)) for mode in MODES[:2]] for _ in range(15)]
        plain, guarded = 1e3 * np.median(turns, axis=0)
        ratios.append(guarded / plain)
        print_row(job.work.name, f"{plain:.0f}", f"{guarded:.0f}", f"{ratios[-1]:.2f}x")
    print_row("geometric mean", "", "", geometric_mean(ratios))
    print_heading("kernel", "its first launch and the wait: `off` (ms)", "`auto` (ms)")
    for job in regular:
        times = (1e3 * job.first_result(mode, cache)[1] for mode in MODES[:2])
        print_row(job.work.name, *(f"{time:.2f}" for time in times))


def launch_timer(
    kernel: drv.Function, arrays: list[drv.DeviceAllocation], numbers: Iterable[int]
) -> Callable[[], float]:
    (c, a, b), block, source = arrays, (SMALL, 1, 1), iter(numbers)

    def burst(values: list[int]) -> None:
        for n in values:
            kernel(c, a, b, n, block=block)
        drv.Context.synchronize()

    def timer() -> float:
        values = list(itertools.islice(source, BURST))
        return seconds(lambda: burst(values))

    return timer


def launch_table(floor: Path | None) -> None:
    turn_count, same = 41, itertools.repeat(SMALL)
    a, b, c = (drv.to_device(np.zeros(SMALL, np.float32)) for _ in range(3))
    history = drv.mem_alloc(4 * SMALL * BURST * turn_count)
    indices, table = drv.to_device(np.zeros(SMALL, np.int32)), drv.to_device(np.uintp([int(b)]))
    add, others = harness.source("add"), SourceModule(harness.source("launched"))
    rows = {
        "`off`": (SourceModule(add, guard="off").get_function("add"), [c, a, b], same),
        "proved": (SourceModule(add).get_function("add"), [c, a, b], same),
        "proved, with an index that changes each time": (
            others.get_function("at_step"),
            [history, a, b],
            itertools.cycle(range(BURST * turn_count)),
        ),
        "checked": (others.get_function("at_index"), [c, a, indices], same),
        "checked, with a loaded pointer": (others.get_function("at_pointer"), [c, a, table], same),
    }
    timers = {name: launch_timer(*row) for name, row in rows.items()}
    if floor:
        timers = {"`cuLaunchKernel` from C": floor_timer(floor, [c, a, b], BURST), **timers}

    def microseconds() -> list[float]:
        turns = [[timer() for timer in timers.values()] for _ in range(turn_count)]
        return list(1e6 * np.median(turns, axis=0) / BURST)

    few = microseconds()
    alive = [drv.mem_alloc(256) for _ in range(MANY_ALLOCATIONS)]
    print_heading("a launch (us)", "with few allocations alive", f"with {len(alive):,}")
    for name, *times in zip(timers, few, microseconds(), strict=True):
        print_row(name, *(f"{time:.2f}" for time in times))


def main() -> None:
    tables = "kernels", "pointers", "launches", "first"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--floor", type=Path)
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    options = parser.parse_args()
    if not drv.Device(0).is_gpu:
        sys.exit("this benchmark needs a GPU: the CPU device checks every launch itself")
    if {"kernels", "first"} & {*options.only}:
        regular = [Job(make(True)) for make in WORKLOADS.values()]
        regular += [Job(make()) for make in guard_workloads.REGULAR]
        indirect = [Job(make()) for make in guard_workloads.INDIRECT]
        with tempfile.TemporaryDirectory() as cache:
            if "kernels" in options.only:
                kernel_table(regular + indirect, cache)
            if "first" in options.only:
                first_table(regular, indirect, cache)
    if "pointers" in options.only:
        with tempfile.TemporaryDirectory() as cache:
            kernel_table((Job(make()) for make in POINTERS), cache)
    if "launches" in options.only:
        launch_table(options.floor)


if __name__ == "__main__":
    main()
