"""What CLIP's own predictions say about the kind of stream, and so how much can be learned."""

from dataclasses import dataclass

from torch import Tensor

from fastta.methods.gaussian.settings import GaussianSettings
from fastta.methods.gaussian.sums import ClassSums
from fastta.methods.gaussian.trend import votes
from fastta.methods.gaussian.window import Graph, Window


@dataclass(frozen=True)
class Survey:
    in_play: Tensor  # (C,): 1 for a class that images resemble, and 0 for one that is far off
    unevenness: Tensor  # (): 1 if the classes in play come equally often, and else more
    may_be_even: Tensor  # (): 1 while the model's bias could explain that, and 0 beyond
    variety: Tensor  # (): 0 if the stream may well be of one class, and 1 if it is of several
    purity: Tensor  # (): from 1 down to 0 as images of no class fill the window
    classmates: Tensor  # (): how many images a typical image's class has had

    @classmethod
    def of(
        cls,
        window: Window,
        graph: Graph,
        settled: ClassSums,
        lately: Tensor,
        settings: GaussianSettings,
    ) -> "Survey":
        """`lately` (C,) is the trend's slow average.

        It shows a dominant class even to a model that is never confident.
        """
        classes = len(lately)
        own_votes = votes(window.zero_shot, settings).mul_(window.weights)
        shares = (settled.shares + own_votes.sum(0)).float()
        total = shares.sum().clamp(min=1)
        # 1 if the predictions are even, and C if all go to one class.
        agreements = shares.square().sum() - settings.self_agreement * total
        crowding = (classes * agreements / total.square()).clamp(min=1)

        # The trend counts strays like any other image, so with many of them it is not believed.
        kept = (window.weights.sum() + 1) / (window.is_learned.sum() + 1)
        purity = ((kept - settings.least_kept) / settings.kept_ramp).clamp(0, 1)

        # Among the images of one class, evening out and discriminating only find ways to split it.
        concentration = (crowding.maximum(purity * lately.square().mean()) - 1) / (classes - 1)
        concentration *= 1 - settings.cluster_relief * _clustering(own_votes, graph, settings)
        variety = (settings.variety_slope * (1 - concentration / settings.dominated)).clamp(0, 1)

        # Classes that no image resembles only pad the list: they do not make the others uneven.
        in_play = _in_play((settled.reach + window.reach(settings)).float(), settings)
        unevenness = (crowding * in_play.mean()).clamp(min=1)
        may_be_even = ((settings.uneven - unevenness) / settings.uneven_ramp).clamp(0, 1)
        classmates = shares.sum() * crowding / classes
        return cls(in_play, unevenness, may_be_even, variety, purity, classmates)


def _clustering(own_votes: Tensor, graph: Graph, settings: GaussianSettings) -> Tensor:
    """From 0 to 1: how plainly the names follow groups of images.

    One class under several names has them scattered, so neighbours agree little more than chance.
    """
    around = graph.mean_around(own_votes)
    among_neighbours, by_chance, with_itself = (
        (left * right).sum() / (left.sum(1) * right.sum(1)).sum().clamp(min=1e-6)
        for left, right in (
            (own_votes, around),
            (own_votes.sum(0, keepdim=True), around.sum(0, keepdim=True)),
            (own_votes, own_votes),
        )
    )
    kappa = (among_neighbours - by_chance) / (with_itself - by_chance).clamp(min=0.1)
    return ((kappa - settings.scattered) / settings.cluster_ramp).clamp(0, 1)


def _in_play(reach: Tensor, settings: GaussianSettings) -> Tensor:
    reach = reach + 1e-20  # before any image, all are
    return (reach / (settings.least_reach * reach.mean())).clamp(max=1) ** settings.fading_power
