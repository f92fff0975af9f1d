"""The codec modules work in memory: they leave no copy, and miss no failed write."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from makers import compressed_dicom, noise, one_of_each_by_module, save, write
from program import PROGRAM, assert_same, gray, needs_modules, not_under_tsan, refused, run

pytestmark = needs_modules


@pytest.mark.parametrize("kind", ["exr", "jp2"])
def test_a_failed_last_write_is_an_error_with_its_cause(kind):
    run("gray", save("a.png", noise(70, 96)), "-o", whole := f"whole.{kind}")
    for missing in (1, 40, 3000):
        limits = {"FSIZE": os.path.getsize(whole) - missing}
        refused("gray", "a.png", "-o", f"cut.{kind}", limits=limits, saying="File too large")
        refused("gray", whole, "--in-place", "--strip", limits=limits, saying="File too large")


@not_under_tsan("it makes a temporary file of its own")
def test_no_file_is_made_in_a_temporary_folder():
    pixels = noise(40, 40, 1, np.uint16)
    files = {**one_of_each_by_module(), "packed.dcm": compressed_dicom(pixels, "--rle")}
    names = [write(name, data) for name, data in files.items()]
    os.mkdir("temporary")
    # Making or removing a file in the folder would change its time.
    os.utime("temporary", (0, 0))
    env = dict.fromkeys(["TMPDIR", "OPENCV_TEMP_PATH"], os.path.abspath("temporary"))
    for name in names:
        for kind in ("exr", "jp2"):
            run("gray", name, "-o", f"out.{kind}", env=env)
    assert os.stat("temporary").st_mtime == 0
    assert_same(gray("packed.dcm", env={"OPENCV_TEMP_PATH": "/no/such/folder"}), pixels)


def test_a_cut_exr_is_called_truncated():
    name = write("a.exr", one_of_each_by_module()["a.exr"][:-9])
    refused("gray", name, "-o", "b.tif", saying="truncated")


@pytest.mark.parametrize("order", ["lsb2msb", "msb2lsb"])
def test_jbig_goes_through_its_module(order):
    page = noise(70, 93, 1) > 127
    Image.fromarray(page).save("plain.tif")
    subprocess.run(
        ["tiffcp", "-c", "jbig", "-r", "70", "-f", order, "plain.tif", "a.tif"], check=True
    )
    assert_same(gray("a.tif"), page.astype(np.uint8) * 255)
    with open("a.tif", "rb") as file:
        data = file.read()
    refused("hist", write("tall.tif", data[:16] + b"\xfe" + data[17:]), saying="another size")
    alone = [shutil.copy(PROGRAM, "alone")]
    refused("hist", "a.tif", program=[os.path.abspath(alone[0])], saying="libjbig")
