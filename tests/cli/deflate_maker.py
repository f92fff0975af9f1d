"""Streams of Deflate from the usual compressors, and data that tries each part of a decoder."""

import ctypes
import struct
import zlib

import numpy as np

from makers import scene

STRATEGIES = [
    zlib.Z_DEFAULT_STRATEGY,
    zlib.Z_FILTERED,
    zlib.Z_HUFFMAN_ONLY,
    zlib.Z_RLE,
    zlib.Z_FIXED,
]


def by_zlib(data, level=6, strategy=zlib.Z_DEFAULT_STRATEGY, memory=8, flush_every=1 << 40):
    compressor = zlib.compressobj(level, zlib.DEFLATED, -15, memory, strategy)
    parts = []
    for at in range(0, len(data), flush_every):
        parts += [compressor.flush(zlib.Z_SYNC_FLUSH)] if at else []
        parts.append(compressor.compress(data[at : at + flush_every]))
    return b"".join([*parts, compressor.flush()])


def by_libdeflate(data, level):
    library = ctypes.CDLL("libdeflate.so.0")
    library.libdeflate_alloc_compressor.restype = ctypes.c_void_p
    library.libdeflate_deflate_compress.restype = ctypes.c_size_t
    compressor = ctypes.c_void_p(library.libdeflate_alloc_compressor(level))
    room = ctypes.create_string_buffer(2 * len(data) + 1000)
    size = library.libdeflate_deflate_compress(
        compressor, data, ctypes.c_size_t(len(data)), room, ctypes.c_size_t(len(room))
    )
    library.libdeflate_free_compressor(compressor)
    return room.raw[:size]


class IsalStream(ctypes.Structure):
    _fields_ = (
        ("next_in", ctypes.c_char_p),
        ("avail_in", ctypes.c_uint32),
        ("total_in", ctypes.c_uint32),
        ("next_out", ctypes.c_void_p),
        ("avail_out", ctypes.c_uint32),
        ("total_out", ctypes.c_uint32),
        ("hufftables", ctypes.c_void_p),
        ("level", ctypes.c_uint32),
        ("level_buf_size", ctypes.c_uint32),
        ("level_buf", ctypes.c_void_p),
        ("end_of_stream", ctypes.c_uint16),
        ("rest", ctypes.c_char * (1 << 18)),
    )


def by_isal(data, level):
    library, stream = ctypes.CDLL("libisal.so.2"), IsalStream()
    room, memory = (ctypes.create_string_buffer(size) for size in (2 * len(data) + 1000, 1 << 19))
    library.isal_deflate_init(ctypes.byref(stream))
    stream.next_in, stream.avail_in, stream.end_of_stream = data, len(data), 1
    stream.next_out, stream.avail_out = ctypes.addressof(room), len(room)
    stream.level, stream.level_buf, stream.level_buf_size = level, ctypes.addressof(memory), 1 << 19
    assert library.isal_deflate(ctypes.byref(stream)) == 0
    return room.raw[: stream.total_out]


# Each gives a bare stream.
COMPRESSORS = [
    *[
        lambda data, level=level, strategy=strategy: by_zlib(data, level, strategy)
        for level in range(10)
        for strategy in STRATEGIES
    ],
    *[lambda data, level=level: by_libdeflate(data, level) for level in range(13)],
    *[lambda data, level=level: by_isal(data, level) for level in range(4)],
    lambda data: by_zlib(data, memory=9),
    lambda data: by_zlib(data, flush_every=100_000),
]


def as_zlib(stream, data):
    return b"\x78\x9c" + stream + struct.pack(">I", zlib.adler32(data))


def as_gzip(stream, data):
    return b"\x1f\x8b\x08" + bytes(7) + stream + struct.pack("<II", zlib.crc32(data), len(data))


def mixed_bytes(size, seed):
    """Parts of many kinds, so that one stream has blocks and matches of every sort."""
    random = np.random.default_rng(seed)

    def part(count):
        match int(random.integers(8)):
            case 0:
                return random.bytes(count)
            case 1:
                return bytes([int(random.integers(256))]) * count
            case 2:
                period = random.bytes(int(random.choice([2, 3, 7, 257, 4097, 32500, 32768])))
                return period * (count // len(period) + 2)
            case 3:
                words = [random.bytes(int(n)) for n in random.integers(2, 12, 300)]
                return b"".join(words[i] for i in random.zipf(1.3, count // 6) % 300)
            case 4:
                # Rare symbols get the longest codes.
                return np.minimum(random.geometric(0.4, count), 255).astype(np.uint8).tobytes()
            case 5:
                # A stored block that holds a stream is full of false headers.
                return by_zlib(random.integers(0, 40, count, np.uint8).tobytes(), memory=6)
            case 6:
                return np.diff(scene(count // 900 + 1, 300, seed), axis=1).tobytes()
        return random.normal(size=count // 4 + 1).astype("f4").tobytes()

    data = bytearray()
    while len(data) < size:
        data += part(int(random.integers(1, min(size // 3, 400_000) + 2)))
    return bytes(data[:size])


def damaged(stream, random):
    """Headers are short, so half the damage goes to the start, where one is sure to be."""
    data = bytearray(stream)
    at = int(random.integers(len(data) if random.random() < 0.5 else min(len(data), 80)))
    match int(random.integers(6)):
        case 0:
            del data[at:]
        case 1:
            del data[at : at + int(random.integers(1, 9))]
        case 2:
            data[at:at] = random.bytes(int(random.integers(1, 9)))
        case 3:
            data[at : at + 40] = bytes([int(random.choice([0, 255]))]) * len(data[at : at + 40])
        case _:
            data[at] ^= 1 << int(random.integers(8))
    return bytes(data)
