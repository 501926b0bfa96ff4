"""One result file's boxes, in line with its sequence's frames."""

from pathlib import Path

import numpy as np

from builders.benchmarks.boxes import ONE_A_FRAME, Boxes, read_boxes
from builders.benchmarks.numbers import Sheet
from builders.benchmarks.otb import FIRST_IMAGE, TIGER1_FRAMES, TIGER1_SKIPPED
from builders.common.errors import DataError

# Frames that a toolkit scores, where the download has more.
_SCORED = {"paddle-1": 2500}


def read_result(path: Path, name: str, true: Boxes) -> tuple[Boxes, slice]:
    """The boxes, and the frames of `true` that they are for. There may be more boxes than those, or fewer."""
    boxes, start = _boxes(path, true), 0
    if name == "Tiger1":  # most trackers start at its sixth frame, and some copies of its boxes do too
        late = TIGER1_SKIPPED * ((len(boxes) < TIGER1_FRAMES) - (len(true) < TIGER1_FRAMES))
        if {len(boxes), len(true)} == {TIGER1_FRAMES, TIGER1_FRAMES - TIGER1_SKIPPED}:
            boxes, start = boxes[max(0, -late) :], max(0, late)
    elif name == "David" and len(boxes) - len(true) == FIRST_IMAGE[name] - 1:  # a result for all its images
        boxes = boxes[-len(true) :]
    x, y, width, height = true[start]
    if max(x, y) > 3 and abs(boxes[0] - [x, y, x + width, y + height]).max() <= 1.5:
        remedy = "The folder is not scored. Write x, y, width, height, or put the header `x1,y1,x2,y2` above the boxes."
        raise DataError("result in corners", path, "its first box is the true one as two corners", remedy)
    return boxes, slice(start, len(boxes) if len(boxes) == _SCORED.get(name) else None)


def _boxes(path: Path, true: Boxes) -> Boxes:
    try:
        return read_boxes(path)
    except DataError:
        sheet = Sheet.read(path, ONE_A_FRAME)
        if sheet.first_line.strip() != "1":  # VOT's code for the frame on which a tracker starts
            raise
    if any(line.strip() in ("1", "2") for line in sheet.lines[1:]):
        raise sheet.fault("the tracker was restarted after a failure", "Use VOT's unsupervised experiment.")
    from builders.benchmarks.formats import vot  # slow to import

    return np.vstack([true[:1], vot.read(sheet)[""]().boxes[1:]])
