"""Long loops of a few threads, whose turns the CPU device runs side by side.

Each case is a loop's body in CUDA and in Python. Floats must agree in every bit.
"""

import functools
from types import SimpleNamespace

import numpy as np
import pytest

import pycuda.driver as drv
from pycuda.compiler import SourceModule
from support import kernel, mentions, same

THREADS = 64
LONG = {5: 128, 6: 37, 20: 129, 21: 520, 40: 261, 63: 700}
STARTS = np.cumsum([0, *(LONG.get(i, i % 3) for i in range(THREADS))], dtype=np.int32)
SIZE = int(STARTS[-1]) + 1
TYPES = {
    "f": "float",
    "d": "double",
    "i": "int",
    "I": "unsigned",
    "q": "long long",
    "h": "short",
    "b": "signed char",
}

LOOP = """__global__ void {name}({T} *sums, {T} *y, {T} *out, const {T} *a, const int *at,
                                 const int *starts) {{
    typedef {T} T;
    [[maybe_unused]] __shared__ T tile[64];
    int i = threadIdx.x, first = starts[i], end = starts[i + 1];
    T s = 1, t = 2;
    tile[i] = a[i];
    __syncthreads();
    #pragma unroll {unroll}
    for (int j = first; j < end; j++) {{ {body} }}
    sums[2 * i] = s, sums[2 * i + 1] = t;
}}"""

# The products with 0.5 and 2 are exact, so it does not matter which of them are fused.
CASES = [
    # folds
    ("fdiq", "s += a[at[j]];", "s = s + a[at[j]]"),
    ("fdi", "s -= a[j];", "s = s - a[j]"),
    ("fd", "s = a[j] - s;", "s = a[j] - s"),
    ("fd", "s *= 1 + a[j] / 64;", "s = s * (1 + a[j] / 64)"),
    ("fd", "s = fma(a[j], T(0.5), s);", "s = a[j] / 2 + s"),
    ("fd", "s = fma(s, T(0.5), a[j]);", "s = s / 2 + a[j]"),
    ("Iq", "s = s * 3 + a[j]; t += a[j] * a[at[j]];", "s = s * 3 + a[j]; t = t + a[j] * a[at[j]]"),
    ("fdi", "s = max(s, a[j]); t = min(t, a[j]);", "s = max(s, a[j]); t = min(t, a[j])"),
    ("fdiI", "if (a[j] > s) s = a[j], t = j;", "if a[j] > s: s, t = a[j], j"),
    ("fi", "if (!(a[j] > s)) s = a[at[j]];", "if not a[j] > s: s = a[at[j]]"),
    ("fq", "if (at[j] > 30) s += a[at[j] - 31];", "if at[j] > 30: s = s + a[at[j] - 31]"),
    ("fq", "if (at[j] == 9) s = a[j];", "if at[j] == 9: s = a[j]"),
    ("i", "s -= end; t += s * a[j];", "s = s - end; t = t + s * a[j]"),
    # other recurrences, and a value that is carried but is in none
    (
        "Iq",
        "s = (s ^ a[j]) * 5; t += a[s & 63] ^ a[at[j]];",
        "s = (s ^ a[j]) * 5; t = t + (a[s & 63] ^ a[at[j]])",
    ),
    (
        "I",
        "bool p = s & 4; s = at[j] > 9 && p ? s >> 1 : s + a[at[j]]; t += p ? a[j] : a[at[j] / 2];",
        "p = s & 4; s = s >> 1 if at[j] > 9 and p else s + a[at[j]]\n"
        "t = t + (a[j] if p else a[at[j] // 2])",
    ),
    (
        "I",
        "T u = s + t + a[at[j]] * a[j]; s = t; t = u;",
        "s, t = t, s + t + a[at[j]] * a[j]",
    ),
    ("fd", "s += a[j] - t; t = a[j];", "s = s + (a[j] - t); t = a[j]"),
    (
        "f",
        "bool p = s == t || s > 3; s = p ? s / 2 : s + 1; if (p) y[j] = a[at[j]] + a[at[at[j]]];",
        "p = s == t or s > 3; s = s / 2 if p else s + 1\nif p: y[j] = a[at[j]] + a[at[at[j]]]",
    ),
    ("i", "if (s == at[j]) s = at[j + 1];", "if s == at[j]: s = at[j + 1]"),
    # branches and exits
    (
        "f",
        "T u = a[j], v = a[at[j]]; s += end > 500 ? u : v; t += end > 500 ? v : u;",
        "u, v = (a[j], a[at[j]]) if end > 500 else (a[at[j]], a[j]); s = s + u; t = t + v",
    ),
    (
        "f",
        "bool p = at[j] & 1 ? a[j] > 0 : at[at[j]] < 9; s += p ? 3 : 5;",
        "p = a[j] > 0 if at[j] & 1 else at[at[j]] < 9; s = s + (3 if p else 5)",
    ),
    (
        "i",
        "if (at[j] & 1) { if (a[j] > 0) s += a[at[j]]; } else t += a[at[j] + 1];",
        "if at[j] & 1 and a[j] > 0: s = s + a[at[j]]\nif not at[j] & 1: t = t + a[at[j] + 1]",
    ),
    (
        "f",
        "s += a[j]; if (j > first + 200 && at[j] == 3) break; t += a[at[j]];",
        "s = s + a[j]\nif j > first + 200 and at[j] == 3: break\nt = t + a[at[j]]",
    ),
    ("f", "if ((s += fabsf(a[j])) > 150) break;", "s = s + abs(a[j])\nif s > 150: break"),
    # addresses
    ("fh", "s += tile[at[j]] + tile[3];", "s = s + (a[at[j]] + a[3])"),
    ("db", "s += a[first + end - 1 - j];", "s = s + a[first + end - 1 - j]"),
    ("i", "s += (at[j] == 9 ? y : a)[j];", "s = s + (y if at[j] == 9 else a)[j]"),
    # stores
    ("f", "out[i] = y[j] = a[j];", "out[i] = y[j] = a[j]"),
    (
        "i",
        "tile[i] += a[at[j]]; y[j] = tile[i];",
        "y[j] = a[at[j]] + (y[j - 1] if j > first else a[i])",
    ),
    ("fdhb", "y[j] = a[at[j]];", "y[j] = a[at[j]]"),
    ("fd", "y[j] += a[j];", "y[j] += a[j]"),
    ("f", "y[first + end - 1 - j] -= a[j];", "y[first + end - 1 - j] -= a[j]"),
    (
        "i",
        "if (at[j] & 1) y[j] = 7; else s += y[j];",
        "if at[j] & 1: y[j] = 7\nelse: s = s + y[j]",
    ),
    ("fdh", "out[i] += a[j];", "out[i] += a[j]"),
    ("fq", "if (at[j] > 9) out[i] += a[j];", "if at[j] > 9: out[i] += a[j]"),
    (
        "ib",
        "if (at[j] & 1) y[first + at[j] % (end - first)] = a[j];",
        "if at[j] & 1: y[first + at[j] % (end - first)] = a[j]",
    ),
    # stores that a later turn reads or overwrites
    ("f", "if (j > first + 2) y[j] = y[j - 3] + 1;", "if j > first + 2: y[j] = y[j - 3] + 1"),
    ("i", "y[first + at[j] % (end - first)] += j;", "y[first + at[j] % (end - first)] += j"),
    (
        "i",
        "y[j] = j; if (at[j] & 1 && j + 1 < end) y[j + 1] = -1;",
        "y[j] = j\nif at[j] & 1 and j + 1 < end: y[j + 1] = -1",
    ),
    (
        "i",
        "y[j] = a[j]; s += y[first + (j - first) / 2];",
        "y[j] = a[j]; s = s + y[(first + j) // 2]",
    ),
]
TYPED = [(code, *case) for codes, *case in CASES for code in codes]
UNROLLS = 1, 4


@functools.cache
def module():
    return SourceModule(
        "\n".join(
            LOOP.format(name=f"k{number}_{unroll}", T=TYPES[code], body=body, unroll=unroll)
            for number, (code, body, _) in enumerate(TYPED)
            for unroll in UNROLLS
        )
    )


def operands(code):
    rng = np.random.default_rng(1)
    a, y = (rng.normal(size=SIZE) * (1 if code in "fd" else 30) for _ in range(2))
    a, y = (x.astype(code if code in "fd" else np.int64).astype(code) for x in (a, y))
    return SimpleNamespace(
        sums=np.zeros((THREADS, 2), code),
        y=y,
        out=np.ones(THREADS, code),
        a=a,
        at=rng.integers(0, 64, SIZE, np.int32),
    )


def in_python(code, body):
    arrays = operands(code)
    loop = "for j in range(first, end):\n " + body.replace("\n", "\n ")
    loop, number = compile(loop, "loop", "exec"), np.dtype(code).type
    for i in range(THREADS):
        names = vars(arrays) | {"s": number(1), "t": number(2), "i": i}
        names |= {"first": int(STARTS[i]), "end": int(STARTS[i + 1])}
        with np.errstate(over="ignore"):
            exec(loop, names)
        arrays.sums[i] = names["s"], names["t"]
    return arrays


@pytest.mark.parametrize("number", range(len(TYPED)), ids=[f"{TYPES[c]}: {b}" for c, b, _ in TYPED])
def test_a_loop_gives_what_it_gives_turn_by_turn(number):
    code, _, body = TYPED[number]
    expected = in_python(code, body)
    for unroll in UNROLLS:
        got = operands(code)
        k = module().get_function(f"k{number}_{unroll}")
        k(*map(drv.InOut, vars(got).values()), drv.In(STARTS), block=(THREADS, 1, 1))
        for name in "sums", "y", "out":
            same(getattr(got, name), getattr(expected, name))


@pytest.mark.parametrize("is_local", [0, 1])
def test_a_function_whose_loop_reads_a_predicate_its_thread_and_any_memory(is_local):
    source = """__device__ __noinline__ int add(const int *x, const int *at, int first, int end) {
        int sum = 0, own, term;
        asm volatile(".reg .pred is_long; setp.gt.s32 is_long, %0, 500;" :: "r"(end - first));
        for (int j = first; j < end; j++) {
            asm volatile("mov.u32 %0, %%tid.x;" : "=r"(own));
            asm volatile("selp.s32 %0, %1, %2, is_long;" : "=r"(term) : "r"(x[at[j]]), "r"(own));
            sum += term;
        }
        return sum;
    }
    __global__ void k(int *out, const int *x, const int *at, const int *starts, int is_local) {
        int i = threadIdx.x, copy[64];
        for (int j = 0; j < 64; j++) copy[j] = x[j];
        out[i] = add(is_local ? copy : x, at, starts[i], starts[i + 1]);
    }"""
    given, out = operands("i"), np.empty(THREADS, np.int32)
    arrays = map(drv.In, (given.a, given.at, STARTS))
    kernel(source, "k")(drv.Out(out), *arrays, np.int32(is_local), block=(THREADS, 1, 1))
    rows = np.split(given.a[given.at], STARTS[1:])[:-1]
    expected = [row.sum() if len(row) > 500 else i * len(row) for i, row in enumerate(rows)]
    same(out, np.array(expected, np.int32))


def test_directed_rounding_ends_with_its_instruction():
    source = """__global__ void k(float2 *y, const float *a, const int *starts) {
        for (int j = starts[threadIdx.x]; j < starts[threadIdx.x + 1]; j++)
            y[j] = make_float2(__fadd_ru(a[j], 1e-20f), __fadd_rn(a[j], 2e-20f));
    }"""
    a, y = operands("f").a[:-1], np.empty((SIZE - 1, 2), np.float32)
    kernel(source, "k")(drv.Out(y), drv.In(a), drv.In(STARTS), block=(THREADS, 1, 1))
    same(y, np.column_stack([np.nextafter(a, np.float32(9)), a]))


@pytest.mark.cpu_only
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("gap", [0, 1, 50, 200])
def test_threads_whose_stores_run_into_each_other_keep_in_step(gap, step):
    source = """__global__ void k(int *y, const int *lengths, int gap, int step) {
        int i = threadIdx.x, length = lengths[i], *own = y + 1000 + i / 16 * gap;
        #pragma unroll 1
        for (int j = 0; j < length; j++) own[j * step] = own[j * step] * 3 + i;
    }"""
    lengths, y = np.zeros(THREADS, np.int32), np.ones(3000, np.int32)
    lengths[::16] = 700, 300, 900, 500
    expected = y.copy()
    for turn in range(lengths.max()):
        live = np.flatnonzero(lengths > turn)
        places = 1000 + live // 16 * gap + turn * step
        expected[places] = expected[places] * 3 + live
    k = kernel(source, "k")
    k(drv.InOut(y), drv.In(lengths), np.int32(gap), np.int32(step), block=(THREADS, 1, 1))
    same(y, expected)


# Where thread `r` of four reads in turn `j`: the next one's row of `y`, or else of `x`.
SOURCES = {
    "(r == 3 ? x : y)": lambda r, j: r < 3,
    "(j < 90 ? x : y)": lambda r, j: j >= 90,
    "both[j >= 90]": lambda r, j: j >= 90,
    "walker": lambda r, j: j % 2,
    "anywhere": lambda r, j: True,
}


@pytest.mark.cpu_only
@pytest.mark.parametrize("memory", ["all", "tile"])
@pytest.mark.parametrize("source", SOURCES)
def test_threads_that_may_read_each_others_stores_keep_in_step(source, memory):
    text = f"""__global__ void k(int *all, int *x, const int *lengths, int **both) {{
        __shared__ int tile[2048];
        int r = threadIdx.x / 16, length = lengths[threadIdx.x], *y = {memory};
        both[0] = x, both[1] = y;
        for (int j = threadIdx.x; j < 2048; j += 64) y[j] = 0;
        __syncthreads();
        int *walker = x, *other = y, *anywhere = both[lengths[1] + 1];
        #pragma unroll 1
        for (int j = 0; j < length; j++) {{
            y[r * 512 + j + 1] = {source}[(r + 1) % 4 * 512 + j] + r + 1;
            int *next = other; other = walker; walker = next;
        }}
        __syncthreads();
        for (int j = threadIdx.x; j < 2048; j += 64) all[j] = y[j];
    }}"""
    lengths, x = np.zeros(THREADS, np.int32), np.arange(2048, dtype=np.int32).reshape(4, 512)
    lengths[::16] = 500
    got, expected = np.empty_like(x), np.zeros_like(x)
    for j, r in np.ndindex(500, 4):
        expected[r, j + 1] = (expected if SOURCES[source](r, j) else x)[(r + 1) % 4, j] + r + 1
    k = kernel(text, "k", options=["-w"])
    k(drv.Out(got), drv.In(x), drv.In(lengths), drv.mem_alloc(16), block=(THREADS, 1, 1))
    same(got, expected)


def stray(body, x, bad=0):
    source = f"""__global__ void k(int *out, int *x, const int *at, int length) {{
        int sum = 0;
        for (int j = 0; j < (threadIdx.x == 37 ? length : 1); j++) {{ {body}; }}
        out[threadIdx.x] = sum;
    }}"""
    out, at = np.empty(THREADS, np.int32), np.arange(1000, dtype=np.int32) % 300
    at[333] = bad
    kernel(source, "k")(drv.Out(out), x, drv.In(at), np.int32(500), block=(THREADS, 1, 1))
    return out[37]


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("body", "bad", "words"),
    [
        ("sum += x[at[j]]", 10**6, "read 4 bytes at offset 4000000"),
        ("if (at[j] > 100) sum += x[at[j]]", 10**6, "read 4 bytes at offset 4000000"),
        ("sum += x[j * 100]", 0, "read past the end of `x`"),
        ("sum += *(int *)((char *)x + at[j] * (j == 333 ? 1 : 4))", 2, "misaligned"),
        ("x[at[j]] = j", -1, "before the start of `x`"),
        ("x[j] = at[j]", 0, "wrote 4 bytes at offset 1600"),
        ("x[j] += at[j] == 7; x[399 - j] = 1", 0, "`x`"),
    ],
)
def test_a_bad_access_far_into_a_loop_is_reported(body, bad, words):
    with pytest.raises(drv.Error) as caught:
        stray(body, drv.InOut(np.zeros(400, np.int32)), bad)
    mentions(str(caught.value), words, r"thread \(37, 0, 0\)", "kernel.cu:3")


@pytest.mark.cpu_only
def test_the_stores_before_a_fault_are_made_and_no_others():
    x = drv.pagelocked_zeros(1000, np.int32, mem_flags=drv.host_alloc_flags.DEVICEMAP)
    with pytest.raises(drv.Error, match="past the end of `at`"):
        stray(
            "x[j] = 1; x[500 + j] = at[at[j]] < 0 ? 3 : 2",
            np.intp(x.base.get_device_pointer()),
            10**6,
        )
    same(x, np.repeat(np.array([1, 0, 2, 0], np.int32), [334, 166, 333, 167]))


@pytest.mark.cpu_only
def test_near_reads_far_into_a_loop_give_zeros():
    with pytest.warns(Warning, match=r"thread \(37, 0, 0\)"):
        assert stray("sum += x[j]", drv.In(np.ones(495, np.int32))) == 495


@pytest.mark.parametrize(
    ("body", "turns"),
    [("if (at[j] > 999) break; sum += x[at[j]]", 333), ("if (at[j] < 999) sum += x[at[j]]", 499)],
)
def test_an_access_that_no_turn_makes_is_no_fault(body, turns):
    assert stray(body, drv.In(np.ones(300, np.int32)), 10**6) == turns
