"""How each array library exports its arrays, allocates results and names its stream.

No library is imported for its arrays: whoever passes one has imported it already.
"""

import contextlib
import math
import struct
import sys
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from grayhound import _jax_callbacks
from grayhound._core import View, call_on_gpu


def is_instance(x: object, module: str, name: str) -> bool:
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def import_numpy() -> Any:
    """Serves the inputs and results that belong to no array library, such as lists."""
    try:
        import numpy
    except ImportError as error:
        raise ImportError(
            "grayhound: this call needs NumPy; install it, or pass a buffer such as array.array"
        ) from error
    return numpy


def _buffer_of(array: Any) -> memoryview:
    try:
        return memoryview(array)
    except (BufferError, TypeError, ValueError) as error:
        raise TypeError(
            "grayhound: expected an array of numbers that speaks DLPack or the buffer protocol; "
            "convert it, as with NumPy's astype()"
        ) from error


class Library:
    """The library of one array, for one call. This class serves plain buffers, such as bytes."""

    # Whether a call must wait for the GPU, because the library has no stream to share.
    waits = False
    # Whether scratch() serves. If not, the extension allocates on the stream.
    lends_memory = True

    _FORMATS: ClassVar = {
        "uint8": "B",
        "int8": "b",
        "uint16": "H",
        "int16": "h",
        "uint32": "I",
        "int32": "i",
        "int64": "q",
        "uint64": "Q",
        "float32": "f",
        "float64": "d",
    }

    def __init__(self, array: Any) -> None:
        self.array = array
        self.view = self.view_of(array)

    def view_of(self, array: Any) -> View:
        if not hasattr(array, "__dlpack__"):
            return View(_buffer_of(array))
        try:
            # An exporter may refuse a read-only array to a reader of the older version.
            capsule = array.__dlpack__(max_version=(1, 0))
        except TypeError:
            capsule = array.__dlpack__()
        return View(capsule)

    def view_of_out(self, out: Any) -> View:
        """Gives the view of an array that the caller gave us to write to."""
        memory = _buffer_of(out)
        if memory.readonly:
            raise ValueError("grayhound: out is read-only; pass a writable array")
        return View(memory)

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        """Gives a contiguous array on the same device."""
        if self.view.gpu is not None:
            raise TypeError(
                "grayhound: cannot allocate GPU memory through this array's library; pass it "
                "through from_dlpack() of PyTorch or CuPy first"
            )
        code = self._FORMATS[dtype]
        memory: Any = memoryview(bytearray(math.prod(shape) * struct.calcsize(code)))
        return memory.cast(code, shape) if memory else memory.cast(code)

    def finished(self, result: Any) -> Any:
        """Turns an array from empty() into what the caller gets."""
        return result if result.ndim > 0 else result[()]

    def from_list(self, values: list[float], shape: Sequence[int], dtype: str) -> Any:
        result = self.empty(shape, dtype)
        flat = result.cast("B").cast(result.format)
        for index, value in enumerate(values):
            flat[index] = value
        return result

    def stream(self) -> int:
        return 0

    def scratch(self, size: int) -> object:
        """Gives bytes on the GPU, in a form that View takes."""
        return self.empty([size], "uint8")

    @staticmethod
    def on_host(array: Any) -> Any:
        """Gives a NumPy array of the same values."""
        numpy = import_numpy()
        return numpy.from_dlpack(array) if hasattr(array, "__dlpack__") else numpy.asarray(array)

    @staticmethod
    def storable(result: Any) -> Any:
        """Gives a result in a form that a pickle brings back with the same values."""
        return result.tolist() if isinstance(result, memoryview) else result


class NumPy(Library):
    def view_of(self, array: Any) -> View:
        array = sys.modules["numpy"].asarray(array)
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        return View(_buffer_of(array))

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        return sys.modules["numpy"].empty(shape, dtype)

    def from_list(self, values: list[float], shape: Sequence[int], dtype: str) -> Any:
        return sys.modules["numpy"].array(values, dtype).reshape(shape)

    @staticmethod
    def on_host(array: Any) -> Any:
        return sys.modules["numpy"].asarray(array)


class DeviceLibrary(Library):
    """A result without axes stays an array, since a number would have to wait for the GPU."""

    def finished(self, result: Any) -> Any:
        return result


class Torch(DeviceLibrary):
    def view_of(self, array: Any) -> View:
        torch = sys.modules["torch"]
        if not (array.is_cuda or array.is_cpu):
            raise ValueError(
                "grayhound: the tensor must be on the CPU or a CUDA GPU; move it there"
            )
        try:
            return View(
                torch.utils.dlpack.to_dlpack(array.resolve_neg() if array.is_neg() else array)
            )
        except (BufferError, RuntimeError) as error:
            raise TypeError(
                "grayhound: pass a plain, dense tensor that has its own memory"
            ) from error

    def view_of_out(self, out: Any) -> View:
        view = self.view_of(out)
        # Autograd then notices if a backward pass needs the old values.
        sys.modules["torch"].autograd.graph.increment_version(out)
        return view

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        torch = sys.modules["torch"]
        # By position, PyTorch takes twice as long to parse the shape.
        return torch.empty(size=shape, dtype=getattr(torch, dtype), device=self.array.device)

    def from_list(self, values: list[float], shape: Sequence[int], dtype: str) -> Any:
        torch = sys.modules["torch"]
        flat = torch.tensor(values, dtype=getattr(torch, dtype), device=self.array.device)
        return flat.reshape(shape)

    def stream(self) -> int:
        # Triton asks this way too. torch.cuda.current_stream() takes as long as a small kernel.
        stream: int = sys.modules["torch"]._C._cuda_getCurrentRawStream(self.view.gpu)
        return stream

    def scratch(self, size: int) -> object:
        return sys.modules["torch"].utils.dlpack.to_dlpack(self.empty([size], "uint8"))

    @staticmethod
    def on_host(array: Any) -> Any:
        if array.requires_grad and sys.modules["torch"].is_grad_enabled():
            raise ValueError(
                "grayhound: joining a tensor with values of another kind would lose its gradient; "
                "make them all tensors of floats, or pass tensor.detach()"
            )
        is_bfloat = array.dtype == sys.modules["torch"].bfloat16
        return (array.float() if is_bfloat else array).numpy(force=True)

    @staticmethod
    def storable(result: Any) -> Any:
        # PyTorch pickles a tensor of uint64, but cannot load it again.
        return Torch.on_host(result) if result.dtype == sys.modules["torch"].uint64 else result


class CuPy(DeviceLibrary):
    # A graph goes on writing to its scratch memory, and CuPy's pool would hand that out again.
    _captured: ClassVar[list[object]] = []

    def view_of(self, array: Any) -> View:
        # -1 asks for no ordering, since we queue on the array's current stream ourselves.
        return View(array.__dlpack__(stream=-1))

    def view_of_out(self, out: Any) -> View:
        return self.view_of(out)

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        # Leaving CuPy's `with device` would create a context on the thread's earlier device.
        return call_on_gpu(self.array.device.id, lambda: sys.modules["cupy"].empty(shape, dtype))

    def from_list(self, values: list[float], shape: Sequence[int], dtype: str) -> Any:
        flat = call_on_gpu(self.array.device.id, lambda: sys.modules["cupy"].array(values, dtype))
        return flat.reshape(shape)

    def _current_stream(self) -> Any:
        return sys.modules["cupy"].cuda.get_current_stream(self.array.device.id)

    def stream(self) -> int:
        return int(self._current_stream().ptr)

    def scratch(self, size: int) -> object:
        memory = self.empty([size], "uint8")
        if self._current_stream().is_capturing():
            self._captured.append(memory)
        return memory.__dlpack__(stream=-1)

    @staticmethod
    def on_host(array: Any) -> Any:
        return array.get()


class Jax(DeviceLibrary):
    """On the CPU, this class starts no computation of JAX's.

    Inside jax.pure_callback(), one would wait for the very thread that runs the callback.
    """

    waits = True

    def view_of(self, array: Any) -> View:
        if isinstance(array, sys.modules["numpy"].ndarray):
            return View(memoryview(array))
        if len(array.devices()) > 1:
            raise ValueError("grayhound: the array spans several devices; pass each of its shards")
        _jax_callbacks.refuse_deadlock(array)
        return View(array.block_until_ready().__dlpack__())

    def view_of_out(self, out: Any) -> View:
        raise TypeError("grayhound: JAX arrays cannot be changed; leave out `out`")

    @contextlib.contextmanager
    def _making_arrays(self) -> Iterator[Any]:
        """Makes JAX give real arrays of up to 64 bits on the input's device, even in a trace."""
        jax = sys.modules["jax"]
        (device,) = self.array.devices()
        with jax.enable_x64(True), jax.default_device(device), jax.ensure_compile_time_eval():
            yield device

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        if self.view.gpu is None:
            return sys.modules["numpy"].empty(shape, dtype)
        jax = sys.modules["jax"]
        # We write to this array, so it must be a copy that shares its memory with no constant.
        with self._making_arrays():
            return jax.numpy.copy(jax.numpy.zeros(shape, dtype))

    def finished(self, result: Any) -> Any:
        if self.view.gpu is None:
            _jax_callbacks.refuse_wrap(result)
        # JAX moves an array that is not committed to its default device at the next operation.
        with self._making_arrays() as device:
            return sys.modules["jax"].device_put(result, device if self.array.committed else None)

    def from_list(self, values: list[float], shape: Sequence[int], dtype: str) -> Any:
        return self.finished(sys.modules["numpy"].array(values, dtype).reshape(shape))

    def scratch(self, size: int) -> object:
        return self.empty([size], "uint8").block_until_ready().__dlpack__()

    @staticmethod
    def on_host(array: Any) -> Any:
        host = sys.modules["numpy"].asarray(array)
        return host.astype("float32") if host.dtype.name == "bfloat16" else host

    @staticmethod
    def storable(result: Any) -> Any:
        # Without its 64-bit mode, JAX would cut the array to 32 bits when it is loaded.
        return Jax.on_host(result)


_KINDS = (
    ("numpy", "ndarray", NumPy),
    ("torch", "Tensor", Torch),
    ("cupy", "ndarray", CuPy),
    ("jax", "Array", Jax),
    ("numpy", "generic", NumPy),
)


def kind_of(array: object) -> type[Library]:
    for module, name, kind in _KINDS:
        if isinstance(array, getattr(sys.modules.get(module), name, ())):
            return kind
    return Library
