import hashlib

import polars as pl
import pytest
from helpers import checksums, edit_json, oven, write_config
from own_inputs import table, write
from verdict_tables import of_class, of_row, of_scene, save

from oven.dataset import open_build, verify
from oven.dataset.guarding import guard_build
from oven.dataset.verdicts import read_verdicts
from oven.dataset.verifying import steps
from oven.evaluation import evaluate
from oven.pipeline import build, check
from oven.pipeline.stages import link
from oven.schemas.errors import InputError

pytestmark = pytest.mark.slow

TITLES = ["Mallard", "Barn owl", "Osprey", "Pizza", "Train", "Heron", "Stork", "Egret", "Hockey"]
KB = "qid,title,merged_qids,taxon_name\nQ20,Ice hockey,Q99,\nQ21,Secret,,\nQ22,Swan,,Cygnus olor\n"
KB += "".join(f"Q{n},{title},,\n" for n, title in enumerate(TITLES, 1))


def configure(folder, rows, top="", linking="", images="skip"):
    """`rows` have a label, a context, a question and a QID. Each gets three photos."""
    lines = [f"{n}-{k}.jpg,{row}" for n, row in enumerate(rows) for k in range(3)]
    header = "image,label,context,question,entity_id"
    write(folder, {"entities.csv": KB, "mine.csv": "\n".join([header, *lines])})
    if images != "skip":
        write(folder, dict.fromkeys(line.split(",")[0] for line in lines))
    top = f'images = "{images}"\n{top}\n[splits]\nunseen_fraction = 0.0\n{table()}'
    return write_config(folder, [], top, linking=linking)


def built(folder, *args, out="out", **options):
    return build(configure(folder, *args, **options), folder / out, workers=1)


def outcomes(made):
    links = made.links().filter(question="", context="")
    shown = links.select("answer", pl.coalesce("entity_id", "reason"), "method")
    return {answer: tuple(rest) for answer, *rest in shown.rows()}


def audit_notes(made):
    return "\n".join(note for note in made.manifest.notes if "audit" in note)


def test_verdicts_settle_the_linkers_classes_and_never_run_it_again(tmp_path, monkeypatch):
    labels = [*TITLES[:6], "Hockey", "zzyzx", "qqq"]
    rows = [*(f"{label},,," for label in labels), "Osprey,a bird,,", "Osprey,,What bird is this?,"]
    first = built(tmp_path, rows)
    assert first.manifest.unchecked_links == 8 and first.verdicts().is_empty()
    top = save(
        tmp_path,
        of_class("Mallard", "confirm", "Q1", "Q1"),
        of_class("Hockey", "replace", "Q9", "Q99", confidence=0.75),  # merged into Q20
        of_class("zzyzx", "add", None, "Q7"),
        of_class("qqq", "undecided", None, "Q8"),
        of_class("Osprey", "drop", "Q3"),
        of_class("Pizza", "drop", "Q5"),
        of_class("Barn owl", "doubt", "Q2", "Q1"),
        of_class("Train", "replace", "Q5", "Q404"),
        of_class("Dodo", "confirm", "Q1", "Q1"),
        of_class("Heron", "drop", "Q6", source="other"),
    )
    monkeypatch.setattr(link, "shared_linker", lambda *_: pytest.fail("linked again"))
    made = built(tmp_path, rows, top, out="out")
    assert outcomes(made) == {
        "Mallard": ("Q1", "audit"),
        "Hockey": ("Q20", "audit"),
        "zzyzx": ("Q7", "audit"),
        "qqq": ("no_match", None),
        "Osprey": ("doubted_by_audit", "audit"),
        "Pizza": ("Q4", "title"),
        "Barn owl": ("Q2", "title"),
        "Train": ("Q5", "title"),
        "Heron": ("Q6", "title"),
    }
    hockey = made.rows().filter(answer="Hockey")["entity_text", "link_method", "link_confidence"]
    assert hockey.rows() == [("Ice hockey", "audit", 0.75)] * 3
    assert made.links().filter(answer="Hockey")["runners_up"][0][0]["entity_id"] == "Q9"
    assert made.rows().filter(answer="Osprey").height == 6  # with a context, or a question
    assert made.manifest.sources["mine"].reasons["doubted_by_audit"] == 3
    assert made.manifest.unchecked_links == 5
    for said in ("link now (1): Pizza.", "entity (1): Train.", "class (1): Dodo.", "other: "):
        assert said in audit_notes(made)
    assert len(audit_notes(made).splitlines()) == 4

    path = tmp_path / "audit.parquet"
    assert made.verdicts().equals(read_verdicts(path))
    assert made.manifest.linking_inputs["audit"] == hashlib.sha256(path.read_bytes()).hexdigest()
    save(tmp_path, of_class("Heron", "drop", "Q6"))
    again = outcomes(built(tmp_path, rows, top))
    assert (again["Heron"][0], again["Osprey"][0]) == ("doubted_by_audit", "Q3")
    assert len(list((tmp_path / "out.work/audit").iterdir())) == 1


def test_all_but_the_linker_come_before_the_audit(tmp_path):
    built(
        tmp_path,
        ["Mallard,,,", "Train,,,"],
        save(tmp_path, of_class("Train", "drop", "Q5")),
        out="v1",
    )
    write(tmp_path, {"o.csv": "label,qid\nPizza,Q4\nStork,drop", "b.txt": "secret\nheron"})
    before = {
        "Mallard": ("Q1", "title"),
        "Train": ("doubted_by_audit", "audit"),
        "Pizza": ("Q4", "override"),
        "Stork": ("dropped", "override"),
        "Heron": ("blocked", None),
        "duck": ("Q1", "given"),
        "lost": ("unknown_entity", None),
        "Cygnus olor Gmelin 1789": ("Q22", "taxon_name"),
    }
    given = {"duck": "Q1", "lost": "Q404"}
    rows = [f"{label},,,{given.get(label, '')}" for label in (*before, "Osprey", "Egret")]
    top = save(
        tmp_path,
        *(of_class(label, "replace", None, "Q2") for label in (*before, "Egret")),
        of_class("Osprey", "replace", "Q3", "Q21"),
    )
    linking = 'overrides = "o.csv"\nblocklist = "b.txt"'
    made = built(tmp_path, rows, f'{top}\n[pin]\nlinks = "v1"', linking)
    assert outcomes(made) == before | {"Osprey": ("blocked", None), "Egret": ("Q2", "audit")}
    assert "something else settles their class (8)" in audit_notes(made)


def test_a_doubted_shipped_link_is_reported_and_stays(inputs, demo_build):
    links = demo_build.links().filter(source="food101", method="class_link")
    (doubted, qid), (unlinked, lost), *_ = links["answer", "entity_id"].rows()
    entities = pl.read_csv(inputs / "entities.csv", infer_schema=False)
    entities.filter(pl.nth(0) != lost).write_csv(inputs / "entities.csv")
    top = save(
        inputs,
        of_class(doubted, "drop", qid, source="food101"),
        of_class(unlinked, "add", None, qid, source="food101"),
    )
    made = build(
        write_config(inputs, ["food101"], f'images = "skip"\n{top}'), inputs / "o", workers=1
    )
    assert outcomes(made)[doubted] == (qid, "class_link")
    assert outcomes(made)[unlinked] == ("article_not_in_kb", "class_link")
    assert f"only an override changes (1): {doubted}." in audit_notes(made)
    assert made.manifest.unchecked_links == 0


def sides(made):
    side = pl.col("data_split").str.extract("_(train|val|test)")
    return dict(made.rows().select("image_id", side).rows())


def test_shots_of_one_scene_share_a_side(tmp_path, monkeypatch):
    rows = ["Mallard,,,"] * 8
    first = sides(built(tmp_path, rows, images="reference", out="v1"))
    train, test = ([i for i, side in first.items() if side == s] for s in ("train", "test"))
    absent = f"img_{0:016x}"
    pairs = [(test[0], train[0]), (train[1], absent), (absent, test[1])]
    top = save(tmp_path, *(of_scene(*pair) for pair in pairs))
    made = built(tmp_path, rows, top, images="reference")
    now = sides(made)
    assert now.keys() == first.keys() and all(now[test[n]] == now[train[n]] for n in (0, 1))
    assert made.photos()["group"].n_unique() == len(first) - 2
    assert "no source has: 1." in audit_notes(made)

    pinned = built(tmp_path, rows, f'{top}\n[pin]\nsplits = "v1"', images="reference", out="v2")
    assert sides(pinned) == {i: side for i, side in first.items() if i not in train[:2]}
    assert pinned.rejected()["reason"].to_list() == ["pin_conflict"] * 2

    # The first build breaks these verdicts, which shows however the photos fall into buckets.
    (tmp_path / "v1/audit.parquet").write_bytes((tmp_path / "out/audit.parquet").read_bytes())
    listed = {"audit.parquet": made.manifest.outputs["audit.parquet"]}
    edit_json(tmp_path / "v1/manifest.json", lambda manifest: manifest["outputs"].update(listed))
    for size in (1000, 5):
        monkeypatch.setattr(steps, "RECORDS_IN_A_BUCKET", size)
        (fault,) = verify(tmp_path / "v1").faults
        assert fault.message.startswith("photos on two sides: 4") and verify(made)


def test_flags_change_no_row_and_slice_the_scores(tmp_path):
    rows = [f"{title},,What is this?," for title in TITLES[:4]] * 8
    first = built(tmp_path, rows, out="v1")
    test = first.rows(side="test").to_dicts()
    top = save(
        tmp_path,
        *(of_row(row) for row in test[:2]),
        *(of_row(row, verdict="pass") for row in test[2:5]),
        of_row(test[5], linked_id="Q9"),
        of_row(test[0], "single"),
        of_row(first.rows(side="train").row(0, named=True), "single"),
    )
    made = built(tmp_path, rows, top)
    changed = checksums(made).items() ^ checksums(first).items()
    assert {name for name, _ in changed} == {"audit.parquet", "manifest.json", "README.md"}

    guesses = pl.DataFrame(test[2:]).select("data_id", pred_entity_id="entity_id")

    def slices(gold):
        found = evaluate(gold, guesses, slices=True).splits["test"].slices
        flags = (s for s in found if s.by in ("visible", "single"))
        return {(s.by, s.value): (s.scores.seen.rows, s.scores.seen.value) for s in flags}

    assert slices(first) == {}
    assert slices(made) == {
        ("visible", "flagged"): (2, 0),
        ("visible", "passed"): (3, 100),
        ("visible", "unchecked"): (len(test) - 5, 100),
        ("single", "flagged"): (1, 0),
        ("single", "unchecked"): (
            len(test) - 1,
            pytest.approx(100 - 100 / (len(test) - 1), abs=0.01),
        ),
    }


def test_the_table_is_checked_and_guarded(tmp_path):
    config = configure(tmp_path, ["Mallard,,,"], 'audit = "audit.parquet"')
    assert "audit.parquet does not exist" in check(config).faults[0]
    save(tmp_path, of_class("Mallard", "drop"))
    assert "row 1: linked_id is empty" in check(config).faults[0]
    save(tmp_path, of_class("Mallard", "doubt"))
    path = (tmp_path / "audit.parquet").rename(tmp_path / "out.audit.parquet")
    made = built(tmp_path, ["Mallard,,,"], f'audit = "{path.name}"')
    guard_build(path, made.path, is_audit=True)
    with pytest.raises(InputError, match="overwrite the build's audit"):
        guard_build(path, made.path)
    with pytest.raises(InputError, match="holds audit"):
        built(tmp_path, ["Mallard,,,"], 'audit = "out/audit.parquet"')


@pytest.mark.parametrize("images", ["skip", "reference"])
def test_the_summary_counts_unchecked_links_and_gives_the_command(tmp_path, capsys, images):
    config = configure(tmp_path, ["Mallard,,,", "Pizza,,,", "duck,,,Q1", "qqq,,,"], images=images)
    out = tmp_path / "out"
    assert oven("build", config, "--out", out, "--workers", 1) == 0
    said = capsys.readouterr().out
    assert "word alone: 2." in said and open_build(out).manifest.unchecked_links == 2
    for advice in (f"oven audit {out} --out {out}.audit.parquet", f'audit = "{out}.audit.parquet"'):
        assert (advice in said) == (images != "skip")
