"""Zarr stores that the zarr package and xarray have written, against what those two read."""

import json
import math
import shutil
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import xarray
import zarr
from zarr import codecs

from archive_maker import archive_of, flipped, unpacked
from makers import noise, npy, save, write
from program import info, refused, run, tree

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
both_versions = pytest.mark.parametrize("version", [2, 3])

VALUES = np.random.default_rng(0).integers(-999, 999, (5, 14, 9)).astype("i2")


def make(path, values=VALUES, version=3, **options):
    """The first chunk is never written."""
    options = {"chunks": (2, 4, 3)[: values.ndim], "fill_value": 7, "overwrite": True, **options}
    array = zarr.create_array(
        path, shape=values.shape, dtype=values.dtype, zarr_format=version, **options
    )
    array[2:] = values[2:]
    array[:2, 4:] = values[:2, 4:]
    return array[...]


def check(source, expected):
    """The sums along two axes show whether each element is in its place."""
    for axis in (0, 2):
        run("sum", source, "--axis", axis, "-o", "sums.npy")
        np.testing.assert_array_equal(np.load("sums.npy"), expected.sum(axis))
    assert run("sum", source, "-j", 3).out == f"{expected.sum()}\n"


def edit(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))


def rows(*args, **options):
    return {
        row["file"]: row for row in run("stats", *args, "--per-file", "--json", **options).lines
    }


def sharding(**options):
    return {
        "chunks": (4, 8, 6),
        "compressors": None,
        "serializer": codecs.ShardingCodec(**{"chunk_shape": (2, 4, 3), **options}),
    }


VERSION_2 = {
    "plain": {"compressors": None},
    "fortran": {"order": "F"},
    "nested": {"chunk_key_encoding": {"name": "v2", "separator": "/"}},
    "no-fill": {"fill_value": None},
    "bit-shuffled": {"compressors": numcodecs.Blosc("zstd", shuffle=2)},
    "filters": {"filters": [numcodecs.Delta("<i2"), numcodecs.Shuffle(2), numcodecs.Fletcher32()]},
    **{
        name: {"compressors": getattr(numcodecs, name)()}
        for name in ("Blosc", "Zstd", "GZip", "Zlib", "BZ2", "LZMA", "LZ4")
    },
}
VERSION_3 = {
    "default": {},
    "big": {"serializer": codecs.BytesCodec(endian="big"), "compressors": None},
    "dots": {"chunk_key_encoding": {"name": "default", "separator": "."}},
    "old-keys": {"chunk_key_encoding": {"name": "v2", "separator": "."}},
    "transposed": {"filters": [codecs.TransposeCodec(order=(2, 0, 1))]},
    "twice": {"filters": [codecs.TransposeCodec(order=o) for o in ((2, 0, 1), (1, 0, 2))]},
    "blosc": {"compressors": codecs.BloscCodec(cname="lz4")},
    "checked": {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()]},
    "numcodecs": {"filters": [codecs.Delta(dtype="<i2")], "compressors": codecs.Zlib()},
    "shards": {"shards": (4, 8, 6)},
    "index-first": sharding(
        index_location="start",
        codecs=[codecs.TransposeCodec(order=(1, 2, 0)), codecs.BytesCodec(endian="big")],
    ),
    "bare-index": sharding(index_codecs=[codecs.BytesCodec(endian="big")]),
    "transposed-shards": {
        **sharding(chunk_shape=(2, 2, 2)),
        "filters": [codecs.TransposeCodec(order=(2, 0, 1))],
    },
}


@pytest.mark.parametrize("name", [*VERSION_2, *VERSION_3])
def test_every_coding(name):
    version = 2 if name in VERSION_2 else 3
    check("a.zarr", make("a.zarr", VALUES, version, **(VERSION_2 | VERSION_3)[name]))


@both_versions
def test_every_type_and_its_fill(version):
    fills = {"?": True, "i1": -128, ">u2": 258, ">i4": -2, "u8": 2**64 - 1, "i8": -(2**63) + 1}
    fills |= {"f2": -0.1, ">f4": 1e20, "f8": 0.1}
    expected = {}
    for i, (kind, fill) in enumerate(fills.items()):
        values = make("a.zarr", abs(VALUES).astype(kind), version, name=str(i), fill_value=fill)
        items = values.ravel().tolist()
        expected[f"a.zarr/{i}"] = math.fsum(items) if "f" in kind else sum(items)
    group = zarr.open_group("a.zarr")
    group.create_array("scalar", shape=(), dtype="i4")[...] = 5
    group.create_array("empty", shape=(0, 3), dtype="f4", chunks=(1, 3))
    group.create_array("text", shape=(2,), dtype=str)[:] = ["a", "b"]
    group.create_array("times", shape=(3,), dtype="M8[s]")[:2] = np.array([4, 5], "M8[s]")
    expected |= {"a.zarr/empty": 0, "a.zarr/scalar": 5, "a.zarr/times": 9}
    assert {name: row["sum"] for name, row in rows("a.zarr").items()} == expected


def climate():
    random = np.random.default_rng(1)
    field = random.normal(280, 9, (6, 5, 7)).round(2)
    field[random.random(field.shape) < 0.2] = np.nan
    field[:2] = np.nan
    axes = ("time", "lat", "lon")
    data = xarray.Dataset(
        {name: (axes, field, {"units": "K"}) for name in ("nan", "packed", "marked", "missing")},
        {
            "time": np.arange(6) * 24,
            "lat": np.linspace(-60, 60, 5),
            "height": 2.0,
            "spare": ("other", [1, 2]),
        },
    )
    data["counts"] = (axes, random.integers(0, 3, field.shape))
    encoding = {
        "nan": {},
        "packed": {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32767},
        "marked": {"dtype": "f4", "_FillValue": 1e20},
        "missing": {"missing_value": -999.0, "_FillValue": None},
    }
    for name, settings in encoding.items():
        data[name].encoding = settings | {"chunks": (2, 3, 7)}
    return data


def assert_as_xarray(found, data, prefix):
    assert list(found) == [f"{prefix}/{name}" for name in sorted(data.data_vars)]
    for name, variable in data.data_vars.items():
        values = variable.values[~np.isnan(variable.values)]
        row = found[f"{prefix}/{name}"]
        assert (row["count"], row["min"], row["max"]) == (values.size, values.min(), values.max())
        assert row["sum"] == math.fsum(values)


@both_versions
@pytest.mark.parametrize("consolidated", [False, True])
def test_what_xarray_shows(version, consolidated):
    climate().to_zarr("a.zarr", zarr_format=version, consolidated=consolidated)
    data = xarray.open_zarr("a.zarr", consolidated=consolidated, chunks=None)
    assert_as_xarray(rows("a.zarr/"), data, "a.zarr")
    refused("stats", "a.zarr", saying="5 data members")
    assert rows("a.zarr/packed") == rows("a.zarr", "--select", "pack*")
    assert run("sum", "a.zarr/time").out == run("sum", "a.zarr", "--select", "time").out == "360\n"
    described = info("a.zarr/packed")
    assert (described["format"], described["shape"]) == ("Zarr", [6, 5, 7])


@both_versions
def test_dimensions_and_coordinates(version):
    climate().to_zarr("a.zarr", zarr_format=version)
    # A group takes its coordinates from the groups above it.
    climate()[["packed"]].drop_vars(["time", "lat"]).to_zarr(
        "a.zarr", group="run", zarr_format=version
    )
    write("all.tar", archive_of("tar", {"a.zip": archive_of("zip", tree("a.zarr"))}))
    packed = xarray.open_zarr("a.zarr", chunks=None).packed.isel(time=slice(2, 6))
    expected = packed.max(["time", "lon"])
    for source in (
        "a.zarr --select packed",
        "a.zarr/packed",
        "a.zarr/run/packed",
        "all.tar/a.zip/run",
    ):
        lines = run(
            "stats", *source.split(), "--axis", "time,lon", "--slice", "time=2:6", "--json"
        ).lines
        assert [(line["lat"], line["max"]) for line in lines] == list(
            zip(expected.lat.values, expected.values, strict=True)
        )


def test_a_slice_reads_only_its_chunks():
    expected = make("a.zarr")
    write("a.zarr/c/0/1/1", b"damaged")
    assert run("sum", "a.zarr", "--slice", "2:").out == f"{expected[2:].sum()}\n"
    refused("sum", "a.zarr", saying="damaged")


@both_versions
@pytest.mark.parametrize("kind", ["zip", "deflated.zip", "tar", "tar.gz"])
def test_stores_in_archives(version, kind):
    climate().to_zarr("in/a.zarr", zarr_format=version, group="run/one")
    data = xarray.open_zarr("in/a.zarr", group="run/one", chunks=None)
    assert_as_xarray(rows("in/a.zarr/run"), data, "in/a.zarr/run/one")
    top = write(f"top.{kind}", archive_of(kind, tree("in/a.zarr")))
    assert_as_xarray(rows(top), data, f"{top}/run/one")
    write("all.tar", archive_of("tar", {f"b.{kind}": archive_of(kind, tree("in"))}))
    assert_as_xarray(rows("all.tar"), data, f"all.tar/b.{kind}/a.zarr/run/one")
    assert len(rows(f"all.tar/b.{kind}/a.zarr/run/one/nan")) == 1

    expected = make("b.zarr", version=version, shards=(4, 8, 6) if version == 3 else None)
    check(write(f"b.{kind}", archive_of(kind, tree("b.zarr"))), expected)


@both_versions
def test_the_zip_that_zarr_writes(version):
    with zarr.storage.ZipStore("a.zip", mode="w") as store:
        group = zarr.create_group(store, zarr_format=version)
        array = group.create_array("x", shape=VALUES.shape, dtype="i2", chunks=(2, 4, 3))
        # A zip cannot replace a member, so each change adds another of the same name.
        array[:] = 1
        array[:] = VALUES
        array.attrs["valid"] = [float("nan"), "NaN \\"]
    check("a.zip/x", VALUES)
    assert run("sum", "a.zip").out == f"{VALUES.sum()}\n"


@both_versions
@pytest.mark.parametrize("path", ["in/a.zarr", "in/a.zarr/x"])
def test_a_store_in_a_folder_is_a_container(version, path):
    name = "x" if path.endswith("x") else None
    total = make("in/a.zarr", version=version, name=name, compressors=None).sum()
    assert "--containers opens" in run("sum", "in", code=1).err
    write("in/b.npy", npy(np.ones(3, "i2")))
    for typed in ([], ["--dtype", "i16"]):
        result = run("sum", "in", *typed)
        assert result.out == "3\n" and "--containers would open 1 container" in result.err
    for option in ("--containers", "--require-finite"):
        assert run("sum", "in", option).out == f"{total + 3}\n"
    refused("sum", "in/a.zarr", "--raw", saying="Zarr store")
    refused("sum", f"{path}/" + ("1.0.0" if version == 2 else "c/1/0/0"), saying="array's folder")
    if version == 3:
        refused("sum", f"{path}/c", "--dtype", "i16", saying="array's folder")

    save("in/c.png", noise(4, 4))
    write("in.tar", archive_of("tar", tree("in")))
    for source in ("in", "in.tar"):
        run("gray", source, "-o", "out.tar")
        written = dict(unpacked(Path("out.tar").read_bytes()))
        assert written | {"c.png": b""} == tree("in") | {"c.png": b""}


def test_what_is_not_supported_is_named():
    for saying, options in {
        "codec, fixedscaleoffset": {
            "version": 2,
            "filters": [numcodecs.FixedScaleOffset(0, 1, "<i2")],
        },
        "zstd of a whole shard": sharding() | {"compressors": codecs.ZstdCodec()},
        "type, complex64": {"values": VALUES.astype("c8")},
    }.items():
        make("a.zarr", **options)
        refused("sum", "a.zarr", saying=saying)
    for saying, changes in {
        "type, int4": {"data_type": "int4"},
        "codec, jpeg": {"codecs": [{"name": "jpeg"}]},
        "chunk grid, rectilinear": {"chunk_grid": {"name": "rectilinear"}},
        "metadata, novel": {"novel": {}},
        "see fill_value": {"fill_value": 70000},
        "see shape": {"shape": [-1, 2, 2]},
        "chunks' shape": {"shape": [2]},
        "limit of 2^63": {"shape": [2**40] * 3},
        "never written": {"shape": [2**19] * 3},
    }.items():
        make("b.zarr", name="x")
        edit("b.zarr/x/zarr.json", **changes)
        refused("sum", "b.zarr", saying=saying)
    write("b.zarr/x/zarr.json", b"{")
    refused("gray", "b.zarr", "-o", "out/", saying="b.zarr/x: its Zarr metadata is not valid")


def test_lost_data_does_not_pass_for_unwritten_chunks():
    make("a.zarr", compressors=[codecs.Crc32cCodec()])
    data = archive_of("zip", tree("a.zarr"))
    refused("sum", write("cut.zip", data[: len(data) * 3 // 4]), saying="cut or damaged")
    chunk = Path("a.zarr/c/1/1/1")
    good = chunk.read_bytes()
    refused("sum", write("bad.zip", flipped(data, data.index(good))), saying="checksum")
    for bad in (flipped(good, 3), good[:-1], b"", good * 999):
        chunk.write_bytes(bad)
        refused("sum", "a.zarr", saying="a.zarr: ")
    chunk.unlink()
    chunk.symlink_to("absent")
    refused("sum", "a.zarr", saying="c/1/1/1 is a link that leads nowhere")

    make("b.zarr", shards=(4, 8, 6))
    good = Path("b.zarr/c/0/1/0").read_bytes()
    for bad in (flipped(good, len(good) - 9), good[:-1], good[:9], good[40:]):
        write("b.zarr/c/0/1/0", bad)
        refused("sum", "b.zarr", saying="b.zarr: ")

    total = make("c.zarr", version=2, name="x").sum()
    shutil.copytree("c.zarr/x", "c.zarr/y", ignore=shutil.ignore_patterns(".*"))
    Path("c.zarr/loop").symlink_to(".")
    result = run("sum", "c.zarr")
    assert result.out == f"{total}\n" and "1 other file passed over" in result.err
    assert "c.zarr/y: " in run("sum", "c.zarr", "--require-finite", code=1).err


def test_chunks_behind_a_link_are_never_taken_for_unwritten_ones():
    total = make("a.zarr").sum()
    shutil.move("a.zarr/c/1", "elsewhere")
    Path("a.zarr/c/1").symlink_to("../../elsewhere")
    assert int(run("sum", "a.zarr").out) == total
    shutil.make_archive("a", "tar", base_dir="a.zarr")
    refused("sum", "a.tar", saying="c/1 is a link")
    shutil.rmtree("elsewhere")
    refused("sum", "a.zarr", saying="c/1 is a link that leads nowhere")


@both_versions
@pytest.mark.parametrize("source", ["in", "in/g.zarr", "in.tar"])
def test_a_group_hides_no_other_file(version, source):
    zarr.open_group("in/g.zarr", zarr_format=version)
    make("in/g.zarr/v", version=version)
    write("in/g.zarr/extra/bad.npy", npy(np.array([np.nan])))
    shutil.copytree("in/g.zarr/v", "in/.trash/v")
    shutil.make_archive("in", "tar", "in")
    found = rows(source, "--require-finite", code=1)
    assert sorted(Path(name).name for name in found) == ["bad.npy", "v"]


def test_no_output_becomes_a_part_of_its_input():
    make("a.zarr")
    for name in ("zarr.json", "c/1/1/1", "c/0/0/0"):
        refused("sum", "a.zarr", "-o", f"a.zarr/{name}", saying="a part of the input", code=2)


@both_versions
def test_not_a_time_is_missing(version):
    days = np.array(["2000-01-01", "NaT", "2000-01-04"], "M8[ns]")
    xarray.Dataset({"t": ("x", days), "d": ("x", days - days[0])}).to_zarr(
        "a.zarr", zarr_format=version
    )
    assert [(row["count"], row["sum"]) for row in rows("a.zarr").values()] == [(2, 3)] * 2
