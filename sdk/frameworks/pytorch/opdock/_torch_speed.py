"""Where the `cpu` plugin's vectorised kernels were measured to beat PyTorch's, on one thread.

Each rule takes a call's tensors, its attributes, and the CPU features of the kernel. The least
sizes repay the cost of taking a call. Products of float32 are those of whichever library PyTorch
was built with, so they are not here.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

_MEASURED_DTYPES = (torch.float32, torch.bfloat16)


def _has_amx() -> bool:
    """PyTorch's bfloat16 products then use instructions that the plugin does not."""
    return bool(getattr(torch.cpu, "_is_amx_tile_supported", lambda: True)())


def _matmul(inputs: Sequence[Tensor], attrs: Mapping[str, Any], features: str) -> bool:
    a, b = inputs
    if a.dtype != torch.bfloat16 or attrs["transpose_a"]:
        return False
    if len(a) == 1:
        return bool(b.numel() >= 2**16)
    return "avx512" not in features and bool(len(a) * b.numel() >= 2**20)


def _attention(inputs: Sequence[Tensor], attrs: Mapping[str, Any], features: str) -> bool:
    query, key = inputs[:2]
    scores = int(query.shape[:3].numel() * key.shape[2])
    if query.dtype == torch.bfloat16:
        return scores >= 2**10 and not _has_amx()
    return bool(query.dtype == torch.float32 and query.shape[2] >= 64) and scores >= 2**15


def _gelu(inputs: Sequence[Tensor], attrs: Mapping[str, Any], features: str) -> bool:
    x = inputs[0]
    return bool(
        x.dtype in _MEASURED_DTYPES and x.numel() >= 2**14 and attrs["approximate"] == "tanh"
    )


def _rms_norm(inputs: Sequence[Tensor], attrs: Mapping[str, Any], features: str) -> bool:
    return bool(inputs[0].dtype in _MEASURED_DTYPES and inputs[0].numel() >= 2**16)


IS_FASTER: dict[str, Callable[[Sequence[Tensor], Mapping[str, Any], str], bool]] = {
    "MatMul": _matmul,
    "std.Attention": _attention,
    "std.Gelu": _gelu,
    "std.RmsNorm": _rms_norm,
}
