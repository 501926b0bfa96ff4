"""Choose a target's name: a language model's votes propose, and an image-text model decides."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from generate.nouns import PEOPLE
from generate.target import Name, Vectors

if TYPE_CHECKING:
    from generate.matcher import Matcher

NAMELESS = Name("object", 0.0)
# In units of the image-text model's similarity.
VOTE_WEIGHT, SHARE_WEIGHT, UNOPPOSED = 0.01, 0.03, 0.1
SYNONYMS = 0.9  # the similarity of two names for one thing


def elect(votes: Mapping[str, float], look: Vectors, matcher: "Matcher") -> Name:
    """`look` is the mean of the target's image vectors.

    Its certainty is its lead over the best name for another thing, plus a little for its share of the votes.
    """
    if not votes:
        return NAMELESS
    names = sorted(votes)
    vectors, weights = matcher.photos(names), np.array([votes[name] for name in names])
    scores = vectors @ look + VOTE_WEIGHT * np.log(weights)
    best = int(scores.argmax())
    alike = (vectors @ vectors[best] > SYNONYMS) | [plainly_alike(name, names[best]) for name in names]
    lead = (scores[best] - scores[~alike]).min(initial=UNOPPOSED)
    return Name(names[best], round(float(lead + SHARE_WEIGHT * weights[alike].sum() / weights.sum()), 4))


def plainly_alike(first: str, second: str) -> bool:
    """Whether both are people, or one's last word is in the other: `racket` and `tennis racket`."""
    ours, theirs = first.split(), second.split()
    return ours[-1] in theirs or theirs[-1] in ours or bool(PEOPLE.fullmatch(first) and PEOPLE.fullmatch(second))
