"""From folders to a report, and from a report to its files."""

import json
from pathlib import Path

from builders.benchmarks.discovery import Selection
from builders.common import cli
from builders.common.errors import Problem
from builders.common.files import replacing, write_atomically
from builders.media.geometry import Size
from evaluation import scoring
from evaluation.protocols import PROTOCOLS, default_protocol
from evaluation.report import Report
from evaluation.results import find_results
from evaluation.tables import Table

JSON = "scores.json"


def compare(
    selection: Selection, folders: list[Path], protocol: str | None, size: Size | None, problems: list[Problem]
) -> Report:
    """A folder with a fault has no score."""
    videos = scoring.read_split(selection)
    benchmark, split, _ = videos[0].key
    rules = PROTOCOLS[protocol] if protocol else default_protocol(benchmark)
    truths = scoring.truths(videos, rules, size)
    found = find_results(folders, [video.key for video in videos], some=len(selection.roots) > 1)
    scores = [each for results in found if (each := scoring.score(results, truths, rules, problems))]
    return Report(benchmark, split, list(truths), scores)


def as_json(reports: list[Report]) -> str:
    return json.dumps([row for report in reports for row in report.json()], indent=1) + "\n"


def write(out: Path, table: Table, reports: list[Report]) -> None:
    """The details of several benchmarks go in a folder each."""
    from evaluation.plots import plots

    tables, files = {"scores": table}, dict[str, str | bytes]({JSON: as_json(reports)})
    for report in reports:
        folder = f"{report.benchmark}/" * (len(reports) > 1)
        details = {
            "scores": report.overall(),
            "attributes": report.by_attribute(),
            "sequences": report.by_sequence(),
            "helped_and_hurt": report.extremes(),
        }
        tables = {folder + name: each for name, each in details.items() if each.rows} | tables
        files |= {folder + name: content for name, content in plots(report).items()}
    for name, each in tables.items():
        files |= {f"{name}.md": each.markdown(), f"{name}.tex": each.latex()}
    with replacing(out, JSON) as draft:
        for name, content in files.items():
            write_atomically(draft / name, content, sync=False)
    cli.say(f"Tables and plots are in {out}.")
