"""How good the small preset's text is, and how well the checks catch rows made wrong on purpose.

Texts are judged by the word lists below, so every label is model-labelled.
"""

import random
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from builders.benchmarks.discovery import Selection
from builders.benchmarks.granularities import STYLES
from builders.media.geometry import Rect
from builders.release.cleanup import COLOURS, PHRASE_WORDS, clean, sentences, subject
from builders.release.flags import CHECKER, Thresholds, text_flags
from builders.store.record import Text
from generate import demo
from generate.checker import Checker
from generate.describe.chat.describer import load_chat_describer
from generate.models.hardware import Hardware
from generate.models.sources import resolve
from generate.target import Caption, Target
from perf.measure import jobs, preset_models, targets

EVERY = 20
FRESH = "fresh"
TUNED_ON = {"David", "Diving", "Crossing", "Man", "airplane-1"}  # the default thresholds were set on these
PERSON = r"\b(person|man|woman|boy|girl|child|baby|gymnast|diver|player|people)\b"
KINDS = {"bunny": "rabbit|bunny", "airplane-1": "plane|aircraft|jet", "MotorRolling": "bike|motorcycle|bicycle|bmx"}
KINDS |= {"bag": r"\bbag\b", "ball1": r"ball\b"}
_ATTRIBUTE = re.compile(rf"\b({'|'.join(COLOURS)}|\w+ing|performs|in|on|at|near|over)\b")


def names_its_kind(sequence: str, line: str) -> bool:
    """A person must be the subject. A vehicle may also be what the subject rides."""
    said = " ".join(sentences(line)[:1]).lower() if sequence in KINDS else subject(line)
    return bool(re.search(KINDS.get(sequence, PERSON), said))


def measure(roots: list[Path], fresh: Path | None, describer: str | None, hardware: Hardware) -> dict[str, Any]:
    work = jobs(Selection(tuple(roots)), EVERY) + jobs(Selection((demo.FOLDER,), demo.BENCHMARK), EVERY)
    work += jobs(Selection((fresh,), FRESH), EVERY) if fresh else []
    models = preset_models("small", describer=describer)
    assert models.describer and models.recipe
    model = load_chat_describer(models.describer.folder(), models.recipe, hardware)
    frames = targets(work)
    right = sorted(model.describe(frames), key=_place)
    if describer:
        return {"text": _text_quality(right)}
    away = sorted(model.describe(map(_away, frames)), key=_place)
    checker = Checker.load(resolve(CHECKER).folder(), hardware)
    return {"text": _text_quality(right), "flags": _flag_rates(right, away, checker)}


def _part(target: Target) -> str:
    return (
        FRESH
        if target.tag.header.key.benchmark == FRESH
        else "tuning"
        if target.tag.header.key.name in TUNED_ON
        else "second"
    )


def _place(target: Target) -> tuple[Any, ...]:
    return target.tag.header.key, target.tag.work.keyframe.index


def _text(target: Target, style: str) -> Text:
    return target.captions[style].as_text(style, target.tag.work.keyframe.index)


def _text_quality(described: list[Target]) -> dict[str, Any]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for target in described:
        name, (concise, detailed) = target.tag.header.key.name, (clean(_text(target, style)) for style in STYLES)
        marks = {
            "keyframes": True,
            "right_kind": names_its_kind(name, concise),
            "short": len(concise.split()) <= PHRASE_WORDS,
            "with_colour_action_or_place": bool(_ATTRIBUTE.search(concise)),
            "detailed_agrees": names_its_kind(name, concise) == names_its_kind(name, detailed),
            "detailed_ends_whole": detailed.endswith((".", '"')),
            "speaks_of_the_image": bool(
                re.search(r"\b(the|this) (image|crop|photo)\b", f"{concise} {detailed}".lower())
            ),
        }
        seen = ("all", "not people" if name in KINDS else "people")
        for group in (FRESH,) if target.tag.header.key.benchmark == FRESH else seen:
            counts[group].update({mark: int(true) for mark, true in marks.items()})
    return {group: dict(each) for group, each in counts.items()}


def _away(target: Target) -> Target:
    """A region whose crop does not touch the target."""
    draw, (width, height) = random.Random(target.seed(0, "concise")), target.image.size
    w, h = min(target.rect.width, width / 5), min(target.rect.height, height / 5)
    for _ in range(1000):
        x, y = draw.uniform(0, width - w), draw.uniform(0, height - h)
        rect = Rect(x, y, x + w, y + h)
        if not (rect.with_context((width, height), 0.5, 0.3 * min(width, height)) & target.rect).area:
            break
    return replace(target, rect=rect)


def _flag_rates(right: list[Target], away: list[Target], checker: Checker) -> dict[str, Any]:
    """Each made-up row is judged alone among its sequence's true rows."""
    draw = random.Random(0)

    def other_kind(name: str, style: str) -> Caption:
        lines = ((each, clean(_text(each, style))) for each in right)
        fits = [
            each
            for each, line in lines
            if names_its_kind(each.tag.header.key.name, line) and not names_its_kind(name, line)
        ]
        return draw.choice(fits).captions[style]

    sets = {
        "as generated": right,
        "subject only": [
            replace(each, captions={"concise": Caption(subject(clean(_text(each, "concise"))), False)})
            for each in right
        ],
        "swapped": [
            replace(each, captions={s: other_kind(each.tag.header.key.name, s) for s in STYLES}) for each in right
        ],
        "away": [replace(each, captions=other.captions) for each, other in zip(right, away, strict=True)],
    }
    counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for made, rows in sets.items():
        for target in checker.check(rows):
            for style in target.captions:
                own = [
                    _text(target if each.tag.work.keyframe.index == target.tag.work.keyframe.index else each, style)
                    for each in right
                    if each.tag.header.key == target.tag.header.key
                ]
                text = next(each for each in checker.with_drift(own) if each.frame == target.tag.work.keyframe.index)
                raised = text_flags(text, Thresholds())
                kind = "right kind" if names_its_kind(target.tag.header.key.name, clean(text)) else "wrong kind"
                group = counts[_part(target)][f"{made}, {kind}"]
                group.update(["rows", *(["flagged"] if raised else []), *raised])
    return {part: {name: dict(each) for name, each in sorted(groups.items())} for part, groups in counts.items()}
