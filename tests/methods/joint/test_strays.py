import functools

import pytest
import torch
from torch.nn.functional import normalize

import fastta

# The made-up classes' cosines are about three times as far apart as a real model's.
Collection = functools.partial(fastta.Collection, logit_scale=35)


@pytest.fixture(scope="module")
def mixed(sample):
    """The sample, and after it two groups of 30 images that are like no class."""
    text, features, aux, _ = sample
    generator = torch.Generator().manual_seed(2)
    strays = []
    for width in (48, 24):
        groups = torch.randn(2, width, generator=generator).repeat_interleave(30, 0)
        strays.append(groups + torch.randn(60, width, generator=generator))
    unlike = normalize(strays[0] - strays[0] @ text.pinverse() @ text)
    return text, torch.cat([features, unlike]), torch.cat([aux, strays[1]])


def test_auto_rejects_strays_and_nothing_else(sample, mixed):
    text, features, aux = mixed
    rejected = Collection(features, text, aux=aux, min_similarity="auto").rejected
    assert rejected[300:].all()
    assert rejected[:300].sum() <= 3
    assert not Collection(sample[1], text, aux=sample[2], min_similarity="auto").rejected.any()


def test_a_cosine_applies_to_each_image_alone(mixed):
    text, features, aux = mixed
    collection = Collection(features, text, aux=aux, min_similarity=0.2)
    assert torch.equal(collection.rejected, (features @ text.T).amax(1) < 0.2)


def test_rejected_images_do_not_pull_on_the_classes(sample):
    text, features, aux, labels = sample
    collection = Collection(features, text, aux=aux)
    unwanted = (labels >= 2).nonzero()[:, 0]
    collection.teach(unwanted, [None] * len(unwanted))
    assert (collection.logits[labels < 2].argmax(1) < 2).float().mean() > 0.95
    assert collection.rejected[labels < 2].float().mean() < 0.1


def test_no_class_spreads_over_strays_and_not_over_a_class(mixed):
    text, features, aux = mixed
    collection = Collection(features, text, aux=aux)
    collection.teach([0, 300], [None, None])
    assert collection.rejected[300:330].sum() >= 27
    assert collection.rejected[:300].nonzero().tolist() == [[0]]


def test_a_label_vouches_for_the_images_like_it(mixed):
    text, features, aux = mixed
    collection = Collection(features, text, aux=aux, min_similarity="auto")
    collection.teach(300, 4)
    assert collection.rejected[300:330].sum() <= 3
    assert collection.rejected[330:].sum() >= 27


def test_a_few_answers_remove_the_classes_that_the_list_lacks(sample):
    text, features, aux, labels = sample
    collection = Collection(features, text[:3], aux=aux)
    collection.teach(range(24), labels[:24].masked_fill(labels[:24] >= 3, -1))
    assert (collection.rejected == (labels >= 3)).float().mean() > 0.95
    confidence = collection.predict(features, aux=aux).softmax(1).amax(1)
    assert confidence[labels >= 3].mean() < 0.5 < 0.8 < confidence[labels < 3].mean()
