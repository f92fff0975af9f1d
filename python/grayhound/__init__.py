"""Image files to tensors, and grayscale, histograms, exact sums and statistics of files and arrays.

read() and batches() decode and resize files on the CPU or a CUDA GPU, for most formats to the very
pixels that Pillow gives.
files() lets the measures stream files in place of an array.

The other calls take NumPy, PyTorch, CuPy and JAX arrays. Their work runs where the data is, and
gives the same bits as the grayhound command. gray, histogram and sum return an array of the same
library on the same device. On a GPU they queue on the caller's current stream, and do not wait for
it. The masks of NumPy's and astropy's masked arrays are honoured. PIL images, and whatever
numpy.asarray() takes, count as NumPy arrays. A plain buffer, such as bytes, gives a memoryview.

CUDA is never started for an array on the host. Ctrl-C ends a call on the CPU within about 0.1 s,
but kernels that are already queued on a GPU run to their end. Join a daemon thread that works on
tensors before the exit, because PyTorch's own functions can abort it.
"""

import operator as _operator
from collections.abc import Iterable
from typing import Any

from grayhound import _calls, _core, _inputs, _masks, _tracing
from grayhound._arguments import Axis as _Axis
from grayhound._arguments import Range as _Range
from grayhound._batches import Batch, Batches, batches
from grayhound._exact_sum import ExactSum
from grayhound._file_measures import Files, files
from grayhound._files import FileError
from grayhound._libraries import kind_of as _kind_of
from grayhound._reading import info, read
from grayhound._stats import Stats
from grayhound._stats import stats_of as _stats_of

__all__ = [
    "Batch",
    "Batches",
    "ExactSum",
    "FileError",
    "Files",
    "Stats",
    "batches",
    "exact_sum",
    "files",
    "gray",
    "histogram",
    "info",
    "read",
    "set_threads",
    "stats",
    "sum",
]
__version__: str = _core.VERSION


def gray(
    image: Any, luma: str = "bt601", channel_axis: int = -1, order: str = "rgb", out: Any = None
) -> Any:
    """Converts an image, or a batch of them, to gray. The result has no channel axis.

    A masked image gives a masked result, in which a pixel is masked if any of its colours is.

    Args:
        image: uint8, uint16 or floats. Integers keep their type, and floats give float32. One
            channel passes through, and so do two axes that cannot be a list of colours. A PIL
            image is read by its mode.
        luma: "bt601" (as OpenCV), "pillow", "bt709" or "linear".
        channel_axis: The axis with the 3 colours, or with the gray. One more channel is alpha,
            and is ignored.
        order: "rgb" or "bgr".
        out: A contiguous array of the same library, to write to and return. For a masked image it
            must be a masked array.
    """
    image = _inputs.image_of(image, channel_axis, order)
    if out is not None:
        _tracing.require_plain(image, "a call with out=")
        _tracing.require_plain(out, "a call with out=")
    elif operators := _tracing.operators_for(image):
        return operators.gray(image, luma, channel_axis, order)
    if _masks.masked(image) or (out is not None and _masks.masked(out)):
        return _masks.gray(image, luma, channel_axis, order, out)
    return _calls.gray(image, luma, channel_axis, order, out)


def histogram(x: Any, bins: int = 256, range: _Range = None, axis: _Axis = None) -> Any:
    """Counts values in equal bins. The result is int64, and its last axis has the bins.

    It copies the array, unless that is contiguous and `axis` names the trailing axes, or all axes
    but the channel's. A GPU may then need scratch memory as large as the input. The same holds for
    the percentiles of stats(). Along axes, all results share the range of "auto".

    Args:
        x: An array of any real type, or files().
        bins: From 1 to 1,048,576.
        range: (low, high), both included, or "auto" for the least to the greatest finite value.
            Values outside the range, and NaN, are not counted. The default is the type's whole
            range for integers of up to 16 bits, and 0 to 1 for floats that all lie there. Other
            data raises ValueError. "auto", and the default for floats, wait for the GPU.
        axis: The axes to reduce, as in NumPy. The default is all of them.
    """
    if type(x) is Files:
        return x.histogram(bins, range, axis)
    calls, x = _inputs.routed(x)
    return calls.histogram(x, bins, range, axis)


def sum(x: Any, axis: _Axis = None) -> Any:
    """Adds exactly. Floats give float64, rounded once, and integers give int64.

    An integer total that int64 cannot hold raises OverflowError. To find that out, a sum of 64-bit
    integers waits for the GPU. In a CUDA graph it cannot, and gives -2**63 for such a total.

    Args:
        x: An array of any real type, or files().
        axis: The axes to reduce, as in NumPy. The default is all of them.
    """
    if type(x) is Files:
        return x.sum(axis)
    calls, x = _inputs.routed(x)
    return calls.sum(x, axis)


def exact_sum(x: Any) -> ExactSum:
    """Adds all elements with no rounding at all. It waits for the GPU."""
    if type(x) is Files:
        return x.exact_sum()
    x = _tracing.measurable(_inputs.array_of(x), "exact_sum()")
    if masked := _masks.masked(x):
        x = masked.compressed()
    library = _kind_of(x)(x)
    return ExactSum(*_core.exact_sum(library, library.view))


def stats(x: Any, percentiles: Iterable[float] = (), axis: _Axis = None) -> Stats:
    """Gives the counts, the extremes, and the exact sum, mean and deviation.

    It waits for the GPU, unless some axes are kept and there are no percentiles. Results without
    percentiles add exactly with `+`.

    Args:
        x: An array of any real type, or files().
        percentiles: Numbers from 0 to 100. They are exact, and interpolated as by NumPy's default.
        axis: The axes to reduce, as in NumPy. The default is all of them.
    """
    if isinstance(percentiles, str) or not isinstance(percentiles, Iterable):
        raise TypeError("grayhound: percentiles must be a sequence of numbers, such as [50]")
    percents = [float(percent) for percent in percentiles]
    if type(x) is Files:
        return x.stats(percents, axis)
    x = _tracing.measurable(_inputs.array_of(x), "stats()")
    if masked := _masks.masked(x):
        return _masks.stats(masked, percents, axis)
    return _stats_of(x, percents, axis)


def set_threads(n: int | None) -> None:
    """Limits the threads that each later call may use, the calling one included.

    None restores the default, which is one thread for each core that the process may use. A worker
    of PyTorch's DataLoader uses one thread, until it calls this itself.
    """
    if n is not None and _operator.index(n) < 1:
        raise ValueError(f"grayhound: a call needs at least 1 thread, not {n}; None is the default")
    _core.set_thread_limit(0 if n is None else min(_operator.index(n), 2**31))
