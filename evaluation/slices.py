"""Giving each gold row its source, kind, popularity and wording, and the audit's flags."""

from typing import NamedTuple

import numpy as np
import polars as pl

from oven.dataset.official import read_image_map
from oven.dataset.verdicts import row_verdicts
from oven.evaluation.gold import Gold
from oven.linking.kb.store import KnowledgeBase
from oven.linking.lexicon.entity_types import type_names
from oven.linking.ranker.profiles import profiles
from oven.linking.search.names import normalize_all
from oven.schemas.audit import ROW_CHECKS, Verdict
from oven.schemas.output import LINKS
from oven.schemas.qids import qid_number

COLUMNS = ("image_id", "question", "source", "answer")  # what is needed of the gold
_MENDS = {
    "source": "add ovenid2impath.csv to the gold",
    "kind": "give --kb, with types or descriptions",
    "popularity": "give --kb, with a popularity column",
    "wording": "add the train files to the gold",
}
_VERDICTS = {Verdict.FLAG.value: "flagged", Verdict.PASS.value: "passed"}


class Labels(NamedTuple):
    rows: pl.DataFrame  # a column for each slice that can be made, beside the gold's rows
    notes: list[str]


def label_rows(gold: Gold, rows: pl.DataFrame, kb: KnowledgeBase | None) -> Labels:
    rows = _with(rows, _about_entities(rows["qid"].unique(), kb), ["qid"])
    labels = {
        "source": _sources(gold, rows),
        "kind": _kinds(gold, rows),
        "popularity": rows["popularity"],
        "wording": _wordings(gold, rows),
    }
    known = {by: values.fill_null("unknown") for by, values in labels.items() if values.count()}
    notes = [f"No slices by {by}: {mend}." for by, mend in _MENDS.items() if by not in known]
    return Labels(pl.DataFrame(known | _flags(gold, rows)), notes)


def _flags(gold: Gold, rows: pl.DataFrame) -> dict[str, pl.Series]:
    """For each check that has judged any of the rows."""
    if not gold.build:
        return {}
    rows = rows.select("data_id", "image_id", entity_id="Q" + pl.col("qid").cast(pl.String))
    verdicts, found = row_verdicts(gold.build.verdicts(), rows), {}
    label = pl.col("verdict").replace_strict(_VERDICTS, return_dtype=pl.String)
    for check in ROW_CHECKS:
        if (own := verdicts.filter(check=check.value).select("data_id", label=label)).height:
            found[check.value] = _with(rows, own, ["data_id"])["label"].fill_null("unchecked")
    return found


def _with(rows: pl.DataFrame, facts: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    return rows.join(facts, on=key, how="left", maintain_order="left")


def _sources(gold: Gold, rows: pl.DataFrame) -> pl.Series:
    """The release names no sources, but its photos' paths start with their dataset's folder."""
    if not gold.image_map:
        return rows["source"]
    folder = pl.col("path").str.extract(r"^[./]*([^/]+)/")
    folders = read_image_map(gold.image_map).group_by("image_id").agg(folder=folder.min())
    return rows["source"].fill_null(_with(rows, folders, ["image_id"])["folder"])


def _kinds(gold: Gold, rows: pl.DataFrame) -> pl.Series:
    """What the source calls its label or, failing that, what the knowledge base says."""
    if not gold.build:
        return rows["types"]
    links = gold.build.read(LINKS, ["source", "answer", "entity_id", "kind"])
    kinds = (
        links.filter(pl.col("kind") != "")
        .group_by("source", "answer", qid=qid_number(pl.col("entity_id")))
        .agg(pl.col("kind").min())
    )
    return _with(rows, kinds, ["source", "answer", "qid"])["kind"].fill_null(rows["types"])


def _wordings(gold: Gold, rows: pl.DataFrame) -> pl.Series:
    train = gold.train_questions
    if train.is_empty():
        return pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    asked = rows["question"].unique().drop_nulls()
    met = normalize_all(asked).is_in(normalize_all(train).implode())
    wording = pl.when(met).then(pl.lit("in train")).otherwise(pl.lit("not in train"))
    return _with(rows, asked.to_frame().with_columns(wording=wording), ["question"])["wording"]


def _about_entities(qids: pl.Series, kb: KnowledgeBase | None) -> pl.DataFrame:
    """`types`, and `popularity` in thirds of these entities. Equal values share a third."""
    facts = []
    if kb and (numbers := {q: n for q in qids if (n := kb.number_or_heir(q)) is not None}):
        known = profiles(kb, pl.Series(list(numbers.values()), dtype=pl.UInt32))
        for qid, (types, popularity) in zip(
            numbers, known["types", "popularity"].rows(), strict=True
        ):
            names = type_names(types)
            facts.append(
                (qid, "several" if len(names) > 1 else min(names, default=None), popularity)
            )
    schema = pl.Schema({"qid": pl.UInt32(), "types": pl.String(), "popularity": pl.Float64()})
    table = pl.DataFrame(facts, schema, orient="row")
    values = table["popularity"].drop_nulls().to_numpy()
    low, high = np.quantile(values, [1 / 3, 2 / 3], method="lower") if len(values) else (0, 0)
    popularity = pl.col("popularity")
    return table.with_columns(
        popularity=pl.when(popularity <= low)
        .then(pl.lit(f"1 low (to {low:g})"))
        .when(popularity <= high)
        .then(pl.lit(f"2 middle (to {high:g})"))
        .when(popularity > high)
        .then(pl.lit(f"3 high (over {high:g})"))
    )
