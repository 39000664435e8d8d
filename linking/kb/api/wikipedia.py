"""Searching Wikipedia, and looking up its articles by title."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

import msgspec

from oven.linking.kb.api.client import Api, Params, Reply
from oven.linking.kb.api.wikidata import qid_of
from oven.linking.kb.inputs import MAX_LEAD_LENGTH
from oven.schemas.text import normalize

MAX_NAME_BYTES = 255
_TITLES_IN_A_REQUEST = 50
_MAX_URL_TITLES_LENGTH = 6000  # servers refuse an address past 8 KB
_SEARCH_HITS = 8
# No title holds these. In a request, they would part one title in two or name a section.
_NOT_IN_A_TITLE = re.compile(r"[#<>\[\]|{}\x00-\x1f\x7f]")


class _Title(msgspec.Struct):
    title: str = ""
    fragment: str = ""


class _Page(msgspec.Struct):
    title: str = ""
    ns: int | None = None
    missing: str | None = None
    pageprops: dict[str, str] = {}
    redirects: list[_Title] = []
    extract: str = ""


class _Query(msgspec.Struct):
    pages: dict[str, _Page] = {}
    search: list[_Title] = []


class _Result(Reply):
    query: _Query


@dataclass
class Article:
    redirects: list[str] = field(default_factory=list)
    lead: str | None = None


def search(api: Api, name: str) -> list[str]:
    """The best titles. The normal form has none of the search's operators, such as `-` or OR."""
    params = {"action": "query", "list": "search", "srsearch": normalize(name), "srprop": ""}
    reply = api.get(_Result, {**params, "srnamespace": 0, "srlimit": _SEARCH_HITS})
    return [hit.title for hit in reply.query.search]


def title_batches(names: Iterable[str]) -> list[list[str]]:
    """Those names that could be titles, a request's worth at a time."""
    batches: list[list[str]] = []
    length = 0
    for name in sorted(set(names)):
        if not 0 < len(name.encode()) <= MAX_NAME_BYTES or _NOT_IN_A_TITLE.search(name):
            continue
        size = len(quote(f"{name}|", safe=""))
        length += size
        if (
            not batches
            or len(batches[-1]) == _TITLES_IN_A_REQUEST
            or length > _MAX_URL_TITLES_LENGTH
        ):
            batches.append([])
            length = size
        batches[-1].append(name)
    return batches


def qids_of(api: Api, titles: list[str]) -> set[int]:
    """The items of the articles that bear these titles, or that they redirect to."""
    params = {"prop": "pageprops", "ppprop": "wikibase_item|disambiguation", "redirects": "1"}
    return {
        qid
        for page in _pages(api, titles, params)
        if "disambiguation" not in page.pageprops
        and (qid := qid_of(page.pageprops.get("wikibase_item", "")))
    }


def articles(api: Api, titles: list[str]) -> dict[str, Article]:
    """By title, without disambiguation pages. Any one continuation holds only part of a page."""
    params: Params = {
        "prop": "pageprops|redirects|extracts",
        "ppprop": "disambiguation",
        "rdnamespace": 0,
        "rdprop": "title|fragment",
        "rdlimit": "max",
        "exintro": 1,
        "explaintext": 1,
        "exlimit": "max",
    }
    found: dict[str, Article] = {}
    pages = list(_pages(api, titles, params))
    for page in pages:
        article = found.setdefault(page.title, Article())
        # A redirect to a section names a part of the article, which is another thing.
        article.redirects += [other.title for other in page.redirects if not other.fragment]
        article.lead = article.lead or page.extract[:MAX_LEAD_LENGTH] or None
    ambiguous = {page.title for page in pages if "disambiguation" in page.pageprops}
    return {title: article for title, article in found.items() if title not in ambiguous}


def _pages(api: Api, titles: list[str], params: Params) -> Iterator[_Page]:
    for reply in api.get_all(_Result, {"action": "query", "titles": "|".join(titles), **params}):
        yield from (p for p in reply.query.pages.values() if p.ns == 0 and p.missing is None)
