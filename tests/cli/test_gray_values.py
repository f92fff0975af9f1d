"""What gray must not lose of a file's values, at the seams between formats."""

import shutil
import tarfile
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image

from makers import exr, noise, save, write
from program import assert_same, gray, needs_modules, refused, run


def geotiff(name, bands, **options):
    count, height, width = bands.shape
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(1, 0, 5, 0, -1, 50)}
    Path(name).parent.mkdir(exist_ok=True)
    file = rasterio.open(
        name, "w", "GTiff", width, height, count, dtype=bands.dtype, **place, **options
    )
    file.write(bands)
    return file


def test_the_classes_of_a_map_are_not_replaced():
    with geotiff("cover.tif", np.array([[[1, 2]]], "u1"), photometric="palette") as file:
        file.write_colormap(1, {1: (255, 0, 0), 2: (0, 130, 0)})
    refused("gray", "cover.tif", "--in-place", saying="classes")


def test_the_alpha_of_a_16_bit_map_only_says_what_is_missing():
    bands = np.full((4, 2, 2), 255, "u2")
    bands[3, 0] = 0
    geotiff("map.tif", bands, photometric="rgb", alpha="yes").close()
    run("gray", "map.tif", "-o", "map.png", "--depth", 8)
    assert np.asarray(Image.open("map.png"))[..., 1].tolist() == [[0, 0], [255, 255]]


def test_the_files_beside_a_map_are_never_ignored_or_left_stale():
    geotiff("in/a.tif", np.full((1, 2, 2), 9, "u1")).close()
    band = '<PAMRasterBand band="1"><Scale>2</Scale></PAMRasterBand>'
    write("in/a.tif.aux.xml", f"<PAMDataset>{band}</PAMDataset>".encode())
    run("gray", "in", "-o", "out.tar", "--range", "0:36", "--depth", 8)
    with tarfile.open("out.tar") as archive:
        assert archive.getnames() == ["a.tif"]
    shutil.make_archive("in", "tar", "in")
    assert "unpack" in run("stats", "in.tar", code=1).err
    assert run("stats", "in.tar", "--stored", "--json").lines[0]["mean"] == 9


@needs_modules
def test_levels_come_back_from_an_exr_as_they_went_in():
    levels = noise(9, 9, 1)
    run("gray", save("a.png", levels), "-o", "a.exr")
    run("gray", "a.exr", "-o", "b.exr", "--strip")
    assert run("gray", "b.exr", "-o", "b.png", "--depth", 8).err == ""
    assert_same(np.asarray(Image.open("b.png")), levels)


@needs_modules
def test_linear_light_stays_linear_in_an_exr_and_meets_a_threshold_as_it_is():
    write("a.exr", exr(Y=np.full((4, 4), 0.3, "f4")))
    run("gray", "a.exr", "-o", "b.exr", "--strip")
    run("gray", "b.exr", "-o", "b.png", "--depth", 8)
    assert (np.asarray(Image.open("b.png")) == 149).all()
    assert not gray("a.exr", "--threshold", 0.5).any()


def test_doubles_stay_doubles_in_a_tiff():
    values = 1.7e9 + np.arange(60.0).reshape(2, 5, 6)
    with netCDF4.Dataset("a.nc", "w", format="NETCDF3_CLASSIC") as file:
        for name, size in zip(("time", "y", "x"), values.shape, strict=True):
            file.createDimension(name, size)
        file.createVariable("v", "f8", ("time", "y", "x"))[:] = values
    run("gray", "a.nc", "--select", "v", "-o", "a.tif")
    assert_same(tifffile.imread("a.tif"), values)


@needs_modules
@pytest.mark.parametrize("size", [8, 50])
def test_lossless_floats_in_jpeg_xl_are_right_or_refused(size):
    values = np.arange(size * size, dtype="f4").reshape(size, size)
    values[0, 0] = -9999
    tifffile.imwrite("a.tif", values)
    result = run("gray", "a.tif", "-o", "a.jxl", code=None)
    if result.code == 0:
        assert_same(gray("a.jxl"), values)
    else:
        assert "does not keep these floats" in result.err and not Path("a.jxl").exists()
