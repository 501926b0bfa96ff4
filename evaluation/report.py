"""The paper's table of scores, with intervals, as JSON, Markdown and LaTeX."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from builders.common.markup import markdown
from evaluation.protocols import METRICS, Metric
from evaluation.scoring import Score

RESAMPLES = 10_000
COLUMNS: dict[Metric, str] = {"auc": "AUC", "p_norm": "P_norm", "p": "P"}  # in the paper's order
ORACLE = "oracle-assisted"

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "]": "{]}"}


@dataclass(frozen=True)
class Report:
    """`subject` says what was scored, such as `lasot test, 280 sequences`."""

    subject: str
    protocol: str
    rows: list[dict[str, Any]]

    @classmethod
    def of(cls, subject: str, scores: list[Score]) -> "Report":
        """Differences are from the official text's row, or else from the first."""
        baseline = next((score for score in scores if score.results.condition == "official"), scores[0])
        return cls(subject, baseline.protocol.name, [_row(score, baseline) for score in scores])

    @property
    def caption(self) -> str:
        notes = [f"{self.subject}; protocol: {self.protocol}."]
        if baseline := next((row["baseline"] for row in self.rows if "baseline" in row), None):
            notes.append(f"In parentheses: the difference from {baseline}, and its 95% paired bootstrap interval.")
        if any(row["oracle_assisted"] for row in self.rows):
            notes.append(f"Dense text comes from true boxes of later frames, so its rows are {ORACLE}.")
        return " ".join(notes)

    @property
    def header(self) -> list[str]:
        return ["Results", *COLUMNS.values()]

    def cells(self) -> list[list[str]]:
        return [
            [row["name"] + (f" ({ORACLE})" if row["oracle_assisted"] else ""), *(_cell(row, m) for m in COLUMNS)]
            for row in self.rows
        ]

    def json(self) -> str:
        return json.dumps(self.rows, indent=1) + "\n"

    def markdown(self) -> str:
        rows = [self.header, ["---"] * len(self.header), *([markdown(name), *rest] for name, *rest in self.cells())]
        return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{markdown(self.caption)}\n"

    def latex(self) -> str:
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (self.header, *self.cells()))
        table = [r"\begin{tabular}{llll}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
        return "\n".join(
            [r"\begin{table}", r"\centering", rf"\caption{{{_latex(self.caption)}}}", *table, r"\end{table}", ""]
        )


def _row(score: Score, baseline: Score) -> dict[str, Any]:
    row: dict[str, Any] = {
        "name": score.results.name,
        "protocol": score.protocol.name,
        "sequences": len(score.sequences),
        **{metric: score.mean(metric) for metric in METRICS},
        "oracle_assisted": score.results.oracle_assisted,
    }
    if score.protocol.p_norm == "distance":
        row["p_norm_curve_mean"] = float(score.curve("p_norm").mean())
    if score is not baseline:
        row["baseline"] = baseline.results.name
        row["difference"] = {m: _difference(score, baseline, m) for m in METRICS if row[m] is not None}
    return row


def _difference(score: Score, baseline: Score, metric: Metric) -> dict[str, float | None]:
    from scipy.stats import bootstrap

    def gap(ours: Any, theirs: Any, axis: int = 0) -> Any:
        means = [np.nansum(each, axis) / (~np.isnan(each)).sum(axis).clip(min=1) for each in (ours, theirs)]
        return means[0] - means[1]

    samples, low, high = (score.each(metric), baseline.each(metric)), None, None
    if len(score.sequences) > 1:
        result = bootstrap(samples, gap, paired=True, method="percentile", n_resamples=RESAMPLES, batch=1000, rng=0)
        low, high = map(float, result.confidence_interval)
    return {"mean": float(gap(*samples)), "low": low, "high": high}


def _cell(row: dict[str, Any], metric: Metric) -> str:
    if row[metric] is None:
        return "n/a"
    gap = row.get("difference", {}).get(metric)
    interval = f"; {gap['low']:+.1f} to {gap['high']:+.1f}" if gap and gap["low"] is not None else ""
    return f"{row[metric]:.1f}" + (f" ({gap['mean']:+.1f}{interval})" if gap else "")


def _latex(text: str) -> str:
    return re.sub(r"[\\~^\[\]&%$#_{}]", lambda match: _LATEX.get(match[0], "\\" + match[0]), " ".join(text.split()))
