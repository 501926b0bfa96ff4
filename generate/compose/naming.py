"""Name a target from several views of it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from builders.store.recipe import View
from generate.describe import views
from generate.describe.views import close_up
from generate.election import NAMELESS, elect
from generate.matcher import Matcher
from generate.nouns import PEOPLE, nouns
from generate.target import Name, Picture, Query, Questioner, Target, Vectors

# A model's first guess is often wrong where its fifth is right, so its likeliest first words are each followed up.
# The article rules half the nouns out, so both are tried.
GUESSES = {
    Query("What is the main object?", f"The main object is {article}", 6, rank=rank): weight / (1 + rank)
    for article, count, weight in (("a", 8, 1.0), ("an", 4, 0.3))
    for rank in range(count)
}
CAPTION = Query("Write a short caption for the object in the center.", "A", 8, rank=0)
SETTING = View(margin=0.5, min_share=0.3)  # a tiny target is known by its setting
DIMMED = 0.7

_PARTS = {"face": "a photo of a face.", "head": "a photo of the head of a person."}
_WHOLE = ("a photo of a person.", "a full body photo of a person.")


@dataclass(frozen=True)
class Namer:
    questioner: Questioner
    matcher: Matcher

    def name(self, groups: list[list[Target]]) -> list[Name]:
        """A name for each group of masked views."""

        def asked() -> Iterator[tuple[tuple[int, dict[Query, float]], list[Picture], list[Query]]]:
            for number, group in enumerate(groups):
                for target in group:
                    yield (number, GUESSES), [Picture("", close_up(target, background=DIMMED))], list(GUESSES)
                if largest := max(group, key=lambda target: target.rect.area, default=None):
                    weights = {CAPTION: float(len(group))}
                    yield (number, weights), [Picture("", views.plain(largest, SETTING))], [CAPTION]

        ballots: list[list[tuple[str, float]]] = [[] for _ in groups]
        for (number, weights), replies in self.questioner.ask(asked(), len(GUESSES)):
            for reply, weight in zip(replies, weights.values(), strict=True):
                if not reply.cut_off or re.search(r"[.,]|\b(?:with|on|in|is)\b|\wing\b", reply.text):  # a whole name
                    ballots[number] += [(noun, weight) for noun in nouns(f"a {reply.text}")]
        return [self._choose(*each) if each[0] else NAMELESS for each in zip(groups, ballots, strict=True)]

    def _choose(self, group: list[Target], ballots: list[tuple[str, float]]) -> Name:
        votes: dict[str, float] = defaultdict(float)
        for noun, weight in sorted(ballots):
            votes["person" if noun in _PARTS else noun] += weight
        alone, dimmed, setting, around = np.mean([self._looks(target) for target in group], axis=0)
        # What is seen with the target erased counts against a name: it is the rider's bicycle, or the food's plate.
        name = elect(votes, (alone + dimmed + setting - around) / 2, self.matcher)
        return self._as_part(name, dimmed) if PEOPLE.fullmatch(name.words) else name

    def _looks(self, target: Target) -> Vectors:
        seen = [close_up(target, background=1), close_up(target, background=DIMMED), views.plain(target, SETTING)]
        return self.matcher.images(map(self.matcher.pixels, [*seen, close_up(target, erased=True)]))

    def _as_part(self, name: Name, look: Vectors) -> Name:
        parts, whole = self.matcher.lines(_PARTS.values()) @ look, self.matcher.lines(_WHOLE) @ look
        return replace(name, part=list(_PARTS)[parts.argmax()]) if parts.mean() > whole.mean() else name
