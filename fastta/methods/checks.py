"""`fastta.check_method`: the tests that every method must pass, ours and a user's alike."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fastta.core.tensors import unit
from fastta.methods.adapter import Adapter
from fastta.methods.contract import Can, Maker
from fastta.methods.factory import choose_method
from fastta.methods.look_ahead import find_look_ahead

_CLASSES, _DIM, _AUX_DIM, _LENGTH, _SCALE = 6, 32, 16, 96, 30.0
_TOLERANCE = 2e-3  # on probabilities: batches of other sizes sum in other orders

_Fresh = Callable[[], Adapter]


def check_method(method: str | Maker, **options: Any) -> None:
    """Run a method on made-up features, and raise an AssertionError that names any broken rule.

    `method` and `options` are as for `fastta.Classifier`.
    """
    spec = choose_method(method, options)
    text, stream = _made_up()

    def fresh() -> Adapter:
        return Adapter(spec, text, _SCALE, length=_LENGTH, aux_dim=_AUX_DIM)

    whole = _run(fresh(), stream)
    if not bool(whole.isfinite().all()):
        raise AssertionError(f"{spec.name} gives logits that are NaN or infinite")
    look_ahead = find_look_ahead(lambda rows: _logits(fresh(), rows), stream)
    if look_ahead == "unknown":
        raise AssertionError(f"{spec.name} gives other logits when run again")
    if look_ahead == "found" and not spec.sees_whole_set:
        raise AssertionError(
            f"{spec.name} looks at later rows: "
            "a row's logits must depend on it and earlier rows alone"
        )
    for broken, rule in (_WHOLE_SET_RULES if spec.sees_whole_set else _STREAM_RULES).items():
        actual, expected = rule(fresh, stream, whole)
        if not bool(((actual - expected).abs() <= _TOLERANCE).all()):
            raise AssertionError(f"{spec.name} {broken}")


def _made_up() -> tuple[Tensor, Tensor]:
    """Text features, and a stream whose rows hold a feature and then an aux feature."""
    generator = torch.Generator().manual_seed(0)
    centres = torch.randn(_CLASSES, _DIM + _AUX_DIM, generator=generator)
    shared = 2 * torch.randn(_DIM + _AUX_DIM, generator=generator)
    labels = torch.randint(_CLASSES, (_LENGTH,), generator=generator)
    noise = 2 * torch.randn(_LENGTH, _DIM + _AUX_DIM, generator=generator)
    return unit((shared + centres)[:, :_DIM]), shared + centres[labels] + noise


def _logits(adapter: Adapter, rows: Tensor, update: bool = True) -> Tensor:
    features, aux = map(unit, rows.split([_DIM, _AUX_DIM], 1))
    return adapter.step(features, aux=aux, update=update).logits.float()


def _run(adapter: Adapter, rows: Tensor, update: bool = True) -> Tensor:
    return _logits(adapter, rows, update).softmax(1)


def _other_batches(fresh: _Fresh, stream: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
    adapter = fresh()
    return torch.cat([_run(adapter, rows) for rows in stream.tensor_split([1, 2, 5, 40])]), whole


def _reading(fresh: _Fresh, stream: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
    adapter = fresh()
    _run(adapter, stream[:40])
    _run(adapter, stream[40:].flip(0), update=False)
    return _run(adapter, stream[40:]), whole[40:]


def _bad_row(fresh: _Fresh, stream: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
    spoiled = torch.cat([stream[:9], torch.full_like(stream[:1], torch.nan), stream[9:]])
    return _run(fresh(), spoiled).isfinite().all(1).float(), spoiled[:, 0].isfinite().float()


def _reset(fresh: _Fresh, stream: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
    adapter = fresh()
    _run(adapter, stream.flip(0))
    adapter.reset()
    return _run(adapter, stream), whole


def _saving(fresh: _Fresh, stream: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
    first = second = fresh()
    _run(first, stream[:40])
    if Can.SAVE in first.can:
        second = fresh()
        second.method.load_state_dict(first.method.state_dict())
    return _run(second, stream[40:]), whole[40:]


def _other_order(fresh: _Fresh, stream: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
    return _run(fresh(), stream.flip(0)), whole.flip(0)


_STREAM_RULES = {
    "gives other logits when the stream comes in other batches": _other_batches,
    "learns although update=False": _reading,
    "must give NaN for a feature that is NaN, and for no other": _bad_row,
    "does not start again after reset()": _reset,
    "does not go on from its state_dict() as it would have": _saving,
}
_WHOLE_SET_RULES = {"sees the whole set, yet depends on its order": _other_order}
