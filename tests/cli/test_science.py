"""safetensors, HDF5, NetCDF and FITS, against the values that their own libraries read back."""

import gzip
import math
import struct
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
from astropy.io import fits
from safetensors import TensorSpec, serialize

from archive_maker import flipped, zeroed
from makers import TYPES, luma, noise, write
from program import assert_same, gray, needs_modules, refused, run

pytestmark = needs_modules
RANDOM = np.random.default_rng(0)


def figures(values):
    """Of the values that are not masked."""
    kept = np.ma.masked_invalid(np.ma.asarray(values, "f8")).compressed()
    return [kept.size, kept.min(), kept.max(), math.fsum(kept), np.median(kept)]


def measured(*args):
    rows = run("stats", *args, "--per-file", "--json", "--percentiles", 50).lines
    keys = ["count", "min", "max", "sum", "p50"]
    return {
        row["file"].split("/", 1)[1]: [pytest.approx(row[k], 1e-15) for k in keys] for row in rows
    }


def page_sums(*args):
    return [row["sum"] for row in run("sum", *args, "--per-page", "--json").lines]


def safetensors(tensors):
    """Each tensor comes with the name of its type, since NumPy lacks some."""
    specs = {
        name: TensorSpec(
            dtype=kind, shape=data.shape, data_ptr=data.ctypes.data, data_len=data.nbytes
        )
        for name, (kind, data) in tensors.items()
    }
    return serialize(specs, metadata={"format": "pt"})


def minifloat(bits, name):
    if name == "f8e8m0":
        return math.nan if bits == 255 else 2.0 ** (bits - 127)
    exponent_bits, fraction_bits, is_fnuz = int(name[3]), int(name[5]), name.endswith("fnuz")
    bias = 2 ** (exponent_bits - 1) - (not is_fnuz)
    exponent, fraction = divmod(bits % 128, 2**fraction_bits)
    if is_fnuz and bits == 128:
        return math.nan
    if not is_fnuz and (bits % 128 == 127 or exponent == 31):
        return math.nan if fraction else math.inf
    whole = fraction + (2**fraction_bits if exponent else 0)
    return math.ldexp(whole if bits < 128 else -whole, max(exponent, 1) - bias - fraction_bits)


@pytest.mark.device
def test_safetensors():
    tensors = {
        f"layer.{dtype}": (np.dtype(dtype).name, RANDOM.integers(0, 99, (3, 7)).astype(dtype))
        for dtype in TYPES
    }
    tensors["large"] = ("float32", RANDOM.normal(size=600_001).astype("f4"))
    expected = {name: figures(values) for name, (_, values) in tensors.items()}
    tensors["mask"] = ("bool", np.array([True, False, True]))
    tensors["brain"] = ("bfloat16", np.array([0x3FC0, 0xC000], "u2"))
    expected |= {"mask": figures([1, 0, 1]), "brain": figures([1.5, -2])}
    data = safetensors(tensors)
    assert measured(write("a.safetensors", data)) == expected
    assert measured(write("a.safetensors.gz", gzip.compress(data, 1))) == expected
    assert run("sum", "a.safetensors/mask").out == "2\n"


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("float8_e4m3fn", "f8e4m3"),
        ("float8_e5m2", "f8e5m2"),
        ("float8_e4m3fnuz", "f8e4m3fnuz"),
        ("float8_e5m2fnuz", "f8e5m2fnuz"),
        ("float8_e8m0fnu", "f8e8m0"),
    ],
)
def test_every_float_of_8_bits(kind, name):
    write("a.safetensors", safetensors({"w": (kind, np.arange(256, dtype="u1"))}))
    expected = [minifloat(bits, name) for bits in range(256)]
    found = [float(total) for total in page_sums("a.safetensors")]
    assert [x if math.isfinite(x) else str(abs(x)) for x in found] == [
        x if math.isfinite(x) else str(x) for x in expected
    ]
    assert run("info", "a.safetensors", "--json").lines[0]["type"] == name


def test_bad_safetensors():
    data = safetensors({"a": ("uint8", np.ones(3, "u1")), "b": ("uint8", np.ones(5, "u1"))})
    assert run("sum", write("a.safetensors", data[:-1]), code=1).out == "3\n"
    assert (
        "not supported"
        in run("sum", write("a.safetensors", data.replace(b"U8", b"C8")), code=1).err
    )
    refused("sum", write("a.safetensors", b"\xff" * 20), saying="limit")
    refused(
        "sum", write("a.safetensors", struct.pack("<Q", 10**6) + b"[" * 10**6), saying="not a valid"
    )


@pytest.mark.device
def test_hdf5_in_every_layout():
    values = RANDOM.normal(size=(7, 130, 170)).round(2)
    layouts = {
        "plain": {},
        "chunked": {"chunks": (2, 50, 60)},
        "tiny": {"chunks": (1, 9, 9), "compression": "gzip"},
        "packed": {"chunks": (3, 64, 170), "compression": "gzip", "shuffle": True},
        "edges": {"chunks": (3, 64, 100), "compression": "gzip", "shuffle": True, "dtype": ">f4"},
        "summed": {"chunks": True, "fletcher32": True, "dtype": "f2"},
    }
    with h5py.File("a.h5", "w", userblock_size=512) as file:
        for name, options in layouts.items():
            file.create_dataset(f"fields/{name}", data=values, **options)
        file.create_dataset("holes", (90, 90), "i4", chunks=(40, 40), fillvalue=7)[:5] = 1
        file.create_dataset("unwritten", (4,), "u2", fillvalue=9)
        file["scalar"], file["mask"] = 2.5, np.array([True, True, False])
        file["words"], file["soft"] = ["a", "b"], h5py.SoftLink("/scalar")
        names = [*(f"fields/{name}" for name in layouts), "holes", "mask", "scalar", "unwritten"]
        stored = {name: file[name][()] for name in names}
    assert measured("a.h5") == {name: figures(array) for name, array in stored.items()}
    assert page_sums("a.h5/fields") == [
        math.fsum(page.ravel()) for name in sorted(names[:6]) for page in stored[name]
    ]
    packed = write("b.h5.gz", gzip.compress(Path("a.h5").read_bytes(), 1))
    assert run("sum", packed, "--select", "*").out == run("sum", "a.h5", "--select", "*").out
    refused("sum", "a.h5", "-q", saying="10 data members (fields/chunked, fields/edges,")


def test_hdf5_that_is_not_whole():
    with h5py.File("a.h5", "w") as file:
        packed = file.create_dataset("packed", data=RANDOM.normal(size=9999), compression="gzip")
        place = packed.id.get_chunk_info(0).byte_offset
    data = bytearray(Path("a.h5").read_bytes())
    refused("sum", write("cut.h5", data[:-100]), saying="truncated")
    data[place + 500] ^= 1
    refused("sum", write("a.h5", data) + "/packed", saying="damaged")


def test_an_array_as_a_picture():
    rgb = noise(70, 90)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("rgb", data=rgb, chunks=(32, 32, 1), compression="gzip")
        file["labels"] = np.arange(5)
    assert_same(gray("a.h5/rgb"), luma(rgb))
    run("gray", "a.h5", "-o", "out/")
    assert_same(np.load("out/rgb.npy"), luma(rgb))


@pytest.mark.device
@pytest.mark.parametrize(
    "kind", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"]
)
def test_netcdf(kind):
    with netCDF4.Dataset("a.nc", "w", format=kind) as file:
        for name, size in {"time": None, "y": 5, "x": 301, "ends": 2}.items():
            file.createDimension(name, size)
        file.createVariable("time", "f8", "time")[:] = np.arange(4)
        file["time"].bounds = "time_bounds"
        file.createVariable("time_bounds", "f8", ("time", "ends"))[:] = np.ones((4, 2))
        file.createVariable("lat", "f4", ("y", "x"))[:] = 50
        file.createVariable("label", "S1", "y")
        field = np.ma.masked_greater(RANDOM.normal(280, 9, (4, 5, 301)), 295)
        packed = file.createVariable("T", "i2", ("time", "y", "x"), fill_value=-32767, zlib=True)
        packed.setncatts({"scale_factor": 0.01, "add_offset": 273.15, "coordinates": "lat"})
        packed[:] = field
        file.createVariable("wind", "f4", ("y", "x"), fill_value=np.nan)[:] = field[0]
        file.createVariable("rain", "f4", ("y", "x")).missing_value = np.float32(1e20)
        file["rain"][:] = field[1]
        file.createVariable("flag", "i1", "time", fill_value=-1)._Unsigned = "true"
        file["flag"].set_auto_maskandscale(False)
        file["flag"][:] = [1, -2, -1, 5]
    with netCDF4.Dataset("a.nc") as file:
        stored = {name: file[name][:] for name in ("T", "wind", "rain", "flag")}
    assert measured("a.nc") == {name: figures(values) for name, values in stored.items()}
    assert page_sums("a.nc/T") == [math.fsum(page.compressed()) for page in stored["T"]]
    for name in ("T", "wind"):
        result = run("sum", f"a.nc/{name}")
        assert float(result.out) == math.fsum(stored[name].compressed())
        assert f"{stored[name].mask.sum()} missing values left out" in result.err
        assert (
            run("hist", f"a.nc/{name}", "--range", "auto", "--require-finite", "--json").lines[0][
                "nan"
            ]
            == 0
        )
    assert run("sum", "a.nc/time").out == run("sum", "a.nc", "--select", "time").out == "6\n"
    assert len(run("info", "a.nc", "--json").lines) == 7
    write("cut.nc", Path("a.nc").read_bytes()[:-40])
    assert "truncated" in run("sum", "cut.nc", "--per-file", code=1).err


@pytest.mark.parametrize("size", [3, 5001])
def test_a_lone_record_variable_needs_no_name(size):
    values = RANDOM.integers(0, 99, (3, size))
    with netCDF4.Dataset("a.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("time")
        file.createDimension("x", size)
        file.createVariable("v", "i2", ("time", "x"))[:] = values
    assert page_sums("a.nc") == values.sum(1).tolist()
    with netCDF4.Dataset("a.nc", "a") as file:
        file.createVariable("time", "f8", "time")[:] = [1, 2, 3]
    assert page_sums("a.nc") == values.sum(1).tolist()


@pytest.mark.device
def test_fits():
    words = noise(60, 70, 1, np.uint16).squeeze()
    floats = RANDOM.normal(size=(2, 60, 70)).astype("f4")
    floats[0, 3, 4] = np.nan
    scaled = fits.ImageHDU(np.array([[1, -5, 300]], "i2"), name="SCALED")
    scaled.header.update(BSCALE=0.5, BZERO=10, BLANK=-5)
    fits.HDUList(
        [
            fits.PrimaryHDU(words),
            scaled,
            fits.ImageHDU(floats, name="SCI", ver=1),
            fits.ImageHDU(np.array([-128, 5], "i1"), name="SCI", ver=2),
            fits.BinTableHDU.from_columns([fits.Column("a", "E", array=[1])], name="TABLE"),
            fits.CompImageHDU(words, name="RICE"),
            fits.CompImageHDU(floats, name="QUANTISED"),
            fits.ImageHDU(np.array([2**64 - 2048, 1], "u8"), name="WIDE"),
        ]
    ).writeto("a.fits", checksum=True)
    with fits.open("a.fits") as file:
        keys = {"0": 0, "SCALED": 1, "SCI,1": 2, "SCI,2": 3, "RICE": 5, "QUANTISED": 6, "WIDE": 7}
        expected = {name: figures(file[number].data) for name, number in keys.items()}
    data = bytearray(Path("a.fits").read_bytes())
    assert measured("a.fits") == expected
    assert measured(write("a.fits.gz", gzip.compress(data))) == expected
    assert_same(gray("a.fits/RICE"), words)
    result = run("sum", write("cut.fits", data[:-4000]), "--per-file", code=1)
    assert "cut.fits/RICE" in result.out and "cut.fits: " in result.err
    data[3000] ^= 1
    refused("sum", write("a.fits", data) + "/0", saying="checksum")


def three_images():
    """Gives the file and where its HDUs begin. Their unsigned values rest on BZERO."""
    images = [np.full((50, 60), value, "u2") for value in (1, 2, 3)]
    hdus = [fits.PrimaryHDU(images[0]), fits.ImageHDU(images[1]), fits.CompImageHDU(images[2])]
    fits.HDUList(hdus).writeto("a.fits")
    with fits.open("a.fits") as file:
        return Path("a.fits").read_bytes(), [file.fileinfo(i)["hdrLoc"] for i in range(3)]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_spare_bytes_after_a_fits_file_are_harmless(pack):
    data, _ = three_images()
    for spare in (
        b"\n",
        bytes(960),
        bytes(2880),
        b" " * 3000,
        RANDOM.bytes(2880),
        RANDOM.bytes(9999),
    ):
        assert run("sum", write("b.fits", pack(data + spare)), "--select", "*").out == "18000\n"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("lost", [1, 2])
def test_a_lost_fits_header_is_an_error(pack, lost):
    data, starts = three_images()
    at = starts[lost]
    for damaged in (
        data[: at + 4],
        data[: at + 2000],
        zeroed(data, at),
        zeroed(data, at, 2880),
        zeroed(data, data.index(b"BZERO", at), 160),
        flipped(data, at + 1),
        data[:at] + bytes(2880) + data[at:],
        data[:at] + b"junk" + data[at:],
    ):
        result = run("sum", write("b.fits", pack(damaged)), "--select", "*", code=1)
        assert result.out == ("3000\n" if lost == 1 else "9000\n")


def test_the_whole_images_of_a_cut_compressed_fits_file_count():
    data, starts = three_images()
    write("b.fits.gz", gzip.compress(data, 0)[: starts[2] + 999])
    assert run("sum", "b.fits.gz", "--select", "*", code=1).out == "9000\n"
    # The library would read a cut image's checksum far past the end of the memory.
    fits.writeto("c.fits", np.ones((2000, 2000), "i2"), checksum=True)
    write("c.fits.gz", gzip.compress(Path("c.fits").read_bytes()[:5000]))
    refused("sum", "c.fits.gz", saying="truncated")
