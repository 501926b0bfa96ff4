"""Box files and flag files: tables of numbers with one entry a frame."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from builders.common.errors import DataError
from builders.common.files import read_text

Boxes = NDArray[np.float64]
Flags = NDArray[np.bool_]

_TO_SPACES = str.maketrans(dict.fromkeys(",;|\"'[]\xa0", " ") | {"\u2212": "-"})
# Where semicolons or tabs part the numbers, a comma is a decimal mark.
_DECIMAL_COMMAS = re.compile(r"^(?:[^;\t\r\n]*[\d\"] ?[;\t]){3}.*", re.MULTILINE)
_COLUMNS = {"x": 0, "left": 0, "y": 1, "top": 1, "w": 2, "width": 2, "h": 3, "height": 3}
_OTHER_CONVENTION = re.compile(r"\b(x_?(2|max|c|cent(er|re))|c_?x|cent(er|re)_?x|right)\b")
_ONE_A_FRAME = "Write x, y, width, height on each line, and `nan,nan,nan,nan` where there is no target."


def read_boxes(path: Path) -> Boxes:
    """(frames, 4) x, y, w, h, exactly as the file has them."""
    header, table = _read_table(path, _ONE_A_FRAME)
    named = sorted((_COLUMNS[name], at) for at, name in enumerate(header) if name in _COLUMNS)
    if [place for place, _ in named] == [0, 1, 2, 3] and len(header) == table.shape[1]:
        extras = np.delete(table, columns := [at for _, at in named], axis=1)
        if extras.shape[1] and not (np.diff(extras, axis=0) == 1).all(axis=0).any():
            raise DataError("bad annotation file", path, "no column counts its frames one by one", _ONE_A_FRAME)
        return table[:, columns]
    if table.shape[1] != 4:
        raise DataError("bad annotation file", path, f"{table.shape[1]} numbers a line, not 4", _ONE_A_FRAME)
    if len(header) == 4 and _OTHER_CONVENTION.search(" ".join(header)):
        raise DataError("bad annotation file", path, "its header names corners or centres", _ONE_A_FRAME)
    return table


def read_labels(path: Path, frames: int) -> NDArray[np.float64]:
    """(frames,) numbers, from one line or from one a line."""
    remedy = "Restore the file: it needs one number for each box."
    text = read_text(path).strip()
    if (digits := text[::2]).isascii() and digits.isdigit() and not text[1::2].strip(",\n"):  # as downloaded
        labels = np.frombuffer(digits.encode(), np.uint8).astype(float) - ord("0")
    else:
        labels = _read_table(path, remedy)[1].ravel()
    if len(labels) != frames:
        raise DataError("bad annotation file", path, f"{len(labels)} values for {frames} boxes", remedy)
    return labels


def _read_table(path: Path, remedy: str) -> tuple[list[str], NDArray[np.float64]]:
    """The last line above the numbers, in words, and the numbers."""
    text = read_text(path)
    if "\r" in text:
        text = text.replace("\r\r\n", "\n")  # Python's csv module on Windows
    if "," in text and (";" in text or "\t" in text):
        pointed = _DECIMAL_COMMAS.sub(lambda line: line[0].replace(",", "."), text)
        if pointed != text and (point := re.search(r"(?<![^;\t\n])-?\d+\.\d{3}\b", text)):
            raise DataError("bad annotation file", path, f"{point[0]} is ambiguous beside decimal commas", remedy)
        text = pointed
    lines = text.translate(_TO_SPACES).rstrip().splitlines()
    start = next((n for n, line in enumerate(lines) if _holds_data(line)), None)
    if start is None:
        raise DataError("bad annotation file", path, "it holds no numbers", remedy)
    header = next((line.casefold().split() for line in reversed(lines[:start]) if line.strip()), [])
    if not header:
        start = 0  # a blank first line may stand for a frame
    elif len(header) == 4 and lines[start - 1].isspace():
        start -= 1  # and so may a row of empty cells under the header
    whole = not header and not any(mark in text for mark in ".eEnN")  # integers parse faster
    try:
        table = np.loadtxt(lines[start:], int if whole else float, ndmin=2, comments=None).astype(float)
        if len(table) == len(lines) - start:
            return header, table
    except ValueError:
        pass
    raise DataError("bad annotation file", path, _first_fault(lines, start), remedy)


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _holds_data(line: str) -> bool:
    """A mistyped first row must not pass for a title, which would shift every box."""
    words = line.split(maxsplit=4)
    numbers = list(map(_is_number, words))
    return any(numbers[:1]) or (len(words) == 4 and (sum(numbers) >= 2 or len(set(words)) == 1))


def _first_fault(lines: list[str], start: int) -> str:
    width = len(lines[start].split())
    for number, line in enumerate(lines[start:], start + 1):
        words = line.split()
        if not words:
            return f"line {number} is blank, so the frames of later lines are unknown"
        if wrong := next((word for word in words if not _is_number(word)), None):
            return f"line {number} has {wrong[:20]!r} where a number belongs"
        if len(words) != width:
            return f"line {number} has {len(words)} numbers, but line {start + 1} has {width}"
    return "it is not a table of plain numbers"
