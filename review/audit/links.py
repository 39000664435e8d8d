"""Weighing each class's photos against its link and the other candidates."""

import polars as pl

from oven.linking import Linker, LinkingSettings, class_links
from oven.linking.mentions.class_list import class_list
from oven.linking.search.names import IDENTIFIERS
from oven.review.audit.candidates import candidates, mentions_of
from oven.review.audit.captions import ClassPhotos
from oven.review.audit.subject import Subject
from oven.review.audit.weighing import confidences
from oven.schemas.audit import METHOD, Check, Verdict
from oven.schemas.output import CLASS_KEY
from oven.schemas.reasons import Reason

TO_REPLACE, TO_ADD, TO_KEEP, TO_CONFIRM = 0.6, 0.7, 0.35, 0.5  # the least confidence for each
_SETTLED = ["override", "given", "broader", *IDENTIFIERS]
_ABSTAINED = [Reason.NO_MATCH.value, Reason.LOW_CONFIDENCE.value, Reason.ONLY_BROADER.value]
_CLASSES_AT_ONCE = 5000
_WORSE = -1.5
_GAPS = ((-5, "far worse than"), (_WORSE, "worse than"), (1.5, "as well as"), (200, "better than"))


def check_links(subject: Subject) -> pl.DataFrame:
    classes, found = evidence(subject)
    return (
        verdicts(classes, found.with_columns(chance=confidences(found)))
        if len(found)
        else pl.DataFrame()
    )


def evidence(subject: Subject) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The classes to check, and their candidates with how well each fits the photos."""
    build = subject.build
    linker = Linker(subject.kb, LinkingSettings(**build.manifest.settings["linking"]))
    labels = build.links().filter(question="")
    sources = [_as_before_the_audit(own, linker) for own in labels.partition_by("source")]
    photos = build.class_photos()
    classes = pl.concat([labels.clear(), *sources]).rename({"entity_id": "linked_id"})
    is_open = pl.col("reason").is_in(_ABSTAINED) | (
        pl.col("linked_id").is_not_null() & ~pl.col("method").is_in(_SETTLED)
    )
    # A verdict could not tell apart two classes that differ only in their kind.
    classes = classes.filter(is_open, pl.struct(CLASS_KEY).is_unique())
    classes = classes.join(photos, on=CLASS_KEY, how="semi").sort(CLASS_KEY).with_row_index("class")
    if classes.is_empty():
        return classes, pl.DataFrame()
    shown = ClassPhotos(photos.join(classes.select(*CLASS_KEY, "class"), on=CLASS_KEY), subject)
    return classes, pl.concat(
        candidates(some, own, linker, shown)
        for own in sources
        for some in classes.filter(source=own["source"][0]).iter_slices(_CLASSES_AT_ONCE)
    )


def _as_before_the_audit(links: pl.DataFrame, linker: Linker) -> pl.DataFrame:
    """So that a second audit repeats the first one's verdicts, and does not build on them."""
    was_audited = pl.col("method").eq_missing(METHOD) | pl.col("reason").eq_missing(
        Reason.DOUBTED_BY_AUDIT.value
    )
    audited = links.filter(was_audited)
    own = linker.link_frame(mentions_of(audited), class_list(mentions_of(links)))
    return pl.concat([links.filter(~was_audited), audited.with_columns(own)])


def verdicts(classes: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """`found` has each candidate's `chance` of being right."""
    found = found.with_columns(gap=pl.col("fit") - pl.col("label_fit"))
    best = found.sort("class", -pl.col("chance"), "entity_id").unique("class", keep="first")
    own = found.filter("is_linked").select(
        "class", own="chance", own_gap="gap", own_text="entity_text"
    )
    table = classes.select("class", *CLASS_KEY, "linked_id", "method").join(best, on="class")
    table = table.join(own, on="class", how="left").sort("class")
    chance, own_chance = pl.col("chance"), pl.col("own")
    may_change = pl.col("method") != class_links.METHOD
    # A new link needs the photos on its side. A title that is just the label has shown nothing.
    fits = (pl.col("gap") >= _WORSE) & (pl.col("gap") != 0)
    rules = {
        Verdict.ADD: (own_chance.is_null() & (chance >= TO_ADD) & fits, chance),
        Verdict.UNDECIDED: (own_chance.is_null(), 1 - chance),
        Verdict.CONFIRM: (own_chance >= TO_CONFIRM, own_chance),
        Verdict.REPLACE: (may_change & (chance >= TO_REPLACE) & fits, chance),
        Verdict.DROP: (may_change & (own_chance < TO_KEEP), 1 - own_chance),
        Verdict.DOUBT: (pl.lit(True), 1 - own_chance),
    }
    verdict = pl.coalesce(pl.when(holds).then(pl.lit(v.value)) for v, (holds, _) in rules.items())
    confidence = pl.coalesce(pl.when(holds).then(value) for holds, value in rules.values())
    of_another = pl.when(~pl.col("is_linked")).then(_in_words("entity_text", "gap"))
    sentences = (_in_words("own_text", "own_gap"), of_another)
    return table.select(
        *CLASS_KEY, "linked_id", "entity_id", "entity_text",
        check=pl.lit(Check.LINK.value),
        verdict=verdict,
        confidence=confidence.round(3),
        reason=pl.concat_str(sentences, separator=" ", ignore_nulls=True),
    )  # fmt: skip


def _in_words(title: str, gap: str) -> pl.Expr:
    words = pl.coalesce(pl.when(pl.col(gap) < most).then(pl.lit(text)) for most, text in _GAPS)
    return pl.format("{} fits the photos {} the label.", title, words)
