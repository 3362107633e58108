"""The host's side of the CUDA device, on simulated GPUs."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.conformance.compare import assert_close, assert_same
from tests.support.basics import (
    ENDLESS_SUM,
    MATMUL,
    MIB,
    assert_serves,
    fails,
    invalid,
    normal,
    sample,
)
from tests.support.servers import PATIENCE_SECONDS, running_server, simulated, trusting, wait_until
from tests.support.streams import assemble, wait_until_busy, wait_until_idle

ADD_ONE = "y[i] = x[i] + 1"


def gpus(devices="sm_80", **settings):
    return trusting(devices, multiprocessors=2, **settings)


def unnamed(devices="sm_80", **settings):
    """The same GPUs, for the server to find."""
    return gpus(devices, **settings) | {"TILEPOOL_DEVICES": "auto"}


def run_server(*flags, env):
    """For a server that is meant to exit by itself."""
    return subprocess.run(
        ["tilepool-server", "--listen=127.0.0.1:0", *flags],
        env=os.environ | env,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
        check=False,
    )


@pytest.fixture(scope="module")
def two_gpus(environment):
    with running_server(["--devices=cuda:0,cuda:1,cpu"], gpus("sm_80,sm_80")) as server:
        yield server


@pytest.fixture(scope="module")
def gpu(two_gpus):
    return two_gpus.connect()


@pytest.fixture(scope="module")
def gpu_with_wgmma(gpu_servers):
    return gpu_servers("sm_90").connect()


@pytest.fixture(scope="module")
def slow_launches(tmp_path_factory):
    """The file that gains a line for each launch on `slow_gpu`."""
    path = tmp_path_factory.mktemp("counts") / "launches"
    path.touch()
    return path


@pytest.fixture(scope="module")
def slow_gpu(environment, slow_launches):
    """By its clock every step is long, so it cuts launches as finely as can be."""
    with running_server(env=gpus(clock_khz=1, counts=slow_launches)) as server:
        yield server.connect()


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        (unnamed(""), "no CUDA-capable device|NO_DEVICE|shows no GPU"),
        (unnamed(driver_version=12080), "supports CUDA 12.8, and tilepool needs 13.0"),
        (unnamed("sm_70"), "is sm_70, and tilepool needs sm_75"),
        (unnamed() | {"TILEPOOL_INTERNAL_NVRTC": "/nowhere/libnvrtc.so.13"}, "need NVRTC 13"),
    ],
    ids=["no GPU", "old driver", "old GPU", "no NVRTC"],
)
def test_without_cuda_auto_takes_the_cpu_and_a_named_gpu_is_an_error(start_server, env, reason):
    server = start_server(env=env)
    assert server.connect().status().devices == ["cpu"]
    assert len(re.findall(f"^.*({reason}).*$", server.log(), re.MULTILINE)) == 1
    refused = run_server("--devices=cuda:0", env=env)
    assert refused.returncode == 1
    assert re.fullmatch(f".*cannot use cuda:0: .*({reason}).*\n", refused.stderr)


def test_a_driver_that_cannot_be_loaded_is_one_line(start_server, tmp_path):
    (tmp_path / "libcuda.so.1").write_text("not a library")
    server = start_server(env=unnamed() | {"LD_LIBRARY_PATH": str(tmp_path)})
    assert "using the CPU, because there is no CUDA driver" in server.log()
    assert_serves(server.connect())


def test_auto_takes_every_gpu_that_will_do(start_server):
    env = unnamed("sm_75,sm_70,sm_90", memory=1024 * MIB)
    devices = start_server("--memory=2GiB", env=env).connect().status().devices
    assert devices == ["cuda:0", "cuda:2"]
    assert "sm_75" in devices[0].description
    assert "sm_90" in devices[1].description
    assert 900 * MIB < devices[0].memory_limit < 1024 * MIB
    assert start_server("--memory=1MiB", env=env).connect().status().devices[0].memory_limit == MIB
    assert "cuda:3: the driver shows only 3 GPUs" in run_server("--devices=cuda:3", env=env).stderr


def test_a_connections_tensors_stay_together_and_the_next_goes_elsewhere(two_gpus):
    first, second = two_gpus.connect(), two_gpus.connect()
    x = normal(100_000)
    ours = [first.put(x), first.put(x), first.run(ADD_ONE, dict(x=x), keep=True)]
    theirs = second.put(x)
    assert {tensor.device for tensor in ours} == {ours[0].device}
    assert {ours[0].device, theirs.device} == {"cuda:0", "cuda:1"}


def test_a_request_runs_where_its_inputs_are(gpu):
    x = normal(1000)
    tensors = {device: gpu.put(x, device=device) for device in gpu.status().devices}
    for device, tensor in tensors.items():
        y = gpu.run(ADD_ONE, dict(x=tensor), keep=True)
        assert y.device == device
        assert_same(y.numpy(), x + 1)
    add = "c[i] = a[i] + b[i]"
    with invalid("a is on cuda:0", "b is on cuda:1"):
        gpu.run(add, dict(a=tensors["cuda:0"], b=tensors["cuda:1"]))
    with invalid("x is on cuda:0", "runs on cpu"):
        gpu.run(ADD_ONE, dict(x=tensors["cuda:0"]), device="cpu")
    moved = gpu.put(tensors["cuda:1"], device="cuda:0")
    assert_same(gpu.run(add, dict(a=tensors["cuda:0"], b=moved)), x + x)


@pytest.mark.parametrize("dtype", ["f32", "i4"])
def test_transfers_keep_every_bit_in_every_layout(gpu, dtype):
    x = sample(1201, 1003, dtype=dtype)
    dense = gpu.put(x)
    assert_same(dense.numpy(), x)
    assert_same(gpu.put(x, tiles=[(32, 32), (8, 4)]).numpy(), x)
    assert_same(dense.view((1003, 1201), strides=(1, 1003)).numpy(), x.T)
    assert_same(dense.view((600, 5), strides=(2006, -3), offset=99).numpy(), x[:-1:2, 99:84:-3])
    assert gpu.put(x[:0]).numpy().shape == (0, 1003)


def test_many_transfers_at_once_do_not_mix(gpu):
    arrays = [normal(700_000, seed=seed) for seed in range(24)]
    with ThreadPoolExecutor(12) as threads:
        results = list(threads.map(lambda x: gpu.put(x).numpy(), arrays))
    assert all(map(np.array_equal, results, arrays))


def test_the_first_fault_is_reported_as_on_the_cpu_and_then_forgotten(gpu):
    formula = "a[t] = one[ids[t]]; b[t] = two[ids[t]]; c[t] = three[ids[t]] + a[t] + b[t]"
    inputs = dict(one=normal(9), two=normal(5), three=normal(4))
    messages = []
    for device in ("cpu", "cuda:0"):
        with fails("OUT_OF_RANGE", "two") as caught:
            gpu.run(formula, dict(inputs, ids=np.int32([1, 7, 2])), device=device)
        messages.append(str(caught.value).partition(" (request ")[0])
    assert messages[0] == messages[1]
    ids = np.int32([1, 3, 2])
    got = gpu.run(formula, dict(inputs, ids=ids), device="cuda:0")
    assert_close(got, sum(table[ids] for table in inputs.values()))


@pytest.mark.parametrize(
    "failing",
    [
        "a[t] = table[ids[t]]",
        "a[t] = sum(table[ids[t] + k % 2], k=50000)",
        "spare[ids[t]] = 1; a[t] = spare[ids[t] % 9]",
    ],
    ids=["read", "split sum", "write"],
)
def test_no_statement_takes_effect_after_one_that_failed(gpu_with_wgmma, failing):
    """They are short, so all are queued at once. Each family of kernels comes after the fault."""
    pool = gpu_with_wgmma
    formula = f"""
        before[t] += ids[t]
        {failing}
        counts[t] += a[t] + 1
        c[m, n] = sum(x[m, k] * x[n, k], k)
        p[m, k] = softmax(x[m, k], k)
        total[m] += sum(x[m, k], k)"""
    shapes = dict(before=3, counts=3, c=(64, 64), p=(64, 64), total=64)
    written = {name: pool.zeros(shape) for name, shape in shapes.items()}
    inputs = dict(written, table=normal(9), spare=pool.zeros(9), x=normal(64, 64, dtype="bf16"))
    with fails("OUT_OF_RANGE"):
        pool.run(formula, dict(inputs, ids=np.int32([1, 70, 2])), outputs=[])
    assert [name for name, tensor in written.items() if tensor.numpy().any()] == []
    pool.run(formula, dict(inputs, ids=np.int32([1, 7, 2])), outputs=[])
    assert all(tensor.numpy().any() for tensor in written.values())


def test_running_out_of_memory_leaves_the_gpu_usable(start_server):
    pool = start_server(env=gpus(memory=64 * MIB, withheld_memory=56 * MIB)).connect()
    with fails("RESOURCE_EXHAUSTED", "cuda:0"):
        pool.zeros((16 * MIB,))
    with fails("RESOURCE_EXHAUSTED", "the driver has no room"):
        pool.zeros((4 * MIB,))
    assert pool.status().memory_used == 0
    assert_serves(pool)


def test_a_sticky_error_fails_all_that_is_in_flight_on_its_gpu(start_server, tmp_path):
    fault = tmp_path / "fault"
    server = start_server(env=gpus("sm_80", clock_khz=1000, fault_file=fault))
    pool = server.connect()
    with ThreadPoolExecutor(2) as threads:
        running = [threads.submit(pool.run, ENDLESS_SUM, keep=True)]
        wait_until_busy(pool)
        used = pool.status().memory_used
        running.append(threads.submit(pool.run, ENDLESS_SUM, keep=True))
        wait_until(lambda: pool.status().memory_used == 2 * used, "both have their memory")
        fault.touch()
        errors = [request.exception() for request in running]
    assert sorted(error.code for error in errors) == ["INTERNAL", "UNAVAILABLE"]
    assert_same(pool.run(ADD_ONE, dict(x=normal(2))), normal(2) + 1)


def test_an_endless_sum_shares_its_gpu_and_can_be_cancelled(start_server):
    server = start_server(env=gpus("sm_80,sm_80", clock_khz=1000))
    pool, other = server.connect(), server.connect()
    with ThreadPoolExecutor(1) as thread, pool:
        running = thread.submit(pool.run, ENDLESS_SUM, timeout=PATIENCE_SECONDS)
        wait_until_busy(other)
        x = normal(2)
        assert other.explain(ADD_ONE, dict(x=x)).device == "cuda:1"
        assert_same(other.run(ADD_ONE, dict(x=x), device="cuda:0"), x + 1)
    with fails("CANCELLED"):
        running.result()
    wait_until_idle(other)


@pytest.mark.parametrize(
    "partitioning",
    [
        tp.Partitioning(tp.cubes(m=32, n=32).swizzled(3).reversed("n"), grid=5),
        tp.Partitioning(tp.cubes(m=32, n=32).across(k=3), tp.walk(k=8)),
    ],
    ids=str,
)
def test_blocks_of_a_sliced_launch_cover_it(slow_gpu, partitioning):
    a, b = normal(210, 40), normal(40, 190)
    blocks = list(slow_gpu.stream(MATMUL, dict(a=a, b=b), partitioning=partitioning))
    assert len(blocks) > 1
    assert_close(assemble(blocks, c=a @ b)["c"], a @ b)


def test_small_tiles_are_streamed_in_larger_blocks(slow_gpu):
    x = normal(40, 160)
    cuts = tp.Partitioning(tp.cubes(i=1, j=32))
    blocks = list(slow_gpu.stream("y[i, j] = x[i, j] + 1", dict(x=x), partitioning=cuts))
    assert 1 < len(blocks) < 40 * 5 / 2
    assert_same(assemble(blocks, y=x)["y"], x + 1)


@pytest.mark.parametrize(
    ("formula", "shapes", "dtype", "cubes"),
    [
        ("y[i] = sum(a[i, k], k)", dict(a=(3, 300_001)), "f32", tp.cubes(i=1)),
        (MATMUL, dict(a=(70, 3000), b=(3000, 40)), "bf16", tp.cubes(m=64, n=64)),
    ],
    ids=["reduce", "contract"],
)
def test_slicing_changes_no_bits(gpu, slow_gpu, slow_launches, formula, shapes, dtype, cubes):
    inputs = {name: normal(*shape, dtype=dtype) for name, shape in shapes.items()}
    options = dict(partitioning=tp.Partitioning(cubes), device="cuda:0")
    before = slow_launches.read_text().count("\n")
    assert_same(slow_gpu.run(formula, inputs, **options), gpu.run(formula, inputs, **options))
    # There are at most three tiles, so their walks were cut.
    assert slow_launches.read_text().count("\n") - before > 10


def test_like_gpus_compile_once_and_a_restart_not_at_all(start_server, tmp_path):
    server = start_server(f"--cache_dir={tmp_path}", env=gpus("sm_80,sm_80,sm_89"))
    pool, x = server.connect(), normal(5)
    for device, compilations in [("cuda:1", 1), ("cuda:0", 1), ("cuda:2", 2)]:
        assert_same(pool.run(ADD_ONE, dict(x=x), device=device), x + 1)
        assert pool.status().compilations == compilations
    server.kill()
    server.start()
    assert_same(pool.run(ADD_ONE, dict(x=x)), x + 1)
    assert pool.status().compilations == 0


def test_the_driver_is_given_a_cubin_unless_ptx_is_asked_for(start_server, tmp_path):
    pool = start_server(f"--cache_dir={tmp_path}", env=gpus() | {"TILEPOOL_LOAD_PTX": ""}).connect()
    with fails("INTERNAL", "cuModuleLoadData"):  # The simulator runs only PTX.
        pool.run(ADD_ONE, dict(x=normal(5)))
    (entry,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert b"\x7fELF" in entry.read_bytes()


def test_a_leaf_that_fails_on_first_use_is_disabled(start_server):
    server = start_server(env=simulated("sm_90", mutation="no_wgmma_swizzle"))
    pool = server.connect()
    assert pool.status().devices[0].disabled_leaves == []
    inputs = dict(a=normal(128, 64, dtype="bf16"), b=normal(64, 128, dtype="bf16"))
    assert pool.explain(MATMUL, inputs).kernels[0].leaf == "mma"
    status = pool.status()
    assert (status.devices[0].disabled_leaves, status.compilations) == (["wgmma"], 0)
    assert "cuda:0: the wgmma leaf is disabled" in server.log()
    with fails("FAILED_PRECONDITION", "wgmma"):
        pool.run(MATMUL, inputs, partitioning=tp.Partitioning(tp.cubes(m=128), leaf="wgmma"))


def test_for_benchmarks_the_gpu_spins_once_before_each_slice(start_server, tmp_path):
    launches = tmp_path / "launches"
    env = gpus(counts=launches) | {"TILEPOOL_INTERNAL_SPIN_CYCLES": "50000"}
    x = normal(9)
    got = start_server(env=env).connect().run("y[i] = x[i] + 1; z[i:9] = y[8 - i]", dict(x=x))
    assert_same(got, x[::-1] + 1)
    spin, *kernels = map(json.loads, launches.read_text().splitlines())
    assert spin["entry"] == "tilepool_spin"
    assert spin["instructions"] > 50  # The simulator's clock gains 1,000 each time that it is read.
    assert {kernel["entry"] for kernel in kernels} == {"tilepool_main"}


@pytest.mark.parametrize("registers", [160, 176])
def test_a_kernel_whose_setmaxnreg_could_hang_is_not_launched(start_server, tmp_path, registers):
    launches = tmp_path / "launches"
    pool = start_server(env=gpus("sm_90", registers=registers, counts=launches)).connect()
    formula = "o[i, e] = sum(softmax(sum(x[i, d] * x[j, d], d), j) * x[j, e], j)"
    inputs = dict(x=normal(128, 32, dtype="f16"))
    two_planes, one_plane = (
        tp.Partitioning(tp.cubes(i=rows), tp.walk(j=32), leaf="wgmma") for rows in (128, 64)
    )
    with fails("INTERNAL", f"{registers} registers", "needs 168"):
        pool.run(formula, inputs, partitioning=two_planes)
    assert not launches.exists()
    got = pool.run(formula, inputs, partitioning=one_plane)  # No registers change hands.
    assert_close(got, reference.run(formula, inputs), 1e-2)


@pytest.mark.long
def test_every_check_passes_on_sm_90():
    result = run_server("--self_test", env=simulated("sm_90"))
    assert "cuda:0 wgmma attention: ok" in result.stdout
    assert result.returncode == 0


def test_first_requests_share_one_self_test_though_one_of_them_leaves(start_server, tmp_path):
    launches = tmp_path / "launches"
    env = simulated("sm_80", counts=launches)
    pool, x = start_server("--cache_dir=", env=env).connect(), normal(5)
    with fails("DEADLINE_EXCEEDED"):
        pool.run(ADD_ONE, dict(x=x), timeout=0.05)
    with ThreadPoolExecutor(6) as threads:
        for y in threads.map(lambda _: pool.run(ADD_ONE, dict(x=x)), range(6)):
            assert_same(y, x + 1)
    assert pool.status().devices[0].disabled_leaves == []
    assert launches.read_text().count("mma.sync") == 1


def test_the_self_test_covers_block_scales():
    right = run_server("--self_test", env=simulated("sm_120"))
    wrong = run_server("--self_test", env=simulated("sm_120", mutation="scale_rows_swapped"))
    assert (right.returncode, wrong.returncode) == (0, 1)
    assert re.findall(r"(\w+): FAILED", wrong.stdout) == ["mxfp4", "nvfp4"]


def test_the_self_test_flag_prints_each_check_and_exits():
    result = run_server("--self_test", env=simulated("sm_75,sm_80"))
    checks = ["cuda:0 fma f32", "cuda:1 fma f32"]
    checks += [f"cuda:1 mma {name}" for name in ("bf16", "f16", "i8", "tf32", "attention")]
    assert result.stdout.splitlines() == [f"{check}: ok" for check in checks]
    assert result.returncode == 0

    result = run_server("--self_test", env=simulated("sm_80", mutation="accumulator_order"))
    assert "cuda:0 mma bf16: FAILED: c[" in result.stdout
    assert result.returncode == 1
    assert run_server("--self_test", "--devices=cpu", env={}).returncode == 1
