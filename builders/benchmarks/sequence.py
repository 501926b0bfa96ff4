"""A tracking sequence as the readers deliver it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from builders.benchmarks.boxes import Boxes, Flags
from builders.common.errors import Problem

SPLITS = ("train", "validation", "test")


class Key(NamedTuple):
    """A name alone is no key: TNL2K has one in both splits."""

    benchmark: str
    split: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)


@dataclass(frozen=True)
class Official:
    """One of the benchmark's own texts. Without `end_frame` it holds to the end."""

    text: str
    frame: int = 0
    end_frame: int | None = None
    level: str | None = None


@dataclass(frozen=True, eq=False)
class Sequence:
    """Annotations, and where the frames should be. Frames count from 0 within the annotated range.

    Attributes:
        root: The benchmark's folder, to which stored frame paths are relative.
        boxes: (frames, 4) x, y, w, h in pixels, as the benchmark's file has them.
        origin: The coordinate of the top left pixel in `boxes`: 0 or 1.
        footage: A folder of images or a video file.
        pairing: How boxes meet images. A number is that of box 0's image file. "in order" needs as
            many images as boxes; "surplus at end" also lets consecutively numbered images run on.
        absent: (frames,) the benchmark's own absence flags, if it has any.
        cuts: (frames,) shot cuts, which MGIT leaves out of its scores.
        withheld: Only the first box is known, as in a test split scored by a server.
        category: The target's class in plain lowercase words, if the benchmark gives it.
        remedy: What to do when there are fewer images than boxes.
    """

    key: Key
    root: Path
    boxes: Boxes
    origin: int
    footage: Path
    pairing: int | Literal["in order", "surplus at end"]
    official: tuple[Official, ...] = ()
    absent: Flags | None = None
    cuts: Flags | None = None
    withheld: bool = False
    problems: tuple[Problem, ...] = ()
    remedy: str = "There must be one box for each frame: restore what is missing."
    category: str = ""

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def relative_footage(self) -> str:
        return self.footage.relative_to(self.root).as_posix()

    @cached_property
    def visible(self) -> Flags:
        """(frames,) whether there is a target to describe. A 1x1 box is a placeholder."""
        x, y, w, h = self.boxes.T
        with np.errstate(invalid="ignore"):
            real = np.isfinite(x + y + w + h) & (w > 0) & (h > 0) & ((w > 1) | (h > 1))
            real &= (x + w > self.origin) & (y + h > self.origin)
        if self.withheld:
            real[1:] = False
        return real if self.absent is None else real & ~self.absent

    @cached_property
    def digest(self) -> str:
        """Changes when a box or an absence flag does."""
        content = np.nan_to_num(self.boxes).astype("<f8").tobytes() + self.visible.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]
