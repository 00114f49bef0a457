"""Runs before TensorFlow is imported."""

import os

from command import PREFIX, SEED

# The reference is TensorFlow's own CPU kernels, not oneDNN's.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def pytest_report_header() -> str:
    return f"opdock: {PREFIX}, OPDOCK_TEST_SEED={SEED}"
