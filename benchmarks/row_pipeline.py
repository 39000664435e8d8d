"""A baseline: the same build as an ordinary Beam pipeline, whose elements are records.

    python -m benchmarks.row_pipeline CONFIG OUT [LINKS.parquet]

It links each distinct mention once, or looks it up in a finished build's links, and uses side
inputs where they save a shuffle. Two things flatter it. It reads through our adapters, which parse
whole columns, and only then yields rows. And it does less than `oven build`: it does not checksum,
verify, sort, write links or photos, or move photos so that small entities reach train and test.
"""

import functools
import sys

import apache_beam as beam
import polars as pl
import xxhash
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import worker_handlers

from oven.dataset.groups import join_keys
from oven.linking import KnowledgeBase
from oven.linking.linker import MENTIONS_IN_A_BATCH, Linker
from oven.pipeline.build import load_config
from oven.pipeline.questions import fair_questions
from oven.schemas.config import LinkingSettings, SplitSettings
from oven.schemas.output import REJECTED_SCHEMA, ROW_SCHEMA, SIDES, TRACKS, data_split
from oven.schemas.records import KEY_PAIR_SCHEMA, RECORD_SCHEMA, Mention
from oven.sources import create_source
from oven.sources.reading import tidy_batches

SETTINGS = SplitSettings()
KEY = ("source", "answer", "text", "kind", "context", "question")
LINK = ("entity_id", "entity_text", "confidence", "method", "reason")


def digest(*values):
    return xxhash.xxh3_64_intdigest("\x1f".join(values).encode())


def chance(*values):
    return digest(*values) / 2**64


def read(work):
    source, part = work
    held_out = source.held_out
    for batch in tidy_batches(source, part):
        for record in batch.with_columns(source=pl.lit(source.name)).iter_rows(named=True):
            yield {
                "source": source.name,
                "source_id": record["source_id"],
                "slot": record["slot"],
                "photo": record["photo_key"],
                "image_uri": record["image"],
                "held_out": record["split"] in held_out,
                "reason": record["problem"],
                "mention": tuple(record[name] for name in KEY),
                "hints": tuple(record[name] for name in Mention._fields[4:]),
            }


def key_pairs(work):
    source, part = work
    return source.key_pairs(part, RECORD_SCHEMA.to_frame()).iter_rows()


def smallest_keys(pairs):
    return join_keys(pl.DataFrame(pairs, KEY_PAIR_SCHEMA, orient="row")).iter_rows()


@functools.cache
def linker(kb):
    return Linker(KnowledgeBase(kb), LinkingSettings())


def link(batch, kb):
    found = linker(kb).link([Mention(*key[2:], *hints) for key, hints in batch])
    return ((key, one[: len(LINK)]) for (key, _), one in zip(batch, found, strict=True))


def earlier_link(row):
    return tuple(row[name] for name in KEY), tuple(row[name] for name in LINK)


def with_questions(key, found):
    entity_id, title, confidence, method, reason = found
    questions = fair_questions(Mention(*key[2:]), key[1], title) if title else []
    reason = reason or (None if questions else "answer_in_question")
    return key, (entity_id, title, confidence, method, questions, reason and str(reason))


def attach(record, links, smallest):
    _, answer, *_, question = record["mention"]
    photo = smallest.get(record["photo"], record["photo"])
    row = {name: record[name] for name in ("source", "source_id", "held_out", "reason")}
    row["answer"] = answer
    if not row["reason"]:
        entity_id, title, confidence, method, questions, row["reason"] = links[record["mention"]]
    if not row["reason"]:
        slot = str(record["slot"])
        row |= {
            "data_id": f"oven_{digest(row['source'], row['source_id'], slot):016x}",
            "image_id": f"img_{digest(photo):016x}",
            "image_uri": record["image_uri"],
            "question": questions[digest(photo, "ask") % len(questions)],
            "entity_id": entity_id,
            "entity_text": title,
            "link_method": method,
            "link_confidence": confidence,
            "track": "query" if question else "entity",
            "unseen": chance(entity_id, "status") < SETTINGS.unseen_fraction,
        }
    return photo, row


def eval_side(key):
    share = SETTINGS.val_fraction / (SETTINGS.val_fraction + SETTINGS.test_fraction)
    return "val" if chance(key, "side") < share else "test"


def place(keyed):
    photo, rows = keyed[0], list(keyed[1])
    yield from (beam.pvalue.TaggedOutput("rejected", row) for row in rows if row["reason"])
    live = sorted((row for row in rows if not row["reason"]), key=lambda row: row["data_id"])
    drawn_out = chance(photo) < SETTINGS.val_fraction + SETTINGS.test_fraction
    side = eval_side(photo) if drawn_out or any(row["held_out"] for row in rows) else "train"
    unseen = [row for row in live if row["unseen"]]
    if unseen and (side != "train" or len(unseen) == len(live)):
        side = eval_side(unseen[0]["entity_id"])
    asked = set()
    for row in live:
        if (pair := (row["question"], row["entity_id"])) in asked:
            yield beam.pvalue.TaggedOutput("rejected", row | {"reason": "duplicate"})
        elif row["unseen"] and side != eval_side(row["entity_id"]):
            yield beam.pvalue.TaggedOutput("rejected", row | {"reason": "unseen_side_conflict"})
        else:
            yield row["entity_id"], row | {"side": side}
        asked.add(pair)


def cap(keyed):
    rows = sorted(keyed[1], key=lambda row: digest(row["data_id"], "cap"))
    trained = any(row["side"] == "train" for row in rows)
    room = dict.fromkeys(SIDES, SETTINGS.max_eval_per_entity)
    room["train"] = SETTINGS.max_train_per_entity
    for row in rows:
        room[row["side"]] -= 1
        if room[row["side"]] < 0 or not (trained or row["unseen"]):
            reason = "over_cap" if room[row["side"]] < 0 else "seen_without_train"
            yield beam.pvalue.TaggedOutput("rejected", row | {"reason": reason})
        else:
            split = data_split(row["track"], row["side"], row["unseen"])
            yield beam.pvalue.TaggedOutput(
                f"{row['track']}_{row['side']}", row | {"data_split": split}
            )


def run(config, out, links_file=None):
    # Once a second, a thread of Beam 2.79's local runner sends what is buffered for a worker and
    # then clears the buffer, which drops whatever was written in between. Zero turns that off.
    worker_handlers.DATA_BUFFER_TIME_LIMIT_MS = 0
    config = load_config(config)
    sources = [create_source(name, settings) for name, settings in config.sources.items()]
    options = PipelineOptions(
        [], runner="FnApiRunner", direct_num_workers=2, direct_running_mode="multi_processing"
    )
    stems = [f"{track}_{side}" for track in TRACKS for side in SIDES]
    with beam.Pipeline(options=options) as p:
        parts = p | beam.Create([(source, part) for source in sources for part in source.parts()])
        records = parts | beam.FlatMap(read)
        smallest = (
            parts
            | beam.FlatMap(key_pairs)
            | beam.Distinct()
            | beam.combiners.ToList()
            | beam.FlatMap(smallest_keys)
        )
        if links_file:
            found = (
                p
                | beam.io.ReadFromParquet(links_file, columns=[*KEY, *LINK])
                | beam.Map(earlier_link)
            )
        else:
            found = (
                records
                | beam.Filter(lambda record: not record["reason"])
                | beam.Map(lambda record: (record["mention"], record["hints"]))
                | beam.CombinePerKey(min)
                | beam.BatchElements(MENTIONS_IN_A_BATCH, MENTIONS_IN_A_BATCH)
                | beam.FlatMap(link, config.kb)
            )
        links = found | beam.MapTuple(with_questions)
        placed = (
            records
            | beam.Map(attach, beam.pvalue.AsDict(links), beam.pvalue.AsDict(smallest))
            | "by photo" >> beam.GroupByKey()
            | beam.FlatMap(place).with_outputs("rejected", main="kept")
        )
        capped = (
            placed.kept
            | "by entity" >> beam.GroupByKey()
            | beam.FlatMap(cap).with_outputs("rejected", *stems)
        )
        parquet = functools.partial(
            beam.io.WriteToParquet, codec="zstd", file_name_suffix=".parquet"
        )
        for stem in stems:
            capped[stem] | stem >> parquet(f"{out}/data/{stem}", ROW_SCHEMA)
        for name, step in (("placed", placed), ("capped", capped)):
            step.rejected | name >> parquet(f"{out}/rejected/{name}", REJECTED_SCHEMA)


if __name__ == "__main__":
    from benchmarks import row_pipeline  # by name, so that workers can import its functions

    row_pipeline.run(*sys.argv[1:])
