"""GOT-10k. It has no sentences, and its test split gives only the first box."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from builders.benchmarks.boxes import read_boxes, read_labels
from builders.benchmarks.reader import Entry, split_named
from builders.benchmarks.sequence import Key, Sequence
from builders.common.files import read_text, subfolders

SIZES = {"train": 9335, "validation": 180, "test": 180}
_NAME = re.compile(r"GOT-10k_(Train|Val|Test)_\d+")
_PART = re.compile(r"train|val|test|GOT-10k_Train_split_\d+", re.IGNORECASE)


def find(root: Path) -> Iterator[Entry]:
    for folder in _walk(root):
        if (match := _NAME.fullmatch(folder.name)) and (split := split_named(match[1])):
            key = Key("got10k", split, folder.name)
            yield Entry(key, root, partial(_read, key, root, folder))


def _walk(parent: Path, depth: int = 2) -> Iterator[Path]:
    for folder in subfolders(parent):
        yield from _walk(folder, depth - 1) if depth and _PART.fullmatch(folder.name) else [folder]


def _read(key: Key, root: Path, folder: Path) -> Sequence:
    boxes = read_boxes(folder / "groundtruth.txt")
    if key.split == "test":
        return Sequence(key, root, boxes, 1, folder, 1, withheld=True)
    absent = read_labels(folder / "absence.label", len(boxes)) > 0
    if (cover := folder / "cover.label").exists():
        absent |= read_labels(cover, len(boxes)) == 0
    return Sequence(key, root, boxes, 1, folder, 1, absent=absent, category=_category(folder / "meta_info.ini"))


def _category(path: Path) -> str:
    found = path.is_file() and re.search(r"^object_class *[:=] *(\w.{0,60})", read_text(path), re.MULTILINE)
    return found[1].strip().lower() if found else ""
