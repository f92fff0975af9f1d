"""--select and --require-finite never pass without having checked."""

import gzip
import pickle
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import safetensors.numpy
import tifffile

from makers import model_files, noise, npy, save, write
from program import needs_modules, refused, run

FINITE, WITH_NAN = np.ones(3, "f4"), np.array([1, np.nan], "f4")
MEASURES = ["hist", "sum", "stats"]


def test_a_selection_that_matches_nothing_is_an_error():
    np.savez("a.npz", weight=WITH_NAN, bias=FINITE)
    np.savez("b.npz", weight=WITH_NAN)
    write("c.npy", npy(FINITE))
    write("list", b"a.npz\n")
    for inputs in ("a.npz", "a.npz b.npz", "--files-from list", "c.npy", ".", "a.npz/bias.npy"):
        for more in ([], ["--shard", "1/2"], ["--require-finite"]):
            refused("stats", *inputs.split(), "--select", "weights*", *more, saying="weights*")
    refused("sum", "a.npz", "--select", "bias*", "--select", "wieght*", saying="wieght*")
    refused("sum", ".", "--select", "bias*", saying="--containers")
    save("in/a.png", noise(4, 4))
    refused("gray", "in", "--in-place", "--select", "*.npy", saying="no member matches")


def test_a_file_without_a_match_gets_a_note():
    np.savez("a.npz", bias=FINITE)
    np.savez("b.npz", weight=WITH_NAN)
    result = run("sum", "a.npz", "b.npz", write("c.npy", npy(FINITE)), "--select", "bias*")
    assert result.out == "6\n"
    assert "b.npz: no member matches" in result.err and "c.npy: it is no container" in result.err


@pytest.mark.parametrize("command", MEASURES)
@pytest.mark.parametrize("name", ["a.npz", "a.safetensors", "a.npy.gz"])
def test_the_containers_of_a_folder_are_checked(command, name):
    save("run/loss.png", noise(4, 4))
    write("run/log.csv", b"step,loss\n1,nan\n")
    write("run/config.pkl", pickle.dumps({"rate": 0.1}))
    for values, code in ((FINITE, 0), (WITH_NAN, 1)):
        if name == "a.npz":
            np.savez("run/a.npz", weight=values, classes=np.array(["cat"]))
        elif name == "a.safetensors":
            safetensors.numpy.save_file({"weight": values}, f"run/{name}")
        else:
            write(f"run/{name}", gzip.compress(npy(values)))
        # hist takes no loose arrays from a folder, and so cannot pass this one.
        is_left_out = (command, name) == ("hist", "a.npy.gz")
        result = run(command, "run", "--require-finite", code=1 if is_left_out else code)
        assert ("1 NaN" in result.err) == (code == 1 and not is_left_out)


@pytest.mark.parametrize("name", model_files())
def test_numbers_that_cannot_be_read_fail_the_check(name):
    data, kind = model_files()[name]
    write("run/a.npy", npy(FINITE))
    write(f"run/{name}", data)
    result = run("stats", "run", "--require-finite", code=1)
    assert f"run/{name}: " in result.err and kind in result.err


def test_numbers_that_a_command_passes_over_fail_the_check():
    save("arrays/a.png", noise(4, 4))
    write("arrays/b.npy", npy(WITH_NAN))
    assert "b.npy" in run("hist", "arrays", "--require-finite", code=1).err
    write("images/a.npy", npy(FINITE))
    tifffile.imwrite("images/integers.tif", noise(4, 4))
    run("sum", "images", "--require-finite")
    tifffile.imwrite("images/floats.tif", np.full((4, 4), np.nan, "f4"))
    assert "floats.tif" in run("sum", "images", "--require-finite", code=1).err

    np.savez("inner.npz", weight=WITH_NAN)
    for inner in ("inner.npz", write("inner.npy.gz", gzip.compress(npy(WITH_NAN)))):
        with tarfile.open("a.tar", "w") as archive:
            archive.add("images/a.npy")
            archive.add(inner)
        assert inner in run("sum", "a.tar", "--require-finite", code=1).err

    write("store/a.npy", npy(FINITE))
    write("store/x.zarr/.zarray", b"{}")
    write("store/x.zarr/0.0", WITH_NAN.tobytes())
    assert "Zarr" in run("sum", "store", "--require-finite", code=1).err


def test_all_pages_are_checked_and_bands_that_are_not_read_fail_the_check():
    pages = np.zeros((2, 4, 5), "f4")
    pages[1, 0, 0] = np.nan
    tifffile.imwrite("pages.tif", pages, photometric="minisblack")
    assert "1 NaN" in run("hist", "pages.tif", "--require-finite", code=1).err
    tifffile.imwrite("bands.tif", pages, photometric="minisblack", planarconfig=2, extrasamples=[0])
    assert "--channels" in run("stats", "bands.tif", "--require-finite", code=1).err
    assert "1 NaN" in run("stats", "bands.tif", "--require-finite", "--channels", code=1).err


@needs_modules
def test_complex_numbers_in_hdf5_fail_the_check():
    with h5py.File("a.h5", "w") as file:
        file["x"], file["name"] = FINITE, "a run"
    run("sum", "a.h5", "--require-finite")
    with h5py.File("a.h5", "a") as file:
        file["z"] = WITH_NAN.astype(complex)
    assert run("sum", "a.h5").out == "3\n"
    assert "a.h5/z: " in run("sum", "a.h5", "--require-finite", code=1).err


@pytest.mark.parametrize("command", MEASURES)
def test_a_check_of_nothing_fails(command):
    write("empty.npy", npy(np.ones(0)))
    write("a.npy", npy(FINITE))
    for name in "ab":
        Path(name).mkdir()
    for inputs in ("empty.npy", "--files-from -", "a b", "a.npy --shard 1/2"):
        run(command, *inputs.split())
        assert "no values" in run(command, *inputs.split(), "--require-finite", code=1).err


@pytest.mark.parametrize("save_all", [np.savez, np.savez_compressed])
def test_text_beside_the_numbers_is_passed_over(save_all):
    texts = {"classes": np.array(["cat", "dög"]), "ids": np.array([b"a1"]), "title": "a run"}
    save_all("a.npz", x=np.arange(6, dtype="u1"), **texts)
    result = run("sum", "a.npz")
    assert result.out == "15\n" and "3 other files passed over" in result.err
    assert run("hist", "a.npz", "--json").lines[0]["total"] == 6
    assert run("stats", "a.npz", "--percentiles", 100, "--json").lines[0]["p100"] == 5
    for line in ("info", "stats --per-file"):
        assert [r["file"] for r in run(*line.split(), "a.npz", "--json").lines] == ["a.npz/x.npy"]
    write("in/x.npy", npy(FINITE))
    write("in/classes.npy", npy(texts["classes"]))
    assert run("sum", "in").out == "3\n"

    for name in ("a.npz/classes.npy", "in/classes.npy"):
        refused("sum", name, saying="holds text")
    save_all("text.npz", **texts)
    refused("sum", "text.npz", "-q", saying="no input holds numbers")
    save_all("ragged.npz", x=FINITE, rows=np.array([FINITE, WITH_NAN], object))
    assert "--select" in run("sum", "ragged.npz", code=1).err


@pytest.mark.parametrize("protocol", [3, 4], ids=["numpy-1", "numpy-2"])
def test_python_objects_are_passed_over_only_if_all_are_text(protocol):
    def add_objects(items):
        array = np.empty(len(items), object)
        for i, item in enumerate(items):
            array[i] = item
        with open("in/objects.npy", "wb") as file:
            np.lib.format.write_array_header_1_0(
                file, np.lib.format.header_data_from_array_1_0(array)
            )
            pickle.dump(array, file, protocol)

    write("in/x.npy", npy(FINITE))
    names = [f"images/{i}.jpg" for i in range(70_000)]
    for items in (["cat"], ["cat", None, b"dog", "é" * 300], names + names[-2:]):
        add_objects(items)
        assert run("sum", "in", "--require-finite").out == "3\n"
    for stray in (1, 0.5, True, FINITE, [1], ("a", "b", "c", "d"), np.float32(1)):
        add_objects([*names[:2000], stray, 7 if isinstance(stray, tuple) else "cat"])
        assert "pickled" in run("sum", "in", code=1).err
    np.savez_compressed("a.npz", x=FINITE, names=np.array(names, object).reshape(-1, 7))
    assert run("sum", "a.npz").out == "3\n"


@needs_modules
def test_a_link_into_another_hdf5_file_is_not_passed_over():
    with h5py.File("other.h5", "w") as file:
        file["values"] = WITH_NAN
    with h5py.File("a.h5", "w") as file:
        file["own"] = FINITE
        file["alias"] = h5py.SoftLink("/own")
        file["far"] = h5py.ExternalLink("other.h5", "/values")
    messages = run("stats", "a.h5", "--select", "*", "--require-finite", code=1).err
    assert "a.h5/far" in messages and "NaN" in messages and "alias" not in messages
    run("stats", "a.h5/alias", "--require-finite")
