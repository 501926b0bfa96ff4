"""The pictures that a describer is shown."""

from PIL import Image, ImageChops, ImageDraw, ImageFilter

from builders.media.geometry import Rect, Size
from builders.store.recipe import Recipe, View
from generate.target import Neighbour, Picture, Pixels, Target

OUTLINE_COLOUR, OUTLINE_WIDTH = (255, 0, 0), 2
CLOSE_MARGIN, CLOSE_SIDE, GREY = 0.12, 512, (128, 128, 128)


def pictures(target: Target, recipe: Recipe) -> list[Picture]:
    """Each view of each frame that the target's styles ask for, in order of time."""
    style, shots = target.styles[0], target.neighbours | {0: Neighbour(target.image, target.rect)}
    offsets, found = [offset for offset in recipe.styles[style].frames if offset in shots], []
    for offset in offsets:
        image, rect = shots[offset]
        mask = target.mask.pixels if target.mask and offset == 0 else None
        when = f"Frame {offset - offsets[0]}. " if len(offsets) > 1 else ""
        for view in recipe.views_of(style):
            place = window(view, rect or target.rect, image.size, target.closer)
            found.append(Picture(f"{when}{view.label}".strip(), _draw(view, image, place, rect, mask)))
    return found


def plain(target: Target, view: View) -> Image.Image:
    return _draw(view, target.image, window(view, target.rect, target.image.size, closer=False), None, None)


def close_up(target: Target, background: float = 0, erased: bool = False) -> Image.Image:
    """The target with little else, on a grey square. Its `background` is greyed by that share, or it is `erased`."""
    left, top, right, bottom = rect = target.rect
    across, down = CLOSE_MARGIN * rect.width, CLOSE_MARGIN * rect.height
    place = Rect(left - across, top - down, right + across, bottom + down).inside(target.image.size)
    image = target.image.crop(place.pixels)
    if background or erased:
        grey, mask = Image.new("RGB", image.size, GREY), Image.fromarray(target.pixels[place.slices])
        image = Image.composite(grey if erased else image, Image.blend(image, grey, background), mask)
    square = Image.new("RGB", (CLOSE_SIDE, CLOSE_SIDE), GREY)
    image = _resized(image, CLOSE_SIDE)
    square.paste(image, ((CLOSE_SIDE - image.width) // 2, (CLOSE_SIDE - image.height) // 2))
    return square


def window(view: View, rect: Rect, size: Size, closer: bool) -> Rect:
    """The part of the frame that a view shows."""
    if closer and view.retry_margin is not None:
        place = rect.with_context(size, view.retry_margin, view.retry_min_share * min(size))
    elif view.window == "crop":
        place = rect.with_context(size, view.margin, view.min_share * min(size))
    else:
        place = Rect(0, 0, *size)
    return place if place.area else Rect(0, 0, *size)


def summary(recipe: Recipe, style: str) -> str:
    """What the model saw, as a stored text records it."""
    views = recipe.views_of(style)
    if any(view.outline for view in views):
        return "outline"
    return "frame" if any(view.window == "frame" for view in views) else "crop"


def _draw(view: View, frame: Image.Image, place: Rect, rect: Rect | None, mask: Pixels | None) -> Image.Image:
    left, top, right, bottom = place.pixels
    zoom = view.side / max(right - left, bottom - top)
    image = _resized(frame.crop(place.pixels), view.side)
    size = image.size
    if not view.outline or rect is None:
        return image
    shape = (
        Image.fromarray(mask[place.slices]).convert("L").resize(size, Image.Resampling.BOX)
        if mask is not None
        else None
    )
    if shape and (extent := shape.getbbox()):
        # The line runs outside the target, so that it hides none of it.
        around = _grown(Rect(*extent), size).pixels
        inside = shape.crop(around).point(lambda value: 255 * (value > 0))
        line = ImageChops.subtract(inside.filter(ImageFilter.MaxFilter(2 * OUTLINE_WIDTH + 1)), inside)
        image.paste(OUTLINE_COLOUR, around, line)
    else:
        box = Rect(*((edge - start) * zoom for edge, start in zip(rect, (left, top) * 2, strict=True)))
        x0, y0, x1, y1 = _grown(box, size).pixels
        ImageDraw.Draw(image).rectangle((x0, y0, max(x0, x1 - 1), max(y0, y1 - 1)), None, OUTLINE_COLOUR, OUTLINE_WIDTH)
    return image


def _resized(image: Image.Image, side: int) -> Image.Image:
    zoom = side / max(image.size)
    return image.resize(
        (max(1, round(image.width * zoom)), max(1, round(image.height * zoom))), Image.Resampling.LANCZOS
    )


def _grown(rect: Rect, size: Size) -> Rect:
    by = OUTLINE_WIDTH
    return Rect(rect.left - by, rect.top - by, rect.right + by, rect.bottom + by).inside(size)
