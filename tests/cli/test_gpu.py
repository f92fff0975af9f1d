"""A GPU that fails, on cue, in the stand-in."""

import os

import numpy as np
import pytest

from makers import jpeg, scene, write
from program import DEVICE, fault, not_sanitized, refused, run, tree

pytestmark = [
    pytest.mark.device,
    pytest.mark.skipif(DEVICE != "stand-in", reason="for the stand-in"),
]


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


# Start-up and the decoder's trial make the first eight calls.
@pytest.mark.parametrize("call", [1, 2, 4, 6, 9, 10, 20])
def test_auto_goes_on_with_the_cpu(photos, call):
    messages = convert_with_auto({"STAND_IN_FAILS_AT": call, **fault("threads-first")})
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
    env = {"STAND_IN_FAILS_AT": 50, **fault("threads-first")}
    result = run("hist", "a.u8", "--device", "auto", "-j", 1, "-v", "--json", env=env)
    if "using the CPU and the GPU" not in result.err:
        pytest.skip("this CPU counts faster than it could feed a GPU")
    assert "going on with the CPU alone" in result.err
    assert result.lines[0]["counts"] == [3 * 10**9 - 255] + [1] * 255


@pytest.mark.parametrize("call", [1, 2, 5])
def test_a_required_gpu_gives_exit_3_and_no_total(call):
    write("a.f32", bytes(10**6))
    refused("sum", "a.f32", saying="out of memory", code=3, env={"STAND_IN_FAILS_AT": call})


def test_without_a_decoder_the_cpu_decodes(photos):
    result = run("hist", "in", "-v", env={"STAND_IN_LACKS_JPEG": 1})
    assert "the CPU decodes JPEG: there is no hardware decoder" in result.err
    assert result.out == run("hist", "in", "--device", "cpu").out


@pytest.mark.parametrize("command", ["hist", "hist --channels", "gray -o out"])
@pytest.mark.parametrize("plane", ["CHROMA", "GRAY"])
def test_a_decoder_with_other_pixels_is_not_used(photos, command, plane):
    result = run(*command.split(), "in", "-v", env={f"STAND_IN_MISREADS_{plane}": 1})
    assert "other pixels than libjpeg" in result.err and "decoder took 0 of" in result.err
