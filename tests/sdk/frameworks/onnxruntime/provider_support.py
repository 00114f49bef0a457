"""Makes sessions with and without the provider, and reads its report."""

import csv
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from support import IS_THOROUGH

import opdock

thorough = pytest.mark.skipif(not IS_THOROUGH, reason="it is slow: set OPDOCK_THOROUGH")
DEVICES = ["cpu", pytest.param("vulkan", marks=thorough)]


def options_of(threads=1, alone=False):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if alone:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return options


def stock_session(model, options=None):
    return onnxruntime.InferenceSession(model, options or options_of(), ["CPUExecutionProvider"])


def provider_session(model, options=None, **settings):
    """The session has its report in `rows`. ONNX Runtime must have accepted every claim."""
    options = options or options_of()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.tsv"
        opdock.onnxruntime.add_provider(options, report=report, **settings)
        session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
        with report.open() as lines:
            session.rows = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    session.groups, left = [], set()
    for group in session.get_provider_graph_assignment_info():
        if group.ep_name == opdock.onnxruntime.PROVIDER:
            session.groups.append([node.op_type for node in group.get_nodes()])
        else:
            left |= {node.name for node in group.get_nodes() if node.name}
    assert left <= declined(session).keys()
    return session


def declined(session):
    return {row["node"]: row["detail"] for row in session.rows if not row["plugin"]}


def model_of(nodes, feeds, outputs, constants=None, opset=21, sizes="fixed"):
    """`feeds` maps names to arrays. With `sizes="free"`, the model knows only their ranks."""
    inputs = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(x.dtype),
            x.shape if sizes == "fixed" else [None] * x.ndim,
        )
        for name, x in feeds.items()
    ]
    held = [numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()]
    results = list(map(helper.make_empty_tensor_value_info, outputs))
    opsets = [("", opset), ("opdock", 1), ("com.microsoft", 1)]
    return helper.make_model(
        helper.make_graph(nodes, "test", inputs, results, held),
        opset_imports=[helper.make_opsetid(*each) for each in opsets],
        ir_version=10,
    ).SerializeToString()


def assert_same(actual, expected, tolerance=1e-5):
    """The tolerance is relative to the largest finite element."""
    for got, wanted in zip(actual, expected, strict=True):
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(got, wanted, strict=True)
            continue
        largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-30))
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * largest, strict=True)
