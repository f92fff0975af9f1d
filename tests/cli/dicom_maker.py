"""DICOM files that pydicom writes, and that the tools of DCMTK and GDCM compress."""

import io
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.pixel_data_handlers.util import pack_bits

COLOURS = ("Red", "Green", "Blue")


def item(**elements):
    made = Dataset()
    for name, value in elements.items():
        setattr(made, name, value)
    return made


def data_set(kind=uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage, **elements):
    made = item(SOPClassUID=kind, SOPInstanceUID="1.2.3.4", PatientName="A^B", **elements)
    made.file_meta = FileMetaDataset()
    made.file_meta.MediaStorageSOPClassUID = kind
    made.file_meta.MediaStorageSOPInstanceUID = made.SOPInstanceUID
    return made


def image(frames, bits=None, **elements):
    """`frames` has the axes frame, y and x, and then one for colours if there are any."""
    allocated = 1 if frames.dtype == bool else 8 * frames.itemsize
    has_colour = frames.ndim == 4
    defaults = {
        "NumberOfFrames": len(frames),
        "Rows": frames.shape[1],
        "Columns": frames.shape[2],
        "SamplesPerPixel": 3 if has_colour else 1,
        "PhotometricInterpretation": "RGB" if has_colour else "MONOCHROME2",
        "BitsAllocated": allocated,
    }
    if has_colour:
        defaults["PlanarConfiguration"] = 0
    if frames.dtype.kind == "f":
        defaults["FloatPixelData" if allocated == 32 else "DoubleFloatPixelData"] = frames.tobytes()
    else:
        stored = frames.transpose(0, 3, 1, 2) if elements.get("PlanarConfiguration") else frames
        data = pack_bits(stored.ravel()) if allocated == 1 else stored.tobytes()
        defaults |= {
            "BitsStored": bits or allocated,
            "HighBit": (bits or allocated) - 1,
            "PixelRepresentation": int(frames.dtype.kind == "i"),
            "PixelData": data + bytes(len(data) % 2),
        }
    return data_set(**defaults | elements)


def with_palette(made, tables, entries, first=0, bits=16, segmented=False):
    made.PhotometricInterpretation = "PALETTE COLOR"
    for colour, table in zip(COLOURS, tables, strict=True):
        name = f"{colour}PaletteColorLookupTable"
        made.add_new(f"{name}Descriptor", "US", [entries % 65536, first, bits])
        made.add_new(f"{'Segmented' * segmented}{name}Data", "OW", table.tobytes())
    return made


def saved(made, syntax=uid.ExplicitVRLittleEndian, bare=False):
    """A bare file has neither a preamble nor file meta information."""
    made.file_meta.TransferSyntaxUID = syntax
    made.is_little_endian, made.is_implicit_VR = syntax.is_little_endian, syntax.is_implicit_VR
    pydicom.dcmwrite(file := io.BytesIO(), made, write_like_original=False)
    data = file.getvalue()
    return data[144 + int.from_bytes(data[140:144], "little") :] if bare else data


def holding(made, frames, syntax, fragments=1):
    """A file whose frames are compressed already."""
    made.PixelData = encapsulate(frames, fragments, has_bot=False)
    made["PixelData"].VR, made["PixelData"].is_undefined_length = "OB", True
    return saved(made, syntax)


def converted(data, command):
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in.dcm"), Path(folder, "out.dcm")
        source.write_bytes(data)
        subprocess.run([*command.split(), source, result], capture_output=True, check=True)
        return result.read_bytes()


def anatomy(seed, shape, dtype, bits=None):
    """Waves with some noise, which reach both ends of the range of the stored bits."""
    rng = np.random.default_rng(seed)
    bits = bits or 8 * np.dtype(dtype).itemsize
    phases = sum(axis * rng.uniform(0.02, 0.3) for axis in np.indices(shape))
    levels = np.clip(0.5 + 0.55 * np.sin(phases) + rng.normal(0, 0.01, shape), 0, 1)
    lowest = -(2 ** (bits - 1)) if np.dtype(dtype).kind == "i" else 0
    return (np.rint(levels * (2**bits - 1)) + lowest).astype(dtype)


def rescale(slope, intercept):
    transform = item(RescaleSlope=slope, RescaleIntercept=intercept, RescaleType="US")
    return item(PixelValueTransformationSequence=[transform])


def voi_table(first, entries, bits):
    table = item()
    table.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries), first, bits])
    table.add_new("LUTData", "US", entries.tolist())
    return table


def one_of_each_dicom():
    """Small files that go through every part of the reader."""
    deep, rgb = anatomy(1, (2, 16, 18), "u2", 12), anatomy(2, (2, 16, 18, 3), "u1")
    groups = [rescale("2", "-5"), rescale("0.5", "7")]
    plain = saved(image(deep, 12, PerFrameFunctionalGroupsSequence=groups))
    colour = saved(image(rgb))
    segments = np.array([0, 1, 9, 1, 127, 5000, 2, 2, 0, 0], "u2")
    files = {
        "plain": plain,
        "bare": saved(image(rgb, PlanarConfiguration=1), uid.ImplicitVRLittleEndian, bare=True),
        "voi": saved(image(deep, 12, VOILUTSequence=[voi_table(5, np.arange(200), 8)])),
        "bits": saved(image(deep > 2000)),
        "palette": saved(with_palette(image(rgb[..., 0]), [segments] * 3, 256, segmented=True)),
    }
    for command in ("dcmconv +tb -e", "dcmconv +td", "dcmcrle", "dcmcjpeg", "dcmcjpls"):
        files[command] = converted(plain, command)
    for command in ("dcmcjpeg +eb", "dcmcjpls +in", "gdcmconv --j2k"):
        files[command] = converted(colour, command)
    files["12-bit JPEG"] = converted(saved(image(deep, 12)), "dcmcjpeg +ee")
    return files
