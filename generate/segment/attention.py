"""Quicker forms of two attention layers. Each computes what the library's own `forward` does."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d, one_hot, pad
from torch.nn.functional import scaled_dot_product_attention as attention

BLOCK = 512  # queries whose weights stay in the processor's cache
ALIGNMENT = 8  # fused kernels want one width for queries, keys and values, and a multiple of this


def sam_attention(layer: Any, hidden_states: Tensor, **_: Any) -> Tensor:
    """SAM's attention on (batch, side, side, channels), without its bias of side**4 numbers a head.

    The bias between a query and a key is a term for the key's row plus one for its column. Appending
    those terms to the query, and the key's row and column to the key as one-hot vectors, makes the
    dot product add them.
    """
    batch, side, _side, channels = hidden_states.shape
    width = layer.rel_pos_h.shape[1]
    query, key, value = layer.qkv(hidden_states).view(batch, side, side, 3, -1, width).permute(3, 0, 4, 1, 2, 5)
    steps = torch.arange(side, device=query.device)
    offsets = steps[:, None] - steps + side - 1
    by_row = torch.einsum("bnyxc,ykc->bnyxk", query, layer.rel_pos_h[offsets])
    by_column = torch.einsum("bnyxc,xkc->bnyxk", query, layer.rel_pos_w[offsets])
    hot = one_hot(steps, side).to(key.dtype)
    places = [each.expand(*key.shape[:-1], side) for each in (hot[:, None], hot)]
    filler = key.new_zeros(-2 * side % ALIGNMENT).expand(*key.shape[:-1], -1)  # saves padding them afterwards
    query = torch.cat([query * layer.scale, by_row, by_column, filler], dim=-1)
    key = torch.cat([key, *places, filler], dim=-1)
    mixed = _attend(query.flatten(2, 3), key.flatten(2, 3), value.flatten(2, 3), scale=1.0)
    return layer.proj(mixed.transpose(1, 2).reshape(batch, side, side, channels))


def hiera_attention(layer: Any, hidden_states: Tensor, **_: Any) -> Tensor:
    """SAM 2's attention. transformers also computes the full matrix of weights, and then discards it."""
    batch, heads = len(hidden_states), layer.num_attention_heads
    query, key, value = layer.qkv(hidden_states).chunk(3, dim=-1)
    if layer.query_stride:
        query = max_pool2d(query.permute(0, 3, 1, 2), layer.query_stride).permute(0, 2, 3, 1)
    shape, width = query.shape, query.shape[-1] // heads
    query, key, value = (each.reshape(batch, -1, heads, width).transpose(1, 2) for each in (query, key, value))
    return layer.proj(_attend(query, key, value, width**-0.5).transpose(1, 2).reshape(shape))


def memory_attention(
    _layer: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, scaling: float, **__: Any
) -> tuple[Tensor, None]:
    """For transformers' table of attention functions: SAM 2's video model, which has no masks."""
    return _attend(query.to(value.dtype), key.to(value.dtype), value, scaling).transpose(1, 2), None


def _attend(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """Unmasked attention on (batch, heads, tokens, width), where values may be narrower than keys."""
    if query.is_cpu and query.dtype == torch.bfloat16 and key.shape[2] > BLOCK:
        return _attend_in_blocks(query * scale, key, value)
    width = -(-key.shape[-1] // ALIGNMENT) * ALIGNMENT
    padded = [
        each if each.shape[-1] == width else pad(each, (0, width - each.shape[-1])) for each in (query, key, value)
    ]
    return attention(padded[0], padded[1], padded[2], scale=scale)[..., : value.shape[-1]]


def _attend_in_blocks(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """torch's fused CPU kernel runs bfloat16 at the speed of float32; plain products are three times as fast."""
    heads = []
    for queries, keys, values in zip(query.flatten(0, 1), key.flatten(0, 1), value.flatten(0, 1), strict=True):
        keys, values = keys.T.contiguous(), values.contiguous()
        heads += [(block @ keys).softmax(-1) @ values for block in queries.split(BLOCK)]
    return torch.cat(heads).view(*query.shape[:-1], -1)
