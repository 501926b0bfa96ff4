"""A static page on which to read, accept, edit and reject the texts of a run, beside those of other runs."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from more_itertools import chunked

from builders.benchmarks.sequence import Key
from builders.common.errors import Problem, Refusal
from builders.common.files import INVENTORY, children, write_atomically
from builders.media.geometry import Rect
from builders.release.cleanup import clean
from builders.release.flags import FLAGS, Thresholds, flags
from builders.release.tables import published
from builders.release.verdicts import Verdicts
from builders.store import corrections
from builders.store.corrections import Output
from builders.store.record import Record, Text
from builders.store.run import Run
from cards.pictures import Pictures, draw_pictures

MARK = '<meta name="generator" content="dtllm-vlt review">'

Json = dict[str, Any]


@dataclass
class Reading:
    """A run's texts, with its own thresholds and verdicts."""

    run: Run

    def __post_init__(self) -> None:
        self.history = self.run.history()
        self.verdicts, self.thresholds = Verdicts(self.run, self.history), Thresholds.of(self.history)

    def to_judge(self, key: Key, text: Text) -> Json:
        line, verdict = clean(text), self.verdicts.on(key, text)
        shown = {
            "style": text.kind,
            "text": line,
            "flags": flags(text, line, self.thresholds),
            "output": Output.of(text),
        }
        return shown | (
            {"stored": verdict.model_dump(mode="json", include={"verdict", "text", "time"})} if verdict else {}
        )

    def to_compare(self, key: Key, frames: list[int]) -> dict[int, list[Json]]:
        """The texts that are in force at each of these frames, as the run would publish them."""
        record, found = self.run.get(key), {}
        waiting, in_force = list(record.described[::-1]) if record else [], {}
        for frame in frames:
            while waiting and waiting[-1].frame <= frame:
                text = waiting.pop()
                line, verdict = clean(text), self.verdicts.holding(key, text)
                if not verdict or verdict.verdict != "reject":
                    raised = [] if verdict else flags(text, line, self.thresholds)
                    in_force[text.kind] = (
                        text.frame,
                        {"style": text.kind, "text": (verdict and verdict.text) or line, "flags": raised},
                    )
            found[frame] = [shown | ({"from": at} if at != frame else {}) for at, shown in in_force.values()]
        return found


def write_review(runs: list[Run], out: Path, roots: list[Path]) -> tuple[int, list[Problem]]:
    """Write the page for the first run, and its pictures in a folder beside it. Returns the number of keyframes."""
    folder = out.with_name(f"{out.stem}-frames")
    _require_ours(out, folder)
    (ours, *others), sequences, problems = map(Reading, runs), [], []
    with ThreadPoolExecutor() as pool:
        for records in chunked(published(ours.run, ours.history), 64):
            found = pool.map(lambda record: draw_pictures(record, folder, roots), records)
            for record, (pictures, faults) in zip(records, found, strict=True):
                problems += faults[:1]
                if record.described:
                    sequences.append(_sequence(record, pictures, ours, others))
    if not sequences:
        raise Refusal(f"{ours.run.folder} has no generated or imported text to review.")
    format_1_identity = hashlib.sha256(bytes(ours.run.folder.resolve())).hexdigest()[:16]
    data = {
        "runs": ours.history.identities or [format_1_identity],
        "names": [str(run.folder) for run in runs],
        "format1Run": format_1_identity,
        "format": corrections.FORMAT,
        "pictures": quote(folder.name),
        "flags": FLAGS,
        "sequences": sequences,
    }
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")))
    # With no `<` left in it, no text can end the script element that holds it.
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    write_atomically(out, environment.get_template("review.html").render(mark=MARK, data=embedded))
    return sum(len(sequence["keyframes"]) for sequence in sequences), problems + ours.verdicts.problems


def _require_ours(out: Path, pictures: Path) -> None:
    if any((folder / INVENTORY).exists() for folder in out.resolve().parents):
        raise Refusal(f"{out} would be inside a dataset or an export, and the page holds frames. Put it elsewhere.")
    if out.exists():
        with out.open("rb") as file:
            if MARK.encode() not in file.read(1024):
                raise Refusal(f"{out} exists and is not a review page. Choose another --out.")
    if children(pictures) and not (pictures / ".gitignore").exists():
        raise Refusal(f"{pictures} exists, and this command did not make it. Choose another --out.")


def _sequence(record: Record, pictures: dict[int, Pictures], ours: Reading, others: list[Reading]) -> Json:
    header, by_frame, keyframes = record.header, record.by_frame, []
    compared = [other.to_compare(header.key, list(by_frame)) for other in others]
    for frame, texts in by_frame.items():
        rect = Rect.of_box(next(iter(texts.values())).box or (0, 0, 0, 0), header.origin)
        small, large, scaled = pictures.get(frame, (None, None, None))
        keyframes.append(
            {
                "frame": frame,
                "picture": small,
                "large": large,
                "scaled": scaled,
                "box": [rect.left, rect.top, rect.width, rect.height],
                "texts": [ours.to_judge(header.key, text) for text in texts.values()],
                "others": [each[frame] for each in compared],
            }
        )
    return {
        "key": header.key,
        "first": header.first,
        "name": next((text.name for text in record.described if text.name), None),
        "official": [{"level": text.level, "frame": text.frame, "text": text.raw} for text in record.official],
        "keyframes": keyframes,
    }
