"""Counting objects from overlapping boxes, after Zhang, Hare and Prügel-Bennett (ICLR 2018).

Relevant boxes are the nodes of a graph. Without the edges between boxes on one object, and with
each object's copies sharing one unit of weight, `c` objects leave `c * c` edges.
"""

from typing import NamedTuple

import torch
from torch import Tensor

SLOTS = 10
_CURVES, _SEGMENTS = 8, 16


class Counted(NamedTuple):
    count: Tensor  # need not be whole
    confidence: Tensor
    output: Tensor  # for a classifier: `spread(count)` times the confidence


class Curve(torch.nn.Module):
    """A learned rising line from (0, 0) to (1, 1), in straight segments."""

    def __init__(self) -> None:
        super().__init__()
        self.rises = torch.nn.Parameter(torch.ones(_SEGMENTS))

    def forward(self, x: Tensor) -> Tensor:
        rises = self.rises.abs() / self.rises.abs().sum()
        starts = rises.cumsum(0) - rises
        segment = (x * _SEGMENTS).long().clamp(0, _SEGMENTS - 1)
        start, rise = (of.gather(0, segment.flatten()).view_as(x) for of in (starts, rises))
        return start + rise * (x * _SEGMENTS - segment)


class CountingModule(torch.nn.Module):
    def __init__(self, slots: int = SLOTS) -> None:
        super().__init__()
        self.slots = slots
        self.curves = torch.nn.ModuleList(Curve() for _ in range(_CURVES))

    def forward(self, boxes: Tensor, weights: Tensor) -> Counted:
        """For each photo, `boxes` has rows (x0, y0, x1, y1), and `weights` from 0 to 1 for them.

        Only the heaviest `slots` count. Fewer are not padded, which would change the count.
        """
        f1, f2, f3, f4, f5, f6, f7, f8 = self.curves
        weights, kept = weights.topk(min(self.slots, weights.shape[1]))
        distances = 1 - overlaps(boxes.take_along_dim(kept[..., None], 1))
        links = weights[:, :, None] * weights[:, None]

        profiles = f4(links) * f5(distances)
        alike = f3(1 - _gaps(weights)) * f3(1 - _gaps(profiles)).prod(3)
        shares = 1 / alike.sum(2)
        edges = f1(links) * f2(distances) * shares[:, :, None] * shares[:, None]
        loops = f1(weights**2) * shares
        count = (edges.sum((1, 2)) + loops.sum(1) + 1e-20).sqrt()

        confidence = f8(1 - _doubt(f6(weights)) - _doubt(f7(distances).flatten(1)))
        return Counted(count, confidence, confidence[:, None] * spread(count, self.slots))


def overlaps(boxes: Tensor) -> Tensor:
    """The intersection over union of each pair of a photo's boxes."""
    starts, ends = boxes[..., :2], boxes[..., 2:]
    shared = ends[:, :, None].minimum(ends[:, None]) - starts[:, :, None].maximum(starts[:, None])
    shared, areas = shared.clamp(min=0).prod(3), (ends - starts).prod(2)
    return shared / (areas[:, :, None] + areas[:, None] - shared + 1e-12)


def spread(count: Tensor, slots: int = SLOTS) -> Tensor:
    """Each count, shared between the two nearest of the whole numbers from 0 to `slots`."""
    whole = torch.arange(slots + 1, device=count.device)
    return (1 - (count.clamp(max=slots)[:, None] - whole).abs()).clamp(min=0)


def _gaps(values: Tensor) -> Tensor:
    return (values[:, :, None] - values[:, None]).abs()


def _doubt(values: Tensor) -> Tensor:
    """The mean distance from 0 or 1, whichever is nearer. No values leave no doubt."""
    return (0.5 - (values - 0.5).abs()).sum(1) / max(values.shape[1], 1)
