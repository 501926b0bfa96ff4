"""Benchmark readers, the run store and the dataset's tables. `builders.load` joins a dataset to frames."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name == "load":  # on demand, because it imports `datasets`
        from builders.release.builder import load

        return load
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
