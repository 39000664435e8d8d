"""Choosing the photos to hash: those that may be written, and the held-out ones."""

import numpy as np
import polars as pl

from oven.dataset.groups import is_among
from oven.pipeline.photos import hash_cache
from oven.pipeline.plan import Plan
from oven.pipeline.runner.checkpoints import Summary, Task
from oven.pipeline.splits.codes import IS_KEPT
from oven.pipeline.splits.sides import Draws
from oven.pipeline.stages import candidates, find_photos, read, screen, survey
from oven.pipeline.stages.assign_splits import Splitting
from oven.storage.parquet import compact, read_frame, write_frame
from oven.storage.photos.reading import compressed_holders


def _roomy_draws(plan: Plan) -> Draws:
    """The room is for photos that turn out to be bad, or that change side."""
    settings, caps = plan.config.splits, ("max_train_per_entity", "max_eval_per_entity")
    roomy = {cap: getattr(settings, cap) * 5 // 4 + 10 for cap in caps}
    return Draws(plan.config.seed, settings.model_copy(update=roomy))


def _rows(plan: Plan, bundle: int) -> pl.DataFrame:
    return candidates.rows_of(plan, bundle).with_columns(picture="image")


TRIAL = Splitting("trial", _roomy_draws, survey.families, _rows)


def _folder(plan: Plan) -> str:
    return f"{plan.scratch}/shortlist"


def tasks(plan: Plan) -> list[Task]:
    return [Task(_folder(plan), shortlist)]


def files_of(plan: Plan) -> pl.DataFrame:
    """Each `file` of a chosen `image`, where it lies, and whether the image is `held_out`."""
    return read_frame(f"{_folder(plan)}/files")


def rows_of(plan: Plan, bundle: int) -> pl.DataFrame:
    """Each candidate's `file`, and `passed_over`: why it is out, if its photo was not chosen."""
    return read_frame(f"{_folder(plan)}/rows-{bundle}")


def shortlist(plan: Plan, folder: str) -> Summary:
    bundles, parts = survey.shares(plan).bundles, plan.parts
    numbers = range(len(bundles))
    held_out = pl.concat(candidates.held_out_of(plan, n) for n in numbers).to_numpy()
    kept = (TRIAL.verdicts(plan, n).filter(IS_KEPT)["image"].to_numpy() for n in numbers)
    wanted, listed = np.unique(np.concatenate([held_out, *kept])), []
    for number, positions in enumerate(bundles):
        rows, row_files = TRIAL.verdicts(plan, number), []
        for position in positions:
            part = parts[position]
            root = plan.sources[part.source].adapter.image_root
            photos = read.rows_of(plan, part, "photo", "photo_key")
            photos = photos.hstack(find_photos.files_of(plan, part))
            photos = photos.with_columns(
                survey.images_in(plan, part, photos["photo"]),
                file=hash_cache.file_keys(root, photos),
                source=pl.lit(part.source),
                archive=compressed_holders(root, photos["uri"]),
            )
            row_files.append(photos["file"].gather(rows.filter(part=position)["row"]))
            photos = photos.filter(is_among(photos["image"].to_numpy(), wanted)).drop_nulls("uri")
            photos = photos.drop("photo", "stamp").unique(["file", "image"])
            listed.append(compact(screen.with_keys(plan, part, photos)))
        is_wanted = pl.Series(is_among(rows["image"].to_numpy(), wanted))
        found = rows.select(
            file=pl.concat(row_files), passed_over=pl.when(~is_wanted).then("reason")
        )
        write_frame(f"{folder}/rows-{number}", found)
    chosen = pl.concat(listed)
    chosen = chosen.with_columns(held_out=is_among(chosen["image"].to_numpy(), held_out))
    write_frame(f"{folder}/files", chosen)
    return {}
