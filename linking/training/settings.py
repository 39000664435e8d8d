"""What decides a training run, besides its data."""

from dataclasses import dataclass

from oven.schemas.errors import InputError

DEFAULT_BASE = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_STEPS = 150
DEFAULT_TYPE_WEIGHT = 0.1


@dataclass(frozen=True)
class Settings:
    steps: int = DEFAULT_STEPS
    type_weight: float = DEFAULT_TYPE_WEIGHT
    seed: int = 0
    batch_size: int = 32
    temperature: float = 0.05
    learning_rate: float = 5e-5
    # The ranker is fitted to the base model's cosines, so these two keep the model near it.
    trained_layers: int = 2
    drift_weight: float = 50

    def __post_init__(self) -> None:
        if self.steps < 1:
            raise InputError(f"steps is {self.steps}. Choose 1 or more.")
        if not 0 <= self.type_weight < 1:
            raise InputError(f"type_weight is {self.type_weight}. Choose from 0 to less than 1.")
        if self.seed < 0:
            raise InputError(f"seed is {self.seed}. Choose 0 or more.")
