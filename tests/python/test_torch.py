"""Gradients, torch.compile, and PyTorch's own types."""

import numpy as np
import pytest

import grayhound
from libraries import TORCH_DEVICE, need
from oracles import assert_bits, sums


@pytest.fixture
def torch():
    module = need("torch")
    module.manual_seed(1)
    return module


def test_bfloat16(torch):
    x = torch.rand(40, 50, 3, device=TORCH_DEVICE).bfloat16()
    assert_bits(grayhound.sum(x).cpu(), sums(x.float().cpu().numpy()))
    assert torch.equal(grayhound.gray(x), grayhound.gray(x.float()))
    assert torch.equal(grayhound.histogram(x, 16), grayhound.histogram(x.float(), 16))


def test_gradients(torch):
    x = torch.rand(2, 4, 5, 6, device=TORCH_DEVICE, requires_grad=True)
    scale = torch.arange(2, device=TORCH_DEVICE) + 2.0
    (grayhound.sum(grayhound.gray(x, channel_axis=1, order="bgr"), (1, 2)) * scale).sum().backward()
    weights = torch.tensor([0.114, 0.587, 0.2989, 0], device=TORCH_DEVICE)
    expected = scale.view(2, 1, 1, 1) * weights.view(1, 4, 1, 1)
    torch.testing.assert_close(x.grad, expected.expand_as(x))


def test_nothing_is_detached_silently(torch):
    x = torch.rand(5, 3, device=TORCH_DEVICE, requires_grad=True)
    for call in (
        grayhound.histogram,
        grayhound.stats,
        grayhound.exact_sum,
        lambda x: grayhound.gray(x, "linear"),
        lambda x: grayhound.gray(x, out=x.new_empty(5)),
    ):
        with pytest.raises(ValueError, match="detach"):
            call(x)
        with torch.no_grad():
            call(x)


def test_tensors_without_plain_data(torch):
    with pytest.raises(ValueError, match="CPU or a CUDA GPU"):
        grayhound.sum(torch.ones(3, device="meta"))
    with pytest.raises(TypeError, match="dense"):
        grayhound.sum(torch.ones(3).to_sparse())
    assert grayhound.sum(torch.tensor([1 + 2j, 3j]).conj().imag) == -5


def test_compile_has_no_graph_break(torch):
    def work(x):
        gray = grayhound.gray(x * 0.5, channel_axis=1)
        return grayhound.histogram(gray.detach(), 8, (0, 0.5), (1, 2)), grayhound.sum(gray) + 1

    x = torch.rand(2, 3, 8, 9, device=TORCH_DEVICE, requires_grad=True)
    counts, total = torch.compile(work, fullgraph=True, backend="aot_eager")(x)
    assert torch.equal(counts, work(x)[0]) and torch.equal(total, work(x)[1])
    total.backward()
    np.testing.assert_allclose(x.grad[0, :, 0, 0].cpu(), [0.14945, 0.2935, 0.057], rtol=1e-6)


def test_the_operators_are_registered_rightly(torch):
    __import__("grayhound.torch")
    x = torch.rand(4, 5, 3, device=TORCH_DEVICE)
    for operator, arguments in (
        (torch.ops.grayhound.gray, (x.clone().requires_grad_(), "bt601", -1, "rgb")),
        (torch.ops.grayhound.histogram, (x, 10, [0.0, 1.0], [0, 1])),
        (torch.ops.grayhound.sum, (x.clone().requires_grad_(), [1])),
    ):
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}
