"""Pretrained models, through `transformers`. Each is loaded only if the cache lacks something."""

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from huggingface_hub import snapshot_download
from PIL import Image
from torch import Tensor

from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint
from oven.storage import files
from oven.storage.inputs import input_checksum

# Pickled weights and a model's own code are never loaded.
_SUFFIXES = (".json", ".safetensors", ".txt", ".model", ".jinja")
_VERSION = 1  # raise it when the same model and input would give another result
_MAX_ANSWER_TOKENS = 20
_INSTRUCTION = "Answer with its name only."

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


class DualEncoder(Pretrained):
    """Unit vectors for pictures and texts, in one space."""

    mend = "Name a CLIP or SigLIP model, or its folder, with safetensors weights."

    @functools.cached_property
    def model(self) -> Any:
        kind = self._load("AutoConfig").model_type
        if "clip" not in kind and "siglip" not in kind:
            raise InputError(f"{self.name} is a {kind} model. {self.mend}")
        return self._load_weights("AutoModel", torch.float16)

    def pixels(self, picture: Image.Image) -> Any:
        return self.processor.image_processor([picture], return_tensors="pt")

    @torch.no_grad()
    def pictures(self, pixels: Sequence[Any]) -> Tensor:
        batch = {key: torch.cat([one[key] for one in pixels]).to(DEVICE) for key in pixels[0]}
        return _unit(self.model.get_image_features(**batch))

    @torch.no_grad()
    def texts(self, texts: Sequence[str]) -> Tensor:
        config = self.model.config
        tokens = self.processor.tokenizer(
            [text.lower() for text in texts],
            # SigLIP reads its vector at the last position, even when that is padding.
            padding="max_length" if "siglip" in config.model_type else "longest",
            truncation=True,
            max_length=config.text_config.max_position_embeddings,
            return_tensors="pt",
        )
        return _unit(self.model.get_text_features(**tokens.to(DEVICE)))


def _unit(output: Any) -> Tensor:
    return torch.nn.functional.normalize(output.pooler_output.float())


class Answerer(Pretrained):
    """Greedy answers to questions about photos."""

    mend = "Name BLIP for VQA or a chat model that takes images, with safetensors weights."

    @functools.cached_property
    def model(self) -> Any:
        if self._load("AutoConfig").model_type == "blip":
            return self._load_weights("BlipForQuestionAnswering", "auto")
        if not self._chats:
            raise InputError(f"{self.name} has no chat template. {self.mend}")
        return self._load_weights("AutoModelForImageTextToText", "auto")

    @property
    def _chats(self) -> bool:
        return bool(getattr(self.processor, "chat_template", None))

    @torch.no_grad()
    def answers(self, asked: Sequence[tuple[Image.Image, str]]) -> list[str]:
        """Only inputs of one shape share a batch. BLIP's answers would change with padding."""
        model, answers = self.model, [""] * len(asked)
        inputs = [self._inputs(photo, question) for photo, question in asked]
        alike = defaultdict(list)
        for place, one in enumerate(inputs):
            alike[tuple(value.shape for value in one.values())].append(place)
        for places in alike.values():
            keys = inputs[places[0]].keys()
            batch = {key: torch.cat([inputs[place][key] for place in places]) for key in keys}
            written = model.generate(**batch, max_new_tokens=_MAX_ANSWER_TOKENS, do_sample=False)
            written = written[:, batch["input_ids"].shape[1] :] if self._chats else written
            texts = self.processor.batch_decode(written, skip_special_tokens=True)
            for place, text in zip(places, texts, strict=True):
                answers[place] = text.strip().removesuffix(".")
        return answers

    def _inputs(self, photo: Image.Image, question: str) -> Any:
        if self._chats:
            parts = [{"type": "image"}, {"type": "text", "text": f"{question} {_INSTRUCTION}"}]
            turn = {"role": "user", "content": parts}
            question = self.processor.apply_chat_template([turn], add_generation_prompt=True)
        inputs = self.processor(images=[photo], text=[question], return_tensors="pt")
        return inputs.to(DEVICE, self.model.dtype)
