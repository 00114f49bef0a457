"""Builds a network of networks.py as eager PyTorch calls, channels last, batch norm folded."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from networks import EPSILON, fold_batch_norm
from torch.nn import functional


class TorchWriter:
    """A tensor is its place in a list of values, where the input comes first."""

    def __init__(self, device: str, dtype: str) -> None:
        self.device, self.dtype = device, getattr(torch, dtype)
        self.steps: list[tuple[Callable[..., Any], tuple[int, ...]]] = []

    @torch.inference_mode()
    def run(self, x: Any) -> Any:
        """From a NumPy array of float32 to another, as `opdock bench` times a model."""
        values = [torch.from_numpy(x).to(self.device).to(self.dtype)]
        for function, inputs in self.steps:
            values.append(function(*[values[index] for index in inputs]))
        return values[-1].float().cpu().numpy()

    def step(self, function: Callable[..., Any], *inputs: int) -> int:
        self.steps.append((function, inputs))
        return len(self.steps)

    def weights(self, *arrays: Any) -> list[Any]:
        return [torch.tensor(each).to(self.device, self.dtype) for each in arrays]

    def images(self, *sizes: int) -> int:
        return self.step(lambda x: x.permute(0, 3, 1, 2), 0)

    def tokens(self, *sizes: int) -> int:
        return 0

    def conv(
        self, x: int, kernel: Any, stride: int, pads: Sequence[int], depthwise: bool, norm: Any
    ) -> int:
        assert pads[0] == pads[1] and not depthwise
        kernel, bias = self.weights(*fold_batch_norm(kernel, depthwise, norm))
        kernel = kernel.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        return self.step(lambda x: functional.conv2d(x, kernel, bias, stride, pads[0]), x)

    def activate(self, x: int, op: str) -> int:
        return self.step(getattr(functional, op.lower()), x)

    def add(self, x: int, y: int) -> int:
        return self.step(torch.add, x, y)

    def max_pool(self, x: int) -> int:
        return self.step(lambda x: functional.max_pool2d(x, 3, 2, 1), x)

    def classify(self, x: int, kernel: Any, bias: Any) -> int:
        logits = self.dense(self.step(lambda x: x.mean((2, 3)), x), kernel, bias)
        return self.step(lambda x: x.softmax(-1), logits)

    def dense(self, x: int, kernel: Any, bias: Any) -> int:
        terms = self.weights(kernel.T.copy(), bias)
        return self.step(lambda x: functional.linear(x, *terms), x)

    def layer_norm(self, x: int, scale: Any, offset: Any) -> int:
        scale, offset = self.weights(scale, offset)
        return self.step(lambda x: functional.layer_norm(x, scale.shape, scale, offset, EPSILON), x)

    def gelu(self, x: int) -> int:
        return self.step(functional.gelu, x)

    def attend(self, query: int, key: int, value: int, tokens: int, heads: int, size: int) -> int:
        def attention(*operands: Any) -> Any:
            split = [x.view(-1, tokens, heads, size).transpose(1, 2) for x in operands]
            return functional.scaled_dot_product_attention(*split).transpose(1, 2).flatten(2)

        return self.step(attention, query, key, value)
