"""Runs ONNX models through the execution provider, with ONNX Runtime's own CPU provider forbidden.

Usage: provider_checks.py [--small] DEVICE...
"""

import sys
import tempfile
from pathlib import Path

import networks
import numpy as np
import onnx_writer
import onnxruntime

import opdock

RUNS = 4  # Enough for CUDA to replay a graph.


def check(path: Path, device: str) -> None:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    opdock.onnxruntime.add_provider(options, device=device)
    ours = onnxruntime.InferenceSession(path, options)
    stock = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for seed in range(RUNS):
        x = np.random.default_rng(seed).standard_normal(stock.get_inputs()[0].shape, np.float32)
        actual, expected = (each.run(None, {"x": x})[0] for each in (ours, stock))
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4 * abs(expected).max())


def main(arguments: list[str]) -> None:
    chosen = [networks.transformer, networks.resnet_50]
    if "--small" in arguments:
        chosen, networks.LAYERS, networks.TOKENS = chosen[:1], 1, 5
    for network in chosen:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model.onnx"
            onnx_writer.write(network, 1, path)
            for device in [each for each in arguments if each != "--small"]:
                check(path, device)
                print(f"{network.__name__} on {device}: ok")


if __name__ == "__main__":
    main(sys.argv[1:])
