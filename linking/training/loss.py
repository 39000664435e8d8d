"""The type-enforced contrastive loss of TABi (Leszczynski et al. 2022)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from oven.linking.training.examples import Example


def type_aware_loss(
    batch: Sequence[Example],
    queries: Tensor,
    entities: Tensor,
    *,
    type_weight: float,
    temperature: float,
) -> Tensor:
    """`queries` and `entities` hold a unit vector for each example."""
    qids = torch.tensor([example.qid for example in batch]).repeat(2)
    by_entity = contrastive_loss(torch.cat([queries, entities]), qids[:, None] == qids, temperature)
    # A query without types is no evidence for or against any type.
    typed = [row for row, example in enumerate(batch) if example.types]
    share = [bool(batch[a].types & batch[b].types) for a in typed for b in typed]
    same_type = torch.tensor(share, dtype=torch.bool).reshape(len(typed), len(typed))
    by_type = contrastive_loss(queries[typed], same_type, temperature)
    return (1 - type_weight) * by_entity + type_weight * by_type


def contrastive_loss(vectors: Tensor, alike: Tensor, temperature: float) -> Tensor:
    """Each alike pair competes with its anchor's unlike rows, but not with other alike ones."""
    scores = vectors @ vectors.T / temperature
    rivals = scores.masked_fill(alike, torch.finfo(scores.dtype).min).logsumexp(1, keepdim=True)
    pair_losses = torch.nn.functional.softplus(rivals - scores)
    partners = alike & ~torch.eye(len(vectors), dtype=torch.bool)
    anchor_losses = (pair_losses * partners).sum(1) / partners.sum(1).clamp(min=1)
    return anchor_losses.sum() / partners.any(1).sum().clamp(min=1)
