"""Users' own footage: video files or folders of frames, with annotations in any of the `formats`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from builders.benchmarks import formats
from builders.benchmarks.boxes import Flags, read_labels
from builders.benchmarks.footage import pair
from builders.benchmarks.formats.track import Track
from builders.benchmarks.layouts import Found, walk
from builders.benchmarks.reader import Entry, read_sentence
from builders.benchmarks.sequence import Key, Sequence
from builders.common.errors import DataError, Problem, Refusal
from builders.media.geometry import Box

NO_BOXES = "no box file"
_ABSENCE_FILES = ("absence.label", "absent.txt", "absence.txt", "full_occlusion.txt", "out_of_view.txt")


def find(
    root: Path, benchmark: str, split: str, long_names: bool, known: frozenset[str], box: Box | None
) -> Iterator[Entry | Problem]:
    """A sequence is named after its own file or folder, and its target's id if there are several.

    With `long_names`, or if that name is `known` already, it is named after its whole path below the root, as in
    `monday_cam`. A `box` on the first frame takes the place of any annotations.
    """
    root = root.resolve() if ".." in root.parts else root.absolute()
    base, items = root.parent if root.is_file() else root, list(walk(root, split))
    if box and (count := sum(isinstance(item, Found) for item in items)) > 1:
        raise Refusal(f"--box is for one video or one folder of frames, and {root} has {count}.")
    for item in items:
        if isinstance(item, Problem):
            yield item
            continue
        long_name = (
            "_".join(item.footage.relative_to(base).with_suffix("").parts) if item.footage != base else item.name
        )
        for target, track in _tracks(item, box).items():
            suffix = re.sub(r"[^\w.-]", "_", target and f"-{target}")
            short, long = item.name + suffix, long_name + suffix
            key = Key(benchmark, item.split, long if long_names or long in known else short)
            yield Entry(key, base, partial(_read, key, base, item, target, track), footage=item.footage, target=target)


def _tracks(found: Found, box: Box | None) -> formats.Tracks:
    def missing() -> Track:
        remedy = "Put groundtruth.txt in the sequence's folder, or <name>.txt beside the video. Or give --box X,Y,W,H."
        raise DataError(NO_BOXES, found.footage, "no boxes were found for it", remedy)

    if box:
        return {"": lambda: Track(np.array([box], float), np.ones(1, bool))}
    return formats.tracks(found.boxes, found.footage) if found.boxes else {"": missing}


def _read(key: Key, root: Path, found: Found, target: str, read_track: Callable[[], Track]) -> Sequence:
    track, (official, problems) = read_track(), read_sentence(None if target else found.sentence)
    known = len(track.boxes) if track.annotated is None else track.annotated.sum()
    sequence = Sequence(
        key,
        root,
        track.boxes,
        track.origin,
        found.footage,
        "in order",
        official,
        withheld=bool(known == 1),
        problems=(*track.problems, *problems),
        annotated=track.annotated,
        masks=track.masks,
        masks_by_name=bool(found.boxes and found.boxes.is_dir()),
        target=target,
    )
    if track.numbered_from and _has_as_many_frames(sequence, int(known)):  # its numbers only count the rows
        sequence = replace(sequence, boxes=track.boxes[track.numbered_from :], annotated=None)
    absent = ~(sequence.boxes[:, 2:].min(axis=1) > 0)
    if found.boxes and not target and not sequence.withheld:
        absent |= _marked_absent(found, len(sequence))
    return replace(sequence, absent=absent)


def _has_as_many_frames(sequence: Sequence, count: int) -> bool:
    try:
        return pair(replace(sequence, boxes=sequence.boxes[:1], withheld=True, annotated=None)).length == count
    except DataError:
        return False


def _marked_absent(found: Found, frames: int) -> Flags:
    """By the files beside the boxes: `absence.label` in a sequence's folder, or `cat.absence.label` for `cat.txt`."""
    assert found.boxes
    prefix, absent = f"{found.name}." * (found.boxes.stem == found.name), np.zeros(frames, bool)
    for name in (*_ABSENCE_FILES, "cover.label"):
        if (path := found.boxes.with_name(prefix + name)).is_file():
            absent |= (read_labels(path, frames) > 0) == (name in _ABSENCE_FILES)
    return absent
