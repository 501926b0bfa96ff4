"""Find what a line of English is about. Nothing here changes a published text."""

import re
from itertools import pairwise

from builders.release.cleanup import sentences

COLOURLESS = frozenset("black white gray grey silver dark light".split())
COLOURS = COLOURLESS | set("red orange yellow green blue purple pink brown tan beige gold golden".split())
_MODIFIERS = COLOURS | set(
    "and bright large big huge giant small little tiny tall long round old young adult single empty open colorful "
    "striped blurry wooden plastic metal ceramic stainless steel plush fluffy furry electric electronic ornate "
    "ancient antique animated abstract artificial rectangular circular".split()
)
PEOPLE = re.compile(
    r"(?:.* )?(?:person|human|man|woman|boy|girl|child|kid|baby|toddler|lady|pedestrian|player|athlete|gymnast|runner"
    r"|rider|cyclist|biker|skier|skater|surfer|diver|swimmer|dancer|singer|performer|worker|soldier|officer|flyer)"
)
_ARTICLES = frozenset(["a", "an", "the", "one", "two", "some"])
_PREPOSITIONS = frozenset(
    "above across against along alongside amid amidst among around as at atop behind below beneath beside between by "
    "down during for from in inside into near next off on onto outside over past through to toward towards under "
    "underneath with within without".split()
)
_ENDS = _PREPOSITIONS | set(
    ", . and or while that which who is are was has appears stands sits walks runs holds wears performs".split()
)
_NOUN_IN_ING = re.compile(r"[^aeiouy]*ing|building|ceiling|painting|drawing|clothing|railing|awning|duckling")
# These say nothing that a tracker could use, or only hold the real noun, as in "a piece of cake".
_VAGUE = frozenset(
    "object item thing shape image model food fruit vegetable dish appetizer animal creature vehicle piece pair "
    "slice group bunch furniture".split()
)
_PICTURE = r"(?:image|picture|photo|photograph|close[- ]up|view|region|scene)"
_OPENING = re.compile(
    rf"^(?:in th\w+ [\w ]*?{_PICTURE}\b,? ?|(?:there|this|it) (?:is|are) |the (?:main )?object is "
    rf"|(?:[\w,-]+ ){{0,5}}?{_PICTURE} (?:of|shows|contains|depicts|features) )*"
)


def subject(line: str) -> list[str]:
    """The words that name the object: `a white airplane` of `There is a white airplane flying.`"""
    words = re.findall(r"[\w'-]+|[,.]", _OPENING.sub("", " ".join(sentences(line)[:1]).lower()))
    for at, (before, word) in enumerate(pairwise(words), start=1):
        if before in _ARTICLES or before in (",", "of") or (before in _MODIFIERS and word in {",", *_MODIFIERS}):
            continue
        participle = (word.endswith("ing") and not _NOUN_IN_ING.fullmatch(word)) or re.fullmatch(r"\w{3,}ed", word)
        if word in _ENDS or (participle and before not in _MODIFIERS):
            return words[:at]
    return words


def nouns(line: str) -> list[str]:
    """The subject's bare names: `bowl` and `broccoli` for `A white bowl of broccoli.` None is vague."""
    found = []
    for phrase in " ".join(subject(line)).split(" of "):
        words = phrase.rpartition("'s ")[2].split()
        while len(words) > 1 and (words[0] in {",", *_ARTICLES, *_MODIFIERS} or words[0].endswith("-colored")):
            del words[0]
        if words and words[-1].isalpha() and words[-1] not in _VAGUE | _ARTICLES | (_MODIFIERS - {"orange"}):
            found.append(" ".join(words[-3:]))
    return found


def is_plural(noun: str) -> bool:
    return bool(re.search(r"(?:[^aiosu]|\bski|bo)s$", noun)) and not noun.endswith("lens")


def with_article(phrase: str) -> str:
    vowel_sound = re.match(r"(?!uni|eu|one\b|us[eu])[aeiou]|hour|suv\b|rv\b", phrase.lower())
    return f"{'an' if vowel_sound else 'a'} {phrase}"
