"""The training loop."""

import copy
from collections.abc import Sequence

import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor

from oven.linking.training.examples import Example, batches
from oven.linking.training.loss import type_aware_loss
from oven.linking.training.model import TrainableEncoder
from oven.linking.training.namesakes import Namesakes
from oven.linking.training.settings import Settings

_WARM_UP_SHARE = 0.1


def fit(
    model: TrainableEncoder, groups: Sequence[Namesakes], settings: Settings, progress: bool = False
) -> None:
    """Change the model's top layers in place. There is no dropout, so the batches decide all."""
    model.bert.requires_grad_(False)
    base = copy.copy(model)
    base.bert = copy.deepcopy(model.bert)
    top = model.bert.encoder.layer[-settings.trained_layers :].requires_grad_(True)
    optimizer = torch.optim.Adam(top.parameters(), settings.learning_rate)
    steps = settings.steps
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (_WARM_UP_SHARE * steps), 1 - step / steps)
    )
    stream = batches(groups, settings.batch_size, settings.seed)
    for _ in track(range(steps), "Training", console=Console(stderr=True), disable=not progress):
        batch = next(stream)
        queries, entities = _encode(model, batch)
        base_queries, base_entities = _encode(base, batch)
        # Unchecked, the contrastive loss raises the cosines and so changes what they mean.
        drift = (queries @ entities.T - base_queries @ base_entities.T).square().mean()
        loss = settings.drift_weight * drift + type_aware_loss(
            batch,
            queries,
            entities,
            type_weight=settings.type_weight,
            temperature=settings.temperature,
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()


def _encode(model: TrainableEncoder, batch: Sequence[Example]) -> tuple[Tensor, Tensor]:
    return model.encode([e.query for e in batch]), model.encode([e.entity for e in batch])
