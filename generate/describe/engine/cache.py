"""The key/value cache: one long row of cells, cut into equal slots.

A slot holds a request's prefix, its questions, and then the tokens of all its answers in their order of
arrival. Each cell is tagged with the question that owns it, or as shared. All of a slot's answers are
decoded at once, so its prefix is read once for them all.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from generate.describe.engine.scheduler import Move

SHARED = -1


class Window(NamedTuple):
    """The first `length` cells of `size` sequences, which lie `stride` cells apart from cell `start` on."""

    start: int
    size: int
    stride: int
    length: int

    def of(self, cells: Tensor) -> Tensor:
        """A (size, length, ...) view of a (cells, ...) tensor."""
        span = cells[self.start : self.start + self.size * self.stride]
        return span.unflatten(0, (self.size, self.stride))[:, : self.length]


class Cache:
    """`memory` is (layers, keys and values, cells, heads, head width). Padding writes to the last cell."""

    def __init__(self, llama: Any, slots: int, cells: int) -> None:
        config, self.slots, self.cells = llama.config, slots, cells
        shape = (config.num_hidden_layers, 2, slots * cells + 1, config.num_key_value_heads, config.head_dim)
        # Zeros, because a masked NaN would still poison the sum.
        self.memory = torch.zeros(shape, dtype=llama.dtype, device=llama.device)
        self.owners = torch.full((slots * cells + 1,), SHARED, device=llama.device)

    @staticmethod
    def bytes_per_cell(llama: Any) -> int:
        config = llama.config
        return 2 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim * llama.dtype.itemsize

    def head(self, slot: int, length: int) -> slice:
        """The first cells of a slot."""
        return slice(slot * self.cells, slot * self.cells + length)

    def move(self, move: Move) -> None:
        source, destination = self.head(move.source, move.length), self.head(move.destination, move.length)
        self.memory[:, :, destination] = self.memory[:, :, source]
        self.owners[destination] = self.owners[source]

    def begin(self, slot: int, shared: Tensor) -> None:
        """Start a slot with keys and values that every request shares."""
        cells = self.head(slot, shared.shape[2])
        self.memory[:, :, cells] = shared
        self.owners[cells] = SHARED
