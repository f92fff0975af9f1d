"""Whatever exports a buffer or a DLPack capsule gives the right result, or raises."""

import array
import ctypes
import mmap
import multiprocessing

import numpy as np
import pytest

import grayhound
from libraries import on_cpu
from oracles import bt601, noise

pytestmark = on_cpu
IMAGE = noise((4, 5, 3), "u1")


def test_plain_buffers():
    assert grayhound.histogram(b"abca").tolist()[97:100] == [2, 1, 1]
    assert grayhound.sum(array.array("d", [1e30, 1, -1e30])) == 1
    assert grayhound.gray(memoryview(IMAGE)).tolist() == bt601(IMAGE).tolist()
    assert (
        grayhound.stats(memoryview(IMAGE), axis=(0, 1)).max.tolist() == IMAGE.max((0, 1)).tolist()
    )
    unaligned = memoryview(b"\0" + array.array("f", range(5000)).tobytes())[1:].cast("f")
    assert grayhound.sum(unaligned) == sum(range(5000))
    assert grayhound.sum(memoryview(bytes(range(10)))[::-3]) == 9 + 6 + 3
    with mmap.mmap(-1, 5000) as mapping:
        mapping[-1] = 7
        assert grayhound.sum(mapping) == 7


@pytest.mark.parametrize("code", "bBhHiIlLqQfd")
def test_every_type_of_ctypes_and_array(code):
    values = [3, 100, 7 if code.isupper() else -7]
    shared = multiprocessing.RawArray(code, values)
    for same in (shared, array.array(code, values)):
        assert grayhound.sum(same) == sum(values)
        assert grayhound.stats(same).min == min(values)


def test_ctypes_of_any_shape():
    image, out = np.ctypeslib.as_ctypes(IMAGE), (ctypes.c_uint8 * 5 * 4)()
    assert grayhound.gray(image, out=out) is out
    assert [list(row) for row in out] == bt601(IMAGE).tolist()
    assert grayhound.sum(image, (0, 1)).tolist() == IMAGE.sum((0, 1)).tolist()
    assert grayhound.sum(ctypes.c_double(2.5)) == 2.5
    assert grayhound.sum((ctypes.c_int * 0)()) == 0
    assert grayhound.sum(ctypes.create_string_buffer(b"ab")) == 97 + 98
    assert grayhound.sum((ctypes.c_bool * 3).from_buffer_copy(b"\xff\0\2")) == 2


class Pair(ctypes.Structure):
    _fields_ = [("first", ctypes.c_int), ("second", ctypes.c_int)]


class Either(ctypes.Union):
    _fields_ = [("whole", ctypes.c_int), ("real", ctypes.c_float)]


@pytest.mark.parametrize(
    ("element", "saying"),
    [
        (Pair, "numbers"),
        (Either, "numbers"),
        (ctypes.c_void_p, "numbers"),
        (ctypes.POINTER(ctypes.c_int), "numbers"),
        (ctypes.py_object, "numbers"),
        (ctypes.c_wchar, "numbers"),
        (ctypes.c_longdouble, "numbers"),
        (ctypes.c_int.__ctype_be__, "byte order"),
    ],
)
def test_other_elements_are_refused(element, saying):
    with pytest.raises(TypeError, match=saying):
        grayhound.sum((element * 4)())


def test_a_released_buffer_is_refused():
    memory = memoryview(b"ab")
    memory.release()
    with pytest.raises(TypeError, match="buffer protocol"):
        grayhound.sum(memory)


def test_exporters_of_dlpack():
    class Current:
        def __dlpack__(self, **options):
            return IMAGE.__dlpack__(**options)

    class Old:
        def __dlpack__(self):
            return IMAGE.__dlpack__()

    class Broken:
        def __dlpack__(self, **options):
            return 5

    assert grayhound.sum(Current()) == grayhound.sum(Old()) == IMAGE.sum()
    with pytest.raises(TypeError, match="capsule"):
        grayhound.sum(Broken())
