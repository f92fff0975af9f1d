"""HEIC, AVIF and JPEG XL, against the tools of libheif, libavif and libjxl."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from heif_maker import box, coded, container, decode, encode, tool
from makers import exif, luma, noise, png, save, scene, write
from program import PROGRAM, assert_same, gray, info, needs_modules, refused, run, table

pytestmark = needs_modules

KINDS = ["heic", "avif", "jxl"]
RGB = scene(70, 100)
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description dc:title="Kept"/></x:xmpmeta>'


def assert_near(actual, expected, levels):
    assert actual.shape == expected.shape
    assert np.abs(actual.astype(float) - expected).max() <= levels


@pytest.mark.parametrize(
    "name, options",
    [
        ("a.heic", ""),
        ("a.heic", "-p chroma=444 --matrix_coefficients 1"),
        ("a.heic", "-p chroma=422"),
        ("a.avif", "-y 444"),
        ("a.avif", "-y 444 --cicp 1/13/8"),
        ("a.avif", "--lossless"),
        ("a.jxl", "-d 0"),
        ("a.jxl", "-d 2"),
    ],
)
def test_each_colour_is_the_reference_decoders(name, options):
    expected = decode(encode(name, RGB, *options.split()))
    for channel, weights in enumerate(["1,0,0", "0,1,0", "0,0,1"]):
        assert_near(gray(name, "--weights", weights), expected[..., channel], 1)


@pytest.mark.parametrize(
    "name, options",
    [("a.heic", "-L -b 10"), ("a.avif", "-d 10 --min 0 --max 0"), ("a.jxl", "-d 0")],
)
def test_deep_pixels_and_alpha(name, options):
    pixels = np.repeat(noise(66, 70, 2, np.uint16), [3, 1], axis=2)
    # cjxl keeps only 8 bits of alpha.
    pixels[..., 3] = (pixels[..., 3] >> 8) * 257
    encode(name, pixels, *options.split())
    assert_near(gray(name, "--alpha", "keep"), pixels[..., 2:], 0 if "jxl" in name else 128)


@pytest.mark.parametrize("matrix", [1, 6, 9])
def test_limited_range_in_an_avif_grid(matrix):
    # Against the source, because avifdec's own conversion of limited range is coarse.
    pixels = scene(64, 128)
    options = f"-y 444 -r limited --cicp 1/13/{matrix} --min 0 --max 0 --grid 2x1"
    assert_near(
        gray(encode("a.avif", pixels, *options.split()), "--weights", "0,0,1"), pixels[..., 2], 3
    )


def test_stored_values_are_not_stretched():
    values = noise(9, 9, 1, np.uint16) >> 6
    stretched = (values / 1023 * 65535).round().astype(np.uint16)
    encode("a.avif", stretched, "-d", 10, "-y", 400, "--min", 0, "--max", 0)
    counts = table("a.avif", "--range", "0:1024", "--bins", 1024)
    assert counts.tolist() == np.bincount(values.ravel(), minlength=1024).tolist()


def test_avif_and_jpeg_xl_are_turned_once():
    encode("a.avif", RGB, "--lossless", "--crop", "10,20,40,30", "--irot", 1, "--imir", 1)
    assert_same(gray("a.avif"), np.fliplr(np.rot90(luma(RGB)[20:50, 10:50])))
    encode("a.jxl", save("a.jpg", RGB, exif=exif(6)))
    assert_near(gray("a.jxl"), luma(decode("a.jxl")), 0)
    assert gray("a.jxl").shape == (100, 70)


def test_an_animation_gives_its_first_frame_and_is_not_replaced():
    frames = [write(f"{i}.png", png(noise(16, 16, seed=i))) for i in range(3)]
    tool("avifenc", "-s", 10, "--lossless", *frames, "a.avif")
    first, *others = map(Image.open, frames)
    first.save("all.png", save_all=True, append_images=others, duration=100)
    for name in ("a.avif", encode("a.jxl", "all.png", "-d", 0)):
        assert_same(gray(name), luma(noise(16, 16)))
        assert info(name)["pages"] == 3
        refused("gray", name, "--in-place", saying="only the first")


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [3, 4])
def test_what_is_written_is_gray_and_opens_elsewhere(dtype, channels):
    write("a.png", png(noise(33, 47, channels, dtype)))
    expected = np.atleast_3d(gray("a.png", "--alpha", "keep"))
    assert run("gray", "a.png", "-o", "b.jxl").err == ""
    notes = run("gray", "a.png", "-o", "b.avif", "--quality", 100).err
    assert ("12 of the 16 bits" in notes) == (dtype == np.uint16)
    for name, levels in (("b.jxl", 0), ("b.avif", 0 if dtype == np.uint8 else 9)):
        assert_near(np.atleast_3d(decode(name))[..., ::3], expected, levels)
    assert "Grayscale" in tool("jxlinfo", "b.jxl") and "YUV400" in tool("avifdec", "-i", "b.avif")


def test_floats_survive_jpeg_xl():
    values = np.random.default_rng(0).normal(0, 9, (20, 30)).astype(np.float32)
    np.save("a.npy", values)
    run("gray", "a.npy", "-o", "b.jxl")
    assert_same(gray("b.jxl"), values)


@pytest.mark.parametrize("kind", ["avif", "jxl"])
def test_quality_trades_size_and_threads_change_no_byte(kind):
    save("a.png", scene(300, 400))
    for name, quality, threads in (("low", 40, 1), ("high", 90, 1), ("same", 90, 3)):
        run("gray", "a.png", "-o", f"{name}.{kind}", "--quality", quality, "-j", threads)
    low, high, same = (Path(f"{name}.{kind}").read_bytes() for name in ("low", "high", "same"))
    assert len(low) < len(high) and high == same
    assert np.abs(gray(f"high.{kind}").astype(int) - gray("a.png")).mean() < 4


def test_exif_and_xmp_cross_every_format():
    write("a.exif", exif()[6:])
    encode("a.avif", RGB, "--exif", "a.exif", "--xmp", write("a.xmp", XMP))
    for source, target in (("a.avif", "b.jxl"), ("b.jxl", "c.avif"), ("c.avif", "d.jpg")):
        assert run("gray", source, "-o", target).err == ""
    run("gray", encode("e.heic", "d.jpg"), "-o", "f.jpg")
    for name in ("d.jpg", "f.jpg"):
        assert Image.open(name).getexif()[271] == "Maker" and XMP in Path(name).read_bytes()


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_or_oversized_file_is_an_error(kind):
    name = encode(f"a.{kind}", RGB)
    refused("gray", name, "-o", "b.png", "--max-pixels", 6999, saying="--max-pixels")
    run("gray", name, "-o", "c.png", "--max-pixels", 7000)
    whole = Path(name).read_bytes()
    for size in (30, len(whole) // 2, len(whole) - 1):
        refused("gray", write(name, whole[:size]), "-o", "b.png", saying="truncated")
    half = len(whole) // 2
    assert "damaged" in run("hist", write(name, whole[:half].ljust(len(whole), b"\0")), code=1).err


def test_a_short_hevc_stream_is_an_error():
    kind, data, properties = coded(noise(128, 128, 1))
    short = data[4 : len(data) // 2]
    write("a.heic", container([(kind, len(short).to_bytes(4, "big") + short, properties)]))
    refused("hist", "a.heic", saying="damaged HEIC")


@pytest.mark.parametrize(
    "name, options", [("a.avif", ""), ("a.jxl", ""), ("a.jxl", "--container=1")]
)
def test_in_place_loses_nothing_unsaid(name, options):
    whole = Path(encode(name, RGB, *options.split())).read_bytes()
    for more in (box(b"mine", b"secret"), b"some trailing words"):
        refused("gray", write(name, whole + more), "--in-place", saying="is left out")
    run("gray", write(name, whole), "--in-place")
    assert info(name)["channels"] == 1
    os.utime(name, (0, 0))
    run("gray", name, "--in-place")
    assert os.stat(name).st_mtime == 0


def test_heic_is_not_written():
    refused("gray", encode("a.heic", RGB), "--in-place", saying="cannot write HEIC")
    refused("gray", "a.heic", "-o", "b.heic", saying="can be written", code=2)


def test_a_phones_folder():
    for name in ("in/a.DNG", "in/b.dng", "in/c.MOV"):
        write(name, b"\1" * 9)
    os.rename(encode("a.heic", RGB), "in/IMG.HEIC")
    os.utime("in/IMG.HEIC", (1e9, 1e9))
    notes = run("gray", "in", "-o", "out/", "--format", "jpg", "--preserve-times").err
    assert "not read: 2 camera raw files, 1 video" in notes
    assert os.stat("out/IMG.jpg").st_mtime == 1e9


def test_a_missing_module_names_its_package():
    os.mkdir("bin")
    program = [shutil.copy(PROGRAM, "bin")]
    for kind, package in zip(KINDS, ["libde265", "libavif", "libjxl"], strict=True):
        refused("hist", encode(f"a.{kind}", RGB), program=program, saying=f"install {package}")
