"""What the calls on files share: their sources, their options and their errors."""

import atexit
import contextlib
import operator
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from grayhound import _core

if TYPE_CHECKING:
    from grayhound import _files_core as core
else:
    core = getattr(_core, "files", None)
    if core is not None:
        atexit.register(core.release_idle_loaders)

__all__ = ["FileError", "core"]

_PACKAGES = (
    "pkg-config libcli11-dev libfmt-dev libstb-dev nlohmann-json3-dev fonts-dejavu-core "
    "libjpeg-dev libpng-dev libtiff-dev libwebp-dev libisal-dev libdeflate-dev zlib1g-dev "
    "libarchive-dev libzstd-dev liblzma-dev libbz2-dev libblosc-dev libsnappy-dev liblz4-dev"
)


class FileError(OSError):
    """A file cannot be read. `name` says which, and `cause` says why."""

    __module__ = "grayhound"

    # PyTorch's DataLoader makes a worker's exception again from its message alone.
    def __init__(self, cause: str, name: str = "") -> None:
        super().__init__(f"{name}: {cause}" if name else cause)
        self.name = name
        self.cause = cause

    def __reduce__(self) -> tuple[type["FileError"], tuple[str, str]]:
        return FileError, (self.cause, self.name)


def with_keywords(message: str) -> str:
    """The engine names each remedy as the command's option, and here that is a keyword."""

    def keyword(found: re.Match[str]) -> str:
        name, value = found[1].replace("-", "_"), found[2]
        if value is None:
            return f"{name}="
        return f"{name}={value}" if value.isdigit() else f'{name}="{value}"'

    value = r"\d+\b|\w+[=:][\w:]*[\w:](?<!\d:)|auto\b|drop\b|nearest\b|chw\b"
    return re.sub(rf"(?<![^ (])--([a-z]+(?:-[a-z]+)*)(?: ({value}))?(?![\w./])", keyword, message)


def error_of(name: str, cause: str) -> FileError:
    return FileError(with_keywords(cause), name)


@contextlib.contextmanager
def calling() -> Iterator[None]:
    """Surrounds the use of the extension, and words its errors for Python."""
    if core is None:
        raise ImportError(
            "grayhound: this installation reads no files, because it was built without the codecs. "
            f"On Debian or Ubuntu, run `apt install {_PACKAGES}`, and then install it again with "
            "pip's --force-reinstall --no-cache-dir"
        )
    try:
        yield
    except core.Failure as failure:
        raise error_of(*failure.args) from None
    except ValueError as error:
        if type(error) is not ValueError or not str(error).startswith("grayhound:"):
            raise
        raise ValueError(with_keywords(str(error))) from None


def is_source(x: Any) -> bool:
    return isinstance(x, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(x, "read")


def source_of(x: Any, place: int | None = None) -> "core.Source":
    """Bytes have no name, so they are called by their place among the caller's sources."""
    if isinstance(x, str | os.PathLike):
        return core.Source(os.fsencode(x))
    name = "<bytes>" if place is None else f"<bytes {place}>"
    if hasattr(x, "read"):
        if isinstance(getattr(x, "name", None), str):
            name = x.name
        x = x.read()
        if isinstance(x, str):
            raise TypeError(f"grayhound: {name} was opened as text; open it with 'rb'")
    if not isinstance(x, bytes | bytearray | memoryview):
        raise TypeError(
            f"grayhound: a source must be a path, bytes or a binary file, not {type(x).__name__}"
        )
    memory = memoryview(x)
    if not memory.c_contiguous or memory.nbytes == 0:
        memory = memoryview(memory.tobytes())
    return core.Source(os.fsencode(name), _core.View(memory.cast("B")))


def sources_of(x: Any) -> Iterator["core.Source"]:
    """Takes one source, or an iterable of them."""
    if is_source(x) or not isinstance(x, Iterable):
        return iter([source_of(x)])
    return (source_of(each, place) for place, each in enumerate(x))


def skips_failed(errors: str) -> bool:
    if errors not in ("raise", "skip"):
        raise ValueError(f"grayhound: errors must be 'raise' or 'skip', not {errors!r}")
    return errors == "skip"


def _text_of(value: Any) -> str:
    # The enumerations of Pillow and torchvision have the names of our filters, and NumPy's types
    # those of ours.
    name = getattr(value, "name", None) or getattr(value, "__name__", None)
    if isinstance(name, str) and not isinstance(value, os.PathLike):
        return name.lower()
    if isinstance(value, str | os.PathLike):
        return str(value)
    return str(operator.index(value)) if hasattr(value, "__index__") else repr(float(value))


def _texts_of(name: str, value: Any) -> list[str]:
    """Gives the value of each use of the command's option."""
    value = value.tolist() if hasattr(value, "tolist") and not isinstance(value, type) else value
    if value is None or isinstance(value, bool):
        return [""] if value else []
    if name == "device":
        return [str(value).replace("cuda", "gpu")]
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [_text_of(value)]
    parts = [_text_of(part) for part in value]
    if name in ("select", "skip_value"):
        return parts
    if name in ("resize", "crop", "size"):
        return ["x".join(reversed(parts))]
    return [{"range": ":", "shard": "/"}.get(name, ",").join(parts)]


def options_of(call: str, keywords: Mapping[str, Any]) -> list[tuple[str, bytes]]:
    """Turns keywords into the command's options. A size is (height, width), as in torchvision."""
    options = []
    for keyword, value in keywords.items():
        name = keyword.replace("_", "-")
        texts = _texts_of(keyword, value)
        if not core.takes_option(call, name):
            raise TypeError(f"grayhound: {call}() has no option {keyword!r}")
        options += [(name, os.fsencode(text)) for text in texts]
    return options


class _Elements:
    """Lends the extension's memory to NumPy, whose array then keeps this object alive."""

    def __init__(self, elements: "core.Elements", shape: Iterable[int], dtype: Any) -> None:
        self._elements = elements
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(shape),
            "typestr": dtype.str,
            "data": (elements.address, False),
        }


def array_of(numpy: Any, elements: "core.Elements", shape: Iterable[int], dtype: str) -> Any:
    return numpy.asarray(_Elements(elements, shape, numpy.dtype(dtype)))
