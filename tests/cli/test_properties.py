"""What must hold for any input and any way of dividing the work. Each seed draws another case."""

import random
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile

from makers import TYPES, luma, noise, npy, png, write
from program import assert_same, run, tree

pytestmark = [pytest.mark.device, pytest.mark.parametrize("seed", range(len(TYPES)))]

# The sizes at which reading changes: the look-ahead, a copied chunk, mapping, and a mapped chunk.
EDGE_BYTES = [0, 16 << 10, 256 << 10, 1 << 20, 2 << 20, 8 << 20]


def draw_arrays(chance, dtype):
    """Three arrays. Their floats are finite, with close exponents or with any."""
    numbers = np.random.default_rng(chance.getrandbits(32))
    arrays = []
    for edge in chance.sample(EDGE_BYTES, 3):
        size = max(edge // dtype.itemsize + chance.randint(-40, 40), 0)
        values = np.frombuffer(numbers.bytes(size * dtype.itemsize), dtype)
        if dtype.kind == "f":
            close = numbers.normal(size=size).astype(dtype)
            values = np.where(np.isfinite(values) & chance.choice([True, False]), values, close)
        arrays.append(values.astype(dtype.newbyteorder(chance.choice("<>"))))
    return arrays


def divisions(chance, command, arrays, *options):
    """The JSON results of several ways to do the same work: a list for each, to be added up."""
    names = [write(f"{i}.npy", npy(array)) for i, array in enumerate(arrays)]

    def result(*args, **more):
        threads = chance.randint(1, 9)
        return run(command, *args, *options, "--json", "-j", threads, **more).lines[0]

    shards = chance.randint(2, 4)
    return [
        [result(*chance.sample(names, len(names)))],
        [result(*chance.sample(names, 3), "--shard", f"{i}/{shards}") for i in range(shards)],
        [result("-", stdin=npy(np.concatenate(arrays)))],
    ]


def exact_sum(values):
    """Adds 16 bits of the numbers at a time, for each exponent, which a double does exactly."""
    exponents, least = np.zeros(values.size, int), 0
    if values.dtype.kind == "f":
        fractions, exponents = np.frexp(values.astype("f8"))
        values, exponents, least = (fractions * 2**53).astype("i8"), exponents + 1100, -1153
    values = values.astype(values.dtype.kind + "8")
    total = 0
    for shift in (0, 16, 32, 48):
        digits = values // 2**shift if shift == 48 else values // 2**shift % 2**16
        sums = np.bincount(exponents, digits)
        total += sum(int(part) << shift + exponent for exponent, part in enumerate(sums))
    return total * Fraction(2) ** least


def test_a_sum_is_exact_however_it_is_divided(seed):
    chance = random.Random(seed)
    arrays = draw_arrays(chance, np.dtype(TYPES[seed]))
    expected = sum(map(exact_sum, arrays))
    for parts in divisions(chance, "sum", arrays):
        assert sum(Fraction(Decimal(part["exact"])) for part in parts) == expected
        assert sum(part["count"] for part in parts) == sum(map(len, arrays))


def test_every_element_is_counted_once(seed):
    chance = random.Random(seed)
    dtype = np.dtype(TYPES[seed])
    # Small enough for a double, so that NumPy's comparisons are exact too.
    arrays = [
        a // 4096 if a.dtype.kind != "f" and a.itemsize == 8 else a
        for a in draw_arrays(chance, dtype)
    ]
    for array in arrays if dtype.kind == "f" else []:
        array[::97] = np.nan
    values = np.concatenate(arrays).astype("f8")
    span = 2.0 if dtype.kind == "f" else values.max()
    low, high, bins = (
        chance.uniform(-1, 0.3) * span,
        chance.uniform(0.4, 1) * span,
        chance.randint(1, 3000),
    )
    option = f"--range={low}:{high}"
    if dtype.kind == "f":
        low, high = float(dtype.type(low)), float(dtype.type(high))
    steps = np.arange(1, bins)
    edges = (low * (bins - steps) + high * steps) / bins
    inside = values[(values >= low) & (values <= high)]
    expected = {
        "counts": np.bincount(np.searchsorted(edges, inside, "right"), minlength=bins),
        "below": (values < low).sum(),
        "above": (values > high).sum(),
        "nan": np.isnan(values).sum(),
    }
    for parts in divisions(chance, "hist", arrays, "--bins", bins, option):
        found = {key: np.sum([part[key] for part in parts], 0) for key in expected}
        np.testing.assert_equal(found, expected)
        assert sum(map(np.sum, found.values())) == values.size


def test_gray_reads_back_equal_however_it_is_divided(seed):
    chance = random.Random(seed)
    extension = ["png", "tif", "pgm", "npy", "bmp", "webp"][seed % 6]
    expected = {}
    for i in range(5):
        dtype = np.uint8 if extension in ("bmp", "webp") else chance.choice([np.uint8, np.uint16])
        # The first is several strips, whose borders fall anywhere.
        sides = [chance.randint(*((500, 900) if i == 0 else (1, 70))) for _ in range(2)]
        pixels = noise(*sides, chance.choice([3, 4]), dtype, seed)
        expected[f"{i}.{extension}"] = luma(pixels)
        if chance.random() < 0.5:
            write(f"in/{i}.png", png(pixels, filters=chance.sample(range(5), 3), piece=9999))
        else:
            Path("in").mkdir(exist_ok=True)
            tifffile.imwrite(
                f"in/{i}.tif", pixels, photometric="rgb", rowsperstrip=chance.randint(1, 99)
            )

    options = ["--format", extension, "--alpha", "drop"]
    run("gray", "in", "-o", "whole", *options, "-j", 1, "--device", "cpu")
    for name, gray in expected.items():
        path = f"whole/{name}"
        read = np.load(path) if extension == "npy" else cv2.imread(path, cv2.IMREAD_UNCHANGED)
        assert_same(read[..., 0] if extension == "webp" else read, gray)

    names, shards = sorted(map(str, Path("in").iterdir())), chance.randint(1, 3)
    for shard in range(shards):
        chance.shuffle(names)
        run(
            "gray",
            *names,
            "-o",
            "parts",
            *options,
            "-j",
            chance.randint(2, 9),
            "--shard",
            f"{shard}/{shards}",
        )
    assert tree("parts") == tree("whole")
