"""Inputs, and answers that owe nothing to the package."""

import math
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("GRAYHOUND_TEST_BUILD", ROOT / "build")) / "bin/grayhound"
TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def noise(shape, dtype, seed=1):
    """Floats have many magnitudes. 64-bit integers leave room for their sum."""
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        spread = {2: 4, 4: 40, 8: 300}[np.dtype(dtype).itemsize]
        scales = 2.0 ** random.integers(-spread, spread, shape)
        return np.asarray(random.standard_normal(shape) * scales, dtype)
    limits = np.iinfo(dtype)
    return random.integers(max(limits.min, -(2**40)), min(limits.max, 2**40), shape, dtype, True)


def rows_of(x, axis):
    """A row for each result, and the shape of the results."""
    axes = range(x.ndim) if axis is None else np.atleast_1d(np.array(axis, int)) % max(x.ndim, 1)
    kept = [index for index in range(x.ndim) if index not in axes]
    shape = [x.shape[index] for index in kept]
    size = math.prod(x.shape[index] for index in axes)
    return x.transpose([*kept, *axes]).reshape(math.prod(shape), size), shape


def sums(x, axis=None):
    rows, shape = rows_of(x, axis)
    if x.dtype.kind != "f":
        return rows.sum(1, dtype="i8").reshape(shape)
    return np.array([math.fsum(row) for row in rows.tolist()], "f8").reshape(shape)


def byte_counts(x, axis=None):
    rows, shape = rows_of(x, axis)
    return np.array([np.bincount(row, minlength=256) for row in rows], "i8").reshape(*shape, 256)


def bt601(rgb):
    """OpenCV's formula for integers, with the channels last."""
    weighted = rgb[..., :3].astype("i8") @ np.array([9798, 19235, 3735])
    return ((weighted + 16384) >> 15).astype(rgb.dtype)


def command(x, *args):
    """The standard output of the program, on the CPU, for an array."""
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, np.ascontiguousarray(x))
        line = [PROGRAM, args[0], file.name, "--device", "cpu", *args[1:]]
        return subprocess.run(line, capture_output=True, check=True).stdout


def assert_bits(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(actual, expected)
    assert actual.tobytes() == expected.tobytes()
