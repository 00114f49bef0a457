"""Runs PyTorch's own OpInfo samples with and without `accelerate`, and prints the calls taken.

It is a program of its own, because importing those samples changes PyTorch's global settings.
"""

import json
import warnings
from collections import Counter

import torch
from support import IS_THOROUGH
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

import opdock

OPERATORS = "mm addmm bmm baddbmm matmul softmax log_softmax native_layer_norm"
FUNCTIONS = """linear conv1d conv2d conv_transpose1d conv_transpose2d layer_norm rms_norm gelu
    scaled_dot_product_attention"""
NAMES = {*OPERATORS.split(), *(f"nn.functional.{name}" for name in FUNCTIONS.split())}
# As shares of the largest element, since the two sides add their terms in different orders.
TOLERANCES = {torch.float64: 1e-12, torch.float32: 2e-5, torch.bfloat16: 4e-2}
if IS_THOROUGH:
    TOLERANCES[torch.float16] = 5e-3


def call(op, sample, **keywords):
    torch.manual_seed(0)
    return op(sample.input, *sample.args, **sample.kwargs, **keywords)


def results_of(op, sample):
    """The outputs with and without autograd and through `out`, and then the gradients."""
    outputs = tree_leaves(call(op, sample))
    with torch.no_grad():
        results = [*outputs, *tree_leaves(call(op, sample))]
        if op.supports_out and op.name.endswith("mm"):
            results += [
                call(op, sample, out=outputs[0].new_empty(size)) for size in (0, outputs[0].shape)
            ]
    inputs = tree_leaves([sample.input, sample.args, sample.kwargs])
    inputs = [x for x in inputs if isinstance(x, torch.Tensor) and x.requires_grad]
    torch.manual_seed(1)
    weights = torch.rand(outputs[0].shape).to(outputs[0].dtype)
    return results, torch.autograd.grad(outputs[0], inputs, weights, allow_unused=True)


def compare(got, want, tolerance, has_its_strides):
    if want is None:
        assert got is None
        return
    largest = want.detach().nan_to_num(0, 0, 0).abs().max().item() if want.numel() else 0
    atol = tolerance * max(largest, 1)
    torch.testing.assert_close(got, want, rtol=0, atol=atol, equal_nan=True)
    if has_its_strides and want.numel():
        strides = [[x.stride(i) for i in range(x.dim()) if x.shape[i] > 1] for x in (got, want)]
        assert strides[0] == strides[1], strides


def error_of(op, sample):
    try:
        call(op, sample)
    except Exception as error:
        return type(error), str(error).split("\n")[0]


def check(op, dtype, counts):
    samples = list(op.sample_inputs("cpu", dtype, requires_grad=True))
    samples += [sample.noncontiguous() for sample in samples]
    wanted = [results_of(op, sample) for sample in samples]
    invalid = [
        each.sample_input for each in (op.error_inputs_func and op.error_inputs("cpu")) or ()
    ]
    errors = [error_of(op, sample) for sample in invalid]
    with opdock.torch.accelerate(everything=True) as report:
        for sample, want in zip(samples, wanted, strict=True):
            try:
                for is_forward, *lists in zip(
                    [True, False], results_of(op, sample), want, strict=True
                ):
                    for pair in zip(*lists, strict=True):
                        compare(*pair, TOLERANCES[dtype], is_forward)
            except Exception as error:
                error.add_note(f"{op.name}, {dtype}: {sample.summary()}")
                raise
        for sample, error in zip(invalid, errors, strict=True):
            assert error_of(op, sample) == error, (op.name, error_of(op, sample), error)
    assert report.calls, f"no call of {op.name} was taken in {dtype}"
    for taken in report.calls.values():
        counts.update(taken)
    counts["samples"] += len(samples)


def main():
    warnings.simplefilter("ignore")
    ops = [op for op in op_db if op.name in NAMES]
    assert {op.name for op in ops} == NAMES
    counts = Counter()
    for op in ops:
        for dtype in TOLERANCES:
            if dtype in op.supported_backward_dtypes("cpu"):
                check(op, dtype, counts)
    print(json.dumps(counts))


main()
