"""`python -m cards`"""

from pathlib import Path
from typing import Annotated

import typer

from builders.common import cli

app = cli.application("Look at a run's text.")


@app.command()
def review(
    run: Annotated[
        list[Path] | None,
        typer.Option(help="The run to review. Repeat it to show other runs' text beside.", show_default=str(cli.RUN)),
    ] = None,
    out: Annotated[Path, typer.Option(help="The page. Its pictures go in a folder beside it.")] = Path("review.html"),
    frames: cli.FrameRoots = None,
    threshold: cli.ThresholdSettings = None,
) -> None:
    """Write an offline page on which to accept, edit and reject texts. It shows frames, so keep it private."""
    from builders.release.flags import set_thresholds
    from builders.store.run import Run
    from cards.review import write_review

    runs = [Run.open(folder) for folder in run or [cli.RUN]]
    set_thresholds(runs[0], threshold or [])
    cli.say("Drawing any pictures that are missing: some minutes for a whole benchmark, and only once.")
    keyframes, problems = write_review(runs, out, frames or [])
    cli.report(problems)
    cli.say(f"Wrote {keyframes:,} keyframes. Open {out.absolute().as_uri()}")


if __name__ == "__main__":
    app(prog_name="python -m cards")
