"""A decoded frame as a player shows it on an ordinary screen."""

import threading
from functools import lru_cache

import av
import numpy as np
from av.filter import Graph
from PIL import Image

_HDR = {16, 18}  # FFmpeg's numbers for the PQ and HLG transfer functions
_TO_SRGB = "out_primaries=bt709:out_transfer=iec61966-2-1:intent=relative_colorimetric"
# By the signs of the display matrix's a, b, c and d.
_TURNS = {
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}
_GRAPH_IN_USE = threading.Lock()


def orientation(frame: av.VideoFrame) -> Image.Transpose | None:
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return None
    a, b, c, d = np.sign(np.round(np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]] / 2**16)).tolist()
    return _TURNS.get((a, b, c, d))


def to_image(frame: av.VideoFrame, turn: Image.Transpose | None) -> Image.Image:
    if frame.color_trc in _HDR:
        with _GRAPH_IN_USE:
            graph = _tone_mapper(frame.width, frame.height, frame.format.name, frame.color_trc)
            graph.vpush(frame)
            frame = graph.vpull()
    image = Image.fromarray(frame.to_ndarray(format="rgb24"))
    return image if turn is None else image.transpose(turn)


@lru_cache(2)
def _tone_mapper(width: int, height: int, layout: str, _transfer: int) -> Graph:
    """Its table of colours takes a second to make."""
    graph = Graph()
    source = graph.add("buffer", f"video_size={width}x{height}:pix_fmt={layout}:time_base=1/1000")
    graph.link_nodes(source, graph.add("scale", _TO_SRGB), graph.add("format", "rgb24"), graph.add("buffersink"))
    graph.configure()
    return graph
