"""The labelled mentions, the views of the knowledge base, and how links are scored.

In labelled/, `qids` is "-" for an entity that entities.parquet lacks, and `title` is its article.
The early files were read while the first rules were written, so none of their rows is frozen.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.species import common_names
from oven.linking import KnowledgeBase, open_kb
from oven.linking.lexicon import wordnet
from oven.pipeline.build import load_config
from oven.schemas.hashing import hash_text
from oven.schemas.records import Mention
from oven.schemas.text import normalize
from oven.sources import create_source
from oven.sources.datasets.gldv2 import landmark_names
from oven.sources.reading import read_part

LABELLED = Path(__file__).with_name("labelled")
FROZEN_FILES = ("synsets", "species", "classes", "answers")


class Example(NamedTuple):
    file: str
    mention: Mention
    right: frozenset[str]  # empty where the linker should abstain
    broader: frozenset[str] = frozenset()
    is_absent: bool = False  # an entity, but not one of entities.parquet
    title: str = ""
    class_list: str = ""

    @property
    def draw(self) -> int:
        """Equal labels draw alike, so none is scored by weights that were fitted to its twin."""
        return hash_text(normalize(self.mention.text.split(",")[0]))

    @property
    def is_frozen(self) -> bool:
        """No rule or weight may be chosen on such a row."""
        return self.file in FROZEN_FILES and self.draw % 3 == 0


def read_examples(data: Path) -> list[Example]:
    examples = []
    for file in ("imagenet21k", "objects", "class_labels", "vqa_answers"):
        for row in _rows(data / f"gold/{file}.tsv"):
            row["qids"] = "-" if row["verdict"] == "absent" else row["qids"]
            mention = Mention(row["text"], row["kind"], row["context"], row["question"])
            examples.append(_example(file, mention, row))
    for file in ("early_classes", "classes"):
        for row in _rows(LABELLED / f"{file}.tsv"):
            row["qids"] = row["qids"] or "-"
            examples.append(_example(file, Mention(row["text"], row["kind"]), row))
    for row in _rows(LABELLED / "synsets.tsv"):
        synset = wordnet.synset(row["offset"])
        examples.append(
            _example("synsets", Mention(", ".join(synset.names), "", synset.gloss), row)
        )
    # A name that is another entity's title has no one right answer.
    titles = set(map(normalize, pl.read_parquet(data / "kb/wide.parquet")["title"]))
    for text, qid in common_names(data).select("text", "qid").rows():
        if normalize(text) not in titles:
            among = "species" * (len(text) % 2)  # half are linked without their siblings
            examples.append(Example("species", Mention(text), frozenset([qid]), class_list=among))
    return [*examples, *_landmarks(data), *_answers(data)]


def _rows(path: Path) -> list[dict[str, str]]:
    return (
        pl.read_csv(path, separator="\t", quote_char=None, infer_schema=False)
        .fill_null("")
        .to_dicts()
    )


def _example(file: str, mention: Mention, row: dict[str, str]) -> Example:
    right, broader = (frozenset(row.get(c, "").split("|")) - {"", "-"} for c in ("qids", "broader"))
    return Example(
        file, mention, right, broader, row["qids"] == "-", row.get("title", ""), row.get("list", "")
    )


def _landmarks(data: Path) -> Iterator[Example]:
    folder = data / "sources/gldv2/rebuilt"
    names = landmark_names(str(folder.resolve() / "train_label_to_category.csv"), "")
    ids = pl.read_csv(folder / "landmark_to_wikidata.csv", infer_schema=False)
    known = set(pl.read_parquet(data / "kb/entities.parquet")["qid"])
    pairs = names.join(ids, left_on="landmark", right_on="landmark_id").sort("landmark")
    for name, qid in pairs.select("answer", "wikidata_id").rows():
        yield _example(
            "landmarks", Mention(name, "landmark"), {"qids": qid if qid in known else "-"}
        )


def _answers(data: Path) -> Iterator[Example]:
    """Records of the five VQA sources, none of them in vqa_answers.tsv."""
    config, mentions = load_config(data / "all14.toml"), {}
    for name in ("okvqa", "textvqa", "visual7w", "visual_genome", "vqa_v2"):
        source = create_source(name, config.sources[name])
        for part in source.parts():
            for key, text, question in read_part(source, part)[
                "source_id", "text", "question"
            ].rows():
                mentions[name, key] = Mention(text, question=question)
    for file in ("early_answers", "answers"):
        for row in _rows(LABELLED / f"{file}.tsv"):
            yield _example(file, mentions[row["source"], row["source_id"]], row)


class View(NamedTuple):
    kb: KnowledgeBase
    examples: list[Example]


def views(data: Path, folder: Path) -> dict[str, View]:
    """entities.parquet, its titles alone, and wide.parquet, each with the rows it can judge."""
    examples, table = read_examples(data), pl.read_parquet(data / "kb/entities.parquet")
    table.select("qid", "title").write_parquet(folder / "titles.parquet")
    title_of = dict(table.select("qid", "title").rows())
    # It has one item for each title, and many with ids of its own.
    in_wide = dict(pl.read_parquet(data / "kb/wide.parquet").select("title", "qid").rows())
    held = set(in_wide.values())

    def translated(qids: frozenset[str], *titles: str) -> frozenset[str]:
        return (qids & held).union(
            filter(None, map(in_wide.get, (*titles, *map(title_of.get, qids))))
        )

    wide = [
        e._replace(right=translated(e.right, e.title), broader=translated(e.broader))
        for e in examples
        if e.title or not e.is_absent
    ]
    others = [example for example in examples if example.file != "species"]
    return {
        "full": View(open_kb(data / "kb/entities.parquet"), others),
        "wide": View(open_kb(data / "kb/wide.parquet"), wide),
        "titles": View(open_kb(folder / "titles.parquet"), others),
    }


def precision_and_recall(
    examples: Sequence[Example], links: Sequence[str | None]
) -> tuple[float, float]:
    """A broader link is a miss for recall, and is left out of precision."""
    pairs = [(example, link) for example, link in zip(examples, links, strict=True) if link]
    right = sum(link in example.right for example, link in pairs)
    judged = sum(link in example.right or link not in example.broader for example, link in pairs)
    return 100 * right / max(judged, 1), 100 * right / max(sum(bool(e.right) for e in examples), 1)
