"""Recipe files: the presets in this folder, and users' own."""

import tomllib
from pathlib import Path
from typing import Any

from builders.common.errors import DataError, Refusal
from builders.common.files import read_text

Tables = dict[str, Any]

MAX_BYTES = 2**20
NAMES = sorted(path.stem for path in Path(__file__).parent.glob("*.toml"))


def preset(name: str) -> Tables:
    if name not in NAMES:
        raise Refusal(f"There is no preset {name!r}. Choose from: {', '.join(NAMES)}.")
    return read_recipe(Path(__file__).with_name(f"{name}.toml"))


def read_recipe(path: Path) -> Tables:
    """A recipe file's content, not yet validated."""
    try:
        text = read_text(path, MAX_BYTES)
        if "\ufffd" in text:
            raise Refusal(f"{path} is not valid UTF-8. Save it as UTF-8.")
        return tomllib.loads(text)
    except DataError as error:
        raise Refusal(f"Cannot read the recipe {path}: {error.problem.message}.") from None
    except tomllib.TOMLDecodeError as error:
        raise Refusal(f"{path} is not valid TOML: {error}. Text goes between straight double quotes.") from None
