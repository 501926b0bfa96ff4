"""MGIT's three levels of official text, from its JSON files or its spreadsheets."""

import json
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from builders.benchmarks.reader import one_line
from builders.benchmarks.sequence import Official
from builders.common.errors import DataError, Problem, warning
from builders.common.files import MAX_TEXT_BYTES, read_text

LEVELS = ("action", "activity", "story")


def read_official(path: Path) -> tuple[tuple[Official, ...], tuple[Problem, ...]]:
    try:
        rows = list(_sheet_rows(path) if path.suffix.lower() == ".xlsx" else _json_rows(path))
        texts = [
            Official(text, _frame(row["start_frame"]) or 0, _frame(row["end_frame"]), row["level"])
            for row in rows
            if isinstance(row.get("description"), str) and (text := one_line(row["description"]))
        ]
        cause = "it holds no descriptions"
    except DataError as error:
        texts, cause = [], error.problem.message
    except (ValueError, KeyError, AttributeError, TypeError, SyntaxError, BadZipFile, OSError) as error:
        texts, cause = [], f"not an MGIT description file ({error!r})"
    if not texts:
        return (), (warning("no official text", path, cause, "The sequence gets no official row."),)
    return tuple(texts), ()


def _frame(cell: Any) -> int | None:
    """Cells are numbers, text with no-break spaces, empty or NaN."""
    text = str(cell).strip().casefold()
    return None if text in ("", "none", "nan") else int(text.removesuffix(".0"))


def _json_rows(path: Path) -> Iterator[dict[str, Any]]:
    levels = json.loads(read_text(path))
    for level in LEVELS:
        for entry in levels.get(level, {}).values():
            yield entry | {"level": level}


def _sheet_rows(path: Path) -> Iterator[dict[str, Any]]:
    import openpyxl

    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_TEXT_BYTES:
            raise ValueError(f"it unpacks to over {MAX_TEXT_BYTES:,} bytes")
    with path.open("rb") as file:
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets[0]
        rows = list(sheet.iter_rows(values_only=True))
    header: list[str] = []
    level = LEVELS[0]
    for cells in rows:
        if "description" not in header:
            header = ["_".join(str(cell).casefold().split()) for cell in cells]
            continue
        row: dict[str, Any] = dict(zip_longest(header, cells))
        level = str(row.get("level") or "").strip().casefold() or level  # an empty cell continues the one above
        if level in LEVELS:
            yield row | {"level": level}
