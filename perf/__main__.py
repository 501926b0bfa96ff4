"""`python -m perf`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from builders.common import cli

if TYPE_CHECKING:
    from generate.models.hardware import Hardware

Roots = Annotated[list[Path], typer.Argument(help="Benchmark folders with frames.", metavar="ROOT...")]

app = cli.application("Measure speed, memory and text quality. docs/performance.md has the results.")


@app.command()
def osprey(as_json: cli.Json = False) -> None:
    """The paper preset with random weights, against batched `generate` and upstream's procedure. No network."""
    from perf.osprey import benchmark

    _show(benchmark(_hardware()), as_json)


@app.command()
def simulate(as_json: cli.Json = False) -> None:
    """Model the paper preset's time on an H100 and an RTX 3090, by running it on fake CUDA tensors. No GPU."""
    from transformers.utils import logging

    from perf.simulate import simulate

    logging.set_verbosity_error()
    _show(simulate(), as_json)


@app.command()
def first_run(root: Path, tokenizer: Path, as_json: cli.Json = False) -> None:
    """Download a full-size Osprey with random weights from a local stand-in for the Hub, and run it on the CPU.

    ROOT is LaSOT, and TOKENIZER is Llama 2's tokenizer.model. It takes 30 GB of disk.
    """
    from perf.first_run import first_run

    _show(first_run(root, tokenizer), as_json)


@app.command()
def small(roots: Roots, every: int = 100, sequences: str = "*", as_json: cli.Json = False) -> None:
    """The small preset, and the plain one against stock transformers with batched `generate`."""
    from builders.benchmarks.discovery import Selection
    from perf import real

    _show(real.small(Selection(tuple(roots), sequences=sequences), every, _hardware()), as_json)


@app.command()
def sam(roots: Roots, as_json: cli.Json = False) -> None:
    """SAM ViT-B against `SamPredictor` and transformers."""
    from builders.benchmarks.discovery import Selection
    from perf import real

    _show(real.sam(Selection(tuple(roots)), _hardware()), as_json)


@app.command()
def follow(roots: Roots, as_json: cli.Json = False) -> None:
    """`--follow` from each sequence's first box, against the true boxes."""
    from builders.benchmarks.discovery import Selection
    from perf.follow import measure

    _show(measure(Selection(tuple(roots))), as_json)


@app.command()
def pairs(root: Path, samples: int = 500, as_json: cli.Json = False) -> None:
    """`builders.pairs` on a benchmark's frames, against a loop that only decodes them."""
    from perf.pairs import measure

    _show(measure(root, samples), as_json)


@app.command()
def server(keyframes: int = 1600, as_json: cli.Json = False) -> None:
    """`--server` against a mock that takes 1 s a request and 64 requests at once."""
    from perf.served import against_a_mock

    _show(against_a_mock(keyframes), as_json)


@app.command()
def quality(
    targets: Annotated[Path, typer.Argument(help="A folder of labelled targets, with its .json beside it.")],
    tuning: Annotated[bool, cli.flag("--tuning", "Use the half on which the checks of claims were tuned.")] = False,
    preset: str = "small",
    run: Annotated[Path | None, typer.Option(help="Keep the run here, to review it or to resume.")] = None,
    as_json: cli.Json = False,
) -> None:
    """Whether a preset's text names the target, is flagged when it does not, and is true. See docs/quality.md."""
    from perf.quality import measure

    _show(measure(targets, tuning, preset, run), as_json)


@app.command()
def commands(
    scale: Annotated[list[float] | None, typer.Option(help="Times the paper's size.", show_default="1 and 10")] = None,
    skip: Annotated[list[str] | None, typer.Option(help="A row to leave out.")] = None,
    as_json: cli.Json = False,
) -> None:
    """Every command that needs no model, on a made-up corpus."""
    from perf.commands import at_scale

    _show({f"{each:g}x": at_scale(each, skip or []) for each in scale or (1, 10)}, as_json)


@app.command()
def score(lasot: Path, results: Path, as_json: cli.Json = False) -> None:
    """Scoring against the got10k toolkit, given LaSOT's annotations and one tracker's results."""
    from perf.commands import score

    _show(score(lasot, results), as_json)


@app.command()
def memory(keyframes: int = 10, as_json: cli.Json = False) -> None:
    """Peak host memory of `generate` as the number of frames grows tenfold."""
    from perf.commands import memory

    _show(memory(keyframes), as_json)


def _hardware() -> "Hardware":
    import torch
    from transformers.utils import logging

    from generate.models.devices import best_precision, choose_device
    from generate.models.hardware import Hardware

    logging.set_verbosity_error()
    device = choose_device(None)
    return Hardware(device, getattr(torch, best_precision(device)))


def _show(result: dict[str, Any], as_json: bool, indent: str = "") -> None:
    if as_json:
        print(json.dumps(result, indent=1))
        return
    for name, value in result.items():
        if isinstance(value, dict):
            print(f"{indent}{name}")
            _show(value, as_json, indent + "  ")
        else:
            print(f"{indent}{name}: {f'{value:,.3f}' if isinstance(value, float) else value}")


if __name__ == "__main__":
    app(prog_name="python -m perf")
