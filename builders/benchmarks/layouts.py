"""Find users' own footage, and the annotations that go with it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from builders.benchmarks.reader import split_named
from builders.common.errors import Problem, warning
from builders.common.files import INVENTORY, PICTURES_MARK, children
from builders.media.frames import is_video
from builders.media.images import IMAGE_SUFFIXES

_SUFFIXES = (".txt", ".csv", ".xml")
_BOX_FILES = (
    *(stem + suffix for stem in ("groundtruth", "groundtruth_rect", "boxes", "gt") for suffix in (".txt", ".csv")),
    "annotations.xml",
)
_SENTENCE_FILES = ("nlp.txt", "language.txt")
_FRAME_FOLDERS = ("img", "imgs", "img1", "images", "frames", "color")
_MASK_FOLDERS = ("masks", "annotations")
_NOT_FOOTAGE = (*_SUFFIXES, *IMAGE_SUFFIXES, ".json", ".md", ".ini", ".yaml", ".toml", ".bak", ".srt", ".log", ".py")


class Found(NamedTuple):
    name: str
    split: str
    footage: Path
    boxes: Path | None
    sentence: Path | None


@dataclass
class Listing:
    """What a folder holds, by lower-case name."""

    folder: Path
    paths: list[Path] = field(init=False)

    def __post_init__(self) -> None:
        self.paths = children(self.folder)  # all of them, also those that differ only in case
        self.videos = list(filter(is_video, self.paths))
        self._named = {path.name.casefold(): path for path in self.paths}

    def pick(self, *names: str) -> Path | None:
        return next((self._named[name.casefold()] for name in names if name.casefold() in self._named), None)

    def boxes_for(self, name: str) -> Path | None:
        return self.pick(*(name + suffix for suffix in _SUFFIXES))

    @property
    def has_images(self) -> bool:
        return any(name.endswith(IMAGE_SUFFIXES) for name in self._named)


def walk(root: Path, split: str) -> Iterator[Found | Problem]:
    """`split` serves sequences that are not in a folder named for one."""
    beside = Listing(root.parent)
    return _file(root, beside, split) if root.is_file() else _folder(root, beside, split, frozenset())


def _file(path: Path, beside: Listing, split: str) -> Iterator[Found | Problem]:
    boxes, sentence = beside.boxes_for(path.stem), beside.pick(f"{path.stem}.nlp.txt")
    if is_video(path):
        if boxes is None and len(beside.videos) == 1:
            boxes, sentence = beside.pick(*_BOX_FILES), sentence or beside.pick(*_SENTENCE_FILES)
        yield Found(path.stem, split, path, boxes, sentence)
    elif boxes and not path.name.lower().endswith(_NOT_FOOTAGE):
        message = f"it has the box file {boxes.name}, but is not a known type of video"
        yield warning("unknown footage", path, message, "It is left out. If it is a video, convert it to MP4.")


def _folder(path: Path, beside: Listing, split: str, above: frozenset[str]) -> Iterator[Found | Problem]:
    if _is_our_output(path) or (real := os.path.realpath(path)) in above:  # a link may lead back up
        return
    inside = Listing(path)
    if (pictures := inside.pick("JPEGImages")) and (masks := inside.pick("Annotations")):
        yield from _davis(pictures, masks, split_named(path.name) or split)
        return
    frames = Listing(folder) if (folder := inside.pick(*_FRAME_FOLDERS)) else inside
    boxes = inside.pick(*_BOX_FILES) or beside.boxes_for(path.name)
    boxes = boxes or ((folder := inside.pick("gt")) and Listing(folder).pick("gt.txt"))
    boxes = boxes or (inside.pick(*_MASK_FOLDERS) if frames.has_images else None)
    sentence = inside.pick(*_SENTENCE_FILES) or beside.pick(f"{path.name}.nlp.txt")
    if boxes and (frames.has_images or len(inside.videos) <= 1):
        footage = inside.videos[0] if inside.videos and not frames.has_images else frames.folder
        yield Found(path.name, split, footage, boxes, sentence)
        return
    split, below = split_named(path.name) or split, list[Found | Problem]()
    for each in inside.paths:
        if not each.name.lower().endswith(IMAGE_SUFFIXES):
            below += _folder(each, inside, split, above | {real}) if os.path.isdir(each) else _file(each, inside, split)  # noqa: PTH112
    if frames.has_images and not any(isinstance(each, Found) and each.boxes for each in below):
        yield Found(path.name, split, frames.folder, None, sentence)
    else:
        yield from below


def _davis(pictures: Path, masks: Path, split: str) -> Iterator[Found]:
    """Two trees alike. Of DAVIS's resolutions, the first with masks is read."""
    inside = Listing(pictures)
    if inside.has_images:
        yield Found(pictures.name, split, pictures, masks if masks.is_dir() else None, None)
        return
    folders = [each for each in inside.paths if each.is_dir()]
    resolutions = (inside.pick(name) for name in ("480p", "1080p", "Full-Resolution"))
    for folder in [each for each in resolutions if each and (masks / each.name).is_dir()][:1] or folders:
        yield from _davis(folder, masks / folder.name, split)


def _is_our_output(folder: Path) -> bool:
    """A dataset, an export or the review page's pictures. A run holds nothing that looks like footage."""
    return os.path.exists(folder / INVENTORY) or os.path.exists(folder / PICTURES_MARK)  # noqa: PTH110 (never raises)
