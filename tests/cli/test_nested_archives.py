"""Archives inside archives, and compressed archives that are read out of order."""

import gzip
import io
from pathlib import Path

import h5py
import numpy as np
import pytest
import safetensors.numpy
from astropy.io import fits

from archive_maker import (
    archive_of,
    arrays,
    bytes_read_by_children,
    flipped,
    sums,
    sums_in,
    tar_of,
    unpacked,
    zstd,
)
from makers import encoded, noise, npy, write
from program import needs_modules, not_sanitized, refused, run, tree

KINDS = ["tar", "tar.gz", "zip", "deflated.zip"]


def files_of(members):
    return {name: npy(values) for name, values in members.items()}


def under(folder, members):
    return {f"{folder}/{name}": value for name, value in members.items()}


def npz(**members):
    np.savez_compressed(file := io.BytesIO(), **members)
    return file.getvalue()


def names(*args):
    return [line["file"] for line in run("info", *args, "--json").lines]


@pytest.mark.parametrize("inner", [*KINDS, "tar.xz"])
@pytest.mark.parametrize("outer", KINDS)
def test_three_levels_of_every_kind(outer, inner):
    top, middle, bottom = (arrays(3, seed=seed) for seed in range(3))
    deepest = archive_of(outer, files_of(bottom))
    held = archive_of(inner, {**files_of(middle), f"d/c.{outer}": deepest})
    name = write(f"a.{outer}", archive_of(outer, {f"b.{inner}": held, **files_of(top)}))
    expected = sums(under(f"b.{inner}", middle | under(f"d/c.{outer}", bottom)) | top)
    assert list(sums_in(name, "-j", 3).items()) == list(expected.items())
    listed = "\n".join(f"{name}/{path}" for path in reversed(expected)).encode()
    found = sums_in("--files-from=-", stdin=listed)
    assert list(found.items()) == list(reversed(expected.items()))
    assert sums_in(f"{name}/b.{inner}/d") == sums(under(f"b.{inner}/d/c.{outer}", bottom))
    assert len(sums_in(f"{name}/b.{inner}")) == 6


@pytest.mark.parametrize("inner", KINDS)
def test_large_archives_in_a_compressed_one(inner):
    members = {f"{i}.npy": np.arange(i, i + size) for i, size in enumerate([9, 700_000, 99])}
    held = archive_of(inner, files_of(members), level=0)
    write("a.tar.zst", zstd(archive_of("tar", {f"{i}.{inner}": held for i in range(2)})))
    expected = sums(under(f"0.{inner}", members) | under(f"1.{inner}", members))
    assert sums_in("a.tar.zst", "-j", 4) == expected


def test_a_fourth_level_is_an_error():
    data = npy(np.ones(3))
    for name in ("x.npy", "d.tar", "c.tar", "b.tar"):
        data = archive_of("tar", {name: data, "y.npy": npy(np.ones(2))})
    result = run("sum", write("a.tar", data), code=1)
    assert result.out == "6\n" and "a.tar/b.tar/c.tar/d.tar: " in result.err
    refused("sum", "a.tar/b.tar/c.tar/d.tar/x.npy", saying="depth of 3")
    assert run("sum", "a.tar", "--select", "b.tar/y.npy").out == "2\n"


@pytest.fixture
def classes():
    """As ImageNet comes, with a label beside each picture."""
    held = {}
    for number in range(3):
        files = {}
        for i in range(2):
            files[f"{i}.JPEG"] = encoded(noise(20 + i, 30, seed=3 * number + i), "JPEG")
            files[f"{i}.npz"] = npz(points=np.ones((4, 5, 3), "u1"))
            files[f"{i}.txt"] = b"%d\n" % number
        held[f"n0{number}.tar"] = files
        for path, data in files.items():
            write(f"folder/n0{number}.tar/{path}", data)
    write("all.tar", archive_of("tar", {name: archive_of("tar", held[name]) for name in held}))
    return held


@pytest.mark.device
def test_a_tar_of_tars_is_a_folder_of_folders(classes):
    ours, folders = (run("hist", name, "--per-file").out for name in ("all.tar", "folder"))
    assert ours == folders.replace("folder/", "all.tar/")
    run("gray", "all.tar", "--select", "*.JPEG", "-o", "out")
    run("gray", "folder", "-o", "expected", "--device", "cpu")
    assert tree("out") == tree("expected") and len(tree("out")) == 3 * 2


def test_select_and_shard(classes):
    every = names("all.tar")
    assert every[:2] == ["all.tar/n00.tar/0.JPEG", "all.tar/n00.tar/0.npz/points.npy"]
    for pattern in ("n01.tar", "n01.tar/*", "*1.tar"):
        assert names("all.tar", "--select", pattern) == every[4:8]
    assert names("all.tar", "--select", "*.npz") == every[1::2]
    assert names("all.tar", "--select", "n02.tar/1.JPEG") == [every[10]]
    assert names("all.tar", "--shard", "1/3") == every[2:4] + every[8:10]
    assert run("sum", "all.tar/n00.tar/0.txt", "--dtype", "u8").out == "58\n"
    whole = sum(archive_of("tar", classes["n00.tar"]))
    assert run("sum", "all.tar/n00.tar", "--raw", "--dtype", "u8").out == f"{whole}\n"
    refused("hist", "all.tar/n00.tar/9.JPEG", saying="no such member")
    refused("hist", "all.tar/n00.tar/0.txt/x", saying="no such member")


@pytest.mark.parametrize("output", ["gray.tar", "gray.zip"])
def test_inner_archives_are_rewritten_and_labels_are_copied(classes, output):
    run("gray", "folder", "-o", "expected")
    grays = tree("expected")

    def converted(name):
        return [(path, grays.get(f"{name}/{path}", data)) for path, data in classes[name].items()]

    deep = archive_of("deflated.zip", {"n02.tar": archive_of("tar", classes["n02.tar"])})
    files = {
        "x/n00.tgz": archive_of("tar.gz", classes["n00.tar"]),
        "read.me": b"text",
        "n01.zip": archive_of("zip", classes["n01.tar"]),
        "deep.zip": deep,
        "empty.tar": archive_of("tar", {}),
    }
    result = run("gray", write("a.tar.gz", archive_of("tar.gz", files)), "-o", output, "-j", 3)
    assert result.err == ""
    written = dict(unpacked(Path(output).read_bytes()))
    assert list(written) == ["x/n00.tar", *list(files)[1:]]
    assert unpacked(written["x/n00.tar"]) == converted("n00.tar")
    assert written["n01.zip"].startswith(b"PK")
    assert unpacked(written["n01.zip"]) == converted("n01.tar")
    assert unpacked(dict(unpacked(written["deep.zip"]))["n02.tar"]) == converted("n02.tar")
    assert (written["read.me"], written["empty.tar"]) == (b"text", files["empty.tar"])

    run("gray", "all.tar/n01.tar", "-o", output)
    assert unpacked(Path(output).read_bytes()) == converted("n01.tar")


def test_what_stops_an_archive_of_archives(classes):
    files = classes["n00.tar"]
    twins = {"a.tar": archive_of("tar", files), "a.tgz": archive_of("tar.gz", {"x.txt": b""})}
    write("twins.tar", archive_of("tar", twins))
    refused("gray", "twins.tar", "-o", "out.tar", code=2, saying="both")
    write("cut.tar", archive_of("tar", {"a.tar": archive_of("tar", files)[:3000]}))
    run("gray", "cut.tar", "-o", "out.tar", "--skip-failed", code=1)
    write("bad.tar", archive_of("tar", {"a.tar": archive_of("tar", files | {"0.JPEG": b"x"})}))
    run("gray", "bad.tar", "-o", "out.tar", code=1)
    assert not list(Path().glob("*out.tar*"))
    run("gray", "bad.tar", "-o", "out.tar", "--skip-failed", code=1)
    kept = unpacked(unpacked(Path("out.tar").read_bytes())[0][1])
    assert [path for path, _ in kept] == ["1.JPEG", "1.npz", "1.txt"]


def test_damage_to_an_inner_archive():
    first, second = arrays(3, seed=1), arrays(2, seed=2)
    good, plain = {"good.tar": tar_of(second)}, tar_of(first)
    others = sums(under("good.tar", second))

    def found(kind, name, data):
        return sums_in(write(f"a.{kind}", archive_of(kind, {name: data, **good})), code=1)

    whole = sums(under("b.tar", dict(list(first.items())[:2])))
    assert found("tar", "b.tar", plain[:17_000]) == whole | others
    assert run("sum", "a.tar/b.tar/1-0.npy").out == f"{whole['b.tar/1-0.npy']}\n"
    packed = gzip.compress(plain)
    assert found("tar", "b.tgz", flipped(packed, len(packed) - 6)) == others
    refused("sum", "a.tar/b.tgz/1-0.npy", saying="checksum")
    assert found("tar.gz", "b.zip", b"no archive\n") == others

    # The checksum of a zip's member covers all that lies in it.
    data = archive_of("zip", {"b.tar": plain, **good})
    assert sums_in(write("a.zip", flipped(data, 2000)), code=1) == others
    refused("sum", "a.zip/b.tar/1-2.npy", saying="checksum")

    cut = archive_of("tar.gz", {**good, "b.tar": plain})[:-9000]
    assert sums_in(write("cut.tgz", cut), code=1) == others
    assert run("sum", "cut.tgz/good.tar/2-0.npy", code=1).out == f"{others['good.tar/2-0.npy']}\n"


@needs_modules
@pytest.mark.parametrize("outer", ["tar", "tar.gz", "deflated.zip"])
def test_science_files_and_tensors_in_an_archive(outer):
    values = np.arange(24, dtype="f4").reshape(4, 6)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("T", data=values, chunks=(2, 3), compression="gzip")
        file["U"] = values + 1
    fits.writeto("b.fits", values + 2)
    safetensors.numpy.save_file({"w": values + 3}, "c.safetensors")
    name = write(f"all.{outer}", archive_of(outer, tree(".")))
    expected = {"a.h5/T": 276, "a.h5/U": 300, "b.fits/0": 324, "c.safetensors/w": 348}
    assert sums_in(name) == expected
    assert "a.h5: holds 2 data members" in run("sum", name, code=1).err
    assert run("sum", name, "--select", "U").out == run("sum", f"{name}/a.h5/U").out == "300\n"


def test_require_finite_looks_inside():
    for values, code in ((np.ones(3), 0), (np.array([np.nan]), 1)):
        write(
            "run/a.tar", archive_of("tar", {"b.zip": archive_of("zip", {"c.npz": npz(w=values)})})
        )
        result = run("sum", "run", "--require-finite", code=code)
        assert ("run/a.tar/b.zip/c.npz/w.npy: not finite" in result.err) == (code == 1)


def passes_over(paths, *args, **options):
    """Returns how often the run has read the files, and its sums."""
    before = bytes_read_by_children()
    found = sums_in(*args, **options)
    read = bytes_read_by_children() - before
    return read / sum(Path(path).stat().st_size for path in paths), found


@not_sanitized
@pytest.mark.parametrize(("count", "size"), [(600, 50_000), (5, 10_000_000)])
def test_threads_share_one_pass_over_a_compressed_tar(count, size):
    members = arrays(count, size)
    write("a.tgz", gzip.compress(tar_of(members), 0))
    passes, found = passes_over(["a.tgz"], "a.tgz", "-j", 8)
    # The listing takes one pass. A thread that the system holds up for long may need another.
    assert found == sums(members) and passes < 4.1


@not_sanitized
@pytest.mark.parametrize("shape", ["one", "many", "nested"])
def test_a_shuffled_list_takes_few_passes(shape):
    parts = [
        arrays(480 if shape == "one" else 40, 70_000, i)
        for i in range(12)[: 1 if shape == "one" else 12]
    ]
    files = {f"{i}.tgz": gzip.compress(tar_of(part), 0) for i, part in enumerate(parts)}
    expected = {
        f"{i}.tgz/{name}": total
        for i, part in enumerate(parts)
        for name, total in sums(part).items()
    }
    if shape == "nested":
        files = {"all.tgz": archive_of("tar.gz", files, level=0)}
        expected = under("all.tgz", expected)
    for name, data in files.items():
        write(f"in/{name}", data)
    order = np.random.default_rng(0).permutation([*expected]).tolist()
    write("list", "".join(f"in/{path}\n" for path in order).encode())
    Path("scratch").mkdir()
    passes, found = passes_over(
        Path("in").iterdir(), "--files-from=list", "-j", 3, env={"TMPDIR": "scratch"}
    )
    assert list(found.items()) == [(path, expected[path]) for path in order]
    assert passes < (12 if shape == "nested" else 6) and not tree("scratch")
    if shape == "one":
        assert sums_in("--files-from=list", env={"TMPDIR": "absent"}) == expected


def test_arrays_beside_pictures_are_labels():
    write(
        "a.tar",
        archive_of("tar", {"0.png": encoded(noise(3, 4), "PNG"), "0.npz": npz(a=np.ones(5))}),
    )
    assert run("stats", "a.tar", "--json").lines[0]["count"] == 12
    assert run("stats", "a.tar", "--select", "*.npz", "--json").lines[0]["count"] == 5
