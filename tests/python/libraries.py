"""The array libraries under test. GRAYHOUND_TEST_DEVICE is cpu or gpu."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

ON_GPU = os.environ.get("GRAYHOUND_TEST_DEVICE") == "gpu"
NAMES = ["torch", "cupy", "jax"] if ON_GPU else ["numpy", "torch", "jax"]
TORCH_DEVICE = "cuda" if ON_GPU else "cpu"

on_gpu = pytest.mark.skipif(not ON_GPU, reason="needs a GPU")
on_cpu = pytest.mark.skipif(ON_GPU, reason="needs no GPU")


def need(name):
    """Skips the test if the library is not installed, except where it must be."""
    required = os.environ.get("GRAYHOUND_REQUIRE_GPU") == "1" if ON_GPU else "CI" in os.environ
    return __import__(name) if required else pytest.importorskip(name)


@dataclass
class Library:
    name: str
    put: Callable
    fetch: Callable
    place: Callable

    def get(self, result, beside):
        """Checks that a result is an array of this library on the input's device."""
        assert self.place(result) == self.place(beside)
        return self.fetch(result)


def load(name):
    module = need(name)
    if name == "numpy":
        return Library(name, np.array, np.asarray, lambda x: isinstance(x, np.ndarray | np.generic))
    if name == "torch":
        return Library(
            name,
            lambda x: module.from_numpy(np.array(x)).to(TORCH_DEVICE),
            lambda x: x.cpu().numpy(),
            lambda x: x.device,
        )
    if name == "cupy":
        return Library(name, module.array, lambda x: x.get(), lambda x: x.device.id)

    def put(x):
        with module.enable_x64(True):
            return module.device_put(x, module.devices("gpu" if ON_GPU else "cpu")[0])

    return Library(name, put, np.asarray, lambda x: x.devices())
