"""Score texts with an image-text model: does each fit its target, and name its sequence's kind?"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from more_itertools import chunked, map_reduce
from torch import Tensor

from builders.common.streams import mapped_ahead
from builders.release.cleanup import clean
from builders.store.record import Text
from generate.describe.views import close_up
from generate.election import elect, plainly_alike
from generate.matcher import Matcher
from generate.nouns import nouns, subject
from generate.target import Name, Target, Vectors

NEIGHBOURS = 50
IMAGE_WEIGHT = 2


@dataclass(frozen=True)
class Checker:
    matcher: Matcher

    def check(self, targets: Iterable[Target]) -> Iterator[Target]:
        """Yield each target with its `look`, and the `fit` of its texts."""
        prepared = mapped_ahead(self._prepare, targets, self.matcher.hardware.ahead)
        for batch in chunked(prepared, self.matcher.batch):
            yield from self._check(batch)

    def in_sequence(self, texts: list[Text], looks: dict[int, Vectors], category: str) -> list[Text]:
        """A sequence's texts with the scores that compare them. `looks` has those of the frames that were just seen."""
        lines = [clean(text) for text in texts]
        drifts = self._drifts(texts, lines)
        kind = Name(category, None) if category else self._kind(texts, lines, looks)
        scored = []
        for text, line, drift in zip(texts, lines, drifts, strict=True):
            if kind and text.kind_gap is None and text.frame in looks:
                gap = self._kind_gap(line, kind.words, looks[text.frame])
                text = replace(text, name=str(kind), name_certainty=kind.certainty, kind_gap=gap)
            scored.append(replace(text, drift=drift))
        return scored

    def _prepare(self, target: Target) -> tuple[Target, Tensor | None]:
        return target, self.matcher.pixels(close_up(target)) if target.look is None else None

    def _check(self, batch: list[tuple[Target, Tensor | None]]) -> list[Target]:
        unseen = [pixels for _, pixels in batch if pixels is not None]
        looks = iter(self.matcher.images(unseen) if unseen else ())
        targets = [target if pixels is None else replace(target, look=next(looks)) for target, pixels in batch]
        lines = {
            (target, style): clean(caption.as_text(style))
            for target in targets
            for style, caption in target.captions.items()
            if caption.fit is None
        }
        if not lines:
            return targets
        # The subject gets half the weight, so that a right setting cannot excuse a wrong object.
        vectors = (self.matcher.lines(lines.values()) + self._subjects(lines.values())) / 2
        scored = {target: dict(target.captions) for target in targets}
        for (target, style), vector in zip(lines, vectors, strict=True):
            assert target.look is not None
            scored[target][style] = replace(target.captions[style], fit=self.matcher.fit(target.look, vector))
        return [replace(target, captions=captions) for target, captions in scored.items()]

    def _kind(self, texts: list[Text], lines: list[str], looks: dict[int, Vectors]) -> Name | None:
        """The name that the sequence has, or else the best of its texts' subjects. None until all frames are seen."""
        if named := next((text for text in texts if text.name), None):
            return Name.of(named)
        if not texts or any(text.frame not in looks for text in texts):
            return None
        votes = Counter(noun for line in lines for noun in nouns(line)[:1])
        return elect(votes, np.mean([looks[text.frame] for text in texts], axis=0), self.matcher)

    def _kind_gap(self, line: str, kind: str, look: Vectors) -> float:
        """How far the subject is from `kind` in meaning, and how much better `kind` fits the picture."""
        said = nouns(line)[:1]
        if not said or plainly_alike(said[0], kind):
            return 0.0
        ours, theirs = self.matcher.photos([said[0], kind])
        return round(float(1 - ours @ theirs + IMAGE_WEIGHT * (theirs - ours) @ look), 4)

    def _drifts(self, texts: list[Text], lines: list[str]) -> list[float | None]:
        """The distance from each subject to the nearest quarter of its neighbours' of the same style."""
        drifts: list[float | None] = [None] * len(texts)
        for places in map_reduce(range(len(texts)), lambda at: texts[at].kind).values():
            if len(places) < 3:  # of two that differ, neither is the odd one
                continue
            vectors = self.matcher.photos((nouns(lines[place]) or ["object"])[0] for place in places)
            for at, place in enumerate(places):
                others = np.concatenate([vectors[max(0, at - NEIGHBOURS) : at], vectors[at + 1 : at + 1 + NEIGHBOURS]])
                drifts[place] = round(float(1 - np.quantile(others @ vectors[at], 0.75, method="higher")), 4)
        return drifts

    def _subjects(self, lines: Iterable[str]) -> Vectors:
        return self.matcher.lines(f"a photo of {' '.join(subject(line))}." for line in lines)
