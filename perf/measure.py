"""Clocks, ceilings and the one timed path that every contender takes."""

import platform
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from more_itertools import map_reduce
from PIL import Image

from builders.benchmarks.discovery import Selection, discover
from builders.benchmarks.granularities import STYLES
from builders.benchmarks.sequence import Key
from builders.media.geometry import Rect
from builders.store.plan import Keyframe, locate, make_plan
from builders.store.record import Header, Record
from builders.store.run import Run
from generate.checker import Checker
from generate.describe.engine.runner import Runner
from generate.describe.osprey.describer import OspreyDescriber
from generate.executor.decode import decode, identity
from generate.executor.jobs import Job, ModelSet, Work
from generate.executor.pipeline import Pipeline
from generate.models.hardware import Hardware
from generate.options import Options
from generate.recipes import prepare
from generate.segment.segmenter import SamSegmenter
from generate.target import Target

STAGES = {
    "sam": (SamSegmenter, "_segment"),
    "vision": (OspreyDescriber, "_requests"),
    "language": (Runner, "run"),
    "checks": (Checker, "_check"),
}


def synchronise() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def seconds(work: Callable[[], Any]) -> float:
    synchronise()
    start = time.perf_counter()
    work()
    synchronise()
    return time.perf_counter() - start


def device_name(hardware: Hardware) -> str:
    if hardware.device.type == "cuda":
        return torch.cuda.get_device_name(hardware.device)
    return f"CPU ({platform.machine()}, {torch.get_num_threads()} threads)"


def ceilings(hardware: Hardware) -> tuple[float, float]:
    """The FLOP/s of a large matrix product, and the bytes/s of a large copy, counting read and write."""
    side = 8192 if hardware.device.type == "cuda" else 3072
    matrix = torch.randn(side, side, device=hardware.device).to(hardware.dtype)
    source, copy = torch.ones(2, 2**29, dtype=torch.uint8, device=hardware.device)
    product = min(seconds(lambda: matrix @ matrix) for _ in range(5))
    return 2 * side**3 / product, 2 * len(source) / min(seconds(lambda: copy.copy_(source)) for _ in range(5))


def jobs(selection: Selection, every: int, limit: int | None = None) -> list[Job]:
    """The work that `generate` would find, cut to `limit` keyframes."""
    found, left = [], limit or 10**9
    for entry in discover(selection)[0]:
        plan = make_plan(locate(entry.read()), every)
        if keyframes := plan.keyframes[:left]:
            found.append(Job(Record(plan.header, plan.official), tuple(Work(each, STYLES) for each in keyframes)))
            left -= len(keyframes)
    return found


def blank_jobs(sizes: list[int]) -> list[Job]:
    """Sequences with so many keyframes each, and no files."""
    headers = (Header(Key("timing", "test", str(number)), "", size, 0, "", 0, 0) for number, size in enumerate(sizes))
    work = [Work(Keyframe(index, (0, 0, 1, 1), None), STYLES) for index in range(max(sizes))]
    return [Job(Record(header, ()), tuple(work[: header.length])) for header in headers]


def targets(work: list[Job]) -> list[Target]:
    return [each for each in decode(work) if isinstance(each, Target)]


def blank_targets(work: list[Job]) -> list[Target]:
    """The keyframes' identities, without their pictures."""
    image, rect = Image.new("RGB", (1, 1)), Rect(0, 0, 1, 1)
    return [Target(image, rect, STYLES, identity(job.record.header, each)) for job in work for each in job.work]


def preset_models(name: str, **options: Any) -> ModelSet:
    return prepare(Options.parse(name, **options), None, lambda *_: "float32")


def ms_per_frame(pipeline: Pipeline, work: list[Job]) -> float:
    """From image files to rows on disk."""
    with tempfile.TemporaryDirectory() as folder:
        run, by_key = Run(Path(folder)), {job.key: job for job in work}

        def describe() -> None:
            for key, outcomes in map_reduce(pipeline.run("describe", work), lambda each: each.key).items():
                run.put(by_key[key].after(outcomes).record)

        return 1000 * seconds(describe) / sum(len(job.work) for job in work)
