"""What Pillow and torchvision make of a picture, and seeded ways to ask for it."""

import numpy as np
import PIL
from PIL import Image, ImageOps

FILTERS = ["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]
HAS_PILLOW_13 = int(PIL.__version__.split(".")[0]) >= 13


def resized(image, size, filter="bicubic", order="auto"):
    """Where this Pillow has another order of passes, each pass is a call of its own."""
    resample = Image.Resampling[filter.upper()]
    fewer_columns, fewer_rows = (old - new for old, new in zip(image.size, size, strict=True))
    if order == "auto":
        if HAS_PILLOW_13:
            return image.resize(size, resample)
        order = "vertical" if fewer_rows > max(0, 2 * fewer_columns) else "horizontal"
    if order == "horizontal" and not HAS_PILLOW_13 and image.height <= 100 * image.width:
        return image.resize(size, resample)
    if image.mode in ("LA", "RGBA") and filter != "nearest" and image.size != size:
        weighted = image.convert(image.mode[:-1] + "a")
        return resized(weighted, size, filter, order).convert(image.mode)
    between = (size[0], image.height) if order == "horizontal" else (image.width, size[1])
    return image.resize(between, resample).resize(size, resample)


def size_for(image, resize):
    """`resize` is the text of the command's option."""
    width, height = image.size
    if "x" not in resize:
        side = int(resize)
        return (
            (side, int(side * height / width))
            if width <= height
            else (int(side * width / height), side)
        )
    new_width, new_height = resize.split("x")
    return (
        int(new_width or max(1, int(int(new_height) * width / height + 0.5))),
        int(new_height or max(1, int(int(new_width) * height / width + 0.5))),
    )


def centre(image, crop):
    """Pillow fills what lies outside the picture with zeros, as torchvision does."""
    sides = [int(side) for side in crop.split("x")]
    left, top = (
        round((own - wanted) / 2) if own >= wanted else -((wanted - own) // 2)
        for own, wanted in zip(image.size, (sides[0], sides[-1]), strict=True)
    )
    return image.crop((left, top, left + sides[0], top + sides[-1]))


def framed(image, resize=None, crop=None, filter="bicubic", order="auto", box=None, flip=False):
    if box is not None:
        left, top, right, bottom = (round(edge * image.size[i % 2]) for i, edge in enumerate(box))
        left, top = min(left, image.width - 1), min(top, image.height - 1)
        image = image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
    if flip:
        image = ImageOps.mirror(image)
    if resize:
        image = resized(image, size_for(image, resize), filter, order)
    return np.asarray(centre(image, crop) if crop else image)


def upright(source, mode):
    with Image.open(source) as image:
        return ImageOps.exif_transpose(image).convert("RGB").convert(mode)


def random_framing(random, has_one_size=False):
    """Gives keywords for framed(). Sizes of a few pixels reach the edges of every filter."""

    def side():
        return round(300 ** random.random() ** 0.5)

    forms = [
        f"{side()}x{side()}",
        f"{side()}x{side()}",
        f"{side() // 4 + 1}",
        f"{side() // 4 + 1}x",
        f"x{side() // 4 + 1}",
    ]
    resize = str(random.choice(forms))
    crop = f"{side() // 2 + 1}x{side() // 2 + 1}" if random.random() < 0.3 else None
    if has_one_size and resize not in forms[:2]:
        crop = f"{side() // 8 + 1}x{side() // 8 + 1}"
    order = str(random.choice(["auto", "auto", "horizontal", "vertical"]))
    return {"resize": resize, "crop": crop, "filter": str(random.choice(FILTERS)), "order": order}


def random_box(random):
    if random.random() < 0.2:
        return None
    (left, right), (top, bottom) = np.sort(random.random((2, 2))).tolist()
    return left, top, right, bottom


def flags_of(resize=None, crop=None, filter="bicubic", order="auto"):
    flags = ["--filter", filter, "--resize-order", order]
    return flags + (["--resize", resize] if resize else []) + (["--crop", crop] if crop else [])
