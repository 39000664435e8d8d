"""The manifest, the card and run.json."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

from oven.dataset.card import render_card
from oven.dataset.shared_entities import shared_entities
from oven.linking.audited_links import unapplied_verdicts
from oven.linking.class_links import unlinked_classes
from oven.linking.kb.store import read_info
from oven.linking.mentions import numbers
from oven.pipeline.plan import Plan, PlannedSource, library_versions
from oven.pipeline.runner.checkpoints import summary_of
from oven.pipeline.stages import human_set, link, partition, read, survey, write_shards
from oven.pipeline.stages.group_photos import FINAL
from oven.schemas import output
from oven.schemas.reasons import Reason
from oven.schemas.text import first_few
from oven.sources.registry import count_note, has_official_count
from oven.storage import files
from oven.storage.inputs import sha256


def write_manifest(plan: Plan) -> None:
    tables = (*write_shards.table_tasks(plan), *human_set.tasks(plan))
    folders = [*partition.folders(plan), *(task.folder for task in tables)]
    outputs = {name: sha for f in folders for name, sha in summary_of(f)["outputs"].items()}
    outputs |= _name_shards(plan)
    reviewed = next((summary_of(task.folder) for task in human_set.tasks(plan)), {})
    kb = read_info(plan.linking.kb_folder)
    sources = {
        name: _summary(plan, plan.sources[name], counts)
        for name, counts in partition.by_source(plan).items()
    }
    manifest = output.Manifest(
        format="oven-pipeline build",
        format_version=output.FORMAT_VERSION,
        settings=plan.config.model_dump(),
        versions=library_versions(),
        knowledge_base={
            "entities": kb.entities,
            "inputs": [source["sha256"] for source in kb.inputs],
        },
        linking_inputs=plan.linking.inputs,
        unmatched_overrides=link.unmatched_overrides(plan),
        unchecked_links=link.unchecked_count(plan),
        notes=sorted({*_notes(plan, sources), *_audit_notes(plan), *plan.notes}),
        sources=sources,
        splits=FINAL.counts(plan) | reviewed.get("splits", {}),
        human=reviewed.get("summary"),
        pinned_to=plan.pinned_to,
        official_photos=survey.official_counts(plan),
        outputs={},
    )
    files.write_bytes(f"{plan.staged}/{output.CARD}", render_card(manifest).encode())
    outputs[output.CARD] = sha256(f"{plan.staged}/{output.CARD}")
    manifest.outputs = dict(sorted(outputs.items()))
    files.remove_partial_files(plan.staged)
    text = manifest.model_dump_json(indent=2) + "\n"
    files.write_bytes(f"{plan.staged}/{output.MANIFEST}", text.encode())


def _notes(plan: Plan, summaries: dict[str, output.SourceSummary]) -> Iterator[str]:
    """What shows only once every record has been read."""
    for name, summary in summaries.items():
        source = plan.sources[name]
        if has_official_count(source.adapter) and (note := count_note(name, summary.read)):
            yield note
        for part in source.parts:
            yield from (
                f"{name}: {note}" for note in summary_of(read.folder_of(plan, part))["notes"]
            )
        if summary.track == "entity" and (lost := summary.reasons.get(Reason.NUMBER)):
            yield f"{name}: {lost:,} records were rejected as `number`. {numbers.ADVICE}"
        if summary.track != "query":
            yield from (f"{name}: {note}" for note in _class_notes(plan, name))


def _class_notes(plan: Plan, source: str) -> Iterator[str]:
    links = link.links_of(plan, source, "answer", "question", "entity_id", "entity_text", "reason")
    yield from unlinked_classes(links)
    if (shared := shared_entities(links.with_columns(source=pl.lit(source)))).height:
        groups = shared.select("entity_text", pl.col("classes").list.len()).rows()
        yield (
            f"{sum(size for _, size in groups):,} classes share an entity with another: "
            f"{first_few([f'{size:,} are {title}' for title, size in groups])}. "
            "`Build.shared_entities` lists them."
        )


def _audit_notes(plan: Plan) -> Iterator[str]:
    columns = ("answer", "context", "question", "entity_id", "method")
    for name, verdicts in plan.linking.verdicts.items():
        links = link.links_of(plan, name, *columns) if name in plan.sources else None
        shipped = plan.linking.class_links.get(name, {})
        yield from (f"{name}: {note}" for note in unapplied_verdicts(links, verdicts, shipped))
    if absent := survey.absent_scene_photos(plan):
        yield f"Photos that the audit groups by their scene, but that no source has: {absent:,}."


def _name_shards(plan: Plan) -> dict[str, str]:
    """Move the shards' files into the output. Doing it again after a kill moves the rest."""
    by_stem = defaultdict(list)
    for task in write_shards.shard_tasks(plan):
        written = summary_of(task.folder)
        for number, checksum in enumerate(written["checksums"]):
            by_stem[written["stem"]].append((f"{task.folder}/{number}", checksum))
    outputs = {}
    for stem, shards in by_stem.items():
        for number, (path, checksum) in enumerate(shards):
            name = f"data/{stem}-{number:05}-of-{len(shards):05}.parquet"
            if files.is_file(path):
                files.move(path, f"{plan.staged}/{name}")
            outputs[name] = checksum
    return outputs


def _summary(plan: Plan, source: PlannedSource, reasons: Counter[str]) -> output.SourceSummary:
    written = reasons.pop(partition.WRITTEN)
    when_read = [summary_of(read.folder_of(plan, part)) for part in source.parts]
    tracks = {track for counts in when_read for track in counts["tracks"]}
    return output.SourceSummary(
        track=tracks.pop() if len(tracks) == 1 else source.adapter.track,
        # Counted when reading, not summed from the other two, so that a lost row shows.
        read=sum(counts["records"] for counts in when_read),
        written=written,
        rejected=reasons.total(),
        reasons=dict(sorted(reasons.items(), key=lambda pair: (-pair[1], pair[0]))),
        held_out=source.adapter.held_out,
        photos=source.adapter.photos,
        inputs=source.inputs,
    )


def write_run(plan: Plan, folder: str, **facts: Any) -> None:
    """What may differ between two builds with the same bytes."""
    run = {
        "fingerprint": plan.key,
        "kb": plan.config.kb,
        "encoder": plan.config.linking.encoder,
        "overrides": plan.config.linking.overrides,
        "human_review": plan.config.human_review,
        "audit": plan.config.audit,
        "work": plan.work,
        "sources": {
            name: {
                "path": source.adapter.settings.path,
                "image_root": source.adapter.image_root,
                "type": source.adapter.settings.type,
            }
            for name, source in plan.sources.items()
        },
        **facts,
    }
    files.write_bytes(f"{folder}/{output.RUN}", (json.dumps(run, indent=2) + "\n").encode())
