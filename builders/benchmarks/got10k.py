"""GOT-10k. It has no sentences, and its test split gives only the first box."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from builders.benchmarks.boxes import Flags, read_boxes, read_labels
from builders.benchmarks.reader import Entry, split_named
from builders.benchmarks.sequence import Key, Sequence
from builders.common.files import read_text, subfolders
from builders.media.geometry import Size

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
    return Sequence(key, root, boxes, 1, folder, 1, absent=absent, category=_meta(folder, "object_class"))


def scoring_facts(sequence: Sequence) -> tuple[Flags | None, Size | None]:
    """The frames that its toolkit leaves out, and the size that it clips boxes to."""
    cover, size = sequence.footage / "cover.label", re.findall(r"\d+", _meta(sequence.footage, "resolution"))
    covered = read_labels(cover, len(sequence)) == 0 if cover.exists() else sequence.absent
    return covered, (int(size[0]), int(size[1])) if len(size) == 2 else None


def _meta(folder: Path, key: str) -> str:
    path = folder / "meta_info.ini"
    found = path.is_file() and re.search(rf"^{key} *[:=] *(.{{0,60}})", read_text(path), re.MULTILINE)
    return found[1].strip().lower() if found else ""
