"""The record that flows through generation, and the parts that models play."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from builders.media.geometry import Rect
from builders.store.record import Text

Pixels = NDArray[np.bool_]


@dataclass(frozen=True)
class Mask:
    """`pixels` is (height, width) and never empty. `iou` is between the box and SAM's best mask's extent."""

    pixels: Pixels
    source: str
    iou: float


@dataclass(frozen=True)
class Caption:
    """A model's own words. `builders.store.record.Text` explains the fields."""

    raw: str
    cut_off: bool = False
    view: str | None = "frame"
    fit: float | None = None

    def as_text(self, style: str, frame: int = 0) -> Text:
        return Text(style, frame, self.raw, "", cut_off=self.cut_off, view=self.view, fit=self.fit)


class Neighbour(NamedTuple):
    """A frame near the keyframe. `rect` is None where the target's place is unknown."""

    image: Image.Image
    rect: Rect | None


@dataclass(frozen=True, eq=False)
class Target:
    """An object in an RGB image. It gains a mask, then captions, then their scores.

    Attributes:
        rect: Its box, inside the image.
        styles: The captions that are wanted.
        identity: Seeds its random draws.
        neighbours: By offset from this frame.
        closer: Describe it from a closer view than usual, as a second try.
        mask: None until it is segmented, and without a segmenter.
        failure: Why it could not be described.
        tag: Whatever the caller wants back with it.
    """

    image: Image.Image
    rect: Rect
    styles: tuple[str, ...] = ()
    identity: str = ""
    neighbours: dict[int, Neighbour] = field(default_factory=dict)
    closer: bool = False
    mask: Mask | None = None
    captions: dict[str, Caption] = field(default_factory=dict)
    failure: str | None = None
    tag: Any = None

    @property
    def pixels(self) -> Pixels:
        """(height, width): its mask, or without one its box."""
        return self.mask.pixels if self.mask else self.rect.mask(self.image.size)

    def seed(self, seed: int, style: str) -> int:
        """Depends on what is asked, and not on when or where."""
        return int.from_bytes(hashlib.sha256(f"{seed}/{self.identity}/{style}/{self.closer}".encode()).digest()[:8])


class Segmenter(Protocol):
    def segment(self, targets: Iterable[Target]) -> Iterator[Target]:
        """Yield each target with a `mask`. One that has a mask keeps it."""


class Describer(Protocol):
    def describe(self, targets: Iterable[Target]) -> Iterator[Target]:
        """Yield each target, in any order, with `captions` for its `styles` or else with a `failure`.

        All styles of one target have the same views and frames.
        """
