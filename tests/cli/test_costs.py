"""Memory and address space stay within what a scheduler grants, and the results stay the same."""

import os
import struct
import subprocess
import zlib
from pathlib import Path

import cv2
import netCDF4
import numpy as np
import pytest
import tifffile
from PIL import Image

from makers import chunk, counts, luma, noise, npy, pillow_luma, save, write
from program import PROGRAM, assert_same, environment, fault, not_sanitized, refused, run, table

MIB = 1 << 20


def peak_bytes(*args):
    # Through a small shell, since a child's peak starts at the size of its parent.
    script = 'exec /usr/bin/time -f %M -o peak "$@" >/dev/null'
    line = ["sh", "-c", script, "sh", PROGRAM, *args]
    subprocess.run(line, env=environment(), check=True, timeout=120)
    with open("peak") as file:
        return int(file.read()) << 10


def plain_png(rgb):
    """With one IDAT chunk, no filter and no compression."""
    height, width, _ = rgb.shape
    rows = np.pad(rgb.reshape(height, -1), ((0, 0), (1, 0)))
    header = chunk(b"IHDR", struct.pack(">IIBB3x", width, height, 8, 2))
    return (
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows, 0)) + chunk(b"IEND", b"")
    )


def eight_of(name, data):
    first = write(f"in/0{name}", data)
    for index in range(1, 8):
        os.link(first, f"in/{index}{name}")


@not_sanitized
@pytest.mark.parametrize(
    "work", ["hist", "gray -o out --overwrite", "gray -o out --format tif --depth 32"]
)
def test_the_budget_covers_long_rows(work):
    eight_of(".png", plain_png(np.zeros((2, 4_000_000, 3), np.uint8)))
    alone = peak_bytes(*work.replace("out", "one").split(), "in", "-j1")
    assert peak_bytes(*work.split(), "in", "-j8", "--memory", "50M") < alone + 50 * MIB


@not_sanitized
@pytest.mark.parametrize("work", ["hist --bins 1048576", "stats --percentiles 1,50 --per-file"])
def test_the_budget_covers_bins(work):
    eight_of(".png", cv2.imencode(".png", noise(800, 800, 3, np.uint16))[1].tobytes())
    line = [*work.split(), "in", "--channels"]
    assert peak_bytes(*line, "-j16", "--memory", "16M") < peak_bytes(*line, "-j1") + 32 * MIB


@not_sanitized
@pytest.mark.parametrize(
    "name", ["one-chunk.png", "chunks.png", "keyed.png", "strips.tif", "tiles.tif"]
)
def test_an_image_streams_in_less_address_space_than_its_file_takes(name):
    part = noise(64, 4096)
    pixels = np.tile(part, (80, 1, 1))
    if name.endswith("tif"):
        layout = {"tile": (256, 256)} if name == "tiles.tif" else {"rowsperstrip": 16}
        tifffile.imwrite(name, pixels, **layout)
    elif name == "one-chunk.png":
        write(name, plain_png(pixels))
    else:
        options = {"transparency": (1, 2, 3)} if name == "keyed.png" else {}
        Image.fromarray(pixels).save(name, compress_level=0, **options)
    limits = {"AS": 56 * MIB}
    assert os.path.getsize(name) > limits["AS"]
    assert table(name, limits=limits).tolist() == (80 * np.array(counts(luma(part)))).tolist()
    with open(name, "ab") as file:
        file.write(bytes(3 * MIB) + b"more")
    result = run("gray", name, "-o", "gray.pgm", "--alpha", "drop", limits=limits)
    assert "data after the end" in result.err
    os.truncate(name, 50 * MIB)
    refused("hist", name, saying="truncated", limits=limits)


@not_sanitized
def test_a_jpeg_streams_in_less_address_space_than_its_file_takes():
    Image.fromarray(noise(4096, 4096)).save("a.jpg", quality=100, subsampling="4:4:4")
    limits = {"AS": 56 * MIB}
    data, expected = Path("a.jpg").read_bytes(), counts(pillow_luma("a.jpg"))
    assert len(data) > limits["AS"]
    assert_same(table("a.jpg", limits=limits), expected)
    refused("hist", "a.jpg", saying="Input/output error", env=fault("read-error", offset=30 * MIB))
    refused("hist", write("a.jpg", data[: 60 * MIB]), saying="truncated", limits=limits)

    # Without an end marker, only a walk through every code finds where the video begins.
    video = b"\0\0\0\x18ftypmp42" + b"frame" * (12 * MIB)
    for picture in (data, data[:-2]):
        run("gray", write("a.jpg", picture + video), "--in-place", limits=limits)
        assert Path("a.jpg").read_bytes().endswith(b"\xff\xd9" + video)
        assert Image.open("a.jpg").mode == "L"


@pytest.mark.device
@pytest.mark.parametrize("flags", [[], ["--channels"], ["--channels", "--skip-value", "7"]])
def test_many_bins_of_small_files_add_up_to_the_same_total(flags):
    """Small files list their counts where only the total is wanted. With --per-file they do not."""
    save("in/gray.png", noise(9, 9, 1))
    save("in/rgba.png", noise(5, 5, 4))
    save("in/photo.jpg", noise(90, 90))
    save("in/large.png", noise(99, 99))
    for index in range(40):
        save(f"in/{index}.png", noise(20, 20, 3, seed=index))
    line = ["hist", "in", "--bins", 5000, *flags]
    rows = [row.split(",")[2:] for row in run(*line, "--per-file").out.splitlines()[1:]]
    expected = np.array(rows, np.uint64).reshape(44, 5000, -1).sum(0).squeeze()
    assert_same(table(*line[1:]), expected)


def test_many_bins_of_a_small_array():
    values = np.array([0.5, 0.5, 0.25, np.nan, 9], "f4")
    options = "--bins", 4096, "--range", "0:1", "--json"
    found = run("hist", write("a.npy", npy(values)), *options).lines[0]
    assert found["counts"] == np.histogram(values, 4096, (0, 1))[0].tolist()
    assert (found["nan"], found["above"]) == (1, 1)
    with netCDF4.Dataset("a.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("x", 5)
        file.createVariable("T", "f4", "x", fill_value=np.nan)[:] = values
    result = run("hist", "a.nc", *options)
    assert result.lines[0]["nan"] == 0 and "1 missing value left out" in result.err
