"""What only the CPU device does: its checks, its limits and its settings."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from support import holds, kernel, mentions, run, same

pytestmark = pytest.mark.cpu_only


def failure(drv, source, *arguments, block=(64, 1, 1), grid=(1, 1)):
    """The report of a kernel named `bad`."""
    bad = kernel(source, "bad")

    def launch():
        bad(*arguments, block=block, grid=grid)
        drv.Context.synchronize()

    with pytest.raises(drv.LaunchError) as caught:
        launch()
    return str(caught.value)


@pytest.mark.parametrize(
    ("statement", "phrases"),
    [
        ("out[threadIdx.x + n] = 1;", ["wrote", r"\(63, 0, 0\)", "out"]),
        ("out[threadIdx.x * threadIdx.x - n] = 1;", ["wrote", r"\(0, 0, 0\)"]),
        ("out[0] = out[n << 30];", ["read", "out"]),
        ("atomicAdd(out + 64 * n, 1);", ["atomic", "out"]),
        ("*(int *)((char *)out + n) = 1;", ["misaligned"]),
        ("((int *)(n - 1L))[threadIdx.x] = 1;", ["null"]),
        ("*(int *)(n * 0x7f0000001000) = 1;", ["illegal"]),
        ("__shared__ volatile int tile[64], next[64]; next[n] = tile[64 * n] = 1;", ["tile"]),
        ("volatile int own[4]; own[threadIdx.x % 5] = 1; *out = own[n];", ["local", r"\(4, 0"]),
        ("table[2 + n] = 1;", ["table"]),
        ('asm("st.u32 [%0], 1;" :: "l"(fixed + n));', ["constant"]),
        ("assert(threadIdx.x != 5 * n);", [r"threadIdx.x != 5 \* n", r"\(5, 0, 0\)"]),
        ("volatile int *p = new int[n + 2]; p[3] = 1;", ["past the end", "12 bytes"]),
        ("volatile int *p = new int; delete p; *p = 1;", ["wrote memory that was freed"]),
        ("void *volatile p = malloc(n); free(p); free(p);", ["already freed"]),
        ("free(out);", ["did not come from malloc"]),
        ('asm("{.reg .u64 p; alloca.u64 p, 99999; st.local.u8 [p+99998], 1;}");', ["local"]),
        ("if (n) __trap();", ["trap"]),
        ("((void (*)())(n * 64L))();", ["not a function"]),
        ('asm("bar.sync %0;" :: "r"(threadIdx.x / 32));', ["never complete"]),
        ('asm("bar.sync 1, 96;");', ["never complete", r"\b96\b"]),
    ],
)
def test_a_fault_names_its_line_and_harms_nothing(drv, statement, phrases):
    source = "#include <assert.h>\n__device__ int table[3]; __constant__ int fixed[2];\n"
    source += f"__global__ void bad(int *out, int n) {{\n{statement}\n}}"
    zeros = np.zeros(64, np.int32)
    out, neighbour = drv.to_device(zeros), drv.to_device(zeros)
    mentions(failure(drv, source, out, 1), r"kernel\.cu:4\b", *phrases)
    holds(neighbour, zeros)


def test_the_earliest_faulting_block_is_reported(drv):
    source = "__global__ void bad(int *out) { out[blockIdx.x * 64 + threadIdx.x] = 1; }"
    report = failure(drv, source, drv.mem_alloc(4 * (64 * 30000 + 9)), grid=(90000, 1))
    mentions(report, r"thread \(9, 0, 0\) of block \(30000, 0, 0\)")


def test_freed_memory_stays_recognisable(drv):
    stale = drv.mem_alloc(256)
    address = np.uintp(int(stale))
    stale.free()
    source = "__global__ void bad(long long at) { *(int *)at = 1; }"
    kept = [drv.mem_alloc(256) for _ in range(100)]
    mentions(failure(drv, source, address), "freed")
    assert address not in map(int, kept)


def test_endless_recursion_is_an_error(drv):
    source = """__device__ __noinline__ int dive(volatile int *p) { return *p + dive(p) * *p; }
    __global__ void bad(int *p) { *p = dive(p); }"""
    mentions(failure(drv, source, drv.mem_alloc(4), block=(1, 1, 1)), "stack")


def test_an_unknown_instruction_spoils_only_its_kernel(drv):
    module = drv.module_from_buffer(b""".version 8.0
        .target sm_80
        .address_size 64
        .entry odd() { .reg .b32 r;
            frobnicate.b32 r, r; }
        .entry fine(.param .u64 out) { .reg .b64 p; ld.param.u64 p, [out]; st.u32 [p], 7; }""")
    with pytest.raises(drv.Error) as caught:
        module.get_function("odd")
    mentions(caught.value, "odd", r"frobnicate\.b32", r"line 5\b")
    out = np.zeros(1, np.int32)
    module.get_function("fine")(drv.Out(out), block=(1, 1, 1))
    assert out[0] == 7


def test_page_locked_memory_through_the_hosts_own_pointer(drv):
    host = drv.pagelocked_zeros(64, np.int32)
    fill = kernel("__global__ void fill(long long at) { ((int *)at)[threadIdx.x] = 3; }", "fill")
    fill(np.uintp(host.ctypes.data), block=(64, 1, 1))
    same(np.asarray(host), np.full(64, 3, np.int32))
    pageable = np.zeros(64, np.int32)
    failure(drv, "__global__ void bad(long long at) { *(int *)at = 1; }", pageable.ctypes.data)
    assert not pageable.any()


def test_memory_is_lazy_and_capped(drv):
    def resident_pages():
        return int(Path("/proc/self/statm").read_text().split()[1])

    free, total = drv.mem_get_info()
    before = resident_pages()
    most = drv.mem_alloc(int(free * 0.9))
    assert resident_pages() - before < 4096
    with pytest.raises(drv.MemoryError, match="out of memory"):
        drv.mem_alloc(total - int(free * 0.8))
    most.free()


def test_the_heap_gives_null_at_its_limit_and_takes_memory_back(drv):
    source = """__global__ void fill(int *count) {
        void **last = 0, **next;
        for (*count = 0; next = (void **)malloc(1 << 20); ++*count) *next = last, last = next;
        for (; last; last = next) next = (void **)*last, free(last);
    }"""
    fill, count = kernel(source, "fill", options=["-w"]), np.zeros(1, np.int32)
    heap = drv.limit.MALLOC_HEAP_SIZE
    usual = drv.Context.get_limit(heap)
    for mebibytes in 20, 3, 20:
        drv.Context.set_limit(heap, (mebibytes << 20) + (1 << 19))
        fill(drv.Out(count), block=(1, 1, 1))
        drv.Context.set_limit(heap, usual)
        assert count[0] == mebibytes


def test_a_fault_in_a_library_is_charged_to_its_caller_under_debug(drv):
    bad = kernel("\n__global__ void bad(int *p) { atomicAdd(p + 1, 1); }", "bad", options=["-G"])
    with pytest.raises(drv.LaunchError, match=r"kernel\.cu:2 "):
        bad(drv.InOut(np.zeros(1, np.int32)), block=(1, 1, 1))


def test_the_figures_are_true_of_the_host(drv):
    device = drv.Device(0)
    assert 0 < device.total_memory() <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2
    most = int(os.environ.get("CUPOLA_CPU_THREADS") or len(os.sched_getaffinity(0)))
    assert 0 < device.multiprocessor_count <= most


def test_host_threads_launch_at_once(drv):
    source = """__global__ void ramp(int *out, int step) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        out[i] = i * step;
    }"""
    ramp = kernel(source, "ramp")

    def launch(step):
        out = np.empty(2**19, np.int32)
        ramp(drv.Out(out), step, threads=out.size)
        same(out, np.arange(out.size, dtype=np.int32) * step)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(launch, range(24)))


def test_an_interrupt_stops_an_endless_kernel_and_a_fork_goes_on(tmp_path):
    script = r'''
        import os, signal
        import numpy as np
        import pycuda.autoinit
        import pycuda.driver as drv
        from pycuda.compiler import SourceModule
        module = SourceModule(r"""
            __global__ void spin(volatile int *p) {
                if (blockIdx.x == 40) { printf("%-4d|%5.1f|%.2s|%c\n", 7, 2.25, "abc", 'z'); }
                while (blockIdx.x >= 40 && !*p) {}
            }
            __global__ void count(int *p) { atomicAdd(p, 1); }""")
        cell = drv.to_device(np.zeros(1, np.int32))
        spin, count = module.get_function("spin"), module.get_function("count")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            spin(cell, block=(1, 1, 1), grid=(99, 1))
        except KeyboardInterrupt:
            print("stopped", flush=True)
        if os.fork() == 0:
            count(cell, block=(256, 1, 1), grid=(4000, 1))
            print(drv.from_device(cell, 1, np.int32)[0], flush=True)
            os._exit(0)
        os.wait()
        '''
    process = run(tmp_path, script, CUPOLA_CPU_THREADS="3")
    assert process.stdout == "7   |  2.2|ab|z\nstopped\n1024000\n", process.stderr


def test_settings_choose_the_devices_and_their_workers(tmp_path):
    script = """
        import pycuda.driver as drv
        drv.init()
        cores = drv.Device(2).get_attribute(drv.device_attribute.MULTIPROCESSOR_COUNT)
        print(drv.Device.count(), cores, drv.Device(2).compute_capability())
        """
    process = run(tmp_path, script, CUPOLA_CPU_DEVICES="3", CUPOLA_CPU_THREADS="5")
    assert process.stdout == "3 5 (8, 0)\n", process.stderr
    mentions(run(tmp_path, script, CUPOLA_CPU_THREADS="many").stderr, "CUPOLA_CPU_THREADS")


@pytest.mark.parametrize("vectors", ["baseline", "avx2"])
def test_narrower_vector_code_gives_the_same_results(monkeypatch, vectors):
    monkeypatch.setenv("CUPOLA_CPU_VECTORS", vectors)
    names = ("cpu_execution", "cpu_instructions", "thin_loops", "strips")
    files = [Path(__file__).with_name(f"test_{name}.py") for name in names]
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", "-k", "not debug"]
    process = subprocess.run([*command, *files], text=True, capture_output=True, timeout=600)
    assert process.returncode == 0, process.stdout
