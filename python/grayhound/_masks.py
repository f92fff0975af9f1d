"""The calls on masked arrays, NumPy's and astropy's.

The kernels know no masks, so the masked elements are left out of a copy. Along axes the results
then have different numbers of elements. Those with the same number form one dense array and take
one call, and an array of n elements has at most about sqrt(2n) such groups.

A result whose elements are all masked has a count and a sum of 0, and NaN for the other figures.
The extremes of integers are then floats that hold them exactly.
"""

import dataclasses
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from grayhound import _arguments, _calls, _ranges, _stats
from grayhound._libraries import NumPy, is_instance
from grayhound._stats import Stats, stats_of


@dataclasses.dataclass(frozen=True)
class Masked:
    """Two plain NumPy arrays of one shape. The mask is true where an element is left out."""

    data: Any
    mask: Any
    # This makes an array of the caller's kind from data and a mask.
    wrap: Callable[..., Any]

    def compressed(self) -> Any:
        return self.data[~self.mask] if self.mask.any() else self.data


def masked(x: Any) -> Masked | None:
    """Gives None for an array of a kind that has no mask."""
    numpy = sys.modules.get("numpy")
    if numpy is None or type(x) is numpy.ndarray:
        return None
    if not isinstance(x, numpy.ndarray):
        if not is_instance(x, "astropy.nddata", "NDData"):
            return None
        data, mask, wrap = x.data, False if x.mask is None else x.mask, numpy.ma.MaskedArray
    elif is_instance(x, "numpy.ma", "MaskedArray"):
        data, mask, wrap = x, x.mask, numpy.ma.MaskedArray
    elif is_instance(x, "astropy.utils.masked", "Masked"):
        data, mask, wrap = x.unmasked, x.mask, sys.modules["astropy.utils.masked"].Masked
    else:
        return None
    data = numpy.asarray(data)
    # This refuses elements that are no numbers, whose masks may be records.
    NumPy(numpy.empty(0, data.dtype))
    return Masked(data, numpy.broadcast_to(numpy.asarray(mask, bool), data.shape), wrap)


class _Groups:
    """The results along some axes, in groups that have the same number of elements left."""

    def __init__(self, x: Masked, axes: Sequence[int], shape: Sequence[int]) -> None:
        self._numpy = numpy = sys.modules["numpy"]
        self._shape = shape
        last = range(-len(axes), 0)
        self._rows, self._mask = (
            numpy.moveaxis(array, sorted(axes), last).reshape(math.prod(shape), -1)
            for array in (x.data, x.mask)
        )
        sizes = self._mask.sum(1)
        self._order = numpy.argsort(sizes, kind="stable")
        self._starts = numpy.flatnonzero(numpy.diff(sizes[self._order])) + 1

    def __iter__(self) -> Iterator[Any]:
        """Gives each group as an array with a row for each of its results."""
        for rows in self._numpy.split(self._order, self._starts):
            values = self._rows[rows][~self._mask[rows]]
            yield values.reshape(len(rows), values.size // len(rows))

    def joined(self, parts: Sequence[Any]) -> Any:
        """Puts the groups' results in their places."""
        types = {part.dtype for part in parts}
        # The extremes of integers are NaN for an empty result, and only a long double holds both
        # that and every integer of 64 bits.
        is_wide = len(types) > 1 and self._rows.itemsize == 8
        results = self._numpy.concatenate(parts, dtype="longdouble" if is_wide else None)
        placed = self._numpy.empty_like(results)
        placed[self._order] = results
        return placed.reshape(*self._shape, *results.shape[1:])

    def joined_exact(self, parts: Sequence[Stats]) -> _stats.Exact:
        """Does the same for their records, but only once those are needed."""
        exacts = [_stats.exact_of(part) for part in parts]
        places = self._numpy.argsort(self._order)

        def read() -> list[bytes]:
            records = [record for exact in exacts for record in exact.records()]
            return [records[place] for place in places]

        return _stats.Exact(tuple(self._shape), read)


def gray(image: Any, luma: str, channel_axis: int, order: str, out: Any) -> Any:
    """The image, `out` or both have a mask. A pixel is masked where any of its colours is."""
    source, target = masked(image), masked(out)
    if out is not None and target is None:
        raise TypeError("grayhound: out would lose the image's mask; pass a masked array")
    data = source.data if source else image
    result = _calls.gray(data, luma, channel_axis, order, target.data if target else None)
    numpy = sys.modules["numpy"]
    mask = numpy.zeros(result.shape, bool)
    if source:
        channels = numpy.moveaxis(source.mask, channel_axis, 0)
        if _arguments.is_gray_picture(data.shape, channel_axis):
            channels = source.mask[None]
        for colour in channels[: 3 if len(channels) > 2 else 1]:
            mask |= colour
        if out is None:
            return source.wrap(result, mask=mask)
    out.mask = mask
    return out


def histogram(x: Masked, bins: int, range: _arguments.Range, axis: _arguments.Axis) -> Any:
    axes, shape = _arguments.split_axes(x.data.shape, axis)
    if not x.mask.any():
        return _calls.histogram(x.data, bins, range, axes)
    if not shape:
        return _calls.histogram(x.compressed(), bins, range, None)
    if _arguments.is_auto(range):
        range = _ranges.spanning(NumPy(x.compressed()))
    groups = _Groups(x, axes, shape)
    return groups.joined([_calls.histogram(group, bins, range, 1) for group in groups])


def sum(x: Masked, axis: _arguments.Axis) -> Any:
    numpy = sys.modules["numpy"]
    zero = numpy.zeros((), x.data.dtype)
    return _calls.sum(numpy.where(x.mask, zero, x.data) if x.mask.any() else x.data, axis)


def stats(x: Masked, percents: list[float], axis: _arguments.Axis) -> Stats:
    axes, shape = _arguments.split_axes(x.data.shape, axis)
    if not x.mask.any():
        return stats_of(x.data, percents, axes)
    if not shape:
        return stats_of(x.compressed(), percents, None)
    groups = _Groups(x, axes, shape)
    addable = not percents and math.prod(shape) <= _stats.MOST_ADDABLE_RESULTS
    parts = [stats_of(group, percents, 1, addable) for group in groups]
    columns = [groups.joined([getattr(part, name) for part in parts]) for name in _stats.COLUMNS]
    columns += [groups.joined([part.percentiles[key] for part in parts]) for key in percents]
    return _stats.stats_from_columns(
        columns, percents, groups.joined_exact(parts) if addable else None
    )
