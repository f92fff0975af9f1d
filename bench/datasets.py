"""The inputs of the benchmarks. Each is made once and kept in the work folder."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
JPEG_QUALITY = 90


def load_photos(folder: Path | None) -> list[Pixels]:
    """The colour photographs under a folder, or else noise with a photograph's spectrum."""
    if folder:
        found = [
            cv2.imread(str(path))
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


class Datasets:
    def __init__(self, work: Path, photos: Path | None) -> None:
        self.work, self.photos = work, photos
        work.mkdir(parents=True, exist_ok=True)

    def _once(self, name: str, make: Callable[[Path], None]) -> Path:
        if not (path := self.work / name).exists():
            make(part := self.work / f"part-{name}")
            part.rename(path)
        return path

    def images(self, count: int, width: int, height: int, extension: str) -> Path:
        """A folder of images. Past 400 million pixels or 1,000 files, hard links repeat them."""

        def make(folder: Path) -> None:
            folder.mkdir(exist_ok=True)
            photos = load_photos(self.photos)
            names = [folder / f"{i:06}.{extension}" for i in range(count)]
            distinct = min(count, 1000, max(400_000_000 // (width * height), 1))
            # PNG as most programs write it: filters chosen by row, and zlib's default level.
            setting = (
                [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
                if extension == "jpg"
                else [cv2.IMWRITE_PNG_COMPRESSION, 6]
            )
            if extension == "png":
                setting += [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_ALL_FILTERS]
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                written = pool.map(
                    lambda i: cv2.imwrite(
                        str(names[i]), collage(photos, width, height, i), setting
                    ),
                    range(distinct),
                )
                if not all(written):
                    raise OSError(f"cannot write into {folder}")
            for i in range(distinct, count):
                names[i].unlink(missing_ok=True)
                os.link(names[i % distinct], names[i])

        return self._once(f"{count}-{width}x{height}-{extension}", make)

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
                os.fsync(file.fileno())

        return self._once(f"{gibibytes:g}GiB.{dtype}", make)
