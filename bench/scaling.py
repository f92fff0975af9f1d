"""How time and memory grow with threads, ranks, files, members and bytes. Needs GNU time."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import timing
from datasets import CAMERA, Datasets, uniform
from timing import Command


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--ranks", type=int, default=min(8, len(os.sched_getaffinity(0))))
    args = parser.parse_args()
    data, out = Datasets(args.work, args.photos), args.work / "out"
    program: Command = [args.program, "--device", "cpu"]

    def gray(source: Path, *options: str | int) -> Command:
        return [*program, "gray", source, "-o", out, *options]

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
        "ranks": (
            f"`hist` of photos, {args.ranks} one-thread ranks against {args.ranks} threads",
            threads_and_ranks,
        ),
    }
    print(f"{timing.describe_machine(args.program)}.\n")
    print("| Work | Seconds | Ratio | Peak resident MiB |\n| --- | --- | ---: | --- |")
    for key, (title, make) in comparisons.items():
        if args.only and key not in args.only:
            continue
        seconds, peaks, report = [], [], args.work / "peak"
        meter: Command = ["/usr/bin/time", "-f", "%M", "-o", report] if key != "ranks" else []
        for command in make():
            seconds.append(timing.measure([*meter, *command], args.seconds, prepare).seconds)
            peaks += [f"{int(report.read_text()) / 1024:.0f}"] if meter else []
        first, second = seconds
        timing.print_row(
            title, f"{first:.3g}, {second:.3g}", f"{first / second:.2f}", ", ".join(peaks)
        )
    prepare()
    shutil.rmtree(out, ignore_errors=True)


if __name__ == "__main__":
    main()
