"""The result of stats()."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from grayhound._arguments import FLOATS
from grayhound._libraries import Library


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


def make_stats(
    library: Library, rows: list[list[float]], shape: Sequence[int], percents: list[float]
) -> Stats:
    """`rows` has the columns of each result, and `shape` is that of the axes that were kept."""
    columns: list[Any]
    if shape:
        type_name = library.view.type
        total = "float64" if type_name in FLOATS else "int64"
        extreme = "uint64" if type_name == "u64" else total
        if 0 in library.view.shape:
            extreme = "float64"
        if total == "int64" and any(not -(2**63) <= row[5] < 2**63 for row in rows):
            raise OverflowError(
                "grayhound: a sum does not fit in int64; take the stats of each part"
            )
        dtypes = ["int64"] * 3 + [extreme, extreme, total] + ["float64"] * (2 + len(percents))
        columns = [
            library.from_list([row[index] for row in rows], shape, dtype)
            for index, dtype in enumerate(dtypes)
        ]
    else:
        columns = [None if math.isnan(value) else value for value in rows[0]]
    count, nan, inf, least, greatest, sums, mean, std, *found = columns
    by_percent = dict(zip(percents, found, strict=True))
    return Stats(count, nan, inf, least, greatest, sums, mean, std, by_percent)
