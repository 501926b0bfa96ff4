"""The two ways in which rows of a batch attend to the cache.

Both take (rows, heads, width) queries and a layer's (cells, key heads, width) keys and values,
and overwrite their own rows of the queries with the result.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import pad, scaled_dot_product_attention

from generate.describe.engine.cache import SHARED, Cache, Window

# cuDNN would build a plan for each new shape, and nearly every step of decoding has one.
_WITHOUT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True)
class PrefixAttention:
    """The `rows` that fill the end of one prefix. It needs no mask, which lets it take the fastest kernel."""

    rows: slice
    window: Window

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> None:
        # `is_causal` pairs the first query with the first key, so cached tokens need queries too. Any will do.
        start = self.rows.stop - self.window.length
        padded = (
            queries[start : self.rows.stop] if start >= 0 else pad(queries[: self.rows.stop], (0, 0, 0, 0, -start, 0))
        )
        square = padded[None], self.window.of(keys), self.window.of(values)
        query, key, value = (each.transpose(1, 2) for each in square)
        mixed = scaled_dot_product_attention(
            query, key, value, is_causal=True, scale=scale, enable_gqa=query.shape[1] != key.shape[1]
        )
        queries[self.rows] = mixed[0, :, self.rows.start - start :].transpose(0, 1)


@dataclass(frozen=True)
class QuestionAttention:
    """Tokens of questions or answers. Each sees the prefix, and its own question's cells up to itself.

    Attributes:
        rows: (sequences, tokens) indices. A sequence with fewer tokens names a row twice.
        mask: Additive, (sequences, 1, tokens x queries that share a key head, cells).
    """

    rows: Tensor
    window: Window
    mask: Tensor

    @classmethod
    def build(cls, rows: Tensor, window: Window, cells: Tensor, cache: Cache, heads: int) -> "QuestionAttention":
        """`cells` has each row's cell, whose owner the cache already knows."""
        own = cells[rows][..., None]
        owners = window.of(cache.owners)[:, None]
        earlier = torch.arange(window.length, device=rows.device) <= (own - window.start) % window.stride
        seen = earlier & ((owners == SHARED) | (owners == cache.owners[own]))
        mask = torch.full_like(seen, -torch.inf, dtype=cache.memory.dtype).masked_fill_(seen, 0)
        return cls(rows, window, mask.repeat(1, heads // cache.memory.shape[3], 1)[:, None])

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> None:
        key, value = self.window.of(keys).transpose(1, 2), self.window.of(values).transpose(1, 2)
        query = queries[self.rows].transpose(1, 2)
        # Fused kernels take a mask or fewer key heads, not both: so heads that share keys count as more tokens.
        grouped = query.reshape(*key.shape[:2], -1, key.shape[-1])
        with sdpa_kernel(_WITHOUT_CUDNN):
            mixed = scaled_dot_product_attention(grouped, key, value, self.mask, scale=scale)
        queries[self.rows] = mixed.reshape(query.shape).transpose(1, 2)
