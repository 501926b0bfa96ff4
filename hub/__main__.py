"""`python -m hub`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from builders.common import cli

app = cli.application("Build the dataset folder from a run, and publish it on the Hugging Face Hub.")


def _card(meaning: str, metavar: str) -> Any:
    return typer.Option(help=f"For the card, and kept by the run. {meaning}", metavar=metavar)


@app.command()
def build(
    run: cli.RunFolder = cli.RUN,
    out: Annotated[Path, typer.Option(help="The dataset folder, which is replaced whole.")] = cli.DATASET,
    corrections: Annotated[
        list[Path] | None, typer.Option(help="A file saved by the review page. The run keeps it.", metavar="FILE")
    ] = None,
    threshold: cli.ThresholdSettings = None,
    license: Annotated[str | None, _card("The generated text's licence, such as cc-by-4.0.", "ID")] = None,
    code: Annotated[str | None, _card("Where this code can be had.", "URL")] = None,
    contact: Annotated[str | None, _card("Whom to write to.", "TEXT")] = None,
    notes: Annotated[Path | None, _card("Your own paragraphs, in Markdown.", "FILE")] = None,
    partial: Annotated[bool, cli.flag("--partial", "Build an unfinished run, and say so on the card.")] = False,
    previews: Annotated[bool, cli.flag("--previews", "Embed thumbnails. Only for footage you may share.")] = False,
    frames: cli.FrameRoots = None,
    overwrite: cli.Overwrite = False,
) -> None:
    """Write the Parquet files, cards and statistics. Needs no model, benchmark or network."""
    from builders.release.flags import set_thresholds
    from builders.release.verdicts import add_corrections
    from builders.store.run import Run
    from cards.owner import set_card
    from hub.build import BuildOptions, build, usage

    store = Run.open(run)
    set_card(store, notes, license=license, code=code, contact=contact)
    set_thresholds(store, threshold or [])
    add_corrections(store, corrections or [])
    cli.report(build(store, out, BuildOptions(partial, previews, tuple(frames or ()), overwrite)))
    print(usage(out))


@app.command()
def push(
    repo: Annotated[str, typer.Argument(help="The dataset repository.", metavar="OWNER/NAME")],
    folder: Annotated[Path, typer.Option(help="The built dataset.")] = cli.DATASET,
    public: Annotated[bool, cli.flag("--public", "Allow a public repository, or make a new one public.")] = False,
    tag: Annotated[str | None, typer.Option(help="Tag the commit.", metavar="TAG")] = None,
    pr: Annotated[bool, cli.flag("--pr", "Open a pull request instead of committing to main.")] = False,
    prune: Annotated[bool, cli.flag("--prune", "Remove published text that this folder lacks.")] = False,
    dry_run: Annotated[bool, cli.flag("--dry-run", "List the changes and make none.")] = False,
) -> None:
    """Publish the dataset folder as one commit. A new repository is private."""
    from hub.push import Request, push

    result = push(folder, Request(repo, public, tag, pr, prune, dry_run))
    for name, change in sorted(result.changes.items()):
        print(cli.printable(f"{change:<7}{name}"))
    if not result.changes:
        cli.say(f"{repo} is up to date.")
    elif dry_run:
        cli.say(f"A push would make these {len(result.changes)} changes. Nothing was sent.")
    else:
        cli.say(f"Pushed: {result.url}")
    if result.private:
        cli.say(
            "The repository is private. On a free account, the Hub's viewer shows only public ones. To make it public, "
            f"choose that at {result.settings}, and push with --public from then on."
        )


if __name__ == "__main__":
    app(prog_name="python -m hub")
