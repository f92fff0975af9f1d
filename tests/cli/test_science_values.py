"""What the attributes and keywords of science files do to their values, against each library."""

import json
import math
import warnings
from pathlib import Path

import h5py
import netCDF4
import nibabel
import numpy as np
import pytest
from astropy.io import fits

from program import needs_modules, refused, run

pytestmark = needs_modules
KEYS = ["count", "min", "max", "sum"]


def figures(values):
    kept = np.ma.masked_invalid(np.ma.asarray(values, "f8")).compressed()
    found = (
        [kept.size, kept.min(), kept.max(), math.fsum(kept)] if kept.size else [0, None, None, 0]
    )
    return pytest.approx(found, 1e-14)


def measured(*args):
    rows = run("stats", *args, "--per-file", "--json").lines
    return {row["file"].split("/", 1)[-1]: [row[key] for key in KEYS] for row in rows}


def random_variable(random, dtype):
    """Gives stored numbers, and any mix of the attributes that speak of them."""
    values = random.integers(0 if dtype[0] == "u" else -100, 100, 2000).astype(dtype)
    attributes = {}
    if dtype[1] != "1":
        values[:50] = netCDF4.default_fillvals[dtype]
    # Some limits are of another type, and some of those are no numbers of the stored one.
    limits = np.sort(random.choice(values[50:], 4, replace=False))
    odd = limits + random.choice([0, 0.1, 1e30], 4) if random.random() < 0.4 else limits
    for name, value in {
        "_FillValue": values[60],
        "missing_value": values[70 : 70 + random.integers(1, 4)],
        "valid_range": odd[[0, 3]],
        "valid_min": odd[1],
        "valid_max": odd[2],
        "scale_factor": random.normal(),
        "add_offset": random.normal(),
        "_Unsigned": "true",
    }.items():
        if random.random() < 0.35:
            attributes[name] = value
    if dtype == "f4":
        # NumPy would scale these in single precision.
        attributes.pop("scale_factor", None)
        attributes.pop("add_offset", None)
    return values, attributes


def write_netcdf(name, kind, variables):
    """Gives what the netCDF4 package reads back."""
    with netCDF4.Dataset(name, "w", format=kind) as file:
        file.createDimension("x", 2000)
        for key, (values, attributes) in variables.items():
            others = dict(attributes)
            fill = others.pop("_FillValue", None)
            variable = file.createVariable(key, values.dtype, "x", fill_value=fill)
            variable.set_auto_maskandscale(False)
            variable[:] = values
            for attribute, value in others.items():
                variable.setncattr(attribute, value)
    with netCDF4.Dataset(name) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        read = {key: np.ma.asarray(file[key][:]) for key in variables}
    for key, (values, attributes) in variables.items():
        # Version 1.6 of the package overlooks the default fill of `_Unsigned` integers.
        if "_Unsigned" in attributes and "_FillValue" not in attributes and values.itemsize > 1:
            read[key][values == netCDF4.default_fillvals[values.dtype.str[1:]]] = np.ma.masked
    return {key: figures(values) for key, values in read.items()}


def random_variables(types):
    random = np.random.default_rng(5)
    return {f"{dtype}_{i}": random_variable(random, dtype) for dtype in types for i in range(25)}


@pytest.mark.device
@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4"])
def test_netcdf_attributes(kind):
    types = ["i1", "i2", "i4", "f4", "f8"]
    if kind != "NETCDF3_CLASSIC":
        types += ["u1", "u2", "u4", "i8", "u8"]
    variables = random_variables(types)
    # The name must not be what shows that this is NetCDF.
    assert write_netcdf("a.h5", kind, variables) == measured("a.h5")
    bare = {key: figures(values) for key, (values, _) in variables.items()}
    assert measured("a.h5", "--stored") == bare


@pytest.mark.parametrize("zlib", [False, True])
def test_a_netcdf_variable_is_as_long_as_its_unlimited_dimension(zlib):
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("t", None)
        file.createDimension("x", 4)
        for name, steps in (("long", 9), ("short", 3)):
            variable = file.createVariable(name, "f4", ("t", "x"), zlib=zlib, chunksizes=(2, 4))
            variable[:steps] = np.arange(4.0 * steps).reshape(steps, 4)
    with netCDF4.Dataset("a.nc") as file:
        for text, index in (("-1", -1), ("3", 3), ("-8:", slice(-8, None))):
            expected = {name: figures(file[name][index]) for name in file.variables}
            assert measured("a.nc", f"--slice=t={text}") == expected


@pytest.mark.parametrize("attribute", ["scale_factor", "add_offset"])
def test_several_scales_are_an_error(attribute):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", data=np.ones((2, 2), "i2")).attrs[attribute] = [2.0, 3.0]
    refused("stats", "a.h5", saying="not one number")
    assert measured("a.h5", "--stored") == {"a": [4, 1, 1, 4]}


def test_the_fill_value_of_a_netcdf_enumeration():
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("x", 4)
        kinds = file.createEnumType("u1", "kinds", {"clear": 1, "cloud": 2, "missing": 200})
        file.createVariable("sky", kinds, "x", fill_value=200)[:3] = np.array([1, 2, 2], "u1")
    assert measured("a.nc") == {"sky": [3, 1, 2, 5]}


def test_hdf5_and_zarr_have_the_attributes_but_no_default_fill():
    variables = random_variables(["i1", "u2", "i4", "f4"])
    with h5py.File("a.h5", "w") as file:
        for key, (values, attributes) in variables.items():
            file.create_dataset(key, data=values).attrs.update(attributes)
    Path("a.zarr").mkdir()
    Path("a.zarr/.zgroup").write_text('{"zarr_format": 2}')
    for key, (values, attributes) in variables.items():
        folder = Path("a.zarr", key)
        folder.mkdir()
        array = {"zarr_format": 2, "shape": [2000], "chunks": [2000], "order": "C"}
        # Without xarray's dimensions, this fill value marks nothing as missing.
        array |= {"dtype": values.dtype.str, "compressor": None, "fill_value": 5}
        (folder / ".zarray").write_text(json.dumps(array))
        (folder / ".zattrs").write_text(json.dumps(attributes, default=lambda x: x.tolist()))
        values.tofile(folder / "0")
    # A fill value that no element has turns NetCDF's default off.
    expected = write_netcdf(
        "a.nc",
        "NETCDF4",
        {key: (x, {"_FillValue": 111} | attributes) for key, (x, attributes) in variables.items()},
    )
    assert measured("a.h5") == expected
    assert measured("a.zarr") == expected


def test_bytes_have_no_default_fill():
    variables = {dtype: (np.arange(2000).astype(dtype), {}) for dtype in ("i1", "u1")}
    write_netcdf("a.nc", "NETCDF4", variables)
    assert measured("a.nc") == {key: figures(values) for key, (values, _) in variables.items()}


@pytest.mark.parametrize("options", [{}, {"zlib": True, "chunksizes": (1, 50)}])
def test_what_netcdf_never_wrote_is_missing(options):
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("y", 4)
        file.createDimension("x", 100)
        file.createVariable("half", "f4", ("y", "x"), **options)[:2] = 3
        file.createVariable("none", "i2", ("y", "x"), **options)
    assert measured("a.nc") == {"half": [200, 3, 3, 600], "none": [0, None, None, 0]}


@pytest.mark.device
def test_fits_keywords():
    random = np.random.default_rng(6)
    hdus, expected, bare = [fits.PrimaryHDU()], {}, {}
    for dtype in ("u1", "i2", "i4", "f4"):
        half = 2 ** (8 * int(dtype[1]) - 1)
        for scale, zero in ((1, 0), (0.25, -7.5), (1, -half if dtype == "u1" else half)):
            for kind in (fits.ImageHDU, fits.CompImageHDU):
                values = random.integers(0 if dtype == "u1" else -99, 99, (40, 50)).astype(dtype)
                lossless = {"compression_type": "GZIP_1", "quantize_level": 0}
                hdus.append(kind(values, **(lossless if kind is fits.CompImageHDU else {})))
                name = f"N{len(hdus)}"
                keywords = {"EXTNAME": name, "BSCALE": scale, "BZERO": zero}
                if dtype != "f4":
                    keywords["BLANK"] = 17
                hdus[-1].keywords = keywords
                kept = values[values != keywords.get("BLANK")]
                expected[name] = figures(kept.astype("f8") * scale + zero)
                bare[name] = figures(values)
    fits.HDUList(hdus).writeto("plain.fits")
    # The keywords are added to the headers as they are stored, so that astropy rescales nothing.
    with fits.open("plain.fits", disable_image_compression=True) as file:
        for hdu, source in zip(file[1:], hdus[1:], strict=True):
            hdu.header.update(source.keywords)
        file.writeto("a.fits")
    assert measured("a.fits") == expected
    assert measured("a.fits", "--stored") == bare
    with fits.open("a.fits") as file:
        assert measured("a.fits/N10") == {"N10": figures(file["N10"].data)}


def test_fits_extensions_that_share_a_name():
    names = [("SCI", 2), ("ERR", 2), ("SCI", 1), ("ERR", 1), ("DQ", 1)]
    names += [("CCD", None), ("CCD", None), ("0", None)]
    hdus = [
        fits.ImageHDU(np.full((3, 4), 2**i, "u2"), name=name, ver=version)
        for i, (name, version) in enumerate(names, 1)
    ]
    fits.HDUList([fits.PrimaryHDU(np.ones((3, 4), "u2")), *hdus]).writeto("a.fits")
    levels = {name: row[1] for name, row in measured("a.fits").items()}
    listed = ["0", "SCI,2", "ERR,2", "SCI,1", "ERR,1", "DQ", "CCD,1", "CCD,2", "0,1"]
    assert levels == {name: 2**i for i, name in enumerate(listed)}
    for name, level in {"SCI": 10, "SCI,1": 8, "1": 2, "5": 32, "DQ,1": 32, "CCD": 192}.items():
        assert run("sum", f"a.fits/{name}").out == f"{12 * level}\n"
        assert run("sum", "a.fits", "--select", name).out == f"{12 * level}\n"
    assert run("sum", "a.fits", "--select", "SCI", "--select", "1").out == "120\n"
    assert run("sum", "a.fits", "--select", "*").out == f"{12 * 511}\n"
    assert list(measured("a.fits/3")) == ["3"]
    run("gray", "a.fits/SCI", "-o", "out/")
    assert sorted(path.stem for path in Path("out").iterdir()) == ["SCI,1", "SCI,2"]
    refused("sum", "a.fits/SCI,3", saying="no such member")


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_slopes(kind):
    image = kind(np.random.default_rng(7).normal(900, 300, (20, 30, 10)), np.eye(4))
    image.set_data_dtype("i2")
    image.to_filename("a.nii.gz")
    proxy = nibabel.load("a.nii.gz").dataobj
    assert measured("a.nii.gz") == {"a.nii.gz": figures(np.asarray(proxy, "f8"))}
    assert measured("a.nii.gz", "--stored") == {"a.nii.gz": figures(proxy.get_unscaled())}


def year(name, units):
    with netCDF4.Dataset(name, "w") as file:
        file.createDimension("x", 3000)
        file.createVariable("tas", "f4", "x")[:] = 1
        file["tas"].units = units
    return name


def test_a_total_over_unlike_units_gets_a_note():
    kelvin = [year("a.nc", "K"), year("b.nc", "K")]
    assert run("sum", *kelvin).err == ""
    told = run("sum", *kelvin, year("c.nc", "degC")).err
    assert told.count("\n") == 1 and all(word in told for word in ("c.nc/tas", '"degC"', '"K"'))
    assert run("sum", *kelvin, "c.nc", "--per-file").err == ""


def test_a_cut_file_is_not_said_to_lack_the_selection():
    Path("cut.nc").write_bytes(Path(year("a.nc", "K")).read_bytes()[:-5000])
    told = run("sum", "a.nc", "cut.nc", "--select", "tas", code=1).err
    assert told.count("\n") == 1 and "truncated" in told


def test_text_under_the_name_of_another_format_gets_a_note():
    year("a.nc", "K")
    for name in ("mean.nc", "mean.png", "mean.csv.gz", "mean.csv"):
        assert (".npy" in run("stats", "a.nc", "-o", name).err) == (name != "mean.csv")
        assert Path(name).read_text().startswith("count,")
