"""Makes tar and zip archives of arrays, and says what should come of them."""

import io
import subprocess
import tarfile
import zipfile
from pathlib import Path

import numpy as np

from makers import npy, write
from program import run


def arrays(count, size=3000, seed=0):
    """By their names. Like most data they compress somewhat, and no two have the same sum."""
    random = np.random.default_rng(seed)
    return {f"{seed}-{i}.npy": random.integers(1, 999, size + i, "i2") for i in range(count)}


def sums(members):
    return {name: int(values.sum()) for name, values in members.items()}


def sums_in(archive, *args, code=0):
    """What the program makes of each member."""
    rows = run("sum", archive, "--per-file", "--json", *args, code=code).lines
    return {row["file"].split("/", 1)[1]: row["sum"] for row in rows}


def tar_of(members, **options):
    """A member is an array, or the name of which it is a hard link."""
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", **options) as archive:
        for name, content in members.items():
            header, data = tarfile.TarInfo(name), b""
            if isinstance(content, str):
                header.type, header.linkname = tarfile.LNKTYPE, content
            else:
                data = npy(content)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return file.getvalue()


def tar_headers(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return archive.getmembers()


def zip_of(members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, values in members.items():
            archive.writestr(zipfile.ZipInfo(name), npy(values), method)
    return file.getvalue()


def packed_by(command, members):
    """The command writes to its standard output, or else to made.zip."""
    for name, values in members.items():
        write(f"packed/{name}", npy(values))
    line = [*command.split(), *members]
    output = subprocess.run(line, cwd="packed", stdout=subprocess.PIPE, check=True).stdout
    if (made := Path("packed/made.zip")).exists():
        output = made.read_bytes()
        made.unlink()
    return output


def zstd(data, *options):
    return subprocess.check_output(["zstd", "-q", *options], input=data)


def flipped(data, at, bit=0):
    return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]


def zeroed(data, at, size=512):
    return data[:at] + bytes(len(data[at : at + size])) + data[at + size :]
