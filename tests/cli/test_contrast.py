"""What gray makes of values: ranges, curves and thresholds."""

import io
from pathlib import Path

import cv2
import h5py
import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from astropy import visualization
from astropy.io import fits
from PIL import Image, ImageSequence
from pydicom.pixel_data_handlers.util import apply_modality_lut, apply_windowing

from dicom_maker import anatomy, image, rescale, saved
from makers import dicom, luma, noise, npy, save, scene, tifffile_bytes, write
from program import assert_same, gray, needs_modules, refused, run, table


def shown(name):
    return cv2.imread(str(name), cv2.IMREAD_UNCHANGED)


def levels(values, low, high, dtype="u1", curve=lambda unit: unit):
    unit = np.clip((values.astype("f8") - low) / (float(high) - float(low)), 0, 1)
    return np.floor(curve(unit) * np.iinfo(dtype).max + 0.5).astype(dtype)


def over_extremes(values, dtype="u1"):
    return levels(values, float(values.min()), float(values.max()), dtype)


def sky(shape=(300, 400), seed=0):
    return np.random.default_rng(seed).lognormal(6, 0.7, shape)


def page_of_text(seed, paper=200):
    page = np.random.default_rng(seed).normal(paper, 9, (300, 420)).clip(0, 255).astype("u1")
    for row in range(30, 300, 30):
        cv2.putText(page, f"The line at {row}", (9, row), 0, 1, paper // 4, 2, cv2.LINE_AA)
    return page


def otsu(page):
    return cv2.threshold(page, 0, 255, cv2.THRESH_OTSU)[1].astype("u1")


def test_measurements_go_from_their_least_to_their_greatest_value():
    values = {kind: (sky(seed=i) - 300).astype(kind) for i, kind in enumerate(["i2", "i4", "f4"])}
    values |= {"u2": sky().astype("u2"), "f8": sky() / 1e6}
    for kind, plane in values.items():
        fits.writeto(f"{kind}.fits", plane)
        nibabel.save(nibabel.Nifti1Image(plane, np.eye(4)), f"{kind}.nii.gz")
    with h5py.File("a.h5", "w") as file:
        file.update(values)
    inputs = ["a.h5", *Path().glob("*.fits"), *Path().glob("*.gz")]
    result = run("gray", *inputs, "-o", "out/", "--format", "png", "--depth", 8)
    assert result.err.count("\n") == 1 and "15 files" in result.err and "--range" in result.err
    outputs = list(Path("out").rglob("*.png"))
    assert len(outputs) == 15
    for output in outputs:
        (kind,) = (kind for kind in values if kind in str(output))
        assert_same(shown(output), over_extremes(values[kind]))

    note = run("gray", "i4.fits", "-o", "a.png").err
    assert f"from {values['i4'].min()} to {values['i4'].max()}" in note
    assert_same(shown("a.png"), over_extremes(values["i4"], "u2"))
    assert run("gray", "u2.fits", "-o", "a.png").err == ""
    assert_same(shown("a.png"), values["u2"])


def test_types_and_values_are_kept_where_the_output_has_them():
    kinds = ["i1", "i2", "i4", "u4", "i8", "u8", "f4", "f8"]
    values = {kind: noise(9, 7, 1, kind) for kind in kinds}
    for kind, plane in values.items():
        write(f"in/{kind}.tif", tifffile_bytes(plane))
    assert run("gray", "in", "-o", "tif").err == ""
    assert run("gray", "in", "-o", "npy", "--format", "npy", "--strip").err == ""
    run("gray", "in", "-o", "png", "--format", "png")
    for kind, plane in values.items():
        assert_same(tifffile.imread(f"tif/{kind}.tif"), plane)
        assert_same(np.load(f"npy/{kind}.npy"), plane)
    assert_same(shown("png/i2.png"), (values["i2"].astype(int) + 32768).astype("u2"))
    assert_same(shown("png/i4.png"), over_extremes(values["i4"], "u2"))
    assert_same(gray("npy/i4.npy", "--depth", 32), values["i4"].astype("f4"))
    write("alpha.npy", npy(noise(9, 7, 4, "i2")))
    refused("gray", "alpha.npy", "-o", "a.npy", saying="--alpha drop")


def test_floats_are_stretched_only_if_over_a_hundredth_would_be_clipped():
    for clipped in (100, 101):
        values = noise(100, 100, 1, "f4")
        values.flat[:clipped] = 3
        write("a.tif", tifffile_bytes(values))
        run("gray", "a.tif", "-o", "a.png", "--depth", 8)
        assert_same(
            shown("a.png"), over_extremes(values) if clipped > 100 else levels(values, 0, 1)
        )


def test_the_widest_range_does_not_overflow():
    write("a.npy", npy(np.array([[-1.7e308, 0, 1.7e308, np.inf, -np.inf]])))
    assert gray("a.npy", "--depth", 8).tolist() == [[0, 128, 255, 255, 0]]


@pytest.mark.parametrize("kind", ["u1", "u2", "i4", "f2", "f4", "f8"])
def test_percentiles_are_exact_and_shared_by_all_pages(kind):
    stack = (sky((5, 160, 200)) * np.arange(1, 6)[:, None, None] / 30).clip(0, 255).astype(kind)
    write("a.tif", tifffile_bytes(stack, photometric="minisblack"))
    run("gray", "a.tif", "-o", "b.tif", "--stretch", "0.5,99.25", "--depth", 16)
    ends = np.percentile(stack.astype("f8"), [0.5, 99.25])
    assert_same(tifffile.imread("b.tif"), levels(stack, *ends, "u2"))


def test_a_blank_page_keeps_its_paper_and_its_few_marks():
    page = np.full((100, 100), 255, "u1")
    assert_same(gray(save("a.png", page), "--range", "auto"), page)
    page[0, :9] = 0
    assert_same(gray(save("a.png", page), "--stretch", "1,99"), page)


@pytest.mark.parametrize("curve", ["linear", "sqrt", "log", "asinh"])
def test_curves_are_those_of_astropy(curve):
    stretch = getattr(visualization, f"{curve.title()}Stretch")()
    values = sky().astype("u2")
    write("in/table.npy", npy(values))
    write("in/floats.npy", npy(values.astype("f4")))
    run(
        "gray",
        *Path("in").iterdir(),
        "-o",
        "out/",
        "--range=97:3001",
        "--curve",
        curve,
        "--depth",
        16,
    )
    for name in ("table", "floats"):
        assert_same(np.load(f"out/{name}.npy"), levels(values, 97, 3001, "u2", stretch))
    floats = gray("in/floats.npy", "--range=97:3001", "--curve", curve)
    np.testing.assert_allclose(floats, stretch(((values - 97.0) / 2904).clip(0, 1)), atol=1e-7)
    photo = scene(40, 50)
    assert_same(
        gray(save("a.png", photo), "--curve", curve), levels(luma(photo), 0, 255, "u1", stretch)
    )


def test_a_range_applies_to_the_gray_and_leaves_alpha_alone():
    pixels = noise(300, 400, 4)
    stretched = levels(luma(pixels), 40, 203)
    run("gray", save("a.png", pixels), "-o", "b.png", "--range", "40:203")
    assert_same(np.asarray(Image.open("b.png")), np.dstack([stretched, pixels[..., 3]]))
    flat = stretched * (pixels[..., 3] / 255)
    assert_same(gray("a.png", "--range", "40:203", "--alpha", "black"), flat.round().astype("u1"))


@pytest.mark.device
def test_a_jpeg_gets_the_same_contrast_on_every_device():
    save("in/colour.jpg", scene(200, 300))
    save("in/gray.jpg", luma(scene(200, 300)))
    run("gray", "in", "-o", "png", "--format", "png", "--stretch", "5,95")
    run("gray", "in", "-o", "jpg", "--threshold", 255)
    for name in ("colour", "gray"):
        plain = gray(f"in/{name}.jpg")
        assert_same(shown(f"png/{name}.png"), levels(plain, *np.percentile(plain, [5, 95])))
        assert shown(f"jpg/{name}.jpg").max() == 0


def test_a_pipe_is_copied_for_its_readings():
    values = sky((3, 1100, 700)).astype("f4")
    expected = over_extremes(values)
    options = ["--depth", 8, "--slice", "page=:"]
    assert_same(gray("-", *options, stdin=npy(values)), expected)
    small = values[:, :50, :60]
    assert_same(gray("-", "--depth", 8, stdin=tifffile_bytes(small[0])), over_extremes(small[0]))
    pfm = b"Pf\n60 50\n-1\n" + small[0, ::-1].tobytes()
    assert_same(gray("-", "--depth", 8, stdin=pfm), over_extremes(small[0]))
    colour = noise(20, 30) // 2
    raw = gray("-", "--size", "30x10", "--range", "auto", stdin=colour.tobytes())
    assert_same(raw, over_extremes(luma(colour)).reshape(2, 10, 30))
    page = page_of_text(0)
    assert_same(
        gray("-", "--threshold", "otsu", stdin=Path(save("a.png", page)).read_bytes()), otsu(page)
    )


def slice_of_ct(name, photometric=b"MONOCHROME2 ", **elements):
    file = pydicom.dcmread(io.BytesIO(dicom(sky().clip(0, 4095).astype("u2"), 12, photometric)))
    file.update(elements)
    file.save_as(name)
    return pydicom.dcmread(name)


@needs_modules
def test_dicom_is_shown_through_its_first_window():
    rescale = {"RescaleSlope": 2, "RescaleIntercept": -1024}
    window = {"WindowCenter": [40, 500], "WindowWidth": [400, 90]}
    for photometric in (b"MONOCHROME2 ", b"MONOCHROME1 "):
        file = slice_of_ct("a.dcm", photometric, **rescale, **window)
        values = apply_modality_lut(file.pixel_array, file)
        windowed = over_extremes(apply_windowing(values, file)).astype(int)
        assert "window" in run("gray", "a.dcm", "-o", "a.png", "--depth", 8).err
        expected = 255 - windowed if b"1" in photometric else windowed
        assert abs(shown("a.png") - expected).max() <= (b"1" in photometric)
        assert_same(gray("a.dcm", "--range", "window", "--depth", 8), shown("a.png"))
        assert_same(gray("a.dcm"), values)
        assert_same(
            gray("a.dcm", "--threshold", 300) == 255, (values > 300) ^ (b"1" in photometric)
        )

    stored = slice_of_ct("a.dcm").pixel_array
    run("gray", "a.dcm", "-o", "a.png")
    assert_same(shown("a.png"), over_extremes(stored, "u2"))
    run("gray", "a.dcm", "-o", "a.tif")
    assert_same(shown("a.tif"), stored)
    refused("gray", "a.dcm", "-o", "b.png", "--range", "window", saying="no window")


@needs_modules
def test_frames_with_unlike_scales_make_one_stack():
    stored = anatomy(1, (3, 40, 50), "u2", 12)
    groups = [rescale("1", "0"), rescale("2", "-9"), rescale("1", "0")]
    write("a.dcm", saved(image(stored, PerFrameFunctionalGroupsSequence=groups)))
    values = np.array([stored[0], stored[1] * 2.0 - 9, stored[2]])
    assert_same(gray("a.dcm"), values)
    run("gray", "a.dcm", "-o", "a.tif")
    assert_same(tifffile.imread("a.tif"), values.astype("f4"))
    run("gray", "a.dcm", "-o", "b.tif", "--stretch", "1,99", "--depth", 8)
    assert_same(tifffile.imread("b.tif"), levels(values, *np.percentile(values, [1, 99])))


def test_thresholds_are_those_of_opencv():
    pages = {f"{i}.png": page_of_text(i, 120 + 25 * i) for i in range(5)}
    pages |= {"deep.png": sky().astype("u2"), "white.png": np.full((9, 9), 255, "u1")}
    pages |= {"black.png": np.zeros((9, 9), "u1"), "colour.png": scene(99, 99)}
    for name, page in pages.items():
        save(f"in/{name}", page)
    save("in/bilevel.tif", Image.fromarray(pages["0.png"] > 99), compression="group4")
    write("in/inverted.tif", tifffile_bytes(255 - pages["1.png"], photometric="miniswhite"))
    run("gray", "in", "-o", "otsu", "--format", "png", "--threshold", "otsu")
    run("gray", "in", "-o", "fixed", "--format", "png", "--threshold", 140, "--depth", 1)
    for source in Path("in").iterdir():
        page = shown(source)
        page = luma(page[..., ::-1]) if page.ndim == 3 else page
        assert_same(shown(f"otsu/{source.stem}.png"), otsu(page))
        bits = Image.open(f"fixed/{source.stem}.png")
        assert bits.mode == "1"
        assert_same(np.asarray(bits), page > 140)


def test_a_threshold_is_among_the_values_or_the_stretched_levels():
    values = (sky() - 500).astype("f4")
    write("a.npy", npy(values))
    assert_same(gray("a.npy", "--threshold=-7.5") == 255, values > -7.5)
    assert_same(gray("a.npy", "--threshold", "otsu"), otsu(over_extremes(values, "u2")))
    stretched = levels(values, 0, 900)
    assert_same(gray("a.npy", "--range", "0:900", "--threshold", 99) == 255, stretched > 99)


def test_scans_become_group_4_pages_with_a_threshold_each():
    pages = np.array([page_of_text(i, 90 + 30 * i) for i in range(5)])
    write("in/a.tif", tifffile_bytes(pages, photometric="minisblack", resolution=(300, 300)))
    write("in/b.npy", npy(pages))
    run("gray", "in/a.tif", "in/b.npy", "-o", "out/", "--format", "tif", "--depth", 1)
    for name in ("out/a.tif", "out/b.tif"):
        written = Image.open(name)
        assert written.n_frames == 5 and written.info["compression"] == "group4"
        for page, bits in zip(pages, ImageSequence.Iterator(written), strict=True):
            assert_same(np.asarray(bits), otsu(page) == 255)
    assert Image.open("out/a.tif").info["dpi"] == (300, 300)


def test_in_place_takes_a_change_of_contrast_for_a_loss():
    page = page_of_text(0)
    save("a.png", page)
    for options in (["--range", "auto"], ["--curve", "sqrt"], ["--depth", 1]):
        refused("gray", "a.png", "--in-place", *options, saying="contrast")
    run("gray", "a.png", "--in-place", "--allow-loss", "--depth", 1)
    assert_same(shown("a.png"), otsu(page))


def test_wrong_usage():
    save("a.jpg", noise(8, 8))
    for saying, *options in [
        ("TIFF or PNG", "--depth", 1),
        ("not both", "--range", "auto", "--stretch", "1,99"),
        ("lower one first", "--stretch", "99,1"),
        ("two percentiles", "--stretch", "1"),
        ("LO below HI", "--range", "9:9"),
        ("otsu", "--threshold", "nan"),
        ("--lossless", "--lossless", "--curve", "log"),
    ]:
        refused("gray", "a.jpg", "-o", "b.jpg", *options, saying=saying, code=2)
    refused("hist", "a.jpg", "--depth", 1, saying="--depth", code=2)


def test_the_histogram_of_the_outputs_drops_no_value():
    planes = [sky((30, 40), seed).astype("f4") * scale for seed, scale in enumerate([1e-5, -1])]
    for i, plane in enumerate(planes):
        write(f"in/{i}.tif", tifffile_bytes(plane))
    assert run("gray", "in", "-o", "out", "--hist", "h.csv").err == ""
    assert Path("h.csv").read_text() == run("hist", "out").out
    assert np.genfromtxt("h.csv", delimiter=",", names=True)["count"].sum() == 2400
    run("gray", "in", "-o", "png", "--format", "png", "--hist", "h.csv")
    assert_same(np.loadtxt("h.csv", "u8", delimiter=",", skiprows=1)[:, 1], table("png"))
    result = run("gray", "-", "-o", "a.npy", "--hist", "g.csv", stdin=npy(planes[1]), code=1)
    assert "--range" in result.err and not Path("g.csv").exists()


def test_a_threshold_for_8_bits_gets_a_note_in_a_picture_of_16():
    page = page_of_text(1, 200)
    save("in/a.png", page)
    save("in/deep.png", page.astype("u2") * 257)
    told = run("gray", "in", "-o", "out", "--threshold", 160).err
    assert told.count("\n") == 1 and "deep.png" in told and "by 257" in told
    assert run("gray", "in/deep.png", "-o", "b.png", "--threshold", 160 * 257).err == ""
    assert_same(shown("b.png"), shown("out/a.png"))
    assert run("gray", "in/deep.png", "-o", "c.png", "--threshold", 0).err == ""
