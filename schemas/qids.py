"""Wikidata ids as people write them."""

import polars as pl


def qid_number(qid: pl.Expr) -> pl.Expr:
    """42 for 'Q42', 'q42' or its Wikidata address; null for anything else."""
    bare = qid.cast(pl.String).str.strip_chars()
    bare = bare.str.replace(r"^https?://(www\.)?wikidata\.org/(entity|wiki)/", "")
    return pl.when(bare.str.contains(r"^[Qq][1-9]\d*$")).then(
        bare.str.slice(1).cast(pl.UInt32, strict=False)
    )
