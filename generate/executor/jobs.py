"""The units of work that pass between the run and the models. No torch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

from builders.common.errors import Problem
from builders.store.plan import Keyframe
from builders.store.recipe import Precision
from builders.store.record import Record
from generate.models.memory import MemoryNeed
from generate.presets import Setup

Task = Literal["describe", "check", "retry"]


@dataclass(frozen=True)
class Job:
    """What is stored of a sequence so far, and the keyframes to work on."""

    record: Record
    keyframes: tuple[Keyframe, ...]


@dataclass(frozen=True)
class Outcome:
    record: Record
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class Needs:
    """Which models to hold. Checking alone needs no `setup`."""

    setup: Setup | None
    checks: bool


class Executor(Protocol):
    """Where the models are: in this process, or on a cluster."""

    def choose_precision(self, need: MemoryNeed | None, asked: Precision | None) -> Precision:
        """`asked`, or else the best for this hardware. Refuses hardware that cannot meet the `need`."""

    def load(self, needs: Needs) -> None: ...

    def run(self, task: Task, jobs: list[Job], advance: Callable[[int], None]) -> Iterator[Outcome]:
        """Yield an outcome for each job, in any order, and `advance` by the keyframes that are done."""
