"""SUN397 (Xiao et al. 2010).

It has no single official split, and its ten partitions together miss 12% of the photos. So the
records are every photo that a partition lists or a class folder holds.
"""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa

from oven.schemas.errors import InputError
from oven.schemas.photos import PhotoLayout
from oven.sources.base import Part, Source, batches, problem
from oven.sources.facts import Count, Facts, files_of
from oven.sources.formats.text_lists import read_list, require_last_class
from oven.storage import files
from oven.storage.photos.listing import files_in
from oven.storage.tree import Tree

_HOME = "https://vision.princeton.edu/projects/2010/SUN"
_CLASS = r"/[a-z]/[\w-]+(?:/[\w-]+)?"
_PHOTO = rf"(?<answer>{_CLASS})/sun_\w+\.jpg"
_MEND = "The official links are dead; https://github.com/pytorch/vision/issues/9348 lists copies."

_file = files_of("sun397")
FACTS = Facts(
    licence="research use (unconfirmed)",
    counts=[Count(108_754, "the partitions alone name 96,090")],
    dead_links=True,
    files=[
        _file(
            f"{_HOME}/download/Partitions.zip",
            18_293_705,
            "e3311ea5f812d4cc6faef194688343d1111f6cd6f70f2c62f393c2b8d6ba1ec9",
            by_hand=_MEND,
        ),
        _file(
            f"{_HOME}/SUN397.tar.gz",
            39_077_296_924,
            "f404130965a7ad77bed5ececc71e720ab50f3cc1e1bb257257610d38f3b928ec",
            holds="photos",
            unpacked="SUN397/a",
            by_hand=_MEND,
        ),
    ],
)


class Sun397(Source):
    track = "entity"
    splits = ("train",)
    photos = PhotoLayout(name=r"/([^/]+/sun_\w+)\.jpg$")
    tars = "SUN397*"
    class_links = Path(__file__).with_name("sun397_links.tsv")

    def parts(self) -> list[Part]:
        tree = self.tree()
        tables = {"classes": tree.find("ClassName.txt", mend=_MEND)}
        partitions = Tree(self.settings.path)  # the large tar does not hold them
        names = [f"{side}_{n:02}.txt" for side in ("Training", "Testing") for n in range(1, 11)]
        tables |= {name: path for name in names if (path := partitions.find_optional(name))}
        folders = self._class_folders(_classes(tables["classes"]))
        if len(tables) == 1 and not folders:
            raise InputError(f"{tree.root}: found neither SUN397's photos nor Partitions. {_MEND}")
        return [Part("all", tables, folders=tuple(folders))]

    def _class_folders(self, classes: list[str]) -> list[str]:
        tree = Tree(self.image_root, self.tars)
        loose: list[str] = []
        for top in (self.image_root, *tree.folders()):
            if not loose and any(
                files.is_folder(f"{top}/{letter}") for letter in {c[1] for c in classes}
            ):
                loose = [top + name for name in classes if files.is_folder(top + name)]
        # Some classes unpacked and others not is what an interrupted tar leaves.
        return (
            loose
            if len(loose) == len(classes)
            else loose + tree.packed_folders(rf"(?:.*/)?{_CLASS[1:]}")
        )

    def read(self, part: Part) -> Iterator[pa.RecordBatch]:
        classes = _classes(part.files["classes"])
        listed = []
        for role, path in part.files.items():
            if role != "classes":
                listed.append(read_list(path, _PHOTO, "/a/abbey/sun_aaaa.jpg")["line"])
                require_last_class(path, listed[-1].str.extract(f"^{_PHOTO}$"), classes[-1])
        present = files_in(part.folders).str.extract(rf"^.*({_CLASS}/sun_\w+\.jpg)$").drop_nulls()
        lines = pl.concat([*listed, present.alias("line")]).unique()
        for absent in sorted(set(classes) - set(lines.str.extract(f"^{_PHOTO}$"))):
            raise InputError(f"{self.image_root} has no photo of {absent}. Complete the download.")
        line = pl.col("line")
        answer = line.str.extract(f"^{_PHOTO}$")
        yield from batches(
            lines.to_frame(),
            source_id=line,
            split=pl.lit("train"),
            image="SUN397" + line,
            photo_key="sun:" + line.str.split("/").list.last(),
            answer=answer,
            kind=pl.lit("scene"),
            problem=problem(
                malformed=answer.is_null(),
                unknown_class=~answer.is_in(classes),
            ),
        )


def _classes(path: str) -> list[str]:
    return read_list(path, f"(?<name>{_CLASS})", "/a/abbey")["name"].drop_nulls().to_list()
