"""From a sequence to its keyframes: all that generation needs, without the millions of other boxes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import numpy as np

from builders.benchmarks.boxes import Flags
from builders.benchmarks.footage import Footage, pair
from builders.benchmarks.sequence import Official, Sequence
from builders.common.errors import Problem, warning
from builders.media.frames import Frame
from builders.media.geometry import Box, Size
from builders.media.masks import Patch
from builders.store.record import Header, Record, Text


@dataclass(frozen=True, slots=True)
class Keyframe:
    """`box` is as the benchmark has it, if the target is visible. `file` is relative to its root, if any."""

    index: int
    box: Box | None
    file: str | None
    tracked: bool = False
    mask: Patch | None = None

    def under(self, root: str) -> Frame:
        return Frame(Path(root, self.file or ""), self.index)


@dataclass(frozen=True)
class Plan:
    header: Header
    official: tuple[Text, ...]
    keyframes: tuple[Keyframe, ...]
    problems: tuple[Problem, ...] = ()
    wanted: int = 0  # keyframes, with those that have no target


@dataclass(frozen=True)
class Located:
    """A sequence together with what its frames tell: their files, and which boxes lie outside them."""

    sequence: Sequence
    footage: Footage | None
    visible: Flags
    problems: tuple[Problem, ...] = ()

    @property
    def root(self) -> str:
        return str(self.sequence.root.absolute())

    @property
    def length(self) -> int:
        if self.footage:
            return self.footage.length
        ends = [(text.end_frame or 0) + 1 for text in self.sequence.official if self.sequence.is_sparse]
        return max([len(self.sequence), *ends])

    def shows_target(self, index: int) -> bool:
        """False also past the last box, where a sparse sequence's frames go on."""
        if index >= len(self.visible) or not self.visible[index]:
            return False
        size = self.footage.size(index) if self.footage and _may_vary(self.sequence, self.footage) else None
        return size is None or bool(_inside(self.sequence, size, index))

    def keyframe_indices(self, every: int) -> tuple[list[int], int]:
        """Those of `keyframe_indices` whose box is inside its own frame."""
        visible = self.visible.copy()
        for index in takewhile(lambda index: not self.shows_target(index), map(int, np.flatnonzero(visible))):
            visible[index] = False
        annotated = (
            np.ones(1, bool) if self.sequence.withheld and self.sequence.annotated is None else self.sequence.annotated
        )
        indices, absent = keyframe_indices(visible, every, annotated)
        shown = list(filter(self.shows_target, indices))
        return shown, absent + len(indices) - len(shown)

    def keyframe(self, index: int) -> Keyframe:
        sequence = self.sequence
        tracked = sequence.tracked is not None and bool(sequence.tracked[index])
        mask = sequence.masks.at(index) if sequence.masks and not tracked and self.visible[index] else None
        return Keyframe(index, tuple(sequence.boxes[index].tolist()), self.file(index), tracked, mask)

    def neighbours(self, index: int, offsets: Iterable[int]) -> dict[int, Keyframe]:
        """The frames at these offsets that the sequence has."""
        found = {}
        for offset in offsets:
            if offset and 0 <= (at := index + offset) < self.length:
                found[offset] = self.keyframe(at) if self.shows_target(at) else Keyframe(at, None, self.file(at))
        return found

    def file(self, index: int) -> str | None:
        if self.footage is None:
            return None
        return self.footage[index].path.relative_to(self.sequence.root).as_posix()


def locate(sequence: Sequence, *, frames: bool = True) -> Located:
    if not frames:
        return Located(sequence, None, sequence.visible)
    footage, visible = pair(sequence), sequence.visible
    if not (size := footage.first_size):
        return Located(sequence, footage, visible)
    if not _may_vary(sequence, footage):
        visible = visible & _inside(sequence, size, slice(None))
    return Located(sequence, footage, visible, tuple(_like_corners(sequence, size)))


def _may_vary(sequence: Sequence, footage: Footage) -> bool:
    """Whether its frames may differ in size, as users' own images do."""
    return sequence.pairing == "in order" and footage.names is not None


def _inside(sequence: Sequence, size: Size, frames: int | slice) -> Flags:
    return np.asarray((sequence.boxes[frames, :2] - sequence.origin < size).all(axis=-1))


def _like_corners(sequence: Sequence, size: Size) -> Iterator[Problem]:
    """As corners they would all fit the frame. As sizes they reach far outside it, or grow with their distance."""
    if sequence.pairing != "in order" or sequence.masks or not sequence.visible.any():
        return
    starts, ends = np.hsplit(sequence.boxes[sequence.visible], 2)
    if (ends > starts).all() and (ends <= np.add(size, 1)).all():
        outside = (starts + ends > np.multiply(size, 1.1)).any(axis=1).mean() > 0.5
        if outside or ((ends - starts).std(axis=0) < ends.std(axis=0) / 3).any():
            remedy = "If they are, put the header `x1,y1,x2,y2` above them."
            yield warning("boxes like corners", sequence.footage, "they are read as x, y, width, height", remedy)


def keyframe_indices(visible: Flags, every: int, annotated: Flags | None = None) -> tuple[list[int], int]:
    """The frames to describe, and the number of keyframes that have no target.

    A keyframe that is not annotated gives way to the next frame that is, before the following keyframe.
    """
    grid = np.arange(0, len(visible), every)
    if annotated is not None:
        frames = np.flatnonzero(annotated)
        grid = frames[np.unique(frames // every, return_index=True)[1]]
    indices = {*grid[visible[grid]].tolist(), *np.flatnonzero(visible)[:1].tolist()}
    return sorted(indices), int((~visible[grid]).sum())


def make_plan(located: Located, every: int) -> Plan:
    sequence = located.sequence
    indices, absent = located.keyframe_indices(every)
    official, problems = _official_texts(located)
    if not indices and not (sequence.withheld and np.isnan(sequence.boxes).all()):
        remedy = "Boxes are x, y, width, height in pixels; fractions of the frame are not read."
        message = "no frame has a visible target, so nothing is described"
        problems.append(Problem("error", "no target", str(sequence.footage), message, remedy))
    header = Header(
        key=sequence.key,
        root=located.root,
        length=located.length,
        origin=sequence.origin,
        digest=sequence.digest,
        first=indices[0] if indices else None,
        absent_keyframes=absent,
        withheld=sequence.withheld,
        footage=sequence.relative_footage if located.footage else "",
        category=sequence.category,
        target=sequence.target,
    )
    wanted = len(indices) + absent if sequence.is_sparse else -(-located.length // every)
    found = (*sequence.problems, *located.problems, *(located.footage.problems if located.footage else ()), *problems)
    return Plan(header, official, tuple(map(located.keyframe, indices)), found, wanted)


def same_official(record: Record, sequence: Sequence) -> bool:
    """Whether a stored record still has the sequence's own text. Needs no frames."""
    spans = _spans(sequence.official, record.header.length)[0]
    stored = {(text.raw, text.frame, text.end_frame, text.level) for text in record.official}
    return stored == {(span.text, span.frame, span.end_frame, span.level) for span in spans}


def _official_texts(located: Located) -> tuple[tuple[Text, ...], list[Problem]]:
    sequence = located.sequence
    spans, faults = _spans(sequence.official, located.length)
    texts = []
    for span in spans:
        given = span.frame < len(sequence) and (span.frame == 0 or not sequence.withheld)
        known = given and np.isfinite(sequence.boxes[span.frame]).all() and not located.keyframe(span.frame).tracked
        box = located.keyframe(span.frame).box if known else None
        file = located.file(span.frame)
        texts.append(Text("official", span.frame, span.text, "official", box, file, span.end_frame, span.level))
    remedy = "Ranges are fitted to the video. If one is far off, the file may be another video's."
    return tuple(texts), [warning("official range", sequence.key, fault, remedy) for fault in faults]


def _spans(texts: tuple[Official, ...], length: int) -> tuple[list[Official], list[str]]:
    """Each text with a range inside the video. One with no usable end holds until the next of its level."""
    spans, faults = [], []
    for at, text in enumerate(texts):
        end = text.end_frame
        if end is None or end < text.frame:
            later = [each.frame for each in texts[at + 1 :] if each.level == text.level]
            end = later[0] - 1 if later and later[0] >= text.frame else length - 1
        name = f"{text.level} text for frames {text.frame} to {text.end_frame}"
        if not 0 <= text.frame <= min(end, length - 1):
            faults.append(f"{name} covers none of the {length} frames and is left out")
            continue
        if end >= length:
            faults.append(f"{name} runs past the {length} frames")
        spans.append(replace(text, end_frame=min(end, length - 1)))
    return spans, faults
