"""`python -m generate`"""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from builders.common import cli
from builders.common.errors import Refusal

if TYPE_CHECKING:
    from generate.executor.jobs import Executor

Preset = StrEnum("Preset", ["paper", "small"])
Precision = StrEnum("Precision", ["float32", "bfloat16"])

app = cli.application()


def _option(text: str, metavar: str, default: str | bool = True) -> typer.models.OptionInfo:
    return typer.Option(help=text, metavar=metavar, show_default=default)


@app.command(cls=cli.Command, no_args_is_help=True)
def main(
    roots: Annotated[list[Path] | None, typer.Argument(help="Benchmark folders.", metavar="ROOT...")] = None,
    demo: Annotated[bool, cli.flag("--demo", "Describe a bundled clip with the small preset.")] = False,
    out: Annotated[Path | None, _option("The dataset folder.", "DIR", str(cli.DATASET))] = None,
    run: Annotated[Path | None, _option("The run folder, which keeps all work.", "DIR", "<out>-run")] = None,
    preset: Annotated[
        Preset | None,
        typer.Option(help="paper: SAM ViT-B and Osprey-7b, for a GPU. small: for a CPU.", show_default="paper"),
    ] = None,
    segmenter: Annotated[str | None, _option("SAM or SAM 2: an id, a folder or a .pth file.", "MODEL")] = None,
    describer: Annotated[str | None, _option("Osprey or any image-text-to-text model.", "MODEL")] = None,
    every: cli.Every = 100,
    benchmark: cli.Benchmark = None,
    split: cli.Split = None,
    sequences: cli.Sequences = "*",
    seed: Annotated[int, _option("For sampling.", "N")] = 0,
    device: Annotated[str | None, _option("cpu, cuda or cuda:N.", "D", "a GPU if there is one")] = None,
    precision: Annotated[Precision | None, typer.Option(show_default="bfloat16 where it is native")] = None,
    compiled: Annotated[bool, cli.flag("--compile", "Compile the language model, and use CUDA graphs.")] = False,
    no_checks: Annotated[bool, cli.flag("--no-checks", "Skip the checks that need an image-text model.")] = False,
    checks_only: Annotated[bool, cli.flag("--checks-only", "Check the run's text and describe nothing.")] = False,
    retry: Annotated[bool, cli.flag("--retry-flagged", "Describe flagged keyframes again, from closer.")] = False,
    shard: Annotated[str | None, _option("Do part I of N, counted from 0.", "I/N")] = None,
    ray: Annotated[str | None, _option("Run on a Ray cluster; `local` starts one.", "ADDRESS")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Ray workers.", show_default="one a GPU")] = None,
) -> None:
    """Describe the targets of tracking benchmarks, and build a dataset for `load_dataset`.

    Run it again to resume, or with another benchmark to add that.
    """
    from builders.benchmarks.discovery import Selection
    from builders.store.run import Run
    from generate import demo as clip
    from generate.annotate import Annotator
    from generate.finish import finish
    from generate.presets import PRESETS, Options
    from generate.survey import Shard
    from hub.build import require_output

    if demo == bool(roots):
        raise Refusal("Give either benchmark folders or --demo.")
    if no_checks and (retry or checks_only):
        raise Refusal("--retry-flagged and --checks-only need the checks that --no-checks skips.")
    if checks_only and (retry or shard):
        raise Refusal("--checks-only cannot be combined with --retry-flagged or --shard.")
    if workers and not ray:
        raise Refusal("--workers counts Ray workers: add --ray local.")
    if demo:
        roots, benchmark = [clip.FOLDER], clip.BENCHMARK
        no_checks = not (retry or checks_only)
    out = out or (clip.OUT if demo else cli.DATASET)
    run = run or Path(f"{out}-run")
    require_output(out, run)
    models = PRESETS[preset or ("small" if demo else "paper")]
    options = Options(
        segmenter or models[0], describer or models[1], every, seed, cast(Any, precision and precision.value)
    )
    selection = Selection(tuple(roots or ()), benchmark, split, sequences)
    part = Shard.parse(shard) if shard else None

    store = Run.open(run) if checks_only else Run.at(run)
    annotator = Annotator(store, partial(_start, ray, workers, device, compiled), checks=not no_checks)
    if checks_only:
        annotator.check(selection)
    else:
        annotator.annotate(selection, options, part, retry)
    finish(annotator, out, wait_for_others=part is not None)
    if demo:
        clip.show(out)
    cli.exit_if_failed(annotator.problems)


def _start(address: str | None, workers: int | None, device: str | None, compiled: bool) -> "Executor":
    if address is None:
        from generate.executor.local import Worker

        return Worker(device, compiled)
    try:
        from generate.executor.ray import Cluster
    except ModuleNotFoundError:
        raise Refusal("--ray needs Ray: pip install ray") from None
    return Cluster(address, workers, device, compiled)


if __name__ == "__main__":
    app(prog_name="python -m generate")
