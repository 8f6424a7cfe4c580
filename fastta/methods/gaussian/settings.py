"""The Gaussian method's options, which are the user's, and its settings, which serve all data.

docs/gaussian.md explains the method. benchmarks/fit_settings.py fits the settings, and shows what
each part earns.
"""

from dataclasses import dataclass

from fastta.core.checks import MAX_DIM
from fastta.core.options import flag, integer, number
from fastta.methods.cache.slots import MAX_CAPACITY, CacheOptions

# Steps between two refits. Saved files depend on these, so they are not fitted.
SHORTEST_INTERVAL = 32
LONGEST_INTERVAL = 4096
REFITS_PER_DOUBLING = 4


@dataclass(frozen=True, kw_only=True)
class GaussianOptions(CacheOptions):
    alpha: float = number(2.0, 0, 1000)
    balance: float = number(1.0, 0, 10)
    follow: float = number(1.0, 0, 10)
    capacity: int = integer(5, 1, MAX_CAPACITY)
    aux_dim: int | None = integer(None, 1, MAX_DIM)
    use_aux: bool = flag(True)

    @property
    def aux_width(self) -> int:
        """How many columns of a joined row are the aux feature's."""
        return self.aux_dim if self.aux_dim and self.use_aux else 0

    @property
    def generation(self) -> int | None:
        """The sums hold the current generation of steps and the one before it."""
        return None if self.max_age is None else max(1, self.max_age // 2)

    def ends_generation(self, position: int) -> bool:
        return self.generation is not None and position % self.generation == 0

    def interval_of(self, position: int) -> range:
        """The stream positions that share a head with this one. Its refit comes at their end."""
        last_power_of_two = (1 << position.bit_length()) // 2
        length = last_power_of_two // REFITS_PER_DOUBLING
        length = min(max(length, SHORTEST_INTERVAL), LONGEST_INTERVAL)
        lengths = [length] if self.generation is None else [length, self.generation]
        return range(
            max(position - position % n for n in lengths),
            min(position - position % n + n for n in lengths),
        )


@dataclass(frozen=True, kw_only=True)
class GaussianSettings:
    # What is learned from an image. A sharpness multiplies logits before a softmax.
    label_sharpness: float = 1.4  # of its soft label
    vote_sharpness: float = 4.0  # of its vote for a class, so that a runner-up gets none
    reach_sharpness: float = 0.5  # of the classes that it resembles, runners-up included
    same_scene: float = 0.985  # the cosine from which two frames always count as one scene
    scene_share: float = 0.15  # and so do two this close, as a share of the usual distance

    # Images of no class.
    stray_gap: float = 5.3  # an image whose best logit is so far below a good fit counts half
    usual_spread: float = 3.2  # logits from a good fit to the best; more widens that gap
    least_kept: float = 0.55  # the window's mean weight at which the trend is not believed
    kept_ramp: float = 0.15  # and how far above that it wholly is

    # Labelling the window again.
    window: int = 1024  # stream positions
    neighbours: int = 24
    copy_cosine: float = 0.95  # after whitening; a closer row is a copy, not a neighbour
    least_link: float = 0.01  # links that sum to less stay faint
    first_sharpness: float = 1.0  # of the old labels; soft, so that mistakes can be undone
    relabel_gain: float = 8.6  # logits for a cosine of 1 to a class's mean, at a weight of 1
    vote_gain: float = 4.0  # logits for the labels of all of an image's neighbours
    half_sway: float = 10.0  # images of a class at which they have half of that

    # The discriminant, g.
    ridge: float = 0.9  # added to the covariance, in mean variances of a column
    early_ridge: float = 1.0  # how much more of it, for each column per image seen
    least_variance: float = 0.1  # so that a camera that saw one scene is not upset by the next
    aux_weight: float = 2.0  # against 1 for the main model's features
    threshold: float = 0.36  # of a class's own mean score, so that one with no images can win
    size_belief: float = 0.15  # the part of a score that grows with its class's size
    label_noise: float = 0.8  # the chance length of a class's direction, for each of its labels
    crowded: float = 2.3  # the unevenness from which small classes are the large ones' mistakes
    mistake_slope: float = 0.75  # how fast they are held back beyond it
    most_mistakes: float = 0.85  # and how far

    # Its weight, w.
    gain: float = 36.0  # logits for a cosine of 1, at a weight of 1
    half_weight: float = 26.0  # images of a class at which w is halfway to alpha
    temperature_growth: float = 1.6  # with the weight, so that confidence stays calibrated
    dominated: float = 0.27  # the concentration that turns the head off: one class under 3 names
    variety_slope: float = 1.5  # how fast the head comes back below it
    scattered: float = 0.28  # Cohen's kappa between neighbours, up to which names are scattered
    cluster_ramp: float = 0.15  # and how far above that they plainly follow groups of images
    cluster_relief: float = 0.7  # the share of the concentration that is then overlooked

    # The doubt.
    familiar: float = 0.88  # a class with this much of the usual evidence needs none
    novelty_rate: float = 2.4  # how fast it grows for a class with less

    # How uneven the classes are.
    self_agreement: float = 0.65  # allowed for p·p. It is low, so that a short stream seems uneven
    least_reach: float = 0.1  # of the average; a class with less is fading out of play
    fading_power: float = 3.0  # how fast it fades

    # The bias, b. It is updated twice in a refit.
    text_shift: float = 0.25  # the share of a class's mean logit that is taken for bias
    bias_rate: float = 2.9  # logits for each e-fold excess of a class's labels
    prior_count: float = 10.0  # labels that each class is credited with from the start
    uneven: float = 1.9  # the unevenness up to which an excess may be the model's bias
    uneven_ramp: float = 0.3  # and how far below that it is wholly taken for bias
    bias_memory: float = 0.7  # the share of the bias that an update keeps
    largest_bias: float = 1.7

    # The trend's prior, r. A memory is a number of images.
    slow_memory: float = 256.0
    fast_memory: float = 8.0
    weight_memory: float = 16.0  # over which the forecasts are judged
    weight_head_start: float = 4.0  # images that the even forecast is credited with
    least_weight: float = 0.04  # so that a forecast can come back
    least_foresight: float = 1.25  # a model's bias alone gives about this
    belief_slope: float = 1.2  # how fast the prior is believed beyond that
    enough_share: float = 3.0  # a class with this many even shares is plainly present
    least_share: float = 1e-6  # that a forecast gives a class

    # What examples say about the names.
    trust_prior: float = 4.0  # for trusting the names, while few of the classes have examples
    misnamed_share: float = 0.1  # of the names that mean nothing, before any example
    misnamed_handicap: float = 1.5  # of such a class, in deviations of its correction

    # The examples' correction.
    example_gain: float = 6.0  # logits for an error of 1 in a probability
    least_gain_share: float = 0.4  # of that, while few of the classes have examples
    distrust_gain: float = 7.0  # how many more logits when the names are not trusted
    example_ridge: float = 0.15  # against a likeness of 1 between an example and itself
    example_aux_weight: float = 1.5  # against 1 for the main model's features
    whitened_share: float = 0.7  # of the likeness; the rest is that of plain features
    likeness_ridge: float = 2.0  # of that whitening, as `ridge` is of the discriminant's
    shared_likeness: float = 0.3  # between any two images, which learns how common a class is
    sharpness_prior: float = 4.0  # for leaving the corrected logits as sharp as they are
