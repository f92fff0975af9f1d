"""Times the Python package beside its peers, call overhead included, and prints a Markdown table.

The GPU rows need PyTorch, torchvision and CuPy, and the CPU rows NumPy and OpenCV.
"""

import argparse
import math
import statistics
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import grayhound
from axes import Call, Case, cpu_axis_cases, gpu_axis_cases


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


def cpu_cases() -> Iterator[Case]:
    import cv2

    random = np.random.default_rng(1)
    floats = random.standard_normal(52_428_800, dtype=np.float32)
    yield "`sum`, 52,428,800 f32", partial(grayhound.sum, floats), "`np.sum`", floats.sum
    part = floats[:10_485_760]
    yield (
        "`sum`, 10,485,760 f32",
        partial(grayhound.sum, part),
        "`math.fsum`",
        partial(math.fsum, part.data),
    )
    levels = (part * 40 + 128).clip(0, 255).astype(np.uint8)
    yield (
        "`histogram`, 10,485,760 u8",
        partial(grayhound.histogram, levels),
        "`np.bincount`",
        partial(np.bincount, levels, minlength=256),
    )
    yield (
        "`histogram`, 10,485,760 f32",
        partial(grayhound.histogram, part, 256, (-4, 4)),
        "`np.histogram`",
        partial(np.histogram, part, 256, (-4, 4)),
    )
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


def gpu_cases() -> Iterator[Case]:
    import cupy
    import torch
    from torchvision.transforms.v2.functional import rgb_to_grayscale

    for side in (512, 2048, 8192, 16384):
        image = torch.rand(side, side, 3, device="cuda")
        yield (
            f"`gray`, f32 ({side}, {side}, 3)",
            partial(grayhound.gray, image),
            "PyTorch's weighted sum",
            partial(weighted_sum, image),
        )
    batch = (torch.randn(256, 3, 224, 224, device="cuda") * 40 + 128).clamp(0, 255).byte()
    yield (
        "`gray`, u8 (256, 3, 224, 224)",
        partial(grayhound.gray, batch, channel_axis=1),
        "`rgb_to_grayscale`",
        partial(rgb_to_grayscale, batch),
    )
    levels = batch.flatten()[:10_485_760]
    yield (
        "`histogram`, 10,485,760 u8",
        partial(grayhound.histogram, levels),
        "`torch.bincount`",
        partial(torch.bincount, levels, minlength=256),
    )
    shared = cupy.from_dlpack(levels)
    yield (
        "The same in CuPy",
        partial(grayhound.histogram, shared),
        "`cupy.bincount`",
        partial(cupy.bincount, shared, minlength=256),
    )
    yield (
        "`histogram` of each of those 256 images",
        partial(grayhound.histogram, batch, axis=(1, 2, 3)),
        "A loop of `torch.bincount`",
        lambda: [torch.bincount(one.flatten(), minlength=256) for one in batch],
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


def print_percentile_rows(budget: float) -> None:
    """Gives each time for 1 GiB on the GPU as a multiple of torch.sum's, which is a plain read."""
    import torch

    print("| Type | Normal | Skewed | 12 bits |\n| --- | ---: | ---: | ---: |")
    read = torch.ones(1 << 28, device="cuda").sum
    for name in ("uint8", "int16", "float16", "bfloat16", "int32", "float32", "int64", "float64"):
        dtype, cells = getattr(torch, name), [name]
        normal = torch.randn((1 << 30) // dtype.itemsize, device="cuda")
        top = 255 if dtype.itemsize == 1 else 30_000
        for values in (normal * top / 8 + top / 2, normal.exp() * top / 64, normal * 500 + 2048):
            values = values.clamp(0, top).round() if len(cells) == 3 else values.clamp(0, top)
            call = partial(grayhound.stats, values.to(dtype), [1, 50, 99])
            own, other = medians(call, read, torch.cuda.synchronize, 5, budget)
            cells.append(f"{own / other:.1f}")
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="time the GPU, and not the CPU")
    parser.add_argument("--seconds", type=float, default=2, help="for each figure")
    parser.add_argument("--axes", action="store_true", help="time reductions along axes")
    parser.add_argument("--percentiles", action="store_true", help="time percentiles on the GPU")
    options = parser.parse_args()
    if options.percentiles:
        return print_percentile_rows(options.seconds)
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
