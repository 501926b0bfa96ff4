"""A process that holds the models."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from builders.common.cli import say
from builders.common.errors import Refusal
from builders.release.flags import CHECKER
from builders.store.recipe import Precision
from generate.checker import Checker
from generate.describe.chat import load_chat_describer
from generate.describe.osprey.config import is_osprey
from generate.describe.osprey.describer import OspreyDescriber
from generate.executor.jobs import Job, Needs, Outcome, Task
from generate.executor.pipeline import Pipeline, process
from generate.models.devices import best_precision, choose_device, why_no_gpu
from generate.models.hardware import Hardware, available_bytes
from generate.models.memory import GIB, MemoryNeed
from generate.models.sources import resolve
from generate.presets import Setup, memory_need
from generate.segment import load_segmenter


class Worker:
    """The `Executor` of a single process. On a cluster, each actor wraps one."""

    def __init__(self, device: str | None, compiled: bool) -> None:
        self.device, self.compiled = choose_device(device), compiled
        self.fell_back = device is None and self.device.type == "cpu"
        self.gpu_fault = why_no_gpu() if self.fell_back else None
        self.notice = self.gpu_fault and f"warning: {self.gpu_fault} Running on the CPU."
        self.announced = False
        self.setup: Setup | None = None
        self.models = Pipeline()
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)

    def choose_precision(self, need: MemoryNeed | None, asked: Precision | None) -> Precision:
        precision = asked or best_precision(self.device)
        if need:
            self._require(need, precision)
        return precision

    def load(self, needs: Needs) -> None:
        with _enough_memory():
            if needs.setup and needs.setup != self.setup:
                self.setup, self.models = None, Pipeline(checker=self.models.checker)
                self._load_setup(needs.setup)
            if needs.checks and not self.models.checker:
                self._announce(CHECKER)
                checker = Checker.load(_checker_folder(), self._hardware(best_precision(self.device)))
                self.models = replace(self.models, checker=checker)

    def run(self, task: Task, jobs: list[Job], advance: Callable[[int], None]) -> Iterator[Outcome]:
        with _enough_memory():
            yield from process(task, jobs, self.models, advance)

    def _load_setup(self, setup: Setup) -> None:
        recipe, hardware = setup.recipe, self._hardware(setup.recipe.precision)
        self.choose_precision(memory_need(setup.describer), recipe.precision)
        load_describer = (
            OspreyDescriber.load if is_osprey(setup.describer.folder(weights=False)) else load_chat_describer
        )
        self._announce(recipe.segmenter.id)
        segmenter = load_segmenter(setup.segmenter.folder(), hardware)
        self._announce(recipe.describer.id)
        describer = load_describer(setup.describer.folder(), recipe, hardware)
        self.setup, self.models = (setup, Pipeline(segmenter, describer, self.models.checker, recipe.describer.id))

    def _announce(self, model: str) -> None:
        if self.notice and not self.announced:
            say(self.notice)
        self.announced = True
        say(f"Loading {model} on {self.device}")

    def _require(self, need: MemoryNeed, precision: Precision) -> None:
        small = "--preset small, which runs on a laptop's CPU"
        if self.fell_back:
            raise Refusal(
                f"{need.model} needs a CUDA GPU with {need.gib('bfloat16', on_gpu=True)} GiB of free memory. "
                f"{self.gpu_fault or 'There is none here.'}\nAdd {small}, or --device cpu to run {need.model} slowly."
            )
        on_gpu = self.device.type == "cuda"
        needed, free = need.gib(precision, on_gpu), available_bytes(self.device) / GIB
        if free < needed:
            where = torch.cuda.get_device_name(self.device) if on_gpu else "this machine"
            halved = need.gib("bfloat16", on_gpu)
            slow = f" With --precision bfloat16 it needs {halved} GiB, but may be slow." if free >= halved else ""
            raise Refusal(
                f"{need.model} needs {needed} GiB of free memory in {precision}, and {where} has {free:.1f} GiB free."
                f"{slow}\nFree some, or add {small}."
            )

    def _hardware(self, precision: Precision) -> Hardware:
        return Hardware(self.device, getattr(torch, precision), self.compiled)


def _checker_folder() -> Path:
    try:
        return resolve(CHECKER).folder()
    except Refusal as refusal:
        raise Refusal(f"{refusal}\nThat model checks the text; --no-checks goes on without it.") from None


@contextmanager
def _enough_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise Refusal(
            "The GPU ran out of memory even for one frame at a time. Finished work is kept. "
            "Free the GPU and run again, or add --no-checks."
        ) from None
