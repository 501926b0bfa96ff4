"""Compare the benchmarks on disk with the run, to find what is left to do. Nothing is written here."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from more_itertools import partition

from builders.benchmarks.discovery import READERS, Selection
from builders.benchmarks.reader import Entry
from builders.benchmarks.sequence import Key, Sequence
from builders.common.cli import say
from builders.common.errors import Problem, collecting, warning
from builders.common.streams import mapped_ahead
from builders.media.frames import is_video
from builders.store.history import Membership
from builders.store.pending import Pending
from builders.store.recipe import Recipe
from builders.store.record import Header, Record
from builders.store.run import Run
from generate.executor.jobs import Job
from generate.inspection import inspect, is_current
from generate.reuse import Revision, Spares
from generate.whereabouts import Whereabouts, footage_path, place_of, vanished

MANY = 100  # sequences, whose keyframes take some seconds to read


@dataclass
class Survey:
    """What is left to do.

    Attributes:
        describe: Jobs with keyframes to describe.
        rewrite: Records to store at once, so that no stale text outlives an interruption.
        pending: The unfinished sequences, whichever shard they fall to.
        settled: Sequences that nothing is owed for.
        unchecked: Sequences with stored text that the checks have not seen.
        memberships: Choices that go with footage to its new name, or end with it.
    """

    describe: list[Job] = field(default_factory=list)
    rewrite: list[Record] = field(default_factory=list)
    pending: dict[Key, Pending] = field(default_factory=dict)
    settled: list[Key] = field(default_factory=list)
    unchecked: list[Entry] = field(default_factory=list)
    memberships: dict[Key, Membership] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


class Surveyor:
    """Frames are read only where a quick look shows a change, so a finished run resumes quickly."""

    def __init__(self, run: Run, selection: Selection, recipes: dict[str, Recipe]) -> None:
        self.run, self.selection, self.recipes = run, selection, recipes
        self.memberships = run.history().memberships
        self.found, self.spares, self.whereabouts = Survey(), Spares(), Whereabouts(selection)
        self.displaced_imports: dict[str, list[Record]] = {}  # by the digest of their boxes
        self.with_retired: list[Key] = []
        self.namesakes = {_folded(key): key for key in run.sequences()}

    def survey(self, entries: list[Entry], own: set[Key]) -> Survey:
        """`own` are the sequences of this shard."""
        changed = [entry for entry in entries if self._has_changed(entry, entry.key in own)]
        others, changed = map(list, partition(lambda entry: entry.key in own, changed))
        for entry, finished in zip(others, mapped_ahead(self._only_looks_changed, others), strict=True):
            if finished:
                del self.found.pending[entry.key]
        looked_at = {entry.key for entry in entries} - {entry.key for entry in others}
        unseen = [key for key in self.run.sequences() if key not in looked_at]
        if changed and self.selection.own_footage:
            self._note_displaced_imports(unseen)
        revisions: list[Revision] = []
        if len(changed) >= MANY or any(entry.footage and is_video(entry.footage) for entry in changed):
            say(f"Reading the keyframes of {len(changed):,} new or changed sequences")
        for revision, problems in mapped_ahead(self._revise, changed):
            self.found.problems += problems
            revisions += [revision] if revision else []
        headers = self._borrow(revisions, unseen) if any(revision.missing for revision in revisions) else {}
        if self.selection.own_footage:
            headers |= {each.old.header.key: each.old.header for each in revisions if each.old}
            self.whereabouts.note_moved_roots(revisions, headers)
            revisions = list(filter(self._may_have_its_name, revisions))
        self._find_departures({entry.key for entry in entries}, revisions)
        by_key = {entry.key: entry for entry in changed}
        for revision in revisions:
            self._conclude(by_key[revision.key], revision)
        return self.found

    def _has_changed(self, entry: Entry, own: bool) -> bool:
        key, recipe, stored = entry.key, self.recipes[entry.key.benchmark], self.run.summary(entry.key)
        footage, elsewhere = "", False
        if entry.footage:
            footage = entry.footage.relative_to(entry.root).as_posix()
            self.whereabouts.seen[place := place_of(entry)] = key
            elsewhere = stored is not None and footage_path(stored.header.root, stored.header.footage) != place
        if self.memberships.get(key) == "removed" and not elsewhere:
            return False
        self.with_retired += [key] * bool(stored and stored.has_retired)
        self.found.pending[key] = Pending(key.name, str(entry.root), footage, stored.header.look if stored else None)
        with collecting(self.found.problems if own else []):
            sequence = entry.read()
            if not stored or not is_current(stored.header, sequence, recipe):
                return True
            self._settle(key)
            self.found.unchecked += [entry] * (own and stored.needs_checks)
        return False

    def _only_looks_changed(self, entry: Entry) -> bool:
        """For another shard's sequence, which may have been described from another copy of the same files."""
        record, recipe = self.run.get(entry.key), self.recipes[entry.key.benchmark]
        if record is None or not record.header.complete or record.header.left:
            return False
        with collecting([]):
            if (sequence := entry.read()).digest != record.header.digest:
                return False
            revision = Revision(inspect(sequence, record, recipe), record, recipe)
            return not revision.missing and not revision.unused
        return True  # its frames are not on this machine

    def _revise(self, entry: Entry) -> tuple[Revision | None, list[Problem]]:
        """Runs in a thread. The annotations are read again, because all of them together would fill the memory."""
        key, problems, sequence = entry.key, list[Problem](), None
        recipe, record = self.recipes[key.benchmark], self.run.get(key)
        if record:
            self.run.require_made_with(recipe, record)
        with collecting(problems):
            sequence = entry.read()
            if record is None and self.selection.own_footage:
                if revision := self._with_imported_text(sequence):
                    return revision, []
                record = self.run.get(self.namesakes.get(_folded(key), key))
            return Revision(inspect(sequence, record, recipe), record, recipe), []
        finished = (
            sequence
            and record
            and record.header.key == key
            and record.header.complete
            and record.header.digest == sequence.digest
        )
        if finished and (key.benchmark in READERS or problems[0].kind == "no frames"):
            self._settle(key)
            return None, [_harmless(problems[0])]
        return None, problems

    def _with_imported_text(self, sequence: Sequence) -> Revision | None:
        """If it is footage under a new name whose imported text all fits."""
        recipe = self.recipes[sequence.key.benchmark]
        for record in self.displaced_imports.get(sequence.digest, ()):
            revision = Revision(inspect(sequence, record, recipe), record, recipe)
            if not revision.unused:
                return revision
        return None

    def _note_displaced_imports(self, unseen: list[Key]) -> None:
        for record in filter(None, (self.run.get(key) for key in unseen if key.benchmark == self.selection.benchmark)):
            header, verifiable = record.header, all(text.inputs for text in record.described)
            if record.has_imported_text and verifiable and vanished(footage_path(header.root, header.footage)):
                self.displaced_imports.setdefault(header.digest, []).append(record)

    def _borrow(self, revisions: list[Revision], unseen: list[Key]) -> dict[Key, Header]:
        """Returns the headers of the unseen sequences."""
        headers = {}
        for record in filter(None, map(self.run.get, self.with_retired)):
            self.spares.add(record.header.key, record.retired)
        for record in filter(None, map(self.run.get, unseen)):
            self.spares.add(record.header.key, (*record.retired, *record.described))
            headers[record.header.key] = record.header
        for revision in revisions:
            self.spares.add(revision.key, revision.unused)
        for revision in revisions:
            revision.borrow(self.spares)
        return headers

    def _may_have_its_name(self, revision: Revision) -> bool:
        """A sequence that was removed stays so wherever it moves, and gives up its name to other footage."""
        if revision.old and self.memberships.get(revision.old.header.key) == "removed":
            if revision.is_mostly_the_same and revision.old.header.key == revision.key:
                self._settle(revision.key)
                return False
            self.found.memberships[revision.key] = "auto"
            return True
        with collecting(self.found.problems):
            self.whereabouts.require_same_sequence(revision)
            return True
        self._settle(revision.key)  # the sequence of that name owes nothing for it
        return False

    def _conclude(self, entry: Entry, revision: Revision) -> None:
        job, inspection, found = revision.job(), revision.inspection, self.found
        header = job.record.header
        found.problems += [*inspection.problems, *(e if header.failed else _harmless(e) for e in inspection.unreadable)]
        if revision.imported:
            found.problems += _about_imported_text(revision)
        if job.work:
            found.describe.append(job)
        if revision.old or revision.found or not job.work:
            found.rewrite.append(job.record)
        if job.record.needs_checks:
            found.unchecked.append(entry)

    def _find_departures(self, present: set[Key], revisions: list[Revision]) -> None:
        """A known benchmark's sequence leaves only if it has turned up in another split of the same copy."""
        heirs = {donor: revision.key for revision in revisions for donor in revision.donors}
        known: dict[Key, Header | Pending] = {}
        if self.selection.own_footage:
            known |= self.run.pending(self.selection.benchmark)
            keys = self.run.sequences(self.selection.benchmark)
        else:
            headers = (revision.inspection.header for revision in revisions if revision.donors)
            self.whereabouts.seen |= {footage_path(each.root, each.footage): each.key for each in headers}
            keys = [key for key, heir in heirs.items() if key._replace(split=heir.split) == heir]
        records = {key: self.run.get(key) for key in keys if key not in present}
        known |= {key: record.header for key, record in records.items() if record and record.header.left != "moved"}
        known = {key: each for key, each in known.items() if key not in present}
        for key, how in self.whereabouts.departures(known, set(heirs)):
            self.found.settled.append(key)
            membership, record = self.memberships.get(key, "auto"), records.get(key)
            if key in heirs and membership != "auto":
                self.found.memberships |= {heirs[key]: membership, key: "auto"}
            if record and record.header.left != how:
                self.found.rewrite.append(record.with_header(left=how))
                if membership == "auto":
                    self.found.problems.append(_about_departure(record.header, how, heirs.get(key)))

    def _settle(self, key: Key) -> None:
        self.found.pending.pop(key, None)
        self.found.settled.append(key)


def _folded(key: Key) -> Key:
    return key._replace(name=key.name.casefold())


def _harmless(problem: Problem) -> Problem:
    return replace(problem, severity="warning", remedy="The text that was made from it is kept.")


def _about_imported_text(revision: Revision) -> Iterator[Problem]:
    remedy = "It is left as it is. To generate text for it, use another --run."
    yield warning("imported text", revision.key, "the run has imported text for it", remedy)
    if moved := sorted({text.frame for text in revision.found.values() if text.first_box}):
        message = f"the box has changed at {len(moved)} frames, from frame {moved[0]}"
        yield warning(
            "imported text for other boxes", revision.key, message, "Its rows are flagged until you review them."
        )
    if frames := sorted({text.frame for text in revision.unused}):
        message = f"the picture has changed or the target has gone at {len(frames)} frames, from frame {frames[0]}"
        remedy = "That text is left out. Restore them, or import it again if it still holds."
        yield Problem("error", "imported text is stale", str(revision.key), message, remedy)


def _about_departure(header: Header, how: str, heir: Key | None) -> Problem:
    if how == "moved":
        return warning("footage moved", header.key, f"it is now {heir or 'another sequence'}", "Its text goes with it.")
    remedy = (
        "It is left out of the dataset. Its text stays in the run, and `python -m builders keep NAME` publishes it."
    )
    return warning(
        "footage gone", header.key, f"{footage_path(header.root, header.footage)} is no longer there", remedy
    )
