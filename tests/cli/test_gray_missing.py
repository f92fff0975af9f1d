"""A missing value stays missing in gray's output, and a valid one stays valid."""

import netCDF4
import numpy as np
import pytest
import rasterio
from PIL import Image

from makers import luma, noise, npy, write
from program import assert_same, gray, run

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
HOLES = noise(300, 400, 1, seed=1) < 40


def raster(name, bands, mask=None, scale=None, **options):
    bands = bands.reshape(-1, *HOLES.shape)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 4e6)}
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(
            name, "w", "GTiff", 400, 300, len(bands), dtype=bands.dtype, **place, **options
        ) as file,
    ):
        file.write(bands)
        if mask is not None:
            file.write_mask(mask)
        if scale:
            file.scales, file.offsets = [scale] * len(bands), [3] * len(bands)
    return name


def masked(name):
    with rasterio.open(name) as file:
        return file.read(1, masked=True) * file.scales[0] + file.offsets[0]


def assert_holes(name, expected=None):
    values = masked(name)
    assert_same(np.ma.getmaskarray(values), HOLES)
    if expected is not None:
        np.testing.assert_allclose(values.compressed(), expected[~HOLES], rtol=1e-7)


@pytest.mark.parametrize("kind", ["u1", "u2", "i2", "i4", "f4", "f8"])
@pytest.mark.parametrize("way", ["nodata", "mask"])
def test_a_map_keeps_its_holes(kind, way):
    values = (noise(300, 400, 1) // 2 + 100).astype(kind)
    if way == "nodata":
        raster("a.tif", np.where(HOLES, 7, values).astype(kind), nodata=7)
    else:
        raster("a.tif", np.where(HOLES, 9, values).astype(kind), mask=~HOLES)
    run("gray", "a.tif", "-o", "kept.tif")
    assert_holes("kept.tif", values)
    fill = np.nan if kind[0] == "f" else 7 if way == "nodata" else 0
    assert_same(gray("a.tif"), np.where(HOLES, fill, values).astype(kind))

    stretched = np.floor((values.astype(int) - 100) / 127 * 255 + 0.5).astype("u1")
    for name in ("b.tif", "b.png", "b.pgm"):
        run("gray", "a.tif", "-o", name, "--range", "auto", "--depth", 8)
    assert_holes("b.tif", stretched.clip(1))
    assert_same(np.asarray(Image.open("b.pgm")), stretched * ~HOLES)
    assert_same(
        np.asarray(Image.open("b.png")), np.dstack([stretched * ~HOLES, ~HOLES * np.uint8(255)])
    )


def test_valid_pixels_do_not_become_nodata():
    colours = noise(300, 400) // 128 + np.uint8([0, 0, 1])
    raster("a.tif", (colours * ~HOLES[..., None]).transpose(2, 0, 1), nodata=0)
    run("gray", "a.tif", "--in-place")
    assert_holes("a.tif", luma(colours).clip(1))
    raster("deep.tif", np.where(HOLES, 65535, 65534).astype("u2"), nodata=65535)
    for options in (["--depth", 8], ["--depth", 32], ["--threshold", 65534], ["--strip"]):
        run("gray", "deep.tif", "-o", "b.tif", *options)
        assert_holes("b.tif")


def test_the_scale_of_a_map_is_passed_on_or_applied():
    stored = np.where(HOLES, -999, noise(300, 400, 1).astype("i2"))
    raster("a.tif", stored, nodata=-999, scale=0.25)
    for options in ([], ["--depth", 32]):
        run("gray", "a.tif", "-o", "b.tif", *options)
        assert_holes("b.tif", stored * 0.25 + 3)
    assert_same(gray("a.tif"), np.where(HOLES, np.nan, stored * 0.25 + 3))


def test_the_alpha_of_a_map_is_a_mask():
    values = noise(300, 400, 1).astype("f4") + 500
    raster("a.tif", np.array([values, ~HOLES * 255], "f4"), alpha="YES")
    assert_same(gray("a.tif"), np.where(HOLES, np.float32("nan"), values))
    assert_same(gray("a.tif", "--alpha", "drop"), values)


def test_netcdf_has_alpha_only_where_a_value_is_missing():
    values = noise(300, 400, 1).astype("i2") // 3
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("y", 300), file.createDimension("x", 400)
        file.createVariable("whole", "f4", ("y", "x"))[:] = values
        file.createVariable("sea", "f4", ("y", "x"))[:] = np.ma.array(values, "f4", mask=HOLES)
        ice = file.createVariable("ice", "i2", ("y", "x"), fill_value=-1)
        ice[:] = np.where(HOLES, 254, values)
        ice.valid_range = np.int16([0, 100])
    run("gray", "a.nc", "-o", "out/", "--format", "png", "--depth", 8, "--hist", "h.csv")
    assert_same(np.asarray(Image.open("out/whole.png")), (values * 3).astype("u1"))
    for name in ("sea", "ice"):
        expected = np.dstack([values * 3, np.full_like(values, 255)]) * ~HOLES[..., None]
        assert_same(np.asarray(Image.open(f"out/{name}.png")), expected.astype("u1"))
    counted = np.loadtxt("h.csv", delimiter=",", skiprows=1)[:, 1].sum()
    assert counted == HOLES.size + 2 * (~HOLES).sum()
    assert_same(gray("a.nc/ice"), np.where(HOLES, -1, values))
    run("gray", "a.nc/sea", "-o", "sea.tif")
    assert_holes("sea.tif", values)


def test_nan_is_missing_in_a_picture():
    write("a.npy", npy(np.where(HOLES, np.nan, noise(300, 400, 1, "f4"))))
    run("gray", "a.npy", "-o", "a.png", "--depth", 8)
    assert_same(np.asarray(Image.open("a.png"))[..., 1] == 0, HOLES)
    run("gray", "a.npy", "-o", "a.tif", "--depth", 8)
    assert_holes("a.tif")
