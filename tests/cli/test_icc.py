"""gray --icc, against Pillow's ImageCms and the formulas of the colour spaces."""

import io
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from heif_maker import encode
from makers import luma, noise, save, scene
from program import DEVICE, assert_same, gray, needs_modules, refused, run

pytestmark = needs_modules

PROFILES = Path("/usr/share/color/icc/ghostscript")
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
RGB = scene(64, 96)


def profile(name="a98"):
    return (PROFILES / f"{name}.icc").read_bytes()


def managed(image, icc):
    converted = ImageCms.profileToProfile(image, io.BytesIO(icc), SRGB, outputMode="RGB")
    return luma(np.asarray(converted))


def distance(actual, expected):
    return np.abs(actual.astype(float) - expected).max()


@pytest.mark.device
@pytest.mark.parametrize("kind", ["jpg", "png", "tif", "webp"])
def test_an_rgb_profile_counts_only_when_asked(kind):
    name = save(f"a.{kind}", RGB, icc_profile=profile())
    assert distance(gray(name, "--icc"), managed(Image.open(name), profile())) <= 1
    assert_same(gray(name), luma(np.asarray(Image.open(name))))
    assert distance(gray(name), gray(name, "--icc")) > 5


def test_alpha_and_depth_survive():
    # Within the gamut of sRGB, because floats are not clipped to it.
    pixels = noise(40, 50, 4) // 4 + 110
    expected = managed(Image.fromarray(pixels[..., :3]), profile())
    tags = [(34675, 7, len(profile()), profile())]
    for stored, unit in (
        (pixels, 1),
        (pixels * np.uint16(257), 257),
        (pixels / np.float32(255), 1 / 255),
    ):
        tifffile.imwrite("a.tif", stored, photometric="rgb", extrasamples=[2], extratags=tags)
        result = gray("a.tif", "--icc", "--alpha", "keep")
        assert_same(result[..., 1], stored[..., 3])
        assert distance(result[..., 0] / unit, expected) <= 1.5


@pytest.mark.parametrize("name, options", [("a.heic", "-L"), ("a.avif", "-l"), ("a.jxl", "-d 0")])
def test_profiles_in_the_new_formats(name, options):
    encode(name, save("a.png", RGB, icc_profile=profile()), *options.split())
    stored = np.dstack([gray(name, "--weights", w) for w in ("1,0,0", "0,1,0", "0,0,1")])
    assert distance(gray(name, "--icc"), managed(Image.fromarray(stored), profile())) <= 1


def test_code_points_for_display_p3():
    encode("a.avif", RGB, "--lossless", "--cicp", "12/13/0")
    coded = RGB / 255
    light = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
    to_srgb = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
    light = (light @ to_srgb.T).clip(0, 1)
    srgb = np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)
    assert distance(gray("a.avif", "--icc"), luma((srgb * 255).round().astype(np.uint8))) <= 1


@pytest.mark.device
def test_only_what_is_converted_leaves_the_gpu():
    profiles = [profile(), profile("rommrgb"), profile("srgb"), SRGB.tobytes(), None]
    for number, icc in enumerate(profiles):
        save(f"in/{number}.jpg", RGB, icc_profile=icc)
    assert run("gray", "in", "-o", "plain/").err == ""
    details = run("gray", "in", "-o", "again/", "-v").err
    converted = run("gray", "in", "-o", "managed/", "--icc", "-v").err
    assert DEVICE == "cpu" or ("decoded 5 of" in details and "decoded 3 of" in converted)


def test_a_profile_does_not_stop_in_place():
    run("gray", save("a.jpg", RGB, icc_profile=profile("rommrgb")), "--in-place")
    assert Image.open("a.jpg").mode == "L" and b"GRAY" in Image.open("a.jpg").info["icc_profile"]


def test_what_icc_cannot_do_is_refused():
    save("a.jpg", RGB, icc_profile=profile()[:200])
    refused("gray", "a.jpg", "-o", "b.png", "--icc", saying="profile is damaged")
    refused("gray", "a.jpg", "-o", "b.jpg", "--icc", "--lossless", saying="--icc", code=2)
