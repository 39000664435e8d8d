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
    learning_rate: float = 3e-4
    trained_layers: int = 2
    # The gain in cosine that the loss reads as one unit of log-odds. It is small because the
    # ranker's other features already know most of what the encoder does.
    gain_unit: float = 0.05
    contrast_weight: float = 0.1  # of TABi's terms, beside the gain's

    def __post_init__(self) -> None:
        if self.steps < 1:
            raise InputError(f"steps is {self.steps}. Choose 1 or more.")
        if not 0 <= self.type_weight < 1:
            raise InputError(f"type_weight is {self.type_weight}. Choose from 0 to less than 1.")
        if self.seed < 0:
            raise InputError(f"seed is {self.seed}. Choose 0 or more.")
