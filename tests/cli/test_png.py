"""Both PNG readers: the fast path, and libpng."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from makers import (
    chunk,
    luma,
    noise,
    png,
    save,
    write,
)
from program import ROOT, assert_same, gray, refused, run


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


ADAM7 = [
    (0, 0, 8, 8),
    (4, 0, 8, 8),
    (0, 4, 4, 8),
    (2, 0, 4, 4),
    (0, 2, 2, 4),
    (1, 0, 2, 2),
    (0, 1, 1, 2),
]


def cgbi(stored, interlaced=False):
    """As Xcode writes it: blue first, and Deflate data without zlib's header and checksum."""
    height, width, channels = stored.shape
    stored = stored[..., [2, 1, 0, 3][:channels]]
    passes = [stored[y::dy, x::dx] for x, y, dx, dy in ADAM7] if interlaced else [stored]
    plain = [png(part.copy(), filters=(4, 2, 1, 3)) for part in passes if part.size]
    data = zlib.compress(b"".join(zlib.decompress(file[41:-16]) for file in plain))[2:-4]
    header = struct.pack(">II5B", width, height, 8, 6 if channels == 4 else 2, 0, 0, interlaced)
    pieces = [chunk(b"IDAT", data[at : at + 999]) for at in range(0, len(data), 999)]
    start = [plain[0][:8], chunk(b"CgBI", b"\x50\0\x20\2"), chunk(b"IHDR", header)]
    return b"".join([*start, *pieces, chunk(b"IEND", b"")])


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize("size", [(1, 1), (3, 2), (180, 181)])
def test_apples_cgbi(size, interlaced):
    rgb = noise(*size)
    assert_same(gray(write("a.png", cgbi(rgb, interlaced))), luma(rgb))

    alpha = noise(*size, 1, seed=1) | 0x80
    premultiplied = np.round(rgb * (alpha[..., None] / 255)).astype(np.uint8)
    write("a.png", cgbi(np.dstack([premultiplied, alpha]), interlaced))
    assert run("gray", "a.png", "--in-place").err == ""
    result = np.asarray(Image.open("a.png"))
    assert_same(result[..., 1], alpha)
    assert np.abs(result[..., 0].astype(int) - luma(rgb)).max() <= 1


def test_a_damaged_cgbi_is_refused():
    data = cgbi(noise(60, 60))
    refused(
        "hist", write("a.png", data[: data.rindex(b"IDAT") - 4] + data[-12:]), saying="truncated"
    )
    refused("hist", write("a.png", data[:900] + bytes(9) + data[909:]), saying="bad checksum")


@pytest.mark.parametrize(("gamma", "stays"), [(100000, True), (45455, False)])
def test_a_gamma_stays_beside_a_profile_only_if_they_agree(gamma, stays):
    """The cICP chunk says linear light, and overrules the gamma."""
    chunks = chunk(b"cICP", bytes([1, 8, 0, 1])), chunk(b"gAMA", gamma.to_bytes(4, "big"))
    pixels = noise(5, 7)
    run("gray", write("a.png", png(pixels, *chunks)), "-o", "b.png")
    written = Image.open("b.png")
    assert_same(np.asarray(written), luma(pixels))
    assert "icc_profile" in written.info and ("gamma" in written.info) == stays
    assert b"cICP" not in Path("b.png").read_bytes()


def kinds_of_picture():
    y, x = np.indices((700, 900))
    photo = np.asarray(Image.open(ROOT / "samples/marbles.png").convert("L"))
    page = np.where((noise(700, 900, 1) < 9) & (y % 16 < 9), 0, 255)
    return {
        "photo": np.tile(photo, (3, 1)),
        "noise": noise(700, 900, 1),
        "page": page,
        "scan": page * 0.9 + noise(700, 900, 1) % 5,
        "texture": np.tile(noise(700, 101, 1), 9),
        "hatching": (x + y) % 3 * 100,
        # Our own blocks and ISA-L's follow each other in both orders.
        "mixed": np.vstack([noise(700, 900, 1) % 9, page, noise(700, 900, 1) % 9, page]),
        "one": np.zeros((1, 1)),
    }


@pytest.mark.parametrize("extension", ["png", "tif"])
def test_the_default_compression_is_exact_and_about_as_small_as_the_first_level(extension):
    for name, values in kinds_of_picture().items():
        pixels = values.astype(np.uint8)
        source = save(f"{name}.pgm", pixels)
        run("gray", source, "-o", quick := Path(f"quick-{name}.{extension}"))
        run("gray", source, "-o", first := Path(f"first-{name}.{extension}"), "--compression", 1)
        assert_same(np.asarray(Image.open(quick)), pixels)
        assert quick.stat().st_size < 1.1 * first.stat().st_size + 100, name
