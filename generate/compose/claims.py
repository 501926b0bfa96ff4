"""From a model's short answers to single claims about the target."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from generate.nouns import COLOURS, with_article
from generate.target import Reply

MAX_CLAUSES = 2  # a small model invents more the longer it goes on
LATER_DOUBT = 0.4  # added for each clause before it
_BREAK = re.compile(
    r"(?P<has>(?:,? and|,) has |,? with |,? featuring )"
    r"|(?P<is>(?:,? and|,) is |(?:,| and) (?=\w{3,}ing (?:an?|the|on|in|at|by|up|down|glasses)\b))"
    r"|(?P<same>, (?:and )?(?=an? ))"
    r"|(?P<end>[.;:(\n]|, and |,? (?:that|which|while|as|but|possibly|seemingly|likely|indicating|suggesting)\b"
    r"| and (?:the|it|appears)\b)"
)
# The model sees a crop, so its directions are not the frame's. And what it reads or counts is seldom right.
_UNTRUSTED = re.compile(r'["\d]|\b(?:left|right|cent(?:er|re)|middle|image|picture|photo|background|foreground)\b')
_PRAISE = re.compile(
    r"\b(?:sleek|modern|vibrant|distinctive|prominent|striking|rich|classic|standard|expressive|friendly|rugged)\b,? ?"
)
_EMPTY = frozenset(
    "a an the and or of in on at to by its it his her their very some is color colors colored scheme design "
    "palette pattern appearance shape build body coat exterior motion state process".split()
)
_PLACE = re.compile(r"(?:in|on|at|inside|near|next|under|behind|beside) ")


@dataclass(frozen=True)
class Claim:
    """`The target <verb> <phrase>.` `doubt` is minus the log-probability of its least likely token."""

    topic: str
    verb: str
    phrase: str
    doubt: float

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"[a-z]+", self.phrase.lower())) - _EMPTY

    @property
    def is_colour(self) -> bool:
        return self.verb == "is" and set(re.findall(r"\w+", self.phrase)) <= COLOURS | {"and", "bright"}

    @property
    def is_clothing(self) -> bool:
        return self.phrase.startswith("wearing ")

    @property
    def is_place(self) -> bool:
        return self.verb == "is" and bool(_PLACE.match(self.phrase))

    def about(self, noun: str) -> str:
        """As a noun phrase with no article: `white cat`, `cat with a long tail`."""
        if self.is_colour:
            return f"{self.phrase} {noun}"
        return f"{noun} {'with ' * (self.verb == 'has')}{self.phrase}"


def claims(topic: str, verb: str, reply: Reply) -> Iterator[Claim]:
    """The first whole clauses of an answer that was begun `The target <verb>`."""
    start = 0
    for number, found in zip(range(MAX_CLAUSES), _BREAK.finditer(reply.text), strict=False):
        phrase = _without_praise(reply.text[start : found.start()].strip())
        doubt = -math.log(max(1e-9, reply.least_probability(start, found.start())))
        claim = Claim(topic, verb, phrase, doubt + number * LATER_DOUBT)
        if found["has"] and phrase.endswith(("ed", "ing")) and not claim.is_colour:  # half of "covered with a net"
            return
        if found[0] == ", and " and "," in phrase:  # part of "green, red, and blue"
            return
        renames = verb == "is" and re.match(r"(?:an?|the) ", phrase)
        if claim.words and not renames and not _UNTRUSTED.search(phrase):
            yield claim
        if found["end"]:
            return
        start, verb = found.end(), verb if found["same"] else str(found.lastgroup)


def without_repeats(found: Iterable[Claim], noun: str) -> list[Claim]:
    """Those that say something new. Earlier ones win, unless a later one says the same and more."""
    kept: list[Claim] = []
    name = set(noun.split())
    for claim in found:
        if claim.verb == "is" and claim.words & name and claim.words <= COLOURS | name:
            continue  # the name again: `is golden retriever`
        said = name.union(*(each.words for each in kept))
        rival = next((each for each in kept if _same_matter(each, claim)), None)
        if rival and (claim.is_clothing or claim.verb == "has") and rival.words < claim.words:
            kept = [claim if each is rival else each for each in kept if each is rival or not _same_matter(each, claim)]
        elif not rival and claim.words - said and (claim.topic != "place" or claim.is_place):
            kept.append(claim)
    return kept


def _same_matter(earlier: Claim, later: Claim) -> bool:
    """Two answers on one matter repeat or contradict each other: `parked on a street` after `driving on a road`."""
    if later.topic == "place":
        return earlier.verb == "is" and bool(re.search(r"\b(?:in|on|at|down|by) ", earlier.phrase))
    if earlier.is_clothing and later.is_clothing:
        return bool(earlier.words & later.words - {"wearing"})
    if earlier.verb == later.verb and earlier.words <= later.words and not earlier.is_colour:
        return True
    if earlier.is_colour and later.topic in ("color", "look") and later.verb == "is":
        return bool(later.words & COLOURS)
    return earlier.phrase.split()[-1] == later.phrase.split()[-1]


def _without_praise(phrase: str) -> str:
    plain = re.sub(r" in color$", "", _PRAISE.sub("", phrase))
    article, _, rest = plain.partition(" ")
    return with_article(rest) if plain != phrase and article in ("a", "an") and rest else plain
