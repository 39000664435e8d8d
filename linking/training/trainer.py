"""From a knowledge base to a published encoder folder."""

import importlib.util
import itertools
import os
from typing import Literal

import pydantic

from oven.linking.kb.build import open_kb
from oven.linking.kb.store import KnowledgeBase
from oven.linking.training.examples import Example, find_examples
from oven.linking.training.settings import (
    DEFAULT_BASE,
    DEFAULT_STEPS,
    DEFAULT_TYPE_WEIGHT,
    Settings,
)
from oven.schemas.config import UserPath, resolve_path
from oven.schemas.errors import InputError
from oven.storage import files
from oven.storage.guard import guard_output
from oven.storage.inputs import read_bytes
from oven.storage.publishing import OutputFolder

FORMAT_VERSION = 1
INFO = "training.json"
_EXTRA = ("torch", "onnx", "onnxscript", "transformers")


class TrainingInfo(pydantic.BaseModel):
    """How an encoder was trained, as its training.json records it."""

    format: Literal["oven-pipeline encoder"]
    format_version: int
    base: str
    base_sha256: str  # of its weights
    kb_fingerprint: str
    names: int  # this and the next two count the pool that batches are drawn from
    entities: int
    typed_entities: int
    settings: Settings


def train_encoder(
    kb: UserPath | KnowledgeBase,
    out: UserPath,
    *,
    base: UserPath = DEFAULT_BASE,
    steps: int = DEFAULT_STEPS,
    type_weight: float = DEFAULT_TYPE_WEIGHT,
    seed: int = 0,
    progress: bool = False,
) -> TrainingInfo:
    """Fine-tune an encoder on the names in `kb`, and write the folder `out` for `linking.encoder`.

    `base` is a model's name or folder. It trains for `steps` batches, which `seed` draws, with
    `type_weight` on the loss's type term. `progress` shows how far it is.
    """
    settings = Settings(steps, type_weight, seed)
    guard_output(out, {"the knowledge base": kb, "the base model": base})
    _require_extra()
    from oven.linking.training.fitting import fit
    from oven.linking.training.model import TrainableEncoder

    base = os.fspath(base)
    with OutputFolder(resolve_path(out), _own_files) as output:
        opened = open_kb(kb)
        examples = training_examples(opened, settings)
        model = TrainableEncoder(base)
        fit(model, examples, settings, progress)
        types = {example.qid: example.types for example in examples}
        info = TrainingInfo(
            format="oven-pipeline encoder",
            format_version=FORMAT_VERSION,
            base=files.name_of(resolve_path(base)) if os.path.isabs(base) else base,
            base_sha256=model.base_checksum,
            kb_fingerprint=opened.info.fingerprint,
            names=len({example.name for example in examples}),
            entities=len(types),
            typed_entities=sum(map(bool, types.values())),
            settings=settings,
        )
        staged = f"{output.scratch}/encoder"
        files.remove(staged)
        os.makedirs(staged)
        try:
            model.export(staged)
            files.write_bytes(f"{staged}/{INFO}", info.model_dump_json(indent=2).encode())
            output.publish(staged)
        finally:
            output.discard_scratch()
    return info


def training_examples(kb: KnowledgeBase, settings: Settings) -> list[Example]:
    """No more than the run can use, so that a large knowledge base is not read through."""
    enough = settings.steps * settings.batch_size
    examples = list(itertools.islice(find_examples(kb, settings.seed), enough))
    if not examples:
        raise InputError(
            f"{kb.folder} has nothing to train on: no entity with a description or a lead shares "
            "a name with another. Build it from inputs that have one of those fields."
        )
    return examples


def _require_extra() -> None:
    if missing := [name for name in _EXTRA if importlib.util.find_spec(name) is None]:
        raise InputError(
            f"Training needs {', '.join(missing)}. Install the extra: pip install '.[train]'"
        )


def _own_files(folder: str) -> list[str]:
    try:
        TrainingInfo.model_validate_json(read_bytes(f"{folder}/{INFO}"))
    except pydantic.ValidationError:
        raise InputError(f"{folder}/{INFO} does not describe a trained encoder.") from None
    return [INFO, "model.onnx", "tokenizer.json"]
