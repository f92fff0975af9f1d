"""batches(), which reads a data set ahead of the program that uses it."""

import atexit
import collections
import dataclasses
import itertools
import operator
import os
import random
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from grayhound import _files
from grayhound._files import FileError, core
from grayhound._reading import framed
from grayhound._tensors import Tensors


@dataclasses.dataclass(frozen=True)
class Batch:
    """The pictures of one batch. The lists before `failures` have an entry for each picture."""

    __module__ = "grayhound"

    pixels: Any
    names: list[str]
    # These count all the images of the sources, before any order or shard is taken.
    indices: list[int]
    # By extension, the bytes of each picture's label, or None if it has none.
    labels: dict[str, list[bytes | None]]
    failures: list[FileError]
    decoded_on_gpu: int

    def __len__(self) -> int:
        return len(self.names)


def _images_of(sources: Any, options: "core.ReadOptions", most: int) -> Iterator["core.Source"]:
    """Lists many files in one call, but folders and archives only as they are reached."""
    given = _files.sources_of(sources)
    size = 1
    while True:
        group: list[core.Source] = []
        try:
            # extend() keeps what came before an error.
            group.extend(itertools.islice(given, size))
        except Exception:
            yield from core.list_images(group, options)
            raise
        if not group:
            return
        images = core.list_images(group, options)
        if len(images) == len(group) and images[0].is_in_stream and isinstance(sources, Sequence):
            # Members of a compressed archive can come from one pass only if all are known.
            images = core.list_images(images + list(given), options)
        size = min(2 * size, most) if len(images) == len(group) else 1
        for image in images:
            if image.note:
                warnings.warn(f"grayhound: {_files.with_keywords(image.note)}", stacklevel=1)
        yield from images


def _share_of(items: Iterable[Any], shard: Any) -> Iterator[Any]:
    rank, ranks = shard
    return itertools.islice(items, rank, None, ranks)


def _checked_shard(shard: Any) -> tuple[int, int]:
    parts = [int(part) for part in shard.split("/")] if isinstance(shard, str) else list(shard)
    if len(parts) != 2 or not 0 <= operator.index(parts[0]) < operator.index(parts[1]):
        raise ValueError("grayhound: shard must be (rank, ranks), with a rank from 0 to ranks - 1")
    return parts[0], parts[1]


def _chosen_images(
    sources: Any, options: "core.ReadOptions", most: int, order: Any, shuffle: Any, shard: Any
) -> Iterator[tuple[int, "core.Source"]]:
    images = _images_of(sources, options, most)
    if order is None and shuffle is None:
        yield from _share_of(enumerate(images), shard)
        return
    listed = list(images)
    if order is None:
        order = list(range(len(listed)))
        random.Random(shuffle).shuffle(order)
    order = order.tolist() if hasattr(order, "tolist") else order

    def checked(index: int) -> int:
        if not 0 <= operator.index(index) < len(listed):
            raise IndexError(f"grayhound: order has {index}, but there are {len(listed)} images")
        return operator.index(index)

    indices = map(checked, _share_of(order, shard))
    if any(image.is_in_stream for image in listed):
        # The order may be endless, so each pass over the archives serves one epoch.
        while chosen := list(itertools.islice(indices, len(listed))):
            gathered = core.list_images([listed[i] for i in chosen], options)
            yield from zip(chosen, gathered, strict=True)
    else:
        yield from ((index, listed[index]) for index in indices)


_running: "weakref.WeakSet[Batches]" = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    """Their threads must end before the exit destroys the codecs and the CUDA runtime."""
    for each in list(_running):
        each.close()


class Batches:
    """The iterator that batches() gives. It starts its threads when it is first asked for a batch.

    It lets go of them, and of its memory, at its end, on close(), or when it is dropped.
    """

    __module__ = "grayhound"

    def __init__(
        self,
        tensors: Tensors,
        groups: Iterator[tuple[Sequence[int], list["core.Source"]]],
    ) -> None:
        self._tensors = tensors
        self._groups = groups
        self._queued: collections.deque[Sequence[int]] = collections.deque()
        self._loader: core.Batches | None = None
        self._lock = threading.Lock()
        self._process: int | None = None
        self._is_closed = False
        self._error_of_sources: Exception | None = None
        # These are the extensions for which no picture has had a label so far.
        self._unseen = list(tensors.options.labels)
        self._has_pictures = False

    def __iter__(self) -> "Batches":
        return self

    def __enter__(self) -> "Batches":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the work. Any thread may call it."""
        self._is_closed = True
        loader, self._loader = self._loader, None
        if loader is not None:
            loader.stop()

    def __next__(self) -> Batch:
        if self._is_closed:
            raise StopIteration
        # A lock that the parent held at the fork would never be released.
        if self._process not in (None, os.getpid()):
            raise RuntimeError(
                "grayhound: these batches were started before a fork(); call batches() again in "
                "this process"
            )
        with self._lock, _files.calling():
            batch = self._take()
        if batch is None:
            self.close()
            for extension in self._unseen if self._has_pictures else ():
                warnings.warn(f"grayhound: no picture had a label .{extension}", stacklevel=2)
            raise StopIteration
        return batch

    def _feed(self, loader: "core.Batches") -> None:
        """An error of the sources waits until the batches before it have been taken."""
        try:
            while (
                not self._error_of_sources
                and loader.is_hungry
                and (group := next(self._groups, None))
            ):
                loader.add(group[1])
                self._queued.append(group[0])
        except Exception as error:
            self._error_of_sources = error
        if self._error_of_sources and not self._queued:
            self.close()
            raise self._error_of_sources

    def _take(self) -> Batch | None:
        if self._process is None:
            self._loader = core.Batches(self._tensors.options)
            self._process = os.getpid()
            _running.add(self)
        loader = self._loader
        if loader is None:
            return None
        self._feed(loader)
        try:
            taken = loader.next()
        except RuntimeError:
            if self._is_closed:
                return None
            raise
        finally:
            # A bad file uses its batch up, but Ctrl-C leaves it in the queue.
            indices = self._queued.popleft() if len(self._queued) > loader.queued else ()
        if taken is None:
            return None
        extensions = self._tensors.options.labels
        labels = {extension: taken.labels(place) for place, extension in enumerate(extensions)}
        self._unseen = [
            each for each in self._unseen if all(label is None for label in labels[each])
        ]
        self._has_pictures = self._has_pictures or bool(taken.names)
        return Batch(
            self._tensors.array_of(taken, may_be_short=True),
            taken.names,
            [indices[place] for place in taken.places],
            labels,
            [_files.error_of(*failure) for failure in taken.failures],
            taken.decoded_on_gpu,
        )


def batches(
    sources: Any,
    batch_size: int,
    *,
    order: Iterable[int] | None = None,
    shuffle: int | None = None,
    shard: Any = (0, 1),
    drop_last: bool = False,
    labels: str | Iterable[str] = (),
    boxes: Any = None,
    flips: Any = None,
    **options: Any,
) -> Batches:
    """Gives an iterator of Batch objects, and reads several batches ahead on its own threads.

    On a GPU, reading ahead stays within gpu_memory and within half of the memory that was free at
    the start, unless one batch is larger. A CUDA graph can capture other work meanwhile. On the
    host, the files and pictures that wait take about 256 MiB at most. set_threads() limits the
    threads.

    Args:
        sources: A source as for read(), or any iterable of them, which may be endless. A folder or
            a container, such as a WebDataset shard, means its images.
        batch_size: The number of files in each batch but the last.
        order: Indices into all those images, such as a sampler of PyTorch's.
        shuffle: In place of an order, the seed of a random one.
        shard: (rank, ranks) takes every image whose place in the order leaves that remainder.
        drop_last: Whether a last batch that is not full is left out.
        labels: Extensions such as "cls". A batch then has the bytes of 7.cls for 7.jpg. Such
            a file is never a picture itself. A warning at the end names an extension that no
            picture had.
        boxes: As for read(), with one for each image that is read. Any iterable will do.
        flips: The same.
        options: The other keywords of read(). With errors="skip", a bad file is left out of its
            batch and listed in its failures.
    """
    if operator.index(batch_size) < 1:
        raise ValueError(f"grayhound: a batch needs at least 1 picture, not {batch_size}")
    if isinstance(shuffle, bool):
        raise TypeError("grayhound: shuffle takes a seed, such as the number of the epoch")
    if not all(each is None or isinstance(each, Iterable) for each in (boxes, flips)):
        raise TypeError("grayhound: boxes and flips need an entry for each picture")
    if order is not None and shuffle is not None:
        raise ValueError("grayhound: give order or shuffle, not both")
    seed = None if shuffle is None else operator.index(shuffle)
    share = _checked_shard(shard)
    with _files.calling():
        tensors = Tensors(**options)
    extensions = [labels] if isinstance(labels, str) else labels
    tensors.options.labels = [extension.removeprefix(".") for extension in extensions]

    def groups() -> Iterator[tuple[Sequence[int], list["core.Source"]]]:
        chosen = _chosen_images(sources, tensors.options, batch_size, order, seed, share)
        numbered, bare = itertools.tee(chosen)
        images = framed((image for _, image in bare), boxes, flips)
        while group := list(itertools.islice(images, batch_size)):
            indices = [index for index, _ in itertools.islice(numbered, len(group))]
            if len(group) == batch_size or not drop_last:
                yield indices, group

    return Batches(tensors, groups())
