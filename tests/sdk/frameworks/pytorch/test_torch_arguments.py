"""What a signature declares, in PyTorch, and the example `llm`."""

import pickle

import pytest
import torch
from support import ARGUMENTS, CPU, LLM, address_of
from torch._dynamo.testing import CompileCounterWithBackend
from torch.nn.functional import rms_norm, scaled_dot_product_attention

import opdock

ops, llm = opdock.torch.load(ARGUMENTS), opdock.torch.load(LLM)


def compiled_once(function, backend="aot_eager"):
    counter = CompileCounterWithBackend(backend)
    return torch.compile(function, backend=counter, dynamic=True, fullgraph=True), counter


def test_a_mutable_input_is_written_in_place():
    a, b = torch.zeros(3), torch.zeros(2, 2)
    assert address_of(ops.Bump(a, b.T[0])) == a.data_ptr()
    assert (a.tolist(), b.tolist(), a._version) == ([1, 1, 1], [[1, 0], [1, 0]], 1)
    with pytest.raises(RuntimeError, match="share memory"):
        ops.Bump(a, torch.zeros(1).expand(2))


def test_the_package_writes_a_tensor_too():
    a = torch.zeros(2)
    opdock.Context(plugins=[ARGUMENTS]).ops.Bump(a, torch.zeros(1))
    assert (a.tolist(), a._version) == ([1, 1], 1)


def test_a_number_for_a_scalar_does_not_compile_again():
    def append(cache, x, position):
        ops.Append(cache, x, position)

    function, counter = compiled_once(append)
    cache = torch.zeros(6, 3)
    for position in range(2, 6):
        function(cache, torch.full((1, 3), float(position)), position)
    assert (cache[:, 0].tolist(), counter.frame_count) == ([0, 0, 2, 3, 4, 5], 1)
    with pytest.raises(TypeError, match="must be an integer"):
        ops.Append(cache, cache[:1], 0.5)
    with pytest.raises(TypeError, match="does not fit"):
        ops.Append(cache, cache[:1], 2**32)


def test_a_float_for_a_scalar_does_not_compile_again():
    function, counter = compiled_once(lambda x, scale: ops.Affine(x, scale=scale))
    for scale in (0.5, 1.5, 2.5, 3.5):
        assert function(torch.ones(2, dtype=torch.float64), scale).tolist() == [scale, scale]
    assert counter.frame_count == 1


def test_inductor_writes_the_right_views_of_one_tensor():
    def bump(stacked):
        ops.Bump(stacked[1], stacked[3])
        ops.Bump(stacked[2], stacked[3])

    function, _ = compiled_once(bump, "inductor")
    for size in (5, 7):
        stacked = torch.zeros(4, size)
        function(stacked)
        assert stacked.sum(1).tolist() == [0, size, size, 2 * size]


def test_vmap_loops_where_it_must_and_keeps_ranks_apart():
    caches = torch.zeros(2, 2, 1)

    def append(cache, x):
        ops.Append(cache, x, 1)
        return x

    torch.vmap(append)(caches, torch.tensor([[[3.0]], [[4.0]]]))
    assert caches.flatten().tolist() == [0, 3, 0, 4]
    assert torch.vmap(lambda bias: ops.Affine(torch.ones(2), bias, 1))(torch.ones(0, 2)).shape == (
        0,
        2,
    )
    with pytest.raises(opdock.InvalidArgumentError, match="has rank 0"):
        torch.vmap(lambda x: ops.Affine(x, None, 1))(torch.ones(3))


def test_computed_sizes_are_symbolic():
    function, counter = compiled_once(lambda x: ops.Stutter(x)[1:] * 2)
    for size in (3, 8, 5_000_000):
        assert function(torch.ones(size)).shape == (2 * size - 1,)
    assert counter.frame_count == 1


@pytest.mark.parametrize("compiles", [False, True])
def test_no_gradient_passes_silently_through_a_write(compiles):
    def write(x):
        cache = torch.zeros(2, 2)
        ops.Append(cache, x, 0)
        return cache.sum() + x.sum()

    loss = (compiled_once(write)[0] if compiles else write)(torch.ones(1, 2, requires_grad=True))
    assert loss.item() == 4
    with pytest.raises(opdock.UnimplementedError, match="Append"):
        loss.backward()


def test_a_declared_gradient_is_used_and_a_missing_part_is_an_error():
    x, bias = torch.ones(2, requires_grad=True), torch.ones(2)
    for given in (bias, None):
        assert torch.autograd.grad(ops.Affine(x, given, 3).sum(), x)[0].tolist() == [3, 3]
    with pytest.raises(opdock.UnimplementedError, match="no gradient for 'bias'"):
        ops.Affine(x, bias.requires_grad_(), 3).sum().backward()


def test_vmap_is_one_call():
    x, bias, scale = torch.randn(2, 5, 3), torch.randn(5, 2), torch.tensor(2.0)
    before = ops.Report(x)[0]
    y = torch.vmap(torch.vmap(lambda x: ops.Affine(x, bias[0], scale), 1), 1)(x)
    assert ops.Report(x)[0] - before == 1
    torch.testing.assert_close(y, x.permute(1, 2, 0) * 2 + bias[0])
    y = torch.vmap(lambda bias: ops.Affine(x[:, 0, 0], bias, scale))(bias)
    torch.testing.assert_close(y, x[:, 0, 0] * 2 + bias)


def test_the_thread_count_is_pytorchs():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        assert ops.Report(torch.ones(1))[1] == 1
    finally:
        torch.set_num_threads(before)


def test_a_label_chooses_the_kernel():
    negated = opdock.torch.load(ARGUMENTS, label="negated").Stutter
    for function, sign in (
        (negated, -1),
        (pickle.loads(pickle.dumps(negated)), -1),
        (ops.Stutter, 1),
    ):
        assert function(torch.ones(1)).tolist() == [sign, sign]


def test_narrow_dtypes():
    cast, x = opdock.torch.load(CPU, skip_refused=True).Cast, torch.tensor([[0.5, -3.0, 1.1, 6.0]])
    for dtype in (torch.float8_e4m3fn, torch.float8_e5m2):
        assert cast(x, DstT=dtype).float().tolist() == x.to(dtype).float().tolist()
        assert cast(x.to(dtype), DstT=torch.float32).tolist() == x.to(dtype).float().tolist()
    pairs = torch.tensor([0x21, 0xF3], dtype=torch.uint8)
    assert ops.ReverseNibbles(pairs).tolist() == [0x3F, 0x12]
    assert ops.ReverseNibbles(pairs.repeat_interleave(2)[::2]).tolist() == [0x3F, 0x12]
    torch.library.opcheck(ops.ReverseNibbles, (pairs,))


@pytest.mark.skipif(torch.__version__ < "2.13", reason="its C API lacks the dtype")
def test_float4_is_pairs():
    cast, x = opdock.torch.load(CPU, skip_refused=True).Cast, torch.tensor([[0.5, -3.0, 1.0, 6.0]])
    pairs = cast(x, DstT=torch.float4_e2m1fn_x2)
    assert pairs.view(torch.uint8).tolist() == [[0xD1, 0x72]]
    assert cast(pairs, DstT=torch.float32).tolist() == x.tolist()
    ctx = opdock.Context()
    assert ctx.ops.Cast(pairs, DstT="float32").tolist() == x.tolist()
    assert torch.from_dlpack(ctx.ops.Cast(x, DstT="float4_e2m1fn")).view(torch.uint8).tolist() == [
        [0xD1, 0x72]
    ]


def llm_arguments(name, length, dtype):
    def floats(*shape):
        return torch.randn(shape, dtype=dtype, requires_grad=name in ("AddRmsNorm", "Attention"))

    if name == "CacheWrite":
        caches = floats(4, 16, 2, 8), floats(4, 16, 2, 8)
        return *caches, floats(length, 2, 8), floats(length, 2, 8), torch.randperm(64)[:length]
    if name == "AddRmsNorm":
        return floats(2, length, 24), floats(2, length, 24), floats(24)
    if name == "Attention":
        mask = torch.rand(2, length, length + 20) < 0.8
        return (
            floats(2, 6, length, 8),
            floats(2, 3, length + 20, 8),
            floats(2, 3, length + 20, 8),
            mask,
        )
    return floats(length, 64), torch.randint(256, (12, 32), dtype=torch.uint8), floats(12, 2)


@pytest.mark.parametrize("name", ["CacheWrite", "AddRmsNorm", "Attention", "MatMul4Bit"])
def test_the_example_passes_opcheck_and_compiles_once(name):
    op = getattr(llm, name)
    torch.library.opcheck(op, llm_arguments(name, 5, torch.bfloat16))
    torch._dynamo.reset()
    function, counter = compiled_once(lambda *inputs: op(*inputs))
    for length in (5, 7, 33):
        inputs = llm_arguments(name, length, torch.float32)
        torch.testing.assert_close(function(*inputs), op(*inputs))
    assert counter.frame_count == 1


@pytest.mark.parametrize("name", ["AddRmsNorm", "Attention"])
def test_the_examples_results_and_gradients_are_pytorchs(name):
    stock = {
        "AddRmsNorm": lambda x, residual, weight: (
            rms_norm(x + residual, [24], weight, 1e-6),
            x + residual,
        ),
        "Attention": lambda q, k, v, mask: scaled_dot_product_attention(
            q, k, v, mask[:, None], enable_gqa=True
        ),
    }
    inputs = llm_arguments(name, 5, torch.float32)

    def results_and_gradients(function):
        results = function(*inputs)
        loss = sum(each.sin().sum() for each in results)
        return results, torch.autograd.grad(loss, inputs[:3])

    torch.testing.assert_close(*map(results_and_gradients, (getattr(llm, name), stock[name])))
