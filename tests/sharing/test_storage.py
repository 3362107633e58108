"""Named tensors on disk: what comes back after a stop, a crash or damage, and what is refused."""

import os
import resource
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors

from tests.conformance import reference
from tests.support.basics import ENDLESS_SUM, MIB, assert_serves, fails, invalid, sample
from tests.support.cpp_client import holder
from tests.support.servers import wait_until

SAMPLE = Path(__file__).with_name("format_1")
BUMP = "x[i] += 1"


def file_of(server, name):
    def name_in(path):
        with safetensors.safe_open(path, "np") as file:
            return file.metadata()["name"]

    (path,) = [path for path in server.stored_files() if name_in(path) == name]
    return path


def flip(path, place):
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)


def patterned(dtype):
    """The values of the committed sample."""
    return reference.convert(np.arange(35).reshape(5, 7) % 2 * 1.0 + (dtype == "f8e8m0"), dtype)


def test_every_dtype_and_layout_comes_back_through_old_handles(share):
    server = share()
    pool = server.pool_of("red")
    arrays = {dtype: sample(5, 7, dtype=dtype) for dtype in reference.DTYPES}
    arrays |= {"../empty": np.zeros((0, 3), np.float32), "a/b é": np.array(2.5)}
    tensors = {name: pool.put(array, name=name) for name, array in arrays.items()}
    for dtype in reference.DTYPES:
        tiled = pool.put(tensors[dtype], name=f"tiled {dtype}", tiles=[(4, 4), (2, 2)])
        tensors[tiled.name], arrays[tiled.name] = tiled, arrays[dtype]
    last = pool.status().devices[-1]
    pool.put(np.int32([7]), name="placed", device=last, read_only=True)
    raw = tensors["tiled i32"].view(64).numpy()
    stored = sum(path.stat().st_size for path in server.stored_files())
    assert pool.status().stored_bytes == server.figure("stored_bytes", "red") == stored

    server.restart(signal.SIGKILL)
    assert pool.names() == sorted([*arrays, "placed"])
    assert (pool.status().memory_used, pool.status().stored_bytes) == (0, stored)
    for name, tensor in tensors.items():
        found = tensor.numpy()
        assert (found.shape, found.tobytes()) == (arrays[name].shape, arrays[name].tobytes()), name
    assert np.array_equal(tensors["tiled i32"].view(64).numpy(), raw)
    assert pool.get("placed").device == last
    with invalid("read-only"):
        pool.run(BUMP, dict(x=pool.get("placed")[:1]))
    assert server.pool_of("blue").names() == []
    with safetensors.safe_open(file_of(server, "tiled f32"), "np") as file:
        assert np.array_equal(file.get_tensor("tensor"), arrays["f32"])


def test_the_sample_of_format_1_opens(start_server, tmp_path):
    pool = start_server(f"--data_dir={shutil.copytree(SAMPLE, tmp_path / 'data')}").connect()
    assert pool.names() == sorted([*reference.DTYPES, "tiled", "unsaved", "weights/é"])
    for dtype in reference.DTYPES:
        found = pool.get(dtype).numpy()
        assert (found.dtype, found.tobytes()) == (
            patterned(dtype).dtype,
            patterned(dtype).tobytes(),
        )
    assert pool.get("tiled").numpy().tolist() == np.arange(35).reshape(5, 7).tolist()
    assert pool.get("tiled").view(4).numpy().tolist() == [0, 1, 7, 8]
    with invalid("read-only"):
        pool.run(BUMP, dict(x=pool.get("weights/é")))
    with fails("DATA_LOSS", "not saved"):
        pool.get("unsaved").numpy()
    assert pool.restore("unsaved").numpy().tolist() == [1, 2]


def test_writes_are_saved_when_asked_or_at_a_stop_and_are_never_silently_old(share):
    server = share()
    pool = server.pool_of("red")
    x, y = (pool.put(np.int32([0, 10]), name=name) for name in "xy")
    tail = x[1:]
    pool.submit(BUMP, dict(x=tail))
    pool.save("x", "y")
    pool.run(BUMP, dict(x=x))
    assert pool.restore("x").numpy().tolist() == [0, 11]
    assert tail.numpy().tolist() == [11]
    pool.run(BUMP, dict(x=x))
    server.restart()
    assert x.numpy().tolist() == [1, 12]

    for each in (x, y):
        pool.run(BUMP, dict(x=each))
    server.restart(signal.SIGKILL)
    server.restart()
    for attempt in (x.numpy, lambda: pool.run(BUMP, dict(x=x)), lambda: pool.save("x")):
        with fails("DATA_LOSS", "not saved"):
            attempt()
    assert pool.restore("x").numpy().tolist() == x.numpy().tolist() == [1, 12]
    pool.run("x[i] = 5", dict(x=y))
    pool.save("y")
    x.free()
    server.restart(signal.SIGKILL)
    assert (pool.names(), y.numpy().tolist(), len(server.stored_files())) == (["y"], [5, 5], 1)
    with fails("NOT_FOUND"):
        pool.save("y", "x")


def test_a_write_that_did_not_happen_leaves_the_file_current(start_server):
    server = start_server()
    pool = server.connect()
    x = pool.put(np.float32([1, 2]), name="x")
    with fails("OUT_OF_RANGE"):
        pool.run("x[at[i]] = 9", dict(x=x, at=np.int32([0, 5])))
    pool.compile(formula := f"{ENDLESS_SUM}; x[i] = total", dict(x=x))
    with fails("DEADLINE_EXCEEDED"):
        pool.run(formula, dict(x=x), timeout=0.1)
    assert x.numpy().tolist() == [1, 2]
    server.restart(signal.SIGKILL)
    assert x.numpy().tolist() == [1, 2]


def test_more_is_stored_than_a_device_holds(start_shared):
    server = start_shared(None, "--memory=3500KiB")
    red, blue = server.pool_of("red"), server.pool_of("blue")
    tensors = [red.put(np.full(MIB, n, np.uint8), name=str(n)) for n in range(8)]
    views = [tensor[5:9] for tensor in tensors]
    red.run(BUMP, dict(x=tensors[0]))  # It now has to stay.
    replacement = red.put(np.uint8([9]), name="1")
    assert blue.zeros(2 * MIB, "u8").nbytes == 2 * MIB
    red.status(), blue.status()
    assert [int(view[0]) for view in views[2:]] == list(range(2, 8))
    assert (int(views[0][0]), int(views[1][0]), int(replacement)) == (1, 1, 9)
    with fails("RESOURCE_EXHAUSTED", "cannot load"):
        red.run("y = a[0] + b[0]", dict(a=tensors[2], b=tensors[3]))
    assert red.explain("y = a[0] + b[0]", dict(a=tensors[2], b=tensors[3])).kernels
    del tensors, views
    red.status()
    assert len(server.stored_files()) == 8


def test_a_damaged_file_is_a_loss_of_that_tensor_alone(start_server):
    server = start_server()
    pool = server.connect()
    names = ["data", "header", "short", "empty", "deleted", "whole"]
    tensors = {name: pool.put(np.arange(999, dtype=np.int32), name=name) for name in names}
    files = {name: file_of(server, name) for name in names}
    flip(files["data"], -1)
    flip(files["header"], 30)
    os.truncate(files["short"], 2000)
    os.truncate(files["empty"], 0)
    (files["whole"].parent / "notes.txt").write_text("an operator's")
    server.restart()
    files["deleted"].unlink()
    for name in names[:-1]:
        for attempt in (tensors[name].numpy, lambda name=name: pool.restore(name)):
            with fails("DATA_LOSS"):
                attempt()
    assert tensors["whole"].numpy().tolist() == list(range(999))
    assert str(files["header"]) in server.log()
    pool.put(np.int32([1]), name="header")
    pool.run("x[i] = 3", dict(x=tensors["data"]))
    tensors["short"].free()
    command = ["python", "-m", "tilepool", "rm", "empty", "deleted", f"--address={server.address}"]
    subprocess.run(command, check=True)
    server.restart()
    assert [int(pool.get(name)[0]) for name in pool.names()] == [3, 1, 0]
    assert len(server.stored_files()) == 4


def test_a_full_disk_or_quota_fails_the_call_and_keeps_the_old_value(start_shared):
    server = start_shared(dict(red=dict(storage="3MiB"), blue={}))
    red, big = server.pool_of("red"), np.ones(2 * MIB, np.uint8)
    red.put(big, name="x")
    x = red.put(2 * big, name="x")
    with fails("RESOURCE_EXHAUSTED", "quota of 3"):
        red.put(big, name="y")
    server.pool_of("blue").put(np.tile(big, 2), name="y")
    red.run(BUMP, dict(x=x))
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (MIB, resource.RLIM_INFINITY))
    for attempt in (lambda: red.put(big, name="x"), lambda: red.save("x")):
        with fails("RESOURCE_EXHAUSTED", "No space left"):
            attempt()
    assert (int(red.get("x")[-1]), int(red.restore("x")[-1])) == (3, 2)
    assert (len(server.stored_files()), server.figure("storage_quota_bytes", "red")) == (2, 3 * MIB)


def test_a_mistake_in_the_teams_file_costs_no_data(start_shared):
    server = start_shared()
    red = server.pool_of("red")
    x = red.put(np.int32([1]), name="x")
    red.run(BUMP, dict(x=x))
    server.set_teams(dict(rde={}, blue={}))
    assert server.pool_of("rde").names() == []
    server.set_teams(dict(red={}, blue={}))
    assert (red.status().memory_used, x.numpy().tolist()) == (0, [2])
    server.set_teams(dict(blue={}))
    server.restart(signal.SIGKILL)
    server.set_teams(dict(red={}))
    assert x.numpy().tolist() == [2]


def test_the_folder_is_private_and_one_servers(start_server, tmp_path):
    folder = tmp_path / "data"
    server = start_server(f"--data_dir={folder}")
    server.connect().put(np.int32([1]), name="x")

    def open_to_others():
        return [p.name for p in [folder, *folder.glob("team-*")] if p.stat().st_mode & 0o77]

    assert open_to_others() == []
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.glob("*/*")} == {0o600}
    with pytest.raises(RuntimeError, match="in use by another server"):
        start_server(f"--data_dir={folder}")
    for path in [folder, *folder.rglob("*")]:  # As the kubelet does for an fsGroup.
        path.chmod(path.stat().st_mode | (0o2070 if path.is_dir() else 0o060))
    server.restart()
    assert (open_to_others(), int(server.connect().get("x"))) == ([], 1)


def test_servers_that_store_nothing_and_one_that_cannot(start_server, tmp_path):
    for flag in ("--data_dir=", "--listen=127.0.0.1:0"):
        server = start_server(flag)
        pool = server.connect()
        assert int(pool.put(np.int32([1]), name="x")) == 1
        for attempt in (pool.save, pool.restore):
            with fails("FAILED_PRECONDITION", "stores nothing"):
                attempt("x")
        assert server.stored_files() == []
    (tmp_path / "file").touch()
    pool = start_server(f"--data_dir={tmp_path}/file/data").connect()
    with fails("FAILED_PRECONDITION", "--data_dir that it can write to"):
        pool.put(np.int32([1]), name="x")
    assert_serves(pool)


def test_the_cpp_client_saves_and_restores(start_shared):
    server = start_shared()
    x = server.pool_of("red").put(np.int32([1]), name="x")
    with holder(server.address) as ask:
        assert [ask(line) for line in ("bump x", "save x", "bump x")] == ["OK"] * 3
        server.restart(signal.SIGKILL)
        wait_until(lambda: server.figure("sessions", "red") == 2, "both clients are back")
        assert [ask(line) for line in ("bump x", "restore x")] == ["DATA_LOSS", "OK"]
    assert int(x) == 2
