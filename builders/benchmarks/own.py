"""Users' own footage: video files or folders of frames, each with a box file."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from builders.benchmarks.boxes import read_boxes
from builders.benchmarks.footage import image_names
from builders.benchmarks.reader import Entry, read_sentence, split_named
from builders.benchmarks.sequence import Key, Sequence
from builders.common.errors import DataError
from builders.common.files import children
from builders.media.frames import is_video

_BOX_FILES = tuple(
    stem + suffix for stem in ("groundtruth", "groundtruth_rect", "boxes", "gt") for suffix in (".txt", ".csv")
)
_SENTENCE_FILES = ("nlp.txt", "language.txt")
_FRAME_FOLDERS = ("img", "imgs", "images", "frames", "color")

_Listing = dict[str, Path]  # a folder's content by lower-case name


def find(root: Path, benchmark: str, split: str) -> Iterator[Entry]:
    """`split` serves sequences that are not in a folder named for one."""
    root = root.absolute()
    base = root.parent if root.is_file() else root
    found = list(_walk(root, _listing(root.parent), split))
    uses = Counter(each[:2] for each in found)
    for name, folder_split, footage, boxes, sentence in found:
        if uses[name, folder_split] > 1:  # such as monday/cam.mp4 and tuesday/cam.mp4
            name = "_".join(footage.relative_to(base).with_suffix("").parts)
        key = Key(benchmark, folder_split, name)
        yield Entry(key, base, partial(_read, key, base, footage, boxes, sentence))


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
    inside = _listing(path)
    boxes, sentence = _pick(inside, *_BOX_FILES) or boxes, _pick(inside, *_SENTENCE_FILES) or sentence
    frames = _pick(inside, *_FRAME_FOLDERS) or path
    videos = list(filter(is_video, inside.values()))
    if boxes and (image_names(frames) or len(videos) <= 1):
        yield name, split, videos[0] if videos and not image_names(frames) else frames, boxes, sentence
        return
    split = split_named(path.name) or split
    below = [each for sub in inside.values() if depth for each in _walk(sub, inside, split, depth - 1)]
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
