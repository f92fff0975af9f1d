"""Race the command against the peers that are installed, and check what each wrote.

grayhound is timed as a whole process, and a library without its import. The ratio is against the
fastest peer, even if its results differ.
"""

import json
import os
import shutil
from argparse import Namespace
from collections.abc import Callable
from csv import DictReader
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import PIL

import timing
from datasets import CAMERA, FRAMES, LARGE, SCANS, SCREENS, WEB, Datasets, Kind, uniform
from timing import Command

VERSIONS = f"OpenCV {cv2.__version__}, Pillow {PIL.__version__}, NumPy {np.__version__}"


@dataclass
class Race:
    title: str
    command: str
    source: Callable[[], Path]
    note: str = ""
    options: tuple[str, ...] = ()
    # The peers and the CPU path may get only the first files of a folder.
    sample: Callable[[], Path] | None = None


def races(data: Datasets, scale: float, peer_share: float) -> dict[str, Race]:
    def folder(command: str, kind: Kind, count: int, what: str) -> Race:
        count = max(round(count * scale), 16)
        note = f" ({min(count, kind.distinct):,} distinct)"
        # With fewer files than this for each core, the cores would idle at the end.
        sampled = min(max(round(count * peer_share), 8 * len(os.sched_getaffinity(0))), count)
        whole, sample = (partial(data.images, kind, files) for files in (count, sampled))
        return Race(f"{count:,} {what}", command, whole, note, sample=sample)

    def array(command: str, dtype: str, gibibytes: int) -> Race:
        return Race(f"{gibibytes} GiB of {dtype}", command, lambda: data.array(dtype, gibibytes))

    return {
        "camera-gray": folder("gray", CAMERA, 2000, "camera JPEGs"),
        "camera-hist": folder("hist", CAMERA, 2000, "camera JPEGs"),
        "web-gray": folder("gray", WEB, 100_000, "web JPEGs"),
        "web-hist": folder("hist", WEB, 100_000, "web JPEGs"),
        "frames-gray": folder("gray", FRAMES, 20_000, "PNG photographs"),
        "frames-hist": folder("hist", FRAMES, 20_000, "PNG photographs"),
        "screens-gray": folder("gray", SCREENS, 10_000, "PNG screenshots"),
        "screens-hist": folder("hist", SCREENS, 10_000, "PNG screenshots"),
        "large-gray": folder("gray", LARGE, 512, "PNGs of 12 MP"),
        "large-hist": folder("hist", LARGE, 512, "PNGs of 12 MP"),
        "scans-gray": folder("gray", SCANS, 512, "TIFF scans"),
        "scans-hist": folder("hist", SCANS, 512, "TIFF scans"),
        "one": Race(
            "One JPEG of 500×375",
            "gray",
            lambda: data.images(uniform(500, 375, "jpg"), 1) / "000000.jpg",
        ),
        "sum": array("sum", "float32", 4),
        "hist": Race("4 GiB of bytes", "hist", lambda: data.array("float32", 4)),
        "stats": array("stats", "float32", 4),
        "percentiles": Race(
            "3 percentiles of 1 GiB of float32",
            "stats",
            lambda: data.array("float32", 1),
            options=("--percentiles", "1,50,99"),
        ),
        "chunks": Race(
            f"{16 * scale:g} GiB of float32 in deflated HDF5 chunks",
            "sum",
            lambda: data.chunked(16 * scale),
        ),
        "gzip": Race(
            f"{8 * scale:g} GiB of float32 in one gzip stream",
            "sum",
            lambda: data.gzip_stream(8 * scale),
        ),
        "sum-f64": array("sum", "float64", 2),
        "sum-f16": array("sum", "float16", 1),
        "sum-i32": array("sum", "int32", 2),
    }


def array_peers(race: Race, source: Path) -> dict[str, Command]:
    if source.suffix == ".h5":
        return {"h5py": timing.peer("chunks-sum", source / "x")}
    if source.suffix == ".gz":
        # No peer can share one stream among the cores, and none inflates faster than ISA-L, which
        # is what grayhound's CPU path uses.
        return {}
    job = "percentiles" if race.options else "bytes" if race.command == "hist" else race.command
    libraries = {"bytes": ["OpenCV"], "percentiles": ["NumPy"]}.get(job, ["NumPy", "OpenCV"])
    return {
        f"{library} {form}": timing.peer(f"{library.lower()}-{job}-{form}", source)
        for library in libraries
        for form in ("mapped", "read")
    }


def peers(race: Race, source: Path, out: Path, gpu: bool) -> dict[str, Command]:
    """Those whose names end in * skip all the work, and are not ranked."""
    if race.command != "gray" and source.is_file():
        return array_peers(race, source)
    found: dict[str, Command] = {}
    jpeg = source.is_file() or source.name.endswith("jpg")
    magick = ["-grayscale", "Rec601Luma", "-quality", "95" if jpeg else "10"]
    if source.is_file():
        found["ImageMagick"] = ["mogrify", "-path", out, *magick, source]
        return found if shutil.which("mogrify") else {}
    target = [out] if race.command == "gray" else []
    for name in ("OpenCV", "Pillow"):
        found[name] = timing.peer(name.lower(), source, *target)
        # OpenCV can also have libpng make the gray, while Pillow has such a form only for JPEG.
        if jpeg or name == "OpenCV":
            found[f"{name} luma"] = timing.peer(f"{name.lower()}-luma", source, *target)
    if jpeg and gpu and find_spec("torchvision"):
        found["torchvision"] = timing.peer("torchvision", source, *target)
        found["torchvision luma"] = timing.peer("torchvision-luma", source, *target)
    each = f"cd '{source}' && ls | xargs -P {len(os.sched_getaffinity(0))}"
    if race.command == "gray":
        found["cp*"] = ["sh", "-c", f"{each} -n 64 cp -t '{out}'"]
    if race.command == "gray" and shutil.which("mogrify"):
        found["ImageMagick"] = [
            "sh",
            "-c",
            f"{each} -n 4 mogrify -limit thread 1 -path '{out}' {' '.join(magick)}",
        ]
    if race.command == "gray" and shutil.which("vips"):
        lossless = "compression=deflate,level=1" if source.name.endswith("tif") else "compression=1"
        saving = "Q=95" if jpeg else lossless
        found["libvips"] = ["sh", "-c", f"{each} -I@ vips colourspace @ '{out}/@[{saving}]' b-w"]
    return found


def ours(race: Race, source: Path, out: Path, program: Path, gpu: bool) -> dict[str, Command]:
    command: list[str | Path] = [program, race.command, source, *race.options]
    if race.command == "gray":
        command += ["-o", out]
    if race.command == "hist" and source.is_file():
        command += ["--dtype", "u8"]
    found: dict[str, Command] = {
        device: [*command, "--device", device]
        for device in (["cpu", "gpu", "auto"] if gpu else ["cpu"])
    }
    if gpu and ((source.is_dir() and race.command == "hist") or source.suffix == ".h5"):
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
        for device in ["auto"] if source.is_dir() else ["auto", "cpu"]:
            found[f"{device} on 2 cores"] = ["taskset", "-c", cores, *found[device]]
    if race.command == "gray" and source.name.endswith("-jpg"):
        found["lossless*"] = [*command, "--lossless"]
    return found


def check_images(name: str, source: Path, out: Path, exact: bool) -> None:
    sources = sorted(source.iterdir()) if source.is_dir() else [source]
    if sorted(os.listdir(out)) != [path.name for path in sources]:
        raise SystemExit(f"{name} did not write every file")
    for path in sources[:: max(len(sources) // 3, 1)]:
        written = np.asarray(cv2.imread(str(out / path.name), cv2.IMREAD_GRAYSCALE), int)
        colours = np.asarray(cv2.imread(str(path)))
        if not exact and written.shape != colours.shape[:2]:
            # Some peers are spared the turn that the file asks for.
            colours = np.rot90(colours)
        expected = cv2.cvtColor(colours, cv2.COLOR_BGR2GRAY)
        # libvips has another formula, and the others differ by JPEG's loss or by rounding.
        allowed = 0 if exact and path.suffix != ".jpg" else 8 if name == "libvips" else 2
        if np.abs(written - expected).mean() > allowed:
            raise SystemExit(f"{name} made other pixels of {path}")


def check_text(name: str, race: Race, text: str, reference: str, exact: bool) -> None:
    if race.command == "sum" and not exact:
        right = abs(float(text) / float(reference) - 1) < 0.01
    elif exact:
        right = text == reference
    elif race.command == "stats":
        theirs, own = (next(DictReader(table.splitlines())) for table in (text, reference))
        right = all(abs(float(theirs[key]) - float(own[key])) < 1e-6 for key in theirs)
    else:
        totals = [
            sum(int(row.split(",")[1]) for row in csv.split()[1:]) for csv in (text, reference)
        ]
        right = totals[0] == totals[1]
    if not right:
        raise SystemExit(f"{name} printed another result for {race.title}")


def run_race(race: Race, args: Namespace, out: Path, gpu: bool) -> list[dict[str, float]]:
    """Gives the seconds of grayhound's forms, and those of the peers, by their names."""
    whole = race.source()
    sample = race.sample() if race.sample else whole
    growth = len(os.listdir(whole)) / len(os.listdir(sample)) if race.sample else 1
    own, on_sample = (ours(race, source, out, args.program, gpu) for source in (whole, sample))
    # This also fills the page cache, which would otherwise fall to whoever runs first.
    first = (
        [args.program, "hist", sample]
        if race.command == "gray"
        else on_sample["auto" if gpu else "cpu"]
    )
    references = {sample: timing.run_once(first).stdout}
    times: list[dict[str, float]] = [{}, {}]
    on_sample |= peers(race, sample, out, gpu)
    for side, commands in enumerate([own, peers(race, whole, out, gpu)]):
        for name, on_whole in commands.items():
            if name in args.skip:
                continue
            # Only grayhound's start of CUDA keeps a time from growing with the number of files.
            is_sampled = name == "cpu" or side == 1
            source, command = (sample, on_sample[name]) if is_sampled else (whole, on_whole)
            run = timing.measure(command, args.seconds, lambda: timing.empty(out))
            times[side][name] = run.seconds * (growth if source == sample else 1)
            exact = (side == 0 and not name.endswith("*")) or name == "OpenCV"
            exact = exact or (race.command == "hist" and source.is_file())
            if race.command == "gray":
                check_images(name, source, out, exact)
            else:
                check_text(name, race, run.stdout, references.setdefault(source, run.stdout), exact)
    return times


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--scale", type=float, default=1, help="shrinks the larger inputs")
    parser.add_argument(
        "--peer-share",
        type=float,
        default=1,
        help="gives the peers and the CPU path this share of a folder, and scales their times",
    )
    parser.add_argument(
        "--skip", nargs="+", default=[], metavar="WHO", help="such as Pillow or gpu"
    )
    parser.add_argument("--json", type=Path, help="save the times, for chart.py")
    args = parser.parse_args()
    machine = timing.describe_machine(args.program)
    gpu = "NVIDIA" in machine
    print(f"{machine}. {VERSIONS}. Seconds.\n")
    print("| Work | grayhound | Peers | Ratio |\n| --- | --- | --- | ---: |")
    out, results = args.work.resolve() / "out", []
    data = Datasets(args.work.resolve(), args.photos)
    for key, race in races(data, args.scale, args.peer_share).items():
        if args.only and key not in args.only:
            continue
        times = run_race(race, args, out, gpu)
        rivals = {name: seconds for name, seconds in times[1].items() if not name.endswith("*")}
        peer = min(rivals, key=rivals.__getitem__, default=None)
        default = times[0].get("auto") or times[0]["cpu"]
        ratio = rivals[peer] / default if peer else None
        results.append({"work": f"{race.command}: {race.title}", "peer": peer, "ratio": ratio})
        cells = [
            ", ".join(f"{name} {seconds:.3g}" for name, seconds in side.items()) for side in times
        ]
        timing.print_row(
            f"`{race.command}`, {race.title}{race.note}", *cells, f"{ratio:.1f}×" if ratio else ""
        )
        if args.json:
            args.json.write_text(
                json.dumps({"machine": machine, "results": results}, indent=1, ensure_ascii=False)
                + "\n"
            )
    shutil.rmtree(out, ignore_errors=True)


if __name__ == "__main__":
    main()
