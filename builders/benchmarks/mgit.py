"""MGIT, in the toolkit's layout or in the folders as downloaded."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from builders.benchmarks.boxes import read_boxes, read_labels
from builders.benchmarks.mgit_text import read_official
from builders.benchmarks.reader import Entry, split_lists
from builders.benchmarks.sequence import Key, Sequence
from builders.common.errors import DataError, Problem, warning
from builders.common.files import children, subfolders

_LEVEL = re.compile(r"data|train|val|test|attribute|(mgit|videocube)[-_]\w+|\d\d-.+", re.IGNORECASE)
_ATTRIBUTES = ("groundtruth", "absent", "shotcut", "description")

_Files = dict[tuple[str, str], Path]  # by kind and sequence


def find(root: Path) -> Iterator[Entry | Problem]:
    files = dict(_walk(root))
    names = {name for kind, name in files if kind in ("frames", "groundtruth")}
    for name in sorted(names):
        if split := split_lists("mgit").get(name):
            key = Key("mgit", split, name)
            yield Entry(key, root, partial(_read, key, root, files), downloaded=("frames", name) in files)
        elif frames := files.get(("frames", name)):
            yield warning("stray folder", frames, "not one of MGIT's 150 videos", "It is left out.")


def _walk(folder: Path, depth: int = 4) -> Iterator[tuple[tuple[str, str], Path]]:
    for path in children(folder):
        if not re.fullmatch(r"\d{3}", path.stem):
            continue
        if (frames := path / f"frame_{path.name}").is_dir():
            yield ("frames", path.name), frames
        elif path.suffix.lower() == ".xlsx":
            yield ("sheet", path.stem), path
        elif folder.name in _ATTRIBUTES and folder.parent.name == "attribute":
            yield (folder.name, path.stem), path
    for sub in subfolders(folder) if depth else ():
        if _LEVEL.fullmatch(sub.name) or sub.name in _ATTRIBUTES:
            yield from _walk(sub, depth - 1)


def _read(key: Key, root: Path, files: _Files) -> Sequence:
    def needed(kind: str) -> Path:
        if path := files.get((kind, key.name)):
            return path
        remedy = "Unpack the VideoCube-Info download inside this folder."
        raise DataError("missing file", root / "attribute" / kind / f"{key.name}.txt", "not found", remedy)

    withheld = key.split == "test"
    if withheld and ("groundtruth", key.name) not in files:
        boxes = np.full((1, 4), np.nan)
    else:
        boxes = read_boxes(needed("groundtruth"))
    absent = cuts = None
    if not withheld:
        absent = read_labels(needed("absent"), len(boxes)) > 0
        if path := files.get(("shotcut", key.name)):
            cuts = read_labels(path, len(boxes)) > 0
    text = files.get(("description", key.name)) or files.get(("sheet", key.name))
    official, problems = read_official(text or root / "attribute" / "description" / f"{key.name}.json")
    frames = files.get(("frames", key.name), root / "data" / key.split / key.name / f"frame_{key.name}")
    return Sequence(key, root, boxes, 0, frames, 0, official, absent, cuts, withheld, problems)
