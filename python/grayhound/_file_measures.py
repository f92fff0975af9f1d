"""files(), and the measures of what it stands for."""

import warnings
from collections.abc import Callable
from typing import Any

from grayhound import _arguments, _files, _ranges
from grayhound._exact_sum import ExactSum
from grayhound._files import core
from grayhound._libraries import import_numpy
from grayhound._stats import COLUMNS, Stats, stats_from_columns, stats_from_rows


class Files:
    """Some files and the command's options for them. histogram(), sum() and stats() read them."""

    __module__ = "grayhound"

    def __init__(self, sources: Any, errors: str, options: dict[str, Any]) -> None:
        with _files.calling():
            self._sources = list(_files.sources_of(sources))
            for keyword in options:
                if not any(core.takes_option(call, keyword.replace("_", "-")) for call in _CALLS):
                    raise TypeError(f"grayhound: files() has no option {keyword!r}")
        self._options = {**options, "skip_failed": _files.skips_failed(errors)}

    def _keeps_axes(self, axis: Any) -> bool:
        given = (axis, self._options.get("axis"))
        return any(each is not None for each in given) or any(
            self._options.get(name) for name in ("per_file", "per_page")
        )

    def _measure(self, call: str, function: Callable[..., Any], **arguments: Any) -> dict[str, Any]:
        """The call's own arguments count where they are not None."""
        given = {name: value for name, value in arguments.items() if value is not None}
        with _files.calling():
            options = _files.options_of(call, {**self._options, **given})
            results: dict[str, Any] = function(self._sources, options)
        left_out = [f"left out {_files.error_of(*failure)}" for failure in results["failures"]]
        for note in results["notes"] + left_out:
            warnings.warn(f"grayhound: {_files.with_keywords(note)}", stacklevel=4)
        return results

    def histogram(self, bins: int, range: _arguments.Range, axis: Any) -> Any:
        count = _arguments.checked_bins(bins)
        # The default of histogram() must not hide the option of files().
        own = None if count == 256 and "bins" in self._options else count
        results = self._measure("histogram", core.histogram, bins=own, range=range, axis=axis)
        if results["is_fitted"] and range is None and self._options.get("range") is None:
            raise _ranges.outside_default_range()
        return _files.array_of(import_numpy(), results["values"], results["shape"], "int64")

    def sum(self, axis: Any) -> Any:
        results = self._measure("sum", core.sum_figures, axis=axis)
        return _totals(_figures_of(results)[0], results["has_floats"])[()]

    def exact_sum(self) -> ExactSum:
        if self._keeps_axes(None):
            raise ValueError("grayhound: exact_sum() gives one total; sum() can keep axes")
        (total,) = self._measure("sum", core.exact_sum)["values"]
        return ExactSum(*total)

    def stats(self, percents: list[float], axis: Any) -> Stats:
        percents = percents or [float(each) for each in self._options.get("percentiles") or ()]
        arguments = {"percentiles": percents or None, "axis": axis}
        if not self._keeps_axes(axis):
            results = self._measure("stats", core.stats, **arguments)
            return stats_from_rows(results["values"], percents, results["shape"])
        results = self._measure("stats", core.stats_figures, **arguments)
        figures = _figures_of(results)
        columns = [each.astype("float64") for each in figures]
        columns[:3] = (each.astype("int64") for each in figures[:3])
        if not results["has_floats"]:
            columns[3:5] = _integer_extremes(figures[3:5])
        columns[COLUMNS.index("sum")] = _totals(
            figures[COLUMNS.index("sum")], results["has_floats"]
        )
        return stats_from_columns(columns, percents, None)


_CALLS = ("histogram", "sum", "stats")


def _figures_of(results: dict[str, Any]) -> Any:
    """Gives an array whose first axis has the columns. A long double holds every 64-bit integer."""
    numpy = import_numpy()
    table = _files.array_of(numpy, results["values"], results["shape"], "longdouble")
    return numpy.moveaxis(table, -1, 0)


def _totals(sums: Any, has_floats: bool) -> Any:
    sums = import_numpy().asarray(sums)
    if has_floats:
        return sums.astype("float64")
    if ((sums < -(2**63)) | (sums > 2**63 - 1)).any():
        raise OverflowError("grayhound: the sum does not fit in int64; exact_sum() can hold it")
    return sums.astype("int64")


def _integer_extremes(both: Any) -> Any:
    """An empty result has NaN for its extremes, and then they all stay floats that hold them."""
    numpy = import_numpy()
    if numpy.isnan(both).any() or (both >= 2**63).any():
        is_narrow = not (abs(both) > 2**53).any()
        return both.astype("float64" if is_narrow else "longdouble")
    return both.astype("int64")


def files(sources: Any, *, errors: str = "raise", **options: Any) -> Files:
    """Stands for the values of some files, which histogram(), sum() and stats() then read.

    The files are streamed and never held whole, and the results are the command's. Arrays come
    back as NumPy's, and the command's notes become warnings. Stats that keep axes, files or pages
    cannot be added.

    Args:
        sources: A source as for read(), or any iterable of them. A folder or a container means
            what it does to the command.
        errors: With "skip", a bad file is left out with a warning, and raises no FileError.
        options: The command's options, such as channels=True, depth=32, resize=256 or select="tas".
            device="cuda" or "auto" lets a GPU decode and inflate them.
    """
    return Files(sources, errors, options)
