"""A process that holds the models. It imports torch only if one of them needs it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

from builders.common.cli import say
from builders.common.errors import Refusal
from builders.store.recipe import Precision
from generate.describe import entry_for
from generate.executor.jobs import Job, ModelSet, Outcome, Task
from generate.executor.pipeline import Pipeline
from generate.models.memory import MemoryNeed
from generate.models.sources import Source

if TYPE_CHECKING:
    from generate.models.accelerator import Accelerator
    from generate.models.hardware import Hardware
    from generate.target import Questioner


class Worker:
    """The `Executor` of a single process. On a cluster, each actor wraps one.

    `notice` says why a GPU that is here is not used.
    """

    def __init__(self, device: str | None) -> None:
        self.device, self.models, self.pipeline = device, ModelSet(), Pipeline()
        self.notice: str | None = None

    @cached_property
    def accelerator(self) -> "Accelerator":
        from generate.models.accelerator import Accelerator

        return Accelerator(self.device)

    def choose_precision(self, need: Callable[[], MemoryNeed | None], asked: Precision | None) -> Precision:
        return self.accelerator.choose_precision(need(), asked)

    def load(self, models: ModelSet) -> None:
        """Keeps what is loaded already. The describer comes first, because it is the likeliest to be refused."""
        with enough_memory():
            if models.describer and replace(models, checker=None) != replace(self.models, checker=None):
                self.models, self.pipeline = (
                    ModelSet(checker=self.models.checker),
                    Pipeline(checker=self.pipeline.checker),
                )
                self._load_describer_and_segmenter(models)
                self.models = replace(models, checker=self.models.checker)
            if models.checker and models.checker != self.models.checker:
                self._load_checker(models.checker)
                self.models = replace(self.models, checker=models.checker)
            if (recipe := self.pipeline.recipe) and recipe.compose and self.pipeline.checker:
                from generate.compose.composer import Composer

                if not self.pipeline.checker.matcher.has_regions:
                    raise Refusal(
                        "Composing needs a SigLIP model of fixed resolution. Remove `checker` from the recipe."
                    )
                composer = Composer(cast("Questioner", self.pipeline.describer), self.pipeline.checker.matcher, recipe)
                self.pipeline = replace(self.pipeline, composer=composer)

    def run(self, task: Task, jobs: list[Job]) -> Iterator[Outcome]:
        with enough_memory():
            yield from self.pipeline.run(task, jobs)

    def close(self) -> None:
        self.models, self.pipeline = ModelSet(), Pipeline()

    def _load_describer_and_segmenter(self, models: ModelSet) -> None:
        recipe, source, segmenter = models.recipe, models.describer, None
        assert recipe and source
        entry = entry_for(source)
        if need := entry.memory_need(source):
            self.accelerator.choose_precision(need, recipe.precision)
        if source.has_weights:
            self._announce(source)
        describer = entry.load(source, recipe, lambda: self._hardware(recipe.precision, models.compiled))
        if models.segmenter:
            from generate.segment import load_segmenter

            self._announce(models.segmenter)
            segmenter = load_segmenter(models.segmenter.folder(), self._hardware(recipe.precision))
        self.pipeline = Pipeline(recipe, segmenter, describer, self.pipeline.checker)

    def _load_checker(self, source: Source) -> None:
        from generate.checker import Checker
        from generate.matcher import Matcher

        self._announce(source)
        self.pipeline = replace(self.pipeline, checker=Checker(Matcher.load(source.folder(), self._hardware(None))))

    def _hardware(self, precision: Precision | None, compiled: bool = False) -> "Hardware":
        return self.accelerator.hardware(precision, compiled)

    def _announce(self, source: Source) -> None:
        if self.accelerator.gpu_fault and not self.notice:
            self.notice = f"warning: {self.accelerator.gpu_fault} Running on the CPU."
            say(self.notice)
        say(f"Loading {source.model.id} on {self.accelerator.device}")


@contextmanager
def enough_memory() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if type(error).__name__ != "OutOfMemoryError":  # by name, because torch may not be imported
            raise
        raise Refusal(
            "The GPU ran out of memory even for one frame at a time. Finished work is kept. "
            "Free the GPU and run again, or add --no-checks."
        ) from None
