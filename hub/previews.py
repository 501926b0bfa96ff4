"""Thumbnails inside the dataset, for publishers who own their footage."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa

from builders.benchmarks.sequence import Key
from builders.common.errors import DataError, Refusal
from builders.release.tables import Part, Release
from builders.store.record import Header
from cards.thumbnails import Shot, thumbnails

_IMAGE = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def with_previews(release: Release, roots: list[Path]) -> dict[Part, pa.Table]:
    shots: dict[Key, dict[int, Shot]] = defaultdict(dict)
    places: dict[Part, list[tuple[Key, int]]] = defaultdict(list)
    for part, table in release.tables.items():
        for row in table.select(["sequence", "frame", "frame_file", "box"]).to_pylist():
            key = Key(part.benchmark, part.split, row["sequence"])
            shots[key][row["frame"]] = Shot(row["frame"], row["frame_file"], row["box"])
            places[part].append((key, row["frame"]))

    def draw(header: Header) -> dict[int, bytes]:
        wanted = [shot for _, shot in sorted(shots[header.key].items())]
        drawn = {}
        for shot, thumbnail in zip(wanted, thumbnails(header, wanted, roots), strict=True):
            if isinstance(thumbnail, DataError):
                raise Refusal(
                    f"--previews needs every frame. {thumbnail} If the benchmark has moved, add --frames ROOT."
                )
            drawn[shot.frame] = thumbnail.jpeg
        return drawn

    with ThreadPoolExecutor() as pool:
        jpegs = dict(zip((header.key for header in release.headers), pool.map(draw, release.headers), strict=True))
    columns = {
        part: pa.array([{"bytes": jpegs[key][frame], "path": None} for key, frame in rows], _IMAGE)
        for part, rows in places.items()
    }
    return {part: table.append_column("preview", columns[part]) for part, table in release.tables.items()}
