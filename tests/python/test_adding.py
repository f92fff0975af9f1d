"""Stats add exactly, and survive pickling."""

import dataclasses
import gc
import math
import multiprocessing
import pickle
import statistics
import weakref
from fractions import Fraction

import numpy as np
import pytest

import grayhound
from libraries import need, on_cpu, on_gpu
from oracles import TYPES, assert_bits, noise

COLUMNS = ["count", "nan", "inf", "min", "max", "sum", "mean", "std"]


def assert_same(found, expected, fetch=np.asarray):
    for name in COLUMNS:
        assert_bits(fetch(getattr(found, name)), getattr(expected, name))


def spoilt(shape, dtype):
    x = noise(shape, dtype)
    if x.dtype.kind == "f":
        x.flat[[1, 9, -1]] = np.nan, np.inf, -np.inf
    return x


@pytest.mark.parametrize("dtype", TYPES)
def test_parts_give_the_exact_figures_of_the_whole(library, dtype):
    x = spoilt(500, dtype)
    parts = [grayhound.stats(library.put(part)) for part in np.split(x, [0, 1, 100, 333])]
    finite = [Fraction(value) for value in x[np.isfinite(x)].tolist()]
    for total in (sum(parts), sum(pickle.loads(pickle.dumps(parts[::-1])))):
        assert total == grayhound.stats(x)
        assert (total.count, total.min, total.max) == (len(finite), min(finite), max(finite))
        assert total.mean == float(sum(finite) / len(finite))
        assert total.std == pytest.approx(statistics.pstdev(finite), rel=3e-16)
        assert type(total.sum) is type(total.min) is type(x.tolist()[0])


# These reach the kernels for long runs, for channels, for columns and for short rows.
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((4, 3, 190, 190), (0, 2, 3)),
        ((6, 5, 9, 7), (0, 2, 3)),
        ((5, 40, 30, 3), (0, 1, 2)),
        ((1200, 70), 0),
        ((7, 30, 20), 0),
    ],
)
@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "u8", "f2", "f4", "f8"])
def test_kept_axes(library, shape, axis, dtype):
    x = spoilt(shape, dtype)
    first, second = (grayhound.stats(library.put(part), axis=axis) for part in (x[:3], x[3:]))
    expected = grayhound.stats(x, axis=axis)
    assert_same(first + second, expected, lambda column: library.get(column, first.count))
    assert_same(grayhound.stats(x[:3], axis=axis) + pickle.loads(pickle.dumps(second)), expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_ends_of_a_float_type(library, dtype):
    limits = np.finfo(dtype)
    big, tiny = limits.max, limits.smallest_subnormal
    columns = [[big, -big, tiny, big], [-big] * 4, [tiny, -tiny, 0, -tiny], [-1.5, -2, -0.0, -7]]
    x = np.array([*columns, [np.nan, np.inf, 2, 3], [np.nan] * 4], dtype).T
    total = sum(grayhound.stats(library.put(part), axis=0) for part in (x[:2], x[2:]))
    assert_same(total, grayhound.stats(x, axis=0), library.fetch)


def test_the_ends_of_the_integers(library):
    x = np.array([[2**64 - 1, 5], [2**63 + 1, 6]], "u8")
    assert sum(grayhound.stats(library.put(row)) for row in x).sum == 2**64 + 2**63 + 11
    half = grayhound.stats(library.put(np.array([[2**62, -(2**63)]])), axis=0)
    assert library.fetch((0 + half).min).tolist() == [2**62, -(2**63)]
    with pytest.raises(OverflowError, match="int64"):
        half + half


def test_a_transposed_array_keeps_its_order(strided_library):
    x = noise((40, 6, 5), "f4")
    view = strided_library.put(x).swapaxes(1, 2)
    total = grayhound.stats(view[:9], axis=0) + grayhound.stats(view[9:], axis=0)
    assert_same(total, grayhound.stats(x.swapaxes(1, 2).copy(), axis=0), strided_library.fetch)


@on_cpu
def test_unlike_types_and_libraries():
    total = grayhound.stats(b"\1\2") + grayhound.stats(np.float32(0.5)) + grayhound.stats([])
    assert total == grayhound.stats(np.array([1, 2, 0.5])) and type(total.max) is float
    assert type((grayhound.stats([]) + grayhound.stats([3])).sum) is int
    x = noise((6, 4), "u1")
    plain = grayhound.stats(memoryview(x), axis=0)
    expected = grayhound.stats(np.concatenate([x, x]), axis=0)
    assert isinstance((plain + plain).mean, memoryview)
    for other in (plain, pickle.loads(pickle.dumps(plain)), grayhound.stats(x, axis=0)):
        assert_same(plain + other, expected)
        assert_same(other + plain, expected)


@on_cpu
def test_masked_results():
    x = np.ma.masked_less(noise((6, 4, 5), "i8"), 0)
    x[:, 0, 0], x[:3, 1, 1], x[4, 2, 2] = np.ma.masked, np.ma.masked, 2**62 + 1
    total = grayhound.stats(x[:3], axis=0) + grayhound.stats(x[3:], axis=0)
    expected = grayhound.stats(x, axis=0)
    for name in COLUMNS:
        np.testing.assert_array_equal(getattr(total, name), getattr(expected, name))
    assert int(total.max[2, 2]) == 2**62 + 1 and math.isnan(total.max[0, 0])


@on_cpu
def test_workers_return_their_parts():
    x = noise((4, 1000), "f8")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert sum(pool.map_async(grayhound.stats, x).get(60)) == grayhound.stats(x)


@on_cpu
def test_stored_pickles_open():
    old = (
        b"ccopy_reg\n_reconstructor\n(cgrayhound\nStats\nc__builtin__\nobject\nNtR(dVcount\nI2\ns"
        b"Vnan\nI0\nsVinf\nI0\nsVmin\nI1\nsVmax\nI3\nsVsum\nI4\nsVmean\nF2.0\nsVstd\nF1.0\ns"
        b"Vpercentiles\n(dsb."
    )
    assert pickle.loads(old) == grayhound.stats([1, 3])
    with pytest.raises(ValueError, match="older release"):
        pickle.loads(old) + grayhound.stats([1])

    def with_record(words):
        entry = pickle.dumps(((), [np.array(words, "<i8").tobytes()]), 3)[2:-1]
        return pickle.loads(old[:-2] + b"V_records\n" + entry + b"sb.")

    # After the type and the counts come 1 and 3, their sum, and the sum of their squares.
    record = [1, 2, 0, 0, 0, 1, 1, 0, 1, 3, 2, 1, 1, 0, 1, 10]
    assert with_record(record) + grayhound.stats([8]) == grayhound.stats([1, 3, 8])
    for damaged in (record[:-1], [*record[:-3], 4000, 1, 10], []):
        with pytest.raises(ValueError, match="compute them again"):
            0 + with_record(damaged)


@on_cpu
def test_what_cannot_be_added_says_why():
    x = noise((2, 4097), "u1")
    most, too_many = grayhound.stats(x[:, 1:], axis=0), grayhound.stats(x, axis=0)
    assert_bits((most + most).sum, 2 * x[:, 1:].sum(0, "i8"))
    for left, right, saying in (
        (too_many, too_many, "more than 4096"),
        (grayhound.stats(np.ma.masked_less(x, 99), axis=0), too_many, "more than 4096"),
        (grayhound.stats(x), grayhound.stats(x, [50]), "percentiles"),
        (grayhound.stats(x), most, "shapes"),
        (dataclasses.replace(most, count=0), most, "did not make them"),
    ):
        with pytest.raises(ValueError, match=saying):
            left + right
    with pytest.raises(TypeError):
        1 + most


@on_cpu
def test_a_result_shows_only_its_columns_and_lets_its_input_go():
    x = noise((5, 3), "f4")
    found, alive = grayhound.stats(x, axis=0), weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None
    assert list(vars(found)) == list(dataclasses.asdict(found)) == [*COLUMNS, "percentiles"]


@on_gpu
@pytest.mark.parametrize("side", [8, 224])
def test_channels_neither_wait_nor_break_a_graph(side):
    torch = need("torch")
    batches = noise((3, 4, 3, side, side), "f4")
    x = torch.from_numpy(batches[0]).cuda()
    grayhound.stats(x, axis=(0, 2, 3))
    torch.cuda._sleep(10**9)
    eager = grayhound.stats(x, axis=(0, 2, 3))
    assert not torch.cuda.current_stream().query()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = grayhound.stats(x, axis=(0, 2, 3))
        with pytest.raises(ValueError, match="CUDA graph"):
            captured + captured
    total = 0
    for batch in batches[1:]:
        x.copy_(torch.from_numpy(batch))
        graph.replay()
        total += captured
    expected = grayhound.stats(batches, axis=(0, 1, 3, 4))
    assert_same(total + eager, expected, lambda column: column.cpu())
