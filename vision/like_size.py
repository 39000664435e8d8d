"""How many things of one kind a photo shows that are about as large as the largest."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from oven.vision.counting import CountingModule
from oven.vision.detector import Proposals

WEIGHTS = Path(__file__).with_name("like_size.json")  # from `python -m benchmarks.counting`
LEAST_AREA = 0.5  # as a share of the largest
_SURE = 0.5  # the score from which a box may be the largest


def relevance(proposals: Proposals, labels: Sequence[str]) -> Tensor:
    return torch.from_numpy(proposals.scores * np.isin(proposals.labels, labels))


def without_small(boxes: Tensor, weights: Tensor) -> Tensor:
    """Each photo's weights, with 0 for the boxes that are much smaller than its largest."""
    areas = (boxes[..., 2:] - boxes[..., :2]).prod(2)
    is_sure = weights >= weights.amax(1, keepdim=True).clamp(max=_SURE)
    return weights * (areas >= LEAST_AREA * (areas * is_sure).amax(1, keepdim=True))


class LikeSizeCounter(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.counter, self.calibration = CountingModule(), torch.nn.Linear(1, 1)

    @classmethod
    def trained(cls) -> "LikeSizeCounter":
        model, stored = cls(), json.loads(WEIGHTS.read_text())
        model.load_state_dict({name: torch.tensor(values) for name, values in stored.items()})
        model.requires_grad_(False)
        return model

    def forward(self, boxes: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Each photo's count, and the probability that there are several."""
        count = self.counter(boxes, without_small(boxes, weights)).count
        second = count.clamp(1, 2) - 1  # how much there is of a second thing
        return count, self.calibration(second[:, None])[:, 0].sigmoid()

    def count(self, proposals: Proposals, labels: Sequence[str]) -> tuple[float, float]:
        """The same, for one photo's boxes with any of these labels."""
        boxes, weights = torch.from_numpy(proposals.boxes), relevance(proposals, labels)
        count, several = self(boxes[None], weights[None])
        return float(count), float(several)
