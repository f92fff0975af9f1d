"""The archives that gray writes are whole or absent, and keep samples and labels intact."""

import io
import os
import subprocess
import tarfile
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from makers import counts, encoded, luma, noise, npy, write
from program import PROGRAM, assert_same, environment, fault, refused, run, tree

OUTPUTS = ["g.tar", "g.zip"]
KEY_POINTS = npy(np.random.default_rng(0).normal(0, 100, (5, 17, 3)).astype("f4"))


def picture(seed=0):
    return encoded(noise(120, 160, seed=seed), "PNG")


def shard(count=6):
    """Labels stand on both sides of each image."""
    files = {}
    for i in range(count):
        files |= {f"{i:03}.cls": b"%d" % i, f"{i:03}.png": picture(i), f"{i:03}.txt": b"a cat\n"}
    return files


def pack(name, files):
    with tarfile.open(name, "w:gz" if name.endswith("gz") else "w") as archive:
        for path, data in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return name


def unpack(name):
    if name.endswith("tar"):
        with tarfile.open(name) as archive:
            return {entry.name: archive.extractfile(entry).read() for entry in archive}
    with zipfile.ZipFile(name) as archive:
        return {path: archive.read(path) for path in archive.namelist()}


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def assert_gray_version(name, files):
    found = unpack(name)
    assert list(found) == list(files)
    for path, data in files.items():
        if path.endswith("png"):
            assert_same(pixels(found[path]), luma(pixels(data)))
        else:
            assert found[path] == data


@pytest.mark.parametrize("flags", [[], ["--skip-failed"], ["--shard", "0/2"], ["--shard", "1/2"]])
@pytest.mark.parametrize("source", ["in.tar", "in.tar.gz"])
def test_a_cut_source_gives_no_archive(source, flags):
    whole = Path(pack(source, shard())).read_bytes()
    write(source, whole[: len(whole) * 2 // 3])
    line = ["gray", source, "-o", "g.tar", "--skip-existing", *flags]
    assert "g.tar: not written" in run(*line, code=1).err
    assert list(tree(".")) == [source]
    write(source, whole)
    run(*line)
    assert len(unpack("g.tar")) == (9 if "--shard" in flags else 18)


def test_a_missing_source_gives_no_archive():
    pack("a.tar", shard(2))
    for missing in ("b.tar", "folder"):
        run("gray", "a.tar", missing, "-o", "g.tar", "--skip-failed", code=1)
        assert not Path("g.tar").exists()


@pytest.mark.device
@pytest.mark.parametrize("output", OUTPUTS)
def test_a_failed_image_stops_the_archive_or_takes_its_labels_along(output):
    files = shard() | {"005.seg.png": picture(9)}
    for name in ("002.png", "005.seg.png"):
        files[name] = files[name][:9000]
    line = ["gray", pack("in.tar", files), "-o", write(output, b"old"), "--json", "--hist", "h.csv"]
    result = run(*line, code=1)
    assert {record["status"] for record in result.lines} == {"failed", "skipped"}
    assert "--skip-failed" in result.err and "002.png" in result.err and "005.seg" in result.err
    assert Path(output).read_bytes() == b"old" and not Path("h.csv").exists()

    result = run(*line, "--skip-failed", "-j", 3, code=1)
    good = {name: data for name, data in files.items() if name[:3] not in ("002", "005")}
    assert_gray_version(output, good)
    assert [r["output"] for r in result.lines if r["status"] in ("written", "copied")] == [
        f"{output}/{name}" for name in good
    ]
    expected = sum(counts(luma(pixels(good[name]))) for name in good if name.endswith("png"))
    assert_same(np.loadtxt("h.csv", np.uint64, delimiter=",", skiprows=1)[:, 1], expected)


def test_an_archive_of_nothing_but_failures_is_not_written():
    pack("in.tar", {"0.cls": b"1", "0.png": b"broken"})
    run("gray", "in.tar", "-o", "g.tar", "--skip-failed", code=1)
    assert not Path("g.tar").exists()


@pytest.mark.parametrize("size", [100, 3_000_000])
def test_a_damaged_label_is_not_copied(size):
    with zipfile.ZipFile("in.zip", "w") as archive:
        for name, data in {"0.png": picture(), "0.txt": b"x" * size, "1.png": picture(1)}.items():
            archive.writestr(name, data)
    write("in.zip", Path("in.zip").read_bytes().replace(b"x" * 50, b"y" * 50, 1))
    run("gray", "in.zip", "-o", "g.tar", code=1)
    assert not Path("g.tar").exists()
    run("gray", "in.zip", "-o", "g.tar", "--skip-failed", code=1)
    assert list(unpack("g.tar")) == ["1.png"]


@pytest.mark.parametrize("first_fails", [False, True])
@pytest.mark.parametrize("system", ["", "no-tmpfile"], ids=["local", "nfs"])
def test_overlapping_runs_leave_the_whole_archive(system, first_fails):
    """The first run stands still at a pipe among its inputs while the second begins."""
    head, tail = shard(3), {f"1{name}": data for name, data in shard(3).items()}
    line = [PROGRAM, "gray", pack("a.tar", head), "slow.png", pack("b.tar", tail), "-o", "g.tar"]
    line += ["--skip-existing", "-j", "1"]
    options = {"env": environment(**fault(system)), "stderr": subprocess.PIPE}
    os.mkfifo("slow.png")
    with subprocess.Popen(line, **options) as first, open("slow.png", "wb") as pipe:
        os.remove("slow.png")
        write("slow.png", picture(7))
        with subprocess.Popen(line, **options) as second:
            # The second run either says that it waits, or ends without a word.
            said = second.stderr.readline()
            pipe.write(picture(7)[: 9000 if first_fails else None])
            pipe.close()
            # Closing a run's standard error before it has ended would kill it.
            first.communicate()
            second.communicate()
    assert (first.returncode, second.returncode) == (int(first_fails), 0)
    assert b"waiting" in said or not system
    assert_gray_version("g.tar", head | {"slow.png": picture(7)} | tail)
    assert sorted(tree(".")) == ["a.tar", "b.tar", "g.tar", "slow.png"]


SAMPLES = [
    ["a/0.cls", "a/0.png", "a/0.seg.png"],
    ["a/1.png", "a/1.0.txt", "a/1.1.txt"],
    ["b/1.png"],
    ["cat.0.cls", "cat.0.png"],
    ["cat.1.png", "cat.1.seg.png", "cat.1.txt"],
    ["cat.10.png"],
    ["cat.cls", "cat.png"],
    ["v1.2/x.png", "v1.2/x.txt"],
    ["v1.2/y.png"],
]


def test_shards_count_samples():
    small = encoded(noise(4, 4), "PNG")
    files = {name: small if name.endswith("png") else b"1" for s in SAMPLES for name in s}
    pack("in.tar", files)
    for name, data in files.items():
        write(f"in/{name}", data)
    for i in range(4):
        expected = [name for sample in SAMPLES[i::4] for name in sample]
        run("gray", "in.tar", "-o", "g.tar", "--shard", f"{i}/4")
        assert list(unpack("g.tar")) == expected
        run("gray", "in", "-o", "g.zip", "--shard", f"{i}/4")
        assert sorted(unpack("g.zip")) == sorted(expected)
        records = run("info", "in.tar", "--shard", f"{i}/4", "--json").lines
        assert [r["file"] for r in records] == [f"in.tar/{n}" for n in expected if "png" in n]
    for output in OUTPUTS:
        run("gray", "in.tar", "-o", output, "--shard", "9/10")
        assert unpack(output) == {}


def test_the_arrays_of_an_npz_file_are_no_sample():
    np.savez("a.npz", **{"model.bias": np.ones(1), "model.weight": np.ones(2)})
    assert [run("sum", "a.npz", "--shard", f"{i}/2").out for i in (0, 1)] == ["1\n", "2\n"]


@pytest.mark.device
@pytest.mark.parametrize("output", OUTPUTS)
def test_a_folder_goes_into_an_archive_with_its_labels(output):
    np.savez(labels := io.BytesIO(), points=np.ones((5, 17, 3)))
    files = shard(2) | {"big.txt": b"word\n" * 500_000, "deep/a.png": picture(5), "empty": b""}
    files |= {"labels.npz": labels.getvalue(), "points.npy": KEY_POINTS}
    for name, data in files.items():
        write(f"in/{name}", data)
    run("gray", "in", "-o", output, "--containers")
    assert_gray_version(output, files)
    for _ in range(2):
        run("gray", "in", "-o", f"in/{output}")
        assert_gray_version(f"in/{output}", files)
    run("gray", "in/deep/a.png", "in/000.png", "-o", output)
    assert_gray_version(output, {"a.png": files["deep/a.png"], "000.png": files["000.png"]})


def test_folders_that_make_no_archive():
    write("in/a.png", picture())
    write("labels/a.txt", b"a cat\n")
    run("gray", "in", "-o", "folder.tar/")
    assert list(tree("folder.tar")) == ["a.png"]
    refused("gray", "in", "-o", "g.npz", code=2, saying="--format npy")
    assert "holds no images" in run("gray", "labels", "-o", "g.tar", code=1).err
    run("gray", "in", "-o", "g.tar", "--dry-run")
    assert not Path("g.tar").exists()


def test_pictures_that_are_only_copied_get_a_note():
    pack("in.tar", {"0.png": picture(), "0.cr2": b"II*\0", "1.png.gz": b"x"})
    assert "2 files, such as in.tar/0.cr2" in run("gray", "in.tar", "-o", "g.tar").err


def test_an_array_that_was_only_found_is_a_label():
    frame = noise(8, 9)
    files = {"0.png": picture(), "0.points.npy": KEY_POINTS, "0.frame.npy": npy(frame)}
    files["0.names.npy"] = npy(np.array(["cat", "dog"]))
    assert "--select" in run("gray", pack("in.tar", files), "-o", "g.tar").err
    assert_gray_version("g.tar", files)
    for line in ("in.tar/0.frame.npy", "in.tar --select *frame*", "in.tar --layout hwc"):
        run("gray", *line.split(), "-o", "g.tar")
        assert_same(np.load(io.BytesIO(unpack("g.tar")["0.frame.npy"])), luma(frame))
    assert unpack("g.tar")["0.names.npy"] == files["0.names.npy"]
    run("gray", "in.tar", "-o", "out/")
    assert_same(np.load("out/0.frame.npy"), luma(frame))


def test_a_container_of_arrays_is_not_passed_off_as_converted():
    np.savez("a.npz", frame=noise(8, 9))
    with h5py.File("a.h5", "w") as file:
        file["frame"] = noise(8, 9)
    for name in ("a.npz", "a.h5"):
        run("gray", name, "-o", "g.npz", code=1)
        assert not Path("g.npz").exists()
    run("gray", "a.npz", "-o", "g.npz", "--pixel", "rgb")
    assert_same(np.load("g.npz")["frame"], luma(noise(8, 9)))


@pytest.mark.parametrize(
    "line",
    ["in/frame.npy", "in --select frame.npy", "in/frames --layout hwc", "in/frames --pixel rgb"],
)
def test_in_place_changes_only_the_arrays_that_are_said_to_be_images(line):
    frame = noise(8, 9)
    arrays = {"points.npy": KEY_POINTS, "nameless": KEY_POINTS}
    arrays |= {"frame.npy": npy(frame), "frames/a.npy": npy(frame)}
    for name, data in (arrays | {"a.png": picture()}).items():
        write(f"in/{name}", data)
    run("gray", "in", "--in-place")
    assert Image.open("in/a.png").mode == "L" and arrays.items() <= tree("in").items()
    run("gray", *line.split(), "--in-place")
    changed = "frames/a.npy" if "frames" in line else "frame.npy"
    assert_same(np.load(f"in/{changed}"), luma(frame))
    del arrays[changed]
    assert arrays.items() <= tree("in").items()


def test_a_selection_spares_the_files_that_it_does_not_match():
    for name in ("a.png", "b.png"):
        write(f"in/{name}", picture())
    run("gray", "in", "-o", "g.tar", "--select", "a.*")
    assert list(unpack("g.tar")) == ["a.png"]
    run("gray", "in", "--in-place", "--select", "a.*")
    assert Image.open("in/a.png").mode == "L" and tree("in")["b.png"] == picture()
    source = pack("in.tar", shard(2))
    assert "are left out" in run("gray", source, "-o", "h.tar", "--select", "*.png").err


def test_a_list_of_labels_is_copied_beside_arrays_that_are_images():
    frame = noise(8, 9)
    np.savez("a.npz", frame=frame, labels=np.arange(5))
    run("gray", "a.npz", "-o", "g.npz", "--layout", "hwc")
    assert_same(np.load("g.npz")["frame"], luma(frame))
    assert_same(np.load("g.npz")["labels"], np.arange(5))


def test_a_label_that_is_a_link_to_nothing_fails_its_sample():
    for name in ("a.png", "b.png"):
        write(f"in/{name}", picture())
    os.symlink("never-fetched", "in/a.cls")
    assert "in/a.cls" in run("gray", "in", "-o", "g.tar", code=1).err
    assert not Path("g.tar").exists()
    run("gray", "in", "-o", "g.tar", "--skip-failed", code=1)
    assert list(unpack("g.tar")) == ["b.png"]
