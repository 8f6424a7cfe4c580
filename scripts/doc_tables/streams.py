"""The tables of docs/accuracy.md, from what `fastta eval` measured."""

from statistics import fmean

from scripts.doc_tables import Table, read_results, signed

METHODS = ("tda", "rose", "ecalp", "adapt", "gaussian")
WITH_AUX = "gaussian with DINOv2"


def clip() -> Table:
    return _gains("clip", METHODS, with_mean=True)


def siglip() -> Table:
    return _gains("siglip", (*METHODS, WITH_AUX), with_mean=True)


def others() -> Table:
    return _gains("others", (*METHODS, WITH_AUX), with_mean=False)


def held_out() -> Table:
    return _gains("rn50", ("tda", "rose", "gaussian"), with_mean=True)


def twenty_orders() -> Table:
    table = [["sets", "mean gain", "largest deviation between the orders of a set"]]
    for group in ("clip", "siglip"):
        rows = [row for row in read_results("streams") if row["group"] == f"{group}, 20 orders"]
        widest = max(rows, key=lambda row: float(row["gain_std"]))
        mean = signed(fmean(float(row["gain"]) for row in rows))
        table.append(
            [f"`data/{group}`", mean, f"{float(widest['gain_std']):.1f} ({widest['set']})"]
        )
    return table


def _gains(group: str, methods: tuple[str, ...], *, with_mean: bool) -> Table:
    sets: dict[str, dict[str, dict[str, str]]] = {}
    for row in read_results("streams"):
        if row["group"] == group:
            sets.setdefault(row["set"], {})[row["method"]] = row

    def mean(column: str, method: str) -> float:
        return fmean(float(rows[method][column]) for rows in sets.values())

    table = [["set", "zero-shot", *(_heading(method) for method in methods)]]
    for name, rows in sets.items():
        gains = (_gain(rows[method]) if method in rows else "" for method in methods)
        table.append([name, f"{float(rows['zero-shot']['top1']):.1f}", *gains])
    if with_mean:
        gains = (f"**{signed(mean('gain', method), 1)}**" for method in methods)
        table.append(["**mean**", f"{mean('top1', 'zero-shot'):.1f}", *gains])
        table.append(["ECE", *(f"{mean('ece', m):.1f}" for m in ("zero-shot", *methods))])
    return table


def _heading(method: str) -> str:
    name, space, rest = method.partition(" ")
    return f"`{name}`{space}{rest}"


def _gain(row: dict[str, str]) -> str:
    fewer_orders = "" if row["orders"] == "5" else f" ({row['orders']})"
    return signed(float(row["gain"]), 1) + fewer_orders
