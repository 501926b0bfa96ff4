"""A request in progress, and the answers that it has so far."""

import random
from dataclasses import dataclass, field
from typing import Any

from generate.describe.engine.repetition import is_looping
from generate.describe.engine.request import Answer, Question, Request


@dataclass
class Draft:
    """An answer that is being written, to the request's question number `index`."""

    index: int
    question: Question
    tokens: list[int] = field(default_factory=list)
    probabilities: list[float] = field(default_factory=list)
    answer: Answer | None = None

    def __post_init__(self) -> None:
        self.random = random.Random(self.question.seed)

    @property
    def may_stop(self) -> bool:
        return len(self.tokens) >= self.question.min_new_tokens

    @property
    def rank(self) -> int:
        """Of its next token, if its question has a rank."""
        return 0 if self.tokens else self.question.rank or 0

    def append(self, token: int, stop_tokens: frozenset[int]) -> None:
        if token in stop_tokens:
            self.answer = Answer(tuple(self.tokens), False, tuple(self.probabilities[:-1]))
            return
        self.tokens.append(token)
        looping = self.question.stop_loops and self.may_stop and is_looping(self.tokens)
        if looping or len(self.tokens) == self.question.max_new_tokens:
            self.answer = Answer(tuple(self.tokens), True, tuple(self.probabilities))


class Sequence:
    """A request that holds `width` adjacent slots of the cache, from `slot` on, and has filled `length` cells."""

    def __init__(self, item: Any, request: Request, slot: int) -> None:
        self.item, self.request = item, request
        self.slot, self.width, self.length = slot, 1, len(request)
        self.drafts = [Draft(index, question) for index, question in enumerate(request.questions)]

    @property
    def slots(self) -> range:
        return range(self.slot, self.slot + self.width)

    @property
    def unfinished(self) -> list[Draft]:
        return [draft for draft in self.drafts if draft.answer is None]

    @property
    def next_length(self) -> int:
        """The length after one more step."""
        return self.length + len(self.unfinished)

    @property
    def max_length(self) -> int:
        """The length if every unfinished answer runs to its limit."""
        return self.length + sum(draft.question.max_new_tokens - len(draft.tokens) for draft in self.unfinished)
