"""Telling models apart, whatever name or folder they came from."""

import json
from typing import Any

from torch import nn

from fastta.state.records import checksum


def identity_of(network: nn.Module, description: list[Any]) -> str:
    """A hash of the weights, without their names, which change between a library's versions."""
    weights = [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
    hashes = sorted(checksum("", {"": tensor}) for tensor in weights)
    return checksum(json.dumps([description, hashes]), {})
