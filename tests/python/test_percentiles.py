"""Percentiles of large arrays, on the kinds of data for which the selection skips readings."""

import numpy as np
import pytest

import grayhound
from libraries import TORCH_DEVICE, need
from oracles import TYPES, noise

SIZE = 300_007
# With this size, most of these lie between two elements.
PERCENTS = [0, 0.001, 1, 33.3, 50, 99, 100]
COLUMNS = ["count", "nan", "inf", "min", "max", "sum", "mean", "std"]


def kinds_of_data(dtype):
    random = np.random.default_rng(3)
    normal = random.standard_normal(SIZE)
    yield noise(SIZE, dtype)
    # Whole numbers leave the low bits of a float zero, and the high bits of an integer equal.
    small = (normal * 20).clip(-100, 100).round().astype("i8")
    for whole in (small, small + 100, -abs(small), small * 1024, small * 0, small * 0 + 7):
        yield whole.astype(dtype)
    if dtype[0] != "f":
        limits = np.iinfo(dtype)
        yield np.array(limits.max, dtype) - abs(small).astype(dtype)
        yield np.array(limits.min, dtype) + abs(small).astype(dtype)
        return
    limits = np.finfo(dtype)
    yield normal.astype("f4").astype(dtype)
    yield (-1 - abs(small) * limits.eps).astype(dtype)
    yield (small * float(limits.smallest_subnormal)).astype(dtype)
    yield np.where(small > 20, 1, np.copysign(0, normal)).astype(dtype)
    # A single element has a low bit, and it is the greatest.
    yield np.append(small[1:] % 2, 1 + limits.eps).astype(dtype)
    gaps = normal.astype(dtype)
    gaps[::3], gaps[1::50], gaps[2::70], gaps[5::90] = np.nan, np.inf, -np.inf, -np.nan
    yield gaps


def expected_percentiles(x):
    ordered = np.sort(x[np.isfinite(x)])
    for percent in PERCENTS:
        place = (len(ordered) - 1) * (percent / 100)
        low, high = ordered[int(place)].item(), ordered[int(np.ceil(place))].item()
        yield low if low == high else np.percentile(ordered.astype("f8"), percent)


def assert_stats(array, x):
    found, plain = grayhound.stats(array, PERCENTS), grayhound.stats(array)
    assert list(found.percentiles.values()) == list(expected_percentiles(x))
    assert [getattr(found, name) for name in COLUMNS] == [getattr(plain, name) for name in COLUMNS]


@pytest.mark.parametrize("dtype", TYPES)
def test_percentiles_are_those_of_the_sorted_values(library, dtype):
    with np.errstate(over="ignore"):
        kinds = list(kinds_of_data(dtype))
    for x in kinds:
        assert_stats(library.put(x), x)
        assert_stats(library.put(x[:999]), x[:999])


def test_bfloat16():
    torch = need("torch")
    for x in kinds_of_data("f4"):
        array = torch.from_numpy(x).to(TORCH_DEVICE, torch.bfloat16)
        assert_stats(array, array.float().cpu().numpy())


@pytest.mark.parametrize("dtype", ["i1", "f2", "i4", "f4"])
def test_views(strided_library, dtype):
    x = noise((300, 2, 1500), dtype)
    array = strided_library.put(x)
    for part in (np.s_[:, 0], np.s_[..., ::2], np.s_[:, :, 1:]):
        assert_stats(array[part], x[part].ravel())


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_without_finite_values(library, dtype):
    found = grayhound.stats(library.put(np.full(SIZE, np.nan, dtype)), [50])
    assert (found.count, found.nan, found.min, found.p50) == (0, SIZE, None, None)


def test_counts_of_over_26_bits():
    torch = need("torch")
    size = (1 << 26) + 5
    x = torch.full((size,), -127, dtype=torch.int8, device=TORCH_DEVICE)
    x[-1] = 100
    found = grayhound.stats(x, [50, 100])
    assert (found.sum, found.p50, found.p100) == (100 - 127 * (size - 1), -127, 100)
    assert found.std == grayhound.stats(x).std
