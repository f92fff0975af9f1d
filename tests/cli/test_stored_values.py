"""hist sees the values that a file stores, and only gray shifts or scales them."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from makers import TYPES, counts, dicom, exr, noise, npy, pillow_luma, save, scene, write
from program import assert_same, gray, info, needs_modules, run, table

pytestmark = pytest.mark.device


def bins_of(name, low, high, bins, *options):
    return table(name, f"--range={low}:{high}", "--bins", bins, *options).tolist()


@pytest.mark.parametrize("dtype", TYPES)
def test_a_range_is_in_the_values_of_a_tiff(dtype):
    dtype = np.dtype(dtype)
    # Neighbours that a float32 could not tell apart, in the types that can.
    low = {1: 100, 2: 1000, 4: 2**23 if dtype.kind == "f" else 2**30, 8: 2**50}[dtype.itemsize]
    low *= 1 if dtype.kind == "u" else -1
    values = (low + noise(9, 7, 1).astype(int) % 8).astype(dtype)
    expected = np.bincount(values.astype(int).ravel() - low, minlength=8).tolist()
    tifffile.imwrite("a.tif", values)
    assert bins_of("a.tif", low, low + 8, 8) == expected
    assert run("hist", "a.tif", f"--range={low}:{low + 8}").err == ""
    assert info("a.tif")["stored_type"] == f"{dtype.kind}{8 * dtype.itemsize}"

    tifffile.imwrite("rgb.tif", np.dstack([values] * 3), photometric="rgb")
    assert bins_of("rgb.tif", low, low + 8, 8, "--channels") == [[n] * 3 for n in expected]
    if dtype.kind != "f":
        assert bins_of("rgb.tif", low, low + 8, 8) == expected


def test_samples_of_few_bits_are_stretched_only_without_a_range():
    values = noise(4, 8, 1, np.uint16) % 16
    expected = np.bincount(values.ravel(), minlength=16).tolist()
    write("a.pgm", b"P5 8 4 1023\n" + values.astype(">u2").tobytes())
    write("b.pgm", b"P5 8 4 15\n" + values.astype("u1").tobytes())
    write("a.dcm", dicom(values, 12, b"MONOCHROME1 "))
    save("a.png", Image.fromarray(values > 7))
    for name in ("a.pgm", "b.pgm", "a.dcm"):
        assert bins_of(name, 0, 16, 16) == expected
    assert bins_of("a.png", 0, 2, 2) == [(values <= 7).sum(), (values > 7).sum()]
    assert_same(table("b.pgm"), counts(values * 17))
    assert_same(table("b.pgm", "--skip-value", 15), counts(values[values != 15] * 17))


def test_signed_samples_are_shifted_only_by_gray():
    heights = np.array([[-1000, -300, 300, 1000]], np.int16)
    tifffile.imwrite("a.tif", heights)
    for name in ("a.tif", write("a.dcm", dicom(heights))):
        assert bins_of(name, -1024, 1024, 4) == [1, 1, 1, 1]
        assert_same(gray(name), heights)
        assert ("shifted" in run("gray", name, "-o", "b.png").err) == (name == "a.tif")
        assert (info(name)["type"], info(name)["stored_type"]) == ("u16", "i16")


@needs_modules
def test_the_integers_of_an_exr():
    numbers = np.array([[2**31, 2**31 + 1, 2**31 + 1]], np.uint32)
    assert bins_of(write("a.exr", exr(id=numbers)), 2**31, 2**31 + 2, 2) == [1, 2]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_range_is_rounded_to_the_type(dtype):
    write("a.npy", npy(np.array([0.1, 0.3, 0.7, 0.8], dtype)))
    assert [bins_of("a.npy", *ends, 1) for ends in ((0.7, 0.8), (0.1, 0.3))] == [[2], [2]]


def test_bin_edges_round_at_each_step():
    assert bins_of(write("a.npy", npy(np.array([0.3]))), 0.1, 0.9, 8).index(1) == 1


@pytest.mark.parametrize("dtype", ["i1", "i8", "f2", "f4", "f8"])
def test_several_values_are_skipped(dtype):
    values = (noise(900, 1000, 1).ravel() % 8).astype(dtype) - 4
    kept = values[~np.isin(values, [-4, 0, 3])].astype(int)
    options = ["--skip-value", -4, "--skip-value", 0, "--skip-value=3", "--skip-value", 1e9]
    result = run("sum", *options, write("a.npy", npy(values)), "--json").lines[0]
    assert (result["sum"], result["count"]) == (kept.sum(), kept.size)
    assert bins_of("a.npy", -4, 4, 8, *options) == np.bincount(kept + 4, minlength=8).tolist()


def test_an_image_skips_the_values_that_it_counts():
    rgb = scene(60, 70)
    levels = pillow_luma(save("a.jpg", rgb))
    options = ["--skip-value", 255, "--skip-value", 128]
    assert_same(table("a.jpg", *options), counts(levels[~np.isin(levels, [255, 128])]))
    expected = np.stack([counts(rgb[..., i]) for i in range(3)], 1)
    expected[[255, 128]] = 0
    assert_same(table(save("a.png", rgb), "--channels", *options), expected)
    assert not table(save("white.png", np.full_like(rgb, 255)), *options).any()


@pytest.mark.parametrize("name", ["b.tif", "b.png", "b.pbm"])
def test_black_and_white_has_the_same_values_in_every_format(name):
    run("gray", save("a.png", scene(61, 83)), "-o", "own.tif", "--threshold", 90, "--depth", 1)
    assert tifffile.TiffFile("own.tif").pages[0].photometric == tifffile.PHOTOMETRIC.MINISWHITE
    page = Image.open("own.tif")
    white = int(np.asarray(page).sum())
    assert 0 < white != 61 * 83 - white
    page.save(name)
    assert run("sum", "own.tif", name).out == f"{2 * white}\n"
    assert bins_of("own.tif", 0, 1, 2) == bins_of(name, 0, 1, 2) == [61 * 83 - white, white]
    assert_same(gray("own.tif", "--range", "auto"), gray(name, "--range", "auto"))
    stored = 61 * 83 - white if name == "b.pbm" else white
    assert run("sum", "own.tif", name, "--stored").out == f"{61 * 83 - white + stored}\n"


def test_deeper_samples_that_store_white_as_0_keep_their_values_with_a_note():
    values = noise(9, 7, 1)
    tifffile.imwrite("a.tif", values, photometric="miniswhite")
    result = run("sum", "a.tif")
    assert result.out == f"{values.sum()}\n" and "least value is white" in result.err
