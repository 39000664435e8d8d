"""Builds from annotations of 10 and of 100 million rows: the time, and the largest process.

Two sources in GLDv2's format name their entities by Commons category, and two of a user's tables,
in one folder, by QID, so linking costs little. One entity has a tenth of the rows. The smallest
source is held out, and a twentieth of each source's rows are on photos that the other one of its
format may have too.
"""

import json
import shutil
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import run_command
from oven.cli.printing import print_table
from oven.schemas.hashing import draw, format_ids, uniform

SIZES, ENTITIES = (10_000_000, 100_000_000), 200_000
SHARES = {"a": 0.5, "b": 0.25, "c": 0.15, "d": 0.1}  # of the rows, by source
TABLES = ("b", "c")
_CAP = 0.15  # of an entity's mean rows, on each side: about a quarter of all are then written
_ROWS_AT_ONCE = 1_000_000
_OVEN = Path(sys.executable).with_name("oven")


def write_inputs(folder: Path, rows: int, entities: int) -> Path:
    """Returns the config."""
    folder.mkdir(parents=True, exist_ok=True)
    numbers = pl.int_range(1, entities + 1, eager=True).cast(pl.String)
    syllables = "ba de fi go hu ka le mi no ru".split()
    names = numbers.str.replace_many(list("0123456789"), syllables)
    table = pl.DataFrame({"qid": "Q" + numbers, "title": "Z" + names})
    table = table.with_columns(commons_category="title")
    table.write_parquet(folder / "entities.parquet")
    run_command(_OVEN, "kb", "build", folder / "entities.parquet", "--out", folder / "kb")

    cap = max(1, round(_CAP * rows / entities))
    config = (
        'kb = "kb"\nimages = "skip"\n'
        f"[splits]\nmax_train_per_entity = {cap}\nmax_eval_per_entity = {cap}\n"
    )
    category = "http://commons.wikimedia.org/wiki/Category:" + pl.col("title")
    categories = table.select(landmark_id=pl.int_range(entities), category=category)
    for source, (name, share) in enumerate(SHARES.items()):
        if name in TABLES:
            path = folder / f"{name}.csv"
            config += f'[sources.{name}]\ntype = "table"\npath = "{path.name}"\n'
        else:
            (path := folder / name / "train.csv").parent.mkdir(exist_ok=True)
            categories.write_csv(folder / name / "train_label_to_category.csv")
            config += f'[sources.{name}]\ntype = "gldv2"\npath = "{name}"\n'
        with open(path, "wb") as file:
            for start in range(0, count := round(rows * share), _ROWS_AT_ONCE):
                end = min(start + _ROWS_AT_ONCE, count)
                some = _rows(entities, source, start, end, name in TABLES)
                some.write_csv(file, include_header=not start)
    (folder / "config.toml").write_text(config + 'held_out = ["train"]\n')
    return folder / "config.toml"


def _rows(entities: int, source: int, start: int, end: int, is_table: bool) -> pl.DataFrame:
    """Each source has its own share of the entities, and all have the first."""
    row, shares = np.arange(start, end), list(SHARES.values())
    place = sum(shares[:source]) + shares[source] * uniform(row, source, "entity")
    place[uniform(row, source, "giant") < 0.1] = 0
    photo = np.where(row % 20, draw(row, source, "photo"), draw(row, is_table, "shared"))
    rows = pl.select(
        id=format_ids("", photo),
        url=pl.lit("http://example.invalid/photo.jpg"),
        landmark_id=(place * entities).astype(int),
    )
    if is_table:
        qid = pl.format("Q{}", pl.col("landmark_id") + 1)
        return rows.select(image=pl.format("photos/{}.jpg", "id"), label=qid, entity_id=qid)
    return rows


def run(args: Namespace, folder: Path) -> None:
    entities, columns, measured = max(100, round(ENTITIES * args.scale)), {}, []
    for rows in (round(size * args.scale) for size in SIZES):
        inputs = (args.inputs or folder).absolute() / f"mixed-{rows}-{entities}"
        if not (config := inputs / "config.toml").exists():
            write_inputs(inputs, rows, entities)
        out = folder / "built/out"
        command = (_OVEN, "build", config, "--out", out, "--workers", 2)
        measured.append(run_command(*command, largest=True))
        sources = json.loads((out / "manifest.json").read_text())["sources"].values()
        stages = json.loads((out / "run.json").read_text())["seconds"]
        columns[f"{rows:,} rows"] = {
            "Rows written": f"{sum(source['written'] for source in sources):,}",
            **{stage: f"{seconds:,.1f} s" for stage, seconds in stages.items()},
            "Whole build": f"{measured[-1][0]:,.1f} s",
            "Largest process": f"{measured[-1][1]:.2f} GiB",
        }
        shutil.rmtree(out.parent)
    print(f"Scale: {len(SHARES)} sources of {entities:,} entities, built by two workers")
    lines = dict.fromkeys(line for column in reversed(columns.values()) for line in column)
    print_table(
        ["", *columns],
        [(line, *(column.get(line, "") for column in columns.values())) for line in lines],
    )
    (small, _), (large, gib) = measured
    print(f"Largest process of the larger build: {gib:.2f} GiB; the target is under 2 GiB")
    print(f"Time for 10x the rows: {large / small:.1f}x; the target is at most 11x")
