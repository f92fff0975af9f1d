"""Turns the two hazards of a call inside jax.pure_callback() into errors that name the remedy."""

import sys
import time
import traceback
from typing import Any

# A copy of many gigabytes is done well within this time.
MOST_WAIT_SECONDS = 30.0
_REMEDY = "call grayhound directly under jax.jit, without the callback"


def _is_inside_callback() -> bool:
    # JAX offers no way to ask this.
    callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    return "jax._src.callback" in callers


def refuse_deadlock(array: Any) -> None:
    """JAX copies a large argument on its pool of threads, all of which may be running callbacks."""
    if array.is_ready() or not _is_inside_callback():
        return
    deadline = time.monotonic() + MOST_WAIT_SECONDS
    while not array.is_ready():
        if time.monotonic() > deadline:
            raise RuntimeError(
                f"grayhound: JAX has no free thread to copy its callback's argument; {_REMEDY}"
            )
        time.sleep(0.0002)


def refuse_wrap(result: Any) -> None:
    """Without its 64-bit mode, JAX cuts a callback's NumPy result to 32 bits without a check."""
    if result.dtype != "int64" or sys.modules["jax"].config.jax_enable_x64:
        return
    if _is_inside_callback() and (result != result.astype("int32")).any():
        raise OverflowError(
            f"grayhound: the result does not fit in the int32 of JAX's callback; {_REMEDY}"
        )
