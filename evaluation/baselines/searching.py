"""The best candidate for each row. The search is exact, and its memory is that of one block."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from oven.evaluation.baselines.features import Side
from oven.evaluation.baselines.models import Model
from oven.evaluation.baselines.task import Places
from oven.vision.progress import Progress

ROWS_IN_A_PASS, ROWS_IN_A_BLOCK, CANDIDATES_IN_A_BLOCK = 1 << 16, 1 << 9, 1 << 13


@torch.no_grad()
def best_candidates(
    model: Model,
    features: Side,
    rows: Places,
    qids: NDArray[np.uint32],
    sizes: Sequence[int],
    progress: Progress,
) -> Places:
    """By size and row, the place of the best among that many first candidates.

    A tie goes to the lowest QID. The first place would be a leak, as the answers come first.
    """
    edges = sorted({*range(0, sizes[-1], CANDIDATES_IN_A_BLOCK), *sizes})
    passes = np.split(rows, range(ROWS_IN_A_PASS, len(rows), ROWS_IN_A_PASS))
    found = []
    for some in passes:
        blocks = np.split(some, range(ROWS_IN_A_BLOCK, len(some), ROWS_IN_A_BLOCK))
        queries = [model.queries(features(block)) for block in blocks]
        top, best, by_size = np.full(len(some), -np.inf), np.zeros(len(some), np.int64), []
        title = f"Searching {sizes[-1]:,} candidates for {len(some):,} rows"
        for start, end in progress.over(title, list(itertools.pairwise(edges))):
            places = start + qids[start:end].argsort()
            entities = model.entities(places)
            maxima = [model.scores(block, entities).max(1) for block in queries]
            score, first = (torch.cat(part).cpu().numpy() for part in zip(*maxima, strict=True))
            wins = (score > top) | ((score == top) & (qids[places[first]] < qids[best]))
            top, best = np.where(wins, score, top), np.where(wins, places[first], best)
            if end in sizes:
                by_size.append(best)
        found.append(by_size)
    return np.concatenate(found, axis=1)
