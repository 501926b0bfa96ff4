"""The loop that takes in requests, runs steps and hands out answers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from more_itertools import peekable
from torch import nn

from generate.describe.engine.batch import Batcher
from generate.describe.engine.cache import Cache
from generate.describe.engine.llama import Llama
from generate.describe.engine.request import Answer, Request
from generate.describe.engine.runner import Runner, Sampler
from generate.describe.engine.scheduler import Scheduler, Step

Item = TypeVar("Item")

MAX_PREFILLS = 4  # in one step, which bounds the activations


@dataclass
class Engine:
    """Answers a stream of requests, refilling each slot of its cache as soon as it is done.

    Attributes:
        model: A stock `LlamaModel`, which is left as it is.
        sample: From (rows, vocabulary) logits and (rows,) uniform draws to tokens.
        free_bytes: How much memory the cache may take now. It never takes less than the longest answers need.
        system_tokens: So many tokens begin every prefix alike, and are computed once.
        room: Cells that a slot has for answers. Longer answers go on in the slots beside it.
        batch_invariant: No shape depends on the other requests, so they cannot change an answer's rounding.
            Otherwise new prompts join a step of decoding, and share its reading of the weights.
        max_questions: Of any request.
        compiled: Fuse the pointwise work with `torch.compile`.
    """

    model: Any
    head: nn.Module
    sample: Sampler
    stop_tokens: frozenset[int]
    free_bytes: Callable[[], int]
    max_slots: int
    system_tokens: int = 0
    room: int = 128
    batch_invariant: bool = True
    max_questions: int = 2
    compiled: bool = False

    def __post_init__(self) -> None:
        self._llama = Llama(self.model, self.compiled)
        self._block = 128 if self.batch_invariant else 8  # CUDA kernels want a mask's rows aligned to 8
        self._runner: Runner | None = None  # kept between runs, with its cache

    @torch.inference_mode()
    def run(self, requests: Iterable[tuple[Item, Request]]) -> Iterator[tuple[Item, list[Answer]]]:
        """Yield each item with its request's answers, in order of completion."""
        waiting = peekable(requests)
        while waiting:
            yield from self._serve(waiting, Scheduler(*self._cache_shape(waiting.peek()[1])))

    def _serve(self, waiting: peekable, scheduler: Scheduler) -> Iterator[tuple[Any, list[Answer]]]:
        """Go on until no request is left that fits this cache, or memory runs out and the next must be smaller."""
        while True:
            step = self._plan(waiting, scheduler)  # outside the `try`: a source that has raised is spent
            if not scheduler.running:
                return
            try:
                self._runner = self._runner or self._start(scheduler)
                self._runner.run(step)
            except torch.OutOfMemoryError:
                if scheduler.slots <= _min_slots(scheduler.running[0].request, scheduler.cells):
                    raise
                waiting.prepend(*((each.item, each.request) for each in scheduler.running))
                self._runner, self.max_slots = None, scheduler.slots * 3 // 4
                return
            for sequence in scheduler.release():
                yield sequence.item, [draft.answer for draft in sequence.drafts if draft.answer]
            _make_room(waiting, scheduler, self._runner.cache)

    def _plan(self, waiting: peekable, scheduler: Scheduler) -> Step:
        decode, prefill = scheduler.decodable(), []
        for _ in range(min(scheduler.vacancies(), 1 if self.batch_invariant else MAX_PREFILLS)):
            if waiting and self._fits(waiting.peek()[1], scheduler.slots, scheduler.cells):
                prefill.append(scheduler.admit(*next(waiting)))
        return Step(prefill, [] if prefill and self.batch_invariant else decode)

    def _cache_shape(self, request: Request) -> tuple[int, int]:
        """Slots and cells: those of the present cache, if `request` fits it."""
        if self._runner and self._fits(request, self._runner.cache.slots, self._runner.cache.cells):
            return self._runner.cache.slots, self._runner.cache.cells
        self._runner = None
        cells = -(-(len(request) + self._room(request)) // self._block) * self._block
        slot_bytes = cells * Cache.bytes_per_cell(self.model) + request.prefix.nbytes  # a slot keeps its request
        return max(_min_slots(request, cells), min(self.max_slots, self.free_bytes() // slot_bytes)), cells

    def _fits(self, request: Request, slots: int, cells: int) -> bool:
        """A prompt that is a little longer than the first is no reason for a new cache."""
        return len(request) + self._room(request) // 2 <= cells and _min_slots(request, cells) <= slots

    def _room(self, request: Request) -> int:
        return min(self.room, request.max_new_tokens)

    def _start(self, scheduler: Scheduler) -> Runner:
        cache = Cache(self.model, scheduler.slots, scheduler.cells)
        fixed_rows = self.max_slots * self.max_questions if self.batch_invariant else None
        batcher = Batcher(self.model, cache, self._block, fixed_rows)
        system = scheduler.running[0].request.prefix[: self.system_tokens]
        return Runner(self._llama, self.head, self.sample, self.stop_tokens, batcher, system)


def _min_slots(request: Request, cells: int) -> int:
    """Enough for its longest answers."""
    return -(-(len(request) + request.max_new_tokens) // cells)


def _make_room(waiting: peekable, scheduler: Scheduler, cache: Cache) -> None:
    while True:
        for move in scheduler.grow():
            cache.move(move)
        if not (preempted := scheduler.preempt()):
            return
        waiting.prepend((preempted.item, preempted.request))
