"""The dataset card and a page for each benchmark."""

import json
from pathlib import Path
from typing import Any

import jinja2
import pyarrow.compute as pc

from builders.benchmarks.granularities import STYLES, in_order
from builders.common.markup import markdown
from builders.release.flags import CHECKER, FLAGS
from builders.release.tables import MEANINGS, Release
from cards import credits, provenance
from cards.statistics import TOKEN_LIMITS, Json

FIGURE = "figures/words.png"
LOCAL_NAME = '"dtllm-vlt"'  # how the examples name the dataset, until it is pushed
EXAMPLE_ROWS = 3


def default_config(release: Release) -> str:
    """The richest granularity that there is, of the first benchmark to have it."""
    present = in_order(part.granularity for part in release.tables)
    order = [name for kind in ("dense", "initial", "official") for name in present if name.startswith(kind)]
    return min(release.tables, key=lambda part: order.index(part.granularity)).config


def pages(release: Release, statistics: Json, *, previews: bool) -> dict[str, str]:
    """Markdown and recipe files by path. README.md comes without its front matter."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"md": markdown, "n": "{:,}".format, "percent": "{:.1%}".format}
    environment.globals |= {
        "all": statistics,
        "credits": credits.BENCHMARKS,
        "title": lambda name: credits.BENCHMARKS[name].title if name in credits.BENCHMARKS else markdown(name),
        "recipes": release.recipes,
        "owner": release.card,
        "words": provenance,
        "FLAGS": FLAGS,
        "STYLES": STYLES,
        "LOCAL_NAME": LOCAL_NAME,
        "TOKEN_LIMITS": TOKEN_LIMITS,
    }
    config = default_config(release)
    shown = next(part.benchmark for part in release.tables if part.config == config)
    rendered = {
        "README.md": environment.get_template("card.md.jinja").render(
            config=config,
            example=_example(release, shown),
            row=_raw_row(release, config),
            columns=MEANINGS,
            models=_models(release),
            figure=FIGURE,
            previews=previews,
        )
    }
    for name, own in statistics["benchmarks"].items():
        page = environment.get_template("benchmark.md.jinja").render(
            name=name, own=own, example=_example(release, name)
        )
        rendered[f"benchmarks/{name}.md"] = page
    return rendered | {
        provenance.recipe_path(name): provenance.recipe_file(each) for name, each in release.recipes.items()
    }


def _raw_row(release: Release, config: str) -> str:
    """As JSON, in which no text can end the block of code."""
    row = next(table for part, table in release.tables.items() if part.config == config).slice(0, 1).to_pylist()[0]
    lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in row.items())
    return "{\n" + ",\n".join(lines).replace("`", "\\u0060") + "\n}"


def _models(release: Release) -> list[dict[str, Any]]:
    recipes = release.recipes.values()
    used = {
        model.id: model.kind
        for each in recipes
        for model in (each.segmenter, each.describer, each.checker if each.compose else None)
        if model
    }
    described = sum(len(table) for part, table in release.tables.items() if part.granularity.startswith("dense"))
    if release.unchecked < described:
        used[CHECKER] = "hub"
    return [{"id": name, "hub": kind == "hub", "citation": credits.model_citation(name)} for name, kind in used.items()]


def _example(release: Release, benchmark: str) -> dict[str, Any]:
    """The first sequence with the most granularities, preferring one with a few dense texts and no flag."""
    tables = {part: table for part, table in release.tables.items() if part.benchmark == benchmark}
    merits: dict[tuple[str, str], list[int]] = {}
    for part, table in tables.items():
        counted = table.select(["sequence"]).append_column("flags", pc.utf8_length(table["flags"]))
        for row in (
            counted.group_by("sequence", use_threads=False).aggregate([("flags", "sum"), ([], "count_all")]).to_pylist()
        ):
            merit = merits.setdefault((part.split, row["sequence"]), [0, 0, 0])
            merit[0] += 1
            merit[1] -= row["flags_sum"] > 0
            merit[2] += min(row["count_all"], EXAMPLE_ROWS)
    split, sequence = max(sorted(merits), key=merits.__getitem__)
    rows = {
        part.granularity: table.filter(pc.field("sequence") == sequence).slice(0, EXAMPLE_ROWS).to_pylist()
        for part, table in tables.items()
        if part.split == split
    }
    return {"benchmark": benchmark, "sequence": sequence, "rows": rows}
