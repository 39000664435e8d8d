"""Scoring predictions, and turning free text into predictions."""

from oven.evaluation.evaluating import evaluate
from oven.evaluation.resolving import resolve
from oven.evaluation.results import Evaluation, Slice, SplitScores
from oven.evaluation.scores import Difference, Figure, TrackScores

__all__ = [
    "Difference",
    "Evaluation",
    "Figure",
    "Slice",
    "SplitScores",
    "TrackScores",
    "evaluate",
    "resolve",
]
