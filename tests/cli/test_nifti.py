"""NIfTI 1 and 2, against what nibabel reads back."""

import math
import struct
from pathlib import Path

import nibabel
import numpy as np
import pytest

from archive_maker import archive_of
from makers import write
from program import refused, run, tree

RANDOM = np.random.default_rng(0)
VERSIONS = [nibabel.Nifti1Image, nibabel.Nifti2Image]


def save(name, values, dtype, kind=nibabel.Nifti1Image, endian="<"):
    """nibabel chooses a slope and an intercept where the type cannot hold the values."""
    image = kind(values, np.eye(4), kind.header_class(endianness=endian), dtype=dtype)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a note"))
    image.to_filename(name)
    return name


def assert_read_as_by_nibabel(*names):
    rows = run("stats", *names, "--per-file", "--json").lines
    headers = run("info", *names, "--json").lines
    for name, row, header in zip(names, rows, headers, strict=True):
        values = nibabel.load(name).get_fdata()
        assert header["shape"] == list(values.shape), name
        found = [row[key] for key in ("count", "min", "max", "sum")]
        assert found == [values.size, values.min(), values.max(), math.fsum(values.flat)], name


@pytest.mark.parametrize("kind", VERSIONS)
@pytest.mark.parametrize("endian", "<>")
def test_every_type(kind, endian):
    values = RANDOM.integers(-99, 99, (5, 6, 7, 2))
    names = [
        save(f"{dtype}.nii", values.astype(dtype) % 101, dtype, kind, endian)
        for dtype in ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")
    ]
    scaled = save("scaled.nii.gz", RANDOM.normal(500, 9, (30, 40, 50)), "i2", kind, endian)
    assert_read_as_by_nibabel(*names, scaled)
    proxy, header = nibabel.load(scaled).dataobj, run("info", scaled, "--json").lines[0]
    assert (header["scale"], header["offset"]) == (proxy.slope, proxy.inter)
    assert (header["format"], header["dimensions"]) == ("NIfTI", ["x", "y", "z"])


def test_the_first_axis_is_nibabels():
    values = RANDOM.integers(0, 99, (3, 4, 5))
    rows = run("sum", save("a.nii", values, "i2"), "--per-page", "--json").lines
    assert [row["sum"] for row in rows] == values.sum((1, 2)).tolist()
    assert run("sum", "a.nii", "--dtype", "i16", "--offset", 368).out == f"{values.sum()}\n"
    refused("sum", "a.nii", "--dtype", "f32", saying="contradicts the NIfTI header")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_axes_by_name(name):
    values = RANDOM.integers(0, 99, (3, 4, 5, 6))
    run("sum", save(name, values, "i2"), "--axis", "t", "--slice", "z=1:4", "-o", "sums.npy")
    assert np.load("sums.npy").tolist() == values[:, :, 1:4].sum(3).tolist()


@pytest.mark.parametrize("kind", [nibabel.Nifti1Pair, nibabel.Nifti2Pair])
def test_pairs(kind):
    values = RANDOM.normal(size=(4, 5, 6))
    assert_read_as_by_nibabel(
        save("a.img", values, "i2", kind), save("b.img.gz", values, "f4", kind, ">")
    )
    refused("sum", "a.hdr", saying="name its .img file")


@pytest.mark.filterwarnings("ignore:Using large vector")
def test_freesurfer_vectors():
    names = [save(f"{n}.nii", RANDOM.integers(0, 99, (n, 1, 1)), "u1") for n in (40_000, 163_842)]
    assert_read_as_by_nibabel(*names)


def test_a_folder():
    Path("scans").mkdir()
    save("scans/a.nii", np.ones((2, 3, 4)), "f4")
    save("scans/b.nii.gz", np.ones((2, 3, 3)), "u1")
    assert run("sum", "scans").out == "42\n"
    assert run("sum", write("scans.tar", archive_of("tar", tree("scans")))).out == "42\n"


def test_what_is_not_read():
    for dtype, word in (("c8", "complex"), (np.dtype([(c, "u1") for c in "RGB"]), "RGB")):
        refused("sum", save("a.nii", np.zeros((2, 2, 2), dtype), dtype), saying=word)
    data = Path(save("a.nii", np.ones((4, 5, 6)), "f4")).read_bytes()
    for size in (350, 360, len(data) - 1):
        refused("sum", write("cut.nii", data[:size]), saying="truncated")
    refused("sum", write("cut.nii", data[:100]), saying="not a valid NIfTI")
    for at, field, name in (
        (40, struct.pack("<h", 8), "dim"),
        (42, struct.pack("<h", -4), "dim"),
        (108, struct.pack("<f", math.nan), "vox_offset"),
        (112, struct.pack("<ff", 2, math.inf), "scl_inter"),
    ):
        write("bad.nii", data[:at] + field + data[at + len(field) :])
        refused("sum", "bad.nii", saying=f"invalid {name}")


def test_gray_takes_planes_by_name_and_no_axis_for_colours():
    values = np.arange(144, dtype="u1").reshape(6, 8, 3)
    nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), "a.nii")
    for options, expected in [("x=2", values[2]), ("z=1,x=1:3", values[1:3, :, 1]), (":", values)]:
        run("gray", "a.nii", "--slice", options, "-o", "b.npy")
        np.testing.assert_array_equal(np.load("b.npy"), expected)
