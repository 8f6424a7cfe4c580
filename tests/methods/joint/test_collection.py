from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

import fastta
from fastta import Collection
from fastta.io.records import write_record
from fastta.methods.joint import graph, search
from fastta.state.records import read_record
from tests.synthetic import clip_like


def accuracy(logits, labels):
    return (logits.argmax(1) == labels).float().mean().item()


def test_it_beats_zero_shot_on_its_own_images_and_on_later_ones(sample):
    text, features, aux, labels = sample
    collection = Collection(features[:200], text, aux=aux[:200])
    zero_shot = features @ text.T
    assert accuracy(collection.logits, labels[:200]) > accuracy(zero_shot[:200], labels[:200]) + 0.1
    later = collection.predict(features[200:], aux=aux[200:])
    assert accuracy(later, labels[200:]) > accuracy(zero_shot[200:], labels[200:]) + 0.1


def test_neither_the_order_of_images_nor_of_labels_changes_a_bit(sample):
    text, features, aux, labels = sample
    order = torch.randperm(300, generator=torch.Generator().manual_seed(0))
    place = order.argsort()
    first = Collection(features, text, aux=aux, min_similarity="auto")
    first.teach([3, 4, 5], [labels[3], None, labels[5]])
    second = Collection(features[order].numpy(), text.numpy(), aux=aux[order].numpy())
    for index, label in [(5, 0), (9, 1), (4, -1), (5, labels[5]), (3, labels[3])]:
        second.teach(place[index], label)
        second.suggest(1)
    second.forget(place[9])
    second.min_similarity = "auto"
    for name in ("logits", "similarity", "rejected", "to_check"):
        assert torch.equal(getattr(first, name)[order], getattr(second, name))
    assert first.suggest(5) == order[second.suggest(5)].tolist()
    assert first.neighbours(7, 5) == order[second.neighbours(place[7], 5)].tolist()


@pytest.mark.parametrize("count", [0, 1, 2, 5])
@pytest.mark.parametrize("identical", [False, True])
def test_a_few_images_get_sound_results(sample, count, identical):
    text, features, _, _ = sample
    few = features[[0] * count if identical else list(range(count))]
    collection = Collection(few, text, min_similarity="auto")
    assert collection.logits.shape == (count, 6)
    assert collection.logits.isfinite().all()
    assert collection.predict(features[:3]).isfinite().all()
    assert len(collection.suggest(9)) == (min(count, 1) if identical else count)
    assert collection.to_check.shape == collection.rejected.shape == (count,)


def test_a_saved_collection_opens_whole(sample, tmp_path):
    text, features, aux, _ = sample
    collection = Collection(features, text, aux=aux, logit_scale=80, min_similarity="auto")
    collection.teach([1, 2], [4, None])
    collection.save(tmp_path / "saved")
    loaded = fastta.load(tmp_path / "saved")
    assert loaded.taught == {1: 4, 2: -1}
    assert loaded.min_similarity == collection.min_similarity
    assert torch.equal(loaded.logits, collection.logits)


def test_a_file_of_format_version_2_still_opens():
    loaded = fastta.load(Path(__file__).with_name("collection-v2.safetensors"))
    assert (len(loaded), loaded.taught, loaded.min_similarity) == (12, {1: 2, 4: -1}, 0.05)
    assert loaded.logits.shape == (12, 3)
    assert loaded.logits.isnan().any(1).nonzero().tolist() == [[11]]
    assert torch.equal(loaded.logits[0], loaded.logits[10])
    assert loaded.predict(torch.ones(1, 16), aux=torch.ones(1, 8)).isfinite().all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"text": None}, "it lacks text"),
        ({"points": torch.tensor([0, 99])}, "points must name a row"),
        ({"aux": torch.full((10, 8), torch.nan)}, "finite fp32 rows"),
        ({"taught": torch.tensor([[0, 3]])}, "a label"),
    ],
)
def test_a_file_with_wrong_contents_is_refused(tmp_path, change, message):
    record = read_record(Path(__file__).with_name("collection-v2.safetensors"))
    tensors = {k: v for k, v in (record.tensors | change).items() if v is not None}
    write_record(tmp_path / "changed", replace(record, tensors=tensors))
    with pytest.raises(ValueError, match=message):
        fastta.load(tmp_path / "changed")


def test_one_image_gets_the_text_models_answer(sample):
    text, features, _, _ = sample
    probabilities = Collection(features[:1], text).logits.softmax(1)
    assert_close(probabilities, (100 * features[:1] @ text.T).softmax(1), atol=2e-3, rtol=0)


def test_unusable_rows_and_copies_change_no_other_image(sample):
    text, features, aux, _ = sample
    more, more_aux = torch.cat([features, features[:40]]), torch.cat([aux, aux[:40]])
    more[300, 0], more[301], more_aux[302, 1] = torch.nan, 0, torch.inf
    collection = Collection(more, text, aux=more_aux)
    assert torch.equal(collection.logits[:300], Collection(features, text, aux=aux).logits)
    assert torch.equal(collection.logits[303:], collection.logits[3:40])
    assert collection.logits[300:303].isnan().all()
    assert not {300, 301, 302} & {*collection.suggest(400), *collection.neighbours(0, 400)}


def test_a_collection_in_which_everything_is_rejected_still_answers(sample):
    text, features, _, _ = sample
    collection = Collection(features, text, min_similarity=1)
    assert collection.rejected.all()
    assert torch.equal(collection.logits.argmax(1), (features @ text.T).argmax(1))
    assert (collection.suggest(3), collection.to_check.any()) == ([], False)


@pytest.mark.parametrize("present", [1, 2])
def test_absent_classes_are_not_filled(sample, present):
    text, features, aux, labels = sample
    rows = labels < present
    logits = Collection(features[rows], text, aux=aux[rows]).logits
    assert accuracy(logits, labels[rows]) > max(
        accuracy(features[rows] @ text.T, labels[rows]), 0.9
    )


def test_under_a_sure_model_a_class_does_not_swallow_one_that_looks_alike():
    generator = torch.Generator().manual_seed(0)
    labels = torch.arange(20).repeat_interleave(torch.tensor([30, 15, *[20] * 16, 150, 150]))
    text = torch.eye(20, 64)
    # Only a faint trace of its name tells class 1 from class 0, and the second model sees none.
    looks = torch.randn(20, 44 + 24, generator=generator)[labels.where(labels != 1, 0)]
    looks, aux = (looks + 0.5 * torch.randn(looks.shape, generator=generator)).split([44, 24], 1)
    traces = text[labels, :20] * torch.where(labels < 2, 0.15, 1.0)[:, None]
    traces[labels < 2, :2] += 0.8
    collection = Collection(torch.cat([traces, looks], 1), text, aux=aux)
    assert torch.equal(collection.logits.argmax(1), labels)


def test_one_faint_class_for_nearly_all_images_leaves_the_models_answers(sample):
    _, features, aux, _ = sample
    directions = torch.linalg.svd(features - features.mean(0), full_matrices=False)[2]
    text = torch.cat([0.05 * directions[:6], torch.eye(6)], 1)
    text[0, :48] += 0.25 * features.mean(0)
    features = torch.cat([features, torch.zeros(300, 6)], 1)
    own = (features @ normalize(text).T).argmax(1)
    assert 0.9 < (own == 0).float().mean() < 1
    collection = Collection(features, text, aux=aux)
    assert torch.equal(collection.logits.argmax(1), own)
    assert torch.equal(collection.predict(features, aux=aux).argmax(1), own)
    assert collection.name_trouble.kind == "poor fit"


def test_a_label_is_final_and_one_labelled_class_spreads(sample):
    text, features, aux, labels = sample
    collection = Collection(features, text, aux=aux)
    before = collection.logits.softmax(1)[:, 1]
    taught, others = (labels == 0).nonzero()[:, 0].tensor_split([8])
    collection.teach(taught, [1] * 8)
    after = collection.logits.softmax(1)[:, 1]
    assert (after[taught] == 1).all()
    assert after[others].mean() > 2 * before[others].mean()


def test_marks_and_suggestions_go_where_the_mistakes_are(sample):
    text, features, _, labels = sample
    collection = Collection(features, text)
    wrong = (collection.logits.argmax(1) != labels).float()
    assert collection.to_check.sum() == 30
    assert wrong[collection.to_check].mean() > 2 * wrong.mean()
    assert wrong[collection.suggest(30)].mean() > 1.3 * wrong.mean()
    first, second = collection.suggest(2)
    assert first not in collection.suggest(5, exclude=[first])
    collection.teach(second, labels[second])
    assert second not in collection.suggest(300)


def test_labels_follow_their_classes(sample):
    text, features, aux, _ = sample
    collection = Collection(features, text, aux=aux, min_similarity="auto")
    collection.teach([0, 1, 2], [5, 0, None])
    collection.suggest(1)
    collection.set_classes(text[[5, 1, 2]], [5, 1, None])
    fresh = Collection(features, text[[5, 1, 2]], aux=aux, min_similarity="auto")
    fresh.teach([0, 2], [0, None])
    assert collection.taught == fresh.taught
    assert torch.equal(collection.logits, fresh.logits)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_neither_the_device_nor_the_blocks_change_the_results(sample, device, monkeypatch):
    text, features, aux, _ = sample
    results = []
    for where, elements in [("cpu", 2**20), (device, 1)]:
        monkeypatch.setitem(graph.BLOCK_ELEMENTS, where, elements)
        collection = Collection(features.to(where), text, aux=aux)
        collection.teach([0, 1], [3, None])
        results.append(collection.logits.softmax(1).cpu())
    assert_close(*results, atol=2e-3, rtol=0)


@pytest.fixture
def small_cells(monkeypatch):
    """Switches to the approximate search when called."""

    def switch():
        monkeypatch.setitem(search.EXACT_LIMITS, "cpu", 0)
        monkeypatch.setattr(search, "CELL_SIZE", 32)
        monkeypatch.setattr(search, "QUERIES_AT_ONCE", 200)

    return switch


@pytest.mark.parametrize("among_themselves", [True, False])
def test_the_approximate_search_finds_nearly_the_same_neighbours(small_cells, among_themselves):
    _, features, _ = clip_like(20, 30, 2000)
    rows, queries = (features, None) if among_themselves else features.split(1700)
    exact = search.find_neighbours(rows, 16, queries)
    small_cells()
    found = search.find_neighbours(rows, 16, queries)
    assert not among_themselves or (found.indices != found.owners).all()
    assert found.indices.sort().values.diff().all()
    assert 0.6 < (found.indices[:, :, None] == exact.indices[:, None]).any(2).float().mean() < 1
    asked = features if among_themselves else queries
    assert_close(found.cosines, (asked[:, None] * rows[found.indices]).sum(2))


def test_the_approximate_search_copes_with_empty_cells(small_cells):
    small_cells()
    found = search.find_neighbours(torch.eye(2).repeat(200, 1), 16)
    assert (found.cosines == 1).all()
    assert (found.indices % 2 == found.owners % 2).all()
