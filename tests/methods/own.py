"""Methods as users write them."""

import torch

import fastta


class Running:
    """The least that a method can be: it has no `update`, and can't be saved."""

    def __init__(self, text, *, logit_scale=100.0, rate=0.1):
        self.text, self.logit_scale, self.rate = text, logit_scale, rate
        self.mean = torch.zeros_like(text[0])

    def step(self, features):
        logits = []
        for feature in features:
            logits.append(self.logit_scale * self.text @ (feature - self.mean))
            self.mean = self.mean.lerp(feature, self.rate)
        return torch.stack(logits)


class Saveable(Running):
    def state_dict(self):
        return {"mean": self.mean}

    def load_state_dict(self, state):
        self.mean = state["mean"]


class Sharper(fastta.TdaCache):
    def step(self, features, **options):
        return 2 * super().step(features, **options)
