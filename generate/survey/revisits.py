"""Jobs for texts that are stored already: to check them, or to try flagged ones once more."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from builders.benchmarks.reader import Entry
from builders.common.errors import DataError, Problem, collecting
from builders.release.flags import Thresholds, text_flags
from builders.release.verdicts import Verdicts
from builders.store.plan import locate
from builders.store.record import Record
from builders.store.run import Run
from generate.executor.jobs import Job
from generate.survey.inspection import fits, plan_work

Wanted = dict[int, list[str]]  # styles by frame


def checks(entries: list[Entry], run: Run, problems: list[Problem]) -> Iterator[Job]:
    """A job with no keyframes still scores the sequence's drift."""

    def unchecked(record: Record) -> Wanted | None:
        wanted: Wanted = {}
        for text in record.described:
            if text.fit is None or text.kind_gap is None:
                wanted.setdefault(text.frame, []).append(text.kind)
        return wanted if wanted or record.needs_checks else None

    return _jobs(entries, run, unchecked, problems)


def retries(entries: list[Entry], run: Run, problems: list[Problem]) -> Iterator[Job]:
    """For keyframes with a flagged text that nobody has reviewed. Composed text has had its several looks.

    A sequence that is owed a second look and needs none is noted as done.
    """
    history = run.history()
    verdicts, thresholds = Verdicts(run, history), Thresholds.of(history)

    def flagged(record: Record) -> Wanted | None:
        wanted = {}
        for frame, texts in record.by_frame.items():
            prompted = [text for text in texts.values() if text.view != "composed"]
            if any(text.retry is None and text_flags(text, thresholds) for text in prompted) and not any(
                verdicts.holding(record.header.key, text) for text in prompted
            ):
                wanted[frame] = [text.kind for text in prompted]
        if wanted and not record.has_imported_text:
            return wanted
        if record.header.second_look:
            run.put(record.with_header(second_look=False))
        return None

    return (replace(job, thresholds=thresholds) for job in _jobs(entries, run, flagged, problems))


def _jobs(
    entries: list[Entry], run: Run, wanted_of: Callable[[Record], Wanted | None], problems: list[Problem]
) -> Iterator[Job]:
    removed = {key for key, membership in run.history().memberships.items() if membership == "removed"}
    for entry in entries:
        record = None if entry.key in removed else run.get(entry.key)
        if record is None or (wanted := wanted_of(record)) is None:
            continue
        with collecting(problems):
            located, recipe, stored = locate(entry.read()), run.recipe(entry.key.benchmark), record.by_frame
            visible = {frame: each for frame, each in wanted.items() if located.shows_target(frame)}
            _, work, views = plan_work(located, record.header, visible, recipe, record, problems)
            if visible != wanted or not all(fits(stored[w.keyframe.index][s], w) for w in work for s in w.styles):
                remedy = "Run `generate` without --checks-only, or import the text again."
                raise DataError("changed sequence", entry.key, "its text was made for other boxes or frames", remedy)
            record = record.with_header(root=located.root, category=located.sequence.category)
            yield Job(record, tuple(each for each in work if all(each.inputs.values())), best_views=views)
