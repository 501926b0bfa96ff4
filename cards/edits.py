"""Carry what people changed in a card over to its next version."""

import re
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import yaml

from builders.common.errors import Refusal

BASE = ".dtllm-vlt-card"  # beside a card: that card as we wrote it
NO_LICENCE = "unknown"
# These describe the data files, so an edit to them cannot outlive those.
_ALWAYS_OURS = ("configs", "dataset_info", "size_categories")
# What the header has always had, for a card with no base.
USUAL: dict[str, Any] = {
    "pretty_name": "DTLLM-VLT",
    "language": ["en"],
    "license": NO_LICENCE,
    "task_categories": ["video-text-to-text", "image-to-text", "object-detection"],
    "tags": ["visual-language-tracking", "object-tracking", "synthetic"],
}


class Card(NamedTuple):
    header: dict[str, Any]
    body: str

    @classmethod
    def parse(cls, text: str, place: object) -> "Card":
        text = text.replace("\r\n", "\n")
        if not (parts := re.fullmatch(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n*(.*)", text, re.DOTALL | re.MULTILINE)):
            return cls({}, text)
        try:
            return cls(dict(yaml.load(parts[1], getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}), parts[2])
        except (yaml.YAMLError, ValueError, TypeError) as error:
            cause = " ".join(str(error).split())
            raise Refusal(
                f"The header of {place} is not valid YAML: {cause}. Mend it, so that it can be kept."
            ) from None

    def __str__(self) -> str:
        return f"---\n{yaml.safe_dump(self.header, sort_keys=False, allow_unicode=True)}---\n\n{self.body}"


def keeping_edits(ours: Card, base: Card | None, theirs: Card) -> Card:
    """`theirs` is `base` with people's edits, and `ours` is its next version.

    Without a base, only edits to the header can be told. Where both changed a key, ours holds.
    Lines that they wrote go to the end of their section.
    """
    before = base.header if base else USUAL
    header = dict(ours.header)
    for key, value in theirs.header.items():
        if (
            key not in _ALWAYS_OURS
            and value != before.get(key)
            and header.get(key) in (before.get(key), USUAL.get(key))
        ):
            header[key] = value
    return Card(header, _with_lines(ours.body, _written(base.body, theirs.body)) if base else ours.body)


def _written(base: str, theirs: str) -> list[tuple[str, list[str]]]:
    """Each run of new lines, with the last of our headings above it."""
    before, after, runs = base.splitlines(), theirs.splitlines(), []
    for kind, at, _, start, stop in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if kind in ("insert", "replace") and (lines := "\n".join(after[start:stop]).strip("\n").splitlines()):
            runs.append((next((line for line in reversed(before[:at]) if _is_heading(line)), ""), lines))
    return runs


def _with_lines(body: str, runs: list[tuple[str, list[str]]]) -> str:
    lines = body.splitlines()
    headings = set(filter(_is_heading, lines))
    for heading, written in (run for run in runs if "\n".join(run[1]) not in body):
        start = lines.index(heading) + 1 if heading in headings else len(lines) * bool(heading)
        end = next((at for at in range(start, len(lines)) if lines[at] in headings), len(lines))
        lines[end:end] = [*written, ""] if end < len(lines) else ["", *written]
    return "\n".join(lines) + "\n"


def _is_heading(line: str) -> bool:
    return bool(re.match("#{1,3} ", line))
