"""Where the models run, in which precision, and how much room they have."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import torch

from generate.models.memory import GIB, available_host_bytes

Item = TypeVar("Item")
Result = TypeVar("Result")

ACTIVATIONS = 2 * GIB  # about twice their peak, because an allocator leaves gaps


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    compiled: bool = False

    @property
    def vision_batch(self) -> int:
        """One image already fills a CPU, and alone its result cannot depend on its neighbours."""
        return 4 if self.device.type == "cuda" else 1

    @property
    def ahead(self) -> int:
        """Inputs to prepare while a model runs. A CPU has no idle cores for that, and would only store work later."""
        return 16 if self.device.type == "cuda" else 0

    @property
    def max_slots(self) -> int:
        """Past this many prompts at once, sharing each read of the weights gains little more."""
        return 128 if self.device.type == "cuda" else 8

    def free_bytes(self) -> int:
        """Memory for a key/value cache, leaving room for activations."""
        if self.device.type != "cuda":
            return (available_host_bytes() - ACTIVATIONS) // 2  # other programs share it
        return available_bytes(self.device) - ACTIVATIONS


def available_bytes(device: torch.device) -> int:
    if device.type != "cuda":
        return available_host_bytes()
    gc.collect()
    torch.cuda.empty_cache()  # an earlier key/value cache must count as free
    free, total = torch.cuda.mem_get_info(device)
    allowed = int(torch.cuda.get_per_process_memory_fraction(device) * total)
    return min(free, allowed - torch.cuda.memory_reserved(device))


def halving(work: Callable[[list[Item]], list[Result]], items: list[Item]) -> list[Result]:
    """`work(items)`, in smaller parts if memory runs out."""
    try:
        return work(items)
    except torch.OutOfMemoryError:
        if len(items) == 1:
            raise
    half = len(items) // 2
    return halving(work, items[:half]) + halving(work, items[half:])
