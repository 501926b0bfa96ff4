"""The two ways in which input can be wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal


class Refusal(Exception):
    """The command cannot start. The message names the cause and the remedy."""


@dataclass(frozen=True)
class Problem:
    """A fault in the data. An error costs the item that it touches; a warning costs nothing."""

    severity: Literal["error", "warning"]
    kind: str
    path: str
    message: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.path}: {self.message}. {self.remedy}".rstrip()


class DataError(Exception):
    """One sequence or frame is unusable, and the rest can go on."""

    def __init__(self, kind: str, path: object, message: str, remedy: str) -> None:
        super().__init__(kind, str(path), message, remedy)
        self.problem = Problem("error", kind, str(path), message, remedy)

    def __str__(self) -> str:
        return str(self.problem)


def warning(kind: str, path: object, message: str, remedy: str = "") -> Problem:
    return Problem("warning", kind, str(path), message, remedy)


def any_error(problems: list[Problem]) -> bool:
    return any(problem.severity == "error" for problem in problems)


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    """Let a fault in the data cost only the block that met it."""
    try:
        yield
    except DataError as error:
        problems.append(error.problem)
    except OSError as error:
        remedy = "Mend the file or its permissions."
        problems.append(Problem("error", "unreadable file", str(error.filename), str(error.strerror), remedy))
