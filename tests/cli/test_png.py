"""Both PNG readers: the fast path, and libpng."""

import zlib

import numpy as np
import pytest

from makers import (
    chunk,
    luma,
    noise,
    png,
    write,
)
from program import assert_same, gray, refused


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


@pytest.mark.parametrize("extra", [b"", chunk(b"tRNS", bytes(2))], ids=["fast path", "libpng"])
def test_png_flaws_that_harm_no_pixel(extra):
    def with_least_window(stream):
        return b"\x08\x1d" + stream[2:]

    pixels = np.tile(noise(8, 256, 1), (16, 1))
    bad_name = chunk(b"tEXt", b"a\0b").replace(b"E", b"\1", 1)
    for data in (png(pixels, extra, edit=with_least_window), png(pixels, extra, bad_name)):
        assert_same(gray(write("a.png", data), "--alpha", "drop"), pixels)

    # libpng takes a chunk for too large by its own estimate of what deflate may add.
    def with_empty_blocks(stream):
        return stream[:2] + b"\0\0\0\xff\xff" * 1_700_000 + stream[2:]

    data = png(pixels, extra, edit=with_empty_blocks)
    assert_same(gray(write("a.png", data), "--alpha", "drop"), pixels)
