"""PyTorch's features treat a bridged op as they treat the same op from `custom_op`."""

import itertools

import pytest
import torch
from support import compile_plugin
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import opdock

X = torch.tensor([[1.0, -2.0], [3.0, 4.0]])


def with_gradient(op):
    op.register_autograd(lambda ctx, gradient: 3 * gradient)
    return op


def gradient_of(function):
    x = X.clone().requires_grad_()
    (function(x) + x).sum().backward()
    return x.grad


def vmap_keeps_the_gradient(op):
    return gradient_of(torch.vmap(with_gradient(op)))


def a_vmap_rule(op):
    op.register_vmap(lambda info, dims, x: (x + 7, dims[0]))
    return torch.vmap(op)(X)


def checkpointing(op):
    with_gradient(op)
    return gradient_of(lambda x: checkpoint(op, x, use_reentrant=False))


def compiled_gradient(op):
    with_gradient(op)
    return gradient_of(torch.compile(lambda x: op(x), backend="aot_eager", fullgraph=True))


def autocast(op):
    op.register_autocast("cpu", torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        return op(X @ X)


def a_registered_kernel(op):
    op.register_kernel("cpu")(lambda x: x + 7)
    with op.set_kernel_enabled("cpu", False):
        disabled = op(X)
    return op(X), disabled


def a_default_kernel(op):
    torch.library.register_kernel(op, None, lambda x: x + 7)
    return op(X)


def a_registered_fake(op):
    op.register_fake(lambda x: x.new_empty(7))
    with FakeTensorMode():
        return op(torch.empty(2)).shape, op(torch.empty(2, device="meta")).shape


def meta_tensors(op):
    y = op(X.to("meta"))
    return y.shape, y.device.type


def modes(op):
    seen = []

    class Functions(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function is op._opoverload)
            return function(*args, **(kwargs or {}))

    class Dispatches(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(function is op._opoverload)
            return function(*args, **(kwargs or {}))

    with Functions():
        op(X)
    with Dispatches():
        op(X)
    op.register_torch_dispatch(Dispatches, lambda mode, function, types, args, kwargs: args[0] + 7)
    with Dispatches():
        return seen, op(X)


def a_subclass(op):
    y = op(TwoTensor(X, -X))
    return y.a, y.b


def a_flop_formula(op):
    formulas = {op._opoverload.overloadpacket: lambda *shapes, **others: 11}
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        op(X)
    return counter.get_total_flops()


def the_profiler(op):
    with torch.profiler.profile() as profile:
        op(X)
    return [event.name == op._qualname for event in profile.events() if "opdock" in event.name]


def lazy_views(op):
    return op(torch.complex(X, X).conj().imag)


def functionalization_and_inference_mode(op):
    with torch.inference_mode():
        inferred = op(X)
    return torch.func.functionalize(op)(X), inferred, inferred.is_inference()


def jit_tracing(op):
    traced = torch.jit.trace(lambda x: op(x), X)
    return op._qualname in str(traced.graph), traced(-X)


FEATURES = [
    vmap_keeps_the_gradient,
    a_vmap_rule,
    checkpointing,
    compiled_gradient,
    autocast,
    a_registered_kernel,
    a_default_kernel,
    a_registered_fake,
    meta_tensors,
    modes,
    a_subclass,
    a_flop_formula,
    the_profiler,
    lazy_views,
    functionalization_and_inference_mode,
    jit_tracing,
]


@pytest.fixture(scope="module")
def bridged(tmp_path_factory):
    """An op for each feature, since what a feature registers stays."""
    head = """
        #include <opdock/plugin.h>
        static od_status twice(void *kernel, od_compute *call) {
          for (int64_t i = 0; i < call->outputs[0]->count; i++) {
            ((float *)call->outputs[0]->data)[i] = 2 * ((float *)call->inputs[0]->data)[i];
          }
          return OD_OK;
        }
        OD_PLUGIN("twice", "1.0.0");"""
    ops = (
        f"""OD_OP("Twice{i}", "(x: float32) -> (y: float32)", .shape = od_shape_like_first_input);
            OD_KERNEL("Twice{i}", "cpu", "", OD_PRIORITY_DEFAULT, .compute = twice);"""
        for i in range(len(FEATURES))
    )
    source = "\n".join(itertools.chain([head], ops))
    return opdock.torch.load(compile_plugin(source, tmp_path_factory.mktemp("twice") / "twice.so"))


def plain(value):
    if isinstance(value, tuple | list):
        return list(map(plain, value))
    return (value.dtype, value.tolist()) if isinstance(value, torch.Tensor) else value


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*deprecated")
@pytest.mark.parametrize("feature", FEATURES)
def test_it_is_as_for_a_custom_op(bridged, feature):
    name = f"Twice{FEATURES.index(feature)}"
    reference = torch.library.custom_op(
        f"opdock_reference::{name}", lambda x: 2 * x, mutates_args=(), schema="(Tensor x) -> Tensor"
    )
    reference.register_fake(torch.empty_like)
    assert plain(feature(getattr(bridged, name))) == plain(feature(reference))
