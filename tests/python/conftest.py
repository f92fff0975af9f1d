"""Tests of the installed package, against NumPy, exact fractions and the command line."""

import ctypes
import os

import pytest

from libraries import NAMES, ON_GPU, load

# Three libraries share the GPU here.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# A second device shows whether JAX's results stay on the device of their input.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")


def has_gpu():
    """This asks the driver, so that no fault of the package's can make the tests skip."""
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def pytest_sessionstart():
    if ON_GPU and not has_gpu():
        required = os.environ.get("GRAYHOUND_REQUIRE_GPU") == "1"
        pytest.exit(
            f"{'FAILED' if required else 'SKIPPED'}: there is no GPU", 1 if required else 77
        )


@pytest.fixture(params=NAMES)
def library(request):
    return load(request.param)


@pytest.fixture(params=[name for name in NAMES if name != "jax"])
def strided_library(request):
    """JAX has no views: it copies."""
    return load(request.param)
