"""From a run to the dataset's tables: one flat schema for every granularity."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa

from builders.benchmarks.granularities import in_order
from builders.benchmarks.sequence import Key
from builders.common.errors import Problem, warning
from builders.media.geometry import Box
from builders.release.cleanup import clean
from builders.release.flags import Thresholds, flags
from builders.release.verdicts import Verdicts
from builders.store.history import History
from builders.store.recipe import Recipe
from builders.store.record import Header, Record, Text
from builders.store.run import Run

_COLUMNS = (
    ("text", pa.string(), "One line, never empty."),
    ("sequence", pa.string(), "The sequence's name."),
    ("frame", pa.int32(), "Where the text takes effect, counted from 0 within the annotated range."),
    ("end_frame", pa.int32(), "The last frame for which it is in force, inclusive."),
    ("frame_file", pa.string(), "That frame's file, relative to the benchmark's root; null without frames."),
    ("box", pa.list_(pa.float64()), "x, y, w, h at that frame, as the benchmark's own file has it."),
    ("words", pa.int32(), "Its word count."),
    ("level", pa.string(), "MGIT's official action, activity or story; otherwise empty."),
    ("source", pa.string(), "official, imported, corrected, or the describing model's id."),
    ("tracked", pa.bool_(), "Whether a model followed the target to that box, which was not given."),
    ("flags", pa.string(), "Reasons for doubt, parted by spaces; empty when there are none."),
)
SCHEMA = pa.schema((name, kind) for name, kind, _ in _COLUMNS)
MEANINGS = {name: meaning for name, _, meaning in _COLUMNS}


class Row(NamedTuple):
    text: str
    sequence: str
    frame: int
    end_frame: int
    frame_file: str | None
    box: Box | None
    words: int
    level: str
    source: str
    tracked: bool
    flags: str


class Part(NamedTuple):
    """One split of one config."""

    benchmark: str
    granularity: str
    split: str

    @property
    def config(self) -> str:
        return f"{self.benchmark}_{self.granularity}"


@dataclass
class Release:
    """All that a dataset folder is made from. No table is empty.

    Attributes:
        unfinished: Sequences that generation still owes.
        card: What its owner has set.
        headers: Each has only the frames of its first and last text.
        unchecked: How many generated or imported texts the image-text check has not seen.
        retried: How many texts come from a second, closer look.
        dropped: How many texts have no row, because they were rejected or empty.
    """

    thresholds: Thresholds
    unfinished: list[Key]
    card: dict[str, str]
    tables: dict[Part, pa.Table] = field(default_factory=dict)
    headers: list[Header] = field(default_factory=list)
    recipes: dict[str, Recipe] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    unchecked: int = 0
    retried: int = 0
    dropped: int = 0


def published(run: Run, history: History) -> Iterator[Record]:
    """The run's records, but for sequences that were removed, or whose footage has left and that were not kept."""
    memberships = history.memberships
    for record in run.records():
        membership, left = memberships.get(record.header.key), record.header.left
        if membership != "removed" and (not left or (left, membership) == ("gone", "kept")):
            yield record


def read_release(run: Run) -> Release:
    history = run.history()
    verdicts = Verdicts(run, history)
    release = Release(Thresholds.of(history), run.unfinished(), history.card_values)
    for (benchmark, split), records in groupby(published(run, history), key=lambda record: record.header.key[:2]):
        recipe = run.recipe(benchmark)
        rows = defaultdict(list)
        for record in records:
            run.require_made_with(recipe, record)
            if recipe and any(text.recipe for text in record.described):
                release.recipes[benchmark] = recipe
            ends = {text.frame for text in record.described[:1] + record.described[-1:]}
            samples = {index: record.header.frames[index] for index in sorted(ends & record.header.frames.keys())}
            release.headers.append(replace(record.header, frames=samples))
            for granularity, row in _rows(record, verdicts, release):
                rows[granularity].append(row)
        for granularity in in_order(rows):
            columns = list(zip(*rows[granularity], strict=True))
            release.tables[Part(benchmark, granularity, split)] = pa.table(columns, schema=SCHEMA)
    release.problems += [*verdicts.problems, *verdicts.stale()]
    return release


def _rows(record: Record, verdicts: Verdicts, release: Release) -> Iterator[tuple[str, Row]]:
    """The record's rows by granularity."""
    header, last = record.header, record.header.length - 1

    def row(text: Text) -> Row | None:
        line, source = clean(text), text.source
        raised = flags(text, line, release.thresholds)
        if verdict := verdicts.holding(header.key, text):
            raised = []
            if verdict.verdict != "accept":
                line, source = verdict.effect[1], "corrected"
        if not line:
            release.dropped += 1
            return None
        end = last if text.end_frame is None else text.end_frame
        place = (header.key.name, text.frame, end, text.frame_file, text.box)
        return Row(line, *place, len(line.split()), text.level or "", source, bool(text.tracked), " ".join(raised))

    yield from (("official", each) for each in map(row, record.official) if each)
    for style in dict.fromkeys(text.kind for text in record.described):
        texts = [text for text in record.texts if text.kind == style]
        release.unchecked += sum(text.fit is None for text in texts)
        release.retried += sum(text.retry == "closer" for text in texts)
        rows = list(filter(None, map(row, texts)))
        if rows and rows[0].frame == header.first:  # a later text must never stand in for the first
            yield f"initial_{style}", rows[0]
        elif texts[0].frame == header.first:
            remedy = "The sequence has no initial text in that style, and no dense text at its start. Edit it instead."
            release.problems.append(
                warning("no first text", header.key, f"its first {style} text is rejected or empty", remedy)
            )
        ends = [each.frame - 1 for each in rows[1:]] + [last]
        for each, end in zip(() if header.withheld else rows, ends, strict=False):
            yield f"dense_{style}", each._replace(end_frame=end)
