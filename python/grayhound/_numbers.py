"""Gives numbers of unlike types one type, and raises where that would change a value.

NumPy takes float64 for a 64-bit integer beside a float or beside an integer of the other sign, and
so rounds it without a word.
"""

import numbers
from collections.abc import Sequence
from typing import Any

from grayhound._libraries import import_numpy

# A float64 holds every integer below this.
_EXACT_BELOW = 2**53


def not_numbers(found: str) -> TypeError:
    return TypeError(
        f"grayhound: expected real numbers, in an array or in what numpy.asarray() takes, and not "
        f"{found}; convert it, or leave it out"
    )


def is_number(kind: type) -> bool:
    numpy = import_numpy()
    return issubclass(kind, numbers.Number | numpy.bool_) and not issubclass(
        kind, numpy.timedelta64
    )


def checked(array: Any) -> Any:
    """Gives the NumPy array back if it holds real numbers."""
    if array.dtype.kind not in "biuf":
        raise not_numbers(str(array.dtype))
    return array


def array_of(values: list[Any]) -> Any:
    """Gives a flat array. As in NumPy, it is one of floats if any value is a float."""
    numpy = import_numpy()
    kinds = set(map(type, values))
    for kind in kinds:
        if not is_number(kind) or issubclass(kind, complex | numpy.complexfloating):
            raise not_numbers("text" if issubclass(kind, str | bytes) else kind.__name__)
    array = numpy.array(values)
    are_integers = [issubclass(kind, numbers.Integral | numpy.bool_) for kind in kinds]
    if array.dtype.kind in "biu" or (array.dtype.kind == "f" and not any(are_integers)):
        return array
    if all(are_integers):
        return _wide_integers([int(value) for value in values])
    if array.dtype == "float64" and not _has_large(array):
        return array
    return _exact_floats(values)


def stacked(parts: Sequence[Any]) -> Any:
    """Joins NumPy arrays of one shape along a new first axis."""
    numpy = import_numpy()
    stack = numpy.stack(parts)
    wide = [part for part in parts if part.dtype.kind in "iu" and part.itemsize == 8]
    has_floats = any(part.dtype.kind == "f" for part in parts)
    if stack.dtype.kind != "f" or (has_floats and not any(map(_has_large, wide))):
        return stack
    values = [value for part in parts for value in part.ravel().tolist()]
    return array_of(values).reshape(stack.shape)


def _has_large(array: Any) -> bool:
    return bool((abs(array.astype("float64", copy=False)) >= _EXACT_BELOW).any())


def _wide_integers(values: list[int]) -> Any:
    least, greatest = min(values), max(values)
    if least >= -(2**63) and greatest < 2**63:
        return import_numpy().array(values, "int64")
    if least >= 0 and greatest < 2**64:
        return import_numpy().array(values, "uint64")
    raise OverflowError(
        "grayhound: neither int64 nor uint64 holds all these integers; convert them to floats if "
        "they may be rounded"
    )


def _exact_floats(values: list[Any]) -> Any:
    floats = []
    for value in values:
        # Python compares its own integers with floats exactly, and NumPy does not.
        exact = int(value) if isinstance(value, numbers.Integral) else value
        floats.append(float(exact))
        if floats[-1] != exact and exact == exact:
            raise ValueError(
                f"grayhound: the values need the type float64, which would round {value}; convert "
                "them to floats first if that is acceptable"
            )
    return import_numpy().array(floats, "float64")
