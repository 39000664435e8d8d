"""The training loop."""

from collections.abc import Sequence

import torch
from rich.console import Console
from rich.progress import track

from oven.linking.training.examples import Example, batches
from oven.linking.training.loss import training_loss
from oven.linking.training.model import TrainableEncoder
from oven.linking.training.settings import Settings

_WARM_UP_SHARE = 0.1


def fit(
    model: TrainableEncoder, examples: Sequence[Example], settings: Settings, progress: bool = False
) -> None:
    """Change the model's top layers in place. There is no dropout, so the batches decide all."""
    model.bert.requires_grad_(False)
    top = model.bert.encoder.layer[-settings.trained_layers :].requires_grad_(True)
    optimizer = torch.optim.Adam(top.parameters(), settings.learning_rate)
    steps = settings.steps
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (_WARM_UP_SHARE * steps), 1 - step / steps)
    )
    stream = batches(examples, settings.batch_size, settings.seed)
    for _ in track(range(steps), "Training", console=Console(stderr=True), disable=not progress):
        batch = next(stream)
        texts = [text for e in batch for text in (e.name, e.query, e.entity, e.rival)]
        vectors = model.encode(texts).unflatten(0, (len(batch), -1)).transpose(0, 1)
        optimizer.zero_grad()
        training_loss(batch, vectors, settings).backward()
        optimizer.step()
        schedule.step()
