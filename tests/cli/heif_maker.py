"""HEIC, AVIF and JPEG XL files from the libraries' own tools, and HEIF containers put together."""

import struct
import subprocess
from pathlib import Path

import cv2
import numpy as np

from makers import png, write


def tool(*command):
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True
    ).stdout


def encode(name, pixels, *options):
    """By the encoder that the name's extension calls for. `pixels` may be a file's name."""
    source = pixels if isinstance(pixels, str) else write("source.png", png(pixels))
    if name.endswith("heic"):
        tool("heif-enc", "-p", "preset=ultrafast", *options, source, "-o", name)
    elif name.endswith("avif"):
        tool("avifenc", "-s", 10, *options, source, name)
    else:
        tool("cjxl", source, name, "-e", 3, *options)
    return name


def decode(name):
    """Gray, RGB or RGBA, by the library's own tool."""
    command = {"heic": "heif-convert", "avif": "avifdec", "jxl": "djxl"}[name.split(".")[-1]]
    tool(command, name, "decoded.png")
    pixels = cv2.imread("decoded.png", cv2.IMREAD_UNCHANGED)
    return pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def box(name, *parts):
    return struct.pack(">I", 8 + sum(map(len, parts))) + name + b"".join(parts)


def full_box(name, *parts, version=0):
    return box(name, bytes([version, 0, 0, 0]), *parts)


def size_of(width, height):
    return full_box(b"ispe", struct.pack(">II", width, height))


class Essential(bytes):
    """A property that container() marks as essential."""


def crop_of(width, height, x, y):
    """`x` and `y` are from the image's centre to the crop's, in whole or half pixels."""
    return Essential(
        box(b"clap", struct.pack(">8i", width, 1, height, 1, int(2 * x), 2, int(2 * y), 2))
    )


def alpha_of(item):
    """The same item as an alpha image."""
    urn = {b"hvc1": b"urn:mpeg:hevc:2015:auxid:1"}.get(
        item[0], b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha"
    )
    return having(item, Essential(full_box(b"auxC", urn + b"\0")))


def having(item, *properties):
    return item[0], item[1], [*item[2], *properties]


def coded(pixels, kind="heic", options=None):
    """An item for container(). By default it is lossless, which takes gray pixels. For HEVC, their
    sides are multiples of 64."""
    lossless = {"heic": "-L", "avif": "-y 400 --min 0 --max 0"}[kind]
    file = Path(encode(f"tile.{kind}", pixels, *(options or lossless).split())).read_bytes()
    item_type, configuration = {"heic": (b"hvc1", b"hvcC"), "avif": (b"av01", b"av1C")}[kind]
    start = file.index(configuration) - 4
    end = start + int.from_bytes(file[start : start + 4], "big")
    data = file[file.index(b"mdat") + 4 :]
    return item_type, data, [Essential(file[start:end]), size_of(*pixels.shape[1::-1])]


def identity(width, height, *properties):
    return b"iden", b"", [size_of(width, height), *properties]


def grid(rows, columns, width, height, *properties):
    data = struct.pack(">4B2H", 0, 0, rows - 1, columns - 1, width, height)
    return b"grid", data, [size_of(width, height), *properties]


def container(items, references=(), primary=1):
    """An item is its type, data and properties, and a reference its type and ids, from 1."""
    infos, properties, associations = [], [], []
    for number, (kind, _, own) in enumerate(items, 1):
        infos.append(full_box(b"infe", struct.pack(">HH", number, 0), kind, b"\0", version=2))
        properties += [each for each in dict.fromkeys(own) if each not in properties]
        indices = [properties.index(each) + 1 + 128 * isinstance(each, Essential) for each in own]
        associations.append(struct.pack(">HB", number, len(own)) + bytes(indices))
    brand = b"avif" if any(item[0] == b"av01" for item in items) else b"heic"
    links = [
        box(kind, struct.pack(f">{len(to) + 2}H", of, len(to), *to)) for kind, of, *to in references
    ]

    def head(start):
        offsets = start + np.cumsum([0, *(len(item[1]) for item in items)])
        places = [
            struct.pack(">3H2I", i + 1, 0, 1, offsets[i], len(item[1]))
            if item[1]
            else struct.pack(">3H", i + 1, 0, 0)
            for i, item in enumerate(items)
        ]
        return box(b"ftyp", brand, bytes(4), b"mif1", brand) + full_box(
            b"meta",
            full_box(b"hdlr", bytes(4), b"pict", bytes(13)),
            full_box(b"pitm", struct.pack(">H", primary)),
            full_box(b"iloc", struct.pack(">2H", 0x4400, len(items)), *places),
            full_box(b"iinf", struct.pack(">H", len(items)), *infos),
            full_box(b"iref", *links),
            box(
                b"iprp",
                box(b"ipco", *properties),
                full_box(b"ipma", struct.pack(">I", len(items)), *associations),
            ),
        )

    return head(len(head(0)) + 8) + box(b"mdat", *(item[1] for item in items))
