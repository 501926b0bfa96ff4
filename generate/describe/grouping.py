"""Styles that show the same pictures are described together, so that a model reads those pictures once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from more_itertools import map_reduce

from builders.store.recipe import Recipe
from generate.target import Describer, Target


@dataclass
class _Parts:
    whole: Target
    left: int


def describe_in_groups(describer: Describer, recipe: Recipe, targets: Iterable[Target]) -> Iterator[Target]:
    """Yield each target with the captions of all its styles, or with a failure and none.

    Captions that it has already are kept.
    """
    for complete, run in groupby(targets, lambda target: not _wanted(target)):
        yield from run if complete else _describe(describer, recipe, run)  # noqa: B031


def _wanted(target: Target) -> list[str]:
    return [style for style in target.styles if style not in target.captions]


def _describe(describer: Describer, recipe: Recipe, targets: Iterable[Target]) -> Iterator[Target]:
    def split() -> Iterator[Target]:
        for target in targets:
            groups = map_reduce(_wanted(target), lambda name: (recipe.styles[name].views, recipe.styles[name].frames))
            parts = _Parts(target, len(groups))
            yield from (replace(target, styles=tuple(styles), captions={}, tag=parts) for styles in groups.values())

    for part in describer.describe(split()):
        parts, whole = part.tag, part.tag.whole
        parts.whole = replace(whole, captions=whole.captions | part.captions, failure=whole.failure or part.failure)
        parts.left -= 1
        if not parts.left:
            captions = {} if parts.whole.failure else {name: parts.whole.captions[name] for name in whole.styles}
            yield replace(parts.whole, captions=captions)
