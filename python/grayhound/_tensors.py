"""The array that pictures are read into: its library, its device, its type and its layout."""

import importlib
import math
from collections.abc import Iterable
from typing import Any

from grayhound import _core, _files
from grayhound._files import core
from grayhound._libraries import Jax, Library, NumPy, import_numpy, kind_of

_TYPES = {
    "uint8": "u8",
    "uint16": "u16",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
}


def _type_name(dtype: Any) -> str:
    """Takes a name, or a type of NumPy, PyTorch, CuPy or JAX."""
    name = getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")
    name = {short: long for long, short in _TYPES.items()}.get(name, name)
    name = "float64" if dtype is float else name
    if name not in _TYPES:
        raise ValueError(f"grayhound: out_dtype must be one of {', '.join(_TYPES)}, not {name}")
    return name


def _gpu_of(device: Any) -> tuple[bool, int | None]:
    """Gives whether the device is a GPU, and its number unless that is to be the current one."""
    kind, _, number = ("cuda:" * isinstance(device, int) + str(device)).partition(":")
    if kind == "cpu":
        return False, None
    if kind not in ("cuda", "gpu") or not (number == "" or number.isdigit()):
        raise ValueError(f"grayhound: device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    return True, int(number) if number else None


def _empty_array(library: Any, device: Any) -> Any:
    """Gives an array of the library on the device, from which the results take both."""
    on_gpu, number = _gpu_of(device)
    name = getattr(library, "__name__", library) or ("torch" if on_gpu else "numpy")
    name = name.removesuffix(".numpy") if isinstance(name, str) else name
    if name not in ("numpy", "torch", "cupy", "jax"):
        raise ValueError(f"grayhound: library must be numpy, torch, cupy or jax, not {library!r}")
    if name == ("numpy" if on_gpu else "cupy"):
        raise ValueError(f"grayhound: {name} has no arrays on the device {str(device)!r}")
    if name == "numpy":
        return import_numpy().empty(0)
    try:
        module = importlib.import_module(name)
    except ImportError as error:
        raise ImportError(
            f"grayhound: the result needs {name}; install it, or give library= or out="
        ) from error
    if name == "torch":
        if on_gpu and not module.cuda.is_available():
            raise RuntimeError("grayhound: PyTorch has no usable GPU; device='cpu' gives the same")
        return module.empty(0, device=module.device("cuda", number) if on_gpu else "cpu")
    if name == "jax":
        place = module.local_devices(backend="gpu" if on_gpu else "cpu")[number or 0]
        return module.device_put(import_numpy().zeros(1, "uint8"), place)
    number = module.cuda.runtime.getDevice() if number is None else number
    return _core.call_on_gpu(number, lambda: module.empty(1))


def _numbers_of(value: Any) -> list[float]:
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None:
        return []
    return [float(each) for each in value] if isinstance(value, Iterable) else [float(value)]


class Tensors:
    """Takes the keywords that read() and batches() share, and makes arrays of their batches."""

    def __init__(
        self,
        *,
        mode: str = "gray",
        device: Any = None,
        library: Any = None,
        out: Any = None,
        out_dtype: Any = None,
        out_layout: str = "hwc",
        mean: Any = None,
        std: Any = None,
        errors: str = "raise",
        gpu_memory: int | None = None,
        **keywords: Any,
    ) -> None:
        if mode not in ("gray", "rgb"):
            raise ValueError(f"grayhound: mode must be 'gray' or 'rgb', not {mode!r}")
        if out_layout not in ("hwc", "chw"):
            raise ValueError(f"grayhound: out_layout must be 'hwc' or 'chw', not {out_layout!r}")
        self._out = out
        example = _empty_array(library, "cpu" if device is None else device) if out is None else out
        self._library: Library = kind_of(example)(example)
        gpu = self._library.view.gpu
        if out is not None:
            self._check_out(device)
        if out_dtype is None and out is not None:
            out_dtype = self._library.view.type
        elif out_dtype is None:
            out_dtype = "uint8" if mean is None and std is None else "float32"
        self._dtype = _type_name(out_dtype)
        if self._dtype == "bfloat16" and isinstance(self._library, NumPy):
            raise ValueError("grayhound: NumPy has no bfloat16; give library='torch'")

        self.options = options = core.ReadOptions()
        options.set_options(_files.options_of("read", keywords))
        options.set_type(_TYPES[self._dtype])
        options.rgb, options.planar = mode == "rgb", out_layout == "chw"
        options.mean, options.std = _numbers_of(mean), _numbers_of(std)
        options.gpu = gpu
        options.skips_failed = _files.skips_failed(errors)
        if gpu_memory is not None:
            options.gpu_memory = gpu_memory
        options.check()

    def _check_out(self, device: Any) -> None:
        self._library.view_of_out(self._out)
        if getattr(self._out, "requires_grad", False):
            raise ValueError("grayhound: out requires a gradient; pass out.detach()")
        if device is None:
            return
        on_gpu, number = _gpu_of(device)
        gpu = self._library.view.gpu
        if on_gpu != (gpu is not None) or number not in (None, gpu):
            raise ValueError(f"grayhound: out is not on the device {str(device)!r}")

    def array_of(
        self, batch: "core.Batch", is_one: bool = False, may_be_short: bool = False
    ) -> Any:
        """Gives a batch's pixels. `is_one` leaves out the first axis."""
        library, shape = self._library, batch.shape[1:] if is_one else batch.shape
        if self._out is not None:
            is_short = may_be_short and shape[0] < library.view.shape[0]
            out = self._out[: shape[0]] if is_short else self._out
            if shape[0] > 0 or not is_short:
                batch.write(library, library.view_of_out(out))
            return out
        if isinstance(library, NumPy) and math.prod(shape) > 0:
            return _files.array_of(import_numpy(), batch.take_elements(), shape, self._dtype)
        if self._dtype == "bfloat16" and library.view.gpu is None and isinstance(library, Jax):
            # NumPy stands in for JAX on the CPU, and exports no bfloat16.
            bits = _files.array_of(import_numpy(), batch.take_elements(), shape, "uint16")
            return library.finished(bits.view(self._dtype))
        result = library.empty(shape, self._dtype)
        if math.prod(shape) > 0:
            batch.write(library, library.view_of(result))
        return library.finished(result)
