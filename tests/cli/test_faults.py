"""The system fails, and no data is harmed."""

import os
import pty
import random
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from makers import jpeg, noise, npy, png, save, scene, write
from program import PROGRAM, environment, fault, not_sanitized, not_under_tsan, refused, run, tree

# Root may read and write anywhere, so it hands a run to a user who may not.
UNPRIVILEGED = 65534 if os.geteuid() == 0 else None
FILE_SYSTEMS = pytest.mark.parametrize("system", [{}, fault("no-tmpfile")], ids=["local", "nfs"])


@FILE_SYSTEMS
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp", "a.bmp", "a.ppm"])
def test_a_file_size_limit_harms_nothing(system, name):
    save(name, noise(500, 500))
    write(old := f"old-{name}", b"precious")
    for target in (["-o", f"new-{name}"], ["-o", old], ["--in-place"]):
        refused(
            "gray",
            name,
            *target,
            saying="cannot write: File too large",
            limits={"FSIZE": 50_000},
            env=system,
        )


def test_a_full_disk():
    save("a.png", noise(500, 500))
    refused(
        "gray",
        "a.png",
        "--in-place",
        saying="a.png: cannot write: No space left",
        env=fault("disk-full"),
    )


@pytest.mark.parametrize(
    "line",
    [
        "sum a.npy",
        "hist a.npy",
        "info a.npy",
        "devices",
        "--version",
        "gray a.npy -o - --format png",
    ],
)
def test_a_full_standard_output(line):
    write("a.npy", npy(noise(4, 4)))
    with open("/dev/full", "wb") as full:
        refused(*line.split(), stdout=full, saying="standard output: cannot write: No space left")


@not_sanitized
def test_a_read_only_folder():
    with tempfile.TemporaryDirectory() as folder:
        program = [shutil.copy(PROGRAM, folder)]
        os.chdir(folder)
        os.chmod(save("a.png", noise(4, 4)), 0o666)
        os.chmod(folder, 0o555)
        for target in (["-o", "b.png"], ["-o", "sub/"], ["--in-place"]):
            refused(
                "gray",
                "a.png",
                *target,
                saying="Permission denied",
                program=program,
                user=UNPRIVILEGED,
            )
        os.chmod(folder, 0o755)


@not_sanitized
def test_a_folder_that_cannot_be_examined_is_never_passed_over():
    with tempfile.TemporaryDirectory() as folder:
        program = [shutil.copy(PROGRAM, folder)]
        os.chdir(folder)
        write("in/a.u8", b"\1")
        write("in/locked/more/b.u8", b"\2")
        os.symlink("nowhere", "in/dangling")
        os.chmod(folder, 0o755)
        os.chmod("in/locked", 0o444)
        result = run("sum", "in", "-q", program=program, user=UNPRIVILEGED, code=1)
        os.chmod("in/locked", 0o755)
        assert (result.out, result.err) == ("1\n", "grayhound: in/locked/more: Permission denied\n")


@FILE_SYSTEMS
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGKILL])
def test_a_killed_batch_resumes_to_the_same_tree(system, number):
    data = png(scene(300, 400))
    for i in range(120):
        write(f"in/{i % 4}/{i}.png", data)
    started = time.monotonic()
    run("gray", "in", "-o", "whole")
    duration, whole = time.monotonic() - started, tree("whole")
    chance = random.Random(number)
    command = ["gray", "in", "-o", "out", "--skip-existing"]
    for _ in range(6):
        # A shell that starts the tests in the background leaves SIGINT ignored.
        with subprocess.Popen(
            [PROGRAM, *command],
            env=environment(**system),
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as child:
            time.sleep(chance.uniform(0, duration / 4))
            child.send_signal(number)
        assert child.returncode in (0, -number)
        for name, content in tree("out").items():
            assert content == whole.get(name) or (
                system and number == signal.SIGKILL and name.endswith(".part")
            )
    run(*command, env=system)
    assert tree("out") == whole


@pytest.mark.parametrize("system", ["", "no-tmpfile"], ids=["local", "nfs"])
def test_a_signal_while_a_part_file_is_being_made(system):
    save("a.png", noise(4, 4))
    write("b.png", b"old")
    before = tree(".")
    env = fault(f"signal-at-part {system}")
    run("gray", "a.png", "-o", "b.png", env=env, code=-signal.SIGTERM)
    assert tree(".") == before


def test_a_signal_ends_the_first_process_of_a_container():
    container = ["unshare", "--map-root-user", "--pid", "--kill-child"]
    if subprocess.run([*container, "true"]).returncode != 0:
        pytest.skip("this system grants no namespaces")
    save("a.png", noise(4, 4))
    env, program = fault("signal-at-part no-tmpfile"), [*container, PROGRAM]
    run("gray", "a.png", "-o", "b.png", env=env, program=program, code=128 + signal.SIGTERM)
    assert list(tree(".")) == ["a.png"]


def writing_slowly(output, system, *flags):
    """Starts a run that has its output open, and goes on until its standard input is closed."""
    command = [PROGRAM, "gray", "-", "--size", "9x9", "-o", output, *flags]
    child = subprocess.Popen(command, stdin=-1, stderr=-1, env=environment(**fault(system)))
    # More than a pipe holds.
    child.stdin.write(bytes(243 * 20_000))
    child.stdin.flush()
    return child


def test_a_second_run_on_nfs_leaves_a_live_part_file():
    save("a.png", noise(4, 4))
    second, env = ["gray", "a.png", "-o", "a.raw"], fault("no-tmpfile")
    with writing_slowly("a.raw", "no-tmpfile") as first:
        assert "another process is writing" in run(*second, env=env, code=1).err
        assert run(*second, "--skip-existing", "--json", env=env).lines[0]["status"] == "skipped"
        first.communicate()
    assert first.returncode == 0 and os.path.getsize("a.raw") == 81 * 20_000


def test_skip_existing_keeps_an_output_that_appears_meanwhile():
    with writing_slowly("a.raw", "", "--skip-existing") as child:
        write("a.raw", b"theirs")
        child.communicate()
    assert child.returncode == 0 and tree(".") == {"a.raw": b"theirs"}


@pytest.mark.parametrize("system", ["", "no-tmpfile"])
def test_runs_that_share_a_folder_all_succeed(system):
    for index in range(200):
        save(f"in/{index}.png", noise(60, 60, seed=index))
    run("gray", "in", "-o", "alone")
    command = [PROGRAM, "gray", "in", "-o", "shared", "--skip-existing"]
    runs = [subprocess.Popen(command, env=environment(**fault(system))) for _ in range(3)]
    assert [child.wait() for child in runs] == [0, 0, 0]
    assert tree("shared") == tree("alone")


@pytest.mark.parametrize(
    "signalled",
    [
        False,
        pytest.param(True, marks=not_under_tsan("it holds signals back in a wait for a mutex")),
    ],
)
def test_the_part_file_of_another_process_is_left_alone(signalled):
    command = [PROGRAM, "gray", "-", "--size", "9x9", "-o", "a.raw"]
    with subprocess.Popen(
        command, stdin=-1, stderr=-1, env=environment(**fault("no-tmpfile"))
    ) as child:
        child.stdin.write(bytes(243 * 100))
        child.stdin.flush()
        while not (parts := list(Path().glob(".*.part"))):
            assert child.poll() is None
            time.sleep(0.01)
        # As a second run does where the file system has no locks.
        parts[0].unlink()
        parts[0].write_bytes(b"half")
        if signalled:
            child.terminate()
            assert child.wait() == -signal.SIGTERM
        else:
            assert b"another process" in child.communicate()[1]
            assert child.returncode == 1
    assert tree(".") == {parts[0].name: b"half"}


@pytest.mark.parametrize("linked", [False, True])
def test_a_kill_just_before_a_replacement(linked):
    save("in/a.png", noise(4, 4))
    write("out/real/b.png" if linked else "out/a.png", b"old")
    if linked:
        os.symlink("real/b.png", "out/a.png")
    before = tree("out")
    run("gray", "in", "-o", "out", "--overwrite", env=fault("kill-at-rename"), code=-signal.SIGKILL)
    assert len(tree("out")) == len(before) + 1
    run("gray", "in", "-o", "out", "--skip-existing")
    assert tree("out") == before


@pytest.mark.parametrize(
    "line",
    ["sum a.f32", "sum a.f32 --endian big", "hist a.f32", "hist a.png", "gray a.png -o b.png"],
)
@pytest.mark.parametrize("lost", [3_000_000, 4])
def test_an_input_that_shrinks(line, lost):
    name = line.split()[1]
    write(
        name,
        data := png(noise(1100, 1100)) if name == "a.png" else np.ones(10**6 + 5, "f4").tobytes(),
    )
    result = run(*line.split(), code=1, env=fault("shrink", file=name, offset=len(data) - lost))
    assert result.err == f"grayhound: {name}: the file shrank while it was being read\n"
    assert result.data == b"" and not Path("b.png").exists()


def test_a_read_that_fails_once_never_passes_for_a_part_that_is_absent():
    # The file is too large to be held whole, and the end of its picture must be searched for.
    video = b"frame" * 3_400_000
    write("a.jpg", original := jpeg(noise(16, 16))[:-2] + video)
    for reads in range(1000):
        failing = fault("one-bad-read", offset=reads)
        result = run("gray", "a.jpg", "--in-place", code=None, env=failing)
        if "bad read" not in result.err:
            break
        assert result.code == 1 and "Input/output error" in result.err
        assert Path("a.jpg").read_bytes() == original
    data = Path("a.jpg").read_bytes()
    assert reads > 20 and data != original and data.endswith(b"\xff\xd9" + video)


def test_an_input_that_vanishes_or_cannot_be_read():
    for name in ("a.u8", "b.u8"):
        write(name, b"\1" * 500_000)
    refused(
        "sum",
        "a.u8",
        saying="a.u8: cannot read: Input/output error",
        env=fault("read-error", offset=300_000),
    )
    result = run("sum", "a.u8", "b.u8", "-j", 1, code=1, env=fault("vanish", file="b.u8"))
    assert (result.out, result.err) == ("500000\n", "grayhound: b.u8: No such file or directory\n")


def test_a_closed_pipe_ends_quietly():
    write("a.u8", b"\1")
    command = [PROGRAM, "hist", "--per-file", *["a.u8"] * 3000]
    with subprocess.Popen(
        command, stdout=-1, stderr=-1, env=environment(), restore_signals=False
    ) as child:
        assert child.stdout.readline() == b"file,bin,count\n"
        child.stdout.close()
        assert child.stderr.read() == b""
    assert child.returncode == -signal.SIGPIPE


@not_sanitized
def test_few_files_and_little_memory():
    for i in range(40):
        save(f"in/{i}.png", noise(200, 200))
    run("gray", "in", "-o", "out", "-j", 32, limits={"NOFILE": 12})
    assert len(tree("out")) == 40
    little = {"AS": 64 << 20}
    os.truncate(write("big.u8", b"\7"), 1 << 30)
    assert run("sum", "big.u8", "-j", 32, limits=little).out == "7\n"
    save("big.jpg", np.zeros((6000, 6000), np.uint8), progressive=True)
    result = run("hist", "big.jpg", "in/0.png", "--json", limits=little, code=1)
    assert (
        result.err.startswith("grayhound: big.jpg: out of memory")
        and result.lines[0]["total"] == 40_000
    )


def test_no_room_for_threads():
    write("a.u8", b"\1" * 9_000_000)
    ours, theirs = pty.openpty()
    with open(ours, "rb"), open(theirs, "wb") as terminal:
        done = subprocess.run(
            [PROGRAM, "sum", "a.u8", "a.u8", "-j", "4"],
            stdout=-1,
            stderr=terminal,
            env=environment(TERM="xterm", **fault("no-threads")),
            timeout=120,
        )
    assert (done.returncode, done.stdout) == (0, b"18000000\n")
