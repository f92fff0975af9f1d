"""Tests of the real binary. GRAYHOUND_TEST_DEVICE is cpu, gpu, or stand-in."""

import ctypes
import os

import pytest

from program import DEVICE, run

os.environ["OPENCV_IO_ENABLE_OPENEXR"] = "1"
# Some runs are handed to another user, who must be able to read their inputs.
os.umask(0o022)


def driver_has_a_gpu():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == 0 == driver.cuDeviceGetCount(ctypes.byref(count)) and count.value > 0


def pytest_sessionstart():
    if DEVICE == "gpu" and "gpu:0" not in (found := run("devices").out):
        required = os.environ.get("GRAYHOUND_REQUIRE_GPU") == "1"
        # A GPU that the program overlooks is a failure, and no reason to skip.
        required = required or ("no GPU support" not in found and driver_has_a_gpu())
        pytest.exit(f"{'FAILED' if required else 'SKIPPED'}: {found}", 1 if required else 77)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
