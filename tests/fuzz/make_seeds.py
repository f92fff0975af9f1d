"""Write a folder of starting files for each fuzz target, from what the tests make."""

import contextlib
import gzip
import io
import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import netCDF4
import nibabel
import numcodecs
import numpy as np
import tifffile
import zarr
from astropy.io import fits
from PIL import Image, ImageCms

import archive_maker
import deflate_maker
import dicom_maker
import heif_maker
import makers


def tiff(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, photometric="rgb", **options)
    return file.getvalue()


GDAL_ITEMS = (
    '<GDALMetadata><Item name="SCALE" sample="0" role="scale">0.5</Item>'
    '<Item name="COLORINTERP" sample="2" role="colorinterp">Red</Item></GDALMetadata>'
)
rgb = makers.noise(9, 17)
each = makers.one_of_each()


def chunks():
    """Each codec's number comes before LZF, before bare bytes, and before bitshuffle's header."""
    with h5py.File(io.BytesIO(), "w") as file:
        data = file.create_dataset("x", data=np.arange(250, dtype="u4") % 7, compression="lzf")
        lzf = data.id.read_direct_chunk((0,))[1]
    header = (1000).to_bytes(8, "big") + (1000).to_bytes(4, "big") * 2
    bodies = [lzf, bytes(1000), header + bytes(1000)]
    return [bytes([codec, 4, 1]) + body for codec in range(16) for body in bodies]


def volumes():
    kinds = (nibabel.Nifti1Image, nibabel.Nifti2Image)
    return [kind(rgb, np.eye(4)).to_bytes() for kind in kinds]


def containers():
    tensor = b'{"a":{"dtype":"F8_E4M3","shape":[2,2],"data_offsets":[0,4]}}'
    files = [len(tensor).to_bytes(8, "little") + tensor + bytes(4)]
    for kind in ("NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA"):
        file = netCDF4.Dataset("seed", "w", format=kind, memory=0)
        file.createDimension("t")
        file.createDimension("x", 3)
        for name in "ab":
            file.createVariable(name, "i2", ("t", "x"), fill_value=7)[:2] = 1
        file["a"].scale_factor = 2.0
        files.append(bytes(file.close()))
    np.savez_compressed(archive := io.BytesIO(), a=rgb)
    members = archive_maker.arrays(2, 300)
    tar = archive_maker.tar_of({**members, "link" * 30: "0-0.npy"})
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        commands = ["zip -q -", "zip -q -fz made.zip"]
        commands += [f"7z a -mm={method} made.zip" for method in ("Deflate64", "LZMA")]
        os.truncate(makers.write("holes.u8", b"1"), 99_999)
        files.append(subprocess.check_output(["tar", "-cS", "-b1", "--format=pax", "holes.u8"]))
        files += [archive_maker.packed_by(command, members) for command in commands]
    return [*files, archive.getvalue(), tar, 2 * gzip.compress(tar), lzma.compress(files[0])]


def hdf5_files():
    """The older layout has no checksums, which would stop nearly every mutation."""
    values = np.arange(24, dtype="i2").reshape(4, 6)
    for kind in ("plain", "chunks", "links", "virtual"):
        with h5py.File(made := io.BytesIO(), "w") as file:
            packing = {"chunks": (2, 4), "compression": "gzip", "shuffle": True}
            data = file.create_dataset("a", data=values, **(packing if kind == "chunks" else {}))
            if kind == "plain":
                data.attrs.update(scale_factor=0.5, valid_range=[1, 9], units="K")
                data.dims[0].attach_scale(file.create_dataset("t", data=np.arange(4.0)))
            elif kind == "links":
                file["g/hard"], file["soft"] = data, h5py.SoftLink("/g/hard")
            elif kind == "virtual":
                layout = h5py.VirtualLayout((8, 6), "i2")
                layout[::2] = h5py.VirtualSource(".", "a", values.shape)
                file.create_virtual_dataset("v", layout, fillvalue=3)
        yield made.getvalue()


def fits_files():
    values = np.arange(24, dtype="i2").reshape(4, 6)
    scaled = fits.PrimaryHDU(values)
    scaled.header.update(BSCALE=0.5, BZERO=3, BLANK=7)
    kinds = ("RICE_1", "GZIP_2")
    for parts in [
        [scaled],
        *([fits.PrimaryHDU(), fits.CompImageHDU(values, compression_type=kind)] for kind in kinds),
    ]:
        fits.HDUList(parts).writeto(file := io.BytesIO())
        yield file.getvalue()


def animation(kind, **options):
    frames = [Image.fromarray(makers.noise(9, 17, 4, seed=seed)) for seed in range(3)]
    return makers.encoded(frames[0], kind, save_all=True, append_images=frames[1:], **options)


def stores():
    kinds = [
        {"zarr_format": 2, "compressors": numcodecs.Zlib(), "order": "F"},
        {"zarr_format": 2, "filters": [numcodecs.Delta("<i2")]},
        {"attributes": {"scale_factor": 0.5, "_FillValue": 3}, "dimension_names": ["x"]},
        {"shards": (40,)},
    ]
    for options in kinds:
        with tempfile.TemporaryDirectory() as folder:
            zarr.create_array(folder, data=np.arange(50, dtype="i2"), chunks=(20,), **options)
            keys = (".zarray", "0") if "zarr_format" in options else ("zarr.json", "c/0")
            yield b"\0".join(Path(folder, key).read_bytes() for key in keys)


def photos():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        names = [heif_maker.encode(f"a.{kind}", rgb) for kind in ("heic", "avif", "jxl")]
        names.append(heif_maker.encode("frames.avif", rgb, "source.png"))
        tile = heif_maker.coded(np.zeros((64, 64), "u1"))
        items = [heif_maker.identity(100, 60), heif_maker.grid(1, 2, 100, 60), tile]
        items += [
            heif_maker.having(tile, heif_maker.box(b"irot", b"\1")),
            heif_maker.alpha_of(tile),
        ]
        grid = heif_maker.container(items, [(b"dimg", 1, 2), (b"dimg", 2, 3, 4), (b"auxl", 5, 3)])
        return [grid, *(Path(name).read_bytes() for name in names)]


seeds = {
    "npy": [
        makers.npy(rgb),
        makers.npy(np.asfortranarray(rgb.astype(">f8")), (2, 0)),
        makers.npy(np.asfortranarray(np.ones((2, 3, 4, 3), "f2")), (3, 0)),
    ],
    "pnm": [each[name] for name in ("a.ppm", "plain.ppm", "a.pbm", "a.pfm")]
    + [b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 2\nMAXVAL 999\nENDHDR\n\0\1\0\2", b"P1 2 1 01"],
    "exif": [makers.exif(6)[6:], each["a.tif"]],
    "fortran": [
        makers.records(bytes(20), b"", bytes(6), longest=7),
        makers.records(bytes(6), marker="q"),
    ],
    "png": [
        each["a.png"],
        each["palette.png"],
        animation("PNG", blend=1, disposal=1),
        makers.png(makers.noise(4, 5, 2, np.uint16), filters=(2, 4)),
    ],
    "jpeg": [
        each["a.jpg"],
        each["progressive.jpg"],
        makers.jpeg(rgb, "422", "-restart", "1B"),
        makers.jpeg(rgb, "444", "-optimize"),
    ],
    "tiff": [
        *(data for name, data in each.items() if name.endswith(".tif")),
        *(
            makers.encoded(Image.fromarray(rgb).convert(mode), "TIFF", compression=packing)
            for mode, packing in [
                ("CMYK", "tiff_adobe_deflate"),
                ("YCbCr", "raw"),
                ("RGB", "jpeg"),
                ("1", "group4"),
                ("F", "raw"),
                ("RGB", "tiff_lzw"),
                ("F", "tiff_lzw"),
            ]
        ),
        tiff(rgb.astype("u2"), tile=(16, 16), compression="zlib", predictor=True, byteorder=">"),
        tiff(rgb.transpose(2, 0, 1), planarconfig=2, bigtiff=True, rowsperstrip=4),
        tiff(np.stack([rgb, rgb]).astype("f2")),
        tiff(
            rgb, compression="zlib", extratags=[(42112, "s", 0, GDAL_ITEMS), (42113, "s", 0, "7")]
        ),
    ],
    "inflate": [
        compress(deflate_maker.mixed_bytes(3000, seed) * (1, 100)[seed % 2])
        for seed, compress in enumerate(deflate_maker.COMPRESSORS[::3])
    ],
    "deflate": [deflate_maker.mixed_bytes(5000, seed) for seed in range(8)],
    "stb": [
        *(each[name] for name in ("a.bmp", "a.gif", "a.hdr", "a.psd", "a.tga", "rle.tga")),
        makers.bmp(2, 2, 8, 1, bytes(8), bytes([2, 1, 0, 0, 0, 2, 1, 0, 1, 1, 0, 1])),
        makers.bmp(1, 1, 32, 3, bytes(range(12)), bytes(4)),
    ],
    "dicom": list(dicom_maker.one_of_each_dicom().values()),
    "containers": containers(),
    "hdf5": list(hdf5_files()),
    "fits": list(fits_files()),
    "heif": photos(),
    "webp": [each["a.webp"], animation("WEBP"), animation("WEBP", lossless=True)],
    "profile": [
        ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
        *map(Path.read_bytes, Path("/usr/share/color/icc/ghostscript").glob("*gray*.icc")),
    ],
    "zarr": list(stores()),
    "chunks": chunks(),
    "headers": [*each.values(), *makers.one_of_each_by_module().values(), *photos()],
}
seeds["npy"] += volumes()
for target, files in seeds.items():
    for number, data in enumerate(files):
        makers.write(f"{sys.argv[1]}/{target}/seed-{number}", data)
