"""`fastta.tag`, and how its result follows answers."""

from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from fastta import TagCollection
from fastta.demo import MODEL
from fastta.io.classes import read_tags
from fastta.io.labels import Photos, TagAnswer, TagAnswers
from fastta.jobs.tags.results import result_rows
from fastta.jobs.tags.tagging import TagFolder
from tests.jobs.folder.conftest import PATHS, PICTURES, TRUTH
from tests.jobs.tags.conftest import TAGS
from tests.models.test_transformers import parts

FIRST = TAGS[0]


def truth_of(images):
    return {image: TRUTH[image] == FIRST for image in images}


def test_each_image_has_the_tags_above_one_half(tag):
    tagged = tag()
    assert [prediction.path for prediction in tagged] == PATHS
    for prediction, row in zip(tagged, tagged.probabilities, strict=True):
        assert prediction.tags == tuple(name for name, p in zip(TAGS, row, strict=True) if p > 0.5)
    assert 0 < tagged.probabilities.min() <= tagged.probabilities.max() < 1
    assert tuple(TRUTH[image] for image in tagged.probabilities.argmax(0)) == TAGS
    assert [prediction.path for prediction in tagged[-2:]] == PATHS[-2:]


def test_one_tag_and_images_without_paths_will_do(tag):
    tagged = tag(images=iter(PICTURES[:20]), tags=FIRST)
    assert (tagged.tags, tagged.probabilities.shape, tagged[0].path) == ((FIRST,), (20, 1), None)


def test_regions_and_the_bias_reach_the_method(tag, monkeypatch):
    made = Mock(wraps=TagCollection)
    monkeypatch.setattr("fastta.jobs.tags.tagging.TagCollection", made)
    model = parts("siglip")
    model[0].logit_bias.data.fill_(-7)
    assert tag(images=PATHS[:8], model=model, store=False).probabilities.isfinite().all()
    assert made.call_args.kwargs["regions"].shape[:2] == (8, 9)
    assert made.call_args.kwargs["logit_bias"] == -7


def test_an_unreadable_image_gets_an_error_whatever_was_answered(tag):
    Path(PATHS[0]).write_bytes(b"no image")
    tagged = tag()
    tagged.teach(FIRST, {0: True})
    assert (tagged[0].tags, tagged[0].probabilities) == ((), None)
    assert "not an image" in tagged[0].error
    assert 0 not in tagged.suggest(60, TAGS[1]) + tagged.audit.sample(60, TAGS[1])


def test_an_answer_is_final_and_moves_its_own_tag(tag):
    tagged = tag()
    before, answers = tagged.probabilities, truth_of(tagged.suggest(8, FIRST))
    tagged.teach(FIRST.upper(), answers)
    moved = (tagged.probabilities != before).sum(0).tolist()
    assert moved[0] > len(answers) == 8
    assert moved[1:] == [0, 0]
    assert {image: tagged.probabilities_of(0)[image] for image in answers} == answers
    assert not answers.keys() & set(tagged.suggest(60, FIRST))


def test_an_audits_answer_is_final_and_never_spreads(tag):
    tagged = tag()
    before = tagged.probabilities_of(FIRST)
    sample = tagged.audit.sample(4, FIRST)
    tagged.audit.record(FIRST, dict.fromkeys(sample, False))
    tagged.teach(FIRST, dict.fromkeys(sample, True))
    before[sample] = 1
    assert torch.equal(tagged.probabilities_of(FIRST), before)
    assert tagged.audit.quality(FIRST).checked == 4
    assert not set(sample) & {*tagged.audit.sample(60, FIRST), *tagged.suggest(60, FIRST)}


def test_half_of_a_sample_is_tagged_for_as_long_as_those_last(tag, monkeypatch):
    tagged = tag()
    probabilities = torch.tensor([0.9] * 8 + [0.1] * 52)
    monkeypatch.setattr(tagged.collection, "probabilities_of", lambda _: probabilities)
    small, large = ([image < 8 for image in tagged.audit.sample(n, FIRST)] for n in (12, 30))
    assert (len(small), sum(small), len(large), sum(large)) == (12, 6, 30, 8)
    assert small not in (sorted(small), [True, False] * 6)  # which would give the guesses away


def test_the_intervals_hold_the_truth_and_close_on_it(tag):
    tagged = tag()
    tagged.teach(FIRST, truth_of(tagged.suggest(4, FIRST)))
    tagged.audit.record(FIRST, truth_of(tagged.audit.sample(12, FIRST)))
    found = [truth for truth, image in zip(TRUTH, tagged, strict=True) if FIRST in image.tags]
    recall = tagged.audit.quality(FIRST).recall
    assert recall.low < found.count(FIRST) / TRUTH.count(FIRST) <= recall.high
    tagged.audit.record(FIRST, truth_of(tagged.audit.sample(60, FIRST)))
    assert tagged.audit.quality(FIRST).recall.low == 1


@pytest.mark.parametrize(
    ("name", "answers", "why"),
    [
        ("unicorn", {0: True}, "not one of the tags"),
        (3, {0: True}, "a tag's index"),
        (FIRST, {60: True}, "an index"),
        (FIRST, {0: True, 1: "no"}, "True or False"),
    ],
)
def test_a_bad_answer_is_refused_and_changes_nothing(tag, name, answers, why):
    tagged = tag()
    with pytest.raises(ValueError, match=why):
        tagged.teach(name, answers)
    assert not tagged.answers(FIRST)


def test_a_files_answers_replace_all_earlier_ones(tag):
    tagged = tag()
    before, given = tagged.probabilities, TagAnswers(Photos(PATHS), read_tags(TAGS))
    given.answers[1] = {0: TagAnswer(True), 1: TagAnswer(False, True), 2: TagAnswer(None, True)}
    assert (tagged._apply(given), tagged._apply(given)) == ([1], [])
    assert (tagged.answers(1), tagged.audit.answers(1)) == ({0: True, 1: False}, {1: False})
    assert 2 not in tagged.audit.sample(60, 1)
    tagged._apply(TagAnswers(given.photos, given.tags))
    assert torch.equal(tagged.probabilities, before)


@pytest.mark.usefixtures("folder")
def test_parts_can_be_taught_but_neither_measured_nor_delivered(monkeypatch):
    monkeypatch.setattr("fastta.jobs.folder.reading.FIRST_WAIT", 0)
    given = TagAnswers(Photos(PATHS), read_tags(TAGS))
    given.answers[0] = {image: TagAnswer(said) for image, said in truth_of(range(40)).items()}
    photos = TagFolder.read(PATHS, given.tags, None, given)
    setup = photos.setup(model=MODEL, aux_model="none", device="cpu", batch_size=32)
    part, whole = photos.parts(setup, None)
    assert (len(part), len(part.unread), len(whole.unread)) == (60, 28, 0)
    assert part.probabilities[list(part.unread)].isnan().all()
    assert part.unread.isdisjoint(part.suggest(60, FIRST))
    assert part.audit.sample(5, FIRST) == []
    with pytest.raises(ValueError, match="not been read"):
        result_rows(part)


def test_photos_that_a_saved_classifier_has_learned_cannot_judge_it(tag):
    first = tag()
    checked = truth_of(first.audit.sample(8, FIRST))
    first.audit.record(FIRST, checked)
    first.save("mine.safetensors")
    second = tag(tags=None, start_from="mine.safetensors")
    assert checked.keys().isdisjoint(second.audit.sample(60, FIRST))
    second.audit.record(FIRST, checked)
    assert second.audit.quality(FIRST).checked == 0


def test_rows_by_index_share_one_table_until_an_answer_changes(tag):
    tagged = tag()
    collection = tagged.collection
    collection.probabilities_of = Mock(wraps=collection.probabilities_of)
    rows = [tagged[index].probabilities for index in range(len(tagged))]
    assert collection.probabilities_of.call_count == len(TAGS)
    assert torch.equal(torch.stack(rows), tagged.probabilities)

    collection.teach([0], 1, [True])
    assert tagged[0].probabilities[1] == 1
    collection.forget([0], 1)
    assert torch.equal(tagged[0].probabilities, rows[0])
    for is_present in (True, False):
        tagged.audit.record(1, {0: is_present})
        assert tagged[0].probabilities[1] == is_present
