"""gray() passes one channel through."""

import numpy as np
import pytest

import grayhound
from libraries import TORCH_DEVICE, need, on_cpu
from oracles import TYPES, assert_bits, bt601, noise

# Each has a shape, its channel axis, and the index of the gray in it.
CASES = [
    ((5, 6, 1), -1, np.s_[..., 0]),
    ((5, 6, 2), -1, np.s_[..., 0]),
    ((2, 1, 3, 4), 1, np.s_[:, 0]),
    ((2, 5, 3), 0, np.s_[0]),
    ((3, 7), -1, np.s_[:]),
    ((5, 1), -1, np.s_[:]),
    ((2, 3), 0, np.s_[:]),
    ((2,), 0, np.s_[0, ...]),
    ((0, 5), -1, np.s_[:]),
]


def as_gray(x):
    with np.errstate(over="ignore"):
        return x.astype("f4") if x.dtype.kind == "f" else x


@pytest.mark.parametrize(("shape", "axis", "index"), CASES)
def test_shapes(library, shape, axis, index):
    x = noise(shape, "u1")
    array = library.put(x)
    for luma, order in (("bt601", "rgb"), ("linear", "bgr")):
        assert_bits(library.get(grayhound.gray(array, luma, axis, order), array), x[index])


@pytest.mark.parametrize("dtype", TYPES)
def test_types_and_strides(strided_library, dtype):
    x = noise((700, 900), dtype)
    if x.dtype.kind == "f":
        x[0, :3] = np.nan, -np.inf, -0.0
    array = strided_library.put(x)
    for view in (lambda a: a, lambda a: a.T, lambda a: a[::2, 5:], lambda a: a[:1, :1]):
        assert_bits(strided_library.fetch(grayhound.gray(view(array))), as_gray(view(x)))


def test_lists_of_colours_stay_so(library):
    x = noise((5, 3), "u1")
    assert_bits(library.fetch(grayhound.gray(library.put(x))), bt601(x))
    with pytest.raises(ValueError, match="channel_axis"):
        grayhound.gray(library.put(noise((3, 5, 6), "u1")))


@on_cpu
def test_copies_masks_and_buffers():
    x = noise((5, 6), "i2")
    assert not np.shares_memory(grayhound.gray(x), x)
    assert grayhound.gray(memoryview(x)).tolist() == x.tolist()
    assert_bits(grayhound.gray(x, out=np.empty_like(x)), x)
    masked = np.ma.masked_less(x, 0)
    assert grayhound.gray(masked).tolist() == masked.tolist()
    assert grayhound.gray(masked.reshape(5, 3, 2)).tolist() == masked[:, ::2].tolist()
    with pytest.raises(TypeError, match="not bool"):
        grayhound.gray(x > 0)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(("shape", "axis", "index"), CASES[:-1])
def test_pytorchs_transforms(shape, axis, index):
    torch = need("torch")
    batch = torch.rand(3, *shape, device=TORCH_DEVICE)

    def found(x):
        return grayhound.gray(x, channel_axis=axis)

    def expected(x):
        return x[index]

    for transform in (torch.func.jacrev, torch.func.jacfwd, lambda f: f):
        assert torch.equal(*(torch.vmap(transform(f))(batch) for f in (found, expected)))
    fake = torch._subclasses.FakeTensorMode().from_tensor(batch[0])
    assert found(fake).shape == batch[0][index].shape


@pytest.mark.parametrize(("shape", "axis", "index"), CASES[:-1])
def test_jaxs_transforms(shape, axis, index):
    jax = need("jax")
    batch = noise((3, *shape), "i4")
    found = jax.jit(jax.vmap(lambda x: grayhound.gray(x, channel_axis=axis)))(batch)
    assert_bits(found, np.stack([x[index] for x in batch]))
