"""No preview of the colour picture reaches a gray file, and a maker's note is valid or is a loss.

ExifTool writes the previews that it can, and reads back what must stay.
"""

import base64
import json
import re
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from makers import (
    attribute,
    chunk,
    encoded,
    exr,
    noise,
    png,
    raw_profile,
    scene,
    segment,
    tifffile_bytes,
    with_pictures,
    with_segments,
    write,
    xmp_segment,
)
from program import needs_modules, refused, run

RGB = scene(240, 320)
PHOTO = encoded(RGB, "JPEG")
THUMBNAIL = encoded(scene(120, 160, seed=1), "JPEG")
# This takes several segments.
PREVIEW = encoded(noise(300, 400), "JPEG", quality=95)
SAMPLES = noise(30, 40).tobytes()
LENS = "EF24-105mm f/4L IS USM"


def exiftool(*args):
    return subprocess.run(["exiftool", *args], capture_output=True, check=True).stdout


def read_tags(names, *tags):
    rows = json.loads(exiftool("-json", *(f"-{tag}" for tag in tags), *names))
    return [{tag: row[tag] for tag in tags if tag in row} for row in rows]


def holds(name, picture):
    """Whether any part of its pixel data is there: bare, as Base64, as hex, or in a zTXt chunk."""
    data = Path(name).read_bytes()
    for found in re.finditer(rb"zTXt[ -~]+\0\0", data):
        data += zlib.decompressobj().decompress(data[found.end() :])
    text = re.sub(rb"\s|&#xA;", b"", data)
    parts = [picture[at : at + 24] for at in range(900, len(picture) - 24, 300)]
    assert parts
    return any(p in data or base64.b64encode(p) in text or p.hex().encode() in text for p in parts)


def ifd(at, entries, link=0, order="<"):
    """An IFD for the offset `at`, and then its values. Each entry is a tag, a type and a value,
    which is a number, bytes, or a function that makes bytes from their own offset."""
    table, values = b"", b""
    for tag, kind, value in entries:
        place = at + 6 + 12 * len(entries) + len(values)
        if isinstance(value, int):
            value = struct.pack(order + "I", value)
        data = value(place) if callable(value) else value
        table += struct.pack(order + "HHI", tag, kind, len(data) // {3: 2, 4: 4}.get(kind, 1))
        if len(data) <= 4:
            table += data.ljust(4, b"\0")
        else:
            table += struct.pack(order + "I", place)
            values += data + bytes(len(data) % 2)
    return struct.pack(order + "H", len(entries)) + table + struct.pack(order + "I", link) + values


def exif_with(make=b"Maker", note=None, rest=b"", link=0, order="<"):
    """The Exif IFD is at 100, and `rest` at 20,000."""
    header = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(order + "I", 8)
    block = header + ifd(8, [(271, 2, make + b"\0"), (34665, 4, 100)], link, order)
    entries = [(36867, 2, b"2020:01:02 03:04:05\0"), *([(37500, 7, note)] if note else [])]
    block = block.ljust(100, b"\0") + ifd(100, entries, order=order)
    return block.ljust(20000, b"\0") + rest if rest else block


def split(marker, prefix, data):
    """`prefix` makes the start of each segment from the offset of its part."""
    parts = range(0, len(data), 60000)
    return b"".join(segment(marker, prefix(at) + data[at : at + 60000]) for at in parts)


def photo_with_exif(block):
    return with_segments(PHOTO, split(0xE1, lambda at: b"Exif\0\0", block))


def resource(number, data):
    return b"8BIM" + struct.pack(">H2xI", number, len(data)) + data + bytes(len(data) % 2)


def xmp_with(properties):
    namespace = 'xmlns:a="http://ns.adobe.com/xap/1.0/"'
    description = f"<rdf:Description {namespace}>{properties}</rdf:Description>"
    return f"<x:xmpmeta><rdf:RDF>{description}</rdf:RDF></x:xmpmeta>".encode()


def extended_xmp(packet):
    prefix = b"http://ns.adobe.com/xmp/extension/\0" + b"0" * 32 + struct.pack(">I", len(packet))
    return split(0xE1, lambda at: prefix + struct.pack(">I", at), packet)


def converted(name, kinds=("jpg", "png", "webp", "tif")):
    """The names of its gray versions, of which the last has replaced it."""
    outputs = [f"gray.{kind}" for kind in kinds]
    for output in outputs:
        run("gray", name, "-o", output)
    if name.endswith("jpg"):
        outputs.append("lossless.jpg")
        run("gray", name, "-o", "lossless.jpg", "--lossless")
    assert run("gray", name, "--in-place").err == ""
    return [*outputs, name]


def tagged_by_exiftool(kind):
    """A file with a different preview in each place where its format can have one."""
    places = ["xmp:ThumbnailImage"]
    places += {"tif": []}.get(kind, ["ifd1:ThumbnailImage"])
    places += {"webp": []}.get(kind, ["iptc:ObjectPreviewData"])
    previews = [encoded(scene(120, 160, seed), "JPEG") for seed in range(len(places))]
    copies = [f"-{tag}<={write(f'{i}.tmp', previews[i])}" for i, tag in enumerate(places)]
    name = write(f"a.{kind}", encoded(RGB, Image.registered_extensions()[f".{kind}"]))
    kept = ["-exif:Artist=Ann", "-xmp:Title=Hills", "-iptc:City=Oslo"]
    exiftool("-overwrite_original", *kept, *copies, name)
    assert all(holds(name, preview) for preview in previews)
    return name, previews


@pytest.mark.device
@pytest.mark.parametrize("kind", ["jpg", "png", "webp", "tif"])
def test_previews_go_and_the_tags_beside_them_stay(kind):
    name, previews = tagged_by_exiftool(kind)
    outputs = converted(name)
    assert [each for each in outputs for preview in previews if holds(each, preview)] == []
    found = read_tags(outputs, "Artist", "Title", "City", "ThumbnailImage", "Warning")
    for output, tags in zip(outputs, found, strict=True):
        city = {"City": "Oslo"} if output.endswith(kind) and kind != "webp" else {}
        assert tags == {"Artist": "Ann", "Title": "Hills", **city}, output


@needs_modules
def test_previews_reach_no_modern_format():
    name, previews = tagged_by_exiftool("jpg")
    for output in converted(name, ["avif", "jxl"]):
        assert not any(holds(output, preview) for preview in previews)
        assert b"Hills" in Path(output).read_bytes()


PHOTOSHOP = resource(1036, bytes(28) + PREVIEW) + resource(1028, b"\x1c\2\x5a\0\4kept")
STRIP_EXIF = exif_with(
    b"kept",
    rest=ifd(20000, [(273, 4, 20030), (279, 4, len(SAMPLES))]) + SAMPLES,
    link=20000,
)
XMP_THUMBNAIL = f"<a:Thumbnails>{base64.b64encode(PREVIEW).decode()}</a:Thumbnails><b>kept</b>"
KEPT = segment(0xFE, b"kept")

HIDDEN = {
    # This is how release 1.0 left a thumbnail, and how many editors do.
    "unlinked.jpg": (photo_with_exif(exif_with(b"kept", rest=THUMBNAIL)), THUMBNAIL),
    "uncompressed.jpg": (photo_with_exif(STRIP_EXIF), SAMPLES),
    "long-exif.jpg": (photo_with_exif(exif_with(b"kept", rest=PREVIEW)), PREVIEW),
    "second-exif.jpg": (
        with_segments(photo_with_exif(STRIP_EXIF), segment(0xE1, b"Exif\0\0" + exif_with())),
        SAMPLES,
    ),
    "unknown-note.jpg": (photo_with_exif(exif_with(note=b"kept\1" + THUMBNAIL)), THUMBNAIL),
    "jfxx.jpg": (with_segments(PHOTO, segment(0xE0, b"JFXX\0\x10" + THUMBNAIL), KEPT), THUMBNAIL),
    "photoshop.jpg": (
        with_segments(PHOTO, split(0xED, lambda at: b"Photoshop 3.0\0", PHOTOSHOP)),
        PREVIEW,
    ),
    "flashpix.jpg": (
        with_segments(
            PHOTO, split(0xE2, lambda at: b"FPXR\0\0\2\0\0" + struct.pack(">I", at), PREVIEW), KEPT
        ),
        PREVIEW,
    ),
    "bare.jpg": (with_segments(PHOTO, split(0xE3, lambda at: b"", PREVIEW), KEPT), PREVIEW),
    "extended-xmp.jpg": (
        with_segments(PHOTO, xmp_segment(""), extended_xmp(xmp_with(XMP_THUMBNAIL))),
        PREVIEW,
    ),
    "mpf.jpg": (with_pictures(with_segments(PHOTO, KEPT), (0x010001, PREVIEW)), PREVIEW),
    "photoshop.tif": (
        tifffile_bytes(RGB, extratags=[(34377, 1, len(PHOTOSHOP), PHOTOSHOP)]),
        PREVIEW,
    ),
    "photoshop.png": (
        png(RGB, chunk(b"tEXt", b"Raw profile type 8bim\0" + raw_profile(b"8bim", PHOTOSHOP))),
        PREVIEW,
    ),
}


@pytest.mark.device
@pytest.mark.parametrize("name", HIDDEN)
def test_a_preview_is_erased_wherever_it_hides(name):
    data, preview = HIDDEN[name]
    assert holds(write(name, data), preview)
    assert [output for output in converted(name) if holds(output, preview)] == []
    assert re.search(b"kept|" + b"kept".hex().encode(), Path(name).read_bytes().replace(b"\n", b""))
    assert Image.open(name).mode == "L"


def test_a_gray_jpeg_is_copied_without_its_colour_thumbnail():
    block = b"Exif\0\0" + exif_with(rest=THUMBNAIL)
    write("a.jpg", encoded(RGB[..., 0], "JPEG", exif=block))
    run("gray", "a.jpg", "-o", "b.jpg")
    assert holds("a.jpg", THUMBNAIL) and not holds("b.jpg", THUMBNAIL)
    assert Image.open("b.jpg").tobytes() == Image.open("a.jpg").tobytes()


@needs_modules
def test_an_exr_loses_its_preview():
    preview = attribute(b"preview", b"preview", struct.pack("<II", 30, 30) + SAMPLES)
    write("a.exr", exr(preview, **{name: noise(8, 8, 1, np.float32) for name in "RGB"}))
    assert run("gray", "a.exr", "--in-place").err == ""
    assert not holds("a.exr", SAMPLES)


def test_a_preview_goes_from_beside_a_gain_map():
    gain_map = encoded(noise(30, 40, 1), "JPEG")
    first = with_segments(PHOTO, xmp_segment('hdrgm:Version="1.0"'))
    write("a.jpg", with_pictures(first, (0x010001, PREVIEW), (0, gain_map)))
    assert run("gray", "a.jpg", "--in-place").err == ""
    assert not holds("a.jpg", PREVIEW)
    assert read_tags(["a.jpg"], "NumberOfImages", "PreviewImage") == [{"NumberOfImages": 2}]
    assert exiftool("-b", "-MPImage2", "a.jpg") == gain_map


def test_a_preview_that_the_makers_note_puts_after_the_end():
    # As in the EOS 300D, the note ends halfway through the words that it declares.
    words = struct.pack("<6I24x", 24, 2, len(PREVIEW), 400, 300, len(PHOTO))
    note = flat_note(b"", 0x95, more=[(0xB6, 4, words)])
    block = exif_with(b"Canon", lambda at: note(at)[:-24], rest=b"more")
    write("a.jpg", photo_with_exif(block) + PREVIEW)
    assert run("gray", "a.jpg", "--in-place").err == ""
    assert not holds("a.jpg", PREVIEW)
    tags = read_tags(["a.jpg"], "LensModel", "PreviewImageLength")
    assert tags == [{"LensModel": LENS, "PreviewImageLength": 0}]


@pytest.mark.parametrize("mebibytes", [8, 16, 72])
def test_a_preview_deep_in_a_long_trailer(mebibytes):
    """The trailer is searched in parts, and this preview lies across the end of one."""
    records = b"r" * ((mebibytes << 20) - 100)
    write("a.jpg", PHOTO + records + THUMBNAIL + b"index" * 2_000_000)
    run("gray", "a.jpg", "--in-place", "--allow-loss")
    trailer = records + bytes(len(THUMBNAIL)) + b"index" * 2_000_000
    assert Path("a.jpg").read_bytes().endswith(trailer)


UNEXPLAINED = {
    "trailer.jpg": PHOTO + b"record" + THUMBNAIL + b"index",
    "portrait.jpg": with_segments(
        PHOTO, xmp_segment(f'GImage:Data="{base64.b64encode(THUMBNAIL).decode()}"')
    ),
    "chunk.png": png(RGB, chunk(b"thUm", THUMBNAIL)),
    "tag.tif": tifffile_bytes(RGB, extratags=[(65001, 7, len(THUMBNAIL), THUMBNAIL)]),
}


@pytest.mark.parametrize("name", UNEXPLAINED)
def test_a_picture_that_may_be_more_than_a_preview_is_a_loss(name):
    assert holds(write(name, UNEXPLAINED[name]), THUMBNAIL)
    refused("gray", name, "--in-place", saying="would lose data")
    assert "left out" in run("gray", name, "--in-place", "--allow-loss").err
    assert not holds(name, THUMBNAIL)
    if name == "trailer.jpg":
        assert Path(name).read_bytes().endswith(b"record" + bytes(len(THUMBNAIL)) + b"index")


TEXT = LENS.encode() + b"\0"


def nikon_note(at):
    """Its offsets count from a TIFF header of its own, and its preview has an IFD."""
    main = ifd(8, [(0x11, 4, 100), (0x1D, 2, TEXT)], order=">").ljust(92, b"\0")
    preview = ifd(100, [(513, 4, 130), (514, 4, len(THUMBNAIL))], order=">")
    return b"Nikon\0\2\x10\0\0MM\0*\0\0\0\x08" + main + preview + THUMBNAIL


def flat_note(signature, tag, order="<", more=()):
    """Its offsets count from the TIFF header of the file."""
    return lambda at: signature + ifd(at + len(signature), [(tag, 2, TEXT), *more], order=order)


# Each has the make, the note, the tag that holds the text, and the byte order.
MOVABLE = {
    "canon": (b"Canon", flat_note(b"", 0x95), "LensModel", "<"),
    "nikon": (b"NIKON", nikon_note, "SerialNumber", ">"),
    "panasonic": (b"Panasonic", flat_note(b"Panasonic\0\0\0", 0x51), "LensType", "<"),
    "sony": (
        b"SONY",
        flat_note(b"SONY DSC \0\0\0", 0xB020, more=[(0x2001, 7, bytes(32) + THUMBNAIL)]),
        "CreativeStyle",
        "<",
    ),
    "apple": (
        b"Apple",
        lambda at: b"Apple iOS\0\0\1MM" + ifd(14, [(0xB, 2, TEXT)], order=">"),
        "BurstUUID",
        ">",
    ),
}
UNMOVABLE = {
    "old olympus": (b"OLYMPUS", flat_note(b"OLYMP\0\1\0", 0x404), "SerialNumber", "<"),
    "other order": (b"Canon", flat_note(b"", 0x95, ">"), "LensModel", ">"),
}


@pytest.mark.device
@pytest.mark.parametrize("maker", MOVABLE)
def test_a_makers_note_stays_valid_through_a_tiff_and_back(maker):
    make, note, tag, order = MOVABLE[maker]
    names = [write("a.jpg", photo_with_exif(exif_with(make, note, order=order)))]
    for output in ("b.tif", "c.tif", "d.png", "e.webp", "f.jpg"):
        assert run("gray", names[-1], "-o", output).err == ""
        assert not holds(output, THUMBNAIL)
        names.append(output)
    # ExifTool mends some wrong offsets itself, but it warns of them.
    assert read_tags(names[1:], tag, "Warning", "PreviewImage") == [{tag: LENS}] * 5


@pytest.mark.parametrize("maker", UNMOVABLE)
def test_a_makers_note_that_cannot_move_is_a_loss_only_where_it_must_move(maker):
    make, note, tag, order = UNMOVABLE[maker]
    block = exif_with(make, note, order=order)
    write("a.jpg", photo_with_exif(block))
    assert "maker's note is left out" in run("gray", "a.jpg", "-o", "b.tif").err
    assert TEXT not in Path("b.tif").read_bytes()
    assert read_tags(converted("a.jpg", ["png"]), tag) == [{tag: LENS}] * 3


def test_a_tiff_whose_makers_note_cannot_move_is_not_replaced():
    write("a.jpg", photo_with_exif(exif_with(b"Unknown", flat_note(b"NEW\0", 1))))
    exiftool(
        "-tagsFromFile", "a.jpg", "-exif:all", "-MakerNotes", write("a.tif", encoded(RGB, "TIFF"))
    )
    assert TEXT in Path("a.tif").read_bytes()
    refused("gray", "a.tif", "--in-place", saying="maker's note")


@pytest.mark.parametrize("make", [b"Canon", b"SONY"])
def test_a_note_still_points_at_its_records_after_the_end(make):
    """Canon's recipe counts from the start of the file, and Sony's hidden data from EXIF's."""
    records = b"the maker's records" * 9

    def with_offset(offset):
        entry = (0xD0, 4, offset)
        if make == b"SONY":
            entry = (0x2044, 4, struct.pack("<II", offset, len(records)))
        return photo_with_exif(exif_with(make, flat_note(b"", 0x95, more=[entry])))

    def origin(data):
        return data.index(b"II*\0") if make == b"SONY" else 0

    place = with_offset(0x12345678).index(struct.pack("<I", 0x12345678))
    before = with_offset(len(with_offset(0)) + 5 - origin(with_offset(0))) + b"other" + records
    run("gray", write("a.jpg", before), "--in-place")
    after = Path("a.jpg").read_bytes()
    place += after.index(b"II*\0") - before.index(b"II*\0")
    (offset,) = struct.unpack_from("<I", after, place)
    assert len(after) != len(before) and after[origin(after) + offset :] == records


def test_a_makers_note_after_the_end_of_a_jpeg_is_a_loss():
    # Some Leicas keep it there, and point at it from EXIF.
    block = bytearray(exif_with(b"Leica Camera AG", b"12345678"))
    note = b"LEICA\0\2\xff" + bytes(200) + b"end"
    place = len(photo_with_exif(bytes(block))) - 30
    struct.pack_into("<II", block, block.index(struct.pack("<HH", 37500, 7)) + 4, len(note), place)
    write("a.jpg", photo_with_exif(bytes(block)) + note)
    refused("gray", "a.jpg", "--in-place", saying="maker's note")
