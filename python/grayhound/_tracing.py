"""Sends a call that PyTorch or JAX is tracing to the operators that they can see.

A module for a library is imported only once one of that library's arrays has been passed.
"""

import sys
from typing import Any

from grayhound._versions import require_version


def operators_for(x: Any) -> Any:
    """Gives the module whose gray(), histogram() and sum() must take `x`, or None."""
    if _is_tensor(x):
        import grayhound._torch_modes

        if grayhound._torch_modes.needs_operator(x):
            import grayhound.torch

            return grayhound.torch
    elif _is_jax_tracer(x):
        import grayhound._jax

        return grayhound._jax
    return None


def require_plain(x: Any, what: str) -> None:
    """Raises if `x` needs an operator, for a call that has none."""
    if _is_tensor(x):
        import grayhound._torch_modes

        grayhound._torch_modes.require_plain(x, what)
    else:
        _refuse_jax_tracer(x, what)


def measurable(x: Any, what: str) -> Any:
    """Gives `x` without its gradient, for a call that has neither a gradient nor an operator."""
    if not _is_tensor(x):
        _refuse_jax_tracer(x, what)
        return x
    import grayhound._torch_modes

    x = grayhound._torch_modes.detached(x)
    grayhound._torch_modes.require_plain(x, what)
    return x


def _refuse_jax_tracer(x: Any, what: str) -> None:
    if _is_jax_tracer(x):
        raise TypeError(
            f"grayhound: JAX cannot trace {what}; call it outside, or use gray(), histogram() or "
            "sum()"
        )


def _is_tensor(x: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor)


def _is_jax_tracer(x: Any) -> bool:
    jax = sys.modules.get("jax")
    if jax is None or not isinstance(x, jax.Array):
        return False
    require_version(jax, "JAX", (0, 8))
    return isinstance(x, jax.core.Tracer)
