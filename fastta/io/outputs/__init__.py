"""The only code that writes files, so that one guard covers them all. It needs no torch."""

from fastta.io.outputs.guard import LossCheck, Output, claim_output, nothing_lost

__all__ = ["LossCheck", "Output", "claim_output", "nothing_lost"]
