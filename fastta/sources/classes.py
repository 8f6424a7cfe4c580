"""Class lists and prompt templates, as people type them."""

import csv
import json
import os
import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastta.sources.images import class_folders
from fastta.sources.spreadsheet import COMMENT, read_text

Descriptions = str | Sequence[str]
ClassSource = str | os.PathLike[str] | Iterable[str] | Mapping[str, Descriptions]
TemplateSource = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

SEPARATORS = ",;\t"
BULLET = re.compile(r"([-*•]|\d+[.):])\s+")
QUOTED_NAME = re.compile(r"\s*['\u2018\u201c](.+)['\u2019\u201d]\s*")
QUOTED_TEMPLATE = re.compile(r"""(["'])(.* .*)\1,?""")
HEADER = re.compile(r"(class|label|category)( ?names?)?|classes|labels|categories|names?")


@dataclass(frozen=True)
class ClassList:
    """Names as they were typed, each with the descriptions that stand in for the templates."""

    names: tuple[str, ...]
    descriptions: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, names: Iterable[str]) -> "ClassList":
        """Names from a data set, taken as they are: ImageNet's hold duplicates."""
        listed = tuple(names)
        return cls(listed, ((),) * len(listed))

    def prompts(self, templates: Sequence[str]) -> list[list[str]]:
        """For each class, the texts whose features are averaged."""
        return [
            [text.replace("{}", spoken(name)) for text in descriptions or templates]
            for name, descriptions in zip(self.names, self.descriptions, strict=True)
        ]

    def indices_in(self, other: "ClassList") -> list[int | None]:
        """Where each of these classes stands in `other`, or None."""
        places: dict[str, list[int]] = {}
        for index, name in enumerate(other.names):
            places.setdefault(class_key(name), []).append(index)
        found = (places.get(class_key(name)) for name in self.names)
        return [indices.pop(0) if indices else None for indices in found]


def spoken(name: str) -> str:
    """A class name as it goes into a prompt."""
    return " ".join(name.replace("_", " ").split())


def class_key(name: str) -> str:
    """The same for two names that CLIP's tokenizer can't tell apart."""
    return unicodedata.normalize("NFC", spoken(name)).lower()


def read_classes(source: ClassSource | ClassList) -> ClassList:
    """Classes from a list, a mapping to descriptions, a comma list, JSON, a file or a folder."""
    if isinstance(source, ClassList):
        return source
    if isinstance(source, Mapping):
        return _checked(source.items())
    if not isinstance(source, str | os.PathLike):
        return _checked((name, ()) for name in source)
    if os.path.isdir(source):
        names = [folder.name for folder in class_folders(source)]
        if len(names) < 2:
            raise ValueError(f"{source} must hold a folder for each of at least 2 classes")
        return _checked((name, ()) for name in names)
    if isinstance(source, os.PathLike) or os.path.exists(source):
        text = read_text(source)
        try:
            return _parse(text, is_json=Path(source).suffix.lower() == ".json")
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from None
    if not re.search(rf"[{SEPARATORS}\r\n]", source):
        raise ValueError(f"{source!r} is neither a file nor a list of classes such as cat,dog")
    return _parse(source)


def read_templates(source: TemplateSource) -> tuple[str, ...]:
    """Prompt templates, each given as itself, or in a file with one a line or a JSON list."""
    templates: list[str] = []
    for item in [source] if isinstance(source, str | os.PathLike) else source:
        if isinstance(item, os.PathLike) or ("{}" not in item and os.path.exists(item)):
            templates += _templates_in(item)
        else:
            templates.append(item)
    if not templates:
        raise ValueError("the list of templates is empty")
    for template in templates:
        if "{}" not in template:
            raise ValueError(
                f"the template {template!r} has no {{}} for the class name, and is not a file"
            )
    return tuple(templates)


def _templates_in(path: str | os.PathLike[str]) -> list[str]:
    text = read_text(path).replace("\ufeff", "").strip()
    if Path(path).suffix.lower() == ".json" or re.match(r"""\[\s*["']""", text):
        try:
            listed = json.loads(text)
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"{path} is not valid JSON: {error}") from None
        if not isinstance(listed, list) or not all(isinstance(item, str) for item in listed):
            raise ValueError(f"{path} must hold a JSON list of templates")
    else:
        lines = (line.strip() for line in text.splitlines())
        listed = [_unquoted(line) for line in lines if line and not COMMENT.match(line)]
    for template in listed:
        if "{}" not in template:
            raise ValueError(f"{path}: the template {template!r} has no {{}} for the class name")
    return listed


def _unquoted(template: str) -> str:
    """Without the quotes of a line from a Python list, or from a spreadsheet."""
    quoted = QUOTED_TEMPLATE.fullmatch(template)
    if quoted is None or quoted[1] in quoted[2].replace('""', ""):
        return template
    return quoted[2].replace('""', '"')


def _parse(text: str, is_json: bool = False) -> ClassList:
    text = text.replace("\ufeff", "").strip()  # joined files hold byte order marks within
    if is_json or text.startswith(("[", "{")):
        return _parse_json(text)
    stripped = (line.strip() for line in text.splitlines())
    lines = [line for line in stripped if line.strip(SEPARATORS) and not COMMENT.match(line)]
    names = _cells(lines[0]) if len(lines) == 1 else _one_on_each(lines)
    if all(map(QUOTED_NAME.fullmatch, names)):  # pasted from Python, or from a word processor
        names = [name.strip()[1:-1] for name in names]
    return _checked((name, ()) for name in names)


def _one_on_each(lines: list[str]) -> list[str]:
    if all(map(BULLET.match, lines)):
        lines = [BULLET.sub("", line, count=1) for line in lines]
    names = [_only_name(line) for line in lines]
    if names and HEADER.fullmatch(class_key(names[0])):
        warnings.warn(
            f"{names[0]!r} is read as a class: if it is a header, delete it", stacklevel=1
        )
    elif names and all(re.search("[,;] ", line) and line[0] != '"' for line in lines):
        warnings.warn(f"each line is read as one class, such as {names[0]!r}", stacklevel=1)
    return names


def _cells(line: str) -> list[str]:
    unquoted = re.sub(r'"[^"]*"', "", line)
    separator = next((mark for mark in SEPARATORS if mark in unquoted), ",")
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"the class list can't be read: {error}") from None
    return [cell for cell in cells if cell.strip()]


def _only_name(line: str) -> str:
    """A comma and a space belong to the name, as in "crane, the bird". A bare one parts columns."""
    name = line.rstrip(SEPARATORS)
    is_wrapped_list = line[-1] in ",;" and line[-1] in name
    if not (name.startswith('"') or is_wrapped_list or re.search(r"[,;]\S|\t", name)):
        return name
    cells = _cells(name)
    if len(cells) != 1:
        raise ValueError(f"the line {line!r} is not one name: put each on a line, or quote it")
    return cells[0]


def _parse_json(text: str) -> ClassList:
    try:
        # As pairs, because a dict would drop a repeated class without a word.
        parsed = json.loads(text, object_pairs_hook=tuple)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"the class list is not valid JSON: {error}") from None
    if not isinstance(parsed, list | tuple):
        raise ValueError("the JSON must be a list of names, or an object of names and descriptions")
    return _checked(parsed if isinstance(parsed, tuple) else ((name, ()) for name in parsed))


def _checked(entries: Iterable[tuple[Any, Any]]) -> ClassList:
    names: dict[str, str] = {}
    descriptions = []
    for typed, described in entries:
        name = _checked_name(typed)
        key = class_key(name)
        if key in names:
            also = "" if names[key] == name else f" (also as {names[key]!r})"
            raise ValueError(f"the class {name!r} is listed twice{also}")
        names[key] = name
        descriptions.append(_checked_descriptions(name, described))
    if len(names) < 2:
        raise ValueError(f"at least 2 classes are needed, and the list has {len(names)}")
    return ClassList(tuple(names.values()), tuple(descriptions))


def _checked_name(name: Any) -> str:
    if not isinstance(name, str):
        raise ValueError(f"a class name must be text, not {name!r}")
    tidy = unicodedata.normalize("NFC", " ".join(name.split()))
    if not spoken(tidy):
        raise ValueError(f"the class name {name!r} is blank")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in tidy):
        raise ValueError(f"the class name {name!r} is not plain UTF-8 text")
    return tidy


def _checked_descriptions(name: str, described: Any) -> tuple[str, ...]:
    texts = [described] if isinstance(described, str) else described
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"the descriptions of {name!r} must be a text or a list of texts")
    return tuple(" ".join(text.split()) for text in texts if text.strip())
