"""A tracking sequence as the readers deliver it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from builders.benchmarks.boxes import Boxes, Flags
from builders.common.errors import Problem

if TYPE_CHECKING:
    from builders.media.masks import Patch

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


class GivenMasks(NamedTuple):
    """The masks that come with the annotations, by frame. `look` changes when one does."""

    at: Callable[[int], "Patch | None"]
    look: str


@dataclass(frozen=True, eq=False)
class Sequence:
    """Annotations, and where the frames should be. Frames count from 0 within the annotated range.

    Attributes:
        root: The benchmark's folder, to which stored frame paths are relative.
        boxes: (frames, 4) x, y, w, h in pixels, as the benchmark's file has them.
        origin: The coordinate of the top left pixel in `boxes`: 0 or 1.
        footage: A folder of images or a video file.
        pairing: How boxes meet images. A number is that of box 0's image file. "in order" needs a
            number or an image for each box; "surplus at end" also lets consecutively numbered images run on.
        absent: (frames,) the benchmark's own absence flags, if it has any.
        cuts: (frames,) shot cuts, which MGIT leaves out of its scores.
        withheld: Only the first box is known, as in a test split scored by a server.
        category: The target's class in plain lowercase words, if the benchmark gives it.
        annotated: (frames,) if some frames are not.
        tracked: (frames,) the boxes that a model followed the target to, if any.
        masks_by_name: Its masks are files that are named as their frames are, so numbers may have gaps.
        ends_with_boxes: Though few frames are annotated, `boxes` has a row for each.
        target: Its id, if the footage has several.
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
    annotated: Flags | None = None
    tracked: Flags | None = None
    masks: GivenMasks | None = None
    masks_by_name: bool = False
    target: str = ""
    ends_with_boxes: bool = False

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def is_sparse(self) -> bool:
        return self.withheld or self.annotated is not None

    @property
    def is_open_ended(self) -> bool:
        """Whether its footage may go on past the last row of `boxes`."""
        return self.is_sparse and not self.ends_with_boxes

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
        if self.withheld and self.annotated is None:
            real[1:] = False
        return real if self.absent is None else real & ~self.absent

    @cached_property
    def digest(self) -> str:
        """Changes when a box or an absence flag does."""
        content = np.nan_to_num(self.boxes).astype("<f8").tobytes() + self.visible.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]
