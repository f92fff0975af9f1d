"""The result of stats()."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from grayhound import _core
from grayhound._arguments import FLOATS, Axis, split_axes
from grayhound._libraries import Library, kind_of


@dataclasses.dataclass(frozen=True)
class Stats:
    """The columns of `grayhound stats`. All but `nan` and `inf` cover only the finite values.

    Each is a Python number, or an array if some axes were kept. Without finite values, `sum` is 0
    and the other figures are None, or NaN in an array.
    """

    __module__ = "grayhound"

    count: Any
    nan: Any
    inf: Any
    min: Any
    max: Any
    sum: Any
    mean: Any
    std: Any
    # By percent. Each is also an attribute with the name of its column, such as p50.
    percentiles: dict[float, Any]

    def __getattr__(self, name: str) -> Any:
        for percent, value in vars(self).get("percentiles", {}).items():
            if name == f"p{percent!r}".removesuffix(".0"):
                return value
        raise AttributeError(f"'Stats' object has no attribute '{name}'")


def _figure_arrays(library: Library, axes: Sequence[int], shape: Sequence[int]) -> list[Any]:
    type_name = library.view.type
    total = "float64" if type_name in FLOATS else "int64"
    extreme = "uint64" if type_name == "u64" else total
    if 0 in library.view.shape:
        extreme = "float64"
    dtypes = ("int64", "int64", "int64", extreme, extreme, total, "float64", "float64")
    arrays = [library.empty(shape, dtype) for dtype in dtypes]
    _core.write_stats(library, library.view, [library.view_of(array) for array in arrays], axes)
    return [library.finished(array) for array in arrays]


def stats_of(x: Any, percents: list[float], axis: Axis) -> Stats:
    library = kind_of(x)(x)
    axes, shape = split_axes(library.view.shape, axis)
    columns: list[Any]
    if shape:
        columns = _figure_arrays(library, axes, shape)
        rows = _core.stats(library, library.view, axes, percents) if percents else []
        columns += [
            library.from_list([row[index] for row in rows], shape, "float64")
            for index in range(len(columns), len(columns) + len(percents))
        ]
    else:
        (row,) = _core.stats(library, library.view, axes, percents)
        columns = [None if math.isnan(value) else value for value in row]
    count, nan, inf, least, greatest, sums, mean, std, *found = columns
    by_percent = dict(zip(percents, found, strict=True))
    return Stats(count, nan, inf, least, greatest, sums, mean, std, by_percent)
