"""Sums and statistics along axes agree with integer arithmetic, for any values and shape."""

import math
from fractions import Fraction

import numpy as np
import pytest

import grayhound
from libraries import NAMES, ON_GPU, load, need
from oracles import TYPES, assert_bits, noise, rows_of

COLUMNS = ["count", "nan", "inf", "min", "max", "sum", "mean", "std"]


@pytest.fixture
def library():
    """The kernels are the same for all libraries, and CuPy is the one with every type on a GPU."""
    return load("cupy" if ON_GPU else NAMES[0])


def rounded(number):
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def figures_of(row, repeats):
    """The columns of stats and the plain sum, for a row that is repeated."""
    finite = [value for value in row if math.isfinite(value)]
    others = [value for value in row if not math.isfinite(value)]
    nans = sum(map(math.isnan, others))
    counts = [repeats * count for count in (len(finite), nans, len(others) - nans)]
    if not finite:
        return [*counts, math.nan, math.nan, 0.0, math.nan, math.nan, sum(others)]
    ratios = [value.as_integer_ratio() for value in finite]
    unit = max(below for _, below in ratios)
    whole = [above * (unit // below) for above, below in ratios]
    count, total = len(whole), sum(whole)
    # The root has far more bits than a double, and half a unit stands for those that follow.
    spread = count * sum(value * value for value in whole) - total * total << 400
    root = math.isqrt(spread)
    deviation = Fraction(2 * root + (root * root != spread), unit * count << 201)
    exact = Fraction(total * repeats, unit)
    in_type = rounded(exact) if isinstance(row[0], float) else int(exact)
    mean = float(Fraction(total, unit * count))
    extremes = [min(finite) + 0, max(finite) + 0]
    return [*counts, *extremes, in_type, mean, float(deviation), sum(others) if others else in_type]


def assert_figures(library, block, axis, repeats=None, order="C"):
    """The array is np.tile of the block, so that the oracle need not read all of a large one."""
    repeats = repeats or [1] * block.ndim
    rows, shape = rows_of(block, axis)
    reduced = np.atleast_1d(axis).tolist()
    times = math.prod(repeats[index] for index in reduced)
    copies = [count for index, count in enumerate(repeats) if index not in reduced]
    expected = zip(*(figures_of(row, times) for row in rows.tolist()), strict=True)
    x = np.tile(block, repeats)
    array = library.put(x) if order == "C" else library.put(x.T).T
    found = grayhound.stats(array, axis=axis)
    results = [*(getattr(found, name) for name in COLUMNS), grayhound.sum(array, axis)]
    for name, result, column in zip([*COLUMNS, "plain sum"], results, expected, strict=True):
        actual = library.get(result, array)
        wanted = np.tile(np.array(column, actual.dtype).reshape(shape), copies)
        np.testing.assert_array_equal(actual, wanted, name)
        assert_bits(np.signbit(actual) & (actual == 0), np.signbit(wanted) & (wanted == 0))


def floats(kind, shape, dtype):
    random = np.random.default_rng(5)
    limits = np.finfo(dtype)
    normal = random.standard_normal(shape)
    chance = random.random(shape)
    if kind == "any bits":
        return np.frombuffer(random.bytes(normal.size * limits.bits // 8), dtype).reshape(shape)
    ramp = np.linspace(limits.minexp, limits.maxexp - 4, normal.size).reshape(shape)
    makers = {
        "normal": lambda: normal,
        "temperatures": lambda: 288 + normal / 1000,
        "constant": lambda: np.full(shape, 0.1),
        "sparse": lambda: np.where(chance < 0.02, normal, -0.0),
        "masked": lambda: np.where(chance < 0.3, np.nan, normal),
        "infinities": lambda: np.where(chance < 0.002, normal * np.inf, normal),
        "fills": lambda: np.where(chance < 0.01, limits.max, normal),
        "largest": lambda: limits.max * (1 - chance / 4),
        "subnormal": lambda: np.round(normal * 3) * limits.smallest_subnormal,
        "rising": lambda: normal * 2**ramp,
        "falling": lambda: normal * 2 ** np.flip(ramp),
        # These lie on both sides of the window's lower edge, with all their bits set.
        "edges": lambda: (
            np.sign(normal) * (2 - float(limits.eps)) * 2.0 ** random.integers(-40, 1, shape)
        ),
        # The CPU's lanes for columns take up to 22 binades.
        "lanes": lambda: (
            (2 - float(limits.eps))
            * np.where(chance < 0.01, 2.0 ** -(19 + np.arange(shape[1]) % 6), 1)
        ),
    }
    return makers[kind]().astype(dtype)


KINDS = [
    *("normal", "temperatures", "constant", "sparse", "masked", "infinities", "fills"),
    *("largest", "subnormal", "rising", "falling", "edges", "lanes", "any bits"),
]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("kind", KINDS)
def test_floats_of_every_kind(library, kind, dtype):
    block = floats(kind, (301, 19), dtype)
    assert_figures(library, block, 1)
    assert_figures(library, block, 0)
    # The mean and the deviation of two doubles often lie exactly between two others.
    assert_figures(library, block[:, :2], 1)
    assert_figures(library, block, 0, [60, 2])
    # The CPU adds up to 1,024 columns side by side, and tall ones in several parts.
    assert_figures(library, block[:23], 0, [1, 60])
    assert_figures(library, block, 0, [5, 3])
    assert_figures(library, np.ascontiguousarray(block.T), 1, [3, 7])


@pytest.mark.parametrize("dtype", [name for name in TYPES if name[0] != "f"])
def test_integers_up_to_their_limits(library, dtype):
    limits = np.iinfo(dtype)
    block = noise((200, 18), dtype)
    if limits.bits < 64:
        block[:, 0], block[:, 1] = limits.min, limits.max
        assert_figures(library, block[:, :2], 0, [3000, 5])
    elif limits.min < 0:
        block[:, 0] = 0
        block[:4, 0] = [limits.min, limits.max, limits.max, limits.min + 7]
    assert_figures(library, block, 0)
    assert_figures(library, block, 0, [90, 1])
    assert_figures(library, block[4:], 1)


def test_a_sum_of_statistics_never_wraps(library):
    with pytest.raises(OverflowError):
        grayhound.stats(library.put(np.full((3, 20), 2**63, "u8")), axis=0)


def test_bfloat16():
    torch = need("torch")
    x = torch.from_numpy(noise((300, 40), "f4")).bfloat16().to("cuda" if ON_GPU else "cpu")
    for axis in (0, 1):
        narrow, wide = grayhound.stats(x, axis=axis), grayhound.stats(x.float(), axis=axis)
        assert all(torch.equal(getattr(narrow, name), getattr(wide, name)) for name in COLUMNS)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("shape", "repeats", "axis"),
    [
        ((1, 50), [1, 3], 0),
        ((12, 101), [1, 3000], 0),
        ((100, 70), [7, 100], 0),
        ((100, 70), [3, 500], 0),
        ((97, 16), [6000, 1], 0),
        ((97, 19), [90, 60], 0),
        ((97, 3), [9000, 1], 0),
        ((101, 3), [900, 1], 1),
        ((101, 32), [300, 1], 1),
        ((7, 383), [90, 1], 1),
        ((5, 999), [1, 20], 1),
        ((2, 999), [1, 700], 1),
        ((3, 50, 37), [4, 90, 2], 1),
        ((3, 50, 2), [9, 40, 1], 1),
        ((5, 7, 49), [60, 9, 1], (0, 2)),
        ((2, 3, 997), [9, 1, 3], (0, 2)),
        ((3, 2, 5, 2, 7), [5, 2, 6, 3, 4], (0, 2, 4)),
    ],
)
def test_every_way_to_share_the_work(library, dtype, shape, repeats, axis):
    block = floats("masked", shape, dtype)
    block.flat[0] = 1e-30
    for order in "CF":
        assert_figures(library, block, axis, repeats, order)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_window_that_fills_up(library, dtype):
    """A first small value puts the window so low that the later ones have its largest digits."""
    top = np.nextafter(np.array(256, dtype), np.array(0, dtype)).item()
    x = np.full(2**20 + 512, top, dtype)
    x[:512] = 0.75
    expected = figures_of([0.75] + [top] * 2**11, 512)
    for columns in (2, 100_000 if ON_GPU else 17):
        array = library.put(x)
        module = need("cupy") if ON_GPU else np
        found = grayhound.stats(module.broadcast_to(array[:, None], (x.size, columns)), axis=0)
        for name, value in zip(COLUMNS, expected, strict=False):
            assert (getattr(found, name) == value).all(), name
