"""From what a model said to the text that is published. The run keeps the raw text."""

import re

from builders.store.record import Text

PHRASE_WORDS = 12

_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# A stop, a space and a capital; but not after an initial or a title, as in "the U.S. Army" or "Mr. Bean".
_SENTENCE_BREAK = re.compile(r""" (?=[A-Z])(?:(?<=[.!?] )|(?<=[.!?]["'] ))(?<![A-Z]\. )(?<![MDS][rst]\. )""")
_FINISHED = re.compile(r"""[.!?]["']?$""")

_PICTURE = (
    r"(?:(?:black and white|black-and-white|blurry|close-up|cartoon),? )*(?:image|picture|photo|photograph|close-up)"
)
_OPENING = re.compile(
    rf"^(?:(?:an?|the|this) {_PICTURE} (?:of|shows|depicts|features)"
    rf"|in [\w ]*?th\w+ {_PICTURE},?(?: there (?:is|are))?) ",
    re.IGNORECASE,
)
_ABOUT_PICTURE = re.compile(rf"\b(?:(?:the|this) {_PICTURE}\b(?! (?:of|frame)\b)|of the frame\b)", re.IGNORECASE)
_PLACE_IN_PICTURE = re.compile(
    rf" (?:is |are )?(?:in|at|on) (?:the (?:\w+ ){{1,3}}of )?the (?:{_PICTURE}|frame)(?=\.?$)"
)

_OUTLINE = re.compile(r"\bred (?:outline|contour|bounding box)|\bline (?:is )?drawn around", re.IGNORECASE)
_OUTLINED = re.compile(
    r",?(?: (?:that|which) is)? (?:(?:outlined|highlighted|circled) in red(?: colou?r)?"
    r"|(?:outlined |marked |highlighted |surrounded )?(?:in|inside|within|with|by) (?:an?|the) "
    r"(?:red (?:outline|contour|bounding box)|(?:red )?line drawn around (?:it|him|her|the object))),?",
    re.IGNORECASE,
)

_ECHO = re.compile(r"\b(an? \w+(?: \w+){0,2})(?:,? and \1)+(?=[.,]|$| (?:is|and|on|in)\b)")
_COPULA = re.compile(r"(?<!that)(?<!which)(?<!who) (?:is|are) (?=\w+ing\b|\w\w+ed\b|(?:in|on|at)\b)")
_PHRASE_END = re.compile(
    r"(?<!ing) (?:in|on|at|with|near|while) |, (?=\w+ing\b|and |with )| (?:and )?(?:is )?(?=\w{3,}ing (?:in|on|at) )"
)


def clean(text: Text) -> str:
    """One line; empty if nothing was said. Official and imported text stays as written."""
    raw, style, view, cut_off = text.raw, text.kind, text.view, text.cut_off
    if view is None:  # no model of ours said it
        return raw
    if view == "composed":
        return " ".join(sentences(raw))
    kept = list(dict.fromkeys(sentences(raw)))
    if cut_off and len(kept) > 1 and not _FINISHED.search(kept[-1]):
        kept.pop()
    if view == "outline":
        kept = _without_outline(kept)
    elif view == "crop":  # where things are in a crop says nothing of the frame
        kept = [_ECHO.sub(r"\1", sentence) for sentence in _without_picture(kept)]
    elif view != "frame":
        kept = _without_picture(kept)
    if style == "concise" and view == "crop" and kept:
        return _phrase(kept[0])
    return " ".join(kept)


def ends_as_it_was_cut(raw: str, published: str) -> bool:
    """For an answer that was stopped: whether its unfinished end is still there."""
    return not _FINISHED.search(published) and raw.lower().split()[-3:] == published.lower().split()[-3:]


def sentences(raw: str) -> list[str]:
    line = " ".join((raw if raw.isprintable() else _INVISIBLE.sub(" ", raw)).replace("</s>", " ").split())
    return _SENTENCE_BREAK.split(line) if any(map(str.isalnum, line)) else []


def _without_outline(said: list[str]) -> list[str]:
    """The line that was drawn around the target is not in the frames that a tracker sees."""
    kept = [_OUTLINED.sub("", sentence) for sentence in said]
    return kept[:1] + [sentence for sentence in kept[1:] if not _OUTLINE.search(sentence)]


def _without_picture(said: list[str]) -> list[str]:
    """Only a sentence's opening or ending is ever cut. The first names the object, so it stays."""
    opened = [_OPENING.sub("", sentence) for sentence in said]
    first = [_PLACE_IN_PICTURE.sub("", sentence) for sentence in opened[:1]]
    kept = first + [sentence for sentence in opened[1:] if not _ABOUT_PICTURE.search(sentence)]
    return [sentence if sentence in said else sentence[:1].upper() + sentence[1:] for sentence in kept]


def _phrase(sentence: str) -> str:
    """`A bear is swimming in the water.` becomes `a bear swimming in the water`. A long one is cut between clauses."""
    phrase = _COPULA.sub(" ", sentence.rstrip(". "), count=1)
    options = [phrase, *(phrase[: end.start()] for end in reversed(list(_PHRASE_END.finditer(phrase))))]
    phrase = next((each for each in options if len(each.split()) <= PHRASE_WORDS), options[-1])
    return phrase if phrase[1:2].isupper() else phrase[:1].lower() + phrase[1:]
