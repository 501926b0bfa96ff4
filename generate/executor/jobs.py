"""The units of work that pass between the run and the models. No torch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from builders.benchmarks.sequence import Key
from builders.common.errors import Problem
from builders.media.geometry import Box
from builders.release.flags import Thresholds
from builders.store.plan import Keyframe
from builders.store.recipe import Precision, Recipe
from builders.store.record import Record, Text
from generate.models.memory import MemoryNeed
from generate.models.sources import Source

Task = Literal["describe", "check", "retry"]


@dataclass(frozen=True, slots=True)
class Work:
    """The styles to make or check at one keyframe, and by offset the other frames that they show.

    `inputs` has each style's `Text.inputs`, which is None if one of its frames cannot be read. `earlier` is the
    box that composed text tells motion from.
    """

    keyframe: Keyframe
    styles: tuple[str, ...]
    neighbours: dict[int, Keyframe] = field(default_factory=dict)
    inputs: dict[str, str | None] = field(default_factory=dict)
    earlier: Box | None = None


@dataclass(frozen=True)
class Outcome:
    """New or changed texts of one keyframe. A job's last outcome has no `frame`, and may change any of its texts."""

    key: Key
    frame: int | None
    texts: tuple[Text, ...]
    problem: Problem | None = None


@dataclass(frozen=True)
class Job:
    """What is stored of a sequence so far, and the work to do on it, in order of frames.

    `best_views` are the frames that its target is named from, unless the benchmark names it.
    """

    record: Record
    work: tuple[Work, ...]
    thresholds: Thresholds = field(default_factory=Thresholds)
    best_views: tuple[Keyframe, ...] = ()

    @property
    def key(self) -> Key:
        return self.record.header.key

    def after(self, outcomes: list[Outcome]) -> "Job":
        """What is left of it."""
        done, texts = {each.frame for each in outcomes}, [text for each in outcomes for text in each.texts]
        work = tuple(each for each in self.work if each.keyframe.index not in done)
        header, troubled = self.record.header, {each.frame for each in outcomes if each.problem}
        failed = tuple(sorted([*header.failed, *(frame for frame in header.pending if frame in troubled)]))
        pending = tuple(frame for frame in header.pending if frame not in done)
        record = self.record.with_texts(texts).with_header(failed=failed, pending=pending)
        return replace(self, record=record, work=work)


@dataclass(frozen=True)
class ModelSet:
    """The models to hold, and where they are. Checking alone needs no recipe."""

    recipe: Recipe | None = None
    segmenter: Source | None = None
    describer: Source | None = None
    checker: Source | None = None
    compiled: bool = False


class Executor(Protocol):
    """Where the models run: in this process, or on a cluster."""

    def choose_precision(self, need: Callable[[], MemoryNeed | None], asked: Precision | None) -> Precision:
        """`asked`, or else the best for this hardware. Refuses hardware that is unusable, or too small for `need()`."""

    def load(self, models: ModelSet) -> None: ...

    def run(self, task: Task, jobs: list[Job]) -> Iterator[Outcome]:
        """Yield an outcome for each keyframe, in any order, and a last one for each job."""

    def close(self) -> None: ...
