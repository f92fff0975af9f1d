"""--resize and --crop give Pillow's pixels, in gray and in the measures."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from both_devices import decoded
from makers import counts, exif, luma, noise, npy, save, scene, write
from pillow_resize import FILTERS, flags_of, framed, random_framing, upright
from program import DEVICE, assert_same, gray, info, not_sanitized, refused, run, table, tree
from random_jpeg import random_jpeg

PILLOW = ("--luma", "pillow")
FILES = 400 if DEVICE == "gpu" else 24


@pytest.fixture(scope="module")
def jpegs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jpegs")
    seeds = range(FILES)
    return [
        write(folder / f"{i:03}.jpg", random_jpeg(i, 900 if i % 12 == 0 else 200)) for i in seeds
    ]


def is_padded(name, framing):
    whole = framed(upright(name, "L"), **{**framing, "crop": None})
    return any(np.less(whole.shape, framed(upright(name, "L"), **framing).shape))


@pytest.mark.device
@pytest.mark.parametrize("seed", range(16))
def test_random_jpegs_give_pillows_pixels_and_counts(jpegs, seed):
    framing = random_framing(np.random.default_rng(seed))
    folder, flags = Path(jpegs[0]).parent, flags_of(**framing)
    result = run("gray", folder, "-o", "out", "--format", "npy", "-v", *PILLOW, *flags)
    for name in jpegs:
        assert_same(np.load(f"out/{Path(name).stem}.npy"), framed(upright(name, "L"), **framing))
    colours = np.concatenate(
        [framed(upright(name, "RGB"), **framing).reshape(-1, 3) for name in jpegs]
    )
    assert_same(table(folder, "--channels", *flags).T, np.stack([counts(one) for one in colours.T]))
    if DEVICE != "cpu":
        assert decoded(result) == sum(not is_padded(name, framing) for name in jpegs)


@pytest.mark.device
@pytest.mark.parametrize(
    "options", [["--resize", "61x47"], ["--resize", "500x400", "--format", "png"]]
)
def test_files_have_the_same_bytes_on_every_device(jpegs, options):
    folder = Path(jpegs[0]).parent
    run("gray", folder, "-o", "own", "--hist", "own/all.csv", *options)
    run("gray", folder, "-o", "cpu", "--hist", "cpu/all.csv", "--device", "cpu", *options)
    assert tree("own") == tree("cpu")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("filter", FILTERS)
def test_a_picture_is_turned_before_it_is_resized(orientation, filter):
    save("a.png", noise(93, 141), exif=exif(orientation))
    for framing in (
        {"resize": "40x31"},
        {"resize": "170x30", "crop": "55x33"},
        {"resize": "50", "crop": "45"},
    ):
        expected = framed(upright("a.png", "L"), filter=filter, **framing)
        assert_same(gray("a.png", *PILLOW, *flags_of(filter=filter, **framing)), expected)


@pytest.mark.parametrize("size", ["1x1", "3000x2", "2x700", "640x480"])
def test_extreme_sizes_of_a_large_picture(size):
    save("a.png", pixels := scene(1500, 2100))
    assert_same(gray("a.png", "--resize", size), framed(Image.fromarray(luma(pixels)), size))


@pytest.mark.parametrize("filter", ["nearest", "bilinear", "lanczos"])
def test_alpha_weighs_the_gray_as_in_pillow(filter):
    pixels = noise(60, 80, 4)
    pixels[:20, :, 3], pixels[40:, :, 3] = 0, 255
    save("a.png", pixels)
    flags = flags_of("33x45", filter=filter)
    run("gray", "a.png", "-o", "b.png", *PILLOW, *flags)
    assert_same(
        np.asarray(Image.open("b.png")),
        framed(Image.open("a.png").convert("LA"), "33x45", None, filter),
    )
    flat = Image.fromarray(gray("a.png", "--alpha", "white"))
    assert_same(gray("a.png", "--alpha", "white", *flags), framed(flat, "33x45", None, filter))
    bands = framed(Image.open("a.png"), "33x45", None, filter).reshape(-1, 4).T
    assert_same(table("a.png", "--channels", *flags).T, np.stack([counts(band) for band in bands]))


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize("size", ["37x29", "150x20", "131x77"])
def test_floats_and_16_bits_equal_pillows_wide_modes(filter, size):
    values = np.random.default_rng(1).normal(0, 1000, (70, 90)).astype(np.float32)
    expected = framed(Image.fromarray(values), size, None, filter)
    assert_same(gray(write("f.npy", npy(values)), *flags_of(size, filter=filter)), expected)
    # Pillow's 32-bit integers round in the same way, and these never reach the ends of 16 bits.
    levels = noise(70, 90, 1, np.uint16).reshape(70, 90) // 4 + 20000
    expected = framed(Image.fromarray(levels.astype(np.int32)), size, None, filter)
    tifffile.imwrite("u.tif", levels)
    assert_same(gray("u.tif", *flags_of(size, filter=filter)), expected.astype(np.uint16))


def test_overshoots_are_clamped_and_the_depth_comes_last():
    edge = np.zeros((8, 40), np.uint16)
    edge[:, 20:] = 65535
    tifffile.imwrite("u.tif", edge)
    row = gray("u.tif", "--resize", "130x8", "--filter", "lanczos")[0].astype(int)
    assert (row[:60] < 3000).all() and (row[70:] > 62000).all()
    save("a.png", noise(50, 50))
    small = gray("a.png", "--resize", 20)
    assert_same(gray("a.png", "--resize", 20, "--depth", 32), small / np.float32(255))
    assert_same(
        gray("a.png", "--resize", 20, "--threshold", 127), np.uint8(small > 127) * np.uint8(255)
    )
    stats = run("stats", "a.png", "--resize", 20, "--depth", 32, "--json").lines[0]
    assert stats["mean"] == pytest.approx((small / np.float32(255)).mean(dtype=float), rel=1e-12)


def test_the_measures_take_the_resized_pages_along_any_axis():
    pages = noise(5 * 40, 50, 1).reshape(5, 40, 50)
    tifffile.imwrite("a.tif", pages, photometric="minisblack")
    small = np.stack([framed(Image.fromarray(page), "20x10") for page in pages]).astype(np.int64)
    for source in (["a.tif"], [write("a.npy", npy(pages))], ["-"]):
        run(
            "sum",
            *source,
            "--resize",
            "20x10",
            "--axis",
            "page",
            "-o",
            "sum.npy",
            stdin=npy(pages),
        )
        assert_same(np.load("sum.npy"), small.sum(0))
    rows = run(
        "sum", "a.tif", "--resize", "20x10", "--per-page", "--slice", "page=1:3", "--json"
    ).lines
    assert [(row["page"], row["sum"]) for row in rows] == [(1, small[1].sum()), (2, small[2].sum())]


def test_a_slice_comes_before_the_resize_in_every_command():
    save("a.png", pixels := noise(80, 90))
    expected = framed(Image.fromarray(luma(pixels)[10:50, 5:80]), "16x12")
    flags = ("--slice", "y=10:50,x=5:80", "--resize", "16x12")
    assert_same(gray("a.png", *flags), expected)
    assert_same(table("a.png", *flags), counts(expected))
    refused(
        "hist", "a.png", "--slice", "0,10:50", "--resize", 5, saying="must name its axes", code=2
    )


def test_the_frames_of_a_pipe_are_each_resized():
    frames = noise(5 * 30, 40).reshape(5, 30, 40, 3)
    flags = ("--size", "40x30", "--pixel", "rgb", "--resize", "20x10", "-o", "-", "--format", "raw")
    expected = np.stack([framed(Image.fromarray(luma(frame)), "20x10") for frame in frames])
    assert run("gray", "-", *flags, stdin=frames.tobytes()).data == expected.tobytes()
    assert run("gray", "-", *flags, stdin=frames.tobytes()[:-100], code=1).err


def test_damage_below_the_crop_is_still_found():
    data = Path(save("a.png", noise(400, 300))).read_bytes()
    refused("gray", write("cut.png", data[:-2000]), "--crop", 10, "-o", "b.png", saying="truncated")


@not_sanitized
def test_a_huge_picture_streams_through_the_resize():
    with open("huge.raw", "wb") as file:
        file.truncate(3 * 15000 * 15000)
    flags = ("--size", "15000x15000", "--resize", "300x200", "-j", 1)
    assert gray("huge.raw", *flags, limits={"DATA": 100 << 20}).shape == (200, 300)


def test_in_place_treats_a_smaller_picture_as_a_loss():
    save("a.png", noise(40, 60))
    refused("gray", "a.png", "--in-place", "--resize", 20, saying="the picture becomes smaller")
    run("gray", "a.png", "--in-place", "--resize", 20, "--allow-loss")
    assert (info("a.png")["width"], info("a.png")["height"]) == (30, 20)
    assert (
        run("gray", "a.png", "--in-place", "--resize", 20, "--json").lines[0]["status"] == "skipped"
    )
    run("gray", "a.png", "--in-place", "--resize", 40)
    assert info("a.png")["height"] == 40


@pytest.mark.parametrize(
    ("flags", "saying", "code"),
    [
        (["--resize", "0x5"], "expected WxH", 2),
        (["--resize", "x"], "expected WxH", 2),
        (["--resize", "50%"], "expected WxH", 2),
        (["--crop", "5x"], "expected WxH", 2),
        (["--resize", "5", "--lossless"], "do not apply", 2),
        (["--resize", "100000x100000"], "--max-pixels", 1),
    ],
)
def test_refusals(flags, saying, code):
    refused("gray", save("a.jpg", noise(9, 9)), "-o", "b.jpg", *flags, saying=saying, code=code)


def test_integers_that_a_double_would_round_are_refused():
    write("a.npy", npy(np.full((9, 9), 2**60 + 1)))
    refused("sum", "a.npy", "--crop", 4, saying="more than 53 bits")


@pytest.mark.device
def test_a_folder_becomes_one_array(jpegs):
    folder = Path(jpegs[0]).parent
    lines = run("gray", folder, "--resize", "64x48", "-o", "all.npy", "--json", *PILLOW).lines
    assert [line["input"] for line in lines] == [str(name) for name in jpegs]
    assert_same(
        np.load("all.npy"), np.stack([framed(upright(name, "L"), "64x48") for name in jpegs])
    )


def test_one_array_is_whole_or_absent():
    save("in/a.png", noise(20, 30))
    write("in/a.txt", b"a label")
    run("gray", "in", "-o", "one.npy")
    assert np.load("one.npy").shape == (1, 20, 30)
    save("in/b.png", noise(20, 31))
    refused("gray", "in/a.png", "in/b.png", "-o", "all.npy", saying="--resize WxH")
    tifffile.imwrite("c.tif", noise(20, 30, 1, np.uint16))
    refused("gray", "in/a.png", "c.tif", "-o", "all.npy", saying="--depth")
    write("in/a2.png", b"damaged")
    assert "--skip-failed" in run("gray", "in", "--crop", 8, "-o", "all.npy", code=1).err
    assert not Path("all.npy").exists()
    run("gray", "in", "--crop", 8, "-o", "all.npy", "--skip-failed", code=1)
    assert_same(
        np.load("all.npy"), np.stack([gray(f"in/{name}.png", "--crop", 8) for name in "ab"])
    )
    refused(
        "gray",
        "in/a.png",
        "all.npy",
        "--crop",
        8,
        "-o",
        "all.npy",
        saying="replace the input",
        code=2,
    )


def test_relative_to_keeps_the_tree_of_a_list():
    names = [save(f"data/{folder}/0.png", noise(5, 5)) for folder in ("cat", "dog/old")]
    listed = f"{names[0]}\n{Path(names[1]).resolve()}\n".encode()
    run("gray", "--files-from", "-", "--relative-to", "data", "-o", "out", stdin=listed)
    assert sorted(tree("out")) == ["cat/0.png", "dog/old/0.png"]
    run("gray", "0.png", "../dog", "--relative-to", "..", "-o", "../../up", cwd="data/cat")
    assert sorted(tree("up")) == ["cat/0.png", "dog/old/0.png"]
    refused(
        "gray", names[0], "--relative-to", "data/dog", "-o", "no", saying="does not lie in", code=2
    )
