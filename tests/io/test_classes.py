"""Class lists and templates as people type them."""

import pytest

from fastta.io.classes import ClassList, read_classes, read_templates

NAMES = ("cat", "golden retriever", "café")


@pytest.mark.parametrize(
    "text",
    [
        "cat,golden retriever,café",
        " cat , golden  retriever, café, ",
        'cat,"golden retriever",café\n',
        "cat;golden retriever;café",
        "cat\tgolden retriever\tcafé",
        "cat\ngolden retriever\ncafé",
        "# Pets\ncat\ngolden retriever\n#\ncafé",
        "\ufeffcat\r\n\r\n golden\u00a0retriever\t\r\ncafe\u0301\r\n\r\n",
        "- cat\n- golden retriever\n- café",
        "1. cat\n2. golden retriever\n10. café",
        "'cat', 'golden retriever', 'café'",
        "“cat”,\n“golden retriever”,\n“café”",
        "cat\rgolden retriever\rcafé\r",
        'cat,\n"golden retriever",\n,\ncafé,\n',
        '["cat", "golden retriever", "caf\\u00e9"]',
        '\ufeff\n[\r\n"cat",\r\n"golden retriever",\r\n"café"\r\n]\r\n',
    ],
)
def test_every_way_to_write_a_list_gives_the_same_classes(tmp_path, text):
    (tmp_path / "classes.txt").write_bytes(text.encode())
    assert read_classes(str(tmp_path / "classes.txt")) == ClassList.of(NAMES)
    assert read_classes(text) == ClassList.of(NAMES)


def test_a_folder_gives_the_names_of_its_folders(tmp_path):
    for name in ("dog", "cat", ".git", "__MACOSX", "_no class"):
        (tmp_path / name).mkdir()
    (tmp_path / "README").touch()
    assert read_classes(tmp_path).names == ("cat", "dog")


def test_a_comma_list_may_be_longer_than_any_file_name():
    names = [f"class number {number}" for number in range(1000)]
    assert read_classes(",".join(names)) == ClassList.of(names)


@pytest.mark.parametrize("text", ["crane, the bird\ncat", '"crane, the bird",cat'])
def test_a_name_can_hold_a_comma(text):
    assert read_classes(text).names == ("crane, the bird", "cat")


def test_an_underscore_stays_in_the_label_and_is_a_space_in_the_prompt():
    classes = read_classes("sea_horse,{x}")
    assert classes.names == ("sea_horse", "{x}")
    assert classes.prompts(["a {} {0}"]) == [["a sea horse {0}"], ["a {x} {0}"]]


def test_descriptions_stand_in_for_the_templates():
    classes = read_classes('{"cat": ["a {} asleep", "a kitten"], "dog": "a puppy", "fox": []}')
    assert classes.prompts(["a {}."]) == [["a cat asleep", "a kitten"], ["a puppy"], ["a fox."]]
    assert classes == read_classes(
        {"cat": ["a {} asleep", "a kitten"], "dog": "a puppy", "fox": []}
    )


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("cat,dog,cat", "'cat' is listed twice"),
        ("Sea_horse,sea horse", r"listed twice \(also as 'Sea_horse'\)"),
        ('{"cat": "a", "dog": "b", "cat": "c"}', "'cat' is listed twice"),
        ("cat,pet\nfox,wild", "'cat,pet' is not one name"),
        ("0\tcat\tpet\n1\tfox\twild", "is not one name"),
        ('"cat","dog"\nfox', "is not one name"),
        ("cat, dog,\nfox, owl", "'cat, dog,' is not one name"),
        ("cat,", "at least 2 classes"),
        ("clases.txt", "neither a file nor a list"),
        ('["cat", "dog",]', "not valid JSON.*column"),
        ('["cat", 2]', "must be text, not 2"),
        ('{"cat": 1.5, "dog": 2}', "descriptions of 'cat'"),
        ('{"cat": 0, "dog": []}', "descriptions of 'cat'"),
        ('{"cat": {"a": "b"}, "dog": []}', "descriptions of 'cat'"),
        (["cat", "_"], "blank"),
        (["cat", "d\0g"], "not plain UTF-8 text"),
    ],
)
def test_a_bad_list_is_refused_with_the_cause(source, cause):
    with pytest.raises(ValueError, match=cause):
        read_classes(source)


def test_a_code_page_is_refused_and_not_guessed(tmp_path):
    (tmp_path / "classes.txt").write_text("\n".join(NAMES), encoding="cp1252")
    for read in (read_classes, read_templates):
        with pytest.raises(ValueError, match=r"classes\.txt is not UTF-8.*Notepad.*CSV UTF-8"):
            read(tmp_path / "classes.txt")


def test_a_mark_that_only_some_names_have_is_part_of_them():
    assert read_classes("- 1\n2. Liga\n'em'").names == ("- 1", "2. Liga", "'em'")


@pytest.mark.parametrize(
    ("text", "warning", "first"),
    [
        ("Class_name\ncat\ndog", "if it is a header", "Class_name"),
        ("My animals\n\ncat\ndog", "header or a title", "My animals"),
        ("cat, dog\nfox, owl", "each line is read as one class", "cat, dog"),
    ],
)
def test_a_doubtful_list_is_read_as_it_stands_with_a_warning(text, warning, first):
    with pytest.warns(UserWarning, match=warning):
        assert read_classes(text).names[0] == first


@pytest.mark.parametrize("text", ['// mine\n["cat", "dog"]', '"cat"'])
def test_a_json_file_is_never_read_as_lines(tmp_path, text):
    (tmp_path / "classes.json").write_text(text)
    with pytest.raises(ValueError, match="JSON"):
        read_classes(tmp_path / "classes.json")


def test_classes_are_matched_by_name_and_duplicates_in_order():
    old = ClassList.of(["missile", "sea_horse", "missile"])
    new = ClassList.of(["Sea horse", "missile", "fox", "missile", "missile"])
    assert new.indices_in(old) == [1, 0, None, 2, None]


def test_templates_come_as_text_or_from_a_file(tmp_path):
    (tmp_path / "templates.txt").write_bytes("\ufeffa {}.\r\n\r\nthe {} \r\n".encode())
    assert read_templates([str(tmp_path / "templates.txt"), "{}!"]) == ("a {}.", "the {}", "{}!")
    assert read_templates("one {}") == ("one {}",)


def test_a_template_without_a_place_for_the_name_is_refused():
    with pytest.raises(ValueError, match=r"'a photo of \{name\}' has no \{\}"):
        read_templates("a photo of {name}")


@pytest.mark.parametrize(
    "text",
    [
        '# Mine\na {}, a pet.\nthe "{}"',
        '["a {}, a pet.", "the \\"{}\\""]',
        '```\n- a {}, a pet.\n- the "{}"\n```',
        'sep=;\n"a {}, a pet."\n""\nthe "{}"',
        """    'a {}, a pet.',\n    'the "{}"',\n""",
        '"a {}, a pet."\r\n"the ""{}"""\r\n',
    ],
)
def test_every_way_to_write_a_template_file_gives_the_same_templates(tmp_path, text):
    (tmp_path / "templates").write_bytes(text.encode())
    assert read_templates(tmp_path / "templates") == ("a {}, a pet.", 'the "{}"')


@pytest.mark.parametrize("text", ["['a {}', 'the {}']", '["a {}", 1]', "a {}\na photo"])
def test_a_bad_template_file_is_refused_by_name(tmp_path, text):
    (tmp_path / "mine.txt").write_text(text)
    with pytest.raises(ValueError, match=r"mine\.txt"):
        read_templates(tmp_path / "mine.txt")


def test_templates_come_without_a_spreadsheets_other_columns(tmp_path):
    text = 'a {}, a pet.,\n"the\u00a0{}, small",checked\n'
    (tmp_path / "a.csv").write_bytes(text.encode())
    with pytest.warns(UserWarning, match="cells without {} .* are passed over"):
        assert read_templates(tmp_path / "a.csv") == ("a {}, a pet.", "the {}, small")
