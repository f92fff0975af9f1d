"""Makes test inputs, and says what should come of them."""

import io
import pickle
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image

TYPES = ["f2", "f4", "f8", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]
SAMPLINGS = {"444": "1x1", "422": "2x1", "420": "2x2", "440": "1x2", "411": "4x1"}


def noise(height, width, channels=3, dtype=np.uint8, seed=0):
    random = np.random.default_rng([seed, height, width])
    shape = (height, width, channels) if channels > 1 else (height, width)
    if np.issubdtype(dtype, np.floating):
        return random.random(shape).astype(dtype)
    return random.integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def scene(height, width, seed=0):
    """Saturated patches with grain: smooth enough to compress, and harsh enough to clamp."""
    patches = cv2.resize(noise(9, 11, seed=seed) // 128 * 255, (width, height))
    return cv2.add(patches, noise(height, width, seed=seed) // 16)


def luma(rgb):
    return cv2.cvtColor(np.ascontiguousarray(rgb[..., :3]), cv2.COLOR_RGB2GRAY)


def pillow_luma(path):
    return luma(np.asarray(Image.open(path).convert("RGB")))


def counts(values):
    return np.bincount(values.ravel(), minlength=256).astype(np.uint64)


def write(name, data):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return str(name)


def encoded(pixels, kind, **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def save(name, pixels, **options):
    return write(
        name, encoded(pixels, Image.registered_extensions()[Path(name).suffix.lower()], **options)
    )


def npy(array, version=None):
    np.lib.format.write_array(file := io.BytesIO(), array, version)
    return file.getvalue()


def jpeg(rgb, sampling="420", *options):
    """`options` are cjpeg's."""
    command = ["cjpeg", "-baseline", "-quality", "95", "-sample", SAMPLINGS[sampling], *options]
    return subprocess.run(
        command, input=encoded(rgb, "PPM"), capture_output=True, check=True
    ).stdout


def exif(orientation=1):
    tags = Image.Exif()
    tags.update({274: orientation, 271: "Maker", 34665: {36867: "2020:01:02 03:04:05"}})
    return tags.tobytes()


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def raw_profile(kind, data):
    return b"\n%s\n%8d\n%s\n" % (kind, len(data), data.hex().encode())


def png(pixels, *extra, filters=(0,), piece=1 << 30, edit=lambda stream: stream):
    """A PNG whose rows use `filters` in turn, with `extra` chunks and IDATs of `piece` bytes."""
    height, width = pixels.shape[:2]
    channels = pixels.size // (height * width)
    step = channels * pixels.itemsize
    rows = pixels.astype(pixels.dtype.newbyteorder(">")).view(np.uint8).reshape(height, -1)
    padded = np.pad(rows.astype(int), ((1, 0), (step, 0)))
    left, up, corner = padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]
    near = np.stack([left, up, corner])
    paeth = np.choose(np.abs(left + up - corner - near).argmin(0), near)
    guesses = [0 * left, left, up, (left + up) // 2, paeth]
    stream = b""
    for y in range(height):
        kind = filters[y % len(filters)]
        stream += bytes([kind]) + (rows[y] - guesses[kind][y]).astype(np.uint8).tobytes()
    stream = edit(zlib.compress(stream))
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, (0, 4, 2, 6)[channels - 1])
    pieces = [chunk(b"IDAT", stream[at : at + piece]) for at in range(0, len(stream), piece)]
    return b"".join(
        [b"\x89PNG\r\n\x1a\n", chunk(b"IHDR", header), *extra, *pieces, chunk(b"IEND", b"")]
    )


def tiff(width, height, strips, tags):
    """Gray strips of 8 bits, unless `tags` says otherwise. Every value is stored as a LONG."""
    sizes = [len(strip) for strip in strips]
    offsets = [8 + sum(sizes[:i]) for i in range(len(strips))]
    body, entries = b"".join(strips) + bytes(sum(sizes) % 2), b""
    tags = {256: [width], 257: [height], 258: [8], 262: [1], 273: offsets, 279: sizes, **tags}
    for tag, values in sorted(tags.items()):
        entries += struct.pack(
            "<HHII", tag, 4, len(values), 8 + len(body) if len(values) > 1 else values[0]
        )
        body += struct.pack(f"<{len(values)}I", *values)
    return (
        b"II*\0"
        + struct.pack("<I", 8 + len(body))
        + body
        + struct.pack("<H", len(tags))
        + entries
        + bytes(4)
    )


def bmp(width, height, bits, compression, table, data):
    fields = (54 + len(table), 40, width, height, 1, bits, compression)
    return struct.pack("<2s8xIIiiHHI20x", b"BM", *fields) + table + data


def psd(rgb):
    height, width, channels = rgb.shape
    header = struct.pack(">4sH6xHIIHH", b"8BPS", 1, channels, height, width, 8 * rgb.itemsize, 3)
    return header + bytes(14) + rgb.transpose(2, 0, 1).astype(rgb.dtype.newbyteorder(">")).tobytes()


def element(group, number, kind, value):
    length = struct.pack("<2xI" if kind in (b"OW", b"OB", b"UN") else "<H", len(value))
    return struct.pack("<HH", group, number) + kind + length + value


def dicom(pixels, bits=None, photometric=b"MONOCHROME2 ", private=b"", frames=b"", data=None):
    """`bits` are those stored, `private` is more elements, and `data` replaces the pixels'."""

    def word(number, value):
        return element(0x28, number, b"US", struct.pack("<H", value))

    picture_class = b"1.2.840.10008.5.1.4.1.1.7\0"
    meta = element(2, 2, b"UI", picture_class) + element(2, 0x10, b"UI", b"1.2.840.10008.1.2.1\0")
    allocated, colour = 8 * pixels.itemsize, pixels.ndim == 3
    bits = bits or allocated
    return b"".join([
        bytes(128), b"DICM", element(2, 0, b"UL", struct.pack("<I", len(meta))), meta,
        element(8, 0x16, b"UI", picture_class), element(8, 0x18, b"UI", b"1.2.3\0"), private,
        word(2, 3 if colour else 1), element(0x28, 4, b"CS", b"RGB " if colour else photometric),
        element(0x28, 8, b"IS", frames) if frames else b"",
        word(0x10, pixels.shape[0]), word(0x11, pixels.shape[1]),
        word(0x100, allocated), word(0x101, bits), word(0x102, bits - 1),
        word(0x103, int(pixels.dtype.kind == "i")),
        element(0x7FE0, 0x10, b"OW", pixels.tobytes() if data is None else data),
    ])  # fmt: skip


def compressed_dicom(pixels, *options):
    """`options` are gdcmconv's."""
    source = Path(write("plain.tmp", dicom(pixels)))
    subprocess.run(["gdcmconv", *options, source, source], capture_output=True, check=True)
    data = source.read_bytes()
    source.unlink()
    return data


def attribute(name, kind, value):
    return name + b"\0" + kind + b"\0" + struct.pack("<I", len(value)) + value


def exr(*attributes, **planes):
    """Uncompressed scan lines, with a channel for each of `planes`."""
    names = sorted(planes)
    height, width = planes[names[0]].shape
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    types = ["uint32", "float16", "float32"]
    channels = b"".join(
        name.encode() + struct.pack("<xi4xii", types.index(planes[name].dtype.name), 1, 1)
        for name in names
    )
    header = b"".join([
        b"v/1\1\2\0\0\0", attribute(b"channels", b"chlist", channels + b"\0"),
        attribute(b"compression", b"compression", b"\0"),
        attribute(b"dataWindow", b"box2i", window), attribute(b"displayWindow", b"box2i", window),
        attribute(b"lineOrder", b"lineOrder", b"\0"),
        attribute(b"pixelAspectRatio", b"float", struct.pack("<f", 1)),
        attribute(b"screenWindowCenter", b"v2f", bytes(8)),
        attribute(b"screenWindowWidth", b"float", struct.pack("<f", 1)), *attributes, b"\0",
    ])  # fmt: skip
    rows = [b"".join(planes[name][y].tobytes() for name in names) for y in range(height)]
    offsets = len(header) + 8 * height + np.arange(height) * (8 + len(rows[0]))
    lines = (struct.pack("<ii", y, len(row)) + row for y, row in enumerate(rows))
    return header + offsets.astype("<u8").tobytes() + b"".join(lines)


def segment(marker, data):
    return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data


def with_segments(file, *segments):
    """A JPEG with more segments after its JFIF segment."""
    return file[:20] + b"".join(segments) + file[20:]


def with_pictures(first, *others):
    """A JPEG whose MPF segment lists others, each of which is its type and its bytes."""
    count = 1 + len(others)
    entries = struct.pack(">HHIIHHII", 0xB001, 4, 1, count, 0xB002, 7, 16 * count, 38)
    index = b"MPF\0MM\0*" + struct.pack(">IH", 8, 2) + entries + bytes(4)
    end = len(first) + 4 + len(index) + 16 * count
    index += struct.pack(">III4x", 0x20030000, end, 0)
    for kind, data in others:
        index += struct.pack(">III4x", kind, len(data), end - 28)
        end += len(data)
    return with_segments(first, segment(0xE2, index)) + b"".join(data for _, data in others)


def xmp_segment(properties):
    packet = f"<x:xmpmeta><rdf:RDF><rdf:Description {properties}/></rdf:RDF></x:xmpmeta>"
    return segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + packet.encode())


def tifffile_bytes(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, **options)
    return file.getvalue()


def records(*payloads, order="<", longest=1 << 30, marker="i"):
    """Fortran sequential records, split as gfortran splits those over `longest` bytes."""
    data = b""
    for payload in payloads:
        parts = [payload[at : at + longest] for at in range(0, len(payload), longest)] or [b""]
        for index, part in enumerate(parts):
            data += struct.pack(order + marker, len(part) * (-1 if index + 1 < len(parts) else 1))
            data += part + struct.pack(order + marker, len(part) * (-1 if index > 0 else 1))
    return data


def model_files():
    """Files of numbers that grayhound does not read, each with what its error must call it."""
    weights = np.arange(1000, dtype="f4").tobytes()
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in {"data.pkl": b"\x80\2}.", "data/0": weights, "version": b"3\n"}.items():
            archive.writestr(f"model/{name}", data)
    checkpoint = file.getvalue()
    legacy = pickle.dumps(0x1950A86A20F9469CFC6C, 2).ljust(16, b"\0") + weights
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 440449\n" % (
        b"a" * 64
    )
    return {
        "model.pt": (checkpoint, "PyTorch"),
        "pytorch_model.bin": (checkpoint, "PyTorch"),
        "legacy.pth": (legacy, "PyTorch"),
        "model.gguf": (b"GGUF\3\0\0\0" + weights, "GGUF"),
        "model.onnx": (b"\x08\x08\x12\7pytorch\x1a\0042.10" + bytes(3) + weights, "ONNX"),
        "table.feather": (b"ARROW1\0\0" + weights, "Arrow"),
        "stream.arrow": (b"\xff\xff\xff\xff\x78\0\0\0\x10\0\0\0\0\0\x0a\0" + weights, "Arrow"),
        **{f"lfs.{end}": (pointer, "Git LFS") for end in ("safetensors", "npz", "npy", "u8", "pt")},
    }


def one_of_each(height=5, width=7):
    """A small file of every format that needs no module, by name."""
    rgb, rgba = noise(height, width), noise(height, width, 4)
    palette = Image.fromarray(rgb).quantize(16)
    plain = " ".join(map(str, rgb.ravel()))
    return {
        "a.png": png(rgb, filters=(4, 1, 3), piece=40),
        "palette.png": encoded(palette, "PNG"),
        "a.jpg": encoded(rgb, "JPEG", exif=exif(6)),
        "progressive.jpg": encoded(rgb, "JPEG", progressive=True),
        "a.tif": encoded(rgb, "TIFF"),
        "lzw.tif": encoded(rgb, "TIFF", compression="tiff_lzw"),
        "palette.tif": encoded(palette, "TIFF", compression="packbits"),
        "a.webp": encoded(rgba, "WEBP", lossless=True),
        "lossy.webp": encoded(rgb, "WEBP"),
        "a.gif": encoded(palette, "GIF"),
        "a.bmp": encoded(rgb, "BMP"),
        "a.tga": encoded(rgb, "TGA"),
        "rle.tga": encoded(rgba, "TGA", rle=True),
        "a.psd": psd(rgb),
        "a.hdr": cv2.imencode(".hdr", noise(height, width + 2, dtype=np.float32))[1].tobytes(),
        "a.ppm": encoded(rgb, "PPM"),
        "plain.ppm": f"P3 {width} {height} # note\n255\n{plain}\n".encode(),
        "a.pbm": encoded(rgb[..., 0] > 127, "PPM"),
        "a.pfm": f"PF\n{width} {height}\n-1\n".encode() + (rgb / 255).astype("<f4").tobytes(),
        "a.npy": npy(rgb),
    }


def one_of_each_by_module():
    """The same for the formats that a module reads."""
    rgb = scene(32, 34)
    return {
        "a.exr": cv2.imencode(".exr", noise(3, 4, dtype=np.float32))[1].tobytes(),
        "a.jp2": cv2.imencode(".jp2", rgb // 128 * 8)[1].tobytes(),
        "a.ras": cv2.imencode(".ras", rgb[:3, :4])[1].tobytes(),
        "a.dcm": dicom(noise(3, 4, 1, np.uint16)),
    }
