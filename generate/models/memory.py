"""How much memory a model needs, and how much the host has. No torch."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from builders.store.recipe import Precision

GIB = 2**30


@dataclass(frozen=True)
class MemoryNeed:
    """What a large describer takes with the segmenter and the checks, whatever it answers.

    Attributes:
        numbers: Weights, the cache for the longest answers, and activations.
    """

    model: str
    numbers: int

    def gib(self, precision: Precision, on_gpu: bool) -> int:
        """On a CPU, frames and the allocator's slack take from the same memory."""
        return -(-self.numbers * (2 if precision == "bfloat16" else 4) // GIB) + (0 if on_gpu else 1)


def available_host_bytes(root: Path = Path("/")) -> int:
    """Free memory, within the limit of a container or a scheduler's job."""
    return min([psutil.virtual_memory().available, *_room_in_control_groups(root)])


def _room_in_control_groups(root: Path) -> Iterator[int]:
    """Linux limits a process's own group and each one above it. File caches give way, so they count as free."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        limit, used = ("memory.limit_in_bytes", "total_rss") if controllers else ("memory.max", "anon")
        for each in (Path(group), *Path(group).parents):
            folder = root / "sys/fs/cgroup" / controllers / each.relative_to("/")
            with suppress(OSError, ValueError, KeyError):  # not mounted here, or without a limit
                usage = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
                yield int((folder / limit).read_text()) - int(usage[used])
