"""The device on a simulated H100."""

import copy

import pytest
import torch

import tilepool.torch
from tests.support.basics import normal
from tests.support.pytorch import DEVICE, Transformer, next_token_loss, train


def test_a_transformer_trains_on_tensor_cores(gpu, monkeypatch):
    pool = gpu("sm_90", global_races=1)  # An embedding's gradient adds with atomics.
    tilepool.torch.use(pool)
    submit, kernels = pool.submit, []

    def explained(formula, inputs, **options):
        kernels.extend(pool.explain(formula, inputs, **options).kernels)
        return submit(formula, inputs, **options)

    def loss_of(model, ids):
        with torch.autocast(ids.device.type, torch.bfloat16):
            return next_token_loss(model, ids)

    def losses(model):
        return list(train(model, torch.optim.SGD(model.parameters(), 0.5), [ids] * 3, loss_of))

    monkeypatch.setattr(pool, "submit", explained)
    model, ids = Transformer(width=64), torch.randint(64, (2, 33))
    actual = losses(copy.deepcopy(model).to(DEVICE))
    tilepool.torch.use(None)
    assert actual == pytest.approx(losses(model), abs=0.01)
    assert actual[2] < actual[0] - 0.03
    products = [kernel for kernel in kernels if kernel.family in ("contract", "attention")]
    assert len(products) >= 13
    assert {kernel.leaf for kernel in products} <= {"mma", "wgmma"}


def test_a_small_convolution_is_not_fused_into_its_mean(gpu):
    """As one kernel, each thread would gather 512 elements, which takes NVRTC minutes."""
    x, w = normal(4, 16, 4, 4, dtype="bf16"), normal(16, 16, 3, 3, dtype="bf16")
    formula = """
        y = sum(pad(x[b, c, p + r - 1, q + s - 1]) * w[o, c, r, s], c, r, s)
        pooled[b, o] = mean(relu(y + x[b, o, p, q]), p, q)"""
    kernels = gpu("sm_90").explain(formula, dict(x=x, w=w)).kernels
    assert [kernel.family for kernel in kernels] == ["contract", "reduce"]
