"""The command line itself: help, exit codes, devices, and the manual."""

import fcntl
import os
import pty
import re
import shutil
import struct
import subprocess
import termios
import tty
from contextlib import suppress

import pytest

from makers import noise, save, write
from program import BUILD, PROGRAM, ROOT, environment, refused, run


def test_help_has_examples():
    assert "Examples:\n  grayhound " in run("--help").out


def help_on_a_terminal(command, columns):
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    line, shown = [PROGRAM, *command.split(), "--help"], b""
    with subprocess.Popen(line, stdout=theirs, env=environment(TERM="xterm")) as child:
        os.close(theirs)
        # A read fails once the program has closed its end.
        with open(ours, "rb", 0) as screen, suppress(OSError):
            while part := screen.read(4096):
                shown += part
    assert child.returncode == 0
    return shown.decode()


@pytest.mark.parametrize("command", ["", "gray", "hist", "sum", "stats", "info", "devices"])
def test_help_wraps_to_the_terminal(command):
    piped = run(*command.split(), "--help").out
    assert piped == help_on_a_terminal(command, 80)
    assert max(map(len, piped.splitlines())) <= 80
    for columns in (1, 40, 62, 100):
        shown = help_on_a_terminal(command, columns)
        assert "".join(shown.split()) == "".join(piped.split())
        assert " \n" not in shown
        # An example stays on one line, so that it can be copied.
        widest = max(len(line) for line in shown.splitlines() if line[:12] != "  grayhound ")
        assert columns - 20 < widest <= max(columns, 30)


@pytest.mark.parametrize("command", ["gray", "hist", "sum", "stats"])
def test_help_has_small_groups_of_options(command):
    groups = [
        (title, re.findall(r"^  (?:-\w, )?(--[a-z-]+)", body, re.M))
        for title, body in re.findall(r"^(\w.*):\n((?: .*\n)+)", run(command, "-h").out, re.M)
    ]
    by_title = dict(groups)
    assert len(by_title) == len(groups)
    assert by_title.pop("Examples") == []
    assert all(0 < len(options) < 10 for options in by_title.values())
    assert by_title["Size"] == ["--resize", "--crop", "--filter", "--resize-order"]


def test_help_is_that_of_the_command_wherever_it_is_asked_for():
    expected = run("sum", "--help").out
    assert "Usage: grayhound sum " in expected
    assert run("-j", 2, "sum", "a.npy", "--json", "-h").out == expected


def test_version_loads_neither_opencv_nor_cuda():
    result = run("--version", env={"LD_DEBUG": "files"})
    assert result.out.startswith("grayhound 1.") and "libc.so" in result.err
    assert not any(name in result.err for name in ("opencv", "libcuda", "libmpi"))


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("", "give a command"),
        ("grey a.png", "unknown command 'grey'"),
        ("sum a.png --bins 3", "unknown option '--bins'"),
        ("sum", "no input"),
        ("sum - -", "only once"),
        ("sum x --dtype f128", "--dtype f128: expected"),
        ("sum x --skip-value none", "not a number"),
        ("sum x -j 0", "from 1 to 1024"),
        ("sum x --shard 2/2", "I from 0"),
        ("sum x --device tpu", "gpu:N"),
        ("sum x --memory lots", "512M"),
        ("hist x --range 5:5", "LO below HI"),
        ("hist x --plot x.pdf", ".svg or .png"),
        ("gray a.png", "needs -o"),
        ("gray a.png -o -", "needs --format"),
        ("gray a.png -o b.gif", "no format that can be written"),
        ("gray a.png -o b.png --format jpg", "contradicts"),
        ("gray a.png -o b.png --in-place", "instead of -o"),
        ("gray a.png -o b.jpg --depth 16", "cannot hold"),
        ("gray a.png -o b.jpg --alpha keep", "--alpha keep needs"),
        ("gray a.png -o b.png --lossless", "JPEG to JPEG"),
        ("gray a.png -o b.png --weights 1,2", "R,G,B"),
        ("gray a.png b.png -o c.png", "need a folder"),
        ("gray a.png -o - --format png --json", "standard output"),
    ],
)
def test_wrong_usage(line, saying):
    save("a.png", noise(2, 2))
    refused(*line.split(), saying=saying, code=2)


def test_gpu_never_falls_back():
    write("a.u8", b"\1")
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    refused("sum", "a.u8", "--device", "gpu", saying="GPU", code=3, env=hidden)
    refused("sum", "a.u8", saying="GPU", code=3, env={**hidden, "GRAYHOUND_DEVICE": "gpu"})
    assert run("devices", env=hidden).out.startswith("cpu: ")
    automatic = run("--device", "auto", "sum", "a.u8", "-v", env=hidden)
    assert automatic.out == "1\n" and "using the CPU" in automatic.err


def test_names_are_literal():
    names = ["[1,2]", "{}", "++", "%d", "hist", "a[0]", "-x", 'é\n,"', "--"]
    for name in names:
        write(name, b"\2")
    assert run("sum", "--dtype", "u8", *names[:6], "--", *names[6:]).out == "18\n"


def test_missing_module_fails_only_its_formats():
    shutil.copy(PROGRAM, "alone")
    save("a.png", noise(2, 2))
    refused("gray", "a.png", "-o", "a.exr", saying="OpenEXR module", program=["./alone"])
    run("gray", "a.png", "-o", "a.tif", program=["./alone"])


def test_every_option_is_in_the_manual_and_the_completions():
    texts = [(BUILD / "app" / name).read_text() for name in ("grayhound.bash", "_grayhound")]
    texts.append((BUILD / "app/grayhound.1").read_text().replace("\\-", "-"))
    texts.append((BUILD / "app/grayhound.fish").read_text().replace(" -l ", " --"))
    texts.append((ROOT / "docs/commands.md").read_text())
    for command in ("gray", "hist", "sum", "stats"):
        options = re.findall(r"^  (?:-\w, )?(--[a-z-]+)", run(command, "--help").out, re.M)
        assert len(options) > 15
        for option in set(options) - {"--help"}:
            assert all(option in text for text in texts), option


def test_bash_completes_choices():
    script = f"source {BUILD}/app/grayhound.bash; COMP_WORDS=(g gray --luma b); COMP_CWORD=3;"
    script += '_grayhound g b --luma; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash", "-c", script]) == b"bt601 bt709\n"
