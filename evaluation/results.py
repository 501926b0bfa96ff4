"""Result files, as trackers and toolkits name and place them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from builders.benchmarks.discovery import aliases
from builders.benchmarks.granularities import GRANULARITIES, PATTERN, in_order
from builders.benchmarks.sequence import Key
from builders.common.dtllm_texts import Texts
from builders.common.errors import Refusal
from builders.common.files import LITTER

CONTROLS = ("neutral", "shuffled")
CONDITIONS = (*GRANULARITIES, *CONTROLS)
MAX_DEPTH = 4

# <tracker>_<video>_<repeat> from MGIT's toolkit, and <sequence>_<repeat> from GOT-10k's.
_REPEAT = re.compile(r".*_(\d{3})_\d+|(GOT-10k_\w+_\d{6})_\d+")


@dataclass(frozen=True)
class Results:
    """One tracker under one condition: the files of each sequence, of which there are several if it was repeated."""

    name: str
    folder: Path
    files: dict[str, list[Path]]

    @property
    def condition(self) -> str | None:
        """The kind of text, if the name or the nearest folders tell."""
        if re.fullmatch(PATTERN, self.folder.absolute().name):  # as `evaluation run` names it, in any style
            return self.folder.absolute().name
        names = (self.name, *reversed(self.folder.absolute().parts[-2:]))
        return next((each for name in names for each in CONDITIONS if each in re.sub(r"[- ]", "_", name.lower())), None)

    @property
    def oracle_assisted(self) -> bool:
        return self.condition.startswith("dense") if self.condition else "dense" in self.name.lower()


def find_results(folders: list[Path], keys: list[Key]) -> list[Results]:
    """Every folder at or below `folders` that holds results for these sequences, in the paper's order."""
    known = Texts({key.name: [] for key in keys}, aliases(keys[0].benchmark))
    found = []
    for top in dict.fromkeys(folders):
        sets = _by_folder(top, known)
        if not sets:
            cause = f"holds no result files such as {keys[0].name}.txt" if top.is_dir() else "is not a folder"
            raise Refusal(f"{top} {cause}.")
        for folder, files in sorted(sets.items()):
            name = folder.relative_to(top).as_posix() if len(sets) > 1 and folder != top else top.absolute().name
            found.append(Results(name, folder, files))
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
        below[:] = [name for name in below if not name.startswith(LITTER) and depth < MAX_DEPTH]
        yield Path(parent), sorted(names)


def _by_folder(top: Path, known: Texts) -> dict[Path, dict[str, list[Path]]]:
    sets: dict[Path, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for folder, names in _walk(top):
        for name in names:
            stem, _, suffix = name.rpartition(".")
            repeat = None if stem in known else _REPEAT.fullmatch(stem)
            stem = repeat[1] or repeat[2] if repeat else stem
            if suffix.lower() not in ("txt", "csv") or name.startswith(LITTER) or stem not in known:
                continue
            files = sets[folder.parent if folder.name == stem and folder != top else folder][known.name(stem)]
            if files and not repeat:
                raise Refusal(f"{files[0]} and {name} are both results for {known.name(stem)}. Remove one.")
            files.append(folder / name)
    return sets
