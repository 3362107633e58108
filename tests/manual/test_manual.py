"""The manual's snippets run, and its links lead somewhere. The cookbook has a test of its own."""

import base64
import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

import tilepool as tp
import tilepool.torch
from tests.conformance import reference
from tests.conformance.compare import assert_close
from tests.support.basics import MATMUL, integers, invalid, normal
from tests.support.manual import PAGES, block, fenced

SNIPPETS = {
    f"{page}-{number}": text
    for page in PAGES
    if page not in ("cookbook.md", "formulas.md", "fusion.md", "fine_tuning.md")
    for number, text in enumerate(text for language, text in fenced(page) if language == "python")
}


@pytest.mark.parametrize("text", SNIPPETS.values(), ids=SNIPPETS)
def test_a_python_snippet_runs(pool, server, text):
    """With the names that its page takes for granted."""
    a, b = normal(200, 96), normal(96, 150)
    names = dict(np=np, tp=tp, pool=pool, a=a, b=b, inputs=dict(a=a, b=b))
    names |= dict(formula=MATMUL.replace("c[", "h["), results=dict(h=np.zeros_like(a @ b)))
    text = re.sub(r"gpu-\d:50051", server.address, text).replace("seconds=30", "seconds=0.1")
    names |= dict(
        torch=torch, tilepool=tilepool, model=torch.nn.Linear(96, 4), batch=torch.ones(2, 96)
    )
    tilepool.torch.use(pool)
    exec(text, names)
    tilepool.torch.use(None)


def test_the_readmes_example_computes_what_it_says():
    names = {}
    exec(block("README.md", "tp.connect()"), names)
    weights = names["codes"].astype(np.float64) * np.repeat(names["scales"], 32, 1)
    product = names["x"] @ weights.T
    assert_close(names["y"], np.float32(product * (1 + np.tanh(product / 2)) / 2))


def test_the_formulas_of_the_languages_page(pool):
    page = PAGES["formulas.md"].read_text()
    table = re.findall(
        r"^\| an? [^|]+ \| `(.*)` \|$|^\| causal attention \| `(.*)` \|$",
        page.split("## ")[0],
        re.M,
    )
    formulas = [*map("".join, table), *(text for _, text in fenced("formulas.md"))]
    assert len(formulas) == 11
    for formula in formulas:
        inputs = dict(scale=0.5) if "scale" in formula else {}
        for name in re.findall(r"(?<!^)\b(\w+)\[", formula) + ["bins"] * formula.startswith("bins"):
            indices = re.search(rf"\b{name}\[((?:[^][]|\[[^]]*\])*)\]", formula)[1]
            shape = [6] * len(indices.split(","))
            is_index = f"[{name}[" in formula
            inputs[name] = integers(0, "i32", *shape, low=0) if is_index else normal(*shape)
        assert_close(pool.run(formula, inputs), reference.run(formula, inputs))


def test_the_norm_of_the_fusion_page_is_one_kernel(pool):
    plan = pool.explain(block("fusion.md", "centred"), dict(x=normal(20, 30)))
    assert (len(plan.kernels), plan.workspace_bytes) == (1, 0)


def test_grpcurl(start_server):
    server = start_server("--listen=127.0.0.1:0")
    command = block("clients.md", "grpcurl").replace("127.0.0.1:50051", server.address)
    (result,) = json.loads(subprocess.check_output(shlex.split(command)))["results"]
    assert np.frombuffer(base64.b64decode(result["array"]["data"]), "<f4").tolist() == [2, 4, 6]


def test_the_commands_examples(tmp_path):
    a, b = normal(3, 4), normal(4, 5)
    np.save(tmp_path / "a.npy", a)
    np.savez(tmp_path / "data.npz", a=a, b=b)
    save_file({"layer.0.w": b}, tmp_path / "model.safetensors")
    (tmp_path / "formula.txt").write_text(MATMUL)
    for line in block("command.md", "tilepool run").splitlines():
        subprocess.run([sys.executable, "-m", *shlex.split(line)], cwd=tmp_path, check=True)
    assert_close(np.load(tmp_path / "c.npy"), a @ b)
    assert "<svg" in (tmp_path / "plan.svg").read_text()


def test_the_teams_file_is_accepted(start_server, tmp_path):
    (tmp_path / "teams.yaml").write_text(block("operating.md", "token_sha256"))
    server = start_server(f"--teams={tmp_path / 'teams.yaml'}")
    assert server.connect(token="test").status().team == "vision"


def test_dasks_refusal_reads_as_shown(server):
    import dask.array as da

    import tilepool.dask

    x = da.ones((4, 4), chunks=(-1, 2))
    with invalid(block("dask.md", "rechunk axis j").strip()):
        tilepool.dask.run("y[i, j] = sort(x[i, j], j)", dict(x=x), servers=[server.address])


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", PAGES[page].read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
