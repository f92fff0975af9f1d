"""The part of bench/package.py that times calls on 1 GiB on the GPU beside a plain read of it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import grayhound
from axes import Call

TYPES = ("uint8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64")
PERCENTS = [1, 50, 99]


def data_sets(type_name: str) -> Iterator[Any]:
    """Gives normal, lognormal and 12-bit data. The first two fill the whole range of an integer."""
    import torch

    dtype = getattr(torch, type_name)
    precise = torch.float64 if dtype.itemsize >= 4 else torch.float32
    normal = torch.randn((1 << 30) // dtype.itemsize, dtype=precise, device="cuda")
    if dtype.is_floating_point:
        yield normal.to(dtype)
        yield normal.exp().to(dtype)
    else:
        top = torch.iinfo(dtype).max * 0.999
        yield (normal * top / 8 + top / 2).clamp(0, top).to(dtype)
        yield (normal.exp() * top / 64).clamp(0, top).to(dtype)
    levels = (normal * 500 + 2048).clamp(0, 4095).round()
    yield (levels % 256 if dtype.itemsize == 1 else levels).to(dtype)


def check_stats(x: Any, stats: grayhound.Stats) -> None:
    wide = x.double() if x.dtype.itemsize >= 4 else x.float()
    is_right = abs(wide.std().item() / stats.std - 1) < 1e-4
    for percent, value in stats.percentiles.items():
        rank = (len(x) - 1) * percent / 100
        is_right &= (wide < float(value)).sum() - 1 <= rank <= (wide <= float(value)).sum()
    if not is_right:
        raise SystemExit(f"the statistics of {x.dtype} are wrong")


def calls_on(x: Any) -> dict[str, Call]:
    stats = grayhound.stats(x, PERCENTS)
    check_stats(x, stats)
    limits = None if x.dtype.itemsize == 1 else (stats.min, stats.max)
    calls: dict[str, Call] = {
        "sum": partial(grayhound.sum, x),
        "histogram": partial(grayhound.histogram, x, 256, limits),
        "stats": partial(grayhound.stats, x),
        "percentiles": partial(grayhound.stats, x, PERCENTS),
    }
    if abs(stats.sum) >= 2**63:
        calls["sum"] = partial(grayhound.exact_sum, x)
    return calls


def print_reads(medians: Callable[[Call, Call], tuple[float, float]]) -> None:
    """Each cell has the three data sets. torch.sum of float32 stands for a plain read."""
    import torch

    read = torch.ones(1 << 28, device="cuda").sum
    print("| Type | `sum` | `histogram` | `stats` | `stats` with 3 percentiles | Read |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in TYPES:
        cells: dict[str, list[str]] = {}
        reads = []
        for x in data_sets(name):
            for work, call in calls_on(x).items():
                own, other = medians(call, read)
                cells.setdefault(work, []).append(f"{own * 1e6:.0f}")
                reads.append(other)
        times = " | ".join(", ".join(cell) for cell in cells.values())
        print(f"| {name} | {times} | {min(reads) * 1e6:.0f} |", flush=True)
