"""The guard leaves correct programs alone, and checks the launches that it says it does.

The CPU device needs no twins, but runs them under CUPOLA_TEST_TWINS: see the last test.
"""

import os
import random
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

from pycuda.compiler import SourceModule
from support import holds, kernel, mentions, run, same

COUNT = 128  # of 4 bytes: a whole number of the GPU's allocation units, so that neighbours touch
BLOCK = (COUNT, 1, 1)
RAMP = np.arange(COUNT, dtype=np.int32)


# What a thread stores (`a` and `b` hold RAMP, and `n` is 1), what stands before, and the result.
CORRECT = {
    "difference of two allocations": (
        'long d = (char *)b - (char *)a; asm("" : "+l"(d)); int v = *(int *)((char *)(a + i) + d);',
        "",
        RAMP,
    ),
    "stride between two allocations": (
        "long stride = b - a; int v = 0; for (int k = 0; k < 2 * n; k++) v += a[i + k * stride];",
        "",
        2 * RAMP,
    ),
    "pointer that is moved to another allocation": (
        "moved[i] = a + i; char *volatile before = (char *)a, *volatile now = (char *)b;"
        "int v = *(int *)((char *)moved[i] + (now - before));",
        "__device__ int *volatile moved[128];",
        RAMP,
    ),
    "pointer that changes allocation in a loop": (
        "int *p = a, *q = b, v = 0;"
        "for (int k = 0; k < 3 * n; k++) { v += p[i]; int *t = p; p = q; q = t; }",
        "",
        3 * RAMP,
    ),
    "pointer that is shuffled": (
        "int v = ((int *)__shfl_xor_sync(~0u, (size_t)(i % 2 ? a : b), 1))[i];",
        "",
        RAMP,
    ),
    "pointer that is rounded down": ("int v = *(int *)((size_t)(a + i) & ~15ul);", "", RAMP & ~3),
    "pointer with a tag": (
        "volatile size_t t = (size_t)a | 1ul << 63; int v = ((int *)(t << 1 >> 1))[i];",
        "",
        RAMP,
    ),
    "shared, local or global": (
        "__shared__ int s[128]; int own[2] = {i, i}; s[i] = i;"
        "int v = *(i % 3 == n ? s + i : i % 3 ? own + n : a + i);",
        "",
        RAMP,
    ),
    "end pointer in memory": (
        "ends[0] = a + 128; ends[1] = b + 128; __syncthreads(); int v = ends[i % 2][-1 - i];",
        "__device__ int *volatile ends[2];",
        RAMP[::-1],
    ),
    "index from one": (
        "firsts[0] = a - 1; firsts[1] = b - 1; __syncthreads(); int v = firsts[i % 2][i + 1];",
        "__device__ int *volatile firsts[2];",
        RAMP,
    ),
    "access that is predicated off": (
        'int v = 5; asm("{ .reg .pred p; setp.lt.s32 p, %2, 128; @p ld.s32 %0, [%1]; }"'
        ': "+r"(v) : "l"(a + 2 * i), "r"(2 * i));',
        "",
        np.where(RAMP < 64, 2 * RAMP, 5),
    ),
    "scan that relies on a warp's lock step": (
        "__shared__ volatile int s[128]; s[i] = a[i];"
        "for (int d = 1; d < 32; d *= 2) if (i % 32 >= d) s[i] += s[i - d];"
        "int v = s[i];",
        "",
        RAMP.reshape(-1, 32).cumsum(axis=1).ravel(),
    ),
    "local array given to a function": (
        "int own[4]; fill(own, 3 + n, i); int v = own[2 + n];",
        "__device__ __noinline__ void fill(int *p, int n, int v) { while (n--) *p++ = v; }",
        RAMP,
    ),
    "recursion": (
        "int v = walk(a, i % 5);",
        "__device__ int walk(int *p, int n) { return n ? walk(p, n - 1) * 2 - p[n] : p[0]; }",
        np.int32([0, -1, -4, -11, -26])[RAMP % 5],
    ),
    "function pointer": (
        "int v = table[i % 2](a, i);",
        "__device__ int plus(int *p, int i) { return p[i]; }"
        "__device__ int minus(int *p, int i) { return -p[i]; }"
        "__device__ int (*table[])(int *, int) = {plus, minus};",
        np.where(RAMP % 2, -RAMP, RAMP),
    ),
    "function pointer that is chosen, and stored": (
        "kept[i] = i % 2 ? minus : plus; int v = kept[i](a, i);",
        "__device__ int plus(int *p, int i) { return p[i]; }"
        "__device__ int minus(int *p, int i) { return -p[i]; }"
        "__device__ int (*volatile kept[128])(int *, int);",
        np.where(RAMP % 2, -RAMP, RAMP),
    ),
    "constant that is indexed by data": (
        "int v = steps[a[i] % 4] + steps[n];",
        "__constant__ int steps[4] = {3, 1, 4, 2};",
        np.int32([3, 1, 4, 2])[RAMP % 4] + 1,
    ),
    "loop with loaded bounds, up to the last element": (
        "int v = 0; for (int j = a[i]; j <= a[127]; j++) v += b[j];",
        "",
        RAMP[::-1].cumsum()[::-1],
    ),
    "loop with a loaded stride, down to the first element": (
        "int v = 0; for (int j = a[i] / 3; j >= 0; j--) v += b[j * a[3]];",
        "",
        3 * (RAMP // 3) * (RAMP // 3 + 1) // 2,
    ),
    "gathers between writes": (
        "int v = 0; out[i] = i;"
        "for (int k = 0; k < 9 * n; k++) { v += b[a[out[i]]]; out[i] = (i + k + 1) % 128; }",
        "",
        ((RAMP[:, None] + np.arange(9)) % COUNT).sum(axis=1),
    ),
    "memory from malloc": (
        "volatile int *p = (int *)malloc(8); p[n] = i; int v = p[1]; free((void *)p);",
        "",
        RAMP,
    ),
    "more registers than a twin can add to": (
        "int t[48], v = 0;\n#pragma unroll\n"
        "for (int k = 0; k < 48; k++) t[k] = ((volatile int *)a)[(i + k * n) % 128];"
        "__syncthreads();\n#pragma unroll\n"
        "for (int k = 0; k < 48; k++) v += t[k] * ((volatile int *)b)[n];",
        "",
        ((RAMP[:, None] + np.arange(48)) % COUNT).sum(axis=1),
    ),
}


PAST_THE_GUARD = {
    "difference of two allocations",
    "stride between two allocations",
    "pointer that is moved to another allocation",
    "pointer that is shuffled",
    "pointer with a tag",
    "memory from malloc",
}


@pytest.mark.parametrize("guard", ["auto", "always"])
@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_program_is_left_alone(drv, twins, name, guard):
    body, before, expected = CORRECT[name]
    source = f"""{before}
        __global__ void good(int *out, int *a, int *b, int n) {{
            int i = threadIdx.x % 128; {body}
            out[i] = v;
        }}"""
    _, a, b, out = (drv.to_device(RAMP) for _ in range(4))
    good = kernel(source, "good", guard=guard)
    widest = good.max_threads_per_block if "registers" in name else COUNT
    with warnings.catch_warnings():
        if name in PAST_THE_GUARD:
            warnings.filterwarnings("ignore", "kernel good is not checked where")
        good(out, a, b, 1, block=(widest, 1, 1))
    holds(out, np.int32(expected))


# Each lane adds up 0 to i % 5 - 1, in its own time.
DIVERGENT = {
    "counted": "for (int j = 0; j < a[i] % 5; j++) v += a[j];",
    "polled": "for (long j = 0; j < a[i] % 5; j++) v += a[j];",
    "nested": "for (int j = 0; j < i % 5; j++) for (int k = 0; k < a[j]; k++) v += a[k] - k + 1;",
    "in a branch": "if (i % 5 > 2) for (int j = 0; j < i % 5; j++) v += a[j];"
    "else if (i % 5 == 2) v = a[a[i] % 5 - 1];",
    "left early": "for (int j = 0; j < 9; j++) { if (a[j] == i % 5) break; v += a[a[j]]; }",
    "dividing": "for (int j = 0; j < a[i] % 5; j++) v += a[j] * 3.f / a[3];",
    "dividing at length": "for (long j = 0; j < a[i] % 5 * 5000; j++)"
    "v += j % 5000 ? a[0] / (a[j % 7] + 1.f) : j / 5000;",
    "calling": "for (long j = 0; j < i % 5; j++) v += add_up(a + j, 1);",
    "near reads": "for (int j = 0; j < i % 5; j++) v += a[j] + a[-1 - j] / 3.f;",
    "in a function": "v = add_up(a, i % 5);",
    "volatile": "sums[i] = 0; for (int j = 0; j < a[i] % 5; j++) sums[i] += a[a[j]]; v = sums[i];",
    "atomic": "sums[i] = 0; for (int j = 0; j < a[i] % 5; j++) atomicAdd((int *)sums + i, a[a[j]]);"
    "v = sums[i];",
}


@pytest.mark.parametrize("name", DIVERGENT)
@pytest.mark.filterwarnings("ignore:.*read before the start")
def test_a_warp_comes_together_after_a_loop(drv, twins, name):
    """Programs written for older GPUs count on it, as in this reduction with no barrier."""
    source = f"""
        __device__ __noinline__ int add_up(const int *a, int n) {{
            int sum = 0;
            for (int j = 0; j < n; j++) sum += a[j];
            return sum;
        }}
        __global__ void good(int *out, const int *a) {{
            __shared__ volatile int sums[128];
            int i = threadIdx.x, v = 0; {DIVERGENT[name]}
            int active = __popc(__activemask());
            sums[i] = v;
            for (int step = 16; step; step /= 2) sums[i] = v += sums[i ^ step];
            out[i] = 1000 * active + v;
        }}"""
    out = drv.to_device(RAMP)
    kernel(source, "good", guard="always")(out, drv.to_device(RAMP), block=BLOCK)
    sums = (RAMP % 5 * (RAMP % 5 - 1) // 2).reshape(-1, 32).sum(1, dtype=np.int32)
    holds(out, 32000 + sums.repeat(32))


def test_bare_addresses_at_the_seam_of_two_allocations(drv, twins):
    source = "__global__ void last(int *out, int *end) { *out += end[-1]; }"
    last, out = kernel(source, "last"), drv.to_device(np.int32([0]))
    buffers = [drv.to_device(RAMP) for _ in range(4)]
    for blocks, buffer in enumerate(buffers, 1):
        last(out, int(buffer) + RAMP.nbytes, block=(1, 1, 1), shared=blocks)
    holds(out, np.int32([4 * 127]))


def test_the_twin_has_the_kernels_variables_and_attributes(drv, twins):
    module = SourceModule(
        """
        __device__ int total = 100; __constant__ int steps[2] = {1, 2};
        __global__ void step(int at) {
            extern __shared__ volatile int room[];
            static int calls;
            room[at] = steps[at % 2];
            total += room[at] + 1000 * calls++;
        }""",
        guard="always",
    )
    step = module.get_function("step")
    step(0, block=(1, 1, 1), shared=4)
    drv.Context.synchronize()
    step(0, block=(1, 1, 1), shared=4)
    drv.memcpy_htod(module.get_global("steps")[0], np.int32([10, 20]))
    step.set_attribute(drv.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, 60_000)
    step(14_999, block=(1, 1, 1), shared=60_000)
    holds(module.get_global("total")[0], np.int32([3122]))
    step(15_000, block=(2, 1, 1), shared=60_000)
    with pytest.raises(drv.LaunchError, match="past the end of `room`"):
        drv.Context.synchronize()


def random_arithmetic(rng, name, real):
    """Products with one use and with several, among gathers, stores, branches and barriers."""
    values = ["x[i]", "x[i + 1]", "x[2 * i]"]
    lines = []
    for k in range(24):
        a, b, c = (rng.choice(values[-5:]) for _ in range(3))
        gathered = f"x[at[(i + {k}) % 128]]"
        forms = [f"{a} * {b}", f"{a} * {b}", f"{a} - {b}", f"{a} * {b} - {c}", f"-{a} + {gathered}"]
        forms += [f"{a} - {gathered}", f"{gathered} * {a}", f"{a} / (2 + {b} * {b})"]
        forms += [f"{a} * scale", f"{a} * gain", f"{gathered} * ({real})0.7"]
        lines.append(f"{real} v{k} = {rng.choice(forms)};")
        values.append(f"v{k}")
        store = f"out[{k} * 128 + i] = {rng.choice(values[-3:])};"
        lines.append(rng.choice(["", "", store, f"if (i % 3) {store}", "__syncthreads();"]))
    return f"""__global__ void {name}({real} *out, {real} *x, int *at, {real} scale) {{
        int i = threadIdx.x; {" ".join(lines)} out[24 * 128 + i] = v23 - v22 - v21; }}"""


@pytest.mark.gpu_only
@pytest.mark.parametrize("real", ["float", "double"])
@pytest.mark.parametrize("guard", ["auto", "always"])
def test_a_twin_and_its_plain_kernel_agree_bit_for_bit(drv, real, guard):
    rng, names = random.Random(real), [f"k{k}" for k in range(30)]
    source = f"__constant__ {real} gain = 1.7;"
    source += "\n".join(random_arithmetic(rng, name, real) for name in names)
    modules = [SourceModule(source, options=["-w"], guard=guard) for guard in ("off", guard)]
    numbers = np.random.default_rng(0)
    x = numbers.uniform(-1, 1, 256).astype({"float": np.float32, "double": np.float64}[real])
    at = numbers.integers(0, 256, COUNT, np.int32)
    for name in names:
        results = np.zeros((2, 25 * COUNT), x.dtype)
        for result, module in zip(results, modules, strict=True):
            module.get_function(name)(drv.InOut(result), drv.In(x), drv.In(at), 1.3, block=BLOCK)
        same(*results.view(np.uint8))


@pytest.mark.parametrize(
    "others",
    [
        "__syncthreads(); out[i] = __shfl_xor_sync(~0u, i, 1); __syncthreads();",
        "while (!((volatile int *)out)[5]) {}",
        "for (size_t k = 0; k < (size_t)n << 60; k++) out[i] ^= out[(i + k) % 128];",
    ],
    ids=["barrier", "flag", "long loop"],
)
def test_a_thread_that_stops_does_not_hang_the_rest(drv, twins, others):
    source = f"""__global__ void stop(int *out, int n) {{
        int i = threadIdx.x;
        if (i == 5) out[128 * n] = 1;
        {others}
    }}"""
    kernel(source, "stop")(drv.to_device(RAMP * 0), 1, block=BLOCK)
    with pytest.raises(drv.LaunchError, match=r"thread \(5, 0, 0\)"):
        drv.Context.synchronize()


@pytest.mark.parametrize(
    "line",
    [
        "v = a[far]; kept = v; v += a[0];",
        "v = a[far]; atomicAnd((int *)&kept, v); v += a[0];",
        "v = a[far]; v += a[-1];",
        "v = a[-1]; v += a[far];",
    ],
)
@pytest.mark.filterwarnings("ignore:.*read before the start")
def test_a_far_read_is_the_last_thing_that_its_thread_does(drv, line):
    module = SourceModule(f"""__device__ volatile int kept = 7;
        __global__ void stray(volatile int *a, int far) {{
            int v; {line}
            kept = v;
        }}""")
    module.get_function("stray")(drv.to_device(RAMP), 1 << 20, block=(1, 1, 1))
    with pytest.raises(drv.LaunchError, match="offset 4,194,304"):
        drv.Context.synchronize()
    holds(module.get_global("kept")[0], np.int32([7]))


@pytest.mark.gpu_only
def test_blocks_that_fill_the_device_and_wait_for_each_other(drv):
    source = """__global__ void meet(unsigned *counts, int **rows, int *at) {
        int i = threadIdx.x % 128, v = 0;
        #pragma unroll
        for (int k = 0; k < 12; k++) v += rows[k][at[(i + k) % 128]];
        if (threadIdx.x == 0) {
            atomicAdd(counts, v != 0);
            long long start = clock64();
            while (*(volatile unsigned *)counts < gridDim.x && clock64() - start < 4e9) {}
            atomicAdd(counts + 1, *(volatile unsigned *)counts == gridDim.x);
        }
        __syncthreads();
    }"""
    meet, device = kernel(source, "meet"), drv.Context.get_device()
    threads = min(device.max_threads_per_multiprocessor, 65536 // (-meet.num_regs // 8 * -8))
    blocks = threads // 256 * device.multiprocessor_count
    counts, ramp = drv.to_device(np.uint32([0, 0])), drv.to_device(RAMP)
    rows = drv.to_device(np.full(12, int(ramp), np.uintp))
    meet(int(counts), int(rows), ramp, block=(256, 1, 1), grid=(blocks, 1))
    holds(counts, np.uint32([blocks, blocks]))


def test_a_loop_of_bad_launches_that_never_waits(drv, twins):
    bad = kernel("__global__ void bad(int *out, int at) { out[(size_t)at << 8] = 0; }", "bad")
    out = drv.to_device(RAMP)
    for _ in range(600):
        bad(out, 1 << 30, block=(1, 1, 1))
    with pytest.raises(drv.LaunchError, match="599 later launches"):
        drv.Context.synchronize()


def test_many_new_shapes_that_never_wait(drv, twins):
    count = kernel("__global__ void count(int *out) { *out += 1; }", "count", guard="always")
    out = drv.to_device(np.int32([0]))
    for shared in range(3000):
        count(out, block=(1, 1, 1), shared=shared)
    holds(out, np.int32([3000]))


def test_a_query_that_finds_the_launch_done_reports_it(drv, twins):
    stream = drv.Stream()
    bad = kernel("__global__ void bad(int *out) { out[128] = 0; }", "bad")
    bad(drv.to_device(RAMP), block=(1, 1, 1), stream=stream)
    del bad
    with pytest.raises(drv.LaunchError, match="past the end of `out`"):
        list(iter(stream.is_done, True))


def test_fixed_places_in_a_frame_need_no_checks(drv, twins, capfd, monkeypatch):
    monkeypatch.setenv("CUPOLA_GUARD_LOG", "1")
    source = "__global__ void own(int *out) { volatile int a[2];" + "a[1] = 1;" * 251
    own = kernel(source + "a[2] = a[1]; }", "own", options=["-G", "-w"], guard="always")
    own(None, block=(1, 1, 1))
    with pytest.raises(drv.LaunchError, match="own wrote past the end"):
        drv.Context.synchronize()
    mentions(capfd.readouterr().err, r"own has a full twin with \d checks?,")


def test_a_policy_that_does_not_exist(tmp_path):
    process = run(tmp_path, "import pycuda.autoinit", CUPOLA_GUARD="sometimes")
    mentions(process.stderr, "CUPOLA_GUARD", "sometimes", "always")


@pytest.mark.cpu_only
@pytest.mark.skipif("CUPOLA_TEST_TWINS" in os.environ, reason="this is that run")
def test_twins_on_the_cpu_device():
    """A twin has no line information, so a fault that got past it would fail these tests.

    Those on freed memory are left out, because this device's freed addresses are not those of
    the pool's blocks.
    """
    names = "guard", "faults", "policy", "indirect", "columns"
    files = [str(Path(__file__).with_name(f"test_{name}.py")) for name in names]
    command = [sys.executable, "-m", "pytest", "-q", "-k", "not freed", *files]
    settings = {"CUPOLA_TEST_TWINS": "1", "CUPOLA_GUARD": "auto"}
    process = subprocess.run(command, env=os.environ | settings, text=True, capture_output=True)
    assert process.returncode == 0, process.stdout


@pytest.mark.gpu_only
def test_a_kernel_may_wait_for_the_first_launch_of_another(drv):
    source = """
        __global__ void waits(volatile int *flags) {
            for (long long start = clock64(); !flags[0] && clock64() - start < 10000000000LL;) {}
            flags[1] = flags[0];
        }
        __global__ void sets(int *flags) { flags[flags[2]] = 1; }"""
    waits, sets = kernel(source, "waits"), kernel(source, "sets")
    flags, first, second = drv.to_device(np.zeros(3, np.int32)), drv.Stream(), drv.Stream()
    waits(flags, block=(1, 1, 1), stream=first)
    sets(flags, block=(1, 1, 1), stream=second)
    holds(flags, np.int32([1, 1]))
