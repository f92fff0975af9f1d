"""Reads a PIL image by its mode.

gray() gives the gray of the picture, whatever the mode. A gray image keeps its values and its type,
and CMYK, YCbCr, HSV and LAB go through convert("RGB"). The measures count every band, alpha
included, as Pillow's histogram() does. They count mode 1 as 0 and 255, and a palette by its
colours; numpy.asarray(image) gives the indices instead.
"""

from typing import Any

from grayhound import _arguments
from grayhound._libraries import import_numpy

# These modes store their bands as bits, with padding, or multiplied by alpha.
_PLAIN_MODES = {"1": "L", "RGBX": "RGB", "La": "LA", "RGBa": "RGBA"}


def _plain(image: Any) -> Any:
    if image.mode in ("P", "PA"):
        # Some formats give their palette and their transparency only with the pixels.
        image.load()
        has_alpha = (
            image.mode == "PA"
            or "transparency" in image.info
            or getattr(image.palette, "mode", None) == "RGBA"
        )
        return image.convert("RGBA" if has_alpha else "RGB")
    return image.convert(_PLAIN_MODES[image.mode]) if image.mode in _PLAIN_MODES else image


def samples_of(image: Any) -> Any:
    """Gives the values of the image's bands, or the colours of its palette, for a measure."""
    numpy = import_numpy()
    if image.mode == "LAB":
        # As one array, Pillow would give `a` and `b` as signed bytes under an unsigned type.
        return numpy.stack([numpy.asarray(band) for band in image.split()], -1)
    return numpy.asarray(_plain(image))


def picture_of(image: Any, channel_axis: int, order: str) -> Any:
    """Gives the picture for gray(), with a last axis of gray or of RGB, and perhaps of alpha."""
    if channel_axis not in (-1, 2) or _arguments.is_bgr(order):
        raise ValueError(
            "grayhound: the mode of a PIL image says where its colours are; leave out "
            "channel_axis and order"
        )
    image = _plain(image)
    if len(image.getbands()) > 2 and image.mode not in ("RGB", "RGBA"):
        image = image.convert("RGB")
    samples = import_numpy().asarray(image)
    # Without that axis, a picture that is 3 or 4 pixels wide would be a list of colours.
    return samples if samples.ndim == 3 else samples[..., None]


def pictures_of(images: list[Any], channel_axis: int, order: str) -> list[Any]:
    """Does the same for a batch, whose pictures all get the same channels."""
    numpy = import_numpy()
    pictures = [picture_of(image, channel_axis, order) for image in images]
    if channel_axis != -1:
        raise ValueError("grayhound: a batch of PIL images needs no channel_axis; leave it out")
    if len({picture.dtype.name for picture in pictures}) > 1:
        raise ValueError("grayhound: the images have unlike depths; convert them to one mode")
    if all(picture.shape[-1] < 3 for picture in pictures):
        return [picture[..., :1] for picture in pictures]
    # Every luma gives a gray of 8 bits back when it stands for all three colours.
    return [
        picture[..., :3] if picture.shape[-1] > 2 else numpy.repeat(picture[..., :1], 3, -1)
        for picture in pictures
    ]
