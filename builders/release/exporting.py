"""A dataset as the files that trackers read."""

import json
from collections import defaultdict
from pathlib import Path

from builders.benchmarks.discovery import READERS, aliases
from builders.benchmarks.mgit_text import LEVELS
from builders.common import dtllm_texts
from builders.common.errors import Refusal
from builders.common.files import files_under, replacing
from builders.release.dataset import Dataset
from builders.release.tables import Part

READER = "dtllm_texts.py"

Timelines = dict[str, list[tuple[int, str]]]


def timelines(dataset: Dataset, part: Part) -> dict[str, Timelines]:
    """By granularity. MGIT's `official` is its text for the whole video, and each level is a granularity too."""
    table = dataset.table(part)
    columns = (table[name].to_pylist() for name in ("sequence", "frame", "end_frame", "level", "text"))
    found: dict[str, Timelines] = defaultdict(lambda: defaultdict(list))
    best: dict[str, tuple[int, int, int]] = {}
    for sequence, frame, end, level, text in zip(*columns, strict=True):
        if level not in LEVELS:
            found[part.granularity][sequence].append((frame, text))
            continue
        found[f"official_{level}"][sequence].append((frame, text))
        rank = (-frame, end, LEVELS.index(level))
        if rank >= best.setdefault(sequence, rank):
            best[sequence], found["official"][sequence] = rank, [(frame, text)]
    return found


def export(dataset: Dataset, out: Path) -> int:
    """Returns the number of files written."""
    with replacing(out, READER) as folder:
        (folder / READER).write_bytes(Path(dtllm_texts.__file__).read_bytes())
        (folder / "timelines").mkdir()
        for part in dataset.files:
            for granularity, sequences in timelines(dataset, part).items():
                content = json.dumps(
                    {"timelines": sequences, "aliases": aliases(part.benchmark), "exact": part.benchmark not in READERS}
                )
                (folder / "timelines" / f"{part.benchmark}_{part.split}_{granularity}.json").write_text(content)
                name = f"{part.benchmark}_{part.split}_{granularity.removeprefix('dense_')}"
                _write_text_files(folder / name, sequences, numbered=granularity.startswith(("dense", "official_")))
        return len(files_under(folder))


def _write_text_files(folder: Path, sequences: Timelines, *, numbered: bool) -> None:
    folder.mkdir()
    for name, updates in sequences.items():
        if any(char in name for char in "/\\\0") or Path(name).drive:
            raise Refusal(f"The dataset has a sequence named {name!r}, which cannot be a file's name.")
        lines = [f"{frame} {text}" for frame, text in updates] if numbered else [updates[0][1]]
        (folder / f"{name}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
