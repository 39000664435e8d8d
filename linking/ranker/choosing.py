"""From mentions to the choices that the ranker weighs, and from its scores to links."""

from collections.abc import Sequence, Set

import numpy as np
import polars as pl

from oven.linking.links import RUNNERS_UP, SCHEMA
from oven.linking.mentions.answers import REASON_OF_TRAIT
from oven.linking.mentions.batch import parse
from oven.linking.mentions.parsed import Parsed
from oven.linking.mentions.questions import REASON_OF_CUE
from oven.linking.ranker.candidates import TITLE_HIT, Finder
from oven.linking.ranker.features import features
from oven.linking.ranker.model import FAMILIES, Choices, Weights, rank, terms
from oven.linking.search.names import NameKind
from oven.schemas.reasons import Reason
from oven.schemas.records import Mention

_TELLING = 1.0  # what a cue must add to "no entity" to be given as the reason
_REASONS = {
    cue: reason.value
    for cue, reason in (REASON_OF_CUE | REASON_OF_TRAIT).items()
    if reason != Reason.LOW_CONFIDENCE
}
_METHODS = {
    NameKind.TITLE: "title",
    NameKind.QUALIFIED_TITLE: "title",
    NameKind.REDIRECT: "redirect",
    NameKind.ALIAS: "alias",
}


def choices_of(mentions: Sequence[Mention], finder: Finder, siblings: Set[str]) -> Choices:
    batch = parse(mentions)
    distinct = list(dict.fromkeys(one for one in batch.parsed if isinstance(one, Parsed)))
    numbers: dict[object, int] = {one: number for number, one in enumerate(distinct)}
    families = pl.Series([FAMILIES.index(one.family) for one in distinct], dtype=pl.UInt8)
    parsed = pl.Series(list(map(numbers.get, batch.parsed)), dtype=pl.UInt32)
    reasons = [one.value if isinstance(one, Reason) else None for one in batch.parsed]
    table = pl.select(
        parsed=parsed,
        family=families.gather(parsed).fill_null(0),
        reason=pl.Series(reasons, dtype=pl.String),
    )
    found, known = finder.find(distinct, siblings)
    return Choices(
        batch.parsed,
        table,
        batch.doubts,
        found.with_columns(family=families.gather(found["parsed"])),
        features(distinct, found, known),
    )


def decide(choices: Choices, weights: Weights, min_confidence: float) -> pl.DataFrame:
    """Each mention's link."""
    ranked = rank(choices, weights, RUNNERS_UP + 1)
    ranked = ranked.hstack(choices.candidates["qid", "title", "kind", "edits"][ranked["row"]])
    method = (
        pl.when(pl.col("kind") >= TITLE_HIT)
        .then(pl.lit("bm25"))
        .when(pl.col("edits").str.contains("respelt"))
        .then(pl.lit("spelling"))
        .otherwise(pl.col("kind").replace_strict(_METHODS, default="lead"))
    )
    option = pl.struct(
        entity_id=pl.format("Q{}", "qid"), entity_text="title", confidence="confidence"
    )
    best = ranked.with_columns(options=option, method=method).group_by("mention")
    table = choices.mentions.with_row_index("mention").with_columns(doubt=_doubts(choices, weights))
    table = table.join(
        best.agg("options", pl.first("method")), on="mention", how="left", maintain_order="left"
    )
    options = pl.col("options").fill_null([])
    first = options.list.first().struct
    linked = (first["confidence"] >= min_confidence).fill_null(False)
    unsure = pl.when(options.list.len() > 0).then(pl.lit(Reason.LOW_CONFIDENCE.value))
    reason = pl.coalesce("reason", "doubt", unsure, pl.lit(Reason.NO_MATCH.value))
    return table.select(
        entity_id=pl.when(linked).then(first["entity_id"]),
        entity_text=pl.when(linked).then(first["entity_text"]),
        confidence=first["confidence"].fill_null(0.0),
        method=pl.when(linked).then("method"),
        reason=pl.when(~linked).then(reason),
        runners_up=options.list.slice(linked.cast(pl.Int64), RUNNERS_UP),
    ).cast(SCHEMA)


def _doubts(choices: Choices, weights: Weights) -> pl.Series:
    """Where "no entity" is likelier than not, the reason of the cue that says most for it."""
    added = terms(choices.doubts, choices.mentions["family"], weights)
    telling = {name: values for name, values in added.items() if name in _REASONS}
    least = np.where(sum(added.values(), np.zeros(len(choices.parsed))) > 0, _TELLING, np.inf)
    reasons = pl.Series([None, *map(_REASONS.get, telling)], dtype=pl.String)
    return reasons.gather(np.argmax([least, *telling.values()], axis=0))
