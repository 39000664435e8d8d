"""Hand-made tables of verdicts."""

import polars as pl

from oven.dataset.verdicts import write_verdicts


def of_class(answer, verdict, linked_id=None, entity_id=None, source="mine", **more):
    about = {"check": "link", "source": source, "answer": answer, "linked_id": linked_id}
    return about | {"verdict": verdict, "entity_id": entity_id, "confidence": 0.9} | more


def of_row(row, check="visible", verdict="flag", **more):
    about = {name: row[name] for name in ("data_id", "image_id")} | {"linked_id": row["entity_id"]}
    return about | {"check": check, "verdict": verdict, "confidence": 0.8} | more


def of_scene(image_id, other):
    return {"check": "scene", "verdict": "group", "image_id": image_id, "other_image_id": other}


def save(folder, *verdicts):
    """Returns the config's line."""
    write_verdicts(folder / "audit.parquet", pl.DataFrame(verdicts, infer_schema_length=None))
    return 'audit = "audit.parquet"'
