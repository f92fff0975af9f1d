"""The extension's submodule `files`, which an installation without the codecs lacks."""

from collections.abc import Sequence
from typing import Any

from grayhound._core import View
from grayhound._libraries import Library

_Options = Sequence[tuple[str, bytes]]

class Failure(Exception):
    """Its arguments are a file's name, which may be empty, and the cause."""

class Source:
    def __init__(self, name: bytes, contents: View = ..., /) -> None: ...
    @property
    def note(self) -> str:
        """What was passed over in the folder of which it is the first image, or nothing."""
    @property
    def is_in_stream(self) -> bool:
        """Whether it was found in an archive that can only be read from its start."""

    def framed(self, box: Sequence[float] | None, flip: bool, /) -> Source: ...

class ReadOptions:
    rgb: bool
    planar: bool
    mean: list[float]
    std: list[float]
    gpu: int | None
    gpu_memory: int
    skips_failed: bool
    labels: list[str]
    def set_options(self, options: _Options, /) -> None: ...
    def set_type(self, name: str, /) -> None: ...
    def check(self) -> None: ...

class Elements:
    """Host memory that lives as long as this object."""

    address: int

class Batch:
    shape: list[int]
    names: list[str]
    places: list[int]
    failures: list[tuple[str, str]]
    decoded_on_gpu: int
    def labels(self, which: int, /) -> list[bytes | None]: ...
    def write(self, library: Library, out: View, /) -> None: ...
    def take_elements(self) -> Elements: ...

class Batches:
    is_hungry: bool
    queued: int
    def __init__(self, options: ReadOptions, /) -> None: ...
    def add(self, batch: Sequence[Source], /) -> None: ...
    def next(self) -> Batch | None: ...
    def stop(self) -> None: ...

def takes_option(call: str, name: str, /) -> bool: ...
def list_images(sources: Sequence[Source], options: ReadOptions, /) -> list[Source]: ...
def read(sources: Sequence[Source], options: ReadOptions, /) -> Batch: ...
def release_idle_loaders() -> None: ...
def info(sources: Sequence[Source], options: _Options, /) -> tuple[list[str], bool]:
    """Gives the JSON objects, and whether a source stood for any number of files."""

# Each gives the members of a Results (<grayhound/files.hpp>) by their names.
def histogram(sources: Sequence[Source], options: _Options, /) -> dict[str, Any]: ...
def exact_sum(sources: Sequence[Source], options: _Options, /) -> dict[str, Any]: ...
def stats(sources: Sequence[Source], options: _Options, /) -> dict[str, Any]: ...
def sum_figures(sources: Sequence[Source], options: _Options, /) -> dict[str, Any]: ...
def stats_figures(sources: Sequence[Source], options: _Options, /) -> dict[str, Any]: ...
