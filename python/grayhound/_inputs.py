"""Turns what a caller holds into an array that the kernels or _masks.py can take.

Arrays stay as they are, and on their device. Everything else becomes a NumPy array with the same
values, and with a mask if some are missing. numpy.asarray() alone would round large integers, drop
masks and give a palette's indices.
"""

import itertools
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from grayhound import _arguments, _calls, _masks, _numbers, _pillow, _tracing
from grayhound._libraries import (
    CuPy,
    Jax,
    Library,
    NumPy,
    Torch,
    import_numpy,
    is_instance,
    kind_of,
)

# NumPy 1 allows no more. The limit also ends the search in a list that holds itself.
_MOST_AXES = 32


def array_of(x: Any) -> Any:
    kind = kind_of(x)
    if kind is Library:
        return _converted(x)
    if kind is NumPy and x.dtype.kind == "O":
        return _from_objects(x)
    return x


def routed(x: Any) -> tuple[Any, Any]:
    """Gives the module whose histogram() and sum() take `x`, and `x` in the form that they want."""
    kind = kind_of(x)
    if kind is Library or (kind is NumPy and x.dtype.kind == "O"):
        x = array_of(x)
        kind = kind_of(x)
    if kind is Torch or kind is Jax:
        return _tracing.operators_for(x) or _calls, x
    masked = _masks.masked(x)
    return (_masks, masked) if masked else (_calls, x)


def image_of(image: Any, channel_axis: int, order: str) -> Any:
    """Does for gray() what array_of() does for the measures."""
    kind = kind_of(image)
    if kind is not Library and (kind is not NumPy or image.dtype.kind != "O"):
        return image
    if _is_pil(image):
        return _pillow.picture_of(image, channel_axis, order)
    if not isinstance(image, (list, tuple)):
        return array_of(image)
    array = _from_nested(image, lambda items: _batch_of(items, channel_axis, order))
    # Python's integers have no type, and colours that are written with them are bytes.
    if (
        kind_of(array) is NumPy
        and array.dtype == "int64"
        and _arguments.has_colours(array.shape, channel_axis)
        and not ((array < 0) | (array > 255)).any()
    ):
        return array.astype("uint8")
    return array


def _is_pil(x: Any) -> bool:
    return is_instance(x, "PIL.Image", "Image")


def _is_arrow(x: Any) -> bool:
    return is_instance(x, "pyarrow", "Array") or is_instance(x, "pyarrow", "ChunkedArray")


def _batch_of(items: list[Any], channel_axis: int, order: str) -> list[Any]:
    if any(map(_is_pil, items)):
        if not all(map(_is_pil, items)):
            raise TypeError("grayhound: a batch mixes PIL images with other items; pass them apart")
        return _pillow.pictures_of(items, channel_axis, order)
    return _each_array(items)


def _each_array(items: list[Any]) -> list[Any]:
    return [array_of(item) for item in items]


def _converted(x: Any) -> Any:
    if _is_pil(x):
        return _pillow.samples_of(x)
    if is_instance(x, "pandas", "DataFrame"):
        return _from_table(x)
    if is_instance(x, "pandas", "Series") or is_instance(x, "pandas", "Index"):
        return x.to_numpy() if _is_plain(x.dtype) else _from_pandas(x.array)
    if is_instance(x, "pandas.api.extensions", "ExtensionArray"):
        return _from_pandas(x)
    if is_instance(x, "pyarrow", "Table") or is_instance(x, "pyarrow", "RecordBatch"):
        return _from_columns(zip(x.column_names, x.columns, strict=True), "drop it")
    if is_instance(x, "polars", "DataFrame"):
        return _from_columns(x.to_dict().items(), "drop it")
    if _is_arrow(x):
        return _without_nulls(x.drop_null(), x.is_null()) if x.null_count else _through_numpy(x)
    if is_instance(x, "polars", "Series"):
        return _from_polars(x)
    if is_instance(x, "xarray", "DataArray") or is_instance(x, "xarray", "Variable"):
        return array_of(x.data)
    # The second class is that of a variable that spans several files.
    if is_instance(x, "netCDF4", "Variable") or is_instance(x, "netCDF4._netCDF4", "_Variable"):
        return array_of(x[...])
    if is_instance(x, "dask.array", "Array"):
        return array_of(x.compute())
    if hasattr(x, "__dlpack__") or _is_buffer(x) or is_instance(x, "astropy.nddata", "NDData"):
        return x
    if isinstance(x, Sequence) and not isinstance(x, str):
        return _from_nested(x, _each_array)
    return array_of(import_numpy().asanyarray(x))


def _is_buffer(x: Any) -> bool:
    try:
        memoryview(x)
    except TypeError:
        return False
    except (BufferError, ValueError):
        # It has a buffer that it cannot give now, which Library reports.
        pass
    return True


def _with_mask(data: Any, mask: Any) -> Any:
    return sys.modules["numpy"].ma.MaskedArray(data, mask) if mask.any() else data


def _from_present(present: Any, missing: Any) -> Any:
    """Spreads the rows of `present` over the places that are not missing."""
    numpy = sys.modules["numpy"]
    data = numpy.zeros(missing.shape + present.shape[1:], present.dtype)
    data[~missing] = present
    mask = numpy.ones(data.shape, bool)
    mask[~missing] = numpy.ma.getmask(present)
    return _with_mask(data, mask)


def _through_numpy(x: Any) -> Any:
    return array_of(import_numpy().asarray(x))


def _without_nulls(present: Any, is_null: Any) -> Any:
    """Arrow and Polars would turn a null into NaN, and the integers beside it into floats."""
    return _from_present(_through_numpy(present), import_numpy().asarray(is_null))


def _from_polars(series: Any) -> Any:
    polars = sys.modules["polars"]
    if series.dtype == polars.Struct:
        return array_of(series.struct.unnest())
    if series.dtype == polars.Array:
        # The arrays that are not null may still hold nulls.
        present = series.drop_nulls()
        rows = _from_polars(present.reshape((-1,))).reshape(len(present), *series.dtype.shape)
        return _from_present(rows, _through_numpy(series.is_null())) if series.has_nulls() else rows
    if series.has_nulls():
        return _without_nulls(series.drop_nulls(), series.is_null())
    return _through_numpy(series)


def _from_objects(x: Any) -> Any:
    """pandas keeps numbers as objects once its NA is among them."""
    numpy = sys.modules["numpy"]
    objects = numpy.asarray(x)
    missing = numpy.ma.getmaskarray(x)
    if pandas := sys.modules.get("pandas"):
        is_na = numpy.array([value is pandas.NA for value in objects.flat], bool)
        missing = missing | is_na.reshape(objects.shape)
    if missing.all():
        # Booleans give way to any other type, if this is joined with further values.
        return _with_mask(numpy.zeros(objects.shape, bool), missing)
    return _from_present(_numbers.array_of(objects[~missing].tolist()), missing)


def _from_pandas(values: Any) -> Any:
    """Takes a nullable, categorical, sparse or Arrow array."""
    numpy = sys.modules["numpy"]
    if is_instance(values, "pandas.arrays", "SparseArray"):
        return array_of(values.to_dense())
    missing = numpy.asarray(values.isna())
    present = numpy.asarray(values[~missing], getattr(values.dtype, "numpy_dtype", None))
    return _from_present(array_of(present), missing)


def _is_plain(dtype: Any) -> bool:
    """Tells NumPy's types of numbers from those that may hold pandas's NA."""
    return isinstance(dtype, sys.modules["numpy"].dtype) and dtype.kind in "biuf"


def _from_table(table: Any) -> Any:
    types = set(table.dtypes)
    if len(types) <= 1 and all(map(_is_plain, types)):
        return table.to_numpy()
    return _from_columns(table.items(), "pass table.select_dtypes('number')")


def _from_columns(named: Iterable[tuple[Any, Any]], remedy: str) -> Any:
    columns = []
    for name, column in named:
        try:
            columns.append(_numbers.checked(import_numpy().asanyarray(array_of(column))))
        except TypeError as error:
            raise TypeError(
                f"grayhound: the column {name!r} does not hold numbers; {remedy}"
            ) from error
        if columns[-1].ndim != 1:
            raise TypeError(f"grayhound: the column {name!r} holds arrays; pass it alone")
    return _stacked_on_host(columns).T if columns else import_numpy().zeros((0, 0))


def _ragged() -> ValueError:
    return ValueError(
        "grayhound: the items of the sequence have different shapes; join them into one flat "
        "array, or make a call for each"
    )


def _from_nested(sequence: Sequence[Any], arrays_of: Callable[[list[Any]], list[Any]]) -> Any:
    """Opens a level of lists at a time. `arrays_of` converts inner items that are no numbers."""
    shape, items = [len(sequence)], list(sequence)
    while (types := set(map(type, items))) and all(issubclass(t, list | tuple) for t in types):
        sizes = set(map(len, items))
        if len(sizes) > 1:
            raise _ragged()
        if len(shape) == _MOST_AXES:
            raise ValueError(f"grayhound: the sequence is nested more than {_MOST_AXES} deep")
        shape.append(sizes.pop())
        items = list(itertools.chain.from_iterable(items))
    if any(issubclass(t, str | bytes) for t in types):
        raise _numbers.not_numbers("text")
    if all(map(_numbers.is_number, types)):
        return _numbers.array_of(items).reshape(shape)
    return _stacked(arrays_of(items), shape)


def _stacked(arrays: list[Any], outer: list[int]) -> Any:
    """Arrays that their own library can join without rounding keep their device and gradients."""
    kinds = set(map(kind_of, arrays))
    if kinds in ({Torch}, {CuPy}, {Jax}):
        if len({tuple(array.shape) for array in arrays}) > 1:
            raise _ragged()
        shape = (*outer, *arrays[0].shape)
        has_one_type = len({array.dtype for array in arrays}) == 1
        if kinds == {Torch} and (has_one_type or all(each.is_floating_point() for each in arrays)):
            together = [array.to(arrays[0].device) for array in arrays]
            return sys.modules["torch"].stack(together).reshape(shape)
        if kinds == {CuPy} and has_one_type:
            return sys.modules["cupy"].stack(arrays).reshape(shape)
        if kinds == {Jax} and has_one_type:
            with sys.modules["jax"].enable_x64(True):
                return sys.modules["jax"].numpy.stack(arrays).reshape(shape)
    stack = _stacked_on_host(arrays)
    return stack.reshape((*outer, *stack.shape[1:]))


def _stacked_on_host(arrays: list[Any]) -> Any:
    numpy = import_numpy()
    sources = [_masks.masked(array) for array in arrays]
    parts = [
        # What lies under a mask must not decide whether a type holds the values.
        numpy.where(source.mask, numpy.zeros((), source.data.dtype), source.data)
        if source
        else _numbers.checked(kind_of(array).on_host(array))
        for array, source in zip(arrays, sources, strict=True)
    ]
    if len({part.shape for part in parts}) > 1:
        raise _ragged()
    data = _numbers.stacked(parts)
    if not any(sources):
        return data
    nothing = numpy.zeros(parts[0].shape, bool)
    return _with_mask(data, numpy.stack([source.mask if source else nothing for source in sources]))
