"""The record that flows through generation, and the parts that models play."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from builders.benchmarks.sequence import Key
from builders.media.geometry import Rect
from builders.store.record import Style

Pixels = NDArray[np.bool_]


@dataclass(frozen=True)
class Mask:
    """`pixels` is (height, width) and never empty. `iou` is between the box and SAM's best mask's extent."""

    pixels: Pixels
    source: str
    iou: float


@dataclass(frozen=True)
class Caption:
    raw: str
    cut_off: bool


@dataclass(frozen=True, eq=False)
class Target:
    """An object in an RGB image, gaining a mask and then texts on its way.

    Attributes:
        rect: Its box, inside the image.
        closer: Describe it from a closer view than usual, as a second try.
        view: What the describer was shown; see `builders.store.record.Text`.
        fit: How well each text suits the target, once checked.
    """

    key: Key
    frame: int
    image: Image.Image
    rect: Rect
    closer: bool = False
    mask: Mask | None = None
    captions: dict[Style, Caption] = field(default_factory=dict)
    view: str | None = None
    fit: dict[Style, float] = field(default_factory=dict)

    def crop(self, margin: float, least_share: float) -> Image.Image:
        """The target with some context, at least `least_share` of the image's short side across."""
        window = self.rect.with_context(self.image.size, margin, least_share * min(self.image.size))
        return self.image.crop(window.pixels)

    def seed(self, seed: int, style: Style) -> int:
        """Depends on what is asked, and not on when or where."""
        name = f"{seed}/{self.key}/{self.frame}/{style}/{self.closer}"
        return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8])


class Segmenter(Protocol):
    def segment(self, targets: Iterable[Target]) -> Iterator[Target]:
        """Yield each target with its `mask`."""


class Describer(Protocol):
    def describe(self, targets: Iterable[Target]) -> Iterator[Target]:
        """Yield each target with what was `said` in both styles, in any order."""
