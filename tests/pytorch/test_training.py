"""Whole programs: training loops, generation, `torch.compile` and autocast."""

import copy
import io
import subprocess
import sys
import threading

import pytest
import torch
import torch.utils.checkpoint

import tilepool.torch
from tests.support.pytorch import (
    DEVICE,
    Transformer,
    agrees,
    assert_close,
    moved,
    next_token_loss,
    train,
)


def batches(count, length=9):
    generator = torch.Generator().manual_seed(1)
    return [torch.randint(64, (2, length), generator=generator) for _ in range(count)]


def test_a_loop_follows_the_cpu_and_settles(start_server):
    tilepool.torch.use(pool := start_server().connect())  # Memory is counted for the whole team.

    def steps(model):
        optimizer = torch.optim.AdamW(model.parameters(), 0.01)  # Before the model moves.
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 / (step + 1))
        for loss in train(model.to(place), optimizer, batches(12)):
            schedule.step()
            yield loss

    model, place = Transformer(), "cpu"
    expected = list(steps(copy.deepcopy(model)))
    place, states = DEVICE, []
    for loss, wanted in zip(steps(model), expected, strict=True):
        assert loss == pytest.approx(wanted, abs=1e-3)
        states.append((torch.tilepool.memory_allocated(), pool.status().compilations))
    assert len(set(states[2:])) == 1
    assert model.head.weight is model.embedding.weight


def test_a_step_waits_once(device, monkeypatch):
    model = Transformer().to(DEVICE)
    steps = train(model, torch.optim.AdamW(model.parameters(), 0.01), batches(12))
    for _ in range(6):
        next(steps)
    channel, calls = device._connection.channel, []
    call, submit = channel.call, device._connection.pipeline.add

    def spy(name, *arguments):
        if threading.current_thread() is threading.main_thread():
            calls.append(name)
        return call(name, *arguments)

    monkeypatch.setattr(channel, "call", spy)
    monkeypatch.setattr(channel, "download", lambda *_: pytest.fail("a download of its own"))
    monkeypatch.setattr(
        device._connection.pipeline, "add", lambda entry: (calls.append("Submit"), submit(entry))
    )
    list(steps)
    assert calls == ["Submit"] * 6


@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.AdamW])
def test_fused_optimisers_and_scaled_gradients(kind):
    def steps(weight):
        options = dict(momentum=0.9) if kind is torch.optim.SGD else {}
        optimizer = kind([weight], 0.1, weight_decay=0.1, fused=True, **options)
        scaler = torch.amp.GradScaler(weight.device.type, init_scale=4, growth_interval=2)
        for factor in (1, torch.inf, 2, 3):
            scaler.scale((weight**2).sum() * factor).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
        return weight, scaler.get_scale()

    agrees(steps, torch.randn(5, requires_grad=True))


def test_a_checkpoint_resumes():
    model = Transformer().to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), 0.01)
    list(train(model, optimizer, batches(2)))
    torch.save((model.state_dict(), optimizer.state_dict()), file := io.BytesIO())
    expected = list(train(model, optimizer, batches(2)))
    file.seek(0)
    for each, state in zip((model, optimizer), torch.load(file), strict=True):
        each.load_state_dict(state)
    assert list(train(model, optimizer, batches(2))) == pytest.approx(expected, abs=1e-5)


def test_a_growing_length_stops_compiling(device):
    model = Transformer(layers=3).requires_grad_(False)
    counts = []

    def generate(model, ids):
        for _ in range(16):
            ids = torch.cat([ids, model(ids)[:, -1:].argmax(-1)], 1)
            if ids.tolist() and not ids.is_cpu:
                counts.append(device.status().compilations)
        return ids

    agrees(generate, model, torch.tensor([[1, 2, 3]]), tolerance=0)
    assert counts[3] == counts[-1]


def test_an_unrolled_loop_shares_its_kernels(device):
    before = device.status().compilations
    agrees(lambda x: [x[:, t].exp().sum() for t in range(40)], torch.randn(300, 40))
    assert device.status().compilations - before <= 6


def test_a_loop_that_reads_nothing_is_sent_in_pieces():
    x = torch.zeros(3, device=DEVICE)
    for _ in range(10_000):
        x += 1
    assert len(tilepool.torch.STREAM.pending) <= 1024
    assert x.tolist() == [10_000] * 3


def test_compiled_training_with_changing_lengths(device):
    torch.compiler.reset()

    def steps(model):
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        loss_of = next_token_loss
        if not next(model.parameters()).is_cpu:
            loss_of = torch.compile(loss_of, backend="tilepool", dynamic=True, fullgraph=True)
        losses = list(train(model, optimizer, [batches(1, n)[0] for n in (9, 9, 12, 7)], loss_of))
        before = device.status().compilations
        losses += train(model, optimizer, [batches(1, n)[0] for n in (10, 10, 10, 13)], loss_of)
        return losses, device.status().compilations - before

    agrees(steps, Transformer())


def test_a_compiled_graph_writes_its_inputs_and_draws_anew():
    @torch.compile(backend="tilepool", fullgraph=True)
    def step(cache, at, x):
        cache.index_copy_(0, at, x * 2)
        return cache[:2], torch.rand_like(x)

    cache, draws = torch.zeros(4, 2, device=DEVICE), []
    for at in range(3):
        start, draw = step(
            cache, *moved((torch.tensor([at]), torch.full((1, 2), at + 1.0)), DEVICE)
        )
        draws.append(draw[0, 0].item())
    start[0, 0] = -1
    assert cache.tolist() == [[-1, 2], [4, 4], [6, 6], [0, 0]]
    assert len(set(draws)) == 3


def test_operators_at_a_graph_break_are_not_traced():
    def positives(x):
        chosen = x[x > 0]
        torch.tilepool.synchronize()
        return chosen.clone() * chosen.sum().item()

    compiled = torch.compile(positives, backend="tilepool")
    for length in (5, 9):
        x = torch.randn(length)
        assert_close(compiled(x.to(DEVICE)), positives(x))


def test_compiling_what_is_not_on_the_pool_warns():
    with pytest.warns(tilepool.torch.FallbackWarning, match="none of its tensors is on the pool"):
        y = torch.compile(model := torch.nn.Linear(2, 2), backend="tilepool")(torch.ones(2))
    assert_close(y, model(torch.ones(2)))


def test_autocast_narrows_products_and_widens_losses():
    model, (ids,) = Transformer(), batches(1)
    expected = next_token_loss(model, ids)
    model, ids = moved((model, ids), DEVICE)
    with torch.autocast(DEVICE, torch.bfloat16):
        logits, loss = model(ids), next_token_loss(model, ids)
    assert (logits.dtype, loss.dtype) == (torch.bfloat16, torch.float32)
    assert_close(loss, expected, 0.01)


def test_recomputing_draws_the_same_dropout():
    x = torch.ones(64, device=DEVICE, requires_grad=True)
    y = torch.utils.checkpoint.checkpoint(
        lambda x: torch.dropout(x, 0.5, True), x, use_reentrant=False
    )
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)


SCRIPT = """
import torch
torch.ones(1, requires_grad=True).sum().backward()
import tilepool.torch
model = torch.nn.Linear(3, 1).to("tilepool")
data = torch.utils.data.TensorDataset(torch.ones(8, 3))
for (x,) in torch.utils.data.DataLoader(data, 4, num_workers=2, pin_memory=True):
    model(x.to("tilepool", non_blocking=True)).sum().backward()
print(model.weight.grad.to("cpu", non_blocking=True).tolist())
"""


def test_a_script_with_loader_workers_exits_cleanly():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "[[8.0, 8.0, 8.0]]\n", "")
