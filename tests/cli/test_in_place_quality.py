"""--in-place keeps the quality: lossless stays lossless, and lossy stays as lossy as it was."""

import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from heif_maker import encode
from makers import encoded, exif, luma, noise, pillow_luma, save, write
from program import assert_same, gray, needs_modules, run


def photo(height, width):
    """Detail at every scale, as in a photograph."""
    layers = [
        cv2.resize(noise(n, n, 1), (width, height))[..., None] * (0.6, 0.5, 0.4) / 2**i
        for i, n in enumerate((8, 30, 100, 300))
    ]
    return (sum(layers) * 0.7 + cv2.resize(noise(5, 5), (width, height)) * 0.2).astype(np.uint8)


RGB = photo(300, 400)


def size(name):
    return Path(name).stat().st_size


def error(actual, expected):
    return np.sqrt(np.mean((actual.astype(float) - expected) ** 2))


def assert_stays_lossy(name, most_growth=1.25):
    """The second coding may cost no more than the first did, in bytes or in error."""
    before, size_before = gray(name), size(name)
    assert run("gray", name, "--in-place").err == ""
    assert size(name) <= most_growth * size_before
    assert 0 < error(gray(name), before) <= error(before, luma(RGB))


def assert_stays_lossless(name):
    before = gray(name)
    assert run("gray", name, "--in-place", "--json").lines[0]["status"] == "written"
    assert_same(gray(name), before)


@pytest.mark.device
@pytest.mark.parametrize(
    "options",
    [
        {"quality": 40},
        {"quality": 99, "progressive": True},
        {"qtables": [list(range(1, 65)), [9] * 64], "exif": exif(6)},
        {"qtables": [[300] * 64] * 2},
    ],
)
def test_a_jpeg_keeps_its_own_luma_table(options):
    table = Image.open(save("a.jpg", RGB, **options)).quantization[0]
    expected = encoded(gray("a.jpg"), "JPEG", qtables=[table])
    run("gray", "a.jpg", "--in-place")
    assert Image.open("a.jpg").quantization == {0: table}
    assert_same(pillow_luma("a.jpg"), pillow_luma(write("expected.jpg", expected)))


@pytest.mark.parametrize("kind", ["jpg", "webp"])
def test_a_named_quality_wins_and_other_outputs_have_the_default(kind):
    run("gray", save(f"a.{kind}", RGB, quality=30), "-o", f"named.{kind}", "--quality", 80)
    run("gray", f"a.{kind}", "-o", f"default.{kind}")
    run("gray", f"a.{kind}", "--in-place", "--quality", 80)
    assert Path(f"a.{kind}").read_bytes() == Path(f"named.{kind}").read_bytes()
    assert size(f"default.{kind}") > 1.3 * size(f"named.{kind}")


@pytest.mark.parametrize("quality", [20, 50, 75, 90, 97])
@pytest.mark.parametrize("alpha", [False, True])
def test_a_lossy_webp_keeps_its_quality(quality, alpha):
    pixels = np.dstack([RGB, RGB[..., 0] | 0xF0]) if alpha else RGB
    save("a.webp", pixels, quality=quality)
    run("gray", "a.webp", "-o", "worse.webp", "--quality", quality - 4)
    run("gray", "a.webp", "-o", "better.webp", "--quality", min(quality + 4, 100))
    run("gray", "a.webp", "--in-place")
    assert b"VP8 " in Path("a.webp").read_bytes()
    assert size("worse.webp") < size("a.webp") < size("better.webp")
    if alpha:
        assert_same(np.asarray(Image.open("a.webp"))[..., 3], pixels[..., 3])


def test_a_lossless_webp_stays_lossless():
    assert_stays_lossless(save("a.webp", RGB, lossless=True))


@needs_modules
@pytest.mark.parametrize("options", ["-d 0.5", "-d 1", "-d 1.5 --container=1"])
def test_a_lossy_jpeg_xl_stays_lossy(options):
    assert_stays_lossy(encode("a.jxl", RGB, *options.split()))


@needs_modules
@pytest.mark.parametrize("quantiser", [10, 35])
def test_a_lossy_avif_stays_lossy(quantiser):
    assert_stays_lossy(encode("a.avif", RGB, "--min", quantiser, "--max", quantiser))


@needs_modules
@pytest.mark.parametrize("name, options", [("a.jxl", "-d 0"), ("a.avif", "--lossless")])
def test_a_lossless_modern_file_stays_lossless(name, options):
    assert_stays_lossless(encode(name, RGB[:100, :150], *options.split()))


JP2_LAYOUTS = [
    {},
    {"progression": "RLCP", "tile_size": (150, 110), "num_resolutions": 3},
    {"progression": "RPCL", "precinct_size": (64, 128), "codeblock_size": (16, 32)},
    {"progression": "PCRL", "precinct_size": (64, 64), "tile_size": (200, 170)},
    {"progression": "CPRL", "precinct_size": (128, 64), "mct": 1},
]


@needs_modules
@pytest.mark.parametrize("layout", JP2_LAYOUTS)
def test_a_reversible_jpeg_2000_is_lossy_if_its_last_passes_were_dropped(layout):
    assert_stays_lossy(save("cut.jp2", RGB, quality_layers=[60, 25], **layout))
    assert_stays_lossless(save("whole.jp2", RGB, quality_layers=[60, 25, 0], **layout))


@needs_modules
def test_jpeg_2000_of_other_kinds():
    assert_stays_lossy(save("a.jp2", RGB, irreversible=True, quality_layers=[20]))
    # Ramps take far fewer bytes than their gray does, so no size tells that this is lossless.
    ramps = np.dstack([*np.indices((200, 200)), np.full((200, 200), 64)]).astype(np.uint8)
    assert_stays_lossless(save("ramps.jp2", ramps))


def recompressed(pixels, *options):
    save("plain.tif", pixels)
    subprocess.run(["tiffcp", *options, "plain.tif", "a.tif"], check=True)
    return "a.tif"


@pytest.mark.parametrize("options", ["-c jpeg:60 -r 32", "-c jpeg:r:85 -t", "-c jpeg:60 -8 -t"])
def test_a_tiff_with_jpeg_keeps_its_luma_table(options):
    name = recompressed(RGB, *options.split())
    level = int(options.split()[1][-2:])
    expected = pillow_luma(write("expected.jpg", encoded(gray(name), "JPEG", quality=level)))
    size_before = size(name)
    assert run("gray", name, "--in-place").err == ""
    image = Image.open(name)
    assert (image.mode, image.info["compression"]) == ("L", "jpeg") and size(name) < size_before
    assert_same(np.asarray(image), expected)


def test_a_tiff_that_is_wider_than_any_jpeg_has_tiles():
    name = recompressed(np.tile(RGB[:24], (1, 165, 1)), "-c", "jpeg:70", "-t", "-l", "32")
    before = gray(name)
    run("gray", name, "--in-place")
    with tifffile.TiffFile(name) as file:
        assert file.pages[0].is_tiled and file.pages[0].compression == 7
    assert error(np.asarray(Image.open(name)), before) < 2


def test_each_page_of_a_tiff_keeps_its_own_quality():
    save("exact.tif", RGB, compression="tiff_lzw")
    subprocess.run(
        ["tiffcp", "-a", "exact.tif", recompressed(RGB, "-c", "jpeg", "-r", "16")], check=True
    )
    write("b.tif", Path("a.tif").read_bytes())
    run("gray", "a.tif", "--in-place", "--quality", 50)
    run("gray", "b.tif", "--in-place", "--compression", 6)
    for name, compressions in (("a.tif", [7, 8]), ("b.tif", [8, 8])):
        with tifffile.TiffFile(name) as file:
            assert [page.compression for page in file.pages] == compressions
            assert_same(file.pages[1].asarray(), luma(RGB))


@needs_modules
@pytest.mark.parametrize(
    "method, sample, lossy",
    [
        ("PIZ", "FLOAT", False),
        ("PXR24", "HALF", False),
        ("B44", "FLOAT", False),
        ("PXR24", "FLOAT", True),
        ("B44", "HALF", True),
        ("DWAA", "HALF", True),
    ],
)
def test_an_exr_keeps_a_lossy_compression(method, sample, lossy):
    code = getattr(cv2, f"IMWRITE_EXR_COMPRESSION_{method}")
    kind = getattr(cv2, f"IMWRITE_EXR_TYPE_{sample}")
    settings = [cv2.IMWRITE_EXR_COMPRESSION, code, cv2.IMWRITE_EXR_TYPE, kind]
    cv2.imwrite("a.exr", RGB / np.float32(255), settings)
    if not lossy:
        return assert_stays_lossless("a.exr")
    before, size_before = gray("a.exr"), size("a.exr")
    run("gray", "a.exr", "--in-place")
    assert b"compression\0\1\0\0\0" + bytes([code]) in Path("a.exr").read_bytes()
    assert size("a.exr") < size_before
    assert 0 < error(cv2.imread("a.exr", cv2.IMREAD_UNCHANGED), before) < 0.01
