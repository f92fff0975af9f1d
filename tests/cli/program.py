"""Runs the program under test."""

import io
import json
import os
import resource
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GRAYHOUND_TEST_BUILD", ROOT / "build")).resolve()
DEVICE = os.environ.get("GRAYHOUND_TEST_DEVICE", "cpu")
PROGRAM = BUILD / "bin" / ("grayhound-stand-in" if DEVICE == "stand-in" else "grayhound")

needs_modules = pytest.mark.skipif(
    len(list(BUILD.glob("lib/grayhound/*.so"))) < 13, reason="a codec module was not built"
)
not_sanitized = pytest.mark.skipif(
    bool(os.environ.get("GRAYHOUND_TEST_SANITIZE")), reason="a sanitizer needs its own limits"
)


def not_under_tsan(reason):
    sanitizers = os.environ.get("GRAYHOUND_TEST_SANITIZE", "")
    return pytest.mark.skipif("thread" in sanitizers, reason=reason)


@dataclass
class Result:
    code: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def environment(**more):
    return {
        **os.environ,
        "GRAYHOUND_DEVICE": "cpu" if DEVICE == "cpu" else "gpu",
        # A sanitizer's report must not pass for our exit code 1.
        "ASAN_OPTIONS": "exitcode=99:verify_asan_link_order=0:allocator_may_return_null=1",
        "LSAN_OPTIONS": f"suppressions={ROOT}/tests/support/lsan.supp:print_suppressions=0",
        "UBSAN_OPTIONS": "exitcode=99",
        "TSAN_OPTIONS": f"suppressions={ROOT}/tests/support/tsan.supp",
        **{name: str(value) for name, value in more.items()},
    }


def fault(name, **settings):
    """The variables that make the system fail; see tests/support/faults.cpp."""
    named = {f"FAULT_{key.upper()}": value for key, value in settings.items()}
    return {"LD_PRELOAD": BUILD / "lib/faults.so", "FAULT": name, **named}


def run(*args, code=0, stdin=b"", env=None, limits=None, program=(PROGRAM,), **options):
    """Checks the exit code, unless `code` is None."""

    def set_limits():
        for name, value in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))

    done = subprocess.run(
        [*program, *(str(arg) if isinstance(arg, int | float) else arg for arg in args)],
        env=environment(**(env or {})),
        preexec_fn=set_limits if limits else None,
        timeout=120,
        stderr=subprocess.PIPE,
        **{"stdout": subprocess.PIPE, **options},
        **({"input": stdin} if isinstance(stdin, bytes) else {"stdin": stdin}),
    )
    result = Result(done.returncode, done.stdout or b"", done.stderr.decode())
    assert code in (None, result.code), f"exit {result.code}: {result.err}"
    return result


def refused(*args, saying, code=1, **options):
    """The run must fail with one line that has these words, and change no file."""
    before = tree(".")
    result = run(*args, code=code, **options)
    assert result.err.startswith("grayhound: ") and result.err.count("\n") == 1, result.err
    assert saying in result.err
    assert result.data == b""
    assert tree(".") == before
    return result


def info(source, *args):
    return run("info", source, "--json", *args).lines[0]


def gray(source, *args, **options):
    return np.load(
        io.BytesIO(run("gray", source, "-o", "-", "--format", "npy", *args, **options).data)
    )


def table(*args, **options):
    """The columns of hist after the bin's number."""
    rows = np.loadtxt(
        io.StringIO(run("hist", *args, **options).out),
        np.uint64,
        delimiter=",",
        skiprows=1,
        ndmin=2,
    )
    assert rows[:, 0].tolist() == list(range(len(rows)))
    return rows[:, 1] if rows.shape[1] == 2 else rows[:, 1:]


def tree(folder):
    """Every file under a folder, hidden ones too, with its bytes."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def assert_same(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(actual, expected)
