"""A sentence encoder in PyTorch: read from a checkpoint, written for `Encoder`."""

import logging
import os
import shutil
import warnings
from collections.abc import Sequence

import onnx
import torch
import transformers
from huggingface_hub import snapshot_download
from torch import Tensor

from oven.linking.ranker.encoder import load_tokenizer
from oven.schemas.config import resolve_path
from oven.schemas.errors import InputError
from oven.storage.inputs import input_checksum

_CHUNK = 16  # texts of like length that run together, so that little is spent on padding
_FILES = ["config.json", "model.safetensors", "tokenizer.json"]
_MEND = "Name a BERT model or folder with config.json, model.safetensors and tokenizer.json."


class TrainableEncoder:
    def __init__(self, base: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        folder = _find_folder(base)
        self._tokenizer_file = f"{folder}/tokenizer.json"
        try:
            self.bert = _load_bert(folder)
            self._tokenizer = load_tokenizer(self._tokenizer_file)
        except Exception as error:  # the libraries have no common base for their errors
            raise _refusal(base, "cannot be loaded", error) from None
        self.base_checksum = input_checksum(f"{folder}/model.safetensors")

    def encode(self, texts: Sequence[str]) -> Tensor:
        """Mean-pooled unit vectors, as `Encoder` makes them."""
        tokens = [torch.tensor(self._tokenizer.encode(text).ids) for text in texts]
        lengths = torch.tensor([len(ids) for ids in tokens])
        order = lengths.argsort(stable=True)
        sums = []
        for rows in order.split(_CHUNK):
            ids = torch.nn.utils.rnn.pad_sequence([tokens[row] for row in rows], batch_first=True)
            mask = (torch.arange(ids.shape[1]) < lengths[rows, None]).long()
            sums.append((self.bert(ids, mask).last_hidden_state * mask[..., None]).sum(1))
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


def _find_folder(base: str) -> str:
    folder = resolve_path(base)
    if not os.path.isabs(base) and not os.path.isdir(folder):
        try:
            folder = snapshot_download(base, allow_patterns=_FILES)
        except Exception as error:  # the hub's client has no common base for its errors
            raise _refusal(base, "cannot be downloaded", error) from None
    if missing := [name for name in _FILES if not os.path.isfile(f"{folder}/{name}")]:
        raise InputError(f"The base model {base} has no {missing[0]}. {_MEND}")
    return folder


def _load_bert(folder: str) -> transformers.BertModel:
    config, _ = transformers.BertConfig.get_config_dict(folder)
    if config.get("model_type") != "bert":
        raise ValueError("config.json does not describe a BERT model")
    bert, report = transformers.BertModel.from_pretrained(
        folder,
        add_pooling_layer=False,
        dtype=torch.float32,
        use_cache=False,
        ignore_mismatched_sizes=True,  # or its error points to a report that it has not shown
        output_loading_info=True,
    )
    if report["missing_keys"] or report["mismatched_keys"]:  # they were filled in at random
        raise ValueError("model.safetensors lacks weights that config.json describes")
    return bert


def _refusal(base: str, problem: str, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0]
    return InputError(f"The base model {base} {problem} ({cause}). {_MEND}")
