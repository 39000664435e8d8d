"""A smaller candidate set, as in the paper's study of how scores fall as candidates are added."""

from collections.abc import Iterable

import polars as pl

from oven.linking.kb import KnowledgeBase
from oven.linking.kb_build import open_kb, publish_kb
from oven.schemas.config import UserPath, resolve_path
from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint, hash_texts
from oven.schemas.qids import qid_number
from oven.storage import files


def subset_kb(
    kb: UserPath | KnowledgeBase, keep: Iterable[str], size: int, out: UserPath, seed: int = 0
) -> KnowledgeBase:
    """The entities in `keep`, and others drawn up to `size`. With one seed, subsets nest."""
    whole = open_kb(kb)
    if files.real_path(resolve_path(out)) == files.real_path(whole.folder):
        raise InputError(f"{out} is the knowledge base itself. Choose another --out.")
    named = pl.Series([keep] if isinstance(keep, str) else list(keep), dtype=pl.String)
    asked = pl.select(qid_number(pl.lit(named))).to_series()
    if asked.has_nulls():
        raise InputError(f"'{named.filter(asked.is_null())[0]}' is not a QID, such as Q42.")
    kept = whole.current_qids(asked).unique().sort()
    entities = pl.DataFrame(whole.columns)
    if len(absent := kept.filter(~kept.is_in(entities["qid"].implode()))):
        raise InputError(
            f"The knowledge base lacks {len(absent):,} of the entities to keep, such as "
            f"Q{absent[0]}. Name the one that the build used."
        )
    if not max(len(kept), 1) <= size <= len(whole):
        raise InputError(
            f"The size is {size:,}. Choose one from {len(kept):,}, the entities to keep, to "
            f"{len(whole):,}, the whole knowledge base."
        )
    draw = entities.select(
        other=~pl.col("qid").is_in(kept.implode()),
        lot=hash_texts(f"{seed}:" + entities["qid"].cast(pl.String)),
    )
    chosen = draw.with_row_index().sort("other", "lot", "index").head(size)["index"]
    names = ", ".join(given["name"] for given in whole.info.inputs)
    origin = {
        "name": f"{size} entities, seed {seed}, of {names}",
        "sha256": fingerprint(whole.info.fingerprint, size, seed, kept.to_list()),
    }
    return publish_kb(entities[chosen], [origin], out)
