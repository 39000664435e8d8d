"""The ranker's own feature as a loss, with the two terms of TABi (Leszczynski et al. 2022)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import softplus

from oven.linking.training.examples import Example
from oven.linking.training.settings import Settings


def training_loss(batch: Sequence[Example], vectors: Tensor, settings: Settings) -> Tensor:
    """`vectors` holds the unit vectors of the batch's names, queries, entities and rivals."""
    names, queries, entities, rivals = vectors
    # The ranker reads how much nearer the query is to a candidate than to the bare name.
    right, wrong = (queries * (torch.stack([entities, rivals]) - names)).sum(2) / settings.gain_unit
    by_gain = softplus(torch.cat([-right, wrong])).mean()

    qids = torch.tensor([e.qid for e in batch] + [e.rival_qid for e in batch])
    scores = queries @ torch.cat([entities, rivals]).T / settings.temperature
    own = torch.eye(*scores.shape, dtype=torch.bool)
    by_entity = contrastive_loss(scores, own, qids[: len(batch), None] != qids)

    # A query without types is no evidence for or against any type.
    types = torch.tensor([example.types for example in batch])
    typed, types = queries[types != 0], types[types != 0]
    alike = types[:, None] & types != 0
    partners = alike & ~torch.eye(len(typed), dtype=torch.bool)
    by_type = contrastive_loss(typed @ typed.T / settings.temperature, partners, ~alike)

    contrast = (1 - settings.type_weight) * by_entity + settings.type_weight * by_type
    return by_gain + settings.contrast_weight * contrast


def contrastive_loss(scores: Tensor, partners: Tensor, rivals: Tensor) -> Tensor:
    """Each partner competes with its row's rivals, but not with the other partners."""
    others = scores.masked_fill(~rivals, torch.finfo(scores.dtype).min).logsumexp(1, keepdim=True)
    row_losses = (softplus(others - scores) * partners).sum(1) / partners.sum(1).clamp(min=1)
    return row_losses.sum() / partners.any(1).sum().clamp(min=1)
