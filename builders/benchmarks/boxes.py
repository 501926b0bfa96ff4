"""Box files and flag files: tables of numbers with one entry a frame."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from builders.benchmarks.columns import Table
from builders.benchmarks.numbers import Sheet
from builders.common.errors import DataError
from builders.common.files import read_text

Boxes = NDArray[np.float64]
Flags = NDArray[np.bool_]

ONE_A_FRAME = "Write x, y, width, height on each line, and `nan,nan,nan,nan` where there is no target."


def read_boxes(path: Path) -> Boxes:
    """(frames, 4) x, y, w, h."""
    sheet = Sheet.read(path, ONE_A_FRAME)
    if table := Table.of(sheet):
        columns = table.read()
        if "frame" in columns and (np.diff(columns["frame"].astype(float)) != 1).any():
            raise sheet.fault("its frames do not go one by one", ONE_A_FRAME)
        return columns["boxes"].astype(float)
    boxes = sheet.numbers(ONE_A_FRAME)
    if boxes.shape[1] != 4:
        raise sheet.fault(f"{boxes.shape[1]} numbers a line, not 4", ONE_A_FRAME)
    return boxes


def read_labels(path: Path, frames: int) -> NDArray[np.float64]:
    """(frames,) numbers, from one line or from one a line."""
    remedy = "Restore the file: it needs one number for each box."
    text = read_text(path).strip()
    if (digits := text[::2]).isascii() and digits.isdigit() and not text[1::2].strip(",\n"):  # as downloaded
        labels = np.frombuffer(digits.encode(), np.uint8).astype(float) - ord("0")
    else:
        labels = Sheet.read(path, remedy).numbers(remedy).ravel()
    if len(labels) != frames:
        raise DataError("bad annotation file", path, f"{len(labels)} values for {frames} boxes", remedy)
    return labels
