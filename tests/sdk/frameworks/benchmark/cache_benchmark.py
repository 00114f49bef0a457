"""Times the example llm's write of one token into KV caches of 1 MiB and of 1 GiB."""

import jax
import torch
from harness import RMS_NORM, compare

import opdock

LLM = RMS_NORM.with_name("llm.so")
PAGE = (16, 8, 128)
PAGES = {"1 MiB": 16, "1 GiB": 16 * 1024}  # Of the keys and the values together, in bfloat16.

write = opdock.torch.load(LLM).CacheWrite
token, slots = torch.ones(1, *PAGE[1:], dtype=torch.bfloat16), torch.tensor([5])
caches = {
    size: [torch.zeros(pages, *PAGE, dtype=torch.bfloat16) for _ in "kv"]
    for size, pages in PAGES.items()
}
statements = {size: f"function(*caches['{size}'], token, token, slots)" for size in PAGES}
compiled = torch.compile(lambda *inputs: write(*inputs), dynamic=True, fullgraph=True)
for title, function in (("PyTorch, eager", write), ("PyTorch, compiled", compiled)):
    compare(title, statements, {**globals(), "function": function})
assert all(cache[0, 5].eq(1).all() for pair in caches.values() for cache in pair)

donating = jax.jit(opdock.jax.load(LLM).CacheWrite, donate_argnums=(0, 1))
token, slots = jax.numpy.ones((1, *PAGE[1:]), "bfloat16"), jax.numpy.array([5])
caches = {
    size: [jax.numpy.zeros((pages, *PAGE), "bfloat16") for _ in "kv"]
    for size, pages in PAGES.items()
}


def step(size):
    caches[size] = jax.block_until_ready(donating(*caches[size], token, token, slots))


compare("JAX, with donation", {size: f"step('{size}')" for size in PAGES}, globals())
