"""A gray file looks like its source, by Little CMS and by the formulas of the standards."""

import io
import struct
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from heif_maker import decode, encode
from makers import chunk, exr, luma, noise, png, save, scene, write
from program import DEVICE, assert_same, gray, needs_modules, refused, run, table, tree

pytestmark = needs_modules

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
RGB = scene(64, 96)
RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)
NEUTRAL = np.dstack([RAMP] * 3)
NO_OPTIMISER = 0x100
SRGB_CURVE = (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)


def installed(name):
    return Path(f"/usr/share/color/icc/ghostscript/{name}.icc").read_bytes()


def fixed(*numbers):
    return b"".join(struct.pack(">i", round(number * 65536)) for number in numbers)


def parametric(kind, *numbers):
    return b"para" + struct.pack(">4xH2x", kind) + fixed(*numbers)


def sampled(light):
    return (
        b"curv" + struct.pack(">4xI", len(light)) + (light * 65535).round().astype(">u2").tobytes()
    )


def profile_of(space, tags):
    white = fixed(0.9642, 1, 0.8249)
    tags = {b"wtpt": b"XYZ \0\0\0\0" + white, **tags}
    start, entries, data = 132 + 12 * len(tags), b"", b""
    for name, tag in tags.items():
        entries += name + struct.pack(">II", start + len(data), len(tag))
        data += tag + bytes(-len(tag) % 4)
    head = struct.pack(">I4xI", start + len(data), 0x04300000) + b"mntr" + space
    head += bytes(12) + b"acsp" + bytes(28) + white
    return head.ljust(128, b"\0") + struct.pack(">I", len(tags)) + entries + data


def rgb_profile(curve, **more):
    """With the primaries of Display P3."""
    columns = {
        "r": (0.5151, 0.2412, -0.001),
        "g": (0.292, 0.6922, 0.0419),
        "b": (0.1571, 0.0666, 0.784),
    }
    tags = {f"{c}XYZ": b"XYZ \0\0\0\0" + fixed(*xyz) for c, xyz in columns.items()}
    tags |= {f"{c}TRC": curve for c in columns} | more
    return profile_of(b"RGB XYZ ", {name.encode(): tag for name, tag in tags.items()})


def lookup_profile():
    """As a scanner's, it has a table and no curves."""
    corners = [
        bytes([round(255 * (0.3 * r + 0.6 * g + 0.1 * b)), 128, 128])
        for r, g, b in np.ndindex(2, 2, 2)
    ]
    before = (255 * (RAMP / 255) ** 1.4).round().astype(np.uint8).tobytes()
    lookup = b"mft1" + bytes([0, 0, 0, 0, 3, 3, 2, 0]) + fixed(*np.eye(3).flat)
    lookup += before * 3 + b"".join(corners) + RAMP.tobytes() * 3
    return profile_of(b"RGB Lab ", {b"A2B0": lookup})


def through(image, icc):
    """Little CMS's optimiser is coarse in the shadows."""
    converted = ImageCms.profileToProfile(
        image, io.BytesIO(icc), SRGB, outputMode="RGB", flags=NO_OPTIMISER
    )
    return luma(np.asarray(converted))


def shown(name):
    """What a viewer with colour management shows of a file."""
    image = Image.open(name)
    icc = image.info.get("icc_profile")
    return through(image, icc) if icc else np.asarray(image.convert("L"))


def pixels_of(name):
    return cv2.imread(name, cv2.IMREAD_UNCHANGED)


def distance(actual, expected):
    return np.abs(actual.astype(float) - expected).max()


def srgb(light):
    light = np.clip(light, 0, 1)
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def bt601(rgb):
    return rgb @ [0.2989, 0.587, 0.114]


def gamma_chunk(gamma):
    return chunk(b"gAMA", struct.pack(">I", round(100000 / gamma)))


def test_another_curve_goes_along_as_a_profile_or_is_converted():
    steps = np.linspace(0, 1, 300)
    colour = [
        installed("rommrgb"),
        lookup_profile(),
        rgb_profile(parametric(0, 1.8)),
        rgb_profile(parametric(0, 1)),
        rgb_profile(parametric(1, 1.6, 1.1, -0.1)),
        rgb_profile(parametric(2, 2.6, 0.97, 0.01, 0.05)),
        rgb_profile(parametric(3, 3, 1 / 1.16, 0.16 / 1.16, 0.1107, 0.08)),
        rgb_profile(parametric(4, 1.5, 0.99, 0, 0.3, 0.09, 0.015, 0.015)),
        rgb_profile(sampled(steps**2.8)),
        rgb_profile(parametric(0, 1.8), rTRC=parametric(0, 1.75), bTRC=sampled(steps**1.85)),
    ]
    grays = [profile_of(b"GRAY" + to, {b"kTRC": sampled(steps**1.5)}) for to in (b"XYZ ", b"Lab ")]
    sources = [(NEUTRAL, icc) for icc in colour] + [(RAMP, icc) for icc in grays]
    for number, (pixels, icc) in enumerate(sources):
        save(f"in/{number}.tif", pixels, icc_profile=icc)
    kept = {"png": [], "tif": [], "jpg": ["--quality", 100]}
    for kind, options in (kept | {"bmp": [], "pgm": []}).items():
        assert run("gray", "in", "-o", "out/", "--format", kind, *options).err == ""
    run("gray", "in", "-o", "bare/", "--strip")
    for number, (pixels, icc) in enumerate(sources):
        expected = through(Image.fromarray(pixels), icc)
        for kind in kept:
            name = f"out/{number}.{kind}"
            assert distance(np.asarray(Image.open(name)), RAMP) <= (kind == "jpg"), name
            own = Image.open(name).info["icc_profile"]
            assert distance(through(Image.fromarray(RAMP), own), expected) <= 1, name
            assert own == icc or own[24:36] == bytes(12)
        for name in f"out/{number}.bmp", f"out/{number}.pgm", f"bare/{number}.tif":
            assert "icc_profile" not in Image.open(name).info
            assert distance(shown(name), expected) <= 1, name


def test_curves_near_srgb_change_nothing_and_load_nothing():
    profiles = [installed("a98"), installed("srgb"), rgb_profile(parametric(3, *SRGB_CURVE))]
    for number, icc in enumerate(profiles):
        save(f"in/{number}.png", RGB, icc_profile=icc)
    write("in/3.png", png(RGB, gamma_chunk(2.2)))
    write("in/4.png", png(RGB, gamma_chunk(1.8), chunk(b"sRGB", b"\0")))
    assert run("gray", "in", "-o", "out/").err == ""
    loaded = run("gray", "in", "-o", "out/", "--format", "bmp", env={"LD_DEBUG": "files"}).err
    assert "libc.so" in loaded and "lcms" not in loaded
    for name in tree("out"):
        assert_same(shown(f"out/{name}"), luma(RGB))


def test_the_gamma_of_a_png_with_alpha_and_16_bits():
    pixels = noise(20, 30, 4, np.uint16)
    stored = gray(write("a.png", png(pixels, gamma_chunk(1.5))), "--alpha", "keep")
    run("gray", "a.png", "-o", "b.png", "--strip")
    assert b"gAMA" not in Path("b.png").read_bytes()
    assert distance(pixels_of("b.png")[..., 0], 65535 * srgb((stored[..., 0] / 65535) ** 1.5)) <= 1
    assert_same(pixels_of("b.png")[..., 3], pixels[..., 3])


@pytest.mark.parametrize(
    "code, light", [(5, lambda v: v**2.8), (17, lambda v: v**2.6), (8, lambda v: v)]
)
def test_code_points_survive_a_chain_of_formats(code, light):
    encode("a.avif", NEUTRAL, "--lossless", "--cicp", f"1/{code}/0")
    run("gray", "a.avif", "-o", "b.jxl")
    run("gray", "b.jxl", "-o", "c.avif", "--quality", 100)
    for name in "a.avif", "b.jxl", "c.avif":
        run("gray", name, "-o", "d.png")
        assert distance(shown("d.png"), 255 * srgb(light(RAMP / 255))) <= 1, name


@pytest.mark.device
@pytest.mark.parametrize("options", ["", "--strip", "--format bmp", "--format pgm --depth 16"])
def test_a_jpeg_with_a_profile_stays_on_the_gpu(options):
    for number, icc in enumerate([installed("rommrgb"), rgb_profile(parametric(0, 1))]):
        save(f"in/{number}.jpg", RGB, icc_profile=icc)
    told = run("gray", "in", "-o", "out/", "-v", "--hist", "out.csv", *options.split()).err
    run("gray", "in", "-o", "cpu/", "--device", "cpu", "--hist", "cpu.csv", *options.split())
    assert DEVICE == "cpu" or "decoded 2 of" in told
    assert tree("out") == tree("cpu")
    assert Path("out.csv").read_text() == Path("cpu.csv").read_text()


def test_lossless_keeps_the_curve_even_under_strip():
    icc = rgb_profile(parametric(0, 1.8))
    for pixels in NEUTRAL, RAMP:
        save("a.jpg", pixels, icc_profile=icc, quality=100)
        for options in (
            ["--lossless"],
            ["--lossless", "--strip"],
            ["--strip", "--quality", 100],
            ["--strip"],
        ):
            run("gray", "a.jpg", "-o", "b.jpg", *options)
            assert distance(shown("b.jpg"), through(Image.fromarray(NEUTRAL), icc)) <= 4, options


@pytest.mark.parametrize("kind", ["jpg", "tif"])
def test_inks_go_through_their_profile(kind):
    icc, name = installed("default_cmyk"), f"a.{kind}"
    inks = Image.frombytes("CMYK", (40, 30), noise(30, 40, 4))
    inks.save(name, icc_profile=icc)
    converted = ImageCms.profileToProfile(Image.open(name), io.BytesIO(icc), SRGB, outputMode="RGB")
    result = gray(name)
    assert distance(result, luma(np.asarray(converted))) <= 1
    assert table(name).tolist() == np.bincount(result.ravel(), minlength=256).tolist()
    assert run("stats", name, "--json").lines[0]["mean"] == pytest.approx(result.mean())

    inks.save(f"plain.{kind}")
    inks.save(f"damaged.{kind}", icc_profile=icc[:200])
    assert "profile is damaged" in run("gray", f"damaged.{kind}", "-o", "b.png").err
    assert_same(pixels_of("b.png"), gray(f"plain.{kind}"))
    assert run("hist", name, "--stored").out == run("hist", f"plain.{kind}", "--stored").out


def test_linear_light_gets_the_curve_of_srgb():
    light = (np.random.default_rng(1).random((40, 50, 3)) ** 4 * 1.5 - 0.01).astype(np.float32)
    red, green, blue = np.moveaxis(light, 2, 0)
    depth = green.clip(0, 1)
    write("in/rgb.exr", exr(R=red, G=green, B=blue, Z=100 + red))
    write("in/half.exr", exr(Y=green.astype(np.float16)))
    write("in/z.exr", exr(Z=depth))
    cv2.imwrite("in/radiance.hdr", light.clip(0)[..., ::-1])
    icc = rgb_profile(parametric(0, 1))
    tifffile.imwrite(
        "in/tagged.tif", light, photometric="rgb", extratags=[(34675, 7, len(icc), icc)]
    )
    run("gray", "in", "-o", "out/", "--format", "png")
    for name, expected in {
        "rgb": bt601(srgb(light)),
        "half": srgb(green.astype(np.float16).astype(float)),
        "z": depth,
        "radiance": bt601(srgb(pixels_of("in/radiance.hdr")[..., ::-1])),
        "tagged": bt601(srgb(light)),
    }.items():
        assert distance(pixels_of(f"out/{name}.png"), 65535 * expected) <= 1, name

    values = gray("in/rgb.exr")
    assert distance(values, bt601(light)) < 1e-6
    assert_same(gray("in/rgb.exr", "--icc"), values)
    for name in "b.exr", "b.tif", "b.jxl":
        run("gray", "in/rgb.exr", "-o", name)
        assert_same(gray(name), values)
        run("gray", name, "-o", "c.png")
        assert distance(pixels_of("c.png"), 65535 * srgb(values)) <= 1, name


def test_a_linear_png_keeps_its_values_only_as_a_png():
    write("a.png", png(RGB, gamma_chunk(1)))
    run("gray", "a.png", "-o", "b.png")
    assert_same(pixels_of("b.png"), luma(RGB))
    for options in ["-o", "c.tif"], ["-o", "c.png", "--strip"]:
        run("gray", "a.png", *options)
        assert distance(shown(options[1]), 255 * bt601(srgb(RGB / 255))) <= 1


M1, M2, C1, C2, C3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128


def pq(nits):
    root = (np.clip(nits, 0, None) / 10000) ** M1
    return ((C1 + C2 * root) / (1 + C3 * root)) ** M2


def pq_nits(value):
    root = value ** (1 / M2)
    return 10000 * (np.clip(root - C1, 0, None) / (C2 - C3 * root)) ** (1 / M1)


def tone_mapped(coded, transfer):
    """ITU-R BT.2100 and the EETF of BT.2390, for the primaries of BT.2020."""
    if transfer == 16:
        nits, peak = pq_nits(coded), 10000
    else:
        high = (np.exp((coded - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(coded <= 0.5, coded**2 / 3, high)
        nits, peak = 1000 * light * (light @ [0.2627, 0.678, 0.0593])[..., None] ** 0.2, 1000
    to_2020 = [
        [0.627404, 0.329283, 0.043313],
        [0.069097, 0.91954, 0.011362],
        [0.016391, 0.088013, 0.895595],
    ]
    e1 = (pq(nits @ np.linalg.inv(to_2020).T) / pq(peak)).clip(0, 1)
    most = pq(203) / pq(peak)
    knee = 1.5 * most - 0.5
    t = (e1 - knee) / (1 - knee)
    spline = (
        (2 * t**3 - 3 * t**2 + 1) * knee
        + (t**3 - 2 * t**2 + t) * (1 - knee)
        + (3 * t**2 - 2 * t**3) * most
    )
    return bt601(srgb(pq_nits(np.where(e1 < knee, e1, spline) * pq(peak)) / 203))


@pytest.mark.parametrize(
    "transfer, curve, white, shown_white", [(16, "PeQ", 0.5807, 195), (18, "HLG", 0.75, 229)]
)
def test_hdr_is_tone_mapped(transfer, curve, white, shown_white):
    coded = (noise(32, 48, 3, np.uint16) >> 6).astype(np.uint16)
    coded[0, 0] = round(white * 1023)
    deep = (coded / 1023 * 65535).round().astype(np.uint16)
    encode(
        "a.jxl",
        write("a.ppm", b"P6 48 32 65535\n" + deep.astype(">u2").tobytes()),
        "-d",
        0,
        "-x",
        f"color_space=RGB_D65_202_Rel_{curve}",
    )
    encode("a.avif", deep, "--lossless", "-d", 10, "--cicp", f"9/{transfer}/0")
    icc = rgb_profile(parametric(0, 2.2), cicp=b"cicp\0\0\0\0" + bytes([9, transfer, 0, 1]))
    tifffile.imwrite("a.tif", deep, photometric="rgb", extratags=[(34675, 7, len(icc), icc)])
    for name in "a.jxl", "a.avif", "a.tif":
        assert "tone-mapped" in run("gray", name, "-o", "b.png").err
        assert distance(pixels_of("b.png") / 257, 255 * tone_mapped(coded / 1023, transfer)) < 0.5
        assert abs(pixels_of("b.png")[0, 0] / 257 - shown_white) < 1
        assert distance(gray(name), bt601(deep)) <= 8
    refused("gray", "a.tif", "--in-place", saying="tone-mapped")

    assert run("gray", "a.avif", "-o", "b.jxl", "--strip").err == ""
    header = subprocess.run(["jxlinfo", "-v", "b.jxl"], capture_output=True, text=True, check=True)
    assert f"intensity_target: {10000 if transfer == 16 else 1000}." in header.stdout.lower()
    run("gray", "b.jxl", "-o", "c.avif", "--quality", 100)
    run("gray", "c.avif", "-o", "d.png")
    kept = decode("c.avif").reshape(32, 48, -1)[..., 0] / 65535
    assert distance(kept, bt601(coded / 1023)) < 0.001
    assert (
        distance(pixels_of("d.png") / 257, 255 * tone_mapped(np.dstack([kept] * 3), transfer)) < 0.5
    )


@pytest.mark.parametrize("is_gray", [False, True])
def test_lossy_jpeg_xl_with_a_profile_is_not_linear(is_gray):
    curve = sampled(np.linspace(0, 1, 300) ** 1.5)
    icc = profile_of(b"GRAYXYZ ", {b"kTRC": curve}) if is_gray else rgb_profile(curve)
    ramp = np.tile(np.arange(40, 200, dtype=np.uint8), (16, 1))
    source = save("a.png", ramp if is_gray else np.dstack([ramp] * 3), icc_profile=icc)
    encode("a.jxl", source, "-d", 0.5)
    run("gray", "a.jxl", "-o", "b.png")
    assert distance(shown("b.png"), shown(source)) <= 3
    assert abs(run("stats", "a.jxl", "--json").lines[0]["mean"] - shown(source).mean()) < 1


@pytest.mark.parametrize("transfer", [16, 18])
def test_the_code_points_of_a_png_name_hdr(transfer):
    deep = noise(32, 48, 3, np.uint16)
    write("a.png", png(deep, chunk(b"cICP", bytes([9, transfer, 0, 1]))))
    assert "tone-mapped" in run("gray", "a.png", "-o", "b.png").err
    assert distance(pixels_of("b.png") / 257, 255 * tone_mapped(deep / 65535, transfer)) < 0.5
    assert b"cICP" not in Path("b.png").read_bytes()


@pytest.mark.parametrize("code, gamma", [(5, 2.8), (8, 1), (17, 2.6)])
def test_the_code_points_of_a_png_name_a_curve(code, gamma):
    write("a.png", png(NEUTRAL, chunk(b"cICP", bytes([1, code, 0, 1]))))
    for options in (), ("--strip",):
        run("gray", "a.png", "-o", "b.png", *options)
        assert distance(shown("b.png"), 255 * srgb((RAMP / 255) ** gamma)) <= 1


def photoshop(planes, mode, icc=b"", packed=False, layers=b""):
    """Photoshop stores an ink as its complement."""
    height, width, channels = planes.shape
    bits = 8 * planes.itemsize
    header = struct.pack(">4sH6xHIIHH4x", b"8BPS", 1, channels, height, width, bits, mode)
    resources = b"8BIM\x04\x0f\x02ab\0" + struct.pack(">I", len(icc)) + icc + bytes(len(icc) % 2)
    sections = b"".join(struct.pack(">I", len(part)) + part for part in (resources, layers))
    planes = planes.transpose(2, 0, 1).astype(planes.dtype.newbyteorder(">"))
    rows = [row.tobytes() for row in planes.reshape(-1, width)]
    if packed:
        rows = [bytes([len(row) - 1]) + row for row in rows]
        rows.insert(0, struct.pack(f">{len(rows)}H", *map(len, rows)))
    return header + sections + struct.pack(">H", packed) + b"".join(rows)


def test_psd_and_bmp_have_profiles():
    icc = installed("rommrgb")
    pixels = RGB[::-1, :, ::-1].tobytes()
    header = struct.pack(
        "<IiiHH40x4s52xII4x", 124, 96, 64, 1, 24, b"DEBM", 124 + len(pixels), len(icc)
    )
    bitmap = struct.pack("<2s8xI", b"BM", 138) + header + pixels + icc
    expected = through(Image.fromarray(RGB), icc)
    run("gray", save("a.tif", RGB, icc_profile=icc), "-o", "tif.png")
    for name in write("a.bmp", bitmap), write("a.psd", photoshop(RGB, 3, icc, packed=True)):
        assert run("gray", name, "-o", "b.png").err == ""
        assert_same(shown("b.png"), shown("tif.png"))
        assert distance(gray(name, "--icc"), expected) <= 2
    assert "profile is damaged" in run("gray", write("a.bmp", bitmap[:-9]), "-o", "b.png").err


@pytest.mark.parametrize("packed", [False, True])
def test_a_cmyk_psd_is_read_as_a_tiff_is(packed):
    for icc, dtype in (b"", np.uint8), (installed("default_cmyk"), np.uint8), (b"", np.uint16):
        inks = noise(30, 40, 4, dtype)
        write("a.psd", photoshop(~inks, 4, icc, packed))
        if dtype == np.uint8:
            assert_same(np.asarray(Image.open("a.psd")), inks)
        tags = [(34675, 7, len(icc), icc)] if icc else []
        tifffile.imwrite("a.tif", inks, photometric="separated", extratags=tags)
        assert_same(gray("a.psd"), gray("a.tif"))
        assert_same(table("a.psd", "--channels"), table("a.tif", "--channels"))


def test_the_inks_of_a_transparent_psd_lie_on_white():
    pixel = np.array([[[255, 255, 255, 255 - 51, 51]]], np.uint8)
    write("a.psd", photoshop(pixel, 4, layers=struct.pack(">Ih", 2, -1)))
    assert gray("a.psd", "--alpha", "keep").tolist() == [[[0, 51]]]
    write("spot.psd", photoshop(pixel, 4))
    assert gray("spot.psd", "--alpha", "keep").tolist() == [[204]]
