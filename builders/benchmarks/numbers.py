"""Text files of numbers, as people save them."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from builders.common.errors import DataError
from builders.common.files import read_text

_TO_SPACES = str.maketrans(dict.fromkeys(",;|\"'[]\xa0", " ") | {"\u2212": "-"})
# Where semicolons or tabs part the numbers, a comma is a decimal mark.
_DECIMAL_COMMAS = re.compile(r"^(?:[^;\t\r\n]*[\d\"] ?[;\t]){3}.*", re.MULTILINE)


class Sheet(NamedTuple):
    """`heading` is the last line above the data, which may be a header or a title. Line `start` + 1 is `lines[0]`."""

    path: Path
    heading: str
    start: int
    lines: list[str]

    @classmethod
    def read(cls, path: Path, remedy: str, head: int | None = None) -> "Sheet":
        """`head` keeps only so many characters."""
        text = read_text(path)[:head]
        if "\r" in text:
            text = text.replace("\r\r\n", "\n")  # Python's csv module on Windows
        if "," in text and (";" in text or "\t" in text):
            pointed = _DECIMAL_COMMAS.sub(lambda line: line[0].replace(",", "."), text)
            if pointed != text and (point := re.search(r"(?<![^;\t\n])-?\d+\.\d{3}\b", text)):
                raise DataError("bad annotation file", path, f"{point[0]} is ambiguous beside decimal commas", remedy)
            text = pointed
        lines = text.splitlines()
        while lines and not words(lines[-1]):
            lines.pop()
        start = next((n for n, line in enumerate(lines) if _holds_data(line)), None)
        if start is None:
            raise DataError("bad annotation file", path, "it holds no numbers", remedy)
        heading = next((line for line in reversed(lines[:start]) if words(line)), "")
        if not heading:
            start = 0  # a blank first line may stand for a frame
        elif len(words(heading)) == 4 and lines[start - 1].strip() and not words(lines[start - 1]):
            start -= 1  # and so may a row of empty cells under the header
        return cls(path, heading, start, lines[start:])

    def numbers(self, remedy: str) -> NDArray[np.float64]:
        """(lines, columns)."""
        text = "\n".join(self.lines).translate(_TO_SPACES)
        whole = not any(mark in text for mark in ".eEnN")  # integers parse faster
        try:
            table = np.loadtxt(text.split("\n"), int if whole else float, ndmin=2, comments=None).astype(float)
            if len(table) == len(self.lines):
                return table
        except ValueError:
            pass
        raise self.fault(self._first_fault(), remedy)

    def fault(self, message: str, remedy: str) -> DataError:
        return DataError("bad annotation file", self.path, message, remedy)

    def _first_fault(self) -> str:
        width = len(words(self.lines[0]))
        for number, line in enumerate(map(words, self.lines), self.start + 1):
            if not line:
                return f"line {number} is blank, so the frames of later lines are unknown"
            if wrong := next((word for word in line if not is_number(word)), None):
                return f"line {number} has {wrong[:20]!r} where a number belongs"
            if len(line) != width:
                return f"line {number} has {len(line)} numbers, but line {self.start + 1} has {width}"
        return "it is not a table of plain numbers"


def words(line: str) -> list[str]:
    return line.translate(_TO_SPACES).split()


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _holds_data(line: str) -> bool:
    """A mistyped first row must not pass for a title, which would shift every box."""
    found = words(line[:1000])
    numbers = list(map(is_number, found))
    return any(numbers[:1]) or sum(numbers) >= 3 or (len(found) == 4 and (sum(numbers) >= 2 or len(set(found)) == 1))
