"""Look at one sequence's footage, to learn which texts it should have and what each is made from."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from builders.benchmarks.sequence import Sequence
from builders.common.errors import Problem
from builders.store import fingerprints
from builders.store.plan import Keyframe, Located, locate, make_plan
from builders.store.recipe import Recipe
from builders.store.record import FrameId, Header, Record, Text, digest
from generate.executor.jobs import Work
from generate.survey import best_views


@dataclass(frozen=True)
class Inspection:
    """`work` asks for every text. `unreadable` names the frames that are not in `header.frames`."""

    header: Header
    official: tuple[Text, ...]
    work: tuple[Work, ...]
    problems: tuple[Problem, ...]
    unreadable: tuple[Problem, ...]
    best_views: tuple[Keyframe, ...]


def is_current(header: Header, sequence: Sequence, recipe: Recipe) -> bool:
    """From the annotations and a quick look at the files. No frame is read."""
    files_look = _files_look(sequence, header.frames)
    return header.complete and not header.left and header.look == _look(sequence, recipe, files_look)


def inspect(sequence: Sequence, record: Record | None, recipe: Recipe) -> Inspection:
    """A sequence with imported text should have just the texts that were imported."""
    located = locate(sequence)
    plan = make_plan(located, recipe.every)
    wanted = {keyframe.index: list(recipe.styles) for keyframe in plan.keyframes}
    if record and record.has_imported_text:
        wanted = {}
        for text in (*record.described, *(each for each in record.retired if each.retired == "changed")):
            if located.shows_target(text.frame):
                wanted.setdefault(text.frame, []).append(text.kind)
    unreadable: list[Problem] = []
    header, work, views = plan_work(located, plan.header, wanted, recipe, record, unreadable)
    look = "" if unreadable else _look(sequence, recipe, header.files_look)
    header = replace(header, generated=True, mounted=_is_mounted(sequence), look=look, time=time.time())
    return Inspection(header, plan.official, work, plan.problems, tuple(unreadable), views)


def plan_work(
    located: Located,
    header: Header,
    wanted: dict[int, list[str]],
    recipe: Recipe | None,
    earlier: Record | None,
    problems: list[Problem],
) -> tuple[Header, tuple[Work, ...], tuple[Keyframe, ...]]:
    """The header with the ids of all frames that the `wanted` styles show, the work for each keyframe, and the
    frames that the target is named from. Frames are read unless they look as they did to the `earlier` record.
    """
    sequence, styles = located.sequence, recipe.styles if recipe else {}
    offsets = {name: styles[name].frames if name in styles else (0,) for names in wanted.values() for name in names}
    shown = {
        index: {0: located.keyframe(index)} | located.neighbours(index, {n for name in names for n in offsets[name]})
        for index, names in sorted(wanted.items())
    }
    named = {name for name in offsets if recipe and name in styles and recipe.uses_name(name)}
    candidates = best_views.candidates(located, recipe) if recipe and named else []
    frames = {index: located.keyframe(index) for index in candidates}
    frames |= {frame.index: frame for each in shown.values() for frame in each.values()}
    files_look = fingerprints.quick_look(
        located.root, sequence.relative_footage, (f.file or "" for f in frames.values())
    )
    unchanged = earlier and earlier.header.files_look == _files_look(sequence, earlier.header.frames)
    known = earlier.header.frames if earlier and unchanged else {}
    ids = {index: known[index] for index, frame in frames.items() if index in known and known[index].file == frame.file}
    ids |= fingerprints.read_frames(located.root, (frames[index] for index in frames.keys() - ids), problems, earlier)

    views = best_views.best(located, (index for index in candidates if index in ids))
    name_inputs = fingerprints.inputs(dict(enumerate(views)), ids, sequence.origin) if candidates else sequence.category
    work = []
    for index, each in shown.items():
        parts = {name: {n: each[n] for n in offsets[name] if n in each} for name in wanted[index]}
        inputs = {name: fingerprints.inputs(part, ids, sequence.origin) for name, part in parts.items()}
        before = best_views.earlier(located, index) if named else None
        box = before.box if before else None
        inputs |= {name: inputs[name] and digest(inputs[name], name_inputs, box) for name in named & inputs.keys()}
        work.append(Work(each[0], tuple(inputs), {n: frame for n, frame in each.items() if n}, inputs, box))
    return replace(header, frames=dict(sorted(ids.items())), files_look=files_look), tuple(work), views


def fits(text: Text, work: Work) -> bool:
    """Whether a text of this keyframe was made from what is there now. What cannot be compared is trusted."""
    if text.inputs and (now := work.inputs.get(text.kind)):
        return text.inputs == now
    return text.box == work.keyframe.box


def _files_look(sequence: Sequence, frames: dict[int, FrameId]) -> str:
    files = (frame.file for frame in frames.values())
    return fingerprints.quick_look(str(sequence.root.absolute()), sequence.relative_footage, files)


def _look(sequence: Sequence, recipe: Recipe, files_look: str) -> str:
    annotations = (sequence.digest, sequence.origin, sequence.pairing, sequence.official)
    extras = [sequence.category] if recipe.compose else []
    extras += [sequence.masks.look] if sequence.masks else []
    return digest(annotations, recipe.every, sorted(recipe.digests.items()), files_look, *extras)


def _is_mounted(sequence: Sequence) -> bool:
    with suppress(OSError):
        return os.stat(sequence.footage).st_dev != os.stat(sequence.root).st_dev  # noqa: PTH116
    return False
