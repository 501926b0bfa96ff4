"""The forward pass of transformers' `LlamaModel` over a flat batch, on its own weights, with fused operators."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm

from generate.describe.engine.batch import Batch
from generate.describe.engine.cache import Cache


class Llama:
    """`compiled` fuses what stock operators cannot: the rotary embedding and the gate."""

    def __init__(self, model: Any, compiled: bool) -> None:
        self.model = model
        self.rotate: Callable[..., Tensor] = torch.compile(_rotate, dynamic=True) if compiled else _rotate
        self.gate: Callable[..., Tensor] = torch.compile(_gate, dynamic=True) if compiled else _gate

    def __call__(self, batch: Batch, cache: Cache) -> Tensor:
        """(outputs, width) final states. Stores every row's keys and values, and overwrites `batch.embeds`."""
        cos, sin = (each[0, :, None] for each in self.model.rotary_emb(batch.embeds, batch.positions[None]))
        hidden = batch.embeds
        for index in range(len(self.model.layers)):
            hidden = self.layer(index, hidden, batch, cache, cos, sin)
        return _norm(self.model.norm, hidden[batch.outputs])

    def layer(self, index: int, hidden: Tensor, batch: Batch, cache: Cache, cos: Tensor, sin: Tensor) -> Tensor:
        layer, (keys, values) = self.model.layers[index], cache.memory[index]
        attention, mlp, heads = layer.self_attn, layer.mlp, (-1, layer.self_attn.head_dim)
        normed = _norm(layer.input_layernorm, hidden)
        keys[batch.cells] = self.rotate(attention.k_proj(normed).unflatten(-1, heads), cos, sin)
        values[batch.cells] = attention.v_proj(normed).unflatten(-1, heads)

        last = index == len(self.model.layers) - 1
        if last:  # nothing reads a prefix's final state
            hidden, normed, cos, sin = (each[: batch.prefixes_from] for each in (hidden, normed, cos, sin))
        queries = self.rotate(attention.q_proj(normed).unflatten(-1, heads), cos, sin)
        for questions in batch.questions:
            questions.attend(queries, keys, values, attention.scaling)
        for prefix in () if last else batch.prefixes:
            prefix.attend(queries, keys, values, attention.scaling)
        _add_linear(hidden, attention.o_proj, queries.flatten(1))

        normed = _norm(layer.post_attention_layernorm, hidden)
        _add_linear(hidden, mlp.down_proj, self.gate(mlp.act_fn, mlp.gate_proj(normed), mlp.up_proj(normed)))
        return hidden


def _norm(norm: Any, hidden: Tensor) -> Tensor:
    return rms_norm(hidden, norm.weight.shape, norm.weight, norm.variance_epsilon)


def _rotate(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """The rotary embedding of (rows, heads, width), without the usual copy of swapped halves."""
    half = heads.shape[-1] // 2
    rotated = heads * cos
    rotated[..., :half].addcmul_(heads[..., half:], sin[..., :half], value=-1)
    rotated[..., half:].addcmul_(heads[..., :half], sin[..., half:])
    return rotated


def _gate(activation: Callable[[Tensor], Tensor], gate: Tensor, up: Tensor) -> Tensor:
    return activation(gate).mul_(up)


def _add_linear(hidden: Tensor, linear: nn.Linear, inputs: Tensor) -> None:
    """`hidden += linear(inputs)`, with the sum done inside the matrix product."""
    hidden.addmm_(inputs, linear.weight.T)
    if linear.bias is not None:
        hidden += linear.bias
