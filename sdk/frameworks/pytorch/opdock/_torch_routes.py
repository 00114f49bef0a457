"""PyTorch's heavy operators, written with opdock's ops.

Each function takes an operator's arguments after `run`, and gives None to leave the call to the
stock kernel. It does so for invalid arguments too, so that the error is PyTorch's own. A result has
the strides that the stock kernel would give it, since compiled code relies on those.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

# Runs an op on inputs and attributes. It gives None if the call is not for any kernel.
Run = Callable[..., Any]

_torch_c: Any = torch._C


def _product(run: Run, a: Tensor, b: Tensor, rank: int) -> Any:
    """A transposed operand is passed as it lies in memory."""
    if a.dim() != rank or b.dim() != rank or (rank == 3 and a.shape[0] != b.shape[0]):
        return None
    flips_a = not a.is_contiguous() and a.stride(-2) == 1
    flips_b = not b.is_contiguous() and b.stride(-2) == 1
    a, b = a.mT if flips_a else a, b.mT if flips_b else b
    if rank == 2:
        return run("MatMul", a, b, transpose_a=flips_a, transpose_b=flips_b)
    return run("BatchMatMulV2", a, b, adj_x=flips_a, adj_y=flips_b)


def _mm(run: Run, a: Tensor, b: Tensor) -> Any:
    return _product(run, a, b, 2)


def _bmm(run: Run, a: Tensor, b: Tensor) -> Any:
    return _product(run, a, b, 3)


def _product_shape(a: Tensor, b: Tensor) -> tuple[int, ...]:
    return (*a.shape[:-1], *b.shape[-1:])


def _is_alike(x: Tensor, other: Tensor) -> bool:
    return bool(x.dtype == other.dtype and x.get_device() == other.get_device())


def _with_addend(product: Callable[..., Any]) -> Callable[..., Any]:
    def route(run: Run, addend: Tensor, a: Tensor, b: Tensor, beta: Any = 1, alpha: Any = 1) -> Any:
        sizes = zip(addend.shape[::-1], _product_shape(a, b)[::-1], strict=False)
        if (
            not _is_alike(addend, a)
            or addend.dim() > a.dim()
            or any(size not in (1, wanted) for size, wanted in sizes)
            or complex in (type(alpha), type(beta))
            # A factor of zero hides NaN, and a 16-bit product may overflow before it is scaled.
            or (alpha != 1 and (alpha == 0 or a.element_size() < 4))
            or (y := product(run, a, b)) is None
        ):
            return None
        if alpha != 1:
            y.mul_(alpha)
        return y if beta == 0 else y.add_(addend, alpha=beta)

    return route


def _into_out(product: Callable[..., Any]) -> Callable[..., Any]:
    def route(run: Run, *args: Tensor, out: Tensor, **factors: Any) -> Any:
        a, b = args[-2:]
        if not _is_alike(out, a) or (out.numel() and out.shape != _product_shape(a, b)):
            return None
        if (y := product(run, *args, **factors)) is None:
            return None
        return (out if out.numel() else out.resize_(y.shape)).copy_(y)

    return route


def _convolve_forwards(run: Run, x: Tensor, weight: Tensor, groups: int, **window: Any) -> Any:
    taps = weight.permute(2, 3, 1, 0)
    if groups == x.shape[3] > 1:
        y = run("DepthwiseConv2dNative", x, taps.reshape(*taps.shape[:2], groups, -1), **window)
        if y is not None:
            return y
    return run("Conv2D", x, taps, **window)


def _convolution(
    run: Run,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Any:
    if x.dim() not in (3, 4) or weight.dim() != x.dim() or not x.numel() or groups < 1:
        return None
    if bias is not None and not _is_alike(bias, x):
        return None
    try:
        backend = _torch_c._select_conv_backend(
            x, weight, bias, stride, padding, dilation, transposed, output_padding, groups
        )
    except RuntimeError:
        return None
    is_line = x.dim() == 3
    layout = torch.contiguous_format
    if is_line:
        x, weight = x.unsqueeze(2), weight.unsqueeze(2)
    else:
        layout = _torch_c._conv_determine_backend_memory_format(x, weight, backend)

    def pair(values: list[int], neutral: int) -> tuple[int, int]:
        return neutral if is_line else values[0], values[-1]

    steps, margins, gaps = pair(stride, 1), pair(padding, 0), pair(dilation, 1)
    window = {
        "strides": (1, *steps, 1),
        "dilations": (1, *gaps, 1),
        "padding": "EXPLICIT" if any(margins) else "VALID",
        "explicit_paddings": (0, 0, *[margins[0]] * 2, *[margins[1]] * 2, 0, 0) * any(margins),
    }
    pixels = x.permute(0, 2, 3, 1)
    if transposed:
        extras = pair(output_padding, 0)
        space = [
            (x.shape[2 + i] - 1) * steps[i]
            + gaps[i] * (weight.shape[2 + i] - 1)
            + 1
            + extras[i]
            - 2 * margins[i]
            for i in range(2)
        ]
        if min(space) < 1 or extras[0] >= steps[0] or extras[1] >= steps[1]:
            return None
        sizes = [x.shape[0], *space, weight.shape[1] * groups]
        on_host = torch.tensor(sizes, dtype=torch.int32, device="cpu")
        y = run("Conv2DBackpropInput", on_host, weight.permute(2, 3, 1, 0), pixels, **window)
    else:
        y = _convolve_forwards(run, pixels, weight, groups, **window)
    if y is None:
        return None
    y = (y if bias is None else y.add_(bias)).permute(0, 3, 1, 2).contiguous(memory_format=layout)
    return y.squeeze(2) if is_line else y


def _along_axis(op: str) -> Callable[..., Any]:
    def route(run: Run, x: Tensor, dim: int, half_to_float: bool) -> Any:
        if half_to_float or not -x.dim() <= dim < x.dim():
            return None
        if dim in (-1, x.dim() - 1):
            return run(op, x)
        y = run(op, x.transpose(dim, -1))
        return None if y is None else y.transpose(dim, -1).contiguous()

    return route


def _as_rows(x: Tensor, shape: Sequence[int], *vectors: Tensor | None) -> list[Any] | None:
    """A norm's inputs with its axes as one; or None if their shapes disagree."""
    axes = tuple(shape)
    if not axes or x.shape[-len(axes) :] != axes:
        return None
    if any(each is not None and each.shape != axes for each in vectors):
        return None
    if len(axes) == 1:
        return [x, *vectors]
    return [None if each is None else each.flatten(-len(axes)) for each in (x, *vectors)]


def _statistics_dtype(x: Tensor) -> torch.dtype:
    return torch.float64 if x.dtype == torch.float64 else torch.float32


def _layer_norm(
    run: Run, x: Tensor, shape: list[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> Any:
    inputs = _as_rows(x, shape, weight, bias)
    results = inputs and run("std.LayerNorm", *inputs, U=_statistics_dtype(x), epsilon=eps)
    if results is None:
        return None
    y, *statistics = results
    if len(shape) > 1:
        y = y.view(x.shape)
        statistics = [each.view(*x.shape[: -len(shape)], *[1] * len(shape)) for each in statistics]
    if x.is_cpu and x.element_size() < 4:
        statistics = [each.to(x.dtype) for each in statistics]
    return y, *statistics


def _rms_norm(
    run: Run, x: Tensor, shape: list[int], weight: Tensor | None = None, eps: float | None = None
) -> Any:
    # The stock result of any other input has a layout of its own.
    inputs = _as_rows(x, shape, weight) if x.is_contiguous() else None
    epsilon = torch.finfo(_statistics_dtype(x)).eps if eps is None else eps
    y = run("std.RmsNorm", *inputs, epsilon=epsilon) if inputs else None
    # A view would be tracked as one, since a composite operator runs above autograd.
    return y if y is None or len(shape) == 1 else y.resize_(x.shape)


def _laid_out_like(x: Tensor, y: Tensor) -> Tensor:
    return y if x.is_contiguous() else torch.empty_like(x).copy_(y)


def _gelu(run: Run, x: Tensor, approximate: str = "none") -> Any:
    y = run("std.Gelu", x, approximate=approximate)
    return None if y is None else _laid_out_like(x, y)


def _attend(
    run: Run, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **attrs: Any
) -> Any:
    """Gives the output and the logarithm of the softmax's denominator."""
    if attrs["scale"] is not None and not (math.isfinite(attrs["scale"]) and attrs["scale"]):
        return None
    attrs["scale"] = attrs["scale"] or 0.0
    masks = (mask, None) if mask is None or mask.dtype == torch.bool else (None, mask)
    results = run("std.Attention", query, key, value, *masks, U=_statistics_dtype(query), **attrs)
    if results is None:
        return None
    y, log_sum = results
    # PyTorch gives zeros, rather than NaN, for a query that sees no key.
    is_blind = log_sum.isneginf()
    if y.is_cuda or is_blind.any():
        y.masked_fill_(is_blind.unsqueeze(-1), 0)
        log_sum.masked_fill_(is_blind, 0)
    return _laid_out_like(query, y) if y.shape == query.shape else y, log_sum


def _flash_attention(
    run: Run,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0,
    is_causal: bool = False,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Any:
    if dropout_p or key.shape != value.shape:
        return None
    if attn_mask is not None and (attn_mask.dim() not in (2, 4) or attn_mask.dtype == torch.bool):
        return None
    results = _attend(run, query, key, value, attn_mask, is_causal=is_causal, scale=scale)
    return results and (results[0], results[1].mT.contiguous().mT)


def _attention(
    run: Run,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    if dropout_p or (query.shape[1:2] != key.shape[1:2] and not enable_gqa):
        return None
    if attn_mask is not None and (is_causal or attn_mask.dim() < 2):
        return None
    results = _attend(run, query, key, value, attn_mask, is_causal=is_causal, scale=scale)
    return results and results[0]


class Route(NamedTuple):
    """An operator of aten, and the ops that it may be run with."""

    operator: str
    ops: tuple[str, ...]
    function: Callable[..., Any]
    # Autograd differentiates it through the operators that its stock kernel calls.
    is_composite: bool = False
    devices: tuple[str, ...] = ("cpu", "cuda")


def _product_routes(operator: str, op: str, function: Callable[..., Any]) -> list[Route]:
    return [Route(operator, (op,), function), Route(f"{operator}.out", (op,), _into_out(function))]


ROUTES = [
    *_product_routes("mm", "MatMul", _mm),
    *_product_routes("addmm", "MatMul", _with_addend(_mm)),
    *_product_routes("bmm", "BatchMatMulV2", _bmm),
    *_product_routes("baddbmm", "BatchMatMulV2", _with_addend(_bmm)),
    Route("convolution", ("Conv2D", "DepthwiseConv2dNative", "Conv2DBackpropInput"), _convolution),
    Route("_softmax", ("Softmax",), _along_axis("Softmax")),
    Route("_log_softmax", ("LogSoftmax",), _along_axis("LogSoftmax")),
    Route("native_layer_norm", ("std.LayerNorm",), _layer_norm),
    Route("rms_norm", ("std.RmsNorm",), _rms_norm, is_composite=True),
    Route("gelu", ("std.Gelu",), _gelu),
    Route("scaled_dot_product_attention", ("std.Attention",), _attention, is_composite=True),
    Route(
        "_scaled_dot_product_flash_attention_for_cpu",
        ("std.Attention",),
        _flash_attention,
        devices=("cpu",),
    ),
]
