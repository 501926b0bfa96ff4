"""Jobs through the models: one stream of targets crosses all sequences, and takes one path for each task."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from builders.benchmarks.sequence import Key
from builders.common.errors import Problem
from builders.media import masks
from builders.release.flags import Thresholds, text_flags
from builders.store.recipe import Recipe
from builders.store.record import Text, noting_drift
from generate.describe.grouping import describe_in_groups
from generate.executor.decode import Context, decode
from generate.executor.jobs import Job, Outcome, Task
from generate.target import Caption, Describer, Mask, Segmenter, Target

if TYPE_CHECKING:
    from generate.checker import Checker

Results = Iterator[tuple[Target, list[Text]]]


@dataclass(frozen=True)
class Pipeline:
    """Loaded models. Without a segmenter the box serves as the mask, and without a checker nothing is scored."""

    recipe: Recipe | None = None
    segmenter: Segmenter | None = None
    describer: Describer | None = None
    checker: "Checker | None" = None

    def run(self, task: Task, jobs: list[Job]) -> Iterator[Outcome]:
        by_key, finished = {job.key: job for job in jobs}, dict[Key, list[Outcome]]()
        yield from (self._close(job, []) for job in jobs if not job.work)
        for outcome in self._keyframes(task, jobs):
            yield outcome
            finished.setdefault(outcome.key, []).append(outcome)
            if len(finished[outcome.key]) == len(by_key[outcome.key].work):
                yield self._close(by_key[outcome.key], finished.pop(outcome.key))

    def caption(self, targets: Iterable[Target]) -> Iterator[Target]:
        """Yield each target with its mask and captions, in any order."""
        assert self.describer and self.recipe
        masked = self.segmenter.segment(targets) if self.segmenter else targets
        return describe_in_groups(self.describer, self.recipe, masked)

    def _keyframes(self, task: Task, jobs: list[Job]) -> Iterator[Outcome]:
        unreadable: deque[Outcome] = deque()

        def readable() -> Iterator[Target]:
            for each in decode(jobs):
                if isinstance(each, Target):
                    yield each
                else:
                    unreadable.append(_outcome(each[0], [], each[1]))

        path = {"describe": self._describe, "check": self._check, "retry": self._retry}[task]
        for target, texts in path(readable()):
            yield _outcome(target.tag, texts, _problem(target))
            while unreadable:
                yield unreadable.popleft()
        yield from unreadable

    def _describe(self, targets: Iterable[Target]) -> Results:
        described = self.caption(map(_with_stored_mask, targets))
        for target in self.checker.check(described) if self.checker else described:
            yield target, [self._text(target, style) for style in target.captions]

    def _check(self, targets: Iterable[Target]) -> Results:
        assert self.checker
        for target in self.checker.check(map(_with_stored_captions, targets)):
            yield target, [replace(target.tag.stored[style], fit=each.fit) for style, each in target.captions.items()]

    def _retry(self, targets: Iterable[Target]) -> Results:
        for target, texts in self._describe(replace(target, closer=True) for target in targets):
            yield target, [_better(target.tag.stored[text.kind], text, target.tag.thresholds) for text in texts]

    def _close(self, job: Job, outcomes: list[Outcome]) -> Outcome:
        """Drift compares a text with its sequence's others, so it is scored last."""
        texts = self.checker.with_drift(list(job.after(outcomes).record.described)) if self.checker else []
        return Outcome(job.key, None, tuple(noting_drift(texts)))

    def _text(self, target: Target, style: str) -> Text:
        assert self.recipe
        keyframe, caption, mask = target.tag.work.keyframe, target.captions[style], target.mask
        frame = target.tag.header.frames.get(keyframe.index)
        keeper = next((name for name, text in target.tag.stored.items() if text.mask), target.styles[0])
        return replace(
            caption.as_text(style, keyframe.index),
            source=self.recipe.describer.id,
            box=keyframe.box,
            frame_file=keyframe.file,
            mask=masks.encode(mask.pixels) if mask and style == keeper else None,
            mask_source=mask.source if mask else None,
            mask_iou=mask.iou if mask else None,
            recipe=self.recipe.digests[style],
            content=frame.content if frame else None,
            inputs=target.tag.work.inputs.get(style),
        )


def _outcome(context: Context, texts: list[Text], problem: Problem | None) -> Outcome:
    return Outcome(context.header.key, context.work.keyframe.index, tuple(texts), problem)


def _problem(target: Target) -> Problem | None:
    if target.failure is None:
        return None
    place = f"{target.tag.header.key}, frame {target.tag.work.keyframe.index}"
    return Problem("error", "not described", place, target.failure, "Run again: only these keyframes are redone.")


def _with_stored_mask(target: Target) -> Target:
    for text in target.tag.stored.values():
        if text.mask and (pixels := masks.decode(text.mask)).shape == target.image.size[::-1]:
            return replace(target, mask=Mask(pixels, text.mask_source, text.mask_iou))
    return target


def _with_stored_captions(target: Target) -> Target:
    texts = (target.tag.stored[style] for style in target.styles)
    return replace(target, captions={text.kind: Caption(text.raw, text.cut_off, text.view) for text in texts})


def _better(first: Text, closer: Text, thresholds: Thresholds) -> Text:
    """A flagged text gives way only to one that fits the target better and has no more faults."""
    faults, new_faults = (len(text_flags(text, thresholds)) for text in (first, closer))
    if faults and new_faults <= faults and (closer.fit or 0) > (first.fit or 0):
        return replace(closer, retry="closer", passed_over=first.raw)
    return replace(first, retry="first", passed_over=closer.raw)
