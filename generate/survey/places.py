"""Own footage is known by its place on the disk."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from builders.benchmarks.discovery import Selection, order
from builders.benchmarks.reader import Entry
from builders.benchmarks.sequence import Key, Sequence
from builders.common.files import children
from builders.store.pending import Pending
from builders.store.record import Header
from builders.store.run import Run


def footage_path(root: str | Path, footage: str | Path) -> Path:
    """The same for any spelling of the root. Links below it are not followed, since two sequences may share frames."""
    return Path(os.path.realpath(root), footage)


class Place(NamedTuple):
    """Footage, and which of its targets."""

    path: Path
    target: str

    @classmethod
    def of(cls, known: Entry | Header | Pending) -> "Place":
        footage = known.footage.relative_to(known.root) if isinstance(known.footage, Path) else known.footage
        return cls(footage_path(known.root, footage or ""), known.target)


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
    known = {Place.of(each): each for each in headers if each.footage and each.left != "moved"}
    keys, found = {entry.key for entry in entries}, []
    for entry in entries:
        if header := known.get(Place.of(entry)):
            renamed = selection.split or selection.long_names or header.key in keys
            old_root, new_root = footage_path(header.root, ""), footage_path(entry.root, "")
            narrower = new_root != old_root and new_root.is_relative_to(old_root)
            widened = new_root != old_root and old_root.is_relative_to(new_root)
            key, root = entry.key if renamed or widened else header.key, Path(header.root) if narrower else entry.root
            footage = root / header.footage if narrower else entry.footage or root
            entry = replace(
                entry, key=key, root=root, read=partial(_read_as, entry, key, root, footage), footage=footage
            )
        found.append(entry)
    return sorted(found, key=lambda entry: order(entry.key))


def _read_as(entry: Entry, key: Key, root: Path, footage: Path) -> Sequence:
    return replace(entry.read(), key=key, root=root, footage=footage)
