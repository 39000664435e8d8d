"""The checks that every source's records get."""

from collections.abc import Iterator

import polars as pl

from oven.schemas.errors import InputError
from oven.schemas.records import MAX_TEXT_LENGTH, RECORD_SCHEMA, Mention
from oven.sources.base import Part, Source, problem

MENTION_COLUMNS = ("answer", *Mention._fields)


def tidy_batches(source: Source, part: Part) -> Iterator[pl.DataFrame]:
    try:
        for batch in source.read(part):
            yield _tidy(pl.DataFrame(batch), source.track == "query")
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None


def read_part(source: Source, part: Part) -> pl.DataFrame:
    return pl.concat([RECORD_SCHEMA.to_frame(), *tidy_batches(source, part)])


def _tidy(records: pl.DataFrame, has_questions: bool) -> pl.DataFrame:
    needed = ["source_id", "image", "photo_key", "answer", *(["question"] * has_questions)]
    texts = pl.col(MENTION_COLUMNS)
    return records.with_columns(
        texts.str.strip_chars().str.head(MAX_TEXT_LENGTH).fill_null(""),
        pl.col("source_id", "photo_key").fill_null(""),
        problem=pl.col("problem").fill_null(
            problem(
                no_answer=pl.col("answer").str.strip_chars() == "",
                malformed=pl.any_horizontal(pl.col(needed).fill_null("").str.strip_chars() == ""),
                too_long=pl.any_horizontal(texts.str.len_chars() > MAX_TEXT_LENGTH),
            )
        ),
    ).with_columns(text=pl.when(pl.col("text") == "").then("answer").otherwise("text"))
