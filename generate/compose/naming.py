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
from generate.target import Name, Picture, Query, Questioner, Reply, Target, Vectors

SETTING = View(margin=0.5, min_share=0.3)
DIMMED = 0.7


def guesses(prompt: str, start: str, with_a: int, with_an: int) -> dict[Query, float]:
    """Queries with the weights of their votes.

    A model's first guess is often wrong where its fifth is right, so its likeliest first words are each followed up.
    The article rules half the nouns out, so both are tried.
    """
    return {
        Query(prompt, f"{start} {article}", 6, rank=rank): weight / (1 + rank)
        for article, count, weight in (("a", with_a, 1.0), ("an", with_an, 0.3))
        for rank in range(count)
    }


CLOSE_GUESSES = guesses("What is the main object?", "The main object is", 8, 4)
# A small, thin or half-hidden target is known by its setting: a grey sliver is a ski under a skier.
SETTING_GUESSES = guesses("What is the object in the center?", "The object in the center is", 6, 2) | {
    Query("Write a short caption for the object in the center.", "A", 8, rank=0): 1.0
}

_PARTS = {"face": "a photo of a face.", "head": "a photo of the head of a person."}
_WHOLE = ("a photo of a person.", "a full body photo of a person.")


def proposed(reply: Reply) -> list[str]:
    """The names in an answer that was begun with an article. Words before a comma, as in `shiny, round`, are none."""
    words = re.sub(r"^(?:\s*[\w-]+,)+", "", reply.text)
    is_whole = not reply.cut_off or re.search(r"[.,]|\b(?:with|on|in|is)\b|\wing\b", words)
    return nouns(f"a {words}") if is_whole else []


def tally(ballots: list[tuple[str, float]]) -> dict[str, float]:
    """A face counts as its person. `birds` counts as `bird` if that is proposed too: the others are neighbours."""
    names, votes = {noun for noun, _ in ballots}, defaultdict[str, float](float)
    for noun, weight in sorted(ballots):
        if noun in _PARTS:
            noun = "person"
        elif noun.removesuffix("s") in names:
            noun = noun.removesuffix("s")
        votes[noun] += weight
    return votes


@dataclass(frozen=True)
class Namer:
    questioner: Questioner
    matcher: Matcher

    def name(self, groups: list[list[Target]]) -> list[Name]:
        """A name for each group of masked views."""

        def asked() -> Iterator[tuple[tuple[int, list[float]], list[Picture], list[Query]]]:
            for number, group in enumerate(groups):
                for target in group:
                    shown = Picture("", close_up(target, background=DIMMED))
                    yield (number, list(CLOSE_GUESSES.values())), [shown], list(CLOSE_GUESSES)
                if largest := max(group, key=lambda target: target.rect.area, default=None):
                    weights = [len(group) * weight for weight in SETTING_GUESSES.values()]  # as much as all close-ups
                    yield (number, weights), [Picture("", views.plain(largest, SETTING))], list(SETTING_GUESSES)

        ballots: list[list[tuple[str, float]]] = [[] for _ in groups]
        for (number, weights), replies in self.questioner.ask(asked(), len(CLOSE_GUESSES)):
            for reply, weight in zip(replies, weights, strict=True):
                ballots[number] += [(noun, weight) for noun in proposed(reply)]
        return [self._choose(*each) if each[0] else NAMELESS for each in zip(groups, ballots, strict=True)]

    def _choose(self, group: list[Target], ballots: list[tuple[str, float]]) -> Name:
        in_setting, dimmed, around = np.mean([self._looks(target) for target in group], axis=0)
        # What is seen with the target erased counts against a name: it is the rider's bicycle, or the food's plate.
        name = elect(tally(ballots), 0.8 * in_setting + 0.5 * dimmed - 0.3 * around, self.matcher)
        return self._as_part(name, dimmed) if PEOPLE.fullmatch(name.words) else name

    def _looks(self, target: Target) -> list[Vectors]:
        place = views.window(SETTING, target.rect, target.image.size, closer=False)
        in_setting = self.matcher.region(views.plain(target, SETTING), target.pixels[place.slices])
        close = [close_up(target, background=DIMMED), close_up(target, erased=True)]
        return [in_setting, *self.matcher.images(map(self.matcher.pixels, close))]

    def _as_part(self, name: Name, look: Vectors) -> Name:
        parts, whole = self.matcher.lines(_PARTS.values()) @ look, self.matcher.lines(_WHOLE) @ look
        return replace(name, part=list(_PARTS)[parts.argmax()]) if parts.mean() > whole.mean() else name
