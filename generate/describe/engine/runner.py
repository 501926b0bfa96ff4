"""The tensor work of a step: a forward pass over one cache, and the choice of the next tokens."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from generate.describe.engine.batch import Batcher
from generate.describe.engine.llama import Llama
from generate.describe.engine.request import Question, Request
from generate.describe.engine.scheduler import Step
from generate.describe.engine.sequence import Sequence

Sampler = Callable[[Tensor, Tensor], Tensor]


class Runner:
    """`system` is the (tokens, width) start of every prefix, which may be empty. It is computed here, once."""

    def __init__(
        self,
        llama: Llama,
        head: nn.Module,
        sample: Sampler,
        stop_tokens: frozenset[int],
        batcher: Batcher,
        system: Tensor,
    ) -> None:
        self.llama, self.head, self.sample, self.stop_tokens = llama, head, sample, stop_tokens
        self.batcher, self.cache = batcher, batcher.cache
        self.stops = torch.tensor(sorted(stop_tokens), dtype=torch.long, device=system.device)
        if len(system):
            alone = Sequence(None, Request(system[:-1], (Question(system[-1:], 1),)), slot=0)
            llama(batcher.batch(Step([alone], []), cached=0), self.cache)
        self.system = self.cache.memory[:, :, : len(system)].clone()

    def run(self, step: Step) -> None:
        """Give each unfinished answer of the step one more token."""
        tokens = self.predict(step)
        for sequence in step.decode:
            sequence.length = sequence.next_length
        for draft, token in zip(step.drafts, tokens, strict=True):
            draft.append(token, self.stop_tokens)

    def predict(self, step: Step) -> list[int]:
        for sequence in step.prefill:
            self.cache.begin(sequence.slot, self.system)
        batch = self.batcher.batch(step, cached=self.system.shape[2])
        rules = [(draft.random.random(), draft.may_stop) for draft in step.drafts]
        draws, may_stop = torch.tensor(rules, dtype=torch.float32, device=self.stops.device).unbind(-1)
        logits = self.head(self.llama(batch, self.cache))[: len(rules)]
        logits[:, self.stops] = logits[:, self.stops].masked_fill(may_stop[:, None] == 0, -torch.inf)
        tokens = self.sample(logits, draws).tolist()
        if ranked := {row: draft for row, draft in enumerate(step.drafts) if draft.question.rank is not None}:
            likeliest = logits.float().softmax(-1).topk(1 + max(draft.rank for draft in ranked.values()))
            probabilities, choices = (each.tolist() for each in likeliest)
            for row, draft in ranked.items():
                tokens[row] = choices[row][draft.rank]
                draft.probabilities.append(probabilities[row][draft.rank])
        return tokens
