"""A baseline: one Polars process that only reads, joins, hashes, sorts and writes.

    python -m benchmarks.polars_script INPUTS LINKS.parquet OUT

It has its own readers, which trust the files, and takes its links from a finished build. It keeps
none of the promises: no photos joined across sources, no caps, no checks, and Polars' own hash.
Having no caps, it writes more rows and rejects fewer than `oven build`.
"""

import json
import mmap
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
from scipy.io import loadmat

Link = Callable[[pl.DataFrame], pl.DataFrame]
Frames = Iterator[pl.DataFrame]

_ROWS_IN_A_SHARD = 500_000
_KEY = ["answer", "question", "context"]
_RECORD = [
    *("source", "source_id", "photo", "image_uri", "held_out", "answer", "question"),
    *("entity_id", "entity_text", "confidence", "method", "reason"),
]
_ROW = [
    *("data_id", "image_id", "question", "entity_id", "entity_text", "data_split", "source"),
    *("source_id", "answer", "image_uri", "link_method", "link_confidence"),
]
ID, TEXT = pl.Int64, pl.String


def _lines(path: Path) -> pl.DataFrame:
    return pl.read_lines(path, name="source_id")


def _lists(path: Path, **fields: dict[str, pl.DataType]) -> list[pl.DataFrame]:
    """The named lists of a JSON object, with only the wanted fields."""
    whole = pl.read_json(path, schema={k: pl.List(pl.Struct(v)) for k, v in fields.items()})
    return [whole[key].explode().struct.unnest() for key in fields]


def _commonest(votes: pl.Expr) -> pl.Expr:
    return votes.list.eval(pl.element().mode().min()).list.first().str.strip_chars()


def _tar_names(path: Path) -> list[bytes]:
    """Steps from header to header, which is many times faster than `tarfile`."""
    names, place = [], 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as tar:
        while name := tar[place : place + 100].partition(b"\0")[0]:
            names.append(name)
            place += (int(tar[place + 124 : place + 135], 8) + 1023) // 512 * 512
    return names


def imagenet21k(folder: Path, link: Link) -> Frames:
    def table(name: str, column: str) -> pl.DataFrame:
        path = folder / f"imagenet_synset_to_{name}.txt"
        fields = _lines(path)["source_id"].str.strip_chars().str.splitn("\t", 2)
        return fields.struct.rename_fields(["wnid", column]).struct.unnest()

    classes = link(table("lemma", "answer").join(table("definition", "context"), on="wnid"))
    name, wnid = pl.col("source_id"), pl.col("wnid")
    for split in ("train", "val"):
        tars = (folder / f"imagenet21k_{split}").iterdir()
        names = pl.concat(pl.Series("source_id", _tar_names(tar), pl.Binary) for tar in tars)
        photos = names.rechunk().cast(TEXT).to_frame().with_columns(wnid=name.str.head(9))
        yield photos.join(classes, on="wnid", how="left").with_columns(
            image_uri=pl.concat_str(pl.lit(f"imagenet21k_{split}/"), wnid, pl.lit(".tar/"), name),
            held_out=split == "val",
        )


def gldv2(folder: Path, link: Link) -> Frames:
    classes = pl.read_csv(folder / "train_label_to_category.csv")
    names = [
        unquote(url.partition("Category:")[2]).replace("_", " ") for url in classes["category"]
    ]
    classes = link(classes.select("landmark_id", answer=pl.Series(names)))
    photos = pl.scan_csv(folder / "train.csv", schema_overrides={"id": TEXT}).drop("url").collect()
    steps = [pl.col("id").str.slice(place, 1) for place in range(3)]
    yield photos.join(classes, on="landmark_id", how="left").with_columns(
        source_id="id", image_uri=pl.concat_str(*steps, pl.col("id") + ".jpg", separator="/")
    )


def inaturalist2017(folder: Path, link: Link) -> Frames:
    for split in ("train", "val"):
        images, labels, classes = _lists(
            folder / f"{split}2017.json",
            images={"id": ID, "file_name": TEXT},
            annotations={"image_id": ID, "category_id": ID},
            categories={"id": ID, "name": TEXT},
        )
        classes = link(classes.select(category_id="id", answer="name"))
        photos = images.join(labels, left_on="id", right_on="image_id")
        yield photos.join(classes, on="category_id").with_columns(
            source_id=pl.format(split + "/{}", "id"), image_uri="file_name", held_out=split == "val"
        )


def cars196(folder: Path, link: Link) -> Frames:
    names = loadmat(folder / "devkit/cars_meta.mat", squeeze_me=True)["class_names"]
    files = {"train": "devkit/cars_train_annos.mat", "test": "cars_test_annos_withlabels.mat"}
    for split, file in files.items():
        found = loadmat(folder / file, squeeze_me=True)["annotations"]
        rows = [(f"cars_{split}/{row['fname']}", names[row["class"] - 1]) for row in found]
        photos = pl.DataFrame(rows, ["source_id", "answer"], orient="row")
        yield link(photos).with_columns(image_uri="source_id", held_out=split == "test")


def sun397(folder: Path, link: Link) -> Frames:
    photos = pl.concat(map(_lines, folder.glob("Partitions/T*.txt"))).unique()
    line = pl.col("source_id")
    yield link(photos.with_columns(answer=line.str.extract("(.*)/"), image_uri="SUN397" + line))


def food101(folder: Path, link: Link) -> Frames:
    line = pl.col("source_id")
    for split in ("train", "test"):
        yield link(
            _lines(folder / f"food-101/meta/{split}.txt").with_columns(
                answer=line.str.extract("(.*)/"),
                image_uri="food-101/images/" + line + ".jpg",
                held_out=split == "test",
            )
        )


def sports100(folder: Path, link: Link) -> Frames:
    yield link(
        pl.read_csv(folder / "sports.csv").select(
            source_id="filepaths",
            image_uri="filepaths",
            answer="labels",
            held_out=pl.col("data set") != "train",
        )
    )


def fgvc_aircraft(folder: Path, link: Link) -> Frames:
    line, data = pl.col("source_id"), "fgvc-aircraft-2013b/data"
    for split in ("train", "val", "test"):
        for level, context in (("variant", ""), ("manufacturer", "aircraft manufacturer")):
            yield link(
                _lines(folder / f"{data}/images_{level}_{split}.txt").with_columns(
                    answer=line.str.slice(8),
                    context=pl.lit(context),
                    image_uri=f"{data}/images/" + line.str.head(7) + ".jpg",
                    held_out=split == "test",
                )
            )


def flowers102(folder: Path, link: Link) -> Frames:
    names = json.loads((folder / "cat_to_name.json").read_bytes())
    labels = loadmat(folder / "imagelabels.mat", squeeze_me=True)["labels"]
    rows = [(f"image_{n:05}", names[str(label)]) for n, label in enumerate(labels, 1)]
    photos = pl.DataFrame(rows, ["source_id", "answer"], orient="row")
    yield link(photos).with_columns(image_uri="jpg/" + pl.col("source_id") + ".jpg")


def _coco_questions(
    folder: Path, link: Link, prefix: str, fields: dict[str, pl.DataType], answer: pl.Expr
) -> Frames:
    for split in ("train2014", "val2014"):
        (asked,) = _lists(
            folder / f"{prefix}OpenEnded_mscoco_{split}_questions.json",
            questions={"question_id": ID, "image_id": ID, "question": TEXT},
        )
        (voted,) = _lists(
            folder / f"{prefix}mscoco_{split}_annotations.json",
            annotations={"question_id": ID, **fields},
        )
        number = pl.col("image_id").cast(TEXT)
        yield link(
            asked.join(voted, on="question_id").with_columns(
                source_id="question_id",
                answer=answer,
                photo="coco:" + number,
                image_uri=f"{split}/COCO_{split}_" + number.str.zfill(12) + ".jpg",
                held_out=split == "val2014",
            )
        )


def vqa_v2(folder: Path, link: Link) -> Frames:
    field = "multiple_choice_answer"
    return _coco_questions(folder, link, "v2_", {field: TEXT}, pl.col(field))


def okvqa(folder: Path, link: Link) -> Frames:
    votes = pl.col("answers").list.eval(pl.element().struct.field("raw_answer"))
    fields = {"answers": pl.List(pl.Struct({"raw_answer": TEXT}))}
    return _coco_questions(folder, link, "", fields, _commonest(votes))


_PAIRS = pl.List(pl.Struct({"qa_id": ID, "image_id": ID, "question": TEXT, "answer": TEXT}))


def _on_genome_photos(folder: Path, pairs: pl.DataFrame, uri: str) -> pl.DataFrame:
    photos = pl.read_json(folder / "image_data.json", schema={"image_id": ID, "coco_id": ID})
    return pairs.join(photos, on="image_id", how="left").with_columns(
        source_id="qa_id",
        photo=pl.coalesce(pl.format("coco:{}", "coco_id"), pl.format("vg:{}", "image_id")),
        image_uri=pl.format(uri, "image_id"),
    )


def visual7w(folder: Path, link: Link) -> Frames:
    path = folder / "dataset_v7w_telling.json"
    (images,) = _lists(path, images={"split": TEXT, "qa_pairs": _PAIRS})
    pairs = images.explode("qa_pairs").unnest("qa_pairs")
    pairs = pairs.with_columns(held_out=pl.col("split") != "train")
    yield link(_on_genome_photos(folder, pairs, "images/v7w_{}.jpg"))


def visual_genome(folder: Path, link: Link) -> Frames:
    images = pl.read_json(folder / "question_answers.json", schema={"qas": _PAIRS})
    pairs = images["qas"].explode().drop_nulls().struct.unnest()
    yield link(_on_genome_photos(folder, pairs, "VG_100K/{}.jpg"))


def textvqa(folder: Path, link: Link) -> Frames:
    fields = {"question_id": ID, "image_id": TEXT, "question": TEXT, "answers": pl.List(TEXT)}
    for split in ("train", "val"):
        (rows,) = _lists(folder / f"TextVQA_0.5.1_{split}.json", data=fields)
        yield link(
            rows.with_columns(
                source_id="question_id",
                answer=_commonest(pl.col("answers")),
                image_uri="train_images/" + pl.col("image_id") + ".jpg",
                held_out=split == "val",
            )
        )


READERS = (
    *(imagenet21k, gldv2, inaturalist2017, cars196, sun397, food101, sports100, fgvc_aircraft),
    *(flowers102, vqa_v2, okvqa, visual7w, visual_genome, textvqa),
)


def _or_else(frame: pl.DataFrame, **defaults: pl.Expr) -> pl.DataFrame:
    return frame.with_columns(**{k: v for k, v in defaults.items() if k not in frame})


def _records(inputs: Path, links_file: Path) -> Frames:
    columns = [*_KEY, "entity_id", "entity_text", "confidence", "method", "reason"]
    links = pl.read_parquet(links_file, columns=["source", *columns])
    for reader in READERS:
        source = reader.__name__
        own = links.filter(source=source).select(columns).unique(_KEY, maintain_order=True)

        def link(frame: pl.DataFrame, own: pl.DataFrame = own) -> pl.DataFrame:
            frame = _or_else(frame, question=pl.lit(""), context=pl.lit(""))
            return frame.join(own, on=_KEY, how="left")

        for frame in reader(inputs / source, link):
            frame = _or_else(frame, photo=pl.col("image_uri"), held_out=pl.lit(False))
            yield frame.with_columns(
                pl.col("source_id").cast(TEXT), pl.col("photo").hash(), source=pl.lit(source)
            ).select(_RECORD)


def _as_id(prefix: str, hashes: pl.Series) -> pl.Series:
    raw = pa.py_buffer(hashes.to_numpy().astype(">u8"))
    digits = pl.Series(pa.Array.from_buffers(pa.binary(8), len(hashes), [None, raw]))
    return prefix + digits.bin.encode("hex")


def _with_splits(rows: pl.DataFrame) -> pl.DataFrame:
    entity, photo = pl.col("entity_id").hash(), pl.col("photo")
    unseen, is_query = entity % 2 == 0, pl.col("question") != ""
    in_val = pl.when(unseen).then(entity // 2 % 4 == 0).otherwise(photo // 5 % 4 == 0)
    in_train = ~(unseen | pl.col("held_out") | (photo % 5 == 0))
    side = pl.when(in_train).then(0).when(in_val).then(1).otherwise(2)
    return rows.with_columns(
        id=pl.struct("source", "source_id").hash(),
        stem=3 * is_query.cast(pl.Int32) + side,
        unseen=unseen.cast(pl.Int32),
        question=pl.when(is_query)
        .then("question")
        .otherwise(pl.lit("what is shown in the photo?")),
    ).rename({"method": "link_method", "confidence": "link_confidence"})


def run(inputs: Path, links_file: Path, out: Path) -> None:
    for name in ("data", "rejected"):
        (out / name).mkdir(parents=True)
    kept, is_linked = [], pl.col("entity_id").is_not_null()
    for number, records in enumerate(_records(inputs, links_file)):
        kept.append(_with_splits(records.filter(is_linked)))
        rejected = records.select("source", "source_id", "answer", "reason", "entity_id")
        rejected.filter(~is_linked).drop("entity_id").with_columns(
            pl.col("reason").fill_null("no_agreement")
        ).write_parquet(out / f"rejected/{number}.parquet", compression="zstd")
    rows = pl.concat(kept)
    stems = [
        f"{track}_{side}" for track in ("entity", "query") for side in ("train", "val", "test")
    ]
    for place, stem in enumerate(stems):
        splits = pl.Series([stem] * 2 if "train" in stem else [f"{stem}_seen", f"{stem}_unseen"])
        ordered = rows.filter(stem=place).sort("id")
        for number, shard in enumerate(ordered.iter_slices(_ROWS_IN_A_SHARD)):
            shard.with_columns(
                data_id=_as_id("oven_", shard["id"]),
                image_id=_as_id("img_", shard["photo"]),
                data_split=splits.gather(shard["unseen"]),
            ).select(_ROW).write_parquet(
                out / f"data/{stem}-{number:05}.parquet", compression="zstd"
            )


if __name__ == "__main__":
    run(*map(Path, sys.argv[1:]))
