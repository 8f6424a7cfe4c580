"""What examples do to a GaussianCache."""

import pytest
import torch

from fastta import GaussianCache
from fastta.evaluation.metrics import accuracy
from tests.methods.gaussian.cases import assert_close, aux_of, in_batches, stream

TEXT, FEATURES, LABELS = stream(640)
AUX = aux_of(LABELS)
STREAM = slice(140, None)


def top_1(text, rows, among=None):
    cache = GaussianCache(text)
    cache.teach(FEATURES[rows], LABELS[rows])
    logits, labels = cache.step(FEATURES[STREAM]), LABELS[STREAM]
    scored = torch.ones_like(labels, dtype=torch.bool) if among is None else among[STREAM]
    return accuracy(logits[scored], labels[scored])


def first_of(label, count):
    return (label == LABELS).nonzero()[:count, 0]


def test_examples_overrule_a_list_of_wrong_names():
    wrong = TEXT.roll(1, 0)
    assert top_1(wrong, slice(0)) < 15
    assert top_1(wrong, slice(140)) > top_1(TEXT, slice(0)) - 5


def test_examples_add_to_good_names():
    assert top_1(TEXT, slice(0)) < top_1(TEXT, slice(140))


def test_examples_of_one_misnamed_class_find_it_and_gain_more_than_they_cost():
    text, rows = TEXT.clone(), first_of(3, 8)
    text[3] = -FEATURES.mean(0)
    assert top_1(text, slice(0), LABELS == 3) == 0
    assert top_1(text, rows, LABELS == 3) > 50
    assert top_1(text, rows) > top_1(text, slice(0))


def test_examples_of_two_classes_do_not_draw_in_the_rest():
    rows = torch.cat([first_of(0, 3), first_of(1, 3)])
    assert top_1(TEXT, rows, LABELS > 1) > top_1(TEXT, slice(0), LABELS > 1) - 3


def test_the_examples_aux_features_count_and_may_be_left_out():
    def top_1_with(aux):
        cache = GaussianCache(TEXT.roll(1, 0), aux_dim=10)
        cache.teach(FEATURES[:30], LABELS[:30], aux=aux)
        return accuracy(cache.step(FEATURES[STREAM], aux=AUX[STREAM]), LABELS[STREAM])

    assert top_1_with(AUX[:30]) > top_1_with(None) + 10 > 50


@pytest.mark.parametrize("size", [1, 45])
def test_neither_the_batches_nor_the_back_end_change_the_logits(make, size):
    cache, plain = make(TEXT, aux_dim=10), GaussianCache(TEXT, aux_dim=10, backend="torch")
    plain.teach(FEATURES[:20], LABELS[:20], aux=AUX[:20])
    for rows in torch.arange(20).split(size):
        features, aux = FEATURES[rows].to(cache.device), AUX[rows].to(cache.device)
        cache.teach(features, LABELS[rows], aux=aux)
    expected = plain.step(FEATURES[20:150], aux=AUX[20:150])
    assert_close(in_batches(cache, FEATURES[20:150], size, AUX[20:150]), expected)


@pytest.mark.parametrize("rows", [[0], [0, 0], [0, 1]])
def test_one_example_or_two_give_finite_logits_and_a_bad_row_none(make, rows):
    cache, features = make(TEXT), FEATURES[:70].clone()
    cache.teach(FEATURES[rows].to(cache.device), LABELS[rows])
    features[40] = 0
    assert (~in_batches(cache, features, 70).isfinite().all(1)).nonzero().tolist() == [[40]]


@pytest.mark.parametrize(
    ("aux_dim", "aux", "message"),
    [
        (None, AUX[:2], "takes no aux"),
        (10, AUX[:3], r"aux must have shape \(2, 10\)"),
        (10, 0 * AUX[:2], "row 0 of aux is all zeros"),
    ],
)
def test_aux_that_does_not_fit_is_refused(aux_dim, aux, message):
    cache = GaussianCache(TEXT, aux_dim=aux_dim)
    with pytest.raises(ValueError, match=message):
        cache.teach(FEATURES[:2], [0, 1], aux=aux)
    assert not cache.state_dict()["examples.counts"].any()


@pytest.mark.cuda
def test_a_cuda_graph_sees_later_examples_and_refits():
    cache, features = GaussianCache(TEXT.cuda()), FEATURES.cuda()
    cache.teach(features[:5], LABELS[:5])
    out = cache.step(features[0], update=False)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        cache.step(features[0], update=False, out=out)
    cache.teach(features[5:20], LABELS[5:20])
    cache.step(features)
    graph.replay()
    assert_close(out, cache.step(features[0], update=False))
