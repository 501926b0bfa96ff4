"""What all commands share: the console, the report of problems and the exit status."""

import io
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from builders.common.errors import DataError, Problem, Refusal, any_error

DATASET = Path("dtllm-vlt")
RUN = Path("dtllm-vlt-run")
SHOWN_PER_KIND = 10

RunFolder = Annotated[Path, typer.Option("--run", help="The run folder.")]
Benchmark = Annotated[
    str | None, typer.Option(help="Read only this benchmark, or give your own videos this name.", metavar="NAME")
]
Split = Annotated[str | None, typer.Option(help="Only this split: train, validation or test.", metavar="NAME")]
Sequences = Annotated[
    list[str] | None, typer.Option(help="Only sequences whose name matches. Repeat it, or use commas.", metavar="GLOB")
]
Every = Annotated[int, typer.Option(min=1, help="Frames between keyframes.", metavar="N")]
LongNames = Annotated[bool, typer.Option("--long-names", help="Name own footage after its whole path, as monday_cam.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a dataset folder that another run built.")]
SkipFlagged = Annotated[bool, typer.Option("--skip-flagged", help="The text before a flagged one stays in force.")]
AnnotationsOnly = Annotated[bool, typer.Option("--annotations-only", help="Do not look for frames.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]
FrameRoots = Annotated[
    list[Path] | None,
    typer.Option("--frames", help="Where a benchmark is now, if it has moved since the run.", metavar="ROOT"),
]
ThresholdSettings = Annotated[
    list[str] | None,
    typer.Option("--threshold", help="Set when a flag is raised. The run keeps it.", metavar="NAME=NUMBER"),
]


def flag(name: str, meaning: str) -> Any:
    """A switch with no `--no-` twin."""
    return typer.Option(name, help=meaning)


def printable(text: object) -> str:
    """File names and model output must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", str(text))


def say(text: object) -> None:
    print(printable(text), file=sys.stderr)


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    cells = [[printable(f"{cell:,}" if isinstance(cell, int) else cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def report(problems: list[Problem], *, everything: bool = False) -> None:
    """Print problems grouped by kind. Every error is listed; warnings are cut short unless asked for."""
    groups = defaultdict(list)
    for problem in problems:
        groups[problem.severity, problem.kind, problem.remedy].append(problem)
    for (severity, kind, remedy), group in sorted(groups.items(), reverse=True):
        shown = group if everything or severity == "error" else group[:SHOWN_PER_KIND]
        say(f"\n{severity}: {kind} ({len(group)}). {remedy}".rstrip())
        for problem in shown:
            say(f"  {problem.path}: {problem.message}")
        if len(shown) < len(group):
            say(f"  and {len(group) - len(shown)} more, which `python -m builders check --all` lists")


def exit_if_failed(problems: list[Problem]) -> None:
    if any_error(problems):
        raise typer.Exit(1)


@contextmanager
def _plain_errors() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as for stderr, in a terminal that lacks a character
    try:
        yield
    except (Refusal, DataError) as error:
        say(f"error: {error}")
        raise typer.Exit(2) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        say(f"error: {error}\nFinished work is kept. Mend the cause (free space, permissions) and run again.")
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        say("\nInterrupted. Finished work is kept: run the same command to go on.")
        raise typer.Exit(130) from None


class Command(TyperCommand):
    """The one command of a package, with expected failures shown as messages."""

    def invoke(self, ctx: Any) -> Any:
        with _plain_errors():
            return super().invoke(ctx)


class Group(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        with _plain_errors():
            return super().invoke(ctx)


def application(summary: str | None = None) -> typer.Typer:
    """A package's command line. With a summary it has subcommands; without, one `Command`."""
    app = typer.Typer(
        cls=Group,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    if summary:
        app.callback(help=summary)(lambda: None)
    return app
