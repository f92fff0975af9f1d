"""--axis, --slice, --columns and outputs as arrays, against exact fractions, NumPy and xarray."""

import csv
import gzip
import io
import math
from fractions import Fraction
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import tifffile
import xarray
from PIL import Image, ImageOps

from program import assert_same, not_sanitized, refused, run

TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def rows(*args, **options):
    return list(csv.DictReader(io.StringIO(run(*args, **options).out)))


def arrays(command, *args, **options):
    run(command, *args, "-o", "out.npz", **options)
    return dict(np.load("out.npz"))


def rounded_root(square):
    """The double nearest to the root of a fraction."""
    shift = 1200
    scaled = square * 4**shift
    root = math.isqrt(scaled.numerator // scaled.denominator)
    return float(Fraction(2 * root + (root * root != scaled), 2 ** (shift + 1)))


def exact_figures(values):
    finite = [Fraction(v) for v in values.tolist() if math.isfinite(v)]
    nans = sum(math.isnan(v) for v in values.tolist())
    figures = {"count": len(finite), "nan": nans, "inf": len(values) - len(finite) - nans}
    total = sum(finite)
    figures["sum"] = float(total) if values.dtype.kind == "f" else total
    if not finite:
        return figures | dict.fromkeys(["min", "max", "mean", "std", "absmax", "rms"])
    mean, square = total / len(finite), sum(v * v for v in finite) / len(finite)
    return figures | {
        "min": min(finite),
        "max": max(finite),
        "mean": float(mean),
        "std": rounded_root(square - mean * mean),
        "absmax": max(map(abs, finite)),
        "rms": rounded_root(square),
    }


def number(text, integers):
    if text == "":
        return None
    return int(text) if integers and text.lstrip("-").isdigit() else float(text)


def by_result(array, axes):
    """A row for each result, in C order."""
    moved = np.moveaxis(array, axes, range(-len(axes), 0))
    kept = moved.shape[: array.ndim - len(axes)]
    return moved.reshape(math.prod(kept), math.prod(moved.shape[len(kept) :]))


def random_values(rng, kind, shape):
    dtype = np.dtype(kind)
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    decades = rng.choice([0, {2: 3, 4: 30, 8: 140}[dtype.itemsize]])
    values = rng.normal(size=shape) * 10.0 ** rng.uniform(-decades, decades, shape)
    for special in (np.nan, np.inf, -np.inf, 0):
        values[rng.random(shape) < 0.02] = special
    return values.astype(dtype)


def random_slice(rng, shape):
    terms = []
    for size in shape:
        start, stop = sorted(int(n) for n in rng.integers(0, size + 2, 2))
        choices = [
            slice(None),
            slice(None),
            slice(start, stop + 1),
            slice(start - size, None, int(rng.integers(2, 9))),
            slice(stop, None, -int(rng.integers(1, 4))),
            int(rng.integers(-size, size)),
        ]
        terms.append(choices[rng.integers(len(choices) - (len(terms) == 0))])
    return tuple(terms)


def slice_text(terms):
    def text(term):
        if isinstance(term, int):
            return str(term)
        return ":".join("" if n is None else str(n) for n in (term.start, term.stop, term.step))

    return "--slice=" + ",".join(map(text, terms))


def store(rng, array, name):
    """Saves an array in one of the ways in which it can be stored, and gives its path."""
    way = rng.integers(5)
    if way >= 3:
        chunks = tuple(int(rng.integers(1, size + 1)) for size in array.shape)
        with h5py.File(f"{name}.h5", "w") as file:
            order = array.dtype.newbyteorder(">") if way == 4 else array.dtype
            file.create_dataset("v", data=array, dtype=order, chunks=chunks, compression="gzip")
        return f"{name}.h5/v"
    np.save(f"{name}.npy", np.asfortranarray(array) if rng.random() < 0.5 else array)
    if way == 0:
        Path(f"{name}.npy.gz").write_bytes(gzip.compress(Path(f"{name}.npy").read_bytes(), 1))
    return f"{name}.npy" + (".gz" if way == 0 else "")


@pytest.mark.device
@pytest.mark.parametrize("seed", range(44))
def test_any_axes_of_any_slice_agree_with_fractions(seed):
    rng = np.random.default_rng(seed)
    kind = TYPES[seed % len(TYPES)]
    shape = [[90, 37], [5, 300], [4, 9, 70], [70, 3, 4, 5], [2, 4500]][rng.integers(5)]
    parts = [random_values(rng, kind, shape) for _ in range(rng.integers(1, 4))]
    paths = [store(rng, part, f"part{i}") for i, part in enumerate(parts)]
    terms = random_slice(rng, shape) if seed % 3 else (slice(None),)
    rank = parts[0][terms].ndim
    axes = [int(a) for a in rng.permutation(rank)[: rng.integers(1, rank + 1)]]
    values = np.hstack([by_result(part[terms], axes) for part in parts])[:400]
    options = [slice_text(terms), "--axis=" + ",".join(str(a - rank * (seed % 2)) for a in axes)]
    columns = "count,nan,inf,min,max,sum,mean,std,absmax,rms,p0,p37.5,p50"

    table = rows("stats", *paths, *options, "--columns", columns, "-j", 3)
    assert len(table) == len(by_result(parts[0][terms], axes))
    for row, own in zip(table, values, strict=False):
        expected = exact_figures(own)
        assert {key: number(row[key], kind[0] != "f") for key in expected} == expected
        finite = own[np.isfinite(own)].astype("f8")
        for percent in (0, 37.5, 50) if len(finite) else ():
            assert float(row[f"p{percent}"]) == np.percentile(finite, percent)
    memory = f"{max(len(table) * 2, 20)}K"
    assert rows("stats", *paths[::-1], *options, "--columns", columns, "--memory", memory) == table

    counts = arrays("hist", *paths, *options, "--bins", 7, "--range=-100:100")["count"]
    for own, found in zip(values, counts.reshape(-1, 7), strict=False):
        assert found.tolist() == np.histogram(own.astype("f8"), 7, (-100, 100))[0].tolist()

    whole = np.concatenate([part[terms].ravel() for part in parts])
    (row,) = rows("stats", *paths, options[0], "--columns", "count,nan,min,max")
    finite = whole[np.isfinite(whole)].tolist()
    assert [number(cell, kind[0] != "f") for cell in row.values()] == [
        len(finite),
        np.isnan(whole).sum(),
        min(finite, default=None),
        max(finite, default=None),
    ]


@pytest.mark.device
@pytest.mark.parametrize("axis", [0, 1])
def test_long_axes_give_what_each_result_gives_alone(axis):
    values = np.random.default_rng(1).normal(size=(3, 300_000)) + [[0], [1e9], [-5]]
    values[1, ::7] = -9999
    np.save("a.npy", values.T.copy() if axis == 0 else values)
    options = ["--skip-value=-9999", "--percentiles", "1,50"]
    table = rows("stats", "a.npy", "--axis", axis, *options)
    counts = arrays("hist", "a.npy", "--axis", axis, "--range=-9:3", options[0])["count"]
    for i, row in enumerate(table):
        np.save("one.npy", values[i])
        assert row == {f"axis{1 - axis}": str(i)} | rows("stats", "one.npy", *options)[0]
        assert_same(counts[i], np.histogram(values[i], 256, (-9, 3))[0])


def climate_file(path, first, steps, form="NETCDF4", latitudes=None, packed=False):
    rng = np.random.default_rng(first)
    with netCDF4.Dataset(path, "w", format=form) as file:
        for name, size in {"time": None, "lat": 19, "lon": 36}.items():
            file.createDimension(name, size)
        time = file.createVariable("time", "f8", ["time"])
        time.units = "days since 2000-01-01"
        time[:] = np.arange(first, first + steps) + 0.5
        file.createVariable("lat", "f4", ["lat"])[:] = latitudes or np.linspace(-90, 90, 19) / 1.1
        file.createVariable("lon", "i4", ["lon"])[:] = np.arange(36) * 10
        tas = file.createVariable(
            "tas", "i2" if packed else "f4", ["time", "lat", "lon"], zlib=True, fill_value=-999
        )
        if packed:
            tas.scale_factor, tas.add_offset = 0.01, 280.0
        missing = rng.random((steps, 19, 36)) < 0.1
        missing[:, 3, 4] = True
        tas[:] = np.ma.array(rng.normal(280, 9, missing.shape), mask=missing)
    return xarray.load_dataset(path, decode_times=False)["tas"].astype("f8")


@pytest.mark.device
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_time_mean_and_a_time_series_agree_with_xarray():
    files = [
        climate_file("a.nc", 0, 100),
        climate_file("b.nc", 100, 30, "NETCDF3_CLASSIC"),
        climate_file("c.nc", 130, 70, packed=True),
    ]
    whole, inputs = xarray.concat(files, "time"), ["a.nc", "b.nc", "c.nc", "--select", "tas"]
    result = run("stats", *inputs, "--axis", "time", "--columns", "mean", "-o", "mean.npy")
    assert f"{int(whole.isnull().sum())} missing values" in result.err.replace(",", "")
    np.testing.assert_allclose(np.load("mean.npy"), whole.mean("time"), 1e-14)
    assert np.isnan(np.load("mean.npy")[3, 4])

    found = arrays("stats", *inputs, "--axis", "time", "--percentiles", 50)
    assert_same(found["lat"], whole["lat"].values)
    assert_same(found["count"], whole.count("time").values)
    np.testing.assert_array_equal(found["p50"], whole.quantile(0.5, "time"))
    np.testing.assert_allclose(found["std"], whole.std("time"), 1e-12)

    series = rows("stats", *inputs, "--axis", "lat,lon", "--per-file")
    assert list(series[0])[:3] == ["file", "time", "count"]
    assert [float(row["time"]) for row in series] == whole["time"].values.tolist()
    assert [float(row["max"]) for row in series] == whole.max(["lat", "lon"]).values.tolist()

    lines = run("sum", "a.nc/tas", "--slice", "time=2,lat=::-9", "--axis", "lon", "--json").lines
    part = files[0].isel(time=2, lat=slice(None, None, -9))
    assert [np.float32(line["lat"]) for line in lines] == list(part["lat"].values)
    assert [line["sum"] for line in lines] == part.sum("lon").values.tolist()


def test_inputs_whose_axes_differ_give_no_total():
    climate_file("a.nc", 0, 4)
    climate_file("b.nc", 4, 4)
    climate_file("c.nc", 8, 5, latitudes=list(range(19)))
    for other, axes, cause in [
        ("b.nc/tas", "lat,lon", "its coordinate time differs"),
        ("c.nc/tas", "lat,lon", "(time: 5) differ from (time: 4)"),
        ("c.nc/tas", "time", "its coordinate lat differs"),
    ]:
        result = run("stats", "a.nc/tas", other, "--axis", axes, "-o", "out.npz", code=1)
        assert f"{other}: " in result.err and cause in result.err and "--per-file" in result.err
        assert not Path("out.npz").exists()


@pytest.mark.device
@pytest.mark.parametrize("memory", ["1G", "100K"])
def test_a_file_that_fails_halfway_adds_nothing(memory):
    values = np.random.default_rng(2).integers(0, 9999, (3, 500, 700), np.uint16)
    for i, part in enumerate(values):
        np.save(f"{i}.npy", part)
    packed = gzip.compress(Path("0.npy").read_bytes())
    Path("0.npy.gz").write_bytes(packed[: len(packed) * 3 // 4])
    inputs = ["0.npy.gz", "1.npy", "2.npy"]
    result = run("sum", *inputs, "--axis", 0, "--memory", memory, "-o", "s.npy", code=1)
    assert result.err.count("0.npy.gz") == 1
    assert_same(np.load("s.npy"), values[1:].sum((0, 1), np.int64))


@pytest.mark.device
def test_the_mean_of_images_is_upright():
    rng = np.random.default_rng(3)
    Path("darks").mkdir()
    upright = []
    for orientation in range(1, 9):
        shape = (30, 50, 3) if orientation < 5 else (50, 30, 3)
        exif = Image.Exif()
        exif[0x112] = orientation
        path = f"darks/{orientation}.png"
        Image.fromarray(rng.integers(0, 256, shape, np.uint8)).save(path, exif=exif)
        upright.append(np.array(ImageOps.exif_transpose(Image.open(path))))
    gray = np.array([Image.fromarray(image).convert("L") for image in upright])
    options = ["--axis", "page", "--columns", "mean", "-o", "master.tif"]
    run("stats", "darks", "--luma", "pillow", *options)
    assert_same(tifffile.imread("master.tif"), gray.mean(0))
    run("stats", *(f"darks/{i}.png" for i in range(8, 0, -1)), "--channels", *options)
    assert_same(tifffile.imread("master.tif"), np.mean(upright, 0))

    crop = ["darks", "--luma", "pillow", "--slice", "y=-3:2:-2,x=40:"]
    assert int(run("stats", *crop, "--json").lines[0]["sum"]) == gray[:, -3:2:-2, 40:].sum()
    found = arrays("stats", *crop, "--axis", "page,x", "--per-file", "--percentiles", 50)
    assert_same(found["p50"], np.median(gray[:, -3:2:-2, 40:], 2))
    counts = arrays("hist", "darks", "--channels", "--axis", "page,y", "--bins", 2)["count"]
    assert_same(counts[:, :, 1], (np.array(upright) > 127).sum((0, 1)))


def test_pages_of_a_tiff_and_frames_of_a_pipe_are_an_axis():
    stack = np.random.default_rng(4).integers(0, 65536, (7, 20, 30), np.uint16)
    tifffile.imwrite("stack.tif", stack, compression="zlib")
    assert_same(arrays("stats", "stack.tif", "--axis", "page")["max"], stack.max(0).astype("i8"))
    table = rows("sum", "stack.tif", "--slice", "page=5:0:-2,x=3", "--per-page")
    assert [(int(row["page"]), int(row["sum"])) for row in table] == [
        (page, stack[page, :, 3].sum()) for page in (5, 3, 1)
    ]
    frames = np.random.default_rng(5).integers(0, 256, (9, 4, 6, 3), np.uint8)
    options = ["stats", "-", "--size", "6x4", "--dtype", "u8", "--channels"]
    found = arrays(*options, "--axis", "page", stdin=frames.tobytes())
    assert_same(found["mean"], frames.mean(0))
    Path("out.npz").unlink()
    refused(*options, "--axis", "x", stdin=frames.tobytes(), saying="page cannot be kept")
    refused(*options, "--slice", "page=9", stdin=frames.tobytes(), saying="index 9 is outside")


def test_alpha_counts_as_opaque_beside_images_that_have_it():
    Image.new("RGB", (2, 1), (1, 2, 3)).save("a.png")
    Image.new("LA", (2, 1), (200, 7)).save("b.png")
    table = rows("hist", "a.png", "b.png", "--channels", "--axis", "page,y", "--bins", 2)
    assert table[1] == {"x": "0", "bin": "1", "r": "1", "g": "1", "b": "1", "a": "1"}
    table = rows("hist", "a.png", "b.png", "--channels", "--axis", "y,x", "--bins", 1, "--per-file")
    assert [row["a"] for row in table] == ["2", "2"]


@not_sanitized
def test_a_slice_reads_only_the_chunks_that_it_needs():
    values = np.random.default_rng(6).random((6, 300, 400), np.float32)
    with h5py.File("a.h5", "w") as file:
        data = file.create_dataset("v", data=values, chunks=(1, 300, 400), compression="gzip")
        chunk = data.id.get_chunk_info_by_coord((3, 0, 0))
    with open("a.h5", "r+b") as file:
        file.seek(chunk.byte_offset + 1000)
        file.write(bytes(1000))
    refused("sum", "a.h5", saying="damaged")
    assert float(run("sum", "a.h5", "--slice", "::2").out) == math.fsum(values[::2].ravel())


def test_arrays_keep_integers_exact_and_mark_empty_results():
    np.save("a.npy", np.array([[2**63 + 1, 5], [2**62 + 1, 7]], np.uint64))
    found = arrays("stats", "a.npy", "--axis", 0)
    assert_same(found["sum"], np.array([2**63 + 2**62 + 2, 12], np.uint64))
    assert_same(found["min"], np.array([2**62 + 1, 5], np.int64))
    Path("out.npz").unlink()
    refused("sum", "a.npy", "a.npy", "--axis", 0, "-o", "s.npy", saying="write text")
    assert rows("sum", "a.npy", "a.npy", "--axis", 0)[0]["sum"] == str(2**64 + 2**63 + 4)

    np.save("b.npy", np.array([[1, 9], [3, 9]], np.int8))
    found = arrays("stats", "b.npy", "--axis", 0, "--skip-value", 9)
    assert_same(found["max"], np.array([3, np.nan]))
    assert_same(found["sum"], np.array([4, 0]))
    assert_same(arrays("stats", "b.npy", "--columns", "rms")["rms"], np.array(43**0.5))
    assert_same(arrays("sum", "b.npy", "--per-page", "--round", "f32")["sum"], np.float32([10, 12]))
    assert arrays("stats", "b.npy", "--slice", "2:", "--axis", 1)["mean"].shape == (0,)
    found = arrays("hist", "b.npy", "--range", "auto", "--bins", 4)
    assert_same(found["edges"], np.histogram([1, 9], 4)[1])


def test_a_dimension_is_no_formula_and_hides_no_column():
    with netCDF4.Dataset("a.nc", "w") as file:
        for name in ("count", "a,b", "t"):
            file.createDimension(name, 1)
        file.createVariable("v", "i4", ["count", "a,b", "t"])[:] = 7
    assert rows("sum", "a.nc", "--axis", "t") == [
        {"count_0": "0", "a,b": "0", "count": "1", "sum": "7"}
    ]


def test_nan_is_reported_for_each_file():
    np.save("a.npy", np.float32([[1, np.nan], [np.inf, 2]]))
    np.save("b.npy", np.float32([[1, 2], [3, 4]]))
    result = run("stats", "b.npy", "a.npy", "--axis", 0, "--require-finite", code=1)
    assert result.err == "grayhound: a.npy: not finite: 1 NaN and 1 infinite\n"
    result = run("sum", "a.npy", "b.npy", "--axis", 0, "--skip-nan")
    assert result.out == "axis1,count,sum\n0,4,inf\n1,3,8\n"


def test_many_rows_wait_in_a_temporary_file():
    np.save("a.npy", np.arange(3000, dtype=np.uint8).reshape(-1, 1))
    options = ["hist", "a.npy", "--per-page", "--memory", "8M"]
    assert run(*options).out == run(*options[:3]).out
    refused(*options, env={"TMPDIR": "absent"}, saying="TMPDIR")


@pytest.mark.parametrize(
    ("arguments", "saying", "code"),
    [
        ("stats a.npy --axis 2", "there is no axis 2: its axes are 0, 1", 1),
        ("stats a.npy --axis time", "there is no axis time", 1),
        ("stats a.npy --axis 1,-1", "twice", 1),
        ("stats a.npy --slice 3", "index 3 is outside axis 0", 1),
        ("stats a.npy --slice 0,0,0", "3 indices", 1),
        ("stats a.npy --axis 0 --per-page", "--per-page keeps the first axis", 1),
        ("stats a.npy --axis 0 --count 3", "give --slice", 1),
        ("stats a.npy --slice ::0", "step", 2),
        ("stats a.npy --slice 1,x=2", "name every axis", 2),
        ("stats a.npy --slice 1-2", "expected indices", 2),
        ("stats a.npy --columns average", "expected one of", 2),
        ("stats a.npy -o b.npy", "--columns", 2),
        ("stats a.npy -o b.npz --json", "--json", 2),
        ("sum a.npy --axis 0 -o a.npy", "input", 2),
    ],
)
def test_refusals(arguments, saying, code):
    np.save("a.npy", np.ones((3, 4)))
    refused(*arguments.split(), saying=saying, code=code)


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC", "zarr"])
def test_stations_of_several_files_are_not_added_unseen(form):
    for name, stations in {"a": ["A", "B"], "b": ["B", "A"]}.items():
        data = xarray.Dataset({"v": (("t", "st"), [[1.0, 100]])}, {"st": stations})
        data.to_zarr(name, zarr_format=2, consolidated=False) if form == "zarr" else data.to_netcdf(
            name, format=form
        )
    assert [row["sum"] for row in rows("sum", "a/v", "--axis", "t")] == ["1", "100"]
    assert "st is text" in run("sum", "a/v", "b/v", "--axis", "t", code=1).err


def test_a_page_that_is_left_out_may_have_any_size():
    for size in (8, 4):
        tifffile.imwrite("a.tif", np.full((size, 3), size, "u1"), append=True)
    assert [row["sum"] for row in rows("sum", "a.tif", "--slice", "page=1", "--axis", "x")] == [
        "12"
    ] * 4
    assert run("sum", "a.tif", "--slice", "page=0,y=6").out == "24\n"
    assert "--slice page=N" in run("sum", "a.tif", "--axis", "x", code=1).err


def test_a_slice_of_an_empty_array_in_a_stream():
    np.savez_compressed("a.npz", v=np.zeros((3, 0)))
    assert run("sum", "a.npz", "--slice", "1").out == "0\n"


def test_a_stack_keeps_only_the_axes_that_its_files_share():
    for name, start, order in [("a", 2000, "xy"), ("b", 2001, "xy"), ("c", 2000, "yx")]:
        days = np.array([f"{start}-01-01", f"{start}-01-02"], "M8[ns]")
        values = ("time", *order), np.ones((2, 2, 2))
        xarray.Dataset({"v": values}, {"time": days}).to_netcdf(f"{name}.nc")
    assert "time" in arrays("sum", "a.nc", "c.nc", "--axis", "x,y", "--per-file")
    assert "time" not in arrays("sum", "a.nc", "b.nc", "--axis", "x,y", "--per-file")
    result = run("sum", "a.nc", "c.nc", "--axis", "time", "--per-file", "-o", "s.npy", code=1)
    assert "other axes" in result.err


def test_a_stack_never_lacks_a_file_unseen():
    np.save("a.npy", np.ones((3, 4)))
    np.save("b.npy", np.ones((3, 5)))
    for other in ("b.npy", "absent.npy"):
        result = run("sum", "a.npy", other, "--axis", 0, "--per-file", "-o", "s.npy", code=1)
        assert "s.npy: not written" in result.err and not Path("s.npy").exists()
