"""The examples in the manual and in --help run as they are written."""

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

from makers import noise, npy, records, save, write
from program import PROGRAM, ROOT, environment, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# What builds or needs a launcher is run by CI itself, and by test_cluster.py.
EXAMPLES = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, block in enumerate(re.findall(r"```sh\n(.*?)```", page.read_text(), re.S))
    if not re.search(r"\./dev|cmake|mpirun|srun", block)
]


@pytest.fixture
def shell():
    """Runs a script among the files that the examples name."""
    shutil.copytree(ROOT / "samples", "samples")
    for name in ("photo.jpg", "photos/a.jpg", "photos/b.jpg", "stack.tif", "scans/a.tif"):
        save(name, noise(200, 200))
    for name in ("field.npy", "runs/a.npy"):
        write(name, npy(np.arange(9.0)))
    write("dump.bin", records(bytes(16), order=">"))
    safetensors.numpy.save_file({"a.weight": np.ones(4, "f4")}, "model.safetensors")
    with netCDF4.Dataset("run.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("time", 2)
        file.createVariable("T", "f4", "time")[:] = [280, 290]
    write("emb.npy", npy(np.ones((5, 3))))
    shutil.copytree("photos", "darks")
    save("stacks/a.tif", noise(9, 9, 1, "u2") // 16)
    Path("frames").mkdir()
    fits.writeto("frames/m31.fits", noise(9, 9, 1, "f4") * 900)
    Path("cmip").mkdir()
    for year in range(2):
        with netCDF4.Dataset(f"cmip/{year}.nc", "w") as file:
            for name in ("time", "lat", "lon"):
                file.createDimension(name, 2)
            file.createVariable("tas", "f4", tuple(file.dimensions))[:] = 280 + year
    Path("shards").mkdir()
    shutil.make_archive("shards/0000", "tar", "photos")
    path = [PROGRAM.parent, Path(sys.executable).parent, os.environ["PATH"]]
    variables = environment(
        PATH=":".join(map(str, path)), SLURM_ARRAY_TASK_ID=1, SLURM_ARRAY_TASK_COUNT=2
    )

    def run_script(script):
        command = ["bash", "-euo", "pipefail", "-c", script]
        done = subprocess.run(command, env=variables, input=b"", capture_output=True, timeout=120)
        assert done.returncode == 0, done.stderr.decode()

    return run_script


@pytest.mark.parametrize("script", EXAMPLES)
def test_an_example_of_the_manual(shell, script):
    for tool in ("ffmpeg", "jq", "parallel"):
        if f"{tool} " in script and not shutil.which(tool):
            pytest.skip(f"there is no {tool}")
    if "pandas" in script:
        pytest.importorskip("pandas")
    shell(script.replace("--device gpu", ""))


@pytest.mark.parametrize("command", ["gray", "hist", "sum", "stats", "info", "devices"])
def test_the_examples_of_the_help(shell, command):
    examples = re.findall(r"^  (grayhound .*)", run(command, "--help").out, re.M)
    assert examples
    shell("\n".join(examples))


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
