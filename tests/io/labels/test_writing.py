"""Writing answers into a labels file that a spreadsheet shares."""

import contextlib
import hashlib
import os
import random
from pathlib import Path

import pytest

from fastta.io.labels import CANT_TELL, Answer, LabelsFile, Photos, read_labels
from tests.io.labels.conftest import CLASSES, RESULTS, text_of

CAT, DOG = Answer("cat"), Answer("dog")
FILE = Path("labels.csv")


def opened(photos, text=None):
    if text is not None:
        FILE.write_text(text, encoding="utf-8")
    return LabelsFile(FILE, photos, CLASSES)


def test_the_file_as_it_is_released(photos):
    file = opened(photos)
    file.answer({0: CAT, 1: Answer(None), 2: Answer("=1+1", audit=True)})
    file.rename_class("cat", "house  cat")
    file.add_class("cow")
    file.merge_classes("dog", "cow")
    file.remove_class("red_fox")
    file.ask({3: "cow"}, [4])
    assert text_of(FILE) == (
        "\ufeffpath,label,labelled_by,photo_hash,class_change,guess,SAVE\n"
        "photos/a.jpg,house cat,user,HASH,,,\n"
        "photos/b.jpg,(no class),user,HASH,,,\n"
        "photos/été/c d.jpg,'=1+1,audit,HASH,,,\n"
        ",house cat,,,renamed from cat,,\n"
        ",cow,,,added,,\n"
        ",dog,,,merged into cow,,\n"
        ",red_fox,,,removed,,\n"
        "photos/x/twin.jpg,,user,HASH,,cow,\n"
        "photos/y/twin.jpg,,audit,HASH,,,\n"
    )
    assert f"sha256-{hashlib.sha256(b'a.jpg').hexdigest()[:16]}-" in FILE.read_text()


def test_all_else_in_the_file_stays_as_it_was_typed(photos):
    top = 'sep=;\nSpring 2025\n\nNote;File;Class\n# doubts below\n"gone";"gone.jpg";cow\n'
    with pytest.warns(UserWarning, match="gone.jpg"):
        file = opened(photos, top + '"two\nlines";a.jpg;dog\n=A1;b.jpg;dog\n;c d.jpg;dog')
    file.answer({0: CAT, 1: None, 2: None, 3: DOG})
    assert text_of(FILE) == (
        "sep=;\nSpring 2025\n\nNote;File;Class;photo_hash;SAVE\n# doubts below\n"
        "gone;gone.jpg;cow;;\n"
        '"two\nlines";a.jpg;cat;HASH;\n=A1;b.jpg;;HASH;\n;photos/x/twin.jpg;dog;HASH;\n'
    )


def test_in_results_an_answer_is_a_correction(photos):
    text = RESULTS + "photos/a.jpg,cat,0.9,0.2,cat,model,\n"
    file = opened(photos, text)
    file.answer({0: DOG})
    assert text_of(FILE).endswith("\nphotos/a.jpg,cat,0.9,0.2,cat,model,dog,HASH,\n")
    file.answer({0: None})
    assert text_of(FILE).endswith("\nphotos/a.jpg,cat,0.9,0.2,cat,model,,HASH,\n")


def test_joined_files_gain_a_column_under_each_header(photos, read):
    opened(photos, "path,label\na.jpg,cat\npath,label\nb.jpg,dog\n").add_class("cow")
    assert (read().answers, read().classes.names[-1]) == ({0: CAT, 1: DOG}, "cow")


def test_a_save_of_an_older_copy_loses_neither_side(photos, read):
    file = opened(photos, "path,label\na.jpg,dog\nb.jpg,dog\n")
    older = FILE.read_text()
    file.answer({0: CAT, 2: CAT, 3: CAT})
    file.rename_class("dog", "hound")
    FILE.write_text(older + "x/twin.jpg,red_fox\ny/twin.jpg,dog\n")
    assert file.refresh() == 3  # two that it lacked, and one with the old name
    hound = Answer("hound")
    assert read().answers == {0: CAT, 1: hound, 2: CAT, 3: Answer("red_fox"), 4: hound}
    assert (file.labels.answers, file.refresh()) == (read().answers, None)


def test_a_file_with_a_fault_is_not_written_over(photos):
    file = opened(photos)
    file.answer({0: CAT})
    FILE.write_text("b.jpg,cow")
    for _ in range(2):
        with pytest.raises(ValueError, match="line 1: 'cow'"):
            file.refresh()
    assert FILE.read_text() == "b.jpg,cow"


def test_a_failed_write_takes_no_answer(photos, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    file = opened(photos, "a.jpg,cat")
    before = FILE.read_text()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        file.answer({0: DOG})
    assert (file.labels.answers, FILE.read_text()) == ({0: CAT}, before)


def test_a_file_that_has_gone_is_written_again(photos, read):
    file = opened(photos)
    assert file.is_saved
    file.answer({0: CAT})
    for path in Path().glob("*labels.csv*"):
        path.unlink()
    assert (file.refresh(), file.is_saved) == (None, False)
    file.save()
    assert (file.is_saved, read().answers) == (True, {0: CAT})


@pytest.mark.parametrize(
    "name",
    ["no class", "(No Class)", "_no class", "no-class", "NoClass", "None", "can\u2019t tell"],
)
def test_no_class_can_be_named_like_an_answer_that_is_no_class(photos, name):
    file = opened(photos)
    for change in (lambda: file.add_class(name), lambda: file.rename_class("cat", name)):
        with pytest.raises(ValueError, match="can't be the name of a class"):
            change()


def test_a_class_named_no_class_by_release_0_2_opens_and_can_be_merged(photos, read):
    file = opened(photos, "path,label,class_change\na.jpg,no class,\n,no class,added")
    assert file.labels.answers == {0: Answer("no class")}
    file.merge_classes("no class", None)
    assert (read().classes, read().answers) == (CLASSES, {0: Answer(None)})


def test_removing_and_merging_are_kept_and_can_be_undone(photos, read):
    file = opened(photos)
    file.answer({0: CAT, 1: DOG, 2: Answer("red_fox", audit=True)})
    before = file.labels.answers
    unmerge, unremove = file.merge_classes("red_fox", "dog"), file.remove_class("cat")
    assert read().classes.names == ("dog", "=1+1")
    assert read().answers == {1: DOG, 2: Answer("dog", audit=True)}
    with pytest.raises(ValueError, match="at least 2 classes"):
        file.remove_class("dog")
    with pytest.raises(ValueError, match="changed again"):
        unmerge()
    unremove()
    unmerge()
    assert (read().classes, read().answers) == (CLASSES, before)


def test_a_removed_class_gets_its_answers_back_in_a_later_run(photos):
    file = opened(photos, "a.jpg,cat")
    file.remove_class("cat")
    file = opened(photos)
    assert (file.add_class("Cat"), file.labels.classes, file.labels.answers) == (
        "cat",
        CLASSES,
        {0: CAT},
    )


def test_a_new_name_reaches_the_photos_of_other_runs(photos, read):
    file = opened(photos)
    file.answer({0: Answer(file.add_class("cow")), 1: CAT})
    with pytest.warns(UserWarning, match="a.jpg"):
        opened(Photos(["photos/b.jpg"])).rename_class("cow", "calf")
    assert "photos/a.jpg,calf" in FILE.read_text()


def test_cant_tell_is_neither_a_label_nor_no_class(photos, read):
    opened(photos).answer({0: CANT_TELL})
    labels = read()
    assert (labels.answers, labels.unsure, labels.answer_for(0)) == ({}, {0}, CANT_TELL)
    typed = read("path,label,labelled_by\na.jpg,cant tell,audit\nb.jpg,Can't tell,user")
    assert (typed.answers, typed.unsure) == ({}, {0})


AWKWARD_FILES = [
    *("=A1.jpg", "# a/b.jpg", " lead.jpg", "trail.jpg ", 'q"uote,;\t.jpg', "line\nbreak.jpg"),
    *("cr\r.jpg", "caf\udce9.jpg", "é.jpg", "e\u0301.jpg", "A.jpg", "a.jpg", "back\\slash.jpg"),
    *("~", "path", "'-1.jpg", "../outside.jpg"),
]
AWKWARD_CLASSES = [
    *("cat", "Cat", "dog", "none", "no class", "(no class)", "-1", "'-1", "a,b;c", '"', "label"),
    *("# x", "added", "renamed from cat", "<b>", "é", "```", "sep=;", " ", "path"),
]


@pytest.mark.parametrize("seed", range(24))
def test_after_any_changes_the_file_says_what_was_answered(seed):
    Path("in/# a").mkdir(parents=True)
    for number, name in enumerate(AWKWARD_FILES if seed % 3 else ()):  # missing ones have no hash
        with contextlib.suppress(OSError):  # a name that this system refuses
            Path("in", name).write_text(str(number))
    os.chdir("in")
    rng, photos = random.Random(seed), Photos(AWKWARD_FILES)
    start = ["\n", "./a.jpg,cat,note", "Label;Path\ncat;a.jpg", RESULTS + "a.jpg,cat,1,1,cat,user,"]
    file = opened(photos, start[seed % 4])
    names, answers = set(CLASSES.names), {11: CAT} if seed % 4 else {}
    for _ in range(40):
        old, other = rng.sample(sorted(names), 2)
        new, action = rng.choice(AWKWARD_CLASSES), rng.random()
        if action < 0.5:
            answer = rng.choice([None, Answer(None), Answer(old), Answer(old, audit=True)])
            given = dict.fromkeys(rng.sample(range(len(photos)), 3), answer)
            file.answer(given)
            answers = {index: answer for index, answer in (answers | given).items() if answer}
            continue
        members = {index: answer for index, answer in answers.items() if answer.label == old}
        with contextlib.suppress(ValueError):  # a refused change must change nothing
            if action < 0.65:
                names.add(file.add_class(new))
            elif action < 0.7:
                undo = file.remove_class(old) if action < 0.67 else file.merge_classes(old, other)
                undo()
            elif action < 0.75:
                file.answer(dict.fromkeys(members))
                answers = {index: a for index, a in answers.items() if index not in members}
                file.remove_class(old)
                names.remove(old)
            else:
                if action < 0.82:
                    file.merge_classes(old, new := other)
                else:
                    new = file.rename_class(old, new)
                names = names - {old} | {new}
                answers |= {index: answer._replace(label=new) for index, answer in members.items()}
        saved = read_labels([FILE], photos, CLASSES)
        assert (sorted(saved.classes.names), saved.answers) == (sorted(names), answers)
        assert (saved.classes, saved.answers) == (file.labels.classes, file.labels.answers)
