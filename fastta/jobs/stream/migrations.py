"""Bringing a Classifier that an earlier release saved to today's format."""

from fastta.io.classes import ClassList
from fastta.jobs.stream.record import notes_in, notes_tensor
from fastta.methods.cache.calibration import Calibration
from fastta.state.records import Record


def current_classifier(record: Record) -> Record:
    if record.kind == "classifier" and "labelled" not in record.settings:
        record = _from_version_1(record)
    if record.kind == "classifier" and "set_aside" not in record.settings:
        record = _from_versions_2_and_3(record)
    return record


def _from_version_1(record: Record) -> Record:
    """It had no `labelled`, and no notes but the command's, which lay in the settings."""
    settings, tensors = {**record.settings, "labelled": {}}, dict(record.tensors)
    if command := settings.pop("command", None):
        indices = ClassList.of(settings["classes"]).indices_by_key()
        for name in command["taught"].keys() & indices.keys():
            settings["labelled"] |= dict.fromkeys(command["taught"][name], indices[name])
        rows = tensors.pop("command.rows").numpy().tobytes().decode().splitlines()
        more = {"rows": rows, "precision": settings["setup"]["precision"]}
        tensors["notes"] = notes_tensor({"command": command | more})
    return Record(record.kind, settings, tensors)


def _from_versions_2_and_3(record: Record) -> Record:
    """They set no class aside, summed their examples, and kept no images of `--calibrate`."""
    tensors, notes = dict(record.tensors), notes_in(record)
    if command := notes.get("command"):
        command["only_summed"] = record.settings["method"] == "gaussian"
        tensors["notes"] = notes_tensor(notes)
        if command.get("calibration"):
            tensors |= Calibration.without_images().tensors()
    return Record(record.kind, record.settings | {"set_aside": []}, tensors)
