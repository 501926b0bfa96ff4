"""Join runs that may hold the same sequences. The result does not depend on their order."""

from dataclasses import astuple, replace

from builders.common.errors import Refusal
from builders.store.recipe import Recipe
from builders.store.record import Record
from builders.store.run import Run
from builders.store.trail import Trail


def merge(sources: list[Run], run: Run) -> int:
    """Add `sources` to `run`, and leave them as they are. Returns how many sequences it then has."""
    recipes: dict[str, Recipe] = {}
    for source in (run, *sources):
        for benchmark in source.benchmarks():
            if recipe := source.recipe(benchmark):
                recipes[benchmark] = _joined(recipes.get(benchmark, recipe), recipe, f"{source.folder}'s {benchmark}")
    with run.claim():
        for benchmark, recipe in recipes.items():
            run.adopt(benchmark, recipe)
        for source in sources:
            run.decide(source.history())
            for record in source.records():
                ours = run.get(record.header.key)
                run.put(_combined(ours, record) if ours else record)
                trails = (Trail.read(each.trail_path(record.header.key)) for each in (run, source))
                if (trail := max(trails, key=lambda each: (each.done, len(each.boxes), each.inputs))).boxes:
                    trail.write(run.trail_path(record.header.key))
        for source in sources:
            for key, note in source.pending().items():
                if not note.done_in(run.get(key)):
                    run.mark_pending(key, note)
    return len(run.sequences())


def _joined(first: Recipe, second: Recipe, name: str) -> Recipe:
    """With the styles of both."""
    fields = {"styles": second.styles | first.styles, "views": second.views | first.views}
    joined = first.changed(**fields, checker=first.checker or second.checker, follow=first.follow or second.follow)
    if conflicts := second.conflicts(joined):
        raise Refusal(f"{name} text is from another recipe, so nothing was merged. It has\n  " + "\n  ".join(conflicts))
    return joined


def _combined(first: Record, second: Record) -> Record:
    """The later comparison with the footage holds. The other's texts fill its gaps, or are retired."""
    older, newer = sorted((first, second), key=lambda record: (record.header.time, ascii(record)))
    merged, ours, theirs = newer, newer.header, older.header
    contents = ({index: frame.content for index, frame in header.frames.items()} for header in (ours, theirs))
    if ours.digest == theirs.digest and next(contents).items() >= next(contents).items():
        best_last = sorted(
            (*older.described, *newer.described), key=lambda text: (bool(text.retry), text.fit is not None)
        )
        merged = newer.with_texts(best_last)
        styles = {text.kind for text in merged.described}
        done = {frame for frame, texts in merged.by_frame.items() if texts.keys() >= styles}
        left = {name: tuple(sorted(set(getattr(ours, name)) - done)) for name in ("failed", "pending")}
        merged = merged.with_header(**left)
    merged = merged.retiring((*older.retired, *older.described, *newer.described))
    return replace(merged, retired=tuple(sorted(merged.retired, key=lambda text: ascii(astuple(text)))))
