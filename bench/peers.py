"""What a careful user would write today. usage: peers.py NAME INPUT [OUTPUT_FOLDER]

Each imports only what it needs, and a folder goes to one process for each core.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

QUALITY = 95


def work_on(work: Callable[[Path], Any], files: list[Path]) -> Any:
    """Adds up any counts here, so that few results go between the processes."""
    results = [work(path) for path in files]
    if isinstance(results[0], list):
        return list(map(sum, zip(*results, strict=True)))
    return sum(results)


def on_all_cores(work: Callable[[Path], Any], folder: str) -> list[Any]:
    from multiprocessing import get_context

    files = sorted(Path(folder).iterdir())
    cores = len(os.sched_getaffinity(0))
    size = min(len(files) // cores // 32 + 1, 64)
    shares = [files[first : first + size] for first in range(0, len(files), size)]
    with get_context("fork").Pool(cores) as pool:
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
        gray.save(f"{output}/{path.name}", quality=QUALITY, compress_level=1)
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


def torchvision_all(folder: str, output: str | None) -> list[Any]:
    """nvJPEG decodes batches on the GPU, while threads read and write the files."""
    from concurrent.futures import ThreadPoolExecutor

    import torch
    from torchvision import io
    from torchvision.transforms.v2.functional import rgb_to_grayscale

    files = sorted(Path(folder).iterdir())
    size = min(max((64 << 20) // files[0].stat().st_size, 1), 256)
    counts = torch.zeros(256, dtype=torch.int64, device="cuda")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        batches = [files[first : first + size] for first in range(0, len(files), size)]
        ahead, writes = pool.map(io.read_file, batches[0]), []
        for batch, following in zip(batches, [*batches[1:], []], strict=True):
            data, ahead = list(ahead), pool.map(io.read_file, following)
            grays = [rgb_to_grayscale(image) for image in io.decode_jpeg(data, device="cuda")]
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


def mapped(source: str) -> Any:
    import numpy as np

    return np.asarray(np.memmap(source, Path(source).suffix[1:], "r"))


def in_chunks(source: str, size: int, work: Callable[[Any], Any]) -> list[Any]:
    """NumPy releases the interpreter's lock, so a thread for each core keeps them all busy."""
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np

    def work_through(part: Any) -> list[Any]:
        return [work(part[first : first + size]) for first in range(0, len(part), size)]

    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool:
        parts = pool.map(work_through, np.array_split(mapped(source), cores))
        return [result for part in parts for result in part]


def chunk_stats(chunk: Any) -> tuple[float, ...]:
    import numpy as np

    centred = chunk.astype("f8")
    mean = centred.mean()
    centred -= mean
    return len(chunk), chunk.min(), chunk.max(), mean, np.einsum("i,i", centred, centred)


def print_stats(parts: list[Any]) -> None:
    import numpy as np

    sizes, least, greatest, means, squares = np.array(parts).T
    mean = np.average(means, weights=sizes)
    variance = (squares.sum() + sizes @ (means - mean) ** 2) / sizes.sum()
    print("min,max,mean,std")
    print(least.min(), greatest.max(), mean, variance**0.5, sep=",")


def print_counts(parts: list[Any]) -> None:
    print("bin,count")
    for index, counts in enumerate(zip(*parts, strict=True)):
        print(f"{index},{sum(counts)}")


def main(name: str, source: str, output: str | None = None) -> None:
    if name == "numpy-sum":
        print(sum(in_chunks(source, 1 << 22, lambda chunk: chunk.sum().item())))
    elif name == "numpy-stats":
        print_stats(in_chunks(source, 1 << 17, chunk_stats))
    elif name == "numpy-percentiles":
        import numpy as np

        print("p1,p50,p99")
        print(*np.percentile(mapped(source), [1, 50, 99]), sep=",")
    elif name == "opencv-bytes":
        import cv2
        import numpy as np

        # calcHist counts in float32, which is exact up to 2^24.
        blocks = np.memmap(source, "u1", "r").reshape(-1, 4096, 4096)
        print_counts(
            [
                cv2.calcHist([block], [0], None, [256], [0, 256]).ravel().astype("i8")
                for block in blocks
            ]
        )
    elif name.endswith("resize"):
        on_all_cores(partial(pillow_resize_one, is_draft="draft" in name, output=output), source)
    elif name == "torchvision":
        results = torchvision_all(source, output)
        if output is None:
            print_counts(results)
    else:
        if name.startswith("opencv"):
            import cv2

            cv2.setNumThreads(1)
        else:
            from PIL import Image

            # Pillow then reuses its memory, which spares each file its page faults.
            Image.core.set_blocks_max(8)  # type: ignore[attr-defined]
            Image.preinit()
        one = opencv_one if name.startswith("opencv") else pillow_one
        results = on_all_cores(partial(one, luma_only=name.endswith("luma"), output=output), source)
        if output is None:
            print_counts(results)


if __name__ == "__main__":
    main(*sys.argv[1:])
