"""--stored gives a palette's indices, and samples of a few bits as their bare numbers."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from makers import bmp, chunk, counts, encoded, noise, tiff, write
from program import assert_same, refused, run, table

PALETTE = noise(1, 256)[0]


def indices_of(bits):
    return noise(37, 53, 1, seed=bits) >> (8 - bits)


def packed(indices, bits, alignment):
    rows = np.unpackbits(indices[..., None], axis=2)[..., 8 - bits :].reshape(len(indices), -1)
    return np.packbits(np.pad(rows, ((0, 0), (0, -rows.shape[1] % (8 * alignment)))), axis=1)


def assert_stored(name, expected):
    """The sums along both axes place the numbers, and the histogram counts them."""
    for axis, label in enumerate("yx"):
        run("sum", name, "--stored", "--axis", label, "-o", "sums.npy")
        np.testing.assert_array_equal(np.load("sums.npy").ravel(), expected.sum(axis), name)
    if expected.dtype == np.uint8:
        assert_same(table(name, "--stored"), counts(expected))


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_the_indices_are_pillows(bits):
    image = Image.fromarray(indices_of(bits), "P")
    image.putpalette(PALETTE[: 2**bits].tobytes())
    for name, options in {
        "a.png": {"bits": bits},
        "b.png": {"bits": bits, "transparency": 1},
        "a.gif": {},
        "b.gif": {"transparency": 1, "interlace": False},
        "a.tif": {"compression": "tiff_lzw"},
        "a.bmp": {},
        "a.tga": {},
        "b.tga": {"compression": "tga_rle"},
    }.items():
        image.save(name, **options)
        assert_stored(name, np.asarray(Image.open(name)))


@pytest.mark.parametrize("bits", [1, 4, 8])
def test_the_files_that_pillow_only_reads(bits):
    indices = indices_of(bits)
    height, width = indices.shape
    colours = PALETTE[: 2**bits]
    entries = np.pad(colours, ((0, 0), (0, 1))).tobytes()
    write("a.bmp", bmp(width, height, bits, 0, entries, packed(indices[::-1], bits, 4).tobytes()))
    header = struct.pack(">8I", 0x59A66A95, width, height, bits, 0, 1, 1, colours.size)
    write("a.ras", header + colours.T.tobytes() + packed(indices, bits, 2).tobytes())
    names = ["a.bmp", "a.ras"]
    if bits == 8:
        runs = b"".join(np.c_[np.ones_like(row), row].tobytes() + bytes(2) for row in indices[::-1])
        names.append(write("b.bmp", bmp(width, height, 8, 1, entries, runs + b"\0\1")))
        header = struct.pack(">4sH6xHIIHHI", b"8BPS", 1, 1, height, width, 8, 2, 768)
        names.append(write("a.psd", header + colours.T.tobytes() + bytes(10) + indices.tobytes()))
        for name in names:
            assert_same(np.asarray(Image.open(name)), indices)
    for name in names:
        assert_stored(name, indices)


def test_indices_of_16_bits():
    indices = noise(9, 7, 1, np.uint16) % 999
    header = struct.pack("<xBBHHB4xHHBB", 1, 1, 0, 999, 24, 7, 9, 16, 0x20)
    assert_stored(write("a.tga", header + noise(1, 999).tobytes() + indices.tobytes()), indices)


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_gray_of_a_few_bits(bits):
    numbers = indices_of(bits)
    height, width = numbers.shape
    rows = np.pad(packed(numbers, bits, 1), ((0, 0), (1, 0))).tobytes()
    start = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIB4x", width, height, bits))
    end = chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    assert_stored(write("a.png", start + end), numbers)
    assert_stored(write("b.png", start + chunk(b"tRNS", b"\0\1") + end), numbers)
    for photometric in (0, 1):
        tags = {258: [bits], 262: [photometric]}
        file = tiff(width, height, [packed(numbers, bits, 1).tobytes()], tags)
        assert_stored(write("a.tif", file), numbers)


def test_a_frame_that_leaves_pixels_without_an_index_is_refused():
    file = bytearray(encoded(indices_of(4), "GIF"))
    file[6] += 1
    refused("hist", write("a.gif", bytes(file)), "--stored", saying="leave out --stored")
