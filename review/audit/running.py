"""`oven audit`: from a finished build to a table of verdicts."""

from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from oven.dataset import Build, open_build
from oven.dataset.guarding import guard_build
from oven.dataset.photos import Roots
from oven.dataset.verdicts import read_verdicts, write_verdicts
from oven.linking import KnowledgeBase, open_kb
from oven.review.audit.subject import Subject
from oven.review.knowledge import kb_of, was_built_with
from oven.schemas.audit import Check, Verdict
from oven.schemas.config import ModelName, Section, UserPath, resolve_path, validated
from oven.schemas.errors import InputError
from oven.storage import files
from oven.storage.guard import guard_output
from oven.vision.extra import require_extra
from oven.vision.progress import Progress

DEFAULT_MODEL = "google/siglip-base-patch16-224"


class Audit(NamedTuple):
    """What `audit` wrote."""

    path: str
    verdicts: pl.DataFrame

    def counts(self) -> pl.DataFrame:
        """How often each check gave each verdict."""
        return self.verdicts.group_by("check", "verdict").len().sort("check", "verdict")

    def changes(self) -> pl.DataFrame:
        """The classes whose link is changed or doubted, the surest first."""
        others = [Verdict.CONFIRM.value, Verdict.UNDECIDED.value]
        found = self.verdicts.filter(
            pl.col("check") == Check.LINK, ~pl.col("verdict").is_in(others)
        )
        found = found.sort(-pl.col("confidence"), "source", "answer")
        return found.select("source", "answer", "verdict", "confidence", "reason")


class _Options(Section):
    model: ModelName = DEFAULT_MODEL
    checks: list[Check] = list(Check)  # noqa: RUF012


def audit(
    build: UserPath,
    *,
    out: UserPath | None = None,
    model: UserPath = DEFAULT_MODEL,
    checks: Collection[str] = tuple(Check),
    kb: UserPath | KnowledgeBase | None = None,
    roots: Roots = None,
    progress: bool = False,
) -> Audit:
    """Look at the photos of `build` with the CLIP or SigLIP `model`, and write the verdicts.

    `out` is a Parquet file, by default the build's path + '.audit.parquet'. If it exists, it keeps
    its verdicts of the `checks` that are not run. `kb` is where the build's knowledge base is now,
    `roots` is as for `open_build`, and `progress` shows how far it is.
    """
    options = validated(_Options, {"model": model, "checks": list(checks)}, "the options")
    opened = open_build(build, roots)
    _refuse_without_photos(opened, options.checks)
    path = resolve_path(out) if out else f"{files.real_path(opened.path)}.audit.parquet"
    if not path.lower().endswith(".parquet"):
        raise InputError(f"--out is {path}. Name a file that ends in .parquet.")
    guard_build(path, opened.path, opened.roots, is_audit=True)
    guard_output(path, {"the knowledge base": kb, "the model": options.model})
    earlier = read_verdicts(path) if files.is_file(path) else opened.verdicts()
    require_extra("The audit needs")
    subject = open_subject(opened, kb, options.model, progress)

    from oven.review.audit import links, scenes, single, visible  # PyTorch is slow to import

    run = {
        Check.LINK: links.check_links,
        Check.VISIBLE: visible.check_visible,
        Check.SINGLE: single.check_single,
        Check.SCENE: scenes.check_scenes,
    }
    name = files.name_of(options.model) if files.is_folder(options.model) else options.model
    for check in (check for check in Check if check in options.checks):
        # Photos that the build has grouped show no leak, but would again without their verdicts.
        applied = opened.verdicts().filter(pl.col("check") == Check.SCENE, check == Check.SCENE)
        found = run[check](subject)
        if "model" not in found:
            found = found.with_columns(model=pl.repeat(name, len(found), dtype=pl.String))
        kept = earlier.filter(pl.col("check") != check)
        write_verdicts(path, pl.concat([kept, applied, found], how="diagonal_relaxed"))
        earlier = read_verdicts(path)
    return Audit(path, earlier)


def _refuse_without_photos(build: Build, checks: Collection[Check]) -> None:
    if build.manifest.settings["images"] == "skip":
        raise InputError(
            f'{build.path} was built with images = "skip", so it has no photos to look at. '
            'Build it with "reference" or "embed".'
        )
    if build.manifest.format_version < 2 and Check.LINK in checks:
        raise InputError(
            f"{build.path} has format version 1, which keeps no photos of its classes. Build it "
            "again, or leave out `link` from --checks."
        )


def open_subject(
    build: Build,
    kb: UserPath | KnowledgeBase | None = None,
    model: str = DEFAULT_MODEL,
    progress: bool = False,
) -> Subject:
    from oven.vision.embedding import Embedder

    knowledge = open_kb(place := kb_of(build, kb))
    if not was_built_with(build, knowledge):
        raise InputError(
            f"{place} is not the knowledge base that the build used. Name that one with "
            "--kb, or build again."
        )
    return Subject(build, knowledge, Embedder(model, Progress(progress)), Progress(progress))
