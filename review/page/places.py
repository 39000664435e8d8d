"""Where a review finds its knowledge base and keeps its decisions."""

import json
from dataclasses import dataclass

from oven.dataset import Build
from oven.dataset.guarding import read_run
from oven.review.knowledge import kb_of
from oven.review.page.overrides_file import check_form
from oven.schemas.config import UserPath, resolve_path
from oven.schemas.errors import InputError
from oven.storage import files
from oven.storage.guard import guard_output, is_same


@dataclass(frozen=True)
class Places:
    kb: str
    overrides: str
    human_review: str
    config_lines: str  # what the config lacks for the next build to use the decisions
    warnings: tuple[str, ...]


def find_places(
    build: Build, kb: UserPath | None, overrides: UserPath | None, human_review: UserPath | None
) -> Places:
    """Those that are given, else those that the build used, else files beside the build."""
    run, kb = read_run(build.path), kb_of(build, kb)
    table = _file(build, "--overrides", overrides, run.overrides, "overrides.csv")
    human = _file(build, "--human-review", human_review, run.human_review, "human.jsonl")
    inputs = {"the build": build.path, "the knowledge base": kb}
    guard_output(table, inputs, option="--overrides")
    guard_output(human, inputs, option="--human-review")
    check_form(table)
    if is_same(table, human):
        raise InputError(f"--overrides and --human-review both name {table}. Name two files.")
    if human.lower().endswith(".gz"):
        raise InputError(f"{human} is compressed. Unpack it, and name that with --human-review.")
    lines, warnings = [], []
    if human != run.human_review:
        lines.append(f"human_review = {_toml(human)}  # at the top, above any [section]")
        if build.manifest.human:
            warnings.append(_replaces(run.human_review or "a file of decisions", human))
    if table != run.overrides:
        lines.append(f"[linking]  # unless the config has this line\noverrides = {_toml(table)}")
        if "overrides" in build.manifest.linking_inputs:
            warnings.append(_replaces(run.overrides or "an overrides table", table))
    return Places(kb, table, human, "\n".join(lines), tuple(warnings))


def _file(build: Build, option: str, given: UserPath | None, used: str | None, suffix: str) -> str:
    path = resolve_path(given or used or f"{build.path}.{suffix}")
    if files.is_remote(path) or files.is_folder(path):
        raise InputError(f"{path} is not a local file. Name one with {option}.")
    if used and not given and not files.is_file(path):
        raise InputError(f"{path}, which the build used, is gone. Name it with {option}.")
    return path


def _replaces(used: str, path: str) -> str:
    return f"The build used {used}. A config names only one, so see that {path} has its rows too."


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
