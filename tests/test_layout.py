import ast
import subprocess
import sys
import tomllib
from collections import Counter

import pytest
from conftest import ROOT
from helpers import oven

BASE = {"schemas", "storage"}
MAY_IMPORT = {
    "schemas": set(),
    "storage": {"schemas"},
    "sources": BASE,
    "linking": BASE,
    "vision": BASE,
    "dataset": BASE,
    "pipeline": BASE | {"sources", "linking", "dataset"},
    "evaluation": BASE | {"linking", "vision", "dataset"},
    "review": BASE | {"linking", "vision", "dataset"},
}
MAY_IMPORT["cli"] = set(MAY_IMPORT)
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
FOLDERS = sorted(PROJECT["tool"]["setuptools"]["package-dir"].values())


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_those_below_it(folder):
    names = set(imports(folder))
    ours = {name.split(".")[1] for name in names if name.startswith("oven.")}
    assert ours - {folder} <= MAY_IMPORT[folder]
    assert any(name.startswith("apache_beam") for name in names) == (folder == "pipeline")
    assert (ROOT / folder / "py.typed").exists()


def test_no_folder_has_over_20_modules():
    paths = (path for top in (*FOLDERS, "tests") for path in (ROOT / top).rglob("*.py"))
    sizes = Counter(
        path.parent.relative_to(ROOT).as_posix() for path in paths if path.stem != "__init__"
    )
    assert {folder for folder, size in sizes.items() if size > 20} == set()


def test_only_running_a_pipeline_imports_beam():
    code = "import sys, oven.pipeline, oven.cli.build; sys.exit('apache_beam' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_only_its_command_imports_the_baselines():
    paths = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py"))
    users = {p for p in paths if "evaluation.baselines" in p.read_text()}
    assert {p for p in users if p.parent.name != "baselines"} == {ROOT / "cli/baseline.py"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("clip", "pip install '.[baselines]'"),
        ("clip2clp", "clip2clip"),
        ("clip --steps 5", "no use for --steps"),
        ("clip --candidates 0", "candidates"),
    ],
)
def test_a_baseline_says_what_it_lacks_without_pytorch(words, message, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert oven("baseline", *words.split(), "build", "--kb", "kb") == 2
    assert message in capsys.readouterr().err
