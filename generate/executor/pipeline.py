"""Jobs through the models: one stream of targets crosses all sequences, and takes one path for each task."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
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
from generate.executor.names import Names
from generate.target import Caption, Describer, Mask, Segmenter, Target, Vectors

if TYPE_CHECKING:
    from generate.checker import Checker
    from generate.compose.composer import Composer

Results = Iterator[tuple[Target, list[Text]]]


@dataclass(frozen=True)
class Pipeline:
    """Loaded models. Without a segmenter the box serves as the mask, and without a checker nothing is scored."""

    recipe: Recipe | None = None
    segmenter: Segmenter | None = None
    describer: Describer | None = None
    checker: "Checker | None" = None
    composer: "Composer | None" = None

    def run(self, task: Task, jobs: list[Job]) -> Iterator[Outcome]:
        by_key, finished = {job.key: job for job in jobs}, dict[Key, list[Outcome]]()
        looks: dict[Key, dict[int, Vectors]] = defaultdict(dict)
        yield from (self._close(job, [], {}) for job in jobs if not job.work)
        for outcome, look in self._keyframes(task, jobs):
            yield outcome
            key = outcome.key
            finished.setdefault(key, []).append(outcome)
            if look is not None and outcome.frame is not None:
                looks[key][outcome.frame] = look
            if len(finished[key]) == len(by_key[key].work):
                yield self._close(by_key[key], finished.pop(key), looks.pop(key, {}))

    def caption(self, targets: Iterable[Target]) -> Iterator[Target]:
        """For pictures that are each of another target. Yield each with its captions, in any order."""
        return self._caption(self.names.of_pictures(targets) if self.names else targets)

    @cached_property
    def names(self) -> Names | None:
        return Names(self.composer.namer, self.segmenter) if self.composer else None

    def _keyframes(self, task: Task, jobs: list[Job]) -> Iterator[tuple[Outcome, Vectors | None]]:
        unreadable: deque[Outcome] = deque()

        def readable() -> Iterator[Target]:
            for each in self.names.decode(jobs) if self.names and task != "check" else decode(jobs):
                if isinstance(each, Target):
                    yield each
                else:
                    unreadable.append(_outcome(each[0], [], each[1]))

        path = {"describe": self._describe, "check": self._check, "retry": self._retry}[task]
        for target, texts in path(readable()):
            yield _outcome(target.tag, texts, _problem(target)), target.look
            while unreadable:
                yield unreadable.popleft(), None
        yield from ((each, None) for each in unreadable)

    def _caption(self, targets: Iterable[Target]) -> Iterator[Target]:
        assert self.describer and self.recipe
        if self.segmenter and (not self.composer or self.recipe.draws_outline):  # composing needs masks only to name
            targets = self.segmenter.segment(targets)
        if self.composer and any(style.form for style in self.recipe.styles.values()):
            targets = self.composer.compose(targets)
        return describe_in_groups(self.describer, self.recipe, targets)

    def _describe(self, targets: Iterable[Target]) -> Results:
        described = self._caption(map(_with_stored_mask, targets))
        for target in self.checker.check(described) if self.checker else described:
            yield target, [self._text(target, style) for style in target.captions]

    def _check(self, targets: Iterable[Target]) -> Results:
        assert self.checker
        for target in self.checker.check(map(_with_stored_captions, targets)):
            yield target, [replace(target.tag.stored[style], fit=each.fit) for style, each in target.captions.items()]

    def _retry(self, targets: Iterable[Target]) -> Results:
        assert self.checker
        for target, texts in self._describe(replace(target, closer=True) for target in targets):
            stored, frame = target.tag.stored, target.tag.work.keyframe.index
            named = [replace(t, name=stored[t.kind].name, name_certainty=stored[t.kind].name_certainty) for t in texts]
            looks = {} if target.look is None else {frame: target.look}
            scored = self.checker.in_sequence(named, looks, target.tag.header.category)
            yield target, [_better(stored[text.kind], text, target.tag.thresholds) for text in scored]

    def _close(self, job: Job, outcomes: list[Outcome], looks: dict[int, Vectors]) -> Outcome:
        """Some scores compare a text with its sequence's others, so they come last."""
        if not self.checker:
            return Outcome(job.key, None, ())
        record = job.after(outcomes).record
        texts = self.checker.in_sequence(list(record.described), looks, record.header.category)
        # If some were described before an interruption, the checks come back to see their frames.
        unseen = job.work and any(text.kind_gap is None and text.drift_among is None for text in texts)
        return Outcome(job.key, None, tuple(texts if unseen else noting_drift(texts)))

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
            tracked=keyframe.tracked or None,
            mask=masks.encode(mask.pixels) if mask and style == keeper else None,
            mask_source=mask.source if mask else None,
            mask_iou=mask.iou if mask else None,
            recipe=self.recipe.digests[style],
            content=frame.content if frame else None,
            inputs=target.tag.work.inputs.get(style),
            name=str(target.name) if target.name else None,
            name_certainty=target.name.certainty if target.name else None,
            kind_gap=0.0 if caption.view == "composed" else None,
        )


def _outcome(context: Context, texts: list[Text], problem: Problem | None) -> Outcome:
    return Outcome(context.header.key, context.work.keyframe.index, tuple(texts), problem)


def _problem(target: Target) -> Problem | None:
    if target.failure is None:
        return None
    place = f"{target.tag.header.key}, frame {target.tag.work.keyframe.index}"
    return Problem("error", "not described", place, target.failure, "Run again: only these keyframes are redone.")


def _with_stored_mask(target: Target) -> Target:
    for text in () if target.mask else target.tag.stored.values():
        if text.mask and (pixels := masks.decode(text.mask)).shape == target.image.size[::-1]:
            return replace(target, mask=Mask(pixels, text.mask_source, text.mask_iou))
    return target


def _with_stored_captions(target: Target) -> Target:
    texts = (target.tag.stored[style] for style in target.styles)
    return replace(target, captions={text.kind: Caption(text.raw, text.cut_off, text.view) for text in texts})


def _better(first: Text, closer: Text, thresholds: Thresholds) -> Text:
    """A flagged text gives way to one with fewer faults, or with as many that fits the target better."""
    faults, new_faults = (len(text_flags(text, thresholds)) for text in (first, replace(closer, drift=first.drift)))
    if faults and (new_faults, -(closer.fit or 0)) < (faults, -(first.fit or 0)):
        return replace(closer, retry="closer", passed_over=first.raw)
    return replace(first, retry="first", passed_over=closer.raw)
