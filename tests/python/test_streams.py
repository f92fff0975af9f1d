"""On a GPU the calls follow the caller's stream, wait for nothing, and can be captured."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import grayhound
from libraries import need, on_gpu
from oracles import assert_bits, noise

pytestmark = on_gpu
FIRST, SECOND = (noise((8, 64, 64, 3), "u1", seed) for seed in (1, 2))


def work(x, floats):
    """Calls with no scratch memory, with tables, with a gathered copy and with partial sums."""
    return [
        grayhound.gray(x),
        grayhound.gray(x, "linear"),
        grayhound.histogram(x),
        grayhound.histogram(floats, 3000, (1, 200), (1, 2, 3)),
        grayhound.sum(floats),
        grayhound.sum(x[:, ::2], (0, 1, 2)),
    ]


def assert_results_of(x, results):
    for result, expected in zip(results, work(x, x.astype("f4")), strict=True):
        assert_bits(result, expected)


def test_torch_side_stream():
    torch = need("torch")
    x, later = torch.from_numpy(FIRST).cuda(), torch.from_numpy(SECOND).cuda()
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        # The first use of a kernel loads it, which may wait.
        work(x, x.float())
        torch.cuda._sleep(10**9)
        x.copy_(later)
        results = work(x, x.float())
    assert not stream.query()
    stream.synchronize()
    assert_results_of(SECOND, [result.cpu() for result in results])


def test_torch_graph():
    torch = need("torch")
    x = torch.from_numpy(FIRST).cuda()
    large = torch.full((4,), 2**62, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = work(x, x.float())
        overflow = grayhound.sum(large)
        columns = grayhound.stats(x, axis=0)
        with pytest.raises(ValueError, match="CUDA graph"):
            grayhound.stats(x)
    for data in (SECOND, FIRST):
        grayhound.histogram(x.float(), 5, (0, 9))
        x.copy_(torch.from_numpy(data))
        graph.replay()
        assert_results_of(data, [result.cpu() for result in results])
        assert (columns.mean.cpu().numpy() == data.mean(0)).all()
    assert overflow.item() == -(2**63)


def test_cupy_side_stream_and_graph():
    cupy = need("cupy")
    x, floats = cupy.array(FIRST), cupy.array(FIRST, "f4")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        assert_results_of(FIRST, [result.get() for result in work(x, floats)])
        stream.begin_capture()
        results = work(x, floats)
        graph = stream.end_capture()
        x.set(SECOND)
        floats.set(SECOND.astype("f4"))
        bystanders = [cupy.array(np.full(size, 7, "u1")) for size in (592, 2048, 12_016)]
        graph.launch()
        assert_results_of(SECOND, [result.get() for result in results])
        assert all((other.get() == 7).all() for other in bystanders)


def test_torch_output_on_another_device():
    torch = need("torch")
    with pytest.raises(ValueError, match="same device"):
        grayhound.gray(torch.ones(2, 3, device="cuda"), out=torch.ones(2))


def test_a_thread_without_a_context_is_left_without_one():
    """Choosing GPU 0 again for such a thread would create a context there."""
    x = need("cupy").array(FIRST)
    driver = ctypes.CDLL("libcuda.so.1")

    def context():
        handle = ctypes.c_void_p()
        assert driver.cuCtxGetCurrent(ctypes.byref(handle)) == 0
        return handle.value

    def call():
        return context(), grayhound.sum(x), context()

    with ThreadPoolExecutor(1) as thread:
        before, total, after = thread.submit(call).result()
    assert (before, total.get(), after) == (None, FIRST.sum(), None)
