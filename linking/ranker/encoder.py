"""The sentence encoder, on ONNX Runtime."""

import functools
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint
from oven.storage import files
from oven.storage.inputs import input_checksum
from oven.storage.mirrors import mirrored

_MAX_TOKENS = 64
_MODEL_NAMES = ("onnx/model.onnx", "model.onnx")
# Its owner may change its files, and links would change with them.
_REVISIONS = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}
_CACHED_TEXTS = 100_000
_MEND = 'Name another model or a folder, or set the encoder to "none".'


@dataclass(frozen=True)
class EncoderFiles:
    model: str
    tokenizer: str

    @property
    def fingerprint(self) -> str:
        return fingerprint(input_checksum(self.model), input_checksum(self.tokenizer))


def find_encoder(name: str) -> EncoderFiles:
    """The files of a folder, or of a model on Hugging Face, which is downloaded only once."""
    if os.path.isabs(name) or files.is_remote(name):
        models = [model for model in _MODEL_NAMES if files.is_file(f"{name}/{model}")]
        if not models or not files.is_file(f"{name}/tokenizer.json"):
            raise InputError(f"The encoder {name} needs model.onnx and tokenizer.json. {_MEND}")
        names = (models[0], "tokenizer.json")
        folder = mirrored(name, names)
        return EncoderFiles(*(f"{folder}/{name}" for name in names))
    try:
        return EncoderFiles(_download(name, _MODEL_NAMES[0]), _download(name, "tokenizer.json"))
    except Exception as error:  # the hub's client has no common base for its errors
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"The encoder {name} cannot be downloaded ({cause}). {_MEND}") from None


def _download(model: str, file: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = _REVISIONS.get(model)
    cached = try_to_load_from_cache(model, file, revision=revision)
    return cached if isinstance(cached, str) else hf_hub_download(model, file, revision=revision)


def load_tokenizer(path: str) -> Any:
    """Training must cut texts just as linking does."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(path)
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_TOKENS)
    return tokenizer


class Encoder:
    """Mean-pooled unit vectors. Each text runs alone on one thread, so none affects another."""

    def __init__(self, found: EncoderFiles) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        try:
            self._tokenizer = load_tokenizer(found.tokenizer)
            self._session = onnxruntime.InferenceSession(
                found.model, options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # both libraries raise plain exceptions
            raise InputError(f"{found.model} cannot be loaded ({error}). {_MEND}") from None
        self._inputs = [given.name for given in self._session.get_inputs()]
        self.encode = functools.lru_cache(_CACHED_TEXTS)(self._encode)

    def _encode(self, text: str) -> NDArray[np.float32]:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        values = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed = {name: values.get(name, np.zeros_like(ids)) for name in self._inputs}
        tokens = self._session.run(None, feed)[0]
        vector = tokens.reshape(-1, tokens.shape[-1]).mean(axis=0)
        return np.asarray(vector / np.linalg.norm(vector), np.float32)

    def similarity(self, first: str, second: str) -> float:
        """The cosine, rounded so that processors agree on it."""
        return round(float(self.encode(first) @ self.encode(second)), 3)
