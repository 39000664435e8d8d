import gzip
import json
import math

import numpy as np
import polars as pl
import pytest
from helpers import oven
from hypothesis import given, settings
from hypothesis import strategies as st
from rank_bm25 import BM25Okapi

from oven.linking import open_kb, search
from oven.linking.search.bm25 import Bm25Index
from oven.linking.search.bm25_writing import IDF_FLOOR, K1, Field, write_fielded_index, write_index
from oven.pipeline import build_kb
from oven.schemas.errors import InputError

TOKENS = st.sampled_from("aaaabbbccdefghij")


def check_against_rank_bm25(folder, documents, queries, k):
    write_index(str(folder), pl.Series([" ".join(document) for document in documents]))
    index, reference = Bm25Index(str(folder)), BM25Okapi(documents)
    reference.idf = {t: idf if idf > 1e-9 else IDF_FLOOR for t, idf in reference.idf.items()}
    for query in queries:
        expected = reference.get_scores(query)
        docs, scores = index.top(query, len(documents))
        assert sorted(docs) == [n for n, d in enumerate(documents) if set(d) & set(query)]
        assert scores == pytest.approx(expected[docs], abs=1e-5)
        order = [(-score, doc) for doc, score in zip(docs, scores, strict=True)]
        assert order == sorted(order)
        assert index.top(query, k) == (docs[:k], scores[:k])  # pruning changes nothing


@settings(max_examples=300)
@given(
    st.lists(st.lists(TOKENS, max_size=7), min_size=1, max_size=40).filter(any),
    st.lists(st.lists(TOKENS | st.just("z"), max_size=6), min_size=1, max_size=5),
    st.integers(1, 6),
)
def test_scores_are_rank_bm25s(tmp_path, documents, queries, k):
    check_against_rank_bm25(tmp_path, documents, queries, k)


@pytest.mark.slow
def test_top_k_is_exact_on_long_skewed_lists(tmp_path):
    chance = np.random.default_rng(0)
    texts = [[str(w) for w in chance.zipf(1.4, chance.integers(1, 7)) % 500] for _ in range(5200)]
    check_against_rank_bm25(tmp_path, texts[200:], texts[:200], 10)


def plain_bm25f(documents, fields, query):
    scores = [0.0] * len(documents)
    lengths = [[len(d[f]) for d in documents if d[f]] or [1] for f in range(len(fields))]
    averages = [sum(filled) / len(filled) for filled in lengths]
    for token in query:
        holders = [n for n, d in enumerate(documents) if any(token in words for words in d)]
        idf = math.log(1 + (len(documents) - len(holders) + 0.5) / (len(holders) + 0.5))
        for n in holders:
            count = sum(
                weight * words.count(token) / (1 - b + b * len(words) / average)
                for words, (weight, b), average in zip(documents[n], fields, averages, strict=True)
            )
            scores[n] += idf * count * (K1 + 1) / (count + K1)
    return scores


def check_against_plain_bm25f(folder, documents, queries, k, batch_size):
    fields = [Field(3, 0.75), Field(0.5, 0.3)]
    texts = pl.DataFrame([list(map(" ".join, d)) for d in documents], ["a", "b"], orient="row")
    write_fielded_index(str(folder), "batched", texts.iter_slices(batch_size), fields)
    write_fielded_index(str(folder), "whole", [texts], fields)
    index, whole = (Bm25Index(str(folder), name) for name in ("batched", "whole"))
    together = index.top_of_each(queries, k)
    for number, query in enumerate(queries):
        expected = plain_bm25f(documents, fields, query)
        docs, scores = index.top(query, len(documents))
        assert sorted(docs) == [n for n, score in enumerate(expected) if score]
        assert scores == pytest.approx([expected[doc] for doc in docs], abs=1e-5)
        order = [(-score, doc) for doc, score in zip(docs, scores, strict=True)]
        assert order == sorted(order)
        assert index.top(query, k) == whole.top(query, k) == (docs[:k], scores[:k])
        assert [index.score(query, doc) for doc in docs[:k]] == scores[:k]
        of_query = together.filter(query=number)
        assert (of_query["doc"].to_list(), of_query["score"].to_list()) == (docs[:k], scores[:k])


@settings(max_examples=40)
@given(
    st.lists(st.tuples(*[st.lists(TOKENS, max_size=7)] * 2), min_size=1, max_size=40),
    st.lists(st.lists(TOKENS | st.just("z"), max_size=6), min_size=1, max_size=5),
    st.integers(1, 6),
    st.integers(5, 40),
)
def test_fields_are_scored_by_bm25f(tmp_path, documents, queries, k, batch_size):
    check_against_plain_bm25f(tmp_path, documents, queries, k, batch_size)


def test_the_fielded_top_k_is_exact_across_blocks(tmp_path):
    chance = np.random.default_rng(0)

    def words(most):
        return [str(word) for word in chance.zipf(1.3, chance.integers(0, most)) % 300]

    documents = [(words(4), words(30)) for _ in range(1500)]
    check_against_plain_bm25f(tmp_path, documents, [words(6) for _ in range(60)], 5, 400)


def test_search_finds_other_names_and_words_of_leads_but_a_title_first(tmp_path):
    (tmp_path / "kb.tsv").write_text(
        "qid\ttitle\taliases\tlead\n"
        "Q1\tAus albus\t\tAus albus, the bog star or fen star, is a herb of peat.\n"
        "Q2\tBog star bog\t\tA bog of the bog star.\n"
        "Q3\tBog Star\t\t\n"
        "Q4\tHot dog\tfrankfurter\t\n"
        "Q5\tC\t\t\n"
        "Q6\tC++\t\t\n"
    )
    kb = open_kb(tmp_path / "kb.tsv")
    expected = {
        "bog star": ["Q3", "Q1", "Q2"],
        "fen star": ["Q1", "Q3", "Q2"],
        "peat": ["Q1"],
        "frankfurter": ["Q4"],
        "hotdog": ["Q4"],
        "c++": ["Q6", "Q5"],
    }
    assert {text: [hit.entity_id for hit in kb.search(text)] for text in expected} == expected
    assert search(kb, expected)["entity_id"].to_list() == [q for e in expected.values() for q in e]
    assert kb.search("bog star", top=1) == kb.search("bog star")[:1]
    assert kb.bm25.top(["peat"], 3) == ([], [])


@pytest.mark.parametrize("lead", ["", "?"])
def test_a_knowledge_base_without_any_word(tmp_path, lead):
    (tmp_path / "kb.csv").write_text(f"qid,title,lead\nQ1,!!!,{lead}\n")
    assert open_kb(tmp_path / "kb.csv").search("word") == []


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "kb.csv"
    path.write_text("qid,title\nQ30,Vitamin A\nQ200,Vitamin C\nQ4,Vitamin D\nQ7,Łódź\nQ8,!!!\n")
    return path


def test_one_letter_tokens_accents_and_ties(table):
    kb = open_kb(table)
    assert [hit.entity_id for hit in kb.search("vitamin c")] == ["Q200", "Q4", "Q30"]
    assert [hit.entity_text for hit in kb.search("LODZ")] == ["Łódź"]
    assert kb.search("?") == kb.search("absent") == []


def test_many_names_are_found_as_each_is(tmp_path):
    rows = "Q1,Crane (bird),\nQ2,Crane,hoist\nQ3,Hot dog,\nQ4,!!!,\n"
    (tmp_path / "kb.csv").write_text(f"qid,title,aliases\n{rows}")
    names = open_kb(tmp_path / "kb.csv").names
    found = names.find_all(pl.Series(["hotdog", "", None, "crane", "absent", "hoist", "hot dog"]))
    assert found.schema == {"query": pl.UInt32, "doc": pl.UInt32, "kind": pl.UInt8}
    assert found.rows() == [(0, 2, 0), (3, 1, 0), (3, 0, 1), (5, 1, 3), (6, 2, 0)]
    assert names.find("crane") == [(1, 0), (0, 1)]
    assert names.find_all(pl.Series([])).schema == found.schema


def test_the_commands(table, tmp_path, capsys):
    assert oven("kb", "build", table, "--out", tmp_path / "kb") == 0
    assert oven("kb", "search", "--kb", tmp_path / "kb", "vitamin d", "--top", 1) == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[:4] == ["1", "Q4", "Vitamin", "D"]
    (tmp_path / "q.txt").write_bytes("\ufeffvitamin\r\n\r\nłódź\r\n".encode())
    files = ("--queries", tmp_path / "q.txt", "--out", tmp_path / "hits.tsv")
    assert oven("kb", "search", "--kb", table, *files, "--top", 2) == 0
    hits = pl.read_csv(tmp_path / "hits.tsv", separator="\t")
    assert hits.columns == ["query", "rank", "entity_id", "entity_text", "score"]
    assert hits[:, :3].rows() == [("vitamin", 1, "Q4"), ("vitamin", 2, "Q30"), ("łódź", 1, "Q7")]
    assert oven("kb", "search", "--kb", table, "x", "--top", 0) == 2


@pytest.mark.parametrize("name", ["Wiki6M_ver_1_0.jsonl", "Wiki6M_ver_1_0.jsonl.gz"])
@pytest.mark.parametrize("full", [False, True])
def test_wiki6m(tmp_path, name, full):
    article = {"wikidata_id": "Q177", "wikipedia_title": "Pizza"}
    if full:
        article |= {"wikipedia_content": "Long.", "wikipedia_image_url": None}
        article |= {"wikipedia_summary": "Pizza is a dish."}
    data = (json.dumps(article) + "\n").encode() * 2
    stored = gzip.compress(data) if name.endswith(".gz") else data
    (tmp_path / name).write_bytes(stored)
    kb = open_kb(tmp_path / name)
    assert (len(kb), kb.entity(0).title) == (1, "Pizza")
    assert kb.entity(0).lead == ("Pizza is a dish." if full else None)
    (tmp_path / name).write_bytes(stored[:-9])
    with pytest.raises(InputError, match="truncated"):
        open_kb(tmp_path / name)


def test_inputs_merge_by_qid(table, tmp_path):
    more = tmp_path / "more.tsv"
    more.write_text("qid\ttitle\taliases\tinstance_of\tpopularity\nq7\tLodz\tŁ | Lodsch\tQ515\t9\n")
    kb = build_kb([table, more], tmp_path / "kb")
    city = kb.entity(kb.number_of(7))
    assert (len(kb), city.title, city.aliases) == (5, "Łódź", ["Ł", "Lodsch", "Lodz"])
    assert (city.instance_of, city.popularity) == ([515], 9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("qid,title\nQ1,A\nP31,B\n", "line 3: qid is 'P31'"),
        ("qid,title\nQ1,\n", "line 2: title is empty"),
        ("qid;title;popularity\nQ1;A;1,5\n", "line 2: popularity"),
        ("qid,title,instance_of\nQ1,A,city\n", "line 2: instance_of"),
        ("qid,title\n", "no entities"),
    ],
)
def test_a_bad_table_names_the_line(tmp_path, text, message):
    (tmp_path / "kb.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        build_kb(tmp_path / "kb.csv", tmp_path / "kb")
    assert not (tmp_path / "kb").exists()


def test_a_changed_table_is_not_served_from_the_cache(table):
    assert open_kb(table).folder == open_kb(table).folder
    table.write_text(table.read_text().replace("Vitamin A", "Vitamin K"))
    assert open_kb(table).search("k")[0].entity_id == "Q30"


def test_a_foreign_folder_or_a_cut_file_is_refused(table, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/thesis.tex").write_text("mine")
    with pytest.raises(InputError, match="not ours"):
        build_kb(table, tmp_path / "mine")
    build_kb(table, tmp_path / "kb")
    (tmp_path / "kb/bm25_places.npy").write_bytes(b"")
    with pytest.raises(InputError, match="truncated"):
        open_kb(tmp_path / "kb")
    assert len(build_kb(table, tmp_path / "kb")) == 5
