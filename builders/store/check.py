"""Find what is wrong with a benchmark before any model loads."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import groupby

from builders.benchmarks.discovery import official_size
from builders.benchmarks.reader import Entry
from builders.common.errors import Problem, collecting
from builders.media.frames import is_video
from builders.media.images import load_reduced
from builders.store.plan import Keyframe, Plan, locate, make_plan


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
    plans = verified(plans) if frames else plans
    return _summaries(plans, every), problems + [problem for plan in plans for problem in plan.problems]


def verified(plans: Iterable[Plan]) -> list[Plan]:
    """The plans with their unreadable keyframes moved to `header.failed`, each with its problem."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(_verified, plans))


def _verified(plan: Plan) -> Plan:
    problems = list(plan.problems)
    good: list[Keyframe] = []
    for keyframe in plan.keyframes:
        with collecting(problems):
            if not is_video(path := keyframe.under(plan.header.root).path):
                load_reduced(path)
            good.append(keyframe)
    failed = sorted({keyframe.index for keyframe in plan.keyframes} - {keyframe.index for keyframe in good})
    return Plan(replace(plan.header, failed=tuple(failed)), plan.official, tuple(good), tuple(problems))


def _summaries(plans: list[Plan], every: int) -> list[SplitSummary]:
    summaries = []
    for (benchmark, split), group in groupby((plan.header for plan in plans), key=lambda header: header.key[:2]):
        headers = list(group)
        summaries.append(
            SplitSummary(
                benchmark,
                split,
                sequences=len(headers),
                official_sequences=official_size(benchmark, split),
                frames=sum(header.length for header in headers),
                keyframes=sum(1 if header.withheld else -(-header.length // every) for header in headers),
                absent_keyframes=sum(header.absent_keyframes for header in headers),
            )
        )
    return summaries
