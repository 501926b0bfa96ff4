"""Scores of one benchmark: overall with intervals, by attribute and by sequence."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from builders.benchmarks.discovery import official_size
from evaluation.attributes import Attribute, attributes
from evaluation.protocols import METRICS, TITLES, Metric
from evaluation.scoring import Score
from evaluation.tables import Table

RESAMPLES = 10_000
EXTREMES = 5  # sequences that are listed as helped most, and as hurt most
ORACLE = "oracle-assisted"
ORACLE_NOTE = f"Dense text comes from true boxes of later frames, so its rows are {ORACLE}."

Json = dict[str, Any]


@dataclass(frozen=True)
class Report:
    """`sequences` are the names, in the order in which each score has them."""

    benchmark: str
    split: str
    sequences: list[str]
    scores: list[Score]

    @property
    def baseline(self) -> Score:
        """The official text's row, or else the first that is not oracle-assisted."""
        return min(self.scores, key=lambda each: (each.results.oracle_assisted, each.results.condition != "official"))

    @property
    def columns(self) -> tuple[Metric, ...]:
        return self.baseline.protocol.columns

    @property
    def subject(self) -> str:
        count, whole = len(self.sequences), official_size(self.benchmark, self.split)
        part = f" of {whole}" if whole and whole != count else ""
        return f"{self.benchmark} {self.split}, {count}{part} sequences; protocol: {self.baseline.protocol.name}"

    @cached_property
    def attributes(self) -> list[Attribute]:
        return attributes(self.benchmark, self.sequences)

    @cached_property
    def differences(self) -> dict[Score, dict[Metric, Json]]:
        known = [metric for metric in self.columns if self.baseline.mean(metric) is not None]
        others = (score for score in self.scores if score is not self.baseline)
        return {score: {metric: _difference(score, self.baseline, metric) for metric in known} for score in others}

    def json(self) -> list[Json]:
        return [self._row(score) for score in self.scores]

    def overall(self) -> Table:
        rows = [[label(score), *(self._cell(score, metric) for metric in self.columns)] for score in self.scores]
        note = (
            f"In parentheses: the difference from {self.baseline.results.name}, and its 95% paired bootstrap interval."
        )
        return Table(["Results", *map(TITLES.__getitem__, self.columns)], rows, self._caption(note))

    def by_attribute(self) -> Table:
        metric, rows = self.columns[0], []
        for code, name, members in self.attributes:
            base = self.baseline.mean(metric, members)
            cells = (
                _with_gap(score.mean(metric, members), None if score is self.baseline else base)
                for score in self.scores
            )
            rows.append([f"{name} ({code})", str(len(members)), *cells])
        note = f"In parentheses: the difference from {self.baseline.results.name}."
        return Table(
            ["Attribute", "Sequences", *map(label, self.scores)], rows, f"{TITLES[metric]} on {self._caption(note)}"
        )

    def by_sequence(self) -> Table:
        metric = self.columns[0]
        columns = (np.nan_to_num(score.each(metric)) for score in self.scores)
        rows = [
            [name, *(f"{each:.1f}" for each in figures)]
            for name, *figures in zip(self.sequences, *columns, strict=True)
        ]
        return Table(["Sequence", *map(label, self.scores)], rows, f"{TITLES[metric]} on {self._caption('')}")

    def extremes(self) -> Table:
        metric, rows = self.columns[0], []
        for score in self.differences:
            gaps = np.nan_to_num(score.each(metric)) - np.nan_to_num(self.baseline.each(metric))
            ends = (
                [at for at in np.argsort(-sign * gaps, kind="stable")[:EXTREMES] if sign * gaps[at] >= 0.05]
                for sign in (1, -1)
            )
            cells = (", ".join(f"{self.sequences[at]} {gaps[at]:+.1f}" for at in end) or "none" for end in ends)
            rows.append([label(score), *cells])
        caption = (
            f"The largest differences in {TITLES[metric]} from {self.baseline.results.name}, on {self._caption('')}"
        )
        return Table(["Results", "Helped most", "Hurt most"], rows, caption)

    def _caption(self, on_differences: str) -> str:
        oracle = any(score.results.oracle_assisted for score in self.scores)
        notes = [f"{self.subject}.", on_differences * (len(self.scores) > 1), ORACLE_NOTE * oracle]
        return " ".join(filter(None, notes))

    def _cell(self, score: Score, metric: Metric) -> str:
        if (mean := score.mean(metric)) is None:
            return "n/a"
        gap = self.differences.get(score, {}).get(metric)
        interval = f"; {gap['low']:+.1f} to {gap['high']:+.1f}" if gap and gap["low"] is not None else ""
        return f"{mean:.1f}" + (f" ({gap['mean']:+.1f}{interval})" if gap else "")

    def _row(self, score: Score) -> Json:
        def figures(members: list[int] | None = None) -> Json:
            return {metric: score.mean(metric, members) for metric in (*METRICS, *self.columns)}

        row: Json = {
            "name": score.results.name,
            "benchmark": self.benchmark,
            "protocol": score.protocol.name,
            "sequences": len(score.sequences),
            **figures(),
            "oracle_assisted": score.results.oracle_assisted,
        }
        if score.protocol.p_norm == "distance":
            row["p_norm_curve_mean"] = float(score.curve("p_norm").mean())
        if score is not self.baseline:
            row |= {"baseline": self.baseline.results.name, "difference": self.differences[score]}
        # A sequence that the protocol leaves out of a mean has scored zero.
        each = {metric: np.nan_to_num(score.each(metric)).tolist() for metric in score.sequences[0]}
        row["per_sequence"] = {
            name: dict.fromkeys(METRICS) | {metric: own[at] for metric, own in each.items()}
            for at, name in enumerate(self.sequences)
        }
        row["attributes"] = {
            code: {"sequences": len(members), **figures(members)} for code, _, members in self.attributes
        }
        return row


def side_by_side(reports: list[Report]) -> Table:
    """Several benchmarks, as in the paper's Table 2. Results are matched by their name, less the benchmark's folder."""
    cells: dict[str, dict[int, list[str]]] = {}
    for at, report in enumerate(reports):
        for score in report.scores:
            name = score.results.name_without(report.benchmark) + f" ({ORACLE})" * score.results.oracle_assisted
            cells.setdefault(name, {})[at] = [_with_gap(score.mean(metric), None) for metric in report.columns]
    rows = [
        [name, *(cell for at, report in enumerate(reports) for cell in own.get(at, ["n/a"] * len(report.columns)))]
        for name, own in cells.items()
    ]
    header = ["Results", *(TITLES[metric] for report in reports for metric in report.columns)]
    caption = " ".join(f"{report.subject}." for report in reports) + f" {ORACLE_NOTE}" * any(
        ORACLE in name for name in cells
    )
    return Table(header, rows, caption, tuple((report.benchmark, len(report.columns)) for report in reports))


def label(score: Score) -> str:
    return score.results.name + f" ({ORACLE})" * score.results.oracle_assisted


def _with_gap(figure: float | None, base: float | None) -> str:
    return "n/a" if figure is None else f"{figure:.1f}" + ("" if base is None else f" ({figure - base:+.1f})")


def _difference(score: Score, baseline: Score, metric: Metric) -> Json:
    from scipy.stats import bootstrap

    def gap(chosen: Any, axis: int = -1) -> Any:
        return score.means(metric, chosen) - baseline.means(metric, chosen)

    places, low, high = np.arange(len(score.sequences)), None, None
    if len(places) > 1:
        result = bootstrap((places,), gap, method="percentile", n_resamples=RESAMPLES, batch=1000, rng=0)
        low, high = map(float, result.confidence_interval)
    return {"mean": float(gap(places)), "low": low, "high": high}
