"""Whatever people do, in whatever order, the dataset is what a fresh run would give, with the same verdicts."""

import os
import shutil
import signal
import tempfile
from itertools import count, islice
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from builders.store.run import Run
from tests import stand_ins
from tests.conftest import command
from tests.generate.test_command import rows
from tests.store.kit import RUN, clip, corrections, generate, verdict

PLACES = st.sampled_from([f"{split}/{name}" for split in ("train", "test") for name in "abc"])
FRAMES = st.integers(0, 4)


class Lab(RuleBasedStateMachine):
    """No two pictures are alike, so a text such as `image 7` names the frame that a verdict is about."""

    executor = None

    def __init__(self):
        super().__init__()
        os.chdir(tempfile.mkdtemp(dir=self.top))
        stand_ins.write_model_folders()
        self.clips, self.verdicts, self.numbers, self.minutes, self.trash = {}, [], count(0, 5), count(), []
        self.add("test/a")
        self.add("train/b")

    def write(self, place):
        first, length, boxes = self.clips[place]
        shutil.rmtree(f"footage/{place}", ignore_errors=True)
        clip(f"footage/{place}", first, length, boxes)

    def some(self, data):
        return data.draw(st.sampled_from(sorted(self.clips)))

    @rule(place=PLACES)
    def add(self, place):
        """Or replace."""
        self.clips[place] = (next(self.numbers), 5, {})
        self.write(place)

    @rule(data=st.data(), frame=FRAMES, box=st.sampled_from(["10,5,30,20", "50,5,30,20", "nan,nan,nan,nan"]))
    def move_a_box(self, data, frame, box):
        first, length, boxes = self.clips[place := self.some(data)]
        self.clips[place] = (first, length, boxes | {min(frame, length - 2): box})
        self.write(place)

    @rule(data=st.data(), destination=PLACES)
    def move_or_swap(self, data, destination):
        place = self.some(data)
        moved, other = self.clips.pop(place), self.clips.get(destination)
        shutil.move(f"footage/{place}", "in-hand")
        if other:
            self.clips[place] = other
            shutil.move(f"footage/{destination}", f"footage/{place}")
        self.clips[destination] = moved
        Path(f"footage/{destination}").parent.mkdir(exist_ok=True)
        shutil.move("in-hand", f"footage/{destination}")
        before = len(self.executor.described)
        generate()
        assert len(self.executor.described) == before

    @precondition(lambda self: len(self.clips) > 1)
    @rule(data=st.data())
    def delete(self, data):
        self.trash.append(self.clips.pop(place := self.some(data)))
        shutil.rmtree(f"footage/{place}")

    @precondition(lambda self: self.trash)
    @rule(place=PLACES)
    def restore(self, place):
        self.clips[place] = self.trash.pop()
        self.write(place)

    @rule(data=st.data(), decision=st.sampled_from(["edit", "reject", "accept", "withdrawn"]), in_a_copy=st.booleans())
    def judge(self, data, decision, in_a_copy):
        split, name = self.some(data).split("/")
        frame = data.draw(
            st.sampled_from(sorted(RUN.get(next(k for k in RUN.sequences() if k[1:] == (split, name))).by_frame))
        )
        minute = next(self.minutes)
        self.verdicts.append(verdict(f"{split}/{name}", frame, decision, f"edit {minute}", minute=minute))
        file = corrections("new.json", self.verdicts[-1])
        if in_a_copy:
            shutil.copytree("dtllm-vlt-run", f"copy-{minute}")
            command(f"hub build --run copy-{minute} --out out-{minute} --corrections", file)
            shutil.copytree(f"copy-{minute}", "dtllm-vlt-run", dirs_exist_ok=True)
        else:
            command("hub build --corrections", file)

    @rule(place=PLACES, order=st.permutations([0, 1]), apart=st.booleans())
    def add_in_shards(self, place, order, apart):
        self.add(place)
        folders = [f"shard-{next(self.minutes)}" if apart else "dtllm-vlt-run" for _ in order]
        for number, folder in zip(order, folders, strict=True):
            generate(
                "footage", "--shard", f"{number}/2", "--run", folder, "--out", f"{folder}-out" if apart else "dtllm-vlt"
            )
        if apart:
            command("builders merge", *folders)

    @rule(place=PLACES, after=st.integers(0, 2))
    def add_and_interrupt(self, place, after):
        self.add(place)
        describe = self.executor.describe

        def interrupted(targets):
            yield from islice(describe(targets), after)
            signal.raise_signal(signal.SIGINT)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(self.executor, "describe", interrupted)
            generate(status=130)
        before = len(self.executor.described)
        generate()
        assert len(self.executor.described) - before == 3 - after

    @invariant()
    def equals_a_fresh_run(self):
        generate()
        assert not RUN.unfinished()
        fresh = f"fresh-{next(self.minutes)}"
        generate("footage", "--out", fresh)
        if self.verdicts:
            command(f"hub build --run {fresh}-run --out {fresh} --corrections", corrections("all.json", *self.verdicts))
        assert rows() == rows(fresh)
        assert Path("dtllm-vlt/README.md").read_text() == Path(fresh, "README.md").read_text()

        newest = {each["original"]: each for each in self.verdicts}
        expected = []
        for record in Run(Path(f"{fresh}-run")).records():
            for text in (each for each in record.described if each.kind == "concise"):
                given = newest.get(text.raw, {"verdict": None})
                expected += {"edit": [given.get("text")], "reject": []}.get(given["verdict"], [text.raw])
        assert [
            row["text"] for (config, _), table in rows().items() if config == "pets_dense_concise" for row in table
        ] == expected


def test_any_order_of_events(models, here, monkeypatch):
    monkeypatch.setattr(Lab, "executor", models)
    monkeypatch.setattr(Lab, "top", here, raising=False)
    examples = int(os.environ.get("EXAMPLES", 6))
    limits = settings(
        max_examples=examples,
        stateful_step_count=14,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        phases=["generate"],
    )
    run_state_machine_as_test(Lab, settings=limits)
