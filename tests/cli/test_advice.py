"""What is plainly not raw data gets its own remedy, or a warning."""

import io
import tarfile

import pytest

from makers import encoded, noise, one_of_each, write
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

    for command in (["gray", "-o", "b.png"], ["sum"]):
        assert "--dtype" not in refused(*command, "-", stdin=data, saying=remedy).err
    assert remedy in run("hist", "-", stdin=data).err
    assert remedy in run("hist", write("a.bin", data)).err
    assert run("hist", "-", "--raw", stdin=data).err == ""


@pytest.mark.parametrize("edit", [bytes, without_signature])
def test_a_tar_is_opened_only_as_a_file_of_its_own(edit):
    data, remedy = edit(tar_of(EACH["a.png"])), "as a file of its own"
    assert run("hist", write("shard", data)).out == run("hist", "-", stdin=EACH["a.png"]).out
    assert "--dtype" not in refused("sum", "-", stdin=data, saying=remedy).err
    assert remedy in run("hist", "-", stdin=data).err
    assert remedy in run("hist", write("a.bin", data)).err


def test_unknown_binary_data_is_still_offered_as_raw():
    refused("hist", write("in/a.out1", noise(9, 9).tobytes()), saying="give --dtype")
    refused("hist", "in", "-q", saying="give --dtype")


@pytest.mark.parametrize("name", sorted(set(EACH) - {"a.npy", "a.tga", "rle.tga"}))
def test_several_images_in_a_pipe_are_not_taken_for_one(name):
    alone, several = (run("hist", "-", stdin=EACH[name] * count) for count in (1, 3))
    assert (alone.out, alone.err) == (several.out, "") and "only the first" in several.err
    assert "only the first" in run("gray", "-", "-o", "b.png", stdin=EACH[name] * 3).err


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
