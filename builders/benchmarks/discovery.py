"""Recognise benchmarks from what a folder holds."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from builders.benchmarks import got10k, lasot, mgit, otb, own, tnl2k
from builders.benchmarks.reader import Entry, Reader, split_list, split_named
from builders.benchmarks.sequence import SPLITS, Key
from builders.common.errors import DataError, Problem, Refusal, warning
from builders.common.files import subfolders

READERS: dict[str, Reader] = {
    "otb99": otb.find,
    "lasot": lasot.find,
    "tnl2k": tnl2k.find,
    "mgit": mgit.find,
    "lasot_ext": lasot.find,
    "got10k": got10k.find,
}


@dataclass(frozen=True)
class Selection:
    """Which sequences to read, and whether with frames. A `benchmark` with no reader names own footage."""

    roots: tuple[Path, ...]
    benchmark: str | None = None
    split: str | None = None
    sequences: str = "*"
    frames: bool = True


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
        readers = [partial(own.find, benchmark=benchmark, split=split or "test")]

    found: dict[Key, Entry] = {}
    problems = []
    for root in dict.fromkeys(selection.roots):
        for item in _search(root, readers):
            if isinstance(item, Problem):
                problems.append(item)
            elif re.search(r"[\n\r\ud800-\udfff]", item.key.name):
                message = "its name has a line break, or is not valid UTF-8"
                problems.append(
                    Problem("error", "unusable name", str(item.root / item.key.name), message, "Rename it.")
                )
            elif found.setdefault(item.key, item) is not item:
                message = f"{item.key} was also found in {found[item.key].root}"
                problems.append(warning("found twice", item.root, message, "The first is used."))

    def selected(key: Key) -> bool:
        named = key.name == selection.sequences or fnmatchcase(key.name.lower(), selection.sequences.lower())
        return named and benchmark in (None, key.benchmark) and split in (None, key.split)

    keys = sorted(filter(selected, found), key=order)
    if not found:
        raise Refusal(str(problems[0]))
    if not keys:
        held = sorted({f"{key.benchmark} {key.split}" for key in found})
        raise Refusal(
            f"No sequence matches --benchmark, --split and --sequences. "
            f"Found: {', '.join(held)}, with names such as {next(iter(found)).name}."
        )
    entries = [found[key] for key in keys]
    if selection.frames and any(entry.downloaded for entry in entries):
        problems += [
            warning("not downloaded", entry.root, f"{entry.key} has boxes and no frames", "It is left out.")
            for entry in entries
            if not entry.downloaded
        ]
        entries = [entry for entry in entries if entry.downloaded]
    return entries, problems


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
