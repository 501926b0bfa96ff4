"""Find what is wrong with a benchmark before any model loads."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby

from builders.benchmarks.discovery import official_size
from builders.benchmarks.reader import Entry
from builders.common.errors import Problem, collecting
from builders.media.frames import is_video, loaders
from builders.media.images import load_reduced
from builders.store.plan import Plan, locate, make_plan


@dataclass(frozen=True)
class SplitSummary:
    """`keyframes` includes the absent ones; `official_sequences` is the size of the whole split."""

    benchmark: str
    split: str
    sequences: int
    official_sequences: int | None
    frames: int
    keyframes: int
    absent_keyframes: int


def check(entries: list[Entry], every: int, *, frames: bool) -> tuple[list[SplitSummary], list[Problem]]:
    problems: list[Problem] = []
    plans = []
    for entry in entries:
        with collecting(problems):
            plans.append(make_plan(locate(entry.read(), frames=frames), every))
    problems += [problem for plan in plans for problem in plan.problems]
    with ThreadPoolExecutor() as pool:
        problems += [problem for found in pool.map(_unreadable, plans if frames else ()) for problem in found]
    return _summaries(plans), problems


def _unreadable(plan: Plan) -> list[Problem]:
    problems: list[Problem] = []
    frames = [keyframe.under(plan.header.root) for keyframe in plan.keyframes]
    for frame, load in zip(frames, loaders(frames), strict=True):
        with collecting(problems):
            load() if is_video(frame.path) else load_reduced(frame.path)
    return problems


def _summaries(plans: list[Plan]) -> list[SplitSummary]:
    summaries = []
    for (benchmark, split), group in groupby(plans, key=lambda plan: plan.header.key[:2]):
        own = list(group)
        headers = [plan.header for plan in own]
        summaries.append(
            SplitSummary(
                benchmark,
                split,
                sequences=len(headers),
                official_sequences=official_size(benchmark, split),
                frames=sum(header.length for header in headers),
                keyframes=sum(max(plan.wanted, plan.header.withheld) for plan in own),
                absent_keyframes=sum(header.absent_keyframes for header in headers),
            )
        )
    return summaries
