"""The order of a folder's images, and their numbers."""

import os
import re
from pathlib import Path

from more_itertools import map_reduce

from builders.media.images import IMAGE_SUFFIXES

_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")
_TIMESTAMP = re.compile(r"\D*(\d+\.\d+)\D*")


def image_names(folder: Path) -> list[str]:
    try:
        names = os.listdir(folder)  # noqa: PTH208 (a Path for each of millions of frames is slow)
    except OSError:
        return []
    return [name for name in names if name.lower().endswith(IMAGE_SUFFIXES) and name[0] != "."]


def stem(name: str) -> str:
    return name.rpartition(".")[0]


def in_order(names: list[str]) -> list[str]:
    if all(stem(name).isdecimal() for name in names):  # the usual case, and ten times as quick
        return sorted(names, key=lambda name: (int(stem(name)), name))
    if all(times := [_TIMESTAMP.fullmatch(stem(name)) for name in names]):  # 1.5 comes after 1.25
        return [
            name for _, name in sorted((float(time[1]), name) for time, name in zip(times, names, strict=True) if time)
        ]
    from natsort import natsorted, ns

    return natsorted(names, key=stem, alg=ns.IGNORECASE)


def series(names: list[str]) -> dict[int, str]:
    """By number, the most images whose names differ in that alone."""
    matches = filter(None, map(_NUMBERED.fullmatch, sorted(names)))
    groups = map_reduce(matches, lambda match: (match[1], match[3].lower()), lambda match: (int(match[2]), match[0]))
    return dict(max(groups.values(), key=lambda group: len(group), default=[]))


def renumbered(name: str, number: int) -> str:
    return _NUMBERED.sub(lambda match: f"{match[1]}{number:0{len(match[2])}d}{match[3]}", name, count=1)
