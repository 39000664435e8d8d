import shutil

import polars as pl
import pytest
from datasets import load_dataset
from helpers import write_config

from oven.dataset import verify
from oven.dataset.human import Decision, write_decisions
from oven.pipeline import build
from oven.schemas.errors import InputError


@pytest.mark.slow
@pytest.mark.parametrize("images", ["skip", "embed"])
def test_decisions_become_the_human_set(inputs, images, tmp_path):
    top, sources = f'images = "{images}"', ["food101", "okvqa", "gldv2"]
    first = build(write_config(inputs, sources, top), inputs / "out", workers=1)
    test = first.rows(side="test")
    seen, unseen = (
        test.filter(pl.col("data_split").str.ends_with(end)).to_dicts()
        for end in ("_seen", "unseen")
    )

    def decide(row, **said):
        about = {"data_id": row["data_id"], "entity_id": row["entity_id"]}
        return Decision(**about | {"link_is_right": True, "is_visible": True} | said)

    decisions = [
        decide(seen[0], link_is_right=False),
        decide(seen[0], question="=what is on show?"),  # the later line holds
        decide(unseen[0]),
        decide(unseen[1], link_is_right=False, is_visible=None),
        decide(unseen[2], is_visible=False),
        decide(unseen[3], question=f"is it {unseen[3]['entity_text']}?"),
        decide(unseen[4], entity_id="Q1"),
        decide(first.rows(side="train").row(0, named=True)),
    ]
    write_decisions(f"{inputs}/human.jsonl", decisions)
    config = write_config(inputs, sources, f'{top}\nhuman_review = "human.jsonl"')
    built = build(config, inputs / "out", workers=1)
    human = built.human_rows().sort("data_split")
    assert human.select("source_id", "question", "data_split").rows() == [
        (seen[0]["source_id"], "=what is on show?", "human_seen"),
        (unseen[0]["source_id"], unseen[0]["question"], "human_unseen"),
    ]
    assert set(human["data_id"]).isdisjoint(built.rows()["data_id"])
    assert built.rows(side="test").equals(test)
    assert built.manifest.human.model_dump() == {
        "reviewed": 5,
        "wrong_link": 1,
        "not_visible": 1,
        "answer_in_question": 1,
        "rewritten": 1,
        "outdated": 2,
        "flagged": 0,
        "flagged_faulty": 0,
    }
    assert "wrong link: 1 of 5 (20.0%)" in (inputs / "out/README.md").read_text()
    assert len(load_dataset(built.path, "human", cache_dir=tmp_path / "hf")["test"]) == 2

    write_decisions(f"{inputs}/human.jsonl", decisions[3:4])
    shutil.copytree(inputs / "out", inputs / "changed")
    assert build(config, inputs / "out", workers=1).human_rows().is_empty()
    (shard,) = (inputs / "changed/data").glob("human-*")
    pl.read_parquet(shard).with_columns(entity_id=pl.lit("Q1")).write_parquet(shard)
    assert any("no test row" in fault.message for fault in verify(inputs / "changed").faults)


def test_a_damaged_file_of_decisions_stops_the_build(inputs):
    (inputs / "human.jsonl").write_text('{"data_id": "x"}\n')
    with pytest.raises(InputError, match=r"human\.jsonl, line 1"):
        build(write_config(inputs, ["food101"], 'human_review = "human.jsonl"'), inputs / "out")
