"""The three calls that return arrays. The public functions and PyTorch's operators share them."""

from typing import Any

from grayhound import _arguments, _core, _ranges
from grayhound._libraries import kind_of


def gray(image: Any, luma: str, channel_axis: int, order: str, out: Any) -> Any:
    kind = kind_of(image)
    library = kind(image)
    image_shape = library.view.shape
    shape = _arguments.gray_shape(image_shape, channel_axis)
    dtype = _arguments.gray_dtype(library.view.type, image_shape, channel_axis)
    bgr = _arguments.is_bgr(order)
    if not isinstance(luma, str):
        raise TypeError("grayhound: luma must be 'bt601', 'pillow', 'bt709' or 'linear'")
    if out is None:
        result = library.empty(shape, dtype)
        _core.gray(library, library.view, library.view_of(result), channel_axis, bgr, luma)
        return library.finished(result)
    if kind_of(out) is not kind:
        raise TypeError("grayhound: out must be an array of the same library as the image")
    _core.gray(library, library.view, library.view_of_out(out), channel_axis, bgr, luma)
    return out


def histogram(x: Any, bins: int, range: _arguments.Range, axis: _arguments.Axis) -> Any:
    library = kind_of(x)(x)
    axes, shape = _arguments.split_axes(library.view.shape, axis)
    shape.append(_arguments.checked_bins(bins))
    if _arguments.is_auto(range):
        range = _ranges.spanning(library)
    limits = _arguments.checked_range(range)
    if limits is None and library.view.type in _arguments.WIDE_INTEGERS:
        raise _ranges.no_default_range()
    result = library.empty(shape, "int64")
    counts = library.view_of(result)
    _core.histogram(library, library.view, counts, axes, limits)
    if limits is None and library.view.type in _arguments.FLOATS:
        _ranges.require_all_counted(library, counts)
    return library.finished(result)


def sum(x: Any, axis: _arguments.Axis) -> Any:
    library = kind_of(x)(x)
    axes, shape = _arguments.split_axes(library.view.shape, axis)
    result = library.empty(shape, "float64" if library.view.type in _arguments.FLOATS else "int64")
    _core.sum(library, library.view, library.view_of(result), axes)
    return library.finished(result)
