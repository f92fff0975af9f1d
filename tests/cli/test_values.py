"""The measures take the values that a file means, on one scale, by whichever route is quickest."""

import netCDF4
import numpy as np
import pytest
import tifffile
from PIL import Image

from makers import luma, noise, npy, png, save, write
from program import assert_same, gray, needs_modules, refused, run, table
from test_stats import ASK, check

pytestmark = pytest.mark.device


def packed_variable(stored, **attributes):
    """Returns the values that are present, as the netCDF4 package reads them."""
    with netCDF4.Dataset("a.nc", "w", format="NETCDF3_64BIT_DATA") as file:
        file.createDimension("t", len(stored)), file.createDimension("x", stored.shape[1])
        variable = file.createVariable("v", stored.dtype, ("t", "x"), fill_value=7)
        variable.set_auto_maskandscale(False)
        variable[:] = stored
        variable.setncatts(attributes)
    with netCDF4.Dataset("a.nc") as file:
        if "scale_factor" not in attributes:
            return file["v"][:]
        # NumPy 1 would scale float32 in single precision.
        file["v"].set_auto_scale(False)
        return file["v"][:].astype("f8") * attributes["scale_factor"] + attributes.get(
            "add_offset", 0
        )


@pytest.mark.parametrize(
    ("dtype", "rows"), [("i2", 70), *((dtype, 2) for dtype in ("i1", "u2", "i4", "i8", "f4", "f8"))]
)
@pytest.mark.parametrize("scale", [(), (-0.013, 273.15), (-1234567 / 2**30, 273.125)])
def test_every_route_gives_the_exact_values(rows, dtype, scale):
    """Many narrow integers are counted before they are scaled, and few are scaled one by one.

    The last scale rounds nothing, so it is applied to the sums of the stored integers.
    """
    stored = np.random.default_rng(rows).integers(0, 120, (rows, 2003)).astype(dtype)
    scale = dict(zip(("scale_factor", "add_offset"), scale, strict=False))
    limits = np.array([3, 110], dtype)
    values = packed_variable(
        stored, missing_value=stored.dtype.type(50), valid_range=limits, **scale
    )
    present = values.compressed()
    result = run("stats", "a.nc", "--json", *ASK)
    check(result.lines[0], present)
    assert f"{values.mask.sum()} missing values" in result.err.replace(",", "")
    assert run("stats", "a.nc", "--json").lines[0].items() <= result.lines[0].items()
    assert run("sum", "a.nc", "--json").lines[0]["sum"] == result.lines[0]["sum"]
    wanted = np.histogram(present.astype("f8"), 50)[0].astype(np.uint64)
    assert_same(table("a.nc", "--bins", 50, "--range", "auto"), wanted)
    check(
        run("stats", "a.nc", "--json", "--per-page", *ASK).lines[1], values[1].compressed(), page=1
    )
    bare = run("stats", "a.nc", "--stored", "--json", "--columns", "count,sum")
    assert (bare.lines, bare.err) == ([{"count": stored.size, "sum": stored.sum(dtype="i8")}], "")


def test_a_value_that_is_skipped_is_compared_after_scaling():
    stored = np.tile(np.array([0, 1, 7, 2], "i2"), (2, 40000))
    packed_variable(stored, scale_factor=0.5)
    assert run("sum", "a.nc", "--skip-value", 1).out == "40000\n"


def test_nodata_is_left_out_of_each_band_and_of_the_gray_where_all_lack_it():
    rgb = noise(8, 8, dtype=np.uint16) | 1
    rgb[:3], rgb[3, :, 1] = 0, 0
    tifffile.imwrite("a.tif", rgb, photometric="rgb", extratags=[(42113, "s", 0, "0")])
    check(run("stats", "a.tif", "--json", *ASK).lines[0], luma(rgb[3:]))
    for depth in ([], ["--depth", 32]):
        rows = run("stats", "a.tif", "--channels", "--json", *depth).lines
        assert [row["count"] for row in rows] == [40, 32, 40]
    rows = run("stats", "a.tif", "--axis", "page,x", "--json").lines
    assert [row["count"] for row in rows] == [0] * 3 + [8] * 5


def test_images_of_unlike_depths_have_no_total():
    save("in/a.png", noise(30, 40))
    save("in/b.png", noise(30, 40, 1, np.uint16).squeeze())
    names = ["in/a.png", "in/b.png"]
    for line in (["sum"], ["stats"], ["stats", "--axis", "page"], ["hist", "--range", "0:99"]):
        refused(*line, *names, saying="in/a.png has 8 bits and in/b.png has 16 bits; --depth")
    assert table("in").sum() == 2400
    assert len(run("stats", "in", "--per-file", "--json").lines) == 2
    with tifffile.TiffWriter("pages.tif") as writer:
        writer.write(np.ones((4, 4), "u1")), writer.write(np.ones((4, 4), "u2"))
    refused("stats", "pages.tif", saying="--depth")
    refused("stats", "pages.tif", "--per-file", saying="--depth")


def test_images_beside_arrays_are_only_checked():
    write("in/a.npy", npy(np.array([1.5, 2.5])))
    tifffile.imwrite("in/b.tif", np.full((2, 2), 9, "f4"))
    refused("stats", "in", saying="in/b.tif is an image and in/a.npy is an array; --per-file")
    line = ["stats", "in", "--require-finite", "--json", *ASK]
    check(run(*line).lines[0], [1.5, 2.5])
    tifffile.imwrite("in/b.tif", np.full((2, 2), np.nan, "f4"))
    assert "b.tif: not finite: 4 NaN" in run(*line, code=1).err


@pytest.mark.parametrize(("dtype", "size"), [(np.uint8, 5), (np.uint8, 40), (np.uint16, 40)])
@pytest.mark.parametrize("options", ["--depth 32", "--depth 8 --alpha white", "--alpha black"])
def test_the_options_of_the_picture_give_what_gray_writes(size, dtype, options):
    name = write("a.png", png(noise(size, size, 4, dtype)))
    written = gray(name, "--alpha", "drop", *options.split())
    check(run("stats", name, "--json", *ASK, *options.split()).lines[0], written)
    red = gray(name, "--alpha", "drop", "--weights", "1,0,0", *options.split())
    rows = run("stats", name, "--channels", "--json", *ASK, *options.split()).lines
    check(rows[0], red, channel="r")
    assert len(rows) == (3 if "--alpha" in options else 4)


def test_depth_32_gives_the_figures_for_normalising():
    eight, sixteen = noise(40, 50), noise(30, 20, 3, np.uint16)
    save("in/a.png", eight), write("in/b.png", png(sixteen))
    for i, row in enumerate(run("stats", "in", "--channels", "--depth", 32, "--json", *ASK).lines):
        parts = eight[..., i] / np.float32(255), sixteen[..., i] / np.float32(65535)
        check(row, *parts, channel="rgb"[i])


@needs_modules
@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_icc_converts_before_measuring(name):
    with open("/usr/share/color/icc/ghostscript/a98.icc", "rb") as file:
        Image.fromarray(noise(40, 50)).save(name, icc_profile=file.read())
    converted = run("stats", name, "--icc", "--json", *ASK).lines[0]
    check(converted, gray(name, "--icc"))
    assert converted["sum"] != run("stats", name, "--json").lines[0]["sum"]


def test_a_depth_clips_no_float_and_hides_no_nan():
    tifffile.imwrite("nan.tif", np.array([[0, 0.5], [1, np.nan]], "f4"))
    check(run("stats", "nan.tif", "--depth", 8, "--json", *ASK).lines[0], [0, 128, 255])
    refused("stats", "nan.tif", "--depth", 8, "--require-finite", saying="do not lie in 0 to 1")
    tifffile.imwrite("wide.tif", np.array([[0, 900]], "f4"))
    refused("stats", "wide.tif", "--depth", 16, saying="do not lie in 0 to 1")


def test_values_without_a_white_stay_as_they_are():
    tifffile.imwrite("counts.tif", np.array([[3, 900]], "i4"))
    assert run("sum", "counts.tif", "--depth", 32).out == "903\n"
    refused("sum", "counts.tif", "--depth", 8, saying="no white")
    refused("sum", "counts.tif", save("a.png", noise(4, 4)), "--depth", 32, saying="no white")


@pytest.mark.parametrize("dtype", ["u1", "i2"])
@pytest.mark.parametrize("bands", [1, 3, 5])
@pytest.mark.parametrize("options", [[], ["--channels"]])
def test_a_depth_leaves_the_same_values_out(dtype, bands, options):
    pixels = (noise(20, 20, bands) // 100).astype(dtype)
    if bands == 3 and not options:
        pixels[:] = pixels[..., :1]
    kind = "rgb" if bands == 3 else "minisblack"
    tifffile.imwrite(
        "a.tif", pixels, photometric=kind, planarconfig="contig" if bands > 1 else None
    )
    line = ["stats", "a.tif", "--json", "--columns", "count", "--skip-value", 0, *options]
    assert run(*line, "--depth", 32).lines == run(*line).lines != [{"count": 400}]


def test_dropping_alpha_changes_no_value():
    tifffile.imwrite("a.tif", np.full((4, 4, 4), -100, "i2"), photometric="rgb", extrasamples=[2])
    rows = run("stats", "a.tif", "--channels", "--alpha", "drop", "--json").lines
    assert [(row["channel"], row["mean"]) for row in rows] == [(name, -100) for name in "rgb"]


def test_a_fitted_range_is_told_where_the_output_has_no_edges():
    write("a.npy", npy(np.array([3.0, 987])))
    assert "from 3 to 987" in run("hist", "a.npy", "-o", "h.npy").err


def test_inputs_that_cannot_be_surveyed_are_checked_afterwards():
    unit = npy(np.array([[0, 0.75], [1, 0.5]]))
    assert len(run("hist", "-", "--axis", 0, "--json", stdin=unit).lines) == 2
    tifffile.imwrite("floats.png", np.array([[5, 900]], "f4"))
    for options in (["--axis", "x"], ["--per-file"], ["--per-file", "--axis", "x"]):
        assert "give --range" in run("hist", "floats.png", *options, code=1).err
