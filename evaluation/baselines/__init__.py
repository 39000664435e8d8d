"""Reference models for a build. PyTorch is imported only when one runs."""

from oven.evaluation.baselines.results import Baseline, CandidateSet, Check
from oven.evaluation.baselines.running import run_baseline
from oven.evaluation.baselines.settings import NAMES

__all__ = ["NAMES", "Baseline", "CandidateSet", "Check", "run_baseline"]
