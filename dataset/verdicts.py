"""Reading and writing the table of verdicts, and finding the rows that its flags hold for."""

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from oven.schemas.audit import (
    FORMAT_VERSION,
    GIVING_A_LINK,
    ROW_CHECKS,
    VERDICT_SCHEMA,
    Check,
    Verdict,
)
from oven.schemas.config import UserPath, resolve_path
from oven.schemas.errors import InputError
from oven.schemas.hashing import DATA_ID_PREFIX, IMAGE_ID_PREFIX, parse_ids
from oven.schemas.output import CLASS_KEY
from oven.storage.inputs import read_bytes
from oven.storage.parquet import write_output

SCENE_COLUMNS = ["check", "image_id", "other_image_id"]  # what `scene_pairs` reads

_TYPES = pl.DataFrame(VERDICT_SCHEMA.empty_table()).schema
_ROW_KEY = ("data_id", "image_id", "linked_id")
# For each check, the columns that say what a verdict is about, and the verdicts that it gives.
_CHECKS = {
    Check.LINK: (CLASS_KEY, (*GIVING_A_LINK, Verdict.DROP, Verdict.DOUBT, Verdict.UNDECIDED)),
    **dict.fromkeys(ROW_CHECKS, (_ROW_KEY, (Verdict.FLAG, Verdict.PASS))),
    Check.SCENE: (("image_id", "other_image_id"), (Verdict.GROUP,)),
}
_IDS = {
    "data_id": (f"{DATA_ID_PREFIX}[0-9a-f]{{16}}", "a row's id"),
    **dict.fromkeys(
        ("image_id", "other_image_id"), (f"{IMAGE_ID_PREFIX}[0-9a-f]{{16}}", "a photo's id")
    ),
    **dict.fromkeys(("linked_id", "entity_id"), ("Q[1-9][0-9]{0,8}", "a QID such as Q42")),
}
_CHECK, _VERDICT = pl.col("check"), pl.col("verdict")


def write_verdicts(path: UserPath, verdicts: pl.DataFrame) -> str:
    """Write `verdicts` to the Parquet file `path`, sorted, and return the file's SHA-256.

    Absent columns become null, and the format's version is set.
    """
    table = _completed(pl.DataFrame(verdicts).with_columns(format_version=FORMAT_VERSION))
    subject = ("check", *CLASS_KEY, "data_id", "image_id", "other_image_id")
    table = table.sort(*subject, pl.exclude(subject))
    return write_output(resolve_path(path), [table], VERDICT_SCHEMA)


def read_verdicts(path: UserPath) -> pl.DataFrame:
    """The table at `path`, with every column and without repeated rows, or an `InputError`."""
    path = resolve_path(path)
    table = _read(path)
    for bad, column, mend in _rules():
        for row, value in table.with_row_index("row", 1).filter(bad).head(1)["row", column].rows():
            shown = "empty" if value is None else repr(value)[:80]
            raise InputError(f"{path}, row {row:,}: {column} is {shown}. {mend}")
    table = table.with_row_index("row", 1).unique(_TYPES.names(), keep="first", maintain_order=True)
    for check in (Check.LINK, *ROW_CHECKS):
        key = _CHECKS[check][0]
        rivals = table.filter(check == _CHECK).filter(pl.struct(key).is_duplicated())
        if rivals.height:
            first, second, *_ = rivals.join(rivals.head(1), on=key, how="semi")["row"].sort()
            raise InputError(
                f"{path}, rows {first:,} and {second:,}: two {check} verdicts have the same "
                f"{', '.join(key[:-1])} and {key[-1]}. Keep one."
            )
    return table.drop("row")


def _read(path: str) -> pl.DataFrame:
    """Not as a user's table, whose text is trimmed: a class is known by its very text."""
    data, mend = read_bytes(path), "Name the file that `oven audit` wrote."
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        table = file.read([name for name in _TYPES if name in file.schema_arrow.names])
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is truncated or not Parquet ({error}). {mend}") from None
    columns = {}
    for name in table.column_names:
        try:
            columns[name] = table[name].cast(VERDICT_SCHEMA.field(name).type)
        except (pa.ArrowException, KeyError):
            wanted = "text" if _TYPES[name] == pl.String else "numbers"
            raise InputError(f"{path}: {name} must be one column of {wanted}. {mend}") from None
    for name in ("format_version", "check", "verdict"):
        if name not in columns:
            raise InputError(f"{path} has no column named {name}. {mend}")
    return _completed(pl.DataFrame(pa.table(columns)))


def _completed(table: pl.DataFrame) -> pl.DataFrame:
    absent = {name: pl.lit(None) for name in _TYPES if name not in table}
    table = table.with_columns(**absent).select(_TYPES.names()).cast(_TYPES)
    no_context = pl.when(_CHECK == Check.LINK).then(pl.lit(""))
    return table.with_columns(pl.col("context").fill_null(no_context))


def _rules() -> list[tuple[pl.Expr, str, str]]:
    """Where a row is wrong, the column to blame, and the mend."""

    def needed(where: pl.Expr, column: str, by: str) -> tuple[pl.Expr, str, str]:
        return where & pl.col(column).is_null(), column, f"{by} needs it."

    def among(column: str, values: tuple[str, ...]) -> pl.Expr:
        return pl.col(column).is_in(values).fill_null(False)

    version, confidence = pl.col("format_version"), pl.col("confidence")
    rules = [
        (version > FORMAT_VERSION, "format_version", "Upgrade oven-pipeline to read this file."),
        (version.ne_missing(FORMAT_VERSION), "format_version", f"Write {FORMAT_VERSION}."),
        (~among("check", tuple(Check)), "check", f"Write one of {', '.join(Check)}."),
        (~confidence.is_between(0, 1), "confidence", "Write a number from 0 to 1."),
    ]
    for check, (key, verdicts) in _CHECKS.items():
        mend = f"For the check {check}, write one of {', '.join(verdicts)}."
        rules.append(((check == _CHECK) & ~among("verdict", verdicts), "verdict", mend))
        rules += [needed(_CHECK.eq(check), column, f"The check {check}") for column in key]
    for verdict in GIVING_A_LINK:
        for column in ("entity_id", "confidence"):
            rules.append(needed(_VERDICT.eq(verdict), column, f"The verdict {verdict}"))
    rules.append(needed(_VERDICT == Verdict.DROP, "linked_id", "The verdict drop"))
    return rules + [
        (~pl.col(column).str.contains(f"^{pattern}$"), column, f"Write {what}.")
        for column, (pattern, what) in _IDS.items()
    ]


def row_verdicts(verdicts: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The verdicts on these rows. One holds only while its row has the same photo and entity."""
    current = rows.select("data_id", "image_id", linked_id="entity_id")
    return verdicts.filter(_CHECK.is_in(ROW_CHECKS)).join(current, on=_ROW_KEY, how="semi")


def scene_pairs(verdicts: pl.DataFrame) -> pl.DataFrame:
    """Each `image` and the `other` that shows its scene, as the numbers of their ids."""
    pairs = verdicts.filter(_CHECK == Check.SCENE)
    return pl.DataFrame(
        {"image": parse_ids(pairs["image_id"]), "other": parse_ids(pairs["other_image_id"])}
    )
