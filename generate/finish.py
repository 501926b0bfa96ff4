"""End a command with a loadable folder, and say how things stand."""

from pathlib import Path

from builders.common import cli
from builders.common.errors import DataError
from generate.annotate import Annotator
from hub import stamp
from hub.build import BuildOptions, build


def finish(annotator: Annotator, out: Path, *, wait_for_others: bool, overwrite: bool) -> bool:
    """Returns whether `out` now holds the run's text."""
    run, errors = annotator.run, sum(problem.severity == "error" for problem in annotator.problems)
    if errors:
        cli.say(f"\n{errors} items failed, as listed above. Mend them and run again: only they are redone.")
    elif not annotator.keyframes_done:
        cli.say("No model work was left to do.")
    if wait_for_others and (left := run.unfinished()):
        cli.say(
            f"This shard has ended, and {len(left):,} sequences of the run are unfinished. The last shard to end "
            "builds the dataset; after merging folders, `python -m hub build` does."
        )
        return False
    if errors and not any(record.texts for record in run.records()):
        return False
    if not stamp.is_current(run, out):
        try:
            cli.report(build(run, out, BuildOptions(partial=True, overwrite=overwrite)))
        except DataError as error:  # in a sequence that this command was not asked about
            annotator.problems.append(error.problem)
            cli.report([error.problem])
            return False
    return True
