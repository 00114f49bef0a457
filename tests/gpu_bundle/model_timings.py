"""Times whole models on devices, beside PyTorch eager at the same precision, and compares results.

Each time is the median of whole runs, from an input in host memory to an output there.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import graph_writer
import networks
import numpy as np

Network = Callable[[Any, int], Any]

# How far the norm of a result's error may be from zero, beside the norm of the result.
TOLERANCES = {"float32": 1e-3, "bfloat16": 0.1}


def small_network(writer: Any, batch: int) -> Any:
    weights = networks.Weights()
    kernel = weights.normal([3, 3, 3, 16], 0.2)
    x = writer.conv(writer.images(batch, 12), kernel, 2, (1, 1), False, weights.batch_norm(16))
    return writer.classify(writer.max_pool(writer.activate(x, "Relu")), *weights.dense(16, 10))


def time_opdock(opdock: str, folder: Path, flags: list[str]) -> tuple[float, Any]:
    ends = ["--input", f"x={folder}/x.npy", "--output", f"y={folder}/y.npy"]
    command = [opdock, "bench", f"{folder}/model.pb", *ends, "--no-fallback", "--json", *flags]
    return json.loads(subprocess.check_output(command))["median_ms"], np.load(folder / "y.npy")


def time_pytorch(device: str, network: Network, dtype: str, x: Any) -> tuple[float, Any]:
    import torch
    from torch_writer import TorchWriter

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    writer = TorchWriter(device, dtype)
    network(writer, len(x))
    times = timeit.repeat(lambda: writer.run(x), number=1, repeat=30)
    return float(np.median(times[10:])) * 1e3, writer.run(x)


def compare(options: argparse.Namespace, network: Network, dtype: str, batch: int) -> bool:
    """Prints a row for each way to run it, and says whether they all agree with the first."""
    model, shape = graph_writer.write(network, batch, dtype)
    x = np.random.default_rng(1).standard_normal(shape, np.float32)
    rows = {"PyTorch": time_pytorch(options.torch, network, dtype, x)} if options.torch else {}
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "model.pb").write_bytes(model)
        np.save(Path(name) / "x.npy", x)
        for device in options.devices:
            flags = ["--device", device, *(["--runs", "3"] if options.small else [])]
            rows[device] = time_opdock(options.opdock, Path(name), flags)
            if options.cudnn and device.startswith("cuda") and network is not networks.transformer:
                rows[f"{device} with cudnn"] = time_opdock(
                    options.opdock, Path(name), [*flags, "--prefer", "cudnn"]
                )
    first, (first_time, wanted) = next(iter(rows.items()))
    errors = [np.linalg.norm(y - wanted) / np.linalg.norm(wanted) for _, y in rows.values()]
    for (title, (time, _)), error in zip(rows.items(), errors, strict=True):
        speed = f"{first_time / time:6.2f} x {first}'s speed"
        print(f"  {title:22} {time:10.3f} ms {speed}, {error:.0e} apart")
    return all(error <= TOLERANCES[dtype] for error in errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opdock", help="the command")
    parser.add_argument("devices", nargs="+")
    parser.add_argument("--torch", metavar="DEVICE", help="PyTorch's device; else it is left out")
    parser.add_argument("--cudnn", action="store_true", help="also prefer the cudnn plugin")
    parser.add_argument("--small", action="store_true", help="one tiny network, for software")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32])
    options = parser.parse_args()
    chosen: dict[str, Network] = {
        "ResNet-50": networks.resnet_50,
        "Transformer": networks.transformer,
    }
    print("The targets: CUDA at least level with PyTorch, and twice its speed at batch 1;")
    print("in float32, Vulkan at half the speed of CUDA or more")
    agreements = []
    for (name, network), dtype, batch in itertools.product(
        ({"A tiny network": small_network} if options.small else chosen).items(),
        TOLERANCES,
        [1] if options.small else options.batches,
    ):
        print(f"{name} in {dtype} at batch {batch}", flush=True)
        agreements.append(compare(options, network, dtype, batch))
    sys.exit(None if all(agreements) else "model_timings: some results are too far apart")


if __name__ == "__main__":
    main()
