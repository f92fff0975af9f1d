"""Times the Python package beside its peers, call overhead included, and prints a Markdown table.

Where a peer has several forms, the row is against the fastest.
The GPU rows need PyTorch, torchvision and CuPy, and the CPU rows NumPy and OpenCV.
"""

import argparse
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np

import grayhound
from axes import Call, Case, cpu_axis_cases, gpu_axis_cases
from reads import print_reads

CORES = len(os.sched_getaffinity(0))
# Forked processes inherit these arrays, so that no call has to send one.
ARRAYS: dict[str, Any] = {}


def seconds(call: Call, wait: Call, calls: int) -> float:
    """The time of one call in a run of `calls`, with one wait for the GPU at the end."""
    start = time.perf_counter()
    for _ in range(calls):
        call()
    wait()
    return (time.perf_counter() - start) / calls


def medians(ours: Call, peer: Call, wait: Call, calls: int, budget: float) -> tuple[float, float]:
    """The two take turns, so that a change in the machine's speed reaches both."""
    turns: list[tuple[float, float]] = []
    end = time.perf_counter() + budget
    while len(turns) < 4 or time.perf_counter() < end:
        turns.append((seconds(ours, wait, calls), seconds(peer, wait, calls)))
    # The first turn loads code, and fills the libraries' memory pools.
    own, other = zip(*turns[1:], strict=True)
    return statistics.median(own), statistics.median(other)


def on_host(result: Any) -> Any:
    """Gives the first million elements, which are enough to show a wrong peer."""
    if hasattr(result, "cpu"):
        result = result.flatten()[: 1 << 20].cpu()
    return np.asarray(result, float).ravel()


def against_fastest(
    work: str, ours: Call, peers: dict[str, Call], wait: Call = time.perf_counter, slack: float = 0
) -> Case:
    """Checks the result of each peer, and chooses the fastest by a short trial.

    A peer may differ by 0.1 % and by `slack`, because it rounds differently.
    """
    expected = on_host(ours())
    times = {}
    for name, peer in peers.items():
        np.testing.assert_allclose(on_host(peer()), expected, 1e-3, slack, err_msg=name)
        times[name] = min(seconds(peer, wait, 3) for _ in range(3))
    best = min(times, key=times.__getitem__)
    return work, ours, best, peers[best]


def on_share(work: Callable[[Any], Any], array: str, index: int) -> Any:
    return work(np.array_split(ARRAYS[array], CORES)[index])


def added_up(pool: Executor, work: Callable[[Any], Any], array: str) -> Any:
    return sum(pool.map(partial(on_share, work, array), range(CORES)))


def exact_sum(x: Any) -> float:
    return math.fsum(x.data)


def numpy_counts(x: Any) -> Any:
    return np.bincount(x, minlength=256) if x.itemsize == 1 else np.histogram(x, 256, (-4, 4))[0]


def opencv_counts(x: Any) -> Any:
    import cv2

    ends = [0, 256] if x.itemsize == 1 else [-4, 4]
    rows = x.reshape(math.gcd(len(x), 1024), -1)
    return cv2.calcHist([rows], [0], None, [256], ends)


def cpu_cases() -> Iterator[Case]:
    import cv2

    random = np.random.default_rng(1)
    floats = random.standard_normal(52_428_800, dtype=np.float32)
    part = floats[:10_485_760]
    levels = (part * 40 + 128).clip(0, 255).astype(np.uint8)
    ARRAYS.update(floats=floats, part=part, levels=levels)
    # The processes must be forked before OpenCV has started its threads.
    processes = ProcessPoolExecutor(CORES, get_context("fork"), cv2.setNumThreads, (1,))
    processes.submit(int).result()
    threads = ThreadPoolExecutor(CORES)

    def forms(name: str, work: Callable[[Any], Any], array: str) -> dict[str, Call]:
        return {
            name: partial(work, ARRAYS[array]),
            f"{name} in {CORES} threads": partial(added_up, threads, work, array),
            f"{name} in {CORES} processes": partial(added_up, processes, work, array),
        }

    yield against_fastest(
        "`sum`, 52,428,800 f32",
        partial(grayhound.sum, floats),
        forms("`np.sum`", np.sum, "floats")
        | forms("`np.einsum`", partial(np.einsum, "i->"), "floats"),
    )
    yield against_fastest(
        "`sum`, 10,485,760 f32",
        partial(grayhound.sum, part),
        forms("`math.fsum`", exact_sum, "part"),
    )
    yield against_fastest(
        "`histogram`, 10,485,760 u8",
        partial(grayhound.histogram, levels),
        forms("`np.bincount`", numpy_counts, "levels")
        | forms("`cv2.calcHist`", opencv_counts, "levels"),
    )
    yield against_fastest(
        "`histogram`, 10,485,760 f32",
        partial(grayhound.histogram, part, 256, (-4, 4)),
        forms("`np.histogram`", numpy_counts, "part")
        | forms("`cv2.calcHist`", opencv_counts, "part"),
        slack=2,
    )
    processes.shutdown()
    # cvtColor shares a large image among all cores by itself.
    for height, width in ((512, 512), (1080, 1920), (3000, 4000)):
        image = random.integers(0, 256, (height, width, 3), np.uint8)
        yield (
            f"`gray`, u8 ({height}, {width}, 3)",
            partial(grayhound.gray, image),
            "`cv2.cvtColor`",
            partial(cv2.cvtColor, image, cv2.COLOR_RGB2GRAY),
        )


def weighted_sum(image: Any) -> Any:
    return 0.2989 * image[..., 0] + 0.587 * image[..., 1] + 0.114 * image[..., 2]


def with_compiled(name: str, work: Callable[[Any], Any], x: Any) -> dict[str, Call]:
    """The compiler fuses the steps into one kernel, but it needs Triton and a C compiler."""
    import torch

    compiled = partial(torch.compile(work, dynamic=False), x)
    try:
        compiled()
    except RuntimeError as error:
        print(f"{name} is not compiled: {str(error).splitlines()[0]}", file=sys.stderr)
        return {name: partial(work, x)}
    return {name: partial(work, x), f"{name} under `torch.compile`": compiled}


def counts_of_rows(rows: Any) -> dict[str, Call]:
    import torch

    starts = 256 * torch.arange(len(rows), dtype=torch.int32, device=rows.device)[:, None]
    ones = torch.ones(1, dtype=torch.int32, device=rows.device).expand(rows.shape)
    return {
        "`torch.bincount` with an offset for each": lambda: torch.bincount(
            (rows + starts).flatten(), minlength=256 * len(rows)
        ),
        "`scatter_add_`": lambda: ones.new_zeros(len(rows), 256).scatter_add_(1, rows.long(), ones),
    }


def gpu_cases() -> Iterator[Case]:
    import cupy
    import torch
    from torchvision.transforms.v2.functional import rgb_to_grayscale

    fastest = partial(against_fastest, wait=torch.cuda.synchronize)
    weights = torch.tensor([0.2989, 0.587, 0.114], device="cuda")
    for side in (512, 2048, 8192, 16384):
        image = torch.rand(side, side, 3, device="cuda")
        yield fastest(
            f"`gray`, f32 ({side}, {side}, 3)",
            partial(grayhound.gray, image),
            with_compiled("PyTorch's weighted sum", weighted_sum, image)
            | {"`torch.matmul`": partial(torch.matmul, image, weights)},
            slack=1e-3,
        )
    batch = (torch.randn(256, 3, 224, 224, device="cuda") * 40 + 128).clamp(0, 255).byte()
    yield fastest(
        "`gray`, u8 (256, 3, 224, 224)",
        partial(grayhound.gray, batch, channel_axis=1),
        with_compiled("`rgb_to_grayscale`", rgb_to_grayscale, batch),
        slack=1,
    )
    levels = batch.flatten()[:10_485_760]
    yield fastest(
        "`histogram`, 10,485,760 u8",
        partial(grayhound.histogram, levels),
        {
            "`torch.bincount`": partial(torch.bincount, levels, minlength=256),
            "`torch.histc`": lambda: torch.histc(levels.float(), 256, 0, 256),
        },
    )
    shared = cupy.from_dlpack(levels)
    yield (
        "The same in CuPy",
        partial(grayhound.histogram, shared),
        "`cupy.bincount`",
        partial(cupy.bincount, shared, minlength=256),
    )
    yield fastest(
        "`histogram` of each of those 256 images",
        partial(grayhound.histogram, batch, axis=(1, 2, 3)),
        counts_of_rows(batch.flatten(1)),
    )
    floats = torch.randn(52_428_800, device="cuda")
    yield (
        "`sum`, 52,428,800 f32",
        partial(grayhound.sum, floats),
        "`torch.sum`, which is not exact",
        floats.sum,
    )
    for name, images, axes in (
        ("(256, 3, 224, 224)", batch.float(), (0, 2, 3)),
        ("(256, 224, 224, 3)", batch.permute(0, 2, 3, 1).float().contiguous(), (0, 1, 2)),
    ):
        yield (
            f"`sum` of each channel, f32 {name}",
            partial(grayhound.sum, images, axes),
            "`torch.sum`",
            partial(images.sum, axes),
        )
    rows = floats.view(-1, 100)
    yield (
        "`sum` of each row, f32 (524288, 100)",
        partial(grayhound.sum, rows, 1),
        "`torch.sum`",
        partial(rows.sum, 1),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="time the GPU, and not the CPU")
    parser.add_argument("--seconds", type=float, default=2, help="for each figure")
    parser.add_argument("--axes", action="store_true", help="time reductions along axes")
    parser.add_argument(
        "--reads", action="store_true", help="time each type beside a read on the GPU"
    )
    options = parser.parse_args()
    if options.reads:
        import torch

        return print_reads(
            partial(medians, wait=torch.cuda.synchronize, calls=20, budget=options.seconds / 8)
        )
    if options.gpu:
        import torch

        print("| Work | Peer | Ours, µs | Peer, µs | Ratio | Ratio with a wait after each call |")
        print("| --- | --- | --- | --- | --- | --- |")
    else:
        print("| Work | Peer | Ours, µs | Peer, µs | Ratio |\n| --- | --- | --- | --- | --- |")
    on_gpu, on_cpu = (gpu_axis_cases, cpu_axis_cases) if options.axes else (gpu_cases, cpu_cases)
    for work, ours, name, peer in on_gpu() if options.gpu else on_cpu():
        wait = torch.cuda.synchronize if options.gpu else time.perf_counter
        own, other = medians(ours, peer, wait, 20 if options.gpu else 1, options.seconds)
        row = f"| {work} | {name} | {own * 1e6:,.1f} | {other * 1e6:,.1f} | {other / own:.2f} |"
        if options.gpu:
            own, other = medians(ours, peer, wait, 1, options.seconds)
            row += f" {other / own:.2f} |"
        print(row, flush=True)


if __name__ == "__main__":
    main()
