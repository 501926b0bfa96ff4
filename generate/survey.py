"""Compare the benchmarks on disk with the run, to find what is left to do."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from builders.benchmarks.discovery import READERS
from builders.benchmarks.reader import Entry
from builders.benchmarks.sequence import Key, Sequence
from builders.common.errors import DataError, Problem, collecting, warning
from builders.release.flags import Thresholds, text_flags
from builders.store import corrections
from builders.store.check import verified
from builders.store.format_1 import recipe as format_1_recipe
from builders.store.plan import Located, Plan, locate, make_plan, same_official
from builders.store.recipe import Recipe
from builders.store.record import Record, Text
from builders.store.run import Run
from generate.executor.jobs import Job, Task, Work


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
    kept: dict[Key, Record] = {}
    located: dict[Key, Located] = {}
    for entry in entries:
        key, recipe, record = entry.key, recipes[entry.key.benchmark], run.get(entry.key)
        if record:
            run.require_made_with(recipe, record)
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
            if (
                record
                and not record.header.failed
                and all(each.keys() >= recipe.styles.keys() for each in record.by_frame.values())
            ):
                del found.owed[key]
                if same_official(record, sequence) and record.header.first is not None:
                    continue
            if key in own:
                located[key] = locate(sequence)
                plan = make_plan(located[key], recipe.every)
                kept[key] = Record(plan.header, record.described if record else ())
                done = {frame for frame, texts in kept[key].by_frame.items() if texts.keys() >= recipe.styles.keys()}
                left = tuple(keyframe for keyframe in plan.keyframes if keyframe.index not in done)
                header = replace(plan.header, recipe=format_1_recipe.digest(recipe) or "set")
                plans.append(replace(plan, header=header, keyframes=left))
    for plan in verified(plans):
        key = plan.header.key
        found.problems += plan.problems
        record, recipe = Record(plan.header, (*plan.official, *kept[key].texts)), recipes[key.benchmark]
        stored = record.by_frame
        if plan.keyframes:
            missing = (
                (each.index, [s for s in recipe.styles if s not in stored.get(each.index, {})])
                for each in plan.keyframes
            )
            found.describe.append(
                Job(record, tuple(_work(located[key], frame, styles, recipe) for frame, styles in missing))
            )
        else:
            found.rewrite.append(record)
    return found


def _work(located: Located, frame: int, styles: list[str], recipe: Recipe | None) -> Work:
    offsets = {offset for style in styles for offset in recipe.styles[style].frames} if recipe else ()
    return Work(located.keyframe(frame), tuple(styles), located.neighbours(frame, sorted(offsets)))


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
            recipe, stored = run.recipe(entry.key.benchmark) if task == "retry" else None, record.by_frame
            yield Job(replace(record, header=header), tuple(_work(located, n, list(stored[n]), recipe) for n in frames))


def _unchecked(text: Text) -> bool:
    return text.kind != "official" and text.fit is None


def _worth_a_retry(text: Text) -> bool:
    return text.kind != "official" and text.retry is None and bool(text_flags(text, Thresholds()))
