"""Name each sequence's target before its keyframes are described."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from more_itertools import chunked, map_reduce

from builders.benchmarks.sequence import Key
from builders.common.errors import Problem
from generate.executor.decode import Context, decode
from generate.executor.jobs import Job, Work
from generate.target import Name, Segmenter, Target

if TYPE_CHECKING:
    from generate.compose.naming import Namer


@dataclass(frozen=True)
class Names:
    namer: "Namer"
    segmenter: Segmenter | None

    @property
    def at_once(self) -> int:
        """Enough targets to fill the model's batch. An interruption loses their names."""
        return max(1, self.namer.matcher.hardware.max_slots // 4)

    def decode(self, jobs: list[Job]) -> Iterator[Target | tuple[Context, Problem]]:
        """Like `decode`, with each target named."""
        for part in chunked((job for job in jobs if job.work), self.at_once):
            names = self._of_jobs(part)
            for each in decode(part):
                yield replace(each, name=names[each.tag.header.key]) if isinstance(each, Target) else each

    def of_pictures(self, targets: Iterable[Target]) -> Iterator[Target]:
        for part in chunked(self._masked(targets), self.at_once):
            names = self.namer.name([[target] for target in part])
            yield from (replace(target, name=name) for target, name in zip(part, names, strict=True))

    def _of_jobs(self, jobs: list[Job]) -> dict[Key, Name]:
        names = {job.key: name for job in jobs if (name := _known_name(job))}
        nameless = [job for job in jobs if job.key not in names]
        work = (replace(job, work=tuple(Work(frame, ()) for frame in job.best_views)) for job in nameless)
        views = self._masked(each for each in decode(work) if isinstance(each, Target))
        groups = map_reduce(views, lambda target: target.tag.header.key)
        found = self.namer.name([groups.get(job.key, []) for job in nameless])
        return names | {job.key: name for job, name in zip(nameless, found, strict=True)}

    def _masked(self, targets: Iterable[Target]) -> Iterable[Target]:
        return self.segmenter.segment(targets) if self.segmenter else targets


def _known_name(job: Job) -> Name | None:
    """A composed text that still holds was made from the same views, so it has the name that they would give."""
    if not job.best_views:
        return Name(job.record.header.category or "object", None)
    return next((Name.of(text) for text in job.record.described if text.view == "composed"), None)
