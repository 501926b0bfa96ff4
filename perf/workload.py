"""Realistic answers for models with random weights, which never stop sensibly by themselves."""

import json
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

from builders.benchmarks.granularities import STYLES
from generate.describe.engine import is_looping
from generate.describe.engine.sequence import Draft
from generate.describe.osprey.model import EOS
from generate.target import Target

CONCISE_TOKENS = (4, 10)
# The token counts of the reference answers in Osprey's description benchmark (CircleRadon/Osprey).
DETAILED_TOKENS = json.loads(Path(__file__).with_name("answer_lengths.json").read_text())
LOOP_EVERY = 200  # 0.5% of the answers of each style
LOOP_TOKENS = (8, 30)  # the sentence that such an answer ends with, over and over
LIMIT = 1024


class Workload:
    """The tokens of each answer. With `long`, every fifth detailed answer and tenth concise one has so many."""

    def __init__(self, targets: Iterable[Target], long: int = 0) -> None:
        self.scripts: dict[int, list[int]] = {}
        draw = random.Random(0)
        for number, target in enumerate(targets):
            lengths = {"concise": draw.randint(*CONCISE_TOKENS), "detailed": draw.choice(DETAILED_TOKENS)}
            for style, turn, rarity in zip(STYLES, (150, 50), (10, 5), strict=True):
                tokens = draw.sample(range(3, 32000), long if long and number % rarity == 0 else lengths[style])
                loop = draw.sample(range(3, 32000), draw.randint(*LOOP_TOKENS))
                ending = islice(cycle(loop), LIMIT) if number % LOOP_EVERY == turn else [EOS]
                self.scripts[target.seed(0, style)] = [*tokens, *ending][:LIMIT]

    def length(self, target: Target, style: str) -> int:
        """The tokens that a rival must generate. It is allowed to stop a loop as early as we do."""
        return _length(self.scripts[target.seed(0, style)])

    @property
    def longest(self) -> int:
        return max(map(_length, self.scripts.values()))

    @contextmanager
    def scripted(self) -> Iterator[None]:
        """The engine does all its usual work, and then takes the script's token in place of the one it drew."""
        append = Draft.append

        def replaced(draft: Draft, _: int, stop_tokens: frozenset[int]) -> None:
            append(draft, self.scripts[draft.question.seed][len(draft.tokens)], stop_tokens)

        with patch.object(Draft, "append", replaced):
            yield


def _length(script: list[int]) -> int:
    return next((count for count in range(len(script)) if is_looping(script[:count])), len(script))
