"""TIFF in its layouts and colours, and the damage that libtiff does not report."""

import struct
import subprocess
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from makers import (
    encoded,
    luma,
    noise,
    save,
    scene,
    tiff,
    write,
)
from program import assert_same, gray, refused, run, tree

GRAY = noise(40, 64, 1)
STRIPS = [GRAY[top : top + 16].tobytes() for top in (0, 16, 32)]
DEFLATE = {259: [8]}


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    "layout",
    [
        {"rowsperstrip": 7},
        {"tile": (16, 32)},
        {"bigtiff": True, "byteorder": ">", "compression": "zlib"},
    ],
)
def test_tiff_layouts(dtype, planar, layout):
    rgba = noise(37, 53, 4, dtype)
    stored = np.moveaxis(rgba, -1, 0) if planar else rgba
    tifffile.imwrite(
        "a.tif",
        stored,
        photometric="rgb",
        planarconfig=2 if planar else 1,
        extrasamples=[2],
        **layout,
    )
    assert_same(gray("a.tif", "--alpha", "keep"), np.dstack([luma(rgba), rgba[..., 3]]))


def test_tiff_samples():
    def read(values, **options):
        tifffile.imwrite("a.tif", values, **options)
        return gray("a.tif", "--alpha", "drop").tolist()

    assert read(np.array([[0, 1000]], "u2"), photometric="miniswhite") == [[65535, 64535]]
    assert read(np.array([[-32768, 0]], "i2")) == [[-32768, 0]]
    assert read(np.array([[-2, 0.5]], "f2")) == read(np.array([[-2, 0.5]], "f8")) == [[-2, 0.5]]
    assert read(np.array([[[0, 51, 0, 51]]], "u1"), photometric="rgb", extrasamples=[1]) == [[150]]
    tall = noise(3000, 1000)
    tifffile.imwrite("tall.tif", tall, rowsperstrip=3000, compression="zlib")
    assert_same(gray("tall.tif"), luma(tall))


@pytest.mark.parametrize("mode", ["YCbCr", "1"])
def test_tiff_codecs_report_damage(mode):
    image = Image.fromarray(scene(64, 64)).convert(mode)
    save("a.tif", image, compression="jpeg" if mode == "YCbCr" else "group4")
    assert_same(gray("a.tif"), luma(cv2.imread("a.tif")[..., ::-1]))
    with tifffile.TiffFile("a.tif") as file:
        count = file.pages[0].databytecounts[0]
    with tifffile.TiffFile("a.tif", mode="r+b") as file:
        file.pages[0].tags["StripByteCounts"].overwrite(count // 2)
    refused("gray", "a.tif", "-o", "b.png", saying="damaged or unsupported TIFF")


@pytest.mark.parametrize(
    ("strips", "tags", "saying"),
    [
        (STRIPS, {273: [8, 0, 8], 279: [1024, 1024, 512]}, "missing or short"),
        (STRIPS[:2], {}, "missing or short"),
        ([STRIPS[0], STRIPS[1][:99], STRIPS[2] + bytes(999)], {}, "missing or short"),
        ([encoded(GRAY[:8], "JPEG")] * 3, {259: [7]}, "Improper JPEG strip"),
        (STRIPS, {262: [3], 320: [0] * 48}, "ColorMap"),
        (list(map(zlib.compress, STRIPS)), {**DEFLATE, 317: [2, 2]}, "Predictor"),
    ],
    ids=["no offset", "few strips", "short strip", "short JPEG", "short palette", "bad predictor"],
)
def test_what_libtiff_would_make_up(strips, tags, saying):
    refused("hist", write("a.tif", tiff(64, 40, strips, {278: [16], **tags})), saying=saying)


def test_flaws_that_harm_no_pixel():
    lengthless = tiff(64, 40, STRIPS, {278: [16], 279: [0, 0, 0]})
    assert_same(gray(write("a.tif", lengthless)), GRAY)
    # ImageJ stores its table of 256 colours with gray of 16 bits.
    words = noise(4, 5, 1, np.uint16)
    assert_same(
        gray(write("b.tif", tiff(5, 4, [words.tobytes()], {258: [16], 320: [0] * 768}))), words
    )


@pytest.mark.parametrize("level", [0, 6])
def test_a_last_strip_that_is_padded(level):
    for pixels in (GRAY, np.full_like(GRAY, 255)):
        rows = np.resize(pixels, (48, 64))
        strips = [zlib.compress(part.tobytes(), level) for part in np.split(rows, 3)]
        assert_same(gray(write("a.tif", tiff(64, 40, strips, {278: [16], **DEFLATE}))), pixels)


def test_no_flipped_bit_gets_past_the_checksum_of_deflate():
    pixels = (scene(20, 30)[..., 0] // 16).tobytes()
    stream = zlib.compress(pixels)
    for bit in range(8 * len(stream)):
        flipped = bytearray(stream)
        flipped[bit // 8] ^= 1 << bit % 8
        write(f"in/{bit}.tif", tiff(30, 20, [flipped], DEFLATE))
    run("gray", "in", "-o", "out", "--format", "raw", code=1)
    # A few flips change no pixel, or happen to keep the checksum.
    assert set(map(zlib.adler32, tree("out").values())) == {zlib.adler32(pixels)}


@pytest.mark.parametrize(
    "options",
    [
        "-c zip -f lsb2msb",
        "-c zip:2 -t -p separate",
        "-c zip -r 7 -p separate",
        "-c zstd",
        "-c lzma",
    ],
)
def test_what_tiffcp_writes(options):
    subprocess.run(
        ["tiffcp", *options.split(), save("a.tif", noise(300, 290)), "b.tif"], check=True
    )
    assert_same(gray("b.tif"), luma(noise(300, 290)))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32])
@pytest.mark.parametrize("order", "<>")
def test_deflate_with_a_predictor(dtype, order):
    pixels = noise(50, 31, 1, dtype)
    tifffile.imwrite(
        "a.tif", pixels, compression="zlib", predictor=True, byteorder=order, rowsperstrip=7
    )
    assert_same(gray("a.tif"), pixels)


def test_lab_equals_littlecms():
    srgb, lab = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    rgb = Image.fromarray(noise(60, 60) // 2 + 64)
    image = ImageCms.applyTransform(rgb, ImageCms.buildTransform(srgb, lab, "RGB", "LAB"))
    exact = ImageCms.buildTransform(lab, srgb, "LAB", "RGB", flags=0x100)  # No look-up table.
    expected = luma(np.asarray(ImageCms.applyTransform(image, exact)))
    np.testing.assert_allclose(gray(save("a.tif", image)), expected, atol=1)
    # White, black and middle gray, in 16 bits and with alpha. L* 50 is 0.46633 in sRGB.
    pixels = np.array([[65535, 0, 0, 7], [0, 0, 0, 8], [32768, 0, 0, 9]], "<u2")
    write("b.tif", tiff(3, 1, [pixels.tobytes()], {258: [16], 262: [8], 277: [4], 338: [2]}))
    assert gray("b.tif", "--alpha", "keep").tolist() == [[[65535, 7], [0, 8], [30561, 9]]]


@pytest.mark.parametrize("order", "<>")
def test_bigtiff_keeps_its_texts(order):
    artist = (315, "s", 0, "An artist")
    tifffile.imwrite(
        "a.tif", noise(4, 4), bigtiff=True, byteorder=order, software="Short", extratags=[artist]
    )
    run("gray", "a.tif", "--in-place")
    tags = Image.open("a.tif").tag_v2
    assert (tags[305], tags[315]) == ("Short", "An artist")


@pytest.mark.parametrize("compression", ["none", "zip", "lzw", "jpeg"])
@pytest.mark.parametrize("layout", ["-t -w 64 -l 32", "-s -r 16", "-t -w 64 -l 32 -p separate"])
@pytest.mark.parametrize("tags", [[32997], [32997, 32998]])
def test_a_slide_whose_depth_counts_its_pyramids_levels(compression, layout, tags):
    tifffile.imwrite("rgb.tif", noise(100, 150), metadata=None)
    method = "jpeg:r" if compression == "jpeg" and "separate" in layout else compression
    subprocess.run(["tiffcp", "-c", method, *layout.split(), "rgb.tif", "a.tif"], check=True)
    data = Path("a.tif").read_bytes()
    # A copy of the IFD with the further tags, which sort last, goes at the end.
    start = int.from_bytes(data[4:8], "little")
    entries = data[start + 2 :][: 12 * data[start]]
    entries += b"".join(struct.pack("<HHII", tag, 4, 1, 9) for tag in tags)
    data += bytes(len(data) % 2)
    table = struct.pack("<H", len(entries) // 12) + entries + bytes(4)
    write("slide.tif", data[:4] + struct.pack("<I", len(data)) + data[8:] + table)
    assert_same(gray("slide.tif"), gray("a.tif"))


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("tile", [None, (1, 16, 16), (2, 16, 16), (16, 16, 16)])
def test_a_true_volume_is_refused(compression, tile):
    volume = noise(4 * 32, 32, 1).reshape(4, 32, 32)
    options = {"tile": tile, "compression": compression, "photometric": "minisblack"}
    tifffile.imwrite("a.tif", volume, volumetric=True, **options)
    refused("hist", "a.tif", saying="volume")
