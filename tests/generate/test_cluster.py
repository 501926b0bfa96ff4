"""Ray's side of a run, on a cluster of this machine whose GPUs are only numbers, with stand-in models."""

import os
from dataclasses import replace
from pathlib import Path

import pytest
import ray
from hypothesis import given
from hypothesis import strategies as st
from ray.cluster_utils import Cluster as Machines

from generate.describe import chat
from generate.describe.osprey.config import CONFIG_7B, memory_need
from generate.executor import ray as cluster
from generate.executor.chunks import Chunks
from perf.measure import blank_jobs
from tests import stand_ins, trees
from tests.conftest import REPOSITORY, command
from tests.generate.test_command import rows


@given(st.lists(st.integers(1, 400), min_size=1, max_size=200), st.integers(1, 16), st.booleans())
def test_chunks_hold_each_job_once_and_keep_an_engine_full(sizes, workers, on_gpu):
    chunks = [[len(job.work) for job in each] for each in iter(Chunks(blank_jobs(sizes), workers, on_gpu).take, [])]
    assert [size for chunk in chunks for size in chunk] == sorted(sizes, reverse=True)
    if on_gpu:
        assert all(sum(chunk) >= max(64, min(1024, sum(sizes) / workers)) for chunk in chunks[:-1])


class StandInActor(cluster._Actor):
    def __init__(self, *options):
        self.worker = stand_ins.Executor()

    def run(self, task, jobs):
        """Dies once, in the middle of a sequence."""
        for outcome in super().run(task, jobs):
            yield outcome
            if outcome.frame and not (mark := Path(os.environ["DIED"])).exists():
                mark.touch()
                os._exit(1)


@pytest.fixture
def machines(monkeypatch):
    """A cluster that has scaled down to a head with no resources."""
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY))
    monkeypatch.setenv("DIED", str(Path("died").absolute()))
    monkeypatch.setattr(cluster, "_Actor", StandInActor)
    monkeypatch.setattr(cluster, "PATIENCE", 0)
    monkeypatch.setattr(cluster, "REMINDER", 0)
    small = {"object_store_memory": 80 * 2**20}
    machines = Machines(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False} | small)
    machines.add = lambda **resources: machines.add_node(**resources | small)
    yield machines
    ray.shutdown()
    machines.shutdown()


def test_ray_asks_for_gpus_starts_with_the_first_and_outlives_a_worker(machines, monkeypatch):
    monkeypatch.setattr(
        "generate.describe.DESCRIBERS", [replace(chat.ENTRY, memory_need=lambda _: memory_need(CONFIG_7B))]
    )
    said = []

    def autoscale(message):
        said.append(message)
        assert len(said) < 60, said
        if len(said) == 1:
            machines.add(num_cpus=1, num_gpus=1)

    monkeypatch.setattr(cluster, "say", autoscale)
    stand_ins.write_model_folders()
    roots = trees.all_four()
    command(stand_ins.GENERATE, *roots, "--ray", machines.address, "--workers", "3")
    assert "start 3 of 3 workers, each with 1 GPU and 1 CPU. 0 of 0 GPUs are free" in said[0]
    assert any("start 2 of 3 workers" in each and "Work goes on" in each for each in said)

    stand_ins.install(stand_ins.Executor(), monkeypatch.setattr)
    command(stand_ins.GENERATE, *roots, "--out", "single")
    assert Path("died").exists() and rows() == rows("single")
