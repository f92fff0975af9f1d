"""Race the mean and the deviation along time against xarray with dask, in NetCDF and in Zarr."""

import os
import sys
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
# With skipna=False and sums in float32, xarray does the least work that it can.
XARRAY = """import os, sys, dask, numpy, xarray
if __name__ == "__main__":
    path, workers, output = sys.argv[1:]
    if workers == "processes":
        import distributed
        cores = len(os.sched_getaffinity(0))
        client = distributed.Client(n_workers=cores, threads_per_worker=1, dashboard_address=None)
    tas = xarray.open_dataset(path, chunks={"time": 16})["tas"]
    mean, std = dask.compute(tas.mean("time", skipna=False), tas.std("time", skipna=False))
    numpy.savez(output, mean=mean, std=std)"""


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
    script, ours, theirs = (args.work / name for name in ("xr.py", "ours.npz", "theirs.npz"))
    script.write_text(XARRAY)
    print(f"{timing.describe_machine(args.program)}, {steps} steps. Seconds.\n")
    timing.print_row("Format", "grayhound", "Its peak memory", "xarray", "Ratio")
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
        # libhdf5 lets only one thread in at a time, so processes can be the faster way.
        peers: dict[str, Command] = {
            workers: [sys.executable, script, path, workers, theirs]
            for workers in ("threads", "processes")
        }
        timing.run_once(own)
        runs = {workers: timing.measure(peer, args.seconds) for workers, peer in peers.items()}
        best = min(runs, key=lambda workers: runs[workers].seconds)
        runs["ours"] = timing.measure(own, args.seconds)
        for figure in ("mean", "std"):
            np.testing.assert_allclose(np.load(theirs)[figure], np.load(ours)[figure], 1e-3)
        timing.print_row(
            name,
            f"{runs['ours'].seconds:.3g}",
            f"{timing.peak_bytes(own) / 2**20:.0f} MiB",
            ", ".join(f"{runs[workers].seconds:.3g} in {workers}" for workers in peers),
            f"{runs[best].seconds / runs['ours'].seconds:.1f}×",
        )


if __name__ == "__main__":
    main()
