"""Tables with a header, which may have columns for the frame, the target and its absence."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from builders.benchmarks.columns import Table
from builders.benchmarks.formats.track import Track, Tracks
from builders.common.errors import warning


def read(table: Table) -> Tracks:
    columns = table.read()
    if "target" not in columns:
        return {"": partial(_track, table, columns)}
    targets = dict.fromkeys(columns["target"].tolist())
    if "frame" not in columns and len(targets) > 1:
        if len(targets) == len(columns["target"]):  # the ids are of the rows
            return {"": partial(_track, table, columns)}
        raise table.sheet.fault("its header has an id and no frame", "Add a column `frame`, counted from 0.")
    return {target: partial(_track, table, columns, target) for target in targets}


def _track(table: Table, columns: dict[str, NDArray[np.generic]], target: str | None = None) -> Track:
    rows = slice(None) if target is None else columns["target"] == target
    own, path = (
        {name: column[rows].astype(float) for name, column in columns.items() if name != "target"},
        table.sheet.path,
    )
    boxes, problems = own["boxes"], []
    boxes[(own.get("absent", np.zeros(len(boxes))) > 0) | (own.get("present", np.ones(len(boxes))) == 0)] = np.nan
    if table.strange:
        remedy = "If one marks the frame, the target or its absence, name it `frame`, `id` or `outside`."
        problems.append(warning("unused columns", path, ", ".join(table.strange)[:200], remedy))
    if "frame" not in own:
        return Track(boxes, problems=tuple(problems))
    track = Track.at_frames(path, own["frame"], boxes)
    one_by_one = len(boxes) > 1 and (np.diff(np.sort(own["frame"])) == 1).all()
    return replace(track, problems=tuple(problems), numbered_from=int(own["frame"].min()) if one_by_one else None)
