"""A histogram never leaves out a value for a range that the caller did not give."""

import numpy as np
import pytest

import grayhound
from libraries import TORCH_DEVICE, load, need, on_gpu
from oracles import assert_bits, noise

REMEDY = r"range=\(low, high\)"


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_floats_must_all_lie_from_0_to_1(library, dtype, axis):
    x = np.random.default_rng(1).random((300, 50)).astype(dtype)
    x[0, :4] = [0, -0.0, 1, np.nan]
    array = library.put(x)
    counts = library.get(grayhound.histogram(array, 8, axis=axis), array)
    assert_bits(counts.reshape(-1, 8).sum(0), np.histogram(x[~np.isnan(x)], 8, (0, 1))[0])
    for outside in (np.nextafter(x[0, 2], x[0, 2] + x[0, 2]), -1e-4, np.inf):
        x[-1, -1] = outside
        with pytest.raises(ValueError, match=REMEDY):
            grayhound.histogram(library.put(x), 8, axis=axis)


@pytest.mark.parametrize("dtype", ["u4", "i4", "u8", "i8"])
def test_wide_integers_need_a_range(library, dtype):
    with pytest.raises(ValueError, match="range='auto'"):
        grayhound.histogram(library.put(np.arange(9, dtype=dtype)))


@pytest.mark.parametrize(
    "x",
    [
        np.random.default_rng(2).normal(300, 20, (40, 500)),
        np.random.default_rng(3).normal(size=(40, 500)).astype("f4"),
        noise((40, 500), "u1") // 3 + 9,
        noise((40, 500), "i4"),
        noise((40, 500), "i8"),
        np.full((2, 3), 7, "i2"),
        np.full((2, 3), -2.5, "f4"),
        np.zeros((2, 0), "f4"),
    ],
)
def test_the_automatic_range_is_numpys(library, x):
    array = library.put(x)
    expected, edges = np.histogram(x.astype("f8"), 16)
    assert_bits(library.get(grayhound.histogram(array, 16, "auto"), array), expected)
    rows = [np.histogram(row.astype("f8"), edges)[0] for row in x]
    assert_bits(library.get(grayhound.histogram(array, 16, "auto", 1), array), np.array(rows))


@pytest.mark.parametrize(
    "x",
    [
        np.array([2**62 + 1, 2**62 + 3, 2**63 - 1]),
        np.array([-(2**63) + 1] * 3),
        np.array([1.7e308] * 3),
        np.array([-1.7e308, 0, 1.7e308]),
        np.array([1e30] * 3, "f4"),
        np.array([1, np.nan, 2, np.inf, 3], "f2"),
    ],
)
def test_the_automatic_range_holds_every_finite_value(library, x):
    assert library.fetch(grayhound.histogram(library.put(x), range="auto")).sum() == 3


def test_plain_buffers():
    assert grayhound.histogram(memoryview(np.array([0.25, 1.0])), 2).tolist() == [1, 1]
    assert grayhound.histogram(b"aac", 2, "auto").tolist() == [2, 1]


def test_pytorchs_operator():
    torch = need("torch")
    __import__("grayhound.torch")
    x = torch.arange(6.0, device=TORCH_DEVICE).reshape(2, 3)
    assert grayhound.torch.histogram(x, 2, "auto").tolist() == [3, 3]
    assert torch.vmap(lambda x: grayhound.histogram(x, 2))(x / 5).tolist() == [[3, 0], [0, 3]]
    for call in (
        grayhound.torch.histogram,
        torch.vmap(grayhound.histogram),
        lambda x: grayhound.torch.histogram(x.int()),
        lambda x: torch.ops.grayhound.histogram(x, 4, None, [0, 1]),
        torch.compile(grayhound.histogram, backend="eager"),
    ):
        with pytest.raises(ValueError, match=REMEDY):
            call(x)
    with pytest.raises(ValueError, match="cannot trace or transform"):
        torch.vmap(lambda x: grayhound.histogram(x, range="auto"))(x)
    for limits in (None, "auto"):
        torch.compiler.reset()
        compiled = torch.compile(grayhound.histogram, fullgraph=True, backend="eager")
        with pytest.raises(Exception, match=REMEDY):
            compiled(x / 5, 2, limits)
    assert compiled(x.byte(), 2).tolist() == [6, 0]


def test_jax_needs_a_range_to_trace():
    jax, put = need("jax"), load("jax").put
    x = put(np.array([0.25, 0.5, 0.75], "f4"))
    assert jax.jit(lambda x: grayhound.histogram(x, 2, (0, 1)))(x).tolist() == [1, 2]
    for call in (
        grayhound.histogram,
        lambda x: grayhound.histogram(x, range="auto"),
        lambda x: grayhound.histogram(x.astype("i4")),
    ):
        with pytest.raises(ValueError, match=REMEDY):
            jax.jit(call)(x)


def require_a_range(x):
    for limits in (None, "auto"):
        with pytest.raises(ValueError, match=f"CUDA graph.*{REMEDY}"):
            grayhound.histogram(x, 2, limits)
    return grayhound.histogram(x, 2, (0, 1))


@on_gpu
def test_a_graph_of_pytorchs_needs_a_range():
    torch = need("torch")
    x = torch.tensor([0.25, 0.5, 0.75], device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        counts = require_a_range(x)
    graph.replay()
    assert counts.tolist() == [1, 2]


@on_gpu
def test_a_graph_of_cupys_needs_a_range():
    cupy = need("cupy")
    x = cupy.array([0.25, 0.5, 0.75], "f4")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        grayhound.histogram(x, 2)
        stream.begin_capture()
        counts = require_a_range(x)
        graph = stream.end_capture()
        graph.launch()
        assert counts.get().tolist() == [1, 2]
