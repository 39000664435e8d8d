"""Saving decisions on links as exact rows of the user's overrides table.

The table is edited as lines, so every other row keeps its bytes. An edit is read back as a build
would read it before it replaces the file.
"""

import csv
import io
import tempfile
from collections.abc import Mapping
from dataclasses import replace

from oven.linking import KnowledgeBase
from oven.linking.overrides import COLUMNS, MentionKey, Overrides, override_rows, read_overrides
from oven.review.page.saving import ChangedMeanwhile, replacing
from oven.schemas.errors import InputError
from oven.storage import files
from oven.storage.inputs import read_bytes
from oven.storage.tables.delimited import find_header as find_header

DROP = "drop"
_SEPARATORS = {"csv": ",", "tsv": "\t", "txt": "\t"}
_NEW_HEADER = ("source", "label", "question", "context", "entity_id", "entity_text", "exact")
_WITH_TITLE = replace(COLUMNS, optional=(*COLUMNS.optional, "entity_text"))
_LIVE_IN_A_SPREADSHEET = ("=", "+", "-", "@", '"')


def check_form(path: str) -> None:
    if _suffix(path) not in _SEPARATORS:
        raise InputError(
            f"{path} is in a form that the page cannot write to. Save the table as .csv or .tsv, "
            "and name that with --overrides and in the config."
        )


def _suffix(path: str) -> str:
    return files.name_of(path).lower().rpartition(".")[2]


class OverridesFile:
    def __init__(self, path: str, kb: KnowledgeBase) -> None:
        check_form(path)
        self._name, self._kb = files.name_of(path), kb
        self.path = files.real_path(path)  # replacing a symbolic link would cut it
        if not files.is_file(self.path) or not files.size(self.path):
            header = _SEPARATORS[_suffix(path)].join(_NEW_HEADER)
            files.write_bytes(self.path, f"{header}\n".encode())
        self._data: bytes | None = None
        self._overrides = Overrides([])
        with replacing(self.path):  # a table that cannot be saved is refused before any work
            before = self.current()
            self._read_back(_Lines(self.path, read_bytes(self.path)).joined(), _targets(before))

    def current(self) -> Overrides:
        """The table as it is now, whoever changed it last."""
        data = read_bytes(self.path)
        if data != self._data:
            self._overrides, self._data = read_overrides(self.path, self._kb), data
        return self._overrides

    def decisions(self) -> dict[MentionKey, str]:
        """A QID or `DROP` for each mention that has an exact row."""
        return {row.exact: row.link.entity_id or DROP for row in self.current().rows if row.exact}

    def save(self, key: MentionKey, target: str | None, title: str, was: str | None) -> None:
        """Set a mention's row, or remove it for None, provided that it still says `was`."""
        with replacing(self.path):
            data = read_bytes(self.path)
            if self.decisions().get(key) != was:
                raise ChangedMeanwhile(self.path)
            expected = {k: v for k, v in _targets(self.current()).items() if k != key}
            lines = _Lines(self.path, data)
            cells = {"entity_id": target or "", "entity_text": title}
            if target:
                expected[key] = target
            if was:
                own = [row.line for row in override_rows(self.path, None) if row.exact == key]
                for line in reversed(own):
                    lines.change(line, cells if target else None)
            elif target:
                lines.append({**key._asdict(), **cells, "label": key.answer, "exact": "yes"})
            edited = lines.joined()
            overrides = self._read_back(edited, expected)
            if read_bytes(self.path) != data:
                raise ChangedMeanwhile(self.path)
            files.write_bytes(self.path, edited)
            self._overrides, self._data = overrides, edited

    def _read_back(self, data: bytes, expected: Mapping[object, str]) -> Overrides:
        with tempfile.TemporaryDirectory() as folder:
            files.write_bytes(f"{folder}/{self._name}", data)
            try:
                overrides = read_overrides(f"{folder}/{self._name}", self._kb)
            except InputError:
                overrides = None
        if overrides is None or _targets(overrides) != expected:
            raise InputError(
                f"{self.path} would read differently with a row or column added, so it is left as "
                f"it is. Give it one header with {', '.join(_NEW_HEADER)}, and close any quote."
            )
        return overrides


def _targets(overrides: Overrides) -> dict[object, str]:
    return {
        row.exact or (row.label, row.conditions): row.link.entity_id or DROP
        for row in overrides.rows
    }


class _Lines:
    """A table's lines, under a header that has gained the columns of an exact row."""

    def __init__(self, path: str, data: bytes) -> None:
        header = find_header(path, COLUMNS)
        self._separator = header.separator
        self._lines = io.StringIO(data.decode(), newline="").readlines()
        last = self._lines[header.last_line - 1]
        text = last.rstrip("\r\n")
        self._line_end = last[len(text) :] or "\n"
        known = COLUMNS.places(path, header.cells)
        added = [name for name in COLUMNS.optional if name not in known]
        self._lines[header.last_line - 1] = header.separator.join([text, *added]) + self._line_end
        self._width = len(header.cells) + len(added)
        self._places = _WITH_TITLE.places(path, [*header.cells, *added])

    def append(self, values: Mapping[str, str]) -> None:
        if not self._lines[-1].endswith(("\n", "\r")):
            self._lines[-1] += self._line_end
        self._lines.append(self._row([], values))

    def change(self, line: int, values: Mapping[str, str] | None) -> None:
        """Set some cells of the row that starts on a line, or remove the row for None."""
        rest = self._lines[line - 1 :]
        reader = csv.reader(rest, delimiter=self._separator, skipinitialspace=True)
        cells = next(reader)
        rows = [self._row(cells, values)] if values else []
        self._lines[line - 1 : line - 1 + reader.line_num] = rows

    def joined(self) -> bytes:
        return "".join(self._lines).encode()

    def _row(self, cells: list[str], values: Mapping[str, str]) -> str:
        cells = cells + [""] * (self._width - len(cells))
        for name, place in self._places.items():
            if name in values:
                text = " ".join(values[name].split())
                cells[place] = f"'{text}" if text.startswith(_LIVE_IN_A_SPREADSHEET) else text
        row = io.StringIO()
        csv.writer(row, delimiter=self._separator).writerow(cells)
        return row.getvalue().removesuffix("\r\n") + self._line_end
