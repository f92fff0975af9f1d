"""The pixels and the metadata that gray writes."""

import io
import struct

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from makers import (
    chunk,
    counts,
    encoded,
    exif,
    luma,
    noise,
    npy,
    pillow_luma,
    png,
    save,
    scene,
    write,
)
from program import assert_same, gray, needs_modules, refused, run, table


@pytest.mark.device
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_many_strips_equal_opencv(dtype):
    rgb = noise(1201, 1003, dtype=dtype)
    assert_same(gray(write("a.npy", npy(rgb)), "-j", 5), luma(rgb))
    assert_same(gray(write("a.png", png(rgb)), "-j", 3), luma(rgb))


@pytest.mark.device
def test_luma_modes():
    rgb = noise(300, 301)
    save("a.png", rgb)
    assert_same(gray("a.png", "--luma", "pillow"), np.asarray(Image.fromarray(rgb).convert("L")))
    own = np.clip((rgb @ np.array([49152, -8192, 3277]) + 16384) >> 15, 0, 255).astype(np.uint8)
    assert_same(gray("a.png", "--weights", "1.5,-0.25,0.1"), own)
    assert_same(
        gray("a.png", "--luma", "linear"), gray("a.png", "--luma", "linear", "--device", "cpu")
    )


def test_depths():
    save("a.png", np.full((2, 2), 30001, np.uint16))
    assert (gray("a.png") == 30001).all() and (gray("a.png", "--depth", 8) == 117).all()
    assert "depth is scaled from 16 bits to 8" in run("gray", "a.png", "-o", "a.jpg").err
    assert (np.asarray(Image.open("a.jpg")) == 117).all()
    floats = np.array([[-1, 0.5, 7, np.nan]], np.float32)
    assert_same(gray(write("f.npy", npy(floats))), floats)
    assert gray("f.npy", "--depth", 16).tolist() == [[0, 12288, 65535, 0]]
    assert gray("f.npy", "--depth", 16, "--range", "0:1").tolist() == [[0, 32768, 65535, 0]]
    assert gray(save("b.png", np.array([[51]], np.uint8)), "--depth", 32) == np.float32(0.2)


def test_no_decoder_makes_the_gray():
    palette = Image.new("P", (3, 2))
    palette.putpalette([177, 175, 175])
    assert (gray(save("p.png", palette)) == 176).all() and table("p.png")[176] == 6
    green = np.array([[[0, 255, 0]]], np.uint8)
    for extra in (b"", chunk(b"sRGB", b"\0"), chunk(b"gAMA", struct.pack(">I", 45455))):
        assert gray(write("g.png", png(green, extra))) == 150


@pytest.mark.device
def test_alpha():
    save("a.png", np.array([[[255, 0, 0, 0], [0, 255, 0, 51]]], np.uint8))
    assert gray("a.png", "--alpha", "drop").tolist() == [[76, 150]]
    assert gray("a.png", "--alpha", "black").tolist() == [[0, 30]]
    assert gray("a.png").tolist() == [[255, 234]]
    run("gray", "a.png", "-o", "b.png", "--hist", "b.csv")
    assert np.asarray(Image.open("b.png")).tolist() == [[[76, 0], [150, 51]]]
    assert np.loadtxt("b.csv", delimiter=",", skiprows=1)[:, 1].nonzero()[0].tolist() == [76, 150]


def test_hidden_red_is_white_in_jpeg():
    save("a.png", np.full((8, 8, 4), (255, 0, 0, 0), np.uint8))
    assert "flattened onto white" in run("gray", "a.png", "-o", "a.jpg").err
    assert (np.asarray(Image.open("a.jpg")) == 255).all()


@pytest.mark.parametrize(
    ("extension", "dtypes"),
    [
        *[(name, ["u1", "u2"]) for name in ("png", "pgm")],
        *[(name, ["u1"]) for name in ("webp", "bmp")],
        ("tif", ["u1", "u2", "f4"]),
        ("pfm", ["f4"]),
        pytest.param("exr", ["f4"], marks=needs_modules),
        pytest.param("jp2", ["u1", "u2"], marks=needs_modules),
    ],
)
def test_lossless_outputs_read_back_equal(extension, dtypes):
    for dtype in dtypes:
        for height, width in ((33, 35), (701, 513)):
            pixels = noise(height, width, 1, np.dtype(dtype))
            run("gray", write("a.npy", npy(pixels)), "-o", name := f"b.{extension}")
            back = cv2.imread(name, cv2.IMREAD_UNCHANGED)
            assert_same(back if back.ndim == 2 else back[..., 1], pixels)
            assert_same(gray(name), pixels)
            with open(name, "rb") as file:
                assert run("gray", "a.npy", "-o", "-", "--format", extension).data == file.read()


@pytest.mark.parametrize("extension", ["tif", "webp"])
def test_alpha_is_kept(extension):
    rgba = noise(9, 8, 4)
    run("gray", save("a.png", rgba), "-o", name := f"b.{extension}")
    assert_same(np.asarray(Image.open(name).convert("LA")), np.dstack([luma(rgba), rgba[..., 3]]))


def test_quality_and_compression():
    pixels = scene(200, 300)
    save("a.png", pixels)

    def made(extension, *options):
        return run("gray", "a.png", "-o", "-", "--format", extension, *options).data

    for quality, options in ((95, []), (40, ["--quality", 40])):
        expected = Image.open(io.BytesIO(encoded(luma(pixels), "JPEG", quality=quality)))
        assert_same(np.asarray(Image.open(io.BytesIO(made("jpg", *options)))), np.asarray(expected))
    assert len(made("webp", "--quality", 40)) < len(made("webp")) / 2
    for extension in ("png", "tif"):
        assert (
            len(made(extension, "--compression", 9))
            < 50_000
            < len(made(extension, "--compression", 0))
        )
        assert_same(gray("-", stdin=made(extension, "--compression", 9)), luma(pixels))


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(extension, orientation):
    rgb = scene(70, 45)
    tag = {"tiffinfo": {274: orientation}} if extension == "tif" else {"exif": exif(orientation)}
    name = save(f"a.{extension}", rgb, lossless=True, **tag)
    stored = Image.fromarray(pillow_luma(name) if extension == "jpg" else luma(rgb))
    stored.info["exif"] = exif(orientation)
    assert_same(gray(name), np.asarray(ImageOps.exif_transpose(stored)))


@pytest.mark.device
@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "webp"])
def test_metadata_survives_but_no_rgb_profile(extension):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    save("a.jpg", scene(200, 320), exif=exif(6), dpi=(300, 150), icc_profile=profile)
    run("gray", "a.jpg", "-o", name := f"b.{extension}")
    run("gray", name, "-o", "again.jpg", "--device", "cpu")
    for image in map(Image.open, (name, "again.jpg")):
        tags = image.getexif()
        assert image.size == (200, 320) and tags.get(274, 1) == 1 and tags[271] == "Maker"
        assert tags.get_ifd(34665)[36867] == "2020:01:02 03:04:05"
        assert not image.info.get("icc_profile")
        assert extension == "webp" or image.info["dpi"] == pytest.approx((150, 300), abs=0.02)


def test_strip_and_profiles():
    gray_profile = bytes(16) + b"GRAY" + bytes(range(200))
    save("gray.png", noise(4, 6, 1), icc_profile=gray_profile, exif=exif(6))
    for name in ("b.png", "b.jpg", "b.tif"):
        run("gray", "gray.png", "-o", name)
        assert Image.open(name).info["icc_profile"] == gray_profile
    run(
        "gray",
        save("rgb.png", noise(4, 6), icc_profile=gray_profile.replace(b"GRAY", b"RGB ")),
        "-o",
        "c.png",
    )
    assert "icc_profile" not in Image.open("c.png").info
    run("gray", "gray.png", "-o", "d.png", "--strip")
    assert Image.open("d.png").size == (4, 6) and Image.open("d.png").info == {}


def test_pages():
    pages = [noise(5, 6), noise(9, 4, dtype=np.uint16), noise(3, 3)]
    for page in pages:
        tifffile.imwrite("a.tif", page, append=True, photometric="rgb")
    assert run("gray", "a.tif", "-o", "b.tif").err == ""
    with tifffile.TiffFile("b.tif") as result:
        for page, source in zip(result.pages, pages, strict=True):
            assert_same(page.asarray(), luma(source))
    assert "only the first" in run("gray", "a.tif", "-o", "b.npy").err
    assert_same(np.load("b.npy"), luma(pages[0]))
    assert run("info", "a.tif").out == "a.tif: TIFF, 6x5, RGB u8, 3 pages\n"


def test_lossless_keeps_the_luma_and_the_tag():
    save("a.jpg", scene(67, 93), exif=exif(6), quality=80)
    expected = cv2.imread("a.jpg", cv2.IMREAD_GRAYSCALE | cv2.IMREAD_IGNORE_ORIENTATION)
    for options in ([], ["--strip"]):
        run("gray", "a.jpg", "-o", "b.jpg", "--lossless", "--hist", "b.csv", *options)
        assert_same(np.asarray(Image.open("b.jpg")), expected)
        assert_same(
            np.loadtxt("b.csv", np.uint64, delimiter=",", skiprows=1)[:, 1], counts(expected)
        )
        tags = Image.open("b.jpg").getexif()
        assert tags[274] == 6 and (271 in tags) == (not options)
    refused("gray", save("a.png", noise(2, 2)), "-o", "c.jpg", "--lossless", saying="needs a JPEG")


@pytest.mark.device
def test_a_gray_jpeg_passes_through_unchanged():
    run("gray", save("a.jpg", luma(scene(40, 50)), quality=60), "-o", "b.jpg")
    assert_same(np.asarray(Image.open("b.jpg")), np.asarray(Image.open("a.jpg")))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(7, 5, 3), (2, 7, 5, 4), (1, 300, 401, 3)])
def test_array_layouts(order, shape):
    pixels = np.random.default_rng(2).integers(0, 65536, shape).astype(">u2")
    expected = luma(pixels.astype("u2").reshape(-1, *shape[-2:])).reshape(shape[:-1])
    write("hwc.npy", npy(np.asarray(pixels, order=order)))
    write("chw.npy", npy(np.array(np.moveaxis(pixels, -1, -3), order=order)))
    assert_same(gray("hwc.npy", "--alpha", "drop"), expected)
    assert_same(gray("chw.npy", "--layout", "chw", "--alpha", "drop"), expected)


@pytest.mark.device
def test_a_pipe_of_video_frames():
    frames = noise(5 * 270, 481, 4)
    expected = luma(frames[..., 2::-1]).reshape(5, 270, 481)
    options = ["--size", "481x270", "--pixel", "bgra", "--alpha", "drop"]
    assert (
        run("gray", "-", *options, "-o", "-", "--format", "raw", stdin=frames.tobytes()).data
        == expected.tobytes()
    )
    assert_same(gray("-", *options, stdin=frames.tobytes()), expected)
    refused("gray", "-", *options, "-o", "a.raw", stdin=frames.tobytes()[:-1], saying="left over")


def test_a_mask_is_black_and_white():
    mask = np.frombuffer(b"\0\1\xff", bool).reshape(1, 3)
    assert gray(write("a.npy", npy(mask))).tolist() == [[0, 255, 255]]


def test_arrays_that_are_not_pictures():
    refused("gray", write("a.raw", bytes(12)), "-o", "a.png", saying="need --size")
    for shape in ((9,), (2, 2, 8, 8), (1, 2, 8, 8, 3)):
        refused("gray", write("a.npy", npy(np.ones(shape, "u1"))), "-o", "a.png", saying="shape")
    planar = ["--size", "8x8", "--layout", "chw"]
    refused("gray", "-", *planar, "-o", "a.png", stdin=bytes(192), saying="not a pipe")
    assert gray(write("empty.npy", npy(np.ones((0, 4, 3), "u1")))).shape == (0, 4)
