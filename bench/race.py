"""Race whole processes against the peers that are installed, and check what each wrote."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import PIL

import timing
from datasets import Datasets
from timing import Command


@dataclass
class Race:
    title: str
    command: str
    source: Callable[[], Path]


def races(data: Datasets, scale: float) -> dict[str, Race]:
    def folder(command: str, count: int, width: int, height: int, extension: str) -> Race:
        count = max(round(count * scale), 16)
        size = "12 MP" if width == 4000 else f"{width}×{height}"
        title = f"{count:,} {'JPEG' if extension == 'jpg' else 'PNG'}s of {size}"
        return Race(title, command, lambda: data.images(count, width, height, extension))

    def array(command: str, dtype: str, gibibytes: int) -> Race:
        return Race(f"{gibibytes} GiB of {dtype}", command, lambda: data.array(dtype, gibibytes))

    return {
        "large-gray": folder("gray", 2000, 4000, 3000, "jpg"),
        "large-hist": folder("hist", 2000, 4000, 3000, "jpg"),
        "small-gray": folder("gray", 50000, 500, 375, "jpg"),
        "small-hist": folder("hist", 50000, 500, 375, "jpg"),
        "png": folder("gray", 128, 4000, 3000, "png"),
        "one": Race(
            "One JPEG of 500×375", "gray", lambda: data.images(1, 500, 375, "jpg") / "000000.jpg"
        ),
        "sum": array("sum", "float32", 4),
        "hist": Race("4 GiB of bytes", "hist", lambda: data.array("float32", 4)),
        "sum-f64": array("sum", "float64", 2),
        "sum-f16": array("sum", "float16", 1),
        "sum-i32": array("sum", "int32", 2),
    }


def peers(race: Race, source: Path, out: Path) -> dict[str, Command]:
    """Those whose names end in * skip the colours, and so make other pixels."""
    script: Command = [sys.executable, Path(__file__).with_name("peers.py")]
    if race.command == "sum":
        return {"NumPy": [*script, "numpy-sum", source]}
    if race.command == "hist" and source.is_file():
        return {"OpenCV": [*script, "opencv-bytes", source]}
    found: dict[str, Command] = {}
    jpeg = source.is_file() or source.name.endswith("jpg")
    magick = ["-grayscale", "Rec601Luma", "-quality", "95" if jpeg else "10"]
    if source.is_file():
        found["ImageMagick"] = ["convert", source, *magick, out / source.name]
        return found if shutil.which("convert") else {}
    for name in ("OpenCV", "Pillow"):
        target = [out] if race.command == "gray" else []
        found[name] = [*script, name.lower(), source, *target]
        if jpeg:
            found[f"{name} luma*"] = [*script, f"{name.lower()}-luma", source, *target]
    each = f"cd '{source}' && ls | xargs -P {len(os.sched_getaffinity(0))}"
    if race.command == "gray" and shutil.which("mogrify"):
        found["ImageMagick"] = [
            "sh",
            "-c",
            f"{each} -n 4 mogrify -limit thread 1 -path '{out}' {' '.join(magick)}",
        ]
    if race.command == "gray" and shutil.which("vips"):
        saving = "Q=95" if jpeg else "compression=1"
        found["libvips"] = ["sh", "-c", f"{each} -I@ vips colourspace @ '{out}/@[{saving}]' b-w"]
    return found


def ours(race: Race, source: Path, out: Path, program: Path, gpu: bool) -> dict[str, Command]:
    command: list[str | Path] = [program, race.command, source]
    if race.command == "gray":
        command += ["-o", out]
    if race.command == "hist" and source.is_file():
        command += ["--dtype", "u8"]
    found: dict[str, Command] = {
        device: [*command, "--device", device]
        for device in (["cpu", "gpu", "auto"] if gpu else ["cpu"])
    }
    if race.command == "gray" and source.name.endswith("-jpg"):
        found["--lossless*"] = [*command, "--lossless"]
    return found


def check_images(name: str, source: Path, out: Path, exact: bool) -> None:
    sources = sorted(source.iterdir()) if source.is_dir() else [source]
    if sorted(os.listdir(out)) != [path.name for path in sources]:
        raise SystemExit(f"{name} did not write every file")
    for path in sources[:: max(len(sources) // 3, 1)]:
        expected = cv2.cvtColor(np.asarray(cv2.imread(str(path))), cv2.COLOR_BGR2GRAY)
        written = np.asarray(cv2.imread(str(out / path.name), cv2.IMREAD_UNCHANGED), int)
        # libvips has another formula, and the others differ by JPEG's loss or by rounding.
        allowed = 0 if exact and path.suffix == ".png" else 8 if name == "libvips" else 2
        if np.abs(written - expected).mean() > allowed:
            raise SystemExit(f"{name} made other pixels of {path}")


def check_text(name: str, race: Race, text: str, reference: str, exact: bool) -> None:
    if race.command == "sum" and not exact:
        right = not np.isfinite(float(text)) or abs(float(text) / float(reference) - 1) < 0.05
    elif exact:
        right = text == reference
    else:
        totals = [
            sum(int(row.split(",")[1]) for row in csv.split()[1:]) for csv in (text, reference)
        ]
        right = totals[0] == totals[1]
    if not right:
        raise SystemExit(f"{name} printed another result for {race.title}")


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--scale", type=float, default=1, help="shrinks the folders")
    parser.add_argument(
        "--skip", nargs="+", default=[], metavar="WHO", help="such as Pillow or gpu"
    )
    parser.add_argument("--json", type=Path, help="save the times, for chart.py")
    args = parser.parse_args()
    machine = timing.describe_machine(args.program)
    versions = f"OpenCV {cv2.__version__}, Pillow {PIL.__version__}, NumPy {np.__version__}"
    print(f"{machine}. {versions}. Seconds.\n")
    print("| Work | grayhound | Peers | Ratio |\n| --- | --- | --- | ---: |")
    out, results = args.work.resolve() / "out", []
    for key, race in races(Datasets(args.work.resolve(), args.photos), args.scale).items():
        if args.only and key not in args.only:
            continue
        source, reference = race.source(), None
        # Otherwise whoever runs first would fill the page cache for the rest.
        as_bytes = ["--dtype", "u8"] if source.is_file() else []
        timing.measure([args.program, "hist", source, *as_bytes], 0)
        sides = [
            ours(race, source, out, args.program, "NVIDIA" in machine),
            peers(race, source, out),
        ]
        times: list[dict[str, float]] = [{}, {}]
        for side, commands in enumerate(sides):
            for name, command in commands.items():
                if name in args.skip:
                    continue
                run = timing.measure(command, args.seconds, lambda: timing.empty(out))
                times[side][name] = run.seconds
                exact = name in ("cpu", "gpu", "auto", "OpenCV")
                reference = reference or run.stdout
                if race.command == "gray":
                    check_images(name, source, out, exact)
                else:
                    check_text(name, race, run.stdout, reference, exact)
        rivals = {name: seconds for name, seconds in times[1].items() if not name.endswith("*")}
        peer = min(rivals, key=rivals.__getitem__, default=None)
        default = times[0].get("auto") or times[0]["cpu"]
        ratio = rivals[peer] / default if peer else None
        results.append({"work": f"{race.command}: {race.title}", "peer": peer, "ratio": ratio})
        cells = [
            ", ".join(f"{name} {seconds:.3g}" for name, seconds in side.items()) for side in times
        ]
        timing.print_row(
            f"`{race.command}`, {race.title}", *cells, f"{ratio:.1f}×" if ratio else ""
        )
        if args.json:
            args.json.write_text(
                json.dumps({"machine": machine, "results": results}, indent=1, ensure_ascii=False)
                + "\n"
            )
    shutil.rmtree(out, ignore_errors=True)


if __name__ == "__main__":
    main()
