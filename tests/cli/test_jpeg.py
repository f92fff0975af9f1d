"""Which flaws of a JPEG are harmless, and which cost pixels."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from makers import (
    counts,
    encoded,
    jpeg,
    noise,
    pillow_luma,
    scene,
    segment,
    with_segments,
    write,
)
from program import assert_same, gray, refused, run, table
from random_jpeg import damaged, large_jpegs, random_jpeg


def test_jpeg_flaws():
    data = jpeg(scene(120, 160))
    expected = pillow_luma(write("a.jpg", data))
    assert_same(gray(write("b.jpg", jpeg(scene(120, 160), "420", "-arithmetic"))), expected)
    for harmless in (
        data[:20] + b"stray" + data[20:],
        data + b"after",
        data[:-2] + bytes(99) + data[-2:],
    ):
        assert_same(gray(write("b.jpg", harmless)), expected)
    refused(
        "gray",
        write("half.jpg", data[: len(data) // 2]),
        "-o",
        "c.png",
        saying="half.jpg: the JPEG's pixel data is truncated",
    )
    refused("gray", "half.jpg", "-o", "-", "--format", "raw", saying="truncated")
    refused(
        "gray", write("hole.jpg", data[:2000] + data[4000:]), "-o", "c.png", saying="piece missing"
    )
    frame = data.index(b"\xff\xc0")
    refused(
        "info",
        write("c.jpg", data[:frame] + b"\xff\xc1\0\x11\x0c" + data[frame + 5 :]),
        saying="12-bit",
    )
    refused(
        "info", write("c.jpg", data[:frame] + b"\xff\xc3" + data[frame + 2 :]), saying="lossless"
    )


@pytest.mark.device
@pytest.mark.parametrize("end", [b"\0\0", b"\xff\xd9"])
@pytest.mark.parametrize("options", [[], ["-optimize"], ["-restart", "1"], ["-progressive"]])
def test_zeros_in_place_of_pixels_are_damage(end, options):
    # What a download leaves that reserved its space first. Zeros are valid Huffman codes.
    data = jpeg(noise(64, 96), "420", *options)
    # Before an end marker, the last few blocks cannot be told from padding.
    names = [
        write(f"in/{kept:05}.jpg", data[:kept].ljust(len(data) - 2, b"\0") + end)
        for kept in range(700, len(data) - (20 if end == b"\0\0" else 300), 23)
    ]
    result = run("hist", "in", code=1)
    assert (result.out, result.err.count("\n")) == ("", len(names))


@pytest.mark.parametrize("zeros", [1, 2, 3, 4, 8, 50])
@pytest.mark.parametrize("options", [[], ["-progressive"]])
def test_padding_before_restart_markers_is_harmless(zeros, options):
    data = jpeg(scene(200, 90), "420", "-restart", "1", *options)
    at = data.index(b"\xff\xda")
    padded = data[:at] + re.sub(b"(\xff[\xd0-\xd7\xd9])", bytes(zeros) + b"\\1", data[at:])
    assert_same(gray(write("padded.jpg", padded)), pillow_luma(write("a.jpg", data)))


def junk(size, seed=0):
    """Bytes that are neither padding nor a marker."""
    return np.random.default_rng(seed).integers(1, 255, size, np.uint8).tobytes()


SPARE_NOTE = "the spare bytes before one of its markers are left out"


@pytest.mark.device
@pytest.mark.parametrize(
    "options, marker",
    [
        ([], b"\xff\xd9"),
        (["-optimize"], b"\xff\xd9"),
        (["-restart", "2"], b"\xff\xd3"),
        (["-progressive"], b"\xff\xd9"),
    ],
)
def test_spare_bytes_before_a_marker_get_a_note_and_stop_a_replacement(options, marker):
    data = jpeg(scene(240, 320), "420", *options)
    at = data.rindex(marker)
    name = write("a.jpg", data[:at] + junk(245) + data[at:])
    assert SPARE_NOTE in run("gray", name, "-o", "a.npy").err
    assert_same(np.load("a.npy"), pillow_luma(write("plain.jpg", data)))
    assert SPARE_NOTE in run("hist", name).err
    assert SPARE_NOTE in run("gray", name, "-o", "b.jpg", "--lossless").err
    assert djpeg_luma("b.jpg") == djpeg_luma("plain.jpg")
    for how in ([], ["--lossless"], ["--strip"]):
        refused("gray", name, "--in-place", *how, saying="spare bytes")
    assert SPARE_NOTE in run("gray", name, "--in-place", "--allow-loss").err


@pytest.mark.parametrize("how", [[], ["--lossless"]])
@pytest.mark.parametrize("size", [1, 2, 3, 5, 8])
def test_even_spare_bytes_that_libjpeg_overlooks_stop_a_replacement(size, how):
    data = jpeg(scene(60, 80))
    write("a.jpg", data[:-2] + junk(size) + data[-2:])
    refused("gray", "a.jpg", "--in-place", *how, saying="spare bytes")


@pytest.mark.parametrize("options", [[], ["-optimize"], ["-progressive"], ["-restart", "4"]])
def test_damage_that_leaves_spare_bytes_is_told_from_junk(options):
    data = jpeg(scene(256, 384), "420", "-quality", "85", *options)
    random = np.random.default_rng(2)
    first_scan = data.index(b"\xff\xda")
    ends = [
        at.start() for at in re.finditer(b"\xff[\xc4\xd0-\xd9]", data) if at.start() > first_scan
    ]
    if "-progressive" in options:
        # This scan refines DC. It has bare bits and no codes, so nothing tells junk from damage.
        end = ends.pop(5)
        refused("hist", write("dc.jpg", data[:end] + junk(99) + data[end:]), saying="damaged")
    damaged_count = 0
    for seed in range(100):
        end = ends[seed % len(ends)]
        write(f"junk/{seed}.jpg", data[:end] + junk(random.integers(9, 2000), seed) + data[end:])
        at, size = random.integers(1000, len(data) - 2000), random.choice([4, 64, 512])
        broken = data[:at] + junk(size, seed) + data[at + size * (seed % 2) :]
        # Of these files, libjpeg's first complaint is that they have bytes to spare.
        if b"extraneous" in subprocess.run(["djpeg"], input=broken, capture_output=True).stderr:
            write(f"damaged/{seed}.jpg", broken)
            damaged_count += 1
    assert damaged_count >= 15

    def read_count(folder):
        records = run("gray", folder, "-o", f"{folder}-gray", "--json", code=None).lines
        return sum(record["status"] == "written" for record in records)

    assert read_count("junk") >= 90
    assert read_count("damaged") <= 0.05 * damaged_count


@pytest.mark.parametrize("options", [[], ["-progressive"]])
def test_a_marker_may_lie_across_two_of_the_parts_that_are_read(options):
    plain = jpeg(scene(40, 50), "420", "-restart", "1", *options)
    at = plain.index(b"\xff\xda")
    data = plain[:at] + re.sub(b"(\xff[\xd0-\xd7\xd9])", bytes(30) + b"\xff\\1", plain[at:])
    markers = [found.start() for found in re.finditer(b"\xff[\xd0\xd9\xda]", data)]
    places = [marker + step for marker in (*markers[:3], markers[-1]) for step in range(-2, 4)]
    for place in places:
        # Comments move that place to the end of the first MiB.
        last = segment(0xFE, bytes(65532 - place))
        write(f"in/{place}.jpg", with_segments(data, segment(0xFE, bytes(65532)) * 15, last))
    expected = counts(pillow_luma(write("a.jpg", plain)))
    assert_same(table("in"), expected * len(set(places)))


@pytest.mark.parametrize("options", [[], ["-progressive"]])
def test_a_missing_end_marker_is_harmless(options):
    data = jpeg(scene(40, 50), "420", *options)
    assert_same(gray(write("b.jpg", data[:-2])), pillow_luma(write("a.jpg", data)))


def test_a_missing_scan_is_damage():
    data = jpeg(scene(40, 50), "420", "-scans", write("scans", b"0;1;2;"))
    assert_same(gray(write("a.jpg", data)), pillow_luma("a.jpg"))
    write("b.jpg", data[: data.rindex(b"\xff\xda")] + b"\xff\xd9")
    refused("hist", "b.jpg", saying="piece missing")


@pytest.mark.device
def test_motion_jpeg_is_told_to_have_more_frames():
    assert "only the first is used" in run("hist", write("a.jpg", jpeg(scene(40, 50)) * 2)).err


def test_libjpeg_prints_nothing_itself():
    coarse = encoded(scene(16, 16), "JPEG", qtables=[[300] * 64] * 2)
    assert run("gray", write("a.jpg", coarse), "-o", "b.jpg", "--lossless").err == ""


def djpeg_luma(path):
    command = ["djpeg", "-grayscale", "-nosmooth", path]
    return subprocess.run(command, capture_output=True, check=False).stdout


def test_lossless_keeps_the_luma_of_random_files_and_refuses_damage():
    random = np.random.default_rng(1)
    for seed in range(150):
        write(f"in/{seed}.jpg", data := random_jpeg(seed, 200, spaces=("", "", "-grayscale")))
        for i in range(4):
            write(f"in/{seed}-{i}.jpg", damaged(data, random))
    result = run("gray", "in", "-o", "out", "--lossless", "--max-pixels", 10**6, code=1)
    run("gray", "in", "-o", "decoded", "--format", "pgm", "--max-pixels", 10**6, code=1)
    for source in Path("in").iterdir():
        if (output := Path("out", source.name)).exists():
            assert Path("decoded", f"{source.stem}.pgm").exists()
            assert "-" in source.stem or djpeg_luma(output) == djpeg_luma(source) != b""
        else:
            assert "-" in source.stem or f"{source}: this JPEG has no full-size luma" in result.err


def test_lossless_keeps_the_luma_of_large_files():
    for name, data in large_jpegs().items():
        run("gray", write(name, data), "-o", "gray.jpg", "--lossless")
        assert djpeg_luma("gray.jpg") == djpeg_luma(name) != b""


def test_lossless_keeps_a_sequential_files_own_codes():
    data = jpeg(scene(90, 120), "420", "-optimize")
    run("gray", write("a.jpg", data), "-o", "b.jpg", "--lossless")
    table = re.search(rb"\xff\xc4..\x10.{30}", data, re.DOTALL)[0]
    assert table in Path("b.jpg").read_bytes()
