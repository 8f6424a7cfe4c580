"""Class lists in JSON, YAML and Python's mappings."""

import json
import re
from collections import Counter
from collections.abc import Collection
from typing import Any

import yaml

from fastta.io.classes.class_list import ClassList, check_count, identified, listed, shown, warn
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


class _TextLoader(yaml.BaseLoader):
    """Keeps every value as text, so that the classes `no` and `007` stay what they are."""

    aliases = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.aliases += self.check_event(yaml.AliasEvent)
        if self.aliases > MAX_YAML_ALIASES:
            raise ValueError(f"it is past the limit of {MAX_YAML_ALIASES} aliases")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        return _mapping(self.construct_pairs(node, deep))


def parse_json(text: str) -> Any:
    # Counted roughly, because parsing so much would take seconds and gigabytes.
    check_count(max(text.count('":'), sum(map(text.count, ("[", "{", '",'))) // 2))
    try:
        return json.loads(text, object_pairs_hook=_mapping)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"the list is not valid JSON: {error}") from None


def parse_yaml(text: str) -> Any:
    if len(text) > MAX_YAML_LETTERS:
        raise ValueError(f"the YAML is past the limit of {MAX_YAML_LETTERS >> 20} MiB: use JSON")
    try:
        return yaml.load(text, _TextLoader)
    except (yaml.YAMLError, TypeError, OverflowError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", on line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise ValueError(f"the class list is not valid YAML{line}: {cause}") from None


def from_data(data: Any, *, is_settings: bool = False) -> ClassList:
    """Classes from parsed data, or from the one entry of it that lists them."""
    if isinstance(data, list):
        return _from_list(data)
    if not isinstance(data, dict):
        raise ValueError("the JSON must be a list of names, or an object of names and descriptions")
    if (key := _list_key(data, is_settings)) is None:
        return _from_map(data, is_settings)
    entries = data[key]
    classes = _from_list(entries) if isinstance(entries, list) else _from_map(entries, is_settings)
    if (count := as_id(data.get("nc"))) and int(count) != len(classes.names):
        warn(f"`nc` is {count}, but the {len(classes.names)} classes of `{key}` are read")
    return classes


def _mapping(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    """A plain dict would drop a repeated class without a word."""
    if len(mapping := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"{shown(key)} is listed twice")
    return mapping


def _list_key(data: dict[Any, Any], is_settings: bool) -> str | None:
    """The entry that lists the classes, unless it is itself a class with descriptions."""
    for key in (key for key in LIST_KEYS if isinstance(data.get(key), list | dict)):
        values = (item for value in data.values() for item in _as_list(value))
        if is_settings or len(data) == 1 or not all(isinstance(item, str) for item in values):
            return key
        if len(data[key]) > 1 and not _are_prompts(data[key]):
            warn(f"the classes are read from `{key}`, and the other entries are passed over")
            return key
    return None


def _from_list(items: list[Any]) -> ClassList:
    """Of names, or of records as COCO and CVAT write them: [{"id": 1, "name": "cat"}, ...]."""
    check_count(len(items))
    names = list(map(_name_in, items))
    if any(isinstance(name, dict) for name in names):
        raise ValueError('each object in the list must have a "name"')
    ids = [item.get("id") if isinstance(item, dict) else None for item in items]
    return identified(ids, names) if all(map(as_id, ids)) else listed(names)


def _from_map(data: dict[Any, Any], is_settings: bool) -> ClassList:
    """Names to ids, ids to names, or names to descriptions. One stray entry decides nothing."""
    check_count(len(data))
    keys, values = list(data), list(map(_name_in, data.values()))
    if 2 * len(list(filter(as_id, values))) > len(data) and isinstance(keys[0], str):
        return identified(values, keys)
    ids = [id_ for id_ in map(as_id, keys) if id_]
    is_numbered = len(ids) == len(keys) or (2 * len(ids) > len(keys) and may_be_ids(ids))
    if ids and is_numbered and not any(isinstance(value, list | tuple) for value in values):
        are_text = isinstance(keys[0], str)  # and so may be names, as Python's numbers can't
        if are_text and _are_prompts(values):
            warn(f"{ids[0]} is read as a class, and {shown(values[0])} as its description")
        else:
            if are_text and not may_be_ids(ids):
                warn(
                    f"{ids[0]} is read as the id of {shown(values[0])}: put a description in a list"
                )
            return identified(keys, values)
    elif is_settings and not _are_prompts([next(iter(_as_list(v)), "{}") for v in values]):
        raise ValueError("it has no `names` with a list of classes")
    return listed(keys, list(data.values()))


def _name_in(value: Any) -> Any:
    """A name, from itself, from a record or from Keras's ["n01440764", "tench"]."""
    if isinstance(value, dict):
        return next((value[key] for key in NAME_KEYS if value.get(key) is not None), value)
    is_pair = isinstance(value, list) and len(value) == 2 and isinstance(value[0], str)
    return value[1] if is_pair and WORDNET_ID.fullmatch(value[0]) else value


def _are_prompts(values: Collection[Any]) -> bool:
    """Whether at least half read like descriptions, and not like names."""
    prompts = sum(isinstance(text, str) and bool(LIKE_A_PROMPT.match(text)) for text in values)
    return 2 * prompts >= len(values)


def _as_list(value: Any) -> list[Any] | tuple[Any, ...]:
    return value if isinstance(value, list | tuple) else [value]
