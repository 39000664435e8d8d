"""Scoring a test set of the release's size, beside a plain `json.loads` loop."""

import json
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import timed
from oven.cli.printing import print_table
from oven.evaluation import evaluate

ROWS, ENTITIES, REPEATS = 729_000, 16_000, 3

# What a user would write: it checks nothing, gives no intervals, and keeps only what it needs.
PLAIN_LOOP = """
import json, sys
from collections import Counter

def score(gold_file, predictions_file):
    gold, rows, right = {}, Counter(), Counter()
    with open(gold_file, encoding="utf-8") as lines:
        for line in lines:
            row = json.loads(line)
            gold[row["data_id"]] = row["entity_id"], row["data_split"]
    with open(predictions_file, encoding="utf-8") as lines:
        for line in lines:
            row = json.loads(line)
            entity, split = gold[row["data_id"]]
            rows[split] += 1
            right[split] += entity == row["pred_entity_id"]
    return {split: round(right[split] / rows[split] * 100, 2) for split in rows}

if __name__ == "__main__":
    print(score(*sys.argv[1:]))
"""


def write_inputs(folder: Path) -> tuple[Path, Path]:
    """Gold in the official layout, and predictions in another order, a third of them right."""
    random = np.random.default_rng(0)
    qids = random.choice(100_000_000, ENTITIES, replace=False) + 1
    entity = qids[(random.random(ROWS) ** 2 * ENTITIES).astype(int)]
    guess = np.where(random.random(ROWS) < 1 / 3, entity, random.choice(qids, ROWS))
    track = np.where(np.arange(ROWS) < 20_000, "query", "entity")
    number = pl.int_range(ROWS).cast(pl.String).str.zfill(8)
    status = pl.when(pl.col("entity") % 2 == 0).then(pl.lit("seen")).otherwise(pl.lit("unseen"))
    rows = pl.DataFrame({"entity": entity, "guess": guess, "track": track}).select(
        data_id=pl.format("oven_{}_test_{}", "track", number),
        image_id="oven_" + number,
        question=pl.lit("what is the name of the thing shown?"),
        entity_id=pl.format("Q{}", "entity"),
        entity_text=pl.format("Entity {}", "entity"),
        data_split=pl.format("{}_test_{}", "track", status),
        pred_entity_id=pl.format("Q{}", "guess"),
    )
    tables = {
        folder / "oven_test.jsonl": rows.drop("pred_entity_id"),
        folder / "predictions.jsonl": rows["data_id", "pred_entity_id"][random.permutation(ROWS)],
    }
    for path, table in tables.items():
        path.write_text("".join(json.dumps(row) + "\n" for row in table.iter_rows(named=True)))
    gold, predictions = tables
    return gold, predictions


def run(args: Namespace, folder: Path) -> None:
    gold, predictions = write_inputs(folder)
    plain = {"__name__": "plain"}
    exec(PLAIN_LOOP, plain)
    scores = evaluate(gold, predictions).to_json()
    for split, accuracy in plain["score"](gold, predictions).items():
        track, _, status = split.split("_")
        assert scores[f"{track}_result"][status] == accuracy

    def command(*words: object) -> Callable[[], object]:
        return lambda: subprocess.run(list(map(str, words)), check=True, capture_output=True)

    oven = Path(sys.executable).with_name("oven")
    pairs = {
        "Function": (
            lambda: plain["score"](gold, predictions),
            lambda: evaluate(gold, predictions),
        ),
        "Command, with start-up": (
            command(sys.executable, "-c", PLAIN_LOOP, gold, predictions),
            command(oven, "evaluate", "--gold", gold, "--predictions", predictions),
        ),
    }
    rows = []
    for name, pair in pairs.items():
        loop, ours = (min(timed(action)[1] for _ in range(REPEATS)) for action in pair)
        rows.append((name, f"{loop:.2f} s", f"{ours:.2f} s", f"{loop / ours:.1f}x"))
    print(f"Scoring: {ROWS:,} rows on {ENTITIES:,} entities, best of {REPEATS}")
    print_table(["Called as", "json.loads loop", "Ours, with intervals", "Speed-up"], rows)
    helping = min(timed(command(oven, "--help"))[1] for _ in range(REPEATS))
    print(f"oven --help: {helping:.2f} s")
