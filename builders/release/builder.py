"""A `datasets` builder that joins the published text to the user's own frames."""

import hashlib
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
from more_itertools import chunked

from builders.benchmarks.discovery import READERS
from builders.benchmarks.granularities import GRANULARITIES
from builders.common.errors import Refusal
from builders.media.frames import Frame, is_video, loaders
from builders.release.dataset import Dataset
from builders.release.joining import find_frames
from builders.release.tables import SCHEMA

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
        self.tables = {part.split: table for part in parts if len(table := dataset.table(part))}
        if not (parts := [part for part in parts if part.split in self.tables]):
            raise Refusal(f"Every row of {config} is flagged, so skip_flagged leaves none.")
        self.frames = {part.split: find_frames(dataset, part, self.tables[part.split], frames) for part in parts}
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
    skip_flagged: bool = False,
    **options: Any,
) -> Any:
    """Like `datasets.load_dataset`, with each row's frame as `image`.

    Args:
        dataset: A dataset folder, or `OWNER/NAME` on the Hub.
        frames: Your copy of the benchmark, in any layout that `python -m builders check` accepts.
        skip_flagged: Leave out flagged rows. The dense text before each stays in force.
        options: For `datasets.DatasetBuilder`, such as `cache_dir`.

    Raises:
        FileNotFoundError: Naming the frames that are missing, before any row is read.
        builders.Refusal: For an unknown dataset, config or split, or frames that are not those the text is about.
    """
    builder = DtllmVlt(
        Dataset.open(dataset, skip_flagged=skip_flagged), config, Path(frames).expanduser().absolute(), split, **options
    )
    if streaming:
        return builder.as_streaming_dataset(split)
    builder.download_and_prepare()
    return builder.as_dataset(split)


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
