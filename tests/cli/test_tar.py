"""What unpacking a tar would give, and what may lie between its members."""

import bz2
import gzip
import lzma
import os
import subprocess
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest

from archive_maker import (
    arrays,
    bytes_read_by_children,
    flipped,
    packed_by,
    sums,
    sums_in,
    tar_headers,
    tar_of,
    zeroed,
    zip_of,
)
from makers import npy, write
from program import needs_modules, not_sanitized, refused, run

FIRST, SECOND = arrays(4), arrays(3, seed=1)
JUNK = np.random.default_rng(0).bytes(30_000)
plain_and_compressed = pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])


def without_end_marker(data):
    last = tar_headers(data)[-1]
    return data[: last.offset_data + last.size + -last.size % 512]


@plain_and_compressed
@pytest.mark.parametrize("kind", ["gnu", "pax", "v7"])
def test_hard_links_count(name, kind):
    for path, values in FIRST.items():
        os.link(write(f"set/{path}", npy(values)), f"set/link-{path}")
    subprocess.run(["tar", "caf", name, f"--format={kind}", "./set"], check=True)
    assert sum(header.islnk() for header in tar_headers(Path(name).read_bytes())) == len(FIRST)
    assert sums_in(name, "-j", 3) == {
        f"set/{prefix}{path}": total
        for path, total in sums(FIRST).items()
        for prefix in ("", "link-")
    }


def test_a_hard_link_gets_what_its_target_held_then():
    ones = np.ones(5, "u1")
    write("a.tar", tar_of({"a.npy": ones, "b.npy": "a.npy"}) + tar_of({"a.npy": 2 * ones}))
    assert sums_in("a.tar") == {"a.npy": 10, "b.npy": 5}
    refused("sum", write("b.tar", tar_of({"b.npy": "a.npy"})), saying="hard link to a.npy")


def test_links_in_any_order_take_one_pass_over_a_compressed_tar():
    members = arrays(400, 20_000)
    links = {
        f"links/{name}": str(name) for name in np.random.default_rng(0).permutation([*members])
    }
    data = gzip.compress(tar_of(members | links), 0)
    before = bytes_read_by_children()
    found = sums_in(write("a.tgz", data) + "/links", "-j", 3)
    assert len(data) < bytes_read_by_children() - before < 3 * len(data)
    assert found == {f"links/{name}": total for name, total in sums(members).items()}


@not_sanitized
def test_links_to_more_than_is_held_at_once():
    sizes = {"a.u8": 130 << 20, "b.u8": 132 << 20, "c.u8": 134 << 20, "large.u8": 257 << 20}
    os.mkdir("links")
    for name, size in sizes.items():
        with open(name, "wb") as file:
            os.pwrite(file.fileno(), bytes([size >> 21]), size - 1)
        os.link(name, f"links/{name}")
    links = [f"links/{name}" for name in reversed(sizes)]
    subprocess.run(["tar", "caf", "a.tar.zst", *sizes, *links], check=True)
    expected = {f"links/{name}": size >> 21 for name, size in sizes.items()}
    assert sums_in("a.tar.zst/links", "-j", 3) == expected


def test_links_count_before_a_wrong_checksum():
    good = gzip.compress(tar_of(FIRST | {"first.npy": "0-1.npy"}))
    bad = gzip.compress(tar_of(SECOND | {"second.npy": "1-2.npy"}))
    found = sums_in(write("a.tgz", good + flipped(bad, len(bad) - 6)), code=1)
    assert found == sums(FIRST | {"first.npy": FIRST["0-1.npy"]})


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress, bz2.compress])
def test_tars_joined_by_cat(pack):
    parts = [tar_of({}), tar_of(FIRST), tar_of({}), packed_by("tar -b1 -c", SECOND), tar_of({})]
    assert sums_in(write("a.tar", b"".join(map(pack, parts)))) == sums(FIRST | SECOND)


@pytest.mark.parametrize("spare", [b"\n", bytes(777), JUNK[:512], JUNK, JUNK[:700] + bytes(1348)])
def test_spare_bytes_after_the_last_member_are_harmless(spare):
    data = tar_of(FIRST)
    for start in (data, without_end_marker(data) + bytes(1024)):
        assert sums_in(write("a.tar", start + spare)) == sums(FIRST)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "between", [bytes(512), bytes(1100), JUNK[:3], JUNK[:512], bytes(1024) + JUNK[:4096]], ids=len
)
def test_other_bytes_before_a_member_are_an_error(pack, between):
    data = without_end_marker(tar_of(FIRST)) + between + tar_of(SECOND)
    assert sums_in(write("a.tar", pack(data)), code=1) == sums(FIRST)


@pytest.mark.parametrize(
    "other", [gzip.compress(tar_of(SECOND)), zip_of(SECOND)], ids=["gz", "zip"]
)
def test_an_archive_of_another_kind_is_no_spare_bytes(other):
    assert sums_in(write("a.tar", tar_of(FIRST) + other), code=1) == sums(FIRST)


@pytest.mark.parametrize("lost", range(3))
def test_a_lost_header_is_an_error(lost):
    members = arrays(3, 20_000)
    data = tar_of(members)
    at = tar_headers(data)[lost].offset
    junk = data[:at] + JUNK[:512] + data[at + 512 :]
    for damaged in (zeroed(data, at), zeroed(data, at, 4096), flipped(data, at + 2), junk):
        assert list(sums_in(write("a.tar", damaged), code=1)) == list(members)[:lost]


@pytest.mark.parametrize("block", range(3))
def test_a_lost_block_of_a_long_header_is_an_error(block):
    data = tar_of({"a.npy": np.ones(3), "b" * 200 + ".npy": np.ones(4)}, format=tarfile.PAX_FORMAT)
    write("a.tar", zeroed(data, tar_headers(data)[1].offset + 512 * block))
    assert sums_in("a.tar", code=1) == {"a.npy": 3}


def test_the_whole_members_before_a_cut_count():
    data = tar_of(FIRST)
    header = tar_headers(data)[1]
    end = header.offset_data + header.size
    for cut, whole in [(header.offset, 1), (header.offset + 99, 1), (end - 1, 1), (end, 2)]:
        expected = dict(list(sums(FIRST).items())[:whole])
        assert sums_in(write("a.tar", data[:cut]), code=1) == expected
        assert sums_in("a.tar/0-0.npy") == {"0-0.npy": expected["0-0.npy"]}
        # A stored deflate block follows 15 bytes of headers.
        assert sums_in(write("a.tgz", gzip.compress(data, 0)[: 15 + cut]), code=1) == expected
        assert sums_in("a.tgz/0-0.npy", code=1) == {"0-0.npy": expected["0-0.npy"]}


def test_nothing_counts_that_a_wrong_checksum_covers():
    good, bad = gzip.compress(tar_of(FIRST)), flipped(gzip.compress(tar_of(SECOND), 0), 2000)
    write("a.tgz", bad)
    for name in ("a.tgz", "a.tgz/1-0.npy", "a.tgz/1-2.npy"):
        refused("sum", name, saying="the checksum is wrong")
    refused("sum", write("b.tgz", flipped(good, len(good) - 6)) + "/0-0.npy", saying="checksum")
    assert sums_in(write("c.tgz", good + bad), code=1) == sums(FIRST)
    refused("sum", "c.tgz/1-1.npy", saying="the checksum is wrong")


@plain_and_compressed
@pytest.mark.parametrize("kind", ["gnu", "pax --sparse-version=0.1", "pax --sparse-version=1.0"])
def test_sparse_members(name, kind):
    values = np.zeros(16 << 20, "u1")
    # The stored parts are more than a compressed tar's reader holds in memory.
    parts = [slice(at, at + 70_000) for at in range(100_000, 15 << 20, 200_000)]
    with open("holes.u8", "wb") as file, open("void.u8", "wb") as void:
        for number, part in enumerate(parts):
            values[part] = 1 + number
            os.pwrite(file.fileno(), values[part], part.start)
        file.truncate(values.size)
        void.truncate(1 << 20)
    files = ["holes.u8", "void.u8", write("last.u8", b"\1\2")]
    subprocess.run(["tar", "Scaf", name, *f"--format={kind}".split(), *files], check=True)
    assert [header.issparse() for header in tar_headers(Path(name).read_bytes())] == [
        True,
        True,
        False,
    ]
    assert sums_in(name) == {"holes.u8": values.sum(), "void.u8": 0, "last.u8": 3}
    window = ["--offset", 8_111_111, "--count", 99_999]
    assert sums_in(f"{name}/holes.u8", *window) == {"holes.u8": values[8_111_111:][:99_999].sum()}


@needs_modules
def test_a_tar_is_not_taken_for_its_first_member():
    with h5py.File("a.h5", "w") as file:
        file["x"] = np.ones(7)
    subprocess.run(["tar", "cf", "a.tar", "a.h5", write("b.npy", npy(np.ones(3)))], check=True)
    assert Path("a.tar").read_bytes()[512:516] == b"\x89HDF"
    assert run("sum", "a.tar/b.npy").out == "3\n"
