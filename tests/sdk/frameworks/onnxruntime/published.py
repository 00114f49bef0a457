"""Published models, from Hugging Face, and inputs for them."""

import os
import subprocess
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

MINILM = "Xenova/all-MiniLM-L6-v2"
FILES = {
    "minilm": (MINILM, "onnx/model.onnx"),
    "quantized_minilm": (MINILM, "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}


def path_of(name):
    if name != "resnet18":
        return hf_hub_download(*FILES[name])
    exported = Path(os.environ["OPDOCK_TEST_STAGE"]) / "resnet18.onnx"
    if not exported.exists():
        weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
        script = Path(__file__).with_name("export_resnet.py")
        command = [os.environ["OPDOCK_TEST_TORCH_PYTHON"], script, weights, exported]
        subprocess.run(command, check=True)
    return str(exported)


def feeds_of(name, batch, length):
    random = np.random.default_rng([batch, length])
    if name == "resnet18":
        return {"images": random.normal(size=(batch, 3, 224, 224)).astype(np.float32)}
    if name == "piper":
        # These scales turn its noise off.
        return {
            "input": random.integers(1, 130, (batch, length)),
            "input_lengths": np.full(batch, length),
            "scales": np.float32([0, 1, 0]),
        }
    if name == "kokoro":
        return {
            "input_ids": random.integers(1, 170, (1, length)),
            "style": random.normal(0, 0.1, (1, 256)).astype(np.float32),
            "speed": np.float32([1]),
        }
    lengths = length - np.arange(batch)[:, None]
    return {
        "input_ids": random.integers(1000, 20000, (batch, length)),
        "attention_mask": (np.arange(length) < lengths).astype(np.int64),
        "token_type_ids": np.zeros((batch, length), np.int64),
    }
