"""Containers of every kind, with seeded cuts, flipped bits and zeroed sectors.

A run must end, with the right result or with exit code 1, wherever the format shows the damage.
"""

import bz2
import gzip
import io
import lzma
import re
import subprocess
import zipfile
import zlib
from functools import partial
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
from astropy.io import fits
from safetensors.numpy import save as safetensors_of

from archive_maker import (
    arrays,
    flipped,
    packed_by,
    sums,
    tar_headers,
    tar_of,
    zeroed,
    zip_of,
    zstd,
)
from makers import encoded, pillow_luma, scene, write
from program import needs_modules, not_sanitized, run

ROUNDS = 5
# Each member is larger than what a reader fetches at once.
MEMBERS = arrays(4, 70_000)
SIGNATURES = rb"PK[\1\3\5\6\7]|\d-\d\.npy|XTENSION|END {77}"


def gzip_in_pieces(data):
    """As bgzip writes it."""
    return b"".join(gzip.compress(data[at : at + 65_280], 1) for at in range(0, len(data), 65_280))


def fits_of(members):
    images = [fits.ImageHDU(values) for values in members.values()]
    for image, name in zip(images, members, strict=True):
        image.header["EXTNAME"] = name
        image.add_datasum("")
    fits.HDUList([fits.PrimaryHDU(), *images]).writeto(file := io.BytesIO())
    return file.getvalue()


def netcdf_of(members):
    with netCDF4.Dataset("made.nc", "w", format="NETCDF3_CLASSIC") as file:
        for name, values in members.items():
            file.createDimension(f"x{name}", values.size)
            file.createVariable(name, "i2", f"x{name}")[:] = values
    return Path("made.nc").read_bytes()


def hdf5_of(members):
    """The newer layout has checksums for its own structures."""
    with h5py.File(made := io.BytesIO(), "w", libver=("v110", "v110")) as file:
        for name, values in members.items():
            file.create_dataset(name, data=values, chunks=(20_000,), compression="gzip")
    return made.getvalue()


def gzipped(make):
    return lambda members: gzip.compress(make(members), 1)


WITH_CHECKSUMS = {
    "a.tar.gz": gzipped(tar_of),
    "pieces.tar.gz": lambda members: gzip_in_pieces(tar_of(members)),
    "a.tar.zst": lambda members: zstd(tar_of(members)),
    "a.tar.xz": lambda members: lzma.compress(tar_of(members), preset=0),
    "a.tar.bz2": lambda members: bz2.compress(tar_of(members), 1),
    "stored.npz": zip_of,
    "deflated.npz": partial(zip_of, method=zipfile.ZIP_DEFLATED),
    "bzip2.zip": partial(zip_of, method=zipfile.ZIP_BZIP2),
    "lzma.zip": partial(zip_of, method=zipfile.ZIP_LZMA),
    "deflate64.zip": partial(packed_by, "7z a -mm=Deflate64 -mx1 -mtc=off made.zip"),
    "zip64.zip": partial(packed_by, "zip -qX -fz made.zip"),
    "piped.zip": partial(packed_by, "zip -qX -"),
    "a.zip.gz": gzipped(zip_of),
    "a.safetensors.gz": gzipped(safetensors_of),
    "a.nc.gz": gzipped(netcdf_of),
    "a.fits.gz": gzipped(fits_of),
    "a.h5": hdf5_of,
}


def damages(name, data):
    """Gives the kind, the bytes that were hit, and the file. Every other one aims at a header."""
    random = np.random.default_rng(zlib.crc32(name.encode()))
    headers = [0, len(data) - 48, *(found.start() for found in re.finditer(SIGNATURES, data))]
    for number in range(ROUNDS):
        near = min(random.choice(headers) + random.integers(1, 48), len(data) - 1)
        at = int(random.integers(1, len(data)) if number % 2 else near)
        size = int(random.choice([512, 4096]))
        start = at - at % size
        yield "cut", range(at, len(data)), data[:at]
        yield "flip", range(at, at + 1), flipped(data, at, int(random.integers(8)))
        yield "zeros", range(start, start + size), zeroed(data, start, size)


def outcomes(name, data, expected, command="sum"):
    """Gives each damage, whether the run refused it or was right, and the members' sums."""
    for kind, hit, damaged in damages(name, data):
        result = run(command, write(name, damaged), "--per-file", "--json", code=None)
        assert result.code in (0, 1), (kind, hit, result.err)
        found = {row["file"].split("/", 1)[1]: row["sum"] for row in result.lines}
        # Damage that takes the end of a compressed stream with it cannot be told from a cut.
        if kind != "cut" and len(data) - hit.start < 8192 and "truncated" in result.err:
            found = {}
        yield kind, hit, result.code == 1 or found == expected, found


@needs_modules
@pytest.mark.parametrize("name", WITH_CHECKSUMS)
def test_checksums_let_no_wrong_member_count(name):
    data, expected = WITH_CHECKSUMS[name](MEMBERS), sums(MEMBERS)
    whole = run("sum", write(name, data), "--per-file", "--json").lines
    assert [row["sum"] for row in whole] == list(expected.values())
    for kind, hit, is_honest, found in outcomes(name, data, expected):
        assert is_honest and found.items() <= expected.items(), (kind, hit)


@pytest.mark.device
def test_a_compressed_shard_of_photos():
    photos = [write(f"{i}.jpg", encoded(scene(480, 640, i), "JPEG", quality=95)) for i in range(4)]
    expected = {name: pillow_luma(name).sum() for name in photos}
    command = ["tar", "czf", "-", "--mtime=@0", *photos]
    data = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    for kind, hit, is_honest, found in outcomes("a.tgz", data, expected, "stats"):
        assert is_honest and found.items() <= expected.items(), (kind, hit)


def test_a_plain_tar_shows_cuts_and_damaged_headers():
    data, expected = tar_of(MEMBERS), sums(MEMBERS)
    headers = tar_headers(data)
    for kind, hit, is_honest, found in outcomes("a.tar", data, expected):
        if kind == "cut":
            whole = [each.name for each in headers if each.offset_data + each.size <= hit.start]
            assert is_honest and found == {name: expected[name] for name in whole}, hit
        elif any(hit.start < each.offset_data and each.offset < hit.stop for each in headers):
            assert is_honest, (kind, hit)


@needs_modules
def test_fits_shows_all_but_a_flip_in_a_header():
    data, expected = fits_of(MEMBERS), sums(MEMBERS)
    with fits.open(io.BytesIO(data)) as file:
        places = [file.fileinfo(number) for number in range(len(file))]
    headers = [range(place["hdrLoc"], place["datLoc"]) for place in places]
    for kind, hit, is_honest, _ in outcomes("a.fits", data, expected):
        if kind != "flip" or not any(hit.start in header for header in headers):
            assert is_honest, (kind, hit)


@pytest.mark.parametrize(("name", "make"), [("a.safetensors", safetensors_of), ("a.nc", netcdf_of)])
def test_formats_without_checksums_show_cuts(name, make):
    expected = sums(MEMBERS)
    for kind, hit, is_honest, found in outcomes(name, make(MEMBERS), expected):
        assert kind != "cut" or (is_honest and found.items() <= expected.items()), hit


@needs_modules
def test_damage_in_a_global_heap_is_an_error():
    """libhdf5 alone would crash or never end."""
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("x", 5)
        for name in "xabc":
            file.createVariable(name, "i2", "x")[:] = 1
    data = Path("a.nc").read_bytes()
    heap = data.index(b"GCOL")
    # The length of the first object lies 24 bytes into the heap.
    flips = [flipped(data, heap + 24 + byte, 6) for byte in range(8)]
    for damaged in (*flips, zeroed(data, heap + 40, 512)):
        result = run("sum", write("b.nc", damaged), "--per-file", code=1)
        assert "b.nc" in result.err and "global heap" in result.err


@needs_modules
@not_sanitized
def test_a_crash_in_a_library_names_the_file():
    """CFITSIO divides by the size of a tile. A later version may refuse the file instead."""
    tiles = fits.CompImageHDU(np.ones((9, 9), "i2"))
    fits.HDUList([fits.PrimaryHDU(), tiles]).writeto(file := io.BytesIO())
    data, changes = re.subn(rb"(ZTILE2  = +)1 ", rb"\g<1>0 ", file.getvalue())
    result = run("sum", write("a.fits", data), code=None)
    assert changes == 1 and result.code != 0 and result.err.startswith("grayhound: a.fits")
