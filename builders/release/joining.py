"""Find the frames that a dataset's rows are about, in a user's own copy, and check that they are the right ones."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from more_itertools import flatten, map_reduce

from builders.benchmarks.discovery import READERS, Selection, discover
from builders.benchmarks.own import NO_BOXES
from builders.benchmarks.reader import Entry
from builders.benchmarks.sequence import Key, Sequence
from builders.common.errors import DataError, Problem, Refusal, collecting
from builders.common.streams import mapped_ahead
from builders.media.frames import Frame
from builders.release.dataset import Dataset
from builders.release.tables import Part
from builders.store import fingerprints
from builders.store.plan import Keyframe, Located, locate

Rows = list[dict[str, Any]]
Taken = TypeVar("Taken")
_WRONG = "wrong frames"


def find_frames(dataset: Dataset, part: Part, root: Path) -> list[Frame]:
    """One for each row. They are found through the readers, not by `frame_file`, because copies differ in layout."""
    return list(flatten(find_sequences(dataset, [part], root, _frames)))


def find_sequences(
    dataset: Dataset, parts: list[Part], root: Path, take: Callable[[Located, Rows], Taken]
) -> list[Taken]:
    """What `take` makes of each sequence that these parts of one split have rows for, in their order."""
    tables = (dataset.table(part).select(["sequence", "frame", "box", "tracked"]) for part in parts)
    sequences = map_reduce((row for table in tables for row in table.to_pylist()), lambda row: row["sequence"])
    part = parts[0]
    entries, signatures = _entries(part, root, set(sequences)), dataset.signatures(part)

    def join(name: str) -> tuple[list[Taken], list[Problem]]:
        rows, problems = sequences[name], list[Problem]()
        with collecting(problems):
            if name not in entries:
                raise DataError("missing", Key(part.benchmark, part.split, name), "no such sequence", "")
            located = locate(_read(entries[name], rows[0]))
            _require_same(located, rows, signatures.get(name, {}))
            return [take(located, rows)], []
        return [], problems

    joined = list(mapped_ahead(join, sequences))
    if problems := [problem for _, own in joined for problem in own]:
        listed = "\n  ".join(f"{problem.path}: {problem.message}" for problem in problems[:20])
        if all(problem.kind == _WRONG for problem in problems):
            raise Refusal(
                f"{root} does not have the frames that the text is about, for {len(problems)} sequences:\n  {listed}"
            )
        raise FileNotFoundError(f"Frames of {len(problems)} sequences are missing under {root}:\n  {listed}")
    return [each for taken, _ in joined for each in taken]


def _entries(part: Part, root: Path, names: set[str]) -> dict[str, Entry]:
    """Own footage must be in the row's split, or in no split's folder. A benchmark's copies may differ in splits."""
    known = part.benchmark in READERS
    try:
        found = discover(Selection((root,), part.benchmark, None if known else part.split, known=frozenset(names)))[0]
    except Refusal:
        if known or not root.exists():
            raise
        return {}
    usable = (entry for entry in found if entry.key.split == part.split or part.benchmark != "tnl2k")
    return {entry.key.name: entry for entry in sorted(usable, key=lambda entry: entry.key.split == part.split)}


def _read(entry: Entry, first: dict[str, Any]) -> Sequence:
    """Footage that was described with --box has no annotations but its first row."""
    try:
        return entry.read()
    except DataError as error:
        if error.problem.kind != NO_BOXES or not entry.footage:
            raise
        return Sequence(
            entry.key, entry.root, np.array([first["box"]], float), 0, entry.footage, "in order", withheld=True
        )


def _require_same(located: Located, rows: Rows, signatures: dict[int, str]) -> None:
    sequence, footage = located.sequence, located.footage
    assert footage
    inside = {index: each for index, each in signatures.items() if index < footage.length}
    samples = [Keyframe(index, None, str(footage[index].path.absolute())) for index in inside]
    ids = fingerprints.read_frames("", samples, [])
    for index, seen in ids.items():
        if not fingerprints.alike(seen.signature, inside[index]):
            raise DataError(_WRONG, footage[index].path, f"frame {index} of {sequence.key} shows something else", "")
    identical = signatures and {index: each.signature for index, each in ids.items()} == signatures
    boxed = [row for row in rows if row["box"] and not row["tracked"] and row["frame"] < len(sequence)]
    agreeing = sum(np.allclose(row["box"], sequence.boxes[row["frame"]], atol=1) for row in boxed)
    if not identical and 2 * agreeing < len(boxed):
        raise DataError(
            _WRONG, footage.path, f"{sequence.key} has other boxes here, so it may start at another frame", ""
        )
    if max(row["frame"] for row in rows) >= footage.length:
        raise DataError("missing", footage.path, f"only {footage.length} frames", "")


def _frames(located: Located, rows: Rows) -> list[Frame]:
    assert located.footage
    frames = [located.footage[row["frame"]] for row in rows]
    if absent := [frame.path for frame in frames if not frame.path.is_file()]:
        raise DataError("missing", absent[0], f"{len(absent)} of the sequence's files, from this one", "")
    return frames
