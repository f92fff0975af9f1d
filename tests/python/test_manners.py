"""What the package does around its results."""

import importlib.metadata
import math
import multiprocessing
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import grayhound
from libraries import on_cpu
from oracles import PROGRAM, assert_bits, bt601, noise, sums

pytestmark = on_cpu
IMAGE = noise((4, 5, 3), "u1")


@pytest.mark.parametrize(
    ("call", "kind", "saying"),
    [
        (lambda: grayhound.sum(None), TypeError, "asarray"),
        (lambda: grayhound.sum(np.array(["a"])), TypeError, "numbers"),
        (lambda: grayhound.sum(np.array([None])), TypeError, "numbers"),
        (lambda: grayhound.sum(np.ones(2, "c8")), TypeError, "real floats"),
        (lambda: grayhound.sum(np.ones(2, np.longdouble)), TypeError, "grayhound"),
        (lambda: grayhound.sum(IMAGE, 3), ValueError, "no axis 3"),
        (lambda: grayhound.sum(IMAGE, (0, -3)), ValueError, "twice"),
        (lambda: grayhound.sum(IMAGE, 1.0), TypeError, "integer"),
        (lambda: grayhound.gray(IMAGE.astype("i8")), TypeError, "uint8, uint16 or floats"),
        (lambda: grayhound.gray(IMAGE.swapaxes(1, 2)), ValueError, "channel_axis"),
        (lambda: grayhound.gray(IMAGE, "bt2020"), ValueError, "bt601, pillow"),
        (lambda: grayhound.gray(IMAGE, order="gbr"), ValueError, "'bgr'"),
        (lambda: grayhound.gray(IMAGE, out=bytearray(20)), TypeError, "same library"),
        (
            lambda: grayhound.gray(IMAGE, out=np.broadcast_to(IMAGE[0, 0, 0], (4, 5))),
            ValueError,
            "read-only",
        ),
        (
            lambda: grayhound.gray(IMAGE.astype("u2"), out=np.zeros((4, 5), ">u2")),
            TypeError,
            "byte order",
        ),
        (lambda: grayhound.histogram(IMAGE, 0), ValueError, "from 1 to 1048576"),
        (lambda: grayhound.histogram(IMAGE, [0, 1, 5]), TypeError, "whole number"),
        (lambda: grayhound.histogram(IMAGE, range=(2, 1)), ValueError, "lower one first"),
        (lambda: grayhound.histogram(IMAGE, range=(0, math.nan)), ValueError, "finite"),
        (lambda: grayhound.histogram(IMAGE, range="all"), ValueError, "'auto'"),
        (lambda: grayhound.stats(IMAGE, [101]), ValueError, "0 to 100"),
        (lambda: grayhound.stats(IMAGE, 50), TypeError, r"\[50\]"),
    ],
)
def test_wrong_arguments_name_the_remedy(call, kind, saying):
    with pytest.raises(kind, match=saying):
        call()


def test_unusual_numpy_arrays():
    x = noise((50, 70, 3), "u2")
    unaligned = np.frombuffer(b"\0" + x.tobytes(), "u2", offset=1).reshape(x.shape)
    records = np.zeros(x.shape, [("flag", "u1"), ("value", "u2")])
    records["value"] = x
    for same in (unaligned, x.astype(">u2"), records["value"], np.asfortranarray(x)):
        assert_bits(grayhound.gray(same), bt601(x))
        assert_bits(grayhound.sum(same, (0, 1)), sums(x, (0, 1)))
    assert grayhound.sum(np.broadcast_to(np.float32(0.1), (1000, 1000))) == 1e6 * float(
        np.float32(0.1)
    )
    assert type(grayhound.sum(np.float32(2))) is np.float64


def test_exact_sums():
    tenth, huge = grayhound.exact_sum(np.float32(0.1)), grayhound.exact_sum(np.full(2, -1e308))
    assert str(tenth + tenth) == "0.20000000298023223876953125"
    assert tenth == Fraction(13421773, 2**27) and tenth != 0.1 and (tenth + huge).count == 3
    assert float(huge) == -math.inf and huge.as_fraction() == -2 * Fraction(1e308)
    up, down = (grayhound.exact_sum(np.array(sign * np.inf)) for sign in (1, -1))
    assert [str(total) for total in (up + huge, down + down, up + down)] == ["inf", "-inf", "nan"]
    with pytest.raises(ValueError, match="inf"):
        up.as_fraction()


def test_a_pickle_of_the_first_release_opens():
    stored = b"cgrayhound\nExactSum\np0\n(V-2.75\np1\nI3\ntp2\nRp3\n."
    total = pickle.loads(stored)
    assert (total.as_fraction(), total.count) == (Fraction(-11, 4), 3)
    assert pickle.dumps(grayhound.exact_sum(np.array([-1, -1, -0.75])), 0) == stored
    assert pickle.loads(pickle.dumps(grayhound.stats(IMAGE, [50]))) == grayhound.stats(IMAGE, [50])


def total_of_ones(size):
    return int(grayhound.sum(np.ones(size, "f4")))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_and_threads():
    sizes = [4_000_000 + index for index in range(6)]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(total_of_ones, sizes)) == sizes
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(total_of_ones, sizes).get(60) == sizes


def test_threads_are_kept_and_a_forked_child_starts_its_own():
    script = """
import os, grayhound
def threads_after_a_call():
    assert grayhound.sum(bytes([1]) * 90_000_000) == 90_000_000
    return set(os.listdir("/proc/self/task"))
first = threads_after_a_call()
assert threads_after_a_call() == first
if os.fork() == 0:
    os._exit(len(threads_after_a_call()) != len(first))
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_other_threads_run_meanwhile():
    x = np.ones(1 << 24, "f4")
    go, seen = threading.Event(), []
    watcher = threading.Thread(target=lambda: go.wait() and seen.append(True))
    interval = sys.getswitchinterval()
    # The watcher now runs only if we let go of the GIL ourselves.
    sys.setswitchinterval(1000)
    try:
        watcher.start()
        go.set()
        assert any(grayhound.exact_sum(memoryview(x)) and seen for _ in range(500))
    finally:
        sys.setswitchinterval(interval)
        watcher.join()


def test_it_leaves_the_process_alone():
    script = """
import os, sys
def state():
    lines = open("/proc/self/status").readlines()
    kept = [line for line in lines if line.startswith(("SigBlk", "SigIgn"))]
    return kept, dict(os.environ)
before = state()
import grayhound
assert grayhound.sum(bytes([1]) * 9_000_000) == 9_000_000
assert state() == before
assert not {"numpy", "torch", "cupy", "jax"} & set(sys.modules)
maps = open("/proc/self/maps").read()
assert not [name for name in ("libcuda", "libjpeg", "libopencv") if name in maps]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_version_and_types_are_shipped():
    version = subprocess.run([PROGRAM, "--version"], capture_output=True, text=True).stdout.split()[
        1
    ]
    assert grayhound.__version__ == importlib.metadata.version("grayhound") == version
    folder = Path(grayhound.__file__).parent
    assert (folder / "py.typed").exists() and (folder / "_core.pyi").exists()
