"""Jobs to targets, through the models, and back to records."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from builders.benchmarks.sequence import Key
from builders.common.errors import DataError, Problem
from builders.common.streams import mapped_ahead, read_ahead
from builders.media import masks
from builders.media.frames import loaders
from builders.media.geometry import Rect
from builders.media.images import Loader
from builders.release.flags import Thresholds, text_flags
from builders.store.plan import Keyframe
from builders.store.record import STYLES, Record, Style, Text
from generate.checker import Checker
from generate.executor.jobs import Job, Outcome, Task
from generate.target import Caption, Describer, Mask, Segmenter, Target


@dataclass(frozen=True)
class Pipeline:
    """`source` names the describer in the rows."""

    segmenter: Segmenter | None = None
    describer: Describer | None = None
    checker: Checker | None = None
    source: str = ""


@dataclass
class _Sequence:
    """A job on its way."""

    record: Record
    waiting: dict[int, Keyframe]
    texts: dict[tuple[int, str], Text]
    problems: list[Problem] = field(default_factory=list)
    failed: list[int] = field(default_factory=list)


def process(task: Task, jobs: Iterable[Job], models: Pipeline, advance: Callable[[int], None]) -> Iterator[Outcome]:
    """One stream of targets crosses all sequences, and each sequence comes out as soon as it is whole."""
    active: dict[Key, _Sequence] = {}
    unreadable: deque[tuple[Key, int, Problem]] = deque()

    def frames() -> Iterator[tuple[_Sequence, Keyframe, Loader]]:
        for job in jobs:
            header = job.record.header
            texts = {(text.frame, str(text.kind)): text for text in job.record.described}
            sequence = active[header.key] = _Sequence(job.record, {k.index: k for k in job.keyframes}, texts)
            places = (keyframe.under(header.root) for keyframe in job.keyframes)
            for keyframe, load in zip(job.keyframes, loaders(places), strict=True):
                yield sequence, keyframe, load

    def decode(item: tuple[_Sequence, Keyframe, Loader]) -> Target | None:
        try:
            return _target(task, *item)
        except DataError as error:
            unreadable.append((item[0].record.header.key, item[1].index, error.problem))
            return None

    def settle(key: Key, frame: int) -> Iterator[Outcome]:
        del active[key].waiting[frame]
        advance(1)
        if not active[key].waiting:
            yield _outcome(task, active.pop(key), models.checker)

    def settle_unreadable() -> Iterator[Outcome]:
        while unreadable:
            key, frame, problem = unreadable.popleft()
            active[key].problems.append(problem)
            active[key].failed.append(frame)
            yield from settle(key, frame)

    for target in _through(task, models, filter(None, mapped_ahead(decode, read_ahead(frames())))):
        yield from settle_unreadable()
        _take(task, active[target.key], target, models.source)
        yield from settle(target.key, target.frame)
    yield from settle_unreadable()


def _through(task: Task, models: Pipeline, targets: Iterable[Target]) -> Iterable[Target]:
    if task == "describe" and models.segmenter:
        targets = models.segmenter.segment(targets)
    if task != "check" and models.describer:
        targets = models.describer.describe(targets)
    return models.checker.check(targets) if models.checker else targets


def _target(task: Task, sequence: _Sequence, keyframe: Keyframe, load: Loader) -> Target:
    header, image = sequence.record.header, load()
    rect = Rect.of_box(keyframe.box, header.origin).inside(image.size)
    if not rect.area:
        message = f"the box of frame {keyframe.index} is outside its {image.width}x{image.height} image"
        raise DataError("box outside frame", keyframe.under(header.root).path, message, "Mend the box.")
    target = Target(header.key, keyframe.index, image, rect)
    stored = {style: text for style in STYLES if (text := sequence.texts.get((keyframe.index, style)))}
    if task == "check":
        said = {style: Caption(text.raw, text.cut_off) for style, text in stored.items()}
        return replace(target, captions=said, view=next(iter(stored.values())).view)
    if task == "retry":
        first = stored["concise"]
        pixels = masks.decode(first.mask or "")
        if pixels.shape != image.size[::-1]:
            message = "its size has changed since it was described"
            raise DataError("changed frame", keyframe.under(header.root).path, message, "Use another --run.")
        return replace(target, closer=True, mask=Mask(pixels, first.mask_source or "", first.mask_iou or 0))
    return target


def _take(task: Task, sequence: _Sequence, target: Target, source: str) -> None:
    for style in target.captions:
        old = sequence.texts.get((target.frame, style))
        if task == "check" and old:
            text = replace(old, fit=target.fit.get(style))
        else:
            text = _text(target, style, sequence.waiting[target.frame], source)
        sequence.texts[target.frame, style] = _better(old, text) if task == "retry" and old else text


def _text(target: Target, style: Style, keyframe: Keyframe, source: str) -> Text:
    assert target.mask is not None
    return Text(
        style,
        target.frame,
        target.captions[style].raw,
        source,
        keyframe.box,
        keyframe.file,
        cut_off=target.captions[style].cut_off,
        mask=masks.encode(target.mask.pixels) if style == "concise" else None,
        mask_source=target.mask.source,
        mask_iou=target.mask.iou,
        view=target.view,
        fit=target.fit.get(style),
    )


def _better(first: Text, closer: Text) -> Text:
    """A flagged text gives way only to one that fits the target better and has no more faults."""
    faults, new_faults = (len(text_flags(text, Thresholds())) for text in (first, closer))
    if faults and new_faults <= faults and (closer.fit or 0) > (first.fit or 0):
        return replace(closer, retry="closer", passed_over=first.raw)
    return replace(first, retry="first", passed_over=closer.raw)


def _outcome(task: Task, sequence: _Sequence, checker: Checker | None) -> Outcome:
    texts = [text for _, text in sorted(sequence.texts.items())]
    header = sequence.record.header
    if task == "describe":
        header = replace(header, failed=tuple(sorted([*header.failed, *sequence.failed])))
    texts = checker.with_drift(texts) if checker else texts
    return Outcome(Record(header, (*sequence.record.official, *texts)), tuple(sequence.problems))
