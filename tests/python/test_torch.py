"""Gradients, compiling, tracing and transforms, and PyTorch's own types."""

import subprocess
import sys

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
    def model(x):
        gray = grayhound.gray(x * 0.5, channel_axis=1)
        return grayhound.histogram(gray.detach(), 8, (0, 0.5), (1, 2)), grayhound.sum(gray) + 1

    x = torch.rand(2, 3, 8, 9, device=TORCH_DEVICE, requires_grad=True)
    counts, total = torch.compile(model, fullgraph=True, backend="aot_eager")(x)
    assert torch.equal(counts, model(x)[0]) and torch.equal(total, model(x)[1])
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


def work(x):
    gray = grayhound.gray(x, channel_axis=0)
    return gray, grayhound.histogram(gray, 8, (0, 1), -1), grayhound.sum(x, (0, 2))


def make_fx(function, x, **options):
    from torch.fx.experimental.proxy_tensor import make_fx

    return make_fx(lambda x: function(x), **options)(x)


def export(torch, function, x):
    module = type("Module", (torch.nn.Module,), {"forward": lambda self, x: function(x)})()
    return torch.export.export(module, (x,), strict=False).module()


# Each takes a function and an example of its argument, and gives a function that must equal it.
TRACERS = {
    "make_fx": lambda torch, f, x: make_fx(f, x),
    "make_fx-symbolic": lambda torch, f, x: make_fx(f, x, tracing_mode="symbolic"),
    "make_fx-pre_dispatch": lambda torch, f, x: make_fx(f, x, pre_dispatch=True),
    "export": export,
    "jit.trace": lambda torch, f, x: torch.jit.trace(f, x, check_trace=False),
    "functionalize": lambda torch, f, x: torch.func.functionalize(f),
    "vmap": lambda torch, f, x: (
        lambda y: [both[1] for both in torch.vmap(f, 2)(torch.stack([x, y], 2))]
    ),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("tracer", TRACERS)
def test_a_traced_function_follows_its_input(torch, tracer):
    if tracer == "jit.trace" and not hasattr(torch.jit, "trace"):
        pytest.skip("this PyTorch no longer has torch.jit.trace")
    example, x = torch.rand(2, 3, 5, 6, device=TORCH_DEVICE)
    for found, expected in zip(TRACERS[tracer](torch, work, example)(x), work(x), strict=True):
        assert_bits(found.cpu(), expected.cpu())
    for call in (
        lambda x: x * grayhound.stats(x).mean,
        lambda x: x * float(grayhound.exact_sum(x)),
        lambda x: grayhound.gray(x, channel_axis=0, out=x.new_empty(5, 6)),
    ):
        with pytest.raises(ValueError, match="cannot trace or transform"):
            TRACERS[tracer](torch, call, example)(x)


def test_fake_tensors_give_shapes_and_types(torch):
    x = torch.rand(3, 5, 6, device=TORCH_DEVICE)
    expected = [(result.shape, result.dtype) for result in work(x)]
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True) as mode:
        fake = mode.from_tensor(x)
        assert [(result.shape, result.dtype) for result in work(x)] == expected
    assert [(result.shape, result.dtype) for result in work(fake)] == expected


def test_a_users_mode_sees_the_operators(torch):
    seen = []

    class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), options=None):
            seen.append(operator.name())
            return operator(*arguments, **(options or {}))

    x = torch.ones(3, 5, 6, device=TORCH_DEVICE)
    with Recorder():
        totals = work(x)[2]
        assert seen == ["grayhound::gray", "grayhound::histogram", "grayhound::sum"]
        assert grayhound.stats(x).sum == 90
    assert totals.tolist() == [18] * 5
    with torch.device("meta"), torch.inference_mode():
        assert grayhound.sum(x).item() == 90


def test_stats_run_between_compiled_graphs(torch):
    centre = torch.compile(lambda x: x - grayhound.stats(x).mean, backend="eager")
    for values in ([1.0, 3.0], [6.0, 8.0]):
        assert centre(torch.tensor(values, device=TORCH_DEVICE)).tolist() == [-1, 1]


def forward_gradient(torch, function, x, tangent):
    dual = torch.autograd.forward_ad
    with dual.dual_level():
        return dual.unpack_dual(function(dual.make_dual(x, tangent))).tangent


DERIVATIVES = {
    "forward_ad": lambda torch, f, x: forward_gradient(torch, f, x, x.cos()),
    "jvp": lambda torch, f, x: torch.func.jvp(f, (x,), (x.cos(),))[1],
    "jacrev": lambda torch, f, x: torch.func.jacrev(f)(x),
    "jacfwd": lambda torch, f, x: torch.func.jacfwd(f)(x),
    "hessian": lambda torch, f, x: torch.func.hessian(f)(x),
    "second": lambda torch, f, x: torch.func.jacrev(torch.func.jacrev(f))(x),
    "second-forward": lambda torch, f, x: torch.func.jacfwd(torch.func.jacfwd(f))(x),
    "of-vmap": lambda torch, f, x: torch.func.jvp(torch.vmap(f), (x[None],), (x[None],))[1],
    "of-graph": lambda torch, f, x: forward_gradient(torch, make_fx(f, x), x, x.cos()),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("derivative", DERIVATIVES)
def test_derivatives_equal_those_of_plain_pytorch(torch, derivative):
    x = torch.rand(2, 3, 4, device=TORCH_DEVICE)
    weights = torch.tensor([0.2989, 0.587, 0.114, 0], device=TORCH_DEVICE)
    found, expected = (
        DERIVATIVES[derivative](torch, function, x)
        for function in (
            lambda x: grayhound.sum(grayhound.gray(x.sin()) ** 2, 1) ** 2,
            lambda x: ((x.sin() * weights).sum(-1) ** 2).double().sum(1) ** 2,
        )
    )
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-6)


def test_no_tangent_is_dropped_silently(torch):
    x = torch.rand(5, 3, device=TORCH_DEVICE)
    for call in (
        lambda x: grayhound.gray(x, "linear"),
        lambda x: grayhound.gray(x, out=torch.empty(5, device=TORCH_DEVICE)),
    ):
        with pytest.raises(ValueError, match="detach"):
            forward_gradient(torch, call, x, x)
    # A measure is a constant, as it is after detach().
    for measure in (lambda x: grayhound.histogram(x).sum(), lambda x: grayhound.stats(x).count):
        assert torch.equal(forward_gradient(torch, lambda x, f=measure: x * f(x), x, x), x * 15)


@pytest.mark.parametrize(
    "call", ["grayhound.sum(x)", "grayhound.stats(x)", "import grayhound.torch"]
)
def test_an_old_pytorch_is_named(call):
    script = f"""
import sys, types, grayhound
torch = sys.modules["torch"] = types.ModuleType("torch")
torch.__version__, torch.Tensor = "1.13.1+cpu", type("Tensor", (), {{}})
x = torch.Tensor()
{call}
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ImportError: grayhound: PyTorch must be 2.4 or later, not 1.13.1+cpu" in done.stderr
