"""The `tilepool` command."""

import json
import os
import re
import subprocess
import sys
import tracemalloc
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import tilepool as tp
from tests.support.basics import ENDLESS_SUM, MATMUL, MIB, integers
from tests.support.teams import hash_of
from tilepool._command import arguments, files

A, B = integers(1, "f32", 5, 7), integers(2, "f32", 7, 3)


@pytest.fixture
def command(server, tmp_path, monkeypatch):
    """Runs it in a folder that has A and B. Returns its output, or its errors if it should fail."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TILEPOOL_ADDRESS", server.address)
    np.save("a.npy", A)
    np.save("b.npy", np.asfortranarray(B.astype(">f4")))
    np.savez_compressed("both.npz", a=A, b=B, unused=np.array(["text"]))
    safetensors.numpy.save_file({"layer.0.w": B, "a": A}, "model.safetensors")

    def run(*words, status=0, text=None):
        line = [sys.executable, "-m", "tilepool", *words]
        done = subprocess.run(line, capture_output=True, text=True, input=text, check=False)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr if status else done.stdout

    return run


@pytest.mark.parametrize(
    "inputs",
    [
        ["a=a.npy", "b=b.npy"],
        ["a.npy", "b.npy"],
        ["both.npz"],
        ["model.safetensors", "b=model.safetensors:layer.0.w"],
    ],
    ids=" ".join,
)
def test_run_reads_every_kind_of_file(command, inputs):
    assert command("run", MATMUL, *inputs, "-o", "c.npy") == "c: f32[5, 3]\n"
    assert np.array_equal(np.load("c.npy"), A @ B)


def test_run_prints_a_result_and_needs_no_server(command, monkeypatch):
    monkeypatch.delenv("TILEPOOL_ADDRESS")
    words = ["-", "--space", "i=3", "gain=2"]
    assert command("run", *words, text="y[i] = i32(i * gain)") == "y: i32[3]\n[0 2 4]\n"


def test_an_empty_address_is_an_error(command, monkeypatch):
    assert "empty" in command("status", "--address=", status=1)
    monkeypatch.setenv("TILEPOOL_ADDRESS", "")
    assert "TILEPOOL_ADDRESS" in command("run", "y = 1", status=1)


def test_run_saves_several_results_of_any_type(command, tmp_path):
    formula = "file[m, k] = bf16(a[m, k])  # é\rq[m, k] = i4(a[m, k])\r\n"
    (tmp_path / "formula.txt").write_bytes(formula.encode("utf-8-sig"))
    for name in ("out.npz", "out.safetensors"):
        command("run", "formula.txt", "a.npy", "--results", "file,q", "-o", name)
    for saved in (np.load("out.npz"), safetensors.numpy.load_file("out.safetensors")):
        assert np.array_equal(saved["file"], A)
        assert np.array_equal(saved["q"], A)
    assert saved["file"].dtype == ml_dtypes.bfloat16


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([MATMUL, "a=missing.npy"], "cannot read missing.npy"),
        ([MATMUL, "a=cut.npy", "b.npy"], "cut.npy is not a .npy file"),
        ([MATMUL, "a=pickled.npy", "b.npy"], "pickled.npy is not a .npy file"),
        ([MATMUL, "b=model.safetensors"], "layer.0.w"),
        (["y[i] = x[i]", "x=float8_e4m3fn.npy"], "safetensors.numpy.save_file"),
        (["y[i] = x[i]", "x=float8_e5m2.npy"], "safetensors.numpy.save_file"),
        ([MATMUL, "a=a.csv"], "a.csv"),
        ([MATMUL, "a.npy", "both.npz"], "given twice"),
        ([MATMUL, "a.npy", "b=a.npy"], "axis k is 7 in a"),
        ([MATMUL, "both.npz", "-o", "nowhere/c.npy"], "cannot write"),
        (["formula.txt"], "formula.txt is no formula"),
        (["empty.txt", "a.npy"], "it is empty"),
        (["y[i] = i", "--space", "i"], "--space"),
    ],
)
def test_a_mistake_is_named_and_the_output_is_left_alone(command, tmp_path, words, cause):
    (tmp_path / "cut.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-9])
    np.save("pickled.npy", np.array([{}]))
    for name in ("float8_e4m3fn", "float8_e5m2"):
        np.save(name, np.ones(3, getattr(ml_dtypes, name)))
    (tmp_path / "empty.txt").touch()
    assert cause in command("run", "-o", "b.npy", *words, status=1)
    assert np.array_equal(np.load("b.npy"), B)


def test_paths_may_have_equals_signs(command, tmp_path):
    (folder := tmp_path / "k=7").mkdir()
    (folder / "m=5.txt").write_text(MATMUL)
    np.save(folder / "a.npy", A)
    np.savez(tmp_path / "b=final.npz", b=B)
    command("run", "k=7/m=5.txt", "k=7/a.npy", "b=final.npz", "-o", "k=7/n=3.npy")
    assert np.array_equal(np.load(folder / "n=3.npy"), A @ B)
    command("run", MATMUL, "a=k=7/a.npy", "b=b=final.npz:b")
    assert arguments.read_inputs(["k=7"], "y = k") == dict(k=7)
    assert "cannot read k=7/gone.npy" in command("run", MATMUL, "k=7/gone.npy", status=1)

    np.savez(tmp_path / "final.npz", b=-B)  # Now the word is also an input and its file.
    for word, expected in [("b=final.npz", -B), ("./b=final.npz", B)]:
        assert np.array_equal(arguments.read_inputs([word], MATMUL)["b"], expected)


def test_bfloat16_is_read_as_numpy_saves_it(command):
    np.save("a.npy", np.asfortranarray(A.astype(ml_dtypes.bfloat16)))
    np.savez("b.npz", b=B.astype(ml_dtypes.bfloat16))
    assert command("run", MATMUL, "a.npy", "b.npz", "-o", "c.npy") == "c: bf16[5, 3]\n"
    assert np.array_equal(np.load("c.npy"), A @ B)


@pytest.mark.parametrize(
    ("code", "data", "values"),
    [
        ("BF16", b"\xc0\x3f\x00\xc0", [1.5, -2]),
        ("F8_E4M3", b"\x3c\xc0", [1.5, -2]),
        ("F8_E5M2", b"\x3e\xc0", [1.5, -2]),
        ("F8_E8M0", b"\x7f\x81", [1, 4]),
        ("F4", b"\xc3", [1.5, -2]),
        ("I16", b"\x01\x01\xff\xff", [257, -1]),
        ("BOOL", b"\x01\x00", [1, 0]),
    ],
)
def test_one_tensor_of_a_checkpoint_costs_only_its_own_bytes(tmp_path, code, data, values):
    others = 64 * MIB
    header = json.dumps(
        dict(
            others=dict(dtype="U8", shape=[others], data_offsets=[0, others]),
            w=dict(dtype=code, shape=[1, 2], data_offsets=[others, others + len(data)]),
        )
    ).encode()
    with (path := tmp_path / "model.safetensors").open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.seek(others, os.SEEK_CUR)
        file.write(data)
    tracemalloc.start()
    try:
        (w,) = arguments.read_inputs([f"w={path}"], "").values()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert w.astype("f4").tolist() == [values]
    assert peak < MIB


@pytest.mark.parametrize("name", ["c.npy", "c.npz", "c.safetensors"])
def test_saved_files_follow_the_umask(tmp_path, name):
    usual = os.umask(0o026)
    try:
        files.save(tmp_path / name, dict(c=A))
    finally:
        os.umask(usual)
    assert [(path.name, path.stat().st_mode & 0o777) for path in tmp_path.iterdir()] == [
        (name, 0o640)
    ]


def test_long_work_shows_a_bar(command):
    said = command("run", ENDLESS_SUM, "--timeout", "3", status=1)
    assert "run:   0%" in said
    assert "Deadline" in said


def test_explain_draws_the_tiling(command):
    assert "contract" in command("explain", MATMUL, "both.npz", "--svg", "plan.svg")
    assert "c: contract over m=5 n=3 k=7" in "".join(
        ElementTree.parse("plan.svg").getroot().itertext()
    )


def test_profile_shows_times(command):
    assert re.search(r"1 +[\d.]+ ms .* Gop/s .* contract", command("profile", MATMUL, "both.npz"))


def test_a_plan_draws_each_level_in_a_notebook(pool):
    levels = tp.Partitioning(tp.cubes(m=64, n=32), tp.walk(k=16))
    inputs = dict(a=np.zeros((200, 64), "f"), b=np.zeros((64, 96), "f"))
    drawing = ElementTree.fromstring(pool.explain(MATMUL, inputs, partitioning=levels)._repr_svg_())
    assert {"cubes(m=64, n=32)", "4 × 3 = 12 tiles", "4 tiles"} <= set(drawing.itertext())


def test_a_new_token_opens_status_ls_and_rm(command, start_server, tmp_path, monkeypatch):
    made = command("token")
    token, line = re.search(r"TILEPOOL_TOKEN=(\S+)", made)[1], made.splitlines()[-1]
    assert hash_of(token) in line
    assert token not in command("token")
    other = f"  - name: blue\n    token_sha256: [{hash_of('x')}]\n    weight: 2.5\n"
    (tmp_path / "teams.yaml").write_text(
        f"teams:\n  - name: red\n    admin: true\n    {line}\n{other}"
    )
    server = start_server(f"--teams={tmp_path}/teams.yaml")
    monkeypatch.setenv("TILEPOOL_ADDRESS", server.address)
    assert "token" in command("ls", status=1)

    monkeypatch.setenv("TILEPOOL_TOKEN", token)
    pool = server.connect()
    pool.put(B, name="weights")
    assert re.search(r"cpu .*team red.*blue +2.5 ", command("status"), re.DOTALL)
    assert command("ls").split() == ["weights", "f32[7,", "3]", "84", "B", "cpu"]
    command("run", MATMUL, "a.npy", "b=@weights", "-o", "c.npy")
    assert np.array_equal(np.load("c.npy"), A @ B)
    assert "mistyped" in command("rm", "weights", "mistyped", status=1)
    assert pool.names() == ["weights"]
    command("rm", "weights")
    assert pool.names() == []


def test_put_and_get(command):
    assert (
        command("put", "cli/a=a.npy", "cli/b=both.npz:b") == "cli/a: f32[5, 7]\ncli/b: f32[7, 3]\n"
    )
    command("put", "cli/fixed", "a.npy", "--read_only")
    assert "read-only" in command("run", "x[i, j] += 1", "x=@cli/fixed", status=1)
    assert "cli/m.layer.0.w" in command("put", "model.safetensors", "--prefix=cli/m.")
    command("get", "cli/a", "cli/m.layer.0.w", "-o", "out.safetensors")
    found = safetensors.numpy.load_file("out.safetensors")
    assert (found["cli/a"].tolist(), found["cli/m.layer.0.w"].tolist()) == (A.tolist(), B.tolist())
    assert "NAME=a.npy" in command("put", "a.npy", status=1)
    command("rm", "cli/a", "cli/b", "cli/fixed", "cli/m.a", "cli/m.layer.0.w")
