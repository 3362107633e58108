"""PyTorch tensors whose values are not simply their storage."""

import numpy as np
import pytest
import torch

from tests.support.basics import invalid


def zero_gradient():
    x = torch.ones(2, 3, dtype=torch.float64, requires_grad=True)
    return torch.autograd.grad(x.sgn().sum(), x)[0]


def without_storage():
    shard = torch.ones(2, 3)
    shard.untyped_storage().resize_(0)
    return shard


class Tagged(torch.Tensor):
    """A subclass that adds nothing to how its elements are stored."""


class Wrapper(torch.Tensor):
    """As DTensor, whose elements are in another tensor."""

    @classmethod
    def __torch_dispatch__(cls, *arguments, **options):
        raise NotImplementedError


VALUES = [
    (torch.tensor([[1j, -5j]]).conj().imag.T, np.float32([[-1], [5]])),
    (zero_gradient(), np.zeros((2, 3))),
    (zero_gradient()[1:, ::2], np.zeros((1, 2))),
    (torch.nn.Parameter(torch.ones(1, 2)), np.ones((1, 2), np.float32)),
    (torch.ones(1, 2).as_subclass(Tagged), np.ones((1, 2), np.float32)),
    (torch.ones(0, 2), np.ones((0, 2), np.float32)),
]
REFUSALS = [
    (torch.Tensor._make_wrapper_subclass(Wrapper, (2, 3)), "Wrapper is a subclass"),
    (without_storage(), "storage"),
    (torch.eye(2).to_sparse(), "sparse"),
    (torch.ones(2, device="meta"), "meta"),
    (torch.tensor([1j]).conj(), "complex64"),
]


@pytest.mark.parametrize(("tensor", "want"), VALUES)
def test_its_values_are_sent(pool, tensor, want):
    np.testing.assert_array_equal(pool.put(tensor).numpy(), want, strict=True)
    np.testing.assert_array_equal(pool.einsum("ij->ji", tensor), want.T, strict=True)


def test_one_with_no_values_of_its_own_is_refused(pool):
    for tensor, cause in REFUSALS:
        with invalid(cause):
            pool.put(tensor)
    with invalid("storage"):
        torch.vmap(pool.put)(torch.ones(2, 3))
