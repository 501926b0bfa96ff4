"""Store outcomes as they come, so that an interruption costs seconds even in the longest sequence."""

import time
from collections import defaultdict

from builders.benchmarks.sequence import Key
from builders.common.errors import Problem
from builders.store.run import Run
from generate.executor.jobs import Job, Outcome

SAVE_SECONDS = 5


class Saver:
    def __init__(self, run: Run, jobs: list[Job]) -> None:
        self.run, self.jobs = run, {job.key: job for job in jobs}
        self.problems: list[Problem] = []
        self._unsaved: dict[Key, list[Outcome]] = defaultdict(list)
        self._due = time.monotonic() + SAVE_SECONDS

    def add(self, outcome: Outcome) -> None:
        self._unsaved[outcome.key].append(outcome)
        self.problems += [outcome.problem] if outcome.problem else []
        if outcome.frame is None:
            self._save(outcome.key)
            del self.jobs[outcome.key]
        if time.monotonic() >= self._due:
            self.close()

    def close(self) -> None:
        """Store all that has come. More may follow."""
        for key in list(self._unsaved):
            self._save(key)
        self._due = time.monotonic() + SAVE_SECONDS

    def _save(self, key: Key) -> None:
        job = self.jobs[key].after(self._unsaved[key])
        self.run.put(job.record)
        self.jobs[key] = job
        del self._unsaved[key]
