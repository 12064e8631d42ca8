"""Builds Cupola with GCC's sanitizers, and runs tests on the CPU device under them.

    sanitizers.py [address | thread] [pytest's arguments]

With no arguments it does both, for the tests that are listed here. `address` includes
UndefinedBehaviorSanitizer and the leak check.
"""

import functools
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
JOBS = str(len(os.sched_getaffinity(0)))
# What is left are remarks, such as that a test asked for more memory than there is.
VERDICT = re.compile("ERROR|FATAL|runtime error|WARNING: ThreadSanitizer")
# The tests' own processes are not checked for leaks: some are other people's programs, and some
# end with memory on loan, which DLPack says to abandon once Python has stopped.
PYTEST = """import os, sys, pytest
os.environ["ASAN_OPTIONS"] += ":detect_leaks=0"
sys.exit(pytest.main())"""


@dataclass
class Sanitizer:
    flags: str
    runtime: str
    c_tests: list[str]  # each a program, and the names of its tests unless all are wanted
    other_c_tests: bool  # whether every other program runs too
    python_tests: list[str]


def files(names):
    return [str(next(ROOT.glob(f"tests/*/test_{name}.py"))) for name in names.split()]


SANITIZERS = {
    "address": Sanitizer(
        "-fsanitize=address,undefined -fno-sanitize-recover=all",
        "libasan.so",
        # All its tests would take many times as long, since forking is slow here.
        ["test_failures each_backend_call_fails allocations_fail_from_some_point_on"],
        True,
        [
            *files("arguments array_objects box_copies copies cuda_arrays devices exchange faults"),
            *files("graphs host_memory launch memory modules streams"),
            *files("removals streams_and_views profile lines strips"),
            *("-k", "not endless"),  # those take 16 million turns of a slow path
        ],
    ),
    "thread": Sanitizer(
        "-fsanitize=thread",
        "libtsan.so",
        ["test_api", "test_base", "test_staging", "test_threads"],
        False,
        [
            *files("array_objects copies cpu_device devices faults graphs"),
            *files("deferred forum_programs launch linalg profile stress"),
            "-k",
            "threads or a_thread",
        ],
    ),
}


def call(*command, **options):
    return subprocess.run([str(word) for word in command], cwd=ROOT, text=True, **options)


def build(sanitizer, folder):
    # -Og builds in half the time of -O1, and one copy of the lane loops in a third of three's.
    # Where addresses are very random, a movable program may be put in the sanitizer's own range.
    flags = f"-Og -g1 -fno-omit-frame-pointer -DCPU_BASELINE_ONLY {sanitizer.flags}"
    choices = {
        "CUPOLA_DEVELOP": "ON",
        "CUPOLA_PYTHON": "ON",
        "Python_EXECUTABLE": sys.executable,
        "CMAKE_BUILD_TYPE": "Debug",
        "CMAKE_C_FLAGS_DEBUG": flags,
        "CMAKE_EXE_LINKER_FLAGS": "-no-pie",
    }
    definitions = [f"-D{name}={value}" for name, value in choices.items()]
    targets = ["all"] if sanitizer.other_c_tests else ["_core", *sanitizer.c_tests]
    for command in (
        ["cmake", "-S", ".", "-B", folder, "-G", "Ninja", *definitions],
        ["ninja", "-C", folder, "-j", JOBS, *targets],
        ["cmake", "--install", folder, "--prefix", folder / "site"],
    ):
        done = call(*command, stdout=subprocess.PIPE)
        if done.returncode:
            sys.exit(done.stdout)


@functools.cache
def fixed_addresses():
    """A prefix that stops the randomising of addresses, if the container allows that."""
    prefix = ["setarch", platform.machine(), "-R"]
    return prefix if call("env", *prefix, "true", capture_output=True).returncode == 0 else []


def settings(reports):
    shared = f"allocator_may_return_null=1:log_path={reports}/report"
    return {
        "CUPOLA_DEVICE": "cpu",
        "CUPOLA_CPU_THREADS": "4",
        "OPENBLAS_NUM_THREADS": "1",
        # With only malloc's own caller on record, a suppression cannot hide a leak of ours.
        "ASAN_OPTIONS": f"{shared}:malloc_context_size=2:quarantine_size_mb=16",
        "LSAN_OPTIONS": f"suppressions={ROOT}/tools/foreign_leaks.txt:print_suppressions=0",
        "UBSAN_OPTIONS": f"{shared}:print_stacktrace=1",
        "TSAN_OPTIONS": f"{shared}:suppressions={ROOT}/tools/foreign_races.txt",
    }


def attempt(command, variables):
    """Reports go to files, where they count even if a test ignores the process that made them."""
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, **settings(folder), **variables}
        done = call(*fixed_addresses(), *command, env=env, stderr=subprocess.PIPE, errors="replace")
        reports = [file.read_text(errors="replace") for file in Path(folder).iterdir()]
    return done, "".join(report for report in reports if VERDICT.search(report))


def never_started(code, said):
    """Once it has started, a sanitizer reports a segmentation fault rather than die of it."""
    return "unexpected memory mapping" in said or (code == -signal.SIGSEGV and not said)


def passes(*command, **variables):
    """GCC's ThreadSanitizer refuses most of the addresses that a kernel with 32 random bits picks.

    So where they cannot be fixed, a command is started again until it gets past that.
    """
    for _ in range(2000):
        done, reports = attempt(command, variables)
        if fixed_addresses() or not never_started(done.returncode, done.stderr + reports):
            break
    passed = done.returncode == 0 and not reports
    if not passed:
        print(done.stderr + reports, flush=True)
    return passed


def run_c_tests(sanitizer, folder):
    # As in `make test`, the C tests have no Python to tell them where NVIDIA's wheels are.
    wheels = Path(sysconfig.get_path("purelib"))
    where = {"CUPOLA_CUDA_PATH": str(wheels)} if (wheels / "nvidia").exists() else {}
    # What `make test` has compiled saves NVRTC's time, which a sanitizer doubles.
    cache, compiled = (
        root / "tests" / "c" / "cache" for root in (folder, ROOT / "build" / "develop")
    )
    if compiled.exists():
        shutil.copytree(compiled, cache, dirs_exist_ok=True)
    variables = {**where, "CUPOLA_CACHE_DIR": str(cache)}
    chosen = [test.split() for test in sanitizer.c_tests]
    commands = [
        ["env", "-C", "tests/c", folder / "tests/c" / name, *rest] for name, *rest in chosen
    ]
    if sanitizer.other_c_tests:
        done = "|".join(name for name, *_ in chosen)
        commands += [["ctest", "--test-dir", folder, "--output-on-failure", "-j", JOBS, "-E", done]]
    results = [passes(*command, **variables) for command in commands]
    return all(results)


def run_python_tests(sanitizer, folder, arguments):
    # Python loads C++ late, and the runtime looks for its exceptions only as it starts.
    libraries = [
        call("cc", f"-print-file-name={name}", capture_output=True).stdout.strip()
        for name in (sanitizer.runtime, "libstdc++.so.6")
    ]
    return passes(
        *("env", f"LD_PRELOAD={' '.join(libraries)}", sys.executable, "-c", PYTEST, "-q"),
        *arguments,
        PYTHONPATH=str(folder / "site"),
        PYTHONMALLOC="malloc",
        CUPOLA_BUILD_DIR=str(folder),
    )


def main(name=None, *arguments):
    results = []
    for chosen in [name] if name else SANITIZERS:
        sanitizer, folder = SANITIZERS[chosen], ROOT / "build" / chosen
        build(sanitizer, folder)
        if not arguments:
            results.append(run_c_tests(sanitizer, folder))
        results.append(run_python_tests(sanitizer, folder, arguments or sanitizer.python_tests))
        print(f"{chosen}: {sum(os.times()[2:4]):.0f} s of processor time so far", flush=True)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
