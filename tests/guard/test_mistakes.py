"""Mistakes that users of CUDA bring to its forums. Each is named, or does no harm."""

import warnings

import numpy as np
import pytest

from cupola import CupolaWarning
from support import holds, kernel, mentions, run

MARK = "__global__ void mark(int *classes) { classes[threadIdx.x] = 1; }"


def test_int16_buffer_behind_an_int_pointer(drv):
    source = """__global__ void mark(int *classes, float *heights) {
        int at = (blockIdx.y * 32 + threadIdx.y) * 640 + blockIdx.x * 32 + threadIdx.x;
        classes[at] = heights[at] > 1 ? 1 : 6;
    }"""
    mark, heights = kernel(source, "mark"), drv.to_device(np.full((640, 640), 2, np.float32))

    def classify(dtype):
        classes = drv.mem_alloc_like(np.empty((640, 640), dtype))
        mark(classes, heights, block=(32, 32, 1), grid=(20, 20))
        return drv.from_device(classes, (640, 640), dtype)

    with pytest.raises(drv.LaunchError) as caught:
        classify(np.int16)
    mentions(caught.value, "mark wrote past the end of `classes`", r"cu:3\b", "819200 bytes")
    assert (classify(np.int32) == 1).all()


@pytest.mark.parametrize("dtype", ["int16", "uint64", "float64"])
def test_array_of_another_width(drv, dtype):
    with pytest.raises(TypeError) as caught:
        kernel(MARK, "mark")(drv.Out(np.zeros(64, dtype)), block=(8, 1, 1))
    mentions(caught.value, r"mark\(int\* classes\)", dtype, r'astype\("int32"\)')


@pytest.mark.parametrize("form", [lambda memory: memory, int], ids=["allocation", "address"])
def test_allocation_filled_from_an_array_of_another_width(drv, form):
    mark, memory = kernel(MARK, "mark"), drv.to_device(np.zeros(8, np.int64))
    with pytest.warns(CupolaWarning, match="`classes` .* filled from an array of int64") as caught:
        [mark(form(memory), block=(count, 1, 1)) for count in (16, 15)]
    assert len(caught) == 1
    holds(memory, np.ones(16, np.int32))


def test_a_repeat_notices_a_new_filling(drv):
    mark, memory, block = kernel(MARK, "mark"), drv.to_device(np.zeros(8, np.int32)), (8, 1, 1)
    for _ in range(3):
        mark(memory, block=block)
    drv.memcpy_htod_async(memory, np.zeros(4))
    with pytest.warns(CupolaWarning, match="float64"):
        mark(memory, block=block)


def test_only_the_last_filling_counts(drv):
    mark = kernel(MARK, "mark")
    refills = [
        lambda memory: drv.memcpy_htod(memory, np.zeros(8, np.float32)),
        lambda memory: drv.memcpy_htod(memory, bytes(32)),
        lambda memory: drv.memset_d32(memory, 0, 8),
        lambda memory: drv.memcpy_dtod(memory, drv.mem_alloc(32), 32),
    ]
    memories = [drv.to_device(np.zeros(4)) for _ in refills] + [drv.mem_alloc(32)]
    for refill, memory in zip(refills, memories, strict=False):
        refill(memory)
    drv.memcpy_htod(memories[-1], np.zeros(3))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for memory in memories:
            mark(memory, block=(8, 1, 1))
    assert caught == []


def test_narrow_scalars_are_widened_and_large_ones_refused(drv):
    source = "__global__ void pair(int *out, int a, unsigned short b) { out[0] = a; out[1] = b; }"
    pair, out = kernel(source, "pair"), np.zeros(2, np.int32)
    pair(drv.Out(out), np.uint16(1200), np.uint8(35), block=(1, 1, 1))
    assert out.tolist() == [1200, 35]
    with pytest.raises(OverflowError) as caught:
        pair(drv.Out(out), 0, np.int32(95280), block=(1, 1, 1))
    mentions(caught.value, "`b` is unsigned short", "95280")


@pytest.mark.parametrize("given", [np.ones((3, 3), np.int32), np.float32(2), [1, 2]])
def test_what_is_no_device_memory_names_the_ways_to_get_some(drv, given):
    with pytest.raises(TypeError) as caught:
        kernel(MARK, "mark")(given, block=(9, 1, 1))
    mentions(caught.value, "mark", "to_gpu", "InOut")


@pytest.mark.parametrize("offset", [0, 4096])
@pytest.mark.parametrize("prepared", [False, True])
def test_address_that_outlived_its_allocation(drv, offset, prepared):
    mark = kernel(MARK, "mark").prepare("P")
    address = np.uintp(int(drv.mem_alloc(4 << 20)) + offset)
    launch = mark.prepared_call if prepared else lambda grid, block, at: mark(at, block=block)
    with pytest.raises(drv.LogicError) as caught:
        launch((1, 1), (1, 1, 1), address)
    mentions(caught.value, "mark", f"{address:#x} that was freed", "keep the allocation")


def test_addresses_at_the_edges_of_an_allocation_are_not_taken_for_its_freed_neighbours(drv):
    source = "__global__ void ends(int *before, int *end) { before[1] = 5; end[-1] = 6; }"
    ends = kernel(source, "ends")
    memory = sorted((drv.mem_alloc(512) for _ in range(3)), key=int)[1]
    ends(int(memory) - 4, int(memory) + 512, block=(1, 1, 1))
    assert drv.from_device(memory, 128, np.int32)[[0, -1]].tolist() == [5, 6]


def test_memory_of_another_device(tmp_path):
    script = f"""
        import pycuda.autoinit
        import pycuda.driver as drv
        from pycuda.compiler import SourceModule
        memory = drv.mem_alloc(8)
        drv.Device(1).make_context()
        for given in memory, int(memory) + 4:
            try:
                SourceModule("{MARK}").get_function("mark")(given, block=(1, 1, 1))
            except drv.LogicError as error:
                print(error)
        """
    process = run(tmp_path, script, CUPOLA_DEVICE="cpu", CUPOLA_CPU_DEVICES="2")
    assert process.stdout.count("belongs to device 0, while the launch is on device 1") == 2


def test_copy_that_does_not_fit_describes_the_array(drv):
    memory, array = drv.mem_alloc(360), np.ones((9, 10))
    for copy, sides in (drv.memcpy_htod, (memory, array)), (drv.memcpy_dtoh, (array, memory)):
        with pytest.raises(drv.LogicError) as caught:
            copy(*sides)
        mentions(caught.value, "720 bytes", "360 bytes", r"float64 with shape \(9, 10\)")


def test_streams_and_events_can_have_constructors_of_their_own(drv):
    class Lane(drv.Stream):
        def __init__(self, name, *, owner):
            self.name = f"{owner}'s {name}"

    class Mark(drv.Event):
        def __init__(self, label, timed):
            super().__init__(0 if timed else drv.event_flags.DISABLE_TIMING)
            self.label = label

    lane, memory = Lane("copies", owner="Ada"), drv.mem_alloc(8)
    start = Mark("start", True).record(lane)
    kernel(MARK, "mark")(memory, block=(2, 1, 1), stream=lane)
    assert Mark("end", True).record(lane).synchronize().time_since(start) >= 0
    assert (lane.name, start.label, lane.handle != 0) == ("Ada's copies", "start", True)
    holds(memory, np.int32([1, 1]))
    with pytest.raises(drv.LogicError, match="DISABLE_TIMING"):
        Mark("untimed", False).record(lane).synchronize().time_since(start)
    with pytest.raises(TypeError):
        drv.Stream("copies")


def test_threads_and_contexts_mixed_up(tmp_path, device_name):
    """Workers die with contexts pushed; memory, kernel and launch each have another context."""
    script = f"""
        import threading
        import numpy as np
        import pycuda.compiler
        import pycuda.driver as drv
        made = {{}}
        def slip():
            pycuda.compiler("{MARK}")
        def build():
            made["mark"] = pycuda.compiler.SourceModule("{MARK}").get_function("mark")
        def allocate():
            made["memory"] = drv.to_device(np.int32([0, 0, 7]))
        for work in slip, build, allocate:
            thread = threading.Thread(target=lambda: (drv.Device(0).make_context(), work()))
            thread.start()
            thread.join()
        drv.Device(0).make_context()
        made["mark"](made["memory"], block=(2, 1, 1))
        print(drv.from_device(made["memory"], 3, np.int32))
        """
    process = run(tmp_path, script, CUPOLA_DEVICE=device_name)
    assert (process.returncode, process.stdout) == (0, "[1 1 7]\n"), process.stderr
    assert process.stderr.count("Traceback") == 1
    mentions(process.stderr, "TypeError", "from pycuda.compiler import SourceModule")


FORK = """
    import os, sys
    import numpy as np
    {start}
    if os.fork() == 0:
        import pycuda.driver as drv
        try:
            print(drv.from_device(drv.to_device(np.int32([4, 5])), 2, np.int32))
        except drv.RuntimeError as error:
            print(error)
        sys.exit(0)
    sys.exit(os.wait()[1] != 0)
    """


def test_after_a_fork_the_cpu_works_and_the_gpu_says_to_spawn(tmp_path, device_name):
    process = run(tmp_path, FORK.format(start="import pycuda.autoinit"), CUPOLA_DEVICE=device_name)
    assert process.returncode == 0, process.stderr
    mentions(process.stdout, *(["fork", "spawn"] if device_name == "gpu" else [r"^\[4 5\]$"]))


@pytest.mark.gpu_only
def test_fork_after_another_library_started_cuda(tmp_path):
    start = "import ctypes; assert ctypes.CDLL('libcuda.so.1').cuInit(0) == 0"
    process = run(tmp_path, FORK.format(start=start))
    assert process.returncode == 0, process.stderr
    mentions(process.stdout, "fork", "spawn")


@pytest.mark.gpu_only
@pytest.mark.whole_device
@pytest.mark.parametrize("waits", [True, False])
def test_an_unguarded_fault_is_one_error_and_a_quiet_exit(tmp_path, waits):
    """The driver's recovery from the fault can stop OpenGL from drawing, in every process."""
    script = f"""
        import pycuda.autoinit
        import pycuda.driver as drv
        from pycuda.compiler import SourceModule
        module = SourceModule("{MARK} __global__ void stray(int *p) {{ p[1LL << 38] = 1; }}")
        mark, stray = module.get_function("mark"), module.get_function("stray")
        memory = drv.mem_alloc(8)
        alive = drv.Stream(), drv.Event(), drv.pagelocked_zeros(8, int)
        mark(memory, block=(1, 1, 1))
        stray(memory, block=(1, 1, 1))
        if {waits}:
            try:
                drv.Context.synchronize()
            except drv.LaunchError as error:
                print(error)
            memory.free()
            del module, mark, stray, alive
            pycuda.autoinit.context.detach()
        """
    process = run(tmp_path, script, CUPOLA_GUARD="off")
    said, other = (process.stdout, process.stderr)[:: 1 if waits else -1]
    assert (process.returncode, other, said.count("illegal memory access")) == (0, "", 1), said
    mentions(said, "stray, mark", "without CUPOLA_GUARD=off")
