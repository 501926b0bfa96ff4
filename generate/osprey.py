"""`python -m generate.osprey`: for the first run with a real checkpoint."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from builders.common import cli

app = cli.application()


@app.command(cls=cli.Command)
def main(
    model: Annotated[str, typer.Argument(help="A Hub id or a folder.", metavar="MODEL")] = "sunshine-lwt/Osprey-7b",
    laion: Annotated[
        Path | None,
        typer.Option(help="LAION's open_clip_pytorch_model.bin, to compare the tower with.", metavar="FILE"),
    ] = None,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N.", metavar="D")] = None,
    no_demo: Annotated[bool, cli.flag("--no-demo", "Only look at the files.")] = False,
) -> None:
    """Check that an Osprey checkpoint is what this implementation expects, then describe the demo clip with it."""
    from generate.describe.osprey import ENTRY
    from generate.describe.osprey.audit import audit
    from generate.models.accelerator import Accelerator
    from generate.models.sources import identify, resolve

    if not no_demo:
        Accelerator(device).choose_precision(ENTRY.memory_need(identify(model, None)), None)
    findings = list(audit(resolve(model).folder(), laion))
    for verdict, text in findings:
        print(cli.printable(f"{verdict:<9}{text}"), flush=True)
    status = int(any(verdict == "DIFFERS" for verdict, _ in findings))
    if not no_demo:
        with tempfile.TemporaryDirectory() as folder:
            options = ["--preset", "paper", "--describer", model, "--out", f"{folder}/demo"]
            demo = [sys.executable, "-m", "generate", "--demo", *options, *(["--device", device] if device else [])]
            status = subprocess.run(demo, check=False).returncode or status
    raise typer.Exit(status)


if __name__ == "__main__":
    app(prog_name="python -m generate.osprey")
