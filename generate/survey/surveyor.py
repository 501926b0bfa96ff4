"""The steps of a survey: a quick look at every sequence, a close one at those that changed, and then reuse."""

from collections.abc import Iterator
from dataclasses import replace

from more_itertools import partition

from builders.benchmarks.discovery import Selection
from builders.benchmarks.reader import Entry
from builders.benchmarks.sequence import Key, Sequence
from builders.common.cli import say
from builders.common.errors import Problem, collecting, warning
from builders.common.streams import mapped_ahead
from builders.media.frames import is_video
from builders.store.pending import Pending
from builders.store.recipe import Recipe
from builders.store.record import Record
from builders.store.run import Run
from generate.survey.findings import Findings
from generate.survey.inspection import inspect, is_current
from generate.survey.places import Place, footage_path, vanished
from generate.survey.reuse import Revision, Spares
from generate.survey.whereabouts import Whereabouts

MANY = 100  # sequences, whose keyframes take some seconds to read


class Surveyor:
    def __init__(self, run: Run, selection: Selection, recipes: dict[str, Recipe]) -> None:
        self.run, self.selection, self.recipes, self.found = run, selection, recipes, Findings()
        self.whereabouts = Whereabouts(run, selection, self.found)
        self.stored = {_folded(key): key for key in run.sequences()}
        self.with_retired: list[Key] = []
        self.displaced_imports: dict[str, list[Record]] = {}  # by the digest of their boxes

    def survey(self, entries: list[Entry], own: set[Key]) -> Findings:
        """`own` are the sequences of this shard."""
        present = {entry.key: entry for entry in entries}
        changed = [entry for entry in entries if self._looks_changed(entry, entry.key in own)]
        others, ours = map(list, partition(lambda entry: entry.key in own, changed))
        for entry, finished in zip(others, mapped_ahead(self._is_finished_anyway, others), strict=True):
            if finished:
                del self.found.pending[entry.key]

        unseen = [key for key in self.run.sequences() if key not in present] + [entry.key for entry in others]
        revisions = self._revise_all(ours, unseen)
        if any(revision.missing for revision in revisions):
            self._reuse(revisions, unseen)
        if self.selection.own_footage:
            revisions = self.whereabouts.entitled(revisions)
        self.whereabouts.note_departures(set(present), revisions)
        for revision in revisions:
            self._conclude(present[revision.key], revision)
        return self.found

    def _looks_changed(self, entry: Entry, own: bool) -> bool:
        """No frame is read for this, so a finished run resumes quickly."""
        key, stored = entry.key, self.run.summary(entry.key)
        footage, elsewhere = "", False
        if entry.footage:
            footage = entry.footage.relative_to(entry.root).as_posix()
            self.whereabouts.seen[place := Place.of(entry)] = key
            elsewhere = stored is not None and Place.of(stored.header) != place
        if self.whereabouts.memberships.get(key) == "removed" and not elsewhere:
            return False
        if stored and stored.has_retired:
            self.with_retired.append(key)
        self.found.pending[key] = Pending(
            key.name, str(entry.root), footage, stored.header.look if stored else None, target=entry.target
        )
        with collecting(self.found.problems if own else []):
            sequence = entry.read()
            if not stored or not is_current(stored.header, sequence, self.recipes[key.benchmark]):
                return True
            self.found.settle(key)
            if own and stored.needs_checks:
                self.found.unchecked.append(entry)
            if own and stored.header.second_look:
                self.found.unmended.append(entry)
        return False

    def _is_finished_anyway(self, entry: Entry) -> bool:
        """For another shard's sequence, which may have been described from another copy of the same files."""
        record = self.run.get(entry.key)
        if record is None or not record.header.complete or record.header.left:
            return False
        with collecting([]):
            if (sequence := entry.read()).digest != record.header.digest:
                return False
            revision = self._revision(sequence, record)
            return not revision.missing and not revision.unused
        return True  # its frames are not on this machine

    def _revise_all(self, entries: list[Entry], unseen: list[Key]) -> list[Revision]:
        if entries and self.selection.own_footage:
            self._note_displaced_imports(unseen)
        if len(entries) >= MANY or any(entry.footage and is_video(entry.footage) for entry in entries):
            say(f"Reading the keyframes of {len(entries):,} new or changed sequences")
        revisions = []
        for revision, problems in mapped_ahead(self._revise, entries):
            self.found.problems += problems
            revisions += [revision] if revision else []
        return revisions

    def _revise(self, entry: Entry) -> tuple[Revision | None, list[Problem]]:
        """Runs in a thread. The annotations are read again, because all of them together would fill the memory."""
        key, record, problems, sequence = entry.key, self.run.get(entry.key), list[Problem](), None
        if record:
            self.run.require_made_with(self.recipes[key.benchmark], record)
        with collecting(problems):
            sequence = entry.read()
            renamed = self.selection.own_footage and (record is None or record.header.left == "moved")
            return self._under_new_name(sequence) if renamed else self._revision(sequence, record), []
        only_lacks_frames = problems[0].kind == "no frames" or not self.selection.own_footage
        same_boxes = sequence and record and record.header.digest == sequence.digest
        if only_lacks_frames and same_boxes and record and (record.header.complete or record.has_imported_text):
            self.found.settle(key)
            return None, [_harmless(problems[0])]
        return None, problems

    def _revision(self, sequence: Sequence, record: Record | None) -> Revision:
        recipe = self.recipes[sequence.key.benchmark]
        return Revision(inspect(sequence, record, recipe), record, recipe)

    def _under_new_name(self, sequence: Sequence) -> Revision:
        """It succeeds a sequence whose imported text all fits it, or else one whose name differs only in case."""
        for record in self.displaced_imports.get(sequence.digest, ()):
            if not (revision := self._revision(sequence, record)).unused:
                return revision
        return self._revision(
            sequence, self.run.get(sequence.key) or self.run.get(self.stored.get(_folded(sequence.key), sequence.key))
        )

    def _note_displaced_imports(self, unseen: list[Key]) -> None:
        for record in filter(None, (self.run.get(key) for key in unseen if key.benchmark == self.selection.benchmark)):
            header, verifiable = record.header, all(text.inputs for text in record.described)
            if record.has_imported_text and verifiable and vanished(footage_path(header.root, header.footage)):
                self.displaced_imports.setdefault(header.digest, []).append(record)

    def _reuse(self, revisions: list[Revision], unseen: list[Key]) -> None:
        spares = Spares()
        records = list(filter(None, map(self.run.get, unseen)))
        for record in (*filter(None, map(self.run.get, self.with_retired)), *records):
            spares.add(record.header.key, record.retired)
        for record in records:
            spares.add(record.header.key, record.described)
        for revision in revisions:
            spares.add(revision.key, revision.unused)
        for revision in revisions:
            revision.borrow(spares)

    def _conclude(self, entry: Entry, revision: Revision) -> None:
        job, unreadable = revision.job(), revision.inspection.unreadable
        self.found.problems += revision.inspection.problems
        self.found.problems += unreadable if job.record.header.failed else map(_harmless, unreadable)
        if revision.imported:
            self.found.problems += _about_imported_text(revision)
        self.found.single_boxes += job.record.header.withheld and job.record.header.length > 1
        if job.work:
            self.found.describe.append(job)
        if revision.old or revision.found or not job.work:
            self.found.rewrite.append(job.record)
        if job.record.needs_checks:
            self.found.unchecked.append(entry)
        if job.record.header.second_look:
            self.found.unmended.append(entry)


def _folded(key: Key) -> Key:
    return key._replace(name=key.name.casefold())


def _harmless(problem: Problem) -> Problem:
    return replace(problem, severity="warning", remedy="The text that was made from it is kept.")


def _about_imported_text(revision: Revision) -> Iterator[Problem]:
    remedy = "It is left as it is. To generate text for it, use another --run."
    yield warning("imported text", revision.key, "the run has imported text for it", remedy)
    if frames := sorted({text.frame for text in revision.found.values() if text.first_box}):
        message = f"the box has changed at {len(frames)} frames, from frame {frames[0]}"
        yield warning("imported text for other boxes", revision.key, message, "Those rows are flagged. Review them.")
    if frames := sorted({text.frame for text in revision.unused}):
        message = f"the picture has changed or the target has gone at {len(frames)} frames, from frame {frames[0]}"
        remedy = "That text is left out. Restore them, or import it again if it still holds."
        yield Problem("error", "imported text is stale", str(revision.key), message, remedy)
