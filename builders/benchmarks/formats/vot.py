"""VOT's regions, one a line: a box, a polygon, a mask in run lengths, or a code for a frame with no target."""

import numpy as np
from PIL import Image, ImageDraw

from builders.benchmarks.formats.track import Track, Tracks
from builders.benchmarks.numbers import Sheet, words
from builders.benchmarks.sequence import GivenMasks
from builders.media import masks
from builders.media.geometry import Box
from builders.media.images import MAX_PIXELS

_REMEDY = "A VOT line is a box, a polygon's corners, or a mask that starts with `m`."


def read(sheet: Sheet) -> Tracks:
    boxes = np.array([_box(sheet, frame) for frame in range(len(sheet.lines))])
    given = GivenMasks(lambda frame: _mask(sheet, frame), str(sheet.path.stat().st_mtime_ns))
    return {"": lambda: Track(boxes, masks=given)}


def _region(sheet: Sheet, frame: int) -> tuple[bool, list[float]]:
    """Whether it is a mask, and its numbers."""
    line = sheet.lines[frame].strip()
    is_mask = line.startswith("m")
    try:
        numbers = [float(word) for word in words(line.removeprefix("m"))]
        if is_mask and not (min(numbers[2:]) >= 0 and sum(numbers[4:]) <= numbers[2] * numbers[3] <= MAX_PIXELS):
            raise ValueError(line)
        if not is_mask and len(numbers) != 1 and (len(numbers) < 4 or len(numbers) % 2):
            raise ValueError(line)
    except (ValueError, IndexError):
        raise sheet.fault(f"line {sheet.start + frame + 1} is not a box, a polygon or a mask", _REMEDY) from None
    return is_mask, numbers


def _box(sheet: Sheet, frame: int) -> Box:
    is_mask, numbers = _region(sheet, frame)
    if len(numbers) == 1 or not np.isfinite(numbers).all() or (is_mask and not any(numbers[5::2])):
        return (np.nan,) * 4
    if is_mask or len(numbers) == 4:
        return numbers[0], numbers[1], numbers[2], numbers[3]
    xs, ys = numbers[::2], numbers[1::2]
    return min(xs), min(ys), round(max(xs) - min(xs), 6), round(max(ys) - min(ys), 6)


def _mask(sheet: Sheet, frame: int) -> masks.Patch | None:
    """Four corners are a turned box, which SAM improves on."""
    is_mask, numbers = _region(sheet, frame)
    if not (is_mask or len(numbers) > 8):
        return None
    left, top, width, height = map(int, np.nan_to_num(_box(sheet, frame)))
    if not 0 < width * height <= MAX_PIXELS:
        return None
    if is_mask:  # runs of background and target by turns, row by row
        runs = np.array([*numbers[4:], 0], int)
        flat = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
        pixels = np.pad(flat, (0, width * height - len(flat))).reshape(height, width)
    else:
        image = Image.new("1", (width + 2, height + 2))
        ImageDraw.Draw(image).polygon([(x - left, y - top) for x, y in np.reshape(numbers, (-1, 2)).tolist()], 1)
        pixels = np.array(image)
    return masks.Patch(left, top, masks.encode(pixels))
