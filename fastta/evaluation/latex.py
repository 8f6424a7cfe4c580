"""Tables as LaTeX in booktabs style, for a paper to read with \\input."""

import re
from collections.abc import Iterable, Sequence

from pylatexenc.latexencode import RULE_REGEX, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from fastta.evaluation.tables import Table, key_of

_HEADER = r"% Written by fastta. It needs \usepackage{booktabs,graphicx}."
_FLOATS_AT_ONCE = 12  # LaTeX stops when too many tables wait for a page
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f]+")  # a line break would end a comment or a caption

# What pylatexenc leaves alone, and a table would misread.
_MORE_RULES = [
    (re.compile(r"[\[\]*]"), r"{\g<0>}"),  # or they would be arguments of the \\ before them
    (re.compile(r"\|"), r"\\textbar"),
    (re.compile(r"-(?=-)"), "-{}"),
    (re.compile(r"^-(?=\d)"), "$-$"),
    (_BLANKS, " "),
]
_escaped = UnicodeToLatexEncoder(
    conversion_rules=[UnicodeToLatexConversionRule(RULE_REGEX, _MORE_RULES), "defaults"],
    unknown_char_warning=False,
).unicode_to_latex


def as_latex(tables: Sequence[Table]) -> str:
    parts = [_HEADER]
    for number, table in enumerate(tables, 1):
        parts.append(_float(table) if table.holds_figures else _comment(table.title, table.cells))
        if number % _FLOATS_AT_ONCE == 0:
            parts.append(r"\clearpage")
    parts.append(_comment("key", key_of(tables).items()))
    return "\n\n".join(parts) + "\n"


def _float(table: Table) -> str:
    """The notes go in the caption, so that a table which is copied alone keeps them."""
    caption = " ".join([f"{table.title}.", *table.notes])
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{_escaped(caption)}}}\smallskip",
        f"{_SHRINK_TO_FIT}{{%",
        rf"\begin{{tabular}}{{l{'r' * (len(table.headings) - 1)}}}",
        r"\toprule",
        _row(table.headings),
        r"\midrule",
        *map(_row, table.marked_cells),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _comment(title: str, lines: Iterable[Sequence[str]]) -> str:
    """A record for the paper's authors, which stays out of the paper's text."""
    texts = [title, *(": ".join(line) for line in lines)]
    return "\n".join(f"% {_BLANKS.sub(' ', text)}" for text in texts)
