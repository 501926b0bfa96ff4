"""`python -m evaluation`"""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from builders.common import cli
from builders.common.errors import Problem, Refusal
from evaluation.protocols import PROTOCOLS, default_protocol

ProtocolName = StrEnum("ProtocolName", list(PROTOCOLS))  # type: ignore[misc]
Root = Annotated[Path, typer.Argument(help="The benchmark's folder.", metavar="ROOT")]
Folders = Annotated[list[Path], typer.Argument(help="Folders of results, or their parents.", metavar="RESULTS...")]
Split = Annotated[str, typer.Option(help="train, validation or test.", metavar="NAME")]
DatasetName = Annotated[str, typer.Option("--dataset", help="A dataset folder, or OWNER/NAME.", metavar="DATASET")]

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
    sequences: cli.Sequences = "*",
    seed: Annotated[int, typer.Option(help="For the shuffled control.", metavar="N")] = 0,
    skip_flagged: cli.SkipFlagged = False,
) -> None:
    """Track a split under each granularity, a neutral text and shuffled text. Run it again to resume."""
    from builders.benchmarks.discovery import Selection
    from builders.release.dataset import Dataset
    from evaluation import tracking
    from evaluation.conditions import read_conditions
    from evaluation.results import in_condition_order
    from evaluation.scoring import read_split

    texts = Dataset.open(dataset, skip_flagged=skip_flagged)
    videos = read_split(Selection((root,), benchmark, split, sequences, known=texts.names(benchmark)))
    benchmark, split, _ = videos[0].key
    held = read_conditions(texts, benchmark, split, [video.key.name for video in videos], seed)
    if unknown := set(text or ()) - held.keys():
        raise Refusal(f"There is no {', '.join(sorted(unknown))} text. Choose from: {', '.join(held)}.")
    model = tracking.Tracker(tracker)
    names = text or in_condition_order(name for name in held if not name.startswith("official_"))
    if not model.reads_text:
        cli.say(f"{model.short_name} takes no text, so it tracks each sequence once and all folders are equal.")
    elif not model.takes_new_text:
        cli.say(f"{model.short_name} has no set_text, so text that changes during a video is left out.")
        names = [name for name in names if not name.startswith(("dense", "official_"))]
    folder = out / model.short_name / f"{benchmark}_{split}"
    problems = tracking.run(model, videos, {name: held[name] for name in names}, folder, skip_flagged)
    cli.report(problems)
    cli.say(f"Results are in {folder}. Give that folder to `python -m evaluation score`.")
    cli.exit_if_failed(problems)


@app.command()
def score(
    root: Root,
    folders: Folders,
    split: Split = "test",
    protocol: Annotated[ProtocolName | None, typer.Option(show_default="the benchmark's own toolkit")] = None,
    benchmark: cli.Benchmark = None,
    sequences: cli.Sequences = "*",
    frame_size: Annotated[str | None, typer.Option(help="For mgit, without frames.", metavar="WxH")] = None,
    out: Annotated[
        Path | None, typer.Option(help="For tables and plots.", show_default="scores, if several are compared")
    ] = None,
    as_json: cli.Json = False,
) -> None:
    """Compute AUC, normalised precision and precision, and compare several folders with intervals."""
    from builders.benchmarks.discovery import Selection, official_size
    from builders.common.files import replacing
    from evaluation import scoring
    from evaluation.report import Report
    from evaluation.results import find_results, result_names

    size = re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", frame_size or "")
    if frame_size and not size:
        raise Refusal(f"--frame-size {frame_size!r} is not WIDTHxHEIGHT, such as 1920x1080.")
    videos = scoring.read_split(
        Selection((root,), benchmark, split, sequences, frames=False, known=result_names(folders))
    )
    benchmark, split, _ = videos[0].key
    rules = PROTOCOLS[protocol] if protocol else default_protocol(benchmark)
    truths = scoring.truths(videos, rules, (int(size[1]), int(size[2])) if size else None)
    problems: list[Problem] = []
    found = find_results(folders, [video.key for video in videos])
    scores = [each for results in found if (each := scoring.score(results, truths, rules, problems))]
    cli.report(problems)
    if not scores:
        if as_json:
            print("[]")
        raise typer.Exit(1)

    whole = official_size(benchmark, split) or len(videos)
    subject = f"{benchmark} {split}, {len(videos)}{f' of {whole}' * (whole != len(videos))} sequences"
    report = Report.of(subject, scores)
    if as_json:
        print(report.json(), end="")
    else:
        cli.print_table(report.header, report.cells())
        print(cli.printable(f"\n{report.caption}"))
    if out := out or (Path("scores") if len(scores) > 1 and not as_json else None):
        from evaluation.plots import curve_plots

        tables = {"scores.json": report.json(), "scores.md": report.markdown(), "scores.tex": report.latex()}
        with replacing(out, "scores.json") as folder:
            for name, content in ({n: t.encode() for n, t in tables.items()} | curve_plots(scores, subject)).items():
                (folder / name).write_bytes(content)
        cli.say(f"Tables and plots are in {out}.")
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
    text: Annotated[str, typer.Option(help="The granularity to print.", metavar="NAME")] = "dense_concise",
    benchmark: cli.Benchmark = None,
    split: Split = "test",
    out: Annotated[Path, typer.Option(help="A PNG file.")] = Path("boxes.png"),
) -> None:
    """Draw trackers' boxes on frames, with the text in force."""
    import numpy as np

    from builders.benchmarks.boxes import read_boxes
    from builders.benchmarks.discovery import Selection
    from builders.common.files import write_atomically
    from builders.release.dataset import Dataset
    from evaluation.conditions import read_conditions
    from evaluation.plots import boxes_on_frames
    from evaluation.results import find_results
    from evaluation.scoring import read_split, skipped_frames

    video = read_split(Selection((root,), benchmark, split, sequence, known=frozenset([sequence])))[0]
    benchmark, split, name = video.key
    texts = read_conditions(Dataset.open(dataset), benchmark, split, [name]).get(text)
    if texts is None or name not in texts:
        raise Refusal(f"{dataset} has no {text} text for {name}. Choose another with --text.")
    frames = frame or np.linspace(0, len(video) - 1, 4).astype(int).tolist()
    if max(frames) >= len(video) or len(frames) > 48 or out.suffix.lower() != ".png":
        raise Refusal(f"Choose up to 48 frames from 0 to {len(video) - 1}, and an --out that ends in .png.")
    boxes = {}
    for results in find_results(folders, [video.key]):
        read = read_boxes(results.files[name][0])
        late = max(0, skipped_frames(name, read) - skipped_frames(name, video.boxes))
        boxes[results.name] = np.pad(read, ((late, len(video)), (0, 0)), constant_values=np.nan)
    write_atomically(out, boxes_on_frames(video, boxes, {each: texts.text_at(name, each) or "" for each in frames}))
    cli.say(f"Wrote {out}.")


if __name__ == "__main__":
    app(prog_name="python -m evaluation")
