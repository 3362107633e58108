"""`load`, from both clients: safetensors files, their shards, and GGUF files."""

import json
import tracemalloc

import gguf
import numpy as np
import pytest
import safetensors.numpy

from tests.support.basics import MIB, invalid, sample
from tests.support.cpp_client import holder

DTYPES = ["f64", "f32", "f16", "bf16", "f8e4m3", "f8e5m2", "i64", "i8", "u16", "bool"]
ARRAYS = {f"layer.{dtype}": sample(3, 5, dtype=dtype) for dtype in DTYPES}
ARRAYS |= {"long": sample(MIB // 3, dtype="f32"), "none": np.zeros((0, 2)), "one": np.array(3.0)}


@pytest.fixture(params=["python", "c++"])
def load(request, start_server):
    """`load(path)` gives the arrays that a load with a prefix stores, or None if it is refused."""
    server = start_server()
    pool = server.connect()

    def with_python(path):
        try:
            tensors = pool.load(path, "m/")
        except ValueError as error:
            assert path.parent.name in str(error)
            return "INVALID_ARGUMENT"
        assert all(tensor.name == f"m/{key}" for key, tensor in tensors.items())
        return "OK"

    def load(path):
        code = with_python(path) if request.param == "python" else ask(f"load {path} m/")
        tensors = {name.removeprefix("m/"): pool.get(name) for name in pool.names()}
        assert (code, bool(tensors)) in [("OK", True), ("INVALID_ARGUMENT", False)]
        arrays = {key: tensor.numpy() for key, tensor in tensors.items()}
        for tensor in tensors.values():
            with invalid("read-only"):
                pool.run("x[i] = x[i]", dict(x=tensor.view(0)))
            tensor.free()
        return arrays or None

    with holder(server.address) as ask:
        yield load


def contents(arrays):
    return {key: (array.dtype, array.shape, array.tobytes()) for key, array in arrays.items()}


def write_shards(folder):
    keys = list(ARRAYS)
    shards = {key: f"model-{n % 2 + 1:05}-of-00002.safetensors" for n, key in enumerate(keys)}
    for name in set(shards.values()):
        arrays = {key: ARRAYS[key] for key in keys if shards[key] == name}
        safetensors.numpy.save_file(arrays, folder / name, dict(format="pt"))
    index = folder / "model.safetensors.index.json"
    index.write_text(json.dumps(dict(metadata={}, weight_map=shards)))
    return index


def write_gguf(path, **options):
    """Returns what a load should give: every type that the library knows."""
    writer = gguf.GGUFWriter(path, "llama", **options)
    if not options:
        writer.add_custom_alignment(64)
    writer.add_token_list(["a", "bé"])
    writer.add_array("nested", [[1.5], [2.5, 3.5]])
    arrays = {}
    for kind, (elements, size) in gguf.GGML_QUANT_SIZES.items():
        data = sample(3, 2 * size, dtype="u8")
        writer.add_tensor(kind.name, data, raw_dtype=kind)
        plain = sample(dtype=kind.name.lower()).dtype if elements == 1 else np.uint8
        arrays[kind.name] = data.view(plain)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return arrays


def test_safetensors_as_a_file_an_index_and_a_folder(load, tmp_path):
    safetensors.numpy.save_file(ARRAYS, tmp_path / "blob")
    (tmp_path / "Model.SafeTensors").symlink_to("blob")  # As in Hugging Face's cache.
    (tmp_path / "._Model.safetensors").write_text("as macOS leaves it")
    for path in (tmp_path / "Model.SafeTensors", tmp_path):
        assert contents(load(path)) == contents(ARRAYS)
    for path in (write_shards(tmp_path), tmp_path):
        assert contents(load(path)) == contents(ARRAYS)


def test_gguf_whole_and_split(load, tmp_path):
    arrays = write_gguf(tmp_path / "model.gguf")
    assert contents(load(tmp_path / "model.gguf")) == contents(arrays)
    (split := tmp_path / "split").mkdir()
    write_gguf(split / "model.gguf", split_max_tensors=20)
    for path in (split, split / "model-00002-of-00002.gguf"):
        assert contents(load(path)) == contents(arrays)


def test_a_bad_checkpoint_is_refused_before_anything_is_stored(load, tmp_path):
    write_gguf(tmp_path / "model.gguf")
    safetensors.numpy.save_file(ARRAYS, tmp_path / "whole.safetensors")
    for source in (tmp_path / "model.gguf", tmp_path / "whole.safetensors"):
        data, bad = source.read_bytes(), source.with_stem("bad")
        for size in (0, 5, 100, len(data) - 70):
            bad.write_bytes(data[:size])
            assert load(bad) is None
        bad.write_text("version https://git-lfs.example/spec/v1\n")
        assert load(bad) is None
    safetensors.numpy.save_file({**ARRAYS, "z": np.zeros(1, np.uint64)}, bad)
    index = write_shards(tmp_path)
    (tmp_path / "model-00002-of-00002.safetensors").unlink()
    (outside := tmp_path / "outside.json").write_text('{"weight_map": {"a": "../a.safetensors"}}')
    (config := tmp_path / "config.json").write_text("{}")
    (empty := tmp_path / "empty").mkdir()
    for path in (bad, index, outside, config, empty, tmp_path / "missing.gguf"):
        assert load(path) is None


def test_a_load_with_no_prefix_names_nothing_and_takes_little_memory(pool, tmp_path):
    weights = np.arange(8 * MIB, dtype=np.float32)
    safetensors.numpy.save_file(dict(w=weights), path := tmp_path / "model.safetensors")
    names = pool.names()
    tracemalloc.start()
    try:
        (tensor,) = pool.load(path).values()
        assert tracemalloc.get_traced_memory()[1] < weights.nbytes / 4
    finally:
        tracemalloc.stop()
    pool.run("w[i] += 1", dict(w=tensor))
    assert (pool.names(), float(tensor[-1])) == (names, weights.size)
