"""From a run to a folder that `load_dataset` and the Hub's viewer read."""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from builders.common.cli import say
from builders.common.errors import Problem, Refusal, warning
from builders.common.files import inventory, read_text, replacing, require_replaceable, write_atomically
from builders.release.dataset import CARD, SIGNATURES, Dataset
from builders.release.tables import Part, Release, read_release
from builders.store.run import Run
from cards.edits import BASE, USUAL, Card, keeping_edits
from hub import ownership, stamp

STATISTICS = "statistics.json"


@dataclass(frozen=True)
class BuildOptions:
    """How to build.

    Attributes:
        partial: Build a run that is unfinished, and say so on the card.
        previews: Embed thumbnails, looking for frames also under `roots`.
        overwrite: Replace a dataset even if it has text that the run lacks.
    """

    partial: bool = False
    previews: bool = False
    roots: tuple[Path, ...] = ()
    overwrite: bool = False


def require_output(out: Path, run: Run, overwrite: bool) -> None:
    """Refuse now what `build` would refuse after hours of work."""
    _require_apart(out, run.folder)
    require_replaceable(out, STATISTICS)
    if not overwrite:
        ownership.require_made_by(run, out)
        if (files := inventory(out)) is not None and run.folder.exists():
            ownership.note(run, files)  # the work to come may change the run beyond recognition


def _require_apart(out: Path, run: Path) -> None:
    if run.resolve().is_relative_to(out.resolve()) or out.resolve().is_relative_to(run.resolve()):
        raise Refusal("--out and --run must be separate folders, neither inside the other.")


def build(run: Run, out: Path, options: BuildOptions) -> list[Problem]:
    """Replace `out` as a whole. Edits to its card are kept; otherwise the same run gives the same bytes."""
    _require_apart(out, run.folder)
    # The run is read under the folder's lock, so that the last of several builds is also the newest.
    with replacing(out, STATISTICS) as folder:
        if not options.overwrite:
            ownership.require_made_by(run, out)
        state = stamp.listing(run.folder)
        release = _read(run, options)
        files = _files(release, options, _edited_card(out))
        for name, content in files.items():
            write_atomically(folder / name, content)
        ownership.note(run, files)
    stamp.note(run, out, state)
    return release.problems


def usage(out: Path, benchmarks: Collection[str] = ()) -> str:
    """What the folder holds, and a line that loads a config: one of `benchmarks`, if it has any."""
    files = Dataset.open(out).files
    configs = {part.config for part in files}
    example = ([part for part in files if part.benchmark in benchmarks] or list(files))[-1].config
    path = f"./{out}" if len(out.parts) > 1 and not out.is_absolute() else str(out)
    if re.search(r"[\[*?]", str(out.absolute())):
        say(f"warning: `datasets` takes brackets, * and ? for a pattern, so it cannot load {out.absolute()}. Move it.")
    return (
        f"{out} has {len(configs)} configs. To load one:\n\n"
        f"    from datasets import load_dataset\n"
        f"    load_dataset({json.dumps(path, ensure_ascii=False)}, {json.dumps(example)})"
    )


def _read(run: Run, options: BuildOptions) -> Release:
    release = read_release(run)
    if left := release.unfinished:
        if not options.partial:
            raise Refusal(
                f"{run.folder} is unfinished: {len(left):,} sequences are left, such as {left[0]}. Run `generate` "
                "again (every shard), give up on them with `python -m builders remove`, "
                "or add --partial to build what there is with a notice on the card."
            )
        message = f"{len(left):,} sequences are left, such as {left[0]}"
        release.problems.append(warning("unfinished run", run.folder, message, "The card says that it is incomplete."))
    if not release.tables:
        raise Refusal(f"{run.folder} holds no text yet, so there is nothing to build.")
    return release


def _edited_card(out: Path) -> tuple[Card | None, Card] | None:
    """The card that is about to be replaced: as it was built, if that is known, and as it is."""
    cards = {name: Card.parse(read_text(out / name), out / name) for name in (BASE, CARD) if (out / name).is_file()}
    return (cards.get(BASE), cards[CARD]) if CARD in cards else None


def _files(release: Release, options: BuildOptions, edited: tuple[Card | None, Card] | None) -> dict[str, bytes | str]:
    from cards import card, figures, statistics

    tables = release.tables
    if options.previews:
        from hub.previews import with_previews

        tables = with_previews(release, list(options.roots))
    files: dict[str, bytes | str] = {}
    paths = {}
    for part, table in tables.items():
        content = _parquet(table, rows_per_group=500 if options.previews else 50_000)
        # `datasets` caches by the card's front matter alone, so new rows need a new name there.
        paths[part] = f"data/{part.config}/{part.split}-{hashlib.sha256(content).hexdigest()[:16]}.parquet"
        files[paths[part]] = content
    lengths = statistics.measure(release)
    figures_json = statistics.statistics(release, lengths)
    pages = card.pages(release, figures_json, previews=options.previews)
    licence = {"license": release.card["license"]} if release.card.get("license") else {}
    built = Card(USUAL | licence | _front_matter(tables, paths, card.default_config(release)), pages[CARD])
    return (
        files
        | pages
        | {
            BASE: str(built),
            CARD: str(keeping_edits(built, *edited) if edited else built),
            STATISTICS: json.dumps(figures_json, indent=1) + "\n",
            SIGNATURES: _signatures(release),
            card.FIGURE: figures.words_figure(statistics.by_granularity(lengths)),
        }
    )


def _signatures(release: Release) -> str:
    splits: dict[str, dict[str, dict[int, str]]] = {}
    for header in release.headers:
        if frames := {index: frame.signature for index, frame in header.frames.items() if frame.signature}:
            splits.setdefault(f"{header.key.benchmark}/{header.key.split}", {})[header.key.name] = frames
    return json.dumps(splits) + "\n"


def _parquet(table: pa.Table, rows_per_group: int) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(
        table, sink, rows_per_group, compression="zstd", write_page_index=True, use_content_defined_chunking=True
    )
    return sink.getvalue().to_pybytes()


def _front_matter(tables: dict[Part, pa.Table], paths: dict[Part, str], default: str) -> dict[str, Any]:
    configs: dict[str, list[dict[str, str]]] = {}
    for part, path in paths.items():
        configs.setdefault(part.config, []).append({"split": part.split, "path": path})
    schema = next(iter(tables.values())).schema
    return {
        "size_categories": [_size_category(sum(map(len, tables.values())))],
        "configs": [
            {"config_name": name, "data_files": files} | ({"default": True} if name == default else {})
            for name, files in configs.items()
        ],
        # Features only: row counts here would break `load_dataset(..., filters=...)`.
        "dataset_info": [{"config_name": name, "features": list(map(_feature, schema))} for name in configs],
    }


def _feature(column: pa.Field) -> dict[str, str]:
    """Lists are spelled `sequence`, which every release of `datasets` reads."""
    if pa.types.is_struct(column.type):
        return {"name": column.name, "dtype": "image"}
    listed = pa.types.is_list(column.type)
    kind = str(column.type.value_type if listed else column.type).replace("double", "float64")
    return {"name": column.name, "sequence" if listed else "dtype": kind}


def _size_category(rows: int) -> str:
    bounds = ("1K", "10K", "100K", "1M", "10M", "100M", "1B")
    digits = len(str(rows))
    return "n<1K" if digits < 4 else f"{bounds[digits - 4]}<n<{bounds[digits - 3]}"
