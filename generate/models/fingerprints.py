"""Tell whether a model that has no revision has changed."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

_SUFFIXES = (".json", ".txt", ".model", ".jinja", ".safetensors", ".bin")


def fingerprint_files(path: Path) -> str:
    """Hashes 64 samples of each file, because reading 14 GB would delay every start."""
    digest = hashlib.sha256()
    for each in [path] if path.is_file() else sorted(path.iterdir()):
        if each == path or (each.suffix in _SUFFIXES and each.is_file() and not each.name.startswith(".")):
            size = each.stat().st_size
            digest.update(str(size).encode())
            with each.open("rb") as file:
                for offset in range(0, size, max(2**16, size // 64)):
                    file.seek(offset)
                    digest.update(file.read(2**16))
    return digest.hexdigest()[:16]


def describe_function(function: Callable[..., Any]) -> tuple[str, str]:
    """Its name, and a fingerprint of its code and of the strings that it is given or reads. Not of what it calls."""
    values: list[Any] = []
    while isinstance(function, partial):
        values += [*function.args, *function.keywords.values()]
        function = function.func
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    plain = inspect.unwrap(function if inspect.isroutine(function) else type(function).__call__)
    code = getattr(plain, "__code__", None)
    with suppress(TypeError, ValueError):  # built in
        used = inspect.getclosurevars(plain)
        values += [
            *(plain.__defaults__ or ()),
            *(each for _, each in sorted({**used.nonlocals, **used.globals}.items())),
        ]
    content = ascii((code and _instructions(code), [value for value in values if isinstance(value, str)]))
    return name, hashlib.sha256(content.encode()).hexdigest()[:16]


def _instructions(value: Any) -> Any:
    """Without line numbers or file names, which change when a notebook's cell runs again."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_instructions(each) for each in value.co_consts]
    return sorted(map(ascii, value)) if isinstance(value, frozenset) else value
