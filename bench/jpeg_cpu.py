"""Race JPEG work on the CPU alone against Pillow and OpenCV, which may decode only the luma."""

import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import race
import timing
from datasets import CAMERA, WEB, Datasets, uniform
from timing import Command


def races(data: Datasets) -> dict[str, race.Race]:
    """The folders grow with the cores, so that a peer takes about a second on any machine."""
    cores = len(os.sched_getaffinity(0))
    cameras, webs = 12 * cores, 400 * cores
    camera = partial(data.images, replace(CAMERA, distinct=12), cameras)
    web = partial(data.images, replace(WEB, distinct=300), webs)
    small = partial(data.images, uniform(500, 375, "jpg"), 1)
    return {
        "camera-gray": race.Race(f"{cameras:,} camera JPEGs", "gray", camera),
        "camera-hist": race.Race(f"{cameras:,} camera JPEGs", "hist", camera),
        "web-gray": race.Race(f"{webs:,} web JPEGs", "gray", web),
        "web-hist": race.Race(f"{webs:,} web JPEGs", "hist", web),
        "one-camera": race.Race("one camera JPEG", "gray", lambda: camera() / "000000.jpg"),
        "one-small": race.Race("one JPEG of 500×375", "gray", lambda: small() / "000000.jpg"),
    }


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--before", type=Path, help="an earlier build, for the single files")
    parser.add_argument("--colour", action="store_true", help="also time peers that decode colour")
    parser.set_defaults(seconds=0.3)
    args = parser.parse_args()
    print(f"{timing.describe_machine(args.program)}. {race.VERSIONS}. Seconds.\n")
    print("| Work | grayhound | Others | Ratios |\n| --- | --- | --- | --- |")
    out = args.work.resolve() / "out"
    for key, work in races(Datasets(args.work.resolve(), args.photos)).items():
        if args.only and key not in args.only:
            continue
        source = work.source()
        commands: dict[str, Command] = {
            name: command
            for name, command in race.peers(work, source, out, gpu=False).items()
            if source.is_file() or "luma" in name or (args.colour and name in ("Pillow", "OpenCV"))
        }
        if args.before and source.is_file():
            commands["before"] = race.ours(work, source, out, args.before, gpu=False)["cpu"]
        commands["grayhound"] = race.ours(work, source, out, args.program, gpu=False)["cpu"]
        runs = timing.measure_in_turns(commands, args.seconds, lambda: timing.empty(out))
        own = runs.pop("grayhound")
        if work.command == "gray":
            timing.run_once(commands["grayhound"], lambda: timing.empty(out))
            race.check_images("grayhound", source, out, exact=True)
        else:
            for name, run in runs.items():
                race.check_text(name, work, run.stdout, own.stdout, exact=name == "OpenCV")
        timing.print_row(
            f"`{work.command}`, {work.title}",
            f"{own.seconds:.3g}",
            ", ".join(f"{name} {run.seconds:.3g}" for name, run in runs.items()),
            ", ".join(f"{run.seconds / own.seconds:.2f}×" for run in runs.values()),
        )
    shutil.rmtree(out, ignore_errors=True)


if __name__ == "__main__":
    main()
