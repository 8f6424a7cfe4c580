"""A folder that is read in parts."""

from pathlib import Path

import pytest

from fastta.demo import CLASSES, MODEL
from fastta.io.classes import ClassList
from fastta.io.labels import Answer, Labels, Photos
from fastta.jobs.folder import reading
from fastta.jobs.folder.labelling import Folder
from fastta.jobs.folder.results import result_rows
from fastta.jobs.folder.sampling import audit_order
from tests.jobs.folder.conftest import PATHS

BATCH = 20


@pytest.fixture(autouse=True)
def _a_part_after_each_batch(folder, monkeypatch):
    monkeypatch.setattr(reading, "FIRST_WAIT", 0)


def job(answers=(), store=False):
    given = Labels(Photos(PATHS), ClassList.of(CLASSES), answers=dict(answers))
    folder = Folder.read(PATHS, CLASSES, None, "auto", given)
    models = {"model": MODEL, "aux_model": "none", "device": "cpu"}
    return folder, folder.setup(**models, batch_size=BATCH, store=store)


def parts(**options):
    folder, setup = job(**options)
    return folder.parts(setup, None)


def test_parts_grow_under_the_same_indices_and_end_as_label_does():
    first, second, last = parts()
    assert [len(part.unread) for part in (first, second, last)] == [40, 20, 0]
    assert first.unread > second.unread
    assert {row // BATCH for row in set(range(60)) - first.unread} == {0, 1, 2}
    for part in (first, second):
        assert [prediction.path for prediction in part] == PATHS
        assert {row for row, prediction in enumerate(part) if prediction.error} == part.unread
        assert part.unread.isdisjoint(part.suggest(60))
    folder, setup = job()
    assert result_rows(last, 3) == result_rows(folder.whole(setup, None), 3)


def test_no_answer_is_lost_or_moved_while_its_photo_waits():
    answers = {row: Answer(CLASSES[row % 3]) for row in range(0, 60, 2)}
    first, *_, last = parts(answers=answers)
    assert len(answers.keys() - first.unread) == BATCH // 2
    assert len(first.suggest(60)) == BATCH // 2
    for part in (first, last):
        assert dict(part.collection.taught) == {row: row % 3 for row in answers}
        for row in answers.keys() - part.unread:
            assert part[row].label == answers[row].label


def test_a_few_answers_are_all_in_the_first_part():
    waiting = sorted(next(parts()).unread)[:5]
    assert next(parts(answers=dict.fromkeys(waiting, Answer("star")))).unread.isdisjoint(waiting)


def test_a_part_is_not_audited_or_delivered():
    first = next(parts())
    assert first.audit.sample(5) == []
    for deliver in (
        lambda: first.audit.accuracy,
        lambda: result_rows(first, 3),
        lambda: first.save("mine.safetensors"),
    ):
        with pytest.raises(ValueError, match="40 of the images have not been read yet"):
            deliver()
    # The audit does not begin with what the first questions have left over.
    assert first.unread & set(audit_order(Photos(PATHS).names)[:BATCH])


def test_a_part_waits_for_a_photo_that_can_be_read():
    for row in set(range(60)) - next(parts()).unread:
        Path(PATHS[row]).write_text("not a photo")
    assert [len(part.unread) for part in parts()] == [20, 0]
