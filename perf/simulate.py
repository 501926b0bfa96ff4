"""The paper preset at its real size on a fake GPU: its faults, its memory and its modelled time."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import nn

from builders.benchmarks.discovery import Selection
from builders.benchmarks.granularities import STYLES
from generate.describe.engine import Request
from generate.describe.engine.llama import Llama
from generate.describe.engine.runner import Runner
from generate.describe.osprey.describer import OspreyDescriber
from generate.executor.chunks import Chunks
from generate.executor.jobs import Job, Outcome
from generate.executor.pipeline import Pipeline
from generate.models.hardware import Hardware
from generate.models.memory import GIB
from generate.target import Target
from perf import corpus, synthetic
from perf.fake_gpu import FakeGpu
from perf.measure import STAGES, blank_jobs, blank_targets, jobs
from perf.replay import layers_replayed, steps_replayed
from perf.roofline import CARDS, Card
from perf.workload import Workload

MAIN_THREAD_MS = 1.5  # an allowance for what the GPU waits for: transfers, masks and rows
FRAMES = {"H100": 8000, "RTX 3090": 2000}  # enough that filling and draining the engine count for little
OTB99_SEQUENCES, OTB99_KEYFRAMES, RAY_GPUS = 99, 630, 8


@dataclass(frozen=True)
class Simulation:
    gpu: FakeGpu
    models: Pipeline
    describer: OspreyDescriber

    def pipeline(self, frames: int, long: int = 0) -> list[Outcome]:
        """Everything from 720p files to texts."""
        with tempfile.TemporaryDirectory() as root:
            corpus.write_clips(Path(root), frames)
            work = jobs(Selection((Path(root),), "timing"), 1, frames)
            with Workload(blank_targets(work), long).scripted():
                return list(self.models.run("describe", work))

    def language(self, chunks: list[list[Job]], decode: bool = True) -> Counter[str]:
        """The language model alone, on one chunk after another: its modelled ms a frame, by kind of kernel."""
        hardware, workload = self.describer.hardware, Workload(t for chunk in chunks for t in blank_targets(chunk))
        tokens = [torch.empty(rows, 4096, device=hardware.device, dtype=hardware.dtype) for rows in (1024, 2)]

        first = self.describer._request(blank_targets(chunks[0])[0], *tokens)

        def request(target: Target) -> Request:
            limit: Any = {} if decode else {"max_new_tokens": 1}
            styles = zip(STYLES, first.questions, strict=True)
            return Request(first.prefix, tuple(replace(q, seed=target.seed(0, style), **limit) for style, q in styles))

        self.gpu.seconds.clear()
        with workload.scripted():
            runs = (self.describer.engine.run((t, request(t)) for t in blank_targets(chunk)) for chunk in chunks)
            frames = sum(1 for run in runs for _ in run)
        spent: Any = Counter()
        for (_, kind), seconds in self.gpu.seconds.items():
            spent[kind] += 1000 * seconds / frames
        return spent


@contextmanager
def simulation(card: Card, dtype: torch.dtype = torch.bfloat16) -> Iterator[Simulation]:
    hardware, gpu = Hardware(torch.device("cuda", 0), dtype), FakeGpu(card)
    sam, siglip = synthetic.uninitialised_sam_and_siglip()
    with ExitStack() as stack:
        stack.enter_context(gpu.installed())
        segmenter, checker = synthetic.segmenter(sam, hardware), synthetic.checker(siglip, hardware)
        describer = synthetic.describer(synthetic.osprey(32, hardware), hardware)
        for model in (sam, siglip, describer.model.vision.tower):
            for layer in _layers(model):
                layer.forward = gpu.as_layer(layer.forward)
        for stage, (owner, method) in STAGES.items():
            stack.enter_context(patch.object(owner, method, gpu.as_stage(stage, getattr(owner, method))))
        stack.enter_context(patch.object(Llama, "layer", layers_replayed(gpu, gpu.as_layer(Llama.layer))))
        stack.enter_context(patch.object(Runner, "predict", steps_replayed(gpu, Runner.predict)))
        yield Simulation(gpu, Pipeline(describer.recipe, segmenter, describer, checker), describer)


def simulate() -> dict[str, Any]:
    cards = {name: _model(name) for name in CARDS}
    result: dict[str, Any] = {"note": "modelled on fake tensors, not measured"}
    result["ms_per_frame"] = {name: sum(card["stages"].values()) for name, card in cards.items()}
    return result | {key: {name: card[key] for name, card in cards.items() if key in card} for key in cards["H100"]}


def _model(name: str) -> dict[str, Any]:
    with simulation(CARDS[name]) as simulated:
        gpu, frames = simulated.gpu, 64
        simulated.pipeline(frames)
        stages: Any = Counter()
        for (stage, _), seconds in gpu.seconds.items():
            stages[stage] += 1000 * seconds / frames
        whole = simulated.language([blank_jobs([1] * FRAMES[name])]).total()
        prefill = simulated.language([blank_jobs([1] * 16)], decode=False)
        result: dict[str, Any] = {
            "stages": {
                "sam": stages["sam"],
                "vision": stages["vision"],
                "prefill_products_and_attention": prefill["product"] + prefill["attention"],
                "prefill_pointwise": prefill["pointwise"],
                "decode": whole - prefill.total(),
                "checks": stages["checks"],
                "main_thread": MAIN_THREAD_MS,
            },
            "peak_gib": gpu.peak / GIB,
        }
        if name == "H100":
            under_ray = simulated.language(_otb99_chunks()).total() - prefill.total()
            ratio = under_ray / result["stages"]["decode"]
            result["otb99_on_8_gpus"] = {"decode_ms_per_frame": under_ray, "vs_one_long_run": ratio}
    return result


def _otb99_chunks() -> list[list[Job]]:
    """As many sequences and keyframes as OTB99 has, most of the sequences short, as Ray's workers are given them."""
    draw, spare = np.random.default_rng(0), OTB99_KEYFRAMES - OTB99_SEQUENCES
    sizes = 1 + draw.multinomial(spare, draw.dirichlet(np.ones(OTB99_SEQUENCES)))
    chunks = Chunks(blank_jobs(sizes.tolist()), RAY_GPUS, on_gpu=True)
    return list(iter(chunks.take, []))


def _layers(model: nn.Module) -> list[nn.Module]:
    return [layer for stack in model.modules() if isinstance(stack, nn.ModuleList | nn.Sequential) for layer in stack]
