"""Chats with a Llama model, SmolLM2 by default. Each token is one request: the whole decoder.

./dev python --peers examples/llama.py [--precision f32|bf16|int4] [--check] [PROMPT]
./dev python --peers examples/llama.py [--temperature T] [--top-k K] [--top-p P] [--seed N] [PROMPT]

It takes the likeliest token, unless an option of the second line is given. Then the server samples,
and only the chosen token comes back. In f32, --check compares the tokens with those of
transformers. With rounded weights it prints their error, beside llama.cpp's.
"""

from __future__ import annotations

import argparse
import math
import re
import sys
import time
from collections.abc import Generator, Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

import tilepool as tp

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PAGE = 16  # Tokens in a page of the cache.
GROUP = 32  # 4-bit weights that share a scale.

# Axes: t is a new token and j any so far, h a head of queries and g one of keys and values.
# Weights have the names that they have in the model's files.
FIRST = """
    token = tokens[t]
    x0[t, k]: f32 = embed_tokens[token, k]

    position = start + t
    page = table[position // {page}]
    slot = position % {page}

    angle = position * {theta} ** (-(d % {half}) / {half})
    cosine[t, d] = cos(angle)
    sine[t, d] = where(d < {half}, -1, 1) * sin(angle)
    partner = (d + {half}) % {dim}
"""
LAYER = """
    a{n}[t, k]: {dtype} = (
        x{n}[t, k] * rsqrt(mean(x{n}[t, k] ** 2, k) + {epsilon}) * input_layernorm{n}[k])
    q{n}[t, o] = sum(a{n}[t, k] * q_proj{n}[o, k], k)
    k{n}[t, o] = sum(a{n}[t, k] * k_proj{n}[o, k], k)
    v{n}[t, o] = sum(a{n}[t, k] * v_proj{n}[o, k], k)

    query{n}[t, h, d]: {dtype} = (
        q{n}[t, h * {dim} + d] * cosine[t, d] + q{n}[t, h * {dim} + partner] * sine[t, d])
    keys{n}[page, g, slot, d] = (
        k{n}[t, g * {dim} + d] * cosine[t, d] + k{n}[t, g * {dim} + partner] * sine[t, d])
    values{n}[page, g, slot, e] = v{n}[t, g * {dim} + e]

    key{n} = pad(keys{n}[table[j // {page}], h // {sharing}, j % {page}, d])
    value{n} = pad(values{n}[table[j // {page}], h // {sharing}, j % {page}, e])
    score{n} = sum(query{n}[t, h, d] * key{n}, d) * {scale}
    heads{n}[t, h, e] = sum(softmax(score{n}, j, where=j <= position) * value{n}, j)
    y{n}[t, o] = x{n}[t, o] + sum(heads{n}[t, k // {dim}, k % {dim}] * o_proj{n}[o, k], k)

    b{n}[t, k]: {dtype} = (
        y{n}[t, k] * rsqrt(mean(y{n}[t, k] ** 2, k) + {epsilon}) * post_attention_layernorm{n}[k])
    hidden{n}[t, o] = (
        silu(sum(b{n}[t, k] * gate_proj{n}[o, k], k)) * sum(b{n}[t, k] * up_proj{n}[o, k], k))
    x{next}[t, o] = y{n}[t, o] + sum(hidden{n}[t, k] * down_proj{n}[o, k], k)
"""
LAST = """
    last = x{n}[size(tokens, 0) - 1, k]
    final[k]: {dtype} = last * rsqrt(mean(last ** 2, k) + {epsilon}) * norm[k]
    logits[o]: f32 = sum(final[k] * {head}[o, k], k)
"""
GREEDY = "choice = argmax(logits[o], o)"
# r is a rank among the top_k likeliest tokens. The fewest of those whose probabilities reach top_p
# stay, up to rank `cut`. They share out a line, and the one that a random point falls on is chosen.
SAMPLE = """
    count = minimum(top_k, size(logits, 0))
    ranked[r:count] = sort(logits[o], o, at=r, descending=True)
    candidates[r:count] = argsort(logits[o], o, at=r, descending=True)
    mass[r] = cumsum(softmax((ranked[r] - ranked[0]) / temperature, r), r)
    cut[()] = sum(mass[r] < top_p, r, where=r < count - 1)
    point = random(seed, draw) * mass[cut]
    choice = candidates[sum(mass[r] <= point, r, where=r < cut)]
"""
# A group's largest weight, of either sign, becomes about -8: the code that has no opposite. Nine
# trials round the group, and fit a scale to their codes. Errors count more in larger weights.
QUANTISE = f"""
    weight = w[o, g * {GROUP} + i]
    high = max(weight, i={GROUP})
    low = min(weight, i={GROUP})
    steps[o, g:size(w, 1) // {GROUP}, t:9]: f32 = where(high > -low, high, low) / (-7 - t / 4)
    code = i4(round(weight / steps[o, g, t]))
    norm = sum(abs(weight) * code * code, i={GROUP})
    trials[o, g, t]: bf16 = where(norm > 0, sum(abs(weight) * weight * code, i={GROUP}) / norm, 0)
    errors[o, g, t]: f32 = sum(abs(weight) * (weight - code * trials[o, g, t]) ** 2, i={GROUP})
    scales[o, g] = trials[o, g, argmin(errors[o, g, t], t)]
    codes[o, k]: i4 = round(w[o, k] / scales[o, k // {GROUP}])
"""
# Before it meets 4-bit weights, a row is rounded to bytes, so that the product sums integers.
TO_BYTES = """
    {name}_steps[{rows}c:size({weights}, 1) // {group}] = max(abs({in_group}), i={group}) / 127
    {name}_bytes[{rows}k:size({weights}, 1)]: i8 = round({row} / {name}_steps[{rows}k // {group}])
"""


@dataclass(frozen=True)
class Sampling:
    """The scalar inputs of SAMPLE. By default it draws from the model's own distribution."""

    temperature: float = 1.0
    top_k: int = sys.maxsize
    top_p: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.temperature < math.inf:
            raise ValueError(f"the temperature must be finite and above 0, not {self.temperature}")
        if not 1 <= self.top_k <= sys.maxsize:
            raise ValueError(f"top-k must be from 1 to {sys.maxsize}, not {self.top_k}")
        if not 0 < self.top_p <= 1:
            raise ValueError(f"top-p must be above 0 and at most 1, not {self.top_p}")
        if not 0 <= self.seed < 2**64:
            raise ValueError(f"the seed must be from 0 to 2**64 - 1, not {self.seed}")


def changing_inputs(
    tokens: Sequence[int], start: int, table: Any, sampling: Sampling | None
) -> dict[str, Any]:
    inputs = dict(tokens=np.array(tokens, np.int32), start=start, table=table)
    if sampling:  # Each position of a sequence has its own random number.
        inputs |= dict(asdict(sampling), draw=start + len(tokens))
    return inputs


def with_rows_in_bytes(formula: str) -> str:
    """Puts TO_BYTES before the first product of each row, and makes its products read the bytes."""
    text, done = "", set()
    for statement in re.split(r"(?m)^(?=    \w)", formula):
        rewritten = statement
        for row, name, weights in re.findall(r"sum\(((\w+)\[[^]]*]) \* (\w+)\[o, k]", statement):
            rows = "t, " * ("[t," in row)
            if name not in done:
                in_group = re.sub(r"\bk\b", f"({GROUP} * c + i)", row)
                names = dict(name=name, rows=rows, row=row, in_group=in_group, weights=weights)
                text += TO_BYTES.format(group=GROUP, **names)
                done.add(name)
            rounded = f"{name}_bytes[{rows}k] * {name}_steps[{rows}k // {GROUP}]"
            rewritten = rewritten.replace(row, rounded)
        text += rewritten
    return text


class Llama:
    """A decoder whose weights stay on the server, with a cache of pages that its sequences share.

    `config` and the names of `weights` are those of transformers. `layer` is the text of one.
    """

    def __init__(
        self,
        pool: tp.Pool,
        config: Any,
        weights: Iterable[tuple[str, Any]],
        precision: str = "f32",
        pages: int = 128,
        layer: str = LAYER,
    ) -> None:
        self._pool = pool
        self._dtype = "f32" if precision == "f32" else "bf16"
        self._tensors: dict[str, tp.Tensor] = {}
        for path, weight in weights:  # "model.layers.3.mlp.up_proj.weight" becomes "up_proj3".
            name = path.split(".")[-2] + "".join(re.findall(r"\d+", path))
            self._load(name, weight, quantise=precision == "int4" and weight.ndim == 2)

        heads, groups, dim = config.num_attention_heads, config.num_key_value_heads, config.head_dim
        for n in range(config.num_hidden_layers):
            for name in (f"keys{n}", f"values{n}"):
                self._tensors[name] = pool.zeros((pages, groups, PAGE, dim), self._dtype)
        self._pages = pages
        self._free_pages = list(range(pages))
        self._extents = dict(h=heads, g=groups, d=dim, e=dim, j=pages * PAGE)
        self._formula = self._write_formula(config, layer)
        self._functions: dict[bool, tp.Function] = {}  # For one token, by whether they sample.

    def generate(
        self, prompt: Sequence[int], sampling: Sampling | None = None
    ) -> Generator[int, None, None]:
        """Yields the likeliest or a sampled token, again and again, until no page is left."""
        table = np.full(self._pages, -1, np.int32)
        tokens, start, used = list(prompt), 0, 0
        try:
            while True:
                while used * PAGE < start + len(tokens):
                    if not self._free_pages:
                        return
                    table[used] = self._free_pages.pop()
                    used += 1
                choice = int(self.step(tokens, start, table, sampling))
                yield choice
                tokens, start = [choice], start + len(tokens)
        finally:
            self._free_pages += table[:used].tolist()

    def step(
        self,
        tokens: Sequence[int],
        start: int,
        table: Any,
        sampling: Sampling | None = None,
        **options: Any,
    ) -> Any:
        """Runs the tokens from position `start` on, for the sequence whose pages `table` lists.

        One set of kernels serves prompts of any length. Single tokens have their own, and as
        no shape changes from one to the next, they are calls of one compiled function.
        """
        if len(tokens) > 1 or options:
            return self._pool.run(**self.request(tokens, start, table, sampling), **options)
        if (samples := sampling is not None) not in self._functions:
            request = self.request(tokens, start, table, sampling)
            self._functions[samples] = self._pool.compile(**request)
        return self._functions[samples](**changing_inputs(tokens, start, table, sampling))

    def logits(self, tokens: Sequence[int]) -> Any:
        """A row for each of the tokens, which scores the one after it."""
        if len(tokens) > len(self._free_pages) * PAGE:
            raise ValueError(f"{len(tokens)} tokens do not fit in the cache")
        table = np.resize(np.array(self._free_pages, np.int32), self._pages)
        steps = (self.step([x], i, table, outputs=["logits"]) for i, x in enumerate(tokens))
        return np.stack([step["logits"] for step in steps])

    def request(
        self, tokens: Sequence[int], start: int, table: Any, sampling: Sampling | None = None
    ) -> dict[str, Any]:
        """The arguments of a step, for `pool.run`, `pool.explain` or `pool.profile`."""
        inputs = self._tensors | changing_inputs(tokens, start, table, sampling)
        space = tp.Space(dict(self._extents, t=len(tokens)), dynamic=["t"] * (len(tokens) > 1))
        formula = self._formula + (SAMPLE if sampling else GREEDY)
        return dict(formula=formula, inputs=inputs, space=space)

    def _load(self, name: str, weight: Any, quantise: bool) -> None:
        if quantise:
            made = self._pool.run(QUANTISE, dict(w=weight), outputs=["codes", "scales"], keep=True)
            self._tensors |= {name: made["codes"], f"{name}_scales": made["scales"]}
        else:
            axes = "o, k" if weight.ndim == 2 else "k"
            cast = f"y[{axes}]: {self._dtype} = w[{axes}]"
            self._tensors[name] = self._pool.run(cast, dict(w=weight), keep=True)

    def _write_formula(self, config: Any, layer: str) -> str:
        layers, dim = config.num_hidden_layers, config.head_dim
        constants = dict(
            dtype=self._dtype,
            page=PAGE,
            dim=dim,
            half=dim // 2,
            scale=dim**-0.5,
            sharing=config.num_attention_heads // config.num_key_value_heads,
            theta=config.rope_parameters["rope_theta"],
            epsilon=config.rms_norm_eps,
            head="lm_head" if "lm_head" in self._tensors else "embed_tokens",
        )
        formula = FIRST.format(**constants)
        formula += "".join(layer.format(n=n, next=n + 1, **constants) for n in range(layers))
        formula += LAST.format(n=layers, **constants)
        if "embed_tokens_scales" in self._tensors:
            formula = with_rows_in_bytes(formula)

        def scaled(read: re.Match[str]) -> str:
            scales = f"{read[1]}_scales"
            factor = f" * {scales}[{read[2]}, k // {GROUP}]" if scales in self._tensors else ""
            return read[0] + factor

        # Quantised weights change only this: w[o, k] becomes w[o, k] * w_scales[o, k // 32].
        return re.sub(r"(\w+)\[(\w+), k\]", scaled, formula)


def divergence(exact: Any, rounded: Any) -> float:
    """The mean Kullback-Leibler divergence between the rows of two arrays of logits."""
    p, q = (x - np.logaddexp.reduce(x, 1, np.float64, keepdims=True) for x in (exact, rounded))
    return float((np.exp(p) * (p - q)).sum(1).mean())


def print_error(model: Any, tokens: list[int], logits: Any) -> None:
    """Beside that of llama.cpp's 4-bit weights. It leaves those in `model`."""
    import gguf
    import torch

    with torch.no_grad():
        exact = model(torch.tensor([tokens])).logits[0].numpy()
        q4_0 = gguf.GGMLQuantizationType.Q4_0
        for weight in (weight for weight in model.parameters() if weight.ndim == 2):
            weight.copy_(
                torch.from_numpy(gguf.dequantize(gguf.quantize(weight.numpy(), q4_0), q4_0))
            )
        theirs = model(torch.tensor([tokens])).logits[0].numpy()
    print(f"KL divergence from f32 over {len(tokens)} tokens: {divergence(exact, logits):.4f}")
    print(f"with llama.cpp's Q4_0 weights, and no other rounding: {divergence(exact, theirs):.4f}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--model", default=MODEL, help="on the Hugging Face Hub, or a folder")
    parser.add_argument("--precision", choices=["f32", "bf16", "int4"], default="f32")
    parser.add_argument("--tokens", type=int, default=128, help="the most to generate")
    parser.add_argument("--check", action="store_true", help="compare with transformers")
    parser.add_argument("--temperature", type=float, help="divides the logits (default: 1)")
    parser.add_argument("--top-k", type=int, help="sample among so many of the likeliest tokens")
    parser.add_argument("--top-p", type=float, help="and the fewest of those with this probability")
    parser.add_argument("--seed", type=int, help="the same one gives the same answer (default: 0)")
    arguments = parser.parse_args()
    settings = {field.name: getattr(arguments, field.name) for field in fields(Sampling)}
    given = {name: value for name, value in settings.items() if value is not None}
    try:
        arguments.sampling = Sampling(**given) if given else None
    except ValueError as error:
        parser.error(str(error))
    if arguments.check and given:
        parser.error("--check cannot sample: transformers has other random numbers")
    if arguments.tokens < 1:
        parser.error("--tokens must be at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    import torch  # Not at the top: `Llama` needs neither, and its tests run without them.
    import transformers

    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
        chat = [dict(role="user", content=arguments.prompt)]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
        model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model, dtype="float32")
    except (OSError, ValueError) as error:
        sys.exit(f"cannot chat with {arguments.model}: {error}")
    config = model.config
    plain = config.model_type == "llama" and config.rope_parameters["rope_type"] == "default"
    if not plain or config.attention_bias or config.mlp_bias or config.hidden_act != "silu":
        sys.exit(f"{arguments.model} is not a Llama with SiLU, no biases and unscaled positions")

    answer, seconds, compilations = [], [], []
    printer = transformers.TextStreamer(tokenizer, skip_special_tokens=True)
    with tp.connect() as pool:
        llama = Llama(pool, config, model.named_parameters(), arguments.precision)
        began = time.perf_counter()
        tokens = llama.generate(prompt, arguments.sampling)
        for token in tokens:
            seconds.append(time.perf_counter() - began)
            compilations.append(pool.status().compilations)
            answer.append(token)
            printer.put(np.array([token]))
            if token == tokenizer.eos_token_id or len(answer) == arguments.tokens:
                break
            began = time.perf_counter()
        tokens.close()  # It gives its pages back.
        is_rounded = arguments.precision != "f32"
        logits = (
            llama.logits(prompt + answer[:-1])
            if answer and arguments.check and is_rounded
            else None
        )
    if not answer:
        sys.exit(f"the prompt's {len(prompt)} tokens do not fit in the cache")
    printer.end()

    print(f"\n{seconds[0]:.2f} s for the prompt's {len(prompt)} tokens, with any compiling")
    if warm := seconds[2:]:  # The second request is the first with one row.
        later = compilations[-1] - compilations[1]
        print(f"{compilations[1]} compilations up to the second token, and {later} after it")
        print(f"{len(warm) / sum(warm):.1f} tokens a second in {arguments.precision}")
    if logits is not None:
        print_error(model, prompt + answer[:-1], logits)
    elif arguments.check:
        began = time.perf_counter()
        theirs = model.generate(torch.tensor([prompt]), max_new_tokens=len(answer), do_sample=False)
        rate = len(answer) / (time.perf_counter() - began)
        if (expected := theirs[0, len(prompt) :].tolist()) != answer:
            sys.exit(f"MISMATCH: transformers answers\n{tokenizer.decode(expected)}")
        print(f"all {len(answer)} tokens equal those of transformers ({rate:.1f} a second)")


if __name__ == "__main__":
    main()
