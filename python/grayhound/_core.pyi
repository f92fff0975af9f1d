from collections.abc import Callable, Sequence
from typing import Any

from grayhound._libraries import Library

VERSION: str
MOST_BINS: int

class View:
    """Keeps the memory of a DLPack capsule or of a memoryview alive."""

    def __init__(self, exported: object) -> None: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def gpu(self) -> int | None: ...
    @property
    def type(self) -> str:
        """The command line's name for it, such as f32, or else bool."""

def gray(
    library: Library, image: View, out: View, channel_axis: int, bgr: bool, luma: str, /
) -> None: ...
def histogram(
    library: Library,
    values: View,
    out: View,
    axes: Sequence[int],
    range: tuple[float, float] | None,
    /,
) -> None: ...
def sum(library: Library, values: View, out: View, axes: Sequence[int], /) -> None: ...
def exact_sum(library: Library, values: View, /) -> tuple[str, int]:
    """Gives the sum's decimal digits, and the number of elements."""

def stats(
    library: Library, values: View, axes: Sequence[int], percentiles: Sequence[float], /
) -> list[list[Any]]:
    """Gives a row for each result, as python/results.hpp describes it."""

def write_stats(
    library: Library,
    values: View,
    out: Sequence[View],
    records: View | None,
    axes: Sequence[int],
    /,
) -> None:
    """Writes the eight columns that come before the percentiles, and a table of records."""

def record_words(values: View, /) -> int:
    """Gives the number of int64 words in a row of that table."""

def read_records(library: Library, table: View, /) -> list[bytes]:
    """Gives the record in each row of that table. It waits for the GPU."""

def row_of_total(records: Sequence[bytes], /) -> list[Any]: ...
def set_thread_limit(threads: int, /) -> None:
    """0 restores the default."""

def thread_limit() -> int:
    """Gives the most threads that a call may use now, or 0 for one on each core."""

def call_on_gpu(gpu: int, function: Callable[[], Any], /) -> Any:
    """Calls the function while the GPU is the thread's, and creates no context on another."""

def weights(luma: str, /) -> list[float]:
    """Gives the weights of red, green and blue for float pixels."""
