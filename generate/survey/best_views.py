"""Choose the frames that a target is named from. Only boxes are looked at."""

from collections.abc import Iterable

import numpy as np
from more_itertools import divide

from builders.store.plan import Keyframe, Located
from builders.store.recipe import Recipe

VIEWS = 3
MOTION_FRAMES = 10  # composed text tells motion from the box so many frames before


def candidates(located: Located, recipe: Recipe) -> list[int]:
    """The keyframes, and more frames if those are few. None if the name needs no view."""
    settings = recipe.compose
    if not settings or (settings.use_class and located.sequence.category):
        return []
    visible, keyframes = np.flatnonzero(located.visible).tolist(), located.keyframe_indices(recipe.every)[0]
    if settings.name_from == "first frame":
        return keyframes[:1]
    return (
        keyframes
        if len(keyframes) >= VIEWS
        else sorted({*keyframes, *visible[:: -(-len(visible) // (2 * VIEWS)) or 1]})
    )


def best(located: Located, indices: Iterable[int]) -> tuple[Keyframe, ...]:
    """From each third of the video, the frame where the target is largest and, since motion blurs it, stillest."""

    def clarity(index: int) -> float:
        box = located.sequence.boxes[index]
        side = float(np.sqrt(box[2] * box[3]))
        before = located.sequence.boxes[index - 1] if index and located.shows_target(index - 1) else box
        return side / (1 + 4 * float(np.hypot(*(box[:2] - before[:2]))) / side)

    parts = (list(part) for part in divide(VIEWS, indices))
    return tuple(located.keyframe(max(part, key=clarity)) for part in parts if part)


def earlier(located: Located, index: int) -> Keyframe | None:
    """The frame that motion is told from, if the target has been in view since, with no cut."""
    start, cuts = index - MOTION_FRAMES, located.sequence.cuts
    if start < 0 or not located.visible[start] or (cuts is not None and cuts[start : index + 1].any()):
        return None
    annotated, since = located.sequence.annotated, located.visible[start:index]
    return located.keyframe(start) if (since if annotated is None else since[annotated[start:index]]).all() else None
