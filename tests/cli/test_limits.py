"""Small files that claim much are refused at once, under a cap on memory and time."""

import struct
import zlib

import numpy as np
import pytest

from makers import (
    chunk,
    dicom,
    encoded,
    exr,
    noise,
    one_of_each,
    save,
    write,
)
from program import assert_same, gray, not_sanitized, refused, run

EACH = {**one_of_each(), "a.dcm": dicom(noise(2, 2, 1)), "a.exr": exr(Y=np.ones((1, 1), "f4"))}
CAPS = {"AS": 200 << 20, "CPU": 2}


def patched(name, at, layout, *values):
    """A good file with other values at an offset, or just after some bytes."""
    data = bytearray(EACH[name])
    offset = at if isinstance(at, int) else data.index(at) + len(at)
    struct.pack_into(layout, data, offset, *values)
    return bytes(data)


def png_of(width, height, depth=8, interlace=0):
    header = chunk(b"IHDR", struct.pack(">IIBB2xB", width, height, depth, 2, interlace))
    return (
        EACH["a.png"][:8] + header + chunk(b"IDAT", zlib.compress(bytes(999))) + chunk(b"IEND", b"")
    )


def tiff_of(width, height, pages=1, last_link=0):
    """Gray pages, which all have the one byte at offset 8."""
    tags = {256: width, 257: height, 258: 8, 262: 1, 273: 8, 278: height, 279: 1}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    page = struct.pack("<H", len(tags)) + entries
    links = [10 + (len(page) + 4) * i for i in range(1, pages)] + [last_link]
    return b"II*\0\x0a\0\0\0\x07\0" + b"".join(page + struct.pack("<I", link) for link in links)


def npy_of(shape):
    header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header + b"\1"


def claiming(width, height):
    """A file of each format that gives these sides, and lacks nearly all of their pixels."""
    files = {
        "a.png": png_of(width, height),
        "interlaced.png": png_of(width, height, 16, 1),
        "a.tif": tiff_of(width, height),
        "a.bmp": patched("a.bmp", 18, "<ii", width, height),
        "a.psd": patched("a.psd", 14, ">II", height, width),
        "a.hdr": f"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y {height} +X {width}\n".encode(),
        "a.ras": struct.pack(">8I", 0x59A66A95, width, height, 24, 0, 1, 0, 0),
        "a.ppm": f"P3 {width} {height} 255\n".encode(),
        "a.exr": patched(
            "a.exr", b"dataWindow\0box2i\0\x10" + bytes(11), "<II", width - 1, height - 1
        ),
        "a.jp2": struct.pack(">IH2xII24xHBBB", 0xFF4FFF51, 41, width, height, 1, 7, 1, 1)
        + struct.pack(">HH2xI2xHH", 0xFF90, 10, 14, 0xFF93, 0xFFD9),
    }
    if max(width, height) < 65536:
        rows = b"\x28\0\x10\0US\2\0"
        files |= {
            "a.jpg": patched("a.jpg", b"\xff\xc0\0\x11\x08", ">HH", height, width),
            "a.gif": patched("a.gif", 6, "<HH", width, height),
            "a.tga": patched("a.tga", 12, "<HH", width, height),
            "a.dcm": patched("a.dcm", rows, "<H8sH", height, b"\x28\0\x11\0US\2\0", width),
        }
    return files


@not_sanitized
@pytest.mark.parametrize("name", claiming(1, 1))
def test_sides_past_max_pixels(name):
    write(name, claiming(60_000, 60_000)[name])
    refused("gray", name, "-o", "b.tif", saying="past the limit of 1000000000 pixels", limits=CAPS)


@not_sanitized
@pytest.mark.parametrize("sides", [(30_000, 30_000), (900_000_000, 1)])
@pytest.mark.parametrize(
    "name", ["a.png", "interlaced.png", "a.tif", "a.bmp", "a.psd", "a.ppm", "a.hdr"]
)
def test_sides_that_the_file_is_too_short_for(name, sides):
    refused(
        "gray", write(name, claiming(*sides)[name]), "-o", "b.png", saying="truncated", limits=CAPS
    )


def jpeg_of_scans(count):
    data = encoded(np.zeros((800, 800), np.uint8), "JPEG", progressive=True)
    first = data.index(b"\xff\xda")
    end = data.index(b"\xff\xc4", first)
    # Without successive approximation, libjpeg lets a scan repeat.
    scan = data[first : first + 9] + b"\0" + data[first + 10 : end]
    return data[:first] + scan * count + b"\xff\xd9"


def nested_dicom(depth, with_lengths):
    inner = b""
    for _ in range(depth):
        outer_size, size = (len(inner) + 8, len(inner)) if with_lengths else (-1, -1)
        ends = b"" if with_lengths else struct.pack("<HHiHHi", 0xFFFE, 0xE00D, 0, 0xFFFE, 0xE0DD, 0)
        inner = (
            struct.pack("<HH2s2xiHHi", 8, 0x1140, b"SQ", outer_size, 0xFFFE, 0xE000, size)
            + inner
            + ends
        )
    data = dicom(noise(2, 2, 1))
    at = data.index(b"\x28\0\2\0US")
    return data[:at] + inner + data[at:]


@not_sanitized
@pytest.mark.parametrize("with_lengths", [False, True])
def test_deep_dicom_nesting_costs_no_stack(with_lengths):
    write("a.dcm", nested_dicom(5000, with_lengths))
    assert_same(gray("a.dcm", limits={**CAPS, "STACK": 256 << 10}), noise(2, 2, 1))


CLAIMS = {
    "pages.tif": (lambda: tiff_of(1, 1, 70_000), "past the limit of 65534 pages"),
    "scans.jpg": (lambda: jpeg_of_scans(5000), "past the limit of 1000 scans"),
    "size.npy": (lambda: npy_of((10**13, 10**13, 3)), "past the limit of 2^63 bytes"),
    "rank.npy": (lambda: npy_of((1,) * 65), "past the limit of 64 dimensions"),
    "nested.npy": (lambda: npy_of("(" * 100_000), "malformed"),
    "header.npy": (lambda: b"\x93NUMPY\2\0\xff\xff\xff\xff{", "past the limit of 1 MiB"),
    "size.pgm": (lambda: b"P5 99999999999 99999999999 255\n", "past the limit of 2^63 bytes"),
    "size.pfm": (lambda: b"PF 99999999999 99999999999 -1\n", "past the limit of 2^63 bytes"),
    "word.pgm": (lambda: b"P5 " + b"1" * 10**6, "past the limit of 64 letters"),
}


@not_sanitized
@pytest.mark.parametrize("name", CLAIMS)
def test_counts_and_nesting(name):
    make, saying = CLAIMS[name]
    refused("gray", write(name, make()), "-o", "b.tif", saying=saying, limits=CAPS)


@not_sanitized
def test_a_fortran_record_that_claims_two_gigabytes():
    data = struct.pack("<i", 2**31 - 4) + bytes(8)
    for name in (write("a.dat", data), "-"):
        refused("sum", name, "--fortran", stdin=data, saying="record 1 is truncated", limits=CAPS)


def test_pages_that_link_in_a_circle_are_read_once():
    run("gray", write("a.tif", tiff_of(1, 1, 3, last_link=10)), "-o", "b.tif")
    assert run("info", "b.tif", "--json").lines[0]["pages"] == 3


def test_just_within_the_limits():
    assert run("info", write("a.tif", tiff_of(1, 1, 65_534)), "--json").lines[0]["pages"] == 65_534
    assert run("hist", write("a.jpg", jpeg_of_scans(1000)), "--json").lines[0]["total"] == 640_000
    assert run("sum", write("a.npy", npy_of((1,) * 64))).out == "1\n"
    for with_lengths in (False, True):
        run("info", write("a.dcm", nested_dicom(32, with_lengths)))
    # Deflate at its best, which the check of a PNG's length must allow.
    save("black.png", np.zeros((4000, 4000), bool), compress_level=9)
    assert run("hist", "black.png", "--json").lines[0]["counts"][0] == 16_000_000


def test_max_pixels_spares_what_streams():
    write("a.png", encoded(noise(10, 10), "PNG"))
    refused("hist", "a.png", "--max-pixels", 99, saying="--max-pixels")
    run("hist", "a.png", "--max-pixels", 100)
    run("gray", save("a.ppm", noise(10, 10)), "-o", "b.pgm", "--max-pixels", 99)


@not_sanitized
def test_scans_are_counted_before_they_are_decoded():
    """Decoding the first thousand of these would take many times the cap."""
    data = bytearray(jpeg_of_scans(1))
    first = data.index(b"\xff\xda")
    struct.pack_into(">HH", data, data.index(b"\xff\xc2") + 5, 8000, 8000)
    # Each block has the shortest code, which is one zero bit.
    scan = data[first : first + 10] + bytes(1000 * 1000 // 8)
    write("a.jpg", bytes(data[:first]) + bytes(scan) * 1001 + b"\xff\xd9")
    refused("hist", "a.jpg", saying="past the limit of 1000 scans", limits={"CPU": 2})
