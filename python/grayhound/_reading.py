"""read(), which gives the pictures of files at once, and info()."""

import json
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from grayhound import _files
from grayhound._files import core
from grayhound._tensors import Tensors


def _listed(x: Any) -> Any:
    return x.tolist() if hasattr(x, "tolist") else x


def _box_of(box: Any) -> list[float] | None:
    if box is None:
        return None
    edges = [float(edge) for edge in box] if isinstance(box, Iterable) else []
    if len(edges) != 4:
        raise ValueError("grayhound: a box must be (left, top, right, bottom)")
    return edges


def framed(sources: Iterable["core.Source"], boxes: Any, flips: Any) -> Iterator["core.Source"]:
    """Gives each source the next box and the next flip."""
    if boxes is None and flips is None:
        yield from sources
        return
    each_box = None if boxes is None else iter(_listed(boxes))
    each_flip = None if flips is None else iter(_listed(flips))
    for source in sources:
        try:
            box = None if each_box is None else _box_of(next(each_box))
            flip = each_flip is not None and bool(next(each_flip))
        except StopIteration:
            raise ValueError("grayhound: there are fewer boxes or flips than pictures") from None
        yield source.framed(box, flip)


def _one_for_each(name: str, values: Any, count: int) -> list[Any] | None:
    if values is None:
        return None
    listed = list(_listed(values))
    if len(listed) != count:
        raise ValueError(f"grayhound: there are {len(listed)} {name} for {count} pictures")
    return listed


def read(
    source: Any,
    mode: str = "gray",
    resize: Any = None,
    crop: Any = None,
    filter: Any = "bicubic",
    device: Any = None,
    *,
    boxes: Any = None,
    flips: Any = None,
    **options: Any,
) -> Any:
    """Reads the upright picture of a file, or a batch of them from a list.

    The pixels of an 8-bit picture are Pillow's, on either device. The exceptions are lossy AVIF
    and HEIC, TIFF in Lab or YCbCr, and the gray, which is OpenCV's unless luma="pillow" is given.

    The result is a NumPy array on the CPU, and a PyTorch tensor on a GPU. A bad file raises
    FileError. A container must be given by its path, and not as bytes.

    On a GPU, the result comes from the array library's allocator and is written on its current
    stream. The call does not wait for the whole device, but a CUDA graph cannot capture it. A file
    that is too large for gpu_memory is decoded on the CPU, and a full GPU raises RuntimeError. The
    threads and the GPU memory are kept for the next call.

    Args:
        source: A path, the path of an archive's member, bytes or a binary file, or a list of those.
        mode: "gray" or "rgb".
        resize: (height, width), or one number for the shorter side.
        crop: The same, for a crop from the centre after that.
        filter: "nearest", "box", "bilinear", "hamming", "bicubic" or "lanczos".
        device: "cpu", which is the default, "cuda" or "cuda:N".
        boxes: For each picture, (left, top, right, bottom) as fractions. It is cut out first.
        flips: For each picture, whether that part is then mirrored.
        options: out_dtype, out_layout, mean, std, library, out, errors and gpu_memory, and the
            command's options that shape a picture, such as luma, alpha, icc and resize_order.
    """
    with _files.calling():
        tensors = Tensors(
            mode=mode, device=device, resize=resize, crop=crop, filter=filter, **options
        )
        is_one = _files.is_source(source)
        sources = list(_files.sources_of(source))
        if is_one:
            if tensors.options.skips_failed:
                raise ValueError("grayhound: errors='skip' needs a list of sources")
            if boxes is not None and len(_listed(boxes)) != 1:
                boxes = [boxes]
            if flips is not None and not isinstance(_listed(flips), Iterable):
                flips = [flips]
        boxes = _one_for_each("boxes", boxes, len(sources))
        flips = _one_for_each("flips", flips, len(sources))
        batch = core.read(list(framed(sources, boxes, flips)), tensors.options)
        pixels = tensors.array_of(batch, is_one, may_be_short=bool(batch.failures))
    for failure in batch.failures:
        warnings.warn(f"grayhound: left out {_files.error_of(*failure)}", stacklevel=2)
    return pixels


def info(source: Any, **options: Any) -> Any:
    """Gives what a file's header says, as the dict that `grayhound info --json` prints.

    A list, a folder or a container gives a list with a dict for each file or member.

    Args:
        source: As for read().
        options: Those of the command, such as select or containers.
    """
    with _files.calling():
        given = _files.options_of("info", options)
        lines, is_batch = core.info(list(_files.sources_of(source)), given)
    described = [json.loads(line) for line in lines]
    is_one = _files.is_source(source) and not is_batch and len(described) == 1
    return described[0] if is_one else described
