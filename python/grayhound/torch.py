"""gray, histogram and sum as PyTorch custom operators, under torch.ops.grayhound.

torch.compile keeps them in its graph, and gray and sum have gradients. The functions of the
grayhound package come here by themselves when they are compiled, or are given a tensor that
requires a gradient.
"""

from collections.abc import Sequence
from typing import Any

import torch

from grayhound import _arguments, _calls, _core

__all__ = ["gray", "histogram", "sum"]


def gray(
    image: torch.Tensor, luma: str = "bt601", channel_axis: int = -1, order: str = "rgb"
) -> torch.Tensor:
    """See grayhound.gray. Every luma but "linear" has a gradient."""
    if luma == "linear":
        _refuse_gradient(image, "luma='linear'")
    return torch.ops.grayhound.gray(image, luma, channel_axis, order)


def histogram(
    x: torch.Tensor,
    bins: int = 256,
    range: Sequence[float] | None = None,
    axis: _arguments.Axis = None,
) -> torch.Tensor:
    """See grayhound.histogram."""
    _refuse_gradient(x, "a histogram")
    axes, _ = _arguments.split_axes(x.shape, axis)
    return torch.ops.grayhound.histogram(x, bins, _arguments.checked_range(range), axes)


def sum(x: torch.Tensor, axis: _arguments.Axis = None) -> torch.Tensor:
    """See grayhound.sum."""
    axes, _ = _arguments.split_axes(x.shape, axis)
    return torch.ops.grayhound.sum(x, axes)


def _refuse_gradient(x: torch.Tensor, what: str) -> None:
    if x.requires_grad and torch.is_grad_enabled():
        raise ValueError(f"grayhound: {what} has no gradient; pass tensor.detach()")


def _gray(image: torch.Tensor, luma: str, channel_axis: int, order: str) -> torch.Tensor:
    return _calls.gray(image.detach(), luma, channel_axis, order, None)


def _fake_gray(image: torch.Tensor, luma: str, channel_axis: int, order: str) -> torch.Tensor:
    dtype = torch.float32 if image.is_floating_point() else image.dtype
    return image.new_empty(_arguments.gray_shape(image.shape, channel_axis), dtype=dtype)


def _save_arguments(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    x, *ctx.arguments = inputs
    ctx.shape, ctx.dtype = x.shape, x.dtype


def _gray_backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    luma, channel_axis, order = ctx.arguments
    if luma == "linear":
        raise ValueError("grayhound: luma='linear' has no gradient")
    weights = _core.weights(luma)[:: -1 if _arguments.is_bgr(order) else 1]
    channels = [gradient * weight for weight in weights]
    if ctx.shape[channel_axis] == 4:
        channels.append(torch.zeros_like(gradient))
    return torch.stack(channels, channel_axis).to(ctx.dtype), None, None, None


def _histogram(
    x: torch.Tensor, bins: int, range: Sequence[float] | None, axes: Sequence[int]
) -> torch.Tensor:
    return _calls.histogram(x.detach(), bins, range, axes)


def _fake_histogram(
    x: torch.Tensor, bins: int, range: Sequence[float] | None, axes: Sequence[int]
) -> torch.Tensor:
    _, shape = _arguments.split_axes(x.shape, axes)
    return x.new_empty([*shape, bins], dtype=torch.int64)


def _sum(x: torch.Tensor, axes: Sequence[int]) -> torch.Tensor:
    return _calls.sum(x.detach(), axes)


def _fake_sum(x: torch.Tensor, axes: Sequence[int]) -> torch.Tensor:
    _, shape = _arguments.split_axes(x.shape, axes)
    return x.new_empty(shape, dtype=torch.float64 if x.is_floating_point() else torch.int64)


def _sum_backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
    axes, _ = _arguments.split_axes(ctx.shape, ctx.arguments[0])
    spread = [1 if index in axes else size for index, size in enumerate(ctx.shape)]
    return gradient.to(ctx.dtype).reshape(spread).expand(ctx.shape), None


for _name, _real, _fake, _backward in (
    ("gray", _gray, _fake_gray, _gray_backward),
    ("histogram", _histogram, _fake_histogram, None),
    ("sum", _sum, _fake_sum, _sum_backward),
):
    _operator = torch.library.custom_op(f"grayhound::{_name}", _real, mutates_args=())
    _operator.register_fake(_fake)
    if _backward is not None:
        _operator.register_autograd(_backward, setup_context=_save_arguments)
