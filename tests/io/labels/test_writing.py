"""Writing answers into a labels file that a spreadsheet shares."""

import contextlib
import random
from pathlib import Path

import pytest

from fastta.io.labels import Answer, LabelsFile, Photos, read_labels
from tests.io.labels.conftest import CLASSES, RESULTS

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
    file.ask({3: "dog"}, [4])
    assert FILE.read_bytes().decode() == (
        "\ufeffpath,label,labelled_by,class_change,guess\n"
        "photos/a.jpg,house cat,user,,\n"
        "photos/b.jpg,(no class),user,,\n"
        "photos/été/c d.jpg,'=1+1,audit,,\n"
        ",house cat,,renamed from cat,\n"
        ",cow,,added,\n"
        "photos/x/twin.jpg,,user,,dog\n"
        "photos/y/twin.jpg,,audit,,\n"
    )


def test_all_else_in_the_file_stays_as_it_was_typed(photos):
    top = 'sep=;\nSpring 2025\n\nNote;File;Class\n# doubts below\n"gone";"gone.jpg";cow\n'
    with pytest.warns(UserWarning, match="gone.jpg"):
        file = opened(photos, top + '"two\nlines";a.jpg;dog\n=A1;b.jpg;dog\n;c d.jpg;dog')
    file.answer({0: CAT, 1: None, 2: None, 3: DOG})
    assert FILE.read_text() == top + '"two\nlines";a.jpg;cat\n=A1;b.jpg;\n;photos/x/twin.jpg;dog\n'


def test_in_results_an_answer_is_a_correction(photos):
    text = RESULTS + "photos/a.jpg,cat,0.9,0.2,cat,model,\n"
    file = opened(photos, text)
    file.answer({0: DOG})
    assert FILE.read_text() == text.replace("model,", "model,dog")
    file.answer({0: None})
    assert FILE.read_text() == text


def test_joined_files_gain_a_column_under_each_header(photos, read):
    opened(photos, "path,label\na.jpg,cat\npath,label\nb.jpg,dog\n").add_class("cow")
    assert (read().answers, read().classes.names[-1]) == ({0: CAT, 1: DOG}, "cow")


def test_a_save_of_an_older_copy_loses_neither_side(photos, read):
    file = opened(photos, "path,label\na.jpg,dog\nb.jpg,dog\n")
    older = FILE.read_text()
    file.answer({0: CAT, 2: CAT, 3: CAT})
    file.rename_class("dog", "hound")
    FILE.write_text(older + "x/twin.jpg,red_fox\ny/twin.jpg,dog\n")
    assert file.refresh() == 2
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
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        file.answer({0: DOG})
    assert (file.labels.answers, FILE.read_text()) == ({0: CAT}, "a.jpg,cat")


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
def test_after_any_changes_the_file_says_what_was_answered(tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.fsync", lambda _: None)
    rng, photos = random.Random(seed), Photos(AWKWARD_FILES)
    start = ["\n", "./a.jpg,cat,note", "Label;Path\ncat;a.jpg", RESULTS + "a.jpg,cat,1,1,cat,user,"]
    file = opened(photos, start[seed % 4])
    names, answers = list(CLASSES.names), {11: CAT} if seed % 4 else {}
    for _ in range(40):
        old, new, action = rng.choice(names), rng.choice(AWKWARD_CLASSES), rng.random()
        if action < 0.6:
            answer = rng.choice([None, Answer(None), Answer(old), Answer(old, audit=True)])
            given = dict.fromkeys(rng.sample(range(len(photos)), 3), answer)
            file.answer(given)
            answers = {index: answer for index, answer in (answers | given).items() if answer}
            continue
        with contextlib.suppress(ValueError):  # a refused change must change nothing
            if action < 0.7:
                names.append(file.add_class(new))
            elif action < 0.8:
                file.remove_class(old)
                names.remove(old)
            else:
                names[names.index(old)] = new = file.rename_class(old, new)
                answers |= {i: Answer(new, a.audit) for i, a in answers.items() if a.label == old}
        saved = read_labels([FILE], photos, CLASSES)
        assert (list(saved.classes.names), saved.answers) == (names, answers)
        assert (saved.classes, saved.answers) == (file.labels.classes, file.labels.answers)
