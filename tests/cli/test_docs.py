"""The examples in the manual and in --help run as they are written, and print what they show.

A `console` block is a transcript. In it, "$ " begins a command and "> " continues one. The other
lines are its output: those that begin with "grayhound: " are notes, and a last "..." stands for
further rows. An `sh` block shows no output, and so must print none.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import safetensors.numpy
from astropy.io import fits
from PIL import Image

import dicom_maker
from heif_maker import encode
from makers import exr, noise, npy, records, save, tifffile_bytes, write
from program import PROGRAM, ROOT, environment, needs_modules, run
from test_tones import parametric, rgb_profile

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These values are worked out from the files that make_inputs() writes.
PRINTED_BY_HELP = {
    "hist photo.jpg": ["bin,count", *(f"{level},{40000 * (level == 76)}" for level in range(256))],
    "sum field.npy": ["36"],
    "sum dump.bin --dtype f64 --endian big --fortran": ["3.75"],
    "sum runs/ --skip-value -9999 --per-file": ["file,count,sum", "runs/a.npy,2,7"],
    "stats field.npy --percentiles 1,50,99": [
        "count,nan,inf,min,max,sum,mean,std,p1,p50,p99",
        f"9,0,0,0,8,36,4,{np.std(range(9))},0.08,4,7.92",
    ],
    "stats photos/ --channels": [
        "channel,count,nan,inf,min,max,sum,mean,std",
        "r,80000,0,0,0,254,10160000,127,127",
        "g,80000,0,0,0,0,0,0,0",
        "b,80000,0,0,0,254,10160000,127,127",
    ],
}


def blocks(language):
    # What builds or needs a launcher is run by CI itself, and by test_cluster.py.
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(
            re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S)
        )
        if not re.search(r"\./dev|cmake|mpirun|srun", block)
    ]


def make_pictures():
    # JPEG keeps these two colours exactly. The comment brings the files past find's -size +10k.
    red, blue = (Image.new("RGB", (200, 200), colour) for colour in ((254, 0, 0), (0, 0, 254)))
    for name, picture in (("photo.jpg", red), ("photos/a.jpg", red), ("photos/b.jpg", blue)):
        save(name, picture, comment=b"x" * 12_000)
    shutil.copytree("photos", "darks")
    Path("shards").mkdir()
    shutil.make_archive("shards/0000", "tar", "photos")
    for name in ("stack.tif", "scans/a.tif"):
        save(name, noise(200, 200))
    save("stacks/a.tif", noise(9, 9, 1, "u2") // 16)
    save("loop.gif", red, save_all=True, append_images=[blue])
    classes = Image.fromarray(np.repeat(np.uint8([0, 1, 2]), [70, 20, 10]).reshape(10, 10))
    classes.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    save("masks/a.png", classes)
    nodata = (42113, "s", 0, "-9999")
    write("dem.tif", tifffile_bytes(np.int16([[-9999, 312], [845, 1907]]), extratags=[nodata]))
    for name in ("prophoto.tif", "wide.jpg"):
        save(name, red, icc_profile=rgb_profile(parametric(0, 1.8)))
    write("render.exr", exr(Y=noise(4, 4, 1, "f4")))


def make_arrays():
    write("field.npy", npy(np.arange(9.0)))
    write("runs/a.npy", npy(np.array([3.0, -9999, 4])))
    write("dump.bin", records(np.array([1.5, 2.25], ">f8").tobytes(), order=">"))
    tensors = {"fc.weight": np.float32([-0.5, 0.25, 0.75]), "fc.bias": np.float32([9])}
    safetensors.numpy.save_file(tensors, "model.safetensors")
    Path("frames").mkdir()
    fits.writeto("frames/m31.fits", noise(9, 9, 1, "f4") * 900)
    Path("cmip").mkdir()
    for year in range(2):
        with netCDF4.Dataset(f"cmip/{year}.nc", "w") as file:
            for name in ("time", "lat", "lon"):
                file.createDimension(name, 2)
            file.createVariable("tas", "f4", tuple(file.dimensions))[:] = 280 + year
    frames = np.uint16([[[0, 1024], [1064, 2424]]] * 2)
    scan = dicom_maker.saved(dicom_maker.image(frames, RescaleSlope=1, RescaleIntercept=-1024))
    for name in ("ct.dcm", "cine.dcm", "study/1.dcm"):
        write(name, scan)


def make_inputs():
    """Writes the files that the examples name."""
    shutil.copytree(ROOT / "samples", "samples")
    make_pictures()
    make_arrays()


def shell(script):
    """Gives the lines of standard output and of standard error."""
    for tool in ("ffmpeg", "jq", "parallel"):
        if f"{tool} " in script and not shutil.which(tool):
            pytest.skip(f"there is no {tool}")
    if "pandas" in script:
        pytest.importorskip("pandas")
    if "hdr.avif" in script:
        encode("hdr.avif", noise(8, 8), "--cicp", "9/16/9")
    path = [PROGRAM.parent, Path(sys.executable).parent, os.environ["PATH"]]
    variables = environment(
        PATH=":".join(map(str, path)), SLURM_ARRAY_TASK_ID=1, SLURM_ARRAY_TASK_COUNT=2
    )
    command = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(
        command, env=variables, input="", capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    for output in re.findall(r" (?:-o|--plot) (\w[\w./-]*)", script):
        assert os.listdir(output) if os.path.isdir(output) else os.path.getsize(output)
    return done.stdout.splitlines(), done.stderr.splitlines()


def steps_of(transcript):
    """Gives each command with the lines that follow it."""
    for step in re.split(r"^\$ ", transcript, flags=re.M)[1:]:
        first, *rest = step.splitlines()
        command = "\n".join([first, *(line[2:] for line in rest if line.startswith("> "))])
        yield command, [line for line in rest if not line.startswith("> ")]


@needs_modules
@pytest.mark.parametrize("transcript", blocks("console"))
def test_a_transcript_shows_what_is_printed(transcript):
    make_inputs()
    assert transcript.startswith("$ ")
    for command, shown in steps_of(transcript):
        printed, noted = shell(command)
        notes = [line for line in shown if line.startswith("grayhound: ")]
        results = [line for line in shown if line not in notes]
        if results[-1:] == ["..."]:
            printed[len(results) - 1 :] = ["..."] if len(printed) >= len(results) else []
        assert printed == results, command
        assert set(notes) <= set(noted), command


@needs_modules
@pytest.mark.parametrize("script", blocks("sh"))
def test_a_script_only_writes_its_files(script):
    make_inputs()
    assert shell(script)[0] == []


@pytest.mark.parametrize("command", ["gray", "hist", "sum", "stats", "info", "devices"])
def test_the_examples_of_the_help(command):
    make_inputs()
    examples = re.findall(r"^  grayhound (.*)", run(command, "--help").out, re.M)
    assert examples
    assert {line for line in PRINTED_BY_HELP if line.startswith(command)} <= set(examples)
    for example in examples:
        printed = shell(f"grayhound {example}")[0]
        if command == "info":
            assert len(printed) == 1 and '"width":200,"height":200' in printed[0]
        elif command == "devices":
            assert printed[0].startswith("cpu: ")
        elif "--chart" in example:
            assert any("█" in line for line in printed)
        else:
            assert printed == PRINTED_BY_HELP.get(example, []), example


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [
                title.lower().replace("`", "").replace(" ", "-") for title in headings
            ]
