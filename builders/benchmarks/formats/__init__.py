"""The annotations that own footage comes with. A format is told from the file's name and first lines."""

import re
from contextlib import suppress
from pathlib import Path

from builders.benchmarks.boxes import ONE_A_FRAME
from builders.benchmarks.columns import Table
from builders.benchmarks.formats import cvat, davis, mot, table, vot
from builders.benchmarks.formats.track import Track, Tracks
from builders.benchmarks.numbers import Sheet, is_number, words
from builders.common.errors import DataError

HEAD = 2**12  # characters
_ADD_A_HEADER = "Add a header that names its columns, such as frame,label,id,x,y,w,h for DarkLabel's."


def tracks(path: Path, footage: Path) -> Tracks:
    """A file of one target is read only when its track is. So is one that is at fault, which then raises."""
    with suppress(DataError, OSError):
        if path.is_dir() or path.suffix.lower() == ".xml" or _has_ids(Sheet.read(path, "", HEAD)):
            found = _read(path, footage)
            return found if len(found) > 1 else {"": next(iter(found.values()))}
    return {"": lambda: next(iter(_read(path, footage).values()))()}


def _read(path: Path, footage: Path) -> Tracks:
    if path.is_dir():
        return davis.read(path, footage)
    if path.suffix.lower() == ".xml":
        return cvat.read(path)
    sheet = Sheet.read(path, ONE_A_FRAME)
    if headed := Table.of(sheet):
        return table.read(headed)
    if _is_mot(sheet):
        return mot.read(sheet)
    if _is_vot(sheet):
        return vot.read(sheet)
    if len(first := words(sheet.first_line)) > 4 and is_number(first[0]):
        raise sheet.fault(f"it has {len(first)} columns and no header", _ADD_A_HEADER)
    if (boxes := sheet.numbers(ONE_A_FRAME)).shape[1] != 4:
        raise sheet.fault(f"{boxes.shape[1]} numbers a line, not 4", ONE_A_FRAME)
    return {"": lambda: Track(boxes)}


def _has_ids(sheet: Sheet) -> bool:
    headed = Table.of(sheet)
    return "target" in headed.places if headed else _is_mot(sheet)


def _is_mot(sheet: Sheet) -> bool:
    """Eight or ten numbers could also be a polygon, but that has no frame and id, nor a 0 or 1 throughout."""
    first, *more = map(words, sheet.lines[:20])
    if not (
        len(first) > 5 and all(map(is_number, first)) and first[0].isdecimal() and re.fullmatch(r"-?\d+", first[1])
    ):
        return False
    has_marks = all(row[6:7] in (["0"], ["1"], ["-1"]) and row[7:8] in ([], ["1"], ["-1"]) for row in (first, *more))
    return (
        sheet.path.parent.name.lower() == "gt"
        or has_marks
        or len(first) == 9
        or (len(first) == 10 and abs(float(first[6])) <= 1)
    )


def _is_vot(sheet: Sheet) -> bool:
    """Six numbers could be a triangle, but are far likelier to be a frame, an id and a box."""
    first = next((line for line in map(words, sheet.lines) if len(line) != 1), [])
    is_polygon = len(first) >= 8 and len(first) % 2 == 0 and all(map(is_number, first))
    return is_polygon or any(re.match(r"\s*m-?\d", line) for line in sheet.lines[:1] + first[:1])
