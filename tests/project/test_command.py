"""The `cupola` command, on this machine and on broken ones made of small fake libraries."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cupola
from support import mentions, run

SOURCES = Path(__file__).parents[2] / "src"

# Two GPUs. A launch on either ends with the error FATAL. Module number NARROW takes smaller blocks.
DRIVER = """
#include <stdlib.h>
#include <string.h>
static long current;
static int lost[3];
int cuInit(unsigned flags) { return START; }
int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
int cuGetErrorString(int error, const char **text) { return 1; }
int cuDeviceGetCount(int *count) { *count = 2; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Fake GPU"); return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
    *value = which == 75 ? CAPABILITY / 10 : which == 76 ? CAPABILITY % 10 : 1024;
    return 0;
}
int cuDeviceTotalMem_v2(long *size) { *size = 1 << 30; return 0; }
int cuMemAlloc_v2(long *address) { *address = 4096 * current; return 0; }
int cuDevicePrimaryCtxRetain(long *context, int device) { *context = device + 1; return 0; }
int cuCtxGetCurrent(long *context) { *context = current; return 0; }
int cuCtxSetCurrent(long context) { current = context; return 0; }
int cuMemHostAlloc(void **block, long size) { *block = calloc(1, size); return 0; }
int cuModuleLoadDataEx(long *module) { static long count; *module = ++count; return 0; }
int cuModuleGetFunction(long *function, long module) { *function = module; return 0; }
int cuFuncGetAttribute(int *value, int which, long function) {
    *value = which ? 0 : function == NARROW ? 512 : 1024;
    return 0;
}
int cuLaunchKernel(void) { lost[current] = FATAL; return 0; }
int cuCtxSynchronize(void) { return lost[current]; }
"""

# Hides a real driver from the loader.
NO_DRIVER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
static int refused;
void *dlopen(const char *file, int flags) {
    refused = file && !strcmp(file, "libcuda.so.1");
    return refused ? 0 : ((void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen"))(file, flags);
}
char *dlerror(void) {
    if (refused)
        return "libcuda.so.1: cannot open shared object file: No such file or directory";
    return ((char *(*)(void))dlsym(RTLD_NEXT, "dlerror"))();
}
"""

# Serves for NVRTC, which compiles nothing, and for nvJitLink.
VERSIONED = """
int NAME(int *major, int *minor) { *major = MAJOR; *minor = MINOR; return 0; }
int nvrtcGetNumSupportedArchs(void) { return 11; }
const char *nvrtcGetErrorString(void) { return "NVRTC_ERROR_INTERNAL_ERROR"; }
"""


def build(path, source, table=None, **macros):
    """A shared library. The functions in the header `table` that it lacks just succeed."""
    for name in re.findall(r"X\([\w *]+, (\w+),\s*\\?\s*\(", table.read_text() if table else ""):
        if f"{name}(" not in source and name != macros.get("NAME"):
            source += f"\nint {name}(void) {{ return 0; }}"
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = [f"-D{name}={value}" for name, value in macros.items()]
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", *flags, "-xc", "-", "-o", path]
    subprocess.run([*command, "-ldl"], input=source, text=True, check=True)


def fake_driver(folder, **macros):
    """The variables under which a program meets this driver."""
    macros = {"START": 0, "VERSION": 13000, "CAPABILITY": 80, "FATAL": 0, "NARROW": 0, **macros}
    build(folder / "driver/libcuda.so.1", DRIVER, SOURCES / "backend/cuda/driver.h", **macros)
    path = os.pathsep.join([str(folder / "driver"), os.environ.get("LD_LIBRARY_PATH", "")])
    return {"LD_LIBRARY_PATH": path, "CUPOLA_DEVICE": "", "CUDA_VISIBLE_DEVICES": None}


def fake_toolkit(folder, major=13, headers=None, linker=2):
    """The same for a toolkit whose NVRTC has the minor version 2."""
    lib, include = folder / "toolkit/lib", folder / "toolkit/include"
    table = SOURCES / "compile/tools/nvrtc_api.h"
    build(lib / f"libnvrtc.so.{major}", VERSIONED, table, NAME="nvrtcVersion", MAJOR=major, MINOR=2)
    shutil.copy(lib / f"libnvrtc.so.{major}", lib / f"libnvrtc-builtins.so.{major}.2")
    version = {"NAME": "nvJitLinkVersion", "MAJOR": major, "MINOR": linker}
    build(lib / f"libnvJitLink.so.{major}", VERSIONED, **version)
    include.mkdir()
    (include / "cuda_fp16.h").touch()
    headers = headers or major * 1000 + 20
    (include / "cuda_runtime_api.h").write_text(f"#define CUDART_VERSION  {headers}\n")
    return {"CUPOLA_CUDA_PATH": str(folder / "toolkit")}


def command(*arguments, **env):
    variables = {name: value for name, value in {**os.environ, **env}.items() if value is not None}
    line = [sys.executable, "-m", "cupola", *arguments]
    return subprocess.run(line, text=True, capture_output=True, env=variables, timeout=120)


def doctor(**env):
    """The findings, as a list for each topic."""
    process = command("doctor", "--json", **env)
    report, topics = json.loads(process.stdout), {}
    for finding in report["findings"]:
        topics.setdefault(finding["topic"], []).append(finding)
        assert finding["severity"] == "ok" or finding["fix"]
    healthy = all(finding["severity"] != "problem" for finding in report["findings"])
    assert (report["ok"], process.returncode, process.stderr) == (healthy, 1 - healthy, "")
    return topics


def says(finding, severity, cause, fix):
    assert finding["severity"] == severity
    mentions(finding["summary"], cause)
    mentions(finding["fix"], fix)


def error_of_a_program(tmp_path, **env):
    script = """
        import pycuda.compiler, pycuda.driver as drv
        try:
            drv.init()
            pycuda.compiler.SourceModule("__global__ void idle() {}")
        except drv.RuntimeError as error:
            print(error)
        """
    process = run(tmp_path, script, **env)
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout.strip()


def test_this_machine_is_healthy(drv):
    process = command("doctor")
    assert process.returncode == 0, process.stdout
    name = re.escape(drv.Device(0).name())
    mentions(process.stdout, name, r"at \S+libnvrtc", "ran correctly on device 0", "No problems")
    mentions(process.stdout, re.escape(os.environ["CUPOLA_CACHE_DIR"]), "pycuda +Cupola's own")


def test_no_driver(tmp_path):
    build(tmp_path / "hide.so", NO_DRIVER)
    preload = f"{os.environ.get('LD_PRELOAD', '')} {tmp_path / 'hide.so'}"
    found = doctor(LD_PRELOAD=preload, CUPOLA_DEVICE="")
    says(found["driver"][0], "note", "libcuda.so.1 was not found", "install its driver")
    mentions(found["device"][0]["summary"], "CPU")
    assert found["kernel"][0]["severity"] == "ok"
    error = error_of_a_program(tmp_path, LD_PRELOAD=preload, CUPOLA_DEVICE="gpu")
    assert found["driver"][0]["summary"] in error
    assert error.endswith(found["driver"][0]["fix"])


def test_hidden_gpus(tmp_path):
    hidden = os.fsdecode(b'"7\\\xff\xc3\xa9')
    found = doctor(**{**fake_driver(tmp_path, START=100), "CUDA_VISIBLE_DEVICES": hidden})
    says(found["driver"][0], "note", r'CUDA_VISIBLE_DEVICES is ""7\\\ufffd\u00e9"', "unset it")
    assert found["kernel"][0]["severity"] == "ok"


@pytest.mark.parametrize(
    ("macros", "topic", "cause", "fix"),
    [
        ({"START": 34}, "driver", r"stub library: \S+/driver/libcuda.so.1", "LD_LIBRARY_PATH"),
        ({"START": 803}, "driver", "cuInit failed", "restart the machine"),
        ({"START": 101}, "driver", "cuInit failed", "CUDA_VISIBLE_DEVICES"),
        ({"START": 3}, "driver", "forked after its parent", "spawn"),
        ({"cuInit": "absent"}, "driver", "lacks cuInit", "install driver 525"),
        ({"VERSION": 11080}, "NVRTC", "driver is for CUDA 11.8", "install driver 525"),
        ({"VERSION": 12040}, "NVRTC", r"driver is too old .* 12\.4", r"cupola\[cuda12\].* 580"),
        ({"CAPABILITY": 61}, "NVRTC", r"GPU is too old .* 6\.1", r"cupola\[cuda12\](?!.*580)"),
        ({"CAPABILITY": 35}, "NVRTC", r"GPU is too old .* 3\.5", "CUPOLA_DEVICE=cpu"),
    ],
    ids=["stub", "updated", "twice", "forked", "damaged", "11", "12", "Pascal", "Kepler"],
)
def test_a_program_is_told_what_the_doctor_says(tmp_path, macros, topic, cause, fix):
    env = fake_driver(tmp_path, **macros) | fake_toolkit(tmp_path)
    (finding,) = doctor(**env)[topic]
    says(finding, "problem", cause, fix)
    assert error_of_a_program(tmp_path, **env) == f"{finding['summary']}\nFix: {finding['fix']}"


def test_an_old_driver_is_given_cuda_12(tmp_path):
    found = doctor(**fake_driver(tmp_path, VERSION=12040), **fake_toolkit(tmp_path, major=12))
    versions = [found[topic][0]["version"] for topic in ("driver", "NVRTC", "headers", "nvJitLink")]
    says(found["kernel"][0], "problem", "NVRTC_ERROR_INTERNAL_ERROR", "install NVRTC")
    assert versions == ["12.4", "12.2", "12.2", "12.2"]
    assert found["NVRTC"][0]["path"] == str(tmp_path / "toolkit/lib/libnvrtc.so.12")
    assert [finding["summary"][:11] for finding in found["device"]] == [
        "0: Fake GPU",
        "1: Fake GPU",
    ]


def test_the_numerical_libraries(tmp_path):
    env = fake_driver(tmp_path, VERSION=12040) | fake_toolkit(tmp_path, major=12)
    (tmp_path / "toolkit/lib/libcublas.so.12").touch()
    found = doctor(**env)
    assert found["cuBLAS"][0]["path"] == str(tmp_path / "toolkit/lib/libcublas.so.12")
    says(found["cuSOLVER"][0], "note", r"libcusolver\.so\.11", r"cupola\[linalg-cuda12\]")
    assert os.path.exists(doctor(CUPOLA_DEVICE="cpu")["LAPACK"][0]["path"])
    found = doctor(CUPOLA_DEVICE="cpu", CUPOLA_LAPACK=str(tmp_path / "absent.so"))
    says(found["LAPACK"][0], "note", "absent.so was not found", "CUPOLA_LAPACK")


def test_a_gpu_that_computes_nothing(tmp_path):
    found = doctor(**fake_driver(tmp_path), CUPOLA_GUARD="off")
    for ordinal in 0, 1:
        says(found["kernel"][ordinal], "problem", f"device {ordinal}: .* 0 for 1 squared", "driver")


def test_mixed_toolkits(tmp_path):
    env = fake_toolkit(tmp_path, headers=12040, linker=0) | {"CUPOLA_DEVICE": "cpu"}
    found = doctor(**env)
    says(found["headers"][0], "problem", r"mixed.* 12\.4.* 13\.2", "one whole toolkit")
    says(found["headers"][-1], "note", "missing", "pip install nvidia-curand")
    says(found["nvJitLink"][0], "note", r"mixed.* 13\.0.* 13\.2", r"release 13\.2")
    (tmp_path / "toolkit/lib/libnvJitLink.so.13").unlink()
    assert str(tmp_path / "toolkit/lib") in doctor(**env)["nvJitLink"][0]["sought"]
    (tmp_path / "toolkit/lib/libnvrtc-builtins.so.13.2").write_text("cut short")
    says(doctor(**env)["NVRTC"][0], "problem", r"builtins\.so\.13\.2", "from one release")


def test_no_compiler_and_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    cache = str(tmp_path / "file/cache")
    found = doctor(CUPOLA_CUDA_PATH=str(tmp_path), CUPOLA_CACHE_DIR=cache, CUPOLA_DEVICE="cpu")
    says(found["NVRTC"][0], "problem", re.escape(f"{tmp_path}/lib64"), "install nvidia-cuda-nvrtc ")
    says(found["cache"][0], "note", "cannot be written", "CUPOLA_CACHE_DIR")


@pytest.mark.parametrize(
    ("driver", "severity", "cause"),
    [
        ("from pycuda._driver import *", "problem", "gives the original PyCUDA"),
        ("from cupola import _core", "note", "on top of the original"),
        (None, "problem", "missing"),
    ],
)
def test_the_original_pycuda_in_the_way(tmp_path, driver, severity, cause):
    for folder in "pycuda", "pycuda-2026.1.dist-info":
        (tmp_path / folder).mkdir()
    (tmp_path / "pycuda/__init__.py").touch()
    if driver:
        (tmp_path / "pycuda/driver.py").write_text(driver)
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    (finding,) = doctor(PYTHONPATH=path, CUPOLA_DEVICE="cpu")["pycuda"]
    says(finding, severity, cause, "force-reinstall")
    assert finding["path"] == str(tmp_path / "pycuda")


@pytest.mark.parametrize(
    ("fatal", "advice"),
    [(700, "without CUPOLA_GUARD=off"), (702, "display, whose watchdog")],
)
def test_each_lost_gpu_is_reported_once_with_its_own_kernels(tmp_path, fatal, advice):
    script = """
        import pycuda.driver as drv
        from pycuda.compiler import SourceModule
        source = "__global__ void a() {} __global__ void b() {} __global__ void c() {}"
        for ordinal, names in enumerate(["ab" * 20 + "c" * 100, "b"]):
            drv.Device(ordinal).make_context()
            module = SourceModule(source)
            for name in names:
                module.get_function(name)(block=(1, 1, 1))
            del module
            for _ in range(2):
                try:
                    drv.Context.synchronize()
                except drv.Error as error:
                    assert isinstance(error, drv.LogicError)  # as in PyCUDA
                    print(type(error).__name__, repr(str(error)))
        """
    process = run(tmp_path, script, **fake_driver(tmp_path, FATAL=fatal), CUPOLA_GUARD="off")
    assert (process.returncode, process.stderr) == (0, "")
    first, again, second, _ = process.stdout.splitlines()
    mentions(first, "^LaunchError", r"newest first, were c, b, a\\n", advice)
    mentions(again, "^LogicError", "device 0 is still unusable")
    mentions(second, "^LaunchError", r"launched was b\\n", advice)


def test_inspect(drv, tmp_path):
    (tmp_path / "real.h").write_text("typedef float real;")
    (tmp_path / "two.cu").write_text("""#include "real.h"
        __global__ void __launch_bounds__(96) flip(real *cells, unsigned count) {
            __shared__ real tile[TILE];
            tile[threadIdx.x] = cells[threadIdx.x];
            __syncthreads();
            cells[threadIdx.x] = tile[count - threadIdx.x];
        }
        namespace grid { __global__ void idle() {} }""")
    process = command("inspect", tmp_path / "two.cu", "-DTILE=100")
    assert process.returncode == 0, process.stderr
    _, *kernels = process.stdout.split("\n\n")
    flip, idle = sorted(kernels)
    mentions(flip, r"^flip\(float\* cells, unsigned int count\)", r"registers +[1-9]")
    mentions(flip, "shared memory +400 bytes", "largest block +96 ", "best block +(32|64|96) ")
    mentions(idle, r"^grid::idle\(\)", "shared memory +0 bytes")
    process = command("inspect", tmp_path / "two.cu")
    assert process.returncode == 1
    mentions(process.stderr, r"two\.cu.*3.*TILE")


def test_inspect_names_the_lines_that_need_checks(drv, tmp_path):
    (tmp_path / "three.cu").write_text("""
        __global__ void gather(float *out, const float *values, const int *places, int n) {
            int i = threadIdx.x;
            out[i] = values[places[i]];
            out[i] += values[min(unsigned(places[i]), n - 1u)];
            for (int j = 0; j < places[n]; j++)
                out[i] *= values[j];
        }
        __global__ void scale(float *a, int n) { if (threadIdx.x < n) a[threadIdx.x] *= 2; }
        __device__ __noinline__ void down(float *a, int n) { if (n) down(a, n - 1), down(a, 0);
            *a += n; }
        __global__ void walk(float *a, int n) { down(a, n); }""")
    process = command("inspect", tmp_path / "three.cu")
    gather, scale, walk = sorted(process.stdout.split("\n\n")[1:])
    assert re.findall(r"three\.cu:(\d+)  (.*)", gather) == [
        ("4", "out[i] = values[places[i]];"),
        ("7", "out[i] *= values[j];"),
    ]
    mentions(scale, "checks +none")
    mentions(walk, r"three\.cu:11  \*a \+= n")


def test_cache_is_shown_and_cleared(tmp_path):
    env = {"CUPOLA_CACHE_DIR": str(tmp_path), "CUPOLA_DEVICE": "cpu"}
    (tmp_path / "idle.cu").write_text("__global__ void idle() {}")
    command("inspect", tmp_path / "idle.cu", **env)
    mentions(command("cache", **env).stdout, re.escape(str(tmp_path)), "entries +1\n")
    mentions(command("cache", "clear", **env).stdout, "entries +0\n")
    assert (tmp_path / "idle.cu").exists()
    mentions(command("cache", CUPOLA_CACHE_SIZE="0").stdout, "cache is off")


@pytest.mark.parametrize(
    ("arguments", "status", "pattern"),
    [
        (["--version"], 0, re.escape(cupola.__version__)),
        (["doctor", "--help"], 0, "usage"),
        ([], 2, "usage"),
        (["docter"], 2, '"docter"'),
        (["cache", "clear", "all"], 2, '"all"'),
        (["inspect"], 2, "usage"),
        (["inspect", "absent.cu"], 1, "absent.cu: No such file"),
        (["inspect", os.devnull], 1, "empty"),
        (["inspect", sys.executable], 1, "not text"),
    ],
)
def test_usage(arguments, status, pattern):
    process = command(*arguments)
    assert process.returncode == status
    mentions(process.stderr if status else process.stdout, pattern)


def test_a_twin_that_would_spill_is_assembled_for_an_older_gpu(tmp_path):
    """The assembler of CUDA 13.1 to 13.5 crashes on some of these, if it must spill."""
    script = """
        import pycuda.autoinit, pycuda.driver as drv
        from pycuda.compiler import SourceModule
        source = '''__global__ void k(int *out, int **rows, const int *places, int *log, int n) {
            int y = threadIdx.y, t = y * blockDim.x + threadIdx.x, i = places[t], sum = 0;
            long far = 3L * places[t + 80];
            for (int k = 0; k < n + y; k++) {
                sum += rows[k + y][far];
                atomicAdd(&(rows + 450)[60 - k][i + 1], 1);
                log[k * 80 + t] = sum;
            }
            out[t] += sum;
        }'''
        k, memory = SourceModule(source).get_function("k"), drv.mem_alloc(1 << 20)
        for threads in 512, 1024, 1024:
            k(memory, memory, memory, memory, 1, block=(threads, 1, 1))
            print(k.guard)
        """
    process = run(tmp_path, script, **fake_driver(tmp_path, NARROW=2), CUPOLA_GUARD="auto")
    assert process.stdout == "partly proved\nunchecked\nunchecked\n", process.stderr
    assert process.stderr.count("runs unchecked in blocks of over 512 threads") == 1
