"""The audit's flag for entities that cannot be seen, on model-labelled rows.

Few real rows have their photo here, so most are real OK-VQA rows on another photo with the same
COCO classes. The photo's weight is fitted to half of the photos. The other half is frozen.
"""

from argparse import Namespace
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from scipy import optimize, special, stats

from benchmarks.gold import LABELLED
from oven.cli.printing import print_table
from oven.linking import open_kb
from oven.review.audit.flags import FLAG_FROM
from oven.review.audit.visible import judge, photo_fits
from oven.schemas.hashing import hash_texts
from oven.vision.embedding import Embedder
from oven.vision.progress import Progress

MODEL = "google/siglip-base-patch16-224"


def scored_rows(data: Path) -> pl.DataFrame:
    rows = pl.read_csv(LABELLED / "visible.tsv", separator="\t", quote_char=None)
    paths = (*data.glob("counting/photos/*/*.jpg"), *data.glob("sources/coco/*/*.jpg"))
    path_of = {int(path.stem[-12:]): path for path in paths}
    embedder, keys = Embedder(MODEL, Progress()), hash_texts(rows["coco_id"].cast(pl.String))
    photos = embedder.pictures(
        "photos", keys, lambda place: Image.open(path_of[rows["coco_id"][place]]).convert("RGB")
    )
    fits = photo_fits(embedder, photos, rows["entity_text"])
    judged = judge(open_kb(data / "kb/entities.parquet"), rows, fits)
    return rows.hstack(judged).with_columns(
        fit=fits, is_frozen=keys % 2 == 1, is_hidden=~pl.col("visible")
    )


def fit(rows: pl.DataFrame) -> tuple[float, float]:
    """The neutral fit and the slope, by logistic regression on top of these rows' own odds."""
    hidden, fits = rows["is_hidden"].to_numpy(), rows["fit"].to_numpy().astype(float)

    def loss(values: np.ndarray) -> float:
        odds = special.logit(hidden.mean()) + values[1] * (values[0] - fits)
        return -special.log_expit(np.where(hidden, odds, -odds)).sum()

    return tuple(optimize.minimize(loss, [1, 1]).x)


def figures(name: str, rows: pl.DataFrame) -> list[object]:
    hidden, shown = rows.filter("is_hidden"), rows.filter("visible")
    wins = stats.mannwhitneyu(hidden["doubt"], shown["doubt"]).statistic
    flagged = [int((part["doubt"] >= FLAG_FROM).sum()) for part in (hidden, shown)]
    area = float(wins / hidden.height / shown.height)
    return [name, hidden.height, flagged[0], shown.height, flagged[1], rows["doubt"].sum(), area]


def run(args: Namespace, folder: Path) -> None:
    rows = scored_rows(args.data).drop_nulls("visible")
    print("Neutral fit {:.2f}, slope {:.2f}".format(*fit(rows.filter(is_frozen=False))))
    frozen = rows.filter("is_frozen")
    print_table(
        ["Frozen rows", "Not visible", "flagged", "Visible", "flagged", "Sum of doubts", "AUC"],
        [
            figures("On their own photo", frozen.filter(own_photo=True)),
            figures("On another photo", frozen.filter(own_photo=False)),
        ],
    )
