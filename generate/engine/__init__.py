"""Continuous batching for a Llama that answers several questions about one shared prefix."""

from generate.engine.engine import Engine
from generate.engine.repetition import is_looping
from generate.engine.request import Answer, Question, Request
from generate.engine.sampling import sample

__all__ = ["Answer", "Engine", "Question", "Request", "is_looping", "sample"]
