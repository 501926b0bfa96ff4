"""Bring a run up to date with the benchmarks on disk."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import groupby

from more_itertools import map_reduce

from builders.benchmarks.discovery import READERS, Selection, discover, official_size
from builders.benchmarks.reader import Entry
from builders.benchmarks.sequence import Key
from builders.common import cli
from builders.common.errors import Problem, Refusal
from builders.release.flags import CHECKER
from builders.store.recipe import Following, ModelId, Recipe
from builders.store.run import Run
from generate.executor.jobs import Executor, Job, ModelSet, Task
from generate.following import Follower, Trails
from generate.models.sources import Source, resolve
from generate.options import Options
from generate.progress import progress
from generate.recipes import prepare
from generate.saving import Saver
from generate.shards import Shard
from generate.survey import revisits
from generate.survey.findings import Findings
from generate.survey.places import as_the_run_knows
from generate.survey.surveyor import Surveyor

_DOING = {"describe": "Describing", "check": "Checking", "retry": "Retrying"}


@dataclass
class Annotator:
    """`start_executor` and `load_follower` are called only if there is work for a model."""

    run: Run
    start_executor: Callable[[], Executor]
    load_follower: Callable[[Following], Follower]
    checks: bool = True
    problems: list[Problem] = field(default_factory=list)
    keyframes_done: int = 0
    models: dict[str, ModelSet] = field(default_factory=dict)
    checkers: dict[ModelId | None, Source] = field(default_factory=dict)

    @cached_property
    def executor(self) -> Executor:
        return self.start_executor()

    @cached_property
    def trails(self) -> Trails:
        return Trails(self.run, cache(self.load_follower))

    def close(self) -> None:
        if "executor" in vars(self):
            self.executor.close()

    def annotate(
        self, selection: Selection, options: Options, shard: Shard | None = None, retry: bool | None = None
    ) -> None:
        """By default the flagged rows of new text get a second look. `retry` gives it to all flagged rows, or none."""
        entries = self._discover(selection)
        for benchmark in dict.fromkeys(entry.key.benchmark for entry in entries):
            self.models[benchmark] = self._prepare(benchmark, options)
        recipes = {benchmark: models.recipe for benchmark, models in self.models.items() if models.recipe}
        own = shard.keys(entries) if shard else {entry.key for entry in entries}
        with self.run.claim(f"shard-{shard.number}-of-{shard.total}" if shard else "all"):
            entries = self._followed(entries, own, recipes)
            found = Surveyor(self.run, selection, recipes).survey(entries, own)
            self._report(found.problems)
            if found.single_boxes:
                cli.say(
                    f"{found.single_boxes:,} sequences have one box, so initial text only. --follow gives dense text."
                )
            if found.describe:  # a model that will not load must leave no trace in the run
                self.executor.load(self._model_set("describe", found.describe[0].key.benchmark))
            self._begin(found, recipes)
            self._work("describe", found.describe)
            if self.checks:
                self._revisit("check", found.unchecked)
            if self.checks and retry is not False:
                self._revisit("retry", [entry for entry in entries if entry.key in own] if retry else found.unmended)

    def check(self, selection: Selection) -> None:
        """Score the stored text, generated or imported, and describe nothing."""
        entries = self._discover(selection)
        with self.run.claim():
            recipes = {name: self.run.recipe(name) for name in {entry.key.benchmark for entry in entries}}
            self._revisit("check", [self.trails.applied(entry, recipes[entry.key.benchmark]) for entry in entries])

    def _discover(self, selection: Selection) -> list[Entry]:
        stored = self.run.sequences(selection.benchmark) if selection.own_footage else []
        known = frozenset(key.name for key in stored)
        entries, problems = discover(replace(selection, known=known))
        entries = as_the_run_knows(entries, selection, self.run) if known else entries
        for (benchmark, split), count in Counter(entry.key[:2] for entry in entries).items():
            whole = official_size(benchmark, split)
            cli.say(f"{benchmark} {split}: {count:,}{f' of {whole:,}' if whole else ''} sequences")
        self._report(problems)
        return entries

    def _followed(self, entries: list[Entry], own: set[Key], recipes: dict[str, Recipe]) -> list[Entry]:
        wanted = own - {key for key, membership in self.run.history().memberships.items() if membership == "removed"}
        problems: list[Problem] = []
        self.trails.complete([entry for entry in entries if entry.key in wanted], recipes, problems)
        self._report(problems)
        return [self.trails.applied(entry, recipes[entry.key.benchmark]) for entry in entries]

    def _prepare(self, benchmark: str, options: Options) -> ModelSet:
        stored = self.run.recipe(benchmark)
        models = prepare(options, stored, lambda *call: self.executor.choose_precision(*call))
        assert models.recipe and models.describer
        self.run.require(benchmark, models.recipe)
        if stored and models.recipe.follow and not stored.follow and benchmark in READERS:
            summaries = filter(None, map(self.run.summary, self.run.sequences(benchmark)))
            if not all(each.header.withheld for each in summaries):
                raise Refusal(
                    f"{self.run.folder} has {benchmark} text from its true boxes. For --follow, use another --out."
                )
        if stored is None and not models.describer.has_weights:  # so a wrong server is refused before frames are read
            self.executor.load(replace(models, segmenter=None))
        return models

    def _model_set(self, task: Task, benchmark: str) -> ModelSet:
        models = ModelSet() if task == "check" else self.models[benchmark]
        if not self.checks:
            return models
        recipe = self.run.recipe(benchmark)
        pinned = recipe.checker if recipe else None
        if pinned not in self.checkers:
            try:
                self.checkers[pinned] = resolve(CHECKER, pinned)
            except Refusal as refusal:
                raise Refusal(f"{refusal}\nThat model checks the text; --no-checks goes on without it.") from None
        return replace(models, checker=self.checkers[pinned])

    def _begin(self, found: Findings, recipes: dict[str, Recipe]) -> None:
        """In an order that any interruption may cut short."""
        for key, note in found.pending.items():
            self.run.mark_pending(key, note)
        for benchmark, recipe in recipes.items():
            self.run.adopt(benchmark, recipe)
        for membership, keys in map_reduce(found.memberships, found.memberships.__getitem__).items():
            self.run.choose(keys, membership)
        for record in found.rewrite:
            self.run.put(record)
        for key in self.run.pending().keys() & found.settled:
            self.run.clear_pending(key)

    def _revisit(self, task: Task, entries: list[Entry]) -> None:
        problems: list[Problem] = []
        jobs = list((revisits.checks if task == "check" else revisits.retries)(entries, self.run, problems))
        self._report(problems)
        self._work(task, jobs)

    def _work(self, task: Task, jobs: list[Job]) -> None:
        """Benchmarks with equal models share one stream."""
        sets = {name: self._model_set(task, name) for name in dict.fromkeys(job.key.benchmark for job in jobs)}
        for models, grouped in groupby(jobs, key=lambda job: sets[job.key.benchmark]):
            group = list(grouped)
            self.executor.load(models)
            for benchmark in {job.key.benchmark for job in group}:
                if models.checker and (recipe := self.run.recipe(benchmark)):
                    self.run.adopt(benchmark, recipe.changed(checker=models.checker.model))
            total = sum(len(job.work) for job in group)
            with progress(_DOING[task], total) as advance, closing(Saver(self.run, group)) as saver:
                for outcome in self.executor.run(task, group):
                    saver.add(outcome)
                    advance(outcome.frame is not None)
            self.keyframes_done += total
            self._report(saver.problems)

    def _report(self, problems: list[Problem]) -> None:
        known = set(self.problems)
        new = [problem for problem in dict.fromkeys(problems) if problem not in known]
        cli.report(new)
        self.problems += new
