"""The toy task of Zhang, Hare and Prügel-Bennett, and training by Adam."""

from collections.abc import Callable

import torch
from torch import Tensor

from oven.vision.counting import SLOTS, CountingModule, overlaps, spread

BATCH, TEST_SAMPLES = 128, 10_240


def train(model: torch.nn.Module, loss: Callable[[], Tensor], steps: int, rate: float) -> None:
    optimizer = torch.optim.Adam(model.parameters(), rate)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()


def toy_samples(size: int, side: float, noise: float) -> tuple[Tensor, Tensor, Tensor]:
    """Boxes, weights and true counts. The first boxes of a sample are its objects."""
    corners = torch.rand(size, SLOTS, 2) * (1 - side)
    boxes, counts = torch.cat([corners, corners + side], 2), torch.randint(SLOTS + 1, (size,))
    is_object = torch.arange(SLOTS) < counts[:, None]
    # Scaled up, since the smallest boxes' areas would be lost in the guard against 0 / 0.
    scores = (overlaps(boxes.double() / side).float() * is_object[:, None]).amax(2)
    return boxes, (1 - noise) * scores + noise * torch.rand(size, SLOTS), counts


class ToyModel(torch.nn.Module):
    """A classifier on the counting module or, as the baseline, on the sum of the weights."""

    def __init__(self, with_module: bool) -> None:
        super().__init__()
        self.counter = CountingModule() if with_module else None
        self.classifier = torch.nn.Linear(SLOTS + 1, SLOTS + 1)
        torch.nn.init.eye_(self.classifier.weight)

    def forward(self, boxes: Tensor, weights: Tensor) -> Tensor:
        found = self.counter(boxes, weights).output if self.counter else spread(weights.sum(1))
        return self.classifier(found)


def trained_on_toy(with_module: bool, side: float, noise: float, steps: int = 1000) -> ToyModel:
    torch.manual_seed(0)
    model = ToyModel(with_module)

    def loss() -> Tensor:
        boxes, weights, counts = toy_samples(BATCH, side, noise)
        return torch.nn.functional.cross_entropy(model(boxes, weights), counts)

    train(model, loss, steps, 0.01)
    return model


@torch.no_grad()
def toy_accuracy(model: ToyModel, side: float, noise: float) -> float:
    torch.manual_seed(1)
    boxes, weights, counts = toy_samples(TEST_SAMPLES, side, noise)
    return float((model(boxes, weights).argmax(1) == counts).float().mean())
