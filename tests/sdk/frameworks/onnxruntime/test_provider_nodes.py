"""ONNX's own node tests, with ONNX Runtime's CPU provider disabled."""

import ctypes
import json
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from provider_support import DEVICES, options_of, stock_session

import opdock

CASES = sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir())
LEAST_PASSES = 750

# What ONNX Runtime says of a model with a declined node.
DECLINED = re.compile("CPU EP has been explicitly disabled|Could not find an implementation")


def tensors_of(folder, pattern):
    paths = sorted(folder.glob(pattern), key=lambda path: int(path.stem.rpartition("_")[2]))
    return [onnx.load_tensor(path) for path in paths]


def run(session, inputs):
    """Passes raw bytes both ways, since ONNX Runtime's arrays lack the narrow dtypes."""
    binding = session.io_binding()
    buffers = []
    for declared, tensor in zip(session.get_inputs(), inputs, strict=True):
        raw = numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data
        buffers.append(np.frombuffer(raw + bytes(8), np.uint8).copy())
        address = buffers[-1].ctypes.data
        binding.bind_input(declared.name, "cpu", 0, tensor.data_type, list(tensor.dims), address)
    for declared in session.get_outputs():
        binding.bind_output(declared.name)
    session.run_with_iobinding(binding)
    results = []
    for value in binding.get_outputs():
        size = value.tensor_size_in_bytes()
        raw = ctypes.string_at(value.data_ptr(), size) if size else b""
        tensor = onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=raw)
        results.append(numpy_helper.to_array(tensor))
    return results


def compare(actual, expected, tolerances):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if "float" not in expected.dtype.name:
        np.testing.assert_array_equal(actual, expected)
        return
    # The expected values of 16-bit floats were rounded after each step. ONNX's own runner allows
    # bfloat16 two units in the last place for that.
    last_places = {"bfloat16": 2**-6, "float16": 2**-9}.get(expected.dtype.name, 0)
    np.testing.assert_allclose(
        actual.astype(np.float64),
        expected.astype(np.float64),
        rtol=max(tolerances["rtol"], last_places),
        atol=tolerances["atol"],
    )


def as_exported(model, inputs):
    """Makes a case more like a real model: one input of free sizes, and the others constant."""
    for declared, tensor in zip(model.graph.input[1:], inputs[1:], strict=True):
        tensor.name = declared.name
        model.graph.initializer.append(tensor)
    del model.graph.input[1:], inputs[1:]
    for value in [*model.graph.input, *model.graph.output, *model.graph.value_info]:
        for size in value.type.tensor_type.shape.dim:
            size.Clear()


def loads_without_provider(model):
    try:
        stock_session(model)
    except Exception as error:
        return "Could not find an implementation" in str(error)
    return True


def passes(case, options, is_exported):
    """False if the provider does not have the whole model. It raises if the provider is wrong."""
    model, data = onnx.load(case / "model.onnx"), case / "test_data_set_0"
    has_only_tensors = all(each.type.HasField("tensor_type") for each in model.graph.input)
    inputs = tensors_of(data, "input_*.pb") if has_only_tensors else []
    if is_exported and has_only_tensors:
        as_exported(model, inputs)
    model = model.SerializeToString()
    try:
        session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
    except Exception as error:
        if DECLINED.search(str(error)) or not loads_without_provider(model):
            return False
        raise
    if not session.get_provider_graph_assignment_info():
        return False
    tolerances = {"rtol": 1e-3, "atol": 1e-7}
    if (case / "data.json").exists():
        tolerances |= json.loads((case / "data.json").read_text())
    for actual, expected in zip(run(session, inputs), tensors_of(data, "output_*.pb"), strict=True):
        compare(actual, numpy_helper.to_array(expected), tolerances)
    return True


@pytest.mark.parametrize("form", ["published", "exported"])
@pytest.mark.parametrize("device", DEVICES)
def test_many_pass_and_none_that_is_claimed_fails(device, form):
    options = options_of(alone=True)
    opdock.onnxruntime.add_provider(options, device)
    passed, failures = 0, []
    for case in CASES:
        try:
            passed += passes(case, options, form == "exported")
        except Exception as error:
            failures.append(f"{case.name}: {' '.join(str(error).split())[:400]}")
    print(f"{passed} of {len(CASES)} pass on {device}, with ONNX Runtime {onnxruntime.__version__}")
    assert not failures, "\n".join(failures)
    assert passed >= LEAST_PASSES
