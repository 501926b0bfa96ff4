"""From what a model said to the text that is published. The run keeps the raw text."""

import re

from builders.store.record import Text

PHRASE_WORDS = 12

_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# A stop, a space and a capital; but not after an initial or a title, as in "the U.S. Army" or "Mr. Bean".
_SENTENCE_BREAK = re.compile(r""" (?=[A-Z])(?:(?<=[.!?] )|(?<=[.!?]["'] ))(?<![A-Z]\. )(?<![MDS][rst]\. )""")
_FINISHED = re.compile(r"""[.!?]["']?$""")

_PICTURE = r"(?:image|picture|photo|photograph|close-up|screenshot)"
_KIND_OF_PICTURE = r"(?:(?:black and white|black-and-white|blurry|blurred|close-up|cartoon|color|grainy),? )*"
_THE_PICTURE = rf"(?:the|this) {_KIND_OF_PICTURE}{_PICTURE}\b(?! (?:of|frame)\b)"
# A frame or a crop is the picture only where something is placed in it: a bicycle has a frame, and a field a crop.
_THE_PICTURE = (
    rf"(?:{_THE_PICTURE}|(?:(?<=side of )|(?<=center of )|(?<=middle of )|(?<=corner of ))the (?:frame|crop)\b)"
)
_THIS_PICTURE = rf"(?:{_THE_PICTURE}|(?<=in )an? {_KIND_OF_PICTURE}{_PICTURE}(?=[.,]|$))"
_PLACE = (
    r"(?:(?:top|bottom|upper|lower|far|left|right)[ -])*(?:cent(?:er|re)|middle|side|corner|left|right|top|bottom|edge)"
)
_PICTURE_OPENING = re.compile(
    rf"^(?:(?:an?|the|this) {_KIND_OF_PICTURE}{_PICTURE}(?: view| shot)? (?:of|shows|depicts|features|captures)"
    rf"|in (?:the {_PLACE} of )?{_THE_PICTURE},?(?: there (?:is|are))?) ",
    re.IGNORECASE,
)
_PICTURE_ASIDE = re.compile(
    rf"(?<=ground) of {_THE_PICTURE}|(?:(?<= the left)|(?<= the right))(?: side)? of {_THE_PICTURE}", re.IGNORECASE
)
_PICTURE_PLACE = re.compile(
    rf",?(?: (?:is|are))?(?: (?:positioned|located|placed|situated|visible|shown|seen))?"
    rf" (?:in|at|on) (?:the {_PLACE} of )?{_THIS_PICTURE}",
    re.IGNORECASE,
)
_ABOUT_PICTURE = re.compile(_THIS_PICTURE, re.IGNORECASE)

_OUTLINE = re.compile(r"\bred (?:outline|contour|bounding box)|\bline (?:is )?drawn around", re.IGNORECASE)
_OUTLINED = re.compile(
    r",?(?: (?:that|which) is)? (?:(?:outlined|highlighted|circled) in red(?: colou?r)?"
    r"|(?:outlined |marked |highlighted |surrounded )?(?:in|inside|within|with|by) (?:an?|the) "
    r"(?:red (?:outline|contour|bounding box)|(?:red )?line drawn around (?:it|him|her|the object))),?",
    re.IGNORECASE,
)

_COPULA = re.compile(r"(?<!that)(?<!which)(?<!who) (?:is|are) (?=\w+ing\b|\w\w+ed\b|(?:in|on|at|shown|seen)\b)")
_JOINTS = frozenset(
    ["and", "while", "with", "in", "on", "at", "by", "near", "under", "behind", "against", "as", "that", "which"]
)
COLOURS = frozenset(
    ["black", "white", "gray", "grey", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown"]
)
_VERBS = frozenset(["is", "are", "appears", "stands", "sits", "performs"])
_NOUNS_IN_ING = re.compile(r"[^aeiouy]*ing|building|ceiling|painting|drawing|clothing|railing|awning|duckling")
_DANGLING = _JOINTS | {"a", "an", "the", "of", "to", "is", "are", "being", "front", "next", "its", "his", "her"}
_DANGLING |= {"standing", "sitting", "lying", "looking", "wearing", "holding"}


def clean(text: Text) -> str:
    """One line; empty if nothing was said. Official and imported text stays as written."""
    raw, style, view, cut_off = text.raw, text.kind, text.view, text.cut_off
    if view is None:  # no model of ours said it
        return raw
    kept = list(dict.fromkeys(sentences(raw)))
    if cut_off and len(kept) > 1 and not _FINISHED.search(kept[-1]):
        kept.pop()
    if view == "outline":
        kept = _without_outline(kept)
    elif view != "frame":
        # The model's picture was a crop, so where things are in it says nothing of the frame.
        kept = _without_picture(kept)
    if style == "concise" and view == "crop" and kept:
        return _phrase(kept[0])
    return " ".join(kept)


def sentences(raw: str) -> list[str]:
    line = " ".join((raw if raw.isprintable() else _INVISIBLE.sub(" ", raw)).replace("</s>", " ").split())
    return _SENTENCE_BREAK.split(line) if any(map(str.isalnum, line)) else []


def _without_outline(said: list[str]) -> list[str]:
    """The line that was drawn around the target is not in the frames that a tracker sees."""
    kept = [_OUTLINED.sub("", sentence) for sentence in said]
    return kept[:1] + [sentence for sentence in kept[1:] if not _OUTLINE.search(sentence)]


def _without_picture(said: list[str]) -> list[str]:
    kept: list[str] = []
    for sentence in said:
        sentence, opened = _PICTURE_OPENING.subn("", sentence)
        if _ABOUT_PICTURE.search(sentence):
            sentence = _PICTURE_ASIDE.sub("", sentence)
        if _ABOUT_PICTURE.search(sentence):
            if kept:
                continue
            # The first sentence names the object, so it stays.
            sentence = _ABOUT_PICTURE.sub("the scene", _PICTURE_PLACE.sub("", sentence))
        if opened:  # the model's stand-in for a verb in "A photo of a man is shown"
            sentence = re.sub(r",? is (?:shown|displayed)(?=\.$)", "", sentence)
        kept.append(sentence[:1].upper() + sentence[1:] if opened else sentence)
    return kept


def _phrase(sentence: str) -> str:
    """`A bear is swimming in the water.` becomes `a bear swimming in the water`."""
    words = _COPULA.sub(" ", sentence.rstrip(". "), count=1).split()
    if len(words) > PHRASE_WORDS:
        words = words[: max((n for n in range(3, PHRASE_WORDS + 1) if _may_end(words, n)), default=PHRASE_WORDS)]
        while len(words) > 2 and words[-1] in _DANGLING:
            words.pop()
    phrase = " ".join(words).rstrip(",;")
    return phrase if phrase[1:2].isupper() else phrase[:1].lower() + phrase[1:]


def _may_end(words: list[str], length: int) -> bool:
    before, after = words[length - 1], words[length]
    if after == "and" and before in COLOURS:  # "a blue and yellow shirt"
        return False
    return after in _JOINTS or (before.endswith(",") and (after.endswith("ing") or after in _DANGLING))


def subject(line: str) -> str:
    """The words that name the object: `a white airplane` of `A white airplane is flying.`"""
    words = re.findall(r"[\w'-]+", " ".join(sentences(line)[:1]).lower())[:PHRASE_WORDS]
    following = [*words[1:], "in"]  # the sentence's end counts as a joint
    ends = (n for n in range(2, len(words)) if _ends_subject(words[n - 1], words[n], following[n]))
    return " ".join(words[: next(ends, len(words))])


def _ends_subject(before: str, word: str, after: str) -> bool:
    if before in COLOURS or before in ("large", "small", "and"):  # an adjective is followed by more
        return False
    participle = word.endswith("ing") and not _NOUNS_IN_ING.fullmatch(word)
    verb = participle or (word.endswith("ed") and after in _JOINTS) or word in _VERBS
    return verb or word in _JOINTS
