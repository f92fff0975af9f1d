"""The range of a histogram, where the caller gave no limits. No value falls outside it unasked."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from grayhound import _core
from grayhound._libraries import Library

_REMEDY = "pass range=(low, high), or range='auto' for the least to the greatest value"


def no_default_range() -> ValueError:
    return ValueError(f"grayhound: integers of over 16 bits have no default range; {_REMEDY}")


def outside_default_range() -> ValueError:
    return ValueError(f"grayhound: the files' values do not fit a default range; {_REMEDY}")


def needs_limits(graph: str) -> ValueError:
    return ValueError(
        f"grayhound: in {graph}, a histogram cannot look at the values to find or check its "
        "range; pass range=(low, high)"
    )


@contextmanager
def _waiting() -> Iterator[None]:
    """The calls inside wait for the GPU, and refuse a valid array only while a graph captures."""
    try:
        yield
    except ValueError as error:
        if "CUDA graph" not in str(error):
            raise
        raise needs_limits("a CUDA graph") from None


def _figures(library: Library) -> list[float]:
    with _waiting():
        (row,) = _core.stats(library, library.view, range(len(library.view.shape)), [])
    return row


def spanning(library: Library) -> tuple[float, float]:
    """Gives the least range that holds the finite values, as `hist --range auto` does.

    As in NumPy, it is 1 wide if they are all equal, and 0 to 1 if there are none.
    """
    count, _, _, least, greatest, *_ = _figures(library)
    if count == 0:
        return 0.0, 1.0
    margin = 0.5 if least == greatest else 0.0
    low, high = least - margin, greatest + margin
    # A float may round a large integer inwards, or be too coarse for the margin.
    is_empty = low == high
    if is_empty or low > least:
        low = math.nextafter(low, -sys.float_info.max)
    if is_empty or high < greatest:
        high = math.nextafter(high, sys.float_info.max)
    return low, high


def require_all_counted(library: Library, counts: _core.View) -> None:
    """Checks the counts of floats from 0 to 1. It reads the values again only if it must."""
    size = math.prod(library.view.shape)
    if size == 0:
        return
    with _waiting():
        total, _ = _core.exact_sum(library, counts)
    missed = size - int(total)
    if missed == 0:
        return
    _, nan, *_ = _figures(library)
    if missed > nan:
        raise ValueError(
            f"grayhound: some values lie outside 0 to 1, the default range of floats; {_REMEDY}"
        )
