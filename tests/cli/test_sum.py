"""sum and the reading of arrays, against exact rational arithmetic."""

import gzip
import os
import subprocess
from decimal import Decimal
from fractions import Fraction

import h5py
import numpy as np
import pytest
import safetensors.numpy

from makers import TYPES, npy, records, write
from program import PROGRAM, environment, needs_modules, refused, run


def exact(values):
    return sum(map(Fraction, values.ravel().tolist()), Fraction(0))


def any_finite(dtype, size):
    values = np.random.default_rng(size).integers(0, 256, size * 8, np.uint8).view(dtype)[:size]
    return (
        values[np.abs(values) < min(1e300, float(np.finfo(dtype).max))]
        if dtype[0] == "f"
        else values
    )


@pytest.mark.device
def test_every_type_order_and_version_is_exact():
    arrays = {}
    for index, dtype in enumerate(TYPES):
        for order in "<>":
            values = any_finite(dtype, 3001).astype(order + dtype)
            arrays[write(f"{dtype}{ord(order)}.data", npy(values, (index % 3 + 1, 0)))] = values
    lines = run("sum", *arrays, "--per-file", "--json").lines
    for line, values in zip(lines, arrays.values(), strict=True):
        total = exact(values)
        assert Fraction(Decimal(line["exact"])) == total
        assert line["sum"] == (float(total) if values.dtype.kind == "f" else total) or (
            float(line["sum"]) == float(total) and values.dtype.kind == "f"
        )
        assert (line["count"], float(line["mean"])) == (values.size, float(total / values.size))


@pytest.mark.device
def test_sums_that_others_get_wrong():
    np.full(2**25, 0.1, "f4").tofile("tenths.f32")
    np.array([1e30, 1, -1e30], "f4").tofile("cancel.bin")
    write("empty.raw", b"")
    assert run("sum", "tenths.f32", "cancel.bin", "empty.raw", "--per-file").out == (
        "file,count,sum\ntenths.f32,33554432,3355443.25\ncancel.bin,3,1\nempty.raw,0,0\n"
    )
    assert run("sum", "tenths.f32", "--round", "f32").out == "3355443.2\n"


def test_a_pipe_of_odd_pieces():
    data = npy(np.arange(5000, dtype=">f8"))
    with subprocess.Popen(
        [PROGRAM, "sum", "-"], 0, stdin=-1, stdout=-1, env=environment()
    ) as child:
        for at in range(0, len(data), 7):
            os.write(child.stdin.fileno(), data[at : at + 7])
        assert child.communicate()[0] == b"12497500\n"


@pytest.mark.device
def test_non_finite_and_skipped_values():
    write("a.npy", npy(np.array([1.5, np.nan, -9999, 1e20, 2], "f4")))
    write("b.npy", npy(np.array([np.inf, 1])))
    plain = run("sum", "a.npy", "b.npy", "--per-file")
    assert plain.out.splitlines()[1:] == ["a.npy,5,nan", "b.npy,2,inf"]
    assert "a.npy: 1 NaN and 0 infinite" in plain.err and "b.npy: 0 NaN and 1 infinite" in plain.err
    assert run("sum", "a.npy", "--skip-nan", "--skip-value", "1e20", "--json").lines == [
        {"sum": -9995.5, "exact": "-9995.5", "count": 3, "mean": -9995.5 / 3, "nan": 1, "inf": 0}
    ]


def test_fill_values_are_matched_as_stored():
    write("big.npy", npy(np.array([2**63 - 1, 2**63 - 2, -9999], "i8")))
    assert run("sum", "big.npy", "--skip-value", 2**63 - 1).out == f"{2**63 - 2 - 9999}\n"
    assert run("sum", "big.npy", "--skip-value", "-9999.0").out == f"{2**64 - 3}\n"
    write("half.npy", npy(np.array([-9999, 1], "f2")))
    assert run("sum", "half.npy", "--skip-value", "-9999").out == "1\n"
    assert run("sum", write("a.u8", b"\xff\1"), "--skip-value", "-1").out == "256\n"


def test_raw_options():
    values = np.arange(1, 400_001, dtype=">f8")
    write("dump", b"hdr" + values.tobytes() + b"!")
    base = ["sum", "--dtype", "float64", "--endian", "big", "--offset", 3, "--count", 400_000]
    assert (
        run(*base, "dump").out
        == run(*base, "-", stdin=b"hdr" + values.tobytes()).out
        == "80000200000\n"
    )
    assert run("sum", write("a.BF16", b"\x80\x3f\x00\xc0")).out == "-1\n"
    assert run("sum", write("mask.npy", npy(np.array([True, False, True])))).out == "2\n"
    # Pillow's masks hold 255 for true, and NumPy saves them so.
    mask = npy(np.frombuffer(b"\xff\0" * 10**6, bool))
    assert run("sum", write("mask.npy", mask)).out == run("sum", "-", stdin=mask).out == "1000000\n"
    for spelling in (b"'<d'     ", b"'float64'"):
        data = npy(np.array([2.5])).replace(b"'<f8', ", spelling + b",").replace(b"    \n", b" \n")
        assert run("sum", "-", stdin=data).out == "2.5\n"
    assert run("sum", write("scalar.npy", npy(np.array(2.5)))).out == "2.5\n"
    assert run("sum", write("bm.u8", b"BM\1\1")).out == "145\n"


@pytest.mark.parametrize("order", "<>")
def test_fortran_records(order):
    values = np.arange(100_000, dtype=order + "f4")
    endian = ["--endian", "big" if order == ">" else "little"]
    write(
        "a.dat",
        data := records(
            values[:7].tobytes(), b"", values[7:].tobytes(), order=order, longest=30_001
        ),
    )
    assert run("sum", "a.dat", "--fortran", *endian).out == "4999950000\n"
    assert run("sum", "-", "--fortran", *endian, stdin=data).out == "4999950000\n"
    refused("sum", "-", "--fortran", *endian, stdin=data[:-1], saying="record 3 is truncated")
    refused(
        "sum",
        "-",
        "--fortran",
        *endian,
        stdin=records(b"123456", order=order),
        saying="2 bytes left over",
    )
    for marker in "iq":
        write("whole.dat", records(b"", values.tobytes(), order=order, marker=marker))
        refused("sum", "whole.dat", saying=f"use --fortran{' --endian big' * (order == '>')},")
        assert run("sum", "whole.dat", "--fortran", *endian).out == "4999950000\n"


@pytest.mark.parametrize("sizes", [[3], [2, 300_001, 5], [1] * 9000])
def test_fortran_markers_are_never_counted(sizes):
    data = records(*(np.arange(size, dtype="i4").tobytes() for size in sizes))
    write("a.i32", data)
    write("a.i32.gz", gzip.compress(data, 1))
    for line in ("sum a.i32", "hist a.i32", "stats a.i32.gz", "sum - --dtype i32", "hist -"):
        refused(*line.split(), stdin=data, saying="use --fortran")
    assert run("sum", "a.i32", "--fortran").out == f"{sum(n * (n - 1) // 2 for n in sizes)}\n"
    assert run("sum", "a.i32", "--raw").out == f"{np.frombuffer(data, 'i4').sum()}\n"


def test_data_that_only_resembles_records_is_summed():
    labels = np.random.default_rng(0).integers(0, 9, 30_000)
    labels[:3] = labels[-3:] = 4
    for values in (np.full(30_000, 4), np.zeros(30_000), labels, np.r_[4, 1, 4, np.zeros(1000)]):
        data, total = values.astype("i4").tobytes(), f"{int(values.sum())}\n"
        assert run("sum", write("a.i32", data)).out == total
        assert run("sum", "-", "--dtype", "i32", stdin=data).out == total


@needs_modules
def test_a_true_byte_counts_as_one_in_every_container():
    mask = np.frombuffer(bytes([0, 1, 2, 255] * 600), bool).reshape(40, 60)
    np.savez_compressed("a.npz", rows=mask, columns=mask.T)
    safetensors.numpy.save_file({"mask": mask}, "a.safetensors")
    with h5py.File("a.h5", "w") as file:
        file["plain"] = mask
        file.create_dataset("chunked", data=mask, compression="gzip")
    rows = run("stats", "a.npz", "a.safetensors", "a.h5", "--per-file", "--json").lines
    assert [(row["min"], row["max"], row["sum"]) for row in rows] == [(0, 1, 1800)] * 5


@pytest.mark.parametrize(
    ("name", "data", "options", "saying"),
    [
        ("a.f32", bytes(18), [], "a.f32: 2 bytes left over"),
        ("-", bytes(18), [], "standard input: 2 bytes left over"),
        ("-", b"1 2 3\n", [], "this is text"),
        ("a.dat", b"x,y\n1.5,2.5\n", [], "this is text"),
        ("a.bin", gzip.compress(bytes(99)), [], "gzip"),
        ("a.dat", b"\x89HDF\r\n\x1a\n" + bytes(8), [], "HDF5"),
        ("a.parquet", b"PAR1" + bytes(8), [], "as .npy"),
        ("plain", bytes(8), [], "give --dtype"),
        ("a.npy", npy(np.ones(4))[:-1], [], "truncated"),
        ("-", npy(np.ones(4))[:-8], [], "truncated"),
        ("-", npy(np.ones(4)) * 2, [], "160 bytes left over"),
        ("a.npy", npy(np.ones(4)), ["--dtype", "f32"], "contradicts"),
        ("a.npy", npy(np.ones(4, complex)), [], "not a real number"),
        ("a.npy", npy(np.ones(4, "f4,i4")), [], "named fields"),
        ("a.f32", bytes(8), ["--count", 3], "2 of the 3"),
        ("a.f32", bytes(8), ["--offset", 9], "past the end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(name, data, options, saying):
    refused("sum", name if name == "-" else write(name, data), *options, stdin=data, saying=saying)


def test_text_needs_insistence():
    refused("sum", "-", stdin=b"1 2\n", saying="not raw numbers")
    assert run("sum", "-", "--dtype", "u8", stdin=b"1 2\n").out == "141\n"


def test_a_bad_file_adds_nothing():
    write("good.f32", np.ones(3, "f4").tobytes())
    result = run(
        "sum", "good.f32", "-", "gone.f32", code=1, stdin=np.ones(10**6, "f4").tobytes() + b"?"
    )
    assert result.out == "3\n" and result.err.count("\n") == 2
    assert "gone.f32: No such file or directory" in result.err


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_file_that_is_mapped_and_copied_in_turns_counts_each_element_once(jobs):
    values = np.random.default_rng(0).integers(-(2**31), 2**31, (21, 2_000_003), "i4")
    np.save("a.npy", values)
    assert int(run("sum", "a.npy", "-j", jobs).out) == values.sum(dtype="i8")
    rows = run("sum", "a.npy", "--axis", 1, "--json", "-j", jobs).lines
    assert [row["sum"] for row in rows] == values.sum(1, dtype="i8").tolist()
