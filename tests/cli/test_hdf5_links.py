"""HDF5's links, virtual data sets and unusual types, against what h5py reads."""

import os
import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5s, h5t

from program import assert_same, needs_modules, refused, run

pytestmark = needs_modules


def save(name, values, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(name, "w") as file:
        file.create_dataset("x", data=values, **options)
    return values


def total(*args, **options):
    return float(run("sum", *args, **options).out)


def assert_reads_as_h5py(name, key):
    """The sums along the first and along the last axis show where each element lies."""
    with h5py.File(name) as file:
        values = file[key][()].astype("f8")
    for axis in (0, values.ndim - 1):
        output = f"{key}-{axis}.npy"
        run("sum", f"{name}/{key}", "--axis", axis, "-o", output)
        assert_same(np.load(output).astype("f8"), values.sum(axis))


def add_virtual(file, name, source, key="x", shape=(4,)):
    layout = h5py.VirtualLayout(shape, "f8")
    layout[:] = h5py.VirtualSource(source, key, shape)
    file.create_virtual_dataset(name, layout)


def test_every_name_works_and_each_array_counts_once():
    with h5py.File("a.h5", "w") as file:
        file["detector/frames"], file["detector/dark/frames"], file["monitor"] = [1], [10], [100]
        file["again"], file["hard/group"] = file["monitor"], file["detector"]
        file["entry/data"] = h5py.SoftLink("/detector/frames")
        file["entry/near"] = h5py.SoftLink("data")
        file["entry/all"] = h5py.SoftLink("/hard")
        file["detector/dark/up"], file["detector/top"] = file["detector"], h5py.SoftLink("/")
        file["detector/other"] = h5py.SoftLink("/monitor")
        file["nowhere"], file["loop"] = h5py.SoftLink("/gone"), h5py.SoftLink("/loop")
    assert total("a.h5", "--select", "*") == 111
    assert len(run("info", "a.h5", "--json").lines) == 3
    for name, expected in {
        "again": 100,
        "monitor": 100,
        "entry/near": 1,
        "hard/group/dark": 10,
        "entry/all/group/other": 100,
        "entry": 111,
    }.items():
        assert total(f"a.h5/{name}") == expected
    assert total("a.h5", "--select", "entry/all/*/frames") == 11
    refused("sum", "a.h5/nowhere", saying="refers to /gone")
    refused("sum", "a.h5/loop", saying="loop")


def test_groups_that_all_link_to_each_other():
    with h5py.File("a.h5", "w") as file:
        for i in range(14):
            file[f"{i}/x"] = [2**i]
            for k in range(14):
                file[f"{i}/to{k}"] = h5py.SoftLink(f"/{k}")
    assert total("a.h5", "--select", "*") == 2**14 - 1
    assert total("a.h5/3/to5/to7/x") == 2**7


@pytest.mark.device
def test_a_master_file_and_its_data_files():
    frames = np.random.default_rng(1).integers(0, 900, (3, 4, 200, 300), "u2")
    save("run/one.h5", frames[0], chunks=(1, 200, 300), compression="lzf", shuffle=True)
    save("run/more/two.h5", frames[1])
    save("run/three.h5", frames[2], compression="gzip")
    with h5py.File("run/more/two.h5", "a") as file:
        file["back"] = h5py.ExternalLink("../master.h5", "/")
    with h5py.File("run/master.h5", "w") as file:
        file["data/1"] = h5py.ExternalLink("one.h5", "/x")
        file["data/2"] = h5py.ExternalLink("more/two.h5", "/")
        file["data/3"] = h5py.ExternalLink("/where/it/was/written/three.h5", "x")
        file["twice"] = h5py.ExternalLink(os.path.abspath("run/one.h5"), "/x")
        file["through"] = h5py.SoftLink("/data/2/x")
    assert total("run/master.h5/data") == total("run/master.h5", "--select", "*") == frames.sum()
    assert total("run/master.h5/through") == frames[1].sum()
    assert total("run/master.h5", "run/one.h5", "run/three.h5", "--select", "*") == frames.sum()
    os.remove("run/three.h5")
    assert "three.h5, which is missing" in run("sum", "run/master.h5/data", code=1).err
    with zipfile.ZipFile("run.zip", "w") as archive:
        archive.write("run/master.h5", "master.h5")
    refused("sum", "run.zip/master.h5/data/1", saying="unpack")


def test_nothing_outside_the_folder_is_read():
    private = os.path.abspath("down-private/x.h5")
    save(private, np.ones(4))
    os.mkdir("down")
    os.symlink(private, "down/file.h5")
    os.symlink("../down-private", "down/folder")
    os.mkfifo("down/pipe.h5")
    outside = ["../down-private/x.h5", private, "file.h5", "folder/x.h5"]
    causes = dict.fromkeys(outside, "outside its folder")
    causes |= {"x.h5": "is missing", "pipe.h5": "no regular file"}
    with h5py.File("down/relay.h5", "w") as file:
        file["x"] = h5py.ExternalLink(private, "/x")
    causes["relay.h5"] = "outside its folder"
    with h5py.File("down/a.h5", "w") as file:
        for i, name in enumerate(causes):
            file[f"link{i}"] = h5py.ExternalLink(name, "/x")
            file[f"soft{i}"] = h5py.SoftLink(f"/link{i}")
            add_virtual(file, f"virtual{i}", name)
        file.create_dataset("raw", (4,), "u1", external=[(private, 0, 4)])
    prefixes = dict.fromkeys(["HDF5_EXT_PREFIX", "HDF5_VDS_PREFIX"], os.path.dirname(private))
    result = run("sum", "down/a.h5", "--per-file", code=1, env=prefixes)
    errors = dict(line.split(": ", 2)[1:] for line in result.err.splitlines() if "a.h5/" in line)
    assert "a.h5" not in result.out and "raw bytes" in errors["down/a.h5/raw"]
    for i, cause in enumerate(causes.values()):
        assert all(cause in errors[f"down/a.h5/{kind}{i}"] for kind in ("link", "soft", "virtual"))


def random_part(random, sizes):
    """Gives slices that take these sizes, and a shape that holds them."""
    starts, steps = random.integers(0, 4, len(sizes)), random.choice([1, 1, 2, 3], len(sizes))
    ends = starts + steps * sizes
    return tuple(map(slice, starts, ends, steps)), tuple(ends + random.integers(0, 3, len(sizes)))


@pytest.mark.device
def test_random_virtual_data_sets():
    random = np.random.default_rng(2)
    shapes = [(6, 40, 60), (2, 3, 40, 60), (240, 60), (6, 1, 2400), (14400,), (60, 40, 6)]
    storage = [{}, {"chunks": True, "compression": "lzf"}, {"chunks": True, "scaleoffset": 0}]
    # The oldest format lists each block of a selection, which libhdf5 1.10 is slow to open.
    with h5py.File("a.h5", "w", libver=("v110", "v110")) as file:
        for case in range(8):
            sizes = shapes[case % 4]
            parts = [random_part(random, sizes) for _ in range(3)]
            shape = tuple(np.max([shape for _, shape in parts], 0))
            layout = h5py.VirtualLayout(shape, ["i4", ">f8", "u1"][case % 3])
            for i, (target, _) in enumerate(parts):
                taken, whole = random_part(random, shapes[random.integers(6)])
                values = random.integers(0, 300, whole).astype(random.choice(["i4", ">u2"]))
                save(
                    f"{case}-{i}.h5", values, **storage[random.integers(3 - (values.itemsize == 2))]
                )
                layout[target] = h5py.VirtualSource(f"{case}-{i}.h5", "x", whole)[taken]
            file.create_virtual_dataset(str(case), layout, fillvalue=7)
    for case in range(8):
        assert_reads_as_h5py("a.h5", str(case))


def test_virtual_stacks_lists_and_nests():
    frames = np.random.default_rng(3).integers(0, 4096, (40, 30, 50), "u2")
    layout = h5py.VirtualLayout(frames.shape, "u2")
    for i, frame in enumerate(frames):
        save(f"run/{i}%.h5", frame, compression="gzip")
        layout[i] = h5py.VirtualSource(f"{i}%%.h5", "x", frame.shape)
    with h5py.File("run/a.h5", "w") as file:
        file.create_virtual_dataset("stack", layout)
        layout = h5py.VirtualLayout((4, 30, 25), "f4")
        layout[:] = h5py.VirtualSource(".", "stack", frames.shape)[[1, 2, 7, 30], :, ::2]
        file.create_virtual_dataset("some", layout)
        # The source's box is far larger than what is taken of it.
        wide = file.create_dataset("wide", (6000, 6000), "u1", chunks=(100, 100), fillvalue=2)
        wide[3000, 3000] = 9
        layout = h5py.VirtualLayout((2, 2), "u1")
        layout[:] = h5py.VirtualSource(wide)[::3000, ::3000]
        file.create_virtual_dataset("sparse", layout)
    shutil.move("run", "moved")
    assert total("moved/a.h5/stack", limits={"NOFILE": 64}) == frames.sum()
    assert total("moved/a.h5/stack", "--slice", "5:9,3") == frames[5:9, 3].sum()
    assert total("moved/a.h5/some") == frames[[1, 2, 7, 30], :, ::2].sum()
    assert total("moved/a.h5/sparse") == 15


def test_virtual_data_sets_that_grow():
    rows = np.random.default_rng(4).integers(0, 99, (3, 5, 8))
    for i, part in enumerate(rows):
        save(f"{i}.h5", part[: 5 - i], maxshape=(None, 8))
        save(f"block{i}.h5", part)

    def unlimited(start, stride, block):
        space = h5s.create_simple((0, 8), (h5s.UNLIMITED, 8))
        space.select_hyperslab((start, 0), (h5s.UNLIMITED, 1), (stride, 1), (block, 8))
        return space

    turns, series = h5p.create(h5p.DATASET_CREATE), h5p.create(h5p.DATASET_CREATE)
    for i in range(3):
        turns.set_virtual(unlimited(i, 3, 1), b"%d.h5" % i, b"x", unlimited(0, 1, 1))
    series.set_virtual(unlimited(0, 5, 5), b"block%b.h5", b"x", h5s.create_simple((5, 8)))
    with h5py.File("a.h5", "w") as file:
        for name, properties in {b"turns": turns, b"series": series}.items():
            h5d.create(file.id, name, h5t.STD_I64LE, unlimited(0, 1, 1), dcpl=properties)
    assert_reads_as_h5py("a.h5", "turns")
    assert_reads_as_h5py("a.h5", "series")
    os.remove("block1.h5")
    refused("sum", "a.h5/series", saying="block1.h5, which is missing")


def test_a_virtual_data_set_never_stands_in_for_its_source():
    save("short.h5", np.ones(3))
    Path("junk.h5").write_bytes(b"junk" * 500)
    with h5py.File("a.h5", "w") as file:
        add_virtual(file, "no-file", "gone.h5")
        add_virtual(file, "no-array", "short.h5", "y")
        add_virtual(file, "short", "short.h5")
        add_virtual(file, "junk", "junk.h5")
        add_virtual(file, "loop", ".", "loop")
        layout = h5py.VirtualLayout((2**50,), "f8")
        layout[:3] = h5py.VirtualSource("short.h5", "x", (3,))
        file.create_virtual_dataset("vast", layout)
    for name, cause in {
        "no-file": "gone.h5, which is missing",
        "no-array": "refers to y",
        "short": "another shape",
        "junk": "junk.h5, which fails",
        "loop": "loop",
        "vast": "never written",
    }.items():
        refused("sum", f"a.h5/{name}", saying=cause)
    assert total("a.h5/vast", "--slice", ":10") == 3


def narrowed(model, precision, offset=0, size=None):
    kind = model.copy()
    kind.set_precision(precision)
    kind.set_offset(offset)
    kind.set_size(size or model.get_size())
    return kind


def float_of(exponent_bits, fraction_bits, size):
    kind = h5t.IEEE_F64BE.copy()
    bits = exponent_bits + fraction_bits
    kind.set_fields(bits, fraction_bits, exponent_bits, 0, fraction_bits)
    kind.set_precision(bits + 1)
    kind.set_size(size)
    kind.set_ebias(2 ** (exponent_bits - 1) - 1)
    return kind


@pytest.mark.device
def test_unusual_types():
    values = np.random.default_rng(5).integers(-1000, 1000, (60, 70))
    types = {
        "i12": narrowed(h5t.STD_I16LE, 12),
        "u10": narrowed(h5t.STD_U32BE, 10, 7),
        "i24": narrowed(h5t.STD_I32LE, 24, size=3),
        "f20": float_of(6, 13, 4),
        "f24": float_of(7, 16, 3),
        "f40": float_of(10, 29, 8),
        "f16": float_of(5, 10, 2),
    }
    expected = {}
    with h5py.File("a.h5", "w") as file:
        for name, kind in types.items():
            data = {"i": values, "u": abs(values), "f": values / 8}[name[0]]
            for storage in ("plain", "lzf", "nbit"):
                properties = h5p.create(h5p.DATASET_CREATE)
                if storage != "plain":
                    properties.set_chunk((16, 32))
                if storage == "nbit":
                    properties.set_filter(h5py.h5z.FILTER_NBIT)
                if storage == "lzf" and kind.get_size() != 3:
                    properties.set_filter(h5py.h5z.FILTER_LZF, h5py.h5z.FLAG_OPTIONAL)
                key = f"{name}-{storage}"
                space = h5s.create_simple(data.shape)
                dataset = h5d.create(file.id, key.encode(), kind, space, dcpl=properties)
                dataset.write(h5s.ALL, h5s.ALL, data)
                expected[key] = data
        classes = h5py.enum_dtype({"sea": -1, "land": 300}, ">i2")
        expected["enum"] = np.where(values > 0, 300, -1)
        file.create_dataset("enum", data=expected["enum"].astype(classes), compression="gzip")
        file["bool"] = expected["bool"] = values > 0
        expected["bits"] = (values > 9).astype("u1")
        bits = h5d.create(file.id, b"bits", h5t.STD_B8LE, h5s.create_simple(values.shape))
        bits.write(h5s.ALL, h5s.ALL, expected["bits"], h5t.STD_B8LE)
    rows = run("stats", "a.h5", "--per-file", "--json").lines
    assert {row["file"][5:]: [row["min"], row["max"], row["sum"]] for row in rows} == {
        key: [data.min(), data.max(), data.sum()] for key, data in expected.items()
    }
    save("long.h5", np.ones(3, np.longdouble))
    refused("sum", "long.h5", saying="up to 64 bits")
