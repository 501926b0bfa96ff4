"""Where a user's own footage is now, and what has left the roots that were read."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from builders.benchmarks.discovery import Selection, order
from builders.benchmarks.reader import Entry
from builders.benchmarks.sequence import Key, Sequence
from builders.common.errors import DataError
from builders.common.files import children
from builders.store.pending import Pending
from builders.store.record import Header
from builders.store.run import Run
from generate.reuse import Revision

Departure = Literal["gone", "moved"]


def footage_path(root: str | Path, footage: str | Path) -> Path:
    """The same for any spelling of the root. Links below it are not followed, since two sequences may share frames."""
    return Path(os.path.realpath(root), footage)


def place_of(entry: Entry) -> Path:
    assert entry.footage
    return footage_path(entry.root, entry.footage.relative_to(entry.root))


def vanished(path: Path, mounted: bool = False) -> bool:
    """Whether it was deleted or moved, and is not just out of reach: on an unplugged disk, or behind a broken link."""
    try:
        nearest = next(each for each in (path, *path.parents) if each.is_symlink() or each.exists())
    except OSError:
        return False
    if nearest == path or not nearest.exists() or not os.access(nearest, os.R_OK | os.X_OK):
        return False
    return not (mounted and not children(nearest))


def as_the_run_knows(entries: list[Entry], selection: Selection, run: Run) -> list[Entry]:
    """Footage that is reached through a narrower root, or without its earlier --split, stays the same sequence."""
    headers = (stored.header for stored in map(run.summary, run.sequences(selection.benchmark)) if stored)
    known = {footage_path(each.root, each.footage): each for each in headers if each.footage and each.left != "moved"}
    keys, found = {entry.key for entry in entries}, []
    for entry in entries:
        if header := known.get(place_of(entry)):
            renamed = selection.split or selection.long_names or header.key in keys
            old_root, new_root = footage_path(header.root, ""), footage_path(entry.root, "")
            narrower = new_root != old_root and new_root.is_relative_to(old_root)
            widened = new_root != old_root and old_root.is_relative_to(new_root)
            key, root = entry.key if renamed or widened else header.key, Path(header.root) if narrower else entry.root
            footage = root / header.footage if narrower else entry.footage or root
            entry = Entry(key, root, partial(_read_as, entry, key, root, footage), footage=footage)
        found.append(entry)
    return sorted(found, key=lambda entry: order(entry.key))


def _read_as(entry: Entry, key: Key, root: Path, footage: Path) -> Sequence:
    return replace(entry.read(), key=key, root=root, footage=footage)


@dataclass
class Whereabouts:
    """What one command saw of the footage.

    Attributes:
        seen: The sequence at each footage path.
        moved_roots: Roots that are no more, and where their sequences are now.
    """

    selection: Selection
    seen: dict[Path, Key] = field(default_factory=dict)
    moved_roots: dict[Path, Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.roots = [Path(os.path.realpath(root)) for root in self.selection.roots if root.is_dir()]

    def note_moved_roots(self, revisions: list[Revision], headers: dict[Key, Header]) -> None:
        """A root that is no more has moved to where footage of its texts has turned up."""
        for revision in revisions:
            for key in revision.donors | ({revision.key} if revision.is_mostly_the_same else set()):
                if key in headers and not os.path.exists(headers[key].root):  # noqa: PTH110 (never raises)
                    self.moved_roots[footage_path(headers[key].root, "")] = footage_path(
                        revision.inspection.header.root, ""
                    )

    def require_same_sequence(self, revision: Revision) -> None:
        """Other footage that happens to have the same name, in any case, must not take a sequence's place."""
        if (
            not revision.old
            or not revision.old.described
            or not revision.old.header.footage
            or revision.old.header.left
        ):
            return
        old, new = revision.old.header, revision.inspection.header
        before, now = self._path(old), footage_path(new.root, new.footage)
        gone = vanished(before, old.mounted)
        if (
            before == now
            or (gone and self._was_read(before))
            or (revision.is_mostly_the_same and (gone or old.key == new.key))
        ):
            return
        remedy = f"Rename it. Or if it is to take that one's place, first run `python -m builders remove {old.key}`."
        raise DataError("name taken", now, f"the run's {old.key} is {before}", remedy)

    def departures(self, unseen: dict[Key, Header | Pending], donors: set[Key]) -> Iterator[tuple[Key, Departure]]:
        """Of the sequences that the run knows and the command did not see, those that have left."""
        for key, known in unseen.items():
            if not known.footage:
                continue
            path = self._path(known)
            if path in self.seen:
                yield key, "moved"
            elif self.selection.is_whole(key.split) and vanished(path, isinstance(known, Header) and known.mounted):
                if key in donors and (self.selection.own_footage or self._was_read(path)):
                    yield key, "moved"
                elif self._was_read(path):
                    yield key, "gone"

    def _path(self, known: Header | Pending) -> Path:
        root = footage_path(known.root, "")
        return self.moved_roots.get(root, root) / known.footage

    def _was_read(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in self.roots)
