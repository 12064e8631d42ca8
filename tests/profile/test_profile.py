"""`with cupola.profile()`: the rows, their lines, the advice and the formats."""

import inspect
import json
import threading
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pytest

import cupola
import cupola.numpy as cnp
from pycuda import gpuarray
from pycuda.compiler import SourceModule
from pycuda.elementwise import ElementwiseKernel
from pycuda.reduction import ReductionKernel
from support import kernel, mentions, same

COUNT = 1 << 16
WIDE = {"block": (64, 1, 1), "grid": (COUNT // 64, 1)}
BUMP = "__global__ void bump(float *a) { a[blockIdx.x * blockDim.x + threadIdx.x] += 1; }"
SPIN = """__global__ void spin(long long *took, long long length) {
    long long start, now;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now)); while (now - start < length);
    *took += now - start;
}"""


@pytest.fixture(scope="module")
def bump(drv):
    return kernel(BUMP, "bump")


@pytest.fixture
def a(drv):
    return gpuarray.to_gpu(np.zeros(COUNT, np.float32))


def here():
    return inspect.currentframe().f_back.f_lineno


def only(profile, name, kind=None):
    rows = [row for row in profile.rows if row["name"] == name and row["kind"] != "compile"]
    (row,) = [row for row in profile.rows if row["kind"] == kind] if kind else rows
    return row


def events_of(profile, tmp_path):
    profile.save_trace(tmp_path / "trace.json")
    return json.loads((tmp_path / "trace.json").read_text("utf-8"))["traceEvents"]


def test_each_piece_of_work_has_its_count_bytes_and_line(drv, bump, a):
    host, other = np.ones(100, np.float32), drv.mem_alloc(800)
    with cupola.profile() as p:
        first = here()
        for _ in range(3):
            bump(a, **WIDE)
        drv.memcpy_htod(other, host)
        drv.memset_d32(other, 0, 200)
        drv.memcpy_dtod(other, a.gpudata, 40)
        drv.Context.synchronize()
        drv.Event().record().synchronize()
        result = a.get()
    same(result, np.full(COUNT, 3, np.float32))
    expected = {
        "bump": (3, 3 * a.nbytes, 2),
        "upload": (1, 400, 3),
        "fill": (1, 800, 4),
        "copy": (1, 40, 5),
        "synchronize": (1, 0, 6),
        "synchronize event": (1, 0, 7),
        "download": (1, a.nbytes, 8),
    }
    for name, facts in expected.items():
        row = only(p, name)
        assert (row["calls"], row["bytes"], row["line"] - first) == facts, name
        assert row["file"] == __file__
        assert row["nanoseconds"] >= row["longest"] > 0
    download = only(p, "download")
    assert download["bandwidth"] == pytest.approx(1e9 * a.nbytes / download["nanoseconds"])
    assert only(p, "bump")["bytes_are_estimated"]
    assert only(p, "bump")["peak"] > 1e9
    assert p.advice == []


def test_the_copies_of_in_and_out_arguments(drv):
    add = kernel("__global__ void add(int *c, int *a, int *b) { *c = *a + *b; }", "add")
    one = np.ones(5, np.int32)
    with cupola.profile() as p:
        add(drv.Out(one.copy()), drv.In(one), drv.In(one), block=(1, 1, 1))
    assert [only(p, "upload")[key] for key in ("calls", "bytes", "line")] == [2, 40, here() - 1]
    assert [only(p, "download")[key] for key in ("calls", "bytes", "line")] == [1, 20, here() - 2]


def test_lazy_work_is_charged_to_the_line_that_wrote_it(a):
    before = a - 1
    with cupola.profile() as p:
        first = here()
        head = a[:100] * 3 + 0.5
        wave = cnp.arctan2(cnp.asarray(a), 2) - cnp.floor(cnp.asarray(a))
        head.get()
        unread = a[:10] + a[10:20]
    kernels = {row["line"] - first: row for row in p.rows if row["kind"] == "kernel"}
    assert {line: row["bytes"] for line, row in kernels.items()} == {1: 800, 2: 8 * COUNT, 4: 120}
    assert not any(row["bytes_are_estimated"] for row in kernels.values())
    assert {row["line"] - first for row in p.rows if row["kind"] == "compile"} <= {1, 2, 4}
    del before, wave, unread


def test_a_selection_is_charged_to_the_line_that_wrote_it(drv):
    x = cnp.asarray(np.arange(500.0))
    with cupola.profile() as p:
        picked = x[x > 3]
        result = picked.get()
    same(result, np.arange(4.0, 500))
    assert {row["line"] for row in p.rows if row["kind"] == "kernel"} == {here() - 3}
    assert max(row["line"] for row in p.rows if row["name"] == "download") == here() - 3


def test_many_arguments_of_one_launch_are_no_loop(drv):
    source = f"__global__ void many({', '.join(f'int *p{i}' for i in range(12))}) {{}}"
    many = kernel(source, "many")
    with cupola.profile() as p:
        many(*[drv.InOut(np.ones(4, np.int32)) for _ in range(12)], **WIDE)
    assert only(p, "upload")["calls"] == only(p, "download")["calls"] == 12
    assert p.advice == []


@pytest.mark.parametrize(
    "make",
    [
        lambda: ElementwiseKernel("float *x", "x[i] += 1", "own"),
        lambda: ReductionKernel(np.float32, "0", "a + b", "x[i]", "float *x", name="own"),
    ],
)
def test_a_grid_that_the_program_did_not_choose_draws_no_advice(a, make):
    operation, few = make(), a[:1000]
    with cupola.profile() as p:
        operation(few)
    assert only(p, "own")["blocks"] < 32
    assert p.advice == []


def test_a_library_call_is_one_row(drv):
    matrix = cnp.ones((8, 8), np.float32)
    with cupola.profile() as p:
        product = matrix @ matrix
    assert [only(p, "gemm")[key] for key in ("kind", "calls", "line")] == ["library", 1, here() - 1]
    assert product.get()[0, 0] == 8


def test_threads_and_streams(drv, bump, tmp_path):
    context = drv.Context.get_current()

    def work(turns):
        context.push()
        stream, own = drv.Stream(), drv.mem_alloc(4 * COUNT)
        for _ in range(turns):
            bump(own, **WIDE, stream=stream)
        stream.synchronize()
        streams.append(stream)
        context.pop()

    streams, threads = [], [threading.Thread(target=work, args=(n,)) for n in (5, 300)]
    with cupola.profile() as p:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert (only(p, "bump")["calls"], only(p, "synchronize stream")["calls"]) == (305, 2)
    events = events_of(p, tmp_path)
    launches = [event for event in events if event["name"] == "bump"]
    tracks = Counter(event["tid"] for event in launches)
    assert sorted(tracks.values()) == [5, 300]
    names = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    for track in tracks:
        mentions(names[track], r"device 0, stream \d")
        ends = [e["ts"] + d for e in launches if e["tid"] == track for d in (0, e["dur"])]
        assert np.diff(ends).min() > -1e-6
    assert sum(e["dur"] for e in launches) == pytest.approx(only(p, "bump")["nanoseconds"] / 1e3)


def test_profiles_nest_and_end(bump, a):
    with cupola.profile() as outer:
        bump(a, **WIDE)
        with cupola.profile() as inner:
            bump(a, **WIDE)
        with pytest.raises(cupola._errors.LogicError, match="has not ended"):
            outer.rows  # noqa: B018
    bump(a, **WIDE)
    calls = [sum(r["calls"] for r in p.rows if r["kind"] == "kernel") for p in (outer, inner)]
    assert calls == [2, 1]
    with pytest.raises(cupola._errors.LogicError, match="taken once"), outer:
        pass


def test_a_fault_is_raised_as_ever_and_the_profile_is_kept(drv):
    bump = kernel(BUMP.replace("+=", "="), "bump")
    with pytest.raises(drv.LaunchError, match="bump"), cupola.profile() as p:
        bump(drv.Out(np.zeros(8, np.float32)), **WIDE)
    assert only(p, "bump")["calls"] == 1


def test_a_graph_is_the_same_and_counts_when_it_is_launched(drv, bump, a):
    stream = drv.Stream()
    with cupola.profile() as p:
        with stream.capture() as graph:
            bump(a, **WIDE, stream=stream)
        for _ in range(4):
            graph.launch()
    assert graph.node_count == 1
    assert only(p, "graph" if drv.Device(0).is_gpu else "bump")["calls"] == 4
    same(a.get(), np.full(COUNT, 4, np.float32))


@pytest.mark.gpu_only
def test_another_librarys_capture_is_not_disturbed(drv, bump):
    torch = pytest.importorskip("torch")
    values, graph = torch.zeros(COUNT, device="cuda"), torch.cuda.CUDAGraph()
    with cupola.profile() as p:
        bump(values, **WIDE)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            for _ in range(300):
                bump(values, **WIDE, stream=torch.cuda.current_stream())
            with cupola.profile():
                pass
        graph.replay()
        graph.replay()
    assert values.sum().item() == 601 * COUNT
    assert only(p, "bump")["calls"] == 1


@pytest.mark.gpu_only
def test_times_are_the_gpus_own(drv):
    spin, took = kernel(SPIN, "spin"), gpuarray.zeros(1, np.int64)
    spin(took, 0, block=(1, 1, 1))
    with cupola.profile() as p:
        for _ in range(5):
            spin(took, 10_000_000, block=(1, 1, 1))
        total = took.get()[0]
    assert only(p, "spin")["nanoseconds"] >= 0.99 * total
    assert only(p, "download")["nanoseconds"] < only(p, "wait")["nanoseconds"]


@pytest.mark.gpu_only
def test_brief_kernels_in_a_tight_loop_keep_their_times(drv):
    spin, took = kernel(SPIN, "spin"), gpuarray.zeros(2, np.int64)
    first, second = took[:1], took[1:]
    with cupola.profile() as p:
        for _ in range(1000):
            spin(first, 10_000, block=(1, 1, 1))
            spin(second, 60_000, block=(1, 1, 1))
    rows = sorted((row for row in p.rows if row["kind"] == "kernel"), key=lambda row: row["line"])
    assert [row["calls"] for row in rows] == [1000, 1000]
    assert all(row["nanoseconds"] > 0.8 * own for row, own in zip(rows, (1e7, 6e7), strict=True))


@pytest.mark.gpu_only
def test_a_kernel_that_is_waited_for_and_slows_down_keeps_its_time(drv):
    spin, took = kernel(SPIN, "spin"), gpuarray.zeros(1, np.int64)
    with cupola.profile() as p:
        for turn in range(2000):
            spin(took, 10_000 + 30 * turn, block=(1, 1, 1))
            drv.Context.synchronize()
    assert only(p, "spin")["nanoseconds"] > 0.9 * took.get()[0]


@pytest.mark.gpu_only
def test_a_kernel_that_is_seldom_long_keeps_its_time(drv):
    spin, took = kernel(SPIN, "spin"), drv.mem_alloc(8)
    with cupola.profile() as p:
        for _ in range(20):
            for turn in range(150):
                spin(took, 10_000, block=(1, 1, 1))
                spin(took, 20_000_000 if turn == 100 else 10_000, block=(1, 1, 1))
            drv.Context.synchronize()
    row = max((row for row in p.rows if row["kind"] == "kernel"), key=lambda row: row["line"])
    assert row["nanoseconds"] > 0.8 * 20 * 20_000_000


def download_in_a_loop(drv, bump, a):
    for _ in range(10):
        a.get()


def upload_in_a_loop(drv, bump, a):
    for _ in range(10):
        a.set(np.zeros(COUNT, np.float32))


def wait_in_a_loop(drv, bump, a):
    for _ in range(10):
        drv.Context.synchronize()


def compile_in_a_loop(drv, bump, a):
    for _ in range(3):
        SourceModule(BUMP)


def few_blocks(drv, bump, a):
    for _ in range(2):
        bump(a, block=(1024, 1, 1), grid=(2, 1))


@pytest.mark.parametrize(
    ("waste", "kind", "words"),
    [
        (download_in_a_loop, "copy in a loop", "downloads in a loop: 10 times"),
        (upload_in_a_loop, "copy in a loop", "uploads in a loop: 10 times"),
        (wait_in_a_loop, "wait in a loop", "waits .* 10 times"),
        (
            compile_in_a_loop,
            "repeated compile",
            "bump is compiled again .* 3 times.*keep the module",
        ),
        (few_blocks, "small grid", "bump .* 2 blocks"),
    ],
)
def test_the_usual_waste_is_named_once(drv, bump, a, waste, kind, words):
    with cupola.profile() as p:
        waste(drv, bump, a)
    (advice,) = p.advice
    assert (advice["kind"], advice["line"]) == (kind, waste.__code__.co_firstlineno + 2)
    mentions(advice["message"], words)
    assert advice["message"] in " ".join(str(p).split())


def test_reading_a_sum_in_a_loop_is_named_once(a):
    with cupola.profile() as p:
        for _ in range(10):
            gpuarray.sum(a).get()
    assert [advice["line"] for advice in p.advice] == [here() - 1]


@pytest.mark.parametrize("solver", ["cg", "bicgstab"])
def test_a_solvers_own_loop_draws_no_advice(a, solver):
    matrix = cnp.diag(cnp.arange(1.0, 201) ** 2)
    with cupola.profile() as p:
        getattr(cupola.linalg, solver)(lambda x: matrix @ cnp.asarray(x), cnp.ones(200))
        download_in_a_loop(None, None, a)
    assert any(row["calls"] > 10 for row in p.rows if row["kind"] in ("copy", "wait"))
    assert [advice["line"] for advice in p.advice] == [
        download_in_a_loop.__code__.co_firstlineno + 2
    ]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_a_files_name_stays_text(bump, a, tmp_path):
    name = "<b>\"é\" & 'x'\\%s</b>\x1b[2J.py"
    with cupola.profile() as p:
        exec(compile("bump(a, **WIDE)", name, "exec"), {"bump": bump, "a": a, "WIDE": WIDE})
    assert only(p, "bump")["file"] == name
    assert [e["args"]["line"] for e in events_of(p, tmp_path) if e["name"] == "bump"] == [
        name + ":1"
    ]
    shown, page = name.replace("\x1b", " ") + ":1", Page(p._repr_html_())
    assert page.tags == {"p", "table", "tr", "th", "td"}
    assert shown in page.texts
    assert shown in str(p)


def test_a_files_name_that_is_not_unicode(bump, a):
    with cupola.profile() as p:
        exec(compile("bump(a, **WIDE); a.get()", "caf\udce9.py", "exec"), {**globals(), **locals()})
    assert only(p, "bump")["file"] == only(p, "download")["file"] == "caf\\udce9.py"


def test_a_long_table_is_cut_and_says_so(drv, a):
    with cupola.profile() as p:
        exec("wait()\n" * 100, {"wait": drv.Context.synchronize})
    assert sorted(row["line"] for row in p.rows) == list(range(1, 101))
    mentions(p, "60 shorter rows")


def test_a_trace_that_cannot_be_written(drv, tmp_path):
    with cupola.profile() as p:
        pass
    mentions(p, "no work")
    assert events_of(p, tmp_path) == []
    with pytest.raises(FileNotFoundError, match="absent"):
        p.save_trace(tmp_path / "absent" / "trace.json")
    with pytest.raises(drv.RuntimeError, match="No space"):
        p.save_trace("/dev/full")


@pytest.mark.gpu_only
def test_a_gpu_refuses_to_count_lines(drv):
    with pytest.raises(drv.RuntimeError, match="CUPOLA_DEVICE=cpu"), cupola.profile(lines=True):
        pass
