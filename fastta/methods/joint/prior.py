"""What the class names say of each image, believed as far as the labels bear them out."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from fastta.core.tensors import product
from fastta.methods.joint.labels import LabelledPoints
from fastta.methods.joint.mathematics import JointFit
from fastta.methods.joint.regression import Ridge
from fastta.methods.joint.settings import JointSettings

SAMPLE = 16_384  # rows that stand for all, since points are ordered by their hashes
IMPOSSIBLE = 1e-30  # in place of a probability of zero, so that its logarithm is finite


@dataclass(frozen=True)
class Cues:
    """What is known of some images before any label is used. Each has a row for each image."""

    zero_shot: Tensor
    logits: Tensor  # of the fit without labels
    similarity: Tensor  # to the best class's text, in logits, averaged over the neighbourhood
    is_stray: Tensor
    profiles: Tensor

    def rows(self, index: Tensor | slice) -> "Cues":
        return Cues(*(table[index] for table in vars(self).values()))


@dataclass(frozen=True)
class Expectation:
    """What is expected of some images. The last column of each table is "no class"."""

    even: Tensor  # the chance of no class, and the rest shared equally among the classes
    named: Tensor  # what the fit without labels adds to that, as far as it is trusted
    text_logits: Tensor  # from the text alone where it is trusted, else from the labels' counts


class Prior:
    """What to expect of an image from the names, given what the labels say of the names.

    `trust`, between 0 and 1, is how far the labels bear out the list as a whole.
    """

    def __init__(
        self, fit: JointFit, cues: Cues, labels: LabelledPoints, settings: JointSettings
    ) -> None:
        self._fit, self._settings = fit, settings
        sample, labelled = cues.rows(slice(SAMPLE)), cues.rows(labels.points)
        self.trust = self._list_trust(sample, labelled, labels)
        # Users label some classes more than others, so trusted names say how common each is.
        shared = settings.intercept_variance * (1 - self.trust)
        self.ridge = Ridge(labelled.profiles, settings.label_noise, shared)

        counts = labels.by_class.sum(0)
        self._frequencies = normalize(counts + settings.least_count, p=1, dim=0)
        # Somebody who only marks what has no class says nothing of how rare the classes are.
        without = labels.shares[:, -1].sum().clamp(max=settings.most_without * (counts.sum() + 1))
        self._no_class_odds = without / (counts.sum() + settings.class_prior)
        vouched_for = labelled.is_stray[:, None] * labels.by_class.sum(1, keepdim=True)
        self._vouching = self.ridge.fit(vouched_for)

        beliefs = self._beliefs(sample)
        sums = product(sample.similarity[None], beliefs.T)[0]
        self._usual_similarity = sums / (beliefs.sum(0) + 1e-3)
        shortfalls = self._shortfalls(sample, beliefs)
        self._mean_shortfall = shortfalls.mean()
        self._shortfall_spread = shortfalls.std(correction=0) + settings.least_spread

        self.lessons = self._lessons(labelled, labels)
        self.class_trust, self._text_trust = self._trust_by_class(labelled)
        sizes = (beliefs * (1 - self._no_class(sample, beliefs))).sum(0)
        self.sizes = sizes * len(cues.logits) / len(beliefs)  # of the classes, by the names

    def expect(self, cues: Cues) -> Expectation:
        settings = self._settings
        even, named = self._even_and_named(cues)
        no_class = even[:, -1:]
        by_text = self._text_logits(cues).softmax(1)
        by_count = (1 - self.trust + settings.least_distrust) * self._frequencies
        by_class = torch.addcmul(by_count, by_text, self._text_trust).mul_(1 - no_class)
        logits = torch.cat([by_class, no_class], 1).clamp_(min=IMPOSSIBLE).log_()
        commonness = pad((self._frequencies / self._frequencies.max()).log(), (0, 1))
        logits.add_(commonness, alpha=settings.count_weight * (1 - self.trust))
        return Expectation(even, pad(named.mul_(self.class_trust), (0, 1)), logits)

    def _list_trust(self, sample: Cues, labelled: Cues, labels: LabelledPoints) -> float:
        """From how high the text puts the labelled classes, against how high it puts its own.

        Users correct mistakes, so good names can be wrong on every label. But then the label is
        the text's second or third choice, while under bad names it is any.
        """
        settings = self._settings
        usual_lead = _centred(self._text_logits(sample)).amax(1).mean()
        leads = _centred(self._text_logits(labelled))
        benefit_of_doubt = settings.trust_prior * usual_lead + 1e-6
        found = (leads * labels.by_class).sum() + benefit_of_doubt
        hoped = (leads.amax(1) * labels.by_class.sum(1)).sum() + benefit_of_doubt
        return float(torch.sigmoid(settings.trust_slope * (found / hoped - settings.trust_middle)))

    def _lessons(self, labelled: Cues, labels: LabelledPoints) -> Tensor:
        """(L, C + 1): what each label says of the images around it.

        A class says that class. "No class" may mean a group that the list lacks, or only that one
        photo is spoilt, and one blurred cat must not turn away the other cats.
        """
        beliefs = self._beliefs(labelled)
        chance = self._no_class(labelled, beliefs)
        spoilt = self._settings.spoilt_chance * self.trust  # only the names can tell that it is
        withheld = labels.shares[:, -1:] * spoilt / (chance + spoilt).clamp(min=IMPOSSIBLE)
        return labels.shares + withheld * pad(beliefs, (0, 1), value=-1)

    def _trust_by_class(self, labelled: Cues) -> tuple[Tensor, Tensor]:
        """The weight of each class's name: in the regression, and in the text's logits.

        It is the slope from the name's beliefs to the labels, by generalised least squares, so
        that many labels on alike images count as few. A class's slope starts from the list's.
        """
        settings = self._settings
        even, named = self._even_and_named(labelled)
        weighted = self.ridge.residuals(named) / settings.label_noise
        squares = (weighted * named).sum(0)
        products = (weighted * (self.lessons - even)[:, :-1]).sum(0)
        of_list = _slope(products.sum(), squares.sum(), self.trust, settings.list_slope_prior)
        of_class = _slope(products, squares, of_list, settings.class_slope_prior)
        relative = (of_class + settings.least_slope) / (of_list + settings.least_slope)
        return of_class, self.trust * relative

    def _even_and_named(self, cues: Cues) -> tuple[Tensor, Tensor]:
        beliefs = self._beliefs(cues)
        no_class, classes = self._no_class(cues, beliefs), beliefs.shape[1]
        even = torch.cat([((1 - no_class) / classes).expand_as(beliefs), no_class], 1)
        return even, beliefs.sub_(1 / classes).mul_(1 - no_class)

    def _no_class(self, cues: Cues, beliefs: Tensor) -> Tensor:
        """(B, 1): as likely as among the labels, and more so where the text matches poorly."""
        settings = self._settings
        oddness = (self._shortfalls(cues, beliefs) - self._mean_shortfall) / self._shortfall_spread
        logits = self._no_class_odds.log() + settings.oddness_weight * self.trust * oddness
        chance = logits.sigmoid()
        if cues.is_stray.any():
            weights, intercept = self._vouching
            vouched = (product(cues.profiles, weights)[:, 0] + intercept) / settings.full_vouching
            as_stray = settings.stray_chance * cues.is_stray * (1 - vouched.clamp(0, 1))
            chance = torch.maximum(chance, as_stray)
        return chance[:, None]

    def _shortfalls(self, cues: Cues, beliefs: Tensor) -> Tensor:
        """How much worse each image matches the text than its classmates do."""
        return product(beliefs, self._usual_similarity[None])[:, 0] - cues.similarity

    def _beliefs(self, cues: Cues) -> Tensor:
        return (self._settings.name_softness * cues.logits).softmax(1)

    def _text_logits(self, cues: Cues) -> Tensor:
        return self._fit.text_logits(cues.zero_shot).add_(self._fit.bias)


def _centred(logits: Tensor) -> Tensor:
    return logits - logits.mean(1, keepdim=True)


def _slope(products: Tensor, squares: Tensor, start: Tensor | float, weight: float) -> Tensor:
    return ((products + weight * start) / (squares + weight)).clamp(0, 1)
