"""A resized picture keeps its missing values, its place on the ground and its size on paper."""

import numpy as np
import pytest
import rasterio
from PIL import Image

from makers import save, scene
from program import run


def elevation(name, dtype, nodata):
    """A slope with a missing quarter, and some missing single pixels."""
    heights = (1000 + np.add.outer(np.arange(120), np.arange(160))).astype(dtype)
    missing = np.random.default_rng(2).random(heights.shape) < 0.02
    missing[:60, :80] = True
    place = rasterio.Affine(30, 0, 4e5, 0, -30, 5e6)
    shape = {"width": 160, "height": 120, "count": 1, "dtype": dtype, "nodata": nodata}
    with rasterio.open(name, "w", "GTiff", crs="EPSG:32633", transform=place, **shape) as file:
        file.write(np.where(missing, nodata, heights).astype(dtype), 1)
    return name


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("int16", -9999), ("uint16", 0), ("float32", np.nan), ("float64", -1e30)]
)
def test_missing_values_stay_missing_and_spoil_no_others(dtype, nodata):
    run("gray", elevation("dem.tif", dtype, nodata), "-o", "small.tif", "--resize", "40x30")
    with rasterio.open("small.tif") as file, rasterio.open("dem.tif") as whole:
        small = file.read(1, masked=True)
        assert file.bounds == whole.bounds and file.res == (120, 120) and small.dtype == dtype
    assert small.mask[:15, :20].all() and small.mask[15:].mean() < 0.1
    slope = 1003 + 4 * np.add.outer(np.arange(30), np.arange(40))
    assert abs(small - slope).max() < 4
    stats = run("stats", "dem.tif", "--resize", "40x30", "--json").lines[0]
    assert (stats["count"], stats["min"], stats["max"]) == (small.count(), small.min(), small.max())


def test_a_crop_keeps_its_place_on_the_ground_and_a_scan_its_size_on_paper():
    run(
        "gray",
        elevation("dem.tif", "int16", -9999),
        "-o",
        "part.tif",
        "--resize",
        "80x60",
        "--crop",
        "40x20",
    )
    with rasterio.open("part.tif") as file:
        assert tuple(file.bounds) == (4e5 + 1200, 5e6 - 2400, 4e5 + 3600, 5e6 - 1200)
    for name in ("a.png", "a.jpg", "a.tif"):
        save(name, scene(200, 300), dpi=(300, 300))
        run("gray", name, "-o", f"small-{name}", "--resize", "150x50")
        assert np.round(np.array(Image.open(f"small-{name}").info["dpi"], float)).tolist() == [
            150,
            75,
        ]
