"""zip archives as the usual tools write them, and ours as those tools read them."""

import io
import os
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

from archive_maker import arrays, flipped, packed_by, sums, sums_in, zip_of, zstd
from makers import encoded, noise, npy, write
from program import not_sanitized, refused, run

MEMBERS = arrays(4)
PICTURE = encoded(noise(4, 4), "PNG")


def zip_without_zip64(name, members):
    """As macOS writes it, with counts and offsets that wrap. A number stands for a hole."""
    directory = []
    with open(name, "wb") as file:
        for path, data in members.items():
            size, crc = (data, 0) if isinstance(data, int) else (len(data), zlib.crc32(data))
            fields = struct.pack("<5H3I2H", 20, 0, 0, 0, 33, crc, size, size, len(path), 0)
            place = struct.pack("<10xI", file.tell() % 2**32)
            directory.append(b"PK\1\2\x14\0" + fields + place + path.encode())
            file.write(b"PK\3\4" + fields + path.encode())
            if isinstance(data, int):
                file.seek(data, os.SEEK_CUR)
            else:
                file.write(data)
        count, start = len(directory) % 2**16, file.tell() % 2**32
        size = file.write(b"".join(directory))
        file.write(b"PK\5\6" + struct.pack("<4x2H2I2x", count, count, size, start))
    return name


def zip_of_packed(packed, method, data):
    """For a method that zipfile lacks. Only the directory tells of it."""
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.u8", packed)
        entry = archive.getinfo("a.u8")
        entry.compress_type, entry.CRC, entry.file_size = method, zlib.crc32(data), len(data)


class SparseFile(io.FileIO):
    """Leaves a hole where it is given many zeros."""

    ZEROS = bytes(1 << 24)

    def write(self, data):
        if data is not self.ZEROS:
            return super().write(data)
        self.seek(len(data), os.SEEK_CUR)
        return len(data)


@pytest.mark.parametrize(
    ("command", "method"),
    [
        ("zip -q -", 8),
        ("zip -q -fz made.zip", 8),
        ("zip -q -Z bzip2 made.zip", 12),
        ("7z a -mm=Deflate64 made.zip", 9),
        ("7z a -mm=LZMA made.zip", 14),
        ("7z a -mm=LZMA:eos=off made.zip", 14),
        ("7z a -mm=XZ made.zip", 95),
    ],
)
def test_each_method(command, method):
    far = np.random.default_rng(0).integers(0, 256, 50_000, "u1")
    members = {
        **arrays(2, 150_000),
        "far.npy": np.tile(far, 3),
        "stored.npy": np.r_[np.random.default_rng(1).integers(0, 256, 200_000, "u1"), far // 64],
        "short.npy": np.ones(2, "u1"),
        "runs.npy": np.arange(9, dtype="u1").repeat(70_000),
    }
    write("a.zip", packed_by(command, members))
    assert zipfile.ZipFile("a.zip").getinfo("far.npy").compress_type == method
    assert sums_in("a.zip") == sums(members)


def test_a_long_match_of_deflate64():
    """7-Zip writes none. This fixed block has a literal 7, and a match of 60,003 bytes."""
    bits = "110" + "00110111" + "11000101" + f"{60_000:016b}"[::-1] + "00000" + "0000000"
    packed, data = int(bits[::-1], 2).to_bytes(6, "little"), b"\7" * 60_004
    zip_of_packed(packed, 9, data)
    assert sums_in("a.zip") == {"a.u8": sum(data)}


def test_a_member_in_zstd():
    data = MEMBERS["0-0.npy"].tobytes()
    zip_of_packed(zstd(data), 93, data)
    assert sums_in("a.zip") == {"a.u8": sum(data)}


def test_methods_that_are_refused():
    for options, cause in [("-mm=PPMd", "method 98"), ("-psecret", "encrypted")]:
        write("a.zip", packed_by(f"7z a {options} made.zip", arrays(1)))
        refused("sum", "a.zip", saying=cause)
    write("a.zip", packed_by("zip -q -s 64k made.zip", arrays(2, 70_000)))
    refused("sum", "a.zip", saying="split zip archive")


@pytest.mark.parametrize("command", ["zip -q made.zip", "zip -q -fz made.zip"])
def test_bytes_around_the_archive(command):
    data = packed_by(command, MEMBERS)
    assert sums_in(write("a.zip", b"#!/bin/sh\n" * 99 + data + b"spare")) == sums(MEMBERS)


def test_a_zip_is_not_taken_for_the_last_one_in_it():
    first, inner = zip_of(MEMBERS), zip_of(arrays(2, seed=1))
    assert sums_in(write("joined.zip", first + inner), code=1) == sums(MEMBERS)
    with zipfile.ZipFile(file := io.BytesIO(first), "a") as archive:
        archive.writestr("inner.zip", inner)
    data = file.getvalue()
    write("cut.zip", data[: data.index(inner) + len(inner)])
    held = {f"inner.zip/{name}": values for name, values in arrays(2, seed=1).items()}
    assert sums_in("cut.zip", code=1) == sums(MEMBERS | held)


@pytest.mark.parametrize("command", ["zip -q made.zip", "zip -q -fz made.zip", "zip -q -"])
def test_the_whole_members_before_a_cut_count(command):
    data = packed_by(command, MEMBERS)
    third = zipfile.ZipFile(io.BytesIO(data)).infolist()[2].header_offset
    for cut, whole in [(third - 1, 1), (third, 2), (third + 33, 2), (len(data) - 1, 4)]:
        assert sums_in(write("a.zip", data[:cut]), code=1) == dict([*sums(MEMBERS).items()][:whole])


def test_a_local_name_must_be_the_directorys():
    data = zip_of(MEMBERS)
    others = {name: total for name, total in sums(MEMBERS).items() if name != "0-1.npy"}
    for at in (data.index(b"0-1.npy"), data.rindex(b"0-1.npy")):
        # With the wrong extension, it would merely be passed over.
        assert sums_in(write("a.zip", flipped(data, at + 6)), code=1) == others


def test_a_part_of_a_member_is_checked_too():
    write("a.zip", flipped(zip_of(MEMBERS), 200))
    refused("sum", "a.zip/0-0.npy", "--count", 99, saying="checksum")


@not_sanitized
def test_more_than_65535_members():
    members = {f"{i}.u8": bytes([i % 251]) for i in range(70_000)} | {"a.png": PICTURE}
    total = f"{sum(i % 251 for i in range(70_000))}\n"
    assert run("sum", zip_without_zip64("wrapped.zip", members)).out == total
    run("gray", "wrapped.zip", "-o", "ours.zip")
    subprocess.run(["unzip", "-tqq", "ours.zip"], check=True)
    assert zipfile.ZipFile("ours.zip").namelist() == list(members)
    assert run("sum", "ours.zip").out == total


def test_offsets_that_wrap():
    members = {}
    for name, values in MEMBERS.items():
        members |= {name: npy(values), f"{name}.hole": 3 << 30}
    assert sums_in(zip_without_zip64("a.zip", members)) == sums(MEMBERS)


@not_sanitized
def test_an_npz_past_4_gib_is_read_and_written():
    last = np.arange(99, dtype="i8")
    count = (257 << 24) // 8 + last.size
    with SparseFile("a.npz", "w") as file, zipfile.ZipFile(file, "w") as archive:
        with archive.open("large.npy", "w", force_zip64=True) as member:
            header = {"descr": "<i8", "fortran_order": False, "shape": (count,)}
            np.lib.format.write_array_header_1_0(member, header)
            for piece in [*[file.ZEROS] * 257, last.tobytes()]:
                member.write(piece)
        archive.writestr("small.npy", npy(np.ones(3)))
        archive.writestr("a.png", PICTURE)
    try:
        assert sums_in("a.npz") == {"large.npy": last.sum(), "small.npy": 3}
        run("gray", "a.npz", "-o", "ours.zip")
        with zipfile.ZipFile("a.npz") as source, zipfile.ZipFile("ours.zip") as ours:
            assert ours.testzip() is None
            assert ours.getinfo("large.npy").CRC == source.getinfo("large.npy").CRC
        # unzip would take half a minute for the large member.
        subprocess.run(["unzip", "-tqq", "ours.zip", "small.npy", "a.png"], check=True)
        assert run("hist", "ours.zip").out == run("hist", "a.npz").out
    finally:
        Path("ours.zip").unlink(missing_ok=True)


def test_our_members_keep_their_names_and_times():
    files = {"empty.txt": b"", "größe.txt": b"long" * 200_000, "a.png": PICTURE}
    with zipfile.ZipFile("a.zip", "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name, (2021, 12, 31, 23, 59, 58)), data)
    run("gray", "a.zip", "-o", "ours.zip")
    subprocess.run(["unzip", "-tqq", "ours.zip"], check=True)
    with zipfile.ZipFile("ours.zip") as ours:
        assert ours.namelist() == list(files) and ours.read("größe.txt") == files["größe.txt"]
        assert {entry.date_time for entry in ours.infolist()} == {(2021, 12, 31, 23, 59, 58)}
