"""The five VQA sources, which share photos as the real ones do."""

import shutil

import numpy as np
import polars as pl

from benchmarks.full_inputs.drawing import Inputs, chance_for, deal, draw, hex_ids, owners
from benchmarks.full_inputs.pairs import VOTES, Shape, draw_rows

# The whole files are not at hand, so these are estimates. In the samples, distinct pairs grow as
# rows to the power 0.90 to 0.95, and answers to 0.66 to 0.85 (the share that is seen only once).
# Such powers fall with size, so the three large sources' pairs are extended at 0.85, and all
# answers at about 0.75. Visual7W's sample lacks "what" questions, so Visual Genome's fills in.
SHAPES = {
    "vqa_v2": Shape(330_000, 30_000, {"vqa_v2": 1}),
    "okvqa": Shape(13_700, 5_500, {"okvqa": 1}),
    "visual7w": Shape(65_000, 26_000, {"visual_genome": 0.6, "visual7w": 0.4}),
    "visual_genome": Shape(510_000, 140_000, {"visual_genome": 0.75, "visual7w": 0.25}),
    "textvqa": Shape(39_000, 16_000, {"textvqa": 1}),
}


def write_all(inputs: Inputs) -> None:
    chance = chance_for("questions")
    coco = 1 + chance.choice(581_929, inputs.scaled(82_783 + 40_504), replace=False)
    train, val = np.split(coco, [inputs.scaled(82_783)])
    genome = _genome_photos(inputs, chance, coco)
    rows = {source: draw_rows(inputs, source, shape) for source, shape in SHAPES.items()}
    for source, in_train, used in (("vqa_v2", 443_757, 1), ("okvqa", 9_009, 0.1)):
        cut = inputs.scaled(in_train)
        for split, own, photos in (
            ("train2014", rows[source][:cut], train),
            ("val2014", rows[source][cut:], val),
        ):
            own = _on_photos(chance, own, photos[: int(len(photos) * used)])
            _coco_questions(inputs, source, split, own)
    _visual_genome(inputs, chance, rows["visual_genome"], genome)
    _visual7w(inputs, chance, rows["visual7w"], genome)
    _textvqa(inputs, chance, rows["textvqa"], genome)


def _on_photos(chance: np.random.Generator, rows: pl.DataFrame, photos: np.ndarray) -> pl.DataFrame:
    sizes = deal(chance, rows.height, chance.gamma(2, size=len(photos)), least=1)
    return rows.with_columns(image_id=photos[owners(sizes)])


def _genome_photos(inputs: Inputs, chance: np.random.Generator, coco: np.ndarray) -> pl.DataFrame:
    count = inputs.scaled(108_077)
    shared = chance.choice(coco, inputs.scaled(51_208), replace=False)
    shared = pl.Series(np.concatenate([shared, shared[: inputs.scaled(290)]]))  # some have two ids
    flickr = pl.Series(chance.choice(10**10, inputs.scaled(103_077), replace=False) + 1)
    photos = pl.DataFrame(
        {
            "coco_id": shared.extend_constant(None, count - len(shared)),
            "flickr_id": flickr.extend_constant(None, count - len(flickr)),
        }
    )
    url = pl.format("https://cs.stanford.edu/people/rak248/VG_100K/{}.jpg", "image_id")
    photos = photos[chance.permutation(count)].with_row_index("image_id", 1)
    return photos.with_columns(url=url, width=800, height=600)


def _coco_questions(inputs: Inputs, source: str, split: str, rows: pl.DataFrame) -> None:
    prefix, title = ("v2_", "VQA v2.0") if source == "vqa_v2" else ("", "OK-VQA")
    place = pl.int_range(pl.len()).over("image_id")
    rows = rows.with_columns(question_id=pl.col("image_id") * 1000 + place)
    votes = [
        pl.struct(
            **dict.fromkeys(["answer"] if prefix else ["answer", "raw_answer"], vote),
            answer_confidence=pl.lit("yes"),
            answer_id=pl.lit(number),
        )
        for number, vote in enumerate(VOTES, 1)
    ]
    header = {"info": {"description": f"In the layout of {title}."}, "data_subtype": split}
    inputs.write_json(
        f"{source}/{prefix}OpenEnded_mscoco_{split}_questions.json",
        header,
        questions=rows.select("image_id", "question", "question_id"),
    )
    inputs.write_json(
        f"{source}/{prefix}mscoco_{split}_annotations.json",
        header,
        annotations=rows.select(
            "image_id",
            "question_id",
            question_type=pl.lit("none of the above"),
            answer_type=pl.lit("other"),
            multiple_choice_answer="answer",
            answers=pl.concat_list(votes),
        ),
    )


def _by_photo(rows: pl.DataFrame, **fields: pl.Expr) -> pl.DataFrame:
    pair = pl.struct("qa_id", "image_id", "question", "answer", *fields)
    rows = rows.with_row_index("qa_id", 1).with_columns(**fields)
    return rows.select("image_id", pairs=pair).group_by("image_id", maintain_order=True).all()


def _visual_genome(
    inputs: Inputs, chance: np.random.Generator, rows: pl.DataFrame, genome: pl.DataFrame
) -> None:
    none = pl.lit([], pl.List(pl.String))
    rows = _on_photos(chance, rows, genome["image_id"].to_numpy())
    _by_photo(rows, q_objects=none, a_objects=none).select(id="image_id", qas="pairs").write_json(
        inputs.path("visual_genome/question_answers.json")
    )
    genome.write_json(inputs.path("visual_genome/image_data.json"))


def _visual7w(
    inputs: Inputs, chance: np.random.Generator, rows: pl.DataFrame, genome: pl.DataFrame
) -> None:
    photos = chance.choice(genome["image_id"].to_numpy(), inputs.scaled(28_653), replace=False)
    wrong = pl.concat_list(pl.col("answer").shift(n, fill_value="Nothing.") for n in (7, 8, 9))
    images = _by_photo(
        _on_photos(chance, rows, photos), multiple_choices=wrong, type=pl.lit("what")
    )
    inputs.write_json(
        "visual7w/dataset_v7w_telling.json",
        {"dataset": "visual7w"},
        images=images.select(
            "image_id",
            filename=pl.format("v7w_{}.jpg", "image_id"),
            split=pl.Series(
                chance.choice(["train", "val", "test"], len(photos), p=[0.5, 0.2, 0.3])
            ),
            qa_pairs="pairs",
        ),
    )
    shutil.copyfile(
        inputs.path("visual_genome/image_data.json"), inputs.path("visual7w/image_data.json")
    )


def _textvqa(
    inputs: Inputs, chance: np.random.Generator, rows: pl.DataFrame, genome: pl.DataFrame
) -> None:
    count = inputs.scaled(21_953 + 3_166)
    shared = draw(chance, genome["flickr_id"].drop_nulls(), count // 200).to_numpy()
    own = 10**10 + 1 + chance.choice(10**10, count - len(shared), replace=False)
    flickr = pl.Series(chance.permutation(np.concatenate([shared, own])))
    names = hex_ids(chance, count, 16)
    rows = rows.with_row_index("question_id")
    cut, photos = inputs.scaled(34_602), np.split(np.arange(count), [inputs.scaled(21_953)])
    for split, asked, numbers in zip(
        ("train", "val"), (rows[:cut], rows[cut:]), photos, strict=True
    ):
        asked = _on_photos(chance, asked, numbers)
        url = "https://farm4.staticflickr.com/3/{}_0a1b2c3d4e_o.jpg"
        inputs.write_json(
            f"textvqa/TextVQA_0.5.1_{split}.json",
            {"dataset_type": split},
            data=asked.select(
                "question",
                "question_id",
                image_id=names.gather(asked["image_id"]),
                flickr_original_url=pl.format(url, flickr.gather(asked["image_id"])),
                answers=pl.concat_list(VOTES),
                question_tokens=pl.col("question").str.extract_all(r"\w+"),
            ),
        )
