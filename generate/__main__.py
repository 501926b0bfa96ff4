"""`python -m generate`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from builders.common import cli

Preset = StrEnum("Preset", ["paper", "small", "plain", "server"])
Precision = StrEnum("Precision", ["float32", "bfloat16"])

app = cli.application()


def _option(text: str, metavar: str, default: str | bool = True) -> typer.models.OptionInfo:
    return typer.Option(help=text, metavar=metavar, show_default=default)


@app.command(cls=cli.Command, no_args_is_help=True)
def main(
    roots: Annotated[
        list[Path] | None, typer.Argument(help="Benchmark folders, or your own footage.", metavar="ROOT...")
    ] = None,
    demo: Annotated[bool, cli.flag("--demo", "Describe a bundled clip with the small preset.")] = False,
    out: Annotated[Path | None, _option("The dataset folder.", "DIR", str(cli.DATASET))] = None,
    run: Annotated[Path | None, _option("The run folder, which keeps all work.", "DIR", "<out>-run")] = None,
    preset: Annotated[
        Preset | None,
        typer.Option(
            help="paper: SAM ViT-B and Osprey-7b, for a GPU. small: for a CPU. plain: its model's own captions.",
            show_default="paper, or server with --server",
        ),
    ] = None,
    recipe: Annotated[Path | None, _option("Prompts, views and more styles: see docs/recipes.md.", "FILE")] = None,
    segmenter: Annotated[str | None, _option("SAM or SAM 2: an id, a folder or a .pth file. Or none.", "MODEL")] = None,
    describer: Annotated[str | None, _option("Osprey, any image-text-to-text model, or a served one.", "MODEL")] = None,
    server: Annotated[str | None, _option("An OpenAI-compatible server; its key is OPENAI_API_KEY.", "URL")] = None,
    concurrency: Annotated[int | None, _option("Requests that the server is sent at once.", "N", "64")] = None,
    every: Annotated[int | None, _option("Frames between keyframes.", "N", "100")] = None,
    benchmark: cli.Benchmark = None,
    split: cli.Split = None,
    sequences: cli.Sequences = None,
    box: Annotated[str | None, _option("The target on the first frame of one video.", "X,Y,W,H")] = None,
    follow: Annotated[bool, cli.flag("--follow", "Track the target from its known boxes to the keyframes.")] = False,
    long_names: cli.LongNames = False,
    overwrite: cli.Overwrite = False,
    seed: Annotated[int | None, _option("For sampling.", "N", "0")] = None,
    device: Annotated[str | None, _option("cpu, cuda or cuda:N.", "D", "a GPU if there is one")] = None,
    precision: Annotated[Precision | None, typer.Option(show_default="bfloat16 where it is native")] = None,
    compiled: Annotated[bool, cli.flag("--compile", "Compile the language model's pointwise work.")] = False,
    no_checks: Annotated[bool, cli.flag("--no-checks", "Skip the checks that need an image-text model.")] = False,
    checks_only: Annotated[bool, cli.flag("--checks-only", "Check the run's text and describe nothing.")] = False,
    retry: Annotated[
        bool | None,
        typer.Option(
            "--retry-flagged/--no-retry",
            help="Describe flagged keyframes again, from closer.",
            show_default="those of new text",
        ),
    ] = None,
    shard: Annotated[str | None, _option("Do part I of N, counted from 0.", "I/N")] = None,
    ray: Annotated[str | None, _option("Run on a Ray cluster; `local` starts one.", "ADDRESS")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Ray workers.", show_default="one a GPU")] = None,
) -> None:
    """Describe the targets of tracking benchmarks, and build a dataset for `load_dataset`.

    Run it again to resume, or with another benchmark to add that.
    """
    from generate import api
    from generate import demo as clip
    from hub.build import usage

    try:
        result = api.run(
            roots or [],
            out=out,
            run=run,
            benchmark=benchmark,
            split=split,
            sequences=sequences or "*",
            box=box,
            follow=follow or None,
            long_names=long_names,
            overwrite=overwrite,
            preset=preset and preset.value,
            recipe=recipe,
            segmenter=segmenter,
            describer=describer,
            server=server,
            concurrency=concurrency,
            every=every,
            seed=seed,
            device=device,
            precision=precision and precision.value,  # type: ignore[arg-type]
            compile=compiled or None,
            checks=not no_checks,
            checks_only=checks_only,
            retry_flagged=retry,
            shard=shard,
            ray=ray,
            workers=workers,
            demo=demo,
        )
    except api.Incomplete as incomplete:
        result = incomplete.result
    if result.dataset:
        print(usage(result.dataset, result.benchmarks))
        if demo:
            clip.show(result.dataset)
    cli.exit_if_failed(list(result.problems))


if __name__ == "__main__":
    app(prog_name="python -m generate")
