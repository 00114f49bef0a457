"""Attention and a language model beside PyTorch, in its own environment.

It prints a line of JSON for each contestant in each piece of work, for main.py to judge.

    torch_work.py attention | language-model THREADS
"""

import contextlib
import functools
import json
import sys
import time
from collections.abc import Mapping
from typing import Any

import torch
from comparison import OURS, disabled_features, race
from torch.nn.functional import scaled_dot_product_attention

import opdock

PEER = "PyTorch"
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT_TOKENS, NEW_TOKENS, ROUNDS = 128, 12, 9


def report(work: str, samples: Mapping[str, list[float]]) -> None:
    for contestant, seconds in samples.items():
        print(json.dumps({"work": work, "contestant": contestant, "seconds": seconds}))


def require_agreement(ours: torch.Tensor, theirs: torch.Tensor, error: float) -> None:
    if not (ours.float() - theirs.float()).norm() <= error * theirs.float().norm():
        raise AssertionError("the results differ")


def attention() -> None:
    """Heads have 64 elements. Some builds of PyTorch are faster in float32 than in bfloat16."""
    torch.set_num_threads(1)
    op = opdock.Context(threads=1, disabled_cpu_features=disabled_features()).ops["std.Attention"]
    for dtype in (torch.float32, torch.bfloat16):
        for tokens, is_causal in [(128, False), (512, False), (2048, False), (2048, True)]:
            inputs = torch.randn(3, 1, 4096 // tokens, tokens, 64).to(dtype).unbind()
            runs: dict[str, Any] = {
                name: functools.partial(function, *inputs, is_causal=is_causal)
                for name, function in {OURS: op, PEER: scaled_dot_product_attention}.items()
            }
            if dtype != torch.float32:
                wide = [x.float() for x in inputs]
                runs[f"{PEER} in float32"] = functools.partial(
                    scaled_dot_product_attention, *wide, is_causal=is_causal
                )
            ours = torch.from_dlpack(runs[OURS]()[0])
            require_agreement(ours, runs[PEER](), 16 * torch.finfo(dtype).eps)
            name = str(dtype).removeprefix("torch.")
            report(
                f"{name}, {4096 // tokens} heads, {tokens:,} tokens" + ", causal" * is_causal,
                race(runs, 1),
            )


def generate(model: Any, tokens: torch.Tensor) -> tuple[float, float, torch.Tensor]:
    """The time of the prompt, that of each later token, and the last logits."""
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    start = clock()
    output = model(tokens[:, :PROMPT_TOKENS], logits_to_keep=1)
    middle = clock()
    for token in tokens[:, PROMPT_TOKENS:].split(1, 1):
        output = model(token, cache=output.cache)
    return middle - start, (clock() - middle) / NEW_TOKENS, output.logits


def language_model(threads: int) -> None:
    import transformers

    torch.set_num_threads(threads)
    opdock.configure(disabled_cpu_features=disabled_features())
    model = transformers.AutoModelForCausalLM.from_pretrained(LANGUAGE_MODEL, dtype=torch.bfloat16)
    tokens = torch.randint(1000, 20000, (1, PROMPT_TOKENS + NEW_TOKENS))
    blocks: dict[str, Any] = {OURS: opdock.torch.accelerate, PEER: contextlib.nullcontext}
    rounds: dict[str, list[Any]] = {name: [] for name in blocks}
    for _ in range(1 + ROUNDS):
        for name, block in blocks.items():
            with block(), torch.inference_mode():
                rounds[name].append(generate(model, tokens))
    require_agreement(rounds[OURS][0][2], rounds[PEER][0][2], 0.1)
    for index, work in enumerate([f"a prompt of {PROMPT_TOKENS} tokens", "each later token"]):
        times = {name: [each[index] for each in done[1:]] for name, done in rounds.items()}
        report(f"SmolLM2-135M in bfloat16, {work}", times)


if __name__ == "__main__":
    torch.manual_seed(0)
    if sys.argv[1] == "attention":
        attention()
    else:
        language_model(int(sys.argv[2]))
