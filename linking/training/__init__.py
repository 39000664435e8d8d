"""The type-aware bi-encoder's trainer. PyTorch is imported only when training starts."""

from oven.linking.training.settings import DEFAULT_BASE, DEFAULT_STEPS, DEFAULT_TYPE_WEIGHT
from oven.linking.training.trainer import TrainingInfo, train_encoder

__all__ = ["DEFAULT_BASE", "DEFAULT_STEPS", "DEFAULT_TYPE_WEIGHT", "TrainingInfo", "train_encoder"]
