"""A step as tensors: one flat list of tokens, with the cells that each writes and reads."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from more_itertools import split_when
from torch import Tensor

from generate.describe.engine.attention import PrefixAttention, QuestionAttention
from generate.describe.engine.cache import SHARED, Cache, Window
from generate.describe.engine.scheduler import Step
from generate.describe.engine.sequence import Sequence


@dataclass(frozen=True)
class Batch:
    """Rows are answers' tokens, then questions, then prefixes.

    Attributes:
        embeds: (rows, width).
        positions, cells: (rows,).
        prefixes_from: The first row of the prefixes, whose last layer needs only keys and values.
        outputs: The rows that predict a token: one for each of the step's drafts, and then any padding.
    """

    embeds: Tensor
    positions: Tensor
    cells: Tensor
    questions: list[QuestionAttention]
    prefixes: list[PrefixAttention]
    prefixes_from: int
    outputs: Tensor


@dataclass
class _Rows:
    cells: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)

    def add(self, cell: int, position: int, owner: int, count: int = 1) -> list[int]:
        """Append `count` consecutive tokens, and return their rows."""
        self.cells += range(cell, cell + count)
        self.positions += range(position, position + count)
        self.owners += [owner] * count
        return list(range(len(self.cells) - count, len(self.cells)))


@dataclass(frozen=True)
class Batcher:
    """Lays out steps for one cache.

    Attributes:
        block: Attention reads the cells that are in use, rounded up to a multiple of this.
        fixed_rows: If set, no shape depends on a sequence's neighbours: decoding is padded to this many
            rows, and only sequences that read equally many cells attend together.
    """

    llama: Any
    cache: Cache
    block: int
    fixed_rows: int | None

    def batch(self, step: Step, cached: int) -> Batch:
        """The first `cached` tokens of each prefix are in the cache already."""
        rows, device = _Rows(), self.llama.device
        grids = [(self._add_answers(rows, group), window) for group, window in self.groups(step.decode)]
        tokens = [draft.tokens[-1] for sequence in step.decode for draft in sequence.unfinished]
        if self.fixed_rows and step.decode:
            for _ in range(self.fixed_rows - len(tokens)):
                rows.add(len(self.cache.owners) - 1, 0, SHARED)
                tokens.append(0)
        outputs = list(range(len(tokens)))
        embeds = [self.llama.embed_tokens(torch.tensor(tokens, dtype=torch.long, device=device))]

        for sequence in step.prefill:
            questions = list(self._add_questions(rows, sequence))
            window = self._window([sequence], sequence.length)
            grids.append(([[row for question in questions for row in question]], window))
            outputs += [question[-1] for question in questions]
            embeds += [question.embeds for question in sequence.request.questions]

        prefixes_from, prefixes = len(rows.cells), []
        for sequence in step.prefill:
            start, prefix = sequence.slot * self.cache.cells, sequence.request.prefix
            if own := rows.add(start + cached, cached, SHARED, len(prefix) - cached):
                window = Window(start, 1, self.cache.cells, len(prefix))
                prefixes.append(PrefixAttention(slice(own[0], own[-1] + 1), window))
                embeds.append(prefix[cached:])

        cells, positions, owners = torch.tensor([rows.cells, rows.positions, rows.owners], device=device)
        self.cache.owners[cells] = owners
        heads = self.llama.config.num_attention_heads
        attention = [
            QuestionAttention.build(torch.tensor(grid, device=device), window, cells, self.cache, heads)
            for grid, window in grids
        ]
        predicting = torch.tensor(outputs, device=device)
        return Batch(torch.cat(embeds), positions, cells, attention, prefixes, prefixes_from, predicting)

    def groups(self, sequences: list[Sequence]) -> Iterator[tuple[list[Sequence], Window]]:
        """Runs of adjacent, equally wide sequences. Each is one call of attention, so no empty slot is read."""

        def apart(left: Sequence, right: Sequence) -> bool:
            if self.fixed_rows and self._rounded(left.next_length) != self._rounded(right.next_length):
                return True
            return left.slots.stop != right.slot or left.width != right.width or len(left.drafts) != len(right.drafts)

        for group in split_when(sequences, apart):
            yield group, self._window(group, max(sequence.next_length for sequence in group))

    def _window(self, group: list[Sequence], length: int) -> Window:
        cells = self.cache.cells
        return Window(group[0].slot * cells, len(group), group[0].width * cells, self._rounded(length))

    def _add_answers(self, rows: _Rows, group: list[Sequence]) -> list[list[int]]:
        grid, size = [], len(group[0].drafts)
        for sequence in group:
            cell, own = sequence.slot * self.cache.cells + sequence.length, list[int]()
            for draft in sequence.unfinished:
                position = len(sequence.request.prefix) + len(draft.question.embeds) + len(draft.tokens) - 1
                own += rows.add(cell + len(own), position, draft.index)
            grid.append(own + own[:1] * (size - len(own)))
        return grid

    def _add_questions(self, rows: _Rows, sequence: Sequence) -> Iterator[list[int]]:
        shared = len(sequence.request.prefix)
        cell = sequence.slot * self.cache.cells + shared
        for index, question in enumerate(sequence.request.questions):
            yield rows.add(cell, shared, index, len(question.embeds))
            cell += len(question.embeds)

    def _rounded(self, length: int) -> int:
        return -(-length // self.block) * self.block
