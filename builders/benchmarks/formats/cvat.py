"""The tracks of a "CVAT for video" XML file."""

from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from builders.benchmarks.formats.track import Track, Tracks
from builders.common.errors import DataError
from builders.common.files import read_text
from builders.media.geometry import Box

_REMEDY = 'Export one task, with its objects as tracks, in the format "CVAT for video".'


def read(path: Path) -> Tracks:
    try:
        root = ElementTree.fromstring(read_text(path).lstrip())
    except ElementTree.ParseError as error:
        raise DataError("bad annotation file", path, f"not valid XML: {error}", _REMEDY) from None
    tracks = root.findall("track")
    if not tracks or len({track.get("task_id") for track in tracks}) > 1:
        raise DataError("bad annotation file", path, "it has no <track>, or those of several tasks", _REMEDY)
    return {track.get("id", str(number)): partial(_track, path, track) for number, track in enumerate(tracks)}


def _track(path: Path, track: ElementTree.Element) -> Track:
    try:
        return Track.at_frames(path, [float(shape.attrib["frame"]) for shape in track], list(map(_box, track)))
    except (KeyError, ValueError):
        message = f"track {track.get('id')} is not made of whole boxes, polygons or masks"
        raise DataError("bad annotation file", path, message, _REMEDY) from None


def _box(shape: ElementTree.Element) -> Box:
    """The upright box around it."""
    values = shape.attrib
    if values.get("outside") == "1":
        return (np.nan,) * 4
    if shape.tag == "mask":
        return float(values["left"]), float(values["top"]), float(values["width"]), float(values["height"])
    if shape.tag == "polygon":
        points = np.array([point.split(",") for point in values["points"].split(";")], float)
    else:
        points = np.array([[values[x], values[y]] for x in ("xtl", "xbr") for y in ("ytl", "ybr")], float)
        if angle := np.radians(float(values.get("rotation", 0))):
            turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
            points = (points - points.mean(axis=0)) @ turn + points.mean(axis=0)
    (left, top), (width, height) = points.min(axis=0), np.ptp(points, axis=0).round(6)
    return left, top, width, height
