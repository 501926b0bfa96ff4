"""A `datasets` builder that joins the published text to the user's own frames."""

import hashlib
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
from more_itertools import chunked

from builders.benchmarks.discovery import READERS, Selection, discover
from builders.benchmarks.footage import pair
from builders.benchmarks.granularities import GRANULARITIES
from builders.benchmarks.sequence import Key
from builders.common.errors import DataError, Refusal
from builders.media.frames import Frame, is_video, loaders
from builders.release.dataset import Dataset
from builders.release.tables import SCHEMA, Part

MAX_SHARDS = 64  # a DataLoader's workers each take whole shards of a stream


@dataclass
class TextConfig(datasets.BuilderConfig):
    """One benchmark and granularity, such as `lasot_dense_detailed`."""


class DtllmVlt(datasets.ArrowBasedBuilder):
    """The text of one config, with an `image` column that is decoded when a row is read."""

    BUILDER_CONFIG_CLASS = TextConfig
    BUILDER_CONFIGS = [TextConfig(f"{name}_{text}") for name in READERS for text in GRANULARITIES]  # noqa: RUF012

    def __init__(self, dataset: Dataset, config: str, frames: Path, split: str | None = None, **options: Any) -> None:
        parts = [part for part in dataset.parts(config) if split in (None, part.split)]
        if not parts:
            raise Refusal(f"{config} has no split {split!r}: {[part.split for part in dataset.parts(config)]}.")
        self.tables = {part.split: dataset.table(part) for part in parts}
        self.frames = _find_frames(parts[0], self.tables, frames)
        if parts[0].benchmark not in READERS or parts[0].granularity not in GRANULARITIES:
            self.BUILDER_CONFIGS = []  # so that the library makes a config for the user's own benchmark or style
        # The library caches by name alone, so the name must cover the rows and the frames.
        super().__init__(config_name=config, hash=self._digest(), **options)

    def _digest(self) -> str:
        videos = {frame.path for frames in self.frames.values() for frame in frames if is_video(frame.path)}
        content = (
            {split: table.to_pydict() for split, table in self.tables.items()},
            self.frames,
            [(path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(videos)],
        )
        return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:16]

    def _info(self) -> datasets.DatasetInfo:
        features = datasets.Features.from_arrow_schema(SCHEMA)
        features["image"] = datasets.Image(mode="RGB")
        return datasets.DatasetInfo(features=features)

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        generators = []
        for split, table in self.tables.items():
            size = -(-len(table) // MAX_SHARDS)
            spans = [(start, min(start + size, len(table))) for start in range(0, len(table), size)]
            generators.append(datasets.SplitGenerator(split, gen_kwargs={"split": split, "spans": spans}))
        return generators

    def _generate_tables(self, split: str, spans: list[tuple[int, int]]) -> Iterator[tuple[Any, pa.Table]]:
        for shard, (start, stop) in enumerate(spans):
            for batch, rows in enumerate(chunked(range(start, stop), 64)):
                images = pa.array(_cells(self.frames[split][rows[0] : rows[-1] + 1]), datasets.Image.pa_type)
                key = getattr(datasets.builder, "Key", lambda *key: key)(shard, batch)  # a class since datasets 4.5
                yield key, self.tables[split].slice(rows[0], len(rows)).append_column("image", images)


def load(
    dataset: str | Path,
    config: str,
    *,
    frames: str | Path,
    split: str | None = None,
    streaming: bool = False,
    **options: Any,
) -> Any:
    """Like `datasets.load_dataset`, with each row's frame as `image`.

    Args:
        dataset: A dataset folder, or `OWNER/NAME` on the Hub.
        frames: Your copy of the benchmark, in any layout that `python -m builders check` accepts.
        options: For `datasets.DatasetBuilder`, such as `cache_dir`.

    Raises:
        FileNotFoundError: Naming the frames that are missing, before any row is read.
        builders.Refusal: For an unknown dataset, config or split.
    """
    builder = DtllmVlt(Dataset.open(dataset), config, Path(frames).expanduser().absolute(), split, **options)
    if streaming:
        return builder.as_streaming_dataset(split)
    builder.download_and_prepare()
    return builder.as_dataset(split)


def _find_frames(part: Part, tables: dict[str, pa.Table], root: Path) -> dict[str, list[Frame]]:
    """Found through the readers rather than by `frame_file`, because copies differ in layout and numbering."""
    found = discover(Selection((root,), part.benchmark))[0]
    entries = {entry.key: entry for entry in found}
    by_name = {entry.key.name: entry for entry in found}  # own footage takes its split from a command's option
    frames: dict[str, list[Frame]] = {}
    missing = []
    for split, table in tables.items():
        frames[split] = []
        for name, rows in groupby(table.select(["sequence", "frame"]).to_pylist(), key=lambda row: row["sequence"]):
            key, indices = Key(part.benchmark, split, name), [row["frame"] for row in rows]
            entry = entries.get(key) or (by_name.get(key.name) if part.benchmark != "tnl2k" else None)
            try:
                if entry is None:
                    raise DataError("missing", key, "no such sequence", "")
                footage = pair(entry.read())
                if max(indices) >= footage.length:
                    raise DataError("missing", footage.path, f"only {footage.length} frames", "")
            except DataError as error:
                missing.append(f"{error.problem.path}: {error.problem.message}")
                continue
            wanted = [footage[index] for index in indices]
            missing += [str(frame.path) for frame in wanted if not frame.path.is_file()]
            frames[split] += wanted
    if missing:
        listed = "\n  ".join(missing[:20])
        raise FileNotFoundError(f"{len(missing)} frames or sequences are missing under {root}:\n  {listed}")
    return frames


def _cells(frames: list[Frame]) -> list[dict[str, Any]]:
    """A path for an image file. A video's frame has no file, so it is stored as PNG."""
    cells: list[dict[str, Any]] = []
    for frame, load_frame in zip(frames, loaders(frames), strict=True):
        content = None
        if is_video(frame.path):
            load_frame().save(buffer := io.BytesIO(), "PNG", compress_level=1)
            content = buffer.getvalue()
        cells.append({"bytes": content, "path": None if content else str(frame.path)})
    return cells
