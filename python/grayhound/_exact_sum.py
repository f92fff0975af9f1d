"""A sum that has not been rounded."""

import math
from fractions import Fraction


class ExactSum:
    """The result of exact_sum(). Sums add with `+`, in any order, and never round.

    float() rounds once, and str() gives every decimal digit. NaN and the infinities behave as they
    do in floats. A pickle holds that string and the count, which every later release can read.
    """

    __module__ = "grayhound"
    __slots__ = ("_count", "_value")

    def __init__(self, decimal: str = "0", count: int = 0) -> None:
        """Makes a sum again from its str() and its count. By default it is the empty sum."""
        self._count = count
        self._value = float(decimal) if decimal in ("nan", "inf", "-inf") else Fraction(decimal)
        if isinstance(self._value, Fraction) and self._value.denominator.bit_count() > 1:
            raise ValueError(f"grayhound: no floats add up to exactly {decimal}")

    @property
    def count(self) -> int:
        """The number of elements that were added."""
        return self._count

    def as_fraction(self) -> Fraction:
        """Raises ValueError if the sum is NaN or infinite."""
        if isinstance(self._value, float):
            raise ValueError(f"grayhound: the sum is {self}, which is no fraction")
        return self._value

    def __add__(self, other: "ExactSum") -> "ExactSum":
        if not isinstance(other, ExactSum):
            return NotImplemented
        total = ExactSum(count=self._count + other._count)
        # A finite part may be too large for a float, and changes nothing beside one that is not.
        special = [part for part in (self._value, other._value) if isinstance(part, float)]
        total._value = sum(special) if special else self._value + other._value
        return total

    def __radd__(self, other: int) -> "ExactSum":
        """Takes the 0 that Python's sum() starts with."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        """Compares the exact values, with another sum or with a number."""
        return self._value == (other._value if isinstance(other, ExactSum) else other)

    def __hash__(self) -> int:
        return hash(self._value)

    def __float__(self) -> float:
        try:
            return float(self._value)
        except OverflowError:
            return math.inf if self._value > 0 else -math.inf

    def __str__(self) -> str:
        if isinstance(self._value, float) or self._value.denominator == 1:
            return str(self._value)
        places = self._value.denominator.bit_length() - 1
        digits = str(abs(self._value.numerator) * 5**places).zfill(places + 1)
        return f"{'-' if self._value < 0 else ''}{digits[:-places]}.{digits[-places:]}"

    def __repr__(self) -> str:
        return f"ExactSum('{self}', count={self._count})"

    def __reduce__(self) -> tuple[type["ExactSum"], tuple[str, int]]:
        return ExactSum, (str(self), self._count)
