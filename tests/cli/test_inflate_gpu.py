"""Deflated arrays on the GPU give the CPU's figures and the CPU's verdicts."""

import json
import math
import zipfile
import zlib

import h5py
import numpy as np
import pytest

from both_devices import NEEDS_KERNELS, SCALE, inflated, measure_on_both, only_free
from deflate_maker import COMPRESSORS, as_gzip, as_zlib, by_isal, by_zlib, damaged, mixed_bytes
from makers import counts, npy, write
from program import DEVICE, needs_modules, run

pytestmark = NEEDS_KERNELS


def zarr(folder, shape, chunk, dtype, chunks, codec="zlib", fill=0, filters=None):
    """`chunks` has the stored bytes by their keys."""
    fields = {"zarr_format": 2, "shape": shape, "chunks": chunk, "dtype": dtype, "order": "C"}
    fields |= {"compressor": {"id": codec}, "fill_value": fill, "filters": filters}
    write(f"{folder}/.zarray", json.dumps(fields).encode())
    for key, data in chunks.items():
        write(f"{folder}/{key}", data)
    return folder


def byte_counts(result):
    return [int(line.split(",")[-1]) for line in result.out.splitlines()[1:]]


@pytest.mark.parametrize(("codec", "wrap"), [("zlib", as_zlib), ("gzip", as_gzip)])
def test_chunks_of_every_compressor(codec, wrap):
    size = 50_001 * SCALE
    parts = [mixed_bytes(size, seed) for seed in range(len(COMPRESSORS))]
    chunks = {i: wrap(COMPRESSORS[i](data), data) for i, data in enumerate(parts)}
    name = zarr("a.zarr", [size * len(parts)], [size], "|u1", chunks, codec, fill=None)
    result = measure_on_both("hist", name)
    assert inflated(result) == len(parts)
    assert byte_counts(result) == counts(np.frombuffer(b"".join(parts), np.uint8)).tolist()


@needs_modules
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_hdf5_is_summed_exactly(dtype, shuffle):
    values = np.random.default_rng(0).normal(100, 20, (7, 300, 251)).clip(0, 255).astype(dtype)
    with h5py.File("a.h5", "w") as file:
        options = {"compression": 4, "shuffle": shuffle, "fletcher32": shuffle}
        file.create_dataset("x", data=values, chunks=(2, 100, 111), **options)
    result = measure_on_both("sum", "a.h5")
    assert float(result.out) == math.fsum(values.ravel().tolist())
    # Half of the chunks reach past an edge.
    assert inflated(result) == 4 * 3 * 3


@needs_modules
@pytest.mark.parametrize(
    ("options", "streams"),
    [
        (["stats", "--percentiles", "5,50"], None),
        (["hist", "--range", "0:200", "--bins", 50], 22),
        (["stats", "--skip-value", 101], 22),
        (["stats", "--axis", 0], 22),
        (["sum", "--per-page"], None),
        (["sum", "--slice", "0=2:6"], 12),
        (["sum", "--slice", "0=1:8:2,2=5:200:3"], None),
    ],
)
@pytest.mark.parametrize("scale", [{}, {"scale_factor": 0.37}])
def test_every_measure_takes_inflated_chunks(options, streams, scale):
    values = np.random.default_rng(1).normal(100, 20, (8, 100, 250)).astype("i2")
    with h5py.File("a.h5", "w") as file:
        x = file.create_dataset("x", values.shape, "i2", chunks=(1, 100, 100), compression=1)
        # Two chunks are never written.
        x[:7], x[7, :, :100] = values[:7], values[7, :, :100]
        x.attrs.update({"_FillValue": np.int16(99), **scale})
    found = inflated(measure_on_both(options[0], "a.h5", *options[1:]))
    assert found == streams if streams else found > 0


@needs_modules
def test_other_chunks_are_left_to_the_cpu():
    values = np.random.default_rng(2).normal(size=(4, 20_000))
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("small", data=values, chunks=(1, 100), compression=4)
        file.create_dataset("big", data=values.astype(">f8"), chunks=(1, 20_000), compression=4)
        file.create_dataset("lzf", data=values, chunks=(1, 20_000), compression="lzf")
    assert inflated(measure_on_both("sum", "a.h5", "--per-file")) == 0


def test_damaged_chunks_get_the_cpus_verdict():
    random = np.random.default_rng(3)
    names = []
    for seed in range(100 * SCALE):
        data = mixed_bytes(40_000, seed // 10)
        codec, wrap = ("zlib", as_zlib) if seed % 2 else ("gzip", as_gzip)
        whole = wrap(COMPRESSORS[seed % len(COMPRESSORS)](data), data)
        chunks = {0: whole, 1: damaged(whole, random) if seed % 10 else whole, 2: whole}
        names.append(zarr(f"in/{seed}.zarr", [30_000], [10_000], "<i4", chunks, codec))
    result = measure_on_both("sum", "in/", "--containers", "--per-file", "--jobs", 2, code=1)
    assert len(names) // 10 < len(result.out.splitlines()) < len(names) // 4
    assert inflated(result) > len(names)


def test_a_small_card_inflates_what_it_can():
    data = mixed_bytes(1 << 18, 0)
    chunks = dict.fromkeys(range(40 * SCALE), zlib.compress(data))
    name = zarr("a.zarr", [len(chunks) << 18], [1 << 18], "|u1", chunks, fill=None)
    with only_free(2000 if DEVICE == "gpu" else 400) as env:
        assert inflated(measure_on_both("sum", name, "--jobs", 16, env=env)) > 0
    if DEVICE == "stand-in":
        assert inflated(measure_on_both("sum", name, env={"STAND_IN_FREE_MB": 100})) == 0


@pytest.fixture(scope="module")
def long_data():
    return b"".join(mixed_bytes(3_000_000, seed) for seed in range(4)) * (SCALE // 2 + 1)


def expect_counts(name, data, streams, *options):
    result = measure_on_both("hist", name, *options)
    assert byte_counts(result) == counts(np.frombuffer(data, np.uint8)).tolist()
    assert inflated(result) == streams


@pytest.mark.parametrize(
    "compress",
    [
        lambda data: by_zlib(data, 1),
        lambda data: by_zlib(data, 0),
        lambda data: by_zlib(data, 1, flush_every=131072),
        lambda data: by_isal(data, 1),
    ],
    ids=["gzip", "stored", "pigz", "igzip"],
)
def test_one_long_stream(long_data, compress):
    expect_counts(write("a.u8.gz", as_gzip(compress(long_data), long_data)), long_data, 1)


def test_a_stream_that_outgrows_a_piece_keeps_its_order():
    # It has more data than one part of the file, and gives more bytes than one piece may.
    values = np.concatenate([np.random.default_rng(4).integers(0, 2**62, 5 << 20), [7] * (9 << 20)])
    data = npy(values.reshape(14, -1))
    write("a.npy.gz", as_gzip(by_isal(data, 1), data))
    result = measure_on_both("sum", "a.npy.gz", "--per-page", "--json")
    assert [row["sum"] for row in result.lines] == [
        sum(page.tolist()) for page in values.reshape(14, -1)
    ]
    assert inflated(result) == 1


def test_members_of_gzip_and_of_npz(long_data):
    member = as_gzip(by_isal(long_data, 1), long_data)
    short = as_gzip(by_zlib(b"abc"), b"abc")
    expect_counts(
        write("a.u8.gz", short + member + short + bytes(9)), b"abc" + long_data + b"abc", 1
    )
    with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("x.npy", npy(np.frombuffer(long_data, np.uint8)))
    expect_counts("a.npz", long_data, 1)


def test_the_cpu_takes_over_where_the_gpu_gives_up(long_data):
    # The blocks at the end are too many and too small for the GPU.
    compressor, tail = zlib.compressobj(1, zlib.DEFLATED, -15), long_data[:300_000]
    stream = compressor.compress(long_data) + compressor.flush(zlib.Z_FULL_FLUSH)
    data = long_data + tail
    expect_counts(write("a.u8.gz", as_gzip(stream + by_zlib(tail, flush_every=3), data)), data, 0)


def test_a_damaged_long_stream_gets_the_cpus_verdict(long_data):
    whole = as_gzip(by_isal(long_data, 1), long_data)
    random, half = np.random.default_rng(5), len(whole) // 2
    harmed = [whole[:-1], whole[:-8] + bytes(4) + whole[-4:], whole[:-4] + bytes(4), whole + b"xy"]
    harmed += [whole[:half] + damaged(whole[half:], random) for _ in range(4)]
    for number, data in enumerate(harmed):
        write(f"in/{number}.u8.gz", data)
    result = measure_on_both("sum", "in/", "--per-file", code=1)
    assert result.err.count(".u8.gz: ") == len(harmed)


@pytest.mark.skipif(DEVICE != "stand-in", reason="only the stand-in fails on request")
def test_auto_starts_the_gpu_once_inflating_pays_and_survives_its_failure():
    # These chunks are slow to inflate. Those that are never written cost the stand-in nothing.
    values = np.random.default_rng(6).integers(0, 5, 1 << 20, np.uint8)
    data, total = zlib.compress(values.tobytes(), 1), 3 * int(values.sum())
    small, large = (
        zarr(f"{size}.zarr", [size << 20], [1 << 20], "|u1", dict.fromkeys(keys, data), fill=None)
        for size, keys in {3: range(3), 4000: range(1999, 2002)}.items()
    )
    options = ["--device", "auto", "--jobs", 1, "-v"]
    assert "gpu:0" not in run("sum", small, *options).err
    result = run("sum", large, *options)
    assert (int(result.out), inflated(result)) == (total, 3)
    for call in (1, 3, 5):
        result = run("sum", large, *options, env={"STAND_IN_FAILS_AT": call})
        assert int(result.out) == total
        assert "going on with the CPU alone" in result.err
