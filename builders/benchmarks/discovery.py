"""Recognise benchmarks from what a folder holds."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from builders.benchmarks import got10k, lasot, mgit, otb, tnl2k
from builders.benchmarks.reader import Entry, Reader, split_list, split_lists, split_named
from builders.benchmarks.sequence import SPLITS, Key, Sequence
from builders.benchmarks.strays import SENTENCES_APART, has_sentences_only, strays
from builders.common.dtllm_texts import squeeze
from builders.common.errors import DataError, Problem, Refusal, collecting, warning
from builders.common.files import subfolders
from builders.media.geometry import Box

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

    `sequences` are names or globs. `long_names`, `known` and `box` are for `own.find`.
    """

    roots: tuple[Path, ...]
    benchmark: str | None = None
    split: str | None = None
    sequences: str | tuple[str, ...] = "*"
    frames: bool = True
    long_names: bool = False
    known: frozenset[str] = frozenset()
    box: Box | None = None

    @property
    def own_footage(self) -> bool:
        return self.benchmark is not None and self.benchmark.casefold() not in READERS

    @cached_property
    def patterns(self) -> list[str]:
        """Commas part several, though a name may have one."""
        given = [self.sequences] if isinstance(self.sequences, str) else self.sequences or ["*"]
        return list(dict.fromkeys(each for text in given for each in (text, *map(str.strip, text.split(",")))))

    def takes(self, name: str) -> bool:
        return any(name == pattern or fnmatchcase(name.lower(), pattern.lower()) for pattern in self.patterns)

    def is_whole(self, split: str) -> bool:
        """Whether it takes every sequence of this split under its roots."""
        return "*" in self.patterns and (self.split is None or split_named(self.split) == split)


def official_size(benchmark: str, split: str) -> int | None:
    """How many sequences the whole split has, where that is known."""
    if benchmark == "got10k":
        return got10k.SIZES[split]
    return len(split_list(benchmark, split)) or None


def spelling(benchmark: str, name: str) -> str:
    """Our name for a sequence that another toolkit may spell differently."""
    return otb.canonical(name) if benchmark == "otb99" else name


def aliases(benchmark: str) -> dict[str, str]:
    """Other toolkits' names for sequences, squeezed, where they differ by more than punctuation.

    Some of TNL2K's own names differ by nothing else. Their squeezed form stands for no sequence.
    """
    counts = Counter(map(squeeze, split_lists(benchmark)))
    return otb.ALIASES if benchmark == "otb99" else {short: "" for short, count in counts.items() if count > 1}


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
        from builders.benchmarks import own  # slow to import, with its formats

        naming: dict[str, Any] = {"long_names": selection.long_names, "known": selection.known, "box": selection.box}
        find_own = partial(own.find, benchmark=benchmark, split=split or "test", **naming)
        readers = [find_own if selection.box else partial(_renamed_or_own, benchmark, readers, find_own)]

    def selected(key: Key) -> bool:
        return selection.takes(key.name) and benchmark in (None, key.benchmark) and split in (None, key.split)

    items = [item for root in dict.fromkeys(selection.roots) for item in _search(root, readers, selection.own_footage)]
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
    names = [group[0].key.name for group in alike.values()]
    for pattern in selection.patterns[len(selection.patterns) == 1 :]:
        if not any("," in name or replace(selection, sequences=pattern).takes(name) for name in names):
            problems.append(warning("no such sequence", pattern, "it matches nothing here", "Check --sequences."))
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
        if (first.key, first.target) == (other.key, other.target) and os.path.realpath(here) == os.path.realpath(
            there
        ):  # reached by two roots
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


def _renamed_or_own(benchmark: str, readers: list[Reader], find_own: Reader, root: Path) -> Iterator[Entry | Problem]:
    """A known benchmark under another name keeps its splits, absence flags and pixel origin."""
    items, claimed = list(find_own(root)), set()
    base = root.resolve() if ".." in root.parts else root.absolute()
    for folder in (base, *subfolders(base)) if base.is_dir() else ():
        for entry in (entry for reader in readers for entry in _official(reader, folder)):
            with suppress(DataError):
                sequence, key = entry.read(), entry.key._replace(benchmark=benchmark)
                if len(sequence) > 1 or sequence.withheld:  # a single box is the user's own
                    target = key.name if sequence.footage in claimed else ""  # OTB's twins share their frames
                    claimed.add(sequence.footage)
                    yield Entry(key, entry.root, partial(_read_as, entry, key, target), True, sequence.footage, target)
        if claimed and folder == base:
            break
    yield from (item for item in items if not (isinstance(item, Entry) and item.footage in claimed))


def _official(reader: Reader, folder: Path) -> list[Entry]:
    """Its entries, if one has an official name: own footage may be laid out as a benchmark is."""
    with suppress(DataError, OSError):
        entries = [item for item in reader(folder) if isinstance(item, Entry)]
        if any(
            key.benchmark == "got10k" or key.name in split_lists(key.benchmark)
            for key in (each.key for each in entries)
        ):
            return entries
    return []


def _read_as(entry: Entry, key: Key, target: str) -> Sequence:
    return replace(entry.read(), key=key, target=target)


def _search(root: Path, readers: list[Reader], own_footage: bool) -> list[Entry | Problem]:
    if not root.exists():
        raise Refusal(f"{root} does not exist.")
    items = _found_in(root, readers, own_footage)
    if not items and not own_footage:  # the root may be one level too high
        below = {folder: _found_in(folder, readers, own_footage) for folder in subfolders(root)}
        items = [item for found in below.values() for item in found]
        apart = [folder for folder, found in below.items() if items and not found and has_sentences_only(folder)]
        items += [
            warning("sentences apart", folder, "it has no videos, so it is not read", SENTENCES_APART)
            for folder in apart
        ]
    if items:
        return items
    if has_sentences_only(root):
        raise Refusal(f"{root} has OTB's sentences and no videos. {SENTENCES_APART}")
    raise Refusal(
        f"No sequences were found in {root}. Known benchmarks: {', '.join(READERS)}. For your own videos or "
        "frames, each with a box file, add --benchmark NAME. docs/benchmarks.md has the layouts."
    )


def _found_in(folder: Path, readers: list[Reader], own_footage: bool) -> list[Entry | Problem]:
    items: list[Entry | Problem] = []
    for reader in readers:
        try:
            found = list(reader(folder))
        except PermissionError:
            continue
        except DataError as error:
            raise Refusal(str(error)) from None
        if any(isinstance(item, Entry) for item in found):
            items += found
    if items and not own_footage:
        names = {item.key.name if isinstance(item, Entry) else Path(item.path).name for item in items}
        names |= {
            tnl2k.REVISED,
            *(otb.canonical(name.partition("-")[0]) for name in names & split_lists("otb99").keys()),
        }
        items += strays(folder, lambda name: name in names or otb.canonical(name) in names)
    return items
