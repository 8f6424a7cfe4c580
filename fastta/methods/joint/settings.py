"""Every constant of the joint method. docs/joint.md says how they were fitted."""

from dataclasses import dataclass


@dataclass(frozen=True)
class JointSettings:
    """One setting serves every set of images. The comment above a field describes it."""

    # --- Which images are alike
    # Directions kept of each model's features. The weaker ones add only time.
    components: int = 256
    # Damps the whitening, in units of the mean variance.
    whitening_ridge: float = 2.0
    # The weight of the second model's features, where the image-text model's have 1.
    aux_weight: float = 2.0
    # The nearest images that each image is linked to.
    neighbours: int = 16
    # The share of the mean degree that is added to each, so that faint links stay faint.
    degree_floor: float = 0.1

    # --- How far images sway each other
    # With this many classmates, an image gives the others half of their full weight.
    half_weight_classmates: float = 7.0
    # Added to counts of classmates, so that an image with none has a finite logarithm.
    least_classmates: float = 0.1
    # The share of a class's mean logit that is taken to be the model's bias.
    text_shift: float = 0.3
    # The power by which a class's logits are stretched if its text is near the mean text.
    text_stretch: float = 0.3
    # A text counts as at most this many times nearer or farther than the usual one.
    stretch_limit: float = 2.0

    # --- The rounds
    rounds: int = 8
    # Beliefs are softer than the logits, so that early mistakes can be undone.
    softness: float = 0.65
    # Logits for each unit of cosine to a class's mean.
    mean_weight: float = 14.0
    # The share of its members' own cosine that a class's mean asks of an image.
    tightness_offset: float = 0.4
    # Logits for the votes of all of an image's neighbours.
    vote_weight: float = 9.0
    # A labelled image votes as this many.
    label_votes: float = 6.0

    # --- The sizes of the classes
    # Sizes are evened out if more than this share of the classes is present, or else believed.
    even_above: float = 0.7
    # How quickly the one turns into the other.
    even_slope: float = 3.5
    # How strongly sizes are believed, at most.
    size_belief: float = 0.85
    # Evening out is weakened by this power of the weight of the other images.
    even_power: float = 1 / 3
    # Added to the size of every class.
    least_size: float = 0.5

    # --- Confidence
    # How much the wide gaps below an image's best logit shrink.
    gap_shrinkage: float = 0.5
    # The share of the changed answers that is taken to remove the text model's doubt.
    doubt_removed: float = 0.3
    # The temperature stays between this and its inverse.
    temperature_limit: float = 4.0

    # --- Images of no class
    # Steps by which an image's similarity is averaged over its neighbourhood.
    stray_steps: int = 12
    # "auto" rejects what lies this many deviations below the bulk...
    stray_deviations: float = 4.5
    # ...and at least this many logits, since classes that are there can differ by as much.
    stray_gap: float = 3.75
    # Few images give a poor measure of the deviation. With this many, it counts double.
    stray_few: float = 10.0
    # The share of the images, from the lowest up, that the first guess at the bulk leaves out.
    stray_share: float = 1 / 3

    # --- The second opinion, which marks images to check
    # Steps by which the text's logits are averaged over each neighbourhood.
    opinion_steps: int = 2
    # Averaged logits are flatter, so they are multiplied by this.
    opinion_sharpness: float = 2.0
    # Rounds in which the classes are evened out.
    opinion_rounds: int = 6
    # Its weight, where the method's own doubt has 1.
    opinion_weight: float = 0.5
