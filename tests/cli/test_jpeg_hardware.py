"""JPEG on a GPU's decoder gives the CPU's bits and the CPU's verdicts."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from makers import SAMPLINGS, encoded, exif, jpeg, noise, pillow_luma, save, scene, write
from program import DEVICE, assert_same, run, tree

pytestmark = pytest.mark.device

SIZES = [
    (1, 1),
    (2, 3),
    (3, 4),
    (4, 5),
    (5, 2),
    (8, 8),
    (15, 17),
    (16, 16),
    (33, 31),
    (1, 300),
    (300, 1),
    (377, 501),
]


def taken(result):
    """How many files the hardware decoded. Skips where there is none."""
    if DEVICE == "cpu" or "the CPU decodes JPEG" in result.err:
        pytest.skip("there is no hardware decoder")
    return int(re.search(r"decoder took (\d+) of", result.err)[1])


@pytest.fixture
def plain_files():
    """Fills in/, and returns the number of files that the hardware should take."""
    for sampling in SAMPLINGS:
        for height, width in SIZES:
            write(f"in/{sampling}-{width}x{height}.jpg", jpeg(noise(height, width), sampling))
    for orientation in range(1, 9):
        save(f"in/turned-{orientation}.jpg", scene(45, 70), exif=exif(orientation))
    write("in/restarts.jpg", jpeg(scene(200, 300), "420", "-restart", "3B"))
    write("in/optimised.jpg", jpeg(scene(200, 300), "422", "-optimize"))
    for quality in (1, 100):
        write(
            f"in/q{quality}.jpg",
            jpeg(noise(99, 99) // 128 * 255, "444", "-quality", str(quality)),
        )
    write("in/misnamed.png", jpeg(scene(1100, 1300)))
    save("in/gray.jpg", noise(35, 37, 1))
    save("in/three-tables.jpg", scene(40, 40), qtables=[[q] * 64 for q in (3, 9, 30)])
    save("in/one-table.jpg", scene(40, 40), qtables=[[5] * 64])
    save("in/progressive.jpg", scene(40, 40), progressive=True)
    save("in/cmyk.jpg", Image.fromarray(scene(40, 40)).convert("CMYK"))
    return 4 * len(SIZES) + 16


@pytest.mark.parametrize("luma", [[], ["--luma", "linear"], ["--weights", "2,-1,0.3"]])
def test_pixels_are_the_cpus(plain_files, luma):
    run(
        "gray",
        "in",
        "-o",
        "cpu",
        "--format",
        "npy",
        "--hist",
        "cpu/all.csv",
        "--device",
        "cpu",
        *luma,
    )
    result = run("gray", "in", "-o", "out", "--format", "npy", "--hist", "out/all.csv", "-v", *luma)
    ours, cpus = tree("out"), tree("cpu")
    assert [name for name in cpus if ours[name] != cpus[name]] == []
    if not luma:
        assert_same(np.load("out/420-501x377.npy"), pillow_luma("in/420-501x377.jpg"))
    assert taken(result) == plain_files


@pytest.mark.parametrize("options", [[], ["--channels", "--bins", 7]])
def test_counts_are_the_cpus(plain_files, options):
    result = run("hist", "in", "--per-file", "-v", *options)
    assert result.out == run("hist", "in", "--per-file", "--device", "cpu", *options).out
    assert taken(result) == plain_files


def test_the_gpus_encoder_keeps_picture_and_metadata():
    save("a.jpg", scene(1001, 1303), exif=exif(6), dpi=(300, 150))
    run("gray", "a.jpg", "-o", "cpu.jpg", "--quality", 90, "--device", "cpu")
    result = run("gray", "a.jpg", "-o", "b.jpg", "--quality", 90, "-v")
    ours, cpus = Image.open("b.jpg"), Image.open("cpu.jpg")
    assert (ours.size, ours.mode, ours.info, ours.quantization) == (
        (1001, 1303),
        "L",
        cpus.info,
        cpus.quantization,
    )
    assert np.abs(np.asarray(ours, int) - np.asarray(cpus)).mean() < 1
    assert taken(result) == 1


def test_damage_gets_the_cpus_verdict():
    random = np.random.default_rng(5)
    for kind, options in enumerate(([], ["-optimize", "-quality", "40"], ["-restart", "4B"])):
        data = jpeg(scene(300, 400), "420", *options)
        write(f"in/{kind}-whole.jpg", data)
        # Most of these decode without complaint, and some to coefficients that no picture has.
        for at in random.integers(700, len(data) - 2, 200):
            write(f"in/{kind}-flip-{at}.jpg", data[:at] + bytes([data[at] ^ 85]) + data[at + 1 :])
        for size in (1, 2, 10, 100, 512, 4096):
            at = int(random.integers(700, len(data) - size - 2))
            write(f"in/{kind}-cut-{size}.jpg", data[: -size - 2])
            write(f"in/{kind}-hole-{size}.jpg", data[:at] + data[at + size :])
            write(f"in/{kind}-zeros-{size}.jpg", data[:at] + bytes(size) + data[at + size :])
    cpu = run("gray", "in", "-o", "cpu", "--format", "npy", "--device", "cpu", code=1)
    result = run("gray", "in", "-o", "out", "--format", "npy", "-v", code=1)
    assert [line for line in result.err.splitlines() if "in/" in line] == cpu.err.splitlines()
    ours, cpus = tree("out"), tree("cpu")
    assert [name for name in {*ours, *cpus} if ours.get(name) != cpus.get(name)] == []
    assert not any("cut" in name or "hole-4096" in name for name in tree("out"))
    assert taken(result) >= 3


def test_in_place_never_uses_the_hardware():
    write("a.jpg", data := encoded(scene(1100, 1000), "JPEG"))
    run("gray", write("b.jpg", data), "-o", "cpu.jpg", "--device", "cpu")
    assert "hardware" not in run("gray", "a.jpg", "--in-place", "-v").err
    assert Path("a.jpg").read_bytes() == Path("cpu.jpg").read_bytes()
