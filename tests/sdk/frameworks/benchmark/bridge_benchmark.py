"""Times RmsNorm on four floats through one bridge, beside the same op written by hand for it."""

import ctypes
import sys

import numpy as np
from harness import CACHE, RMS_NORM, build, compare

import opdock

CHAIN = 500
X, GAMMA, EPSILON = np.float32([[1, -2, 3, 4]]), np.float32([1, 1, 1, 1]), 0.25


def chain(op, x, gamma, length=CHAIN):
    for _ in range(length):
        x = op(x, gamma, epsilon=EPSILON)
    return x


def check(results, length):
    expected = chain(
        lambda x, g, epsilon: x / np.sqrt((x * x).mean() + epsilon) * g, X, GAMMA, length
    )
    for result in results:
        np.testing.assert_allclose(result, expected, rtol=1e-4)


def compare_calls(title, ops, x, gamma):
    check([chain(op, x, gamma, 1) for op in ops.values()], 1)
    names = {f"op{i}": op for i, op in enumerate(ops.values())}
    calls = [f"{name}(x, gamma, epsilon={EPSILON})" for name in names]
    compare(title, dict(zip(ops, calls, strict=True)), {"x": x, "gamma": gamma, **names})


def compare_chains(title, by_hand, bridged):
    check([by_hand(), bridged()], CHAIN)
    statements = {"by hand": "by_hand()", "opdock": "bridged()"}
    compare(f"{title}, one of {CHAIN} nodes", statements, locals(), CHAIN)


def time_torch():
    import torch

    flags = ["-std=c++20", f"-I{sys.prefix}/include", f"-L{sys.prefix}/lib", "-ltorch_cpu", "-lc10"]
    torch.ops.load_library(build("torch_op", *flags))
    torch.set_num_threads(1)

    # Like the bridged op, and unlike the bare one, this refuses a gradient that it lacks.
    @torch.library.custom_op("by_hand::Wrapped", mutates_args=())
    def under_custom_op(x: torch.Tensor, gamma: torch.Tensor, *, epsilon: float) -> torch.Tensor:
        return torch.ops.by_hand.RmsNorm(x, gamma, epsilon=epsilon)

    ops = {
        "by hand": torch.ops.by_hand.RmsNorm,
        "opdock": opdock.torch.load(RMS_NORM).RmsNorm,
        "by hand, under custom_op": under_custom_op,
    }
    compare_calls(f"PyTorch {torch.__version__}", ops, torch.tensor(X), torch.tensor(GAMMA))


def time_tensorflow():
    import tensorflow as tf

    tf.config.threading.set_inter_op_parallelism_threads(1)
    flags = tf.sysconfig.get_compile_flags() + tf.sysconfig.get_link_flags()
    by_hand = tf.load_op_library(build("tensorflow_op", *flags)).by_hand
    ops = {"by hand": by_hand, "opdock": opdock.tensorflow.load(RMS_NORM).RmsNorm}
    x, gamma = tf.constant(X), tf.constant(GAMMA)
    compare_calls(f"TensorFlow {tf.__version__}, eager", ops, x, gamma)

    def graph_of(op):
        function = tf.function(lambda x, gamma: chain(op, x, gamma), autograph=False)
        return lambda: function(x, gamma)

    compare_chains(f"TensorFlow {tf.__version__}, tf.function", *map(graph_of, ops.values()))


def time_jax():
    import jax

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    library = ctypes.CDLL(build("jax_op", f"-I{jax.ffi.include_dir()}"))
    jax.ffi.register_ffi_target("by_hand", jax.ffi.pycapsule(library.ByHand))
    target = jax.ffi.ffi_call("by_hand", jax.ShapeDtypeStruct(X.shape, X.dtype))
    x, gamma = jax.numpy.asarray(X), jax.numpy.asarray(GAMMA)

    def by_hand(x, gamma, epsilon):
        return target(x, gamma, epsilon=np.float64(epsilon))

    def jit_of(op):
        function = jax.jit(lambda x, gamma: chain(op, x, gamma))
        return lambda: function(x, gamma).block_until_ready()

    bridged = opdock.jax.load(RMS_NORM).RmsNorm
    compare_chains(f"JAX {jax.__version__}, jit", jit_of(by_hand), jit_of(bridged))


def time_onnxruntime():
    import onnxruntime
    from onnx import TensorProto, helper

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    headers = CACHE / "onnxruntime-headers/include/onnxruntime/core/session"
    options.register_custom_ops_library(build("onnxruntime_op", f"-I{headers}"))
    opdock.onnxruntime.register(options, RMS_NORM)

    def session_of(domain):
        nodes = [
            helper.make_node(
                "RmsNorm", [f"x{i}", "g"], [f"x{i + 1}"], domain=domain, epsilon=EPSILON
            )
            for i in range(CHAIN)
        ]
        x, g, y = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, value.shape)
            for name, value in [("x0", X), ("g", GAMMA), (f"x{CHAIN}", X)]
        )
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(domain, 1)]
        graph = helper.make_graph(nodes, "chain", [x, g], [y])
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return lambda: session.run(None, {"x0": X, "g": GAMMA})[0]

    title = f"ONNX Runtime {onnxruntime.__version__}"
    compare_chains(title, session_of("by_hand"), session_of("opdock"))


globals()[f"time_{sys.argv[1]}"]()
