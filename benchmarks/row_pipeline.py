"""The baseline: the same build as an ordinary Beam pipeline, whose elements are records.

It shares our linker, votes and templates, links each distinct mention once, and uses side inputs
where they save a shuffle. It does less than `oven build`: it does not verify, write
photos.parquet, or move photos so that small entities reach both train and test.
"""

import csv
import functools
import json
import sys
from pathlib import Path
from urllib.parse import unquote

import apache_beam as beam
import xxhash
from apache_beam.options.pipeline_options import PipelineOptions

from oven.linking import KnowledgeBase
from oven.linking.linker import Linker
from oven.pipeline.questions import fair_questions
from oven.schemas.config import LinkingSettings, SplitSettings
from oven.schemas.output import REJECTED_SCHEMA, ROW_SCHEMA, SIDES, TRACKS, data_split
from oven.schemas.records import Mention
from oven.sources.votes import settle

SETTINGS = SplitSettings()


def digest(*values):
    return xxhash.xxh3_64_intdigest("\x1f".join(values).encode())


def chance(*values):
    return digest(*values) / 2**64


def record(
    source, source_id, photo, uri, answer, kind="", question="", held_out=False, problem=None
):
    return {
        "source": source,
        "source_id": str(source_id),
        "photo": photo,
        "image_uri": uri,
        "mention": (answer, kind, question),
        "held_out": held_out,
        "reason": problem and str(problem),
    }


def landmark(line, names):
    photo, _, number = line.split(",")
    uri = f"{'/'.join(photo[:3])}/{photo}.jpg"
    return record("gldv2", photo, f"gldv2:{photo}", uri, names[number], "landmark")


def food(line, held_out):
    uri, answer = f"food-101/images/{line}.jpg", line.partition("/")[0]
    return record("food101", line, f"food101:{line}", uri, answer, "food", held_out=held_out)


def genome(folder):
    photos = json.loads(Path(folder, "image_data.json").read_bytes())
    coco = {photo["image_id"]: photo["coco_id"] for photo in photos}
    for image in json.loads(Path(folder, "question_answers.json").read_bytes()):
        number = image["id"]
        key = f"coco:{coco[number]}" if coco[number] else f"vg:{number}"
        for pair in image["qas"]:
            where = (pair["qa_id"], key, f"VG_100K/{number}.jpg")
            yield record("visual_genome", *where, pair["answer"], question=pair["question"])


def vqa(split, folder):
    asked = json.loads(Path(folder, f"v2_OpenEnded_mscoco_{split}_questions.json").read_bytes())
    questions = {q["question_id"]: q["question"] for q in asked["questions"]}
    voted = json.loads(Path(folder, f"v2_mscoco_{split}_annotations.json").read_bytes())
    for item in voted["annotations"]:
        answer, problem = settle([vote["answer"] for vote in item["answers"]])
        number, photo = item["question_id"], item["image_id"]
        where = (number, f"coco:{photo}", f"{split}/COCO_{split}_{photo:012}.jpg")
        yield record("vqa_v2", *where, answer, "", questions[number], split == "val2014", problem)


@functools.cache
def linker(kb):
    return Linker(KnowledgeBase(kb), LinkingSettings(encoder="none"))


def link(keys, kb):
    mentions = [Mention(answer, kind, question=question) for answer, kind, question in keys]
    for key, mention, found in zip(keys, mentions, linker(kb).link(mentions), strict=True):
        questions = fair_questions(mention, key[0], found.entity_text or "")
        reason = found.reason or (None if questions else "answer_in_question")
        yield key, (*found[:4], questions, reason)


def attach(row, links):
    entity_id, title, confidence, method, questions, reason = links[row["mention"]]
    row = row | {"answer": row["mention"][0], "reason": row["reason"] or reason}
    if not row["reason"]:
        row |= {
            "data_id": f"oven_{digest(row['source'], row['source_id'], '0'):016x}",
            "image_id": f"img_{digest(row['photo']):016x}",
            "question": questions[digest(row["photo"], "ask") % len(questions)],
            "entity_id": entity_id,
            "entity_text": title,
            "link_method": method,
            "link_confidence": confidence,
            "track": "query" if row["mention"][2] else "entity",
            "unseen": chance(entity_id, "status") < SETTINGS.unseen_fraction,
        }
    return row["photo"], row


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


def run(inputs, out):
    with open(f"{inputs}/gldv2/train_label_to_category.csv", encoding="utf-8") as file:
        names = {n: unquote(url.partition("Category:")[2]) for n, url in csv.reader(file)}
    options = PipelineOptions(
        [], runner="FnApiRunner", direct_num_workers=2, direct_running_mode="multi_processing"
    )
    stems = [f"{track}_{side}" for track in TRACKS for side in SIDES]
    with beam.Pipeline(options=options) as p:
        meta = f"{inputs}/food101/food-101/meta"
        landmarks = p | beam.io.ReadFromText(f"{inputs}/gldv2/train.csv", skip_header_lines=1)
        records = (
            landmarks | beam.Map(landmark, names),
            p | "train" >> beam.io.ReadFromText(f"{meta}/train.txt") | "a" >> beam.Map(food, False),
            p | "test" >> beam.io.ReadFromText(f"{meta}/test.txt") | "b" >> beam.Map(food, True),
            p | "genome" >> beam.Create([f"{inputs}/visual_genome"]) | beam.FlatMap(genome),
            p
            | "vqa" >> beam.Create(["train2014", "val2014"])
            | beam.FlatMap(vqa, f"{inputs}/vqa_v2"),
        ) | beam.Flatten()
        links = (
            records
            | beam.Map(lambda row: row["mention"])
            | beam.Distinct()
            | beam.BatchElements(1000, 1000)
            | beam.FlatMap(link, f"{inputs}/kb")
        )
        placed = (
            records
            | beam.Map(attach, beam.pvalue.AsDict(links))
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
        rejected = (placed.rejected, capped.rejected) | "all rejected" >> beam.Flatten()
        rejected | parquet(f"{out}/rejected/rows", REJECTED_SCHEMA)


if __name__ == "__main__":
    from benchmarks import row_pipeline  # by name, so that workers can import its functions

    row_pipeline.run(*sys.argv[1:])
