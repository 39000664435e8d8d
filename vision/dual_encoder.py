"""CLIP and SigLIP, which give pictures and texts vectors in one space."""

import functools
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from oven.schemas.errors import InputError
from oven.storage.inputs import read_text
from oven.vision import int8
from oven.vision.pretrained import DEVICE, Pretrained


class DualEncoder(Pretrained):
    """Unit vectors for pictures and texts, in one space."""

    mend = "Name a CLIP or SigLIP model, or its folder, with safetensors weights."

    def __init__(self, name: str) -> None:
        super().__init__(name)
        with self._reporting():  # read here, as a run from the cache need not import transformers
            self._kind = str(json.loads(read_text(f"{self.folder}/config.json"))["model_type"])
        if DEVICE.type != "cpu":
            self.precision = "float16"
        else:  # what rounding costs has been measured for SigLIP alone
            self.precision = "int8" if self._kind == "siglip" else "float32"
        self.key = f"{self.key}-{self.precision}"

    @functools.cached_property
    def model(self) -> Any:
        if "clip" not in self._kind and "siglip" not in self._kind:
            raise InputError(f"{self.name} is a {self._kind} model. {self.mend}")
        model = self._load_weights("AutoModel", torch.float16)
        if self.precision == "int8":
            int8.quantize(model.vision_model.encoder)
            int8.quantize(model.text_model.encoder)
        return model

    def pixels(self, picture: Image.Image) -> Any:
        return self.processor.image_processor([picture], return_tensors="pt")

    def pictures(self, pixels: Sequence[Any]) -> Tensor:
        batch = {key: torch.cat([one[key] for one in pixels]) for key in pixels[0]}
        return self._vectors(self.model.get_image_features, batch)

    def texts(self, texts: Sequence[str]) -> Tensor:
        tokens = self.processor.tokenizer(
            [text.lower() for text in texts],
            # SigLIP computes in its padding, and reads its vector at the last position.
            padding="max_length" if "siglip" in self._kind else "longest",
            truncation=True,
            max_length=self.model.config.text_config.max_position_embeddings,
            return_tensors="pt",
        )
        return self._vectors(self.model.get_text_features, dict(tokens))

    def _vectors(self, tower: Callable[..., Any], batch: dict[str, Tensor]) -> Tensor:
        @torch.no_grad()
        def run(part: slice) -> Tensor:
            output = tower(**{key: values[part].to(DEVICE) for key, values in batch.items()})
            return torch.nn.functional.normalize(output.pooler_output.float())

        if self.precision != "int8":
            return run(slice(None))
        # Rounding magnifies a float's last bit, which depends on the batch and on the threads.
        # So each input runs alone on one thread, which also keeps it in the processor's cache.
        alone = [slice(n, n + 1) for n in range(len(next(iter(batch.values()))))]
        with ThreadPoolExecutor(torch.get_num_threads(), "", torch.set_num_threads, (1,)) as pool:
            return torch.cat(list(pool.map(run, alone)))
