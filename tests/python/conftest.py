"""Tests of the installed package, against NumPy, exact fractions and the command line."""

import os
from pathlib import Path

import pytest

from libraries import NAMES, ON_GPU, load

# Three libraries share the GPU here.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytest_sessionstart():
    if ON_GPU and not Path("/dev/nvidiactl").exists():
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
