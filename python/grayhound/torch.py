"""gray, histogram and sum as PyTorch operators, under torch.ops.grayhound.

PyTorch's compiler, tracers and transforms see them, and gray and sum have gradients in both
directions. The functions of the grayhound package come here by themselves whenever that is needed.

That covers torch.compile without a graph break, torch.export, make_fx, torch.jit.trace, torch.vmap,
the rest of torch.func, fake tensors and dispatch modes. stats(), exact_sum() and out= have no
operator. They break the graph of torch.compile, and raise ValueError under the other tracers and
transforms, as range="auto" does. histogram(), stats() and exact_sum() detach their input.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from grayhound import _arguments, _calls, _core, _ranges, _torch_modes
from grayhound._libraries import Torch

__all__ = ["gray", "histogram", "sum"]


def gray(
    image: torch.Tensor, luma: str = "bt601", channel_axis: int = -1, order: str = "rgb"
) -> torch.Tensor:
    """See grayhound.gray. Every luma but "linear" has a gradient."""
    if luma == "linear":
        _torch_modes.refuse_gradient(image, "luma='linear'")
    return torch.ops.grayhound.gray(image, luma, channel_axis, order)


def histogram(
    x: torch.Tensor,
    bins: int = 256,
    range: _arguments.Range = None,
    axis: _arguments.Axis = None,
) -> torch.Tensor:
    """See grayhound.histogram."""
    x = _torch_modes.detached(x)
    is_auto = _arguments.is_auto(range)
    if (is_auto or (range is None and x.is_floating_point())) and torch.compiler.is_compiling():
        raise _ranges.needs_limits("a function that PyTorch compiles")
    if is_auto:
        _torch_modes.require_plain(x, "a histogram with range='auto'")
        range = _ranges.spanning(Torch(x))
    axes, _ = _arguments.split_axes(x.shape, axis)
    return torch.ops.grayhound.histogram(x, bins, _arguments.checked_range(range), axes)


def sum(x: torch.Tensor, axis: _arguments.Axis = None) -> torch.Tensor:
    """See grayhound.sum."""
    axes, _ = _arguments.split_axes(x.shape, axis)
    return torch.ops.grayhound.sum(x, axes)


def _real_gray(image: torch.Tensor, luma: str, channel_axis: int, order: str) -> torch.Tensor:
    return _calls.gray(image, luma, channel_axis, order, None)


def _fake_gray(image: torch.Tensor, luma: str, channel_axis: int, order: str) -> torch.Tensor:
    dtype = torch.float32 if image.is_floating_point() else image.dtype
    return image.new_empty(_arguments.gray_shape(image.shape, channel_axis), dtype=dtype)


def _batched_gray(images: torch.Tensor, luma: str, channel_axis: int, order: str) -> torch.Tensor:
    axis = _arguments.axis_index(channel_axis, images.ndim - 1) + 1
    # Two axes have a rule of their own, which must follow an item's axes and not the batch's.
    if _arguments.is_gray_picture(images.shape[1:], channel_axis):
        return gray(images.unsqueeze(-1), luma, -1, order)
    if images.ndim == 2:
        return gray(images.unsqueeze(1), luma, -1, order).squeeze(1)
    return gray(images, luma, axis, order)


def _gray_forward(tangent: torch.Tensor, luma: str, channel_axis: int, order: str) -> torch.Tensor:
    if luma == "linear":
        raise _torch_modes.no_gradient("luma='linear'")
    return gray(tangent, luma, channel_axis, order)


def _gray_backward(
    gradient: torch.Tensor, shape: Sequence[int], luma: str, channel_axis: int, order: str
) -> torch.Tensor:
    if luma == "linear":
        raise _torch_modes.no_gradient("luma='linear'")
    if _arguments.is_gray_picture(shape, channel_axis):
        return gradient
    channels = [gradient]
    if _arguments.has_colours(shape, channel_axis):
        weights = _core.weights(luma)[:: -1 if _arguments.is_bgr(order) else 1]
        channels = [gradient * weight for weight in weights]
    if shape[channel_axis] > len(channels):
        channels.append(torch.zeros_like(gradient))
    return torch.stack(channels, channel_axis)


def _axes_in_batch(batch: torch.Tensor, axes: Sequence[int]) -> list[int]:
    return [_arguments.axis_index(axis, batch.ndim - 1) + 1 for axis in axes]


def _fake_histogram(
    x: torch.Tensor, bins: int, range: Sequence[float] | None, axes: Sequence[int]
) -> torch.Tensor:
    _, shape = _arguments.split_axes(x.shape, axes)
    return x.new_empty([*shape, bins], dtype=torch.int64)


def _batched_histogram(
    batch: torch.Tensor, bins: int, range: Sequence[float] | None, axes: Sequence[int]
) -> torch.Tensor:
    return histogram(batch, bins, range, _axes_in_batch(batch, axes))


def _histogram_gradient(*_: Any) -> torch.Tensor:
    raise _torch_modes.no_gradient("a histogram")


def _fake_sum(x: torch.Tensor, axes: Sequence[int]) -> torch.Tensor:
    _, shape = _arguments.split_axes(x.shape, axes)
    return x.new_empty(shape, dtype=torch.float64 if x.is_floating_point() else torch.int64)


def _batched_sum(batch: torch.Tensor, axes: Sequence[int]) -> torch.Tensor:
    return sum(batch, _axes_in_batch(batch, axes))


def _sum_backward(
    gradient: torch.Tensor, shape: Sequence[int], axes: Sequence[int]
) -> torch.Tensor:
    axes, _ = _arguments.split_axes(shape, axes)
    spread = [1 if index in axes else size for index, size in enumerate(shape)]
    return gradient.reshape(spread).expand(shape)


_Rule = Callable[..., torch.Tensor]
_LIBRARY = torch.library.Library("grayhound", "DEF")


def _autograd_kernel(operator: _Rule, forward: _Rule, backward: _Rule) -> _Rule:
    """Gives the operator's kernel for PyTorch's Autograd key.

    torch.library.register_autograd() drops a forward-mode tangent without a word, and does not work
    under torch.func. This kernel is built as torch.func builds its own for one level of gradients.
    """

    class Grayhound(torch.autograd.function._SingleLevelFunction):  # type: ignore[misc]
        @staticmethod
        def forward(x: torch.Tensor, *arguments: Any) -> torch.Tensor:
            # apply() turns gradients off, but the outer levels of torch.func still need them.
            with (
                torch.enable_grad(),
                torch.autograd.forward_ad._set_fwd_grad_enabled(True),
                torch._C._AutoDispatchBelowAutograd(),
            ):
                return operator(x, *arguments)

        @staticmethod
        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
            x, *ctx.arguments = inputs
            ctx.shape = x.shape

        @staticmethod
        def jvp(ctx: Any, tangent: torch.Tensor, *_: None) -> torch.Tensor:
            return forward(tangent, *ctx.arguments)

        @staticmethod
        def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
            return backward(gradient, ctx.shape, *ctx.arguments), *[None] * len(ctx.arguments)

    def kernel(x: torch.Tensor, *arguments: Any) -> torch.Tensor:
        with torch._functorch.utils.enable_single_level_autograd_function():
            return Grayhound.apply(x, *arguments)

    return kernel


def _define(
    schema: str, real: _Rule, fake: _Rule, batched: _Rule, forward: _Rule, backward: _Rule
) -> None:
    """`batched` takes a tensor whose first axis is the batch's."""
    name = _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    operator = getattr(torch.ops.grayhound, name).default
    # torch.compile() would otherwise trace into the kernels after a break in its graph.
    untraced = torch.compiler.disable
    _LIBRARY.impl(name, untraced(real), "CompositeExplicitAutograd")
    _LIBRARY.impl(name, untraced(_autograd_kernel(operator, forward, backward)), "Autograd")
    torch.library.register_fake(operator, fake, lib=_LIBRARY)

    def vmap(_: Any, dims: Sequence[int], x: torch.Tensor, *rest: Any) -> tuple[torch.Tensor, int]:
        return batched(x.movedim(dims[0], 0), *rest), 0

    # PyTorch 2.4 takes no such rule, and calls the operator for each item of the batch.
    if torch.__version__ >= (2, 5):
        torch.library.register_vmap(operator, vmap, lib=_LIBRARY)


_define(
    "gray(Tensor image, str luma, SymInt channel_axis, str order) -> Tensor",
    _real_gray,
    _fake_gray,
    _batched_gray,
    _gray_forward,
    _gray_backward,
)
_define(
    "histogram(Tensor x, SymInt bins, float[]? range, SymInt[] axes) -> Tensor",
    _calls.histogram,
    _fake_histogram,
    _batched_histogram,
    _histogram_gradient,
    _histogram_gradient,
)
_define(
    "sum(Tensor x, SymInt[] axes) -> Tensor",
    _calls.sum,
    _fake_sum,
    _batched_sum,
    sum,
    _sum_backward,
)
