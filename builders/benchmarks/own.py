"""Users' own footage: video files or folders of frames, each with a box file."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from builders.benchmarks.boxes import read_boxes
from builders.benchmarks.footage import image_names
from builders.benchmarks.reader import Entry, read_sentence, split_named
from builders.benchmarks.sequence import Key, Sequence
from builders.common.errors import DataError
from builders.common.files import INVENTORY, PICTURES_MARK, children
from builders.media.frames import is_video

_BOX_FILES = tuple(
    stem + suffix for stem in ("groundtruth", "groundtruth_rect", "boxes", "gt") for suffix in (".txt", ".csv")
)
_SENTENCE_FILES = ("nlp.txt", "language.txt")
_FRAME_FOLDERS = ("img", "imgs", "images", "frames", "color")

_Listing = dict[str, Path]  # a folder's content by lower-case name


def find(root: Path, benchmark: str, split: str, long_names: bool, known: frozenset[str]) -> Iterator[Entry]:
    """`split` serves sequences that are not in a folder named for one.

    A sequence is named after its own file or folder. With `long_names`, or if that name is `known`
    already, it is named after its whole path below the root, as in `monday_cam`.
    """
    root = root.resolve() if ".." in root.parts else root.absolute()
    base = root.parent if root.is_file() else root
    for name, folder_split, footage, boxes, sentence in _walk(root, _listing(root.parent), split):
        long_name = "_".join(footage.relative_to(base).with_suffix("").parts) if footage != base else name
        key = Key(benchmark, folder_split, long_name if long_names or long_name in known else name)
        yield Entry(key, base, partial(_read, key, base, footage, boxes, sentence), footage=footage)


def _is_our_output(folder: Path) -> bool:
    """A dataset, an export or the review page's pictures. A run holds nothing that looks like footage."""
    return os.path.exists(folder / INVENTORY) or os.path.exists(folder / PICTURES_MARK)  # noqa: PTH110 (never raises)


def _listing(folder: Path) -> _Listing:
    return {path.name.casefold(): path for path in children(folder)}


def _pick(listing: _Listing, *names: str) -> Path | None:
    return next((listing[name.casefold()] for name in names if name.casefold() in listing), None)


def _walk(
    path: Path, beside: _Listing, split: str, depth: int = 3
) -> Iterator[tuple[str, str, Path, Path | None, Path | None]]:
    """Yield the name, split, footage, box file and sentence file of each sequence at or below `path`."""
    name = path.stem if path.is_file() else path.name
    boxes, sentence = _pick(beside, f"{name}.txt", f"{name}.csv"), _pick(beside, f"{name}.nlp.txt")
    if path.is_file():
        if is_video(path):
            if boxes is None and sum(map(is_video, beside.values())) == 1:
                boxes, sentence = _pick(beside, *_BOX_FILES), sentence or _pick(beside, *_SENTENCE_FILES)
            yield name, split, path, boxes, sentence
        return
    if _is_our_output(path):
        return
    held = children(path)  # all of them, also those that differ only in case
    inside = {each.name.casefold(): each for each in held}
    boxes, sentence = _pick(inside, *_BOX_FILES) or boxes, _pick(inside, *_SENTENCE_FILES) or sentence
    frames = _pick(inside, *_FRAME_FOLDERS) or path
    videos = list(filter(is_video, held))
    if boxes and (image_names(frames) or len(videos) <= 1):
        yield name, split, videos[0] if videos and not image_names(frames) else frames, boxes, sentence
        return
    split = split_named(path.name) or split
    below = [each for sub in held if depth for each in _walk(sub, inside, split, depth - 1)]
    if not any(each[3] for each in below) and image_names(frames):
        yield name, split, frames, None, sentence
    else:
        yield from below


def _read(key: Key, root: Path, footage: Path, box_file: Path | None, sentence: Path | None) -> Sequence:
    if box_file is None:
        remedy = "Put groundtruth.txt in the sequence's folder, or <name>.txt beside the video."
        raise DataError("no box file", footage, "no boxes were found for it", remedy)
    boxes = read_boxes(box_file)
    official, problems = read_sentence(sentence)
    absent = ~(boxes[:, 2:].min(axis=1) > 0)
    return Sequence(
        key, root, boxes, 0, footage, "in order", official, absent, withheld=len(boxes) == 1, problems=problems
    )
