"""Put a name, checked claims and a placement into English. The target is always the first sentence's subject."""

import re
from collections.abc import Iterator
from random import Random

from generate.compose.claims import Claim
from generate.compose.placement import Placement
from generate.nouns import PEOPLE, is_plural, with_article
from generate.target import Name

MAX_PHRASE_WORDS = 12
_PRONOUNS = {"man": "He", "boy": "He", "woman": "She", "girl": "She", "lady": "She"}
_PLURALS = {"is": "are", "has": "have", "appears": "appear", "takes": "take", "looks": "look", "fills": "fill"}
_SIZES = {
    "small": ["takes up only a small part of it", "looks very small"],
    "large": ["fills much of it", "takes up a large part of it"],
}


def phrase(name: Name, claims: list[Claim], placement: Placement) -> str:
    """Category and position, with what best tells the target from its neighbours: `a white car on the left`."""
    marks = [each for each in claims if each.is_colour or each.verb == "has" or each.is_clothing]
    if name.part:  # clothes are not part of a face
        marks.sort(key=lambda each: each.topic == "color")
    options = (f"{_named(name, mark)} {placement.position}" for mark in [*marks, None])
    return next((each for each in options if len(each.split()) <= MAX_PHRASE_WORDS), _named(name, None))


def sentences(name: Name, claims: list[Claim], placement: Placement, draw: Random) -> str:
    """Every claim once, in an order that `draw` varies."""
    left = list(claims)
    mark = next((each for each in left if each.is_colour), None)
    action = next((each for each in left if each.topic == "action" and each.verb == "is"), None)
    if mark is None and draw.random() < 0.5:
        mark = next((each for each in left if each.verb == "has"), None)
    opens_with_action = action and not name.part and draw.random() < 0.7
    left = [each for each in left if each is not mark and not (opens_with_action and each is action)]

    subject, pronoun = _named(name, mark), _pronoun(name, claims)
    where = f"{placement.position} of the {draw.choice(['frame', 'view', 'scene'])}"
    if placement.heading:
        heading = {"left": "to the left", "right": "to the right", "up": "upward", "down": "downward"}
        where += f", {draw.choice(['moving', 'shifting'])} {heading[placement.heading]}"
    if placement.size:
        where += f"{',' * bool(placement.heading)} and {draw.choice(_SIZES[placement.size])}"
    where = f"{draw.choice(['is', 'is', 'appears', 'is visible'])} {where}"

    details = [f"{pronoun} {predicate}" for predicate in _predicates(left)]
    if action and opens_with_action:
        lines = [f"{subject} is {action.phrase}", *details, f"{pronoun} {where}"]
    else:
        lines = [f"{subject} {where}", *details]
    said = " ".join(f"{line[0].upper()}{line[1:]}." for line in lines)
    return " ".join(_PLURALS.get(word, word) for word in said.split()) if is_plural(name.words) else said


def _named(name: Name, mark: Claim | None) -> str:
    whole = mark.about(name.words) if mark else name.words
    whole = whole if is_plural(name.words) else with_article(whole)
    whole = re.sub(r"\b(?:suv|tv|bmx|atv)\b", lambda found: found[0].upper(), whole)
    return f"the {name.part} of {whole}" if name.part else whole


def _pronoun(name: Name, claims: list[Claim]) -> str:
    noun = name.words.split()[-1]
    is_person = PEOPLE.fullmatch(name.words) or any(each.is_clothing for each in claims)
    return _PRONOUNS.get(noun, f"The {noun}") if is_person else "They" if is_plural(noun) else "It"


def _predicates(claims: list[Claim]) -> Iterator[str]:
    """Two claims share a sentence if that takes only one `and`."""
    waiting = list(claims)
    while waiting:
        first = waiting.pop(0)
        words = f"{first.verb} {first.phrase}"
        if waiting and " and " not in first.phrase + waiting[0].phrase:
            second = waiting.pop(0)
            rest = second.phrase.removeprefix("wearing ") if first.is_clothing else second.phrase
            shares_verb = second.verb == first.verb and second.is_place == first.is_place
            words += f" and {rest}" if shares_verb else f" and {second.verb} {second.phrase}"
        yield words
