"""Pretrained models, through `transformers`. Each is loaded only if the cache lacks something."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any

import torch
from huggingface_hub import snapshot_download

from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint
from oven.storage import files
from oven.storage.inputs import input_checksum

# Pickled weights and a model's own code are never loaded.
_SUFFIXES = (".json", ".safetensors", ".txt", ".model", ".jinja")
_VERSION = 1  # raise it when the same model and input would give another result

DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


class Pretrained:
    mend: str

    def __init__(self, name: str) -> None:
        self.name = self.folder = name
        if not os.path.isabs(name):
            with self._reporting():
                self.folder = snapshot_download(name, allow_patterns=[f"*{s}" for s in _SUFFIXES])
        if not files.is_file(f"{self.folder}/config.json"):
            raise InputError(f"The model {name} has no config.json. {self.mend}")
        used = sorted(file for file in os.listdir(self.folder) if file.endswith(_SUFFIXES))
        self.key = fingerprint(_VERSION, [input_checksum(f"{self.folder}/{file}") for file in used])

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # neither library has a common base for its errors
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"The model {self.name} does not load ({cause}). {self.mend}"
            ) from None

    def _load(self, kind: str, **options: Any) -> Any:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        with self._reporting():
            loader = getattr(transformers, kind)
            return loader.from_pretrained(self.folder, trust_remote_code=False, **options)

    def _load_weights(self, kind: str, on_a_gpu: Any) -> Any:
        dtype = torch.float32 if DEVICE.type == "cpu" else on_a_gpu
        model, info = self._load(kind, dtype=dtype, use_safetensors=True, output_loading_info=True)
        if info["missing_keys"]:  # they would be filled in at random
            raise InputError(f"The model {self.name} lacks weights for this task. {self.mend}")
        return model.to(DEVICE)

    @functools.cached_property
    def processor(self) -> Any:
        return self._load("AutoProcessor", backend="pil")  # whether or not torchvision is there
