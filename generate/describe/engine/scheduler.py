"""Which request is in which slot, and what each step works on. No tensor is touched here."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from generate.describe.engine.request import Request
from generate.describe.engine.sequence import Draft, Sequence


class Move(NamedTuple):
    """Copy the first `length` cells of one slot to another."""

    source: int
    destination: int
    length: int


@dataclass(frozen=True)
class Step:
    """One forward pass. It reads the prompts of `prefill`, and the last token of each answer of `decode`."""

    prefill: list[Sequence]
    decode: list[Sequence]

    @property
    def drafts(self) -> list[Draft]:
        """The answers that gain a token."""
        return [draft for sequence in (*self.decode, *self.prefill) for draft in sequence.unfinished]


class Scheduler:
    """Hands out `slots` slots of `cells` cells each.

    A request starts in one slot. If its answers fill that, it pauses until it can take over the slots beside it.
    """

    def __init__(self, slots: int, cells: int) -> None:
        self.slots, self.cells = slots, cells
        self.running: list[Sequence] = []  # oldest first
        self._finished = self._extra_slots = 0

    def vacancies(self) -> int:
        """How many requests may start, leaving slots for answers to grow as those before them did."""
        if any(map(self._is_full, self.running)):
            return 0
        growth = self._extra_slots / max(1, self._finished)
        may_grow = sum(sequence.width == 1 for sequence in self.running)
        spare = len(self._free()) - int(growth * may_grow)
        return max(0, -int(-spare // (1 + growth)))

    def admit(self, item: Any, request: Request) -> Sequence:
        self.running.append(Sequence(item, request, min(self._free())))
        return self.running[-1]

    def decodable(self) -> list[Sequence]:
        return sorted((each for each in self.running if not self._is_full(each)), key=lambda each: each.slot)

    def release(self) -> list[Sequence]:
        """Remove and return the finished sequences."""
        finished = [sequence for sequence in self.running if not sequence.unfinished]
        self.running = [sequence for sequence in self.running if sequence.unfinished]
        self._finished += len(finished)
        self._extra_slots += sum(sequence.width - 1 for sequence in finished)
        return finished

    def grow(self) -> list[Move]:
        """Widen the full sequences for which there is room. The moves must be made in order."""
        return [move for sequence in self.running if self._is_full(sequence) for move in self._widen(sequence)]

    def preempt(self) -> Sequence | None:
        """If every sequence waits for a slot, the youngest must give up its own and start again."""
        return self.running.pop() if self.running and all(map(self._is_full, self.running)) else None

    def _widen(self, sequence: Sequence) -> list[Move]:
        """Give it room for its longest answers at once, so that a wide sequence never waits or moves again."""
        width, free = -(-sequence.max_length // self.cells), self._free()
        fixed = {slot for each in self.running if each.width > 1 for slot in each.slots}
        starts = range(max(0, sequence.slot - width + 1), min(sequence.slot, self.slots - width) + 1)
        windows = [window for start in starts if not (window := set(range(start, start + width))) & fixed]
        if not windows or len(free) < width - 1:
            return []
        window = max(windows, key=lambda window: (len(window & free), min(window)))
        displaced = [each for each in self.running if each.slot in window and each is not sequence]
        places = [*zip(displaced, sorted(free - window), strict=False), (sequence, min(window))]
        moves = [Move(each.slot, slot, each.length) for each, slot in places if each.slot != slot]
        for each, slot in places:
            each.slot = slot
        sequence.width = width
        return moves

    def _is_full(self, sequence: Sequence) -> bool:
        return sequence.next_length > sequence.width * self.cells

    def _free(self) -> set[int]:
        return set(range(self.slots)).difference(*(sequence.slots for sequence in self.running))
