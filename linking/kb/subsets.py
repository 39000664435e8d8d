"""A smaller candidate set, as in the paper's study of how scores fall as candidates are added."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oven.linking.kb.build import open_kb, publish_kb
from oven.linking.kb.store import KnowledgeBase
from oven.schemas.config import UserPath
from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint, hash_texts
from oven.schemas.qids import qid_number
from oven.storage.guard import guard_output


def subset_kb(
    kb: UserPath | KnowledgeBase, keep: Iterable[str], size: int, out: UserPath, seed: int = 0
) -> KnowledgeBase:
    """Write `size` entities of `kb` into the folder `out`: the QIDs in `keep`, and drawn ones.

    With one `seed`, a smaller subset lies inside a larger one.
    """
    whole = open_kb(kb)
    guard_output(out, {"the knowledge base": kb})
    named = pl.Series([keep] if isinstance(keep, str) else list(keep), dtype=pl.String)
    asked = pl.select(qid_number(pl.lit(named))).to_series()
    if asked.has_nulls():
        raise InputError(f"'{named.filter(asked.is_null())[0]}' is not a QID, such as Q42.")
    kept = whole.current_qids(asked).unique().sort()
    chosen = drawing_order(whole, kept, size, seed)
    names = ", ".join(given["name"] for given in whole.info.inputs)
    origin = {
        "name": f"{size} entities, seed {seed}, of {names}",
        "sha256": fingerprint(whole.info.fingerprint, size, seed, kept.to_list()),
    }
    entities = pl.DataFrame({name: column.take(chosen) for name, column in whole.columns.items()})
    return publish_kb(entities, [origin], out)


def drawing_order(kb: KnowledgeBase, kept: pl.Series, size: int, seed: int) -> NDArray[np.uint32]:
    """The numbers of `size` entities: those with the distinct QIDs `kept`, and then the others."""
    qids = pl.Series(kb.qids)
    if len(absent := kept.filter(~kept.is_in(qids.implode()))):
        raise InputError(
            f"The knowledge base lacks {len(absent):,} of the entities to keep, such as "
            f"Q{absent[0]}. Name the one that the build used."
        )
    if not max(len(kept), 1) <= size <= len(kb):
        raise InputError(
            f"The size of the candidate set is {size:,}. Choose one from {len(kept):,}, the "
            f"entities to keep, to {len(kb):,}, the whole knowledge base."
        )
    lots = pl.DataFrame(
        {"other": ~qids.is_in(kept.implode()), "lot": hash_texts(f"{seed}:" + qids.cast(pl.String))}
    )
    return lots.with_row_index().sort("other", "lot", "index").head(size)["index"].to_numpy()
