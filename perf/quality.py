"""How good a preset's text is, on targets whose kind is known. docs/quality.md states the rules."""

import hashlib
import json
import re
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

import generate
from builders.release.cleanup import clean
from builders.release.flags import Thresholds, flags
from builders.store.run import Run
from generate.nouns import subject

# Model-labelled: each detailed text was read beside its frame. By target, frame and text: is every detail true?
JUDGED = Path(__file__).with_name("judged_details.json")


@dataclass(frozen=True)
class Row:
    """`across` is where the box's centre is, as a share of the frame's width."""

    place: str
    style: str
    text: str
    flags: list[str]
    right: bool
    in_video: bool
    across: float

    @property
    def sides(self) -> list[bool]:
        """Whether each side that it says the target is on is true."""
        said = re.findall(r"(?:on the|top|bottom) (left|right)", self.text)
        return [(side == "left") == (self.across < 0.5) for side in said]


def is_for_tuning(name: str) -> bool:
    return hashlib.sha256(name.encode()).digest()[0] % 2 == 0


def names_its_kind(text: str, words: str) -> bool:
    """Only the subject counts: `a person kicking a ball` is wrong for a ball, and `a plate of cake` for a cake."""
    return bool(re.search(rf"\b(?:{words})(?:e?s)?\b", " ".join(subject(text)).partition(" of ")[0]))


def measure(targets: Path, tuning: bool, preset: str, kept: Path | None) -> dict[str, Any]:
    labels = json.loads(targets.with_suffix(".json").read_bytes())
    with tempfile.TemporaryDirectory() as scratch:
        footage, run = Path(scratch, "targets"), kept or Path(scratch, "run")
        for name in labels:
            if is_for_tuning(name) == tuning:
                shutil.copytree(targets / name, footage / name)
        generate.run(footage, benchmark="targets", preset=preset, every=1, run=run, out=Path(scratch, "out"))
        rows = list(_rows(Run.open(run), targets, labels))
    parts = {"all": rows, "video": [r for r in rows if r.in_video], "photos": [r for r in rows if not r.in_video]}
    return {name: _figures(part) for name, part in parts.items()}


def _rows(run: Run, targets: Path, labels: dict[str, Any]) -> Iterator[Row]:
    for record in run.records():
        name = record.header.key.name
        for text in record.described:
            assert text.box and text.frame_file
            with Image.open(targets / text.frame_file) as image:
                across = (text.box[0] + text.box[2] / 2) / image.width
            line = clean(text)
            raised, right = flags(text, line, Thresholds()), names_its_kind(line, labels[name]["words"])
            yield Row(f"{name}/{text.frame}", text.kind, line, raised, right, record.header.length > 1, across)


def _figures(rows: list[Row]) -> dict[str, Any]:
    verdicts = json.loads(JUDGED.read_bytes())
    concise, detailed = ([row for row in rows if row.style == style] for style in ("concise", "detailed"))
    judged = (verdicts.get(row.place, {}).get(row.text) for row in detailed)
    return {
        "concise_subject_is_the_target": _share([row.right for row in concise]),
        "detailed_subject_is_the_target": _share([row.right for row in detailed]),
        "rows_wrong_and_unflagged": _share([not row.right and not row.flags for row in rows]),
        "right_rows_flagged": _share([bool(row.flags) for row in rows if row.right]),
        "judged_detailed_texts_all_true": _share([each for each in judged if each is not None]),
        "words_in_detailed_text": statistics.mean(len(row.text.split()) for row in detailed),
        "left_and_right_true": _share([true for row in rows for true in row.sides]),
    }


def _share(marks: list[bool]) -> str:
    return f"{sum(marks)} of {len(marks)}" + (f" ({sum(marks) / len(marks):.0%})" if marks else "")
