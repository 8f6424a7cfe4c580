import pytest
import torch
from torch.nn.functional import normalize, pad
from torch.testing import assert_close

from fastta import Collection
from fastta.methods.joint import questions, teaching
from fastta.methods.joint.regression import Ridge
from fastta.methods.joint.trouble import NameTrouble
from tests.synthetic import clip_like


def accuracy(logits, labels):
    return (logits.argmax(1) == labels).float().mean().item()


def meaningless(text, features):
    """Text features that the images hardly show."""
    noise = torch.randn(text.shape, generator=torch.Generator().manual_seed(3))
    main_directions = torch.linalg.svd(features, full_matrices=False)[2][:12]
    return normalize(noise - noise @ main_directions.T @ main_directions)


def answer_suggestions(collection, labels, rounds):
    for _ in range(rounds):
        asked = collection.suggest(6)
        collection.teach(asked, labels[asked])


@pytest.mark.parametrize("kind", ["misleading", "meaningless"])
def test_labels_overrule_bad_names_on_own_and_later_images(sample, kind):
    text, features, aux, labels = sample
    text = text.roll(1, 0) if kind == "misleading" else meaningless(text, features)
    collection = Collection(features[:240], text, aux=aux[:240])
    assert accuracy(collection.logits, labels[:240]) < 0.5
    answer_suggestions(collection, labels, 3)
    assert accuracy(collection.logits, labels[:240]) > 0.95
    assert accuracy(collection.predict(features[240:], aux=aux[240:]), labels[240:]) > 0.95
    assert collection.name_trouble == NameTrouble("contradicted")


def test_two_swapped_names_are_mended_and_named(sample):
    text, features, aux, labels = sample
    collection = Collection(features, text[[1, 0, 2, 3, 4, 5]], aux=aux)
    collection.teach(range(30), labels[:30])
    assert accuracy(collection.logits, labels) > 0.95
    assert collection.name_trouble == NameTrouble("contradicted", (0, 1))


def test_corrections_alone_do_not_discredit_good_names(sample):
    text, features, _, labels = sample
    collection = Collection(features, text)
    before = accuracy(collection.logits, labels)
    mistakes = (collection.logits.argmax(1) != labels).nonzero()[:10, 0]
    collection.teach(mistakes, labels[mistakes])
    assert accuracy(collection.logits, labels) > before
    assert collection.name_trouble is None


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("count", [1, 33])
def test_correct_labels_keep_what_was_found_without_them(monkeypatch, is_large, count):
    if is_large:
        monkeypatch.setattr(teaching, "MOST_LOGITS_SWAYED", 1)
    text, features, labels = clip_like(20, 48, 600)
    looks, noise = torch.randn(620, 24, generator=torch.Generator().manual_seed(0)).split([20, 600])
    collection = Collection(features, text, aux=looks[labels] + noise)
    before = accuracy(collection.logits[count:], labels[count:])
    assert before > accuracy(features @ text.T, labels) + 0.3
    collection.teach(range(count), labels[:count])
    assert accuracy(collection.logits[count:], labels[count:]) > before - 0.005


def test_names_that_are_guesses_get_a_warning_and_less_confidence(sample):
    text, features, aux, _ = sample
    assert Collection(features, text, aux=aux).name_trouble is None
    # What sets these names apart lies mostly in six directions that no image has.
    unseen = torch.cat([text, 20 * torch.eye(6)], 1)
    guessing = Collection(pad(features, (0, 6)), unseen, aux=aux, logit_scale=2000)
    assert guessing.name_trouble == NameTrouble("poor fit")
    assert guessing.logits.softmax(1).max() < 0.7


def test_forgetting_restores_every_result(sample):
    text, features, aux, labels = sample
    collection = Collection(features, text, aux=aux)
    for count in (0, 10):
        collection.teach(range(count), labels[:count])
        logits, asked = collection.logits, collection.suggest(5)
        collection.teach([20, 21], [None, 3])
        assert not torch.equal(collection.logits[30:], logits[30:])
        collection.forget([20, 21])
        assert torch.equal(collection.logits, logits)
        assert collection.suggest(5) == asked


def test_wrong_labels_are_disputed_and_stay_final(sample):
    text, features, aux, labels = sample
    collection = Collection(features, text, aux=aux)
    collection.teach(range(300), labels)
    assert len(collection.disputed) <= 2
    wrong, given = [3, 50, 200], [(labels[3] + 1) % 6, (labels[50] + 2) % 6, None]
    collection.teach(wrong, given)
    assert sorted(collection.disputed[:3]) == wrong
    assert collection.to_check[wrong].all()
    assert collection.logits[wrong[:2]].argmax(1).tolist() == given[:2]
    assert torch.equal(collection._model_view(wrong).argmax(1), labels[wrong])


def test_the_names_alone_dispute_no_label(sample):
    text, features, aux, labels = sample
    collection = Collection(features, text, aux=aux)
    collection.teach(0, (labels[0] + 1) % 6)
    assert collection.disputed == []


def test_a_copy_of_a_taught_image_has_its_label(sample):
    text, features, _, labels = sample
    collection = Collection(torch.cat([features, features[:2]]), text)
    collection.teach([0, 1], [(labels[0] + 1) % 6, None])
    assert torch.equal(collection.logits[300], collection.logits[0])
    assert collection.rejected[301]
    assert not {300, 301} & set(collection.suggest(400))


@pytest.mark.parametrize("candidates", [40, 400])
def test_questions_find_a_small_class_under_bad_names(sample, monkeypatch, candidates):
    monkeypatch.setattr(questions, "CANDIDATES", candidates)
    text, features, aux, labels = sample
    rows = (labels != 5) | ((labels == 5).cumsum(0) <= 15)
    collection = Collection(features[rows], meaningless(text, features), aux=aux[rows])
    answer_suggestions(collection, labels[rows], 3)
    assert set(collection.taught.values()) == set(range(6))
    assert sorted([*collection.suggest(999), *collection.taught]) == list(range(len(collection)))


@pytest.mark.parametrize("count", [5, 30])
def test_the_ridge_leaves_each_row_out_exactly(count):
    generator = torch.Generator().manual_seed(0)
    rows, targets = torch.randn(count, 11, generator=generator).split([8, 3], 1)
    weights, intercepts = Ridge(rows[1:], 0.5, 0.3).fit(targets[1:])
    left_out = Ridge(rows, 0.5, 0.3).left_out(targets)
    assert_close(left_out[0], weights @ rows[0] + intercepts, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("count", "classes"), [(1, 6), (2, 2), (5, 2)])
@pytest.mark.parametrize("label", [0, None])
def test_a_few_taught_images_get_sound_results(sample, count, classes, label):
    text, features, _, _ = sample
    few = torch.cat([features[:count], torch.zeros(1, 48)])
    collection = Collection(few, text[:classes], min_similarity="auto")
    collection.teach([0, count], [label, 0])
    assert collection.logits.isfinite().all()
    assert collection.predict(features[:3]).isfinite().all()
    assert collection.rejected[0] == (label is None)
    assert len(collection.suggest(9)) == count - 1
    assert (collection.disputed, collection.name_trouble) == ([], None)
