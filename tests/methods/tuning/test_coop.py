"""Contexts from CoOp's checkpoints."""

from collections import OrderedDict

import numpy as np
import pytest
import torch
from torch.optim import lr_scheduler

from fastta.methods.tuning.coop import read_context
from fastta.methods.tuning.step import TuningOptions
from fastta.methods.tuning.tuner import PromptTuner
from tests.methods.tuning.test_tuning import NAMES, plain_text

CALLS = []


def record_call():
    CALLS.append(1)


class CallsWhenUnpickled:
    def __reduce__(self):
        return record_call, ()


def save_checkpoint(path, context, **extra):
    """As CoOp saves it: the scheduler's state holds another scheduler, with its optimiser."""
    parameter = torch.nn.Parameter(context.clone())
    optimiser = torch.optim.SGD([parameter], lr=0.002, momentum=0.9)
    schedule = lr_scheduler.CosineAnnealingLR(optimiser, 50)
    parameter.grad = torch.ones_like(parameter)
    optimiser.step()
    checkpoint = {
        "state_dict": OrderedDict(ctx=context, token_prefix=torch.zeros(3, 1, 16)),
        "epoch": 50,
        "optimizer": optimiser.state_dict(),
        "scheduler": {"successor": schedule, "warmup_epoch": 1, "_last_lr": [0.002]},
        "val_result": np.float64(71.5),
    }
    torch.save(checkpoint | extra, path)
    return str(path)


@pytest.mark.parametrize("length", [4, 16])
def test_tuning_starts_from_the_checkpoints_context(model, tmp_path, length):
    torch.manual_seed(0)
    context = (0.02 * torch.randn(length, 16)).half()
    path = tmp_path / "model.pth.tar-50"
    save_checkpoint(path, context)
    tuner = PromptTuner(model.encoder, NAMES, TuningOptions(context=path))
    assert tuner.state_dict()["context"].dtype == torch.float32
    torch.testing.assert_close(tuner.text, plain_text(model, NAMES, context.float()))


def test_nothing_in_the_file_is_run_or_stays_allowed(tmp_path):
    path = save_checkpoint(tmp_path / "model.pt", torch.ones(4, 16), hook=CallsWhenUnpickled())
    allowed = set(torch.serialization.get_safe_globals())
    assert torch.equal(read_context(path, 16), torch.ones(4, 16))
    assert not CALLS
    assert set(torch.serialization.get_safe_globals()) == allowed


@pytest.mark.parametrize(
    ("context", "extra", "message"),
    [
        (torch.ones(4, 512), {}, r"\(4, 512\).*\(tokens, 16\).*another model"),
        (torch.ones(3, 4, 16), {}, "class-specific"),
        (torch.full((4, 16), torch.inf), {}, "NaN or inf"),
        (torch.ones(4, 16), {"state_dict": {}}, "no ctx under state_dict"),
    ],
)
def test_an_unusable_context_is_refused(tmp_path, context, extra, message):
    with pytest.raises(ValueError, match=message):
        read_context(save_checkpoint(tmp_path / "model.pt", context, **extra), 16)


def test_a_missing_or_damaged_file_is_refused(tmp_path):
    path = tmp_path / "model.pt"
    with pytest.raises(FileNotFoundError, match=r"model\.pt"):
        read_context(str(path), 16)
    save_checkpoint(path, torch.ones(4, 16))
    for content in (path.read_bytes()[:500], b"a photo of a", b""):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"model\.pt is damaged"):
            read_context(str(path), 16)
