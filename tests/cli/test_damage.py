"""Damage that can be seen is refused, and whole files that look odd are read."""

import struct
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from makers import (
    bmp,
    compressed_dicom,
    dicom,
    element,
    encoded,
    jpeg,
    luma,
    noise,
    pillow_luma,
    scene,
    segment,
    tifffile_bytes,
    write,
)
from program import assert_same, gray, needs_modules, refused, run

RGB = scene(96, 128)
DEEP = noise(8, 12, 1, np.uint16)


def bmp_of_runs(levels):
    data = b""
    for row in levels[::-1]:
        for equal in np.split(row, np.flatnonzero(np.diff(row)) + 1):
            data += bytes([len(equal), equal[0]])
        data += b"\0\0"
    palette = b"".join(bytes([i, i, i, 0]) for i in range(256))
    file = bytearray(bmp(levels.shape[1], levels.shape[0], 8, 1, palette, data + b"\0\1"))
    struct.pack_into("<I", file, 2, len(file))
    struct.pack_into("<I", file, 34, len(data) + 2)
    return bytes(file)


MAKERS = {
    "lossy.webp": lambda rgb: encoded(rgb, "WEBP", quality=90),
    "lossless.webp": lambda rgb: encoded(rgb, "WEBP", lossless=True),
    "runs.bmp": lambda rgb: bmp_of_runs(luma(rgb)),
    "runs.tga": lambda rgb: encoded(rgb, "TGA", rle=True),
    "gray.tga": lambda rgb: encoded(luma(rgb), "TGA", rle=True),
    "a.gif": lambda rgb: encoded(rgb, "GIF"),
}
DAMAGE = {
    "zeroed tail": lambda data, at: data[:at].ljust(len(data), b"\0"),
    "gap": lambda data, at: data[:at] + data[at + len(data) // 10 :],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", MAKERS)
def test_a_zeroed_tail_or_a_gap_is_refused(name, damage):
    data = MAKERS[name](RGB)
    for percent in range(30, 90, 3):
        write(f"in/{percent}-{name}", DAMAGE[damage](data, len(data) * percent // 100))
    records = run("gray", "in", "-o", "out", "--format", "npy", "--json", code=1).lines
    assert [record["input"] for record in records if record["status"] != "failed"] == []


@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("name", MAKERS)
def test_a_picture_that_ends_flat_is_whole(name, level):
    for rows in (slice(20, None), slice(None, -20), slice(None)):
        rgb = RGB.copy()
        rgb[rows] = level
        assert_same(gray(write(name, MAKERS[name](rgb))), pillow_luma(name))


def test_zeros_in_the_alpha_of_a_lossy_webp_are_refused():
    alpha = luma(RGB)
    data = encoded(np.dstack([RGB, alpha]), "WEBP", quality=90)
    start = data.index(b"ALPH") + 8
    size = struct.unpack_from("<I", data, start - 4)[0]
    for at in range(size // 4, size - size // 8, size // 8):
        write("a.webp", data[: start + at] + bytes(size - at) + data[start + size :])
        refused("gray", "a.webp", "-o", "b.png", saying="damaged WebP")
    for level in (0, 128):
        alpha[20:] = level
        write("a.webp", encoded(np.dstack([RGB, alpha]), "WEBP", quality=90))
        assert_same(gray("a.webp", "--alpha", "keep")[..., 1], alpha)


def test_a_dicom_with_too_little_pixel_data():
    for size in (0, 96, DEEP.nbytes - 2):
        write("a.dcm", dicom(DEEP, data=DEEP.tobytes()[:size]))
        refused("gray", "a.dcm", "-o", "b.png", saying="truncated")
        refused("hist", "a.dcm", saying="truncated")


@needs_modules
@pytest.mark.parametrize(
    ("options", "dtype"),
    [("--jpeg --lossy", "u1"), *product(["--jpeg", "--rle", "--j2k", "--jpegls"], ["u1", "u2"])],
)
def test_a_dicom_with_a_cut_frame_inside(options, dtype):
    levels = luma(RGB).astype(dtype)
    data = compressed_dicom(levels, *options.split())
    error = np.abs(gray(write("a.dcm", data)).astype(int) - levels).max()
    assert error <= (16 if "lossy" in options else 0)

    item = b"\xfe\xff\0\xe0"
    start = data.index(item, data.index(item, data.index(b"\xe0\x7f\x10\0")) + 4) + 8
    frame = data[start:-8]
    half = frame[: len(frame) // 4 * 2]
    for cut in (half, half + b"\xff\xd9", half.ljust(len(frame), b"\0")):
        write("cut.dcm", data[: start - 4] + struct.pack("<I", len(cut)) + cut + data[-8:])
        run("gray", "cut.dcm", "-o", "b.png", code=1)


@needs_modules
@pytest.mark.parametrize("flaw", ["stray bytes", "JFIF version", "depth"])
def test_a_flaw_in_the_jpeg_of_a_dicom_does_not_end_the_batch(flaw):
    data = compressed_dicom(RGB, "--jpeg")
    start, depth = data.index(b"\xff\xd8"), data.index(b"\xff\xc3") + 4
    extra = b"abcd" if flaw == "stray bytes" else segment(0xE0, b"JFIF\0\2" + bytes(8))
    damaged = bytearray(data)
    if flaw == "depth":
        damaged[depth] = 174
    else:
        damaged[depth - 4 : depth - 4] = extra
        size = struct.unpack_from("<I", data, start - 4)[0]
        struct.pack_into("<I", damaged, start - 4, size + len(extra))
    result = run("hist", write("a.dcm", damaged), write("b.dcm", data), code=1)
    assert "a.dcm: damaged DICOM" in result.err and result.out == run("hist", "b.dcm").out


PRIVATE_ITEM = b"\xfe\xff\0\xe0\xff\xff\xff\xff" + struct.pack("<HHI", 9, 0x1002, 2) + b"ab"
UNDEFINED = struct.pack("<HH2s2xi", 9, 0x1001, b"UN", -1)
END_OF_ITEM, END_OF_VALUE = b"\xfe\xff\x0d\xe0" + bytes(4), b"\xfe\xff\xdd\xe0" + bytes(4)
ODD_DICOMS = {
    "tiff preamble": b"II*\0\x54\x18\x08\0" + dicom(DEEP)[8:],
    "private items": dicom(DEEP, private=UNDEFINED + PRIVATE_ITEM + END_OF_ITEM + END_OF_VALUE),
    "private bytes": dicom(DEEP, private=UNDEFINED + b"opaque" + END_OF_VALUE),
    "frames 01": dicom(DEEP, frames=b"01"),
    "frames +1": dicom(DEEP, frames=b" +1 "),
    "padding": dicom(DEEP) + element(0xFFFC, 0xFFFC, b"OB", bytes(20)),
}


@pytest.mark.parametrize("kind", ODD_DICOMS)
def test_a_whole_dicom_is_read(kind):
    assert_same(gray(write("a.dcm", ODD_DICOMS[kind])), DEEP)
    assert_same(gray("-", stdin=ODD_DICOMS[kind]), DEEP)


def test_a_dicom_without_a_picture_is_not_called_truncated():
    data = dicom(DEEP)
    refused("hist", write("a.dcm", data[: data.index(b"\x28\0\2\0US")]), saying="no picture")
    refused("hist", write("a.dcm", data[: data.index(b"\xe0\x7f\x10\0")]), saying="truncated")


def with_photometric(data, name):
    return data.replace(element(0x28, 4, b"CS", b"RGB "), element(0x28, 4, b"CS", name))


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_dicom_whose_colours_lie_in_planes(dtype):
    rgb = noise(6, 10, dtype=np.dtype(dtype).type)
    rows = element(0x28, 0x10, b"US", b"\6\0")
    data = dicom(rgb, data=rgb.transpose(2, 0, 1).tobytes())
    write("a.dcm", data.replace(rows, element(0x28, 6, b"US", b"\1\0") + rows))
    assert_same(gray("a.dcm"), luma(rgb))


@needs_modules
def test_a_dicom_whose_jpeg_2000_has_a_colour_transform():
    data = with_photometric(compressed_dicom(RGB, "--j2k"), b"YBR_RCT ")
    assert b"YBR_RCT" in data
    assert_same(gray(write("a.dcm", data)), luma(RGB))


def test_a_dicom_whose_jpeg_has_luma_and_chroma():
    def holding(frame):
        data = with_photometric(dicom(RGB, data=b""), b"YBR_FULL_422").replace(
            element(2, 0x10, b"UI", b"1.2.840.10008.1.2.1\0"),
            element(2, 0x10, b"UI", b"1.2.840.10008.1.2.4.50"),
        )
        items = [b"\xfe\xff\0\xe0" + struct.pack("<I", len(item)) + item for item in (b"", frame)]
        return write("a.dcm", data[:-4] + b"\xff" * 4 + b"".join(items) + END_OF_VALUE)

    frame = encoded(RGB, "JPEG", subsampling=1)
    assert_same(gray(holding(frame)), pillow_luma(write("a.jpg", frame)))
    refused("hist", holding(frame[: len(frame) // 2]), saying="truncated")
    refused("hist", holding(encoded(RGB[:50], "JPEG")), saying="other samples")


def test_a_tiff_that_is_also_a_dicom_goes_by_its_name():
    data = bytearray(tifffile_bytes(noise(20, 20, 1)))
    # The IFD moves to the end, out of the way of DICOM's signature.
    table = data[8 : 14 + 12 * data[8]]
    data[4:8], data[128:132] = struct.pack("<I", len(data)), b"DICM"
    assert_same(gray(write("a.tif", data + table)), noise(20, 20, 1))


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_monochrome1_is_inverted_over_the_stored_bits(bits):
    values = DEEP >> 16 - bits
    run("gray", write("a.dcm", dicom(values, bits, b"MONOCHROME1 ")), "-o", "b.tif")
    assert_same(gray("b.tif"), 2**bits - 1 - values)
    assert_same(gray("a.dcm"), values)


@pytest.mark.device
@pytest.mark.parametrize("options", [[], ["-restart", "1"], ["-optimize"], ["-progressive"]])
@pytest.mark.parametrize(
    "trailer",
    [b"\0\0\1\x0a\x0e\0\0\0Image_UTC_Data", noise(9, 99).tobytes()],
    ids=["text", "noise"],
)
def test_a_whole_scan_with_a_trailer_in_place_of_its_end_marker(options, trailer):
    data = jpeg(RGB, "420", *options)
    assert_same(gray(write("a.jpg", data[:-2] + trailer)), pillow_luma(write("plain.jpg", data)))
    for how in ([], ["--lossless"]):
        write("a.jpg", data[:-2] + trailer)
        run("gray", "a.jpg", "--in-place", *how, code=1 if "-progressive" in options else 0)
        assert Path("a.jpg").read_bytes().endswith(trailer)
        write("cut.jpg", data[: len(data) // 2] + trailer)
        run("gray", "cut.jpg", "-o", "b.jpg", *how, code=1)

    # A gray JPEG is copied, and not decoded.
    data = jpeg(RGB, "420", "-grayscale", *options)
    assert "after the end" in run("gray", write("a.jpg", data[:-2] + trailer), "-o", "b.jpg").err
    assert_same(pillow_luma("b.jpg"), pillow_luma(write("plain.jpg", data)))
