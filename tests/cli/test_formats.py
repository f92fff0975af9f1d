"""Variants of each format are read rightly, and damage is never read at all."""

import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from makers import (
    bmp,
    chunk,
    dicom,
    encoded,
    jpeg,
    luma,
    noise,
    npy,
    one_of_each,
    pillow_luma,
    png,
    psd,
    save,
    scene,
    write,
)
from program import assert_same, gray, needs_opencv, not_sanitized, refused, run

EACH = one_of_each()


MODULE_FILES = ["a.exr", "a.jp2", "a.ras", "a.dcm"]


def by_module():
    rgb = scene(32, 34)
    return {
        "a.exr": cv2.imencode(".exr", noise(3, 4, dtype=np.float32))[1].tobytes(),
        "a.jp2": cv2.imencode(".jp2", rgb // 128 * 8)[1].tobytes(),
        "a.ras": cv2.imencode(".ras", rgb[:3, :4])[1].tobytes(),
        "a.dcm": dicom(noise(3, 4, 1, np.uint16)),
    }


@pytest.mark.parametrize("name", sorted(set(EACH) - {"a.jpg", "a.hdr", "a.pfm", "a.npy"}))
def test_each_format_equals_pillow(name):
    expected = pillow_luma(write(name, EACH[name]))
    assert_same(gray(name, "--alpha", "drop"), expected)
    if not name.endswith("tga"):
        assert_same(gray("-", "--alpha", "drop", stdin=EACH[name]), expected)
        assert_same(gray(write("misnamed.JPG", EACH[name]), "--alpha", "drop"), expected)


@pytest.mark.parametrize("name", ["a.hdr", "a.pfm", pytest.param("a.exr", marks=needs_opencv)])
def test_float_formats_equal_opencv(name):
    bgr = cv2.imread(write(name, {**EACH, **by_module()}[name]), cv2.IMREAD_UNCHANGED)
    np.testing.assert_allclose(gray(name), bgr @ [0.1140, 0.5870, 0.2989], rtol=1e-6)


@needs_opencv
def test_formats_of_the_module():
    files = by_module()
    for name in ("a.jp2", "a.ras"):
        assert_same(gray(write(name, files[name])), pillow_luma(name))
    assert_same(gray(write("a.dcm", files["a.dcm"])), noise(3, 4, 1, np.uint16))
    assert_same(gray(write("rgb.dcm", dicom(noise(4, 4)))), luma(noise(4, 4)))


@pytest.mark.parametrize(
    "name", [*EACH, *(pytest.param(name, marks=needs_opencv) for name in MODULE_FILES)]
)
def test_a_file_cut_at_any_byte_fails_or_is_whole(name):
    data = {**EACH, **by_module()}[name]
    whole = gray(write(name, data))
    for size in range(len(data)):
        write(f"cut/{size:05}{Path(name).suffix}", data[:size])
    names = sorted(map(str, Path("cut").iterdir()))
    result = run("gray", *names, "-o", "out", "--format", "npy", "-q", code=1)
    survivors = list(Path("out").glob("*"))
    assert len(survivors) + result.err.count("\n") == len(data)
    for path in survivors:
        assert_same(np.load(path), whole)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_png_filters(channels, dtype):
    pixels = noise(61, 47, channels, dtype) // 64 * 85
    expected = luma(pixels) if channels > 2 else pixels.reshape(61, 47, -1)[..., 0]
    for filters in ((4, 3, 2, 1, 0), (4,), (3, 4, 4, 4, 4, 4, 1, 1)):
        assert_same(
            gray(write("a.png", png(pixels, filters=filters, piece=99)), "--alpha", "drop"),
            expected,
        )


@pytest.mark.parametrize("extra", [b"", chunk(b"tRNS", bytes(6))], ids=["fast path", "libpng"])
def test_png_checksums(extra):
    rgb = noise(20, 20)
    bad_note = chunk(b"tEXt", b"a\0b")[:-1] + b"?"
    assert_same(
        gray(write("a.png", png(rgb, extra, bad_note) + b"after"), "--alpha", "drop"), luma(rgb)
    )
    data = bytearray(png(rgb, extra))
    data[-13] ^= 1
    refused("gray", write("crc.png", data), "-o", "b.png", saying="damaged PNG")
    data = png(rgb, extra, edit=lambda stream: stream[:-1] + bytes([stream[-1] ^ 1]))
    refused("gray", write("adler.png", data), "-o", "b.png", saying="damaged PNG")
    data = png(rgb, extra, edit=lambda stream: zlib.compress(zlib.decompress(stream)[:-1]))
    refused("gray", write("short.png", data), "-o", "b.png", saying="damaged PNG")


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


def test_cmyk():
    inks = np.full((16, 16, 4), (51, 102, 0, 51), np.uint8)
    image = Image.frombytes("CMYK", (16, 16), inks.tobytes())
    for name in ("a.jpg", "a.tif"):
        assert (
            gray(save(name, image, quality=100) if name == "a.jpg" else save(name, image)) == 144
        ).all()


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
    assert read(np.array([[-32768, 0]], "i2")) == [[0, 32768]]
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
        saying="not a valid JPEG file (it is text)",
    )
    refused("gray", write("a.heic", b"\0\0\0\x18ftypheic" + bytes(9)), "-o", "b.png", saying="HEIC")
    refused("gray", "gone.png", "-o", "b.png", saying="gone.png: No such file")


def huge_headers():
    side = 60_000
    frame = EACH["a.jpg"].index(b"\xff\xc0") + 5
    tiff = bytearray(EACH["a.tif"])
    tiff[18:22] = tiff[30:34] = struct.pack("<I", side)
    return {
        "a.png": EACH["a.png"][:8]
        + chunk(b"IHDR", struct.pack(">IIBB3x", side, side, 8, 2))
        + EACH["a.png"][33:],
        "a.jpg": EACH["a.jpg"][:frame]
        + struct.pack(">HH", side, side)
        + EACH["a.jpg"][frame + 4 :],
        "a.tif": tiff,
        "a.gif": EACH["a.gif"][:6] + struct.pack("<HH", side, side) + EACH["a.gif"][10:],
        "a.bmp": EACH["a.bmp"][:18] + struct.pack("<ii", side, side) + EACH["a.bmp"][26:],
        "a.tga": EACH["a.tga"][:12] + struct.pack("<HH", side, side) + EACH["a.tga"][16:],
        "a.psd": EACH["a.psd"][:14] + struct.pack(">II", side, side) + EACH["a.psd"][22:],
        "a.hdr": b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 60000 +X 60000\n",
        "a.ras": struct.pack(">8I", 0x59A66A95, side, side, 24, 0, 1, 0, 0),
        "a.ppm": b"P3 60000 60000 255\n",
        "a.npy": npy(np.ones((1, 1, 3))).replace(
            b"1, 1, 3), }" + b" " * 24, b"9999999999999, 9999999999999, 3), }"
        ),
    }


@not_sanitized
@pytest.mark.parametrize("name", huge_headers())
def test_huge_headers_are_refused_before_any_allocation(name):
    limits = {"AS": 200 << 20, "CPU": 2}
    refused(
        "gray",
        write(name, huge_headers()[name]),
        "-o",
        "b.tif",
        saying="past the limit",
        limits=limits,
    )


def test_max_pixels_spares_what_streams():
    write("a.png", encoded(noise(10, 10), "PNG"))
    refused("hist", "a.png", "--max-pixels", 99, saying="--max-pixels")
    run("hist", "a.png", "--max-pixels", 100)
    run("gray", save("a.ppm", noise(10, 10)), "-o", "b.pgm", "--max-pixels", 99)
