"""The tables of docs/models.md, from what benchmarks/compare_models.py measured."""

from scripts.doc_tables import Table, read_results, signed

JOBS = {
    "zero-shot": "the model alone",
    "classify": "`classify`",
    "label": "`label`",
    "label, 30 answers": "`label`, with 30 answers",
}


def means() -> Table:
    head = ["job", "SigLIP", "SigLIP 2", "difference", "interval over photos", "interval over sets"]
    rows = [
        [
            JOBS[row["job"]],
            *(f"{float(row[model]):.1f}" for model in ("first", "second")),
            signed(float(row["difference"]), 1),
            *(_interval(row, over) for over in ("over photos", "over sets")),
        ]
        for row in read_results("models")
        if row["set"] == "mean"
    ]
    return [head, *rows]


def by_set() -> Table:
    cells: dict[str, list[str]] = {}
    for row in read_results("models"):
        if row["set"] != "mean":
            pair = f"{float(row['first']):.1f} / {float(row['second']):.1f}"
            cells.setdefault(row["set"], []).append(pair)
    return [["set", *JOBS.values()], *([name, *pairs] for name, pairs in cells.items())]


def _interval(row: dict[str, str], over: str) -> str:
    difference, margin = float(row["difference"]), float(row[over])
    return f"{signed(difference - margin, 1)} to {signed(difference + margin, 1)}"
