"""Counts, lists and errors, as messages put them."""

from collections.abc import Sequence

NAMES_SHOWN = 5


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more or "none"


def needs_extra(subject: str, extra: str) -> str:
    return f'{subject} needs more packages: pip install ".[{extra}]" in fastta\'s folder'


def describe(error: BaseException) -> str:
    """An error's message, without the number and quotes that an OSError adds."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or type(error).__name__
