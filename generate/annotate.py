"""Bring a run up to date with the benchmarks on disk."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from builders.benchmarks.discovery import Selection, discover, official_size
from builders.benchmarks.reader import Entry
from builders.common import cli
from builders.common.errors import Problem
from builders.store.run import Run
from generate.executor.jobs import Executor, Job, Needs, Task
from generate.presets import Options, Setup, memory_need, prepare
from generate.progress import progress
from generate.survey import Shard, Survey, revisits, survey

_DOING = {"describe": "Describing", "check": "Checking", "retry": "Retrying"}


@dataclass
class Annotator:
    """`start_executor` is called only if there is work for a model."""

    run: Run
    start_executor: Callable[[], Executor]
    checks: bool = True
    problems: list[Problem] = field(default_factory=list)
    keyframes_done: int = 0

    @cached_property
    def executor(self) -> Executor:
        return self.start_executor()

    def annotate(self, selection: Selection, options: Options, shard: Shard | None = None, retry: bool = False) -> None:
        entries = self._discover(selection)
        setups = {name: self._setup(name, options) for name in dict.fromkeys(e.key.benchmark for e in entries)}
        own = shard.keys(entries) if shard else {entry.key for entry in entries}
        with self.run.claim(f"shard-{shard.number}-of-{shard.total}" if shard else "all"):
            found = survey(entries, own, self.run, {name: setup.recipe for name, setup in setups.items()})
            self._report(found.problems)
            if found.describe:  # a model that will not load must leave no trace in the run
                self.executor.load(Needs(setups[found.describe[0].record.header.key.benchmark], self.checks))
            self._begin(found, setups)
            self._work("describe", found.describe, setups)
            if self.checks:
                self._revisit("check", found.unchecked, {})
            if retry:
                self._revisit("retry", [entry for entry in entries if entry.key in own], setups)

    def check(self, selection: Selection) -> None:
        """Score the stored text, generated or imported, and describe nothing."""
        entries = self._discover(selection)
        with self.run.claim():
            self._revisit("check", entries, {})

    def _discover(self, selection: Selection) -> list[Entry]:
        entries, problems = discover(selection)
        for (benchmark, split), count in Counter(entry.key[:2] for entry in entries).items():
            whole = official_size(benchmark, split)
            cli.say(f"{benchmark} {split}: {count:,}{f' of {whole:,}' if whole else ''} sequences")
        self._report(problems)
        return entries

    def _setup(self, benchmark: str, options: Options) -> Setup:
        stored = self.run.recipe(benchmark)
        if stored:
            precision = options.precision or stored.precision
        else:  # hardware that will not do is refused here, before any weights are downloaded
            precision = self.executor.choose_precision(memory_need(options.describer), options.precision)
        setup = prepare(options, stored, precision)
        self.run.require(benchmark, setup.recipe)
        return setup

    def _begin(self, found: Survey, setups: dict[str, Setup]) -> None:
        for key, digest in found.owed.items():
            self.run.mark_pending(key, digest)
        for benchmark, setup in setups.items():
            self.run.adopt(benchmark, setup.recipe)
        for record in found.rewrite:
            self.run.put(record)

    def _revisit(self, task: Task, entries: list[Entry], setups: dict[str, Setup]) -> None:
        problems: list[Problem] = []
        jobs = list(revisits(task, entries, self.run, problems))
        self._report(problems)
        self._work(task, jobs, setups)

    def _work(self, task: Task, jobs: list[Job], setups: dict[str, Setup]) -> None:
        groups: dict[Setup | None, list[Job]] = {}
        for job in jobs:
            groups.setdefault(setups.get(job.record.header.key.benchmark), []).append(job)
        for setup, group in groups.items():
            self.executor.load(Needs(setup, self.checks))
            problems: list[Problem] = []
            total = sum(len(job.keyframes) for job in group)
            with progress(_DOING[task], total) as advance:
                for outcome in self.executor.run(task, group, advance):
                    self.run.put(outcome.record)
                    problems += outcome.problems
            self.keyframes_done += total
            self._report(problems)

    def _report(self, problems: list[Problem]) -> None:
        known = set(self.problems)
        new = [problem for problem in dict.fromkeys(problems) if problem not in known]
        cli.report(new)
        self.problems += new
