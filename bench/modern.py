"""Race a folder of HEICs and one small JPEG against the peers, which run in turns with us."""

import os
import shutil
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image

import timing
from timing import Command

SAMPLE = Path(__file__).parents[1] / "samples/marbles.png"
CORES = len(os.sched_getaffinity(0))
QUALITY = 95

pillow_heif.register_heif_opener()


def make_heics(folder: Path, photos: Path | None, count: int) -> Path:
    """Copies of the HEICs in `photos`, or else of a grainy picture in a phone's grid of tiles."""
    timing.empty(folder)
    originals = sorted(photos.glob("*.[hH][eE][iI][cC]")) if photos else []
    if not originals:
        originals = [folder.with_name("grainy.heic")]
        if not originals[0].exists():
            smooth = np.asarray(Image.open(SAMPLE).convert("RGB").resize((4032, 3024)))
            grain = np.random.default_rng(0).normal(0, 3, (3024, 4032, 1))
            picture = Image.fromarray((smooth + grain).clip(0, 255).astype(np.uint8))
            picture.save(originals[0], quality=50, tile_size=512, enc_params={"preset": "fast"})
    for index in range(count):
        shutil.copy(originals[index % len(originals)], folder / f"{index:04}.heic")
    return folder


def heic_race(program: Path, folder: Path, out: Path) -> dict[str, Command]:
    each = 'vips colourspace "$1" "$0/$(basename "$1" .heic).jpg[Q=95]" b-w'
    script = 'find "$0" -type f -print0 | xargs -0 -n 1 -P "$1" sh -c "$2" "$3"'
    found: dict[str, Command] = {
        "grayhound": [program, "gray", folder, "-o", out, "--format", "jpg", "-q"],
        "pillow-heif": timing.peer("pillow-heif", folder, out),
    }
    if shutil.which("vips"):
        found["libvips"] = ["sh", "-c", script, folder, CORES, each, out]
    return found


def small_race(program: Path, work: Path, out: Path) -> dict[str, Command]:
    source, target = work / "small.jpg", out / "small.jpg"
    Image.open(SAMPLE).convert("RGB").resize((227, 149)).save(source)
    # By its path, because a wrapper script of that name would add its own start.
    convert = shutil.which("convert", path=os.defpath) or "convert"
    return {
        "grayhound": [program, "gray", source, "-o", target],
        "ImageMagick": [convert, source, "-colorspace", "Gray", "-quality", QUALITY, target],
    }


def race(title: str, commands: dict[str, Command], out: Path, seconds: float) -> None:
    means: dict[str, list[float]] = {}
    for name, command in commands.items():
        timing.run_once(command, lambda: timing.empty(out))
        means[name] = [np.asarray(Image.open(path)).mean() for path in sorted(out.glob("*.jpg"))]
        # The peers weigh the colours differently, so this catches only missing or wrong pictures.
        np.testing.assert_allclose(means[name], means["grayhound"], atol=12, err_msg=name)
    runs = timing.measure_in_turns(commands, seconds, lambda: timing.empty(out))
    for name, run in runs.items():
        ratio = run.seconds / runs["grayhound"].seconds
        timing.print_row(title, name, f"{run.seconds * 1000:,.1f} ms", f"{ratio:.2f}×")


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--count", type=int, default=4 * CORES, help="HEICs in the folder")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    out = args.work / "modern-out"
    print(timing.describe_machine(args.program))
    timing.print_row("Work", "Program", "Median", "Against grayhound")
    if not args.only or "heic" in args.only:
        folder = make_heics(args.work / "heic", args.photos, args.count)
        race(f"{args.count} HEICs", heic_race(args.program, folder, out), out, args.seconds)
    if not args.only or "small" in args.only:
        race("One JPEG of 227×149", small_race(args.program, args.work, out), out, args.seconds)


if __name__ == "__main__":
    main()
