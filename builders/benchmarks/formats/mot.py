"""MOTChallenge's rows: frame, id, x, y, w, h, and then whether the row counts. Frames and pixels count from 1."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from builders.benchmarks.formats.track import Track, Tracks
from builders.benchmarks.numbers import Sheet
from builders.common.errors import warning

LEAST_VISIBLE = 0.2  # below this share, a text would be about what hides the target
_REMEDY = "A MOT row is frame, id, x, y, width, height, with frames from 1."


def read(sheet: Sheet) -> Tracks:
    rows = sheet.numbers(_REMEDY)
    if rows.shape[1] < 6 or not np.isfinite(rows[:, :2]).all() or rows[:, :2].min() < 0:
        raise sheet.fault("it is not MOT's ground truth, in which each row has a frame and a target's id", _REMEDY)
    if rows[:, 0].min() == 0:
        raise sheet.fault("it looks like MOT, but has a frame 0", "Add a header, such as frame,id,x,y,w,h,score,class.")
    counted = rows[:, 6] != 0 if rows.shape[1] > 6 else np.ones(len(rows), bool)
    if not counted.any():
        raise sheet.fault("every MOT row is marked to be ignored, with 0 as its seventh number", _REMEDY)
    targets = np.unique(rows[counted, 1])
    return {f"{each:.0f}": partial(_track, sheet, rows, counted, each, each == targets[0]) for each in targets}


def _track(sheet: Sheet, rows: NDArray[np.float64], counted: NDArray[np.bool_], target: float, first: bool) -> Track:
    own = rows[counted & (rows[:, 1] == target)]
    if own.shape[1] == 9:  # since MOT16
        own[(own[:, 8] >= 0) & (own[:, 8] < LEAST_VISIBLE), 2:6] = np.nan
    boxes = Track.at_frames(sheet.path, own[:, 0] - 1, own[:, 2:6]).boxes
    boxes = np.vstack([boxes, np.full((int(rows[:, 0].max() > len(boxes)), 4), np.nan)])  # it has left
    track = Track(boxes, np.ones(len(boxes), bool), origin=1)
    if first and (ignored := len(np.setdiff1d(rows[:, 1], rows[counted, 1]))):
        message = f"{ignored} targets are marked to be ignored"
        return replace(track, problems=(warning("ignored targets", sheet.path, message, "They are left out."),))
    return track
