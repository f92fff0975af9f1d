"""Times files to tensors beside Pillow and torchvision, and prints a Markdown table.

Every contender makes RGB at 224 x 224 with the bicubic filter, in batches of 256, in a warm
process. The pixels are compared with Pillow's first. The GPU rows need PyTorch and torchvision.
"""

import mmap
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import PIL
from PIL import Image, ImageOps

import grayhound
import timing
from datasets import CAMERA, FRAMES, WEB, Datasets, Kind, Pixels

SIZE = (224, 224)
BATCH = 256
Epoch = Callable[[Sequence[str]], object]

# Pillow's processes write here, so that no picture has to be pickled.
SHARED = np.frombuffer(mmap.mmap(-1, 4 * BATCH * 3 * SIZE[0] * SIZE[1]), np.uint8)
SLOTS = SHARED.reshape(-1, *SIZE, 3)


def pillow_read(path: str) -> Pixels:
    """A phone's picture is turned upright first, since the order changes the rounding."""
    with Image.open(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        rgb = image if image.mode == "RGB" else image.convert("RGB")
        return np.asarray(rgb.resize(SIZE, Image.Resampling.BICUBIC))


def pillow_store(numbered: tuple[int, str]) -> None:
    SLOTS[numbered[0] % len(SLOTS)] = pillow_read(numbered[1])


def pillow_epoch(pool: Any, cores: int, files: Sequence[str]) -> None:
    chunk = min(len(files) // cores // 32 + 1, 16)
    list(pool.imap_unordered(pillow_store, enumerate(files), chunk))


def our_epoch(device: str, files: Sequence[str]) -> None:
    for _ in grayhound.batches(files, BATCH, mode="rgb", resize=SIZE, device=device):
        pass
    if device != "cpu":
        sys.modules["torch"].cuda.synchronize()


def torchvision_epoch(files: Sequence[str]) -> None:
    """nvJPEG decodes batches while threads read ahead. It ignores the orientation."""
    import torch
    from torchvision import io
    from torchvision.transforms.v2 import InterpolationMode, functional

    size = min(max((64 << 20) // os.path.getsize(files[0]), 1), BATCH)
    batches = [files[first : first + size] for first in range(0, len(files), size)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        ahead = pool.map(io.read_file, batches[0])
        for following in [*batches[1:], []]:
            data, ahead = list(ahead), pool.map(io.read_file, following)
            images = io.decode_jpeg(data, io.ImageReadMode.RGB, device="cuda")
            torch.stack([functional.resize(x, SIZE, InterpolationMode.BICUBIC) for x in images])
    torch.cuda.synchronize()


def rate(epoch: Epoch, files: Sequence[str], seconds: float) -> float:
    """The median of three passes in files a second. The list repeats to fill the time."""

    def pass_over(count: int) -> float:
        listed = [files[i % len(files)] for i in range(count)]
        start = time.perf_counter()
        epoch(listed)
        return count / (time.perf_counter() - start)

    # The first passes warm the contender up, and find how many files it needs.
    count = 4 * len(os.sched_getaffinity(0))
    while count < (enough := int(pass_over(count) * seconds / 3)) / 2:
        count = min(enough, 16 * count)
    return statistics.median(pass_over(max(count, enough)) for _ in range(3))


def latency(read: Callable[[str], object], files: Sequence[str]) -> float:
    times = []
    for path in [files[0], *files[:12]]:
        start = time.perf_counter()
        read(path)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def read_to_gpu(path: str) -> None:
    grayhound.read(path, "rgb", SIZE, device="cuda")
    sys.modules["torch"].cuda.synchronize()


def require_equal(files: Sequence[str], expected: Pixels, device: str) -> None:
    # Pillow 13 changed the order of its two passes.
    order = {"resize_order": "horizontal"} if int(PIL.__version__.split(".")[0]) < 13 else {}
    options: dict[str, Any] = {"mode": "rgb", "resize": SIZE, "device": device, **order}
    for batch in grayhound.batches(files, BATCH, **options):
        pixels = batch.pixels if device == "cpu" else batch.pixels.cpu().numpy()
        if not np.array_equal(pixels, expected[batch.indices]):
            raise SystemExit(f"the pixels on {device} differ from Pillow's")
        if device != "cpu" and batch.decoded_on_gpu != len(batch):
            raise SystemExit("the GPU has left files to the CPU")


@contextmanager
def only_cores(count: int) -> Iterator[None]:
    """Every thread of the process is moved, including those of the CUDA driver."""

    def move_to(cores: Sequence[int]) -> None:
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), cores)

    every = sorted(os.sched_getaffinity(0))
    move_to(every[:count])
    try:
        yield
    finally:
        move_to(every)


def print_rates(work: str, ours: float, peer_name: str, peer: float) -> None:
    timing.print_row(work, f"{ours:,.0f}/s", peer_name, f"{peer:,.0f}/s", f"{ours / peer:.1f}×")


def print_times(work: str, ours: float, peer_name: str, peer: float) -> None:
    own, other = (f"{1000 * seconds:,.1f} ms" for seconds in (ours, peer))
    timing.print_row(work, own, peer_name, other, f"{peer / ours:.1f}×")


def race_tensors(kind: Kind, folder: Path, pool: Any, has_gpu: bool, seconds: float) -> None:
    files = sorted(map(str, folder.iterdir()))[: kind.distinct]
    expected = np.stack(pool.map(pillow_read, files))
    cores, name = len(os.sched_getaffinity(0)), f"`{kind.name}`"
    pillow = f"Pillow on {cores} cores", rate(partial(pillow_epoch, pool, cores), files, seconds)
    require_equal(files, expected, "cpu")
    print_rates(f"{name}, on the CPU", rate(partial(our_epoch, "cpu"), files, seconds), *pillow)
    if not has_gpu:
        return
    require_equal(files, expected, "cuda")
    ours = rate(partial(our_epoch, "cuda"), files, seconds)
    print_rates(f"{name}, to the GPU", ours, *pillow)
    if kind.extension == "jpg":
        theirs = rate(torchvision_epoch, files, seconds)
        print_rates(f"{name}, to the GPU", ours, "torchvision", theirs)
    with only_cores(4):
        ours = rate(partial(our_epoch, "cuda"), files, seconds)
    print_rates(f"{name}, to the GPU with 4 cores", ours, *pillow)
    one = latency(read_to_gpu, files)
    print_times(f"One {name} file, to the GPU", one, "Pillow", latency(pillow_read, files))


def race_command(program: Path, folder: Path, output: Path, seconds: float) -> None:
    prepare = partial(timing.empty, output)
    command: timing.Command = [program, "gray", folder, "-o", output, "-q", "--luma", "pillow"]
    ours = timing.measure([*command, "--resize", "224x224"], seconds, prepare).seconds
    for name, peer in (("Pillow", "pillow-resize"), ("Pillow with `draft`", "pillow-draft-resize")):
        theirs = timing.measure(timing.peer(peer, folder, output), seconds, prepare)
        print_times(f"`gray --resize 224x224` of {folder.name}", ours, name, theirs.seconds)


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--web", type=int, default=100_000, help="files for the command")
    parser.add_argument("--camera", type=int, default=2000, help="files for the command")
    given = parser.parse_args()
    sets = Datasets(given.work, given.photos)
    has_gpu = "gpu:0" in timing.run_once([given.program, "devices"]).stdout
    print(timing.describe_machine(given.program), end="\n\n")
    timing.print_row("Work", "grayhound", "Peer", "Peer's", "Ratio")
    timing.print_row(*["---"] * 5)
    # The command runs first, because a process that holds the GPU would shorten its start.
    if not given.only or "command" in given.only:
        for kind, count in ((WEB, given.web), (CAMERA, given.camera)):
            folder = sets.images(kind, count)
            race_command(given.program, folder, given.work / "resized", given.seconds)
    with get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        for kind in (WEB, CAMERA, FRAMES):
            if not given.only or kind.name in given.only:
                folder = sets.images(kind, kind.distinct)
                race_tensors(kind, folder, pool, has_gpu, given.seconds)


if __name__ == "__main__":
    main()
