import csv
import io
import unicodedata

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oven.schemas.errors import InputError
from oven.storage.tables import read_table
from oven.storage.tsv import write_tsv

ROWS = [("0034309", "nan"), ("00009069e8450638", "Café, NA")]
CLEAN = 'id,text\n0034309,nan\n00009069e8450638,"Café, NA"\n'
FORMS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": "id;text\n0034309;nan\n00009069e8450638;Café, NA\n",
    "tabs": "id\ttext\n0034309\tnan\n00009069e8450638\tCafé, NA\n",
    "all quoted": '"id"\t"text"\n"0034309"\t"nan"\n"00009069e8450638"\t"Café, NA"\n',
    "untidy header": CLEAN.replace("id,text", " ID , Text "),
    "spaces after commas": 'id, text\n0034309, nan\n00009069e8450638, "Café, NA"\n',
    "blank rows": CLEAN.replace("nan\n", "nan\n\n,\n") + "\n\n",
    "title": "My labels, by id\n\n" + CLEAN,
    "separator hint": "sep=,\n" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "other columns": 'x,text,id\n1,nan,0034309\n2,"Café, NA",00009069e8450638\n',
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
}


def read(path):
    return read_table(str(path), ["id", "text"]).select("id", "text").rows()


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it(tmp_path, form):
    (tmp_path / "t.csv").write_bytes(FORMS[form].encode())
    assert read(tmp_path / "t.csv") == ROWS


def test_json_lines_and_parquet(tmp_path):
    frame = pl.DataFrame(ROWS, ["ID", "Text"], orient="row")
    frame.write_ndjson(tmp_path / "t.jsonl")
    frame.write_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.jsonl") == read(tmp_path / "t.parquet") == ROWS


def test_a_lone_quote_in_plain_tsv_swallows_nothing(tmp_path):
    (tmp_path / "t.tsv").write_text('id\ttext\n1\t"big\n2\t12"\n3\t"a" or "b"\n')
    assert read(tmp_path / "t.tsv") == [("1", '"big'), ("2", '12"'), ("3", '"a" or "b"')]


CELLS = st.text('ab,;\t"\n é', min_size=1, max_size=6).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1), st.sampled_from(",;\t"))
def test_what_a_spreadsheet_writes_comes_back(tmp_path, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("id", "text"), *rows])
    (tmp_path / "t.csv").write_bytes(text.getvalue().encode())
    assert read(tmp_path / "t.csv") == rows


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.encode("cp1252"), "line 3: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("utf-16-le"), "not UTF-8"),
        (b"id,text\n1,a,b\n", "line 2: 3 cells under 2 headers"),
        (b'id,text\n1,"a\n2,b\n', "line 2: unexpected end"),
        (b"id,label\n1,a\n", "no column named text"),
        (b"id,text,Text\n1,a,b\n", "both mean text"),
        (b"", "no column named id or text"),
    ],
)
def test_an_unreadable_table_names_the_cause(tmp_path, data, message):
    (tmp_path / "t.csv").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv")


def test_written_text_stays_text_in_a_spreadsheet(tmp_path):
    write_tsv(tmp_path / "t.tsv", pl.DataFrame({"a": ["=1+1", "x\ty", '"q', "plain"]}))
    assert (tmp_path / "t.tsv").read_text() == "a\n'=1+1\nx y\n'\"q\nplain\n"
