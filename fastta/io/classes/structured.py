"""Class lists in JSON, YAML and Python's mappings."""

import json
import re
from dataclasses import dataclass
from typing import Any

import yaml

from fastta.core.options import MAX_CLASSES
from fastta.io.classes.class_list import (
    ClassList,
    check_count,
    described,
    identified,
    named,
    shown,
    warn,
)
from fastta.io.classes.ids import WORDNET_ID, as_id, may_be_ids

MAX_YAML_LETTERS = 1 << 20  # it is parsed far more slowly than JSON
MAX_YAML_ALIASES = 100  # each can repeat most of the file
# Where models' and data sets' settings keep their classes, the most reliable first.
LIST_KEYS = (
    *("id2label", "label2id", "names", "class_names", "classnames", "label_names"),
    *("class_to_idx", "idx_to_class", "classes", "labels", "categories"),
)
NAME_KEYS = ("display_name", "name", "title", "label", "class")
LIKE_A_PROMPT = re.compile(r".*\{\}|(an?|the) \S+ |.* \w{3,}\.$", re.IGNORECASE)


@dataclass(frozen=True)
class Pairs:
    """A mapping as it was written: a dict would drop a repeated class without a word."""

    items: list[tuple[Any, Any]]

    def get(self, key: str) -> Any:
        return next((value for name, value in self.items if name == key), None)

    def __repr__(self) -> str:
        return "a mapping"


class _TextLoader(yaml.BaseLoader):
    """Keeps every value as text, so that the classes `no` and `007` stay what they are."""

    aliases = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.aliases += self.check_event(yaml.AliasEvent)
        if self.aliases > MAX_YAML_ALIASES:
            raise ValueError(f"it is past the limit of {MAX_YAML_ALIASES} aliases")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        return Pairs(self.construct_pairs(node, deep))


def parse_json(text: str) -> Any:
    # Counted roughly, because parsing so much would take seconds and gigabytes.
    if text.count('":') > MAX_CLASSES or sum(map(text.count, ("[", "{", '",'))) > 2 * MAX_CLASSES:
        raise ValueError(f"the JSON is past the limit of {MAX_CLASSES:,} classes or other entries")
    try:
        return json.loads(text, object_pairs_hook=Pairs)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the list is not valid JSON: {error}") from None


def parse_yaml(text: str) -> Any:
    if len(text) > MAX_YAML_LETTERS:
        raise ValueError(f"the YAML is past the limit of {MAX_YAML_LETTERS >> 20} MiB: use JSON")
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        place = f", on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"the class list is not valid YAML{place}: {error.problem}") from None
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"the class list is not valid YAML: {cause}") from None


def from_data(data: Any, *, is_settings: bool = False) -> ClassList:
    """Classes from parsed data, or from the one entry of it that lists them."""
    if not isinstance(data, list | Pairs):
        raise ValueError("the JSON must be a list of names, or an object of names and descriptions")
    check_count(len(data if isinstance(data, list) else data.items))
    key = _list_key(data, is_settings) if isinstance(data, Pairs) else None
    if isinstance(data, list) or key is None:
        return _from_entries(data, is_settings)
    listed, *again = (value for name, value in data.items if name == key)
    if again:
        raise ValueError(f"`{key}` is given twice")
    classes = _from_entries(listed, is_settings)
    if (count := as_id(data.get("nc"))) and int(count) != len(classes.names):
        warn(f"`nc` is {count}, but the {len(classes.names)} classes of `{key}` are read")
    return classes


def _list_key(data: Pairs, is_settings: bool) -> str | None:
    """The entry that lists the classes, unless it is itself a class with descriptions."""
    entries = {key: value for key, value in data.items if key in LIST_KEYS}
    for key in LIST_KEYS:
        value = entries.get(key)
        if not isinstance(value, list | dict | Pairs):
            continue
        if is_settings or len(data.items) == 1 or not all(_is_text(v) for _, v in data.items):
            return key
        if isinstance(value, list) and len(value) > 1 and not _are_prompts(value):
            warn(f"the classes are read from `{key}`, and the other entries are passed over")
            return key
    return None


def _from_entries(data: list[Any] | dict[Any, Any] | Pairs, is_settings: bool) -> ClassList:
    if isinstance(data, list):
        check_count(len(data))
        return _from_records(data) if data and isinstance(data[0], Pairs) else named(data)
    pairs = list(data.items()) if isinstance(data, dict) else data.items
    check_count(len(pairs))
    if all(isinstance(name, str) and as_id(id_) for name, id_ in pairs):
        return identified([(str(as_id(id_)), name) for name, id_ in pairs])
    numbered = [(key, value) for key, value in pairs if as_id(key)]
    if len(numbered) == len(pairs):
        return _from_id_map(pairs) or described(pairs)
    if is_settings and not _are_prompts([next(iter(_listed(v)), "{}") for _, v in pairs]):
        raise ValueError("it has no `names` with a list of classes")
    _refuse_a_broken_id_map(pairs, numbered)
    return described(pairs)


def _refuse_a_broken_id_map(pairs: list[tuple[Any, Any]], numbered: list[tuple[Any, Any]]) -> None:
    """One stray entry must not turn all the ids into classes, or into descriptions."""
    names = [name for _, name in numbered if isinstance(name, str)]
    is_map = 2 * len(names) > len(pairs) and may_be_ids([str(as_id(key)) for key, _ in numbered])
    if is_map and not _are_prompts(names):
        stray = next(key for key, _ in pairs if not as_id(key))
        advice = "delete it, or if the keys are the classes put each description in a list"
        raise ValueError(f"the key {shown(stray)} is not an id like the others: {advice}")
    strays = [(name, value) for name, value in pairs if not as_id(value)]
    if strays and 2 * len(strays) < len(pairs):
        name, value = map(shown, strays[0])
        raise ValueError(f"the id of {name} must be a whole number, not {value}")


def _from_id_map(pairs: list[tuple[Any, Any]]) -> ClassList | None:
    """None where the numbers are themselves the classes, and have descriptions."""
    ids = [str(as_id(key)) for key, _ in pairs]
    names = [_name_in(value) for _, value in pairs]
    if all(isinstance(key, str) for key, _ in pairs):
        if any(isinstance(name, list | tuple) for name in names):
            return None
        if _are_prompts(names):
            warn(f"{ids[0]} is read as a class, and {shown(names[0])} as its description")
            return None
        if not may_be_ids(ids):
            warn(f"{ids[0]} is read as the id of {shown(names[0])}: put a description in a list")
    return identified(list(zip(ids, names, strict=True)))


def _name_in(value: Any) -> Any:
    """A name, from itself, from a record or from Keras's ["n01440764", "tench"]."""
    if isinstance(value, Pairs):
        return next((name for key in NAME_KEYS if (name := value.get(key)) is not None), value)
    is_pair = isinstance(value, list) and len(value) == 2 and isinstance(value[0], str)
    return value[1] if is_pair and WORDNET_ID.fullmatch(value[0]) else value


def _from_records(records: list[Any]) -> ClassList:
    """As COCO and CVAT write them: [{"id": 1, "name": "cat"}, ...]."""
    names = [_name_in(record) for record in records]
    ids = [as_id(record.get("id")) if isinstance(record, Pairs) else None for record in records]
    if any(isinstance(name, Pairs) for name in names):
        raise ValueError('each object in the list must have a "name"')
    return identified(list(zip(map(str, ids), names, strict=True))) if all(ids) else named(names)


def _is_text(value: Any) -> bool:
    return all(isinstance(text, str) for text in _listed(value))


def _are_prompts(values: list[Any]) -> bool:
    """Whether at least half read like descriptions, and not like names."""
    prompts = sum(isinstance(text, str) and bool(LIKE_A_PROMPT.match(text)) for text in values)
    return 2 * prompts >= len(values)


def _listed(value: Any) -> list[Any] | tuple[Any, ...]:
    return value if isinstance(value, list | tuple) else [value]
