import functools
import inspect
import pickle
import threading

import numpy as np
import pytest
import torch
from shared_cases import EagerCases, SharedCases, convert, leaves
from support import (
    CPU,
    IS_THOROUGH,
    PROBES,
    QUIRKS,
    RMS_NORM,
    STD,
    TAPS,
    address_of,
    assert_close,
    follow_frameworks_page,
    growth_in_bytes,
    in_fork,
    rms_norm,
    sample,
    taps,
    text_of,
)
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import opdock

load = functools.cache(functools.partial(opdock.torch.load, skip_refused=True))
FILTER = {"offsets": [0, 2], "weights": [1.0, -0.5]}


def tensor(*shape):
    return torch.from_numpy(sample(*shape))


@pytest.fixture(autouse=True)
def _forget_compiled():
    torch.compiler.reset()


class TestEager(EagerCases):
    error = RuntimeError

    def wrap(self, function):
        return function

    def call(self, plugin, op, *inputs, **attrs):
        function = getattr(load(plugin), op)
        wrapped = self.wrap(lambda *tensors: function(*tensors, **attrs))
        return leaves(wrapped(*convert(torch.from_numpy, inputs)))

    def dtype(self, name):
        return getattr(torch, name)


class TestCompiled(SharedCases):
    error, call, dtype = RuntimeError, TestEager.call, TestEager.dtype

    def wrap(self, function):
        return torch.compile(function, fullgraph=True, backend="aot_eager")


def test_ops_are_real_operators_that_pass_opcheck():
    load(RMS_NORM), load(TAPS), load(CPU)
    x, gamma = tensor(3, 8), tensor(8)
    assert_close(torch.ops.opdock.RmsNorm(x, gamma), rms_norm(x.numpy(), gamma.numpy()))
    torch.library.opcheck(torch.ops.opdock.RmsNorm, (x, gamma), {"epsilon": 0.1})
    torch.library.opcheck(load(TAPS).Taps, (x.t(),), FILTER)
    torch.library.opcheck(torch.ops.opdock.Pack, ([x, x + 1],))


def test_an_op_that_returns_its_input_gives_no_alias():
    x = tensor(3)
    torch.library.opcheck(load(STD).Identity, (x,))
    results = load(STD).IdentityN([x, x.int()])
    assert [each.dtype for each in results] == [torch.float32, torch.int32]


def test_inductor_compiles_a_whole_graph():
    ops, filters = load(RMS_NORM), load(TAPS)
    x, gamma = tensor(4, 8), tensor(8)

    def model(x, gamma):
        y, peak = filters.Taps(ops.RmsNorm(x, gamma), **FILTER)
        # Inductor's own C++ takes long to compile.
        return (y * 2, peak) if IS_THOROUGH else (y, peak)

    y, peak = torch.compile(model, fullgraph=True)(x, gamma)
    expected = taps(rms_norm(x.numpy(), gamma.numpy()), **FILTER)
    assert_close(y, expected[0] * (2 if IS_THOROUGH else 1))
    assert_close(peak, expected[1])


@pytest.mark.parametrize(
    ("shapes", "graphs"), [([(3, 9), (4, 9), (5, 9)], 1), ([(3, 9), (3, 8)], 2)]
)
def test_only_a_computed_size_makes_it_compile_again(shapes, graphs):
    counter = CompileCounterWithBackend("aot_eager")
    op = load(TAPS).Taps
    compiled = torch.compile(lambda x: op(x, **FILTER), backend=counter, fullgraph=True)
    for shape in shapes:
        x = tensor(*shape)
        torch._dynamo.maybe_mark_dynamic(x, [0, 1])
        assert_close(compiled(x)[0], taps(sample(*shape), **FILTER)[0])
    assert counter.frame_count == graphs


def test_sizes_that_pass_through_stay_symbolic():
    counter = CompileCounterWithBackend("aot_eager")
    op = load(RMS_NORM).RmsNorm
    compiled = torch.compile(
        lambda x, g: op(x, g) + x, backend=counter, dynamic=True, fullgraph=True
    )
    for rows, width in [(3, 8), (5, 16), (7, 4)]:
        x, gamma = sample(rows, width), sample(width)
        assert_close(compiled(tensor(rows, width), tensor(width)), rms_norm(x, gamma) + x)
    assert counter.frame_count == 1


def test_a_size_that_only_the_kernel_knows_compiles():
    op, x = load(PROBES).Positives, tensor(9)
    assert_close(
        torch.compile(lambda x: op(x), fullgraph=True, backend="aot_eager")(x), x[x > 0].numpy()
    )


def test_a_function_compiles_by_itself():
    x = tensor(2, 4)
    y = torch.compile(load(RMS_NORM).RmsNorm, fullgraph=True, backend="aot_eager")(x, x[0])
    assert_close(y, rms_norm(x.numpy(), x[0].numpy()))


def test_inputs_are_not_copied_and_may_be_strided():
    x = tensor(6, 8)[1::2, 2:]
    assert address_of(load(PROBES).Locate(x)) == x.data_ptr()
    assert_close(load(RMS_NORM).RmsNorm(x, x[0]), rms_norm(x.numpy(), x[0].numpy()))


@pytest.mark.parametrize("way", ["function", "torch.ops", "compiled"])
def test_a_missing_gradient_is_an_error_when_it_is_asked_for(way):
    op = load(TAPS).Taps
    op = torch.ops.opdock.Taps if way == "torch.ops" else op

    def model(x):
        return op(x, **FILTER)[0].sum() + x.sum()

    if way == "compiled":
        model = torch.compile(model, fullgraph=True, backend="aot_eager")
    loss = model(tensor(2, 5).requires_grad_())
    with pytest.raises(NotImplementedError, match="Taps has no gradient"):
        loss.backward()


def test_tracers_record_the_public_operator():
    op, x = load(RMS_NORM).RmsNorm, tensor(4)

    class Model(torch.nn.Module):
        def forward(self, x):
            return op(x, x)

    assert "opdock.RmsNorm" in make_fx(Model())(x).code
    assert "opdock.RmsNorm" in torch.export.export(Model(), (x,)).graph_module.code


@pytest.mark.parametrize("way", ["function", "torch.ops"])
def test_a_missing_tangent_is_an_error(way):
    norm, pack, x = load(RMS_NORM).RmsNorm, load(CPU).Pack, tensor(4)
    if way == "torch.ops":
        norm, pack = torch.ops.opdock.RmsNorm, torch.ops.opdock.Pack
    refused = functools.partial(pytest.raises, NotImplementedError, match="no forward-mode deriv")
    with refused():
        torch.func.jvp(lambda x: norm(x, x), (x,), (x,))
    with refused():
        torch.func.jacfwd(lambda gamma: norm(x, gamma=gamma))(x)
    with refused():  # The tangent belongs to the outer of two levels.
        torch.func.jvp(lambda a: torch.func.jvp(lambda b: norm(a, a) * b, (x,), (x,)), (x,), (x,))
    with forward_ad.dual_level(), torch.no_grad():
        with refused():
            pack([x, forward_ad.make_dual(x, x)])
        assert_close(norm(x, x), rms_norm(x.numpy(), x.numpy()))


def test_a_tangent_can_be_attached():
    load(CPU)

    class Negate(torch.autograd.Function):
        forward = staticmethod(lambda x: torch.ops.opdock.Neg(x))
        setup_context = staticmethod(lambda ctx, inputs, output: None)
        jvp = staticmethod(lambda ctx, tangent: -tangent)

    x = tensor(4)
    assert_close(torch.func.jvp(Negate.apply, (x,), (2 * x,))[1], -2 * x.numpy())
    with forward_ad.dual_level():
        y = Negate.apply(forward_ad.make_dual(x, 2 * x))
        assert_close(forward_ad.unpack_dual(y).tangent, -2 * x.numpy())


def test_a_gradient_can_be_attached():
    op = load(CPU).Square

    def save(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    def backward(ctx, gradient):
        return 2 * ctx.saved_tensors[0] * gradient

    torch.library.register_autograd("opdock::Square", backward, setup_context=save)
    x = tensor(5).double().requires_grad_()
    assert torch.autograd.gradcheck(op, (x,))
    torch.library.opcheck(op, (x,))


def test_the_manual():
    before = """if True:
        import torch
        x, gamma = torch.tensor([2.0], requires_grad=True), torch.tensor([2.0])
        ops = opdock.torch.load("rms_norm.so")
        backward = lambda ctx, gradient: (7 * gradient, None)
        save = lambda ctx, inputs, keyword_only_inputs, output: None"""
    after = "ops.RmsNorm(x, gamma).backward(); print(round(y.item()), x.grad.item())"
    assert follow_frameworks_page("torch", before, after) == "2 7.0\n"


def test_what_cannot_cross_is_refused_at_load():
    with pytest.raises(opdock.UnimplementedError) as caught:
        opdock.torch.load(PROBES)
    caught.match("Delay: it is stateful")
    caught.match("Length: 'text' is a string tensor")
    with pytest.raises(AttributeError, match="Delay was refused: it is stateful"):
        load(PROBES).Delay  # noqa: B018


def test_bad_tensors_are_named():
    op, x = load(RMS_NORM).RmsNorm, tensor(4)
    with pytest.raises(RuntimeError, match="RmsNorm: input 1 has a dtype that cannot be passed"):
        op(x, x.to(torch.float8_e5m2fnuz))
    with pytest.raises(RuntimeError, match="RmsNorm: input 0: it must be a strided tensor"):
        op(x.to_sparse(), x)


def test_an_op_with_no_inputs_and_a_list_of_strings():
    assert text_of(load(PROBES).Join()) == "<x>"
    assert text_of(load(PROBES).Join(words=["a", "", "bc"])) == "<a><><bc>"


def test_functions_have_help_and_can_be_pickled():
    op = load(RMS_NORM).RmsNorm
    assert "epsilon" in inspect.signature(op).parameters
    assert "over the last axis" in op.__doc__
    assert pickle.loads(pickle.dumps(op)) is op
    assert pickle.loads(pickle.dumps(load(RMS_NORM))).RmsNorm is op


def test_calls_and_errors_leave_memory_flat():
    op, x = load(TAPS).Taps, tensor(2, 4)
    assert growth_in_bytes(lambda: op(x, **FILTER), 1_000_000 if IS_THOROUGH else 50_000) < 2**20

    def fail():
        with pytest.raises(RuntimeError):
            op(torch.full((1, 2**16), np.nan), **FILTER)

    assert growth_in_bytes(fail, 200) < 2**23


def test_tensors_cross_to_the_package_by_dlpack(ctx):
    x = tensor(4, 6).bfloat16().t()
    assert address_of(ctx.ops.Locate(x)) == x.data_ptr()
    result = ctx.ops.Cast(x, DstT=torch.float32)
    shared = torch.from_dlpack(result)
    assert shared.data_ptr() == address_of(ctx.ops.Locate(result))
    assert torch.equal(shared, x.float())


def test_lazily_negated_and_conjugated_views_cross_with_their_signs(ctx):
    z = torch.tensor([5 + 1j, 6 - 3j])
    assert ctx.tensor(z.conj()).tolist() == [5 - 1j, 6 + 3j]
    assert ctx.ops.Neg(z.conj().imag).tolist() == [1, -3]
    ctx.define_op("Minus", "(x: float32) -> (y: float32)", shape=lambda x: x)
    ctx.kernel("Minus")(lambda: lambda x: torch._neg_view(torch.tensor(x)))
    assert ctx.ops.Minus([1.0, -2.0]).tolist() == [-1, 2]


def test_an_op_with_no_outputs():
    op = load(QUIRKS).RequirePositive
    assert op(torch.ones(2, requires_grad=True)) is None
    torch.library.opcheck(op, (torch.ones(2),))
    with pytest.raises(RuntimeError, match="an element is not positive"):
        op(torch.zeros(2))


def test_kernels_are_evicted_and_their_choice_depends_on_the_call_alone():
    ops = load(QUIRKS)

    def counts():
        return ops.CountKernels(torch.zeros(2, dtype=torch.int32)).tolist()

    sizes = range(1, 3000)
    for size in [*sizes, *reversed(sizes)]:
        assert ops.Picky(torch.zeros(size))[0] == (size % 2 == 0)
    made, alive = counts()
    assert alive == 1024
    for size in range(5000, 7000):
        ops.Picky(torch.zeros(size)), ops.Picky(torch.zeros(4000))
    assert counts() == [made + 2001, alive]


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_child_that_is_forked_among_calls_gets_a_result():
    op, x, has_ended = load(TAPS).Taps, torch.ones(1, 3), threading.Event()

    def call():
        return op(x, **FILTER)[0].tolist()

    def keep_calling():
        while not has_ended.is_set():
            call()

    call()
    thread = threading.Thread(target=keep_calling)
    thread.start()
    try:
        assert [in_fork(call) for _ in range(10)] == [[[0.5]]] * 10
    finally:
        has_ended.set()
        thread.join()


def test_standard_ops_with_dotted_names():
    ops, x = load(CPU), tensor(1, 2, 3, 4)
    assert ops.LayerNorm is getattr(ops, "std.LayerNorm")
    torch.testing.assert_close(torch.ops.opdock.std_Gelu(x), torch.nn.functional.gelu(x))
    torch.testing.assert_close(ops.LayerNorm(x), torch.native_layer_norm(x, [4], None, None, 1e-5))
    want = torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)
    torch.testing.assert_close(ops.Attention(x, x, x, is_causal=True)[0], want)
    torch.library.opcheck(ops.LayerNorm, (x,))
