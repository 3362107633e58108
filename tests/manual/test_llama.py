"""The decoder of examples/llama.py, on small random weights, beside one in NumPy with no cache."""

import collections
import itertools
import re
from dataclasses import asdict
from types import SimpleNamespace

import gguf
import numpy as np
import pytest

from examples.llama import GROUP, PAGE, QUANTISE, SAMPLE, Llama, Sampling
from examples.operations import LLAMA_LAYER
from tests.conformance.compare import assert_close
from tests.support.basics import normal
from tests.support.servers import trusting

CONFIG = SimpleNamespace(
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
    head_dim=16,
    rms_norm_eps=1e-5,
    rope_parameters=dict(rope_theta=100.0),
)
WIDTH, WORDS, PAGES = 64, 50, 5
SHAPES = {
    "input_layernorm": (WIDTH,),
    "post_attention_layernorm": (WIDTH,),
    **dict.fromkeys(["k_proj", "v_proj"], (32, WIDTH)),
    **dict.fromkeys(["q_proj", "o_proj", "gate_proj", "up_proj", "down_proj"], (WIDTH, WIDTH)),
}
PROMPT = [word * 7 % WORDS for word in range(PAGE - 2)]


def random_weights():
    shapes = {f"layers.{n}.{name}": shape for n in range(2) for name, shape in SHAPES.items()}
    shapes |= dict(embed_tokens=(WORDS, WIDTH), lm_head=(WORDS, WIDTH), norm=(WIDTH,))
    return {
        f"{name}.weight": normal(*shape, seed=seed) / 8 + (len(shape) == 1)
        for seed, (name, shape) in enumerate(shapes.items())
    }


def logits_of(weights, tokens):
    """Those of the token after the last."""
    w = {name.removesuffix(".weight"): value.astype(float) for name, value in weights.items()}
    turns = np.exp(1j * np.outer(np.arange(len(tokens)), 100.0 ** -np.linspace(0, 1, 8, False)))

    def norm(x, name):
        return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + CONFIG.rms_norm_eps) * w[name]

    def heads(x, name):
        x = (x @ w[name].T).reshape(len(tokens), -1, 16).swapaxes(0, 1)
        return x.repeat(4 // len(x), 0)

    def rotated(x):
        return (x[..., :8] + 1j * x[..., 8:]) * turns

    x = w["embed_tokens"][tokens]
    for layer in ("layers.0.", "layers.1."):
        a = norm(x, layer + "input_layernorm")
        q, k, v = (heads(a, f"{layer}{name}_proj") for name in "qkv")
        p = np.tril(np.exp((rotated(q) @ rotated(k).conj().mT).real / 4))
        x = x + np.hstack(p / p.sum(-1, keepdims=True) @ v) @ w[layer + "o_proj"].T
        b = norm(x, layer + "post_attention_layernorm")
        gate, up = b @ w[layer + "gate_proj"].T, b @ w[layer + "up_proj"].T
        x = x + (gate / (1 + np.exp(-gate)) * up) @ w[layer + "down_proj"].T
    return (w["lm_head"] @ norm(x[-1], "norm")).astype(np.float32)


def greedy(weights, prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(logits_of(weights, tokens).argmax()))
    return tokens[len(prompt) :]


def in_four_bits(pool, weight):
    made = pool.run(QUANTISE, dict(w=weight), outputs=["codes", "scales"])
    return made["codes"].astype(np.float32) * made["scales"].astype(np.float32).repeat(GROUP, 1)


def test_four_bits_are_nearer_than_llama_cpps(pool):
    weight = np.random.default_rng(0).standard_normal((40, 4 * GROUP), np.float32)
    weight[3] = 0
    q4_0 = gguf.GGMLQuantizationType.Q4_0
    ours, theirs = (
        (abs(weight) * (rounded - weight) ** 2).sum()
        for rounded in (
            in_four_bits(pool, weight),
            gguf.dequantize(gguf.quantize(weight, q4_0), q4_0),
        )
    )
    assert ours < theirs


@pytest.mark.parametrize(
    ("precision", "bound"),
    [
        ("f32", 1e-4),
        pytest.param("bf16", 5e-2, marks=pytest.mark.long),
        ("int4", 5e-2),
    ],
)
def test_logits_of_a_prompt_and_of_tokens_that_cross_a_page(pool, precision, bound):
    weights = random_weights()
    llama = Llama(pool, CONFIG, weights.items(), precision, PAGES)
    if precision == "int4":
        weights = {name: in_four_bits(pool, w) if w.ndim == 2 else w for name, w in weights.items()}
    table, seen = np.int32([3, 1, -1, -1, -1]), []
    for tokens in (PROMPT, [4], [9], [2], [30]):
        got = llama.step(tokens, len(seen), table, outputs=["logits"])["logits"]
        seen += tokens
        assert_close(got, logits_of(weights, seen), bound)


def test_one_operation_to_a_statement_gives_the_same_logits(pool):
    weights = random_weights()
    llama = Llama(pool, CONFIG, weights.items(), pages=PAGES, layer=LLAMA_LAYER)
    table, seen = np.int32([3, 1, -1, -1, -1]), []
    for tokens in (PROMPT, [4], [9], [2]):
        got = llama.step(tokens, len(seen), table, outputs=["logits"])["logits"]
        seen += tokens
        assert_close(got, logits_of(weights, seen), 1e-4)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_one_operation_to_a_statement_plans_eight_kernels_a_layer(each_pool, precision):
    def kernels(layers):
        config = SimpleNamespace(**vars(CONFIG) | dict(num_hidden_layers=layers))
        llama = Llama(each_pool, config, random_weights().items(), precision, PAGES, LLAMA_LAYER)
        return len(each_pool.explain(**llama.request([4], 3, np.int32(range(PAGES)))).kernels)

    assert kernels(2) - kernels(1) <= 8


def test_a_token_takes_a_handful_of_calls_to_the_driver(start_server, tmp_path):
    calls, weights = tmp_path / "calls", random_weights()
    # A simulated token takes longer than the usual slice.
    env = trusting("sm_90", calls=calls) | {"TILEPOOL_INTERNAL_SLICE_MS": "600000"}
    pool = start_server(env=env).connect()
    tokens = Llama(pool, CONFIG, weights.items(), pages=PAGES).generate(PROMPT)
    before = list(itertools.islice(tokens, 6))
    calls.write_text("")
    assert [*before, next(tokens)] == greedy(weights, PROMPT, 7)
    made = collections.Counter(calls.read_text().split())
    assert made["cuGraphLaunch"] == 1
    assert [name for name in made if re.search("LaunchKernel|TensorMap|SetParams", name)] == []
    del made["cuStreamQuery"]  # The watch for a hang asks for as long as the kernels take.
    assert made.total() < 30  # The rest move the token, its place and its pages, and wait.


def test_sequences_share_the_cache_and_compile_nothing_after_two_tokens(pool):
    weights = random_weights()
    llama = Llama(pool, CONFIG, weights.items(), pages=PAGES)
    first, second = llama.generate(PROMPT), llama.generate(PROMPT[::-1])
    opening = [next(first), next(first)]
    compilations = pool.status().compilations

    mine, other = zip(*itertools.islice(zip(first, second, strict=True), 8), strict=True)
    assert [*opening, *mine] == greedy(weights, PROMPT, 10)
    assert list(other) == greedy(weights, PROMPT[::-1], 8)

    # The first stops when the cache is full, after it has taken over the second's pages.
    second.close()
    assert [*opening, *mine, *first] == greedy(weights, PROMPT, PAGES * PAGE - len(PROMPT) + 1)
    assert pool.status().compilations == compilations


ODDS = np.array([2, 8, 0, 1, 4, 1])


@pytest.mark.parametrize(
    ("sampling", "odds"),
    [
        (Sampling(), ODDS),
        (Sampling(temperature=2, seed=1), np.sqrt(ODDS)),
        (Sampling(top_k=4), [2, 8, 0, 1, 4, 0]),  # Of two that are as likely, the first stays.
        (Sampling(top_p=0.8), [2, 8, 0, 0, 4, 0]),  # The third takes the total from 12/16 to 14/16.
        (Sampling(top_k=3, top_p=0.8), [0, 8, 0, 0, 4, 0]),  # Two have 12/14 of what top-k leaves.
        (Sampling(temperature=0.5, top_p=0.7), [0, 1, 0, 0, 0, 0]),  # One has 64/86.
    ],
)
def test_sampling_has_the_right_cut_offs_and_distribution(pool, sampling, odds):
    with np.errstate(divide="ignore"):
        inputs = dict(asdict(sampling), logits=pool.put(np.log(ODDS, dtype=np.float32)))
    draws = [int(pool.run(SAMPLE, dict(inputs, draw=draw))) for draw in range(500)]
    counts, chances = np.bincount(draws, minlength=len(ODDS)), odds / np.sum(odds)
    assert list(counts > 0) == list(chances > 0)
    deviation = np.sqrt(len(draws) * chances * (1 - chances))
    assert all(abs(counts - len(draws) * chances) <= 4 * deviation)


def test_sampled_tokens_follow_the_seed_and_are_among_the_likeliest(pool):
    weights = random_weights()
    llama = Llama(pool, CONFIG, weights.items(), pages=PAGES)

    def answer(seed):
        return list(itertools.islice(llama.generate(PROMPT, Sampling(top_k=3, seed=seed)), 12))

    tokens = answer(1)
    compilations = pool.status().compilations
    assert tokens == answer(1) != answer(2)
    assert pool.status().compilations == compilations
    ranks = [
        list(np.argsort(-logits_of(weights, PROMPT + tokens[:n]))).index(token)
        for n, token in enumerate(tokens)
    ]
    assert set(ranks) == {0, 1, 2}


@pytest.mark.parametrize(
    "setting",
    [dict(temperature=0), dict(temperature=np.nan), dict(top_k=0), dict(top_p=1.5), dict(seed=-1)],
)
def test_settings_that_make_no_distribution_are_refused(setting):
    with pytest.raises(ValueError, match="must be"):
        Sampling(**setting)
