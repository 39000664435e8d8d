"""Oxford Flowers-102 (Nilsback and Zisserman 2008)."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import polars as pl
import pyarrow as pa

from oven.schemas.errors import InputError
from oven.schemas.photos import PhotoLayout
from oven.sources.base import Part, Source, batches, problem
from oven.sources.facts import GITHUB, Count, Facts, files_of
from oven.sources.formats.matlab import read_variable
from oven.storage.inputs import read_text

_HOME = "https://www.robots.ox.ac.uk/~vgg/data/flowers/102"
_MEND = f"Download it from {_HOME}/"
_NAMES_MEND = (
    "The release has no class names. Copy cat_to_name.json from "
    "https://github.com/udacity/aipnd-project into that folder."
)

_file = files_of("flowers102")
FACTS = Facts(
    licence="not stated",
    counts=[Count(1_020 + 1_020 + 6_149)],
    required=["imagelabels.mat", "setid.mat", "cat_to_name.json"],
    files=[
        _file(
            f"{_HOME}/imagelabels.mat",
            502,
            "4903e94206bac23bf772aadf06451916df56b58fc483a62db32a97b82656651d",
        ),
        _file(
            f"{_HOME}/setid.mat",
            14_989,
            "46b8678f91fd95d3c8f4feab80d271a6c834a1dd896fe29fd3e6ad9ce5c8dccd",
        ),
        _file(
            f"{GITHUB}/udacity/aipnd-project/8dec40b9183c055f92c0890a4b9268e4ab7f2f1c"
            "/cat_to_name.json",
            2_218,
            "7bdc15f3886b386549481b45c0777109334d82521b50a15de4896618eafdd711",
        ),
        _file(
            f"{_HOME}/102flowers.tgz",
            344_862_509,
            "2d01ecc807db462958cfe3d92f57a8c252b4abd240eb955770201e45f783b246",
            holds="photos",
            unpacked="jpg",
        ),
    ],
)


class Flowers102(Source):
    track = "entity"
    splits = ("train", "val", "test")  # none is held out: test is three quarters of the photos
    photos = PhotoLayout(name=r"/(image_\d{5})\.jpg$")
    class_links = Path(__file__).with_name("flowers102_links.tsv")

    def parts(self) -> list[Part]:
        tree = self.tree()
        files = {
            "labels": tree.find("imagelabels.mat", mend=_MEND),
            "splits": tree.find("setid.mat", mend=_MEND),
            "names": tree.find("cat_to_name.json", mend=_NAMES_MEND),
        }
        return [Part("all", files)]

    def read(self, part: Part) -> Iterator[pa.RecordBatch]:
        try:
            names = msgspec.json.decode(read_text(part.files["names"]), type=dict[int, str])
        except msgspec.DecodeError as error:
            raise InputError(f"{part.files['names']}: {error}. {_NAMES_MEND}") from None
        if 0 in names:
            raise InputError(f"{part.files['names']} must count classes from 1. {_NAMES_MEND}")
        splits = {
            int(number): split
            for split, variable in zip(self.splits, ("trnid", "valid", "tstid"), strict=True)
            for number in read_variable(part.files["splits"], variable)
        }
        rows = [
            (f"image_{number:05}", names.get(int(label)), splits.get(number))
            for number, label in enumerate(read_variable(part.files["labels"], "labels"), 1)
        ]
        schema = dict.fromkeys(("source_id", "answer", "split"), pl.String)
        yield from batches(
            pl.DataFrame(rows, schema, orient="row"),
            image="jpg/" + pl.col("source_id") + ".jpg",
            photo_key="flowers102:" + pl.col("source_id"),
            kind=pl.lit("flower"),
            problem=problem(
                malformed=pl.col("split").is_null(), unknown_class=pl.col("answer").is_null()
            ),
        )
