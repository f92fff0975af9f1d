"""Race containers against their own libraries, and against the same data outside them."""

import json
import math
import shutil
import struct
import subprocess
import tarfile
from collections.abc import Callable
from csv import DictReader
from pathlib import Path

import numpy as np

import timing
from datasets import WEB, Datasets, field
from timing import Command


def checkpoint(data: Datasets, gibibytes: float, tensors: int = 300) -> Path:
    def make(path: Path) -> None:
        size = int(gibibytes * 2**30) // tensors // 8 * 8
        floats = np.random.default_rng(0).normal(0, 0.02, size // 2).astype("f4")
        header = {
            f"layer.{i}": {
                "dtype": "BF16",
                "shape": [size // 2],
                "data_offsets": [i * size, (i + 1) * size],
            }
            for i in range(tensors)
        }
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        tensor = floats.view("u2")[1::2].tobytes()
        with path.open("wb") as file:
            file.writelines([struct.pack("<Q", len(text)), text, *[tensor] * tensors])

    return data.once(f"{gibibytes:g}GiB.safetensors", make)


def compressed(data: Datasets, tool: str, suffix: str, gibibytes: float) -> Path:
    def make(path: Path) -> None:
        stream = subprocess.run([tool], input=field(), stdout=subprocess.PIPE, check=True).stdout
        with path.open("wb") as file:
            file.writelines([stream] * int(gibibytes * 256))

    return data.once(f"{gibibytes:g}GiB.f32.{suffix}", make)


def shards(data: Datasets, count: int) -> Path:
    def make(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        files = sorted(data.images(WEB, count).iterdir())
        for first in range(0, count, 5000):
            with tarfile.open(
                folder / f"{first:06}.tar", "w", format=tarfile.GNU_FORMAT, dereference=True
            ) as shard:
                for path in files[first : first + 5000]:
                    shard.add(path, path.name)

    return data.once(f"{count}-shards", make)


def agree(race: str, name: str, theirs: str, ours: str) -> bool:
    if race != "safetensors":
        return theirs == ours or math.isclose(float(theirs), float(ours), rel_tol=1e-9)
    # The raw data includes the header, so its sum is not that of the tensors.
    if name == "as raw data":
        return True
    # PyTorch rounds each sum to bfloat16.
    total = math.fsum(float(row["sum"]) for row in DictReader(ours.splitlines()))
    return math.isclose(float(theirs), total, rel_tol=0.05)


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--scale", type=float, default=1, help="shrinks the inputs")
    parser.add_argument("--torch", action="store_true", help="add PyTorch with safetensors")
    args = parser.parse_args()
    data, program, scale = Datasets(args.work, args.photos), args.program, args.scale

    def tensors() -> dict[str, Command]:
        path = checkpoint(data, 4 * scale)
        found: dict[str, Command] = {
            "grayhound": [program, "sum", path, "--per-file"],
            "as raw data": [program, "sum", path, "--dtype", "bf16", "-q"],
        }
        for form in ("threads", "processes") if args.torch else ():
            found[f"PyTorch in {form}"] = timing.peer(f"safetensors-{form}", path)
        return found

    def stream(suffix: str, tools: list[str]) -> dict[str, Command]:
        path = compressed(data, tools[0], suffix, scale)
        found: dict[str, Command] = {"grayhound": [program, "sum", path]}
        for tool in filter(shutil.which, tools):
            pipeline = f"{tool} -dc '{path}' | '{program}' sum - --dtype f32"
            found[f"{tool} into a pipe"] = ["sh", "-c", pipeline]
        return found

    def web() -> dict[str, Command]:
        count = int(100_000 * scale)
        return {
            "grayhound": [program, "hist", shards(data, count), "--containers"],
            "as a folder": [program, "hist", data.images(WEB, count)],
        }

    races: dict[str, Callable[[], dict[str, Command]]] = {
        "safetensors": tensors,
        "gzip": lambda: stream("gz", ["gzip", "pigz", "igzip"]),
        "shards": web,
    }
    if shutil.which("zstd"):
        races["zstd"] = lambda: stream("zst", ["zstd"])
    print(f"{timing.describe_machine(program)}, at scale {scale:g}. Seconds.\n")
    print("| Container | grayhound | Other | Ratio |\n| --- | ---: | --- | ---: |")
    for key, make in races.items():
        if args.only and key not in args.only:
            continue
        commands = make()
        # Otherwise whoever runs first would fill the page cache for the rest.
        timing.run_once(commands["grayhound"])
        runs = timing.measure_in_turns(commands, args.seconds)
        ours = runs.pop("grayhound")
        for name, run in runs.items():
            if not agree(key, name, run.stdout, ours.stdout):
                raise SystemExit(f"{name} printed another result")
            timing.print_row(
                key,
                f"{ours.seconds:.3g}",
                f"{name} {run.seconds:.3g}",
                f"{run.seconds / ours.seconds:.2f}×",
            )


if __name__ == "__main__":
    main()
