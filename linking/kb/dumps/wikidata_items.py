"""Wikidata's items, from their JSON to entities."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
import polars as pl
import pyarrow as pa
import stringzilla
from msgspec import Raw, Struct

from oven.linking.kb.inputs import in_entity_schema

ANCESTOR_LEVELS = 3  # above that, nearly everything is a subclass of everything
_DISAMBIGUATION = frozenset({4167410, 22808320, 15407973})
_REDIRECT_BADGES = frozenset({"Q70893996", "Q70894304"})
_OTHER_NAMESPACE = re.compile(  # English Wikipedia's
    r"(Talk|Special|(Category|Template|Wikipedia|Portal|Module|Help|Draft|File|MediaWiki|User|"
    r"TimedText|MOS|Event)( talk)?):"
)
_WORDNET30 = re.compile(r"wordnet-rdf\.princeton\.edu/wn30/(\d{8}-[nvars])")


class _Text(Struct, gc=False):
    value: str


class _Texts(Struct, gc=False):
    en: _Text | None = None
    mul: _Text | None = None


class _Aliases(Struct, gc=False):
    en: list[_Text] = []
    mul: list[_Text] = []


class _Value(Struct, gc=False):
    value: Any


class _Snak(Struct, gc=False):
    datavalue: _Value | None = None  # absent for 'no value' and 'unknown value'


class _Statement(Struct, gc=False):
    mainsnak: _Snak
    rank: str = "normal"


class _Claims(Struct, gc=False):
    instance_of: list[_Statement] = msgspec.field(default=[], name="P31")
    subclass_of: list[_Statement] = msgspec.field(default=[], name="P279")
    image: list[_Statement] = msgspec.field(default=[], name="P18")
    taxon_name: list[_Statement] = msgspec.field(default=[], name="P225")
    commons_category: list[_Statement] = msgspec.field(default=[], name="P373")
    wordnet31_id: list[_Statement] = msgspec.field(default=[], name="P8814")
    exact_match: list[_Statement] = msgspec.field(default=[], name="P2888")


class _Sitelink(Struct, gc=False):
    title: str
    badges: list[str] = []


class _Item(Struct, gc=False):
    """PHP writes an empty map as []."""

    id: str = ""
    type: str = ""
    labels: _Texts | list[None] = []
    descriptions: _Texts | list[None] = []
    aliases: _Aliases | list[None] = []
    claims: _Claims | list[None] = []
    sitelinks: dict[str, Raw] | list[None] = []


class Row(NamedTuple):
    qid: int
    title: str | None  # of its English article
    is_disambiguation: bool
    label: str | None
    aliases: list[str]
    description: str | None
    instance_of: list[int]
    subclass_of: list[int]
    popularity: int
    image: str | None
    taxon_name: str | None
    commons_category: str | None
    wordnet30_id: list[str]
    wordnet31_id: list[str]


_NUMBERS, _TEXTS = pl.List(pl.UInt32()), pl.List(pl.String())
_TYPES = {int: pl.UInt32(), bool: pl.Boolean(), list[int]: _NUMBERS, list[str]: _TEXTS}
_SCHEMA = {name: _TYPES.get(kind, pl.String()) for name, kind in Row.__annotations__.items()}
_decode_item = msgspec.json.Decoder(_Item).decode
_decode_sitelink = msgspec.json.Decoder(_Sitelink).decode


def is_worth_parsing(line: bytes) -> bool:
    """Whether it may have an English article or be a class, which few do."""
    # This search is ten times as fast as Python's, which would cost as much as inflating.
    return bool(stringzilla.contains(line, b'"enwiki"') or stringzilla.contains(line, b'"P279"'))


def read_item(json: bytes) -> Row | None:
    """None for a property, a lexeme or a missing item. Raises msgspec.DecodeError."""
    item = _decode_item(json)
    if item.type != "item":
        return None
    claims = item.claims or _Claims()
    labels, aliases = item.labels or _Texts(), item.aliases or _Aliases()
    assert not isinstance(claims, list) and not isinstance(labels, list)
    assert not isinstance(aliases, list)
    sitelinks = item.sitelinks if isinstance(item.sitelinks, dict) else {}
    label, instance_of = _english(labels), _qids(claims.instance_of)
    is_disambiguation = not _DISAMBIGUATION.isdisjoint(instance_of)
    title = None if is_disambiguation else _article(sitelinks.get("enwiki"))
    names = [label, *(alias.value for alias in (*aliases.en, *aliases.mul))]
    matches = (_WORDNET30.search(url) for url in _values(claims.exact_match))
    return Row(
        int(item.id[1:]),
        title,
        is_disambiguation,
        label,
        [name for name in dict.fromkeys(names) if title and name and name != title],
        _english(item.descriptions) if title and isinstance(item.descriptions, _Texts) else None,
        instance_of,
        _qids(claims.subclass_of),
        len(sitelinks),
        next(iter(_values(claims.image)), None),
        next(iter(_values(claims.taxon_name)), None),
        next(iter(_values(claims.commons_category)), None),
        [match[1] for match in matches if match],
        _values(claims.wordnet31_id),
    )


def _english(texts: _Texts) -> str | None:
    text = texts.en or texts.mul
    return text.value if text else None


def _article(sitelink: Raw | None) -> str | None:
    if sitelink is None:
        return None
    page = _decode_sitelink(sitelink)
    is_article = _REDIRECT_BADGES.isdisjoint(page.badges) and not _OTHER_NAMESPACE.match(page.title)
    return page.title if is_article else None


def _values(statements: list[_Statement]) -> list[Any]:
    """The preferred ones first, and no deprecated one."""
    return [
        statement.mainsnak.datavalue.value
        for rank in ("preferred", "normal")
        for statement in statements
        if statement.rank == rank and statement.mainsnak.datavalue
    ]


def _qids(statements: list[_Statement]) -> list[int]:
    items = (value for value in _values(statements) if isinstance(value, dict))
    numbers = (item.get("numeric-id") or int(item["id"][1:]) for item in items)
    return list(dict.fromkeys(numbers))


def items_frame(rows: Iterable[Row]) -> pl.DataFrame:
    columns = list(zip(*rows, strict=True)) or [()] * len(_SCHEMA)
    # Arrow converts lists of lists many times faster than Polars.
    schema = pl.Schema(_SCHEMA).to_arrow(compat_level=pl.CompatLevel.oldest())
    return pl.DataFrame(pa.table(columns, schema=schema))


def picture_url(file_name: pl.Expr) -> pl.Expr:
    """Wikipedia forwards this address to its own file or to the one on Commons."""
    escaped = file_name.str.replace_many(
        [" ", "%", "?", "#", '"'], ["_", "%25", "%3F", "%23", "%22"]
    )
    return "https://en.wikipedia.org/wiki/Special:FilePath/" + escaped


def entities_of(items: pl.LazyFrame) -> pl.DataFrame:
    """The items that have an article, with their classes' names and ancestors from all items."""
    entities = items.filter(pl.col("title").is_not_null()).collect()
    # Millions of entities share few sets of classes.
    sets = entities.select("instance_of").unique().with_row_index("set")
    classes = sets.explode("instance_of").drop_nulls().rename({"instance_of": "qid"})
    names = _look_up(classes, items, pl.coalesce("label", "title").alias("types"))
    levels = [classes]
    for _ in range(ANCESTOR_LEVELS):
        parents = _look_up(levels[-1], items, pl.col("subclass_of")).explode("subclass_of")
        levels.append(parents.select("set", qid="subclass_of").drop_nulls().unique())
    ancestors = pl.concat(levels[1:]).unique().join(classes, on=["set", "qid"], how="anti")
    sets = sets.join(names.group_by("set").agg("types"), on="set", how="left").join(
        ancestors.group_by("set").agg(ancestors=pl.col("qid").sort()), on="set", how="left"
    )
    entities = entities.join(sets, on="instance_of", how="left", maintain_order="left")
    return in_entity_schema(entities.with_columns(image_url=picture_url(pl.col("image"))))


def _look_up(classes: pl.DataFrame, items: pl.LazyFrame, value: pl.Expr) -> pl.DataFrame:
    wanted = items.filter(pl.col("qid").is_in(classes["qid"].unique().implode()))
    found = wanted.select("qid", value).unique("qid", keep="first").drop_nulls().collect()
    return classes.join(found, on="qid", maintain_order="left")
