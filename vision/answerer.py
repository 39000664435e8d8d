"""Models that write an answer to a question about a photo."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image

from oven.schemas.errors import InputError
from oven.vision.pretrained import DEVICE, Pretrained

_MAX_ANSWER_TOKENS = 20
_INSTRUCTION = "Answer with its name only."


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
