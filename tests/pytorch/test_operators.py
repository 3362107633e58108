"""PyTorch's own samples of its operators, and what they do not reach."""

import collections
import random

import pytest
import torch
from torch.nn import functional

from tests.pytorch import operator_samples
from tests.pytorch.operator_samples import FALLS_BACK, ON_SERVER, names_for, try_operator
from tests.support.pytorch import DEVICE, agrees, assert_close, with_gradients

CHOSEN = random.Random(0).sample(names_for(torch.float32), 60)


def tally(names, dtype, **options):
    outcomes = {name: try_operator(name, dtype, **options) for name in names}
    assert {n: why for n, why in outcomes.items() if why[0] not in (ON_SERVER, FALLS_BACK)} == {}
    return collections.Counter(outcome for outcome, _ in outcomes.values())


def test_a_seeded_part():
    """Its other 16 are among those that the manual says fall back."""
    assert tally(CHOSEN, torch.float32, most_samples=2)[ON_SERVER] >= 44


@pytest.mark.long
@pytest.mark.parametrize(
    ("dtype", "samples"), [(torch.float32, None), (torch.bfloat16, 3), (torch.int64, 3)], ids=str
)
def test_every_operator(dtype, samples):
    names = names_for(dtype)
    assert tally(names, dtype, most_samples=samples)[ON_SERVER] >= 0.8 * len(names)


@pytest.mark.long
def test_gradients():
    names = [n for n in names_for(torch.float32) if operator_samples.OPERATORS[n].supports_autograd]
    names.remove("linalg.eig")  # PyTorch refuses a loss that depends on its vectors' phases.
    outcomes = tally(names, torch.float32, most_samples=2, with_gradients=True)
    assert outcomes[ON_SERVER] >= 0.8 * len(names)


@pytest.mark.long
def test_what_pytorch_refuses_is_refused():
    """But for an `out=` that overlaps an input or has another dtype: it gets the result."""
    lenient = {
        "aminmax",
        "cat",
        "gather",
        "index_select",
        "kthvalue",
        "masked_select",
        "multinomial",
        "take",
    }
    names = (name for name in operator_samples.OPERATORS if "jiterator" not in name)
    assert {name for name in names if operator_samples.accepts_a_mistake(name)} <= lenient


@pytest.mark.parametrize("kind", ["causal", "padding", "bias"])
def test_attention_with_grouped_heads_and_its_gradient(kind):
    def attend(q, k, v, mask):
        return functional.scaled_dot_product_attention(
            q, k, v, mask, is_causal=kind == "causal", enable_gqa=True
        )

    q, k, v = (torch.randn(2, 13, heads, 8).transpose(1, 2).requires_grad_() for heads in (4, 2, 2))
    masks = dict(
        causal=None,
        padding=torch.arange(13) < torch.tensor([0, 9]).view(2, 1, 1, 1),
        bias=torch.randn(4, 13, 13, requires_grad=True),
    )
    agrees(with_gradients, attend, q, k, v, masks[kind])


def test_attentions_gradient_has_the_dropout_of_its_result():
    """The result is linear in the values."""
    q, v = (torch.randn(1, 2, 16, 8, device=DEVICE, requires_grad=True) for _ in range(2))
    o = functional.scaled_dot_product_attention(q, q, v, dropout_p=0.5)
    assert_close((torch.autograd.grad(o.sum(), v)[0] * v).sum(), o.sum(), 1e-3)
    assert not torch.allclose(o, functional.scaled_dot_product_attention(q, q, v), atol=0.01)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.nn.Conv2d(4, 6, 3, stride=2, padding=1, groups=2),
        lambda: torch.nn.ConvTranspose2d(4, 3, 1, stride=2, output_padding=1),
        lambda: torch.nn.Sequential(torch.nn.BatchNorm2d(4), torch.nn.MaxPool2d(3, 2, 1)),
        lambda: torch.nn.Sequential(
            torch.nn.Upsample(scale_factor=1.5, mode="bilinear"), torch.nn.AvgPool2d(2)
        ),
        lambda: torch.nn.Sequential(torch.nn.Flatten(1, 2), torch.nn.LSTM(6, 5)),
    ],
)
def test_a_layer_and_its_gradient(make):
    agrees(with_gradients, make(), torch.randn(2, 4, 7, 6, requires_grad=True))


def test_an_encoder_in_inference_takes_no_nested_tensor():
    encoder = torch.nn.TransformerEncoder(
        torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1
    ).eval()
    with torch.inference_mode():
        padding = torch.arange(5) >= torch.tensor([[5], [3]])
        agrees(
            lambda net, x, pad: net(x, src_key_padding_mask=pad)[:, :3],
            encoder,
            torch.randn(2, 5, 8),
            padding,
        )


def test_shapes_that_depend_on_data_download_only_counts(device, monkeypatch):
    x = torch.randint(50, (300_000,))
    on_pool = x.to(DEVICE) + 0
    with monkeypatch.context() as patch:
        patch.setattr(device._connection.channel, "download", lambda *_: pytest.fail("a download"))
        results = on_pool[on_pool > 40], on_pool.nonzero(), on_pool[:999].unique(return_counts=True)
    assert_close(results, (x[x > 40], x.nonzero(), x[:999].unique(return_counts=True)))


@pytest.mark.parametrize(
    ("draw", "mean", "deviation"),
    [
        (lambda x: x.uniform_(1, 3), 2, 3**-0.5),
        (lambda x: x.normal_(1, 2), 1, 2),
        (lambda x: x.exponential_(2), 0.5, 0.5),
        (lambda x: x.random_(-1, 2), 0, (2 / 3) ** 0.5),
        (lambda x: functional.dropout(x.fill_(1), 0.2), 1, 0.5),
        (
            lambda x: torch.multinomial(x.new_tensor([0, 1, 3]).expand(len(x), 3), 1),
            1.75,
            3**0.5 / 4,
        ),
    ],
)
def test_random_numbers_follow_the_seed_and_their_law(draw, mean, deviation):
    def drawn():
        return draw(torch.empty(40_000, device=DEVICE)).cpu().double()

    torch.manual_seed(1)
    first, second = drawn(), drawn()
    torch.manual_seed(1)
    assert torch.equal(drawn(), first)
    assert not torch.equal(first, second)
    assert (first.mean(), first.std()) == pytest.approx((mean, deviation), abs=0.03 * deviation)


def test_a_generator_of_the_cpu_gives_the_seed():
    draws = [
        torch.randn(3, generator=torch.Generator().manual_seed(n), device=DEVICE) for n in (1, 1, 2)
    ]
    assert draws[0].tolist() == draws[1].tolist() != draws[2].tolist()


@pytest.mark.long
@pytest.mark.parametrize(
    "name", ["digamma", "i0e", "i1e", "bessel_j0", "bessel_j1", "erfcx", "log_ndtr", "ndtri"]
)
def test_special_functions_far_from_the_samples(name):
    sizes = torch.logspace(-30, 3, 400, dtype=torch.float64)
    agrees(getattr(torch.special, name), torch.cat([sizes, -sizes[::7] * 1.01]), tolerance=1e-6)
