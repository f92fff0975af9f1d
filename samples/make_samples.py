"""Write the sample files beside this script. Needs NumPy, Pillow and netCDF4."""

import io
import tarfile
from pathlib import Path

import netCDF4
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float64]

WIDTH, HEIGHT, PASSES = 640, 360, 96
# Place on the floor (x, z), radius, and colour in linear light.
MARBLES = [
    (0.0, 0.6, 1.0, (0.80, 0.03, 0.03)),
    (-1.95, 0.1, 0.75, (0.95, 0.62, 0.02)),
    (1.9, 0.0, 0.8, (0.02, 0.14, 0.80)),
    (-0.85, -1.45, 0.45, (0.03, 0.55, 0.10)),
    (0.8, -1.6, 0.38, (0.95, 0.25, 0.02)),
    (-3.3, 1.9, 0.7, (0.35, 0.04, 0.62)),
    (3.5, 2.2, 0.65, (0.02, 0.58, 0.58)),
    (2.35, -1.7, 0.27, (0.90, 0.12, 0.42)),
    (-2.3, -1.6, 0.24, (0.05, 0.42, 0.90)),
]


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i", a, b))


def intersect(start: Floats, way: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """The distance to what each ray hits, and which marble that is; -1 is the floor."""
    distance = np.where(way[:, 1] < 0, -start[:, 1] / np.minimum(way[:, 1], -1e-9), np.inf)
    which = np.full(len(way), -1)
    for index, (x, z, radius, _) in enumerate(MARBLES):
        offset = start - np.array([x, radius, z])
        along = dot(offset, way)
        square = along**2 - dot(offset, offset) + radius**2
        near = -along - np.sqrt(np.maximum(square, 0))
        hit = (square > 0) & (near > 1e-4) & (near < distance)
        distance, which = np.where(hit, near, distance), np.where(hit, index, which)
    return distance, which


def trace(start: Floats, way: Floats, bounces: int, random: np.random.Generator) -> Floats:
    """The light along each ray: a soft sun, a sky, and glossy reflections."""
    sky = np.array([0.75, 0.85, 1.0]) - np.abs(way[:, 1:2]) * np.array([0.45, 0.35, 0.1])
    sun = unit(np.array([-0.55, 0.75, -0.45]))
    light: Floats = sky + 30 * (dot(way, sun) > 0.985)[:, None]
    distance, which = intersect(start, way)
    hit = np.isfinite(distance)
    way, which = way[hit], which[hit]
    point = start[hit] + distance[hit, None] * way
    centres = np.array([(x, radius, z) for x, z, radius, _ in MARBLES])
    floor = (which < 0)[:, None]
    normal = np.where(floor, np.array([0.0, 1.0, 0.0]), unit(point - centres[which]))
    colour = np.where(floor, np.array([0.72, 0.68, 0.62]), np.array([m[3] for m in MARBLES])[which])

    def is_open(towards: Floats) -> Floats:
        return np.isinf(intersect(point + 1e-3 * normal, towards)[0]).astype(float)

    to_sun = unit(sun + 0.08 * random.normal(size=point.shape))
    to_sky = unit(normal + unit(random.normal(size=point.shape)))
    lit = 0.8 * is_open(to_sun) * np.maximum(dot(normal, to_sun), 0) + 0.3 * is_open(to_sky) + 0.08
    surface = colour * lit[:, None]
    if bounces > 0:
        facing = -dot(way, normal)[:, None]
        gloss = 0.05 + 0.6 * (1 - facing) ** 5
        mirrored = trace(point + 1e-3 * normal, way + 2 * facing * normal, bounces - 1, random)
        surface += gloss * (mirrored - surface)
    light[hit] = surface
    return light


def marbles() -> Image.Image:
    random = np.random.default_rng(1)
    eye = np.array([0.0, 3.3, -8.6])
    ahead = unit(np.array([0.0, 0.55, 0.0]) - eye)
    right = np.array([1.0, 0.0, 0.0])
    up = np.cross(ahead, right)
    rows, columns = np.divmod(np.arange(WIDTH * HEIGHT), WIDTH)
    total = np.zeros((WIDTH * HEIGHT, 3))
    for _ in range(PASSES):
        x = (columns + random.random() - WIDTH / 2) / WIDTH * 0.8
        y = (HEIGHT / 2 - rows - random.random()) / WIDTH * 0.8
        way = unit(ahead + x[:, None] * right + y[:, None] * up)
        total += np.minimum(trace(np.broadcast_to(eye, way.shape), way, 1, random), 1)
    stored = np.round(255 * (total / PASSES) ** (1 / 2.2))
    return Image.fromarray(stored.astype(np.uint8).reshape(HEIGHT, WIDTH, 3))


def write_shard(picture: Image.Image, path: Path) -> None:
    """Eight tiles of the picture, as in WebDataset. A tile's label is the number of its row."""
    width, height = WIDTH // 4, HEIGHT // 2
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as shard:
        for index in range(8):
            row, column = divmod(index, 4)
            left, top = column * width, row * height
            picture.crop((left, top, left + width, top + height)).save(tile := io.BytesIO(), "JPEG")
            for extension, data in (("jpg", tile.getvalue()), ("cls", b"%d" % row)):
                member = tarfile.TarInfo(f"{index:04}.{extension}")
                member.size = len(data)
                shard.addfile(member, io.BytesIO(data))


def write_climate(path: Path) -> None:
    """A year of invented air temperatures, in which the southernmost row is missing."""
    axes = {"time": np.arange(1, 13), "lat": np.arange(-85, 90, 10), "lon": np.arange(5, 360, 10)}
    month, lat, lon = np.meshgrid(*axes.values(), indexing="ij")
    season = -15 * np.sin(np.radians(lat)) * np.cos(np.radians(30 * (month - 1)))
    kelvin = 250 + 50 * np.cos(np.radians(lat)) + season + 2 * np.sin(np.radians(3 * lon))
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "i4", name)[:] = values
        tas = file.createVariable("tas", "f4", tuple(axes), fill_value=-999)
        tas.units = "K"
        # Quarters of a degree are exact in float32, and so print in few digits.
        tas[:] = np.where(lat < -80, -999, np.round(4 * kelvin) / 4)


def main() -> None:
    here = Path(__file__).parent
    picture = marbles()
    picture.save(here / "marbles.png", optimize=True)
    picture.save(here / "marbles.jpg", quality=90)
    write_shard(picture, here / "shard.tar")
    write_climate(here / "climate.nc")
    # Exactly 1000, but adding in float32 or float64 loses every 1 beside the 1e30.
    np.save(here / "cancel.npy", np.tile(np.array([1e30, 1, -1e30], np.float32), 1000))
    np.full(1000, 0.1, "<f4").tofile(here / "tenths.f32")


if __name__ == "__main__":
    main()
