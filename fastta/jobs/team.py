"""Sharing the encoding among the processes of torchrun."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as distributed

# The processes meet only at the end of a data set, and one may have found its share in the store.
PATIENCE = timedelta(days=2)


@dataclass(frozen=True)
class Team:
    """This process's place among those that share the work."""

    rank: int = 0
    size: int = 1

    def gather(self, own: Any) -> list[Any]:
        """What every process offers, in order of rank."""
        if self.size == 1:
            return [own]
        offers = [None] * self.size
        distributed.all_gather_object(offers, own)
        return offers

    def check_agreement(self, job: list[Any]) -> None:
        digests = self.gather(hashlib.sha256(json.dumps(job).encode()).hexdigest())
        if others := [str(rank) for rank, digest in enumerate(digests) if digest != digests[0]]:
            raise ValueError(
                f"process {', '.join(others)} has other images, weights or settings than process 0"
            )

    def own_device(self, asked: torch.device | str | None) -> torch.device | str | None:
        """Under torchrun each process of a host takes its own GPU, unless one is named."""
        if self.size > 1 and asked in (None, "cuda") and torch.cuda.is_available():
            index = int(os.environ.get("LOCAL_RANK", self.rank)) % torch.cuda.device_count()
            torch.cuda.set_device(index)  # or pinning memory would open a context on GPU 0 too
            return f"cuda:{index}"
        return asked


ALONE = Team()


@contextmanager
def joined_team() -> Iterator[Team]:
    """The processes that torchrun started, or this one alone."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield ALONE
        return
    is_ours = not distributed.is_initialized()
    if is_ours:  # Features travel as CPU tensors, so gloo serves whatever device encodes them.
        distributed.init_process_group("gloo", timeout=PATIENCE)
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size())
    finally:
        if is_ours:
            distributed.destroy_process_group()
