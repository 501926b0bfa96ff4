"""Fake tensors take longer than a GPU would, so work that repeats is run once and then only charged."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

from torch import Tensor

from generate.describe.engine.llama import Llama
from generate.describe.engine.runner import Runner
from generate.describe.engine.scheduler import Step
from perf.fake_gpu import FakeGpu


def layers_replayed(gpu: FakeGpu, layer: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """In place of `Llama.layer`. Each inner layer runs once, and is from then on charged what the first layer cost."""
    cost: Any = Counter()
    seen: set[int] = set()

    def call(llama: Llama, index: int, hidden: Tensor, *arguments: Any) -> Tensor:
        nonlocal cost
        if index in seen and 0 < index < len(llama.model.layers) - 1:
            gpu.seconds.update(cost)
            return hidden
        seen.add(index)
        before = gpu.seconds.copy()
        hidden = layer(llama, index, hidden, *arguments)
        cost = gpu.seconds - before
        return hidden

    return call


def steps_replayed(gpu: FakeGpu, predict: Callable[[Runner, Step], list[int]]) -> Callable[[Runner, Step], list[int]]:
    """In place of `Runner.predict`. A step is charged what an earlier one cost that had as many prompts, and about
    as many tokens and cells to read, with the attention of decoding scaled to its own cells."""
    costs: dict[tuple[int, int, int], tuple[Any, int]] = {}

    def call(runner: Runner, step: Step) -> list[int]:
        cells = sum(window.size * window.length for _, window in runner.batcher.groups(step.decode))
        key = (len(step.prefill), round(math.log(len(step.drafts), 1.2)), round(math.log(1 + cells, 1.2)))
        if key not in costs:
            before = gpu.seconds.copy()
            predict(runner, step)
            costs[key] = (gpu.seconds - before, cells)
        else:
            cost, earlier_cells = costs[key]
            gpu.seconds.update(cost)
            traffic = (cells - earlier_cells) * runner.cache.bytes_per_cell(runner.llama.model)
            gpu.seconds[gpu.stage, "attention"] += traffic / gpu.card.bandwidth  # type: ignore[assignment]
        return [0] * len(step.drafts)

    return call
