"""Which footage is which sequence, and which sequences have left the roots that were read."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from builders.benchmarks.discovery import Selection
from builders.benchmarks.sequence import Key
from builders.common.errors import Problem, warning
from builders.store.pending import Pending
from builders.store.record import Header, Record
from builders.store.run import Run
from generate.survey.findings import Findings
from generate.survey.places import Place, footage_path, vanished
from generate.survey.reuse import Revision


class Whereabouts:
    """`seen` has the sequence at each place that the command came to."""

    def __init__(self, run: Run, selection: Selection, found: Findings) -> None:
        self.run, self.selection, self.found = run, selection, found
        self.memberships = run.history().memberships
        self.seen: dict[Place, Key] = {}
        self._roots = [footage_path(root, "") for root in selection.roots if root.is_dir()]

    def entitled(self, revisions: list[Revision]) -> list[Revision]:
        """Those that may have their names. Other footage of the same name, in any case, is no sequence's successor."""
        sources = {key for each in revisions for key in (*each.donors, *[each.key] * each.is_mostly_the_same)}
        roots = {summary.header.root for summary in map(self.run.summary, sources) if summary}
        moved_roots = {root for root in roots if not os.path.exists(root)}  # noqa: PTH110 (never raises)
        return [revision for revision in revisions if self._may_have_its_name(revision, moved_roots)]

    def note_departures(self, present: set[Key], revisions: list[Revision]) -> None:
        """A known benchmark's sequence leaves only if it has turned up in another split of the same copy."""
        heirs = {donor: revision.key for revision in revisions for donor in revision.donors}
        if self.selection.own_footage:
            keys = self.run.sequences(self.selection.benchmark)
            for key, note in self.run.pending(self.selection.benchmark).items():
                if key not in present and note.footage and self._has_gone(key, note):
                    self.found.settle(key)
        else:
            keys = [key for key, heir in heirs.items() if key._replace(split=heir.split) == heir]
            self.seen |= {Place.of(each.inspection.header): each.key for each in revisions if each.donors}
        for record in filter(None, (self.run.get(key) for key in keys if key not in present)):
            if record.header.footage and record.header.left != "moved":
                self._note_departure(record, heirs.get(record.header.key))

    def _may_have_its_name(self, revision: Revision, moved_roots: set[str]) -> bool:
        if revision.old is None:
            return True
        old, new, same = revision.old.header, revision.inspection.header, revision.is_mostly_the_same
        if self.memberships.get(old.key) == "removed":  # it stays so wherever it moves, but gives up its name
            if same and old.key == new.key:
                self.found.settle(new.key)
                return False
            self.found.memberships[new.key] = "auto"
            return True
        if old.left or not old.footage or not revision.old.described or Place.of(old) == Place.of(new):
            return True
        gone = self._is_missing(old)
        if (gone and (same or old.root in moved_roots or self._was_read(_path(old)))) or (same and old.key == new.key):
            return True
        remedy = f"Rename it. Or if it is to take that one's place, first run `python -m builders remove {old.key}`."
        message = f"the run's {old.key} is {_path(old)}"
        self.found.problems.append(Problem("error", "name taken", str(_path(new)), message, remedy))
        self.found.settle(new.key)
        return False

    def _note_departure(self, record: Record, heir: Key | None) -> None:
        header, key, path = record.header, record.header.key, _path(record.header)
        whole, membership = self.selection.is_whole(key.split), self.memberships.get(key, "auto")
        in_sight = self.selection.own_footage or self._was_read(path)
        if Place.of(header) in self.seen or (heir and whole and in_sight and self._is_missing(header)):
            heir = self.seen.get(Place.of(header), heir)
            self.found.rewrite.append(
                replace(record, texts=record.official).retiring(record.described, "replaced").with_header(left="moved")
            )
            problem = warning("footage moved", key, f"it is now {heir}", "Its text goes with it.")
            if heir and membership != "auto":
                self.found.memberships |= {heir: membership, key: "auto"}
        elif self.selection.own_footage and not header.left and self._has_gone(key, header):
            self.found.rewrite.append(record.with_header(left="gone"))
            remedy = "It leaves the dataset. The run keeps its text, and `python -m builders keep NAME` publishes it."
            problem = warning(
                "footage gone",
                key,
                f"{path}{header.target and f', target {header.target},'} is no longer there",
                remedy,
            )
        else:
            return
        self.found.settle(key)
        self.found.problems += [problem] * (membership == "auto")

    def _has_gone(self, key: Key, known: Header | Pending) -> bool:
        in_sight = self.selection.is_whole(key.split) and self._was_read(_path(known))
        return Place.of(known) in self.seen or (in_sight and self._is_missing(known))

    def _is_missing(self, known: Header | Pending) -> bool:
        """Its footage has vanished, or is here with other targets only."""
        if _path(known) in self._footage_seen:
            return Place.of(known) not in self.seen
        return vanished(_path(known), isinstance(known, Header) and known.mounted)

    @cached_property
    def _footage_seen(self) -> set[Path]:
        return {place.path for place in self.seen}

    def _was_read(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in self._roots)


def _path(known: Header | Pending) -> Path:
    return footage_path(known.root, known.footage)
