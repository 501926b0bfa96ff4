"""A model of what a kernel costs on a GPU: the larger of its arithmetic and its memory traffic."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

LEAST_SECONDS = 2e-6  # of any kernel
ATTENTION = "scaled_dot_product_attention"
_PRODUCTS = ("mm", "bmm", "addmm", "addmm_", "baddbmm")
_GATHERS = ("embedding", "index", "index_select", "gather")
_SCATTERS = ("copy_", "index_put_", "_index_put_impl_", "index_copy_", "scatter_")


class Kernel(NamedTuple):
    """`kind` is "product", "attention" or "pointwise"."""

    kind: str
    flop: float
    traffic: int
    dtype: torch.dtype

    @classmethod
    def of(cls, name: str, arguments: dict[str, Any], inputs: list[Tensor], outputs: list[Tensor]) -> "Kernel":
        """From a call of the ATen operator `name`."""
        result, traffic = outputs[0], sum(map(_bytes, [*inputs, *outputs]))
        if name in _PRODUCTS:
            return cls("product", 2 * result.numel() * inputs[-1].shape[-2], traffic, result.dtype)
        if name == "convolution":
            places = inputs[0] if arguments["transposed"] else result
            return cls("product", 2 * places.numel() * math.prod(inputs[1].shape[1:]), traffic, result.dtype)
        if name == ATTENTION:
            query, key, value = inputs[:3]
            flop = 2 * math.prod(query.shape[:-1]) * key.shape[-2] * (query.shape[-1] + value.shape[-1])
            return cls("attention", flop / 2 if arguments.get("is_causal") else flop, traffic, result.dtype)
        if name in _GATHERS or name in _SCATTERS:  # only the part that is moved counts
            traffic = 2 * _bytes(result if name in _GATHERS else inputs[-1])
        return cls("pointwise", 0, traffic, result.dtype)


class Card(NamedTuple):
    """Attainable rates, not peaks: FLOP/s of products in bfloat16 and float32 and of attention, and bytes/s."""

    gib: float
    bfloat16: float
    float32: float
    attention: float
    bandwidth: float

    def seconds(self, kernel: Kernel) -> float:
        reduced = self.attention if kernel.kind == "attention" else self.bfloat16
        rate = self.float32 if kernel.dtype == torch.float32 else reduced
        return max(kernel.flop / rate, kernel.traffic / self.bandwidth, LEAST_SECONDS)


CARDS = {
    "H100": Card(79.2, 700e12, 45e12, 400e12, 2.7e12),
    "RTX 3090": Card(23.6, 68e12, 24e12, 55e12, 0.83e12),
}


def _bytes(tensor: Tensor) -> int:
    """An axis that is broadcast is read once."""
    sides = (side for side, stride in zip(tensor.shape, tensor.stride(), strict=True) if stride)
    return math.prod(sides) * tensor.element_size()
