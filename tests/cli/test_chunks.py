"""HDF5's filters and chunk layouts, and what science files say of their axes."""

import math
import zlib
from pathlib import Path

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pytest
from astropy.io import fits

from archive_maker import flipped
from makers import luma, noise, write
from program import assert_same, gray, needs_modules, refused, run

pytestmark = needs_modules
RANDOM = np.random.default_rng(0)

FILTERS = {
    "none": {},
    "deflate": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "fletcher32": {"fletcher32": True},
    "lzf": {"compression": "lzf", "shuffle": True},
    "zstd": hdf5plugin.Zstd(),
    "bzip2": hdf5plugin.BZip2(1),
    "lz4": {**hdf5plugin.LZ4(), "shuffle": True},
    "lz4-blocks": hdf5plugin.LZ4(nbytes=1000),
    **{
        f"blosc-{name}": hdf5plugin.Blosc(name, shuffle=number % 3)
        for number, name in enumerate(["blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"])
    },
    **{
        f"bitshuffle-{name}-{block}": hdf5plugin.Bitshuffle(block, name)
        for name in ("none", "lz4", "zstd")
        for block in (0, 200)
    },
}


def page_sums(*args):
    """By the member's name, which is empty if there is only one."""
    sums = {}
    for row in run("sum", *args, "--per-page", "--json").lines:
        sums.setdefault(row.get("file", "/").split("/", 1)[1], []).append(row["sum"])
    return sums


def info(name):
    return {row["file"].split("/", 1)[1]: row for row in run("info", name, "--json").lines}


@pytest.mark.parametrize("dtype", ["u1", "<i2", ">f4", "<f8"])
def test_every_built_in_filter(dtype):
    values = RANDOM.integers(0, 7, (40, 9, 151)).astype(dtype)
    values[:5] = 3
    # Noise does not shrink, so that some filters leave themselves out for its chunks.
    values[23:] = RANDOM.integers(0, 256, (17, 9, 151))
    with h5py.File("a.h5", "w") as file:
        for name, options in FILTERS.items():
            file.create_dataset(name, data=values, chunks=(23, 5, 101), **options)
    expected = [math.fsum(page.ravel()) for page in values]
    assert page_sums("a.h5") == dict.fromkeys(FILTERS, expected)


def test_every_element_keeps_its_place():
    rgb = noise(45, 61)
    with h5py.File("a.h5", "w") as file:
        for name, options in FILTERS.items():
            file.create_dataset(name, data=rgb, chunks=(19, 23, 2), **options)
        file.create_dataset("library", data=rgb, chunks=(1, 1, 2), scaleoffset=0)
    run("gray", "a.h5", "-o", "out/")
    for name in [*FILTERS, "library"]:
        assert_same(np.load(f"out/{name}.npy"), luma(rgb))
    assert_same(gray("a.h5/lzf"), luma(rgb))


def test_a_chunk_may_leave_out_any_filter():
    values = np.arange(4 * 500, dtype="<i4").reshape(4, 500)
    with h5py.File("a.h5", "w") as file:
        data = file.create_dataset(
            "x", values.shape, "<i4", chunks=(1, 500), compression="gzip", shuffle=True
        )
        for mask, row in enumerate(values):
            stored = row.tobytes() if mask & 1 else row.view("u1").reshape(-1, 4).T.tobytes()
            data.id.write_direct_chunk(
                (mask, 0), stored if mask & 2 else zlib.compress(stored), mask
            )
    with h5py.File("a.h5") as file:
        assert_same(file["x"][()], values)
    assert page_sums("a.h5") == {"": values.sum(1).tolist()}


def test_netcdf_puts_its_checksum_first():
    values = RANDOM.integers(0, 2**40, (5, 333))
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("time")
        file.createDimension("x", 333)
        file.createVariable("v", "i8", ("time", "x"), zlib=True, fletcher32=True)[:] = values
    assert page_sums("a.nc") == {"": values.sum(1).tolist()}


@pytest.mark.parametrize("libver", ["earliest", ("v110", "v110")])
def test_every_kind_of_chunk_index_with_holes(libver):
    limits = {"fixed": (70, 70), "growing": (None, 70), "free": (None, None)}
    with h5py.File("a.h5", "w", libver=libver, userblock_size=1024) as file:
        for name, limit in limits.items():
            for compression in (None, "lzf"):
                file.create_dataset(
                    f"{name}-{compression}",
                    (70, 70),
                    ">i2",
                    chunks=(2, 3),
                    maxshape=limit,
                    fillvalue=-7,
                    compression=compression,
                )[5:33, 9:] = RANDOM.integers(0, 999, (28, 61))
        file.create_dataset("single", data=np.eye(9), chunks=(9, 9), compression="gzip")
        # LZF leaves itself out, and an index of one chunk says so in its own way.
        file.create_dataset("noise", data=noise(9, 9)[..., 0], chunks=(9, 9), compression="lzf")
        file.create_dataset("blank", (9, 9), "f4", chunks=(4, 4), fillvalue=0.5)
        file.create_dataset("beyond", data=np.eye(3), chunks=(50, 50), maxshape=(None, None))
        expected = {name: data[()].sum(1).tolist() for name, data in file.items()}
    assert page_sums("a.h5") == expected


def test_large_chunks_without_filters_are_read_in_parts():
    values = RANDOM.integers(0, 256, (3, 1700, 2100), "u1")
    with h5py.File("a.h5", "w", fs_strategy="page") as file:
        file.create_dataset("x", data=values, chunks=(2, 1600, 2000))
    assert page_sums("a.h5") == {"": values.sum((1, 2)).tolist()}
    assert_same(gray("a.h5", "--layout", "chw"), luma(values.transpose(1, 2, 0)))


def test_damaged_chunks():
    values = RANDOM.integers(0, 5, 3000).astype("u2")
    with h5py.File("a.h5", "w") as file:
        for name, options in FILTERS.items():
            data = file.create_dataset(name, data=values, chunks=(3000,), **options)
            stored = data.id.read_direct_chunk((0,))[1]
            if name != "none":
                cut = file.create_dataset(f"cut/{name}", (3000,), "u2", chunks=(3000,), **options)
                cut.id.write_direct_chunk((0,), stored[:-9])
        place = file["fletcher32"].id.get_chunk_info(0).byte_offset
    result = run("sum", "a.h5/cut", "--per-file", code=1)
    assert result.err.count("a chunk of its data is damaged") == len(FILTERS) - 1
    write("b.h5", flipped(Path("a.h5").read_bytes(), place + 77))
    refused("sum", "b.h5/fletcher32", saying="the checksum is wrong")


def test_a_filter_that_is_not_installed():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", data=np.ones((50, 50)), **hdf5plugin.Zfp())
    refused("sum", "a.h5", saying="filter 32013")
    assert info("a.h5")["x"]["shape"] == [50, 50]


def test_a_file_that_is_being_written_is_refused():
    with h5py.File("a.h5", "w") as file:
        file["x"] = np.ones(3)
        file.flush()
        refused("sum", "a.h5", saying="locked it for writing")


def test_vast_unwritten_arrays_are_refused():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("petabytes", (2**25, 2**25), "u1", chunks=(512, 512))[0, 0] = 1
        file.create_dataset("tiny", (2**16, 2**16), "u1", chunks=(1, 2))[0, 0] = 1
        file.create_dataset("counted", (2**19, 2**18), "u1", chunks=(2**15, 2**15))
        file.create_dataset("contiguous", (2**25, 2**25), "u1")
    for name in ("petabytes", "tiny", "counted", "contiguous"):
        refused("sum", f"a.h5/{name}", saying="never written; give --slice")
    refused("gray", "a.h5/petabytes", "-o", "out.npy", saying="never written")
    assert run("sum", "a.h5/petabytes", "--slice", ":900,:900").out == "1\n"
    assert run("sum", "a.h5/contiguous", "--slice", "7,:900").out == "0\n"
    assert info("a.h5")["petabytes"]["count"] == 2**50


@pytest.mark.parametrize("records", [7, 30_000])
def test_many_record_variables(records):
    # At 30,000 records the variables need two bands.
    values = {
        f"v{i:02}": RANDOM.integers(-99, 99, records).astype(["i1", "f8", "i2", "f8"][i % 4])
        for i in range(70)
    }
    with netCDF4.Dataset(
        "a.nc", "w", format="NETCDF3_CLASSIC", diskless=True, persist=True
    ) as file:
        file.set_fill_off()
        file.createDimension("time")
        for name, column in values.items():
            file.createVariable(name, column.dtype, "time")
        for name, column in values.items():
            file[name][:] = column
    rows = run("sum", "a.nc", "--per-file", "--json").lines
    assert [row["sum"] for row in rows] == [v.sum(dtype="f8") for v in values.values()]


@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_info_of_netcdf(kind):
    with netCDF4.Dataset("a.nc", "w", format=kind) as file:
        for name, size in {"time": None, "y": 5, "x": 6}.items():
            file.createDimension(name, size)
        file.createVariable("time", "f8", "time")[:] = [1, 2]
        file["time"].setncatts({"units": "days since 2000-01-01", "calendar": "noleap"})
        packed = file.createVariable(
            "T", "i2", ("time", "y", "x"), fill_value=-32767, chunksizes=(1, 5, 3)
        )
        packed.setncatts({"scale_factor": 0.01, "add_offset": 273.15, "units": "K"})
        packed.missing_value = np.array([-32767, 9], "i2")
        file.createVariable("wind", "f4", ("x", "y"), fill_value=np.nan)
        file["wind"].missing_value = np.float32(1e20)
    found = info("a.nc")
    assert (
        found["T"].items()
        >= {
            "dimensions": ["time", "y", "x"],
            "units": "K",
            "scale": 0.01,
            "offset": 273.15,
            "missing": [-32767, 9],
        }.items()
    )
    assert found["T"].get("chunks") == ([1, 5, 3] if kind == "NETCDF4" else None)
    assert (found["time"]["dimensions"], found["time"]["calendar"]) == (["time"], "noleap")
    assert (found["wind"]["dimensions"], found["wind"]["missing"]) == (["x", "y"], ["nan", 1e20])
    words = run("info", "a.nc/T").out
    assert ', dimensions (time, y, x), units "K", ' in words
    assert words.endswith(", scale 0.01, offset 273.15, missing -32767 and 9\n")


def test_info_of_dimensions_in_groups():
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("station", 3)
        file.createDimension("level", 2)
        file.createVariable("station", "f4", ("station", "level"))
        group = file.createGroup("model")
        group.createDimension("run", 4)
        group.createVariable("v", "f4", ("run", "level", "station"))
    found = info("a.nc")
    assert found["model/v"]["dimensions"] == ["run", "level", "station"]
    assert found["station"]["dimensions"] == ["station", "level"]


def test_info_of_hdf5_scales_and_labels():
    with h5py.File("a.h5", "w") as file:
        data = file.create_dataset("data", (2, 3, 4), "f4")
        file["scales/energy"] = [1.0, 2.0]
        file["scales/energy"].make_scale()
        data.dims[0].attach_scale(file["scales/energy"])
        data.dims[2].label = "angle"
        file["bare"] = np.ones(3)
        file["odd"] = np.ones(3)
        file["odd"].attrs.update(DIMENSION_LIST=[5], DIMENSION_LABELS=[1.5])
    found = info("a.h5")
    assert found["data"]["dimensions"] == ["energy", None, "angle"]
    assert "dimensions" not in found["bare"] and "dimensions" not in found["odd"]
    assert "dimensions (energy, axis1, angle)" in run("info", "a.h5/data").out


def test_labels_of_dimensions_in_utf_8():
    with h5py.File("a.h5", "w") as file:
        file["data"] = np.ones((2, 3))
        file["data"].attrs["DIMENSION_LABELS"] = ["höhe", "x"]
    assert info("a.h5")["data"]["dimensions"] == ["höhe", "x"]
    assert run("sum", "a.h5").out == "6\n"


def test_a_scale_is_a_coordinate_only_if_it_fits():
    with h5py.File("a.h5", "w") as file:
        data = file.create_dataset("data", data=np.ones((2, 3)))
        for axis, name in enumerate(["energy", "sides"]):
            file.create_dataset(f"scales/{name}", data=[1.5, 2.5], compression="lzf").make_scale()
            data.dims[axis].attach_scale(file[f"scales/{name}"])
    assert [row["energy"] for row in run("sum", "a.h5", "--axis", "sides", "--json").lines] == [
        1.5,
        2.5,
    ]
    assert [row["sides"] for row in run("sum", "a.h5", "--axis", "energy", "--json").lines] == [
        0,
        1,
        2,
    ]


def test_info_of_fits():
    image = fits.CompImageHDU(np.ones((8, 9), "i2"), name="SCI")
    image.header["BUNIT"] = "adu"
    image.writeto("a.fits")
    assert info("a.fits")["SCI"].items() >= {"units": "adu", "chunks": [1, 9]}.items()
