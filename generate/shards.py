"""Split a run among independent commands, as in a job array."""

import heapq
from contextlib import suppress
from typing import NamedTuple

from builders.benchmarks.reader import Entry
from builders.benchmarks.sequence import Key
from builders.common.errors import DataError, Refusal


class Shard(NamedTuple):
    """Part `number` of `total`, from 0."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        with suppress(ValueError, TypeError):
            shard = cls(*map(int, text.split("/")))
            if 0 <= shard.number < shard.total <= 100_000:
                return shard
        raise Refusal(f"--shard {text!r} is not I/N with I from 0 to N-1, such as 0/4.")

    def keys(self, entries: list[Entry]) -> set[Key]:
        """Longest first, each to the lightest shard. It depends on the annotations alone, so all shards agree."""
        lengths = dict.fromkeys((entry.key for entry in entries), 1)
        for entry in entries:
            with suppress(DataError, OSError):
                lengths[entry.key] = len(entry.read())
        loads, own = [(0, number) for number in range(self.total)], set()
        for key in sorted(lengths, key=lambda key: -lengths[key]):
            load, number = loads[0]
            heapq.heapreplace(loads, (load + lengths[key], number))
            if number == self.number:
                own.add(key)
        return own
