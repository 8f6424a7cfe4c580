"""The table of every option that each method ran with."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fastta.evaluation.contenders import as_typed
from fastta.evaluation.outcomes import Figures
from fastta.evaluation.tables import Table

EVERYWHERE = "all"


def option_table(rows: Sequence[Figures]) -> Table:
    """For each method, the values that it had everywhere, and then those that varied."""
    by_method: dict[str, list[Figures]] = defaultdict(list)
    for row in rows:
        if row["options"] is not None:  # a mean over data sets has none
            by_method[row["method"]].append(row)
    cells = [[method, *line] for method, own in by_method.items() for line in _lines(own)]
    return Table("options", ["method", "data", "values"], cells, holds_figures=False)


def _lines(rows: Sequence[Figures]) -> Iterator[tuple[str, str]]:
    values = {(row["data"], row["stream"]): _assignments(row["options"]) for row in rows}
    shared = frozenset.intersection(*values.values())
    yield EVERYWHERE, " ".join(sorted(shared))

    places: dict[frozenset[str], list[str]] = defaultdict(list)
    for (data, stream), own in values.items():
        varies_by_stream = any(name == data and other != own for (name, _), other in values.items())
        places[own - shared].append(f"{data} ({stream})" if varies_by_stream else data)
    for own, names in places.items():
        if own:
            yield ", ".join(dict.fromkeys(names)), " ".join(sorted(own))


def _assignments(options: Mapping[str, Any]) -> frozenset[str]:
    return frozenset(f"{name}={shlex.quote(as_typed(value))}" for name, value in options.items())
