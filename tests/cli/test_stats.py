"""stats, against exact rational arithmetic and NumPy."""

import csv
import io
import math
from fractions import Fraction

import numpy as np
import pytest
import tifffile

from makers import TYPES, encoded, luma, noise, npy, pillow_luma, records, save, write
from program import refused, run

pytestmark = pytest.mark.device
PERCENTS = [0, 1, 33.3, 50, 99.9, 100]
ASK = ("--percentiles", ",".join(map(str, PERCENTS)))


def rounded(fraction):
    try:
        return float(fraction)
    except OverflowError:
        return math.inf if fraction > 0 else -math.inf


def rounded_root(square):
    """The root to 1,200 binary places, with a last bit that says whether more follow."""
    scaled = square * 4**1200
    root = math.isqrt(int(scaled))
    return float(Fraction(2 * root + (root * root != scaled), 2**1201))


def expected(*arrays, percents=PERCENTS):
    every = [value for array in arrays for value in np.ravel(array).tolist()]
    values = sorted(value for value in every if math.isfinite(value))
    nans = sum(map(math.isnan, every))
    figures = {"count": len(values), "nan": nans, "inf": len(every) - len(values) - nans}
    names = [f"p{percent}" for percent in percents]
    if not values:
        return {**figures, **dict.fromkeys(["min", "max", "mean", "std", *names]), "sum": 0}
    total = sum(map(Fraction, values))
    mean = total / len(values)
    variance = sum(Fraction(value) ** 2 for value in values) / len(values) - mean**2
    floats = any(np.asarray(array).dtype.kind == "f" for array in arrays)
    with np.errstate(all="ignore"):
        doubles = np.array(values, float)
        found = np.percentile(doubles, percents)
        # NumPy overflows between huge neighbours of either sign.
        found = np.where(np.isfinite(found), found, 2 * np.percentile(doubles / 2, percents))
    return {
        **figures,
        "min": float(values[0]) if floats else values[0],
        "max": float(values[-1]) if floats else values[-1],
        "sum": rounded(total) if floats else total,
        "mean": float(mean),
        "std": rounded_root(variance),
        **dict(zip(names, found.tolist(), strict=True)),
    }


def check(row, *arrays, **keys):
    wanted = {**keys, **expected(*arrays)}
    assert row.keys() == wanted.keys()
    for name, value in wanted.items():
        assert (name, float(row[name]) if isinstance(value, float) else row[name]) == (name, value)


def awkward(dtype, random):
    """Any bits, cancelling pairs, a large offset, subnormals, huge values or ties."""
    size = int(random.choice([1, 2, 7, 300, 2049, 5000]))
    bits = random.integers(0, 256, size * 8, np.uint8).view(dtype)[:size]
    kind = random.integers(6)
    if kind == 0:
        return random.choice(bits[:3], size)
    if kind == 1:
        return bits
    if dtype[0] != "f":
        limits = np.iinfo(dtype)
        ends = np.array([limits.min, limits.min + 1, limits.max - 1, limits.max], dtype)
        return random.choice(ends[2:] if kind == 2 else ends, size)
    limits = np.finfo(dtype)
    with np.errstate(all="ignore"):
        return {
            2: np.concatenate([bits, -bits, np.ones(1, dtype)]),
            3: 1000 + random.integers(0, 3, size) * 1000 * float(limits.eps),
            4: random.integers(-5, 6, size) * float(limits.smallest_subnormal),
            5: random.choice([-1, 0.9, 1], size) * float(limits.max),
        }[kind].astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_figure_is_exact(dtype):
    random = np.random.default_rng(TYPES.index(dtype))
    arrays = {f"{i}.npy": awkward(dtype, random) for i in range(24)}
    for name, values in arrays.items():
        write(name, npy(values))
    rows = run("stats", *arrays, "--per-file", "--json", *ASK).lines
    for row, (name, values) in zip(rows, arrays.items(), strict=True):
        check(row, values, file=name)
    check(run("stats", *arrays, "--json", *ASK).lines[0], *arrays.values())


def test_bfloat16():
    bits = np.random.default_rng(0).integers(0, 65536, 5000, np.uint16)
    row = run("stats", write("a.bf16", bits.tobytes()), "--json", *ASK).lines[0]
    check(row, (bits.astype("u4") << 16).view("f4"))


def test_a_large_array_gives_the_same_on_any_threads():
    values = np.random.default_rng(0).normal(300, 10, 3_000_001).astype("f4")
    write("a.npy", npy(values))
    row = run("stats", "a.npy", "--json", *ASK).lines[0]
    assert [row[f"p{p}"] for p in PERCENTS] == np.percentile(values.astype("f8"), PERCENTS).tolist()
    assert row["std"] == pytest.approx(values.std(dtype="f8"), rel=1e-12)
    assert run("stats", "a.npy", "--json", *ASK, "-j", 1, "--device", "cpu").lines == [row]


def test_inputs_of_different_types_are_one_population():
    arrays = [np.arange(9, dtype="u1"), np.array([-3, 70000], "i4"), np.array([0.1, np.nan], "f4")]
    for i, values in enumerate(arrays):
        write(f"in/{i}.npy", npy(values))
    write("in/cut.npy", npy(np.arange(100.0))[:-8])
    result = run("stats", "in", "--json", *ASK, code=1)
    check(result.lines[0], *arrays)
    assert result.err.count("cut.npy") == 1


def test_the_csv():
    write("a.npy", npy(np.array([1, 2, 4, np.nan, -np.inf, -9999, 7], "f4")))
    write("none.npy", npy(np.array([np.nan])))
    options = ["--per-file", "--percentiles", "50,99.9", "--skip-value", -9999, "--skip-value", 7]
    assert run("stats", "a.npy", "none.npy", *options).out == (
        "file,count,nan,inf,min,max,sum,mean,std,p50,p99.9\n"
        "a.npy,3,1,1,1,4,7,2.3333333333333335,1.247219128924647,2,3.9960000000000004\n"
        "none.npy,0,1,0,,,0,,,,\n"
    )


@pytest.mark.parametrize("text", ["101", "-1", "nan", "50,50", "1,,2", "median"])
def test_percentiles_are_checked(text):
    refused("stats", "a.npy", "--percentiles", text, code=2, saying="from 0 to 100")


def test_a_pipe_serves_where_one_reading_does():
    words = noise(50, 50, 1, np.uint16)
    check(run("stats", "-", "--json", *ASK, stdin=npy(words)).lines[0], words)
    floats = npy(words.astype("f4"))
    assert run("stats", "-", "--json", stdin=floats).lines[0]["count"] == 2500
    refused("stats", "-", *ASK, stdin=floats, saying=": --percentiles needs a second reading")
    write("a.npy", floats)
    refused("stats", "a.npy", "-", *ASK, stdin=npy(words), saying=": --percentiles needs")
    assert len(run("stats", "-", "--per-page", "--json", *ASK, stdin=floats).lines) == 50


def test_images_give_their_gray_or_their_channels():
    rgba, gray = noise(30, 40, 4), noise(9, 9, 1).squeeze()
    save("in/a.png", rgba)
    save("in/b.png", gray)
    check(run("stats", "in/a.png", "--json", *ASK).lines[0], luma(rgba[..., :3]))
    rows = run("stats", "in", "--channels", "--json", *ASK).lines
    for i, name in enumerate("rgb"):
        check(rows[i], rgba[..., i], gray, channel=name)
    check(rows[3], rgba[..., 3], channel="a")
    assert run("sum", "in/a.png").out == f"{luma(rgba[..., :3]).sum()}\n"


def test_jpegs_give_the_same_on_every_device():
    names = [write(f"in/{i}.jpg", encoded(noise(40 + i, 50, seed=i), "JPEG")) for i in range(3)]
    grays = [pillow_luma(name) for name in names]
    check(run("stats", "in", "--json", *ASK).lines[0], *grays)
    assert run("sum", *names).out == f"{sum(int(gray.sum()) for gray in grays)}\n"
    write("in/b.tif", encoded(noise(9, 9, 1, np.uint16).squeeze(), "TIFF"))
    for options in (
        ["--channels", "--depth", "16"],
        ["--depth", "32"],
        ["--per-page", "--channels"],
    ):
        line = ["stats", "in", *ASK, *options]
        assert run(*line).out == run(*line, "--device", "cpu").out


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_every_band_and_page_of_a_tiff(dtype):
    cube = np.random.default_rng(0).normal(0, 900, (3, 11, 13, 6)).astype(dtype)
    cube[1, 2:5, :, 3] = -9999
    tifffile.imwrite("a.tif", cube, photometric="minisblack", planarconfig=1, extrasamples=[0] * 5)
    line = ["stats", "a.tif", "--channels", "--json", "--skip-value", -9999, *ASK]
    for band, row in zip(range(6), run(*line).lines, strict=True):
        check(row, cube[..., band][cube[..., band] != -9999], channel=f"c{band}")
    rows = run(*line, "--per-page").lines
    for (page, band), row in zip(np.ndindex(3, 6), rows, strict=True):
        plane = cube[page, ..., band]
        check(row, plane[plane != -9999], page=page, channel=f"c{band}")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(5,), (700, 3), (4, 5, 6)])
def test_each_index_of_the_first_axis(shape, order):
    values = np.random.default_rng(0).normal(size=shape).astype(">f4", order)
    values[1] = np.nan
    rows = run("stats", write("a.npy", npy(values)), "--per-page", "--json", *ASK).lines
    for page, row in zip(range(len(values)), rows, strict=True):
        check(row, values[page], page=page)


@pytest.mark.parametrize("order", "CF")
def test_pages_larger_than_a_chunk(order):
    values = np.random.default_rng(0).normal(size=(3, 400_001)).copy(order)
    values[1] = np.inf
    write("a.npy", npy(values))
    rows = run("stats", "a.npy", "--per-page", "--json", "--percentiles", 50).lines
    assert [row["p50"] for row in rows] == [np.median(values[0]), None, np.median(values[2])]
    assert [row["sum"] for row in rows] == [math.fsum(values[0]), 0, math.fsum(values[2])]


@pytest.mark.parametrize("side", [8, 700])
def test_frames_in_a_pipe_are_pages(side):
    frames = noise(3 * side, side).reshape(3, side, side, 3)
    result = run(
        "sum",
        "-",
        "--size",
        f"{side}x{side}",
        "--dtype",
        "u8",
        "--per-page",
        stdin=frames.tobytes(),
    )
    rows = [f"{i},{side * side},{luma(frame).sum()}" for i, frame in enumerate(frames)]
    assert result.out.splitlines() == ["page,count,sum", *rows]


def test_the_pages_of_several_files_are_named():
    write("a.npy", npy(np.arange(4).reshape(2, 2)))
    write("b.npy", npy(np.ones((1, 3), "u1")))
    assert run("sum", "a.npy", "b.npy", "--per-page", "--skip-value", 2, "--skip-value", 0).out == (
        "file,page,count,sum\na.npy,0,1,1\na.npy,1,1,3\nb.npy,0,3,3\n"
    )


def test_records_are_read_again():
    values = np.random.default_rng(0).normal(size=999)
    write("a.f64", records(values[:500].tobytes(), values[500:].tobytes()))
    check(run("stats", "a.f64", "--fortran", "--json", *ASK).lines[0], values)


@pytest.mark.parametrize("command", ["hist", "sum", "stats"])
def test_require_finite_names_each_input(command):
    for name, value in {"good": 1e30, "nan": np.nan, "inf": -np.inf}.items():
        write(f"{name}.npy", npy(np.array([0.5, value], "f4")))
    inputs = ["good.npy", "nan.npy", "inf.npy"]
    result = run(command, *inputs, "--require-finite", "-q", code=1)
    assert result.err == (
        "grayhound: nan.npy: not finite: 1 NaN and 0 infinite\n"
        "grayhound: inf.npy: not finite: 0 NaN and 1 infinite\n"
    )
    assert result.out == run(command, *inputs).out
    run(command, "good.npy", "inf.npy", "--require-finite", "--skip-value", "-inf")


def test_an_assumed_type_is_said():
    assert "taken to be f32" in run("stats", write("a.bin", bytes(8))).err
    assert run("stats", "a.bin", "--dtype", "f32").err == ""
    assert (
        next(csv.DictReader(io.StringIO(run("stats", write("a.u16", bytes(8))).out)))["count"]
        == "4"
    )
