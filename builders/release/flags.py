"""From a run's scores to the published flags. docs/quality.md gives the evidence for the defaults."""

import math
import operator
from collections import Counter
from dataclasses import dataclass, fields

from builders.common.errors import Refusal
from builders.release.cleanup import clean, ends_as_it_was_cut
from builders.store.history import History, Threshold
from builders.store.record import Text
from builders.store.run import Run

CHECKER = "google/siglip2-base-patch16-224"

FLAGS = {
    "wrong_kind": "the text's subject is not the kind of thing that its sequence tracks",
    "unsure": "the name of the sequence's target is in doubt",
    "off_target": "an image-text model finds that the text does not fit the target",
    "drift": "the kind of object differs from that in the sequence's other texts",
    "box_changed": "the text was imported for another box",
    "repetitive": "the text repeats itself",
    "cut_off": "the text breaks off where the model was stopped",
    "too_long": "far too long for a concise text",
    "mask_fallback": "no mask of SAM's agreed with the box, so the box served as the mask",
    "poor_mask": "the mask's extent agrees poorly with the box",
    "small_target": "the target is very small",
    "cropped": "the mask was too small for the whole frame, so the model saw a crop",
    "undecodable": "the text has bytes that were not valid UTF-8",
}


@dataclass(frozen=True)
class Thresholds:
    max_kind_gap: float = 0.12
    min_name_certainty: float = 0.035
    min_fit: float = -0.03
    max_drift: float = 0.15
    min_mask_iou: float = 0.6
    min_target_side: float = 16
    max_concise_words: float = 20
    max_repeats: float = 2

    @classmethod
    def of(cls, history: History) -> "Thresholds":
        return cls(**history.threshold_values)


def set_thresholds(run: Run, settings: list[str]) -> None:
    """Store `name=number` or `name=default` strings in the run, for every later command."""
    names, time, thresholds = [field.name for field in fields(Thresholds)], run.history().now(), {}
    for setting in settings:
        name, _, text = (part.strip() for part in setting.partition("="))
        try:
            name, value = name.replace("-", "_"), None if text == "default" else float(text)
            if name not in names or not math.isfinite(value or 0):
                raise ValueError(setting)
        except ValueError:
            raise Refusal(f"--threshold {setting!r} is not NAME=NUMBER with one of: {', '.join(names)}.") from None
        thresholds[name] = Threshold(name=name, value=value, time=time)
    if thresholds:
        run.decide(History(thresholds=list(thresholds.values())))


def flags(text: Text, published: str, limits: Thresholds) -> list[str]:
    """In the order of `FLAGS`, gravest first."""
    if text.kind == "official":
        return ["undecodable"] if "\ufffd" in published else []
    saw_mask = text.view not in ("crop", "composed")
    raised = {
        "wrong_kind": text.kind_gap is not None and text.kind_gap > limits.max_kind_gap,
        "unsure": text.name_certainty is not None and text.name_certainty < limits.min_name_certainty,
        "off_target": text.fit is not None and text.fit < limits.min_fit,
        "drift": text.drift is not None and text.drift > limits.max_drift,
        "repetitive": _most_repeats(published) > limits.max_repeats,
        "box_changed": text.first_box is not None,
        "cut_off": text.cut_off and ends_as_it_was_cut(text.raw, published),
        "too_long": text.kind == "concise" and len(published.split()) > limits.max_concise_words,
        "mask_fallback": saw_mask and text.mask_source == "box",
        "poor_mask": saw_mask and text.mask_iou is not None and text.mask_iou < limits.min_mask_iou,
        "small_target": text.box is not None and text.box[2] * text.box[3] < limits.min_target_side**2,
        "cropped": text.view == "rescue",
        "undecodable": "\ufffd" in published,
    }
    return [name for name in FLAGS if raised[name]]


def text_flags(text: Text, limits: Thresholds) -> set[str]:
    """The flags that speak of the text itself, which a second try may mend."""
    mendable = {"wrong_kind", "off_target", "drift", "repetitive", "cut_off", "too_long"}
    return mendable.intersection(flags(text, clean(text), limits))


def _most_repeats(raw: str, run: int = 5) -> int:
    """How often the commonest run of five words occurs, or one word follows itself."""
    words = raw.lower().replace(",", " ").split()
    if len(words) - len(set(words)) < run and not any(map(operator.eq, words, words[1:])):  # most texts
        return 1
    runs = list(zip(*(words[start:] for start in range(run)), strict=False))
    stutter = sum(map(operator.eq, words, words[1:])) + 1
    return max(stutter, 1 if len(set(runs)) == len(runs) else max(Counter(runs).values()))
