"""Loaded pointers, constants and functions in a twin, and twins in graphs."""

import itertools

import numpy as np
import pytest
from launches import ONE, RAMP, ROWS, SCATTER, STEP, WARP, fault

from cupola import NearReadWarning
from pycuda.compiler import SourceModule
from support import holds, kernel, mentions, same

# Loaded pointers


@pytest.mark.parametrize("others", [0, 17_000])
def test_a_loaded_pointer_is_checked_as_allocations_come_and_go(drv, others):
    k, rows = kernel(ROWS, "k"), drv.mem_alloc(8)
    alive = [drv.mem_alloc(4) for _ in range(others)]
    for count in range(1, 150):
        row = drv.mem_alloc(4 * count)
        alive += [row] * (count % 3 > 0)
        drv.memcpy_htod(rows, np.uint64([int(row)]))
        k(rows, count - 1, **ONE)
        drv.Context.synchronize()
        if count % 10 == 1:
            k(rows, count, **ONE)
            assert fault(drv).allocation_size == 4 * count


SUM_OF_ROWS = """__global__ void k(int *out, int **rows, int count, int column) {
        for (int row = 0; row < count; row++) out[threadIdx.x] += rows[row][column];
    }
    __global__ void each(int *out, int **rows, int count, int column) {
        #pragma unroll 1
        for (int row = 0; row < count; row++) out[threadIdx.x] += rows[row][column];
    }
    __global__ void last(int *out, int **rows, int count, int column) {
        int *row = rows[count - 1];
        for (int turn = 0; turn < count; turn++) out[threadIdx.x] += row[column + turn / 99];
    }"""


@pytest.mark.parametrize("is_variable", [False, True])
@pytest.mark.parametrize("name", ["k", "each", "last"])
def test_a_pointer_is_not_taken_for_one_that_was_looked_up_before(drv, name, is_variable):
    """Thousands of pointers into one array leave it in all the table's recent answers: `k` fills
    those that go by slot, and `each` those that go by pointer."""
    k, out = kernel(SUM_OF_ROWS, name), drv.to_device(np.int32([0]))
    module, small = SourceModule("__device__ int large[1 << 20];"), drv.to_device(RAMP)
    large = module.get_global("large")[0] if is_variable else drv.mem_alloc(1 << 22)
    drv.memset_d32(large, 1, 1 << 20)
    rows = drv.to_device(int(large) + np.arange(0, 1 << 22, 256, dtype=np.uint64))
    kernel(SUM_OF_ROWS, "k" if name == "k" else "each")(out, rows, 1 << 14, 63, **ONE)
    holds(out, np.int32([1 << 14]))
    drv.memcpy_htod(rows, np.uint64([int(small) + 8] * 9))
    for column in -2, 125:
        k(out, rows, 9, column, **ONE)
    holds(out, np.int32([(1 << 14) + 9 * 127]))
    with pytest.warns(NearReadWarning, match="past the end"):
        k(drv.InOut(np.int32([0])), rows, 9, 126, **ONE)


@pytest.mark.parametrize("guard", ["auto", "always"])
def test_a_look_up_between_two_writes_loses_neither(drv, guard):
    """`other` is looked up between two writes that share a test."""
    source = """__global__ void k(int **rows, int **others, const int *wanted, int count) {
        #pragma unroll 1
        for (int i = 0; i < count; i++) {
            int *row = rows[i];
            row[0] = 1;
            int *other = others[i];
            row[1] = 2;
            if (wanted[i]) other[0] = 3;
        }
    }"""
    k, arrays = kernel(source, "k", guard=guard), [drv.to_device(RAMP + 7) for _ in "ab"]
    k(*(drv.to_device(np.uint64([int(a)])) for a in arrays), arrays[1], 1, **ONE)
    holds(arrays[0], np.int32([1, 2, 9]))
    holds(arrays[1], np.int32([3, 8]))


@pytest.mark.parametrize("pointer", [0x7FFFFFFFFFFFFFF0, 0xBFF0000000000000])
def test_a_wild_pointer_in_a_write_that_has_a_condition(drv, pointer):
    source = """__global__ void k(int **rows, int count) {
        #pragma unroll 1
        for (int i = 0; i < count; i++)
            asm volatile("{.reg .pred p; setp.ne.s32 p, %1, 9; @p st.u32 [%0], 1;}"
                         :: "l"(rows[i]), "r"(count));
    }"""
    k = kernel(source, "k")
    k(drv.to_device(np.uint64([pointer])), 1, **ONE)
    assert fault(drv).line in (4, 5)


def test_a_loaded_pointer_to_freed_memory(drv):
    k, row = kernel(ROWS, "k"), drv.mem_alloc(4096)
    rows = drv.to_device(np.uint64([int(row) + 64]))
    k(rows, 0, **ONE)
    row.free()
    drv.Context.synchronize()
    k(rows, 0, **ONE)
    assert fault(drv).kind == "freed"


# Graphs


def test_every_replay_of_a_graph_is_checked(drv):
    k, stream = kernel(SCATTER, "k"), drv.Stream()
    out, at = drv.to_device(RAMP), drv.to_device(RAMP)
    with stream.capture() as graph:
        kernel(STEP, "k")(out, 1, stream=stream, **WARP)
        k(out, at, stream=stream, **ONE)
    for index in 5, 128, 129, 6, 130:
        drv.memset_d32(at, index, 1)
        graph.launch()
        if index < 128:
            assert drv.from_device_like(out, RAMP)[index] == 1
        else:
            error = fault(drv)
            assert (error.name, error.offset, error.launch_file) == ("out", 4 * index, __file__)
    graph.launch()
    del graph
    assert fault(drv).offset == 520


def test_a_replay_knows_of_later_allocations(drv):
    k, stream, rows = kernel(ROWS, "k"), drv.Stream(), drv.mem_alloc(8)
    with stream.capture() as graph:
        k(rows, 100, stream=stream, **ONE)
    for count in 101, 100, 101:
        row = drv.mem_alloc(4 * count)
        drv.memcpy_htod(rows, np.uint64([int(row)]))
        graph.launch()
        if count > 100:
            assert drv.from_device(row, count, np.int32)[100] == 7
        else:
            assert fault(drv).allocation_size == 400


@pytest.mark.gpu_only
def test_a_replay_forgets_a_table_whose_place_is_used_again(drv):
    """The memory for tables holds about 53, and is then filled again from its start."""
    k, stream, rows = kernel(ROWS, "k"), drv.Stream(), drv.mem_alloc(8)
    with stream.capture() as graph:
        k(rows, 100, stream=stream, **ONE)

    def with_row(count, launch):
        row = drv.mem_alloc(4 * count)
        drv.memcpy_htod(rows, np.uint64([int(row)]))
        launch()
        row.free()

    for between in range(50, 57):
        with_row(101, graph.launch)
        for turn in range(between):
            with_row(200 + turn, lambda: k(rows, 0, **ONE))
        with_row(100, graph.launch)
        assert fault(drv).line == 1


@pytest.mark.gpu_only
def test_another_librarys_graph(drv):
    cupy = pytest.importorskip("cupy")
    k, stream = kernel(SCATTER, "k"), cupy.cuda.Stream(non_blocking=True)
    out, at = drv.to_device(RAMP), drv.to_device(RAMP)
    stream.begin_capture()
    k(out, at, stream=stream, **ONE)
    graph = stream.end_capture()
    for index in 128, 129:
        drv.memset_d32(at, index, 1)
        drv.Context.synchronize()
        graph.launch(stream)
        assert fault(drv).offset == 4 * index


# Constants and functions


def test_a_twin_uses_the_real_constants(drv):
    module = SourceModule(
        """__constant__ int table[4];
        __global__ void keep(const int **p) { *p = table; }
        __global__ void use(const int **p, int *out) { out[0] = (*p)[1]; out[1] = table[2]; }""",
        guard="always",
    )
    p, out, (table, _) = drv.mem_alloc(8), drv.mem_alloc(8), module.get_global("table")
    module.get_function("keep")(p, **ONE)
    for values in [1, 2, 3, 4], [5, 6, 7, 8]:
        drv.memcpy_htod(table, np.int32(values))
        module.get_function("use")(p, out, **ONE)
        holds(out, np.int32(values[1:3]))


WEIGHTS = """__constant__ char sign = 1;
    __constant__ double unused[3];
    __constant__ int weights[4], more;
    __global__ void k(int *out, const int *at) {
        int j = at[threadIdx.x];
        out[j] = sign * (weights[1] + 10 * weights[threadIdx.x % 4] + 100 * weights[j % 5]) + more;
    }
    __global__ void put(int *to, int value) { *to = value; }"""


def test_a_twins_constants_follow_every_kind_of_change(drv):
    """A twin keeps copies on the default stream, until many small launches have paid for them."""
    module, stream = SourceModule(WEIGHTS), drv.Stream()
    k, put = module.get_function("k"), module.get_function("put")
    weights, more = (module.get_global(name)[0] for name in ("weights", "more"))
    out, at = drv.mem_alloc(16), drv.to_device(RAMP[:4])
    changes = [
        lambda value: drv.memcpy_htod(more, np.int32([value])),
        lambda value: drv.memset_d32_async(more, value, 1, stream),
        lambda value: drv.memcpy_dtod(more, drv.to_device(np.int32([value])), 4),
    ]
    if drv.Device(0).is_gpu:
        changes.append(lambda value: put(np.uintp(more), value, **ONE))
    for turn, (change, where) in enumerate(itertools.product(changes * 2, (None, stream, None))):
        values = np.int32([1, 2, 3, 4]) + turn % 5
        drv.memcpy_htod(weights, values)
        change(1000 * turn)
        for _ in range(4200 if turn == 3 * len(changes) else 1):
            k(out, at, block=(4, 1, 1), stream=where)
        drv.Context.synchronize()
        holds(out, values[1] + 110 * values + 1000 * turn)
    with pytest.warns(NearReadWarning, match="past the end of `weights`"):
        k(drv.InOut(RAMP.copy()), drv.to_device(np.int32([4])), **ONE)


FUNCTIONS = """typedef int (*function)(int *, int);
    __device__ int first(int *p, int) { return p[0]; }
    __device__ int nth(int *p, int n) { return p[n]; }
    __device__ function for_the_host = nth;
    __global__ void choose(function *kept, int which) { *kept = which ? nth : first; }
    __global__ void call(int *out, const function *kept) { *out = (*kept)(out, 5); }"""


def test_a_function_pointer_passes_between_plain_kernels_twins_and_the_host(drv):
    module, kept = SourceModule(FUNCTIONS), drv.mem_alloc(8)
    choose, call = module.get_function("choose"), module.get_function("call")
    for which in 0, 1, "host":
        out = drv.to_device(RAMP + 10)
        if which == "host":
            drv.memcpy_dtod(kept, module.get_global("for_the_host")[0], 8)
        else:
            choose(kept, which, **ONE)
        call(out, kept, **ONE)
        holds(out, np.int32([15 if which else 10]))


def test_a_call_through_a_pointer_to_no_function(drv, twins):
    kernel(FUNCTIONS, "call")(drv.to_device(RAMP), drv.to_device(np.uint64([12345])), **ONE)
    mentions(fault(drv), "not to a function", r"kernel\.cu:6")


@pytest.mark.gpu_only
def test_recursion_has_the_stack_that_the_plain_kernel_has(drv):
    source = """__device__ __noinline__ int walk(int *p, int n) {
            return n ? walk(p, n - 1) * 3 % 1001 + p[n % 128] : 0;
        }
        __global__ void k(int *out, int n) { *out = walk(out, n); }"""
    limit, results = drv.Context.get_limit(drv.limit.STACK_SIZE), [RAMP.copy(), RAMP.copy()]
    for guard, result in zip(("off", "auto"), results, strict=True):
        k = kernel(source, "k", guard=guard)
        k(drv.InOut(result), 30, **ONE)
    same(*results)
    assert drv.Context.get_limit(drv.limit.STACK_SIZE) == limit
    k(drv.to_device(RAMP), 1 << 20, **ONE)
    mentions(fault(drv), "overflowed its stack", "STACK_SIZE", r"kernel\.cu:2", "still usable")


@pytest.mark.filterwarnings("ignore::cupola.NearReadWarning")
@pytest.mark.parametrize("far", [0, 13, 31])
def test_near_reads_do_not_hide_a_fatal_one_of_the_same_warp(drv, far):
    k = kernel("__global__ void k(int *a, int *at) { a[0] = a[at[threadIdx.x]]; }", "k")
    places = np.full(32, 9, np.int32)
    places[far] = 1 << 20
    k(drv.mem_alloc(32), drv.to_device(places), block=(32, 1, 1))
    assert fault(drv).thread == (far, 0, 0)
