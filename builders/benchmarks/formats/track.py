"""One target's annotations, from a file of any format."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from builders.benchmarks.boxes import Boxes, Flags
from builders.benchmarks.sequence import GivenMasks
from builders.common.errors import DataError, Problem

MAX_FRAMES = 5_000_000  # two days of video


@dataclass(frozen=True)
class Track:
    """`boxes` is (frames, 4), and NaN where the target is absent. `Sequence` explains the rest.

    `numbered_from` is the first number in a frame column that goes one by one, so that it may only count the rows.
    """

    boxes: Boxes
    annotated: Flags | None = None
    origin: int = 0
    masks: GivenMasks | None = None
    problems: tuple[Problem, ...] = ()
    numbered_from: int | None = None

    @classmethod
    def at_frames(cls, path: Path, frames: ArrayLike, boxes: ArrayLike) -> "Track":
        """Frames count from 0. Those that are not listed are not annotated."""
        numbers = np.asarray(frames, float)
        wrong = ~((numbers >= 0) & (numbers < MAX_FRAMES) & (numbers == np.floor(numbers)))
        if wrong.any():
            message = f"{numbers[wrong][0]:g} is not a whole frame number below {MAX_FRAMES:,}"
            raise DataError("bad annotation file", path, message, "Give frames by their number, not by their time.")
        places = numbers.astype(int)
        if (counts := np.bincount(places)).max() > 1:
            remedy = "If they are of several targets, add a column `id` that tells them apart."
            raise DataError("bad annotation file", path, f"frame {counts.argmax()} has {counts.max()} boxes", remedy)
        spread = np.full((len(counts), 4), np.nan)
        spread[places] = boxes
        return cls(spread, counts > 0)


# By target, whose id is empty if the file can hold only one. Reading is put off, since one file may hold hundreds.
Tracks = dict[str, Callable[[], Track]]
