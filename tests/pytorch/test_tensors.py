"""Views, writes, copies and dtypes behave as on the CPU."""

import copy
import gc
import io
import pickle
import random

import pytest
import torch

import tilepool.torch
from tests.support.pytorch import DEVICE, agrees, assert_close


def random_view(choose, x):
    dims = range(x.ndim)
    kind = choose.choice(["slice", "select", "permute", "merge", "split", "diagonal", "unsqueeze"])
    if kind == "unsqueeze" or not dims:
        return x.unsqueeze(choose.randint(0, x.ndim))
    dim = choose.choice(dims)
    if kind == "slice":
        start = choose.randrange(x.shape[dim])
        return x[(slice(None),) * dim + (slice(start, None, choose.randint(1, 2)),)]
    if kind == "select":
        return x.select(dim, choose.randrange(x.shape[dim]))
    if kind == "permute":
        return x.permute(choose.sample(dims, x.ndim))
    if kind == "split":
        factors = [n for n in range(1, x.shape[dim] + 1) if x.shape[dim] % n == 0]
        return x.unflatten(dim, (choose.choice(factors), -1))
    if kind == "diagonal" and x.ndim > 1:
        return x.diagonal(0, *choose.sample(dims, 2))
    return x.reshape(*x.shape[:dim], -1)


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(4, 120))]
)
def test_random_views_and_writes(seed):
    def program(x):
        choose, seen = random.Random(seed), []
        tensors = [x]
        for step in range(24):
            chosen = choose.choice(tensors)
            action = choose.random()
            if action < 0.55:
                tensors.append(random_view(choose, chosen))
            elif action < 0.65:
                tensors.append(chosen.clone())
            elif action < 0.72:
                tensors.append(chosen * 2 + step)
            elif action < 0.92:
                chosen.add_(chosen.sum() % 3) if step % 2 else chosen.copy_(chosen.flip([]) + 1)
            else:
                seen.append(chosen.tolist())
        return tensors, seen

    agrees(program, torch.arange(72).view(4, 3, 6), tolerance=0)


def test_a_copy_is_independent_of_its_source():
    source = torch.ones(4)
    x = source.to(DEVICE)
    source.zero_()
    copied, back = x.clone(), x.cpu()
    back.fill_(7)
    x[0] = 5
    assert (x.tolist(), copied.tolist()) == ([5, 1, 1, 1], [1, 1, 1, 1])


def test_a_write_into_a_large_tensor_takes_no_copy_of_it(start_server):
    tilepool.torch.use(start_server("--memory=48MiB").connect())
    cache = torch.zeros(8192, 1024, device=DEVICE)
    for row in range(3):
        cache[torch.tensor([row], device=DEVICE)] = row + 1.0
        assert cache[row, 5].item() == row + 1
    tilepool.torch.use(None)


def test_memory_is_freed_without_a_collection(start_server):
    tilepool.torch.use(start_server().connect())  # The figure is the whole team's.
    gc.disable()
    try:
        x = torch.ones(700, 701, device=DEVICE)
        assert torch.nn.functional.layer_norm(x, [701]).roll(1).cumsum(0).sum().item() == 0
        del x
        assert torch.tilepool.memory_allocated() == 0
    finally:
        gc.enable()


def test_types_are_promoted_as_on_the_cpu():
    def mixed(whole, half, flag):
        zero_dim = torch.tensor(2.5, dtype=torch.float64)
        return (
            whole / 2,
            whole * 2.5,
            whole + flag,
            half * zero_dim,
            half + whole,
            whole // -3,
            half > 0.1,
        )

    half = torch.tensor([0.1, -2, 3]).bfloat16()
    agrees(
        mixed,
        torch.tensor([7, -7, 100], dtype=torch.int8),
        half,
        torch.tensor([True, False, True]),
        tolerance=0,
    )


def test_strides_are_those_of_the_cpu():
    def strides(x):
        made = x + 1, x.clone(), x.contiguous(), x.double(), x.transpose(0, 1).exp(), x.cpu()
        return [each.stride() for each in made]

    agrees(strides, torch.ones(2, 3, 4, 5).to(memory_format=torch.channels_last))


def test_bytes_can_be_read_as_another_dtype():
    def bits(x):
        y = x * 2
        y.view(torch.int32)[0] += 1
        return y, y.view(torch.uint8).sum(), x.view(torch.bfloat16)[1::2].clone()

    agrees(bits, torch.tensor([1.0, -3.5, 8.0]), tolerance=0)


def test_a_tensor_grows_with_its_elements():
    def grown(x):
        total = torch.empty(0, device=x.device)
        torch.add(x, 1, out=total)
        return total, x.resize_(2, 3)[0, :2]

    agrees(grown, torch.tensor([1.0, 2.0]))


def test_complex_tensors_are_stored_and_computed_on_the_client():
    with pytest.warns(tilepool.torch.FallbackWarning):
        agrees(lambda x: torch.fft.hfft(torch.view_as_complex(x).conj() * 2j), torch.randn(5, 2))


def test_printing():
    x = torch.tensor([[1.5, 2.0]], device=DEVICE, requires_grad=True)
    assert repr(x) == "tensor([[1.5000, 2.0000]], device='tilepool:0', requires_grad=True)"
    assert f"{x.sum():.1f}" == "3.5"
    assert "999" in str(torch.arange(1000 * 1000, device=DEVICE).view(1000, 1000))


@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))],
    ids=["deepcopy", "pickle"],
)
def test_a_duplicate_has_its_own_storage(duplicate):
    x = torch.arange(6.0, device=DEVICE)
    y = duplicate(x[2:])
    y += 1
    assert (y.device, y.tolist(), x[2].item()) == (x.device, [3, 4, 5, 6], 2)


@pytest.mark.parametrize("is_zipped", [True, False])
def test_saving_and_loading_keep_views_of_one_storage_together(is_zipped):
    x = torch.arange(6.0, device=DEVICE) * 2
    file = io.BytesIO()
    torch.save(
        [x, x[3:], x.bfloat16(), x[:0].clone()], file, _use_new_zipfile_serialization=is_zipped
    )
    for place in (None, "cpu", DEVICE):
        file.seek(0)
        whole, end, narrow, empty = torch.load(file, map_location=place)
        end += 1
        assert whole.device.type == (place or DEVICE)
        assert_close(
            (whole, narrow, empty), (torch.tensor([0.0, 2, 4, 7, 9, 11]), x.bfloat16(), x[:0])
        )


def test_tensors_follow_to_another_pool(start_server):
    x = torch.ones(600_000, device=DEVICE)
    tilepool.torch.use(start_server().connect())
    assert x.sum().item() == 600_000
    tilepool.torch.use(None)


def test_a_custom_formula_reads_views_and_writes_in_place():
    x = torch.arange(6.0).view(2, 3).to(DEVICE)
    before = x.clone()
    y = tilepool.torch.run("y[i] = sum(a[i, j], j) * scale", dict(a=x.T, scale=2))
    written = tilepool.torch.run("row[j] += y[j]", dict(row=(row := x[1]), y=y))
    assert written is row
    assert (y + 1).tolist() == [7, 11, 15]
    assert (x.tolist(), before[1].tolist()) == ([[0, 1, 2], [9, 14, 19]], [3, 4, 5])
    with pytest.raises(RuntimeError, match="axis i is 2 in a"):
        tilepool.torch.run("y[i] = a[i, i]", dict(a=x))


def test_a_long_upload_shows_its_progress(monkeypatch, capsys):
    torch.nn.Linear(4, 4).to(DEVICE)
    assert not capsys.readouterr().err
    monkeypatch.setattr(tilepool.torch._transfers, "_PATIENCE_SECONDS", 0)
    torch.nn.Linear(500, 500).to(DEVICE)
    torch.tilepool.synchronize()
    assert "to tilepool: 1.00MB" in capsys.readouterr().err
