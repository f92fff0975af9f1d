"""The README's promises, and the values in its examples, against other libraries.

test_docs.py shows that the program prints those values. The promises about devices, threads, ranks
and faults have whole files of their own: test_gpu.py, test_cluster.py and test_faults.py.
"""

import bz2
import gzip
import io
import lzma
import re
import tarfile
from fractions import Fraction

import h5py
import netCDF4
import nibabel
import numpy as np
import pytest
import safetensors.numpy
import zarr
from astropy.io import fits
from PIL import ExifTags, Image

from archive_maker import archive_of, zstd
from heif_maker import encode, tool
from makers import (
    dicom,
    encoded,
    exr,
    luma,
    noise,
    npy,
    pillow_luma,
    save,
    scene,
    tifffile_bytes,
    write,
)
from program import ROOT, assert_same, gray, needs_modules, refused, run

README = (ROOT / "README.md").read_text()
SAMPLES = ROOT / "samples"
# Every format can hold a plain gray, even with a lossy coding.
PLAIN = np.full((64, 64), 128, np.uint8)
RGB = np.dstack([PLAIN] * 3)


def hdf5(name):
    with h5py.File(name, "w") as file:
        file["x"] = PLAIN


def netcdf(name):
    with netCDF4.Dataset(name, "w") as file:
        file.createDimension("n", 64)
        file.createVariable("x", "u1", ("n", "n"))[:] = PLAIN


def holding(make_bytes):
    return lambda name: write(name, make_bytes())


def by_pillow(kind):
    return holding(lambda: encoded(RGB, kind))


def by_its_tool(name):
    encode(name, RGB)


def archive(name):
    write(name, archive_of(name[2:], {"a.npy": npy(PLAIN)}))


PIXEL_SCALE = (33550, "d", 3, (30, 30, 0))
FORMATS = {
    "JPEG": ("a.jpg", by_pillow("JPEG")),
    "PNG": ("a.png", by_pillow("PNG")),
    "TIFF": ("a.tif", by_pillow("TIFF")),
    "GeoTIFF": ("a.tif", holding(lambda: tifffile_bytes(PLAIN, extratags=[PIXEL_SCALE]))),
    "WebP": ("a.webp", by_pillow("WEBP")),
    "HEIC": ("a.heic", by_its_tool),
    "AVIF": ("a.avif", by_its_tool),
    "JPEG XL": ("a.jxl", by_its_tool),
    "GIF": ("a.gif", by_pillow("GIF")),
    "BMP": ("a.bmp", by_pillow("BMP")),
    "EXR": ("a.exr", holding(lambda: exr(Y=PLAIN.astype("f4")))),
    "DICOM": ("a.dcm", holding(lambda: dicom(PLAIN))),
    "npy": ("a.npy", holding(lambda: npy(PLAIN))),
    "raw data": ("a.u8", holding(PLAIN.tobytes)),
    "HDF5": ("a.h5", hdf5),
    "NetCDF": ("a.nc", netcdf),
    "Zarr": ("a.zarr", lambda name: zarr.save_array(name, PLAIN)),
    "FITS": ("a.fits", lambda name: fits.writeto(name, PLAIN)),
    "NIfTI": ("a.nii", lambda name: nibabel.save(nibabel.Nifti1Image(PLAIN, np.eye(4)), name)),
    "safetensors": ("a.safetensors", lambda name: safetensors.numpy.save_file({"x": PLAIN}, name)),
    "tar": ("a.tar", archive),
    "zip": ("a.zip", archive),
    "gzip": ("a.npy.gz", holding(lambda: gzip.compress(npy(PLAIN)))),
    "zstd": ("a.npy.zst", holding(lambda: zstd(npy(PLAIN)))),
    "xz": ("a.npy.xz", holding(lambda: lzma.compress(npy(PLAIN)))),
    "bzip2": ("a.npy.bz2", holding(lambda: bz2.compress(npy(PLAIN)))),
}
NAMED = [
    name
    for names in re.findall(r"^- \*\*[\w ]+:\*\* (.*)\.$", README, re.M)
    for name in re.split(", | and ", names)
    if not name.startswith("[others]")
]


def row_after(header):
    return [float(cell) for cell in re.search(f"^{header}(.*)", README, re.M)[1].split(",")]


def test_the_formats_that_are_named_are_those_that_are_tested():
    assert sorted(NAMED) == sorted(FORMATS)


@needs_modules
@pytest.mark.parametrize("kind", FORMATS)
def test_a_format_is_read(kind):
    name, make = FORMATS[kind]
    make(name)
    (result,) = run("stats", name, "--json").lines
    assert (result["count"], result["mean"]) == (PLAIN.size, pytest.approx(128, abs=1))


@needs_modules
@pytest.mark.parametrize("kind", NAMED[: NAMED.index("npy")])
def test_a_truncated_image_is_an_error_and_leaves_no_output(kind):
    name, make = FORMATS[kind]
    make(name)
    with open(name, "r+b") as file:
        file.truncate(len(file.read()) * 2 // 3)
    refused("gray", name, "-o", "out.npy", saying=name)


def test_the_first_command_needs_no_gpu_and_gives_the_picture_that_is_shown():
    arguments = re.search(r"^\./dev run (.*?) +#", README, re.M)[1].split()
    write("samples/marbles.png", (SAMPLES / "marbles.png").read_bytes())
    run(*arguments, env={"CUDA_VISIBLE_DEVICES": "", "GRAYHOUND_DEVICE": ""})
    written = np.asarray(Image.open("gray.png"))
    assert_same(written, pillow_luma(SAMPLES / "marbles.png"))
    assert_same(written, np.asarray(Image.open(ROOT / "docs/images/marbles-gray.png")))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_the_default_gray_is_that_of_opencv(dtype):
    colours = noise(50, 60, 3, dtype)
    assert_same(gray(write("a.npy", npy(colours))), luma(colours))


def photo_with_a_location():
    tags = Image.Exif()
    tags[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (48.0, 30.0, 0.0)}
    return save("a.jpg", scene(32, 32), exif=tags)


def latitude_in(name):
    return tool("exiftool", "-n", "-s3", "-GPSLatitude", name).strip()


@needs_modules
@pytest.mark.parametrize(
    "output", ["b.jpg", "b.jpg --lossless", "b.png", "b.tif", "b.webp", "b.avif", "b.jxl"]
)
def test_the_location_is_kept_unless_it_is_stripped(output):
    name, *options = output.split()
    run("gray", photo_with_a_location(), "-o", name, *options)
    assert latitude_in(name) == "48.5"
    run("gray", "a.jpg", "-o", name, *options, "--strip")
    assert latitude_in(name) == ""


def test_a_note_says_if_the_output_cannot_hold_the_location():
    assert "EXIF" in run("gray", photo_with_a_location(), "-o", "b.bmp").err


def test_an_input_is_replaced_only_in_place_and_without_loss():
    save("a.png", noise(4, 4))
    refused("gray", "a.png", "-o", "a.png", saying="a.png", code=2)
    with open("a.png", "ab") as file:
        file.write(b"data after the end")
    refused("gray", "a.png", "--in-place", saying="--allow-loss")


def test_the_figures_of_the_shard():
    with tarfile.open(SAMPLES / "shard.tar") as shard:
        files = [shard.extractfile(name).read() for name in shard.getnames() if "jpg" in name]
    pixels = np.stack([np.asarray(Image.open(io.BytesIO(file))) for file in files]) / 255
    for colour, values in zip("rgb", pixels.T, strict=True):
        # --depth 32 rounds each level to float32.
        assert row_after(f"{colour},") == pytest.approx([values.mean(), values.std()], 1e-6)


def test_the_figures_of_the_simulation():
    with netCDF4.Dataset(SAMPLES / "climate.nc") as file:
        kelvin = file["tas"][:].astype("f8")
    valid = kelvin.compressed()
    assert row_after("count,mean,p50\n") == [valid.size, valid.mean(), np.median(valid)]
    run("stats", SAMPLES / "climate.nc/tas", "--axis", "time", "--columns", "mean", "-o", "m.npy")
    assert_same(np.load("m.npy"), kelvin.mean(0).filled(np.nan))


def test_the_sum_that_numpy_misses():
    values = np.load(SAMPLES / "cancel.npy")
    assert values.sum() == 0
    assert row_after(".*cancel.npy\n") == [sum(map(Fraction, values.tolist()))]
