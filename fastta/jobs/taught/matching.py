"""Which photo each saved answer is about. A photo is known by the hash of its content."""

from collections.abc import Mapping

from torch import Tensor

from fastta.models.encoded import Encoded


def saved_rows(encoded: Encoded, saved: Mapping[str, int]) -> dict[int, int]:
    """By image, the row of its answer among those `saved`."""
    images = enumerate(zip(encoded._keys, encoded.errors, strict=True))
    keys = {image: key for image, (key, error) in images if key and not error}
    return {image: saved[key] for image, key in keys.items() if key in saved}


def as_seen_now(saved: Tensor, present: Tensor | None, rows: Mapping[int, int]) -> Tensor:
    """The `saved` features, with the `present` ones for the photos of `saved_rows`.

    The cascade, another device or another precision gives a photo other features than those saved.
    With the same features, an answer and its photo are one point.
    """
    assert present is not None
    features = saved.clone()
    features[list(rows.values())] = present[list(rows)].to(features)
    return features
