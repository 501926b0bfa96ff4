"""A table of text, as Markdown and as LaTeX."""

import re
from typing import NamedTuple

from builders.common.markup import markdown

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "]": "{]}"}


class Table(NamedTuple):
    """`groups` has a title over each run of so many columns, after the first."""

    header: list[str]
    rows: list[list[str]]
    caption: str
    groups: tuple[tuple[str, int], ...] = ()

    @property
    def flat_header(self) -> list[str]:
        titles = ["", *(title for title, count in self.groups for _ in range(count))]
        return (
            [f"{title} {name}".strip() for title, name in zip(titles, self.header, strict=True)]
            if self.groups
            else self.header
        )

    def markdown(self) -> str:
        header, *rows = ([_markdown(cell) for cell in row] for row in (self.flat_header, *self.rows))
        lines = (f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
        return "".join(lines) + f"\n{markdown(self.caption)}\n"

    def latex(self) -> str:
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (self.header, *self.rows))
        spans = "".join(rf" & \multicolumn{{{count}}}{{c}}{{{_latex(title)}}}" for title, count in self.groups)
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex(self.caption)}}}",
            rf"\begin{{tabular}}{{{'l' * len(self.header)}}}",
            r"\hline",
            *([rf"{spans} \\"] if spans else []),
            header,
            r"\hline",
            *rows,
            r"\hline",
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def _markdown(cell: str) -> str:
    return cell if re.fullmatch(r"[\d.+;() to-]+", cell) else markdown(cell)


def _latex(text: str) -> str:
    return re.sub(r"[\\~^\[\]&%$#_{}]", lambda match: _LATEX.get(match[0], "\\" + match[0]), " ".join(text.split()))
