"""Which of a TIFF's images are its pages."""

import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from makers import counts, luma, noise, tifffile_bytes, write
from program import assert_same, info, refused, run, table

STACK = np.stack([noise(6, 10, 1, np.uint16, seed) for seed in range(5)])
COLOUR_STACK = np.stack([noise(6, 10, seed=seed) for seed in range(4)])


def pages_of(name):
    with tifffile.TiffFile(name) as file:
        return np.stack([page.asarray() for page in file.pages])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("imagej", [True, False])
def test_planes_behind_one_directory(order, imagej):
    options = {"imagej": imagej, "truncate": True, "byteorder": order}
    tifffile.imwrite("a.tif", STACK, **options)
    assert len(tifffile.TiffFile("a.tif").pages) == 1 and info("a.tif")["pages"] == 5
    assert run("gray", "a.tif", "-o", "b.tif").err == ""
    assert_same(pages_of("b.tif"), STACK)
    assert "only the first" in run("gray", "a.tif", "-o", "b.png").err
    cut = write("cut.tif", Path("a.tif").read_bytes()[:-200])
    refused("gray", cut, "-o", "c.tif", saying="truncated")

    tifffile.imwrite("colour.tif", COLOUR_STACK, photometric="rgb", **options)
    run("gray", "colour.tif", "--in-place")
    assert_same(tifffile.imread("colour.tif"), np.stack([luma(rgb) for rgb in COLOUR_STACK]))


def test_a_metamorph_stack():
    # The tag has six words for each plane, though its count is that of the planes.
    first = tifffile_bytes(STACK[0], metadata=None, extratags=[(33629, "2I", 15, [1] * 30)])
    entry = struct.pack("<HH", 33629, 5)
    first = first.replace(entry + struct.pack("<I", 15), entry + struct.pack("<I", 5))
    write("a.stk", first + STACK[1:].tobytes())
    assert "MetaMorph metadata is left out" in run("gray", "a.stk", "-o", "b.tif").err
    assert_same(pages_of("b.tif"), STACK)


@pytest.mark.parametrize("thumbnail_first", [False, True])
def test_overviews_masks_and_thumbnails_are_not_pages(thumbnail_first):
    with tifffile.TiffWriter("a.tif") as writer:
        if thumbnail_first:
            writer.write(noise(2, 2), subfiletype=1, metadata=None)
        for rgb in COLOUR_STACK[:2]:
            writer.write(rgb, metadata=None)
            writer.write(rgb[..., 0] > 99, subfiletype=4, photometric="mask", metadata=None)
            writer.write(rgb[::2, ::2], subfiletype=1, metadata=None)
    assert (info("a.tif")["pages"], info("a.tif")["width"]) == (2, 10)
    grays = np.stack([luma(rgb) for rgb in COLOUR_STACK[:2]])
    valid = np.stack([rgb[..., 0] > 99 for rgb in COLOUR_STACK[:2]])
    assert_same(table("a.tif"), counts(grays[valid]))
    assert "overviews" in run("gray", "a.tif", "-o", "b.tif", "--alpha", "drop").err
    assert_same(pages_of("b.tif")[valid], grays[valid])
    refused("gray", "a.tif", "--in-place", saying="overviews")


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_the_pages_of_pillow_leave_no_unaccounted_bytes(compression):
    first, *rest = map(Image.fromarray, COLOUR_STACK)
    first.save("a.tif", save_all=True, append_images=rest, compression=compression)
    assert run("gray", "a.tif", "--in-place").err == ""
    assert_same(pages_of("a.tif"), np.stack([luma(page) for page in COLOUR_STACK]))
