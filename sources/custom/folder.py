"""`type = "folder"`: a folder for each class, perhaps within a folder for each split."""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa

from oven.schemas.errors import InputError
from oven.sources.base import Part, problem
from oven.sources.custom.base import OwnSource
from oven.sources.custom.hidden import is_a_tools
from oven.sources.custom.split_names import split_of
from oven.storage import archives, files
from oven.storage.photos.listing import files_in, survey
from oven.storage.tables import LINE
from oven.storage.tree import PHOTO_SUFFIX, is_photo

_FOLDERS_IN_A_PART, _OTHER_FILES_IN_A_PART = 200, 100_000
_WORDNET_ID = r"^n(\d{8})[-_ ]."
_CODE = r"^(?:\d+\.|n\d{8}[-_ ])(\D.*)"  # as in 001.Black_footed_Albatross


class Folder(OwnSource):
    def parts(self) -> list[Part]:
        root = self.settings.path
        if not files.is_folder(root) and not archives.is_archive(root):
            raise InputError(f"{root} is a file. Set `path` to the folder that holds the classes.")
        folders, others = survey(root)
        levels = _levels(root, [folder.split("/") for folder in folders if folder])
        paths = [f"{root}/{folder}".rstrip("/") for folder in folders]
        parts = [
            Part(str(n), {}, folders=tuple(paths[n : n + _FOLDERS_IN_A_PART]), details=levels)
            for n in range(0, len(paths), _FOLDERS_IN_A_PART)
        ]
        # By name, since a folder without photos may be the one that the build is written into.
        for n in range(0, len(others), _OTHER_FILES_IN_A_PART):
            named = {"others": others[n : n + _OTHER_FILES_IN_A_PART]}
            parts.append(Part(f"others {n}", {}, details={**levels, **named}))
        return parts

    def lists(self, parts: list[Part]) -> list[str]:
        return super().lists(parts) if parts[0].details["split"] < 0 else []

    def notes(self, parts: list[Part]) -> list[str]:
        root = self.settings.path
        above = {files.parent_of(f) for part in parts for f in part.folders if f != root}
        hidden = [
            f"{folder}/{name}"
            for folder in sorted(above)
            for name in sorted(files.local_names(folder))
            if name.startswith(".") and files.LITTER.match(name) and not is_a_tools(name)
        ]
        return super().notes(parts) + [
            f"the folder '{folder[len(root) + 1 :]}' is hidden, so its photos ({count}) "
            "are not read. If it is a class, remove the dot from its name."
            for folder in hidden
            if (count := sum(bool(is_photo(name)) for name in files.local_names(folder)))
        ]

    def read(self, part: Part) -> Iterator[pa.RecordBatch]:
        root, levels = self.settings.path, part.details
        paths = pl.Series(part.details.get("others") or files_in(part.folders))
        paths = paths.str.strip_prefix(f"{root}/").str.normalize("NFC")
        steps = pl.col("image").str.split("/")
        placed = steps.list.len() == levels["depth"] + 1
        answer = pl.when(placed).then(steps.list.get(levels["class"], null_on_oob=True))
        readable = pl.col("image").str.contains(PHOTO_SUFFIX)
        split = pl.when(placed & readable & (levels["split"] >= 0)).then(
            steps.list.get(levels["split"], null_on_oob=True)
        )
        rows = pl.DataFrame({"image": paths}).with_row_index(LINE)
        rows = rows.with_columns(
            answer=answer,
            split=split,
            text=answer.str.extract(_CODE),
            wordnet30_id=answer.str.extract(_WORDNET_ID) + "-n",
            problem=problem(not_a_photo=~readable),
        )
        yield from self.as_records(rows, root)


def _levels(root: str, folders: list[list[str]]) -> dict[str, int]:
    """How deep the photos lie, and which steps name their class and their split (or -1)."""
    if not folders:
        raise InputError(f"{root} holds no folder of photos. Give each class a folder there.")
    depth = max(map(len, folders))
    deepest = [steps for steps in folders if len(steps) == depth]
    names = [{steps[level] for steps in deepest} for level in range(depth)]
    # At a depth of one, 'train' is a class, unless the splits are all there is.
    splits = [n for n in range(depth) if all(map(split_of, names[n]))]
    split = splits[0] if splits and (depth > 1 or len(names[0]) > 1) else -1
    others = [level for level in range(depth) if level != split]
    varying = [level for level in others if len(names[level]) > 1] or others[-1:]
    # A photo that lies above all classes has no label. One beside a deeper class is a puzzle.
    above = {tuple(steps[:end]) for steps in deepest for end in range(min(varying, default=0) + 1)}
    stray = [steps for steps in folders if len(steps) < depth and tuple(steps) not in above]
    if split < min(varying, default=0):  # as in a test folder without labels
        stray = [steps for steps in stray if len(steps) != split + 1 or not split_of(steps[-1])]
    if len(varying) != 1 or stray:
        example = "/".join((stray or deepest)[0])
        raise InputError(
            f"{root}: it is not clear which folder of {example} names the class. Arrange the "
            "photos as CLASS/photo.jpg or train/CLASS/photo.jpg, or list them in a table."
        )
    return {"depth": depth, "class": varying[0], "split": split}
