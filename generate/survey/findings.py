"""The result of a survey."""

from dataclasses import dataclass, field

from builders.benchmarks.reader import Entry
from builders.benchmarks.sequence import Key
from builders.common.errors import Problem
from builders.store.history import Membership
from builders.store.pending import Pending
from builders.store.record import Record
from generate.executor.jobs import Job


@dataclass
class Findings:
    """What is left to do.

    Attributes:
        describe: Jobs with keyframes to describe.
        rewrite: Records to store at once, so that no stale text outlives an interruption.
        pending: The unfinished sequences, whichever shard they fall to.
        settled: Sequences that nothing is owed for.
        unchecked: Sequences with stored text that the checks have not seen.
        unmended: Sequences whose flagged text may be owed a second look.
        single_boxes: How many of the new or changed sequences have only one box.
        memberships: Choices that go with footage to its new name, or end with it.
    """

    describe: list[Job] = field(default_factory=list)
    rewrite: list[Record] = field(default_factory=list)
    pending: dict[Key, Pending] = field(default_factory=dict)
    settled: list[Key] = field(default_factory=list)
    unchecked: list[Entry] = field(default_factory=list)
    unmended: list[Entry] = field(default_factory=list)
    memberships: dict[Key, Membership] = field(default_factory=dict)
    single_boxes: int = 0
    problems: list[Problem] = field(default_factory=list)

    def settle(self, key: Key) -> None:
        self.pending.pop(key, None)
        self.settled.append(key)
