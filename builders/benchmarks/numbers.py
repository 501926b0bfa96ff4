"""Text files of numbers, as people save them."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from builders.common.errors import DataError
from builders.common.files import read_text

_TO_SPACES = str.maketrans(dict.fromkeys(",;|\"'[]\xa0", " ") | {"\u2212": "-"})
# Where semicolons or tabs part the numbers, a comma is a decimal mark.
_DECIMAL_COMMAS = re.compile(r"^(?:[^;\t\n]*[\d\"] ?[;\t]){3}.*", re.MULTILINE)


@dataclass(frozen=True)
class Sheet:
    """`heading` is the last line above the data, a header or a title. `text` begins at line `start` + 1."""

    path: Path
    heading: str
    start: int
    text: str

    @classmethod
    def read(cls, path: Path, remedy: str, head: int | None = None) -> "Sheet":
        """`head` keeps only so many characters."""
        text = read_text(path)[:head]
        if "\r" in text:
            # The first is from Python's csv module on Windows.
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        if "," in text and (";" in text or "\t" in text):
            pointed = _DECIMAL_COMMAS.sub(lambda line: line[0].replace(",", "."), text)
            if pointed != text and (point := re.search(r"(?<![^;\t\n])-?\d+\.\d{3}\b", text)):
                raise DataError("bad annotation file", path, f"{point[0]} is ambiguous beside decimal commas", remedy)
            text = pointed
        top = next((line.end() for line in re.finditer(".+", text) if _holds_data(line[0])), None)
        if top is None:
            raise DataError("bad annotation file", path, "it holds no numbers", remedy)
        end = len(text)
        while not words(text[(newline := text.rfind("\n", 0, end)) + 1 : end]):
            end = newline
        lines = text[:top].split("\n")
        start = len(lines) - 1
        heading = next((line for line in reversed(lines[:start]) if words(line)), "")
        if not heading:
            start = 0  # a blank first line may stand for a frame
        elif len(words(heading)) == 4 and lines[start - 1].strip() and not words(lines[start - 1]):
            start -= 1  # and so may a row of empty cells under the header
        return cls(path, heading, start, "\n".join(lines[start:]) + text[top:end])

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @property
    def first_line(self) -> str:
        return self.text.partition("\n")[0]

    def numbers(self, remedy: str) -> NDArray[np.float64]:
        """(lines, columns)."""
        lines = self.text.translate(_TO_SPACES).split("\n")
        whole = not any(mark in self.text for mark in ".eEnN")  # integers parse faster
        try:
            table = np.loadtxt(lines, int if whole else float, ndmin=2, comments=None).astype(float)
            if len(table) == len(lines):
                return table
        except ValueError:
            pass
        raise self.fault(self._first_fault(), remedy)

    def fault(self, message: str, remedy: str) -> DataError:
        return DataError("bad annotation file", self.path, message, remedy)

    def _first_fault(self) -> str:
        width = len(words(self.first_line))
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
