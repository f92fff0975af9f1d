"""Tells whether a tensor's memory may be used without PyTorch's knowledge.

The extension reads and writes memory directly, which no tracer, transform or gradient can see. A
call that one of those is watching must go through an operator (torch.py), or else be refused. The
other calls avoid the operator, because it takes longer than a small kernel.
"""

import torch

from grayhound._versions import require_version

require_version(torch, "PyTorch", (2, 4))

# These are the modes of make_fx(), of fake tensors and of functionalisation.
_TRACING_MODES = tuple(torch._C._TorchDispatchModeKey.__members__.values())
_PRE_DISPATCH = torch._C.DispatchKey.PreDispatch


def needs_operator(x: torch.Tensor) -> bool:
    return bool(
        torch.compiler.is_compiling()
        or _needs_gradient(x)
        or torch.autograd.forward_ad._current_level >= 0
        or torch._C._len_torch_dispatch_stack()
        or _is_transformed(x)
    )


def detached(x: torch.Tensor) -> torch.Tensor:
    """Drops a gradient or a tangent, for a call that only measures."""
    return x.detach() if x.requires_grad or torch.autograd.forward_ad._current_level >= 0 else x


def refuse_gradient(x: torch.Tensor, what: str) -> None:
    if _needs_gradient(x):
        raise no_gradient(what)


def no_gradient(what: str) -> ValueError:
    return ValueError(f"grayhound: {what} has no gradient; pass tensor.detach()")


def require_plain(x: torch.Tensor, what: str) -> None:
    """Raises ValueError where a call that has no operator would give a wrong result."""
    refuse_gradient(x, what)
    # torch.compile() breaks its graph at the extension, and then calls it with real tensors.
    if torch.compiler.is_dynamo_compiling() or not needs_operator(x):
        return
    if _is_transformed(x) or any(map(torch._C._get_dispatch_mode, _TRACING_MODES)):
        raise ValueError(
            f"grayhound: PyTorch cannot trace or transform {what}; call it outside, on a plain "
            "tensor, or use gray(), histogram() or sum()"
        )
    if torch.autograd.forward_ad.unpack_dual(x).tangent is not None:
        raise no_gradient(what)


def _needs_gradient(x: torch.Tensor) -> bool:
    return bool(x.requires_grad and torch.is_grad_enabled())


def _is_transformed(x: torch.Tensor) -> bool:
    return bool(
        # A subclass with __torch_dispatch__, such as DTensor, decides what its values are.
        x._python_dispatch
        or x._is_zerotensor()
        or torch._is_functional_tensor(x)
        or torch._C._are_functorch_transforms_active()
        or torch.jit.is_tracing()
        or torch._C._dispatch_tls_is_dispatch_key_included(_PRE_DISPATCH)
    )
