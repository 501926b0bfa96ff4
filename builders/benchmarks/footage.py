"""Which image goes with which box."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from builders.benchmarks.numbering import image_names, in_order, renumbered, series, stem
from builders.benchmarks.sequence import Sequence
from builders.common.errors import DataError, Problem, warning
from builders.media.frames import Frame, is_video, loaders
from builders.media.geometry import Size
from builders.media.images import image_size

MOST_MISSING = 0.1  # of a series of numbers; with more, the images were sampled and are not lost
_SAY_WHICH = "Otherwise add a header and a column `frame`, which says which frame each box is on."


@dataclass(frozen=True)
class Footage:
    """The frames of a sequence's annotated range. `names` is None for a video. `missing` frames have no file."""

    path: Path
    length: int
    names: list[str] | None = None
    problems: tuple[Problem, ...] = ()
    missing: tuple[int, ...] = ()

    def __getitem__(self, frame: int) -> Frame:
        return Frame(self.path, frame) if self.names is None else Frame(self.path / self.names[frame])

    def size(self, frame: int) -> Size | None:
        """None if that frame cannot be read."""
        try:
            return next(loaders([self[frame]]))().size if self.names is None else image_size(self[frame].path)
        except DataError:
            return None

    @property
    def first_size(self) -> Size | None:
        return next(filter(None, map(self.size, range(min(self.length, 10)))), None)


def pair(sequence: Sequence) -> Footage:
    """Pair boxes with frames, or raise DataError where that would be a guess."""
    path = sequence.footage
    if is_video(path) and path.is_file():
        from builders.media.video import count_frames

        return _matched(sequence, Footage(path, count_frames(path)))
    names = image_names(path)
    if not names:
        remedy = "Download and unpack the frames, or leave the sequence out with --sequences."
        raise DataError("no frames", path, "no images here", remedy)
    if isinstance(sequence.pairing, int):
        numbered = {int(number): name for name in sorted(names) if (number := stem(name)).isdecimal()}
        if numbered:
            return _by_number(sequence, sequence.pairing, numbered)
    if sequence.pairing == "in order" and not sequence.masks_by_name and (footage := _as_series(sequence, names)):
        return footage
    return _matched(sequence, Footage(path, len(names), in_order(names)))


def _as_series(sequence: Sequence, names: list[str]) -> Footage | None:
    """Own images go by their numbers, if they are one series that few are missing from."""
    numbered = series(names)
    span = max(numbered, default=0) - min(numbered, default=1) + 1
    fits = span >= len(sequence) if sequence.is_open_ended else span == len(sequence)
    few_missing = span - len(numbered) <= max(1, MOST_MISSING * span) if sequence.is_open_ended else True
    if not (fits and few_missing and 2 * len(numbered) > len(names)):
        return None
    footage = _by_number(sequence, min(numbered), numbered)
    if strays := sorted(set(names).difference(numbered.values())):
        message = f"{len(strays)} images are not numbered as the rest are, such as {strays[0]}"
        footage = replace(
            footage, problems=(*footage.problems, warning("stray images", footage.path, message, "They are not used."))
        )
    return footage


def _matched(sequence: Sequence, footage: Footage) -> Footage:
    if footage.length == len(sequence) or (sequence.is_open_ended and footage.length > len(sequence)):
        return footage
    if sequence.is_open_ended:
        message = f"a box is on frame {len(sequence) - 1}, counted from 0, but there are {footage.length} frames"
        raise DataError("more boxes than frames", footage.path, message, "Check how the frames were counted.")
    counts = f"{len(sequence)} boxes for {footage.length} frames"
    kind = "more boxes than frames" if footage.length < len(sequence) else "more frames than boxes"
    if footage.names is None:
        remedy = f"If the boxes were made at another frame rate, convert the video to that rate. {_SAY_WHICH}"
        raise DataError(kind, footage.path, counts, remedy)
    if footage.length < len(sequence):
        raise DataError(kind, footage.path, counts, sequence.remedy)
    numbers = [int(re.sub(r"\D", "", stem(name)) or -2) for name in footage.names]
    if sequence.pairing == "in order" or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        remedy = "Remove any images that are not frames." + f" {_SAY_WHICH}" * (sequence.pairing == "in order")
        raise DataError(kind, footage.path, counts, remedy)
    return replace(footage, length=len(sequence), problems=(_surplus(footage.path, counts),))


def _by_number(sequence: Sequence, first: int, numbered: dict[int, str]) -> Footage:
    """Going by file number, a missing image costs that frame alone and shifts no other."""
    path, low, high = sequence.footage, min(numbered), max(numbered)
    if low == 0 and first > 0:  # renumbered from 0
        first -= 1
    length = high - first + 1 if sequence.is_open_ended else len(sequence)
    counts = f"{length} boxes for {len(numbered)} frames, numbered {low} to {high}"
    if len(numbered) == high - low + 1 == length:
        first = low
    elif low < first and high < first + length - 1:
        raise DataError("unknown numbering", path, counts, "Restore the folder from the download.")
    wanted = range(first, first + length)
    names = [numbered.get(number) or renumbered(numbered[low], number) for number in wanted]
    problems = []
    if missing := [number for number in wanted if number not in numbered]:
        message = f"{len(missing)} of {length} images are missing, from {names[missing[0] - first]}"
        problems.append(warning("missing frames", path, message, "Only a missing keyframe costs a text."))
    if high > wanted[-1]:
        problems.append(_surplus(path, counts))
    return Footage(path, length, names, tuple(problems), tuple(number - first for number in missing))


def _surplus(path: Path, counts: str) -> Problem:
    return warning("surplus frames", path, counts, "Images after the last box are not used.")
