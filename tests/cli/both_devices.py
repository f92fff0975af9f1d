"""Compares the GPU's decoders with the CPU's."""

import ctypes
import re
from contextlib import contextmanager

import pytest

from program import DEVICE, run, tree

NEEDS_KERNELS = [pytest.mark.device, pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")]

# The stand-in runs the same kernels, but on the CPU.
SCALE = 10 if DEVICE == "gpu" else 1


def decoded(result):
    return int(re.search(r"the GPU decoded (\d+) of", result.err)[1])


def convert_on_both(folder, *options, code=0, **settings):
    """Returns how many files the GPU decoded, once outputs and messages have proved the same."""
    results = {
        device: run(
            *("gray", folder, "-o", device, "--hist", f"{device}/all.csv", "--overwrite", "-v"),
            *("--device", device, *options),
            code=code,
            **settings,
        )
        for device in ("cpu", "gpu")
    }
    cpus, gpus = tree("cpu"), tree("gpu")
    assert [name for name in {*cpus, *gpus} if cpus.get(name) != gpus.get(name)] == []
    cpu_says, gpu_says = (
        [line for line in result.err.splitlines() if str(folder) + "/" in line]
        for result in results.values()
    )
    assert gpu_says == cpu_says
    return decoded(results["gpu"])


def measure_on_both(*args, code=0, **settings):
    """Returns the GPU's result, once its output and its messages on files have proved the same."""
    cpu, gpu = (
        run(*args, "-v", "--device", device, code=code, **settings) for device in ("cpu", "gpu")
    )
    assert (gpu.code, gpu.data) == (cpu.code, cpu.data)
    cpu_says, gpu_says = (
        [line for line in result.err.splitlines() if f": {args[1]}" in line]
        for result in (cpu, gpu)
    )
    assert gpu_says == cpu_says
    return gpu


def inflated(result):
    found = re.search(r"the GPU inflated (\d+) stream", result.err)
    return int(found[1]) if found else 0


@contextmanager
def only_free(megabytes):
    """Leaves the program this much device memory, and yields the variables to run it with."""
    if DEVICE != "gpu":
        yield {"STAND_IN_FREE_MB": megabytes}
        return
    cuda = ctypes.CDLL("libcuda.so.1")
    context, memory = ctypes.c_void_p(), ctypes.c_uint64()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    try:
        assert cuda.cuCtxSetCurrent(context) == 0
        assert cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
        if (excess := free.value - (megabytes << 20)) > 0:
            assert cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(excess)) == 0
        yield {}
    finally:
        assert cuda.cuDevicePrimaryCtxRelease_v2(0) == 0
