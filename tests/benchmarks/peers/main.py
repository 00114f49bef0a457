"""Runs opdock beside its peers, and prints tables. Exits with 1 if a target is missed."""

import argparse
import ctypes
import json
import os
import subprocess
import sys
from pathlib import Path

# The libraries read these as they load. OpenBLAS should pick its own best kernels.
os.environ |= {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

from comparison import HEADER, OURS, Comparison  # noqa: E402

AS_AVX2 = {
    "OPDOCK_BENCH_DISABLED_FEATURES": "avx512f,avxvnni",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}


def samples_from(command, **settings):
    """For each piece of work, each contestant's times."""
    samples = {}
    for line in subprocess.check_output(command, **settings).splitlines():
        record = json.loads(line)
        samples.setdefault(record["work"], {})[record["contestant"]] = record["seconds"]
    return samples.items()


def kernel_samples(options, *arguments):
    program = options.built / "kernels"
    # The peers need their own, newer C++ library.
    environment = os.environ | ONE_THREAD | {"LD_PRELOAD": options.libraries / "libstdc++.so.6"}
    return samples_from([program, *arguments], cwd=f"{program}.runfiles/opdock", env=environment)


def torch_samples(options, *arguments):
    return samples_from(
        [options.torch_python, Path(__file__).with_name("torch_work.py"), *arguments]
    )


def calls(options):
    libraries = [options.built / f"{peer}_calls.so" for peer in ("tvm_ffi", "torch")]
    (prepared, held), (by_name, named) = kernel_samples(options, "calls", *libraries)
    yield Comparison("Calls", prepared, held, 1.3, 3)
    for peer, targets in {"tvm-ffi": (1, 2), "PyTorch": (5, 10)}.items():
        yield Comparison(
            "Calls", f"{by_name} ({peer})", {OURS: named[OURS], peer: named[peer]}, *targets
        )


def products(options):
    libraries = [options.libraries / name for name in ("libdnnl.so", "libopenblas.so")]
    for work, samples in kernel_samples(options, "products", *libraries):
        yield Comparison("MatMul", work, samples, 0.9, 1.05)


def low_precision(options):
    for work, samples in kernel_samples(
        options, "low-precision", options.built / "onednn_product.so"
    ):
        yield Comparison("bfloat16 and int8 products", work, samples, 0.9, 1.1)


def attention(options):
    for work, samples in torch_samples(options, "attention"):
        yield Comparison("Attention", work, samples, 1, 1.3)


def language_model(options, threads):
    group = "Under accelerate" + " on two threads" * (threads > 1)
    targets = [(1, 1.3), (1.2, 1.8)] if threads == 1 else [(1,), (1,)]
    found = torch_samples(options, "language-model", str(threads))
    for (work, samples), each in zip(found, targets, strict=True):
        yield Comparison(group, work, samples, *each)


def bandwidth(options):
    for work, samples in kernel_samples(options, "bandwidth"):
        yield Comparison("Bandwidth", work, samples, 0.8, 0.95)


def pool(options):
    # Where both do the same, they differ by the machine's noise.
    for work, samples in kernel_samples(options, "pool"):
        yield Comparison("Small ops on two threads", work, samples, 0.95)


def models():
    """Imported late, since the frameworks take long to load."""
    import models

    return models


def onnx_models():
    import onnx_models

    return onnx_models


PARTS = {
    "calls": calls,
    "networks": lambda options: models().networks(1, [1, 8]),
    "published": lambda options: (
        models().published(options.cases, options.prefix) if options.cases else []
    ),
    "provider": lambda options: onnx_models().provider(1),
    "accelerate": lambda options: language_model(options, 1),
    "products": products,
    "low-precision": low_precision,
    "4-bit": lambda options: onnx_models().four_bits(),
    "attention": attention,
    "bandwidth": bandwidth,
    "start-up": lambda options: models().start_up(
        options.prefix, options.built / "onnxruntime_once"
    ),
    "threads": lambda options: models().networks(2, [1]),
    "provider-threads": lambda options: onnx_models().provider(2),
    "accelerate-threads": lambda options: language_model(options, 2),
    "pool": pool,
}


def keep_to_avx2(options):
    """ONNX Runtime has no switch, so it needs a processor that can hide features from it."""
    os.environ |= AS_AVX2
    hide = ctypes.CDLL(options.built / "hide_avx512.so").hide_avx512
    hide.restype = ctypes.c_bool
    parts = {"networks", "threads", "provider", "provider-threads", "4-bit"} & set(options.parts)
    if parts and not hide():
        sys.exit(
            f"with --avx2, these need cpuid_fault in /proc/cpuinfo: {', '.join(sorted(parts))}"
        )


def main():
    parser = argparse.ArgumentParser(prog="./dev bench peers", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default"
    )
    parser.add_argument("--cases", type=Path, help="a folder of published models to time")
    parser.add_argument("--chart", type=Path, help="an SVG or PNG file to draw the ratios in")
    parser.add_argument(
        "--avx2",
        action="store_true",
        help="keep all off AVX-512 and VNNI; there is then no start-up",
    )
    for name in ("built", "libraries", "prefix", "torch-python"):
        parser.add_argument(f"--{name}", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    offered = [part for part in PARTS if not (options.avx2 and part == "start-up")]
    for part in set(options.parts) - set(offered):
        parser.error(f"there is no part '{part}'{' with --avx2' * options.avx2}")
    options.parts = options.parts or offered
    if options.avx2:
        keep_to_avx2(options)
    comparisons = []
    for part in options.parts:
        for comparison in PARTS[part](options):
            if not comparisons or comparison.group != comparisons[-1].group:
                print(f"\n### {comparison.group}\n\n{HEADER}")
            print(comparison.row(), flush=True)
            comparisons.append(comparison)
    if options.chart:
        import chart

        chart.draw(comparisons, options.chart)
    return any(comparison.is_missed for comparison in comparisons)


if __name__ == "__main__":
    sys.exit(main())
