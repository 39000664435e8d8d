"""Titles and queries: real ones where the real data is at hand, else drawn by Zipf's law."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from oven.linking.search.names import normalize_all


def titles(data: Path, count: int) -> pl.Series:
    """Real titles, padded with their own words at the real frequencies and lengths."""
    if not data.is_dir():
        return _drawn(count, seed=0)
    tables = (data / "kb/entities.parquet", data / "kb/extra_titles.parquet")
    real = pl.concat(pl.read_parquet(path)["title"] for path in tables).shuffle(seed=0)
    words = real.str.split(" ")
    chance = np.random.default_rng(0)
    lengths = chance.choice(words.list.len().to_numpy(), max(count - len(real), 0))
    padding = words.explode().sample(int(lengths.sum()), with_replacement=True, seed=0)
    return pl.concat([real, _joined(padding, lengths)]).head(count)


def articles(data: Path, count: int) -> Iterator[pl.DataFrame]:
    """Batches of normal `title`, `names` and `about`.

    Each lead is its title and then words of real leads, as many from taxa as from other articles.
    """
    chance = np.random.default_rng(0)
    if data.is_dir():
        leads = pl.read_parquet(data / "kb/wide.parquet").drop_nulls()
        taxa = pl.read_parquet(data / "kb/taxa.parquet")["qid"].implode()
        others = leads.filter(~pl.col("qid").is_in(taxa))["lead"]
        real = pl.concat([others, leads["lead"].sample(len(others), seed=0)])
    else:
        real = _drawn(300_000, seed=2).reshape((-1, 20)).arr.join(" ")
    words = normalize_all(real).str.split(" ")
    pool = words.explode().drop_nulls()
    for batch in normalize_all(titles(data, count)).to_frame("title").iter_slices(1 << 16):
        lengths = chance.choice(words.list.len().to_numpy(), len(batch))
        drawn = _joined(pool.gather(chance.integers(len(pool), size=lengths.sum())), lengths)
        about = (batch["title"] + " " + drawn).str.strip_chars().str.replace_all(" +", " ")
        yield batch.with_columns(names=pl.lit(""), about=about)


def queries(data: Path, count: int) -> list[str]:
    """Class labels, VQA answers and a generative model's guesses."""
    if not data.is_dir():
        return _drawn(count, seed=1).to_list()
    texts = [pl.read_ndjson(data / "oven/blip2_query_val_bm25.jsonl")["prediction"]]
    for path in sorted((data / "gold").glob("*.tsv")):
        labels = pl.read_csv(path, separator="\t", quote_char=None, infer_schema=False)["text"]
        texts.append(labels.str.split(",").list.first())
    distinct = pl.concat(texts).drop_nulls().unique().sort()
    return distinct.shuffle(seed=0).head(count).to_list()


def _drawn(count: int, seed: int) -> pl.Series:
    chance = np.random.default_rng(seed)
    lengths = 1 + chance.poisson(1.7, count)
    ranks = np.exp(chance.uniform(2, 14, lengths.sum())).astype(int)
    return _joined("w" + pl.Series(ranks).cast(pl.String), lengths)


def _joined(words: pl.Series, lengths: np.ndarray) -> pl.Series:
    table = pl.DataFrame({"title": words, "n": np.repeat(np.arange(len(lengths)), lengths)})
    return table.group_by("n", maintain_order=True).agg("title")["title"].list.join(" ")
