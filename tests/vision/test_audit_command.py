"""`oven audit` from end to end, with a tiny model whose verdicts mean nothing."""

import polars as pl
import pytest
from helpers import oven
from own_inputs import built, write

pytest.importorskip("torch")

from tiny_models import write_models

from oven.dataset import read_verdicts, verify, write_verdicts
from oven.review import audit
from oven.schemas.errors import InputError

FOLDERS = '[sources.mine]\ntype = "folder"\npath = "mine"\n'


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_models(tmp_path_factory.mktemp("models")) / "CLIP"


def birds(folder, top=""):
    names = (f"mine/{name}/{n}.jpg" for name in ("Mallard", "Osprey") for n in range(12))
    write(folder, dict.fromkeys(names))
    return built(folder, FOLDERS, top=top)


@pytest.mark.parametrize("mode", ["reference", "embed"])
def test_the_next_build_takes_what_the_command_wrote(tmp_path, model, capsys, mode):
    made = birds(tmp_path, f'images = "{mode}"')
    assert oven("audit", made.path, "--model", model) == 0
    line = capsys.readouterr().out.splitlines()[-1]
    assert line == f'audit = "{tmp_path}/out.audit.parquet"'
    written = read_verdicts(tmp_path / "out.audit.parquet")
    assert written.filter(check="link")["answer", "model"].rows() == [
        ("Mallard", "CLIP"),
        ("Osprey", "CLIP"),
    ]
    again = birds(tmp_path, f'images = "{mode}"\n{line}')
    assert verify(again).ok and again.verdicts().equals(written)


def test_other_checks_and_applied_groups_keep_their_verdicts(tmp_path, model):
    first, second, *_ = birds(tmp_path).photos()["image_id"]
    pair = {"check": "scene", "verdict": "group", "image_id": first, "other_image_id": second}
    write_verdicts(tmp_path / "out.audit.parquet", pl.DataFrame(pair))
    made = birds(tmp_path, 'audit = "out.audit.parquet"')
    audit(made, model=model, checks=["link"])
    verdicts = audit(made, model=model, checks=["scene"]).verdicts
    assert verdicts.filter(**pair).height == 1 and verdicts.filter(check="link").height == 2


def test_refusals(tmp_path, model):
    made = birds(tmp_path)
    pl.DataFrame({"mine": [1]}).write_parquet(tmp_path / "mine.parquet")
    write(tmp_path, {"other.csv": "qid,title\nQ1,Mallard\n"})
    for options, message in [
        ({"out": tmp_path / "mine.parquet"}, "no column named"),
        ({"out": tmp_path / "verdicts.csv"}, "ends in .parquet"),
        ({"out": tmp_path / "out/new.parquet"}, "inside the build"),
        ({"checks": ["links"]}, "checks"),
        ({"kb": tmp_path / "other.csv"}, "not the knowledge base that the build used"),
    ]:
        with pytest.raises(InputError, match=message):
            audit(made, model=model, **options)
    with pytest.raises(InputError, match="no photos"):
        audit(birds(tmp_path, 'images = "skip"'), model=model)
