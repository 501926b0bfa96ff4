"""TNL2K, with or without its split and part folders."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from builders.benchmarks.boxes import read_boxes
from builders.benchmarks.reader import Entry, read_sentence, split_list
from builders.benchmarks.sequence import Key, Sequence
from builders.common.files import subfolders

_SPLIT_FOLDER = re.compile(r"(?:tnl2k[-_])?(train|test)(?:_subset)?(?:_p\d+)?", re.IGNORECASE)
REVISED = "revised_annotations"
_REMEDY = (
    "Twelve train sequences were released so. Put the authors' revised files "
    f"(github.com/wangxiao5791509/TNL2K_evaluation_toolkit) in a folder `{REVISED}` beside the sequences."
)


def find(root: Path) -> Iterator[Entry]:
    folders = list(_walk(root, _split(root.absolute())))
    revised = {fix.name: fix for folder, _ in folders if folder.name == REVISED for fix in subfolders(folder)}
    usual = Counter(split for folder, _ in folders for split in _listed(folder))
    for folder, named in folders:
        listed = sorted(_listed(folder), key=lambda split: -usual[split])  # one name is in both lists
        if listed or (named and (folder / "language.txt").exists()):
            key = Key("tnl2k", named or listed[0], folder.name)
            fix = revised.get(folder.name, folder) if key.split == "train" else folder
            yield Entry(key, root, partial(_read, key, root, folder, fix / "groundtruth.txt"))


def _listed(folder: Path) -> list[str]:
    name = re.sub(r"[ &]", "", folder.name)  # the official lists drop these characters
    return [split for split in ("test", "train") if name in split_list("tnl2k", split)]


def _split(folder: Path) -> str | None:
    match = _SPLIT_FOLDER.fullmatch(folder.name)
    return match[1].lower() if match else None


def _walk(parent: Path, split: str | None, depth: int = 3) -> Iterator[tuple[Path, str | None]]:
    for folder in subfolders(parent):
        if depth and (named := _split(folder)):
            yield from _walk(folder, named, depth - 1)
        else:
            yield folder, split


def _read(key: Key, root: Path, folder: Path, box_file: Path) -> Sequence:
    boxes = read_boxes(box_file)
    official, problems = read_sentence(folder / "language.txt")
    absent = np.abs(boxes).sum(axis=1) == 0
    return Sequence(
        key, root, boxes, 0, folder / "imgs", "surplus at end", official, absent, problems=problems, remedy=_REMEDY
    )
