"""What `oven audit` does for class links, on real photos that are given as a user's class folders.

The weights are fitted to half of the classes, and printed. The other half is frozen.
"""

import shutil
from argparse import Namespace
from pathlib import Path

import numpy as np
import polars as pl
from scipy import optimize

from benchmarks.gold import LABELLED
from oven.cli.printing import print_table
from oven.linking import LinkingSettings
from oven.linking.class_links import read_class_links
from oven.linking.lexicon import wordnet
from oven.pipeline import build
from oven.pipeline.build import load_config
from oven.review.audit.links import evidence, verdicts
from oven.review.audit.running import open_subject
from oven.review.audit.weighing import confidences, features
from oven.schemas.hashing import hash_texts
from oven.sources import create_source
from oven.sources.reading import read_part

KINDS = {"sports100": "sport", "flowers102": "flower", "imagenet21k": ""}
_SWAP_WEIGHT, _SHRINK = 0.05, 0.3


def write_folders(data: Path, folder: Path) -> pl.DataFrame:
    """Writes a config and its class folders. Gives each class's right `titles`."""
    config, text, classes = (
        load_config(data / "photos.toml"),
        f'kb = "{data}/kb/wide.parquet"\n',
        {},
    )
    synsets = dict(pl.read_csv(LABELLED / "photographed_synsets.tsv", separator="\t").rows())
    for name, kind in KINDS.items():
        source = create_source(name, config.sources[name])
        shipped = read_class_links(source.class_links, LinkingSettings())
        rows = pl.concat(read_part(source, part) for part in source.parts())
        for number, (image, label) in enumerate(rows.select("image", "answer").rows()):
            if not (photo := next(Path(source.image_root).glob(f"**/{image}"), None)):
                continue
            if shipped:
                titles = shipped[label].titles
            else:  # by its first name alone, as a user would have it
                wnid = photo.parent.name
                label, titles = wordnet.synset(wnid[1:]).names[0], synsets[wnid].split("|")
            classes[name, label] = titles
            (folder / name / label).mkdir(parents=True, exist_ok=True)
            shutil.copy(photo, folder / name / label / f"{number}.jpg")
        text += f'[sources.own_{name}]\ntype = "folder"\npath = "{name}"\n'
        text += f'kind = "{kind}"\n' * bool(kind)
    (folder / "config.toml").write_text(text)
    rows = [(f"own_{name}", label, titles) for (name, label), titles in classes.items()]
    truth = pl.DataFrame(rows, ["source", "answer", "titles"], orient="row")
    return truth.with_columns(frozen=hash_texts(truth["answer"]) % 2 == 0)


def swapped(found: pl.DataFrame) -> pl.DataFrame:
    """The rightly linked classes, as if the linker had believed in their likeliest wrong namesake.

    A bare title that is the label itself gives the same caption as the label, and is left out.
    """
    right = found.filter("is_linked", "is_right").select("class", of_link="belief")
    rivals = found.filter(~pl.col("is_right"), ~pl.col("is_searched")).join(right, on="class")
    rivals = rivals.drop_nulls("belief").filter(pl.col("fit") != pl.col("label_fit"))
    rivals = rivals.sort(-pl.col("belief"), "entity_id").unique("class", keep="first")
    found = found.join(
        rivals.select("class", "of_link", rival="entity_id", of_rival="belief"), on="class"
    )
    is_rival = pl.col("entity_id") == pl.col("rival")
    belief = (
        pl.when(is_rival).then("of_link").when("is_linked").then("of_rival").otherwise("belief")
    )
    return found.with_columns(belief=belief, is_linked=is_rival).sort("class", "entity_id")


def fit(*weighted: tuple[pl.DataFrame, float]) -> dict[str, float]:
    names = features(weighted[0][0]).columns

    def loss(values: np.ndarray) -> float:
        total = _SHRINK * values @ values
        for found, weight in weighted:
            chance = confidences(found, dict(zip(names, values, strict=True)))
            of_truth = pl.when(pl.any("is_right")).then(pl.col("chance").filter("is_right").sum())
            each = found.with_columns(chance=chance).group_by("class")
            likelihood = each.agg(of_truth.otherwise(1 - pl.sum("chance")))["chance"]
            total -= weight * likelihood.clip(1e-12).log().sum()
        return total

    best = optimize.minimize(loss, np.zeros(len(names)), method="L-BFGS-B").x
    return dict(zip(names, best.round(2).tolist(), strict=True))


def outcomes(classes: pl.DataFrame, found: pl.DataFrame, chance: pl.Series) -> pl.DataFrame:
    """Whether each class's link is right `before` and `after` the audit. Null is no link."""
    table = verdicts(classes, found.with_columns(chance=chance))
    table = table.join(classes.select("source", "answer", "titles"), on=["source", "answer"])
    before = found.filter("is_linked").join(classes, on="class")
    table = table.join(
        before.select("source", "answer", before="is_right"), on=["source", "answer"], how="left"
    )
    after = (
        pl.when(pl.col("verdict").is_in(["add", "replace"]))
        .then(pl.col("titles").list.contains(pl.col("entity_text")))
        .when(pl.col("verdict") != "drop")
        .then("before")
    )
    return table.with_columns(after=after)


def counts(name: str, table: pl.DataFrame) -> tuple[object, ...]:
    before, after = pl.col("before"), pl.col("after")
    sums = (before, after, ~before, ~after, before & after.ne_missing(True))
    return (
        name,
        len(table),
        *table.select(e.sum().alias(str(n)) for n, e in enumerate(sums)).row(0),
    )


def weighed(data: Path, folder: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    truth = write_folders(data.resolve(), folder)
    built = build(folder / "config.toml", folder / "out", workers=1)
    classes, found = evidence(open_subject(built, progress=True))
    classes = classes.join(truth, on=["source", "answer"], maintain_order="left")
    found = found.join(
        classes.select("class", "titles", "frozen"), on="class", maintain_order="left"
    )
    return classes, found.with_columns(
        is_right=pl.col("titles").list.contains(pl.col("entity_text"))
    )


def run(args: Namespace, folder: Path) -> None:
    classes, found = weighed(args.data, folder)
    open_part, frozen = found.filter(frozen=False), found.filter("frozen")
    print("Weights:", fit((open_part, 1), (swapped(open_part), _SWAP_WEIGHT)))
    print("\nThe frozen classes, with the weights that ship")
    table, swaps = (
        outcomes(classes, some, confidences(some)) for some in (frozen, swapped(frozen))
    )
    lines = [counts(own["source"][0], own) for own in table.partition_by("source")]
    lines += [counts("All", table), counts("Swapped for a namesake", swaps)]
    print_table(["", "Classes", "Right before", "after", "Wrong before", "after", "Undone"], lines)
    changed = table.filter(pl.col("verdict").is_in(["confirm", "add", "replace"]))
    bins = changed.group_by((pl.col("confidence") * 5).floor().clip(2, 4) / 5)
    rows = bins.agg(pl.len(), pl.mean("after").mul(100).round()).sort("confidence").rows()
    print_table(["Confidence from", "Links", "Right, %"], rows)
