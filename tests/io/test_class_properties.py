"""Seeded properties of the class-list reader."""

import csv
import io
import json
import random
import unicodedata

import pytest
import yaml

from fastta.io.classes import class_key, read_classes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

WORDS = [
    *("cat", "sea_horse", "café", "猫", "7 up", "no", "St. Bernard", "o'clock", "C#", "a/b"),
    *("F-16", "2 door", "mug, big", "😀"),
]
PIECES = [
    *'\n\n\n,,;\t""\'[]{}:|#-. 0012\\&*!\r\0\ufeff\x0b²',
    *(
        "names:",
        "sep=;\n",
        "```\n",
        "id,name\n",
        "n01440764 ",
        "null",
        "- ",
        "|---|\n",
        "&a ",
        "*a",
    ),
]


def some_names(rng):
    """Any words, after one that no rule could take for an id or a header."""
    words = rng.sample(WORDS, rng.randint(1, 8))
    names = [
        "owl",
        *(f"{word} {rng.choice(WORDS)}" if rng.random() < 0.3 else word for word in words),
    ]
    return [names[0], *rng.sample(names[1:], len(words))]


def table(rng, rows):
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=rng.choice(",;\t"), quoting=quoting).writerows(rows)
    return text.getvalue()


def some_file(rng, names):
    """The suffix and the text that some tool would write."""
    numbered = list(enumerate(names))
    shuffled = rng.sample(numbered, len(names))
    return rng.choice(
        [
            (".txt", "\n".join(names)),
            (".txt", "\n".join(f"{id_} {name}" for id_, name in shuffled)),
            (".txt", "\n".join(f"{id_ + 1}. {name}" for id_, name in numbered)),
            (".csv", table(rng, [[name] for name in names])),
            (".csv", table(rng, shuffled)),
            (".csv", table(rng, [("id", "name"), *shuffled])),
            (".csv", table(rng, [("Label", "Index"), *(row[::-1] for row in shuffled)])),
            (".json", json.dumps(names, ensure_ascii=False)),
            (".json", json.dumps({"id2label": dict(shuffled), "layers": 2}, indent=2)),
            (".json", json.dumps({name: id_ for id_, name in shuffled})),
            (".yaml", yaml.safe_dump({"path": "x", "names": dict(shuffled)}, allow_unicode=True)),
            (".yaml", yaml.safe_dump({"names": names}, default_flow_style=None)),
        ]
    )


def damaged(rng, text):
    for _ in range(rng.randint(1, 6)):
        start = rng.randint(0, len(text))
        text = text[:start] + rng.choice(["", *PIECES]) + text[start + rng.choice([0, 0, 1, 9]) :]
    return text


def check_read_or_refused(path):
    try:
        classes = read_classes(path)
    except ValueError as error:
        message = str(error)
    else:
        assert len(set(map(class_key, classes.names))) >= 2
        assert all(name == " ".join(name.split()) != "" for name in classes.names)
        assert len(classes.prompts(["{}"])) == len(classes.names)
        return True
    assert message.startswith(str(path))
    assert "\n" not in message
    return False


@pytest.mark.parametrize("seed", range(4))
def test_a_list_comes_back_however_it_is_written_and_saved(tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(100):
        names = some_names(rng)
        suffix, text = some_file(rng, names)
        text = rng.choice(["%s", "\n%s\n\n", "```\n%s\n```\n"]) % text.replace("\r\n", "\n")
        text = unicodedata.normalize(rng.choice(["NFC", "NFD"]), text)
        encoding, newline = rng.choice(["utf-8", "utf-8-sig", "utf-16"]), rng.choice(["\n", "\r\n"])
        (tmp_path / f"a{suffix}").write_text(text, encoding, newline=newline)
        assert read_classes(tmp_path / f"a{suffix}").names == tuple(names), text


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_list_gives_sound_classes_or_one_line_that_names_the_file(tmp_path, seed):
    rng = random.Random(seed)
    outcomes = set()
    for _ in range(200):
        suffix, text = some_file(rng, some_names(rng))
        (tmp_path / f"a{suffix}").write_bytes(damaged(rng, text).encode())
        outcomes.add(check_read_or_refused(tmp_path / f"a{suffix}"))
    assert outcomes == {True, False}
