"""The calls take what notebooks hold: lists, tables, labelled arrays, data sets and images."""

import collections
import importlib
import math
import shutil
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import grayhound
from libraries import TORCH_DEVICE, need, on_cpu, on_gpu
from oracles import assert_bits, bt601, noise, sums

IMAGE = noise((6, 4, 3), "u1")


def assert_measures(x, values):
    """`values` are the Python numbers that count."""
    total, found = sum(map(Fraction, values)), grayhound.stats(x)
    assert grayhound.exact_sum(x) == total
    assert (found.count, found.min, found.max) == (len(values), min(values), max(values))
    assert type(found.sum) is (float if float in map(type, values) else int)
    assert grayhound.histogram(x, 3, "auto").sum() == len(values)


@on_cpu
@pytest.mark.parametrize(
    ("x", "values"),
    [
        (7, [7]),
        (2.5, [2.5]),
        (range(4), [0, 1, 2, 3]),
        (collections.deque([1, 2]), [1, 2]),
        ([(1, 2), [3, True]], [1, 2, 3, 1]),
        ([range(2), np.arange(2)], [0, 1, 0, 1]),
        ([1, 0.5, 2**60], [1, 0.5, 2**60]),
        ([2**64 - 1, 1], [2**64 - 1, 1]),
        ([np.uint64(2**60 + 1), np.int8(-1)], [2**60 + 1, -1]),
        ([np.array([2**60 + 1], "u8"), np.array([-1])], [2**60 + 1, -1]),
        ([Fraction(1, 4), Decimal("0.5")], [0.25, 0.5]),
        (np.array([2**62 + 1, 1], object), [2**62 + 1, 1]),
        ([np.ma.masked_equal([1, 9], 9), [3, 4]], [1, 3, 4]),
        ([1.5, np.ma.masked], [1.5]),
    ],
)
def test_sequences_and_numbers(x, values):
    assert_measures(x, values)


@on_cpu
def test_nested_lists_keep_their_shape():
    assert_bits(grayhound.sum(IMAGE.tolist(), (0, 2)), sums(IMAGE, (0, 2)))
    assert_bits(grayhound.gray(IMAGE.tolist()), bt601(IMAGE))
    assert_bits(grayhound.gray([list(IMAGE)] * 2), bt601(np.stack([IMAGE] * 2)))
    assert_bits(grayhound.sum([[], []], 1), np.zeros(2))
    assert grayhound.stats([1, math.nan, math.inf]).nan == 1
    with pytest.raises(TypeError, match="uint8"):
        grayhound.gray([[256, 0, 0]])


ENDLESS = []
ENDLESS.append(ENDLESS)


@on_cpu
@pytest.mark.parametrize(
    ("x", "kind", "saying"),
    [
        (2**64, OverflowError, "int64"),
        ([2**63, -1], OverflowError, "int64"),
        ([2**53 + 1, 0.5], ValueError, "round 9007199254740993"),
        ([np.array([2**53 + 1]), [0.5]], ValueError, "round"),
        ([Decimal("0.1")], ValueError, "round"),
        ([[1, 2], [3]], ValueError, "different shapes"),
        ([[1, 2], 3], ValueError, "different shapes"),
        (ENDLESS, ValueError, "nested"),
        ("12", TypeError, "numbers"),
        ([1, "2"], TypeError, "text"),
        ([b"1"], TypeError, "text"),
        ([1, None], TypeError, "NoneType"),
        ([1j], TypeError, "complex"),
        ([np.timedelta64(1, "s")], TypeError, "numbers"),
        ({1: 2}, TypeError, "dict"),
        (iter([1]), TypeError, "iterator"),
    ],
)
def test_no_value_is_changed_or_guessed(x, kind, saying):
    with pytest.raises(kind, match=saying):
        grayhound.sum(x)


def test_a_list_of_arrays_stays_in_their_library(library):
    x = noise((2, 2, 5), "i8")
    parts = [[library.put(row) for row in plane] for plane in x]
    assert_bits(library.get(grayhound.sum(parts, 2), parts[0][0]), sums(x, 2))
    assert_measures([parts[0][0], library.put(np.full(5, 0.5, "f2"))], x[0, 0].tolist() + [0.5] * 5)
    with pytest.raises(ValueError, match="different shapes"):
        grayhound.sum([parts[0][0], library.put(x[0])])


def test_parameters():
    torch = need("torch")
    weight = torch.nn.Parameter(torch.tensor([0.25, 0.5, 0.5], device=TORCH_DEVICE))
    assert_measures(weight, [0.25, 0.5, 0.5])
    assert_measures([weight, weight.bfloat16()], [0.25, 0.5, 0.5] * 2)
    assert grayhound.histogram(weight * 1, 2).tolist() == [1, 2]
    assert not grayhound.stats(weight[None], axis=0).mean.requires_grad
    counted = torch.compile(
        lambda x: grayhound.histogram(x, 2, (0, 1)), fullgraph=True, backend="aot_eager"
    )
    assert counted(weight).tolist() == [1, 2]
    grayhound.sum([weight[0], weight[2]]).backward()
    assert weight.grad.tolist() == [1, 0, 1]
    with pytest.raises(ValueError, match="detach"):
        grayhound.sum([weight[0], 1.0])


@on_cpu
def test_the_nulls_of_arrow_and_polars_are_masked():
    pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    large = 2**62 + 1
    columns = {"a": [large, None, -1], "b": [None, 2, 3]}
    for x, values in (
        (pa.array(columns["a"]), [large, -1]),
        (pa.array([7, None, 5, 9])[1:3], [5]),
        (pa.array([True, None, False]), [1, 0]),
        (pa.chunked_array([[0.5, None], [None, 2.0]]), [0.5, 2.0]),
        (pa.array([5, None, 7, 5]).dictionary_encode(), [5, 7, 5]),
        (pa.table(columns), [large, -1, 2, 3]),
        (pa.record_batch({"a": [1, 2], "b": [3, None]}), [1, 2, 3]),
        (pl.Series(columns["a"]), [large, -1]),
        (pl.Series([[1, 2], None], dtype=pl.Array(pl.Int8, 2)), [1, 2]),
        (pl.Series([[large, None], [-1, 2]], dtype=pl.Array(pl.Int64, 2)), [large, -1, 2]),
        (pl.Series([[[1], [None]], None], dtype=pl.Array(pl.Int8, (2, 1))), [1]),
        (pl.DataFrame(columns).to_struct(), [large, -1, 2, 3]),
        (pl.DataFrame(columns), [large, -1, 2, 3]),
        (pa.array([True, False]), [1, 0]),
        (pa.array([5, 7, 5]).dictionary_encode(), [5, 7, 5]),
    ):
        assert_measures(x, values)
    for table in (pa.table, pl.DataFrame):
        assert grayhound.sum(table(columns), axis=0).tolist() == [large - 1, 5]
        with pytest.raises(TypeError, match="'name'"):
            grayhound.sum(table({**columns, "name": ["1", None, "3"]}))
        assert grayhound.sum(table({})) == 0
    with pytest.raises(TypeError, match="'pairs' holds arrays"):
        grayhound.sum(pl.DataFrame({"pairs": pl.Series([[1, 2]], dtype=pl.Array(pl.Int8, 2))}))


@on_cpu
def test_pandas():
    pd = need("pandas")
    large = 2**62 + 1
    for x, values in (
        (pd.Series([1.5, 2.0], index=[7, 3]), [1.5, 2.0]),
        (pd.Index([1, 2]), [1, 2]),
        ([large, pd.NA], [large]),
        (pd.Series([large, None, -1], dtype="Int64"), [large, -1]),
        (pd.array([0.5, None], "Float32"), [0.5]),
        (pd.Series([True, None, False], dtype="boolean"), [1, 0]),
        (pd.Series([large, pd.NA, None], dtype=object), [large]),
        (pd.Series([5, None, 7, 5], dtype="Int64").astype("category"), [5, 7, 5]),
        (pd.Series([0, 3, 0], dtype="Sparse[int]"), [0, 3, 0]),
        (pd.DataFrame({"a": [large], "b": np.array([3], "u8"), "c": [True]}), [large, 3, 1]),
        (pd.DataFrame({"a": pd.array([large, None])}).to_numpy(object), [large]),
    ):
        assert_measures(x, values)
    table = pd.DataFrame({"a": pd.array([1, None, 4], "UInt8"), "b": [0.5, math.nan, 2]})
    found = grayhound.stats(table, axis=0)
    assert [found.mean.tolist(), found.nan.tolist()] == [[2.5, 1.25], [0, 1]]
    assert_bits(grayhound.sum(pd.DataFrame(IMAGE[0]), 1), sums(IMAGE[0], 1))
    with pytest.raises(TypeError, match="'name'.*select_dtypes"):
        grayhound.sum(table.assign(name=["1", "2", "3"]))
    with pytest.raises(ValueError, match="round"):
        grayhound.sum(table.assign(id=large))
    for other in (pd.Series(["1"]), pd.Series(pd.to_datetime(["2020-01-01"], utc=True))):
        with pytest.raises(TypeError, match="numbers"):
            grayhound.sum(other)


@on_cpu
def test_xarray():
    labelled = need("xarray").DataArray(IMAGE, dims=("y", "x", "band"))
    assert_bits(grayhound.gray(labelled), bt601(IMAGE))
    assert_bits(grayhound.sum(labelled.T.variable, 0), sums(IMAGE.T, 0))


@on_cpu
def test_dask():
    need("dask")
    lazy = need("xarray").DataArray(IMAGE).chunk(2) // 2
    assert_bits(grayhound.sum(lazy, 0), sums(IMAGE // 2, 0))
    masked = importlib.import_module("dask.array").ma.masked_less(lazy.data, 50)
    assert_measures(masked, (IMAGE[IMAGE >= 100] // 2).tolist())


@on_gpu
def test_xarray_over_cupy_stays_on_the_gpu():
    labelled = pytest.importorskip("xarray").DataArray(need("cupy").array(IMAGE))
    assert_bits(grayhound.gray(labelled).get(), bt601(IMAGE))


@on_cpu
def test_h5py(tmp_path):
    with need("h5py").File(tmp_path / "a.h5", "w") as file:
        file["image"], file["one"], file["text"] = IMAGE.astype(">u2"), 2.5, "12"
        assert_bits(grayhound.gray(file["image"]), bt601(IMAGE.astype("u2")))
        assert_measures(file["one"], [2.5])
        for other in (file, file["text"]):
            with pytest.raises(TypeError, match="numbers"):
                grayhound.sum(other)


@on_cpu
def test_netcdf4(tmp_path):
    netcdf = need("netCDF4")
    with netcdf.Dataset(tmp_path / "a.nc", "w", format="NETCDF4_CLASSIC") as file:
        file.createDimension("time", None)
        variable = file.createVariable("depth", "i2", ("time",), fill_value=-9999)
        variable[:] = [4, -9999, 7]
        variable.scale_factor = 0.5
        assert_measures(variable, [2.0, 3.5])
    shutil.copy(tmp_path / "a.nc", tmp_path / "b.nc")
    with netcdf.MFDataset(f"{tmp_path}/*.nc") as files:
        assert_measures(files["depth"], [2.0, 3.5] * 2)


@pytest.fixture
def pillow():
    need("PIL")
    return importlib.import_module("PIL.Image")


def pixels_of(image):
    """It asks for each pixel, and so owes nothing to Pillow's export to NumPy."""
    width, height = image.size
    return np.array([[image.getpixel((x, y)) for x in range(width)] for y in range(height)])


@on_cpu
@pytest.mark.parametrize(
    "mode", ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBX", "CMYK", "YCbCr", "HSV", "LAB"]
)
def test_gray_is_that_of_the_picture(pillow, mode):
    # The picture is 4 pixels wide, as a list of colours with alpha would be.
    source = pillow.fromarray(IMAGE)
    image = (source.quantize(9) if mode[0] == "P" else source).convert(mode)
    shown = image.convert("RGB")
    assert_bits(grayhound.gray(image), bt601(pixels_of(shown).astype("u1")))
    assert grayhound.gray(image, "pillow").tolist() == pixels_of(shown.convert("L")).tolist()


@on_cpu
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "CMYK", "YCbCr", "HSV", "LAB", "1"])
def test_measures_count_the_bands_as_pillow_does(pillow, mode):
    image = pillow.fromarray(IMAGE).convert(mode)
    counts = [band.histogram() for band in image.split()]
    assert grayhound.histogram(image, axis=(0, 1)).reshape(-1, 256).tolist() == counts


@on_cpu
@pytest.mark.parametrize(
    ("mode", "dtype"), [("I", "i4"), ("I;16", "<u2"), ("I;16B", ">u2"), ("F", "f4")]
)
def test_deep_images_keep_their_values(pillow, mode, dtype):
    x = noise((5, 3), np.dtype(dtype).newbyteorder("="))
    image = pillow.frombytes(mode, (3, 5), x.astype(dtype).tobytes())
    assert_bits(grayhound.gray(image), x)
    assert_bits(grayhound.sum(image), sums(x))


@on_cpu
def test_palettes_padding_and_premultiplied_alpha(pillow):
    image = pillow.frombytes("P", (3, 1), bytes([0, 1, 1]))
    image.putpalette([10, 20, 30, 200, 100, 0])
    assert grayhound.sum(image, (0, 1)).tolist() == [410, 220, 30]
    assert grayhound.sum([image, image]) == 2 * 660
    image.info["transparency"] = 1
    assert grayhound.sum(image, (0, 1)).tolist() == [410, 220, 30, 255]
    assert grayhound.sum(pillow.new("RGBX", (1, 1), (1, 2, 3, 99))) == 6
    assert grayhound.gray(pillow.new("RGBa", (1, 1), (51,) * 4)).tolist() == [[255]]
    assert grayhound.gray(pillow.new("La", (1, 1), (51,) * 2)).tolist() == [[255]]
    for options in ({"order": "bgr"}, {"channel_axis": 0}):
        with pytest.raises(ValueError, match="mode"):
            grayhound.gray(image, **options)


@on_cpu
def test_a_list_of_images_is_a_batch(pillow):
    source = pillow.fromarray(IMAGE)
    images = [source, source.convert("CMYK"), source.convert("L"), source.convert("RGBA")]
    for batch in (images, images[1:2], images[2:3]):
        assert_bits(grayhound.gray(batch), np.stack([grayhound.gray(image) for image in batch]))
