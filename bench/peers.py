"""What a careful user would write today. usage: peers.py NAME INPUT [OUTPUT]

Every peer uses all cores. Most have a process for each, because the interpreter's lock would keep
threads waiting. Each starts its clock once its libraries are imported and its processes exist.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any

from timing import own_clock

QUALITY = 95
CORES = len(os.sched_getaffinity(0))
PERCENTS = (1, 50, 99)
# A piece of this size stays in a core's second cache while several calls pass over it.
PIECE_BYTES = 1 << 19


@contextmanager
def timed_pool(*libraries: str) -> Iterator[Pool]:
    """The processes inherit the libraries, so none of them imports any while the clock runs."""
    for name in libraries:
        import_module(name)
    if "cv2" in libraries:
        sys.modules["cv2"].setNumThreads(1)
    if "torch" in libraries:
        sys.modules["torch"].set_num_threads(1)
    if "PIL.Image" in libraries:
        # Pillow then reuses its memory, which spares each file its page faults.
        sys.modules["PIL.Image"].core.set_blocks_max(8)
        sys.modules["PIL.Image"].init()
    with get_context("fork").Pool(CORES) as pool, own_clock():
        yield pool


def shares_of(count: int) -> list[range]:
    """Divides the numbers below `count` among the cores."""
    shares = [range(count * i // CORES, count * (i + 1) // CORES) for i in range(CORES)]
    return [share for share in shares if share]


def work_on(work: Callable[[Path], Any], files: list[Path]) -> Any:
    """Adds up any counts here, so that few results go between the processes."""
    results = [work(path) for path in files]
    if isinstance(results[0], list):
        return list(map(sum, zip(*results, strict=True)))
    return sum(results)


def on_each_file(work: Callable[[Path], Any], folder: str, *libraries: str) -> list[Any]:
    with timed_pool(*libraries) as pool:
        files = [Path(folder, name) for name in sorted(os.listdir(folder))]
        size = min(len(files) // CORES // 32 + 1, 64)
        shares = [files[first : first + size] for first in range(0, len(files), size)]
        return list(pool.imap_unordered(partial(work_on, work), shares))


def opencv_one(path: Path, luma_only: bool, output: str | None) -> Any:
    import cv2

    mode = cv2.IMREAD_GRAYSCALE if luma_only else cv2.IMREAD_COLOR
    if luma_only or output is None:
        mode |= cv2.IMREAD_IGNORE_ORIENTATION
    image: Any = cv2.imread(str(path), mode)
    gray = image if luma_only else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    if output is None:
        return cv2.calcHist([gray], [0], None, [256], [0, 256]).ravel().astype("i8")
    settings = [cv2.IMWRITE_JPEG_QUALITY, QUALITY] if path.suffix == ".jpg" else []
    return cv2.imwrite(f"{output}/{path.name}", gray, settings)


def pillow_one(path: Path, luma_only: bool, output: str | None) -> Any:
    from PIL import Image

    with Image.open(path) as image:
        if luma_only:
            image.draft("L", image.size)
        gray = image if image.mode == "L" else image.convert("L")
        if output is None:
            return gray.histogram()
        settings: dict[str, Any] = {"quality": QUALITY} if path.suffix == ".jpg" else {}
        gray.save(f"{output}/{path.name}", compress_level=1, **settings)
    return True


def pillow_resize_one(path: Path, is_draft: bool, output: str | None) -> bool:
    """A draft is decoded at up to an eighth of the size, and so has other pixels."""
    from PIL import Image, ImageOps

    with Image.open(path) as image:
        if is_draft:
            image.draft("L", (224, 224))
        gray = image if image.mode == "L" else image.convert("L")
        ImageOps.exif_transpose(gray, in_place=True)
        gray.resize((224, 224)).save(f"{output}/{path.name}", quality=QUALITY)
    return True


def pillow_heif_one(path: Path, output: str | None) -> bool:
    from PIL import Image

    Image.open(path).convert("L").save(f"{output}/{path.stem}.jpg", quality=QUALITY)
    return True


def torchvision_all(folder: str, luma_only: bool, output: str | None) -> list[Any]:
    """nvJPEG decodes batches on the GPU, while threads read and write the files.

    The starts of CUDA and of the decoder are not timed, since a share of a folder would scale them.
    """
    from concurrent.futures import ThreadPoolExecutor

    import torch
    from torchvision import io
    from torchvision.transforms.v2.functional import rgb_to_grayscale

    mode = io.ImageReadMode.GRAY if luma_only else io.ImageReadMode.UNCHANGED
    files = [Path(folder, name) for name in sorted(os.listdir(folder))]
    first_image = io.decode_jpeg(io.read_file(files[0]), mode, device="cuda")
    torch.bincount(torch.cat([rgb_to_grayscale(first_image).ravel()] * 2)).cpu()
    with own_clock(), ThreadPoolExecutor(CORES) as pool:
        size = min(max((64 << 20) // files[0].stat().st_size, 1), 256)
        counts = torch.zeros(256, dtype=torch.int64, device="cuda")
        batches = [files[first : first + size] for first in range(0, len(files), size)]
        ahead, writes = pool.map(io.read_file, batches[0]), []
        for batch, following in zip(batches, [*batches[1:], []], strict=True):
            data, ahead = list(ahead), pool.map(io.read_file, following)
            images = io.decode_jpeg(data, mode, device="cuda")
            grays = images if luma_only else [rgb_to_grayscale(image) for image in images]
            if output is None:
                counts += torch.bincount(torch.cat([g.ravel() for g in grays]), minlength=256)
                continue
            for path, gray in zip(batch, grays, strict=True):
                writes.append(pool.submit(write_gray, gray, f"{output}/{path.name}"))
        for write in writes:
            write.result()
        return [counts.cpu().numpy()]


def write_gray(gray: Any, path: str) -> None:
    """torchvision's GPU encoder takes no gray."""
    from torchvision import io

    io.write_jpeg(gray.cpu(), path, QUALITY)


def race_images(library: str, forms: Sequence[str], folder: str, output: str | None) -> None:
    work: Callable[[Path], Any]
    if library == "torchvision":
        results = torchvision_all(folder, "luma" in forms, output)
    elif library == "opencv":
        work = partial(opencv_one, luma_only="luma" in forms, output=output)
        results = on_each_file(work, folder, "cv2")
    else:
        if "heif" in forms:
            from pillow_heif import register_heif_opener

            register_heif_opener(thumbnails=False, depth_images=False, decode_threads=1)
            work = partial(pillow_heif_one, output=output)
        elif "resize" in forms:
            work = partial(pillow_resize_one, is_draft="draft" in forms, output=output)
        else:
            work = partial(pillow_one, luma_only="luma" in forms, output=output)
        results = on_each_file(work, folder, "PIL.Image", "PIL.ImageOps")
    if output is None:
        print_counts(results)


def print_counts(parts: list[Any]) -> None:
    print("bin,count")
    for index, counts in enumerate(zip(*parts, strict=True)):
        print(f"{index},{sum(counts)}")


@dataclass
class RawFile:
    """Whether mapping or reading is the faster depends on the machine, so both are raced."""

    path: str
    dtype: str
    is_mapped: bool

    def elements(self) -> Any:
        import numpy as np

        return np.asarray(np.memmap(self.path, self.dtype, "r"))

    def pieces(self, numbers: range) -> Iterator[Any]:
        """A piece that was read is valid only until the next one is."""
        import numpy as np

        buffer = np.empty(PIECE_BYTES // np.dtype(self.dtype).itemsize, self.dtype)
        if self.is_mapped:
            elements = self.elements()
            yield from (elements[i * len(buffer) : (i + 1) * len(buffer)] for i in numbers)
            return
        with open(self.path, "rb", buffering=0) as file:
            file.seek(numbers[0] * PIECE_BYTES)
            for _ in numbers:
                yield buffer[: file.readinto(buffer.data) // buffer.itemsize]

    def work_through(self, work: Callable[[Iterator[Any]], Any], numbers: range) -> Any:
        return work(self.pieces(numbers))

    def share_out(self, pool: Pool, work: Callable[[Iterator[Any]], Any]) -> list[Any]:
        """Gives what `work` makes of each core's pieces."""
        count = -(-os.path.getsize(self.path) // PIECE_BYTES)
        return pool.map(partial(self.work_through, work), shares_of(count), 1)


def numpy_sum(pieces: Iterator[Any]) -> Any:
    import numpy as np

    # einsum does not add in pairs, which makes it faster than sum. Halves would overflow, and so
    # would integers in their own type.
    wider: dict[str, Any] = {"float16": "f4", "int32": "i8"}
    return sum(np.einsum("i->", x, dtype=wider.get(x.dtype.name)).item() for x in pieces)


def opencv_sum(pieces: Iterator[Any]) -> Any:
    import cv2

    return sum(cv2.sumElems(piece[None])[0] for piece in pieces)


def numpy_stats(pieces: Iterator[Any]) -> list[tuple[float, ...]]:
    """The squares are added in the values' own type, which is the least work."""
    import numpy as np

    return [(len(x), x.min(), x.max(), np.einsum("i->", x), np.einsum("i,i", x, x)) for x in pieces]


def opencv_stats(pieces: Iterator[Any]) -> list[tuple[float, ...]]:
    import cv2

    rows: list[tuple[float, ...]] = []
    for x in pieces:
        mean, deviation = (figure.item() for figure in cv2.meanStdDev(x[None]))
        rows.append((len(x), x.min(), x.max(), len(x) * mean, len(x) * (deviation**2 + mean**2)))
    return rows


def print_stats(parts: list[list[tuple[float, ...]]]) -> None:
    import numpy as np

    sizes, least, greatest, sums, squares = np.concatenate(parts).T
    mean = sums.sum() / sizes.sum()
    print("min,max,mean,std")
    print(
        least.min(), greatest.max(), mean, (squares.sum() / sizes.sum() - mean**2) ** 0.5, sep=","
    )


def opencv_counts(pieces: Iterator[Any]) -> Any:
    """calcHist counts in float32, which is exact for a piece of up to 2^24 bytes."""
    import cv2

    return sum(
        cv2.calcHist([x[None]], [0], None, [256], [0, 256]).ravel().astype("i8") for x in pieces
    )


def sift(brackets: list[tuple[Any, Any]], pieces: Iterator[Any]) -> list[tuple[int, Any]]:
    """Gives, for each bracket, the number of values below it and the values within it."""
    import numpy as np

    below = [0] * len(brackets)
    within: list[list[Any]] = [[] for _ in brackets]
    for piece in pieces:
        for i, (low, high) in enumerate(brackets):
            is_below = piece < low
            below[i] += int(np.count_nonzero(is_below))
            within[i].append(piece[(piece <= high) ^ is_below])
    return list(zip(below, map(np.concatenate, within), strict=True))


def percentiles(pool: Pool, file: RawFile) -> Iterator[float]:
    """np.percentile uses one core. Here a sample brackets each percentile, as in Floyd and Rivest's
    selection, and all cores sift the data for the few values in the brackets. The result is exact.
    """
    import numpy as np

    elements = file.elements()
    # The data repeats a block, so a prime number of parts keeps the samples from repeating too.
    sample = np.sort(np.concatenate([part[:4096] for part in np.array_split(elements, 61)]))
    brackets = []
    for percent in PERCENTS:
        place = len(sample) * percent / 100
        margin = 5 * (place * (1 - percent / 100)) ** 0.5
        brackets.append((sample[int(place - margin)], sample[int(place + margin)]))
    parts = file.share_out(pool, partial(sift, brackets))
    for percent, found in zip(PERCENTS, zip(*parts, strict=True), strict=True):
        rank, fraction = divmod((len(elements) - 1) * percent / 100, 1)
        place = int(rank) - sum(below for below, _ in found)
        within = np.concatenate([values for _, values in found])
        if not 0 <= place < len(within) - 1:
            raise SystemExit("the sample has missed a percentile")
        within.partition(place)
        low, high = float(within[place]), float(within[place + 1 :].min())
        yield low + (high - low) * fraction


def race_raw_file(library: str, job: str, forms: Sequence[str], path: str) -> None:
    file = RawFile(path, "u1" if job == "bytes" else Path(path).suffix[1:], "read" not in forms)
    is_opencv = library == "opencv"
    with timed_pool("cv2" if is_opencv else "numpy") as pool:
        if job == "sum":
            print(sum(file.share_out(pool, opencv_sum if is_opencv else numpy_sum)))
        elif job == "stats":
            print_stats(file.share_out(pool, opencv_stats if is_opencv else numpy_stats))
        elif job == "bytes":
            print_counts(file.share_out(pool, opencv_counts))
        else:
            print(*(f"p{percent}" for percent in PERCENTS), sep=",")
            print(*percentiles(pool, file), sep=",")


def sum_tensors(path: str, numbers: range) -> Any:
    """A sum in the tensor's own type is the fastest, because no converted copy is made."""
    import safetensors

    with safetensors.safe_open(path, "pt") as file:
        names = file.keys()
        return sum(file.get_tensor(names[i]).sum().item() for i in numbers)


def race_safetensors(forms: Sequence[str], path: str) -> None:
    import safetensors
    import torch

    def count() -> int:
        with safetensors.safe_open(path, "pt") as file:
            return len(file.keys())

    if "threads" in forms:
        torch.set_num_threads(CORES)
        with own_clock():
            print(sum_tensors(path, range(count())))
        return
    with timed_pool("torch") as pool:
        print(sum(pool.map(partial(sum_tensors, path), shares_of(count()), 1)))


def open_array(path: str) -> Any:
    """The last part of the path names an array in a Zarr store, or in an HDF5 or NetCDF 4 file."""
    if Path(path).is_dir():
        import zarr

        return zarr.open_array(path, mode="r")
    import h5py

    return h5py.File(Path(path).parent)[Path(path).name]


def sum_steps(path: str, steps: range) -> Any:
    array = open_array(path)
    return sum(array[step].sum(dtype="f8") for step in steps)


def add_up_steps(path: str, steps: range) -> Any:
    """The differences from the first step are small enough to be squared and added in float32."""
    import numpy as np

    array = open_array(path)
    first = array[0]
    totals = np.zeros((2, *first.shape), first.dtype)
    for step in steps:
        change = array[step] - first
        totals[0] += change
        totals[1] += np.square(change, out=change)
    return totals


def race_chunks(job: str, path: str, output: str | None) -> None:
    """Each chunk of the array must be one step along its first axis."""
    import numpy as np

    with timed_pool("zarr" if Path(path).is_dir() else "h5py") as pool:
        array = open_array(path)
        steps = array.shape[0]
        if job == "sum":
            print(sum(pool.map(partial(sum_steps, path), shares_of(steps), 1)))
            return
        parts = pool.imap_unordered(partial(add_up_steps, path), shares_of(steps))
        first = array[0]
        change, square = sum(parts, np.zeros((2, *first.shape), first.dtype)) / steps
        np.savez(str(output), mean=first + change, std=np.sqrt(square - change**2))


def import_xarray() -> None:
    for name in ("dask.array", "netCDF4", "xarray", "zarr"):
        import_module(name)
    sys.modules["xarray"].backends.list_engines()


def race_xarray(forms: Sequence[str], path: str, output: str | None) -> None:
    """With skipna=False and sums in float32, xarray does the least work that it can."""
    import numpy as np
    import xarray

    import_xarray()
    with ExitStack() as stack:
        if "processes" in forms:
            client = import_module("distributed").Client(
                n_workers=CORES, threads_per_worker=1, dashboard_address=None
            )
            stack.enter_context(client).run(import_xarray)
        stack.enter_context(own_clock())
        values = xarray.open_dataset(Path(path).parent, chunks={"time": 16})[Path(path).name]
        figures = {
            "mean": values.mean("time", skipna=False),
            "std": values.std("time", skipna=False),
        }
        results = xarray.Dataset(figures).compute()
        np.savez(str(output), mean=results["mean"], std=results["std"])


def main(name: str, source: str, output: str | None = None) -> None:
    """A name is a library and then its job or its form, such as opencv-luma or numpy-sum-read."""
    library, *forms = name.split("-")
    if library == "safetensors":
        race_safetensors(forms, source)
    elif library == "chunks":
        race_chunks(forms[0], source, output)
    elif library == "xarray":
        race_xarray(forms, source, output)
    elif Path(source).is_dir():
        race_images(library, forms, source, output)
    else:
        race_raw_file(library, forms[0], forms, source)


if __name__ == "__main__":
    main(*sys.argv[1:])
