"""When kernels are compiled, and what the cache survives."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tilepool as tp
from tests.conformance.compare import assert_close, assert_same
from tests.support.basics import MATMUL, assert_serves, normal
from tests.support.users import STRANGER, needs_root


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def start(start_server, cache):
    return lambda: start_server(f"--cache_dir={cache}")


def compilations_to_serve(server):
    pool = server.connect()
    assert_serves(pool)
    count = pool.status().compilations
    server.stop()
    return count


def test_a_restart_compiles_nothing(start):
    assert compilations_to_serve(start()) == 1
    assert compilations_to_serve(start()) == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-999] + bytes(byte ^ 1 for byte in data[-999:-998]) + data[-998:],
        lambda data: b"not a kernel" * 999,
    ],
    ids=["emptied", "truncated", "one bit flipped", "replaced"],
)
def test_a_damaged_entry_is_rebuilt(start, cache, damage):
    compilations_to_serve(start())
    entries = [path for path in cache.rglob("*") if path.is_file()]
    assert entries
    for entry in entries:
        entry.write_bytes(damage(entry.read_bytes()))
    assert compilations_to_serve(start()) == 1
    assert compilations_to_serve(start()) == 0


def test_a_read_only_cache_serves_old_kernels_and_new(start, cache):
    compilations_to_serve(start())
    paths = files_of(cache)
    for path in paths:
        path.chmod(0o555)
    try:
        pool = start().connect()
        assert_serves(pool)
        assert pool.status().compilations == 0
        assert pool.run("y[i:3] = i * i").tolist() == [0, 1, 4]
    finally:
        for path in paths:
            path.chmod(0o755)


def files_of(cache):
    return [cache, *cache.rglob("*")]


def test_the_cache_is_private_under_any_umask(start, cache):
    usual = os.umask(0)
    try:
        compilations_to_serve(start())
    finally:
        os.umask(usual)
    assert {path.stat().st_mode & 0o777 for path in files_of(cache)} == {0o700, 0o600}


@needs_root
@pytest.mark.parametrize("part", ["folder", "entry"])
def test_what_another_user_owns_is_not_loaded(start, cache, part):
    compilations_to_serve(start())
    folder, entry = files_of(cache)
    os.chown(folder if part == "folder" else entry, STRANGER, -1)
    server = start()
    assert compilations_to_serve(server) == 1
    assert (f"belongs to user {STRANGER}" in server.log()) == (part == "folder")


def test_a_folder_that_is_shared_is_neither_used_nor_changed(start, cache):
    compilations_to_serve(start())
    cache.chmod(0o1777)
    server = start()
    assert compilations_to_serve(server) == 1
    assert all(words in server.log() for words in ("other users can write", "memory only"))
    assert cache.stat().st_mode & 0o7777 == 0o1777


def test_a_cache_works_in_a_volume_of_kubernetes(start, cache):
    cache.parent.chmod(0o2777)  # An emptyDir, under an fsGroup.
    assert [compilations_to_serve(start()) for _ in range(2)] == [1, 0]
    for path in files_of(cache):  # What the kubelet does when it applies the fsGroup again.
        path.chmod(path.stat().st_mode | (0o2770 if path.is_dir() else 0o660))
    assert [compilations_to_serve(start()) for _ in range(2)] == [1, 0]


def test_an_empty_variable_keeps_kernels_in_memory(start_server, tmp_path):
    server = start_server(env=dict(TILEPOOL_CACHE_DIR="", XDG_CACHE_HOME=str(tmp_path)))
    assert compilations_to_serve(server) == 1
    assert list(tmp_path.iterdir()) == []


def test_a_cache_that_cannot_be_made_still_serves(start_server):
    # Unlike permissions, this stops root too.
    assert compilations_to_serve(start_server(f"--cache_dir={os.devnull}/cache")) == 1


def test_concurrent_requests_compile_once(start):
    pool = start().connect()
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(assert_serves, [pool] * 8))
    assert pool.status().compilations == 1


def test_two_servers_share_a_cache(start):
    first, second = start().connect(), start().connect()
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(assert_serves, [first, second]))
    before = second.status().compilations
    assert_same(first.run("y[i:3] = i * i"), second.run("y[i:3] = i * i"))
    assert second.status().compilations == before
    assert compilations_to_serve(start()) == 0


def test_300_sizes_of_one_product_take_few_kernels(start):
    pool = start().connect()
    a, b = normal(300, 64), normal(64, 48)
    for m in np.random.default_rng(0).permutation(300) + 1:
        assert_close(pool.run(MATMUL, dict(a=a[:m], b=b)), a[:m] @ b)
    assert pool.status().compilations <= 10


def test_a_dynamic_axis_compiles_nothing_more(start):
    pool = start().connect()
    for size in (100, 101, 117):
        got = pool.run("y[i] = i * i", space=tp.Space(dict(i=size), dynamic=["i"]))
        assert_same(got, np.arange(size) ** 2)
    assert pool.status().compilations == 1


def test_scalars_and_names_compile_nothing(start):
    pool = start().connect()
    x = normal(9)
    for alpha, shift in [(0.5, 3), (1.0, 0), (0.0, -1), (-7.25, 2**20)]:
        got = pool.run("y[i] = x[i] * alpha + shift", dict(x=x, alpha=alpha, shift=shift))
        assert_close(got, x * alpha + shift)
    pool.run("out[n] = values[n] * gain + bias", dict(values=x, gain=2.0, bias=1))
    assert pool.status().compilations == 1


def test_a_recipe_compiles_once(start):
    pool = start().connect()
    for seed, low, high in [(0, 0, 1), (1, -1.5, 1.5), (2**64 - 1, 3, 4)]:
        values = pool.uniform((9, 9), seed, low, high).numpy()
        assert low <= values.min() < values.max() <= high
    assert pool.status().compilations == 1


def test_explain_compiles_and_runs_nothing(start):
    pool = start().connect()
    huge = np.broadcast_to(np.float32(1), (8192, 8192))
    assert pool.explain(MATMUL, dict(a=huge, b=huge)).kernels
    status = pool.status()
    assert (status.compilations, status.device_seconds, status.memory_used) == (0, 0, 0)
