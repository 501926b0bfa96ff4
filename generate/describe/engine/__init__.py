"""Continuous batching for a Llama that answers several questions about one shared prefix."""

from generate.describe.engine.engine import Engine
from generate.describe.engine.repetition import is_looping
from generate.describe.engine.request import Answer, Question, Request
from generate.describe.engine.sampling import sample

__all__ = ["Answer", "Engine", "Question", "Request", "is_looping", "sample"]
