"""Success and precision plots, and a radar of the attributes."""

import io
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from evaluation.metrics import FRACTIONS, PIXELS
from evaluation.protocols import TITLES, Metric
from evaluation.report import Report, label
from evaluation.scoring import Score

PLAIN_TEXT: Any = {"text.parse_math": False, "text.usetex": False}


@rc_context(PLAIN_TEXT)
def plots(report: Report) -> dict[str, bytes]:
    """PNG files by name."""
    curves: dict[Metric, tuple[str, str, np.ndarray]] = {
        "auc": ("success", "Overlap threshold", np.linspace(0, 1, report.baseline.protocol.overlap_steps + 1)),
        "p": ("precision", "Centre error threshold (pixels)", PIXELS),
    }
    if report.baseline.protocol.p_norm == "distance":
        curves["p_norm"] = ("normalised precision", "Normalised centre error threshold", FRACTIONS)
    files = {f"{axes[0].replace(' ', '_')}.png": _curves(report, metric, *axes) for metric, axes in curves.items()}
    return files | ({"attributes.png": _radar(report)} if len(report.attributes) > 2 else {})


def png(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="png", dpi=150)
    return file.getvalue()


def _curves(report: Report, metric: Metric, name: str, across: str, thresholds: np.ndarray) -> bytes:
    figure = Figure(figsize=(6.4, 4.8), layout="constrained")
    axes, ranked = figure.subplots(), sorted(report.scores, key=lambda score: -(score.mean(metric) or 0))
    lines = [axes.plot(thresholds, score.curve(metric), **_line(report, score))[0] for score in ranked]
    axes.set(xlabel=across, ylabel=f"{name.capitalize()} (%)", xlim=(0, thresholds[-1]), ylim=(0, 100))
    axes.set_title(report.subject, fontsize=10)
    axes.legend(
        lines, [f"{score.mean(metric):.1f}  {label(score)}" for score in ranked], title=TITLES[metric], fontsize=8
    )
    axes.grid(alpha=0.3)
    return png(figure)


def _radar(report: Report) -> bytes:
    """One scale for all attributes, so that a small difference looks small."""
    metric, ring = report.columns[0], [*report.attributes, report.attributes[0]]
    angles = np.linspace(0, 2 * np.pi, len(ring))
    figures = np.array([[score.mean(metric, each.members) or 0 for each in ring] for score in report.scores])
    figure = Figure(figsize=(6.4, 7), layout="constrained")
    axes = figure.add_subplot(projection="polar", theta_offset=np.pi / 2, theta_direction=-1)
    lines = [
        axes.plot(angles, own, **_line(report, score))[0] for score, own in zip(report.scores, figures, strict=True)
    ]
    axes.set_xticks(angles[:-1], [f"{each.code} ({len(each.members)})" for each in report.attributes], fontsize=9)
    axes.set_ylim(max(0, figures.min() - 10), figures.max() + 3)
    axes.tick_params(axis="x", pad=10)
    axes.set_title(f"{TITLES[metric]} by attribute: {report.subject}", fontsize=10, pad=14)
    figure.legend(lines, list(map(label, report.scores)), loc="outside lower center", ncols=2, fontsize=8)
    return png(figure)


def _line(report: Report, score: Score) -> dict[str, Any]:
    return {"linestyle": "--" if score.results.oracle_assisted else "-", "color": f"C{report.scores.index(score)}"}
