"""Give each wanted text one that is stored, wherever in the run, if it was made from the same things."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from builders.benchmarks.sequence import Key
from builders.store.recipe import Recipe
from builders.store.record import IMPORTED, Record, Text
from generate.executor.jobs import Job, Work
from generate.survey.inspection import Inspection, fits


class Spares:
    """Texts that their own sequence no longer needs, by their recipe and inputs."""

    def __init__(self) -> None:
        self._texts: dict[tuple[str | None, str | None], tuple[Key, Text]] = {}

    def add(self, key: Key, texts: Iterable[Text]) -> None:
        """A later text wins over an earlier one."""
        self._texts |= {(text.recipe, text.inputs): (key, text) for text in texts if text.recipe and text.inputs}

    def find(self, recipe: str | None, inputs: str | None) -> tuple[Key, Text] | None:
        return self._texts.get((recipe, inputs))


@dataclass
class Revision:
    """A sequence's record, brought in line with its footage.

    Attributes:
        found: The texts that it has, by frame and style.
        origins: How many of them were published by each other sequence.
    """

    inspection: Inspection
    old: Record | None
    recipe: Recipe
    found: dict[tuple[int, str], Text] = field(default_factory=dict)
    origins: Counter[Key] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        """Take its own texts: those in their place, and then those whose frame has shifted."""
        self.key, self.imported = self.inspection.header.key, bool(self.old and self.old.has_imported_text)
        self._taken: set[Text] = set()
        if not self.old or self.old.header.left == "moved":  # its successor has the newer copies
            return
        retired = [text for text in self.old.retired if text.retired == "changed" or not self.imported]
        work, own = {each.keyframe.index: each for each in self.inspection.work}, Spares()
        for text in (*retired, *self.old.described):
            wanted = text.frame in work and text.kind in work[text.frame].styles
            if wanted and self._holds(text, work[text.frame]):
                self._take(text, work[text.frame])
        own.add(self.key, (*retired, *self.old.described))
        self.borrow(own)
        self.origins = Counter({self.old.header.key: len(self.found)})

    @property
    def unused(self) -> list[Text]:
        """Those of its published texts that fit no longer."""
        return [text for text in self.old.described if text not in self._taken] if self.old else []

    @property
    def is_mostly_the_same(self) -> bool:
        return bool(self.old and self.old.described and 2 * len(self.unused) <= len(self.old.described))

    @property
    def donors(self) -> set[Key]:
        """The other sequence that this one is mostly made of. One shared frame, such as a black one, says nothing."""
        wanted = sum(len(work.styles) for work in self.inspection.work)
        return {key for key, count in self.origins.items() if 2 * count > wanted} - {self.key}

    @property
    def missing(self) -> list[Work]:
        """Nothing is generated for a sequence with imported text."""
        left = (
            replace(
                work, styles=tuple(style for style in work.styles if (work.keyframe.index, style) not in self.found)
            )
            for work in self.inspection.work
        )
        return [work for work in left if work.styles and not self.imported]

    def borrow(self, spares: Spares) -> None:
        for work in self.missing:
            for style in work.styles:
                if spare := spares.find(self.recipe.digests[style], work.inputs[style]):
                    self._take(spare[1], work)
                    self.origins[spare[0]] += not spare[1].retired

    def job(self) -> Job:
        """The record as it stands now, and the work that is left."""
        missing = self.missing
        readable = [work for work in missing if all(work.inputs[style] for style in work.styles)]
        pending = tuple(work.keyframe.index for work in readable)
        failed = tuple(sorted({work.keyframe.index for work in missing}.difference(pending)))
        second_look = bool(pending or (self.old and self.old.header.second_look))
        header = replace(self.inspection.header, pending=pending, failed=failed, second_look=second_look)
        record = Record(header, self.inspection.official).with_texts(self.found.values())
        if self.old:
            former = (*self.old.retired, *self.old.described)
            record = record.retiring(text for text in former if text not in self._taken)
        return Job(record, tuple(readable), best_views=self.inspection.best_views)

    def _holds(self, text: Text, work: Work) -> bool:
        """Imported text cannot be made again, so it outlasts a change to its box, with a flag."""
        if text.retired and not work.inputs[text.kind]:  # its frame cannot be read, and was another when last seen
            return False
        if text.source != IMPORTED:
            return text.recipe == self.recipe.digests.get(text.kind) and fits(text, work)
        frame = self.inspection.header.frames.get(text.frame)
        return frame is None or text.content in (None, frame.content)

    def _take(self, text: Text, work: Work) -> None:
        self._taken.add(text)
        keyframe, frame = work.keyframe, self.inspection.header.frames.get(work.keyframe.index)
        if text.source == IMPORTED and text.box != keyframe.box:
            first_box = text.first_box or text.box
            text = replace(text, first_box=None if first_box == keyframe.box else first_box, fit=None, kind_gap=None)
        self.found[keyframe.index, text.kind] = replace(
            text,
            frame=keyframe.index,
            box=keyframe.box,
            frame_file=keyframe.file,
            content=frame.content if frame else text.content,
            inputs=work.inputs[text.kind] or text.inputs,
            retired=None,
            tracked=keyframe.tracked or None,
        )
