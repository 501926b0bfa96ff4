"""Result files, as trackers and toolkits name and place them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from builders.benchmarks.discovery import READERS, aliases
from builders.benchmarks.granularities import GRANULARITIES, PATTERN, in_order
from builders.benchmarks.sequence import Key
from builders.common.dtllm_texts import Texts
from builders.common.errors import Refusal
from builders.common.files import LITTER
from evaluation.receipts import Receipt

CONTROLS = ("neutral", "shuffled")
CONDITIONS = (*GRANULARITIES, *CONTROLS)
MAX_DEPTH = 4

# <tracker>_<video>_<repeat> from MGIT's toolkit, and <sequence>_<repeat> from GOT-10k's.
_REPEAT = re.compile(r".*_(\d{3})_\d+|(GOT-10k_\w+_\d{6})_\d+")
_BENCHMARK = r"(?:otb(?:99|100|2015)?|lasot(?:_ext)?|tnl2k|got-?10k|mgit)(?:_lang)?"
_PREFIX = re.compile(rf"^{_BENCHMARK}_", re.IGNORECASE)
_BENCHMARK_FOLDER = re.compile(rf"{_BENCHMARK}(?:_(?:train|val|validation|test))?", re.IGNORECASE)
_TIMINGS = ("time", "times")  # folders beside the results, with files of the same names


@dataclass(frozen=True)
class Results:
    """One tracker under one condition: the files of each sequence, of which there are several if it was repeated."""

    name: str
    folder: Path
    files: dict[str, list[Path]]
    below: Path = Path()

    @cached_property
    def receipt(self) -> Receipt | None:
        """If we wrote them."""
        receipt = Receipt.of(next(iter(self.files.values()))[0])
        return receipt if receipt and receipt.text else None

    @cached_property
    def condition(self) -> str | None:
        """The kind of text. Of others' folders, the nearest that names one tells, by the last that it names."""
        if self.receipt:
            return self.receipt.text
        parts = self.folder.absolute().parts
        if re.fullmatch(PATTERN, parts[-1]) and not re.search("official|dense|initial", parts[-1].partition("_")[2]):
            return parts[-1]
        for name in (*reversed(parts[-2:]), *reversed(Path(self.name).parts)):
            if named := re.findall("|".join([*CONDITIONS, "dense"]), re.sub(r"[- ]", "_", name.lower())):
                return next((each for each in reversed(named) if each.startswith("dense")), named[-1])
        return None

    @property
    def oracle_assisted(self) -> bool:
        return self.receipt.oracle_assisted if self.receipt else (self.condition or "").startswith("dense")

    def name_without(self, benchmark: str) -> str:
        """Its folder below the one that was searched, less any part such as `lasot_test` or `otb`."""
        parts = [part for part in self.below.parts if not _BENCHMARK_FOLDER.fullmatch(part.replace(benchmark, "lasot"))]
        return "/".join(parts) or self.name


def find_results(folders: list[Path], keys: list[Key], some: bool = False) -> list[Results]:
    """Every folder at or below `folders` that holds results for these sequences, in the paper's order.

    With `some`, not all of `folders` need have any.
    """
    benchmark = keys[0].benchmark
    known = Texts({key.name: [] for key in keys}, aliases(benchmark), exact=benchmark not in READERS)
    found, searched = [], {top: _by_folder(top, known) for top in dict.fromkeys(folders)}
    for top, sets in searched.items():
        if not sets and not (some and top.is_dir() and any(searched.values())):
            cause = f"holds no result files such as {keys[0].name}.txt" if top.is_dir() else "is not a folder"
            raise Refusal(f"{top} {cause}.")
        for folder, files in sorted(sets.items()):
            name = folder.relative_to(top).as_posix() if len(sets) > 1 and folder != top else top.absolute().name
            found.append(
                Results(
                    name,
                    folder,
                    files,
                    Path(top.absolute().name if len(folders) > 1 or folder == top else "", folder.relative_to(top)),
                )
            )
    names = Counter(each.name for each in found)
    found = [replace(each, name=str(each.folder)) if names[each.name] > 1 else each for each in found]
    order = [*in_condition_order(filter(None, (each.condition for each in found))), None]
    return sorted(found, key=lambda each: order.index(each.condition))


def in_condition_order(conditions: Iterable[str]) -> list[str]:
    """The granularities, and then the controls."""
    names = set(conditions)
    return [*in_order(names.difference(CONTROLS)), *(name for name in CONTROLS if name in names)]


def result_names(folders: list[Path]) -> frozenset[str]:
    """The stems of the files that might be results."""
    return frozenset(name.rpartition(".")[0] for top in folders for _, names in _walk(top) for name in names)


def _walk(top: Path) -> Iterator[tuple[Path, list[str]]]:
    for parent, below, names in os.walk(top, followlinks=True):
        depth = len(Path(parent).parts) - len(top.parts)
        below[:] = [
            name for name in below if not name.startswith(LITTER) and name not in _TIMINGS and depth < MAX_DEPTH
        ]
        yield Path(parent), sorted(names)


def _by_folder(top: Path, known: Texts) -> dict[Path, dict[str, list[Path]]]:
    sets: dict[Path, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for folder, names in _walk(top):
        for name in names:
            stem, _, suffix = name.rpartition(".")
            stem, repeat = _sequence_of(stem, folder, known)
            if suffix.lower() not in ("txt", "csv") or name.startswith(LITTER) or stem not in known:
                continue
            files = sets[folder.parent if folder.name == stem and folder != top else folder][known.name(stem)]
            if files and not repeat:
                raise Refusal(f"{files[0]} and {name} are both results for {known.name(stem)}. Remove one.")
            files.append(folder / name)
    return sets


def _sequence_of(stem: str, folder: Path, known: Texts) -> tuple[str, bool]:
    """The sequence that a file may be for, and whether it is one of several repeats."""
    if stem in known:
        return stem, False
    if repeat := _REPEAT.fullmatch(stem):
        return repeat[1] or repeat[2], True
    if re.fullmatch(rf"{re.escape(folder.name)}_\d{{3}}", stem):  # VOT's
        return folder.name, True
    return _PREFIX.sub("", stem), False
