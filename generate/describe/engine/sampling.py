"""From logits to the next token."""

import torch
from torch import Tensor


def sample(logits: Tensor, draws: Tensor, temperature: float = 0.0, top_k: int = 50, top_p: float = 1.0) -> Tensor:
    """Pick from (rows, vocabulary) logits by (rows,) uniform draws, so that no row affects another.

    Temperature, top-k and top-p apply in that order, as in transformers. A temperature of 0 is greedy.
    """
    if temperature == 0:
        return logits.argmax(-1)
    best, tokens = logits.topk(min(top_k, logits.shape[-1]))
    probabilities = (best.float() / temperature).softmax(-1)
    outside = probabilities.cumsum(-1) - probabilities >= top_p
    mass = probabilities.masked_fill(outside, 0).cumsum(-1)
    choice = (mass < draws[..., None] * mass[..., -1:]).sum(-1, keepdim=True)
    return torch.gather(tokens, -1, choice).squeeze(-1)
