"""Many (question, answer) pairs, grown from the few real ones at hand."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.full_inputs.drawing import Inputs, chance_for, deal, draw, owners, zipf

VOTES = [f"vote{n}" for n in range(10)]
_VQA_MIX = {"yes/no": 166_882, "number": 57_606, "other": 219_269}  # the sample has equal thirds
_LAST_WORD = r"\w+(\W*)$"


class Shape(NamedTuple):
    """A whole source's distinct pairs and answers, and the share that each real sample has."""

    pairs: int
    answers: int
    samples: dict[str, float]


def draw_rows(inputs: Inputs, source: str, shape: Shape) -> pl.DataFrame:
    """A `question`, its `answer` and ten votes for each record, in no order."""
    chance = chance_for(f"{source} pairs")
    real = pl.concat(
        _real_pairs(inputs, sample).with_columns(pl.col("weight") * share / pl.sum("weight"))
        for sample, share in shape.samples.items()
    )

    def some(table: pl.DataFrame, count: int) -> pl.DataFrame:
        weights = table["weight"].to_numpy()
        return table[chance.choice(table.height, count, p=weights / weights.sum())]

    count = inputs.scaled(shape.pairs)
    usual = some(real, count // 10)  # in order of first appearance, so the commonest lead
    reworded = some(real, 3 * count)
    endings = real["question"].str.extract(r"(\w+)\W*$").drop_nulls()
    reworded = reworded.with_columns(question=_reworded(chance, reworded["question"], endings))
    known = pl.concat([usual, reworded]).unique(["question", "answer"], maintain_order=True)
    wanted = inputs.scaled(shape.answers) - known.head(count)["answer"].n_unique()
    rare = real.filter(pl.len().over("answer") == 1)
    novel = _with_new_answers(inputs, chance, some(rare, 2 * max(wanted, 0)))
    novel = novel.unique("answer", maintain_order=True).head(max(wanted, 0))
    pairs = pl.concat([known.head(count - novel.height), novel])
    sizes = deal(chance, inputs.records(source), zipf(pairs.height, 1, 1 / 20_000), least=1)
    return pairs[chance.permutation(owners(sizes))].drop("weight")


def _reworded(chance: np.random.Generator, texts: pl.Series, words: pl.Series) -> pl.Series:
    """Each text with another last word."""
    stop = texts.str.extract(_LAST_WORD).fill_null("")
    return texts.str.replace(_LAST_WORD, "") + draw(chance, words, len(texts)) + stop


def _with_new_answers(
    inputs: Inputs, chance: np.random.Generator, pairs: pl.DataFrame
) -> pl.DataFrame:
    lemmas = inputs.real("imagenet21k/extra/imagenet_synset_to_lemma.txt").read_text("utf-8")
    nouns = pl.Series([lemmas]).str.extract_all(r"\b[a-z]{3,}\b").explode()
    answer = _reworded(chance, pairs["answer"], nouns)
    votes = (
        pl.when(pl.col(v) == pl.col("answer")).then(answer).otherwise(v).alias(v) for v in VOTES
    )
    return pairs.with_columns(*votes, answer=answer)


def _real_pairs(inputs: Inputs, source: str) -> pl.DataFrame:
    rows = [
        (question, Counter(votes).most_common(1)[0][0], weight, *votes)
        for question, votes, weight in _real_items(inputs, source)
    ]
    return pl.DataFrame(rows, ["question", "answer", "weight", *VOTES], orient="row")


def _real_items(inputs: Inputs, source: str) -> Iterator[tuple[str, list[str], int]]:
    def load(name: str) -> Any:
        return json.loads(inputs.real(f"{source}/{name}").read_bytes())

    if source == "textvqa":
        for row in load("TextVQA_0.5.1_val.json")["data"]:
            yield row["question"], row["answers"], 1
    elif source == "visual7w":
        for photo in load("dataset_v7w_telling.json")["images"]:
            yield from ((p["question"], [p["answer"]] * 10, 1) for p in photo["qa_pairs"])
    elif source == "visual_genome":
        for photo in load("question_answers.json"):
            yield from ((p["question"], [p["answer"]] * 10, 1) for p in photo["qas"])
    else:
        prefix, field = ("v2_", "answer") if source == "vqa_v2" else ("", "raw_answer")
        asked = load(f"{prefix}OpenEnded_mscoco_train2014_questions.json")["questions"]
        questions = {item["question_id"]: item["question"] for item in asked}
        for item in load(f"{prefix}mscoco_train2014_annotations.json")["annotations"]:
            votes = [vote[field] for vote in item["answers"]]
            yield questions[item["question_id"]], votes, _VQA_MIX[item["answer_type"]]
