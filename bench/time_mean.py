"""Race the mean and the deviation along time against xarray and NumPy, in NetCDF and in Zarr."""

import os
from pathlib import Path

import h5py
import netCDF4
import numcodecs
import numpy as np
import xarray
import zarr

import timing
from datasets import Datasets
from timing import Command

GRID = (721, 1440)
DISTINCT_STEPS = 8
# libhdf5 lets only one thread in at a time, so processes can be the faster way.
PEERS = {
    "xarray in threads": "xarray-threads",
    "xarray in processes": "xarray-processes",
    "NumPy in processes": "chunks-moments",
}


def first_steps() -> xarray.Dataset:
    """A smooth field with noise, which deflate shrinks as it does real ones."""
    climate = 250 + 50 * np.cos(np.linspace(-1.5, 1.5, GRID[0]))[:, None]
    weather = np.random.default_rng(0).normal(size=(DISTINCT_STEPS, *GRID))
    return xarray.Dataset(
        {"tas": (("time", "lat", "lon"), (climate + weather).round(2).astype("f4"))}
    )


def netcdf(data: Datasets, steps: int) -> Path:
    def make(path: Path) -> None:
        with netCDF4.Dataset(path, "w") as file:
            for name, size in zip(("time", "lat", "lon"), (steps, *GRID), strict=True):
                file.createDimension(name, size)
            tas = file.createVariable(
                "tas",
                "f4",
                tuple(file.dimensions),
                zlib=True,
                chunksizes=(1, *GRID),
                fill_value=np.nan,
            )
            tas[:DISTINCT_STEPS] = first_steps()["tas"].values
        with h5py.File(path, "r+") as file:
            stored = file["tas"].id
            for i in range(DISTINCT_STEPS, steps):
                stored.write_direct_chunk(
                    (i, 0, 0), stored.read_direct_chunk((i % DISTINCT_STEPS, 0, 0))[1]
                )

    return data.once(f"{steps}-steps.nc", make)


def zarr_store(data: Datasets, steps: int) -> Path:
    def make(path: Path) -> None:
        coding = {
            "chunks": (1, *GRID),
            "filters": [numcodecs.Shuffle(4)],
            "compressors": numcodecs.Zlib(4),
        }
        first_steps().to_zarr(path, zarr_format=2, encoding={"tas": coding}, consolidated=False)
        zarr.open_array(path / "tas").resize((steps, *GRID))
        for i in range(DISTINCT_STEPS, steps):
            os.link(path / f"tas/{i % DISTINCT_STEPS}.0.0", path / f"tas/{i}.0.0")
        zarr.consolidate_metadata(path)

    return data.once(f"{steps}-steps.zarr", make)


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--scale", type=float, default=1, help="shrinks the inputs")
    args = parser.parse_args()
    data = Datasets(args.work, args.photos)
    steps = int(args.scale * 2**32 / (4 * GRID[0] * GRID[1]))
    ours, theirs = args.work / "ours.npz", args.work / "theirs.npz"
    print(f"{timing.describe_machine(args.program)}, {steps} steps. Seconds.\n")
    timing.print_row("Format", "grayhound", "Its peak memory", "Peers", "Ratio to the fastest")
    timing.print_row("---", "---:", "---:", "---", "---:")
    for name, make in {"netcdf": netcdf, "zarr": zarr_store}.items():
        if args.only and name not in args.only:
            continue
        path = make(data, steps)
        own: Command = [
            args.program,
            "stats",
            path / "tas",
            "--axis",
            "time",
            "--columns",
            "mean,std",
        ]
        own = [*own, "--memory", "512M", "-o", ours]
        timing.run_once(own)
        own_seconds = timing.measure(own, args.seconds).seconds
        seconds = {}
        for title, peer in PEERS.items():
            theirs.unlink(missing_ok=True)
            command = timing.peer(peer, path / "tas", theirs)
            seconds[title] = timing.measure(command, args.seconds).seconds
            for figure in ("mean", "std"):
                np.testing.assert_allclose(np.load(theirs)[figure], np.load(ours)[figure], 1e-3)
        timing.print_row(
            name,
            f"{own_seconds:.3g}",
            f"{timing.peak_bytes(own) / 2**20:.0f} MiB",
            ", ".join(f"{title} {time:.3g}" for title, time in seconds.items()),
            f"{min(seconds.values()) / own_seconds:.1f}×",
        )


if __name__ == "__main__":
    main()
