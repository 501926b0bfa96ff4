"""What goes into the engine and what comes out."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Question:
    """The end of a prompt, and the rules for its answer.

    Attributes:
        embeds: (tokens, width).
        seed: Alone decides the answer's random draws.
        stop_loops: End an answer that has begun to repeat itself, once it has `min_new_tokens`.
        rank: If set, the answer begins with the token of this rank, from 0 for the likeliest, goes on with the
            likeliest, and notes each one's probability.
    """

    embeds: Tensor
    max_new_tokens: int
    min_new_tokens: int = 0
    seed: int = 0
    stop_loops: bool = False
    rank: int | None = None


@dataclass(frozen=True)
class Request:
    """Each question sees the (tokens, width) `prefix` and itself, but no other question."""

    prefix: Tensor
    questions: tuple[Question, ...]

    def __len__(self) -> int:
        return len(self.prefix) + sum(len(question.embeds) for question in self.questions)

    @property
    def max_new_tokens(self) -> int:
        return sum(question.max_new_tokens for question in self.questions)


@dataclass(frozen=True)
class Answer:
    """`tokens` leaves out the stop token. `cut_off` says that there was none: a limit or a loop ended it."""

    tokens: tuple[int, ...]
    cut_off: bool
    probabilities: tuple[float, ...] = ()
