"""Whole models beside TensorFlow and ONNX Runtime, in one process, and from a process's start."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx_writer
import onnxruntime
import tensorflow as tf
import tensorflow_writer
from comparison import OURS, Comparison, disabled_features, race
from networks import NETWORKS
from tensorflow.core.protobuf.config_pb2 import CallableOptions

import opdock

TARGETS = {"MobileNetV2": (1.15, 1.5), "ResNet-50": (1, 1.15), "Transformer": (1, 1.3)}

v1 = tf.compat.v1
onnxruntime.disable_telemetry_events()


def context(threads, plugins=()):
    return opdock.Context(
        threads=threads, plugins=plugins, disabled_cpu_features=disabled_features()
    )


def tensorflow_config(threads):
    # A negative count runs the graph on the caller's thread, which is TensorFlow's fastest way.
    return v1.ConfigProto(intra_op_parallelism_threads=threads, inter_op_parallelism_threads=-1)


def sample_inputs(shape):
    """As TensorFlow takes them, and as ONNX does."""
    x = np.random.default_rng(0).standard_normal(shape).astype(np.float32)
    return x, np.ascontiguousarray(x.transpose(0, 3, 1, 2)) if x.ndim == 4 else x


def require_agreement(results):
    for result in results[1:]:
        np.testing.assert_allclose(result, results[0], atol=1e-4 * np.abs(results[0]).max())


def race_network(name, batch, threads, folder):
    network, shape = NETWORKS[name]
    x, onnx_x = sample_inputs([batch, *shape])
    onnx_writer.write(network, batch, folder / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    onnx_session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    config = tensorflow_config(threads)
    tensorflow_writer.write(network, batch, False, folder / "exported", config).close()
    exported = context(threads).load_model(folder / "exported")
    with tensorflow_writer.write(network, batch, True, folder / "frozen.pb", config) as session:
        frozen = context(threads).load_model(folder / "frozen.pb")
        run_tensorflow = session.make_callable("y:0", ["x:0"])
        peers = {
            "ONNX Runtime": lambda: onnx_session.run(None, {"x": onnx_x})[0],
            "TensorFlow": lambda: run_tensorflow(x),
        }
        ours = {
            "frozen": lambda: np.from_dlpack(frozen.run({"x": x}, "y")["y"]),
            "exported": lambda: np.from_dlpack(exported.run({"x": x})["y"]),
        }
        require_agreement([run() for run in (peers | ours).values()])
        samples = race(peers | ours, 8, pause=0.1 * (threads > 1))
    group, targets = (
        ("Networks", TARGETS[name]) if threads == 1 else ("Networks on two threads", (1,))
    )
    for style in ours:
        chosen = {OURS: samples[style]} | {peer: samples[peer] for peer in peers}
        yield Comparison(group, f"{name}, batch {batch}, {style}", chosen, *targets)


def networks(threads, batches):
    for name in NETWORKS:
        for batch in batches:
            with tempfile.TemporaryDirectory() as folder:
                yield from race_network(name, batch, threads, Path(folder))


def open_in_tensorflow(path, session):
    """Returns what turns the names of a case into those of tensors."""
    if path.is_file():
        tf.import_graph_def(v1.GraphDef.FromString(path.read_bytes()), name="")
        return lambda name: name
    signature = v1.saved_model.load(session, ["serve"], str(path)).signature_def["serving_default"]
    return lambda name: {**signature.inputs, **signature.outputs}[name].name


def race_case(folder, plugins):
    case = json.loads((folder / "case.json").read_text())
    inputs = {name: np.load(folder / file) for name, file in case["inputs"].items()}
    outputs = tuple(case["outputs"])
    model = context(1, plugins).load_model(folder / case["model"])
    with v1.Session(graph=tf.Graph(), config=tensorflow_config(1)) as session:
        tensor_of = open_in_tensorflow(folder / case["model"], session)
        # Unlike `run`, this checks and converts nothing in Python.
        ends = CallableOptions(feed=map(tensor_of, inputs), fetch=map(tensor_of, outputs))
        run_tensorflow = session._make_callable_from_options(ends)
        got = model.run(inputs, outputs)
        for name, wanted in zip(outputs, run_tensorflow(*inputs.values()), strict=True):
            np.testing.assert_allclose(
                np.from_dlpack(got[name]), wanted, case["rtol"], case["atol"]
            )
        contestants = {
            OURS: lambda: model.run(inputs, outputs),
            "TensorFlow": lambda: run_tensorflow(*inputs.values()),
        }
        return Comparison("Published models", folder.name, race(contestants, 1.5), 1, 3)


def published(cases, prefix):
    """Each folder of `cases` has a case.json that names a model, its inputs and its outputs."""
    with tempfile.TemporaryDirectory() as name:
        audio = Path(name, "audio")
        subprocess.run(["cp", "-r", prefix / "share/opdock/examples/audio", audio], check=True)
        subprocess.run(["make", "-s", "-C", audio, f"OPDOCK_PREFIX={prefix}"], check=True)
        for file in sorted(cases.glob("*/case.json")):
            yield race_case(file.parent, [audio / "audio.so"])


def start_up(prefix, onnxruntime_once):
    network, shape = NETWORKS["MobileNetV2"]
    x, onnx_x = sample_inputs([1, *shape])
    library = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
    ours = ["run", "model.pb", "--threads=1", "--input=x=x.npy", "--output=y=y.npy"]
    commands = {
        OURS: [prefix / "bin/opdock", *ours],
        "ONNX Runtime": [onnxruntime_once, library, "model.onnx", "x.bin", "y.bin"],
    }
    seconds, mebibytes = ({name: [] for name in commands} for _ in range(2))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tensorflow_writer.write(network, 1, True, folder / "model.pb", None).close()
        onnx_writer.write(network, 1, folder / "model.onnx")
        np.save(folder / "x.npy", x)
        onnx_x.tofile(folder / "x.bin")
        for _ in range(15):
            for contestant, command in commands.items():
                # A child of this process would inherit its peak.
                measured = ["/usr/bin/time", "--format=%M", "--output=peak", *command]
                start = time.perf_counter()
                subprocess.run(measured, cwd=folder, check=True)
                seconds[contestant].append(time.perf_counter() - start)
                mebibytes[contestant].append(int((folder / "peak").read_text()) / 1024)
        require_agreement([np.fromfile(folder / "y.bin", np.float32), np.load(folder / "y.npy")[0]])
    yield Comparison("Start-up", "A process that runs MobileNetV2 once", seconds, 1, 3)
    yield Comparison("Start-up", "Its peak memory", mebibytes, 1, 2, "MiB")
