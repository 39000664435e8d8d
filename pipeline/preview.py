"""`oven sources preview`: a source's first records with their links, without a build."""

import polars as pl

from oven.linking import Linker, open_kb
from oven.linking.class_links import apply_class_links, read_class_links, resolve_class_links
from oven.linking.links import Link
from oven.linking.mentions.class_list import class_list
from oven.linking.overrides import read_overrides
from oven.pipeline.build import load_config
from oven.pipeline.questions import fair_questions
from oven.schemas.config import Config, UserPath
from oven.schemas.errors import InputError, suggest
from oven.schemas.reasons import Reason
from oven.schemas.records import RECORD_SCHEMA, Mention
from oven.sources import Source, create_source
from oven.sources.reading import tidy_batches

_COLUMNS = ("image", "split", "question", "answer", "entity_id", "entity_text", "confidence")
_MAX_ROWS = 10_000
_RECORDS_FOR_CLASSES = 200_000  # a label's link depends on its source's other classes


def preview(config: UserPath | Config, name: str, rows: int = 10) -> pl.DataFrame:
    """The first `rows` records of the source `name` in `config`, with their links.

    The column `note` has the link's method, or the reason why a build would reject the record.
    """
    config = config if isinstance(config, Config) else load_config(config)
    if name not in config.sources:
        raise InputError(f"The config has no source {name}. {suggest(name, config.sources)}")
    if not 1 <= rows <= _MAX_ROWS:
        raise InputError(f"--rows is {rows}. Choose a number from 1 to {_MAX_ROWS:,}.")
    source = create_source(name, config.sources[name])
    records = _first_records(source, rows if source.track == "query" else _RECORDS_FOR_CLASSES)
    siblings = class_list(
        _mentions(records.filter(pl.col("problem").is_null()).unique(Mention._fields))
    )
    records = records.head(rows).with_row_index()
    linker = Linker(open_kb(config.kb), config.linking)
    overrides = read_overrides(config.linking.overrides, linker.kb)
    usable = records.filter(pl.col("problem").is_null()).with_columns(source=pl.lit(name))
    links = usable.hstack(linker.link_frame(_mentions(usable), siblings))
    articles = read_class_links(source.class_links, config.linking)
    links = apply_class_links(links, resolve_class_links(articles, linker.kb, config.linking))
    links, _ = overrides.apply(links)
    links = links.select("index", *Link._fields)
    shown = []
    for row in records.join(links, on="index", how="left", maintain_order="left").to_dicts():
        mention, title = Mention(*map(row.__getitem__, Mention._fields)), row["entity_text"] or ""
        questions = fair_questions(mention, row["answer"], title, source.own_templates)
        method = row["method"] if questions else Reason.ANSWER_IN_QUESTION.value
        row["question"] = mention.question or next(iter(questions), "")
        row["confidence"] = row["confidence"] or 0.0
        shown.append((*map(row.__getitem__, _COLUMNS), row["problem"] or row["reason"] or method))
    schema = {name: pl.Float64 if name == "confidence" else pl.String for name in _COLUMNS}
    return pl.DataFrame(shown, {**schema, "note": pl.String}, orient="row")


def _mentions(records: pl.DataFrame) -> list[Mention]:
    return [Mention(*row) for row in records.select(Mention._fields).iter_rows()]


def _first_records(source: Source, count: int) -> pl.DataFrame:
    records = RECORD_SCHEMA.to_frame()
    for batch in (batch for part in source.parts() for batch in tidy_batches(source, part)):
        records = records.vstack(batch.head(count - records.height))
        if records.height == count:
            break
    if records.is_empty():
        raise InputError(f"{source.name}: {source.settings.path} has no records.")
    return records
