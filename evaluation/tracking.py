"""Drive a tracker over a split, once under each kind of text."""

import io
import os
import time
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from builders.benchmarks.boxes import Boxes
from builders.benchmarks.sequence import Sequence
from builders.common import cli
from builders.common.errors import DataError, Problem, collecting, warning
from builders.common.files import locked, write_atomically
from evaluation.conditions import NEUTRAL, Condition
from evaluation.receipts import Receipt
from evaluation.tracker import Tracker
from evaluation.watch import file_digest

OWNER = ".tracker"
EARLIER = ".earlier"


def folder_for(tracker: Tracker, out: Path) -> Path:
    """`out/<class>`, or `<class>-2` and so on if that is another tracker's."""
    identity = f"{os.path.relpath(tracker.module, out) if tracker.is_file else tracker.module}:{tracker.short_name}"
    for number in count(1):
        folder = out / (tracker.short_name + f"-{number}" * (number > 1))
        if not (folder / OWNER).exists():
            write_atomically(folder / OWNER, os.fsencode(identity))
        if (folder / OWNER).read_bytes() == os.fsencode(identity):
            break
    return folder


@dataclass
class Experiment:
    """Writes `out/<condition>/<sequence>.txt`. `skipped` says that flagged texts were left out."""

    tracker: Tracker
    out: Path
    skipped: bool = False
    problems: list[Problem] = field(default_factory=list)

    def run(self, sequences: list[Sequence], conditions: dict[str, Condition], redo: bool = False) -> None:
        """A result is kept unless its tracker, boxes or text have changed."""
        with locked(self.out / ".lock", f"Another command is writing {self.out}."):
            self._set_aside_stale(redo)
            for number, sequence in enumerate(sequences, 1):
                boxes = None
                for name, condition in conditions.items():
                    with collecting(self.problems):
                        place = f"[{number}/{len(sequences)}] {sequence.key.name}"
                        boxes = self._result(
                            sequence, name, condition, None if self.tracker.reads_text else boxes, place
                        )

    def _set_aside_stale(self, redo: bool) -> None:
        """All of them, also under texts that are not run now, so that no table mixes two versions of the tracker."""
        digest, stale = cache(file_digest), []
        for result in sorted(self.out.glob("*/*.txt")):
            receipt = Receipt.of(result)
            if receipt and (
                redo or not receipt.files or any(digest(path) != was for path, was in receipt.files.items())
            ):
                stale.append(result)
        aside = self.out / EARLIER / time.strftime("%Y-%m-%d-%H%M%S")
        for result in stale:
            (aside / result.parent.name).mkdir(parents=True, exist_ok=True)
            result.replace(aside / result.parent.name / result.name)
        if stale:
            cli.say(f"{len(stale):,} results are of the tracker as it was before, and are now in {aside}.")

    def _result(
        self, sequence: Sequence, name: str, condition: Condition, boxes: Boxes | None, place: str
    ) -> Boxes | None:
        updates = self._updates(sequence, name, condition) if self.tracker.reads_text else []
        wanted = Receipt(name, condition.oracle_assisted, list(map(list, updates)), sequence.digest)
        result = self.out / name / f"{sequence.key.name}.txt"
        if result.exists():
            if (receipt := Receipt.of(result)) is None:
                raise DataError("foreign result", result, "another program wrote it", "Choose another --out.")
            if replace(receipt, files={}) == wanted:
                return boxes
            result.unlink()
        if boxes is None:
            cli.say(place + f", {name}" * self.tracker.reads_text)
            boxes = self.tracker.track(sequence, dict(updates))
        np.savetxt(lines := io.StringIO(), boxes, fmt="%.3f", delimiter=",")
        replace(wanted, files=self.tracker.files()).write(result)
        write_atomically(result, lines.getvalue())
        return boxes

    def _updates(self, sequence: Sequence, name: str, condition: Condition) -> list[tuple[int, str]]:
        updates = condition.timelines.get(sequence.key.name, [])
        if not updates and name != "official" and not self.skipped:
            raise DataError("no text", sequence.key, f"the dataset has no {name} text for it", "Generate it first.")
        if not updates or updates[0][0] > sequence.visible.argmax():
            message = f"it has none before frame {updates[0][0]}" if updates else "it has none"
            self.problems.append(warning(f"no {name} text", sequence.key, message, f"The tracker is told {NEUTRAL!r}."))
            return [(0, NEUTRAL), *updates]
        return updates
