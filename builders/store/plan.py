"""From a sequence to its keyframes: all that generation needs, without the millions of other boxes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from builders.benchmarks.boxes import Flags
from builders.benchmarks.footage import Footage, frame_size, pair
from builders.benchmarks.sequence import Official, Sequence
from builders.common.errors import Problem, warning
from builders.media.frames import Frame
from builders.media.geometry import Box
from builders.store.record import Header, Record, Text


@dataclass(frozen=True, slots=True)
class Keyframe:
    """`box` is as the benchmark has it, if the target is visible. `file` is relative to its root, if any."""

    index: int
    box: Box | None
    file: str | None

    def under(self, root: str) -> Frame:
        return Frame(Path(root, self.file or ""), self.index)


@dataclass(frozen=True)
class Plan:
    header: Header
    official: tuple[Text, ...]
    keyframes: tuple[Keyframe, ...]
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Located:
    """A sequence together with what its frames tell: their files, and which boxes lie outside them."""

    sequence: Sequence
    footage: Footage | None
    visible: Flags

    @property
    def root(self) -> str:
        return str(self.sequence.root.absolute())

    @property
    def length(self) -> int:
        if self.footage:
            return self.footage.length
        ends = [(text.end_frame or 0) + 1 for text in self.sequence.official if self.sequence.withheld]
        return max([len(self.sequence), *ends])

    def shows_target(self, index: int) -> bool:
        """False also past the last box, where a withheld sequence's frames go on."""
        return index < len(self.visible) and bool(self.visible[index])

    def keyframe(self, index: int) -> Keyframe:
        return Keyframe(index, tuple(self.sequence.boxes[index].tolist()), self.file(index))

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
    if size := frame_size(footage):
        x, y = sequence.boxes[:, :2].T - sequence.origin
        visible = visible & (x < size[0]) & (y < size[1])
    return Located(sequence, footage, visible)


def keyframe_indices(visible: Flags, every: int) -> tuple[list[int], int]:
    """The frames to describe, and the number of keyframes that have no target."""
    grid = np.arange(0, len(visible), every)
    indices = {*grid[visible[grid]].tolist(), *np.flatnonzero(visible)[:1].tolist()}
    return sorted(indices), int((~visible[grid]).sum())


def make_plan(located: Located, every: int) -> Plan:
    sequence = located.sequence
    indices, absent = keyframe_indices(located.visible[:1] if sequence.withheld else located.visible, every)
    official, problems = _official_texts(located)
    if not indices and not sequence.withheld:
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
    )
    found = (*sequence.problems, *(located.footage.problems if located.footage else ()), *problems)
    return Plan(header, official, tuple(map(located.keyframe, indices)), found)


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
        known = (span.frame == 0 or not sequence.withheld) and np.isfinite(sequence.boxes[span.frame]).all()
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
