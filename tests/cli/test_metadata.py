"""Metadata is kept or named in a note, and never contradicts the pixels."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from makers import (
    chunk,
    encoded,
    exif,
    luma,
    noise,
    pillow_luma,
    png,
    raw_profile,
    save,
    scene,
    segment,
    tifffile_bytes,
    with_segments,
    write,
    xmp_segment,
)
from program import assert_same, gray, info, run

RGB = noise(6, 10)
TURNED_XMP = b'<rdf:Description tiff:Orientation="6"/>'
GEO = [
    (33550, "d", 3, (30, 30, 0)),
    (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0)),
    (34735, "H", 4, (1, 1, 0, 0)),
    (34737, "s", 0, "WGS 84|"),
]


def tags_of(name):
    with tifffile.TiffFile(name) as file:
        return {tag.code: tag.value for tag in file.pages[0].tags.values()}


def exif_block(*entries):
    """Each entry is a tag, a type, a count and its bytes."""
    table, values = b"", b""
    for tag, kind, count, data in entries:
        offset = struct.pack("<I", 14 + 12 * len(entries) + len(values))
        table += struct.pack("<HHI4s", tag, kind, count, data if len(data) <= 4 else offset)
        values += data
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + table + bytes(4) + values


TURNED = {
    "text.png": png(
        RGB, chunk(b"tEXt", b"Raw profile type exif\0" + raw_profile(b"exif", exif(6)))
    ),
    "packed.png": png(
        RGB,
        chunk(b"zTXt", b"Raw profile type APP1\0\0" + zlib.compress(raw_profile(b"APP1", exif(6)))),
    ),
    "late.png": png(RGB)[:-12] + chunk(b"eXIf", exif(6)[6:]) + chunk(b"IEND", b""),
    "xmp.png": png(RGB, chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + TURNED_XMP)),
    "xmp.webp": encoded(RGB, "WEBP", lossless=True, xmp=TURNED_XMP),
    "xmp.tif": tifffile_bytes(RGB, extratags=[(700, 1, len(TURNED_XMP), TURNED_XMP)]),
    "xmp.jpg": with_segments(encoded(RGB, "JPEG"), xmp_segment('tiff:Orientation="6"')),
}


@pytest.mark.parametrize("name", TURNED)
def test_orientation_is_applied_once_wherever_it_is_kept(name):
    stored = pillow_luma(write(name, TURNED[name])) if name.endswith("jpg") else luma(RGB)
    assert_same(gray(write(name, TURNED[name])), np.rot90(stored, -1))
    run("gray", name, "--in-place")
    assert (Image.open(name).size, info(name)["orientation"]) == ((6, 10), 1)
    assert b'Orientation="6"' not in Path(name).read_bytes()


def test_an_orientation_that_is_not_applied_is_not_reset():
    write("a.jpg", TURNED["xmp.jpg"])
    for options in ([], ["--strip"]):
        run("gray", "a.jpg", "-o", "b.jpg", "--lossless", *options)
        assert (Image.open("b.jpg").size, info("b.jpg")["orientation"]) == ((10, 6), 6)
    # Georeferencing gives places in the stored pixels.
    tifffile.imwrite("map.tif", RGB, extratags=[*GEO, (274, "H", 1, 6)])
    run("gray", "map.tif", "-o", "b.tif")
    assert_same(tifffile.imread("b.tif"), luma(RGB))
    assert tags_of("b.tif")[274] == 6


@pytest.mark.device
@pytest.mark.parametrize("kind", ["jpg", "png", "webp"])
def test_a_quarter_turn_swaps_the_resolutions(kind):
    tags = Image.Exif()
    tags.update({274: 8, 282: 300.0, 283: 150.0, 296: 2})
    run("gray", save("a.jpg", RGB, exif=tags.tobytes()), "-o", f"b.{kind}")
    written = Image.open(f"b.{kind}").getexif()
    assert (written[274], written[282], written[283]) == (1, 150, 300)


def test_a_tiff_keeps_its_place_its_scale_and_its_records():
    iptc = b"\x1c\x02\x78\x00\x07Caption"
    extra = [*GEO, (42113, "s", 0, "0"), (33723, 7, len(iptc), iptc), (65001, "d", 2, (0.1, 2.5))]
    for unit in (1, 3):
        scale = {"resolution": ((25, 8), (1000003, 7)), "resolutionunit": unit}
        tifffile.imwrite("a.tif", RGB, byteorder=">", extratags=extra, **scale)
        before = tags_of("a.tif")
        assert run("gray", "a.tif", "--in-place").err == ""
        after = tags_of("a.tif")
        for tag in [282, 283, 296, *(each[0] for each in extra)]:
            assert after[tag] == before[tag], tag
        assert after[277] == 1


def test_iptc_that_is_declared_as_longs_keeps_its_order():
    iptc = b"\x1c\x02\x78\x00\x07Caption"
    words = struct.unpack(">3I", iptc)
    tifffile.imwrite("a.tif", RGB, byteorder=">", extratags=[(33723, "I", 3, words)])
    assert iptc in Path("a.tif").read_bytes()
    run("gray", "a.tif", "--in-place")
    assert iptc in Path("a.tif").read_bytes()


@pytest.mark.parametrize(
    ("dtype", "nodata", "options"),
    [("i2", "-9999", []), ("u1", "255", ["--depth", 16]), ("f4", "-9999", []), ("f4", "nan", [])],
)
def test_nodata_follows_its_pixels(dtype, nodata, options):
    pixels = (RGB // 2).astype(dtype)
    pixels[:2] = float(nodata)
    tifffile.imwrite("a.tif", pixels, photometric="rgb", extratags=[(42113, "s", 0, nodata)])
    run("gray", "a.tif", "-o", "b.tif", *options)
    np.testing.assert_equal(tifffile.imread("b.tif")[:2], float(tags_of("b.tif")[42113]))


@pytest.mark.parametrize(
    ("tag", "text", "kept", "stale"),
    [
        (
            270,
            "ImageJ=1.54f\nunit=micron\ncf=0\nc0=-1024.0\nc1=2.5\nmin=9.0\nmax=999.0\n",
            "unit=micron",
            ["-1024", "2.5", "999"],
        ),
        (
            42112,
            '<GDALMetadata><Item name="SITE">Alps</Item>'
            '<Item name="UNITTYPE" sample="0" role="unittype">metre</Item>'
            '<Item name="STATISTICS_MAXIMUM" sample="0">999</Item></GDALMetadata>',
            "Alps",
            ["metre", "999"],
        ),
    ],
    ids=["imagej", "gdal"],
)
def test_a_calibration_of_the_values_goes_when_they_are_rescaled(tag, text, kept, stale):
    pixels = noise(6, 10, 1, np.uint16)
    tifffile.imwrite("a.tif", pixels, metadata=None, extratags=[(tag, "s", 0, text)])
    assert run("gray", "a.tif", "-o", "b.tif").err == ""
    assert tags_of("b.tif")[tag] == tags_of("a.tif")[tag]
    assert "calibration" in run("gray", "a.tif", "-o", "b.tif", "--depth", 8).err
    written = tags_of("b.tif")[tag]
    assert kept in written and not any(value in written for value in stale)

    # A palette's colours take the place of the indices that were calibrated.
    options = {"colormap": noise(3, 256, 1, np.uint16), "extratags": [(tag, "s", 0, text)]}
    tifffile.imwrite("c.tif", luma(RGB), metadata=None, **options)
    assert "calibration" in run("gray", "c.tif", "--in-place", code=1).err


def test_stack_descriptions_count_one_channel():
    stack = np.stack([noise(6, 10, seed=seed) for seed in range(6)]).reshape(2, 3, 6, 10, 3)
    expected = luma(stack.reshape(-1, 10, 3)).reshape(2, 3, 6, 10)
    metadata = {"axes": "TZYXS", "PhysicalSizeX": 0.65}
    tifffile.imwrite("a.ome.tif", stack, photometric="rgb", metadata=metadata)
    tifffile.imwrite("a.tif", stack, imagej=True, metadata={"axes": "TZYXS", "unit": "micron"})
    for name, kept in (("a.ome.tif", 'PhysicalSizeX="0.65"'), ("a.tif", "unit=micron")):
        run("gray", name, "--in-place")
        with tifffile.TiffFile(name) as file:
            assert file.series[0].axes == "TZYX" and kept in file.pages[0].description
            assert_same(file.asarray(), expected)
    assert 'SizeC="1"' in tags_of("a.ome.tif")[270]


@pytest.mark.device
def test_extended_xmp():
    more = b'<rdf:RDF><rdf:Description GDepth:Data="' + b"A" * 70000 + b'Z"/></rdf:RDF>'
    prefix = b"http://ns.adobe.com/xmp/extension/\0" + b"0" * 32 + struct.pack(">I", len(more))
    parts = [
        segment(0xE1, prefix + struct.pack(">I", at) + more[at : at + 60000]) for at in (0, 60000)
    ]
    write("a.jpg", with_segments(encoded(RGB, "JPEG"), xmp_segment('dc:title="T"'), *parts))
    assert run("gray", "a.jpg", "-o", "b.jpg").err == run("gray", "a.jpg", "-o", "b.png").err == ""
    assert all(part in Path("b.jpg").read_bytes() for part in parts)
    packet = Image.open("b.png").info["XML:com.adobe.xmp"]
    assert 'dc:title="T"' in packet and "A" * 70000 + "Z" in packet


def test_utf8_tags_and_both_halves_of_copyright():
    artist, copyright = "Zoë Example\0".encode(), b"Photographer\0Editor\0"
    block = exif_block((315, 129, len(artist), artist), (33432, 2, len(copyright), copyright))
    name = save("a.jpg", RGB, exif=block)
    for output in ("b.tif", "c.tif", "d.png", "e.jpg"):
        run("gray", name, "-o", name := output)
        assert artist in Path(name).read_bytes() and copyright in Path(name).read_bytes()


def test_an_apng_whose_default_image_is_hidden_gives_its_first_frame():
    frames = [Image.fromarray(noise(6, 10, seed=seed)) for seed in (1, 2)]
    save("a.png", RGB, save_all=True, append_images=frames, default_image=True)
    assert_same(gray("a.png"), luma(np.asarray(frames[0])))
    assert info("a.png")["pages"] == 2


def test_each_loss_has_its_own_note():
    extra = [*GEO, (65001, "H", 1, 7), (315, "s", 0, "Artist")]
    pixels = noise(4, 4, 3, np.int16)
    tifffile.imwrite("a.tif", pixels, photometric="minisblack", planarconfig=1, extratags=extra)
    told = run("gray", "a.tif", "-o", "b.bmp").err.splitlines()
    parts = ["neither colour", "shifted", "depth is scaled", "georeferencing", "65001", "EXIF"]
    assert [sum(part in line for line in told) for part in parts] == [1] * len(told)
    assert len(run("gray", "a.tif", "-o", "b.bmp", "--strip").err.splitlines()) == 3


@pytest.mark.device
def test_a_batch_gives_each_note_once_with_a_count():
    photo = encoded(scene(40, 50), "JPEG")
    for i in range(3):
        write(f"in/{i}.jpg", with_segments(photo, segment(0xFE, b"A comment")))
    write("in/video.jpg", photo + b"\0\0\0\x18ftypmp42")
    assert run("gray", "in", "-o", "out", "--format", "png").err.splitlines() == [
        "grayhound: 3 files, such as in/0.jpg: its comment is left out",
        "grayhound: in/video.jpg: the data after the end of its image is left out",
    ]
    assert "in/2.jpg: its comment" in run("gray", "in", "-o", "all", "--format", "png", "-v").err


@pytest.mark.parametrize("name", ["b.tif", "b.png", "b.jpg"])
def test_strip_keeps_the_resolution(name):
    run("gray", save("a.tif", RGB, dpi=(204, 98)), "-o", name, "--strip")
    assert Image.open(name).info["dpi"] == pytest.approx((204, 98), abs=0.02)


@pytest.mark.parametrize("unit", [1, 3])
def test_strip_keeps_a_resolution_that_is_not_in_inches(unit):
    save("a.tif", RGB, x_resolution=300, y_resolution=150, resolution_unit=unit, artist="Someone")
    run("gray", "a.tif", "-o", "b.tif", "--strip")
    tags = Image.open("b.tif").tag_v2
    assert (tags[282], tags[283], tags[296]) == (300, 150, unit) and 315 not in tags
