"""gray, histogram and sum of the arrays that jax.jit() and jax.vmap() trace.

Each call becomes a step of XLA's program, which hands us its own buffers and its stream, so the
data stays on its device. jax.pure_callback() would copy it to the host, cut the results to 32 bits,
and wait for ever where JAX has no thread left for the copy.

The calls have no gradient. In a compiled program, an error such as an overflow comes as JAX's own
exception with our message, and scratch memory comes from CUDA and not from JAX's pool. Outside
jax.jit(), JAX does not share its stream, so a call waits for the GPU.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.experimental.buffer_callback import buffer_callback

from grayhound import _arguments, _core, _ranges
from grayhound._libraries import Library


class _XlaBuffers(Library):
    # Asking JAX for memory inside one of its programs could wait for that program.
    lends_memory = False

    def __init__(self, buffer: Any, context: Any) -> None:
        super().__init__(buffer)
        self._context = context

    def view_of(self, array: Any) -> _core.View:
        return _core.View(array.__dlpack__())

    def stream(self) -> int:
        return int(self._context.stream)


def _stage(
    call: Callable[..., None], x: Any, shape: Sequence[int], dtype: str, *arguments: Any
) -> Any:
    """The axes among the arguments count from the end, because vmap() adds its own in front."""

    def run(context: Any, out: Any, buffer: Any) -> None:
        library = _XlaBuffers(buffer, context)
        call(library, library.view, library.view_of(out), *arguments)

    with jax.enable_x64(True):
        return buffer_callback(run, jax.ShapeDtypeStruct(shape, dtype), vmap_method="expand_dims")(
            x
        )


def _is_float(x: Any) -> bool:
    return bool(jax.numpy.issubdtype(x.dtype, jax.numpy.floating))


def _split_axes(x: Any, axis: _arguments.Axis) -> tuple[list[int], list[int]]:
    axes, shape = _arguments.split_axes(x.shape, axis)
    return [index - x.ndim for index in axes], shape


def gray(image: Any, luma: str, channel_axis: int, order: str) -> Any:
    shape = _arguments.gray_shape(image.shape, channel_axis)
    type_name = "f32" if _is_float(image) else image.dtype.name.replace("uint", "u")
    dtype = _arguments.gray_dtype(type_name.replace("int", "i"), image.shape, channel_axis)
    from_end = _arguments.axis_index(channel_axis, image.ndim) - image.ndim
    bgr = _arguments.is_bgr(order)
    # Two axes have a rule of their own, and vmap() may yet add to the number of axes.
    with jax.enable_x64(True):
        if _arguments.is_gray_picture(image.shape, channel_axis):
            image, from_end = image[..., None], -1
        elif image.ndim == 1:
            return _stage(_core.gray, image[None, None], [1, 1], dtype, -1, bgr, luma).reshape(())
    return _stage(_core.gray, image, shape, dtype, from_end, bgr, luma)


def histogram(x: Any, bins: int, range: _arguments.Range, axis: _arguments.Axis) -> Any:
    if _arguments.is_auto(range) or (range is None and _is_float(x)):
        raise _ranges.needs_limits("a function that JAX traces")
    if range is None and x.dtype.itemsize > 2:
        raise _ranges.no_default_range()
    axes, shape = _split_axes(x, axis)
    shape.append(_arguments.checked_bins(bins))
    return _stage(_core.histogram, x, shape, "int64", axes, _arguments.checked_range(range))


def sum(x: Any, axis: _arguments.Axis) -> Any:
    axes, shape = _split_axes(x, axis)
    return _stage(_core.sum, x, shape, "float64" if _is_float(x) else "int64", axes)
