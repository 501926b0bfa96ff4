"""Where a target is in its frame, how large, and where it is going: from boxes alone, and never from a later one."""

import math
from typing import NamedTuple

from builders.media.geometry import Rect, Size

SIDE_BAND, END_BAND = 0.4, 0.3  # of the width and the height, for the box's centre
SMALL, LARGE = 0.005, 0.4  # of the frame's area
LEAST_MOVE = 0.3  # of the box's mean side, and no less than...
LEAST_SHARE = 0.02  # of the frame's


class Placement(NamedTuple):
    """`position` is such as `on the left`; `size` is `small` or `large`; `heading` is such as `left` or `up`."""

    position: str
    size: str | None
    heading: str | None

    @classmethod
    def of(cls, rect: Rect, frame: Size, earlier: Rect | None) -> "Placement":
        share = rect.area / (frame[0] * frame[1])
        size = "small" if share < SMALL else "large" if share > LARGE else None
        return cls(_position(rect, frame), size, earlier and _heading(earlier, rect, frame))


def _position(rect: Rect, frame: Size) -> str:
    x, y = (at / side for at, side in zip(rect.centre, frame, strict=True))
    side = "left" if x < SIDE_BAND else "right" if x > 1 - SIDE_BAND else None
    end = "top" if y < END_BAND else "bottom" if y > 1 - END_BAND else None
    if side and end:
        return f"at the {end} {side}"
    return f"on the {side}" if side else f"at the {end}" if end else "in the center"


def _heading(earlier: Rect, rect: Rect, frame: Size) -> str | None:
    across, down = (now - then for now, then in zip(rect.centre, earlier.centre, strict=True))
    least = max(LEAST_MOVE * math.sqrt(rect.area), LEAST_SHARE * math.sqrt(frame[0] * frame[1]))
    if max(abs(across), abs(down)) < least:
        return None
    if abs(across) >= abs(down):
        return "left" if across < 0 else "right"
    return "up" if down < 0 else "down"
