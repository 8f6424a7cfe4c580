"""Keeps users' text from becoming a formula when a CSV file is opened in a spreadsheet."""

FORMULA_STARTS = ("=", "+", "-", "@")


def as_text(cell: str) -> str:
    """`cell`, behind an apostrophe if a spreadsheet might compute it."""
    return f"'{cell}" if _may_be_formula(cell) else cell


def path_as_text(path: str) -> str:
    """As `as_text`, in a way that still names the same file."""
    return f"./{path}" if _may_be_formula(path) else path


def _may_be_formula(cell: str) -> bool:
    return cell.startswith(("\t", "\r", "\n")) or cell.lstrip().startswith(FORMULA_STARTS)
