"""`python -m builders`"""

import json
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal

import typer

from builders.common import cli
from builders.common.errors import Refusal

Names = Annotated[list[str], typer.Argument(help="NAME, BENCHMARK/SPLIT/NAME or a glob.", metavar="SEQUENCE...")]

app = cli.application("Check benchmarks, import, export and merge text, and choose which sequences are published.")


@app.command()
def check(
    roots: Annotated[list[Path], typer.Argument(help="Benchmark folders.", metavar="ROOT...")],
    annotations_only: cli.AnnotationsOnly = False,
    benchmark: cli.Benchmark = None,
    split: cli.Split = None,
    sequences: cli.Sequences = None,
    every: cli.Every = 100,
    long_names: cli.LongNames = False,
    everything: Annotated[bool, typer.Option("--all", help="List every warning.")] = False,
    as_json: cli.Json = False,
) -> None:
    """Count what a benchmark holds and list its problems, without loading a model."""
    from builders.benchmarks.discovery import Selection, discover
    from builders.store.check import check

    entries, problems = discover(
        Selection(tuple(roots), benchmark, split, tuple(sequences or ()), not annotations_only, long_names)
    )
    summaries, found = check(entries, every, frames=not annotations_only)
    problems += found
    if as_json:
        print(json.dumps({"splits": list(map(asdict, summaries)), "problems": list(map(asdict, problems))}))
    else:
        header = ("benchmark", "split", "sequences", "of", "frames", "keyframes", "with no target")
        cli.print_table(header, (["" if n is None else n for n in asdict(s).values()] for s in summaries))
        cli.report(problems, everything=everything)
    cli.exit_if_failed(problems)


@app.command("import")
def import_(
    root: Annotated[Path, typer.Argument(help="The benchmark's folder.", metavar="ROOT")],
    concise: Annotated[Path | None, typer.Option(help="Concise text: <sequence>.txt files.", metavar="DIR")] = None,
    detailed: Annotated[Path | None, typer.Option(help="Detailed text, likewise.", metavar="DIR")] = None,
    run: cli.RunFolder = cli.RUN,
    annotations_only: cli.AnnotationsOnly = False,
    benchmark: cli.Benchmark = None,
    split: cli.Split = None,
    sequences: cli.Sequences = None,
    long_names: cli.LongNames = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace generated text.")] = False,
) -> None:
    """Store a benchmark's official text in a run, and existing text in the format of the paper's authors.

    Each line of a text file is a frame number from 0, a space and the text.
    """
    from builders.benchmarks.discovery import Selection
    from builders.benchmarks.granularities import STYLES
    from builders.store.importing import import_texts
    from builders.store.run import Run

    folders = {style: folder for style, folder in zip(STYLES, (concise, detailed), strict=True) if folder}
    selection = Selection((root,), benchmark, split, tuple(sequences or ()), not annotations_only, long_names)
    counts, problems = import_texts(selection, folders, Run.at(run), overwrite=overwrite)
    cli.report(problems)
    cli.say(
        f"Stored {counts['official']:,} official and {counts['imported']:,} imported texts of "
        f"{counts['sequences']:,} sequences in {run}. `python -m hub build` makes the dataset."
    )
    cli.exit_if_failed(problems)


@app.command()
def export(
    dataset: Annotated[str, typer.Argument(help="A dataset folder, or OWNER/NAME on the Hub.", metavar="DATASET")],
    out: Annotated[Path, typer.Option(help="A new folder, or an earlier export to replace.", metavar="DIR")],
    skip_flagged: cli.SkipFlagged = False,
) -> None:
    """Write the text files that trackers read, and a reader for them that needs nothing but Python 3.8."""
    from builders.release.dataset import Dataset
    from builders.release.exporting import export

    cli.say(f"Wrote {export(Dataset.open(dataset, skip_flagged=skip_flagged), out):,} files to {out}.")


@app.command()
def merge(
    sources: Annotated[list[Path], typer.Argument(help="Run folders, which stay as they are.", metavar="RUN...")],
    run: cli.RunFolder = cli.RUN,
) -> None:
    """Add other runs' text and verdicts to a run. The order makes no difference, and nothing is lost."""
    from builders.store.merging import merge
    from builders.store.run import Run

    count = merge([Run.open(folder) for folder in sources], Run.at(run))
    cli.say(f"{run} has {count:,} sequences. `python -m hub build` makes the dataset.")


@app.command()
def remove(names: Names, run: cli.RunFolder = cli.RUN) -> None:
    """Leave sequences out of the dataset and of generation. Their text stays in the run, and `keep` undoes this."""
    _choose(run, names, "removed")


@app.command()
def keep(names: Names, run: cli.RunFolder = cli.RUN) -> None:
    """Publish sequences even if their footage has gone, or they were removed."""
    _choose(run, names, "kept")


def _choose(folder: Path, names: list[str], membership: Literal["removed", "kept"]) -> None:
    from builders.store.run import Run

    run = Run.open(folder)
    known, chosen = list(dict.fromkeys([*run.sequences(), *run.pending()])), []
    for name in names:
        found = [key for key in known if f"/{key}".endswith(f"/{name}")]
        if len(found) > 1:
            raise Refusal(f"{name} could be {' or '.join(map(str, found))}. Give the whole of one.")
        if not (found := found or [key for key in known if fnmatchcase(str(key), name) or fnmatchcase(key.name, name)]):
            raise Refusal(f"{folder} has no sequence {name!r}.")
        chosen += found
    run.choose(chosen, membership)
    for key in chosen:
        print(cli.printable(f"{membership} {key}"))
    cli.say("`python -m hub build` brings the dataset up to date.")


if __name__ == "__main__":
    app(prog_name="python -m builders")
