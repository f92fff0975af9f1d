"""The result of stats().

Besides its figures, a result keeps a record of each exact sum (core/record.hpp), from which `+`
makes the figures of a total. Along axes the kernels write those records to one more array on the
input's device, and nothing reads it until the result is added or pickled.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from grayhound import _core
from grayhound._arguments import FLOATS, Axis, split_axes
from grayhound._libraries import Library, NumPy, import_numpy, kind_of

# A record can take twenty times the memory of a result's figures, which very many would feel.
MOST_ADDABLE_RESULTS = 4096
COLUMNS = ("count", "nan", "inf", "min", "max", "sum", "mean", "std")


class Exact(NamedTuple):
    """The shape of some results, and a function that gives their records in C order."""

    shape: tuple[int, ...]
    # It reads them anew each time, because the replay of a CUDA graph changes them.
    records: Callable[[], list[bytes]]


class _WithExact:
    # In a slot it stays out of vars() and dataclasses.asdict(), which give just the columns.
    __slots__ = ("_exact",)


@dataclasses.dataclass(frozen=True)
class Stats(_WithExact):
    """The columns of `grayhound stats`. All but `nan` and `inf` cover only the finite values.

    Each is a Python number, or an array if some axes were kept. Without finite values, `sum` is 0
    and the other figures are None, or NaN in an array.

    Results without percentiles add with `+` or sum(), also after pickling, and give the bits of one
    call over all their data. Along axes, that holds for up to 4,096 results of arrays.
    A total is on the left side's device, and is in NumPy's arrays if the sides come from different
    libraries. Integers added to floats give floats. A pickle stores JAX's arrays and PyTorch's
    uint64 tensors as NumPy's arrays, and a memoryview as a list.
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

    def __add__(self, other: "Stats") -> "Stats":
        return _total([self, other]) if isinstance(other, Stats) else NotImplemented

    def __radd__(self, other: int) -> "Stats":
        """Takes the 0 that Python's sum() starts with, and gives a copy as an array does."""
        return _total([self]) if isinstance(other, int) and other == 0 else NotImplemented

    def __getstate__(self) -> dict[str, Any]:
        state = {name: _storable(getattr(self, name)) for name in COLUMNS}
        state["percentiles"] = {key: _storable(value) for key, value in self.percentiles.items()}
        if exact := getattr(self, "_exact", None):
            state["_records"] = exact.shape, exact.records()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state[name] for name in (*COLUMNS, "percentiles")})
        if "_records" in state:
            shape, records = state["_records"]
            object.__setattr__(self, "_exact", Exact(shape, records.copy))


def _storable(column: Any) -> Any:
    return kind_of(column).storable(column)


def stats_from_columns(
    columns: Sequence[Any], percents: Sequence[float], exact: Exact | None
) -> Stats:
    """The percentiles' columns come after the eight others."""
    # A frozen class's own constructor would take a fifth of the time of a small call.
    stats = Stats.__new__(Stats)
    by_percent = dict(zip(percents, columns[len(COLUMNS) :], strict=True)) if percents else {}
    vars(stats).update(zip(COLUMNS, columns, strict=False), percentiles=by_percent)
    object.__setattr__(stats, "_exact", exact)
    return stats


def exact_of(stats: Stats) -> Exact:
    """Raises ValueError, with the reason, for a result that cannot be added."""
    exact: Exact | None = getattr(stats, "_exact", None)
    if exact is not None:
        return exact
    if stats.percentiles:
        raise ValueError("grayhound: Stats with percentiles cannot be added; ask for none")
    if math.prod(getattr(stats.count, "shape", ())) > MOST_ADDABLE_RESULTS:
        raise ValueError(
            f"grayhound: Stats of more than {MOST_ADDABLE_RESULTS} results cannot be added; take "
            "them in slices of the kept axes, or call stats() once on all the data"
        )
    raise ValueError(
        "grayhound: these Stats have no exact sums to add, because they keep axes of files(), an "
        "older release pickled them, or stats() did not make them; call stats() on all the data"
    )


def _total(parts: Sequence[Stats]) -> Stats:
    exacts = [exact_of(part) for part in parts]
    shape = exacts[0].shape
    if shape != exacts[-1].shape:
        raise ValueError(
            f"grayhound: Stats of the shapes {shape} and {exacts[-1].shape} cannot be added; keep "
            "the same axes in both"
        )
    each_result = zip(*(exact.records() for exact in exacts), strict=True)
    rows = [_core.row_of_total(records) for records in each_result]
    if not shape:
        return stats_from_rows(rows, [], shape)
    kind, count = kind_of(parts[0].count), parts[0].count
    shares_library = kind is kind_of(parts[-1].count) and not isinstance(count, list)
    unsigned = all(str(getattr(part.min, "dtype", "")).endswith("uint64") for part in parts)
    return stats_from_rows(rows, [], shape, kind(count) if shares_library else None, unsigned)


def _extremes_type(values: Sequence[float], unsigned: bool) -> str:
    """Gives a type that holds them all exactly."""
    if all(isinstance(value, int) for value in values):
        if not unsigned and max(values, default=0) < 2**63:
            return "int64"
        if min(values, default=0) >= 0:
            return "uint64"
    is_exact = all(isinstance(value, float) or float(value) == value for value in values)
    return "float64" if is_exact else "longdouble"


def _sums_type(values: Sequence[float]) -> str:
    if not all(isinstance(value, int) for value in values):
        return "float64"
    if not all(-(2**63) <= value < 2**63 for value in values):
        raise OverflowError("grayhound: the sum does not fit in int64; exact_sum() can hold it")
    return "int64"


def stats_from_rows(
    rows: Sequence[Sequence[Any]],
    percents: Sequence[float],
    shape: Sequence[int],
    library: Library | None = None,
    unsigned: bool = False,
) -> Stats:
    """Makes a result from the extension's rows (python/results.hpp), which are in C order.

    Args:
        shape: If it is empty, the one row gives Python's numbers. Otherwise they give arrays.
        library: It makes the arrays, which are NumPy's by default.
        unsigned: Whether integer extremes are uint64 even if int64 could hold them.
    """
    records = [row[len(COLUMNS)] for row in rows]
    exact = None if percents else Exact(tuple(shape), records.copy)
    if not shape:
        (row,) = rows
        figures = [*row[: len(COLUMNS)], *row[len(COLUMNS) + 1 :]]
        numbers = [value if value == value else None for value in figures]
        return stats_from_columns(numbers, percents, exact)
    figures = [[row[index] for row in rows] for index in range(len(COLUMNS))]
    _, _, _, least, greatest, sums, _, _ = figures
    extreme = _extremes_type(least + greatest, unsigned)
    if library is None or extreme == "longdouble":
        library = NumPy(import_numpy().empty(0))
    columns = [
        library.from_list(values, shape, dtype)
        for values, dtype in zip(figures, _column_types(extreme, _sums_type(sums)), strict=True)
    ]
    columns += _percentile_arrays(library, rows, len(percents), shape)
    return stats_from_columns(columns, percents, exact)


def _column_types(extreme: str, total: str) -> tuple[str, ...]:
    return "int64", "int64", "int64", extreme, extreme, total, "float64", "float64"


def _percentile_arrays(
    library: Library, rows: Sequence[Sequence[Any]], count: int, shape: Sequence[int]
) -> list[Any]:
    """The percentiles are the last `count` entries of each row."""
    return [
        library.from_list([row[index] for row in rows], shape, "float64")
        for index in range(-count, 0)
    ]


def _figure_arrays(
    library: Library, axes: Sequence[int], shape: Sequence[int], table: _core.View | None
) -> list[Any]:
    type_name = library.view.type
    total = "float64" if type_name in FLOATS else "int64"
    extreme = "uint64" if type_name == "u64" else total
    if 0 in library.view.shape:
        extreme = "float64"
    arrays = [library.empty(shape, dtype) for dtype in _column_types(extreme, total)]
    views = [library.view_of(array) for array in arrays]
    _core.write_stats(library, library.view, views, table, axes)
    return [library.finished(array) for array in arrays]


def _reader_of(table: Any) -> Callable[[], list[bytes]]:
    """It holds only the table, so that a result does not keep its input alive."""

    def read() -> list[bytes]:
        library = kind_of(table)(table)
        return _core.read_records(library, library.view)

    return read


def stats_of(x: Any, percents: list[float], axis: Axis, addable: bool = True) -> Stats:
    """A caller that will never add the result along axes saves its records with `addable`."""
    library = kind_of(x)(x)
    axes, shape = split_axes(library.view.shape, axis)
    if not shape:
        return stats_from_rows(_core.stats(library, library.view, axes, percents), percents, shape)
    results = math.prod(shape)
    exact = table_view = None
    if addable and not percents and 0 < results <= MOST_ADDABLE_RESULTS:
        table = library.empty([results, _core.record_words(library.view)], "int64")
        exact, table_view = Exact(tuple(shape), _reader_of(table)), library.view_of(table)
    elif not percents and results == 0:
        exact = Exact(tuple(shape), list)
    columns = _figure_arrays(library, axes, shape, table_view)
    if percents:
        rows = _core.stats(library, library.view, axes, percents)
        columns += _percentile_arrays(library, rows, len(percents), shape)
    return stats_from_columns(columns, percents, exact)
