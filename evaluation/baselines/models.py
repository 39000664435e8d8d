"""What all models share, and the two that compare both sides' features."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from oven.evaluation.baselines.features import Pair, Side, spread
from oven.evaluation.baselines.task import Places

SIMILARITIES = ("photo_picture", "photo_name", "question_picture", "question_name")
# A question says what kind of thing is asked for, and the photo says which one.
_ZERO_SHOT_WEIGHTS = (1.0, 1.0, 0.25, 0.25)
_NO_SPREAD = 1e-5


class Model(nn.Module):
    """Scores rows against candidates. Each side is prepared once, and then met in blocks."""

    learning_rate: float

    def queries(self, rows: Pair) -> Tensor:
        raise NotImplementedError

    def entities(self, places: Places) -> Any:
        raise NotImplementedError

    def scores(self, queries: Tensor, entities: Any) -> Tensor:
        return queries @ entities.T

    def loss(self, rows: Pair, answers: Places) -> Tensor:
        """Contrastive, against the batch's other answers. No UNSEEN entity takes part."""
        distinct, targets = np.unique(answers, return_inverse=True)
        scores = self.scores(self.queries(rows), self.entities(distinct))
        return functional.cross_entropy(scores, torch.from_numpy(targets).to(scores.device))


class FourWay(Model):
    """A weighted sum of the four similarities, each in units of its spread over entities.

    Cosines within one modality spread far wider than those across two, and would drown them.
    """

    learning_rate = 0.02

    def __init__(self, candidates: Side, spreads: Tensor) -> None:
        super().__init__()
        self._candidates = candidates
        self.units = nn.Buffer(torch.where(spreads > _NO_SPREAD, 1 / spreads, 0))
        self.weights = nn.Parameter(torch.tensor(_ZERO_SHOT_WEIGHTS))
        # Without pictures, two similarities are the same for every entity, and half the work goes.
        self._used = slice(0 if self.units[::2].any() else 1, None)

    def queries(self, rows: Pair) -> Tensor:
        """The sum as one inner product, with the picture and the name laid end to end."""
        weights = (self.weights * self.units).reshape(2, 2)[:, self._used]
        return torch.einsum("qe,qrd->red", weights, torch.stack(rows)).flatten(1)

    def entities(self, places: Places) -> Tensor:
        return torch.cat(self._candidates(places)[self._used], 1)

    def used_weights(self) -> dict[str, float]:
        weights = torch.where(self.units > 0, self.weights, 0).tolist()
        return {name: round(w, 3) for name, w in zip(SIMILARITIES, weights, strict=True)}


def spreads(rows: Pair, entities: Pair) -> Tensor:
    return torch.stack([spread(ours, theirs) for ours in rows for theirs in entities])


class Fusion(Model):
    """Two transformer layers over a side's picture and text, shared by both sides.

    It starts as the plain cosine of photo and name, so that UNSEEN entities do not start at chance.
    """

    learning_rate = 1e-4

    def __init__(self, candidates: Side, width: int) -> None:
        super().__init__()
        self._candidates = candidates
        self.layers = nn.Sequential(_layer(width), _layer(width))
        self.roles = nn.Parameter(torch.zeros(2, 2, width))  # by side and modality
        self.shares = nn.Parameter(torch.eye(2))
        self.log_scale = nn.Parameter(torch.tensor(math.log(50)))

    def queries(self, rows: Pair) -> Tensor:
        return self._fuse(rows, 0) * self.log_scale.exp()

    def entities(self, places: Places) -> Tensor:
        return self._fuse(self._candidates(places), 1)

    def _fuse(self, pair: Pair, side: int) -> Tensor:
        tokens = torch.stack(pair, 1) * math.sqrt(pair.text.shape[1]) + self.roles[side]
        return functional.normalize(self.shares[side] @ self.layers(tokens))


def _layer(width: int) -> nn.Module:
    """One that changes nothing until it is trained."""
    layer = nn.TransformerEncoderLayer(
        width, math.gcd(width, 8), 2 * width, 0.0, "gelu", batch_first=True, norm_first=True
    )
    for parameter in (*layer.self_attn.out_proj.parameters(), *layer.linear2.parameters()):
        nn.init.zeros_(parameter)
    return layer
