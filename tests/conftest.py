"""One suite serves both devices: it runs on whichever the process finds, or CUPOLA_DEVICE names."""

import os

import pytest

pytest.register_assert_rewrite("support")


def pytest_configure(config):
    # The CPU device then aborts if an access faults that the range proof calls safe.
    os.environ.setdefault("CUPOLA_TEST_PROOFS", "1")
    config.addinivalue_line("markers", "gpu_only: needs a GPU")
    config.addinivalue_line("markers", "cpu_only: needs the CPU device")
    config.addinivalue_line("markers", "whole_device: fills or measures its memory, or faults it")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("whole_device") is not None)


def on_gpu():
    import pycuda.driver

    return pycuda.driver.Device(0).is_gpu


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Processes would share a GPU's memory, and spoil the tests that measure or fill it."""
    return 0 if on_gpu() else min(len(os.sched_getaffinity(0)), 8)


def pytest_runtest_setup(item):
    for marker, needs_gpu in ("gpu_only", True), ("cpu_only", False):
        if item.get_closest_marker(marker) and on_gpu() != needs_gpu:
            pytest.skip(marker)


@pytest.fixture(scope="session", autouse=True)
def private_cache(request, tmp_path_factory):
    """Keeps the tests, and the processes that they start, out of the user's cache."""
    folder = tmp_path_factory.getbasetemp()
    if hasattr(request.config, "workerinput"):
        folder = folder.parent  # which xdist's workers share
    os.environ["CUPOLA_CACHE_DIR"] = str(folder / "cache")
    for name in "PYCUDA_CACHE_DIR", "PYCUDA_DISABLE_CACHE":
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def drv(private_cache):
    """pycuda.driver, with a context current."""
    import pycuda.autoinit
    import pycuda.driver

    return pycuda.driver


@pytest.fixture
def device_name(drv):
    """For CUPOLA_DEVICE, so that a process of its own says nothing of its choice."""
    return "gpu" if drv.Device(0).is_gpu else "cpu"
