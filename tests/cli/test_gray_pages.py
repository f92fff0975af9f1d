"""gray --all-pages, and what makes an array a stack."""

import gzip
import subprocess
import tarfile
from pathlib import Path

import netCDF4
import numpy as np
import tifffile
from PIL import Image

from makers import luma, noise, npy, save, tifffile_bytes, write
from program import PROGRAM, assert_same, environment, gray, refused, run, tree

STACK = np.array([noise(20, 30, 1, "u2", seed) // (16 * seed) for seed in range(1, 6)])
NAMES = [f"a-000{page}.png" for page in range(5)]
PAGES = ["--all-pages", "--format", "png"]


def stack_file(name="in/a.tif"):
    return write(name, tifffile_bytes(STACK, photometric="minisblack"))


def assert_pages(folder, expected=STACK):
    for name, page in zip(NAMES, expected, strict=True):
        np.testing.assert_array_equal(np.asarray(Image.open(f"{folder}/{name}")), page)


def test_each_page_becomes_a_numbered_file():
    stack_file()
    save("in/b.png", noise(4, 4))
    assert "--all-pages" in run("gray", "in", "-o", "first", "--format", "png").err
    planned = run("gray", "in", "-o", "out", *PAGES, "--dry-run", "--json").lines
    assert not Path("out").exists()
    result = run("gray", "in", "-o", "out", *PAGES, "--json")
    outputs = [f"out/{name}" for name in [*NAMES, "b.png"]]
    assert (
        [line["output"] for line in planned] == [line["output"] for line in result.lines] == outputs
    )
    assert {line["status"] for line in planned} == {"planned"}
    assert {(line["status"], line["width"]) for line in result.lines[:5]} == {("written", 30)}
    assert result.err == "" and sorted(tree("out")) == [*NAMES, "b.png"]
    assert_pages("out")
    assert_same(gray("in/a.tif", "--all-pages"), STACK)


def test_the_pages_share_one_range():
    write("a.npy", npy(STACK.astype("i4")))
    expected = np.floor((STACK - STACK.min()) / np.ptp(STACK) * 255 + 0.5)
    run("gray", "a.npy", "-o", "a.png", "--all-pages", "--depth", 8)
    assert_pages(".", expected)
    run("gray", stack_file(), "-o", "out/", *PAGES, "--depth", 8, "--range", "auto")
    assert_pages("out", expected)


def test_files_that_exist():
    run("gray", stack_file(), "-o", "out/", *PAGES)
    Path("out/a-0001.png").unlink()
    write("out/a-0003.png", b"mine")
    refused("gray", "in", "-o", "out", *PAGES, saying="a-0000.png: exists")
    lines = run("gray", "in", "-o", "out", *PAGES, "--skip-existing", "--json").lines
    assert [line["status"] for line in lines] == ["skipped", "written", *["skipped"] * 3]
    assert Path("out/a-0003.png").read_bytes() == b"mine"
    np.testing.assert_array_equal(np.asarray(Image.open("out/a-0001.png")), STACK[1])
    lines = run("gray", "in", "-o", "out", *PAGES, "--skip-existing", "--json").lines
    assert [line["status"] for line in lines] == ["skipped"] * 5
    run("gray", "in", "-o", "out", *PAGES, "--overwrite")
    assert_pages("out")


def test_processes_that_share_an_input_leave_every_page():
    write("a.npy", npy(noise(300 * 8, 9, 1).reshape(300, 8, 9)))
    command = [PROGRAM, "gray", "a.npy", "-o", "out/", *PAGES, "--skip-existing"]
    processes = [subprocess.Popen(command, env=environment()) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert sorted(tree("out")) == [f"a-{page:04}.png" for page in range(300)]


def test_a_numbered_name_collides_like_any_other():
    stack_file()
    save("in/a-0002.png", noise(4, 4))
    refused("gray", "in", "-o", "out", *PAGES, saying="both", code=2)
    refused("gray", "in", "-o", "out.tar", *PAGES, saying="both", code=2)
    stack_file("b-0001.png")
    refused("gray", "b-0001.png", "-o", "b.png", *PAGES, saying="replace the input", code=2)
    refused("gray", "in/a.tif", "-o", "-", *PAGES, saying="several files")


def test_a_bad_checksum_leaves_no_pages():
    packed = bytearray(gzip.compress(npy(noise(9000, 300, 1).reshape(30, 300, 300)), 1))
    packed[-8] ^= 1
    result = run("gray", write("a.npy.gz", packed), "-o", "a.png", "--all-pages", code=1)
    assert "a.npy.gz" in result.err and list(tree(".")) == ["a.npy.gz"]


def test_an_archive_gets_every_page():
    big = noise(4000, 500, 1).reshape(5, 800, 500)
    write("in/a.tif", tifffile_bytes(big, photometric="minisblack"))
    write("in/a.txt", b"label")
    lines = run("gray", "in", "-o", "out.tar", *PAGES, "--json").lines
    assert [line["output"] for line in lines] == [f"out.tar/{name}" for name in [*NAMES, "a.txt"]]
    with tarfile.open("out.tar") as archive:
        assert archive.getnames() == [*NAMES, "a.txt"]
        for name, page in zip(NAMES, big, strict=True):
            assert_same(np.asarray(Image.open(archive.extractfile(name))), page)


def test_frames_from_a_pipe():
    frames = noise(100, 30).reshape(5, 20, 30, 3)
    expected = np.array([luma(frame) for frame in frames])
    for output in ("a.png", "a.tif"):
        run("gray", "-", "--size", "30x20", "-o", output, "--all-pages", stdin=frames.tobytes())
    assert_pages(".", expected)
    assert_same(tifffile.imread("a.tif"), expected)


def test_the_names_of_dimensions_tell_a_stack_from_colours():
    planes = noise(3, 48, 1).reshape(3, 6, 8)
    with netCDF4.Dataset("a.nc", "w") as file:
        for name, size in {"time": 3, "rgb": 3, "band": 3, "lat": 6, "x": 8, "lon": 3}.items():
            file.createDimension(name, size)
        for first in ("time", "rgb", "band"):
            file.createVariable(f"by_{first}", "u1", (first, "lat", "x"))[:] = planes
        file.createVariable("narrow", "u1", ("time", "lat", "lon"))[:] = planes[..., :3]
    assert_same(gray("a.nc/by_time"), planes)
    assert_same(gray("a.nc/narrow"), planes[..., :3])
    assert_same(gray("a.nc/by_rgb"), luma(planes.transpose(1, 2, 0)))
    refused("gray", "a.nc/by_band", "-o", "a.npy", saying="--layout chw")
    assert_same(gray("a.nc/by_band", "--all-pages"), planes)
