"""Building a knowledge base, and opening whatever a user names as one."""

import os

import polars as pl
import pyarrow as pa

from oven.linking.kb.inputs import LIST_COLUMNS, read_entities
from oven.linking.kb.store import (
    ENTITIES,
    FORMAT_VERSION,
    INFO,
    KbInfo,
    KnowledgeBase,
    map_entities,
    read_info,
)
from oven.linking.search.indexes import write_indexes
from oven.schemas.config import UserPath, resolve_path
from oven.schemas.hashing import fingerprint
from oven.storage import files
from oven.storage.cache import cached_folder, code_version, content_sum
from oven.storage.inputs import input_checksum
from oven.storage.publishing import OutputFolder

Inputs = list[dict[str, str]]  # the name and sha256 of each


def publish_kb(entities: pl.DataFrame, inputs: Inputs, out: UserPath) -> KnowledgeBase:
    """Write rows in `ENTITY_SCHEMA` as a knowledge base folder."""
    with kb_folder(out) as output:
        return publish_into(output, entities, inputs)


def describe_input(path: str) -> dict[str, str]:
    return {"name": files.name_of(path), "sha256": input_checksum(path)}


def kb_folder(out: UserPath) -> OutputFolder:
    return OutputFolder(resolve_path(out), lambda folder: [INFO, *read_info(folder).sizes])


def publish_into(output: OutputFolder, entities: pl.DataFrame, inputs: Inputs) -> KnowledgeBase:
    staged = f"{output.scratch}/kb"
    files.remove(staged)
    os.makedirs(staged)
    _write_entities(entities, staged)
    _index(inputs, staged)
    output.publish(staged)
    return KnowledgeBase(output.path)


def open_kb(kb: UserPath | KnowledgeBase) -> KnowledgeBase:
    """Open `kb`: a built folder, or a table or Wiki6M file, which is built once and cached."""
    if isinstance(kb, KnowledgeBase):
        return kb
    path = resolve_path(kb)
    if not files.is_folder(path):
        key = fingerprint(code_version("schemas", "storage", "linking"), input_checksum(path))

        def write(folder: str) -> None:
            _write_entities(read_entities(path), folder)
            _index([describe_input(path)], folder)

        return KnowledgeBase(cached_folder("kb", key, write, path))
    return KnowledgeBase(path)


def _write_entities(entities: pl.DataFrame, folder: str) -> None:
    table = _merge(entities).rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    with pa.ipc.new_file(f"{folder}/{ENTITIES}", table.schema) as writer:
        writer.write_table(table.combine_chunks())


def _index(inputs: Inputs, folder: str) -> None:
    entities = map_entities(folder)
    write_indexes(folder, entities)
    sizes = {name: files.size(f"{folder}/{name}") for name in sorted(os.listdir(folder))}
    info = KbInfo(
        format="oven-pipeline knowledge base",
        format_version=FORMAT_VERSION,
        entities=len(entities),
        fingerprint=fingerprint([given["sha256"] for given in inputs]),
        inputs=inputs,
        sizes=sizes,
        sums={name: content_sum(f"{folder}/{name}", size) for name, size in sizes.items()},
    )
    files.write_bytes(f"{folder}/{INFO}", info.model_dump_json(indent=2).encode())


def _merge(entities: pl.DataFrame) -> pl.DataFrame:
    """One row a QID, in order. The first value wins, lists join, other titles become aliases."""
    repeated = entities["qid"].is_duplicated()
    if repeated.any():
        merged = (
            entities.filter(repeated)
            .group_by("qid")
            .agg(
                pl.exclude(LIST_COLUMNS).drop_nulls().first(),
                pl.col(LIST_COLUMNS).explode().drop_nulls().unique(maintain_order=True),
                titles=pl.col("title").unique(maintain_order=True).slice(1),
            )
            .with_columns(aliases=pl.concat_list("aliases", "titles"))
        )
        entities = pl.concat([entities.filter(~repeated), merged.select(entities.columns)])
    return entities.sort("qid")
