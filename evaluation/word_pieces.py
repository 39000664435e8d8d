"""The community's way from text to an entity: BM25Okapi over titles in BERT's word pieces."""

import os
from collections.abc import Sequence

import polars as pl
from huggingface_hub import hf_hub_download

from oven.linking.kb.store import ENTITIES, KnowledgeBase
from oven.linking.ranker.encoder import load_tokenizer
from oven.linking.search.bm25 import Bm25Index
from oven.linking.search.bm25_writing import write_index
from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint
from oven.storage.cache import cached_folder, code_version
from oven.storage.inputs import input_checksum

TOKENIZER = "google-bert/bert-base-uncased"
# Pinned, so that scores stay comparable and a cached copy needs no network.
_REVISIONS = {TOKENIZER: "86b5e0934494bd15c9632b12f734a8a67f723594"}
_TITLES_AT_ONCE = 1 << 16
_MEND = "Name a model or a folder that has a tokenizer.json."


class WordPieceIndex:
    """Built once for each knowledge base and tokenizer, and kept in the cache."""

    def __init__(self, kb: KnowledgeBase, tokenizer: str) -> None:
        try:
            path = _tokenizer_file(tokenizer)
            self._tokenizer = load_tokenizer(path)
            self._tokenizer.no_truncation()
        except Exception as error:  # neither library has a common base for its errors
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"No tokenizer loads from {tokenizer} ({cause}). {_MEND}") from None
        checksums = [input_checksum(file) for file in (path, f"{kb.folder}/{ENTITIES}")]
        key = fingerprint(checksums, code_version("schemas", "linking", "evaluation"))
        folder = cached_folder("word_pieces", key, lambda to: self._write(kb, to), kb.folder)
        self._index = Bm25Index(folder)

    def top(self, text: str, k: int = 1) -> tuple[list[int], list[float]]:
        """The numbers of the best entities, and their scores."""
        return self._index.top(self._pieces([text])[0].split(), k)

    def _write(self, kb: KnowledgeBase, folder: str) -> None:
        titles = kb.columns["title"]
        batches = (titles[n : n + _TITLES_AT_ONCE] for n in range(0, len(kb), _TITLES_AT_ONCE))
        write_index(folder, pl.concat(pl.Series(self._pieces(b.to_pylist())) for b in batches))

    def _pieces(self, texts: Sequence[str]) -> list[str]:
        """Each text as its pieces' numbers, joined by spaces."""
        encoded = self._tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)
        return [" ".join(map(str, encoding.ids)) for encoding in encoded]


def _tokenizer_file(name: str) -> str:
    if os.path.isabs(name):
        return f"{name}/tokenizer.json"
    return hf_hub_download(name, "tokenizer.json", revision=_REVISIONS.get(name))
