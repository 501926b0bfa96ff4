"""Recognise benchmarks from what a folder holds."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from builders.benchmarks import got10k, lasot, mgit, otb, own, tnl2k
from builders.benchmarks.reader import Entry, Reader, split_list, split_named
from builders.benchmarks.sequence import SPLITS, Key
from builders.common.errors import DataError, Problem, Refusal, collecting, warning
from builders.common.files import subfolders

READERS: dict[str, Reader] = {
    "otb99": otb.find,
    "lasot": lasot.find,
    "tnl2k": tnl2k.find,
    "mgit": mgit.find,
    "lasot_ext": lasot.find,
    "got10k": got10k.find,
}
MAX_NAME_BYTES = 251  # with `.txt`, the longest name of a file


@dataclass(frozen=True)
class Selection:
    """Which sequences to read, and whether with frames. A `benchmark` with no reader names own footage.

    `long_names` and `known` are for `own.find`.
    """

    roots: tuple[Path, ...]
    benchmark: str | None = None
    split: str | None = None
    sequences: str = "*"
    frames: bool = True
    long_names: bool = False
    known: frozenset[str] = frozenset()

    @property
    def own_footage(self) -> bool:
        return self.benchmark is not None and self.benchmark.casefold() not in READERS

    def is_whole(self, split: str) -> bool:
        """Whether it takes every sequence of this split under its roots."""
        return self.sequences == "*" and (self.split is None or split_named(self.split) == split)


def official_size(benchmark: str, split: str) -> int | None:
    """How many sequences the whole split has, where that is known."""
    if benchmark == "got10k":
        return got10k.SIZES[split]
    return len(split_list(benchmark, split)) or None


def spelling(benchmark: str, name: str) -> str:
    """Our name for a sequence that another toolkit may spell differently."""
    return otb.canonical(name) if benchmark == "otb99" else name


def aliases(benchmark: str) -> dict[str, str]:
    """Other toolkits' names for sequences, squeezed, where they differ by more than punctuation."""
    return otb.ALIASES if benchmark == "otb99" else {}


def order(key: Key) -> tuple[int, str, int, str, str]:
    """The paper's order of benchmarks, then users' own; and within a split, `bear-2` before `bear-10`."""
    rank = list(READERS).index(key.benchmark) if key.benchmark in READERS else len(READERS)
    return (
        rank,
        key.benchmark,
        SPLITS.index(key.split),
        re.sub(r"\d+", lambda run: run[0].zfill(12), key.name),
        key.name,
    )


def discover(selection: Selection) -> tuple[list[Entry], list[Problem]]:
    """The selected sequences in a fixed order, unread."""
    benchmark, split = _benchmark(selection.benchmark), selection.split and split_named(selection.split)
    if selection.split and not split:
        raise Refusal(f"There is no split {selection.split!r}. Choose from: {', '.join(SPLITS)}.")
    readers = list(dict.fromkeys(READERS.values()))
    if benchmark and benchmark not in READERS:
        naming: dict[str, Any] = {"long_names": selection.long_names, "known": selection.known}
        readers = [partial(own.find, benchmark=benchmark, split=split or "test", **naming)]

    def selected(key: Key) -> bool:
        named = key.name == selection.sequences or fnmatchcase(key.name.lower(), selection.sequences.lower())
        return named and benchmark in (None, key.benchmark) and split in (None, key.split)

    items = [item for root in dict.fromkeys(selection.roots) for item in _search(root, readers)]
    found, problems = [item for item in items if isinstance(item, Entry)], [i for i in items if isinstance(i, Problem)]
    alike = defaultdict(list)
    for entry in found:
        if selected(entry.key):
            alike[entry.key._replace(name=entry.key.name.casefold())].append(entry)
    if not alike:
        held = sorted({f"{entry.key.benchmark} {entry.key.split}" for entry in found})
        raise Refusal(
            f"No sequence matches --benchmark, --split and --sequences. "
            f"Found: {', '.join(held)}, with names such as {found[0].key.name}."
        )
    entries = []
    for group in alike.values():
        with collecting(problems):
            entries.append(_only_one(group, problems))
    if not entries:
        raise Refusal(str(next(problem for problem in problems if problem.severity == "error")))
    entries.sort(key=lambda entry: order(entry.key))
    if selection.frames and any(entry.downloaded for entry in entries):
        problems += [
            warning("not downloaded", entry.root, f"{entry.key} has boxes and no frames", "It is left out.")
            for entry in entries
            if not entry.downloaded
        ]
        entries = [entry for entry in entries if entry.downloaded]
    return entries, problems


def _only_one(alike: list[Entry], problems: list[Problem]) -> Entry:
    """Of the sequences with one name, in any case. Which of two is meant is never guessed."""
    first, name = alike[0], alike[0].key.name
    if re.search(r"[\n\r\ud800-\udfff]", name) or len(name.encode()) > MAX_NAME_BYTES:
        message = f"its name has a line break, is not valid UTF-8, or has over {MAX_NAME_BYTES} bytes"
        raise DataError("unusable name", first.root / name, message, "Rename it.")
    for other in alike[1:]:
        here, there = (entry.footage or entry.root / entry.key.name for entry in (first, other))
        if first.key == other.key and os.path.realpath(here) == os.path.realpath(there):  # reached by two roots
            continue
        if first.footage or first.key != other.key or not _same_boxes(first, other):
            remedy = "Rename one. Within one root, --long-names names own footage after its whole path."
            raise DataError("name clash", here, f"{there} would be {first.key} too, so neither is read", remedy)
        problems.append(warning("found twice", other.root, f"{first.key} is also in {first.root}", "That one is used."))
    return first


def _same_boxes(first: Entry, second: Entry) -> bool:
    with suppress(DataError):
        return first.read().digest == second.read().digest
    return True  # reading it will say what is wrong


def _benchmark(name: str | None) -> str | None:
    if name is None or name.casefold() in READERS:
        return name and name.casefold()
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise Refusal(f"--benchmark {name!r} names configs and folders: use letters, digits, - and _ only.")
    return name


def _search(root: Path, readers: list[Reader]) -> list[Entry | Problem]:
    if not root.exists():
        raise Refusal(f"{root} does not exist.")
    for folders in ([root], subfolders(root)):  # the root may be one level too high
        items: list[Entry | Problem] = []
        for folder in folders:
            for reader in readers:
                try:
                    found = list(reader(folder))
                except PermissionError:
                    continue
                except DataError as error:
                    raise Refusal(str(error)) from None
                if any(isinstance(item, Entry) for item in found):
                    items += found
        if items:
            return items
    raise Refusal(
        f"No sequences were found in {root}. Known benchmarks: {', '.join(READERS)}. For your own videos or "
        "frames, each with a box file, add --benchmark NAME. docs/benchmarks.md has the layouts."
    )
