"""A sentence encoder in PyTorch: read from a checkpoint, written for `Encoder`."""

import logging
import os
import shutil
import warnings
from collections.abc import Sequence

import onnx
import pydantic
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from oven.linking.ranker.encoder import load_tokenizer
from oven.linking.training.bert import Bert, BertConfig
from oven.schemas.config import resolve_path
from oven.schemas.errors import InputError
from oven.storage.inputs import input_checksum, read_bytes

_CHUNK = 8  # texts of like length that run together, so that little is spent on padding
_MEND = "Name a BERT model or folder with config.json, model.safetensors and tokenizer.json."


class TrainableEncoder:
    def __init__(self, base: str) -> None:
        config_file = _find_file(base, "config.json")
        try:
            config = BertConfig.model_validate_json(read_bytes(config_file))
        except pydantic.ValidationError:
            raise InputError(f"{config_file} does not describe a BERT model. {_MEND}") from None
        weights_file = _find_file(base, "model.safetensors")
        self.base_checksum = input_checksum(weights_file)
        self._tokenizer_file = _find_file(base, "tokenizer.json")
        try:
            self.bert = Bert(config).eval()
            weights = {k.removeprefix("bert."): v for k, v in load_file(weights_file).items()}
            self.bert.load_state_dict({name: weights[name] for name in self.bert.state_dict()})
            self._tokenizer = load_tokenizer(self._tokenizer_file)
        except Exception as error:  # the three libraries have no common base for their errors
            raise InputError(f"The base model {base} cannot be loaded ({error}). {_MEND}") from None

    def encode(self, texts: Sequence[str]) -> Tensor:
        """Mean-pooled unit vectors, as `Encoder` makes them."""
        tokens = [torch.tensor(self._tokenizer.encode(text).ids) for text in texts]
        lengths = torch.tensor([len(ids) for ids in tokens])
        order = lengths.argsort(stable=True)
        sums = []
        for rows in order.split(_CHUNK):
            ids = torch.nn.utils.rnn.pad_sequence([tokens[row] for row in rows], batch_first=True)
            mask = (torch.arange(ids.shape[1]) < lengths[rows, None]).long()
            sums.append((self.bert(ids, mask) * mask[..., None]).sum(1))
        return torch.nn.functional.normalize(torch.cat(sums)[order.argsort()])

    def export(self, folder: str) -> None:
        ids = torch.zeros((2, 5), dtype=torch.long)
        free = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
        # The exporter remarks on its own internals, which a user cannot act on.
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                self.bert, (ids, torch.ones_like(ids)), dynamic_shapes=(free, free), verbose=False
            )
        model = program.model_proto
        for node in model.graph.node:
            node.ClearField("metadata_props")  # stack traces, which hold this machine's paths
        onnx.save(model, f"{folder}/model.onnx")
        shutil.copyfile(self._tokenizer_file, f"{folder}/tokenizer.json")


def _find_file(base: str, name: str) -> str:
    folder = resolve_path(base)
    if os.path.isabs(base) or os.path.isdir(folder):
        if not os.path.isfile(f"{folder}/{name}"):
            raise InputError(f"The base model {base} has no {name}. {_MEND}")
        return f"{folder}/{name}"
    try:
        return hf_hub_download(base, name)
    except Exception as error:  # the hub's client has no common base for its errors
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"The base model {base} cannot be downloaded ({cause}). {_MEND}") from None
