"""`generate.run`: annotate benchmarks and build the dataset. The command is a thin layer over it."""

import math
import os
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from more_itertools import always_iterable, collapse

from builders.benchmarks.discovery import READERS, Selection
from builders.benchmarks.numbers import words
from builders.common import cli
from builders.common.errors import Problem, Refusal, any_error
from builders.media.frames import is_video
from builders.media.geometry import Box
from builders.store.recipe import Following, Precision
from builders.store.run import Run
from generate import demo as clip
from generate.annotate import Annotator
from generate.executor.jobs import Executor
from generate.finish import finish
from generate.following import Follower
from generate.models.sources import CaptionFunction, Server, Source
from generate.options import Options
from generate.shards import Shard
from hub.build import require_output

OWN_FOOTAGE = "footage"  # the benchmark's name, if videos are given without one
Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Result:
    """What `run` did.

    Attributes:
        dataset: The folder for `load_dataset`, or None if none was built, as when other shards are still at work.
        run: The folder that keeps all work.
        keyframes: How many were described, checked or retried now.
        problems: Warnings, and errors that each cost one sequence or keyframe.
        benchmarks: The names of those that were annotated, with which their configs begin.
    """

    dataset: Path | None
    run: Path
    keyframes: int
    problems: tuple[Problem, ...]
    benchmarks: tuple[str, ...] = ()


class Incomplete(Exception):
    """Some sequences or keyframes failed. All the rest is stored and built, as `result` says."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        errors = [problem for problem in self.result.problems if problem.severity == "error"]
        return f"{len(errors)} items failed, such as {errors[0]}"


def run(
    *roots: Location | Iterable[Location],
    out: Location | None = None,
    run: Location | None = None,
    benchmark: str | None = None,
    split: str | None = None,
    sequences: str | Iterable[str] = "*",
    box: str | Iterable[float] | None = None,
    follow: bool | None = None,
    long_names: bool = False,
    preset: str | None = None,
    recipe: Location | None = None,
    segmenter: Location | None = None,
    describer: Location | CaptionFunction | None = None,
    server: str | None = None,
    concurrency: int | None = None,
    every: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    precision: Precision | None = None,
    compile: bool | None = None,
    checks: bool = True,
    checks_only: bool = False,
    retry_flagged: bool | None = None,
    shard: str | None = None,
    ray: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    demo: bool = False,
) -> Result:
    """Describe the targets under `roots`, and build a dataset for `load_dataset`. Call it again to resume.

    The keywords are the options of `python -m generate`, with `checks=False` for `--no-checks`. The describer
    may also be a function from a list of PIL images and a prompt to a string.

        generate.run("path/to/footage", benchmark="pets", preset="small")

    Raises:
        Refusal: It cannot start or go on. The message has the cause and the remedy.
        Incomplete: Some items failed. The others are in the dataset.
    """
    folders = [Path(root).expanduser() for root in collapse(roots)]
    if demo == bool(folders):
        raise Refusal("Give either benchmark folders or --demo.")
    if not checks and (retry_flagged or checks_only):
        raise Refusal("--retry-flagged and --checks-only need the checks that --no-checks skips.")
    if checks_only and (retry_flagged or shard):
        raise Refusal("--checks-only cannot be combined with --retry-flagged or --shard.")
    if workers is not None and (not ray or workers < 1):
        raise Refusal("--workers counts Ray workers, from 1: add --ray local.")
    if demo:
        folders, benchmark, checks = [clip.FOLDER], clip.BENCHMARK, bool(retry_flagged or checks_only)
        preset = preset or (None if server or callable(describer) else "small")
    first_box = None if box is None else _parse_box(box)
    if benchmark is None and (first_box or all(map(is_video, folders))):
        benchmark = OWN_FOOTAGE
    if first_box and (len(folders) > 1 or str(benchmark).casefold() in READERS):
        raise Refusal("--box is for one video or one folder of frames of your own.")
    dataset = Path(out or (clip.OUT if demo else cli.DATASET)).expanduser()
    run_folder = Path(run or f"{dataset}-run").expanduser()
    models = {"segmenter": segmenter, "describer": describer, "precision": precision, "compile": compile}
    options = Options.parse(
        preset, recipe, Server.parse(server, concurrency), every=every, seed=seed, follow=follow, **models
    )
    selection, part = (
        Selection(
            tuple(folders), benchmark, split, tuple(always_iterable(sequences)), long_names=long_names, box=first_box
        ),
        Shard.parse(shard) if shard else None,
    )

    store = Run.open(run_folder) if checks_only else Run.at(run_folder)
    require_output(dataset, store, overwrite)
    with closing(
        Annotator(store, partial(start_executor, ray, workers, device), partial(load_follower, device), checks)
    ) as annotator:
        if checks_only:
            annotator.check(selection)
        else:
            annotator.annotate(selection, options, part, retry_flagged)
    built = finish(annotator, dataset, wait_for_others=part is not None, overwrite=overwrite)
    problems, benchmarks = tuple(annotator.problems), tuple(annotator.models)
    result = Result(dataset if built else None, run_folder, annotator.keyframes_done, problems, benchmarks)
    if any_error(annotator.problems):
        raise Incomplete(result)
    return result


def _parse_box(given: str | Iterable[float]) -> Box:
    with suppress(TypeError, ValueError):
        x, y, width, height = map(float, words(given.strip("()")) if isinstance(given, str) else given)
        if math.isfinite(x + y + width + height) and min(width, height) > 0 and max(width, height) > 1:
            return x, y, width, height
    raise Refusal(f"--box {given!r} is not X,Y,WIDTH,HEIGHT in pixels, counted from 0 at the first frame's top left.")


def load_follower(device: str | None, following: Following) -> Follower:
    """In this process, also beside a cluster."""
    from generate.models.accelerator import Accelerator
    from generate.segment.follower import SamFollower

    accelerator = Accelerator(device)
    cli.say(f"Loading {following.model.id} on {accelerator.device}")
    return SamFollower.load(Source(following.model).folder(), following.side, accelerator.hardware(None, False))


def start_executor(ray: str | None, workers: int | None, device: str | None) -> Executor:
    if ray is None:
        from generate.executor.local import Worker

        return Worker(device)
    try:
        from generate.executor.ray import Cluster
    except ModuleNotFoundError:
        raise Refusal("--ray needs Ray: pip install ray") from None
    return Cluster(ray, workers, device)
