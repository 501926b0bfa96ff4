"""Which image goes with which box."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from builders.benchmarks.sequence import Sequence
from builders.common.errors import DataError, Problem, warning
from builders.media.frames import Frame, is_video, loaders
from builders.media.images import IMAGE_SUFFIXES, load_reduced


@dataclass(frozen=True)
class Footage:
    """The frames of a sequence's annotated range. `names` is None for a video."""

    path: Path
    length: int
    names: list[str] | None = None
    problems: tuple[Problem, ...] = ()

    def __getitem__(self, frame: int) -> Frame:
        return Frame(self.path, frame) if self.names is None else Frame(self.path / self.names[frame])


def image_names(folder: Path) -> list[str]:
    try:
        names = os.listdir(folder)  # noqa: PTH208 (a Path for each of millions of frames is slow)
    except OSError:
        return []
    return [name for name in names if name.lower().endswith(IMAGE_SUFFIXES) and name[0] != "."]


def pair(sequence: Sequence) -> Footage:
    """Pair boxes with frames, or raise DataError where that would be a guess."""
    path = sequence.footage
    if is_video(path) and path.is_file():
        from builders.media.video import count_frames

        return _in_order(sequence, Footage(path, count_frames(path)))
    names = image_names(path)
    if not names:
        remedy = "Download and unpack the frames, or leave the sequence out with --sequences."
        raise DataError("no frames", path, "no images here", remedy)
    if isinstance(sequence.pairing, int):
        numbered = {int(stem): name for name in sorted(names) if (stem := _stem(name)).isdecimal()}
        if numbered:
            return _by_number(sequence, sequence.pairing, numbered)
    return _in_order(sequence, Footage(path, len(names), _natural_order(names)))


def frame_size(footage: Footage) -> tuple[int, int] | None:
    for index in range(min(footage.length, 10)):
        try:
            if footage.names is None:
                return next(loaders([footage[index]]))().size
            return load_reduced(footage[index].path)[1]
        except DataError:
            continue
    return None


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _natural_order(names: list[str]) -> list[str]:
    if all(_stem(name).isdecimal() for name in names):  # the usual case, and ten times as quick
        return sorted(names, key=lambda name: int(_stem(name)))
    from natsort import natsorted, ns

    return natsorted(names, key=_stem, alg=ns.IGNORECASE)


def _in_order(sequence: Sequence, footage: Footage) -> Footage:
    if footage.length == len(sequence) or sequence.withheld:
        return footage
    counts = f"{len(sequence)} boxes for {footage.length} frames"
    if footage.length < len(sequence):
        raise DataError("more boxes than frames", footage.path, counts, sequence.remedy)
    numbers = [int(re.sub(r"\D", "", _stem(name)) or -2) for name in footage.names or ()]
    if sequence.pairing == "in order" or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        remedy = "Remove stray images, or add a line `nan,nan,nan,nan` for each frame without a box."
        raise DataError("more frames than boxes", footage.path, counts, remedy)
    return replace(footage, length=len(sequence), problems=(_surplus(footage.path, counts),))


def _by_number(sequence: Sequence, first: int, numbered: dict[int, str]) -> Footage:
    """Going by file number, a missing image costs that frame alone and shifts no other."""
    path, low, high = sequence.footage, min(numbered), max(numbered)
    if low == 0 and first > 0:  # renumbered from 0
        first -= 1
    length = high - first + 1 if sequence.withheld else len(sequence)
    counts = f"{length} boxes for {len(numbered)} frames, numbered {low} to {high}"
    if len(numbered) == high - low + 1 == length:
        first = low
    elif low < first and high < first + length - 1:
        raise DataError("unknown numbering", path, counts, "Restore the folder from the download.")
    stem, suffix = _stem(numbered[low]), Path(numbered[low]).suffix
    wanted = range(first, first + length)
    names = [numbered.get(number) or f"{number:0{len(stem)}d}{suffix}" for number in wanted]
    problems = []
    if missing := [number for number in wanted if number not in numbered]:
        message = f"{len(missing)} of {length} images are missing, from {names[missing[0] - first]}"
        problems.append(warning("missing frames", path, message, "Only a missing keyframe costs a text."))
    if high > wanted[-1]:
        problems.append(_surplus(path, counts))
    return Footage(path, length, names, tuple(problems))


def _surplus(path: Path, counts: str) -> Problem:
    return warning("surplus frames", path, counts, "Images after the last box are not used.")
