"""Published models through the provider, and MatMulNBits, beside ONNX Runtime."""

import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from comparison import OURS, Comparison, disabled_features, race
from onnx import TensorProto, helper, numpy_helper

import opdock

TESTS = Path(__file__).parents[2]
sys.path.append(str(TESTS / "sdk/frameworks/onnxruntime"))

from published import feeds_of, path_of  # noqa: E402

PEER = "ONNX Runtime"
ENCODER_SIZES = [(1, 16), (1, 128), (8, 16), (8, 128)]
# The title, the batches and lengths, the target and the aim, and the error that is allowed.
MODELS = {
    "minilm": ("MiniLM", ENCODER_SIZES, (1.15, 1.4), 1e-5),
    "quantized_minilm": ("Quantised MiniLM", ENCODER_SIZES, (1.1, 1.5), 0.25),
    "piper": ("piper", [(1, 100)], (1, 1.5), 1e-3),
}


def session_of(model: str | bytes, threads: int, is_ours: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if is_ours:
        opdock.onnxruntime.add_provider(options)
    return onnxruntime.InferenceSession(model, options, enable_fallback=False)


def require_agreement(ours: Any, theirs: Any, error: float) -> None:
    if not np.linalg.norm(ours - theirs) <= error * np.linalg.norm(theirs):
        raise AssertionError("the results differ")


def provider(threads: int) -> Iterator[Comparison]:
    group = "Through the provider" + " on two threads" * (threads > 1)
    for name, (title, sizes, targets, error) in MODELS.items():
        sessions = {each: session_of(path_of(name), threads, each == OURS) for each in (OURS, PEER)}
        for batch, length in sizes:
            feeds = feeds_of(name, batch, length)
            runs = {each: functools.partial(s.run, None, feeds) for each, s in sessions.items()}
            require_agreement(runs[OURS]()[0], runs[PEER]()[0], error)
            samples = race(runs, 2, pause=0.1 * (threads > 1))
            work = f"{title}, {batch} × {length} tokens"
            yield Comparison(group, work, samples, *(targets if threads == 1 else (1, None)))


def four_bits(side: int = 4096) -> Iterator[Comparison]:
    """Both keep the activations in float32, as ONNX Runtime does by default."""
    random = np.random.default_rng(0)
    ops = opdock.Context(threads=1, disabled_cpu_features=disabled_features()).ops
    x = random.standard_normal((1, side), np.float32)
    for block, has_zero_points in [(32, False), (32, True), (128, False)]:
        blocks = side // block
        weights = {
            "b": random.integers(0, 256, (side, blocks, block // 2), np.uint8),
            "scales": random.standard_normal((side, blocks), np.float32),
        }
        if has_zero_points:
            weights["zero_points"] = random.integers(0, 256, (side, blocks // 2), np.uint8)
        attrs: dict[str, Any] = {"K": side, "N": side, "bits": 4, "block_size": block}
        node = helper.make_node(
            "MatMulNBits", ["x", *weights], ["y"], domain="com.microsoft", **attrs
        )
        ends = [[helper.make_tensor_value_info(end, TensorProto.FLOAT, x.shape)] for end in "xy"]
        held = [numpy_helper.from_array(array, name) for name, array in weights.items()]
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph([node], "product", ends[0], ends[1], held)
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        session = session_of(model.SerializeToString(), 1, False)
        runs = {
            OURS: functools.partial(ops["std.MatMulNBits"], x, *weights.values(), block_size=block),
            PEER: functools.partial(session.run, None, {"x": x}),
        }
        require_agreement(runs[OURS]().numpy(), runs[PEER]()[0], 1e-5)
        work = f"1 × {side} × {side}, blocks of {block}" + ", zero points" * has_zero_points
        yield Comparison("4-bit weights", work, race(runs, 1.5), 1, 1.3)
