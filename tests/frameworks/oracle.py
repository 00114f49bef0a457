"""What TensorFlow's plain CPU kernels give for a case."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import tensorflow as tf
from case import HALVES, STRING, Arrays, Attrs, Case
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_def_registry

NO_KERNEL = (tf.errors.NotFoundError, tf.errors.UnimplementedError)


def op_def(op: str) -> op_def_pb2.OpDef:
    return op_def_registry.get(op)


def flat_dtypes(arguments: Iterable[op_def_pb2.OpDef.ArgDef], attrs: Attrs) -> list[np.dtype]:
    """The dtype of each tensor of an op's inputs or outputs."""
    dtypes = []
    for argument in arguments:
        if argument.type_list_attr:
            dtypes += attrs[argument.type_list_attr]
        else:
            dtype = attrs[argument.type_attr] if argument.type_attr else argument.type
            dtypes += [dtype] * attrs.get(argument.number_attr, 1)
    return [np.dtype(tf.as_dtype(dtype).as_numpy_dtype) for dtype in dtypes]


def run_as_given(op: str, inputs: Arrays, attrs: Attrs) -> Arrays:
    def encoded(value: object) -> object:
        if isinstance(value, list):
            return [encoded(item) for item in value]
        return tf.as_dtype(value).as_datatype_enum if isinstance(value, np.dtype) else value

    dtypes = flat_dtypes(op_def(op).output_arg, attrs)
    outputs = execute.execute(
        op.encode(),
        len(dtypes),
        [tf.constant(x, tf.as_dtype(x.dtype)) for x in inputs],
        tuple(item for name, value in attrs.items() for item in (name, encoded(value))),
        context.context(),
    )
    return [np.asarray(y.numpy(), dtype) for y, dtype in zip(outputs or [], dtypes, strict=True)]


def run_in_types(op: str, inputs: Arrays, attrs: Attrs, changes: Attrs) -> Arrays:
    """Runs with other type attributes, and converts the results back."""
    definition, changed = op_def(op), {**attrs, **changes}
    converted = [
        x.astype(t) for x, t in zip(inputs, flat_dtypes(definition.input_arg, changed), strict=True)
    ]
    outputs = run_as_given(op, converted, changed)
    with np.errstate(all="ignore"):
        return [
            y.astype(t)
            for y, t in zip(outputs, flat_dtypes(definition.output_arg, attrs), strict=True)
        ]


def run_on_positions(op: str, inputs: Arrays, attrs: Attrs, name: str) -> Arrays:
    """Runs an op that only moves elements on their positions in a list that starts with zero."""
    dtype = attrs[name]
    elements = np.concatenate([np.array([b"" if dtype == STRING else 0], dtype), inputs[0].ravel()])
    positions = np.arange(1, len(elements), dtype=np.int32).reshape(inputs[0].shape)
    assert all(x.dtype != dtype for x in inputs[1:])
    outputs = run_as_given(op, [positions, *inputs[1:]], {**attrs, name: positions.dtype})
    return [np.asarray(elements[y], dtype) for y in outputs]


def wider_dtypes(dtype: np.dtype) -> list[np.dtype]:
    if dtype in HALVES:
        return [np.dtype(np.float32)]
    # uint64 as int64 serves where the sign makes no difference.
    wider = [np.dtype(name) for name in ("i4", "i8", "f8")[min(dtype.itemsize // 4, 1) :]]
    return [wide for wide in wider if wide != dtype and dtype.kind in "iub"]


def run_in_any_types(op: str, inputs: Arrays, attrs: Attrs) -> Arrays:
    """Where TensorFlow has no CPU kernel for the dtypes, uses wider ones."""
    types = {name: value for name, value in attrs.items() if isinstance(value, np.dtype)}
    singles = [{name: wide} for name, dtype in types.items() for wide in wider_dtypes(dtype)]
    pairs = [{**a, **b} for a in singles for b in singles if list(a) < list(b)]
    try:
        return run_as_given(op, inputs, attrs)
    except NO_KERNEL as missing:
        for name in (name for name, dtype in types.items() if dtype.kind in "Oc"):
            return run_on_positions(op, inputs, attrs, name)
        for changes in singles + pairs:
            if all(allows(op, name, dtype) for name, dtype in changes.items()):
                try:
                    return run_in_types(op, inputs, attrs, changes)
                except NO_KERNEL:
                    continue
        raise missing from None


def allows(op: str, name: str, dtype: np.dtype) -> bool:
    allowed = next(a for a in op_def(op).attr if a.name == name).allowed_values.list.type
    return not allowed or tf.as_dtype(dtype).as_datatype_enum in allowed


def expected_outputs(op: str, case: Case) -> Arrays:
    op = case.same_as or op

    def evaluate(inputs: Arrays, attrs: Attrs) -> Arrays:
        halves = [
            n for n, value in attrs.items() if isinstance(value, np.dtype) and value in HALVES
        ]
        if case.widen_halves and halves:
            return run_in_types(op, inputs, attrs, dict.fromkeys(halves, np.dtype(np.float32)))
        return run_in_any_types(op, inputs, attrs)

    if case.oracle:
        return case.oracle(evaluate, case.inputs, case.attrs)[: case.defined_outputs]
    return evaluate(case.inputs, case.attrs)[: case.defined_outputs]
