"""Tells the id beside a class name from a number that is part of it."""

import itertools
import re
from collections.abc import Sequence
from numbers import Integral

WORDNET_ID = re.compile(r"n[0-9]{8}")
_ID = rf"[0-9]{{1,12}}|{WORDNET_ID.pattern}|/[mg]/\w+"  # the last is of Open Images
ID = re.compile(f"-1|{_ID}")
NAMELESS = re.compile(rf"{_ID}|([a-z]|class|label|category|id)[ _-]?[0-9]+|id", re.IGNORECASE)

# A firm mark sets an id apart for certain. A loose one may be part of the name, as in "7 up".
_FIRM = r" *[\t;|=]\s*| *(?:,(?![0-9]{3})|:(?![0-9]))\s*|[.)]\s+"
_LOOSE = r"\s+[-–]\s+|\s+|[._-](?![0-9])"
_MARK = rf"(?:(?P<firm>{_FIRM})|{_LOOSE})"
ID_FIRST = re.compile(rf"""["']?(?P<id>{_ID})["']?{_MARK}(?P<name>\S.*)""")
ID_LAST = re.compile(
    rf"""(?P<name>.*?[^\s,;])(?:(?P<firm> *(?:[\t,;|=]|:\s)\s*)|\s+)["']?(?P<id>{_ID})["']?"""
)


def as_id(value: object) -> str | None:
    """An id in one spelling, so that 7, "7" and "007" are the same. None for anything else."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, Integral) and not isinstance(value, bool):
        return str(value) if abs(int(value)) < 10**12 else None
    if not isinstance(value, str) or not ID.fullmatch(text := value.strip()):
        return None
    return text if text[0] in "n/" else str(int(text))


def id_order(id_: str) -> tuple[float, str]:
    return (int(id_), "") if id_.lstrip("-").isdigit() else (float("inf"), id_)


def are_surely_ids(typed: Sequence[str]) -> bool:
    """Whether no one would begin names with these: 0, 1, 2 or 001, 002 or WordNet's ids."""
    if not any(map(str.isdigit, typed)):
        return True
    is_padded = len(set(map(len, typed))) == 1 and any(re.match("0[0-9]", id_) for id_ in typed)
    return is_padded or set(typed) == set(map(str, range(len(typed))))


def may_be_ids(typed: Sequence[str]) -> bool:
    """Whether these count from 0 or 1, with some gaps at most, as COCO's do."""
    numbers = [id_order(id_)[0] for id_ in typed]
    return are_surely_ids(typed) or (min(numbers) <= 1 and max(numbers) < 2 * len(typed))


def begin_with_ids(names: Sequence[str]) -> bool:
    found = list(itertools.takewhile(bool, map(ID_FIRST.fullmatch, names)))
    return len(found) == len(names) and are_surely_ids([match["id"] for match in found if match])


def without_id(name: str) -> str:
    """A folder's name such as "001.Albatross" without its number."""
    found = ID_FIRST.fullmatch(name)
    return found["name"] if found else name
