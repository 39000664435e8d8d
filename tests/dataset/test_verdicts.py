import polars as pl
import pytest
from verdict_tables import of_class, of_row, of_scene, save

from oven.dataset.verdicts import read_verdicts, row_verdicts, write_verdicts
from oven.schemas.audit import VERDICT_SCHEMA
from oven.schemas.errors import InputError

ROW = {"data_id": f"oven_{1:016x}", "image_id": f"img_{2:016x}", "entity_id": "Q1"}
GOOD = [
    of_class(" cafe\u0301 ", "add", entity_id="Q1"),
    of_class("crane", "drop", "Q2"),
    of_row(ROW),
    of_row(ROW, "single", "pass"),
    of_scene(ROW["image_id"], f"img_{3:016x}"),
]


def test_a_table_comes_back_whole_and_its_bytes_ignore_the_order(tmp_path):
    path = tmp_path / "audit.parquet"
    save(tmp_path, *GOOD)
    data, table = path.read_bytes(), read_verdicts(path)
    assert table.columns == VERDICT_SCHEMA.names and set(table["format_version"]) == {1}
    assert table["answer", "context"].rows()[:2] == [(" cafe\u0301 ", ""), ("crane", "")]
    save(tmp_path, *reversed(GOOD))
    assert path.read_bytes() == data

    # As another tool may leave it: joined with itself, and with other columns and types.
    edited = pl.concat([table, table]).drop("model").with_columns(note=pl.lit("x"))
    edited.cast({"check": pl.Categorical, "format_version": pl.Float64}).write_parquet(path)
    assert read_verdicts(path).equals(table)
    write_verdicts(path, table.clear())
    assert read_verdicts(path).equals(table.clear())


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        (of_class("x", "add"), "row 3: entity_id is empty. The verdict add needs it"),
        (of_class("x", "add", entity_id="crane"), "entity_id is 'crane'. Write a QID"),
        (of_class("x", "add", entity_id="Q1", confidence=None), "confidence is empty"),
        (of_class("x", "doubt", confidence=float("nan")), "confidence is nan"),
        (of_class("x", "drop"), "linked_id is empty"),
        (of_class("x", "flag"), "verdict is 'flag'. For the check link, write one of confirm"),
        (of_class(None, "doubt"), "answer is empty"),
        (of_class("x", "doubt", check="links"), "check is 'links'"),
        (of_class("crane", "doubt"), "rows 2 and 3: two link verdicts have the same source"),
        (of_row(ROW, verdict="pass"), "two visible verdicts"),
        (of_row(ROW, verdict="drop"), "verdict is 'drop'"),
        (of_scene(ROW["image_id"], "a.jpg"), "other_image_id is 'a.jpg'"),
    ],
)
def test_a_bad_verdict_is_named(tmp_path, bad, fault):
    save(tmp_path, *GOOD, bad)
    with pytest.raises(InputError, match=fault):
        read_verdicts(tmp_path / "audit.parquet")


def test_a_file_of_another_kind_or_version_is_refused(tmp_path):
    save(tmp_path, *GOOD)
    table = read_verdicts(path := tmp_path / "audit.parquet")
    for other, fault in [
        (table.with_columns(format_version=2), "Upgrade"),
        (table.drop("check"), "no column named check"),
        (table.with_columns(confidence=pl.lit("high")), "confidence must be one column of numbers"),
    ]:
        other.write_parquet(path)
        with pytest.raises(InputError, match=fault):
            read_verdicts(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="truncated or not Parquet"):
        read_verdicts(path)


def test_a_flag_holds_only_for_the_same_photo_and_entity(tmp_path):
    save(tmp_path, *GOOD)
    verdicts = read_verdicts(tmp_path / "audit.parquet")
    changes = ({}, {"entity_id": "Q2"}, {"image_id": f"img_{3:016x}"})
    assert [row_verdicts(verdicts, pl.DataFrame([ROW | c])).height for c in changes] == [2, 0, 0]
