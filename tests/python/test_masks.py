"""Masked arrays, against the plain values of each result."""

import math
from fractions import Fraction

import numpy as np
import pytest

import grayhound
from libraries import on_cpu
from oracles import TYPES, assert_bits, bt601, noise, rows_of

pytestmark = on_cpu
AXES = [None, 0, -1, (0, 2), (2, 1), ()]


def with_mask(x):
    """Some results along each axis lose all their elements, and some lose none."""
    mask = np.random.default_rng(4).random(x.shape) < 0.4
    mask[1], mask[:, 2], mask[..., 3] = True, True, True
    mask[0, 0] = False
    x[mask] = np.nan if x.dtype.kind == "f" else np.iinfo(x.dtype).max
    return np.ma.array(x, mask=mask)


def each_result(x, axis, figure, dtype="f8"):
    (rows, shape), (masks, _) = rows_of(x.data, axis), rows_of(np.ma.getmaskarray(x), axis)
    results = np.array([figure(row[~mask]) for row, mask in zip(rows, masks, strict=True)], dtype)
    return results.reshape([*shape, *results.shape[1:]])


def or_nan(figure):
    return lambda row: figure(row) if row.size else np.nan


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("axis", AXES)
def test_sums_and_statistics(dtype, axis):
    x = with_mask(noise((4, 5, 30), dtype))
    is_float = x.dtype.kind == "f"
    totals = each_result(x, axis, lambda row: math.fsum(row.tolist()), "f8" if is_float else "i8")
    assert_bits(grayhound.sum(x, axis), totals)
    found = grayhound.stats(x, [0, 37.5], axis)
    assert_bits(found.sum, totals)
    assert_bits(found.count, each_result(x, axis, len, "i8"))
    assert not np.any(found.nan) and not np.any(found.inf)
    for column, figure in (
        (found.min, np.min),
        (found.max, np.max),
        (found.mean, lambda row: float(sum(map(Fraction, row.tolist())) / row.size)),
        (found.std, lambda row: grayhound.stats(row).std),
        (found.percentiles[37.5], lambda row: np.percentile(row.astype("f8"), 37.5)),
    ):
        np.testing.assert_array_equal(column, each_result(x, axis, or_nan(figure)))


@pytest.mark.parametrize("axis", AXES)
def test_histograms(axis):
    levels = with_mask(noise((4, 5, 30), "u1"))
    expected = each_result(levels, axis, lambda row: np.bincount(row, minlength=256), "i8")
    assert_bits(grayhound.histogram(levels, axis=axis), expected)
    # Only masked values lie outside the default range.
    fractions = np.ma.array(np.where(levels.mask, 1e20, levels.data / 256), mask=levels.mask)
    assert_bits(grayhound.histogram(fractions, axis=axis), expected)
    x = with_mask(np.random.default_rng(1).normal(size=(4, 5, 30)))
    limits = x.min(), x.max()
    expected = each_result(x, axis, lambda row: np.histogram(row, 9, limits)[0], "i8")
    assert_bits(grayhound.histogram(x, 9, "auto", axis), expected)
    with pytest.raises(ValueError, match="range='auto'"):
        grayhound.histogram(x, axis=axis)


def test_what_is_left_keeps_every_digit_and_every_nan():
    x = np.ma.masked_equal(np.array([[2**62 + 1, 7], [7, 7]], ">i8"), 7)
    least = grayhound.stats(x, axis=1).min
    assert int(least[0]) == 2**62 + 1 and np.isnan(least[1])
    total = grayhound.exact_sum(x)
    assert (total, total.count) == (2**62 + 1, 1)
    found = grayhound.stats(np.ma.masked_equal([[np.nan, 5, np.inf], [5, 1, 2]], 5), axis=1)
    assert [found.nan.tolist(), found.inf.tolist(), found.sum.tolist()] == [[1, 0], [1, 0], [0, 3]]


def test_masks_of_nothing_and_of_everything():
    x = noise((3, 4), "i2")
    assert_bits(grayhound.stats(np.ma.array(x), axis=0).min, x.min(0).astype("i8"))
    assert grayhound.sum(np.ma.masked) == 0
    nothing = np.ma.array(x, mask=True)
    assert (grayhound.stats(nothing).count, grayhound.stats(nothing).mean) == (0, None)
    assert not grayhound.histogram(nothing, range="auto", axis=0).any()
    with pytest.raises(TypeError, match="numbers"):
        grayhound.sum(np.ma.array(np.zeros(2, "i4,f4"), mask=True))


def test_many_results_take_few_calls(monkeypatch):
    x = np.ma.masked_greater(noise((20_000, 6), "u1"), 200)
    calls, write_stats = [], grayhound._core.write_stats
    monkeypatch.setattr(
        grayhound._core, "write_stats", lambda *args: calls.append(write_stats(*args))
    )
    assert_bits(grayhound.stats(x, axis=1).count, x.count(1))
    assert 1 <= len(calls) <= 7


def test_gray_masks_a_pixel_that_lacks_a_colour():
    rgba = noise((6, 7, 4), "u1")
    image = np.ma.masked_less(rgba, 40)
    expected = np.ma.array(bt601(rgba), mask=image.mask[..., :3].any(-1))
    out = np.ma.masked_all((6, 7), "u1")
    assert grayhound.gray(image, out=out) is out
    for found in (grayhound.gray(image), grayhound.gray(image.T, channel_axis=0).T, out):
        assert found.tolist() == expected.tolist()
    assert grayhound.gray(rgba, out=out).tolist() == bt601(rgba).tolist()
    with pytest.raises(TypeError, match="masked array"):
        grayhound.gray(image, out=np.empty((6, 7), "u1"))


def test_astropys_masks():
    masked = pytest.importorskip("astropy.utils.masked")
    from astropy import nddata, units

    x = with_mask(noise((4, 5, 4), "f4"))
    for same in (
        masked.Masked(x.data, mask=x.mask),
        masked.Masked(x.data * units.m, mask=x.mask),
        nddata.CCDData(x.data, mask=x.mask, unit="adu"),
    ):
        assert grayhound.sum(same) == math.fsum(x.compressed().tolist())
        assert grayhound.stats(same, [50]) == grayhound.stats(x.compressed(), [50])
        assert_bits(grayhound.histogram(same, 5, "auto", 0).sum(-1), x.count(0))
        assert_bits(grayhound.gray(same).mask, x.mask[..., :3].any(-1))
    assert isinstance(grayhound.gray(masked.Masked(x.data, mask=x.mask)), masked.Masked)
