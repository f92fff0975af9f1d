"""A GeoTIFF's numbers are those that rasterio shows, in the files that GDAL writes."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from rasterio.enums import ColorInterp

from makers import counts, luma, noise, write
from program import assert_same, gray, info, refused, run, table

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 4e5, 0, -30, 5e6)}
HEIGHT, WIDTH = 150, 203
TILES = {"tiled": True, "blockxsize": 64, "blockysize": 32}
LAYOUTS = [
    {**pieces, "interleave": interleave, "compress": compression}
    for pieces in (TILES, {"blockysize": 16})
    for interleave in ("pixel", "band")
    for compression in ("none", "deflate", "lzw", "zstd", "packbits", "lerc")
]


def values(bands, dtype, seed=0):
    rng = np.random.default_rng(seed)
    low = 1 if np.dtype(dtype).kind == "u" else -100
    return rng.uniform(low, 120, (bands, HEIGHT, WIDTH)).astype(dtype)


def holes(seed=0):
    """Whole tiles and strips, and single pixels."""
    missing = np.random.default_rng(seed).random((HEIGHT, WIDTH)) < 0.1
    missing[:32] = missing[96:, 128:] = True
    return missing


def geotiff(name, bands, mask=None, palette=None, place=PLACE, inside=True, sets=(), **options):
    count, height, width = bands.shape
    options = {"photometric": "palette" if palette else "minisblack", **place, **options}
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=inside),
        rasterio.open(name, "w", "GTiff", width, height, count, dtype=bands.dtype, **options) as f,
    ):
        for key, value in dict(sets).items():
            setattr(f, key, value)
        if palette:
            f.write_colormap(1, palette)
        f.write(bands)
        if mask is not None:
            f.write_mask(mask)
    return name


def figures(band):
    valid = np.ma.compressed(band).astype(np.float64)
    return pytest.approx([valid.size, valid.min(), valid.max(), valid.sum()], rel=1e-11, abs=1e-7)


def measured(row):
    return [row[key] for key in ("count", "min", "max", "sum")]


def assert_as_rasterio(names, stored=False):
    """Compares every band of files that have the same bands."""
    options = ["--stored"] if stored else []
    rows = run("stats", *names, "--per-file", "--channels", "--json", *options).lines
    for name in names:
        with rasterio.open(name) as file:
            bands = file.read(masked=not stored).astype(np.float64)
            if not stored:
                bands = bands * np.c_[[file.scales]].T[:, None] + np.c_[[file.offsets]].T[:, None]
            places = {colour.name[0]: i for i, colour in enumerate(file.colorinterp)}
        own = [row for row in rows if row["file"] == name]
        assert len(own) >= len(bands), name
        for row in own:
            channel = row["channel"]
            band = int(channel[1:]) if channel[0] == "c" else places.get(channel, 0)
            assert measured(row) == figures(bands[band]), (name, channel)


@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [("u1", 0), ("u2", 65535), ("i2", -32768), ("i4", -9999), ("f4", np.nan), ("f8", -9999)],
)
def test_nodata_scales_and_sparse_pieces_in_every_layout(dtype, nodata):
    names = []
    for seed, layout in enumerate(LAYOUTS):
        # libtiff 4.5 refuses LERC whose interleaved bands have NaNs in different places.
        if np.isnan(nodata) and (layout["compress"], layout["interleave"]) == ("lerc", "pixel"):
            continue
        bands = values(2, dtype, seed)
        bands[0, holes(seed)] = bands[1, holes(seed + 1)] = nodata
        sets = {"scales": (0.01, -2.5), "offsets": (273.15, 0)} if seed % 5 == 0 else {}
        order = "big" if seed % 7 == 1 and layout["compress"] != "lerc" else "little"
        options = {"sparse_ok": True, "endianness": order, "bigtiff": "yes" if seed % 2 else "no"}
        names.append(geotiff(f"{seed}.tif", bands, nodata=nodata, sets=sets, **options, **layout))
        with tifffile.TiffFile(names[-1]) as file:
            assert 0 in file.pages[0].dataoffsets
    assert_as_rasterio(names)
    if not np.isnan(nodata):
        assert_as_rasterio(names, stored=True)


def test_a_sparse_piece_without_nodata_is_zero():
    band = values(1, "u1")
    band[0, holes()] = 0
    for layout in (TILES, {"blockysize": 16, "compress": "deflate"}):
        geotiff("a.tif", band, sparse_ok=True, **layout)
        assert_same(gray("a.tif"), band[0])
        assert_same(gray("a.tif", "--slice", "y=20:140,x=100:"), band[0, 20:140, 100:])
    # libtiff cuts a lone strip into several.
    geotiff("b.tif", 0 * band, sparse_ok=True, blockysize=HEIGHT)
    assert_same(gray("b.tif"), 0 * band[0])
    rgb = values(3, "u1") * ~holes()
    geotiff("c.tif", rgb, sparse_ok=True, photometric="rgb", **TILES)
    run("gray", "c.tif", "--in-place")
    assert_same(tifffile.imread("c.tif"), luma(rgb.transpose(1, 2, 0)))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_mask_bands_inside_and_beside_the_file(dtype):
    names = []
    for seed, layout in enumerate(LAYOUTS[::3] + LAYOUTS[1::6]):
        bands = values(1 + seed % 5, dtype, seed)
        names.append(geotiff(f"{seed}.tif", bands, ~holes(seed), inside=seed % 4 > 0, **layout))
    assert Path("0.tif.msk").exists() and not Path("1.tif.msk").exists()
    for count in range(5):
        assert_as_rasterio(names[count::5])
    assert_as_rasterio(names[2::5], stored=True)
    crop = run("stats", "5.tif", "--slice", "y=40:120,x=100:", "--json").lines[0]
    assert measured(crop) == figures(
        np.ma.array(values(1, dtype, 5)[0], mask=holes(5))[40:120, 100:]
    )


def test_cloud_optimised_files():
    rgb = np.tile(values(3, "u1") // 40 * 40, (1, 3, 3))
    valid = np.tile(~holes(), (3, 3))
    valid[:128] = False
    geotiff("masked", rgb * valid, valid, photometric="rgb")
    geotiff("nodata", rgb * valid, nodata=0, photometric="rgb")
    names = []
    for source, compression in itertools.product(["masked", "nodata"], ["deflate", "jpeg", "webp"]):
        names.append(f"{source}-{compression}.tif")
        options = {"blocksize": 128, "compress": compression, "sparse_ok": True}
        rasterio.shutil.copy(source, names[-1], driver="COG", **options)
    assert [row["pages"] for row in run("info", *names, "--json").lines] == [1] * 6
    for name in names:
        assert_as_rasterio([name])
    told = run("gray", names[0], "-o", "a.tif").err
    assert "overviews" in told and "masks" not in told and "bytes" not in told


def test_a_mask_that_cannot_be_used_is_an_error():
    geotiff("a.tif", values(2, "u1"))
    geotiff("a.tif.msk", values(1, "u1")[:, :9])
    refused("stats", "a.tif", saying="another size")
    geotiff("a.tif.msk", values(2, "u1") % 2)
    refused("stats", "a.tif", saying="different masks")
    assert_as_rasterio(["a.tif"], stored=True)


@pytest.mark.parametrize(
    ("dtype", "text", "fill"),
    [
        ("u8", "18446744073709551615", 2**64 - 1),
        ("i8", "-9223372036854775807", 1 - 2**63),
        ("f4", "-3.40282e+38", np.finfo("f4").min),
        ("f4", "-3.4e38", -3.4e38),
        ("f4", "3.4028234663852886e+38", np.finfo("f4").max),
        ("f4", "-3.40282346639e+038", np.finfo("f4").min),
        ("f8", "-1.79769e+308", np.finfo("f8").min),
        ("f8", "-1.797693134862316e+308", np.finfo("f8").min),
        ("f4", "-1.#IND", np.nan),
        ("f4", "-inf", -np.inf),
        ("f4", " -9999,9", -9999.9),
        ("f2", "-9999", -9999),
    ],
)
def test_the_spellings_of_nodata(dtype, text, fill):
    """The 64-bit integers lie next to their nodata values, and doubles cannot tell them apart."""
    band = np.full((32, 16), 7, dtype)
    band[0] = fill
    if band.dtype.kind != "f":
        band[1, 0] = fill - 1
    # The second tile is sparse.
    tiles = iter([band[:16], None])
    options = {"tile": (16, 16), "extratags": [(42113, "s", 0, text)]}
    tifffile.imwrite("a.tif", tiles, shape=band.shape, dtype=dtype, **options)
    row = run("stats", "a.tif", "--json").lines[0]
    assert (row["count"], row["nan"], row["inf"]) == (15 * 16, 0, 0)


def test_a_pixel_is_missing_in_the_gray_if_all_its_colours_are():
    rgb = values(3, "u1") % 3
    pixels = rgb.transpose(1, 2, 0)
    geotiff("a.tif", rgb, nodata=0, photometric="rgb")
    assert_same(table("a.tif"), counts(luma(pixels)[pixels.any(2)]))
    with rasterio.open(geotiff("b.tif", rgb, photometric="rgb"), "r+") as file:
        file.update_tags(NODATA_VALUES="2 0 1")
    assert_as_rasterio(["b.tif"])
    assert_same(table("b.tif"), counts(luma(pixels)[(pixels != (2, 0, 1)).any(2)]))


def test_alpha_masks_only_a_map():
    rgba = values(4, "u1")
    rgba[3, holes()] = 0
    assert_as_rasterio([geotiff("a.tif", rgba, photometric="rgb", alpha="yes")])
    assert_as_rasterio([geotiff("b.tif", rgba[2:], alpha="yes")])
    geotiff("c.tif", rgba, photometric="rgb", alpha="yes", place={})
    assert table("c.tif").sum() == HEIGHT * WIDTH


def test_band_colours_in_any_order():
    colours = [ColorInterp[name] for name in ("red", "green", "blue", "alpha")]
    rgba = values(4, "u1")
    rgba[3, holes()] = 0
    expected = luma(rgba[:3].transpose(1, 2, 0))
    orders = [*itertools.permutations(range(3)), *list(itertools.permutations(range(4)))[::3]]
    for order in orders:
        sets = {"colorinterp": [colours[i] for i in order]}
        geotiff("".join(map(str, order)) + ".tif", rgba[list(order)], sets=sets)
    names = sorted(path.name for path in Path().glob("*.tif"))
    run("gray", *names, "-o", "out/")
    for row in run("stats", *names, "--per-file", "--channels", "--json").lines:
        band = "rgba".index(row["channel"])
        masks = len(row["file"]) == 8 and band < 3
        assert measured(row) == figures(np.ma.array(rgba[band], mask=holes() & masks)), row
    for name in names:
        assert_same(np.atleast_3d(tifffile.imread(f"out/{name}"))[~holes(), 0], expected[~holes()])

    # Bands among others keep their numbers, and their own scales.
    bands = values(5, "u2")
    sets = {"colorinterp": [ColorInterp.undefined, *colours[2::-1], ColorInterp.undefined]}
    assert_same(gray(geotiff("five.tif", bands, sets=sets)), luma(bands[3:0:-1].transpose(1, 2, 0)))
    assert_as_rasterio([geotiff("five.tif", bands, sets={**sets, "scales": (1, 2, 3, 4, 5)})])
    sets = {"colorinterp": [colours[i] for i in (1, 2, 0)], "scales": (2, 3, 4)}
    assert_as_rasterio([geotiff("three.tif", bands[:3], sets=sets)])


@pytest.mark.parametrize("bits", [4, 8])
def test_the_palette_of_a_map_only_shows_its_classes(bits):
    classes = values(1, "u1") % 16
    classes[0, holes()] = 3
    colours = noise(1, 16)[0]
    colours[4] = colours[3]
    options = {"palette": dict(enumerate(colours.tolist())), "nbits": bits, "nodata": 3}
    geotiff("a.tif", classes, sparse_ok=True, **TILES, **options)
    assert_as_rasterio(["a.tif"])
    valid = classes[0] != 3
    assert_same(table("a.tif"), counts(classes[0, valid]))
    shown = luma(colours[classes[0]])
    assert info("a.tif")["mask"]
    assert_same(gray("a.tif", "--alpha", "drop")[valid], shown[valid])
    assert_same(table(geotiff("b.tif", classes, place={}, **options)), counts(shown[valid]))


def test_integers_of_24_bits_as_gdal_packs_them():
    assert_as_rasterio([geotiff("a.tif", values(1, "u4") * 70001, nbits=24)])


def test_the_files_beside_a_tiff_count_without_georeferencing():
    geotiff("a.tif", values(1, "u1"), ~holes(), place={}, inside=False)
    band = '<PAMRasterBand band="1"><NoDataValue>5</NoDataValue></PAMRasterBand>'
    geotiff("b.tif", values(1, "u1"), place={})
    write("b.tif.aux.xml", f"<PAMDataset>{band}</PAMDataset>".encode())
    assert_as_rasterio(["a.tif", "b.tif"])


def test_what_gdal_keeps_beside_a_file():
    bands = values(2, "i2")
    write(
        "a.tif.aux.xml",
        b'<PAMDataset><PAMRasterBand band="1"><NoDataValue>5.0E+00</NoDataValue></PAMRasterBand>'
        b'<PAMRasterBand band="2"><NoDataValue>7</NoDataValue><Offset>1.5</Offset>'
        b"<Scale>0.25</Scale></PAMRasterBand></PAMDataset>",
    )
    Path(geotiff("b.tif", bands)).rename("a.tif")
    with rasterio.open("a.tif") as file:
        assert (file.nodatavals, file.scales) == ((5, 7), (1, 0.25))
    assert_as_rasterio(["a.tif"])


def test_a_gray_map_has_the_values_and_the_holes_of_its_source():
    band = values(1, "i2")
    band[0, holes()] = -9999
    geotiff("a.tif", band, nodata=-9999, sets={"scales": (0.5,), "offsets": (10,)})
    for options in ([], ["--strip"]):
        run("gray", "a.tif", "-o", "b.tif", *options)
        with rasterio.open("b.tif") as file:
            shown = file.read(1, masked=True) * file.scales[0] + file.offsets[0]
        assert_same(shown.mask, holes())
        np.testing.assert_array_equal(shown[~holes()], band[0, ~holes()] * 0.5 + 10)
