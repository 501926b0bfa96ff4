"""The paper preset's speed against its rivals and its floor, with random weights."""

import gc
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from segment_anything import sam_model_registry
from torch.nn.attention import SDPBackend
from transformers import SamConfig, SamImageProcessor, SamModel, SamProcessor

from builders.benchmarks.discovery import Selection
from builders.common.cli import say
from generate.checker import Checker
from generate.describe.engine.cache import Cache
from generate.describe.osprey.model import IMAGE
from generate.executor.jobs import Job
from generate.executor.pipeline import Pipeline
from generate.models.hardware import Hardware
from generate.models.memory import GIB
from perf import corpus, rivals, synthetic
from perf.measure import STAGES, blank_targets, ceilings, device_name, jobs, ms_per_frame, seconds
from perf.rivals import Setting
from perf.synthetic import PROMPT_TOKENS
from perf.workload import Workload

SAM_FLOP, VISION_FLOP = 0.97e12, 0.40e12
BACKENDS = (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION)


class Bench:
    """Every contender gets the same Osprey, in the same precision, and the same frames and answers."""

    def __init__(self, hardware: Hardware, root: Path) -> None:
        self.hardware, self.root, self.gpu = hardware, root, hardware.device.type == "cuda"
        large = self.gpu and torch.cuda.mem_get_info()[1] > 40 * GIB
        self.frames, self.few = (384 if large else 96, 8) if self.gpu else (8, 2)  # whole batches for every rival
        corpus.write_clips(root, self.frames)
        self.workload = Workload(blank_targets(self.work(self.frames)))
        self.model = synthetic.osprey(32 if self.gpu else 2, hardware)
        sam, self.siglip = synthetic.sam_and_siglip()
        self.sam = synthetic.segmenter(sam, hardware)

    def work(self, frames: int) -> list[Job]:
        return jobs(Selection((self.root,), "timing"), 1, frames)

    def time(self, name: str, models: Pipeline, frames: int) -> float:
        gc.collect()
        torch.cuda.empty_cache()
        with self.workload.scripted():
            taken = ms_per_frame(models, self.work(frames))
        say(f"{name}: {taken:,.1f} ms a frame over {frames}")
        return taken

    def ours(self, hardware: Hardware, checker: Checker | None = None) -> Pipeline:
        return Pipeline(synthetic.recipe(), self.sam, synthetic.describer(self.model, hardware), checker)

    def one_at_a_time(self) -> float:
        predictor = rivals.Predictor(sam_model_registry["vit_b"]().to(self.hardware.device), self.hardware.dtype)
        models = Pipeline(
            synthetic.recipe(), predictor, rivals.UpstreamOsprey(self.model, self.workload, self.hardware)
        )
        self.time("one at a time, warm-up", models, self.few if self.gpu else 1)
        return self.time("one at a time", models, self.few)

    def batched(self) -> tuple[float, Setting]:
        """`generate` at the best batch size that fits, then with the best attention, then with the best cache."""
        hardware = self.hardware
        sam = SamModel(SamConfig()).to(hardware.device, hardware.dtype).eval()
        segmenter = rivals.StockSam(sam, SamProcessor(SamImageProcessor()), hardware.vision_batch)
        trials: dict[Setting, float] = {}

        def time(setting: Setting, frames: int) -> float:
            models = Pipeline(
                synthetic.recipe(), segmenter, rivals.BatchedOsprey(self.model, self.workload, hardware, setting)
            )
            if self.gpu or setting.cache == "compiled" or not trials:  # plans and compilation are not timed
                self.time(f"{setting}, warm-up", models, frames if setting.backend == BACKENDS[-1] else setting.batch)
            return self.time(str(setting), models, frames)

        def attempt(setting: Setting) -> bool:
            batches = max(1, (16 if self.gpu else self.frames) // setting.batch)
            try:
                trials[setting] = time(setting, batches * setting.batch)
            except RuntimeError as error:  # out of memory, no such kernel, or no compiler
                say(f"{setting}: {str(error).strip().splitlines()[0][:100]}")
            return setting in trials

        def best() -> Setting:
            return min(trials, key=trials.__getitem__)

        for batch in (2, 4, 6, 8, 16, 32, 48, 64) if self.gpu else (4, 8):
            if not attempt(Setting(batch, BACKENDS[0] if self.gpu else None)):
                break
        for backend in BACKENDS[1:] if self.gpu else ():
            attempt(best()._replace(backend=backend))
        dynamic = best()
        for masked in BACKENDS[1:] if self.gpu else (None,):  # a static cache has a mask, which flash cannot take
            attempt(dynamic._replace(backend=masked, cache="static"))
        if static := [setting for setting in trials if setting.cache == "static"]:
            attempt(min(static, key=trials.__getitem__)._replace(cache="compiled"))
        if not self.gpu:
            return trials[best()], best()
        while True:  # longer answers than the trial's may not fit
            try:
                return time(best(), self.frames // best().batch * best().batch), best()
            except torch.OutOfMemoryError:
                del trials[best()]

    def capped(self, gib: int) -> float | None:
        total = torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction(min(1.0, gib * GIB / total))
        try:
            return self.time(f"ours within {gib} GiB", self.ours(self.hardware), 64)
        except torch.OutOfMemoryError:
            return None
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0)

    def floors(self, flops: float, bandwidth: float, steps: int) -> dict[str, float]:
        """Milliseconds a frame at the ceilings: arithmetic for images and prompts, and memory traffic for decoding."""
        llama = self.model.language.model
        weights = sum(each.numel() for each in llama.layers.parameters())
        cached = synthetic.PREFIX.index(IMAGE)
        last_layer = weights / len(llama.layers) - 2 * llama.config.hidden_size**2  # beyond its keys and values
        prefill = 2 * (weights - last_layer) * (PROMPT_TOKENS - cached)
        prefill += 2 * (len(llama.layers) - 1) * PROMPT_TOKENS**2 * llama.config.hidden_size
        tokens = [self.workload.length(target, "detailed") for target in blank_targets(self.work(self.frames))]
        read = sum(tokens) * PROMPT_TOKENS * Cache.bytes_per_cell(llama)
        read += steps * (weights + self.model.language.lm_head.weight.numel()) * llama.dtype.itemsize
        floors = {"sam": SAM_FLOP / flops, "vision": VISION_FLOP / flops}
        floors["language"] = prefill / flops + read / self.frames / bandwidth
        return {name: 1000 * each for name, each in floors.items()}


@contextmanager
def _stopwatches() -> Iterator[tuple[Counter[str], Counter[str]]]:
    """The seconds and calls of each stage."""
    spent: Any = Counter()
    calls: Counter[str] = Counter()

    def timed(name: str, method: Any) -> Any:
        def call(*arguments: Any) -> Any:
            result: list[Any] = []
            spent[name] += seconds(lambda: result.append(method(*arguments)))
            calls[name] += 1
            return result[0]

        return call

    with ExitStack() as patches:
        for name, (owner, method) in STAGES.items():
            patches.enter_context(patch.object(owner, method, timed(name, getattr(owner, method))))
        yield spent, calls


def benchmark(hardware: Hardware) -> dict[str, Any]:
    flops, bandwidth = ceilings(hardware)
    with tempfile.TemporaryDirectory() as root:
        bench = Bench(hardware, Path(root))
        models = bench.ours(hardware)
        warm_up = bench.time("ours, warm-up", models, bench.few) * bench.few / 1000
        ours = bench.time("ours", models, bench.frames)
        del models  # and its cache
        checked = bench.ours(hardware, synthetic.checker(bench.siglip, hardware))
        bench.time("ours with checks, warm-up", checked, 1)
        with _stopwatches() as (spent, calls):
            bench.time("ours with checks, stage by stage", checked, bench.frames)
        del checked
        bench.siglip.cpu()
        stages = {name: 1000 * each / bench.frames for name, each in spent.items()}
        single, (batched, setting) = bench.one_at_a_time(), bench.batched()
        result = {
            "device": device_name(hardware),
            "precision": str(hardware.dtype),
            "llama_layers": len(bench.model.language.model.layers),
            "frames": bench.frames,
            "warm_up_seconds": warm_up,
            "ms_per_frame": ours,
            "batched_ms_per_frame": batched,
            "batched_setting": str(setting),
            "one_at_a_time_ms_per_frame": single,
            "vs_batched": batched / ours,
            "vs_one_at_a_time": single / ours,
            "checks_share": stages["checks"] / ours,
            "ceilings": {"tflops": flops / 1e12, "gb_per_second": bandwidth / 1e9},
            "stages": {
                name: {"ms": stages[name], "floor_ms": floor}
                for name, floor in bench.floors(
                    flops, bandwidth, calls["language"] - (0 if bench.gpu else bench.frames)
                ).items()
            },
        }
        if bench.gpu:
            result["capped_ms_per_frame"] = {f"{gib} GiB": bench.capped(gib) for gib in (24, 18)}
            try:  # last, and guarded, so that a failure of this option costs no other figure
                compiled = bench.ours(replace(hardware, compiled=True))
                bench.time("ours with --compile, warm-up", compiled, bench.few)
                result["compiled_ms_per_frame"] = bench.time("ours with --compile", compiled, bench.frames)
            except Exception as error:
                result["compiled_error"] = repr(error)
    return result
