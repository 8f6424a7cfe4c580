"""Tables as LaTeX in booktabs style, for a paper to read with \\input."""

import re
from collections.abc import Sequence

from pylatexenc.latexencode import RULE_REGEX, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from fastta.evaluation.tables import Table, key_of

_HEADER = r"% Written by fastta. It needs \usepackage{booktabs,graphicx}."
_FLOATS_AT_ONCE = 12  # LaTeX stops when too many tables wait for a page
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"

# What pylatexenc leaves alone, and a table would misread.
_MORE_RULES = [
    (re.compile(r"[\[\]*]"), r"{\g<0>}"),  # or they would be arguments of the \\ before them
    (re.compile(r"\|"), r"\\textbar"),
    (re.compile(r"-(?=-)"), "-{}"),
    (re.compile(r"^-(?=\d)"), "$-$"),
    (re.compile(r"[\s\x00-\x1f\x7f]+"), " "),
]
_escaped = UnicodeToLatexEncoder(
    conversion_rules=[UnicodeToLatexConversionRule(RULE_REGEX, _MORE_RULES), "defaults"],
    unknown_char_warning=False,
).unicode_to_latex


def as_latex(tables: Sequence[Table]) -> str:
    parts = [_HEADER]
    for number, table in enumerate(tables, 1):
        parts.append(_float(table) if table.holds_figures else _text_table(table))
        if number % _FLOATS_AT_ONCE == 0:
            parts.append(r"\clearpage")
    parts.append(_description("key", list(key_of(tables).items())))
    return "\n\n".join(parts) + "\n"


def _float(table: Table) -> str:
    """The notes go in the caption, so that a table which is copied alone keeps them."""
    caption = " ".join([f"{table.title}.", *table.notes])
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{_escaped(caption)}}}",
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


def _text_table(table: Table) -> str:
    """As a list, which unlike a tabular can break across lines and pages."""
    return _description(table.title, [(line[0], ": ".join(line[1:])) for line in table.cells])


def _description(title: str, items: Sequence[tuple[str, str]]) -> str:
    lines = [rf"\item[{{{_escaped(term)}}}] {_escaped(text)}" for term, text in items]
    heading = rf"\noindent\textbf{{{_escaped(title.capitalize())}}}"
    return "\n".join(
        [heading, r"\begin{description}\small\raggedright", *lines, r"\end{description}"]
    )
