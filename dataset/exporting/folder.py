"""An export's folder, which appears whole or not at all."""

import dataclasses
import os
from collections.abc import Iterable
from typing import Literal

import msgspec

from oven.dataset.checks import open_intact
from oven.dataset.exporting.formats import FORMATS
from oven.dataset.exporting.selection import Selection
from oven.dataset.photos import Roots
from oven.schemas.config import UserPath, resolve_path
from oven.schemas.errors import InputError, suggest
from oven.schemas.hashing import fingerprint
from oven.storage import files
from oven.storage.inputs import read_bytes, sha256
from oven.storage.publishing import OutputFolder

RECEIPT = "export.json"


@dataclasses.dataclass(frozen=True)
class Export:
    path: str
    rows: dict[str, int]  # by part, such as `entity_val` or `human`
    dropped: dict[str, int]  # rows of those parts, by reason
    shared_photos: int  # photos of exported rows that a left-out source has too
    files: list[str]


class Receipt(msgspec.Struct, kw_only=True, omit_defaults=True):
    format: Literal["oven-pipeline export"]
    format_version: int
    kind: str
    build: str  # a fingerprint of the build's files
    rows: dict[str, int]
    without: list[str] = []
    dropped: dict[str, int] = {}
    outputs: dict[str, str]  # name: SHA-256


def export(
    build: UserPath,
    out: UserPath,
    format: str = "official",
    without: Iterable[str] = (),
    roots: Roots = None,
) -> Export:
    """Write a build as `official` files, a `blind` test set or `webdataset` shards."""
    if format not in FORMATS:
        raise InputError(f"There is no format '{format}'. {suggest(format, FORMATS)}")
    path, folder = resolve_path(build), OutputFolder(resolve_path(out), _own_files)
    if files.is_within(folder.path, path):
        raise InputError(f"{folder.path} is within the build. Choose an --out beside it.")
    opened = dataclasses.replace(open_intact(path, "exported"), roots=roots)
    selection = Selection(opened, [without] if isinstance(without, str) else without)
    rows, dropped = selection.count(FORMATS[format].parts)
    if not rows:
        mend = "Leave out fewer sources." if dropped else "Build with a larger test_fraction."
        raise InputError(f"{path} has no rows left for the {format} format. {mend}")
    shared_photos = selection.shared_photos(list(rows))
    with folder:
        folder.discard_scratch()
        staged = f"{folder.scratch}/staged"
        try:
            FORMATS[format].write(selection, list(rows), staged)
            names = sorted(os.listdir(staged))
            receipt = Receipt(
                format="oven-pipeline export",
                format_version=1,
                kind=format,
                build=fingerprint(opened.manifest.outputs),
                rows=rows,
                outputs={name: sha256(f"{staged}/{name}") for name in names},
            )
            if format != "blind":  # which names no source
                receipt.without, receipt.dropped = selection.without, dropped
            text = msgspec.json.format(msgspec.json.encode(receipt))
            files.write_bytes(f"{staged}/{RECEIPT}", text + b"\n")
            folder.publish(staged)
        finally:
            folder.discard_scratch()
    return Export(folder.path, rows, dropped, shared_photos, [*names, RECEIPT])


def _own_files(folder: str) -> list[str]:
    try:
        receipt = msgspec.json.decode(read_bytes(f"{folder}/{RECEIPT}"), type=Receipt)
    except msgspec.DecodeError as error:
        raise InputError(f"{folder}/{RECEIPT} is not an export's: {error}") from None
    return [*receipt.outputs, RECEIPT]
