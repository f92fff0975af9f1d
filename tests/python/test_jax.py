"""jax.jit, jax.vmap, callbacks and JAX's devices. JAX's 64-bit mode is off, as it is by default."""

import subprocess
import sys

import numpy as np
import pytest

import grayhound
from libraries import load, need, on_cpu
from oracles import assert_bits, bt601, byte_counts, noise, sums

IMAGES = noise((4, 3, 50, 60), "u1")


@pytest.fixture
def jax():
    return need("jax")


@pytest.fixture
def put():
    return load("jax").put


def work(x):
    """These calls need no scratch memory, a table, partial sums and a gathered copy."""
    return [
        grayhound.gray(x, channel_axis=-3),
        grayhound.histogram(x, 16, axis=(-2, -1)),
        grayhound.sum(x.astype("f4") * 2.0**40, (-3, -2, -1)),
        grayhound.histogram(x, axis=-2),
    ]


def assert_results_of(x, results):
    gray, counts, totals, columns = results
    assert_bits(gray, bt601(np.moveaxis(x, 1, -1)))
    assert_bits(counts, byte_counts(x // 16, (2, 3))[..., :16])
    assert_bits(totals, sums(x, (1, 2, 3)) * 2.0**40)
    assert_bits(columns, byte_counts(x, 2))


def test_jit_and_vmap(jax, put):
    compiled = jax.jit(work)
    for x in (IMAGES, IMAGES[::-1]):
        array = put(x)
        results = compiled(array)
        assert all(result.devices() == array.devices() for result in results)
        assert_results_of(x, results)
    assert_results_of(IMAGES, jax.vmap(work)(put(IMAGES)))
    assert_results_of(IMAGES, jax.jit(jax.vmap(work, 2))(put(np.moveaxis(IMAGES, 0, 2))))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "bfloat16"])
@pytest.mark.parametrize("shape", [(), (0, 3), (3000,)])
def test_jit_of_other_types_and_shapes(jax, put, dtype, shape):
    x = put(np.ones(shape, "u1")).astype(dtype)
    assert_bits(jax.jit(grayhound.sum)(x), grayhound.sum(x))


def test_totals_under_jit_never_wrap(jax, put):
    assert_bits(jax.jit(grayhound.sum)(put(np.full(9, 2**30, "i4"))), np.int64(9 * 2**30))
    with jax.enable_x64(True), pytest.raises(Exception, match="does not fit in int64"):
        jax.jit(grayhound.sum)(put(np.full(9, 2**62))).block_until_ready()


def test_a_constant_inside_jit(jax, put):
    constant = put(np.arange(5, dtype="f4"))
    assert jax.jit(lambda x: x + grayhound.sum(constant).astype("f4"))(1.0) == 11


def test_what_jax_cannot_trace_is_refused(jax, put):
    x = put(np.ones((5, 3), "f4"))
    for call in (grayhound.stats, grayhound.exact_sum, lambda x: grayhound.gray(x, out=x[:, 0])):
        with pytest.raises(TypeError, match="cannot trace"):
            jax.jit(call)(x)
    with pytest.raises(ValueError, match="JVP"):
        jax.grad(grayhound.sum)(x)


@on_cpu
def test_results_stay_on_their_device(jax):
    second = jax.devices("cpu")[1]
    x = jax.device_put(IMAGES, second)
    for result in (*work(x), *jax.jit(work)(x), grayhound.stats(x, axis=0).max):
        assert (-result).devices() == {second}
    # An array that is bound to no device gives results that may join those of any.
    assert (grayhound.gray(jax.numpy.ones(3)) + x).devices() == {second}


@on_cpu
def test_jit_of_a_sharded_array(jax):
    mesh = jax.sharding.Mesh(jax.devices("cpu")[:2], "rows")
    x = jax.device_put(IMAGES, jax.NamedSharding(mesh, jax.P(None, None, "rows")))
    assert_results_of(IMAGES, jax.jit(work)(x))


@on_cpu
def test_callbacks_neither_hang_nor_wrap(jax):
    """With one core and one device, JAX has no thread to spare while a callback runs."""
    script = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
os.environ["JAX_NUM_CPU_DEVICES"] = "1"
import jax, grayhound._jax_callbacks
grayhound._jax_callbacks.MOST_WAIT_SECONDS = 0.2
def totals(function, side, value, count):
    x = jax.numpy.ones((side, side))
    try:
        results = [function((x @ x / side).astype("int32") * value) for _ in range(count)]
        return {int(result) for result in results}
    except Exception as error:
        return str(error).rpartition("grayhound: ")[2].splitlines()[0]
called = jax.jit(lambda x: jax.pure_callback(grayhound.sum, jax.ShapeDtypeStruct((), "int32"), x))
print(totals(called, 10, 1, 50))
print(totals(called, 10, 2**30, 1))
print(totals(called, 1000, 1, 2))
print(totals(jax.jit(grayhound.sum), 400, 2**30, 50))
"""
    line = [sys.executable, "-c", script]
    done = subprocess.run(line, capture_output=True, text=True, check=True, timeout=60)
    small, wrapped, large, direct = done.stdout.splitlines()
    assert small == "{100}" and "does not fit in the int32" in wrapped
    assert large == "{1000000}" or "no free thread" in large
    assert direct == str({160_000 * 2**30})


def test_an_old_jax_is_named(jax, put, monkeypatch):
    x = put(IMAGES)
    monkeypatch.setattr(jax, "__version__", "0.7.2")
    with pytest.raises(ImportError, match=r"JAX must be 0\.8 or later, not 0\.7\.2"):
        grayhound.sum(x)
