"""Keeps torch.compile from writing the wrong part of a tensor.

Inductor's default way of functionalising a custom op loses a symbolic storage offset when a graph
writes several views of one tensor, such as the keys and values of a stacked cache. Its older way is
right, though it may copy the tensor, so only calls with such a view take it.
"""

from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.utils._pytree import tree_leaves

from opdock._schema import Schema


def guard_views(operator: Any, schema: Schema) -> None:
    def functionalise(mode: Any, op: Any, types: Any, args: Any, keywords: Any) -> Any:
        from torch._inductor import config

        written = [x for arg, x in zip(schema.inputs, args, strict=False) if arg.is_mutable]
        offsets = (x.storage_offset() for x in tree_leaves(written) if x is not None)
        is_at_risk = any(
            isinstance(offset, torch.SymInt) and not offset.node.expr.is_number
            for offset in offsets
        )
        with config.patch({"enable_auto_functionalized_v2": False} if is_at_risk else {}):
            return mode.__torch_dispatch__(op, types, args, keywords)

    operator.register_torch_dispatch(FunctionalTensorMode, functionalise)
