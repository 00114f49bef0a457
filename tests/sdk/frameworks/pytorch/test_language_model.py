"""SmolLM2-135M on the example `llm` and under `accelerate`, against stock. It is downloaded."""

import pytest
import torch
from support import IS_THOROUGH, LLM

import opdock

pytestmark = pytest.mark.skipif(not IS_THOROUGH, reason="it needs OPDOCK_THOROUGH=1")

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PAGES, PAGE_SIZE = 8, 16


@pytest.fixture(scope="module")
def model():
    transformers = pytest.importorskip("transformers")
    return transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)


@pytest.fixture(scope="module")
def prompt():
    tokenizer = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(NAME)
    return tokenizer("The three longest rivers of Europe are", return_tensors="pt").input_ids


def logits_of(model, tokens, caches=None, start=0):
    """The model's own layers, with the example's norm, attention and cache."""
    llm, config = opdock.torch.load(LLM), model.config
    positions = torch.arange(start, start + tokens.shape[1])
    x = model.model.embed_tokens(tokens)
    cos, sin = (each[:, :, None] for each in model.model.rotary_emb(x, positions[None]))
    residual = torch.zeros_like(x)

    def norm(module):
        return llm.AddRmsNorm(x, residual, module.weight, epsilon=config.rms_norm_eps)

    def rotate(heads):
        first, second = heads.chunk(2, -1)
        return heads * cos + torch.cat([-second, first], -1) * sin

    for index, layer in enumerate(model.model.layers):
        x, residual = norm(layer.input_layernorm)
        attention = layer.self_attn
        q, k, v = (
            each(x).unflatten(-1, (-1, attention.head_dim))
            for each in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        q, k = rotate(q), rotate(k)
        if caches is not None:
            llm.CacheWrite(*caches[index], k[0], v[0], positions)
            k, v = (cache.flatten(0, 1)[None, : positions[-1] + 1] for cache in caches[index])
        heads = llm.Attention(*(each.transpose(1, 2) for each in (q, k, v)), causal=True)
        x = attention.o_proj(heads.transpose(1, 2).flatten(2))
        x, residual = norm(layer.post_attention_layernorm)
        x = layer.mlp(x)
    return model.lm_head(norm(model.model.norm)[0])


@torch.no_grad()
def test_greedy_tokens_are_the_same(model, prompt):
    want = model.generate(prompt, do_sample=False, max_new_tokens=32)
    config = model.config
    caches = torch.zeros(
        config.num_hidden_layers, 2, PAGES, PAGE_SIZE, config.num_key_value_heads, config.head_dim
    )
    tokens, done = prompt, 0
    while tokens.shape[1] < want.shape[1]:
        following = logits_of(model, tokens[:, done:], caches, done)[:, -1:].argmax(-1)
        tokens, done = torch.cat([tokens, following], 1), tokens.shape[1]
    assert tokens.tolist() == want.tolist()


def test_gradients_are_the_same(model, prompt):
    def gradients(logits):
        loss = torch.nn.functional.cross_entropy(logits[0, :-1], prompt[0, 1:])
        return torch.autograd.grad(loss, list(model.parameters()))

    for got, want in zip(
        gradients(logits_of(model, prompt)), gradients(model(prompt).logits), strict=True
    ):
        assert (got - want).norm() <= 1e-3 * want.norm()


@torch.no_grad()
def test_greedy_tokens_are_the_same_under_accelerate(model, prompt):
    want = model.generate(prompt, do_sample=False, max_new_tokens=32)
    with opdock.torch.accelerate(everything=True) as report:
        tokens = model.generate(prompt, do_sample=False, max_new_tokens=32)
    assert tokens.tolist() == want.tolist()
    steps, layers = tokens.shape[1] - prompt.shape[1], model.config.num_hidden_layers
    assert report.calls["cpu"]["mm"] == steps * (7 * layers + 1)
    assert report.calls["cpu"]["scaled_dot_product_attention"] == steps * layers
