"""Drive a tracker over a split, once under each kind of text."""

import hashlib
import inspect
import io
import pkgutil
import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from builders.benchmarks.boxes import Boxes
from builders.benchmarks.footage import pair
from builders.benchmarks.sequence import Sequence
from builders.common import cli
from builders.common.dtllm_texts import Texts
from builders.common.errors import DataError, Problem, Refusal, collecting, warning
from builders.common.files import locked, write_atomically
from builders.common.streams import mapped_ahead
from builders.media.frames import loaders
from evaluation.conditions import NEUTRAL


class Tracker:
    """A user's tracker: got10k's `init(image, box)` and `update(image)`, with text where it takes any.

    `init` may have a parameter `text`, and `set_text(text)` receives each later one.
    """

    def __init__(self, name: str) -> None:
        module, _, attribute = name.rpartition(":")
        if not module:
            raise Refusal(f"--tracker {name!r} is not MODULE:CLASS or FILE.py:CLASS.")
        try:
            self.model: Any = (
                runpy.run_path(module)[attribute] if module.endswith(".py") else pkgutil.resolve_name(name)
            )()
            self.starts_with_text = "text" in inspect.signature(self.model.init).parameters
            self.model.update  # noqa: B018 (fail now rather than on the first frame)
        except Exception as error:
            raise Refusal(f"Cannot make the tracker {name}: {_explained(error)}") from None
        self.name, self.short_name = name, attribute
        self.takes_new_text = hasattr(self.model, "set_text")
        self.reads_text = self.starts_with_text or self.takes_new_text

    def track(self, sequence: Sequence, texts: Texts) -> Boxes:
        """(frames, 4). Tracking starts at the first visible frame; boxes before it are zero."""
        footage, name, start = pair(sequence), sequence.key.name, int(sequence.visible.argmax())
        boxes, text = np.zeros((footage.length, 4)), None
        images = mapped_ahead(lambda load: load(), loaders(footage[n] for n in range(start, footage.length)), workers=2)
        for frame, image in enumerate(images, start):
            previous, text = text, (texts.text_at(name, frame) if name in texts else None) or NEUTRAL
            with _blaming_the_tracker(sequence, frame):
                if frame == start:
                    boxes[frame] = sequence.boxes[frame]
                    self.model.init(image, boxes[frame].copy(), **({"text": text} if self.starts_with_text else {}))
                if self.takes_new_text and text != previous and not (frame == start and self.starts_with_text):
                    self.model.set_text(text)
                if frame > start:
                    boxes[frame] = np.asarray(self.model.update(image), float).reshape(4)
        return boxes


def run(
    tracker: Tracker, sequences: list[Sequence], conditions: dict[str, Texts], out: Path, skipped: bool = False
) -> list[Problem]:
    """Write `out/<condition>/<sequence>.txt`. A result is kept unless its tracker, boxes or text have changed.

    `skipped` says that flagged texts were left out, so that a sequence may have none.
    """
    problems: list[Problem] = []
    with locked(out / ".lock", f"Another command is writing {out}."):
        for number, sequence in enumerate(sequences, 1):
            name, boxes = sequence.key.name, None
            for condition, texts in conditions.items():
                with collecting(problems):
                    updates = _updates(sequence, condition, texts, skipped, problems) if tracker.reads_text else []
                    inputs = hashlib.sha256(ascii((tracker.name, sequence.digest, updates)).encode()).hexdigest()
                    result, note = out / condition / f"{name}.txt", out / condition / ".inputs" / name
                    if result.exists() and not note.exists():
                        raise DataError("foreign result", result, "another program wrote it", "Choose another --out.")
                    if result.exists() and note.read_text() == inputs:
                        continue
                    if tracker.reads_text or boxes is None:
                        cli.say(f"[{number}/{len(sequences)}] {name}" + (f", {condition}" * tracker.reads_text))
                        boxes = tracker.track(sequence, texts)
                    np.savetxt(lines := io.StringIO(), boxes, fmt="%.3f", delimiter=",")
                    result.unlink(missing_ok=True)
                    write_atomically(note, inputs)
                    write_atomically(result, lines.getvalue())
    return problems


def _updates(
    sequence: Sequence, condition: str, texts: Texts, skipped: bool, problems: list[Problem]
) -> list[tuple[int, str]]:
    updates = texts.updates(sequence.key.name) if sequence.key.name in texts else []
    if not updates and condition != "official" and not skipped:
        raise DataError("no text", sequence.key, f"the dataset has no {condition} text for it", "Generate it first.")
    if not updates or updates[0][0] > sequence.visible.argmax():
        message = f"it has none before frame {updates[0][0]}" if updates else "it has none"
        problems.append(warning(f"no {condition} text", sequence.key, message, f"The tracker is told {NEUTRAL!r}."))
    return updates


@contextmanager
def _blaming_the_tracker(sequence: Sequence, frame: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        message = f"at frame {frame}: {_explained(error)}"
        raise DataError("tracker failed", sequence.key, message, "Mend the tracker and run again.") from None


def _explained(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"
