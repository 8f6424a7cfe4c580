"""Labels files as people and spreadsheets save them."""

import re
from pathlib import Path

import pytest

from fastta.io.classes import ClassList
from fastta.io.labels import Answer, Photos, read_labels
from tests.io.labels.conftest import CLASSES, RESULTS

CAT, DOG, FOX, NONE = Answer("cat"), Answer("dog"), Answer("red_fox"), Answer(None)


@pytest.mark.parametrize(
    "text",
    [
        "path,label\nphotos/a.jpg,cat\nphotos/été/c d.jpg,red_fox\n",
        "photos/a.jpg,cat\nphotos/été/c d.jpg,red_fox",
        "cat,photos/a.jpg\nred_fox,photos/été/c d.jpg",
        "\ufeffsep=;\r\nFile name;Class;\r\na.jpg; Cat ;\r\n;;\r\nc d.jpg;Red Fox;\r\n",
        'My labels\n\nnote\tLabel\tPath\n"two\nlines"\tcat\t./photos/A.JPG \n\tred fox\tc d.jpg\n',
        "path,label\nphotos\\a.jpg,cat\nphotos\\e\u0301te\u0301\\c d.jpg,red_fox\nb.jpg,\n",
        "path,label\na.jpg,cat\npath,label\nHERE/photos/été/c d.jpg,red_fox\na.jpg,cat\n",
    ],
)
def test_each_form_gives_the_same_answers(read, text):
    assert read(text.replace("HERE", str(Path.cwd()))).answers == {0: CAT, 2: FOX}


def test_excels_unicode_text_is_read(read):
    assert read("path\tlabel\r\nété/c d.jpg\tdog\r\n", encoding="utf-16").answers == {2: DOG}


def test_no_class_has_several_spellings_unless_a_class_takes_one(read):
    text = "a.jpg,(no class)\nb.jpg,_no class\nx/twin.jpg,None\ny/twin.jpg,'=1+1"
    assert read(text).answers == {0: NONE, 1: NONE, 3: NONE, 4: Answer("=1+1")}
    assert read(text, ClassList.of(["none", "=1+1"])).answers[3] == Answer("none")


def test_in_results_only_what_a_person_gave_is_a_label(read):
    rows = [
        "photos/a.jpg,cat,0.9,0.2,cat,model,",
        "photos/b.jpg,cat,0.9,0.2,cat,model,dog",
        "photos/été/c d.jpg,dog,0.9,0.2,cat,model,",  # typed over the model's label
        "photos/x/twin.jpg,cat,1,0.2,cat,user,",
        "photos/y/twin.jpg,dog,1,0.2,dog,audit,cat",
    ]
    answers = read(RESULTS + "\n".join(rows)).answers
    assert answers == {1: DOG, 2: DOG, 3: CAT, 4: Answer("cat", audit=True)}
    classified = "path,label,confidence,similarity,correction\na.jpg,cat,1,1,\nb.jpg,cat,1,1,dog"
    assert read(classified).answers == {1: DOG}


def test_an_audited_photo_stays_in_the_audit(read, photos):
    labels = read("path,label,labelled_by\na.jpg,cat,user\na.jpg,cat,audit\nb.jpg,,audit")
    assert (labels.answers, labels.asked) == ({0: Answer("cat", audit=True)}, {0, 1})
    Path("later.csv").write_text("a.jpg,dog")
    both = read_labels(["labels.csv", "later.csv"], photos, CLASSES)
    assert both.answers == {0: Answer("dog", audit=True)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label\n\na.jpg,cow\nb.jpg,hen", "line 3: 'cow' is not one of the classes"),
        ("a.jpg,cat\nb.jpg,cat\nphotos/a.jpg,dog", "line 3: 'photos/a.jpg' has another label on"),
        ("twin.jpg,cat", "line 1: 'twin.jpg' could be x/twin.jpg or y/twin.jpg"),
        ("path,label\n,cat", "line 2: the label 'cat' has no path"),
        ("path\na.jpg", "line 1: a row needs a path and a label"),
        ("path,label,label\na.jpg,cat,dog", "line 1: two columns are named 'label'"),
        (f"path,label\na.jpg,cat\n{RESULTS}", "line 3 starts another table"),
        ("path,label\nother/a.jpg,cat", "names none of these images"),
        ("path,label,class_change\n,cow,gone", "line 2: 'gone' is not 'added'"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, message):
    with pytest.raises(ValueError, match=f"^labels.csv:? {re.escape(message)}"):
        read(text)


def test_a_photo_that_is_gone_or_left_out_gives_its_label_to_no_other(read):
    Path("b.jpg").touch()
    with pytest.warns(UserWarning, match=r"line 2: 'b\.jpg'; line 3: './c d\.jpg'"):
        assert read("a.jpg,cat\nb.jpg,dog\n./c d.jpg,dog").answers == {0: CAT}


def test_paths_start_at_the_file_and_in_results_at_the_working_folder(photos):
    Path("twin.jpg").write_text("another")
    twins = Photos(["twin.jpg", "photos/x/twin.jpg"])
    file = Path("photos/x/labels.csv")
    file.write_text("twin.jpg,cat")
    assert read_labels([file], twins, CLASSES).answers == {1: CAT}
    file.write_text(RESULTS + "twin.jpg,dog,1,1,dog,model,cat")
    assert read_labels([file], twins, CLASSES).answers == {0: CAT}


def test_class_changes_hold_whether_or_not_the_list_has_them(read):
    text = "path,label,class_change\n,kitten,renamed from cat\n,cow,added\na.jpg,cat,\nb.jpg,cow,"
    labels = read(text)
    assert labels.classes.names == ("kitten", "dog", "red_fox", "=1+1", "cow")
    assert labels.classes.descriptions == (("a small cat",), (), (), (), ())
    assert labels.answers == {0: Answer("kitten"), 1: Answer("cow")}
    again = read(text, labels.classes)
    assert (again.classes, again.answers) == (labels.classes, labels.answers)
