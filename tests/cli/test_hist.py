"""hist against NumPy, and its reports."""

import csv
import io
import os
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from PIL import Image

from makers import counts, luma, noise, npy, png, save, write
from program import assert_same, not_sanitized, refused, run, table


@pytest.mark.device
def test_images_count_their_gray_and_arrays_their_elements():
    rgba, data = noise(700, 900, 4), noise(3000, 1001)
    names = [save("a.png", rgba), write("b.raw", data.tobytes()), write("c.npy", npy(data[:9]))]
    assert_same(table(*names), counts(luma(rgba)) + counts(data) + counts(data[:9]))
    assert_same(table("b.raw", "--size", "1001x3000"), counts(luma(data)))


def test_the_form_of_the_csv():
    assert run("hist", "-", stdin=b"\xff" * 4).out == (
        "bin,count\n" + "".join(f"{i},{4 if i == 255 else 0}\n" for i in range(256))
    )
    assert not table(write("empty.bin", b"")).any()
    refused("hist", write("empty.png", b""), saying="empty.png: the file is empty")


@pytest.mark.device
@not_sanitized
def test_counts_pass_two_to_the_32():
    os.truncate(write("zeros.u8", b""), 2**32 + 1)
    assert table("zeros.u8")[0] == 4294967297


@pytest.mark.device
def test_bins_and_ranges():
    words = noise(300, 400, 1, np.uint16)
    assert_same(table(write("a.png", png(words))), counts(words >> 8))
    values = np.append(np.random.default_rng(1).normal(size=10**6), [np.nan, -2, 2]).astype("f4")
    result = run("hist", write("a.npy", npy(values)), "--bins", 64, "--range", "-2:2", "--json")
    (line,) = result.lines
    assert line["counts"] == np.histogram(values.astype(float), 64, (-2, 2))[0].tolist()
    assert (line["below"], line["above"], line["nan"]) == (
        (values < -2).sum(),
        (values > 2).sum(),
        1,
    )
    assert f"{line['below']} below the range" in result.err


@pytest.mark.device
def test_channels():
    rgba, gray = noise(30, 40, 4), noise(20, 10, 1)
    save("gray.png", gray)
    save("rgba.png", rgba)
    own = np.stack([counts(rgba[..., i]) for i in range(4)], 1)
    opaque = np.stack([counts(gray)] * 3 + [counts(np.full_like(gray, 255))], 1)
    assert_same(table("gray.png", "--channels"), opaque[:, :3])
    assert_same(table("gray.png", "rgba.png", "--channels"), own + opaque)
    swapped = table("-", "--channels", "--size", "40x30", "--pixel", "bgra", stdin=rgba.tobytes())
    assert_same(swapped, own[:, [2, 1, 0, 3]])
    rows = run("hist", "gray.png", "rgba.png", "--channels", "--per-file").out.splitlines()
    assert rows[0] == "file,bin,r,g,b,a" and {row.count(",") for row in rows} == {5}


def test_statistics():
    values = np.array([3, 3, 10, 200, 41, 7], np.uint8)
    (line,) = run("hist", "-", "--json", stdin=values.tobytes()).lines
    assert [line[key] for key in ("total", "min", "max", "mean", "median")] == [6, 3, 200, 44, 8.5]
    assert line["stddev"] == pytest.approx(values.std(), 1e-14)
    assert run("hist", "-", "--json").lines[0]["mean"] is None


def test_awkward_names_stay_text():
    names = ['a,"b"\n.u8', "=1+1.u8", os.fsdecode(b"\xff\x1b.u8")]
    for name in names:
        write(name, b"\0")
    rows = list(csv.reader(io.StringIO(run("hist", *names, "--per-file", "--bins", 1).out)))
    assert [row[0] for row in rows] == ["file", names[0], "./=1+1.u8", "\\xff\\x1b.u8"]
    assert [line["file"] for line in run("hist", *names, "--per-file", "--json").lines] == [
        *names[:2],
        "\\xff\x1b.u8",
    ]
    refused("hist", "\x1b[2J\n.u8", saying="\\x1b[2J\\n.u8")


def test_plots():
    save("<a&b>.png", noise(50, 50) // 2)
    run("hist", "<a&b>.png", "--channels", "--plot", "a.svg", "--log")
    svg = ElementTree.parse("a.svg")
    texts = {text.text for text in svg.iterfind(".//{*}text")}
    assert {"Histogram of <a&b>.png", "Level", "Pixels (log scale)", "Red", "Blue"} <= texts
    assert len({path.get("stroke") for path in svg.iterfind(".//{*}path")}) == 3
    run("hist", "<a&b>.png", "--plot", "plot.png")
    just_above_axis = np.asarray(Image.open("plot.png").convert("L"))[770]
    assert just_above_axis[400:600].max() < 200 and just_above_axis[900:1500].min() == 255


def test_chart():
    lines = run(
        "hist", "-", "--bins", 2, "--chart", stdin=b"\0" * 10 + b"\xff" * 5
    ).out.splitlines()
    assert [line.split()[:2] for line in lines] == [["0-127", "10"], ["128-255", "5"]]
    assert lines[0].count("█") == 2 * lines[1].count("█") > 60
