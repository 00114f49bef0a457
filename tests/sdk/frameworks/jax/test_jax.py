import functools
import gc
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from shared_cases import SharedCases, convert, leaves
from support import (
    CPU,
    PROBES,
    QUIRKS,
    RMS_NORM,
    TAPS,
    address_of,
    assert_close,
    gelu,
    rms_norm,
    sample,
    text_of,
)

import opdock

load = functools.cache(functools.partial(opdock.jax.load, skip_refused=True))


class TestJit(SharedCases):
    error = (opdock.InvalidArgumentError, jax.errors.JaxRuntimeError)

    def call(self, plugin, op, *inputs, **attrs):
        function = functools.partial(getattr(load(plugin), op), **attrs)
        return leaves(jax.jit(function)(*convert(jnp.asarray, inputs)))


def test_it_is_an_ffi_target_and_also_runs_outside_jit():
    op, x, gamma = load(RMS_NORM).RmsNorm, sample(3, 8), sample(8)
    assert "custom_call @opdock_RmsNorm" in jax.jit(op).lower(x, gamma).as_text()
    assert_close(op(x, gamma=gamma, epsilon=0.5), rms_norm(x, gamma, 0.5))


def test_vmap():
    x, gamma = sample(3, 2, 8), sample(8)
    assert_close(jax.vmap(load(RMS_NORM).RmsNorm, (0, None))(x, gamma), rms_norm(x, gamma))


def test_sizes_that_pass_through_stay_symbolic_in_an_export():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 8"), np.float32)
    exported = jax.export.export(
        jax.jit(lambda x: load(RMS_NORM).RmsNorm(x, sample(8))),
        disabled_checks=[jax.export.DisabledSafetyCheck.custom_call("opdock_RmsNorm")],
    )(spec)
    assert_close(exported.call(sample(5, 8)), rms_norm(sample(5, 8), sample(8)))


def test_a_constant_input_may_decide_a_shape():
    op, x = load(CPU).Sum, sample(3, 4)
    assert_close(jax.jit(lambda x: op(x, [1]))(x), x.sum(1))
    assert_close(op(x, 0), x.sum(0))
    with pytest.raises(opdock.UnimplementedError, match="JAX needs the shapes of Sum's outputs"):
        jax.jit(op)(x, np.array([1]))
    with pytest.raises(opdock.UnimplementedError, match="shapes of Positives's outputs"):
        load(PROBES).Positives(x)


def test_inputs_are_not_copied():
    x = jnp.asarray(sample(64))
    assert address_of(load(PROBES).Locate(x)) == x.unsafe_buffer_pointer()


def test_a_missing_gradient_is_an_error():
    with pytest.raises(ValueError, match="opdock_RmsNorm.*cannot be differentiated"):
        jax.grad(lambda x: load(RMS_NORM).RmsNorm(x, x).sum())(sample(4))


def test_a_gradient_can_be_attached():
    square = jax.custom_vjp(lambda x: load(CPU).Square(x))
    square.defvjp(lambda x: (square(x), x), lambda x, gradient: (2 * x * gradient,))
    assert_close(jax.jit(jax.grad(lambda x: square(x).sum()))(sample(4)), 2 * sample(4))


def kernels_alive():
    return int(load(QUIRKS).CountKernels(np.int32([0, 0]))[1])


def test_a_stateful_op_is_not_dropped():
    with pytest.raises(jax.errors.JaxRuntimeError, match="x must be one number"):
        jax.jit(lambda x: (load(PROBES).Delay(x), x)[1])(np.float32([1, 2])).block_until_ready()


def test_each_node_of_each_executable_has_its_own_state():
    op, one = load(QUIRKS).RunningSum, np.float32([1])
    before = kernels_alive()
    pair, other = jax.jit(lambda x: op(x) + 10 * op(x)), jax.jit(lambda x: op(x))
    assert [float(each(one)[0]) for each in (pair, pair, other, pair)] == [11, 22, 1, 33]
    assert kernels_alive() == before + 3
    del pair, other
    jax.clear_caches()
    gc.collect()
    assert kernels_alive() == before


def test_eager_calls_keep_one_state_whatever_is_compiled():
    op = functools.partial(load(QUIRKS).RunningSum, key=1)
    assert op(np.float32([1])).tolist() == [1]
    jax.clear_caches()
    assert op(np.float32([1, 1])).tolist() == [2, 3]
    assert jax.vmap(op)(np.float32([[1]])).tolist() == [[4]]


def test_a_guessed_size_is_checked_in_an_export():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32)
    exported = jax.export.export(
        jax.jit(lambda x: jnp.asarray(load(QUIRKS).Dip(x, at=7).shape[0])),
        disabled_checks=[jax.export.DisabledSafetyCheck.custom_call("opdock_Dip")],
    )(spec)
    assert exported.call(sample(6)) == 6
    with pytest.raises(Exception, match="not what XLA expects"):
        exported.call(sample(7)).block_until_ready()


def sharded(function, in_specs, out_specs, kind="Auto"):
    kinds = (getattr(jax.sharding.AxisType, kind),) * 2
    mesh = jax.make_mesh((2, 2), ("a", "b"), kinds)
    mapped = jax.shard_map(function, mesh=mesh, in_specs=in_specs, out_specs=out_specs)
    places = [jax.NamedSharding(mesh, spec) for spec in in_specs]
    return lambda *arrays: mapped(*map(jax.device_put, arrays, places))


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
@pytest.mark.parametrize("wrap", [jax.jit, lambda function: function], ids=["jit", "eager"])
def test_in_shard_map_an_output_varies_as_all_the_inputs_do(wrap, kind):
    add = load(CPU).AddV2

    def body(x, y, z):
        for left, right, axes in [(x, y, "ab"), (z, y, "b"), (x, x, "a"), (z, z, "")]:
            assert jax.typeof(add(left, right)).manual_axis_type.varying == set(axes)
        return jax.lax.fori_loop(0, 2, lambda _, total: add(total, z), add(x, y))

    x, y, z = sample(2, 1), sample(1, 2), sample(1, 1)
    function = sharded(body, (jax.P("a"), jax.P(None, "b"), jax.P()), jax.P("a", "b"), kind)
    assert_close(wrap(function)(x, y, z), x + y + z + z)


def test_gradients_in_shard_map():
    square = jax.custom_vjp(lambda x: load(CPU).Square(x))
    square.defvjp(lambda x: (square(x), x), lambda x, gradient: (2 * x * gradient,))

    def step(w, x):
        return jax.grad(lambda w: jax.lax.psum((w * square(x) + square(w * x)).sum(), "a"))(w)

    w, x = sample(1), sample(4)
    actual = jax.jit(sharded(step, (jax.P(), jax.P("a")), jax.P()))(w, x)
    assert_close(actual, (1 + 2 * w) * (x * x).sum())


def test_in_shard_map_each_device_has_its_own_state():
    split = jax.P(("a", "b"))
    function = jax.jit(sharded(load(QUIRKS).RunningSum, (split,), split))
    x = np.float32([1, 2, 3, 4])
    assert [function(x).tolist() for _ in range(2)] == [[1, 2, 3, 4], [2, 4, 6, 8]]


def test_lists_of_strings_and_empty_lists_cross():
    words = list("abcdefghijkl")
    assert text_of(load(PROBES).Join(words=words)) == "".join(f"<{word}>" for word in words)
    assert text_of(load(PROBES).Join(words=[])) == ""
    assert text_of(load(PROBES).Echo(sample(1), flags=[], kinds=[], extent=[])).endswith("int8 []")


def test_the_handler_checks_a_call_that_was_made_by_hand():
    load(RMS_NORM)
    x = sample(4)

    def call(shape, **attrs):
        result = jax.ShapeDtypeStruct(shape, x.dtype)
        jax.ffi.ffi_call("opdock_RmsNorm", result)(x, x, **attrs).block_until_ready()

    with pytest.raises(Exception, match=r"float32\[4\], which is not what XLA expects"):
        call((3,))
    with pytest.raises(Exception, match="attribute 'epsilon' has the wrong type"):
        call((4,), epsilon="small")


def test_what_cannot_cross_is_refused_at_load():
    with pytest.raises(opdock.UnimplementedError, match="Length: 'text' is a string tensor"):
        opdock.jax.load(PROBES)


def test_functions_can_be_pickled():
    op = load(TAPS).Taps
    assert pickle.loads(pickle.dumps(op)) is op


def test_arrays_cross_to_the_package_and_back(ctx):
    x = jnp.asarray(sample(4, 16), jnp.bfloat16)
    assert address_of(ctx.ops.Locate(x)) == x.unsafe_buffer_pointer()
    assert_close(jnp.from_dlpack(ctx.ops.Cast(x, DstT=jnp.float32)), np.asarray(x, np.float32))


def test_standard_ops_with_dotted_names():
    x = sample(1, 2, 3, 4)
    assert_close(jax.jit(jax.vmap(load(CPU).Gelu))(x), gelu(x))
    heads = x.swapaxes(1, 2)
    want = np.asarray(jax.nn.dot_product_attention(heads, heads, heads)).swapaxes(1, 2)
    assert_close(jax.jit(load(CPU).Attention)(x, x, x)[0], want)
