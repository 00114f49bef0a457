"""What a signature declares, in JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import ARGUMENTS, CPU, LLM, NARROW_DTYPES, address_of, assert_close, sample

import opdock

ops, llm = opdock.jax.load(ARGUMENTS), opdock.jax.load(LLM)


def test_updated_inputs_come_first_and_the_originals_stay():
    a = jnp.zeros(2, jnp.float32)
    first, second, _ = ops.Bump(a, a)
    assert (first.tolist(), second.tolist(), a.tolist()) == ([1, 1], [1, 1], [0, 0])
    append = jax.jit(ops.Append)
    cache = jnp.zeros((3, 2), jnp.float32)
    for position in (1, 2):
        cache = append(cache, jnp.full((1, 2), position, jnp.float32), position)
    assert cache[:, 0].tolist() == [0, 1, 2]


@pytest.mark.parametrize("position", [2**32 + 1, -(2**32) + 1])
def test_an_integer_that_does_not_fit_is_refused(position):
    cache, x = jnp.zeros((3, 2), jnp.float32), jnp.ones((1, 2), jnp.float32)
    with jax.enable_x64():
        for given in (position, jnp.asarray(position)):
            with pytest.raises(TypeError, match="does not fit int32"):
                ops.Append(cache, x, given)
        append = jax.jit(ops.Append)
        # JAX reports a callback's failure as either of these, whatever the callback raised.
        with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="does not fit int32"):
            append(cache, x, position).block_until_ready()
        assert append(cache, x, 1)[:, 0].tolist() == [0, 1, 0]
        mapped = jax.vmap(ops.Append, (None, None, 0))(cache, x, jnp.full(2, 2))
        assert mapped[:, :, 0].tolist() == [[0, 0, 1]] * 2


def test_a_donated_input_is_not_copied():
    a = jnp.zeros(1000, jnp.float32)
    address = a.unsafe_buffer_pointer()
    updated, _, place = jax.jit(ops.Bump, donate_argnums=0)(a, jnp.zeros(1, jnp.float32))
    assert address_of(place) == updated.unsafe_buffer_pointer() == address


def test_the_package_refuses_to_write_an_array():
    a = jnp.zeros(2, jnp.float32)
    ctx = opdock.Context(plugins=[ARGUMENTS])
    for given in (a, ctx.tensor(a)):
        with pytest.raises((TypeError, opdock.InvalidArgumentError), match="writes"):
            ctx.ops.Bump(given, np.zeros(1, np.float32))


def test_optional_inputs_and_gradients():
    x, bias = np.float32([1, 2]), np.float32([10, 20])
    assert ops.Affine(x, bias, 2).tolist() == [12, 24]
    assert ops.Affine(x, None, 2).tolist() == [2, 4]
    for given in (bias, None):
        assert jax.grad(lambda x, given=given: ops.Affine(x, given, 3).sum())(x).tolist() == [3, 3]
    with pytest.raises(opdock.UnimplementedError, match="no gradient for 'bias'"):
        jax.grad(lambda bias: ops.Affine(x, bias, 3).sum())(bias)


def test_a_gradient_op_may_have_a_gradient():
    square = jax.grad(lambda x: ops.Affine(x[None], None, 3)[0] ** 2)
    assert jax.grad(square)(np.float32(1)) == 18


def test_vmap_is_one_call():
    x, bias = sample(2, 5, 3), sample(5, 2)
    before = int(ops.Report(x)[0])
    y = jax.vmap(jax.vmap(lambda x: ops.Affine(x, bias[0], 2), 1), 1)(x)
    assert_close(y, x.transpose(1, 2, 0) * 2 + bias[0])
    assert ops.Report(x)[0] - before == 1
    assert_close(
        jax.vmap(lambda bias: ops.Affine(x[:, 0, 0], bias, 2))(bias), x[:, 0, 0] * 2 + bias
    )


def test_the_gradient_of_a_batch_is_jaxs():
    def stock(x, residual, weight):
        total = x + residual
        return total / jnp.sqrt((total * total).mean(-1, keepdims=True) + 0.5) * weight, total

    def gradients(function):
        def loss(*inputs):
            return jnp.sin(jax.vmap(function, (0, 0, None))(*inputs)[0]).sum()

        return jax.jit(jax.grad(loss, (0, 1, 2)))(sample(3, 4), sample(3, 4) ** 2, sample(4))

    ours = gradients(lambda *inputs: llm.AddRmsNorm(*inputs, epsilon=0.5))
    for got, want in zip(ours, gradients(stock), strict=True):
        assert_close(got, np.asarray(want))


def test_computed_sizes_are_symbolic():
    exported = jax.export.export(
        jax.jit(ops.Stutter),
        disabled_checks=[jax.export.DisabledSafetyCheck.custom_call("opdock_Stutter")],
    )(jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32))
    assert str(exported.out_avals[0].shape) == "(2*n,)"
    assert exported.call(np.float32([1, 2])).tolist() == [1, 1, 2, 2]


def test_a_label_chooses_the_kernel():
    assert opdock.jax.load(ARGUMENTS, label="negated").Stutter(np.float32([1])).tolist() == [-1, -1]


@pytest.mark.parametrize("name", NARROW_DTYPES)
def test_narrow_dtypes(name):
    cast, x = (
        opdock.jax.load(CPU, skip_refused=True).Cast,
        np.float32([[1, 2, 4], [4, 1, 2], [2, 2, 1]]),
    )
    assert cast(x, DstT=name).astype(np.float32).tolist() == x.tolist()
    assert cast(jnp.asarray(x).astype(name), DstT="float32").tolist() == x.tolist()
