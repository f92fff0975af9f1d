"""GPUs that fail on cue, and several at once, in the stand-in."""

import os
import re
from collections import Counter

import numpy as np
import pytest

from makers import jpeg, scene, write
from program import DEVICE, fault, not_sanitized, refused, run, tree

pytestmark = [
    pytest.mark.device,
    pytest.mark.skipif(DEVICE != "stand-in", reason="for the stand-in"),
]

# auto goes by the speeds that it sees, so on the real clock its choices would vary with the load.
REPEATABLE = fault("threads-first virtual-clock")


@pytest.fixture
def photos():
    for i in range(60):
        # Data after the end is harmless, and makes the job look large enough for a GPU.
        os.truncate(write(f"in/{i:02}.jpg", jpeg(scene(240, 400, i))), 4 << 20)


def convert_with_auto(env):
    run("gray", "in", "-o", "cpu", "--device", "cpu", "--hist", "cpu/all.csv")
    line = "gray in -o out --device auto -j 1 -v --hist out/all.csv"
    result = run(*line.split(), env=env)
    assert "using the CPU and the GPU" in result.err
    assert tree("out") == tree("cpu")
    return result.err


# Start-up makes the first two calls, and each batch three more.
@pytest.mark.parametrize("call", [1, 2, 3, 4, 5, 6])
def test_auto_goes_on_with_the_cpu(photos, call):
    messages = convert_with_auto({"STAND_IN_FAILS_AT": call, **REPEATABLE})
    assert "going on with the CPU alone" in messages


def test_auto_takes_in_a_gpu_whenever_it_is_ready(photos):
    assert "going on with the CPU alone" not in convert_with_auto({})


@pytest.mark.parametrize("call", [1, 2, 4, 6, 9])
def test_a_gpu_that_fails_beside_the_cpus_work_changes_no_output(photos, call):
    convert_with_auto({"STAND_IN_FAILS_AT": call})


def test_auto_needs_no_second_thread(photos):
    assert "CPU alone: cannot start a thread" in convert_with_auto(fault("no-threads"))


@not_sanitized
def test_auto_counts_an_array_once_when_the_gpu_fails_midway():
    os.truncate(write("a.u8", np.arange(256, dtype=np.uint8).tobytes()), 3 * 10**9)
    env = {"STAND_IN_FAILS_AT": 50, "STAND_IN_NO_AVX512": 1, **REPEATABLE}
    result = run("hist", "a.u8", "--device", "auto", "-j", 1, "-v", "--json", env=env)
    assert "using the CPU and the GPU" in result.err
    assert "going on with the CPU alone" in result.err
    assert result.lines[0]["counts"] == [3 * 10**9 - 255] + [1] * 255


@pytest.mark.parametrize("call", [1, 2, 5])
def test_a_required_gpu_gives_exit_3_and_no_total(call):
    write("a.f32", bytes(10**6))
    refused("sum", "a.f32", saying="out of memory", code=3, env={"STAND_IN_FAILS_AT": call})


def share_out(**stand_in):
    """Counts enough photos for several GPUs. Returns the messages, and how many each GPU took."""
    for i in range(60, 500):
        os.link(f"in/{i % 60:02}.jpg", f"in/{i}.jpg")
    env = {f"STAND_IN_{name.upper()}": value for name, value in stand_in.items()}
    env |= {"STAND_IN_TELLS": 1, **REPEATABLE}
    # With so little memory, a batch holds one file.
    line = "hist in --per-file -j 1 --device auto --memory 100M -v"
    result = run(*line.split(), env=env)
    assert result.out == run("hist", "in", "--per-file", "--device", "cpu").out
    taken = Counter()
    for device, files in re.findall(r"gpu:(\d) took (\d+)", result.err):
        taken[int(device)] += int(files)
    return result.err, taken


def test_auto_uses_every_gpu(photos):
    _, taken = share_out(devices=3, batch_ms=50)
    assert set(taken) == {0, 1, 2}


def test_auto_passes_over_a_gpu_that_cannot_start(photos):
    messages, taken = share_out(devices=3, broken=0, batch_ms=50)
    assert "gpu:0 is not used: cannot start the GPU: busy" in messages
    assert set(taken) == {1, 2}


def test_auto_leaves_the_work_to_the_cpu_once_a_gpu_proves_slow(photos):
    _, taken = share_out(batch_ms=500)
    assert 0 < taken[0] < 100
