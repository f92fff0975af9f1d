"""--in-place replaces a file only if all but its colour survives."""

import io
import os
import random
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from makers import (
    attribute,
    chunk,
    counts,
    encoded,
    exif,
    exr,
    luma,
    noise,
    npy,
    pillow_luma,
    png,
    save,
    scene,
    segment,
    tifffile_bytes,
    with_pictures,
    with_segments,
    write,
    xmp_segment,
)
from program import PROGRAM, assert_same, fault, gray, needs_modules, refused, run, tree

RGB = scene(32, 40)
FLOATS = noise(32, 40, dtype=np.float32)
PLANES = {name: FLOATS[..., i].copy() for i, name in enumerate("RGB")}
VIDEO = b"\0\0\0\x18ftypmp42" + noise(30, 30).tobytes()
PLAIN = {
    "jpg": encoded(RGB, "JPEG"),
    "png": png(RGB),
    "tif": tifffile_bytes(RGB),
    "webp": encoded(RGB, "WEBP", lossless=True),
    "bmp": encoded(RGB, "BMP"),
    "ppm": encoded(RGB, "PPM"),
    "pfm": b"PF\n40 32\n-1\n" + FLOATS.tobytes(),
    "npy": npy(RGB),
    "exr": exr(**PLANES),
    "jp2": cv2.imencode(".jp2", RGB)[1].tobytes(),
}
EACH_FORMAT = pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=needs_modules) if k in ("exr", "jp2") else k for k in PLAIN]
)


def letters(chance, count):
    return "".join(chance.choices("bcdfghjklmnqvw", k=count)).encode()


def add_to_jpeg(chance, secret):
    extra = segment(chance.choice([*range(0xE0, 0xF0), 0xFE]), secret)
    file = encoded(RGB, "JPEG", progressive=chance.random() < 0.5)
    # Before the tables, before the last scan, or before the end marker.
    at = chance.choice([20, 20, file.rindex(b"\xff\xda"), len(file) - 2])
    return file[:at] + chance.choice([extra, extra, extra, secret]) + file[at:]


def add_to_png(chance, secret):
    name = letters(chance, 2) + letters(chance, 1).upper() + letters(chance, 1)
    name = name[:3] + chance.choice([name[3:], name[3:].upper()])
    extra = chance.choice([chunk(name, secret), chunk(b"tEXt", b"Reading\0" + secret)])
    at = chance.choice([33, len(PLAIN["png"]) - 12])
    return PLAIN["png"][:at] + extra + PLAIN["png"][at:]


def add_to_tiff(chance, secret):
    tag = (chance.randrange(52000, 65535), chance.choice([1, 2, 7]), len(secret), secret)
    with tifffile.TiffWriter(
        file := io.BytesIO(), bigtiff=chance.random() < 0.3, byteorder=chance.choice("<>")
    ) as writer:
        pages = chance.randint(1, 3)
        for page in range(pages):
            writer.write(RGB, metadata=None, extratags=[tag] if page == pages - 1 else [])
    if chance.random() < 0.7:
        return file.getvalue()
    # A tag that points at the data, which is how makers keep whole records.
    pointer = (tag[0], "I", 1, len(tifffile_bytes(RGB, extratags=[(tag[0], "I", 1, 0)])))
    return tifffile_bytes(RGB, extratags=[pointer]) + secret


def add_to_webp(chance, secret):
    file = encoded(RGB, "WEBP", lossless=chance.random() < 0.5, exif=chance.choice([b"", exif()]))
    name = chance.choice([letters(chance, 4).upper(), b"XMP ", b"EXIF"])
    body = file[8:] + name + struct.pack("<I", len(secret)) + secret + bytes(len(secret) % 2)
    return b"RIFF" + struct.pack("<I", len(body)) + body


def add_to_bmp(chance, secret):
    file = PLAIN["bmp"]
    sizes = struct.pack("<I4xI", len(file) + len(secret), 54 + len(secret))
    return b"BM" + sizes + file[14:54] + secret + file[54:]


def add_to_jp2(chance, secret):
    name = chance.choice([letters(chance, 4), b"uuid", b"xml "])
    at = chance.choice([PLAIN["jp2"].index(b"jp2c") - 4, len(PLAIN["jp2"])])
    return (
        PLAIN["jp2"][:at] + struct.pack(">I", len(secret) + 8) + name + secret + PLAIN["jp2"][at:]
    )


ADDERS = {
    "jpg": add_to_jpeg,
    "png": add_to_png,
    "tif": add_to_tiff,
    "webp": add_to_webp,
    "bmp": add_to_bmp,
    "jp2": add_to_jp2,
    "ppm": lambda chance, secret: b"P6\n#" + secret + PLAIN["ppm"][2:],
    "pfm": lambda chance, secret: b"PF\n#" + secret + PLAIN["pfm"][2:],
    "npy": lambda chance, secret: PLAIN["npy"] + npy(np.frombuffer(secret, "u1")),
    "exr": lambda chance, secret: exr(
        attribute(letters(chance, 9), chance.choice([b"string", b"ownType"]), secret), **PLANES
    ),
}


@EACH_FORMAT
@pytest.mark.parametrize("seed", range(2))
def test_an_unknown_part_is_kept_or_the_file_is_untouched(kind, seed):
    chance = random.Random(f"{kind}{seed}")
    secrets = {}
    for i in range(30):
        inside, after = (letters(chance, chance.randint(24, 900)) for _ in range(2))
        parts = chance.choice([[inside], [inside], [after], [inside, after]])
        data = ADDERS[kind](chance, inside) if inside in parts else PLAIN[kind]
        if after in parts:
            data += bytes(chance.choice([0, 0, 5, 9000])) + after
        secrets[write(f"in/{i}.{kind}", data)] = parts
    secrets[plain := write(f"in/plain.{kind}", PLAIN[kind])] = []
    before = tree(".")
    options = ["--lossless"] if kind == "jpg" and seed == 1 else []
    records = run("gray", *secrets, "--in-place", "--json", *options, code=None).lines
    after = tree(".")
    assert sorted(record["input"] for record in records) == sorted(secrets)
    for record in records:
        name = record["input"]
        assert record["status"] == ("failed" if after[name] == before[name] else "written")
        assert all(part in after[name] for part in secrets[name]), name
    assert after[plain] != before[plain]
    # These formats can carry what they do not know, so refusing everything would be a fault.
    if kind in ("jpg", "png", "tif", "ppm", "exr"):
        assert sum(record["status"] == "written" for record in records) > 4


@pytest.mark.parametrize("options", [[], ["--lossless"]])
def test_a_motion_photo_keeps_its_video(options):
    photo = with_segments(PLAIN["jpg"], xmp_segment('GCamera:MotionPhoto="1"'))
    write("a.jpg", photo + VIDEO)
    assert "after the end of its image" in run("gray", "a.jpg", "-o", "b.jpg", *options).err
    assert b'MotionPhoto="0"' in Path("b.jpg").read_bytes()
    refused("gray", "a.jpg", "--in-place", "--strip", *options, saying="after the end of its image")

    assert run("gray", "a.jpg", "--in-place", *options).err == ""
    data = Path("a.jpg").read_bytes()
    assert data.endswith(b"\xff\xd9" + VIDEO) and b'MotionPhoto="1"' in data
    assert Image.open("a.jpg").mode == "L"


def test_a_camera_file_with_a_preview_converts():
    first = encoded(RGB, "JPEG", exif=exif(6))
    write("a.jpg", with_pictures(first, (0x010001, encoded(RGB[::2, ::2], "JPEG"))) + bytes(99))
    assert run("gray", "a.jpg", "--in-place").err == ""
    image = Image.open("a.jpg")
    assert (image.format, image.mode, image.size) == ("JPEG", "L", (32, 40))
    assert image.getexif()[271] == "Maker"


def test_a_gain_map_stays_where_its_index_says_and_lies_as_the_picture_does():
    gain_map = encoded(noise(8, 10, 1), "JPEG")
    first = with_segments(encoded(RGB, "JPEG", exif=exif(6)), xmp_segment('hdrgm:Version="1.0"'))
    run("gray", write("a.jpg", with_pictures(first, (0, gain_map))), "--in-place")
    image = Image.open("a.jpg")
    assert (image.mode, image.size, image.getexif()[274]) == ("L", (40, 32), 6)
    data = Path("a.jpg").read_bytes()
    picture, listed = image.mpinfo[0xB002]
    assert (
        data[picture["Size"] :]
        == data[data.index(b"MM", data.index(b"MPF\0")) + listed["DataOffset"] :]
        == gain_map
    )


def test_a_tiff_whose_tags_were_edited_converts():
    write("a.tif", encoded(RGB, "TIFF", compression="tiff_lzw", dpi=(72, 72)))
    for tag, text in (("315", "An artist"), ("270", "A longer description")):
        subprocess.run(["tiffset", "-s", tag, text, "a.tif"], check=True)
    run("gray", "a.tif", "--in-place")
    assert (Image.open("a.tif").mode, Image.open("a.tif").tag_v2[315]) == ("L", "An artist")


def test_unassigned_tags_between_the_standard_ones_are_kept():
    texts = {tag: f"reading {tag}" for tag in (260, 276, 335, 516, 525)}
    tags = [(tag, "s", 0, text) for tag, text in texts.items()]
    run("gray", write("a.tif", tifffile_bytes(RGB, extratags=tags)), "--in-place")
    image = Image.open("a.tif")
    assert image.mode == "L" and {tag: image.tag_v2.get(tag) for tag in texts} == texts


def test_a_page_that_nothing_links_to_stops_the_replacement():
    data = bytearray(tifffile_bytes(np.stack([RGB, RGB]), metadata=None))
    struct.pack_into("<I", data, 10 + 12 * data[8], 0)
    refused("gray", write("a.tif", data), "--in-place", saying="would lose data")


def test_strip_consents_for_metadata_and_allow_loss_for_all():
    described = write("a.png", png(RGB, chunk(b"mpAP", b"a map of the pixels")))
    refused("gray", described, "--in-place", saying="mpAP chunk")
    assert run("gray", described, "--in-place", "--strip").err == ""

    both = write("b.png", png(RGB, chunk(b"mpAP", b"x")) + VIDEO)
    assert "mpAP" in refused("gray", both, "--in-place", saying="after the end").err
    refused("gray", both, "--in-place", "--strip", saying="after the end")
    refused("gray", both, "--in-place", "--dry-run", saying="after the end")
    assert run("gray", both, "--in-place", "--allow-loss").err.count("is left out") == 2
    for name in (described, both):
        assert_same(np.asarray(Image.open(name)), luma(RGB))


@EACH_FORMAT
def test_a_gray_file_is_left_alone(kind):
    run("gray", write(f"colour.{kind}", PLAIN[kind]), "-o", name := f"a.{kind}")
    write(name, Path(name).read_bytes() + (b"" if kind == "npy" else VIDEO))
    before = os.stat(name)
    assert run("gray", name, "--in-place", "--json").lines[0]["status"] == "skipped"
    assert run("gray", name, "--in-place", "--dry-run").out == ""
    assert (os.stat(name).st_ino, os.stat(name).st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_gray_file_is_still_counted_checked_and_changed_on_request():
    pixels = luma(RGB)
    run("gray", save("a.png", pixels), "--in-place", "--hist", "a.csv")
    assert_same(np.loadtxt("a.csv", "u8", delimiter=",", skiprows=1)[:, 1], counts(pixels))
    refused("gray", write("cut.png", png(pixels)[:-99]), "--in-place", saying="truncated")
    run("gray", "a.png", "--in-place", "--depth", 16)
    assert_same(cv2.imread("a.png", cv2.IMREAD_UNCHANGED), pixels.astype("u2") * 257)
    with tifffile.TiffWriter("mixed.tif") as writer:
        writer.write(pixels)
        writer.write(RGB)
    run("gray", "mixed.tif", "--in-place")
    assert_same(tifffile.imread("mixed.tif", key=1), pixels)


@EACH_FORMAT
def test_a_new_file_that_is_not_whole_replaces_nothing(kind):
    name = write(f"a.{kind}", PLAIN[kind])
    refused("gray", name, "--in-place", env=fault("lost-write"), saying="does not read back")


def test_links_in_a_folder_are_not_followed():
    expected = pillow_luma(save("work/a.png", RGB))
    save("masters/b.png", RGB)
    os.symlink("../masters", "work/folder")
    os.symlink("../masters/b.png", "work/file.png")
    before = tree("masters")
    told = run("gray", "work", "--in-place", "-v").err
    assert "work/folder: passed over" in told and "work/file.png: passed over" in told
    assert tree("masters") == before
    assert_same(gray("work/a.png"), expected)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's file")
def test_a_file_whose_owner_cannot_be_kept_is_refused():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.chmod(folder, 0o777)
        os.chmod(save("a.png", RGB), 0o666)
        program = [shutil.copy(PROGRAM, "./program")]
        refused("gray", "a.png", "--in-place", saying="its owner", program=program, user=65534)
        os.chown("a.png", 65534, 65534)
        run("gray", "a.png", "--in-place")
        assert (os.stat("a.png").st_uid, os.stat("a.png").st_gid) == (65534, 65534)


def test_extended_attributes_are_kept():
    try:
        os.setxattr(save("a.png", RGB), "user.rating", b"5")
    except OSError:
        pytest.skip("the file system has no extended attributes")
    run("gray", "a.png", "--in-place")
    assert Image.open("a.png").mode == "L" and os.getxattr("a.png", "user.rating") == b"5"


@pytest.mark.device
def test_preserve_times():
    then = 1_500_000_000_123_456_789
    for kind in ("png", "jpg"):
        os.utime(name := write(f"a.{kind}", PLAIN[kind]), ns=(then, then))
        run("gray", name, "-o", "now/")
        run("gray", name, "-o", "then/", "--preserve-times")
        run("gray", name, "--in-place", "--preserve-times")
        assert os.stat(f"now/{name}").st_mtime_ns > then
        assert os.stat(f"then/{name}").st_mtime_ns == os.stat(name).st_mtime_ns == then
