"""gray --slice against NumPy's indexing, and gray of stacks and of every type."""

import gzip
import random
import struct
from pathlib import Path

import cv2
import h5py
import netCDF4
import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from makers import (
    TYPES,
    chunk,
    encoded,
    exif,
    luma,
    noise,
    npy,
    one_of_each,
    png,
    save,
    scene,
    with_pictures,
    with_segments,
    write,
    xmp_segment,
)
from program import assert_same, gray, needs_modules, refused, run

CROPS = [np.s_[2:9, 3:], np.s_[-7:10, :-2:3], np.s_[::-1, 9:1:-2], np.s_[8::-3, 1:2]]


def spelt(*terms):
    def spell(term):
        if not isinstance(term, slice):
            return str(term)
        return ":".join("" if n is None else str(n) for n in (term.start, term.stop, term.step))

    return ",".join(map(spell, terms))


def crop(y, x):
    return f"--slice=y={spelt(y)},x={spelt(x)}"


def random_range(chance, size):
    while True:
        ends = [chance.choice([None, chance.randint(-size - 1, size + 1)]) for _ in range(2)]
        term = slice(*ends, chance.choice([None, 1, 2, 5, -1, -3]))
        if range(size)[term]:
            return term


@pytest.mark.parametrize(("name", "file"), one_of_each(12, 14).items(), ids=list(one_of_each()))
def test_a_crop_of_every_format(name, file):
    whole = gray(write(name, file))
    for y, x in CROPS:
        assert_same(gray(name, crop(y, x)), whole[y, x])
    assert_same(gray(name, "--slice", "page=0,y=-2"), whole[-2:-1])


@pytest.mark.device
@pytest.mark.parametrize("orientation", range(1, 9))
def test_coordinates_are_upright(orientation):
    whole = gray(save("a.jpg", scene(13, 15), exif=exif(orientation)))
    for y, x in CROPS:
        assert_same(gray("a.jpg", f"--slice=0,{spelt(y, x)}"), whole[y, x])
    # Georeferencing keeps the pixels as they are stored, and the tag with them.
    tags = [(274, "H", 1, orientation), (33550, "d", 3, (1, 1, 0))]
    tifffile.imwrite("a.tif", noise(13, 15, 1), extratags=tags)
    run("gray", "a.tif", crop(*CROPS[2]), "-o", "b.tif")
    assert_same(gray("b.tif"), gray("a.tif")[CROPS[2]])


def test_a_gray_jpeg_is_cropped_and_not_copied():
    save("a.jpg", luma(scene(40, 50)), exif=exif(1))
    row = run("gray", "a.jpg", "--slice", "x=:20", "-o", "b.jpg", "--json", "--hist", "h").lines[0]
    assert (row["width"], row["height"]) == Image.open("b.jpg").size == (20, 40)
    assert np.loadtxt("h", delimiter=",", skiprows=1)[:, 1].sum() == 800


@pytest.mark.parametrize(
    "layout", [{"tile": (16, 32)}, {"rowsperstrip": 7}, {"imagej": True, "truncate": True}]
)
def test_pages_of_a_tiff(layout):
    pages = noise(5 * 70, 90).reshape(5, 70, 90, 3)
    packing = {} if "imagej" in layout else {"compression": "zlib"}
    tifffile.imwrite("a.tif", pages, photometric="rgb", **layout, **packing)
    expected = luma(pages.reshape(-1, 90, 3)).reshape(5, 70, 90)
    assert run("gray", "a.tif", "--slice", "page=3", "-o", "b.png", "--strip").err == ""
    assert_same(np.asarray(Image.open("b.png")), expected[3])
    for terms in (np.s_[-1, 20:50, 40:70], np.s_[1:4, ::33, ::-40], np.s_[::-2, 60:, :]):
        assert_same(gray("a.tif", f"--slice={spelt(*terms)}"), expected[terms])
        run("gray", "a.tif", f"--slice={spelt(*terms)}", "-o", "b.tif")
        with tifffile.TiffFile("b.tif") as result:
            assert_same(result.asarray(), expected[terms])
    assert "only the first" in run("gray", "a.tif", "--slice", "page=1:3", "-o", "b.png").err
    assert_same(np.asarray(Image.open("b.png")), expected[1])


def test_pages_and_tiles_that_are_not_wanted_are_not_decoded():
    pages = noise(2 * 64, 64, 1).reshape(2, 64, 64)
    tifffile.imwrite("a.tif", pages, tile=(32, 32), compression="zlib")
    with tifffile.TiffFile("a.tif") as whole:
        offsets = [*whole.pages[0].dataoffsets, *whole.pages[1].dataoffsets[:3]]
    with open("a.tif", "r+b") as file:
        for offset in offsets:
            file.seek(offset + 20)
            file.write(b"damage")
    assert_same(gray("a.tif", "--slice", "1,40:,32:"), pages[1, 40:, 32:])
    refused("gray", "a.tif", "--slice", "1,40:,31:", "-o", "b.png", saying="damaged")


def test_damage_below_the_crop_is_found():
    file = png(noise(400, 400), edit=lambda stream: stream[:-1] + bytes([stream[-1] ^ 1]))
    refused("gray", write("a.png", file), "--slice", "y=0", "-o", "b.png", saying="checksum")
    packed = gzip.compress(npy(noise(400, 400))[:-1])
    refused("gray", "-", "--slice", "y=0", "-o", "b.png", stdin=packed, saying="truncated")


def test_pages_of_unlike_sizes():
    pages = [noise(4, 4, 1), noise(30, 20, 1)]
    for page in pages:
        tifffile.imwrite("a.tif", page, append=True, metadata=None)
    assert_same(gray("a.tif", "--slice", "page=1,y=10:"), pages[1][10:])
    refused("gray", "a.tif", "--slice", "page=:", "-o", "b.npy", saying="differ in size")


def test_slices_that_cannot_be_had():
    def refuses(name, spec, saying, *options, code=1):
        refused("gray", name, "--slice", spec, "-o", "b.jpg", *options, saying=saying, code=code)

    save("a.jpg", noise(8, 8))
    refuses("a.jpg", "y=8:", "the slice is empty")
    refuses("a.jpg", "y=8", "outside axis y")
    refuses("a.jpg", "page=1", "outside axis page")
    refuses("a.jpg", "time=0", "its axes are page, y, x")
    refuses("a.jpg", "y=0:4", "--lossless", "--lossless", code=2)
    refuses(write("a.npy", npy(noise(8, 8))), "3:3", "the slice is empty")
    frames = [Image.fromarray(noise(8, 8, seed=seed)) for seed in range(2)]
    frames[0].save("a.mpo", save_all=True, append_images=frames[1:])
    write("a.pgm", b"P2 1 1 9 5\n" * 2)
    for name in ("a.mpo", "a.pgm"):
        refuses(name, "page=-1", "only the first page")
        assert "several" not in run("gray", name, "--slice", "page=0", "-o", "c.png").err


def test_in_place_takes_a_smaller_picture_for_a_loss():
    pixels = noise(8, 8, 1)
    for name in (save("a.png", pixels), write("a.npy", npy(pixels))):
        refused("gray", name, "--slice", "y=:4", "--in-place", saying="outside the slice")
        run("gray", name, "--slice", "...,::-1", "--in-place")
        run("gray", name, "--slice", "y=:4", "--in-place", "--allow-loss")
        assert_same(gray(name), pixels[:4, ::-1])
    refused("gray", "a.npy", "--slice", ":2", "--in-place", saying="outside the slice")


def test_a_gain_map_does_not_follow_a_crop():
    first, second = (encoded(scene(32, 32, seed), "JPEG") for seed in range(2))
    write("a.jpg", with_pictures(first, (0, second)))
    run("gray", "a.jpg", "--slice", "y=:16", "--in-place", "--allow-loss")
    with open("a.jpg", "rb") as file:
        assert file.read().count(b"\xff\xd8\xff") == 1


def test_frames_of_a_pipe():
    frames = noise(6 * 9, 11).reshape(6, 9, 11, 3)
    expected = luma(frames.reshape(-1, 11, 3)).reshape(6, 9, 11)
    options = {"stdin": frames.tobytes()}
    write("a.raw", frames.tobytes())
    for terms in (np.s_[4, ::-1, 2:5], np.s_[1::2, 3:, ::-2], np.s_[3:99, :, :]):
        for name in ("-", "a.raw"):
            part = gray(name, "--size", "11x9", f"--slice={spelt(*terms)}", **options)
            assert_same(part, expected[terms])
    for spec, saying in (("page=6", "is empty"), ("page=-1", "count from 0")):
        line = ["-", "--size", "11x9", "--slice", spec, "-o", "b.npy"]
        refused("gray", *line, saying=saying, **options)


def in_hdf5(cube):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("v", data=cube.astype(">u2"), chunks=(2, 3, 4, 5), compression="gzip")
    return "a.h5/v"


STORES = {
    "C": lambda cube: write("a.npy", npy(cube)),
    "Fortran": lambda cube: write("a.npy", npy(np.asfortranarray(cube))),
    "gzip": lambda cube: write("a.npy.gz", gzip.compress(npy(cube))),
    "NIfTI": lambda cube: nibabel.Nifti1Image(cube, None).to_filename("a.nii.gz") or "a.nii.gz",
    "HDF5": in_hdf5,
}


@pytest.mark.parametrize("store", [*list(STORES)[:-1], pytest.param("HDF5", marks=needs_modules)])
def test_the_own_axes_of_an_array(store):
    cube = np.random.default_rng(0).integers(0, 65536, (6, 7, 40, 23), np.uint16)
    name = STORES[store](cube)
    chance = random.Random(store)
    for _ in range(20):
        terms = [random_range(chance, size) for size in cube.shape]
        for axis in chance.sample(range(4), chance.randint(1, 2)):
            terms[axis] = chance.randrange(-cube.shape[axis], cube.shape[axis])
        # A small budget makes the bands small, so that there are several.
        memory = ["--memory", chance.choice([100, 3000, "1G"])]
        assert_same(gray(name, f"--slice={spelt(*terms)}", *memory), cube[tuple(terms)])


@pytest.mark.parametrize("order", "CF")
def test_page_y_and_x_of_an_array(order):
    pixels = noise(4 * 12, 14).reshape(4, 12, 14, 3)
    expected = luma(pixels.reshape(-1, 14, 3)).reshape(4, 12, 14)
    write("hwc.npy", npy(np.asarray(pixels, order=order)))
    planar = npy(np.array(np.moveaxis(pixels, -1, 1), order=order))
    for y, x in CROPS:
        assert_same(gray("hwc.npy", crop(y, x)), expected[:, y, x])
        part = gray("-", "--layout", "chw", crop(y, x) + ",page=2", stdin=planar)
        assert_same(part, expected[2, y, x])
    assert_same(gray("hwc.npy", "--slice", "1,...,2"), pixels[1, ..., 2])
    assert_same(gray("hwc.npy", "--slice", "1,...,::-1"), luma(pixels[1, ..., ::-1]))


@needs_modules
@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_dimension_names(kind):
    values = np.random.default_rng(1).integers(-99, 99, (3, 4, 6, 7), np.int16)
    with netCDF4.Dataset("run.nc", "w", format=kind) as file:
        for name, size in {"time": None, "level": 4, "lat": 6, "x": 7}.items():
            file.createDimension(name, size)
        variable = file.createVariable("tas", "i2", list(file.dimensions))
        variable[:] = values
        variable.scale_factor = 0.5
    scaled = values / 2
    assert_same(gray("run.nc/tas", "--slice", "time=0,level=2"), scaled[0, 2])
    assert_same(gray("run.nc/tas", "--slice", "level=1,page=2,y=::-1,x=:3"), scaled[2, 1, ::-1, :3])
    assert_same(gray("run.nc/tas", "--slice", "level=1,x=4"), scaled[:, 1, :, 4])
    refused("gray", "run.nc/tas", "-o", "a.png", saying="--slice")


@needs_modules
def test_a_plane_of_a_huge_array_reads_only_its_chunks():
    plane = noise(50, 60, 1)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("v", (10**9, 50, 60), "u1", chunks=(1, 32, 32))[10**8] = plane
    assert_same(gray("a.h5/v", "--slice", f"page={10**8}"), plane)


def test_a_stack_of_gray_images():
    stack = noise(6 * 9, 11, 1, np.uint16).reshape(6, 9, 11)
    assert_same(gray(write("a.npy", npy(stack))), stack)
    assert run("gray", "a.npy", "-o", "b.tif").err == ""
    assert_same(tifffile.imread("b.tif"), stack)
    assert "only the first" in run("gray", "a.npy", "-o", "b.png").err
    assert run("gray", "a.npy", "--in-place", "--json").lines[0]["status"] == "skipped"
    assert "--layout hwc" in run("gray", "a.npy", "--slice", "...,:3", "-o", "b.npy").err
    assert_same(np.load("b.npy"), stack[..., :3])
    assert_same(gray("a.npy", "--slice", "...,:3", "--layout", "hwc"), luma(stack[..., :3]))
    refused("gray", write("c.npy", npy(stack[:3])), "--in-place", saying="--layout chw")
    assert_same(gray("c.npy", "--slice", "page=:"), stack[:3])
    refused("stats", "a.npy", "--channels", saying="not an image's")


@pytest.mark.device
@pytest.mark.parametrize(
    "dtype", [name for name in TYPES if name not in ("u1", "u2", "f2", "f4", "f8")]
)
def test_signed_and_wide_integers(dtype):
    limits = np.iinfo(dtype)
    rgb = np.random.default_rng(3).integers(limits.min, limits.max, (9, 7, 3), dtype)
    weights = np.array([19596, 38470, 7470], object)
    expected = ((rgb.astype(object) @ weights + 32768) >> 16).astype(dtype)
    assert_same(gray(write("rgb.npy", npy(rgb))), expected)
    assert_same(gray(write("bgr.npy", npy(rgb[..., ::-1])), "--pixel", "bgr"), expected)
    total = run("sum", "bgr.npy", "--pixel", "bgr").out
    assert int(total) == sum(map(int, expected.flat))

    assert run("gray", write("a.npy", npy(expected)), "-o", "b.npy", "--hist", "h").err == ""
    assert_same(np.load("b.npy"), expected)
    assert Path("h").read_text() == run("hist", "b.npy").out
    assert "stretched" in run("gray", "a.npy", "-o", "a.png").err


def centres(name):
    """The place on the ground of the centre of each pixel, by the GeoTIFF specification."""
    with tifffile.TiffFile(name) as file:
        page = file.pages[0]
        tags = {tag.code: np.ravel(tag.value) for tag in page.tags}
    rows, columns = np.indices(page.shape[:2]) + (0.5 if tags[34735][-1] == 1 else 0)
    if 34264 in tags:
        m = tags[34264]
        return np.dstack([m[0] * columns + m[1] * rows + m[3], m[4] * columns + m[5] * rows + m[7]])
    (i, j, _, x, y, _), scale = tags[33922], tags[33550]
    assert min(scale[:2]) > 0
    return np.dstack([x + (columns - i) * scale[0], y - (rows - j) * scale[1]])


@pytest.mark.parametrize("raster_type", [1, 2])
@pytest.mark.parametrize(
    "tags",
    [
        [(33550, "d", 3, (30, 20, 0)), (33922, "d", 6, (1, 2, 0, 5e5, 4e6, 0))],
        [(34264, "d", 16, (3, 1, 0, 500, 2, -4, 0, 700, 0, 0, 0, 0, 0, 0, 0, 1))],
    ],
)
def test_georeferencing_follows_the_crop(tags, raster_type):
    keys = (34735, "H", 8, (1, 1, 0, 1, 1025, 0, 1, raster_type))
    tifffile.imwrite("a.tif", noise(12, 14), extratags=[*tags, keys], metadata=None)
    for y, x in CROPS:
        assert run("gray", "a.tif", crop(y, x), "-o", "b.tif").err == ""
        assert_same(centres("b.tif"), centres("a.tif")[y, x])


def test_control_points_camera_models_and_statistics():
    points = (0, 0, 0, 10, 20, 0, 8, 6, 0, 30, 40, 0)
    model = (0, 0, 6, 7, 0, 0, 0, 6, 8, *[1] * 83)
    statistics = '<GDALMetadata><Item name="STATISTICS_MEAN" sample="0">1</Item></GDALMetadata>'
    tags = [(33922, "d", 12, points), (50844, "d", 92, model), (42112, "s", 0, statistics)]
    tifffile.imwrite("a.tif", noise(12, 14, 1), extratags=tags, resolution=(300, 100))
    run("gray", "a.tif", "--slice", "y=2:,x=3::2", "-o", "b.tif")
    with tifffile.TiffFile("b.tif") as file:
        found = {tag.code: tag.value for tag in file.pages[0].tags}
    assert list(found[33922]) == [-1.25, -2, 0, 10, 20, 0, 2.75, 4, 0, 30, 40, 0]
    assert [found[50844][i] for i in (2, 3, 7, 8)] == [4, 2, 6, 4]
    assert 42112 not in found and 270 not in found
    assert Image.open("b.tif").info["dpi"] == (150, 100)


def test_metadata_that_gives_sizes_or_places():
    tags = Image.Exif()
    tags.update({271: "Maker", 274: 6, 282: 300, 283: 300})
    tags[34665] = {36867: "2020:01:02 03:04:05", 37396: (5, 5), 40962: 40, 40963: 30}
    properties = 'exif:PixelXDimension="40" exif:PixelYDimension="30" GPano:ProjectionType="e"'
    file = encoded(scene(30, 40), "JPEG", exif=tags, dpi=(300, 300))
    write("a.jpg", with_segments(file, xmp_segment(properties)))
    notes = run("gray", "a.jpg", "--slice", "y=:25,x=::2", "-o", "b.jpg").err
    assert "subject's place" in notes and "panorama" in notes
    image = Image.open("b.jpg")
    assert ImageOps.exif_transpose(image).size == (15, 25) and image.info["dpi"] == (150, 300)
    assert image.getexif()[271] == "Maker" and 282 not in image.getexif()
    assert image.getexif().get_ifd(34665) == {36867: "2020:01:02 03:04:05", 40962: 15, 40963: 25}
    xmp = next(data for _, data in image.applist if b"rdf" in data)
    assert b'XDimension="15"' in xmp and b"GPano:ProjectionType" not in xmp

    write("a.png", png(noise(8, 8), chunk(b"oFFs", struct.pack(">iiB", 5, 5, 0))))
    assert "oFFs chunk is left out" in run("gray", "a.png", "--slice", "y=2:", "-o", "b.png").err
    tifffile.imwrite("a.ome.tif", noise(8, 8, 1))
    assert "OME description" in run("gray", "a.ome.tif", "--slice", "y=2:", "-o", "b.tif").err
    assert tifffile.imread("b.tif").shape == (6, 8)


@needs_modules
def test_an_exr_gets_new_windows():
    cv2.imwrite("a.exr", noise(12, 14, dtype=np.float32))
    assert run("gray", "a.exr", crop(*CROPS[0]), "-o", "b.exr").err == ""
    assert_same(cv2.imread("b.exr", cv2.IMREAD_UNCHANGED), gray("a.exr")[CROPS[0]])
