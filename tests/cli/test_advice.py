"""What is plainly not raw data gets an error with its own remedy."""

import gzip
import io
import struct
import tarfile

import numpy as np
import pytest
from PIL import Image

from makers import dicom, encoded, model_files, noise, one_of_each, write
from program import refused, run

EACH = one_of_each()


def tar_of(data):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("a.png")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def without_signature(tar):
    """The format of Unix V7."""
    header = bytearray(tar[:257].ljust(512, b"\0"))
    header[148:156] = b" " * 8
    header[148:155] = b"%06o\0" % sum(header)
    return bytes(header) + tar[512:]


FOREIGN = {
    "a.xcf": (b"gimp xcf v011" + bytes(20), "convert it"),
    "a.pdf": (b"%PDF-1.7" + bytes(24), "render its pages"),
    "a.mp4": (b"\0\0\0\x18ftypmp42" + bytes(20), "ffmpeg"),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_foreign_file_gets_its_own_remedy(name):
    data, remedy = FOREIGN[name]
    write(f"in/{name}", data)
    for command in (["gray", "-o", "b.png"], ["hist"], ["sum"], ["info"]):
        assert "--dtype" not in refused(*command, f"in/{name}", saying=remedy).err
    assert "--dtype" not in refused("hist", "in", "-q", saying="holds no images").err

    for command in (["gray", "-o", "b.png"], ["sum"], ["hist"]):
        assert "--dtype" not in refused(*command, "-", stdin=data, saying=remedy).err
    refused("hist", write("a.bin", data), saying=remedy)
    assert run("hist", "-", "--raw", stdin=data).err == ""


@pytest.mark.parametrize("edit", [bytes, without_signature])
def test_a_tar_is_opened_only_as_a_file_of_its_own(edit):
    data, remedy = edit(tar_of(EACH["a.png"])), "as a file of its own"
    assert run("hist", write("shard", data)).out == run("hist", "-", stdin=EACH["a.png"]).out
    for line in ("sum", "hist", "info", "sum --dtype u8", "gray --size 8x8 -o b.npy"):
        for piped in (data, gzip.compress(data)):
            refused(*line.split(), "-", stdin=piped, saying=remedy)
        refused(*line.split(), write("a.bin", data), saying=remedy)
    assert run("sum", "-", "--raw", "--dtype", "u8", stdin=data).out == f"{sum(data)}\n"


def test_a_type_applies_to_the_members_of_a_named_container():
    np.savez("a.npz", w=np.frombuffer(b"\x80\x3f\x00\xc0", "V2"))
    assert "--dtype bf16" in run("sum", "a.npz", code=1).err
    assert run("sum", "a.npz", "--dtype", "bf16").out == "-1\n"
    assert run("sum", write("raw.fit", b"\1\2"), "--dtype", "u8").out == "3\n"


@pytest.mark.parametrize("name", model_files())
def test_a_model_is_named_and_never_read_as_raw_numbers(name):
    data, kind = model_files()[name]
    write(f"in/{name}", data)
    for line in ("stats", "hist", "info", "sum --dtype u8"):
        for source in (f"in/{name}", "-"):
            message = refused(*line.split(), source, stdin=data, saying=kind).err
            assert "--dtype" not in message and "--raw" not in message
    assert "--dtype" not in run("sum", "in", code=1).err
    assert kind in run("sum", "in", "--containers", code=1).err
    assert run("sum", f"in/{name}", "--raw", "--dtype", "u8").out == f"{sum(data)}\n"


def test_unknown_binary_data_is_still_offered_as_raw():
    refused("hist", write("in/a.out1", noise(9, 9).tobytes()), saying="give --dtype")
    refused("hist", "in", "-q", saying="give --dtype")


@pytest.mark.parametrize("name", sorted(set(EACH) - {"a.npy", "a.tga", "rle.tga"}))
def test_several_images_in_a_pipe_are_not_taken_for_one(name):
    assert run("hist", "-", stdin=EACH[name]).err == ""
    for line in ("hist", "stats", "gray -o b.png"):
        refused(*line.split(), "-", stdin=EACH[name] * 3, saying="several images")


def test_a_photo_with_parts_after_its_end_is_one_image_in_a_pipe():
    (exif := Image.Exif())[271] = "Camera"
    picture, other = Image.fromarray(noise(48, 64)), Image.fromarray(noise(24, 32, seed=1))
    picture.save(out := io.BytesIO(), "MPO", save_all=True, append_images=[other], exif=exif)
    stereo = out.getvalue()
    # The second entry of the MPF segment is given the type of a preview.
    size = len(stereo) - stereo.rindex(b"\xff\xd8\xff")
    entry = stereo.index(struct.pack("<II", 0, size))
    with_preview = stereo[:entry] + struct.pack("<I", 0x010002) + stereo[entry + 4 :]
    picture.save(out := io.BytesIO(), "JPEG", exif=exif)
    with_video = out.getvalue() + b"\0\0\0\x18ftypmp42" + noise(100, 100).tobytes()
    with_junk = encoded(noise(48, 64), "JPEG") + noise(10, 10).tobytes()
    for photo in (stereo, with_preview, with_preview + bytes(500), with_video, with_junk):
        assert run("hist", "-", stdin=photo).out == run("hist", write("a.jpg", photo)).out
        refused("hist", "-", stdin=photo * 2, saying="several images")
    for photo in (with_preview, EACH["a.jpg"]):
        refused("gray", "-", "-o", "b.png", stdin=photo + EACH["a.png"], saying="several images")


def test_the_next_file_in_a_pipe_is_found_behind_a_few_more_bytes():
    pixels = noise(16, 16)[..., 0]
    padding_element = b"\xfc\xff\xfc\xffOB\0\0\4\0\0\0\0\0\0\0"
    # GDAL announces its layout after the header, and repeats the last four bytes of each tile.
    tags = {256: 16, 257: 16, 258: 8, 262: 1, 322: 16, 323: 16, 324: 300, 325: pixels.size}
    cog = b"II*\0\xc0\0\0\0GDAL_STRUCTURAL_METADATA_SIZE=".ljust(192) + struct.pack("<H", len(tags))
    cog += b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    cog = cog.ljust(300, b"\0") + pixels.tobytes() + pixels.tobytes()[-4:]
    for data in (dicom(pixels) + padding_element, cog):
        assert run("sum", "-", stdin=data).out == f"{pixels.sum()}\n"
        refused("sum", "-", stdin=data * 2, saying="several images")


def test_frames_in_a_pipe_are_not_cut_down_to_one():
    refused("gray", "-", "--lossless", "-o", "b.jpg", stdin=EACH["a.jpg"] * 2, saying="several")
    refused("gray", "-", "--size", "4x4", "-o", "b.png", stdin=bytes(96), saying="several")


def test_a_result_of_no_files_says_so():
    write("list.txt", b"")
    write("a.f32", bytes(4))
    for options in (["--files-from", "list.txt"], ["a.f32", "--shard", "1/2"]):
        result = run("sum", *options)
        assert result.out == "0\n" and "no files" in result.err


def test_verbose_names_the_files_that_are_passed_over():
    write("in/a.png", encoded(noise(2, 2), "PNG"))
    write("in/deep/notes.txt", b"notes\n")
    assert "notes.txt" not in run("hist", "in").err
    assert "in/deep/notes.txt: passed over" in run("hist", "in", "-v").err
