import copy
from collections import Counter
from dataclasses import replace
from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import LlamaConfig, LlamaForCausalLM, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from generate.describe.engine import Answer, Engine, Question, Request, is_looping, sample
from generate.describe.engine.llama import Llama
from generate.describe.engine.runner import Runner
from generate.describe.engine.scheduler import Scheduler
from generate.models.hardware import halving

STOPS, WIDTH = (2, 3), 32
GREEDY, SAMPLED = sample, partial(sample, temperature=1.0, top_k=8, top_p=0.9)
MIXED = {"batch_invariant": False, "system_tokens": 3}  # as on a GPU
needs_gpu = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


def llama(key_heads):
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=24,
        hidden_size=WIDTH,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=key_heads,
        initializer_range=0.3,
        attention_bias=key_heads == 2,
        mlp_bias=key_heads == 2,
    )
    model = LlamaForCausalLM(config).double().eval()
    for vector in (each for each in model.parameters() if each.dim() == 1):
        vector.data += 0.2 * torch.randn_like(vector)
    return model


MODELS = {heads: llama(heads) for heads in (2, 4)}
SYSTEM = torch.randn(3, WIDTH, dtype=torch.float64)


def prompt(seed, prefix=5, questions=((3, 0, 9), (2, 0, 20))):
    noise = torch.Generator().manual_seed(seed)

    def embeds(length):
        return torch.randn(length, WIDTH, generator=noise, dtype=torch.float64)

    asked = (Question(embeds(length), most, least, 2 * seed + n) for n, (length, least, most) in enumerate(questions))
    return Request(torch.cat([SYSTEM, embeds(prefix)]), tuple(asked))


def answers(prompts, model=MODELS[2], sampler=GREEDY, slots=3, free=2**30, **options):
    engine = Engine(model.model, model.lm_head, sampler, frozenset(STOPS), lambda: free, slots, **options)
    finished = list(engine.run(enumerate(prompts)))
    assert sorted(index for index, _ in finished) == list(range(len(prompts)))
    return [each for _, each in sorted(finished)]


def stock(model, each, question):
    tokens = model.generate(
        inputs_embeds=torch.cat([each.prefix, question.embeds])[None],
        do_sample=False,
        eos_token_id=list(STOPS),
        pad_token_id=0,
        max_new_tokens=question.max_new_tokens,
        min_new_tokens=question.min_new_tokens,
    )[0].tolist()
    return Answer(tuple(token for token in tokens if token not in STOPS), cut_off=tokens[-1] not in STOPS)


question = st.tuples(st.integers(1, 6), st.integers(0, 40), st.integers(1, 40)).map(lambda q: (q[0], min(q[1:]), q[2]))
prompts = st.lists(
    st.builds(prompt, st.integers(0, 999), st.integers(1, 45), st.tuples(question, question)), min_size=1, max_size=6
)


@settings(max_examples=30)
@given(
    prompts, st.integers(1, 8), st.sampled_from([2, 4]), st.sampled_from([1, 8, 160]), st.booleans(), st.integers(0, 3)
)
def test_greedy_answers_equal_plain_generate(batch, slots, key_heads, room, invariant, system):
    model = MODELS[key_heads]
    expected = [[stock(model, each, question) for question in each.questions] for each in batch]
    assert answers(batch, model, slots=slots, room=room, batch_invariant=invariant, system_tokens=system) == expected


@settings(max_examples=15)
@given(prompts, st.integers(2, 8), st.sampled_from([1, 160]), st.sampled_from([{}, MIXED]))
def test_draws_do_not_depend_on_batching(batch, slots, room, options):
    alone = [answers([each], sampler=SAMPLED, slots=1)[0] for each in batch]
    assert answers(batch[::-1], sampler=SAMPLED, slots=slots, room=room, **options)[::-1] == alone


def forced(lengths, prefix=20):
    return [prompt(seed, prefix, [(3, 2, 2), (2, length, length)]) for seed, length in enumerate(lengths)]


@pytest.fixture
def steps(monkeypatch):
    """The batch of every step."""
    seen, real = [], Llama.__call__
    monkeypatch.setattr(Llama, "__call__", lambda llama, batch, cache: seen.append(batch) or real(llama, batch, cache))
    return seen


def test_on_a_cpu_neighbours_do_not_change_a_bit_of_the_logits():
    model = copy.deepcopy(MODELS[2]).bfloat16()
    batch = [
        Request(each.prefix.bfloat16(), tuple(replace(q, embeds=q.embeds.bfloat16()) for q in each.questions))
        for each in [*forced([150, 9, 40], prefix=90), *forced([20, 7], prefix=60)]
    ]

    def logits_of(requests):
        seen = []
        answers(requests, model, lambda logits, draws: seen.extend(logits.tolist()) or sample(logits, draws), slots=6)
        return sorted(seen)

    assert logits_of(batch) == logits_of(batch[::-1]) == sorted(row for each in batch for row in logits_of([each]))


def test_a_long_answer_goes_on_beside_the_short_ones(steps):
    batch = forced([5, 5, 60, *[5] * 40])
    assert answers(batch, slots=8, room=8, **MIXED) == [[stock(MODELS[2], e, q) for q in e.questions] for e in batch]
    assert sum(len(step.prefixes) for step in steps) == 1 + len(batch)  # the system prompt, and each request once
    assert len(steps) < 75  # little more than the long answer's own steps


def test_known_and_empty_cells_are_not_paid_for(steps):
    answers(forced([6, 3]), slots=50, room=100, **MIXED)
    windows = [attention.window for step in steps[1:] for attention in step.questions]
    assert max(window.size for window in windows) == 2 and max(window.length for window in windows) == 40
    assert [len(step.cells) for step in steps] == [3, 2 * 25, 4, 2, 1, 1, 1]


@given(st.lists(st.integers(1, 70), min_size=1, max_size=40), st.integers(4, 12))
def test_the_scheduler_finishes_everything_and_never_overlaps(lengths, slots):
    scheduler, waiting, done = Scheduler(slots, cells=32), forced(lengths), 0
    held = {}  # what each slot's first cell holds
    while waiting or scheduler.running:
        for sequence in scheduler.decodable():
            sequence.length = sequence.next_length
            assert sequence.length <= 32 * sequence.width and held[sequence.slot] is sequence
            for draft in sequence.unfinished:
                draft.append(5, frozenset())
        for _ in range(min(scheduler.vacancies(), len(waiting))):
            sequence = scheduler.admit(None, waiting.pop())
            held[sequence.slot] = sequence
        done += len(scheduler.release())
        while True:
            for move in scheduler.grow():
                held[move.destination] = held[move.source]
            if not (preempted := scheduler.preempt()):
                break
            waiting.append(preempted.request)
        taken = [slot for sequence in scheduler.running for slot in sequence.slots]
        assert len(set(taken)) == len(taken) and set(taken) <= set(range(slots))
    assert done == len(lengths)


def test_when_all_answers_are_long_few_start_again(steps):
    answers(forced([30] * 60), slots=8, room=8, **MIXED)
    assert sum(len(step.prefixes) for step in steps) < 1.2 * 60


@pytest.mark.parametrize(
    ("tokens", "looping"),
    [
        ([*range(50), *[7] * 31], False),
        ([*range(50), *[7] * 32], True),
        ([*range(20), *range(20), *range(19)], False),
        ([*range(20)] * 3, True),
        ([token for n in range(30) for token in (1, 2, 3, 100 + n)], False),
    ],
)
def test_what_counts_as_a_loop(tokens, looping):
    assert is_looping(tokens) == looping


def test_an_answer_that_loops_is_stopped_early():
    request = prompt(0, questions=[(2, 0, 500), (2, 40, 500)])
    request = replace(request, questions=tuple(replace(each, stop_loops=True) for each in request.questions))
    (found,) = answers([request], sampler=lambda logits, _: torch.full(logits.shape[:1], 9))
    assert found == [Answer((9,) * 32, cut_off=True), Answer((9,) * 40, cut_off=True)]


def test_the_seed_matters():
    first = prompt(0, questions=[(2, 20, 20)])
    second = replace(first, questions=(replace(first.questions[0], seed=7),))
    assert len({each[0] for each in answers([first, second], sampler=SAMPLED)}) == 2


@given(st.integers(0, 99), st.sampled_from([0.2, 1.0]), st.integers(1, 30), st.sampled_from([0.6, 0.9, 1.0]))
def test_the_sampler_has_the_distribution_of_transformers(seed, temperature, top_k, top_p):
    logits = warped = torch.randn(1, 20, generator=torch.Generator().manual_seed(seed))
    for warper in (TemperatureLogitsWarper(temperature), TopKLogitsWarper(top_k), TopPLogitsWarper(top_p)):
        warped = warper(None, warped)
    picks = sample(logits.expand(2000, -1), torch.arange(2000) / 2000, temperature, top_k, top_p)
    assert torch.allclose(picks.bincount(minlength=20) / 2000, warped.softmax(-1)[0], atol=1e-3)


@pytest.mark.parametrize("options", [{}, MIXED])
def test_running_out_of_memory_shrinks_the_batch_and_goes_on(monkeypatch, options):
    batch, sizes, real = [prompt(seed) for seed in range(12)], Counter(), Runner.run
    expected = answers(batch)

    def limited(runner, step):
        sizes[slots := runner.cache.slots] += 1
        if slots > 3 and sizes[slots] > 2:
            raise torch.OutOfMemoryError
        return real(runner, step)

    monkeypatch.setattr(Runner, "run", limited)
    assert (answers(batch, slots=8, **options), list(sizes)) == (expected, [8, 6, 4, 3])
    assert answers(batch, slots=8, free=0, **options) == expected and sizes[1]


def test_running_out_of_memory_in_the_source_is_not_mistaken_for_its_end():
    def source():
        yield from enumerate(forced([3, 3]))
        raise torch.OutOfMemoryError

    model = MODELS[2]
    with pytest.raises(torch.OutOfMemoryError):
        list(Engine(model.model, model.lm_head, GREEDY, frozenset(STOPS), lambda: 2**30, 4).run(source()))


def test_a_vision_batch_is_halved_until_it_fits():
    def work(items):
        if len(items) > 2:
            raise torch.OutOfMemoryError
        return [(item, len(items)) for item in items]

    assert halving(work, list("abcde")) == [("a", 2), ("b", 2), ("c", 1), ("d", 2), ("e", 2)]


@pytest.mark.parametrize("compiled", [pytest.param(False, marks=needs_gpu), pytest.param(True, marks=needs_gpu)])
def test_on_a_gpu(compiled):
    batch = [prompt(seed) for seed in range(9)]
    moved = [
        Request(each.prefix.float().cuda(), tuple(replace(q, embeds=q.embeds.float().cuda()) for q in each.questions))
        for each in batch
    ]
    assert answers(moved, copy.deepcopy(MODELS[4]).float().cuda(), compiled=compiled, **MIXED) == answers(
        batch, MODELS[4]
    )
