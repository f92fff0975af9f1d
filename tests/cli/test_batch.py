"""Folders, lists, shards, and the promise that nothing is lost."""

import os
import pty
import select
import stat
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from makers import counts, encoded, luma, noise, npy, pillow_luma, save, write
from program import PROGRAM, assert_same, environment, fault, refused, run, tree


@pytest.fixture
def photos():
    names = ["in/a.png", "in/b/c.JPG", "in/b/d/e.gif", "in/f.tif"]
    return [save(name, noise(6 + i, 9, seed=i)) for i, name in enumerate(names)]


@pytest.mark.device
def test_a_tree_is_mirrored(photos):
    save("in/.hidden.png", noise(2, 2))
    write("in/notes.txt", b"words\n")
    write("in/labels.npy", npy(np.ones(4)))
    write("in/nameless", encoded(noise(2, 2), "PNG"))
    os.symlink("..", "in/b/loop")
    result = run("gray", "in", "-o", "in/gray", "--json", "--hist", "all.csv")
    outputs = ["a.png", "b/c.JPG", "b/d/e.png", "f.tif", "nameless"]
    assert [line["output"] for line in result.lines] == [f"in/gray/{name}" for name in outputs]
    assert "2 other files passed over" in result.err
    assert [Image.open(f"in/gray/{name}").format for name in outputs] == [
        "PNG",
        "JPEG",
        "PNG",
        "TIFF",
        "PNG",
    ]
    assert_same(np.asarray(Image.open("in/gray/b/d/e.png")), pillow_luma(photos[2]))
    expected = sum(counts(pillow_luma(name)) for name in [*photos, "in/nameless"])
    assert_same(np.loadtxt("all.csv", np.uint64, delimiter=",", skiprows=1)[:, 1], expected)
    run("gray", "in", "-o", "in/gray", "--overwrite")
    assert sorted(tree("in/gray")) == outputs


@pytest.mark.device
def test_order_is_kept_and_one_bad_file_costs_one_line():
    names = [
        save(f"in/{i:03}.jpg", noise(300 if i % 50 == 0 else 8, 40, seed=i)) for i in range(200)
    ]
    write(names[77], Path(names[77]).read_bytes()[:700])
    result = run("gray", "in", "-o", "out", "--format", "npy", "--json", "-j", 8, code=1)
    assert [line["input"] for line in result.lines] == names
    assert [i for i, line in enumerate(result.lines) if line["status"] != "written"] == [77]
    assert result.err.startswith("grayhound: in/077.jpg: ") and result.err.count("\n") == 1
    assert len(tree("out")) == 199
    assert_same(np.load("out/150.npy"), pillow_luma(names[150]))


def test_existing_outputs(photos):
    write("out/a.png", b"mine")
    assert "out/a.png: exists; --overwrite" in run("gray", "in", "-o", "out", code=1).err
    os.remove("out/f.tif")
    statuses = [
        line["status"] for line in run("gray", "in", "-o", "out", "--skip-existing", "--json").lines
    ]
    assert statuses == ["skipped"] * 3 + ["written"] and tree("out")["a.png"] == b"mine"
    os.chmod("out/a.png", 0o640)
    os.symlink("out/a.png", "link.png")
    run("gray", photos[0], "-o", "link.png")
    assert (
        Image.open("out/a.png").mode == "L" and stat.S_IMODE(os.stat("out/a.png").st_mode) == 0o640
    )


def test_dry_run_writes_nothing(photos):
    result = run("gray", "in/b", "-o", "out", "--format", "webp", "--dry-run")
    assert result.out == "in/b/c.JPG -> out/c.webp\nin/b/d/e.gif -> out/d/e.webp\n"
    assert not Path("out").exists()


def test_collisions_are_found_before_any_write():
    for name in (
        "a/first.png",
        "a/x.jpg",
        "b/x.jpg",
        "c/y.gif",
        "c/y.png",
        "d/z.gif",
        "d/z.png/x.png",
    ):
        save(name, noise(2, 2))
    for line in ("a/first.png a/x.jpg b/x.jpg", "a b --shard 0/3", "c", "d"):
        refused("gray", *line.split(), "-o", "out/", saying="would be written to it", code=2)
    refused("gray", "a/x.jpg", "-o", "x.png", "--hist", "./a/../x.png", saying="both", code=2)
    assert not Path("out").exists()


@pytest.mark.parametrize("flag", ["--overwrite", "--skip-existing"])
@pytest.mark.parametrize("names", ["a.png A.png", "d/é.png d/É.png", "d/a.png D/a.PNG"])
def test_outputs_that_differ_only_in_case(names, flag):
    for name in names.split():
        save(f"in/{name}", noise(2, 2))
    line = ["gray", "in", "-o", "new/out", flag]
    refused(*line, env=fault("ignore-case"), code=2, saying="ignores letter case")
    run(*line)
    assert sorted(tree("new/out")) == sorted(names.split()) and len(tree(".")) == 4


def test_no_output_replaces_an_input():
    save("d/a.png", noise(2, 2))
    os.symlink("d/a.png", "soft.png")
    os.link("d/a.png", "hard.png")
    os.symlink("d", "alias")
    for output in (
        "d/a.png",
        "d/../d/./a.png",
        "soft.png",
        "hard.png",
        "alias/",
        "d",
        "d/new/../a.png",
    ):
        refused(
            "gray", "d/a.png", "-o", output, "--overwrite", saying="would replace the input", code=2
        )
    for line in ("hist d -o soft.png", "hist d --plot hard.png", "gray d -o e/ --hist soft.png"):
        refused(*line.split(), saying="would replace the input", code=2)
    with open("d/a.png", "rb") as file:
        refused("gray", "-", "-o", "d/a.png", stdin=file, saying="would replace the input", code=2)


def test_in_place(photos):
    expected = pillow_luma(photos[0])
    os.chmod(photos[0], 0o604)
    frames = [Image.fromarray(noise(4, 4, seed=i)) for i in range(2)]
    save("in/moving.webp", frames[0], save_all=True, append_images=frames[1:])
    write("in/precise.npy", npy(np.ones((2, 2, 3))))
    write("in/several.ppm", encoded(noise(2, 2), "PPM") * 2)
    before = tree("in")
    result = run("gray", "in", "--in-place", "--select", "*", "-q", code=1)
    kept = {name for name, data in tree("in").items() if data == before[name]}
    assert (
        kept == {"b/d/e.gif", "moving.webp", "precise.npy", "several.ppm"}
        and result.err.count("\n") == 4
    )
    assert_same(np.asarray(Image.open(photos[0])), expected)
    assert stat.S_IMODE(os.stat(photos[0]).st_mode) == 0o604
    once = np.asarray(Image.open(photos[1]))
    run("gray", photos[1], "--in-place")
    assert_same(np.asarray(Image.open(photos[1])), once)
    deep = save("deep.png", noise(2, 2, 1, np.uint16))
    refused("gray", deep, "--in-place", "--depth", 8, saying="would lose data")


def test_in_place_spares_what_only_looks_like_one_picture():
    small, large = noise(4, 4), noise(8, 8)
    with tifffile.TiffWriter("raw.dng") as file:
        file.write(small, subfiletype=1, subifds=1)
        file.write(large)
    refused("gray", "raw.dng", "--in-place", saying="camera's raw file")
    write("pair.jpg", encoded(large, "MPO", save_all=True, append_images=[Image.fromarray(small)]))
    refused("gray", "pair.jpg", "--in-place", saying="several pages")
    refused("gray", "pair.jpg", "--in-place", "--dry-run", saying="several pages")
    write("motion.jpg", encoded(small, "JPEG") * 2)
    for options in ([], ["--lossless"]):
        refused("gray", "motion.jpg", "--in-place", *options, saying="several pages")


def test_a_file_that_appears_meanwhile_is_kept():
    os.mkfifo("slow.pgm")
    command = [PROGRAM, "gray", "slow.pgm", "-o", "out/"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment()) as child:
        with open("slow.pgm", "wb") as pipe:
            write("out/slow.pgm", b"mine")
            pipe.write(b"P5 1 1 255 x")
        assert b"meanwhile" in child.stderr.read()
    assert child.returncode == 1 and tree("out") == {"slow.pgm": b"mine"}


def test_a_finished_batch_keeps_its_histogram(photos):
    command = ["gray", "in", "-o", "out", "--hist", "out/all.csv", "--skip-existing"]
    run(*command)
    before = tree("out")
    run(*command)
    assert tree("out") == before


def test_devices_and_pipes_are_written_to():
    rgb = noise(3, 3)
    save("a.png", rgb)
    run("gray", "a.png", "-o", "/dev/null")
    assert stat.S_ISCHR(os.stat("/dev/null").st_mode)
    os.mkfifo("pipe.raw")
    with subprocess.Popen(["cat", "pipe.raw"], stdout=subprocess.PIPE) as reader:
        run("gray", "a.png", "-o", "pipe.raw")
        assert reader.stdout.read() == luma(rgb).tobytes()
    with open(write("log", b"first"), "ab") as log:
        run("gray", "a.png", "-o", "/dev/stdout", "--format", "raw", stdout=log)
    assert Path("log").read_bytes() == b"first" + luma(rgb).tobytes()


@pytest.mark.parametrize(
    "text",
    [
        "d/a b.u8\nd/é,.u8".encode(),
        "\ufeffd/a b.u8\r\n\r\n  \r\nd/é,.u8\r\n".encode(),
        "d/a b.u8\rd/é,.u8\r".encode(),
        "d/a b.u8\r\nd/é,.u8\r\n".encode("utf-16"),
        "\ufeffd/a b.u8\n\ufeffd/é,.u8\n".encode(),
        "\ufeffd/a b.u8\r\nd/é,.u8".encode("utf-16-be"),
    ],
)
def test_line_endings_and_byte_order_marks_of_lists(text):
    write("d/a b.u8", b"\1")
    write("d/é,.u8", b"\2")
    assert run("sum", "--files-from", write("list", text)).out == "3\n"


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ('"d/é.u8"'.encode(), "looks quoted"),
        ("'d/é.u8'".encode(), "looks quoted"),
        ("d/é.u8 ".encode(), "has spaces"),
        ("d/é.u8,,".encode(), "may have several columns"),
        ("d\\é.u8".encode(), "has backslashes"),
        ("d/é.u8".encode("cp1252"), "is not UTF-8"),
    ],
)
def test_a_line_of_a_list_is_never_guessed_at(line, saying):
    write("d/é.u8", b"\1")
    write("list", b"\r\n\r\n" + line + b"\r\n")
    refused("sum", "--files-from", "list", saying=f"line 3 of list {saying}")
    write(os.fsdecode(line), b"\7")
    assert run("sum", "--files-from", "list", "--dtype", "u8").out == "7\n"


def test_lists_are_literal():
    for name, value in ((" a.u8", 1), ("a.u8", 2), ("b\n.u8", 4)):
        write(name, bytes([value]))
    assert run("sum", "--files-from", "-", stdin=b" a.u8\n").out == "1\n"
    assert run("sum", "--files-from", "-", "-0", stdin=b"a.u8\0b\n.u8\0").out == "6\n"
    assert run("sum", "--files-from", "-").out == "0\n"
    refused("sum", "--files-from", "-", stdin=b"a.u8\0", saying="add -0")
    refused("sum", "--files-from", "gone", saying="gone: No such file")


def test_shards_part_the_inputs_before_any_are_skipped(photos):
    run("gray", "in", "-o", "whole")
    run("gray", "in", "-o", "parts", "--shard", "0/3")
    assert sorted(tree("parts")) == ["a.png", "f.tif"]
    for shard in ("0/3", "2/3", "1/3", "8/9"):
        run("gray", "in", "-o", "parts", "--shard", shard, "--skip-existing", "--memory", "1K")
    assert tree("parts") == tree("whole")


def test_sum_takes_the_arrays_of_a_folder(photos):
    refused("sum", "in", "-q", saying="in: holds no arrays")
    write("in/x.npy", npy(np.ones(3)))
    write("in/b/y.i16", b"\xff\xff")
    result = run("sum", "in")
    assert result.out == "2\n" and "4 other files passed over" in result.err


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_bar_and_a_summary(no_color):
    write("a.u8", bytes(999))
    ours, theirs = pty.openpty()
    command = [PROGRAM, "sum", "a.u8", "-"]
    env = environment(TERM="xterm", NO_COLOR=no_color)
    with subprocess.Popen(command, stdin=-1, stdout=-1, stderr=theirs, env=env) as child:
        # With no writer left, a read fails instead of waiting for ever.
        os.close(theirs)
        shown, deadline = b"", time.monotonic() + 60
        while b"1/2 files" not in shown and time.monotonic() < deadline:
            shown += os.read(ours, 999) if select.select([ours], [], [], 1)[0] else b""
        assert child.communicate()[0] == b"0\n"
    while b"done in" not in shown:
        shown += os.read(ours, 999)
    assert (
        "█".encode() in shown and b"1/2 files" in shown and b"grayhound: 2 files done in" in shown
    )
    assert (b"\x1b[36m" in shown) == (not no_color)


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_names_cannot_rewrite_a_terminal(flags):
    name = "a\rb\u202egnp.png"
    line = ["stats", save(name, noise(2, 2)), "missing\u2066", "--per-file", *flags]
    ours, theirs = pty.openpty()
    with open(ours, "rb", 0) as screen, open(theirs, "wb") as terminal:
        errors = run(*line, stdout=terminal, code=1).err
        shown = b""
        while b".png" not in shown:
            shown += screen.read(4096)
    assert (b"a\\u000db\\u202egnp" if flags else b"a\\rb\\u202egnp") in shown
    assert "missing\\u2066" in errors
    piped = run(*line, code=1)
    assert piped.lines[0]["file"] == name if flags else name in piped.out
