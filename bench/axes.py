"""The cases of bench/package.py that reduce an array along some of its axes."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

import grayhound

Call = Callable[[], object]
# What is done, our call, the peer's name, and the peer's call.
Case = tuple[str, Call, str, Call]
Axis = int | tuple[int, ...]


def title(work: str, kind: str, shape: tuple[int, ...], axis: Axis) -> str:
    return f"`{work}`, {kind} {shape}, axis {axis}"


def numpy_figures(x: Any, axis: int) -> object:
    return x.mean(axis), x.std(axis), x.min(axis), x.max(axis)


def on_every_core(pool: ThreadPoolExecutor, work: Callable[..., object], x: Any, axis: int) -> None:
    """Each thread takes whole rows. Joining their results is left out, to the peer's gain."""
    parts = np.array_split(x, len(os.sched_getaffinity(0)), 0 if len(x) > 1000 else 1)
    list(pool.map(lambda part: work(part, axis), parts))


def cpu_axis_cases() -> Iterator[Case]:
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    random = np.random.default_rng(1)
    for kind, shape, axis in (
        ("f32", (50_000, 384), 0),
        ("f32", (50_000, 384), 1),
        ("f32", (600_000, 32), 1),
        ("f32", (24, 1_038_240), 0),
        ("f64", (50_000, 384), 0),
    ):
        x = random.standard_normal(shape).astype(f"float{kind[1:]}")
        yield (
            title("stats", kind, shape, axis),
            partial(grayhound.stats, x, axis=axis),
            "NumPy's `mean`, `std`, `min` and `max` on every core",
            partial(on_every_core, pool, numpy_figures, x, axis),
        )
        yield (
            title("sum", kind, shape, axis),
            partial(grayhound.sum, x, axis),
            "`np.sum` on every core",
            partial(on_every_core, pool, np.sum, x, axis),
        )


def gpu_axis_cases() -> Iterator[Case]:
    import torch

    makers: dict[str, Callable[[Any], Any]] = {
        "f32": lambda x: x,
        "f64": lambda x: x.double(),
        "bf16": lambda x: x.bfloat16(),
        "u8": lambda x: (x * 40 + 128).clamp(0, 255).byte(),
        "f32 with 30% NaN": lambda x: x.masked_fill(torch.rand_like(x) < 0.3, torch.nan),
        "f32 over 30 decades": lambda x: x * 10 ** (torch.rand_like(x) * -30),
    }
    cases: tuple[tuple[str, tuple[int, ...], Axis], ...] = (
        ("f32", (16384, 16384), 0),
        ("f32", (16384, 16384), 1),
        ("f32", (256, 1024, 1024), 0),
        ("f32", (256, 1024, 1024), 1),
        ("f32", (256, 1024, 1024), 2),
        ("f32", (262_144, 1024), 0),
        ("f32", (8_388_608, 32), 1),
        ("f32", (24, 721, 1440), 0),
        ("f32", (256, 256, 56, 56), (0, 2, 3)),
        ("f32 with 30% NaN", (262_144, 1024), 0),
        ("f32 over 30 decades", (262_144, 1024), 0),
        ("f64", (131_072, 1024), 0),
        ("bf16", (262_144, 1024), 0),
        ("u8", (262_144, 1024), 0),
    )
    for kind, shape, axis in cases:
        x = makers[kind](torch.randn(shape, device="cuda"))
        yield (
            title("sum", kind, shape, axis),
            partial(grayhound.sum, x, axis),
            "`torch.sum`",
            partial(torch.sum, x, axis),
        )
        if x.is_floating_point():
            yield (
                title("stats", kind, shape, axis),
                partial(grayhound.stats, x, axis=axis),
                "`torch.std_mean`",
                partial(torch.std_mean, x, axis, correction=0),
            )
