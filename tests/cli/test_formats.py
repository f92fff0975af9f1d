"""Variants of each format are read rightly, and damage is never read at all."""

import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from makers import (
    bmp,
    dicom,
    luma,
    noise,
    one_of_each,
    one_of_each_by_module,
    pillow_luma,
    psd,
    save,
    write,
)
from program import assert_same, gray, needs_modules, refused, run

EACH = one_of_each()


MODULE_FILES = ["a.exr", "a.jp2", "a.ras", "a.dcm"]


@pytest.mark.parametrize("name", sorted(set(EACH) - {"a.jpg", "a.hdr", "a.pfm", "a.npy"}))
def test_each_format_equals_pillow(name):
    expected = pillow_luma(write(name, EACH[name]))
    assert_same(gray(name, "--alpha", "drop"), expected)
    if not name.endswith("tga"):
        assert_same(gray("-", "--alpha", "drop", stdin=EACH[name]), expected)
        assert_same(gray(write("misnamed.JPG", EACH[name]), "--alpha", "drop"), expected)


@pytest.mark.parametrize("name", ["a.hdr", "a.pfm", pytest.param("a.exr", marks=needs_modules)])
def test_float_formats_equal_opencv(name):
    bgr = cv2.imread(write(name, {**EACH, **one_of_each_by_module()}[name]), cv2.IMREAD_UNCHANGED)
    np.testing.assert_allclose(gray(name), bgr @ [0.1140, 0.5870, 0.2989], rtol=1e-6)


@needs_modules
def test_formats_of_the_module():
    files = one_of_each_by_module()
    for name in ("a.jp2", "a.ras"):
        assert_same(gray(write(name, files[name])), pillow_luma(name))
    red_first = struct.pack(">8I", 0x59A66A95, 2, 1, 24, 6, 3, 0, 0) + b"\xff\0\0\0\0\xff"
    assert gray(write("b.ras", red_first)).tolist() == [[76, 29]]
    assert_same(gray(write("a.dcm", files["a.dcm"])), noise(3, 4, 1, np.uint16))
    assert_same(gray(write("rgb.dcm", dicom(noise(4, 4)))), luma(noise(4, 4)))


@pytest.mark.parametrize(
    "name", [*EACH, *(pytest.param(name, marks=needs_modules) for name in MODULE_FILES)]
)
def test_a_file_cut_at_any_byte_fails_or_is_whole(name):
    data = {**EACH, **one_of_each_by_module()}[name]
    whole = gray(write(name, data))
    for size in range(len(data)):
        write(f"cut/{size:05}{Path(name).suffix}", data[:size])
    names = sorted(map(str, Path("cut").iterdir()))
    result = run("gray", *names, "-o", "out", "--format", "npy", "-q", code=1)
    survivors = list(Path("out").glob("*"))
    assert len(survivors) + result.err.count("\n") == len(data)
    for path in survivors:
        assert_same(np.load(path), whole)


def test_cmyk():
    inks = np.full((16, 16, 4), (51, 102, 0, 51), np.uint8)
    image = Image.frombytes("CMYK", (16, 16), inks.tobytes())
    for name in ("a.jpg", "a.tif"):
        assert (
            gray(save(name, image, quality=100) if name == "a.jpg" else save(name, image)) == 144
        ).all()


def test_netpbm_scales_by_its_largest_value():
    assert gray(write("a.pgm", b"P5 3 1 1023\n" + struct.pack(">3H", 0, 1, 1023))).tolist() == [
        [0, 64, 65535]
    ]
    assert gray(write("a.pgm", b"P2\n3 1\n15\n0 7 15")).tolist() == [[0, 119, 255]]
    pam = b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\n\x0a\x14"
    assert gray(write("a.pam", pam), "--alpha", "keep").tolist() == [[[10, 20]]]
    refused(
        "gray",
        write("b.pgm", b"P5 1 1 15\n\x10"),
        "-o",
        "c.png",
        saying="above the header's largest",
    )


def test_psd_of_16_bits_and_gif_transparency():
    rgb = noise(4, 5, dtype=np.uint16)
    assert_same(gray(write("a.psd", psd(rgb))), luma(rgb))
    frame = Image.frombytes("P", (2, 1), b"\0\1")
    frame.putpalette([255, 0, 0, 0, 255, 0])
    save("a.gif", frame, transparency=0, save_all=True, append_images=[frame.rotate(180)])
    assert gray("a.gif", "--alpha", "keep").tolist() == [[[76, 0], [150, 255]]]
    assert run("info", "a.gif", "--json").lines[0]["pages"] == 2


def test_bmp_runs_and_masks():
    # A run that includes the row's padding, then literal pixels, then a move.
    runs = bytes([4, 1, 0, 0, 0, 3, 1, 0, 1, 0, 0, 0, 0, 2, 2, 0, 1, 1, 0, 1])
    data = bmp(3, 3, 8, 1, bytes(4) + b"\xff\xff\xff\0", runs)
    assert gray(write("a.bmp", data)).tolist() == [[0, 0, 255], [255, 0, 255], [255, 255, 255]]
    refused("gray", write("cut.bmp", data[:-4]), "-o", "b.png", saying="truncated")
    masks = struct.pack("<3I", 1023 << 20, 1023 << 10, 1023)
    data = bmp(1, -2, 32, 3, masks, struct.pack("<2I", 1023 << 10, 1023 << 20))
    assert gray(write("b.bmp", data)).tolist() == [[150], [76]]


def test_what_stb_would_make_up():
    tall = EACH["a.gif"].replace(struct.pack("<HH", 7, 5), struct.pack("<HH", 7, 9))
    refused("gray", write("short.gif", tall), "-o", "b.png", saying="truncated")
    with_spot_colour = np.full((2, 2, 4), (100, 100, 100, 128), np.uint8)
    assert (gray(write("a.psd", psd(with_spot_colour))) == 100).all()
    header = struct.pack("<3BHHB4xHHBB", 0, 1, 1, 5, 2, 24, 2, 1, 8, 0)
    assert gray(write("a.tga", header + b"\0\0\xff\0\xff\0\6\5")).tolist() == [[150, 76]]


def test_wrong_content():
    refused(
        "gray",
        write("a.jpg", b"<html>Not found</html>\n"),
        "-o",
        "b.png",
        saying="not a valid JPEG file: it is text",
    )
    refused("gray", write("a.xcf", b"gimp xcf v011" + bytes(9)), "-o", "b.png", saying="GIMP")
    refused("gray", "gone.png", "-o", "b.png", saying="gone.png: No such file")
