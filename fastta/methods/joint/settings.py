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
    # Votes and evening out weaken if the model's mean doubt, 1 less its confidence, is below this.
    full_doubt: float = 0.15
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

    # The chance of no class that an image starts with if "auto" rejects it.
    stray_chance: float = 0.9

    # --- Profiles, and the regression from them to the labels
    # Steps by which an image's embedding is blended with its neighbours'.
    profile_steps: int = 4
    # The share of its own embedding in each step.
    profile_own_share: float = 0.33
    # Neighbours count by this power of their cosine.
    profile_power: float = 3.0
    # The variance of a label around what the profiles explain, which is the ridge.
    label_noise: float = 0.13
    # The variance of what all images share, which learns how common each class is, without trust.
    intercept_variance: float = 0.25

    # --- How far the labels bear out the names
    # The names start as if this many labels had agreed with them.
    trust_prior: float = 1.0
    # The agreement, between 0 for any class and 1 for the text's own, that earns half of the trust.
    trust_middle: float = 0.3
    # How quickly trust rises with the agreement.
    trust_slope: float = 8.0
    # How firmly the slope from the names to the labels starts at the trust, for the whole list...
    list_slope_prior: float = 1.2
    # ...and how firmly a class's slope starts at the list's.
    class_slope_prior: float = 2.0
    # Added to both slopes when they are compared.
    least_slope: float = 0.1
    # Multiplies the logits of the fit without labels, to give the names' beliefs.
    name_softness: float = 0.8
    # Even trusted names leave this chance that an image has any class at all.
    least_distrust: float = 0.001
    # Added to each class's count of labels, so that one with none is not starved.
    least_count: float = 2.0

    # --- "No class" as a class
    # Its odds start as if this many more labels had given a class.
    class_prior: float = 7.0
    # Its labels count up to this many times the others.
    most_without: float = 2.0
    # The chance that an image has no class for a reason of its own, such as being blurred.
    spoilt_chance: float = 0.15
    # A stray is one no more where the regression gives class labels on strays this much weight.
    full_vouching: float = 0.5
    # Its logit for each deviation by which an image matches the text worse than its classmates.
    oddness_weight: float = 0.6
    # Added to that deviation, in logits.
    least_spread: float = 0.3

    # --- The logits with labels
    # The weight of the classes' counts of labels, where the names are not trusted.
    count_weight: float = 0.8
    # The weight of the regression, with few labels and no trust in the names.
    regression_weight: float = 7.2
    # It is multiplied by this under full trust...
    trusted_regression: float = 0.3
    # ...and by up to this as the labels grow...
    regression_growth: float = 3.3
    # ...half of the way at this many labels a class.
    many_labels: float = 9.0

    # --- The rounds with labels
    taught_rounds: int = 4
    # They start from the fit without labels, but not where the regression takes this much
    # probability from its answer.
    full_overruling: float = 0.25
    # Multiplies the weight of the other images where the names are not trusted.
    distrusted_sway: float = 0.4
    # A labelled image counts as this many in its class's mean.
    label_members: float = 3.0
    # How strongly the classes are held to the sizes that trusted names give them.
    size_pull: float = 1.0
    # The share of one round's pull that the next keeps.
    size_memory: float = 0.7

    # --- Confidence with labels
    # Multiplies the logits, with no trust in the names...
    sharpness: float = 0.225
    # ...times this under full trust...
    trusted_sharpness: float = 1.66
    # ...times this power of the number of classes.
    sharpness_power: float = 0.12
    # Without trusted names, this many times the share of the images whose class seems to have
    # no label yet count as guesses.
    unseen_weight: float = 1.5

    # --- Questions
    # A label reaches another image by this power of their profiles' cosine.
    reach_power: float = 3.5
    # The doubt of an image that no label reaches, beside that of its answer...
    curiosity: float = 0.02
    # ...and what is added to it where the names are not trusted.
    distrust_curiosity: float = 0.3
    # Under trusted names mistakes are scattered, so the image asked about counts as this many more.
    own_worth: float = 3.0
    # For questions, trust falls by this many times the share of the labels that are "no class".
    unlisted_distrust: float = 3.0
    # A question's worth is multiplied by this power of its own doubt.
    own_doubt_power: float = 0.5

    # --- Disputed labels
    # Another class must be this many times as likely as the label...
    dispute_odds: float = 3.0
    # ...and lead it by this much in a regression on the other labels alone.
    dispute_lead: float = 0.2

    # --- Trouble with the names
    # Fewer images than this say nothing of the names.
    least_judged: int = 10
    # The names are guesses below this mean cosine of the images to what sets their names apart...
    least_alignment: float = 0.065
    # ...if the other images also change more than this share of their answers.
    faint_changed: float = 0.25
    # They are guesses below this cosine, or half of it with two classes...
    lopsided_alignment: float = 0.14
    # ...if one class has more than this share of the images.
    lopsided_share: float = 0.9
    # The share of the answers that count as guesses when the names are, and the most with labels.
    guess_share: float = 0.4
    # The names also fit poorly if the other images change more than this share of their answers.
    most_changed: float = 0.4
    # With this many labels a class, a poor fit no longer matters.
    enough_labels: float = 3.0
    # It takes this many labels to contradict the list, or a class.
    least_contradictions: int = 3
    # The list is contradicted if the labels change more than this share of the answers.
    most_overruled: float = 0.5
    # A class is, if its images by name and as taught overlap less than this (Dice's coefficient).
    least_overlap: float = 0.3

    # --- The second opinion, which marks images to check
    # Steps by which the text's logits are averaged over each neighbourhood.
    opinion_steps: int = 2
    # Averaged logits are flatter, so they are multiplied by this.
    opinion_sharpness: float = 2.0
    # Rounds in which the classes are evened out.
    opinion_rounds: int = 6
    # Its weight, where the method's own doubt has 1.
    opinion_weight: float = 0.5
