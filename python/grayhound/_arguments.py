"""Checks of the arguments, and the shapes and types of the results."""

import operator
from collections.abc import Sequence

from grayhound import _core

Axis = int | Sequence[int] | None
Range = Sequence[float] | str | None

FLOATS = ("f16", "bf16", "f32", "f64")
WIDE_INTEGERS = ("u32", "i32", "u64", "i64")
_INTEGERS = {
    f"{name[0]}{bits}": f"{name}{bits}" for name in ("uint", "int") for bits in (8, 16, 32, 64)
}


def axis_index(axis: int, rank: int) -> int:
    index = operator.index(axis)
    if not -rank <= index < rank:
        raise ValueError(f"grayhound: there is no axis {axis} in an array of {rank} dimensions")
    return index % rank


def split_axes(shape: Sequence[int], axis: Axis) -> tuple[list[int], list[int]]:
    """Gives the axes to reduce, and the shape of the others."""
    if axis is None:
        return list(range(len(shape))), []
    named = axis if isinstance(axis, Sequence) else [axis]
    axes = [axis_index(each, len(shape)) for each in named]
    if len(set(axes)) < len(axes):
        raise ValueError(f"grayhound: axis={axis} names an axis twice")
    return axes, [size for index, size in enumerate(shape) if index not in axes]


def has_colours(shape: Sequence[int], channel_axis: int) -> bool:
    return shape[axis_index(channel_axis, len(shape))] in (3, 4)


def is_gray_picture(shape: Sequence[int], channel_axis: int) -> bool:
    """Two axes that cannot be a list of colours have no channel axis at all."""
    return len(shape) == 2 and not has_colours(shape, channel_axis)


def gray_shape(shape: Sequence[int], channel_axis: int) -> list[int]:
    index = axis_index(channel_axis, len(shape))
    kept = list(shape)
    if not is_gray_picture(shape, index):
        del kept[index]
    return kept


def gray_dtype(type_name: str, shape: Sequence[int], channel_axis: int) -> str:
    if type_name in FLOATS:
        return "float32"
    if type_name not in ("u8", "u16") and (
        type_name not in _INTEGERS or has_colours(shape, channel_axis)
    ):
        raise TypeError(
            f"grayhound: pixels must be uint8, uint16 or floats, not {type_name}; "
            "convert the image to one of those"
        )
    return _INTEGERS[type_name]


def is_bgr(order: str) -> bool:
    if order not in ("rgb", "bgr", "rgba", "bgra"):
        raise ValueError(f"grayhound: order must be 'rgb' or 'bgr', not {order!r}")
    return order[0] == "b"


def checked_bins(bins: int) -> int:
    try:
        count = operator.index(bins)
    except TypeError:
        raise TypeError("grayhound: bins must be a whole number; all bins are equal") from None
    if not 1 <= count <= _core.MOST_BINS:
        raise ValueError(f"grayhound: bins must be from 1 to {_core.MOST_BINS}, not {bins}")
    return count


def is_auto(limits: Range) -> bool:
    return isinstance(limits, str) and limits == "auto"


def checked_range(limits: Range) -> tuple[float, float] | None:
    """The caller must have turned "auto" into limits."""
    if limits is None:
        return None
    if isinstance(limits, str) or len(limits) != 2:
        raise ValueError("grayhound: range must be (low, high), 'auto' or None")
    return float(limits[0]), float(limits[1])
