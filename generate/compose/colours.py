"""Which colour words a target's own pixels allow."""

import numpy as np
from PIL import Image

from builders.media.geometry import Rect
from generate.nouns import COLOURLESS, COLOURS

# In degrees, and generous: this only rules a colour out.
_HUES = {
    "red": (330, 25),
    "orange": (5, 50),
    "yellow": (30, 75),
    "green": (55, 185),
    "blue": (170, 265),
    "purple": (235, 330),
    "pink": (290, 25),
}
LEAST_SATURATION, LEAST_SHARE, INSET = 0.12, 0.2, 0.25  # a box's edges and corners show the neighbours
GREY = 12  # of 255: the most that channels differ by in a picture without colour


def missing_colours(image: Image.Image, rect: Rect) -> set[str]:
    """Those that too little of the middle of the box has. A model often gives a target its neighbour's colour."""
    across, down = INSET * rect.width, INSET * rect.height
    middle = image.crop(Rect(rect.left + across, rect.top + down, rect.right - across, rect.bottom - down).pixels)
    hue, saturation, _ = np.asarray(middle.resize((32, 32)).convert("HSV")).T / 255
    shares = {
        name: np.mean((saturation > LEAST_SATURATION) & ((360 * hue - start) % 360 <= (stop - start) % 360))
        for name, (start, stop) in _HUES.items()
    }
    return {name for name, share in shares.items() if share < LEAST_SHARE}


def impossible_colours(image: Image.Image, rect: Rect) -> frozenset[str]:
    """In black-and-white footage, every hue."""
    is_grey = np.ptp(np.asarray(image.crop(rect.pixels)), axis=2).max() <= GREY
    return COLOURS - COLOURLESS if is_grey else frozenset()
