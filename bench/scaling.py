"""How time and memory grow with threads, ranks, files, members and bytes. Needs GNU time."""

import io
import os
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from pathlib import Path

import cv2
import h5py
import netCDF4
import numpy as np
import zarr

import timing
from datasets import CAMERA, Datasets, uniform
from timing import Command


class Inputs(Datasets):
    """The inputs on which a simple design takes quadratic time, or too much memory."""

    def archive(self, members: int, extension: str = "tar.gz", member_bytes: int = 40_000) -> Path:
        """Its members are arrays of small numbers, which compress to about a third."""

        def make(path: Path) -> None:
            random = np.random.default_rng(0)
            with tarfile.open(plain := path.with_name("part.tar"), "w") as archive:
                for index in range(members):
                    np.save(member := io.BytesIO(), random.integers(0, 9, member_bytes // 2, "i2"))
                    entry = tarfile.TarInfo(f"{index:06}.npy")
                    entry.size = member.tell()
                    archive.addfile(entry, io.BytesIO(member.getvalue()))
            if extension == "tar.gz":
                subprocess.run(["gzip", "-1f", plain], check=True)
            plain.with_suffix(f".{extension}").rename(path)

        return self.once(f"{members}x{member_bytes}-small.{extension}", make)

    def shuffled_list(self, members: int) -> Path:
        archive = self.archive(members)
        order = np.random.default_rng(0).permutation(members)
        path = self.work / f"shuffled-{members}.txt"
        path.write_text("".join(f"{archive}/{index:06}.npy\n" for index in order))
        return path

    def alternating_list(self, members: int, extension: str) -> Path:
        """It takes turns among ten copies of an archive."""

        def make(folder: Path) -> None:
            timing.empty(folder)
            for number in range(10):
                shutil.copy(self.archive(members, extension), folder / f"{number}.{extension}")

        folder = self.once(f"10x{members}-{extension}", make)
        names = (f"{folder}/{i % 10}.{extension}/{i // 10:06}.npy\n" for i in range(10 * members))
        path = self.work / f"alternating-{members}-{extension}.txt"
        path.write_text("".join(names))
        return path

    def tar_of_tars(self, count: int) -> Path:
        def make(path: Path) -> None:
            with tarfile.open(path, "w") as archive:
                for index in range(count):
                    archive.add(self.tar_of_arrays(100, 4000), f"n{index:04}.tar")

        return self.once(f"{count}-tars.tar", make)

    def hdf5(self, shape: tuple[int, ...], chunks: tuple[int, ...]) -> Path:
        def make(path: Path) -> None:
            values = np.random.default_rng(0).integers(0, 999, shape).astype("f4")
            with h5py.File(path, "w") as file:
                file.create_dataset("x", data=values, chunks=chunks, compression=1)

        return self.once("x".join(map(str, shape + chunks)) + ".h5", make)

    def records(self, variables: int) -> Path:
        def make(path: Path) -> None:
            with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET") as file:
                file.set_fill_off()
                file.createDimension("time", None)
                made = [file.createVariable(f"v{i}", "f4", ("time",)) for i in range(variables)]
                for variable in made:
                    variable[:2000] = np.arange(2000)

        return self.once(f"{variables}-records.nc", make)

    def store(self, chunks: int) -> Path:
        def make(path: Path) -> None:
            values = np.random.default_rng(0).integers(0, 999, (chunks, 1000)).astype("f4")
            zarr.create_array(path, data=values, chunks=(1, 1000), overwrite=True)

        return self.once(f"{chunks}-chunks.zarr", make)

    def packed_picture(self, megapixels: int) -> Path:
        """The PNG itself is not compressed, so a small file unpacks to three bytes a pixel."""

        def make(path: Path) -> None:
            pixels = np.full((100 * megapixels, 10_000, 3), 99, np.uint8)
            png = cv2.imencode(".png", pixels, [cv2.IMWRITE_PNG_COMPRESSION, 0])[1]
            subprocess.run(["zstd", "-qfo", path], input=png.tobytes(), check=True)

        return self.once(f"{megapixels}MP.png.zst", make)

    def pages(self, count: int) -> Path:
        return self.once(
            f"{count}-pages.npy", lambda path: np.save(path, np.ones((count, 4, 4), "u1"))
        )


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--ranks", type=int, default=min(8, len(os.sched_getaffinity(0))))
    args = parser.parse_args()
    data, out = Inputs(args.work, args.photos), args.work / "out"
    program: Command = [args.program, "--device", "cpu"]

    def gray(source: Path, *options: str | int) -> Command:
        return [*program, "gray", source, "-o", out, *options]

    def within(*arguments: str | Path | int) -> Command:
        return [*program, *arguments, "--memory", "256M"]

    def sparse(gibibytes: int) -> Path:
        with (path := data.work / f"sparse-{gibibytes}.f32").open("wb") as file:
            file.truncate(gibibytes << 30)
        return path

    def prepare() -> None:
        """Neither sparse file is cached, since the larger may not fit."""
        timing.empty(out)
        for path in data.work.glob("sparse-*"):
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def threads_and_ranks() -> tuple[Command, Command]:
        job: Command = ["hist", data.images(CAMERA, 120 * args.ranks), "--device", "cpu"]
        mpirun: Command = ["mpirun", "--allow-run-as-root", "-n", args.ranks]
        return [*mpirun, f"{args.program}-mpi", *job, "-j", 1], [
            args.program,
            *job,
            "-j",
            args.ranks,
        ]

    def both(
        make: Callable[[int], Command], first: int, second: int
    ) -> Callable[[], tuple[Command, Command]]:
        return lambda: (make(first), make(second))

    comparisons = {
        "threads": (
            "32 photos, 1 thread against 2",
            both(lambda j: gray(data.images(CAMERA, 32), "-j", j), 1, 2),
        ),
        "files": (
            "100,000 small files against 10,000",
            both(lambda n: gray(data.images(uniform(64, 48, "jpg"), n)), 100_000, 10_000),
        ),
        "bytes": (
            "`sum` of 40 GiB against 4 GiB, sparse and not cached",
            both(lambda n: [*program, "sum", sparse(n)], 40, 4),
        ),
        "members": (
            "`sum` of a tar of 100,000 arrays against 10,000, of 4 kB each",
            both(lambda n: [*program, "sum", data.tar_of_arrays(n, 4000)], 100_000, 10_000),
        ),
        "member-bytes": (
            "`sum` of a tar of 100 arrays of 40 MiB against 4 MiB",
            both(lambda n: [*program, "sum", data.tar_of_arrays(100, n << 20)], 40, 4),
        ),
        "pixels": (
            "A JPEG of 120 MP against 12 MP",
            both(lambda n: gray(data.images(uniform(4000, 3000 * n, "jpg"), 1)), 10, 1),
        ),
        "memory": (
            "Four JPEGs of 100 MP to WebP, 4 threads: `--memory 1G` against `8G`",
            both(
                lambda n: gray(
                    data.images(uniform(10_000, 10_000, "jpg"), 4),
                    "--format",
                    "webp",
                    "--quality",
                    80,
                    "-j",
                    4,
                    "--memory",
                    f"{n}G",
                ),
                1,
                8,
            ),
        ),
        "shuffled": (
            "`sum` of a shuffled list of 20,000 members of a `.tar.gz` against 2,000, 40 kB each",
            both(lambda n: within("sum", "--files-from", data.shuffled_list(n)), 20_000, 2000),
        ),
        "turns": (
            "`sum` of a list that takes turns among ten tars, of 2,000 members each against 200",
            both(
                lambda n: within("sum", "--files-from", data.alternating_list(n, "tar")), 2000, 200
            ),
        ),
        "turns-gz": (
            "The same with ten `.tar.gz`",
            both(
                lambda n: within("sum", "--files-from", data.alternating_list(n, "tar.gz")),
                2000,
                200,
            ),
        ),
        "gz-bytes": (
            "`sum` of one `.tar.gz` on 16 threads, 20,000 members against 2,000",
            both(lambda n: within("sum", data.archive(n), "-j", 16), 20_000, 2000),
        ),
        "gz-threads": (
            "`sum` of one `.tar.gz` of 20,000 members, 16 threads against 1",
            both(lambda j: within("sum", data.archive(20_000), "-j", j), 16, 1),
        ),
        "gz-large": (
            "The same with 16 members of 50 MB",
            both(
                lambda j: within("sum", data.archive(16, member_bytes=50_000_000), "-j", j), 16, 1
            ),
        ),
        "nested": (
            "`sum` of a tar of 1,000 tars against 100, of 100 arrays each",
            both(lambda n: within("sum", data.tar_of_tars(n)), 1000, 100),
        ),
        "zarr": (
            "`sum` of a Zarr array of 50,000 chunks against 5,000, of 4 kB each",
            both(lambda n: within("sum", data.store(n)), 50_000, 5000),
        ),
        "long-chunks": (
            "`stats --per-page` of HDF5 chunks that span all pages, 640 pages of 1 MiB against 64",
            both(
                lambda n: within("stats", data.hdf5((n, 512, 512), (n, 16, 16)), "--per-page"),
                640,
                64,
            ),
        ),
        "records": (
            "`stats --per-file` of 2,000 record variables of NetCDF 3 against 200",
            both(lambda n: within("stats", data.records(n), "--per-file"), 2000, 200),
        ),
        "tiny-chunks": (
            "`sum` of 260,000 HDF5 chunks of one element against 26,000",
            both(lambda n: within("sum", data.hdf5((n, 1000), (1, 1))), 260, 26),
        ),
        "packed-picture": (
            "`hist` of a `.png.zst` of 300 MP against 30 MP",
            both(lambda n: within("hist", data.packed_picture(n)), 300, 30),
        ),
        "pages": (
            "`hist --per-page` of 100,000 pages against 10,000",
            both(
                lambda n: within("hist", data.pages(n), "--per-page", "-o", out / "rows.csv"),
                100_000,
                10_000,
            ),
        ),
        "ranks": (
            f"`hist` of photos, {args.ranks} one-thread ranks against {args.ranks} threads",
            threads_and_ranks,
        ),
    }
    print(f"{timing.describe_machine(args.program)}.\n")
    print("| Work | Seconds | Ratio | CPU seconds | Peak resident MiB |")
    print("| --- | --- | ---: | --- | --- |")
    for key, (title, make) in comparisons.items():
        if args.only and key not in args.only:
            continue
        seconds, processor, peaks, report = [], [], [], args.work / "peak"
        meter: Command = ["/usr/bin/time", "-f", "%U %S %M", "-o", report] if key != "ranks" else []
        for command in make():
            seconds.append(timing.measure([*meter, *command], args.seconds, prepare).seconds)
            if meter:
                user, system, peak = map(float, report.read_text().split())
                processor.append(f"{user + system:.2f}")
                peaks.append(f"{peak / 1024:.0f}")
        first, second = seconds
        timing.print_row(
            title,
            f"{first:.3g}, {second:.3g}",
            f"{first / second:.2f}",
            ", ".join(processor),
            ", ".join(peaks),
        )
    prepare()
    shutil.rmtree(out, ignore_errors=True)


if __name__ == "__main__":
    main()
