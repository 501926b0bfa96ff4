"""Every figure that the cards show, as the JSON that is published beside them."""

from collections import Counter, defaultdict
from dataclasses import asdict
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from builders.benchmarks.discovery import official_size
from builders.benchmarks.granularities import in_order
from builders.release.flags import CHECKER, FLAGS
from builders.release.tables import SCHEMA, Part, Release
from builders.store.record import Header
from cards.lengths import TOKENIZER, Lengths

FORMAT = 3
TOKEN_LIMITS = (16, 38, 77)

Json = dict[str, Any]


def measure(release: Release) -> dict[Part, Lengths]:
    return {part: Lengths.of(table["text"].to_pylist()) for part, table in release.tables.items()}


def by_granularity(lengths: dict[Part, Lengths]) -> dict[str, Lengths]:
    names = in_order(part.granularity for part in lengths)
    groups = {name: [each for part, each in lengths.items() if part.granularity == name] for name in names}
    return {name: Lengths.merged(group) for name, group in groups.items()}


def statistics(release: Release, lengths: dict[Part, Lengths]) -> Json:
    benchmarks = {}
    for benchmark, headers in groupby(release.headers, key=lambda header: header.key.benchmark):
        if own := {part: each for part, each in lengths.items() if part.benchmark == benchmark}:
            recipe = release.recipes.get(benchmark)
            splits = groupby(headers, key=lambda header: header.key.split)
            benchmarks[benchmark] = {
                "splits": {split: _split(release, list(group)) for split, group in splits},
                "pixel_origins": sorted(
                    {header.origin for header in release.headers if header.key.benchmark == benchmark}
                ),
                "recipe": recipe and recipe.model_dump(mode="json"),
                **_texts(release, own),
            }
    return {
        "dtllm_vlt_dataset": FORMAT,
        "unfinished_sequences": len(release.unfinished),
        "unchecked_texts": release.unchecked,
        "retried_texts": release.retried,
        "dropped_texts": release.dropped,
        "checker": CHECKER,
        "thresholds": asdict(release.thresholds),
        "tokenizer": TOKENIZER,
        **_texts(release, lengths),
        "benchmarks": benchmarks,
    }


def _split(release: Release, headers: list[Header]) -> Json:
    benchmark, split, _ = headers[0].key
    names = in_order(part.granularity for part in release.tables)
    tables = {name: release.tables.get(Part(benchmark, name, split), SCHEMA.empty_table()) for name in names}
    return {
        "videos": len(headers),
        "described_videos": len(
            set().union(
                *(
                    table["sequence"].unique().to_pylist()
                    for name, table in tables.items()
                    if name != "official" and table
                )
            )
        ),
        "official_videos": official_size(benchmark, split),
        "frames": sum(header.length for header in headers),
        "absent_keyframes": sum(header.absent_keyframes for header in headers),
        "unreadable_keyframes": sum(len(header.failed) for header in headers),
        "texts": {name: len(table) for name, table in tables.items()},
    }


def _texts(release: Release, lengths: dict[Part, Lengths]) -> Json:
    """Totals count a text once, though a sequence's first is both an initial row and a dense one."""
    own = {part: _not_repeated(release, part) for part in lengths}
    whole = Lengths.merged(
        lengths[part] if table is release.tables[part] else Lengths.of(table["text"].to_pylist())
        for part, table in own.items()
        if table
    )
    sources: Counter[str] = Counter()
    flags: dict[str, Counter[str]] = defaultdict(Counter)
    for part in lengths:
        table = release.tables[part]
        sources.update(_counts(own[part]["source"]))
        for raised, count in _counts(table["flags"]).items():
            flags[part.granularity].update(dict.fromkeys([*raised.split(), "any"] if raised else [], count))
    return {
        "texts": whole.texts,
        "words": whole.total_words,
        "vocabulary": len(whole.words),
        "sources": dict(sorted(sources.items())),
        "granularities": {
            name: {
                "texts": each.texts,
                "words": each.total_words,
                "vocabulary": len(each.words),
                "texts_by_words": {str(length): count for length, count in sorted(each.in_words.items())},
                "share_over_tokens": {str(limit): each.share_over(limit) for limit in TOKEN_LIMITS},
                "flags": {flag: flags[name][flag] for flag in ("any", *FLAGS)},
            }
            for name, each in by_granularity(lengths).items()
        },
    }


def _not_repeated(release: Release, part: Part) -> pa.Table:
    table, dense = release.tables[part], part._replace(granularity=part.granularity.replace("initial_", "dense_", 1))
    if dense == part or dense not in release.tables:
        return table
    return table.filter(pc.invert(pc.is_in(table["sequence"], release.tables[dense]["sequence"].unique())))


def _counts(column: Any) -> dict[str, int]:
    return {each["values"]: each["counts"] for each in pc.value_counts(column).to_pylist()}
