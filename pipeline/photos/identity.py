"""Which of the photos in users' sources are one photo, and which are only kept on one side.

One file is one photo. So is a file with an official name and that dataset's photo, unless something
speaks against it. Where a name only suggests a tie, the photos form a family, which shares a side.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from oven.dataset.groups import smallest_connected
from oven.pipeline.photos import photo_names
from oven.pipeline.plan import Plan, PlannedPart
from oven.pipeline.stages import find_photos, read
from oven.schemas.hashing import hash_texts
from oven.schemas.reasons import Reason
from oven.schemas.records import KEY_PAIR_SCHEMA
from oven.sources.custom import split_names
from oven.sources.custom.base import OwnSource
from oven.storage import files
from oven.storage.parquet import compact, read_frame
from oven.storage.photos.same_files import (
    bare,
    files_named,
    folder_of,
    hard_links,
    in_real_folders,
    name_of,
)

_KEY, _PATH, _FILE = map(pl.col, ("key", "path", "file"))
_IS_COPY = pl.col("original") != pl.col("stem")
_NO_PAIRS = KEY_PAIR_SCHEMA.to_frame()
_NAMESAKES = pl.Schema(
    {
        **dict.fromkeys(("key", "image", "path"), pl.String),
        "is_located": pl.Boolean,
        "source": pl.String,
    }
)


class Ties(NamedTuple):
    """Pairs of keys."""

    same: pl.DataFrame = _NO_PAIRS
    related: pl.DataFrame = _NO_PAIRS
    related_if_built: pl.DataFrame = _NO_PAIRS  # if the build has the photo in `same_as`

    def families(self, keys: pl.DataFrame, images: Iterable[pl.Series]) -> pl.DataFrame:
        """`image` and `group`. `keys` maps `photo` to `image`, and `images` are the build's."""

        def as_images(pairs: pl.DataFrame) -> pl.DataFrame:
            ends = (
                pl.Series(hash_texts(end)).replace(keys["photo"], keys["image"]) for end in pairs
            )
            return pl.DataFrame(dict(zip(("image", "group"), ends, strict=True)))

        possible = as_images(self.related_if_built)
        if possible.height:
            wanted = possible["group"].implode()
            built = pl.concat(found.filter(found.is_in(wanted)) for found in images)
            possible = possible.filter(pl.col("group").is_in(built.implode()))
        return joined_groups(as_images(self.related), possible)


def joined_groups(*groups: pl.DataFrame) -> pl.DataFrame:
    """Each `image` that any of the tables ties to a smaller one, and its `group`: the smallest."""
    pairs = pl.concat(groups)
    ends = pl.concat([pairs["image"], pairs["group"]])
    images = ends.unique().sort()
    left, right = images.search_sorted(ends).to_numpy().reshape(2, -1)
    smallest = images.gather(smallest_connected(len(images), left, right))
    return pl.DataFrame({"image": images, "group": smallest}).filter(images != smallest)


def is_own(plan: Plan, part: PlannedPart) -> bool:
    return isinstance(plan.sources[part.source].adapter, OwnSource)


def marks_of(
    plan: Plan, part: PlannedPart, images: pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame, pl.Series]:
    """For screening: each `row`'s `place` and `name`, all the part's marks, and its folders.

    A user's photo can be tied only if another has its place, it is a link, its name says
    something, or a copy or another source's photo has its name. Rows with one path and one of
    `images` are one photo already.
    """

    def marks(hashes: object, who: object) -> pl.DataFrame:
        return pl.DataFrame({"mark": hashes}).select("mark", who=pl.lit(who).cast(pl.UInt64))

    def hashed(names: pl.Series) -> pl.Series:
        return pl.Series(hash_texts(names.to_frame("name").select(_plain("name"))["name"]))

    photos = _photos(plan, part)
    if not is_own(plan, part):
        names = photos.select(_stem(_PATH).append(_stem(pl.col("image"))).unique())["path"]
        return photos.select("row").clear(), marks(hashed(names), 1), names.clear()
    real, folders = in_real_folders(photos["path"])
    photos = photos.with_columns(place=bare(pl.lit(real)))
    photos = photos.with_columns(stem=name_of(pl.col("place")), place=hash_texts(photos["place"]))
    photos = _with_what_names_say(photos.with_columns(name=hashed(photos["stem"])))
    telling = _IS_COPY | pl.coalesce("claim", "possible").is_not_null()
    found = [
        marks(
            photos["place"], photos.select("path", image=images.gather(photos["row"])).hash_rows()
        ),
        marks(photos.filter(telling)["place"], 0),
        marks(photos["name"], 0),
        marks(hashed(photos.filter(_IS_COPY)["original"]), 1),
    ]
    return photos.select("row", "place", "name"), pl.concat(found), folders


def find_ties(plan: Plan, suspects: Sequence[tuple[PlannedPart, pl.Series]]) -> Ties:
    """Among these rows of the users' parts, and between them and the other sources."""
    if not (tables := [_with_answers(plan, part, rows) for part, rows in suspects if len(rows)]):
        return Ties()
    own = _with_what_names_say(pl.concat(tables).with_columns(stem=_stem(_PATH)))
    theirs = _namesakes(plan, own, [part for part in plan.parts if not is_own(plan, part)])
    named = files_named(pl.concat([own["path"], theirs["path"]]))
    own, theirs = (photos.join(named, on="path") for photos in (own, theirs))
    found = [_by_file(own, theirs), _by_official_name(own, theirs), _by_original(own)]
    found.append(_by_hard_link(own, theirs))
    found += [_by_layout(plan, own, photos) for photos in theirs.partition_by("source")]
    return Ties(*(_distinct(pl.concat(pairs)) for pairs in zip(*found, strict=True)))


def _photos(plan: Plan, part: PlannedPart, *columns: str) -> pl.DataFrame:
    """With each photo's `key` and absolute `path`. Rejected records count, as they may hold out."""
    rows = read.rows_of(plan, part, "photo_key", "image", *columns)
    uri = pl.lit(None, pl.String)
    if plan.config.images != "skip":
        uri = pl.lit(find_photos.files_of(plan, part)["uri"])
    place, root = uri.fill_null(pl.col("image")), plan.sources[part.source].adapter.image_root
    is_absolute = place.str.starts_with("/") | place.str.contains("://", literal=True)
    return rows.select(
        *columns,
        row=pl.row_index(),
        key="photo_key",
        image="image",
        path=pl.when(is_absolute).then(place).otherwise(f"{root}/" + place),
        is_located=uri.is_not_null(),
    ).filter(_PATH.is_not_null() & (_KEY != ""))


def _with_answers(plan: Plan, part: PlannedPart, rows: pl.Series) -> pl.DataFrame:
    mentions = read_frame(f"{read.folder_of(plan, part)}/mentions.parquet", ["mention", "answer"])
    photos = _photos(plan, part, "mention", "problem").filter(pl.col("row").is_in(rows.implode()))
    photos = photos.join(mentions, on="mention")
    photos = photos.filter(pl.col("problem").ne_missing(Reason.NOT_A_PHOTO.value))
    return compact(photos.select("key", "path", pl.col("answer").str.to_lowercase()).unique())


def _with_what_names_say(own: pl.DataFrame) -> pl.DataFrame:
    """Adds the `original`'s name, the key that its name `claim`s, and one that is `possible`."""
    named = own.filter(photo_names.may_say_something(_PATH)).select("path", "stem").unique()
    named = named.with_columns(original=photo_names.original_name(pl.col("stem"))).drop("stem")
    named = named.with_columns(
        claim=photo_names.official_key(_PATH),
        possible=photo_names.possible_key(bare(folder_of(_PATH)) + "/" + pl.col("original")),
    )
    return own.join(named, on="path", how="left").with_columns(
        pl.col("original").fill_null(pl.col("stem")),
        claim=pl.when(_KEY.str.starts_with("file:")).then("claim"),  # a given key comes first
    )


def _namesakes(plan: Plan, own: pl.DataFrame, parts: list[PlannedPart]) -> pl.DataFrame:
    """The other sources' photos that one of the users' may be, by its name."""
    found = [pl.DataFrame(schema=_NAMESAKES)]
    if parts:
        targets = files_named(own["path"]).select(_stem(_FILE)).to_series()
        stems = pl.concat([own["stem"], own["original"], targets]).unique().implode()
        is_named = _stem(_PATH).is_in(stems) | _KEY.is_in(own["claim"].drop_nulls().implode())
        for part in parts:
            photos = _photos(plan, part).filter(is_named).drop("row").unique()
            found.append(compact(photos).with_columns(source=pl.lit(part.source)))
    return pl.concat(found)


def _by_file(own: pl.DataFrame, theirs: pl.DataFrame) -> Ties:
    columns = ("key", "path", "file")
    photos = pl.concat([own.select(columns), theirs.join(own, on="file", how="semi")[columns]])
    shared = photos.filter(_FILE.is_duplicated())
    photos = photos.join(shared, on="path", how="semi")
    is_vague = pl.col("is_vague")  # as is p/1, beside p/1.jpg and p/1.png
    photos = photos.with_columns(is_vague=_FILE.n_unique().over("path") > 1)
    same = _sharing(photos.filter(~is_vague), "file")
    return Ties(same, _sharing(photos.filter(is_vague.any().over("file")), "file"))


def _by_hard_link(own: pl.DataFrame, theirs: pl.DataFrame) -> Ties:
    """They keep their ids, since a copy of the data would not keep its hard links."""
    photos = pl.concat(found.filter("is_there").select("key", "file") for found in (own, theirs))
    return Ties(related=_sharing(photos.join(hard_links(photos["file"]), on="file"), "inode"))


def _by_layout(plan: Plan, own: pl.DataFrame, theirs: pl.DataFrame) -> Ties:
    """For a source's photos whose files the build has not looked for or not found."""
    adapter = plan.sources[theirs["source"][0]].adapter
    root, image = adapter.image_root, pl.col("image")
    theirs = theirs.select(
        "is_located",
        "is_there",
        same_as="key",
        name=adapter.photos.name_of("/" + image),
        original=_stem(image),
        folder=_stem(folder_of(image)),
    )
    within = pl.coalesce(
        pl.when(path.str.starts_with(top)).then(path.str.strip_prefix(top))
        for path, top in ((_FILE, f"{files.real_path(root)}/"), (_PATH, f"{root}/"))
    )
    own = own.join(theirs, on="original", how="semi").with_columns(
        name=adapter.photos.name_of(f"{files.name_of(root)}/" + within),
        folder=_stem(folder_of(_PATH)),
    )
    # The file that a search for the source's photos would take.
    same = own.join(theirs.filter(~pl.col("is_located") & ~pl.col("is_there")), on="name")
    # A copy that kept its folder and its name. Located ones are compared by their looks instead.
    related = own.join(theirs, on=["original", "folder"]).filter(_IS_COPY | ~pl.col("is_located"))
    return Ties(same.select("key", "same_as"), related.select("key", "same_as"))


def _by_official_name(own: pl.DataFrame, theirs: pl.DataFrame) -> Ties:
    """People also give their own photos COCO's names, so two files that differ disprove a name."""
    claim = pl.col("claim")
    claims = own.drop_nulls("claim").select("key", "claim", "path", "file", "is_there")
    rivals = theirs.filter(_KEY.is_in(claims["claim"].implode())).with_columns(claim="key")
    rivals = pl.concat([claims, rivals[claims.columns]]).filter(_FILE.n_unique().over(claim) > 1)
    folder = photo_names.coco_folder(_PATH)
    clashing = rivals.filter(folder.n_unique().over(claim, folder.str.tail(4)) > 1)["claim"]
    present = rivals.filter("is_there").unique(["claim", "file"])
    sizes = [files.size(file) if files.is_file(file) else None for file in present["file"]]
    present = present.with_columns(size=pl.Series(sizes, dtype=pl.Int64)).drop_nulls("size")
    differing = present.filter(pl.col("size").n_unique().over(claim) > 1)["claim"]
    clashes, differs = (claim.is_in(found.implode()) for found in (clashing, differing))
    return Ties(
        claims.filter(~clashes & ~differs).select("key", same_as=claim),
        _sharing(claims.filter(differs & ~clashes), "claim"),  # one may be a smaller copy
        own.select("key", same_as="possible").drop_nulls(),
    )


def _by_original(own: pl.DataFrame) -> Ties:
    """Copies and their original, where they have one label or lie in one folder, splits aside.

    The name alone would not do, since every class may have its own 001.jpg.
    """
    if not own.select(_IS_COPY.any()).item():
        return Ties()
    photos = own.with_columns(name=_plain("original")).filter(_IS_COPY.any().over("name"))
    photos = photos.with_columns(
        folder=folder_of(_PATH).str.replace_all(rf"(?i)/{split_names.NAME}(/|$)", "${2}"),
        is_doubtful=photo_names.may_be_a_caption(pl.col("stem")),
        day=photo_names.day_in_august(pl.col("stem")),
    )
    pairs = []
    for scope in ("folder", "answer"):
        has_original, has_copy = (c.any().over("name", scope) for c in (~_IS_COPY, _IS_COPY))
        family = photos.with_columns(day=pl.when(~has_original).then("day"))
        family = family.filter(has_copy & (has_original | ~pl.col("is_doubtful")))
        pairs.append(_sharing(family.filter(pl.col(scope) != ""), "name", "day", scope))
    return Ties(related=pl.concat(pairs))


def _plain(name: str) -> pl.Expr:
    return pl.col(name).str.replace_all(r"[\W_]+", "-").str.strip_chars("-")  # as tools do


def _stem(path: pl.Expr) -> pl.Expr:
    return bare(name_of(path))


def _sharing(photos: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Pairs that join the keys of the photos that are alike in `columns`."""
    return photos.select("key", same_as=_KEY.min().over(columns))


def _distinct(pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.filter(pl.col("same_as") != _KEY).unique()
