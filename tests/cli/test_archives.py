"""tar, zip and .npz as inputs, and as the output of gray."""

import gzip
import io
import math
import subprocess
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from archive_maker import unpacked
from makers import encoded, noise, npy, write
from program import DEVICE, refused, run, tree

ARCHIVES = ["a.tar", "a.tar.gz", "a.tar.zst", "a.tar.xz", "a.tbz2", "stored.zip", "deflated.zip"]


def make_archive(name, files):
    """By tar itself or by Python's zipfile, in the order of `files`."""
    if name.endswith("zip"):
        with zipfile.ZipFile(name, "w", 8 if "deflated" in name else 0) as archive:
            for path, data in files.items():
                archive.writestr(path, data)
    else:
        for path, data in files.items():
            write(f"packed/{path}", data)
        subprocess.run(["tar", "caf", name, "-C", "packed", *(f"./{p}" for p in files)], check=True)
    return name


@pytest.fixture
def files():
    found = {}
    for i in range(12):
        found[f"{i:04}.cls"] = b"%d\n" % i
        found[f"{i:04}.jpg"] = encoded(noise(30 + i, 40, seed=i), "JPEG")
    found["deep/" + "ü" * 90 + ".png"] = encoded(noise(9, 9), "PNG")
    found["notes.txt"] = b"a long text\n" * 100_000
    for path, data in found.items():
        write(f"folder/{path}", data)
    return {**found, "._0001.jpg": b"what macOS adds"}


@pytest.mark.device
@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_is_a_folder(files, name):
    make_archive(name, files)
    line = ["--per-file", "--channels", "-j", 3]
    ours, folders = run("hist", name, *line, "-v"), run("hist", "folder", *line)
    assert ours.out == folders.out.replace("folder/", f"{name}/")
    assert "13 other files passed over" in ours.err
    assert DEVICE == "cpu" or "the GPU decoded 13 of 13" in ours.err
    run("gray", name, "-o", "out")
    run("gray", "folder", "-o", "expected", "--device", "cpu")
    assert tree("out") == tree("expected")


@pytest.mark.device
@pytest.mark.parametrize("output", ["gray.tar", "gray.zip"])
def test_gray_writes_an_archive_in_the_same_order(files, output):
    run("gray", make_archive("a.tar.gz", files), "-o", output, "-j", 4)
    run("gray", "folder", "-o", "expected", "--device", "cpu")
    grays = tree("expected")
    assert unpacked(Path(output).read_bytes()) == [
        (path, grays.get(path, data)) for path, data in files.items()
    ]
    before = Path(output).read_bytes()
    run("gray", "a.tar.gz", "-o", output, "--device", "cpu", "-j", 1)
    assert Path(output).read_bytes() == before
    run("gray", "a.tar.gz", "-o", output, "--skip-existing", "--format", "png")
    assert Path(output).read_bytes() == before


def test_outputs_that_are_refused(files):
    make_archive("a.tar", files)
    refused("gray", "a.tar", "-o", "a.tar", code=2, saying="would replace the input")
    refused("gray", "a.tar", "-o", "b.tar.gz", code=2, saying="without compression")
    refused("gray", "a.tar", "--in-place", saying="--in-place does not change a container")
    refused("gray", "a.tar/0001.jpg", "--in-place", saying="--in-place does not change")


def test_members_by_path_glob_and_shard(files):
    def names(*args):
        return [line["file"] for line in run("info", *args, "--json").lines]

    Path("in").mkdir()
    make_archive("in/a.zip", files)
    every = names("in/a.zip")
    assert len(every) == 13 and names("in", "--containers") == every
    assert names(*reversed(every)) == every[::-1]
    assert names("in/a.zip/deep") == every[-1:]
    assert names("in/a.zip", "--select", "*.png", "--select", "000[01].*") == [
        *every[:2],
        every[-1],
    ]
    assert [names("in/a.zip", "--shard", f"{i}/2") for i in (0, 1)] == [every[::2], every[1::2]]
    run("gray", "in/a.zip/0001.jpg", "-o", "one.png")
    assert run("sum", "in/a.zip/0001.cls", "--dtype", "u8").out == "59\n"
    refused("hist", "in/a.zip/none.jpg", saying="no such member")
    refused("hist", "in/a.zip", "--select", "none", saying="no member matches")


def test_no_member_leads_outside():
    picture = encoded(noise(4, 4), "PNG")
    with tarfile.open("a.tar", "w") as archive:
        for name in ("../up.png", "a/../../up.png", "/root.png", "twice.png", "twice.png"):
            entry = tarfile.TarInfo(name)
            entry.size = len(picture)
            archive.addfile(entry, io.BytesIO(picture))
        for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE):
            entry = tarfile.TarInfo(f"link{kind.decode()}.png")
            entry.type, entry.linkname = kind, write("secret.png", picture)
            archive.addfile(entry)
    result = run("gray", "a.tar", "-o", "deep/out/", code=1)
    assert result.err.count("leads out of the output folder") == 2
    assert sorted(tree("deep")) == ["out/root.png", "out/twice.png"]
    refused("hist", "a.tar/link2.png", saying="it is a link")


def test_compressed_files_inside_are_passed_over():
    inner = Path(make_archive("inner.zip", {"b.npy": npy(np.ones(5))})).read_bytes()
    files = {"a.npy": npy(np.ones(3)), "in.zip": inner, "c.npy.gz": gzip.compress(npy(np.ones(7)))}
    result = run("sum", make_archive("a.tar", files))
    assert result.out == "8\n" and "1 other file passed over" in result.err


@pytest.mark.device
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(save):
    large = np.random.default_rng(0).normal(size=700_001).round(1)
    save("a.npz", small=np.arange(5, dtype="u1"), large=large)
    assert [line["sum"] for line in run("sum", "a.npz", "--per-file", "--json").lines] == [
        10,
        math.fsum(large),
    ]
    assert run("hist", "a.npz", "--range", "-9:9", "--json").lines[0]["total"] == 700_006
    data = bytearray(Path("a.npz").read_bytes())
    data[len(data) // 2] ^= 1
    result = run("sum", write("a.npz", data), code=1)
    assert result.out == "10\n" and "a.npz/large.npy: " in result.err


def test_large_members_of_a_compressed_tar_are_read_again():
    arrays = {f"{i}.npy": np.random.default_rng(i).integers(0, 99, 600_000) for i in range(4)}
    name = make_archive("a.tar.zst", {path: npy(values) for path, values in arrays.items()})
    rows = run("stats", name, "--per-file", "--percentiles", 50, "--json", "-j", 3).lines
    assert [(row["sum"], row["p50"]) for row in rows] == [
        (a.sum(), np.median(a)) for a in arrays.values()
    ]


def test_files_that_are_no_archives():
    refused("sum", write("a.zip", b"no archive\n"), saying="cut or damaged")
    refused("sum", write("b.tar", b""), saying="empty")
    refused("sum", write("c.tar", b"no archive\n" * 100), saying="cut or damaged")
