"""Makes tar and zip archives of arrays, and says what should come of them."""

import gzip
import io
import lzma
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


def sums_in(archive, *args, **options):
    """What the program makes of each member."""
    rows = run("sum", archive, "--per-file", "--json", *args, **options).lines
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


def archive_of(kind, files, level=1):
    """`kind` is "tar", "tar.gz", "tar.xz", "zip" or "deflated.zip", and the files are bytes."""
    file = io.BytesIO()
    if kind.endswith("zip"):
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in files.items():
                archive.writestr(zipfile.ZipInfo(name), data, 0 if kind == "zip" else 8, level)
        return file.getvalue()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, data in files.items():
            header = tarfile.TarInfo(name)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))
    if kind == "tar.xz":
        return lzma.compress(file.getvalue(), preset=level)
    return gzip.compress(file.getvalue(), level) if kind == "tar.gz" else file.getvalue()


def unpacked(data):
    """The names and the bytes of the files in a zip or a plain tar."""
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return [(path, archive.read(path)) for path in archive.namelist()]
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        return [(entry.name, archive.extractfile(entry).read()) for entry in archive]


def bytes_read_by_children():
    """Linux adds the count of a child to its parent's."""
    return int(Path("/proc/self/io").read_text().split()[1])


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
