"""The same worker on Ray: one actor a GPU. Work starts on the first actor that the cluster grants."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import ray

from builders.benchmarks.sequence import Key
from builders.common.cli import say
from builders.common.errors import Refusal
from builders.store.recipe import Precision
from generate.describe import entry_for
from generate.executor.chunks import Chunks
from generate.executor.jobs import Job, ModelSet, Outcome, Task
from generate.executor.local import Worker
from generate.models.memory import MemoryNeed

RESTARTS = 3  # of one worker, without any work done between them
PATIENCE, REMINDER = 10, 60  # seconds until we say what we wait for, and until we say it again


class _Actor:
    def __init__(self, device: str | None) -> None:
        self.worker = Worker(device)

    def call(self, method: str, *arguments: Any) -> tuple[Any, str | None]:
        return getattr(self.worker, method)(*arguments), self.worker.notice

    def run(self, task: Task, jobs: list[Job]) -> Iterator[Outcome]:
        yield from self.worker.run(task, jobs)


@dataclass(eq=False)
class _Handle:
    """The driver's view of an actor.

    Attributes:
        started: Ready once the cluster has granted its resources.
        pending: The call under way, or the stream of outcomes for `jobs`.
        outcomes: Those that unfinished jobs have had so far.
    """

    actor: Any
    started: Any
    pending: Any = None
    jobs: dict[Key, Job] = field(default_factory=dict)
    outcomes: dict[Key, list[Outcome]] = field(default_factory=dict)
    deaths: int = 0


class Cluster:
    """An `Executor`. Workers need the frames at the same path; only this process writes to the run."""

    def __init__(self, address: str, workers: int | None, device: str | None) -> None:
        self.local, self.wanted, self.device = address == "local", workers, device
        self.owns_ray = not ray.is_initialized()  # a notebook may have connected already
        options = {"include_dashboard": False} if self.local else {}
        try:
            if self.owns_ray:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except (ConnectionError, ValueError) as error:
            raise Refusal(f"Cannot reach Ray at {address!r}: {error}\n`--ray local` starts a cluster here.") from None
        self.handles: list[_Handle] = []
        self.said: set[str] = set()

    def choose_precision(self, need: Callable[[], MemoryNeed | None], asked: Precision | None) -> Precision:
        needed = need()
        self._request_workers(needed)
        return self._first_answer("choose_precision", lambda: needed, asked)

    def load(self, models: ModelSet) -> None:
        self._request_workers(entry_for(models.describer).memory_need(models.describer) if models.describer else None)
        self._say_once("Loading the models on Ray's workers")
        self._first_answer("load", models)

    def run(self, task: Task, jobs: list[Job]) -> Iterator[Outcome]:
        """Outcomes come as each keyframe ends, so a worker that dies loses only those in progress."""
        chunks = Chunks(jobs, len(self.handles), self.on_gpu)
        while chunks or any(handle.jobs for handle in self.handles):
            for handle in self.handles:
                if handle.pending is None and chunks:
                    handle.jobs = {job.key: job for job in chunks.take()}
                    handle.pending = handle.actor.run.remote(task, list(handle.jobs.values()))
            handle = self._next_ready()
            if not handle.jobs:
                self._answer(handle)
            elif outcome := self._outcome(handle, chunks):
                yield outcome
                handle.outcomes.setdefault(outcome.key, []).append(outcome)
                if outcome.frame is None:
                    del handle.jobs[outcome.key], handle.outcomes[outcome.key]
                    handle.pending = handle.pending if handle.jobs else None

    def close(self) -> None:
        for handle in self.handles:
            ray.kill(handle.actor)
        if self.owns_ray:
            ray.shutdown()

    def _request_workers(self, need: MemoryNeed | None) -> None:
        """Ask for all that are wanted, granted or not: unmet requests are what makes an autoscaler add machines."""
        if self.handles:
            return
        gpus = int(ray.cluster_resources().get("GPU", 0))
        cpus = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
        cpus = [count for count in cpus if count] or [1]
        may_come = not self.local and (self.device is not None or need is not None)
        self.on_gpu = self.device != "cpu" and (gpus > 0 or may_come)
        count = self.wanted or (max(1, gpus) if self.on_gpu else len(cpus))
        if self.local:  # it cannot grow
            count = min(count, gpus if self.on_gpu else sum(cpus))
        self.cpus = 1 if self.on_gpu else max(1, min(sum(cpus) // count, min(cpus)))
        self.handles = [self._start() for _ in range(count)]
        self.remind_at = time.monotonic() + PATIENCE

    def _start(self) -> _Handle:
        device = "cuda" if self.on_gpu and self.device else self.device  # an actor sees only its own GPU
        actor = ray.remote(num_gpus=int(self.on_gpu), num_cpus=self.cpus)(_Actor).remote(device)
        return _Handle(actor, actor.__ray_ready__.remote())

    def _first_answer(self, *call: Any) -> Any:
        """Make a call on every worker, and go on when one has answered. The others join as they do."""
        self.call = call
        for handle in self.handles:
            handle.pending = handle.actor.call.remote(*call)
        while True:
            if answers := self._answer(self._next_ready()):
                return answers[0]

    def _answer(self, handle: _Handle) -> list[Any]:
        """The answer to `self.call`, or none if the worker has died, or has refused while others may not."""
        try:
            answer, notice = ray.get(handle.pending)
        except ray.exceptions.RayTaskError as error:
            if not isinstance(error.cause, Refusal) or len(self.handles) == 1:
                raise error.cause from None
            self._say_once(f"A worker is left out: {error.cause}")
            self.handles.remove(handle)  # and with its last handle, Ray ends the actor
            return []
        except ray.exceptions.RayError as error:
            self._replace(handle, error)
            return []
        handle.pending = None
        if notice:
            self._say_once(notice)
        return [answer]

    def _outcome(self, handle: _Handle, chunks: Chunks) -> Outcome | None:
        try:
            outcome = ray.get(next(handle.pending))
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            chunks.put_back([job.after(handle.outcomes.get(key, [])) for key, job in handle.jobs.items()])
            self._replace(handle, error)
            return None
        handle.deaths = 0
        return outcome

    def _replace(self, dead: _Handle, error: Exception) -> None:
        if dead.deaths == RESTARTS:
            raise OSError(f"A Ray worker died more than {RESTARTS} times ({type(error).__name__})") from None
        handle = self.handles[self.handles.index(dead)] = self._start()
        handle.pending, handle.deaths = handle.actor.call.remote(*self.call), dead.deaths + 1

    def _next_ready(self) -> _Handle:
        busy = [handle for handle in self.handles if handle.pending is not None]
        while True:
            ready, _ = ray.wait([handle.pending for handle in busy], timeout=1)
            if time.monotonic() >= self.remind_at:
                self.remind_at = time.monotonic() + REMINDER
                self._say_what_is_missing()
            if ready:
                return next(handle for handle in busy if handle.pending == ready[0])

    def _say_what_is_missing(self) -> None:
        count = len(self.handles)
        started = len(ray.wait([handle.started for handle in self.handles], num_returns=count, timeout=0)[0])
        kind, each = ("GPU", "1 GPU and 1 CPU") if self.on_gpu else ("CPU", f"{self.cpus} of its CPUs")
        free, total = (
            int(resources.get(kind, 0)) for resources in (ray.available_resources(), ray.cluster_resources())
        )
        missing = f"Waiting for Ray to start {count - started} of {count} workers, each with {each}"
        if not started:
            other = " Or press Ctrl-C, and add --device cpu." if self.on_gpu else ""
            say(f"{missing}. {free} of {total} {kind}s are free; an autoscaler may add more.{other}")
        elif started < count:
            self._say_once(f"{missing}. Work goes on with the others.")

    def _say_once(self, message: str) -> None:
        if message not in self.said:
            self.said.add(message)
            say(message)
