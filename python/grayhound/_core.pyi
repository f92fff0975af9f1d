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
) -> list[list[float]]:
    """Gives a row with the command line's columns for each result."""

def write_stats(
    library: Library, values: View, out: Sequence[View], axes: Sequence[int], /
) -> None:
    """Writes the eight columns that come before the percentiles."""

def call_on_gpu(gpu: int, function: Callable[[], Any], /) -> Any:
    """Calls the function while the GPU is the thread's, and creates no context on another."""

def weights(luma: str, /) -> list[float]:
    """Gives the weights of red, green and blue for float pixels."""
