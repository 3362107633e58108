"""Errors name their cause and the user's line, and nothing else is lost."""

import warnings

import pytest
import torch

import tilepool.torch
from tests.support.pytorch import DEVICE, Transformer, assert_close, train

MIB = 1 << 18  # Floats.


def test_a_bad_index_names_the_line_and_spares_the_rest():
    x = torch.arange(4.0, device=DEVICE)
    good = x[torch.tensor([-1], device=DEVICE)]
    bad = x[torch.tensor([4], device=DEVICE)]  # The culprit.
    later, spoiled = x.add_(1), bad * 2
    with pytest.raises(IndexError, match=r"(?s)aten::index: an index is out of range.*The culprit"):
        later.cpu()
    assert (good.tolist(), later.tolist()) == ([3], [1, 2, 3, 4])
    for tensor in (spoiled + 1, spoiled):
        with pytest.raises(IndexError, match="The culprit"):
            tensor.cpu()


@pytest.mark.parametrize(
    "misuse",
    [
        lambda x, i: x[i * -1 - 1],
        lambda x, i: x.index_select(1, i),
        lambda x, i: x[:, :1].gather(1, i[None] - 2),
        lambda x, i: x.view(-1)[:3].index_put((i,), x[0, 0]),
        lambda x, i: x.scatter_add(0, i[None], x),
        lambda x, i: torch.nn.functional.embedding(-i, x),
        lambda x, i: torch.nn.functional.cross_entropy(x[:1], i),
        lambda x, i: torch.multinomial(-x, 1),
    ],
)
def test_a_bad_value_raises_even_if_the_result_is_dropped(misuse):
    x, i = torch.ones(3, 3), torch.tensor([3])
    with pytest.raises((IndexError, RuntimeError)) as on_cpu:
        misuse(x, i)
    with pytest.raises(on_cpu.type):
        misuse(x.to(DEVICE), i.to(DEVICE))
        torch.tilepool.synchronize()


@pytest.mark.parametrize(
    "misuse",
    [
        lambda x: x + x[:2],
        lambda x: x @ x[:2],
        lambda x: x @ x.double(),
        lambda x: x[0].add_(x),
        lambda x: x.long().mul_(0.5),
        lambda x: x[:1].expand(3, 3).add_(1),
        lambda x: x.sum(2),
        lambda x: torch.cat([x, x[0]]),
        lambda x: x[torch.ones(2, dtype=torch.bool)],
        lambda x: torch.conv1d(x, x[:, :2, None]),
    ],
)
def test_a_bad_shape_or_dtype_raises_at_once(misuse):
    with pytest.raises((IndexError, RuntimeError)) as on_cpu:
        misuse(torch.ones(3, 3))
    with pytest.raises(on_cpu.type):
        misuse(torch.ones(3, 3, device=DEVICE))


def test_mixing_devices_raises():
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(3, device=DEVICE) + torch.ones(3)


def test_a_bad_batch_leaves_the_weights_as_they_were():
    model = Transformer().to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    good = torch.randint(64, (2, 9))
    list(train(model, optimizer, [good]))
    before = {name: each.cpu() for name, each in model.state_dict().items()}
    with pytest.raises(IndexError, match=r"pytorch\.py"):
        list(train(model, optimizer, [good + 60]))
    assert_close(dict(model.state_dict()), before, 0)
    first, second = train(model, optimizer, [good, good])
    assert second < first


def test_a_full_pool_raises_and_the_program_goes_on(start_server):
    tilepool.torch.use(start_server("--memory=32MiB").connect())
    kept = torch.ones(8 * MIB, device=DEVICE)
    with pytest.raises(torch.OutOfMemoryError, match="The culprit"):
        large = torch.ones(64 * MIB, device=DEVICE)  # The culprit.
        kept.sum().item()
    with pytest.raises(torch.OutOfMemoryError):
        torch.nn.Parameter(torch.ones(40 * MIB)).to(DEVICE)
    del large
    assert kept.sum().item() == 8 * MIB
    del kept
    assert torch.tilepool.memory_allocated() == 0
    assert torch.tilepool.mem_get_info() == (32 << 20, 32 << 20)
    tilepool.torch.use(None)


def test_updates_that_do_not_fit_together_run_in_turn(start_server):
    tilepool.torch.use(start_server("--memory=32MiB").connect())
    weights = [torch.full((4 * MIB,), float(n), device=DEVICE) for n in range(6)]
    torch.tilepool.synchronize()
    torch._foreach_add_(weights, 1)
    assert [weight[0].item() for weight in weights] == [1, 2, 3, 4, 5, 6]
    tilepool.torch.use(None)


def test_an_operator_with_no_formula_warns_once():
    a = torch.randn(3, 3)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = [torch.linalg.qr(a.to(DEVICE)).R for _ in range(2)]
    (warning,) = caught
    assert (warning.category, warning.filename) == (tilepool.torch.FallbackWarning, __file__)
    assert "aten::linalg_qr" in str(warning.message)
    assert results[1].device.type == DEVICE
    assert_close(results[1], torch.linalg.qr(a).R)


def test_a_lost_server_is_an_error_and_a_new_one_serves(start_server):
    server = start_server()
    tilepool.torch.use(server.connect())
    x = torch.ones(MIB + 1, device=DEVICE)
    torch.tilepool.synchronize()
    server.kill()
    server.start()
    with pytest.raises(RuntimeError):
        x.sum().item()
    assert torch.ones(2, device=DEVICE).sum().item() == 2
    tilepool.torch.use(None)
