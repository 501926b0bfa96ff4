"""Compare the benchmarks on disk with the run, to find what is left to do."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from builders.benchmarks.discovery import READERS
from builders.benchmarks.reader import Entry
from builders.benchmarks.sequence import Key, Sequence
from builders.common.errors import DataError, Problem, Refusal, collecting, warning
from builders.release.flags import Thresholds, text_flags
from builders.store import corrections
from builders.store.check import verified
from builders.store.plan import Plan, locate, make_plan, same_official
from builders.store.recipe import Recipe
from builders.store.record import Record, Text
from builders.store.run import Run
from generate.executor.jobs import Job, Task


class Shard(NamedTuple):
    """Part `number` of `total`, from 0."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        with suppress(ValueError, TypeError):
            shard = cls(*map(int, text.split("/")))
            if 0 <= shard.number < shard.total <= 100_000:
                return shard
        raise Refusal(f"--shard {text!r} is not I/N with I from 0 to N-1, such as 0/4.")

    def keys(self, entries: list[Entry]) -> set[Key]:
        """Longest first, each to the lightest shard. It depends on the annotations alone, so all shards agree."""
        lengths = dict.fromkeys((entry.key for entry in entries), 1)
        for entry in entries:
            with suppress(DataError, OSError):
                lengths[entry.key] = len(entry.read())
        loads, own = [(0, number) for number in range(self.total)], set()
        for key in sorted(lengths, key=lambda key: -lengths[key]):
            load, number = loads[0]
            heapq.heapreplace(loads, (load + lengths[key], number))
            if number == self.number:
                own.add(key)
        return own


@dataclass
class Survey:
    """What is left to do.

    Attributes:
        describe: Jobs with keyframes to describe.
        rewrite: Records to store as they are, with no model work.
        owed: The boxes' digest of each unfinished sequence, whichever shard it falls to.
        unchecked: Sequences with stored text that the checks have not seen.
    """

    describe: list[Job] = field(default_factory=list)
    rewrite: list[Record] = field(default_factory=list)
    owed: dict[Key, str] = field(default_factory=dict)
    unchecked: list[Entry] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def survey(entries: list[Entry], own: set[Key], run: Run, recipes: dict[str, Recipe]) -> Survey:
    """Frames are looked at only for sequences that need work, so a finished run resumes quickly."""
    found = Survey()
    plans: list[Plan] = []
    kept: dict[Key, tuple[Text, ...]] = {}
    for entry in entries:
        key, recipe, record = entry.key, recipes[entry.key.benchmark], run.get(entry.key)
        if record and record.header.recipe not in (None, recipe.digest):
            raise Refusal(run.mixed_recipes(key))
        if record and record.has_imported_text:
            remedy = "It is left as it is. To generate text for it, use another --run."
            found.problems.append(warning("imported text", key, "the run has imported text for it", remedy))
            continue
        found.owed[key] = ""
        with collecting(found.problems if key in own else []):
            sequence = entry.read()
            if record and record.header.digest != sequence.digest and key.benchmark not in READERS:
                _require_same_footage(record, sequence)
            found.owed[key] = sequence.digest
            if record and (record.header.digest != sequence.digest or not record.header.recipe):
                record = None
            if record and key in own and any(map(_unchecked, record.texts)):
                found.unchecked.append(entry)
            if record and not record.header.failed:
                del found.owed[key]
                if same_official(record, sequence) and record.header.first is not None:
                    continue
            if key in own:
                plan = make_plan(locate(sequence), recipe.every)
                kept[key] = record.described if record else ()
                done = {text.frame for text in kept[key]}
                left = tuple(keyframe for keyframe in plan.keyframes if keyframe.index not in done)
                plans.append(replace(plan, header=replace(plan.header, recipe=recipe.digest), keyframes=left))
    for plan in verified(plans):
        found.problems += plan.problems
        record = Record(plan.header, (*plan.official, *kept[plan.header.key]))
        if plan.keyframes:
            found.describe.append(Job(record, plan.keyframes))
        else:
            found.rewrite.append(record)
    return found


def _require_same_footage(record: Record, sequence: Sequence) -> None:
    """Another video that happens to have the same name must not pass for new boxes, and replace its text."""
    for text in record.described[:1]:
        described = Path(record.header.root, text.frame_file or "")
        if described.is_file() and sequence.footage.resolve() not in (described.resolve(), described.parent.resolve()):
            message = f"the run's {sequence.key} is {described}"
            raise DataError("name taken", sequence.footage, message, "Rename it, or use another --benchmark.")


def revisits(task: Task, entries: list[Entry], run: Run, problems: list[Problem]) -> Iterator[Job]:
    """Jobs for stored texts: those to "check" for the first time, or flagged, unreviewed ones to "retry" once."""
    wanted = _unchecked if task == "check" else _worth_a_retry
    reviewed = {place[:2] for place in corrections.stored(run)} if task == "retry" else set()
    for entry in entries:
        record = run.get(entry.key)
        texts = filter(wanted, record.texts) if record else ()
        frames = sorted({text.frame for text in texts if (entry.key, text.frame) not in reviewed})
        if record is None or not frames:
            continue
        if task == "retry" and record.has_imported_text:
            continue
        with collecting(problems):
            located = locate(entry.read())
            if located.sequence.digest != record.header.digest:
                raise DataError("changed boxes", entry.key, "its text was made for other boxes", "Make it again.")
            header = replace(record.header, root=located.root)
            yield Job(replace(record, header=header), tuple(map(located.keyframe, frames)))


def _unchecked(text: Text) -> bool:
    return text.kind != "official" and text.fit is None


def _worth_a_retry(text: Text) -> bool:
    return text.kind != "official" and text.retry is None and bool(text_flags(text, Thresholds()))
