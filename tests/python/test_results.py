"""Every library and device gives the right bits."""

import io
import json
import math
from fractions import Fraction

import numpy as np
import pytest

import grayhound
from oracles import TYPES, assert_bits, bt601, byte_counts, command, noise, rows_of, sums

COLUMNS = ["count", "nan", "inf", "min", "max", "sum", "mean", "std"]


@pytest.mark.parametrize("dtype", TYPES)
def test_sum(library, dtype):
    x = noise(100_003, dtype)
    array = library.put(x)
    assert_bits(library.get(grayhound.sum(array), array), sums(x))
    short = library.put(x[3:].reshape(-1, 10))
    assert_bits(library.get(grayhound.sum(short, 1), short), sums(x[3:].reshape(-1, 10), 1))
    total = grayhound.exact_sum(array)
    assert (str(total), total.count) == (json.loads(command(x, "sum", "--json"))["exact"], x.size)


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([1e30, 1, -1e30], "f4", 1.0),
        ([-1e30, -(2.0**-149), 1e30], "f4", -(2.0**-149)),
        ([-3e38, -3e38, -3e38], "f4", 3 * float(np.float32(-3e38))),
        ([2.0**53, 1, 0], "f4", 2.0**53),
        ([2.0**53, 1, 2.0**-100], "f4", 2.0**53 + 2),
        ([-0.0, -0.0, -0.0], "f4", 0.0),
        ([2.0**-149, 2.0**-140, 0], "f4", 513 * 2.0**-149),
        ([np.inf, np.inf, np.inf], "f2", np.inf),
        ([1, np.inf, 2], "f4", np.inf),
        ([1, np.inf, -np.inf], "f4", np.nan),
        ([1e308, 1e308, -1e308], "f8", 1e308),
        ([-1e308, -1e308, 0], "f8", -np.inf),
        ([5e-324, 5e-324, 5e-324], "f8", 1.5e-323),
        ([2**63 - 1, 1, -1], "i8", 2**63 - 1),
        ([-(2**62), -(2**62), 0], "i8", -(2**63)),
        ([True, False, True], "?", 2),
    ],
)
def test_sum_at_the_edges(library, values, dtype, expected):
    """Short and long rows take different kernels."""
    for rows, zeros in ((30, 0), (1, 2000)):
        array = library.put(np.tile(np.pad(np.array(values, dtype), (0, zeros)), (rows, 1)))
        assert_bits(library.get(grayhound.sum(array, 1), array), [expected] * rows)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((3_000_001,), None),
        ((50_000, 3), 0),
        ((900, 7), 1),
        ((3000, 40), 0),
        ((40, 30, 500), (0, 2)),
    ],
)
def test_every_true_byte_counts_as_one(strided_library, shape, axis):
    """Pillow's masks, and bytes that were viewed as booleans, have true bytes other than 1."""
    stored = np.where(noise(shape, "u1", 2) < 100, 0, noise(shape, "u1"))
    stored[..., 1] = 255
    ones = np.minimum(stored, 1)
    array = strided_library.put(stored)
    mask = array.view(strided_library.put(np.array(True)).dtype)
    assert_bits(strided_library.get(grayhound.sum(mask, axis), mask), sums(ones, axis))
    counts = grayhound.histogram(mask, axis=axis)
    assert_bits(strided_library.get(counts, mask), byte_counts(ones, axis))
    assert grayhound.exact_sum(mask) == ones.sum()
    found = grayhound.stats(mask, [10, 50], axis)
    for figure, expected in (
        (found.min, ones.min(axis)),
        (found.max, ones.max(axis)),
        (found.mean, ones.mean(axis)),
        (found.std, ones.std(axis)),
        (found.p10, np.percentile(ones, 10, axis)),
        (found.p50, np.percentile(ones, 50, axis)),
    ):
        figure = figure if axis is None else strided_library.get(figure, mask)
        np.testing.assert_allclose(figure, expected, rtol=1e-11)


@pytest.mark.parametrize("lowest", [-149, -30, 60])
def test_short_rows_where_a_double_begins_to_round(library, lowest):
    random = np.random.default_rng(3)
    mantissas = random.integers(2**23, 2**24, (4000, 12)) | 1
    gaps = random.integers(20, 34, (4000, 1)) * (random.random((4000, 12)) < 0.6)
    x = np.ldexp(mantissas * random.choice([1, 1, 1, -1, 0], (4000, 12)), lowest + gaps)
    assert (x.cumsum(1)[:, -1] != sums(x, 1)).any()
    array = library.put(x.astype("f4"))
    assert_bits(library.get(grayhound.sum(array, 1), array), sums(x, 1))


@pytest.mark.parametrize(("value", "dtype"), [(2**62, "i8"), (-(2**63), "i8"), (2**64 - 1, "u8")])
def test_an_integer_sum_never_wraps(library, value, dtype):
    array = library.put(np.full((40, 4), value, dtype))
    for axis in (None, 0, 1):
        with pytest.raises(OverflowError, match="exact_sum"):
            grayhound.sum(array, axis)
    assert grayhound.exact_sum(array) == 160 * value
    assert grayhound.stats(array).sum == 160 * value


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("bins", "limits"), [(256, None), (7, (-3, 0.7)), (65536, None), (5000, (0, 1e6))]
)
def test_histogram_equals_the_commands(library, dtype, bins, limits):
    x = noise(50_001, dtype)
    if x.dtype.kind == "f":
        x[:4] = [np.nan, np.inf, 0.7, -3]
    array = library.put(x)
    flags = [f"--range={limits[0]}:{limits[1]}"] if limits else []
    if not limits and (x.dtype.kind == "f" or x.itemsize > 2):
        # The command finds a range for such data unasked.
        limits = "auto"
    expected = json.loads(command(x, "hist", "--json", "--bins", str(bins), *flags))["counts"]
    assert_bits(library.get(grayhound.histogram(array, bins, limits), array), expected)


def test_histogram_equals_numpys(library):
    x = np.random.default_rng(2).standard_normal(700_001).astype("f4")
    array = library.put(x)
    counts = library.get(grayhound.histogram(array, 64, (-2, 2)), array)
    assert_bits(counts, np.histogram(x.astype("f8"), 64, (-2, 2))[0])


@pytest.mark.parametrize("dtype", ["u1", "u2", "f2", "f4", "f8"])
@pytest.mark.parametrize("luma", ["bt601", "pillow", "bt709", "linear"])
def test_gray_equals_the_commands(library, dtype, luma):
    x = noise((272, 256, 3), dtype)
    expected = np.load(io.BytesIO(command(x, "gray", "--luma", luma, "-o", "-", "--format", "npy")))
    for image, axis in ((x, -1), (np.ascontiguousarray(x.transpose(2, 0, 1)), 0)):
        array = library.put(image)
        assert_bits(library.get(grayhound.gray(array, luma, axis), array), expected)


@pytest.mark.parametrize("dtype", TYPES)
def test_stats_equal_the_commands(library, dtype):
    x = noise(20_001, dtype)
    if x.dtype.kind == "f":
        x[:3] = [np.nan, np.inf, -np.inf]
    expected = json.loads(command(x, "stats", "--json", "--percentiles", "0,12.345,50,100"))
    found = grayhound.stats(library.put(x), [0, 12.345, 50, 100])
    for name in [*COLUMNS, "p0", "p12.345", "p50", "p100"]:
        assert getattr(found, name) == expected[name], name
    assert found.percentiles[12.345] == np.percentile(x[np.isfinite(x)].astype("f8"), 12.345)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4", "f8"])
@pytest.mark.parametrize("size", [1, 5, 300, 70_000])
def test_many_percentiles_are_numpys_at_every_size_of_digit(library, dtype, size):
    x, percents = noise(size, dtype), np.linspace(0, 100, 129).tolist()
    found = grayhound.stats(library.put(x), percents).percentiles
    assert list(found.values()) == np.percentile(x.astype("f8"), percents).tolist()


def test_stats_of_each_channel(library):
    x = noise((4, 40, 50, 3), "u1")
    array = library.put(x)
    found = grayhound.stats(array, [25], axis=(0, 1, 2))
    rows, _ = rows_of(x, (0, 1, 2))
    assert_bits(library.get(found.count, array), [8000] * 3)
    assert_bits(library.get(found.max, array), rows.max(1).astype("i8"))
    assert_bits(library.get(found.sum, array), sums(x, (0, 1, 2)))
    assert_bits(
        library.get(found.mean, array), [float(Fraction(int(row.sum()), 8000)) for row in rows]
    )
    np.testing.assert_allclose(library.get(found.std, array), rows.std(1), rtol=1e-13)
    assert_bits(library.get(found.p25, array), np.percentile(rows, 25, axis=1))


def test_stats_without_finite_values(library):
    found = grayhound.stats(library.put(np.array([np.nan, np.inf], "f4")), [50])
    assert [getattr(found, name) for name in [*COLUMNS, "p50"]] == [
        0,
        1,
        1,
        None,
        None,
        0,
        None,
        None,
        None,
    ]
    array = library.put(np.array([[np.nan], [2]], "f4"))
    assert_bits(library.get(grayhound.stats(array, axis=1).min, array), [np.nan, 2])


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_empty_arrays(library, axis):
    x = np.zeros((0, 3), "u1")
    array = library.put(x)
    assert_bits(library.get(grayhound.sum(array, axis), array), sums(x, axis))
    assert_bits(library.get(grayhound.histogram(array, axis=axis), array), byte_counts(x, axis))
    assert_bits(library.get(grayhound.gray(array), array), np.zeros(0, "u1"))
    assert grayhound.exact_sum(array) == grayhound.stats(array, [50]).count == 0


def test_single_elements_leave_constants_alone(library):
    array = library.put(np.array(2.5, "f4"))
    first, second = grayhound.sum(array), grayhound.sum(library.put(np.array(1, "f4")))
    assert [library.get(result, array) for result in (first, second)] == [2.5, 1]
    pixel = library.put(np.array([255, 0, 0], "u1"))
    assert_bits(library.get(grayhound.gray(pixel), pixel), np.uint8(76))


def transposed(x, *order):
    return x.permute(*order) if hasattr(x, "permute") else x.transpose(*order)


VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: transposed(x, 2, 0, 3, 1),
    "cropped": lambda x: x[1:, :, 3:-2, 1:],
    "stepped": lambda x: x[::2, :, :, ::3],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("shape", [(5, 3, 37, 41), (3, 50, 60, 3)])
@pytest.mark.parametrize("axis", [None, -1, 0, (), (2, 3), (0, 2, 3), (0, 1, 2), (1, 2), (1, 3)])
def test_any_axes_of_any_view(strided_library, view, shape, axis):
    for dtype in ("u1", "f4"):
        whole = noise(shape, dtype)
        x, array = VIEWS[view](whole), VIEWS[view](strided_library.put(whole))
        assert_bits(strided_library.get(grayhound.sum(array, axis), array), sums(x, axis))
        if axis == ():
            continue
        least = grayhound.stats(array, axis=axis).min
        least = least if axis is None else strided_library.get(least, array)
        np.testing.assert_array_equal(least, x.min(axis))
        if dtype == "u1":
            counts = grayhound.histogram(array, axis=axis)
            assert_bits(strided_library.get(counts, array), byte_counts(x, axis))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((9_000_001,), None),
        ((3_000_001, 3), 0),
        ((22_000, 3, 1024), (0, 2)),
        ((40, 250_001), 1),
        ((9000, 1100), 1),
        ((1100, 9000), 0),
        ((2000, 3001), 0),
    ],
)
def test_arrays_that_take_many_threads_or_launches(strided_library, shape, axis):
    x = np.resize(noise(100_003, "u1"), shape)
    array = strided_library.put(x)
    assert_bits(strided_library.get(grayhound.sum(array, axis), array), x.sum(axis, dtype="i8"))
    assert_bits(
        strided_library.get(grayhound.histogram(array, axis=axis), array), byte_counts(x, axis)
    )


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("order", ["rgb", "bgr"])
@pytest.mark.parametrize("sides", [(7, 9), (400, 640)])
def test_gray_of_any_view(strided_library, view, channels, order, sides):
    for axis in (1, 4):
        shape = [3, 1, *sides]
        whole = noise([*shape[:axis], channels, *shape[axis:]], "u1")

        def seen(x, axis=axis):
            if view == "transposed":
                return transposed(x, 3, 1, 2, 0, 4)
            cut = {"whole": slice(None), "cropped": slice(1, -2), "stepped": slice(None, None, 3)}
            return x[:, :, :, cut[view]]

        array = seen(strided_library.put(whole))
        colours = np.moveaxis(seen(whole), axis, -1)[..., :3]
        expected = bt601(colours[..., ::-1] if order == "bgr" else colours)
        result = grayhound.gray(array, channel_axis=axis, order=order)
        assert_bits(strided_library.get(result, array), expected)


def test_reversed_axes(strided_library):
    if strided_library.name == "torch":
        pytest.skip("PyTorch has no negative strides")
    whole = noise((30, 200, 3), "u2")
    for flip in (np.s_[::-1], np.s_[:, ::-1], np.s_[..., ::-1], np.s_[::-1, ::-2, ::-1]):
        x, array = whole[flip], strided_library.put(whole)[flip]
        assert_bits(strided_library.get(grayhound.gray(array), array), bt601(x))
        for axis in (None, (0, 1), 1):
            assert_bits(strided_library.get(grayhound.sum(array, axis), array), sums(x, axis))


def test_gray_into_an_array(strided_library):
    x = noise((6, 8, 3), "u1")
    array, out = strided_library.put(x), strided_library.put(np.zeros((6, 8), "u1"))
    assert grayhound.gray(array, out=out) is out
    assert_bits(strided_library.get(out, array), bt601(x))
    for wrong, saying in (
        (strided_library.put(np.zeros((6, 8), "f4")), r"must be u8 with the shape \(6, 8\)"),
        (strided_library.put(np.zeros((8, 6), "u1")).T, "contiguous"),
        (array.reshape(-1)[:48].reshape(6, 8), "overlaps"),
    ):
        with pytest.raises(ValueError, match=saying):
            grayhound.gray(array, out=wrong)
    assert_bits(strided_library.get(array, array), x)


def test_partial_sums_merge(library):
    x = noise(3000, "f8")
    parts = [grayhound.exact_sum(library.put(part)) for part in np.split(x, 3)]
    assert sum(parts).as_fraction() == sum(map(Fraction, x.tolist()))
    assert float(sum(parts)) == math.fsum(x)
    assert str(sum(parts)) == str(grayhound.exact_sum(library.put(x)))
