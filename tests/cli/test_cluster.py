"""grayhound-mpi prints what one process prints."""

import gzip
import re
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import zarr

from archive_maker import archive_of, arrays, sums, tar_of
from makers import encoded, noise, npy, records, save, write
from program import BUILD, DEVICE, fault, needs_modules, run, tree

MPI_PROGRAM = BUILD / "bin/grayhound-mpi"
pytestmark = pytest.mark.skipif(
    not MPI_PROGRAM.exists() or DEVICE == "stand-in", reason="there is no grayhound-mpi"
)


def mpirun(ranks):
    # Shared memory alone: these ranks have no business on a network.
    local = [
        "--mca",
        "pml",
        "ob1",
        "--mca",
        "btl",
        "self,vader",
        "--mca",
        "oob_tcp_if_include",
        "lo",
    ]
    # Open MPI otherwise waits two seconds after every exit code but 0.
    prompt = ["--mca", "odls_base_sigkill_timeout", "0"]
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", *local, *prompt, "-n", str(ranks)]


def across(ranks, *args, **options):
    return run(*args, program=[*mpirun(ranks), MPI_PROGRAM], **options)


def our_lines(result):
    """Leaves out the launcher's lines, and the time in a summary."""
    text = re.sub(r"done in [\d.]+ s", "done", result.err)
    return [line for line in text.splitlines() if line.startswith("grayhound: ")]


@pytest.fixture
def data():
    write("in/big.npy", npy(np.random.default_rng(1).normal(size=1_500_001) * 1e10))
    write("in/small.f32", np.array([1, np.nan, 0.1], "f4").tobytes())
    write("in/wide.u64", b"\xff" * 80)
    for i in range(5):
        save(f"in/{i}.png", noise(20 + 40 * i, 30, 3 + i % 2))


@pytest.mark.parametrize("ranks", [1, 2, pytest.param(3, marks=pytest.mark.device)])
@pytest.mark.parametrize(
    "line",
    [
        "sum in --skip-nan --json",
        "sum in --per-file",
        "hist in --channels --per-file",
        "hist in/big.npy --range -1e10:1e10 --json",
        "hist in/big.npy in/0.png --range auto --edges",
        "hist in/big.npy in/small.f32",
        "stats in/big.npy in/small.f32 in/wide.u64 --percentiles 1,50",
        "stats in/0.png in/1.png in/4.png --channels --depth 32 --percentiles 50",
        "stats in --per-file",
        "stats in --per-file --percentiles 50",
    ],
)
def test_standard_output_is_that_of_one_process(data, ranks, line):
    assert across(ranks, *line.split()).data == run(*line.split(), "--device", "cpu").data


@pytest.mark.device
@pytest.mark.parametrize(
    "line",
    [
        "stats a.npy b.npy cut.npy.gz --axis 0 --percentiles 50 --memory 300K",
        "sum a.npy b.npy --axis 1 --slice ::-7 --per-file -o /dev/stdout",
        "hist a.npy b.npy --axis 0 --range auto --bins 3",
        "stats - --dtype u8 --axis 0",
        "sum a.npy b.npy --axis 1",
    ],
)
def test_results_along_axes_are_those_of_one_process(line):
    rng = np.random.default_rng(3)
    np.save("a.npy", rng.normal(size=(900, 400)) * 10.0 ** rng.integers(-9, 9, (900, 400)))
    np.save("b.npy", np.asfortranarray(rng.integers(-99, 99, (50, 400), np.int16)))
    write("cut.npy.gz", gzip.compress(Path("a.npy").read_bytes(), 1)[:-99999])
    ours = across(3, *line.split(), stdin=b"abc", code=None)
    alone = run(*line.split(), "--device", "cpu", stdin=b"abc", code=None)
    assert (ours.code, ours.data, our_lines(ours)) == (alone.code, alone.data, our_lines(alone))
    assert alone.data or "axes differ" in alone.err


@pytest.mark.device
def test_a_jpeg_under_a_raw_name_counts_once():
    write("photo.bin", encoded(noise(40, 50), "JPEG"))
    assert across(3, "hist", "photo.bin", "--json").lines[0]["total"] == 2000


@needs_modules
def test_ranks_divide_members_as_they_do_files(data):
    large = np.random.default_rng(2).normal(size=(900, 1000)).round(1)
    np.savez("a.npz", large=large, small=np.arange(5), names=np.array(["cat"] * 500_000))
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", data=large, chunks=(70, 300), compression="gzip")
        file["x"].attrs.update(_FillValue=0.5, scale_factor=2)
    with tarfile.open("a.tar", "w") as archive:
        archive.add("in")
    for inputs in (["a.npz"], ["a.h5"], ["a.tar", "--per-file"]):
        line = ["stats", *inputs, "--percentiles", "50"]
        ours, alone = across(3, *line), run(*line)
        assert ours.data == alone.data and our_lines(ours) == our_lines(alone)


def test_ranks_never_part_a_sample():
    with tarfile.open("a.tar", "w") as archive:
        for name in (f"{i}.{view}.png" for i in range(5) for view in ("left", "right")):
            archive.add(save(name, noise(20, 20)))
    Path("second").mkdir()
    Path("second/a.tar").symlink_to("../a.tar")
    line = ["gray", "a.tar", "-o", "out/"]
    across(1, *line, ":", "-n", "1", "-wdir", Path("second").resolve(), MPI_PROGRAM, *line)
    samples = [[name[0] for name in sorted(tree(folder))] for folder in ("out", "second/out")]
    assert samples == [list("002244"), list("1133")]


def test_ranks_read_the_hard_links_of_a_compressed_tar():
    members = arrays(5)
    links = {f"links/{name}": name for name in reversed(members)}
    write("a.tgz", gzip.compress(tar_of(members | links)))
    assert across(2, "sum", "a.tgz").out == f"{2 * sum(sums(members).values())}\n"


def test_ranks_agree_on_the_number_of_bands():
    for bands in (2, 6):
        tifffile.imwrite(
            f"{bands}.tif",
            noise(9, 9, bands),
            photometric="minisblack",
            planarconfig=1,
            extrasamples=[0] * (bands - 1),
        )
    line = ["hist", "2.tif", "6.tif", "--channels"]
    assert across(3, *line).data == run(*line).data


def test_a_chart_has_no_colour(data):
    line = ["hist", "in/0.png", "--channels", "--chart"]
    assert across(2, *line, env={"TERM": "xterm"}).data == run(*line).data


def test_ranks_that_see_other_sizes_give_no_total():
    write("a.u8", b"\1" * 1000)
    write("stale/a.u8", b"\1" * 1200)
    second = [":", "-n", "1", "-wdir", Path("stale").resolve(), MPI_PROGRAM, "sum", "a.u8"]
    result = across(1, "sum", "a.u8", *second, code=1)
    assert result.data == b"" and "changed size" in our_lines(result)[0]


def test_the_device_of_rank_0_reaches_the_others(data):
    second = [":", "-n", "1", "env", "-u", "GRAYHOUND_DEVICE", MPI_PROGRAM, "sum", "in", "-v"]
    assert across(1, "sum", "in", "-v", *second).err.count("as asked") == 2


def test_gray_info_and_standard_input(data):
    alone = run("gray", "in", "-o", "out", "--json", "--hist", "out/all.csv")
    Path("out").rename("alone")
    assert (
        across(3, "gray", "in", "-o", "out", "--json", "--hist", "out/all.csv").data == alone.data
    )
    assert tree("out") == tree("alone")
    assert across(2, "info", "in").data == run("info", "in").data
    assert (
        across(3, "sum", "-", "--fortran", stdin=records(np.ones(9, "f4").tobytes())).out == "9\n"
    )
    assert (
        across(2, "sum", "--files-from", "-", stdin=b"in/wide.u64\n").out == f"{10 * (2**64 - 1)}\n"
    )
    assert across(3, "--version").data == run("--version").data


def test_a_bad_file_on_any_rank_adds_nothing(data):
    write("ragged.raw", b"\1" * 3_000_001)
    write("in/3.png", b"broken")
    for line in ("sum ragged.raw in/wide.u64", "hist in"):
        result, alone = across(3, *line.split(), code=1), run(*line.split(), code=1)
        assert result.data == alone.data != b""
        assert our_lines(result)[0] == our_lines(alone)[0]


def test_a_file_that_fails_in_one_range_fails_whole():
    write("big.u8", b"\1" * 900_000)
    write("small.u8", b"\5")
    faulty = [
        "env",
        *(f"{name}={value}" for name, value in fault("read-error", offset=800_000).items()),
    ]
    result = run("sum", "big.u8", "small.u8", program=[*mpirun(3), *faulty, MPI_PROGRAM], code=1)
    assert (result.out, our_lines(result)) == (
        "5\n",
        ["grayhound: big.u8: cannot read: Input/output error"],
    )


def test_wrong_usage_and_collisions_are_told_once(data):
    for line in ("sum in --bogus", "gray in/0.png in/0.png in/1.png -o out/"):
        assert len(our_lines(across(3, *line.split(), code=2))) == 1
    assert not Path("out").exists()


def test_a_failed_rank_ends_the_job_with_no_total(data):
    second = [
        ":",
        "-n",
        "1",
        "env",
        "CUDA_VISIBLE_DEVICES=",
        "GRAYHOUND_DEVICE=gpu",
        MPI_PROGRAM,
        "sum",
        "in",
    ]
    result = across(1, "sum", "in", *second, code=3)
    assert result.data == b"" and "GPU" in our_lines(result)[0]


def test_slurm_tasks_that_mpi_does_not_join_stop_with_the_remedy():
    line = ["sum", write("a.u8", b"\1\2")]
    alone = {"OMPI_MCA_btl": "self", "OMPI_MCA_pml": "ob1", "OMPI_MCA_ess_singleton_isolated": 1}
    result = run(*line, program=[MPI_PROGRAM], env={**alone, "SLURM_STEP_NUM_TASKS": 4}, code=2)
    assert "srun --mpi=pmix" in result.err and result.out == ""
    assert run(*line, program=[MPI_PROGRAM], env={**alone, "SLURM_STEP_NUM_TASKS": 1}).out == "3\n"
    assert across(1, *line, env={"SLURM_STEP_NUM_TASKS": 4}).out == "3\n"


def test_ranks_read_archives_inside_archives():
    parts = {f"{i}.tgz": arrays(4, seed=i) for i in range(6)}
    files = {name: gzip.compress(tar_of(part)) for name, part in parts.items()}
    write("a.zip", archive_of("deflated.zip", files))
    total = sum(sum(sums(part).values()) for part in parts.values())
    assert across(2, "sum", "a.zip").out == f"{total}\n"
    # A list that takes turns makes the plan gather the members.
    paths = [f"a.zip/{i}.tgz/{i}-{turn}.npy" for turn in range(4) for i in range(6)]
    assert across(2, "sum", *paths).out == f"{total}\n"


def test_ranks_share_a_zarr_array():
    values = np.arange(600_000).reshape(6, -1)
    zarr.create_array("a.zarr", name="x", data=values, chunks=(1, 50_000), shards=(2, 100_000))
    write("a.zip", archive_of("zip", tree("a.zarr")))
    for source in ("a.zarr/x", "a.zip"):
        assert across(3, "sum", source).out == f"{values.sum()}\n"
