"""`python -m evaluation`"""

import re
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from builders.common import cli
from builders.common.errors import Problem, Refusal
from evaluation.protocols import PROTOCOLS

if TYPE_CHECKING:
    from evaluation.report import Report
    from evaluation.tables import Table

ProtocolName = StrEnum("ProtocolName", list(PROTOCOLS))  # type: ignore[misc]
Root = Annotated[Path, typer.Argument(help="The benchmark's folder.", metavar="ROOT")]
Folders = Annotated[list[Path], typer.Argument(help="Folders of results, or their parents.", metavar="RESULTS...")]
Split = Annotated[str, typer.Option(help="train, validation or test.", metavar="NAME")]
DatasetName = Annotated[str, typer.Option("--dataset", help="A dataset folder, or OWNER/NAME.", metavar="DATASET")]
FrameSize = Annotated[str | None, typer.Option(help="For mgit, without frames.", metavar="WxH")]
Rules = Annotated[ProtocolName | None, typer.Option(show_default="the benchmark's own toolkit")]

app = cli.application("Run trackers under each granularity of text, and score their results.")


@app.command()
def run(
    root: Root,
    tracker: Annotated[
        str, typer.Option(help="See docs/trackers.md. FILE.py:CLASS works too.", metavar="MODULE:CLASS")
    ],
    dataset: DatasetName = str(cli.DATASET),
    out: Annotated[Path, typer.Option(help="Results go in OUT/<class>/<benchmark>_<split>/<text>.")] = Path("results"),
    text: Annotated[list[str] | None, typer.Option(help="Only this granularity or control.", metavar="NAME")] = None,
    benchmark: cli.Benchmark = None,
    split: Split = "test",
    sequences: cli.Sequences = None,
    seed: Annotated[int, typer.Option(help="For the shuffled control.", metavar="N")] = 0,
    skip_flagged: cli.SkipFlagged = False,
    redo: Annotated[bool, cli.flag("--redo", "Track everything again, after a change that cannot be seen.")] = False,
) -> None:
    """Track a split under each granularity, a neutral text and shuffled text. Run it again to resume."""
    from builders.benchmarks.discovery import Selection
    from builders.release.dataset import Dataset
    from evaluation import tracking
    from evaluation.conditions import read_conditions
    from evaluation.results import in_condition_order
    from evaluation.scoring import read_split
    from evaluation.tracker import Tracker

    texts = Dataset.open(dataset, skip_flagged=skip_flagged)
    videos = read_split(Selection((root,), benchmark, split, tuple(sequences or ()), known=texts.names(benchmark)))
    benchmark, split, _ = videos[0].key
    held = read_conditions(texts, benchmark, split, [video.key.name for video in videos], seed)
    if unknown := set(text or ()) - held.keys():
        raise Refusal(f"There is no {', '.join(sorted(unknown))} text. Choose from: {', '.join(held)}.")
    model = Tracker(tracker)
    names = text or in_condition_order(name for name in held if not name.startswith("official_"))
    if not model.reads_text:
        cli.say(f"{model.short_name} takes no text, so it tracks each sequence once and all folders are equal.")
    elif not model.takes_new_text:
        cli.say(f"{model.short_name} has no set_text, so text that changes during a video is left out.")
        names = [name for name in names if not name.startswith(("dense", "official_"))]
    experiment = tracking.Experiment(model, tracking.folder_for(model, out) / f"{benchmark}_{split}", skip_flagged)
    experiment.run(videos, {name: held[name] for name in names}, redo)
    cli.report(experiment.problems)
    cli.say(f"Results are in {experiment.out}. Give that folder to `python -m evaluation score`.")
    cli.exit_if_failed(experiment.problems)


@app.command()
def score(
    root: Root,
    folders: Folders,
    split: Split = "test",
    protocol: Rules = None,
    benchmark: cli.Benchmark = None,
    sequences: cli.Sequences = None,
    frame_size: FrameSize = None,
    out: Annotated[
        Path | None, typer.Option(help="For tables and plots.", show_default="scores, if several are compared")
    ] = None,
    as_json: cli.Json = False,
) -> None:
    """Score result folders, overall, by attribute and by sequence, and compare them with intervals."""
    from builders.benchmarks.discovery import Selection
    from evaluation.comparing import compare
    from evaluation.results import result_names

    selection = Selection((root,), benchmark, split, tuple(sequences or ()), frames=False, known=result_names(folders))
    problems: list[Problem] = []
    report = compare(selection, folders, protocol, _size(frame_size), problems)
    out = out or (Path("scores") if len(report.scores) > 1 and not as_json else None)
    _show([report], lambda _: report.overall(), out, as_json, problems)


@app.command()
def table(
    roots: Annotated[list[Path], typer.Argument(help="Benchmark folders.", metavar="ROOT...")],
    results: Annotated[
        list[Path], typer.Option(help="A folder with results below it. Repeat for more.", metavar="DIR")
    ],
    protocol: Rules = None,
    frame_size: FrameSize = None,
    out: Annotated[Path, typer.Option(help="For tables and plots.")] = Path("scores"),
    as_json: cli.Json = False,
) -> None:
    """Several benchmarks in one table: each on its test split, or on validation where that is withheld."""
    from builders.benchmarks.discovery import Selection, discover
    from evaluation.comparing import compare
    from evaluation.report import side_by_side

    problems: list[Problem] = []
    reports, everything = [], Selection(tuple(roots), frames=False)
    for benchmark in dict.fromkeys(entry.key.benchmark for entry in discover(everything)[0]):
        split = "validation" if benchmark in ("mgit", "got10k") else "test"
        selection = Selection(tuple(roots), benchmark, split, frames=False)
        reports.append(compare(selection, results, protocol, _size(frame_size), problems))
    _show(reports, side_by_side, out, as_json, problems)


def _size(text: str | None) -> tuple[int, int] | None:
    size = re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", text or "")
    if text and not size:
        raise Refusal(f"--frame-size {text!r} is not WIDTHxHEIGHT, such as 1920x1080.")
    return (int(size[1]), int(size[2])) if size else None


def _show(
    reports: list["Report"],
    tabulate: Callable[[list["Report"]], "Table"],
    out: Path | None,
    as_json: bool,
    problems: list[Problem],
) -> None:
    from evaluation import comparing

    cli.report(problems)
    scored = [report for report in reports if report.scores]
    if as_json:
        print(comparing.as_json(scored), end="")
    if scored:
        shown = tabulate(scored)
        if not as_json:
            cli.print_table(shown.flat_header, shown.rows)
            print(cli.printable(f"\n{shown.caption}"))
        if out:
            comparing.write(out, shown, scored)
    cli.exit_if_failed(problems)


@app.command()
def draw(
    root: Root,
    folders: Folders,
    sequence: Annotated[str, typer.Option(help="Which sequence.", metavar="NAME")],
    frame: Annotated[
        list[int] | None, typer.Option(min=0, help="Repeat for more.", show_default="four, spread")
    ] = None,
    dataset: DatasetName = str(cli.DATASET),
    text: Annotated[
        str | None, typer.Option(help="The text of results that do not tell theirs.", metavar="NAME")
    ] = None,
    benchmark: cli.Benchmark = None,
    split: Split = "test",
    out: Annotated[Path, typer.Option(help="A PNG file.")] = Path("boxes.png"),
) -> None:
    """Draw trackers' boxes on frames, each with the text that it had."""
    import numpy as np

    from builders.benchmarks.discovery import Selection
    from builders.common.files import write_atomically
    from builders.release.dataset import Dataset
    from evaluation.conditions import read_conditions
    from evaluation.drawing import Shown, boxes_on_frames
    from evaluation.receipts import Receipt
    from evaluation.results import Results, find_results
    from evaluation.scoring import read_split

    video = read_split(Selection((root,), benchmark, split, sequence, known=frozenset([sequence])))[0]
    frames, name = frame or np.linspace(0, len(video) - 1, 4).astype(int).tolist(), video.key.name
    if max(frames) >= len(video) or len(frames) > 48 or out.suffix.lower() != ".png":
        raise Refusal(f"Choose up to 48 frames from 0 to {len(video) - 1}, and an --out that ends in .png.")

    def updates(results: Results) -> list[tuple[int, str]]:
        if (receipt := Receipt.of(results.files[name][0])) and receipt.text:
            return [(at, words) for at, words in receipt.updates]
        if not (wanted := results.condition or text):
            return []
        conditions = read_conditions(Dataset.open(dataset), *video.key[:2], [name])
        if text and text not in conditions:
            raise Refusal(f"{dataset} has no {text} text. Choose from: {', '.join(conditions)}.")
        return conditions[wanted].timelines.get(name, []) if wanted in conditions and wanted != "shuffled" else []

    shown = [Shown.of(results, video, updates(results)) for results in find_results(folders, [video.key])]
    write_atomically(out, boxes_on_frames(video, shown, frames))
    cli.say(f"Wrote {out}.")


if __name__ == "__main__":
    app(prog_name="python -m evaluation")
