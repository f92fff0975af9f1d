"""The inputs of the benchmarks. Each is made once and kept in the work folder."""

import io
import os
import struct
import tarfile
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import cv2
import h5py
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageDraw

Pixels = NDArray[np.uint8]


def load_photos(folder: Path | None) -> list[Pixels]:
    """The colour photographs under a folder, or else noise with a photograph's spectrum."""
    if folder:
        found = [
            cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
            for path in sorted(folder.rglob("*"))
            if path.suffix in (".png", ".jpg")
        ]
        return [
            np.asarray(photo, np.uint8)
            for photo in found
            if photo is not None and np.ptp(photo, axis=2).any()
        ]
    random = np.random.default_rng(0)
    photos = []
    for _ in range(6):
        total = np.full((1000, 1500, 3), 128.0)
        for scale in (1, 2, 4, 8, 16, 32, 64, 128):
            shape = (1000 // scale + 2, 1500 // scale + 2)
            octave = random.normal(size=(*shape, 1)) + 0.25 * random.normal(size=(*shape, 3))
            total += (
                5 * scale**0.35 * cv2.resize(octave, (1500, 1000), interpolation=cv2.INTER_CUBIC)
            )
        photos.append(total.clip(0, 255).astype(np.uint8))
    return photos


def collage(photos: list[Pixels], width: int, height: int, seed: int) -> Pixels:
    """Crops of the photographs side by side, never scaled, so that all their detail stays."""
    random = np.random.default_rng(seed)
    canvas = np.empty((height, width, 3), np.uint8)
    for top in range(0, height, 375):
        for left in range(0, width, 500):
            tile = canvas[top : top + 375, left : left + 500]
            photo = photos[random.integers(len(photos))]
            photo = np.tile(photo, (-(-375 // photo.shape[0]), -(-500 // photo.shape[1]), 1))
            y, x = (random.integers(photo.shape[axis] - tile.shape[axis] + 1) for axis in (0, 1))
            tile[:] = photo[y : y + tile.shape[0], x : x + tile.shape[1]]
    return canvas


@dataclass
class Kind:
    """A kind of image file. A folder of more than `distinct` has hard links to that many."""

    name: str
    extension: str
    distinct: int
    save: Callable[[list[Pixels], int, Path], None]


def save_camera_file(photos: list[Pixels], seed: int, path: Path) -> None:
    """A phone's 12 MP. Every third was taken upright, and so needs a quarter turn."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6 if seed % 3 == 2 else 1
    Image.fromarray(collage(photos, 4032, 3024, seed)).save(path, quality=92, exif=exif)


def save_web_file(photos: list[Pixels], seed: int, path: Path) -> None:
    """As in a scraped data set, whose files come from many encoders."""
    random = np.random.default_rng([seed, 1])
    width, height = random.integers(250, 700, 2)
    Image.fromarray(collage(photos, width, height, seed)).save(
        path,
        quality=int(random.integers(70, 97)),
        subsampling="4:4:4" if seed % 3 == 0 else "4:2:0",
        optimize=seed % 2 == 0,
        progressive=seed % 5 == 4,
    )


def save_frame(photos: list[Pixels], seed: int, path: Path) -> None:
    """A PNG as in a data set. A tenth have alpha, and a third were written in a hurry."""
    width, height = np.random.default_rng([seed, 2]).integers(400, 1300, 2)
    image = Image.fromarray(collage(photos, width, height, seed))
    image.convert("RGBA" if seed % 10 == 9 else "RGB").save(
        path, compress_level=1 if seed % 3 == 0 else 6
    )


def document(photos: list[Pixels], width: int, height: int, seed: int) -> Image.Image:
    """Lines of text on a flat ground, under a coloured bar and around a photograph."""
    random = np.random.default_rng([seed, 3])
    image = Image.new("RGB", (width, height), "#faf8f2")
    image.paste(f"#{random.integers(1 << 24):06x}", (0, 0, width, 40))
    letters = np.frombuffer(b"etaoinshrdlucmfw    ", np.uint8)
    pen = ImageDraw.Draw(image)
    for top in range(60, height - 20, 16):
        line = random.choice(letters, random.integers(width // 14, width // 7))
        pen.text((40, top), line.tobytes().decode(), "#14141e")
    photo = Image.fromarray(collage(photos, width // 4, height // 4, seed))
    image.paste(photo, (width // 2, height // 3))
    return image


def save_screenshot(photos: list[Pixels], seed: int, path: Path) -> None:
    """A tenth have a palette."""
    image = document(photos, 1920, 1080, seed)
    (image.quantize() if seed % 10 == 9 else image).save(path)


def save_large_png(photos: list[Pixels], seed: int, path: Path) -> None:
    Image.fromarray(collage(photos, 4000, 3000, seed)).save(path, compress_level=(1, 6)[seed % 2])


def save_scan(photos: list[Pixels], seed: int, path: Path) -> None:
    """A4 at 300 dpi with a sensor's noise, in LZW or in Deflate, with the horizontal predictor."""
    page = np.asarray(document(photos, 1240, 1754, seed).resize((2480, 3508)))
    grain = np.random.default_rng([seed, 4]).integers(-2, 3, page.shape, np.int16)
    Image.fromarray((page + grain).clip(0, 255).astype(np.uint8)).save(
        path, compression=("tiff_lzw", "tiff_adobe_deflate")[seed % 2], tiffinfo={317: 2}
    )


def uniform(width: int, height: int, extension: str) -> Kind:
    """JPEG at quality 90, or PNG as most programs write it, with zlib's default level."""

    def save(photos: list[Pixels], seed: int, path: Path) -> None:
        Image.fromarray(collage(photos, width, height, seed)).save(path, quality=90)

    distinct = min(1000, max(400_000_000 // (width * height), 1))
    return Kind(f"{width}x{height}", extension, distinct, save)


CAMERA = Kind("camera", "jpg", 32, save_camera_file)
WEB = Kind("web", "jpg", 1000, save_web_file)
FRAMES = Kind("frames", "png", 256, save_frame)
SCREENS = Kind("screens", "png", 64, save_screenshot)
LARGE = Kind("large", "png", 16, save_large_png)
SCANS = Kind("scans", "tif", 16, save_scan)


def field() -> bytes:
    """4 MiB of a smooth field with noise, which deflate shrinks as it does real ones."""
    waves = 280 + 20 * np.sin(np.arange(1 << 20) / 5000)
    return bytes((waves + np.random.default_rng(0).normal(size=1 << 20)).round(2).astype("f4"))


class Datasets:
    def __init__(self, work: Path, photos: Path | None) -> None:
        self.work, self.photos = work, photos
        work.mkdir(parents=True, exist_ok=True)

    def once(self, name: str, make: Callable[[Path], None]) -> Path:
        if not (path := self.work / name).exists():
            make(part := self.work / f"part-{name}")
            part.rename(path)
            # Otherwise the first contender would compete with the writing to disk.
            os.sync()
        return path

    def images(self, kind: Kind, count: int) -> Path:
        def make(folder: Path) -> None:
            folder.mkdir(exist_ok=True)
            names = [folder / f"{i:06}.{kind.extension}" for i in range(count)]
            if count <= kind.distinct:
                photos = load_photos(self.photos)
                with ThreadPoolExecutor(os.cpu_count()) as pool:
                    list(pool.map(lambda i: kind.save(photos, i, names[i]), range(count)))
                return
            originals = sorted(self.images(kind, kind.distinct).iterdir())
            for i, name in enumerate(names):
                name.unlink(missing_ok=True)
                os.link(originals[i % kind.distinct], name)

        return self.once(f"{count}-{kind.name}-{kind.extension}", make)

    def array(self, dtype: str, gibibytes: float) -> Path:
        """Normal deviates, or uniform integers. A block of 64 MiB repeats."""

        def make(path: Path) -> None:
            random = np.random.default_rng(0)
            size = (64 << 20) // np.dtype(dtype).itemsize
            block = random.normal(size=size) if dtype[0] == "f" else random.integers(0, 2**31, size)
            data = block.astype(dtype).tobytes()
            with path.open("wb") as file:
                for _ in range(max(round(gibibytes * 16), 1)):
                    file.write(data)

        return self.once(f"{gibibytes:g}GiB.{dtype}", make)

    def chunked(self, gibibytes: float) -> Path:
        """An HDF5 data set in deflated, shuffled chunks of 1 MiB."""

        def make(path: Path) -> None:
            with h5py.File(path, "w") as file:
                shape = (int(gibibytes * 1024), 512, 512)
                x = file.create_dataset(
                    "x", shape, "f4", chunks=(1, 512, 512), shuffle=True, compression=4
                )
                x[:4] = np.frombuffer(field(), "f4").reshape(4, 512, 512)
                file.flush()
                for i in range(4, len(x)):
                    x.id.write_direct_chunk((i, 0, 0), x.id.read_direct_chunk((i % 4, 0, 0))[1])

        return self.once(f"{gibibytes:g}GiB.h5", make)

    def gzip_stream(self, gibibytes: float) -> Path:
        """One stream of floats, as gzip writes it, in which the blocks of a field repeat."""

        def make(path: Path) -> None:
            data, count = field(), int(gibibytes * 256)
            compressor = zlib.compressobj(wbits=-15)
            blocks = compressor.compress(data) + compressor.flush(zlib.Z_FULL_FLUSH)
            checksum = reduce(lambda crc, _: zlib.crc32(data, crc), range(count), 0)
            trailer = struct.pack("<II", checksum, count * len(data) % 2**32)
            with path.open("wb") as file:
                file.write(b"\x1f\x8b\x08" + bytes(7))
                file.writelines([*[blocks] * count, compressor.flush(), trailer])

        return self.once(f"{gibibytes:g}GiB-stream.f32.gz", make)

    def tar_of_arrays(self, members: int, member_bytes: int) -> Path:
        """Each member is the same .npy file of float32."""

        def make(path: Path) -> None:
            values = np.random.default_rng(0).standard_normal(member_bytes // 4, np.float32)
            np.save(member := io.BytesIO(), values)
            with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as archive:
                for index in range(members):
                    entry = tarfile.TarInfo(f"{index:06}.npy")
                    entry.size = member.getbuffer().nbytes
                    member.seek(0)
                    archive.addfile(entry, member)

        return self.once(f"{members}x{member_bytes}.tar", make)
