"""Find the frames that a dataset's rows are about, in a user's own copy, and check that they are the right ones."""

from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from builders.benchmarks.discovery import READERS, Selection, discover
from builders.benchmarks.footage import pair
from builders.benchmarks.reader import Entry
from builders.benchmarks.sequence import Key, Sequence
from builders.common.errors import DataError, Problem, Refusal, collecting
from builders.common.streams import mapped_ahead
from builders.media.frames import Frame
from builders.release.dataset import Dataset
from builders.release.tables import Part
from builders.store import fingerprints
from builders.store.plan import Keyframe

Rows = list[dict[str, Any]]
_WRONG = "wrong frames"


def find_frames(dataset: Dataset, part: Part, table: pa.Table, root: Path) -> list[Frame]:
    """One for each row. They are found through the readers, not by `frame_file`, because copies differ in layout."""
    rows = table.select(["sequence", "frame", "box"]).to_pylist()
    sequences = [(name, list(own)) for name, own in groupby(rows, key=lambda row: row["sequence"])]
    entries, signatures = _entries(part, root, {name for name, _ in sequences}), dataset.signatures(part)

    def join(sequence: tuple[str, Rows]) -> tuple[list[Frame], list[Problem]]:
        (name, own), problems = sequence, list[Problem]()
        with collecting(problems):
            if name not in entries:
                raise DataError("missing", Key(part.benchmark, part.split, name), "no such sequence", "")
            return _frames(entries[name].read(), own, signatures.get(name, {})), []
        return [], problems

    joined = list(mapped_ahead(join, sequences))
    if problems := [problem for _, own in joined for problem in own]:
        listed = "\n  ".join(f"{problem.path}: {problem.message}" for problem in problems[:20])
        if all(problem.kind == _WRONG for problem in problems):
            raise Refusal(
                f"{root} does not have the frames that the text is about, for {len(problems)} sequences:\n  {listed}"
            )
        raise FileNotFoundError(f"Frames of {len(problems)} sequences are missing under {root}:\n  {listed}")
    return [frame for frames, _ in joined for frame in frames]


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


def _frames(sequence: Sequence, rows: Rows, signatures: dict[int, str]) -> list[Frame]:
    footage = pair(sequence)
    inside = {index: each for index, each in signatures.items() if index < footage.length}
    samples = [Keyframe(index, None, str(footage[index].path.absolute())) for index in inside]
    ids = fingerprints.read_frames("", samples, [])
    for index, seen in ids.items():
        if not fingerprints.alike(seen.signature, inside[index]):
            raise DataError(_WRONG, footage[index].path, f"frame {index} of {sequence.key} shows something else", "")
    identical = signatures and {index: each.signature for index, each in ids.items()} == signatures
    boxed = [row for row in rows if row["box"] and row["frame"] < len(sequence)]
    agreeing = sum(np.allclose(row["box"], sequence.boxes[row["frame"]], atol=1) for row in boxed)
    if not identical and 2 * agreeing < len(boxed):
        raise DataError(
            _WRONG, footage.path, f"{sequence.key} has other boxes here, so it may start at another frame", ""
        )
    if max(row["frame"] for row in rows) >= footage.length:
        raise DataError("missing", footage.path, f"only {footage.length} frames", "")
    frames = [footage[row["frame"]] for row in rows]
    if absent := [frame.path for frame in frames if not frame.path.is_file()]:
        raise DataError("missing", absent[0], f"{len(absent)} of the sequence's files, from this one", "")
    return frames
