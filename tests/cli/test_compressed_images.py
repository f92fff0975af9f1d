"""An image in a compressed file or a pipe takes no more memory than --memory allows."""

import gzip
import tarfile
import zipfile

import pytest

from archive_maker import zstd
from makers import encoded, luma, noise, one_of_each, one_of_each_by_module, png, write
from program import assert_same, gray, needs_modules, not_sanitized, refused, run, table
from test_costs import MIB, peak_bytes

ZEROS = zstd(bytes(16 * MIB))
STREAMED = ["a.png", "a.jpg", "lzw.tif", "a.ppm", "a.pfm"]
HELD = ["a.webp", "a.gif", "a.bmp", "a.tga", "a.psd", "a.hdr"]


@not_sanitized
@pytest.mark.parametrize("name", STREAMED)
def test_a_format_that_streams_is_never_held(name):
    file = one_of_each()[name]
    packed = write(f"{name}.zst", zstd(file) + ZEROS * 8)
    assert peak_bytes("gray", packed, "-o", "b.npy") < 64 * MIB
    assert_same(gray("b.npy"), gray(write(name, file)))


@pytest.mark.parametrize("name", HELD)
def test_a_format_that_is_held_has_a_limit(name):
    file = one_of_each()[name]
    packed = write(f"{name}.zst", zstd(file) + ZEROS)
    for command in (["gray", "-o", "b.png"], ["hist"], ["info"]):
        refused(*command, packed, "--memory", "30M", saying="limit of 10 MiB")
    assert_same(gray(packed, "--memory", "60M"), gray(write(name, file)))


@needs_modules
def test_the_modules_have_the_same_limit():
    for name, file in one_of_each_by_module().items():
        packed = write(f"{name}.zst", zstd(file) + ZEROS)
        if name == "a.dcm":
            # Its frames are read one by one, so that it is never held whole.
            assert table(packed, "--memory", "30M").sum() == table(write(name, file)).sum() > 0
            continue
        refused("hist", packed, "--memory", "30M", saying="limit of 10 MiB")


def test_the_limit_without_the_option():
    packed = write("a.bmp.zst", zstd(one_of_each()["a.bmp"]) + ZEROS * 4096)
    refused("hist", packed, saying="limit of 512 MiB")


@pytest.mark.parametrize("kind", ["TIFF", "BMP"])
def test_large_images_from_every_kind_of_stream(kind):
    """The black rows become holes in the temporary file."""
    rgb = noise(50, 2000).repeat(60, axis=0)
    rgb[:200] = rgb[-200:] = 0
    file = encoded(rgb, kind)
    name = f"a.{kind.lower()}"
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(name, file)
    with tarfile.open("a.tgz", "w:gz", compresslevel=1) as archive:
        archive.add(write(name, file))
    expected = luma(rgb)
    for source in (f"a.zip/{name}", f"a.tgz/{name}", write(f"{name}.zst", zstd(file))):
        assert_same(gray(source), expected)
    assert_same(gray("-", "--memory", "1M", stdin=file), expected)


def test_damage_after_the_part_in_memory_is_found():
    packed = bytearray(gzip.compress(png(noise(9, 9)) + bytes(20 * MIB), 1))
    packed[-6] ^= 1
    refused("hist", write("a.png.gz", packed), saying="checksum")


def test_a_temporary_file_that_cannot_be_written():
    file = png(noise(9, 9)) + b"junk" * 4 * MIB
    result = run("hist", write("a.png.zst", zstd(file)), limits={"FSIZE": MIB}, code=1)
    assert "TMPDIR" in result.err and result.data == b""
