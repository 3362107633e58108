"""Compares a function on the PyTorch device with the same on the CPU."""

import copy

import torch
from torch.utils._pytree import tree_map

DEVICE = "tilepool"


def moved(tree, device):
    """Copies of the tensors and modules, which are leaves of autograd."""

    def move(leaf):
        if isinstance(leaf, torch.nn.Module):
            return copy.deepcopy(leaf).to(device)
        if isinstance(leaf, torch.Tensor):
            return leaf.detach().to(device, copy=True).requires_grad_(leaf.requires_grad)
        return leaf

    return tree_map(move, tree)


def assert_close(actual, expected, tolerance=1e-4):
    actual, expected = moved((actual, expected), "cpu")
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)


def agrees(function, *arguments, tolerance=1e-4):
    expected = function(*moved(arguments, "cpu"))
    assert_close(function(*moved(arguments, DEVICE)), expected, tolerance)


def with_gradients(module, *inputs):
    """Its first result, and the gradients of its parameters and of its inputs that want one."""
    y = module(*inputs)
    y = y[0] if isinstance(y, tuple) else y
    sources = [
        x
        for x in (*inputs, *getattr(module, "parameters", tuple)())
        if getattr(x, "requires_grad", False)
    ]
    weights = torch.arange(y.numel()).cos().view(y.shape).to(y)
    return y, torch.autograd.grad(y, sources, weights)


class Transformer(torch.nn.Module):
    """A small causal language model with tied weights."""

    def __init__(self, words=64, width=32, heads=2, layers=1):
        super().__init__()
        self.heads = heads
        self.embedding = torch.nn.Embedding(words, width)
        torch.nn.init.normal_(self.embedding.weight, std=0.1)
        self.layers = torch.nn.ModuleList(
            torch.nn.ModuleList(
                [
                    torch.nn.LayerNorm(width),
                    torch.nn.Linear(width, 3 * width),
                    torch.nn.Linear(width, width),
                    torch.nn.Linear(width, width),
                ]
            )
            for _ in range(layers)
        )
        self.head = torch.nn.Linear(width, words, bias=False)
        self.head.weight = self.embedding.weight

    def forward(self, ids):
        x = self.embedding(ids)
        for norm, project, up, down in self.layers:
            q, k, v = project(norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
            o = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + down(torch.nn.functional.gelu(up(o.transpose(1, 2).flatten(2))))
        return self.head(x)


def next_token_loss(model, ids):
    logits = model(ids[:, :-1])
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten())


def train(model, optimizer, batches, loss_of=next_token_loss):
    """Yields each step's loss."""
    device = next(model.parameters()).device
    for batch in batches:
        loss = loss_of(model, batch.to(device))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        yield loss.item()
