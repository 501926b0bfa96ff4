"""How well and how fast `--follow` holds a benchmark's target from its first box."""

import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from builders.benchmarks.discovery import Selection, discover
from builders.common.cli import say
from builders.media.geometry import Rect
from builders.store.run import Run
from generate.api import load_follower
from generate.following import Trails
from perf.measure import preset_models

EVERY = 20
ANOTHER_OBJECT = 0.1  # an IoU below this


def measure(selection: Selection) -> dict[str, Any]:
    recipe, entries = preset_models("small", every=EVERY, follow=True).recipe, discover(selection)[0]
    assert recipe and recipe.follow
    follower, frames = load_follower(None, recipe.follow), 0
    overlaps: list[tuple[int, float | None]] = []
    with tempfile.TemporaryDirectory() as folder:
        trails, start = Trails(Run(Path(folder)), lambda _: follower), time.perf_counter()
        trails.complete(entries, {entry.key.benchmark: recipe for entry in entries}, [])
        seconds = time.perf_counter() - start
        for entry in entries:
            true, found = entry.read(), trails.applied(entry, recipe).read()
            keyframes = [frame for frame in range(EVERY, len(true), EVERY) if true.visible[frame]]
            own = [
                (n, Rect.of_box(true.boxes[n], 0).iou(Rect.of_box(found.boxes[n], 0)) if found.visible[n] else None)
                for n in keyframes
            ]
            say(f"{entry.key.name}: " + " ".join("lost" if iou is None else f"{iou:.2f}" for _, iou in own))
            overlaps, frames = overlaps + own, frames + max(keyframes, default=0)
    return {
        **{f"every {n}": _counts([iou for frame, iou in overlaps if frame % n == 0]) for n in (EVERY, 100)},
        "seconds_for_100_frames": 100 * seconds / frames,
        "resident_mb": psutil.Process().memory_info().rss // 2**20,
    }


def _counts(overlaps: list[float | None]) -> dict[str, int]:
    found = [iou for iou in overlaps if iou is not None]
    return {
        "later_keyframes": len(overlaps),
        "iou_of_half_or_more": sum(bool(iou >= 0.5) for iou in found),
        "another_object": sum(bool(iou < ANOTHER_OBJECT) for iou in found),
        "lost": len(overlaps) - len(found),
    }
