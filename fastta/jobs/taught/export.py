"""`fastta export`: a taught classifier as an ONNX file, checked against fastta's own answers."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
import torch

from fastta import __version__
from fastta.io.images import ImageSource, read_image
from fastta.io.labels import NO_CLASS_CELL
from fastta.io.outputs.seals import BLANK_SEAL, sealed
from fastta.jobs.taught import onnx_graph
from fastta.jobs.taught.classifier import TaughtClassifier
from fastta.methods.taught.head import Head
from fastta.models.pixels import FixedSizeTower

MOST_BYTES = 2**31  # of one ONNX file
# Between the file's features and fastta's, on the mean. A wrong step gives far less.
_LEAST_COSINE, _LEAST_COSINE_IN_INT8 = 0.98, 0.9
_ON_THE_CPU = ["CPUExecutionProvider"]
_MOST_HEAD_ERROR = 0.01  # of a probability, given the file's own features


@dataclass(frozen=True)
class Agreement:
    """Between the file and the classifier that it was made from."""

    images: int
    same_labels: int
    cosine: float  # of their features, on the mean, for the model that agrees less


def export(
    classifier: TaughtClassifier, photos: Iterable[ImageSource], *, small: bool
) -> tuple[bytes, Agreement]:
    """The file's content, and how it agrees with `classifier` on `photos`."""
    taught, setup = classifier._taught, classifier._setup
    head, encoders = taught.lesson.head, [setup.main, *filter(None, [setup.aux])]
    if small:
        if taught.lesson.aux_head is None:
            raise ValueError("--small uses the aux model alone, and this was taught without one")
        head, encoders = taught.lesson.aux_head, encoders[1:]

    towers = []
    for number, encoder in enumerate(encoders):
        if not isinstance(tower := encoder.plain_tower(), FixedSizeTower):
            raise ValueError(
                f"{encoder.location.name} can't be exported: its input has no fixed size"
            )
        towers.append(onnx_graph.tower_graph(tower, f"space{number}", int8=small))
    threshold = None if small else taught.min_similarity
    model = onnx_graph.joined(towers, onnx_graph.head_graph(head, taught.lesson.text, threshold))
    del towers

    classes = [*classifier.classes, *[NO_CLASS_CELL] * taught.lesson.knows_no_class]
    model.producer_name, model.producer_version = "fastta", __version__
    for key, value in {"classes": json.dumps(classes), "seal": BLANK_SEAL}.items():
        model.metadata_props.add(key=key, value=value)
    if model.ByteSize() >= MOST_BYTES:
        raise ValueError("these models are too large for one ONNX file: try --small")
    content = sealed(model.SerializeToString())
    return content, _checked(model, classifier, head, photos)


def _checked(
    model: onnx.ModelProto, classifier: TaughtClassifier, head: Head, photos: Iterable[ImageSource]
) -> Agreement:
    """Run the graph, with its features as further outputs, and raise if it strays."""
    count, is_small = len(head.projections), head is not classifier._taught.lesson.head
    model.graph.output.extend(onnx.ValueInfoProto(name=f"space{n}") for n in range(count))
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=_ON_THE_CPU)
    same, cosines, no_class = [], [], len(classifier.classes)
    for photo in photos:
        encoded = classifier.encode([photo])
        if encoded.errors[0]:
            continue
        pixels = np.asarray(read_image(photo).convert("RGB"))[None]
        given, *spaces = map(torch.from_numpy, session.run(None, {onnx_graph.INPUT: pixels}))
        ours = classifier._spaces(encoded)[-count:]
        cosines.append([float((a * b).sum()) for a, b in zip(spaces, ours, strict=True)])
        is_stray = given.shape[1] > no_class and given[0, no_class] == 1
        if (
            not is_stray
            and not (given - head.logits(spaces).softmax(1)).abs().max() < _MOST_HEAD_ERROR
        ):
            raise RuntimeError("the exported head gives other probabilities than fastta's")
        (prediction,) = classifier.predict(encoded.features, aux=encoded.aux)
        same.append(
            int(given.argmax()) == (no_class if prediction.index is None else prediction.index)
        )
    if not same:
        raise ValueError("none of the images to check with could be read")
    cosine = float(np.mean(cosines, 0).min())
    if not cosine >= (_LEAST_COSINE_IN_INT8 if is_small else _LEAST_COSINE):
        raise RuntimeError(
            f"the exported model's features have a cosine of only {cosine:.3f} to fastta's, so "
            "nothing was written. If it was taught with --precision fast, save it again without"
        )
    return Agreement(len(same), sum(same), cosine)
