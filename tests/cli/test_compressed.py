"""gzip, zstd, xz and bzip2 around any input."""

import bz2
import gzip
import lzma
import math
import zlib
from pathlib import Path

import numpy as np
import pytest

from archive_maker import zstd
from makers import encoded, luma, noise, npy, write
from program import assert_same, gray, refused, run, tree

PACKERS = {"gz": gzip.compress, "zst": zstd, "xz": lzma.compress, "bz2": bz2.compress}
VALUES = np.random.default_rng(0).normal(size=70_001).round(2)
each_packer = pytest.mark.parametrize(("suffix", "pack"), PACKERS.items())


@each_packer
def test_files_and_pipes_give_what_the_data_gives(suffix, pack):
    total = math.fsum(VALUES)
    assert float(run("sum", write(f"a.f64.{suffix}", pack(VALUES.tobytes()))).out) == total
    assert float(run("sum", "-", stdin=pack(npy(VALUES))).out) == total
    name = write(f"a.bin.{suffix}", pack(VALUES.tobytes()))
    row = run("stats", name, "--dtype", "f64", "--percentiles", 50, "--json").lines[0]
    assert (row["sum"], row["p50"]) == (total, np.median(VALUES))
    rgb = noise(20, 30)
    assert_same(gray(write(f"in/b.png.{suffix}", pack(encoded(rgb, "PNG")))), luma(rgb))
    assert run("info", f"in/b.png.{suffix}", "--json").lines[0]["file"] == f"in/b.png.{suffix}"
    run("gray", "in", "--containers", "-o", "out")
    assert list(tree("out")) == ["b.png"]


@each_packer
def test_streams_follow_each_other(suffix, pack):
    data = VALUES.tobytes()
    name = write(f"a.f64.{suffix}", pack(data[:1001]) + pack(b"") + pack(data[1001:]) + bytes(512))
    assert float(run("sum", name).out) == math.fsum(VALUES)
    refused("sum", write(name, pack(data) + b"junk"), saying="other bytes follow")


@each_packer
def test_damage_is_an_error(suffix, pack):
    image = pack(encoded(noise(90, 90), "BMP"))
    for cut in (1, 5, len(image) // 2):
        refused("gray", write(f"a.bmp.{suffix}", image[:-cut]), "-o", "b.png", saying="truncated")
    data = bytearray(pack(npy(VALUES)))
    data[-6] ^= 1
    refused("sum", write(f"a.npy.{suffix}", data), saying=f"a.npy.{suffix}: ")
    refused("sum", f"a.npy.{suffix}", "--count", 9, saying=f"a.npy.{suffix}: ")


def test_a_long_gzip_header():
    """It has every optional field, and is longer than what is read at once."""
    header = b"\x1f\x8b\x08\x1e" + bytes(6) + b"\xff\xff" + b"ab\xfb\xff" + bytes(0xFFFB)
    header += b"name" * 9000 + b"\0" + b"comment" * 30_000 + b"\0"
    header += zlib.crc32(header).to_bytes(4, "little")[:2]
    data = 2 * (header + gzip.compress(VALUES.tobytes())[10:])
    assert gzip.decompress(data) == 2 * VALUES.tobytes()
    assert float(run("sum", write("a.f64.gz", data)).out) == 2 * math.fsum(VALUES)
    refused("sum", write("a.f64.gz", header[:-9]), saying="truncated")


def test_a_long_zstd_window():
    name = write("a.f64.zst", zstd(VALUES.tobytes(), "--long=30"))
    assert float(run("sum", name).out) == math.fsum(VALUES)


def test_raw_data_stays_raw():
    packed = gzip.compress(b"\1\2\3")
    for name in ("a.u8.gz", "a.dat", "a"):
        write(name, packed)
    own = f"{sum(packed)}\n"
    assert run("sum", "a.u8.gz", "--dtype", "u8").out == "6\n"
    assert run("sum", "a.u8.gz", "--dtype", "u8", "--raw").out == own
    assert run("sum", "a.dat", "a", "--dtype", "u8").out == f"{2 * sum(packed)}\n"
    refused("sum", "-", "--dtype", "u8", stdin=packed, saying="gzip data")
    assert run("sum", write("plain.gz", b"\1\2"), "--dtype", "u8").out == "3\n"


def test_folders_and_originals_are_left_alone():
    write("in/a.npy", npy(np.ones(3)))
    write("in/b.npy.gz", gzip.compress(npy(np.ones(4))))
    result = run("sum", "in")
    assert result.out == "3\n" and "--containers would open 1 container" in result.err
    assert run("sum", "in", "--containers").out == "7\n"
    Path("in/a.npy").unlink()
    refused("sum", "in", "-q", saying="--containers")
    for name in ("c.png.gz", "d.png"):
        write(name, gzip.compress(encoded(noise(4, 4), "PNG")))
        refused("gray", name, "--in-place", saying="--in-place does not change a compressed")
