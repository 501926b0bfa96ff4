"""Speed with real weights on real frames."""

import statistics
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from transformers import AutoModelForImageTextToText, Sam2Model, Sam2Processor, SamModel, SamProcessor

from builders.benchmarks.discovery import Selection, discover
from builders.release.flags import CHECKER
from generate.checker import Checker
from generate.compose.composer import Composer
from generate.describe.chat.describer import GenerateDescriber, load_chat_describer
from generate.describe.chat.template import Template, load_processor
from generate.executor.pipeline import Pipeline
from generate.matcher import Matcher
from generate.models.hardware import Hardware
from generate.models.loading import load_strictly
from generate.models.sources import resolve
from generate.presets import preset
from generate.segment import load_segmenter
from generate.segment.segmenter import choose_mask
from generate.survey.inspection import inspect
from generate.survey.reuse import Revision
from perf import rivals
from perf.measure import device_name, jobs, ms_per_frame, preset_models, seconds, targets
from perf.meta_weights import to_meta


def small(selection: Selection, every: int, hardware: Hardware) -> dict[str, Any]:
    """The small preset; and the plain one against stock transformers, with the same models, precision and prompts."""
    models, composed = preset_models("plain"), preset_models("small", every=every).recipe
    assert models.recipe and models.segmenter and models.describer and composed
    recipe, sam, vlm = models.recipe, models.segmenter.folder(), models.describer.folder()
    describer: Any = load_chat_describer(vlm, recipe, hardware)
    plain, matcher = (
        Pipeline(recipe, load_segmenter(sam, hardware), describer),
        Matcher.load(resolve(CHECKER).folder(), hardware),
    )
    stock_sam = load_strictly(Sam2Model, sam, hardware.dtype).to(hardware.device)
    stock_vlm = load_strictly(AutoModelForImageTextToText, vlm, hardware.dtype).to(hardware.device)
    contenders = {
        "small": Pipeline(
            composed, plain.segmenter, describer, Checker(matcher), Composer(describer, matcher, composed)
        ),
        "plain": plain,
        "plain_with_checks": replace(plain, checker=Checker(matcher)),
        "plain_in_batched_generate": Pipeline(
            recipe,
            rivals.StockSam(stock_sam, Sam2Processor.from_pretrained(sam), hardware.vision_batch),
            GenerateDescriber(stock_vlm, Template(load_processor(vlm), recipe)),
        ),
    }
    unclassed = composed.changed(compose=composed.model_dump()["compose"] | {"use_class": False})
    inspections = (inspect(entry.read(), None, unclassed) for entry in discover(selection)[0])
    work, times = [Revision(each, None, unclassed).job() for each in inspections], {}
    for name, pipeline in contenders.items():
        ms_per_frame(pipeline, [replace(work[0], work=work[0].work[:1], best_views=work[0].best_views[:1])])
        times[name] = ms_per_frame(pipeline, work)
    return {
        "device": device_name(hardware),
        "precision": str(hardware.dtype),
        "keyframes": [len(job.work) for job in work],
        "ms_per_frame": times,
        "plain_vs_batched_generate": times["plain_in_batched_generate"] / times["plain"],
    }


def sam(selection: Selection, hardware: Hardware) -> dict[str, Any]:
    """SAM ViT-B against `SamPredictor` and transformers in the same precision. Masks are compared with float32's."""
    folder, frames = resolve(preset("paper")["segmenter"]).folder(), targets(jobs(selection, 100))
    meta = to_meta(load_strictly(SamModel, folder, torch.float32)).to(hardware.device)
    stock = load_strictly(SamModel, folder, hardware.dtype).to(hardware.device)
    contenders: dict[str, Any] = {
        "ours": load_segmenter(folder, hardware),
        "predictor": rivals.Predictor(meta, hardware.dtype),
        "transformers": rivals.StockSam(stock, SamProcessor.from_pretrained(folder), hardware.vision_batch),
    }
    times = {}
    for name, segmenter in contenders.items():
        list(segmenter.segment(frames[:1]))
        times[name] = 1000 * seconds(partial(list, segmenter.segment(frames))) / len(frames)
    ours = [each.mask.pixels for each in contenders["ours"].segment(frames)]
    exact = [choose_mask(each.rect, *rivals.Predictor(meta).masks(each)).pixels for each in frames]
    ious = [float((a & b).sum() / (a | b).sum()) for a, b in zip(ours, exact, strict=True)]
    return {
        "device": device_name(hardware),
        "precision": str(hardware.dtype),
        "frames": len(frames),
        "ms_per_frame": times,
        "vs_best_rival": min(times["predictor"], times["transformers"]) / times["ours"],
        "median_mask_iou": statistics.median(ious),
        "least_mask_iou": min(ious),
    }
