"""The public transforms, as the manual shows them."""

import json
import re
from pathlib import Path

import apache_beam as beam
import polars as pl
import pyarrow as pa
import pytest
from apache_beam.metrics import MetricsFilter
from conftest import ROOT
from helpers import checksums, write_config

from oven.dataset import open_build, verify
from oven.linking import LinkingSettings
from oven.pipeline import AssignSplits, LinkMentions, ReadSources, WriteShards, build, building
from oven.schemas.errors import InputError

pytestmark = pytest.mark.slow  # most of them run whole builds

NO_ENCODER = LinkingSettings(encoder="none")
EXAMPLES = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/transforms.md").read_text())


@pytest.fixture
def config(inputs, monkeypatch):
    monkeypatch.chdir(inputs)
    return write_config(inputs, ["food101", "okvqa"], 'images = "skip"', "config.toml")


def test_the_manuals_own_step_rejects_rows_and_is_counted(config):
    exec(EXAMPLES[0], names := {"__name__": "example"})
    built = open_build("my-oven")
    assert built.rejected().filter(reason="no_pizza")["answer"].to_list().count("pizza") >= 8
    assert "Pizza" not in built.rows()["entity_text"] and verify(built).ok
    found = names["job"].result.metrics().query(MetricsFilter().with_namespace("oven"))
    counters = {counter.key.metric.name: counter.committed for counter in found["counters"]}
    sources = built.manifest.sources.values()
    assert counters.pop("read") == sum(source.read for source in sources)
    assert counters.pop("linked") == built.links().drop_nulls("entity_id")["records"].sum()
    assert counters.pop("written") == built.rows().height
    reasons = built.rejected().group_by("rejected_" + pl.col("reason")).len()
    assert counters == dict(reasons.rows())
    # A plain build does not take that output for its own.
    assert "Pizza" in build(config, "my-oven", workers=1).rows()["entity_text"]


def test_the_manual_links_its_own_batches(config):
    exec(EXAMPLES[1], {"__name__": "example"})
    linked = pl.read_parquet("linked*.parquet")
    assert linked.select("id", "entity_text", "reason").rows() == [
        (1, "Pizza", None),
        (2, None, "yes_no"),
    ]


def compose(config, after_reading=None, after_linking=None):
    with building(config, "own", workers=1) as job:
        read = job.pipeline | ReadSources(job) | "a" >> (after_reading or beam.Map(lambda r: r))
        linked = read | LinkMentions(job) | "b" >> (after_linking or beam.Map(lambda r: r))
        linked | AssignSplits(job) | WriteShards(job)
    return open_build("own")


def test_steps_that_change_nothing_give_the_bytes_of_a_build(config):
    assert checksums(compose(config).path) == checksums(build(config, "plain", workers=1).path)


def test_rejections_add_up_and_still_hold_photos_out(config):
    def reject(column, reason):
        return beam.Map(lambda r: r.reject(pl.DataFrame(r.to_arrow())[column], reason))

    def reject_the_rest(records):
        rows = pl.DataFrame(records.to_arrow())
        assert rows.filter("held_out")["reason"].null_count() == 0
        return records.reject(rows["answer"] == "sushi", "second")

    built = compose(config, reject("held_out", "first"), beam.Map(reject_the_rest))
    assert {"first", "second"} <= set(built.rejected()["reason"])
    assert not built.photos().filter(source="food101")["held_out"].any()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (beam.Filter(lambda records: records.source == "okvqa"), "each of its Records once"),
        (beam.Filter(lambda _: False), "each of its Records once"),
        (beam.Map(lambda records: records.reject([True], "short")), "a boolean for each"),
        (beam.Map(lambda records: records.reject(True, "all")), "a boolean for each"),
        (beam.Map(lambda records: records.reject([], "duplicate")), "Choose another word"),
        (beam.FlatMap(lambda records: [records] * 2), "each of its Records once"),
    ],
)
def test_a_step_cannot_lose_rows(config, step, message):
    with pytest.raises(InputError, match=message):
        compose(config, step)
    assert not (config.parent / "own").exists()


def test_an_edited_step_reuses_none_of_its_earlier_rejections(config):
    def reject_first(count, reason):
        return beam.Map(lambda r: r.reject([n < count or None for n in range(r.count)], reason))

    compose(config, reject_first(3, "early"), reject_first(5, "late"))
    reasons = compose(config, reject_first(0, "early"), reject_first(1, "other")).rejected()
    assert set(reasons["reason"]) & {"early", "late", "other"} == {"other"}


def test_splits_are_assigned_only_to_linked_records(config):
    with (
        pytest.raises(InputError, match="LinkMentions has"),
        building(config, "own", workers=1) as job,
    ):
        read = job.pipeline | ReadSources(job)
        read | LinkMentions(job)
        read | AssignSplits(job) | WriteShards(job)


def test_a_job_takes_no_other_linking_settings(config):
    with pytest.raises(InputError, match="Put yours there"), building(config, "own") as job:
        job.pipeline | ReadSources(job) | LinkMentions(job, LinkingSettings())


def linked(*batches):
    with beam.Pipeline("FnApiRunner") as pipeline:
        links = pipeline | beam.Create(batches) | LinkMentions("entities.csv", NO_ENCODER)
        links | beam.Map(lambda b: Path(f"{len(b)}.json").write_text(json.dumps(b.to_pydict())))
    return [json.loads(Path(f"{len(batch)}.json").read_text()) for batch in batches]


def test_untidy_batches_keep_every_row_and_column(config):
    texts = [" pizza\n", None, "", "yes", " pizza\n"]
    other = pa.UnionArray.from_sparse(pa.array([0] * 5, pa.int8()), [pa.array(range(5))])
    table = pa.table({"Text": texts, "Question": [None] * 3 + ["Is it hot?", None], "n": other})
    found, empty = linked(table, pa.record_batch({"text": pa.array([], pa.string())}))
    assert (found["Text"], found["n"]) == (texts, [0, 1, 2, 3, 4])
    assert found["entity_text"] == ["Pizza", None, None, None, "Pizza"]
    assert found["reason"] == [None, "no_answer", "no_answer", "yes_no", None]
    assert empty["entity_id"] == []


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (pa.record_batch({"label": ["pizza"]}), "no column named text"),
        (pa.record_batch({"text": [["pizza"]]}), "text does not hold text"),
        (pa.record_batch({"text": ["pizza"], "reason": ["mine"]}), "already has reason"),
        ({"text": "pizza"}, "not dict"),
    ],
)
def test_a_batch_that_cannot_be_linked_says_why(config, batch, message):
    with pytest.raises(InputError, match=message):
        linked(batch)


def test_all_four_transforms_are_needed(config):
    with pytest.raises(InputError, match="once each"), building(config, "own") as job:
        job.pipeline | ReadSources(job)
