"""hist in the data's own units: ranges, edges, pages and Otsu's threshold."""

import io
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile

from makers import noise, npy, save, scene, write
from program import assert_same, refused, run, table


@pytest.mark.device
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2", "u8"])
def test_an_automatic_range_spans_all_inputs(dtype):
    values = np.random.default_rng(0).normal(290, 20, (2, 5000)).astype(dtype)
    names = [write(f"{i}.npy", npy(part)) for i, part in enumerate(values)]
    result = run("hist", *names, "--range", "auto", "--bins", 32, "--json")
    counts, edges = np.histogram(values.astype("f8"), 32)
    assert result.lines[0]["counts"] == counts.tolist()
    assert (result.lines[0]["range"], result.err) == ([edges[0], edges[-1]], "")


@pytest.mark.device
@pytest.mark.parametrize(
    ("values", "span", "counts"),
    [
        (np.array([3.0, 3, np.nan, np.inf]), [2.5, 3.5], [0, 2]),
        (np.array([np.nan]), [0, 1], [0, 0]),
        (np.array([-1.7e308, -1, 1.7e308]), [-1.7e308, 1.7e308], [2, 1]),
        (np.array([2**63 - 1, 1], "i8"), [1, 2.0**63], [1, 1]),
    ],
)
def test_automatic_ranges_at_the_extremes(values, span, counts):
    options = ["--range", "auto", "--bins", 2, "--json", "--plot", "a.svg", "--chart"]
    line = run("hist", write("a.npy", npy(values)), *options).lines[0]
    assert ([float(end) for end in line["range"]], line["counts"]) == (span, counts)
    assert "nan" not in Path("a.svg").read_text()


def test_a_pipe_has_no_automatic_range():
    refused("hist", "-", "--range", "auto", stdin=b"abc", saying="needs a second reading")


def edges_and_counts(text):
    rows = np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1)
    return [*rows[:, 1], rows[-1, 2]], rows[:, 3].tolist()


@pytest.mark.device
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i4", "u4", "i8"])
@pytest.mark.parametrize("name", ["a.npy", "a.tif"])
def test_no_value_falls_outside_the_default_range(name, dtype):
    values = (np.random.default_rng(1).random((3, 70, 90)) * 900).astype(dtype)
    # Only the last page shows that the floats do not lie in 0 to 1.
    values[:2] = values[:2] > 450
    if name == "a.npy":
        np.save(name, values)
    else:
        tifffile.imwrite(name, values, photometric="minisblack")
    wanted, edges = np.histogram(values.astype("f8"), 16)
    result = run("hist", name, "--bins", 16)
    assert (edges_and_counts(result.out), result.err) == ((edges.tolist(), wanted.tolist()), "")
    for options in (["--per-file"], ["--per-page"], ["--axis", "1,2"]):
        asked = run("hist", name, *options, "--range", "auto", "--edges")
        assert run("hist", name, *options).out == asked.out


@pytest.mark.parametrize("options", [[], ["--per-file"]])
def test_narrow_integers_and_floats_from_0_to_1_keep_their_range(options):
    unit = npy(np.array([0, 0.25, 1, np.nan, np.inf]))
    result = run("hist", "-", "--bins", 2, "--json", *options, stdin=unit).lines[0]
    assert (result["counts"], result["above"], result["nan"]) == ([2, 1], 1, 1)
    write("small.npy", npy(np.array([3, 200], "u1")))
    write("large.npy", npy(np.array([0.5, 100])))
    assert table("small.npy", "--bins", 2).tolist() == [1, 1]
    both = ["hist", "small.npy", "large.npy", *options]
    assert run(*both).out == run(*both, "--range", "auto", "--edges").out


@pytest.mark.parametrize("options", [[], ["--per-file"], ["--axis", "0"]])
@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_a_range_that_cannot_be_found_is_asked_for(options, dtype):
    data = npy(np.arange(12, dtype=dtype).reshape(3, 4))
    for source, more in (("-", []), (write("a.npy", data), ["--shard", "0/2"])):
        result = run("hist", source, *options, *more, stdin=data, code=1)
        assert "give --range" in result.err and result.out == ""


def test_edges():
    write("a.npy", npy(np.array([0.1, 0.3, 0.4])))
    assert run("hist", "a.npy", "--edges", "--bins", 2, "--range", "0:0.6", "--per-file").out == (
        "file,bin,low,high,count\na.npy,0,0,0.3,1\na.npy,1,0.3,0.6,2\n"
    )
    save("8.png", np.zeros((1, 1), "u1"))
    save("16.png", np.zeros((1, 1), "u2"))
    assert run("hist", "16.png", "--edges").out.splitlines()[2] == "1,256,512,0"
    mixed = run("hist", "8.png", "16.png", "--edges")
    assert mixed.out.splitlines()[1] == "0,,,2" and "different ranges" in mixed.err
    assert run("hist", "8.png", "16.png", "--json").lines[0]["range"] is None


def test_charts_label_the_values():
    write("a.npy", npy(np.array([-5, 0, 5], "i2")))
    write("b.npy", npy(np.array([273.1, 273.3])))

    def labels(*args):
        return [
            row.split("  ")[-2].strip() for row in run("hist", *args, "--chart").out.splitlines()
        ]

    assert labels("a.npy", "--bins", 2) == ["-32768 to -1", "0 to 32767"]
    assert labels("a.npy", "--bins", 2, "--range", "auto") == ["-5 to -1", "0 to 5"]
    assert labels("b.npy", "--bins", 2, "--range", "auto") == ["273.1 to 273.2", "273.2 to 273.3"]


def test_otsus_threshold_is_opencvs():
    cv2.ipp.setUseIPP(False)
    images = [
        scene(60, 80, seed)[..., 0] // step * step for seed in range(9) for step in (1, 7, 90)
    ]
    images.append(np.full((4, 4), 9, "u1"))
    names = [save(f"{i}.png", image) for i, image in enumerate(images)]
    assert [line["otsu"] for line in run("hist", *names, "--per-file", "--json").lines] == [
        cv2.threshold(image, 0, 255, cv2.THRESH_OTSU)[0] for image in images
    ]


@pytest.mark.device
def test_pages():
    stack = noise(50, 20, 1).reshape(5, 10, 20)
    tifffile.imwrite("a.tif", stack, photometric="minisblack")
    counts = np.array([np.bincount(page.ravel(), minlength=256) for page in stack], np.uint64)
    assert_same(table("a.tif"), counts.sum(0))
    assert_same(table("a.tif", "--all-pages"), counts.sum(0))
    assert (run("sum", "a.tif").out, run("sum", "a.tif").err) == (f"{stack.sum()}\n", "")
    for name in ("a.tif", write("a.npy", npy(stack))):
        rows = [f"{page},{level},{count}" for (page, level), count in np.ndenumerate(counts)]
        assert run("hist", name, "--per-page").out.splitlines() == ["page,bin,count", *rows]
