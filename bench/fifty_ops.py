"""A dynamic graph of 50 ops on which Inductor crashes in PyTorch 2.7 to 2.14, as a Python case.

The cause is the running sum of a constant of rank 0, halfway through.
"""

import torch

options = {"dynamic": True}


def block(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    centered = x - x.mean(1, keepdim=True)
    normed = centered * torch.rsqrt((centered * centered).mean(1, keepdim=True) + 1e-5)
    hidden = normed @ weight
    return x + hidden * torch.sigmoid(hidden)


def model(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    x = block(block(x, weight), weight)
    x = x + torch.full((), 3.0).cumsum(0)
    x = block(block(x, weight), weight)
    return torch.tanh(x).softmax(1).sum(0)


def calls() -> list[tuple[torch.Tensor, torch.Tensor]]:
    return [(torch.randn(rows, 24), torch.randn(24, 24) / 5) for rows in (13, 40)]
