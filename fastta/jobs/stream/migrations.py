"""Bringing a Classifier that an earlier release saved to today's format."""

from fastta.io.classes import ClassList
from fastta.jobs.stream.record import notes_tensor
from fastta.state.records import Record


def current_classifier(record: Record) -> Record:
    """Version 1 had no `labelled`, and no notes but the command's, which lay in the settings."""
    if record.kind != "classifier" or "labelled" in record.settings:
        return record
    settings, tensors = {**record.settings, "labelled": {}}, dict(record.tensors)
    if command := settings.pop("command", None):
        indices = ClassList.of(settings["classes"]).indices_by_key()
        for name in command["taught"].keys() & indices.keys():
            settings["labelled"] |= dict.fromkeys(command["taught"][name], indices[name])
        rows = tensors.pop("command.rows").numpy().tobytes().decode().splitlines()
        more = {"rows": rows, "precision": settings["setup"]["precision"]}
        tensors["notes"] = notes_tensor({"command": command | more})
    return Record(record.kind, settings, tensors)
