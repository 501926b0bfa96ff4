"""Tables with a header. It is understood or refused, never ignored."""

import csv
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from builders.benchmarks.numbers import Sheet, is_number, words

Numbers = NDArray[np.float64]

REMEDY = "Name the columns x, y, width, height; or xmin, ymin, xmax, ymax; or cx, cy, width, height."
# On a name in lower case, without punctuation, units and a leading "box".
_MEANINGS = {
    "left": "x|l|left|xmin|minx|xtl|tlx|(top|upper)leftx|xtopleft|xleft|xstart",
    "top": "y|top|ymin|miny|ytl|tly|(top|upper)lefty|ytopleft|ytop|ystart",
    "right": "right|xmax|maxx|xbr|brx|(bottom|lower)rightx|xbottomright|xright|xend",
    "bottom": "bottom|ymax|maxy|ybr|bry|(bottom|lower)righty|ybottomright|ybottom|yend",
    "centre x": "cx|xc|x(cent(er|re)|mid)|(cent(er|re)|mid)x",
    "centre y": "cy|yc|y(cent(er|re)|mid)|(cent(er|re)|mid)y",
    "width": "w|width",
    "height": "h|height",
    "frame": "frame(id|idx|index|no|num|number)?",
    "target": "(track|object|obj|target|instance)?id|track|target",
    "absent": "outside|absent|absence|lost|outofview|fullocclusion",
    "present": "visible|visibility|present|exists?",
    "unused": "score|conf(idence)?|label|class(id|name)?|name|time(stamp)?|occluded|keyframe|generated|zorder|index|",
}
_TWO_WORDS = re.compile(r"\b(cent(?:er|re)|(?:top|bottom)[ _]?(?:left|right)|frame|track) (?=(?:x|y|id|no)\b)")
_MISSING = frozenset(["", "na", "n/a", "none", "null", "-"])
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclass(frozen=True)
class Table:
    """`places` has each understood column by its meaning, and `strange` the others by name."""

    sheet: Sheet
    width: int
    places: dict[str, int]
    strange: dict[str, int]

    @classmethod
    def of(cls, sheet: Sheet) -> "Table | None":
        """None if there is a title above the numbers, or nothing."""
        if not (heading := sheet.heading.lstrip("#% ")):
            return None
        names = _cells(heading) if re.search(r"[,;\t|]", heading) else _TWO_WORDS.sub(r"\1", heading.lower()).split()
        meanings = _meanings(names)
        width = len(words(sheet.first_line)) or 4
        if sum(each not in (None, "unused") for each in meanings) < 2 and not (
            len(names) == width > 1 and all(names) and "," in heading
        ):
            return None
        places = {meaning: at for at, meaning in enumerate(meanings) if meaning not in (None, "unused")}
        if twice := [name for at, name in enumerate(names) if places.get(meanings[at] or "", at) != at]:
            raise sheet.fault(f"its header has two columns for {twice[0]!r}", REMEDY)
        strange = {name: at for at, name in enumerate(names) if meanings[at] is None}
        return cls(sheet, len(names), places, strange)

    def read(self) -> dict[str, NDArray[np.generic]]:
        """Each understood column, with `boxes` as (rows, 4) x, y, w, h."""
        first = self.sheet.first_line
        delimiter = next((mark for mark in ";\t|," if len(_cells(first, mark)) >= self.width), None)
        lines = dict(enumerate((_cells(line, delimiter) for line in self.sheet.lines), self.sheet.start + 1))
        if "frame" in self.places:  # then a blank line shifts nothing
            lines = {number: row for number, row in lines.items() if any(row)}
        for number, row in lines.items():
            if not any(row):
                raise self.sheet.fault(f"line {number} is blank, so the frames of later lines are unknown", REMEDY)
            if len(row) < self.width or any(row[self.width :]):
                raise self.sheet.fault(f"line {number} has {len(row)} cells, but its header has {self.width}", REMEDY)
        found: dict[str, NDArray[np.generic]] = {
            meaning: np.array([row[at].removesuffix(".0") for row in lines.values()])
            if meaning == "target"
            else self._numbers(lines, at)
            for meaning, at in self.places.items()
        }
        across = self._span(found, "left", "right", "centre x", "width")
        down = self._span(found, "top", "bottom", "centre y", "height")
        return found | {"boxes": np.stack([across[0], down[0], across[1], down[1]], axis=1)}

    def _numbers(self, lines: dict[int, list[str]], at: int) -> Numbers:
        cells = ["nan" if (cell := row[at].lower()) in _MISSING else _TRUTH.get(cell, cell) for row in lines.values()]
        try:
            return np.array(cells, float)
        except ValueError:
            wrong = next(number for number, cell in zip(lines, cells, strict=True) if not is_number(cell))
            message = f"line {wrong} has {lines[wrong][at][:20]!r} where a number belongs"
            raise self.sheet.fault(message, "Mend that line.") from None

    def _span(self, found: dict[str, NDArray[np.generic]], *names: str) -> tuple[Numbers, Numbers]:
        start, end, middle, length = (found[name].astype(float) if name in found else None for name in names)
        if start is not None and length is not None:
            return start, length
        if start is not None and end is not None:
            return start, end - start
        if middle is not None and length is not None:
            return middle - length / 2, length
        raise self.sheet.fault(
            f"its header, {self.sheet.heading.strip()[:80]!r}, does not say where the box is", REMEDY
        )


def _cells(line: str, delimiter: str | None = None) -> list[str]:
    line = line.replace("\u2212", "-").replace("\xa0", " ").strip("[] ")
    delimiter = delimiter or next((mark for mark in ";\t|," if mark in line), " ")
    try:
        return [cell.strip("' ") for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    except csv.Error:  # a cell of over 128 KiB
        return [line]


def _meanings(names: list[str]) -> list[str | None]:
    plain = [re.sub(r"^(bb|bbox|box|rect|gt)|(px|pixels)$", "", re.sub(r"[\W_]", "", name.lower())) for name in names]
    numbered = sorted(name for name in plain if re.fullmatch(r"[xy]\d", name))  # x0 and x1, or x1 and x2, are corners
    edges = {2: ("left", "top"), 4: ("left", "right", "top", "bottom")}.get(len(numbered), ())
    corners = dict(zip(numbered, edges, strict=False))
    return [
        corners.get(name) or next((key for key, pattern in _MEANINGS.items() if re.fullmatch(pattern, name)), None)
        for name in plain
    ]
