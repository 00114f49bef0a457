"""Runs opdock's kernels and models from Python.

The modules `torch`, `tensorflow`, `jax` and `onnxruntime` put a plugin's ops into those frameworks.
Each imports its framework only when it is first used.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from opdock._bench import Benchmark, bench
from opdock._bridge import configure
from opdock._build import build
from opdock._check import CheckFailed, check
from opdock._context import Context, Device, Plugin
from opdock._errors import (
    AbortedError,
    AlreadyExistsError,
    CancelledError,
    DataLossError,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    InternalError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
    UnimplementedError,
    UnknownError,
)
from opdock._installation import plugin_path, prefix
from opdock._model import Model
from opdock._native import Tensor
from opdock._native import version as __version__
from opdock._op import Op, Ops
from opdock._schema import Arg, Attr, Schema, Spec

__all__ = [
    "AbortedError",
    "AlreadyExistsError",
    "Arg",
    "Attr",
    "Benchmark",
    "CancelledError",
    "CheckFailed",
    "Context",
    "DataLossError",
    "DeadlineExceededError",
    "Device",
    "Error",
    "FailedPreconditionError",
    "InternalError",
    "InvalidArgumentError",
    "Model",
    "NotFoundError",
    "Op",
    "Ops",
    "OutOfRangeError",
    "PermissionDeniedError",
    "Plugin",
    "ResourceExhaustedError",
    "Schema",
    "Spec",
    "Tensor",
    "UnauthenticatedError",
    "UnavailableError",
    "UnimplementedError",
    "UnknownError",
    "__version__",
    "bench",
    "build",
    "check",
    "configure",
    "plugin_path",
    "prefix",
]

if TYPE_CHECKING:
    from opdock import jax as jax
    from opdock import onnxruntime as onnxruntime
    from opdock import tensorflow as tensorflow
    from opdock import torch as torch
else:

    def __getattr__(name: str) -> ModuleType:
        if name in ("jax", "onnxruntime", "tensorflow", "torch"):
            return importlib.import_module(f"opdock.{name}")
        raise AttributeError(f"module 'opdock' has no attribute '{name}'")
