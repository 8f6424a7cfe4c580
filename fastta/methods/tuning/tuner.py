"""Test-time prompt tuning, for RTA and TPT: a shared context before each class's name."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from fastta.core.cuda_graphs import TensorFunction, replayed
from fastta.core.devices import neutral_torch_modes, send
from fastta.io.classes import ClassList, spoken
from fastta.methods.tuning.coop import checked_context, read_context
from fastta.methods.tuning.step import AdamState, TuningOptions, TuningStep
from fastta.models.encoder import Encoder


class PromptTuner:
    """Tunes the context of the prompts "<context> <name>." on each image's views."""

    def __init__(
        self, encoder: Encoder, classes: ClassList | Sequence[str], options: TuningOptions
    ) -> None:
        self.options = options
        self._tower = encoder.text_tower
        self._device = encoder.device
        self._logit_scale = options.logit_scale or encoder.logit_scale
        with neutral_torch_modes(self._device):
            if options.context is None:
                start = self._tower.embed(options.prompt)
                if not len(start):  # SigLIP's tokenizer drops punctuation
                    raise ValueError(f"prompt must hold a word, not {options.prompt!r}")
            else:
                start = read_context(options.context, self._tower.width).to(self._device)
        self._prepare(_names(classes), start)
        self.reset()

    @property
    def text(self) -> Tensor:
        """(C, d) unit features of the prompts with the starting context."""
        return self._step.text

    def step(self, features: Tensor, *, update: bool = True) -> tuple[Tensor, Tensor]:
        """For views (B, V, d): each image's feature (B, d) and its tuned cosines (B, C).

        Without `update`, every image starts from the present context, which stays as it is.
        """
        with neutral_torch_modes(self._device):
            # Copied, because autograd refuses a tensor that was made in inference mode.
            features = send(features.detach(), self._device).to(torch.float32, copy=True)
            if self.options.lr == 0 or not len(features):
                return self._step.untuned(features)
            pooled, cosines = zip(*(self._tune(views, update) for views in features), strict=True)
            return torch.stack(pooled), torch.stack(cosines)

    def set_classes(self, classes: ClassList | Sequence[str]) -> None:
        """Change the class list. The context and the optimiser belong to no class, and stay."""
        self._prepare(_names(classes), self._start)

    def reset(self) -> None:
        with neutral_torch_modes(self._device):
            self._adam = AdamState.start(self._start)

    def state_dict(self) -> dict[str, Tensor]:
        state = {"start": self._start, **self._adam._asdict()}
        return {name: tensor.clone() for name, tensor in state.items()}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Take over a state, with its starting context, which may be of another length."""
        if set(state) != {"start", *AdamState._fields}:
            raise ValueError(f"this is not a prompt tuner's state: it holds {sorted(state)}")
        with neutral_torch_modes(self._device):
            start = checked_context(state["start"], self._tower.width, "the saved context")
            start = start.to(self._device)
            adam = AdamState.start(start.clone())
            for name, tensor in adam._asdict().items():
                saved = state[name]
                if saved.shape != tensor.shape or not saved.isfinite().all():
                    raise ValueError(f"the saved {name} is not finite, or has the wrong shape")
                tensor.copy_(saved)
            if adam.steps < 0 or (adam.gradient_square < 0).any():
                raise ValueError("the saved optimiser has negative steps or squares")
        if not torch.equal(start, self._start):
            self._prepare(self._names, start)
        self._adam = adam

    def _prepare(self, names: Sequence[str], start: Tensor) -> None:
        with neutral_torch_modes(self._device):
            texts = [f"{spoken(name)}." for name in names]
            prompts = self._tower.after_context(texts, len(start))
            step = TuningStep(prompts, start, self.options, self._logit_scale)
        self._names, self._start, self._step = names, start, step
        function: TensorFunction = step.episode if self.options.episodic else step.continuation
        self._replay = replayed(function, self._device) if self._tower.capturable else function

    def _tune(self, views: Tensor, update: bool) -> tuple[Tensor, ...]:
        if self.options.episodic:
            return self._replay(views)
        feature, cosines, *adam = self._replay(views, *self._adam)
        if update:
            self._adam = AdamState(*adam)
        return feature, cosines


def _names(classes: ClassList | Sequence[str]) -> tuple[str, ...]:
    return classes.names if isinstance(classes, ClassList) else tuple(classes)
