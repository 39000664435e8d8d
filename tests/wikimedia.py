"""A small Wikidata and Wikipedia, which answer in the shapes of the recorded replies."""

import json
from urllib.parse import parse_qsl, urlsplit

from loopback import reply

from oven.schemas.text import normalize

_REDIRECTS_IN_A_REPLY = 3


class Wikimedia:
    def __init__(self):
        self.items, self.pages, self.merged = {}, {}, {}
        self.keys_merged_items_by_heir = False
        self.faults = []  # each answers one request, in place of the true reply
        self.asked, self.agents = [], set()

    def add(self, qid, label, title=None, aliases=(), description="", redirects=(), **claims):
        """`claims` are lists of item numbers, by property."""
        self.items[f"Q{qid}"] = {
            "type": "item",
            "id": f"Q{qid}",
            "labels": {"en": _text(label)},
            "descriptions": {"en": _text(description)} if description else {},
            "aliases": {"en": [_text(alias) for alias in aliases]} if aliases else {},
            "claims": {name: list(map(_statement, qids)) for name, qids in claims.items()},
            "sitelinks": {"enwiki": {"site": "enwiki", "title": title, "badges": []}}
            if title
            else {},
        }
        if title:
            self.pages[title] = {
                "pageid": qid,
                "ns": 0,
                "title": title,
                "pageprops": {"wikibase_item": f"Q{qid}"},
                "extract": f"{title} is a {description}.",
                "redirects": [name.partition("#") for name in redirects],
            }

    def __call__(self, request):
        params = dict(parse_qsl(urlsplit(request.path).query, keep_blank_values=True))
        self.asked.append(params)
        self.agents.add(request.headers["User-Agent"])
        if len(request.path) > 8192:
            return reply(request, status=414)
        action = params.get("list", params["action"])
        body = json.dumps(getattr(self, f"_{action}")(params)).encode()
        return (self.faults.pop(0) if self.faults else reply)(request, body)

    def values(self, name):
        return [params[name] for params in self.asked if name in params]

    def _wbsearchentities(self, params):
        hits = [
            {"id": qid, "title": qid}
            for qid, item in self.items.items()
            for names in [[item["labels"]["en"], *item["aliases"].get("en", [])]]
            if any(name["value"].lower().startswith(params["search"].lower()) for name in names)
        ]
        return {"search": hits[: int(params["limit"])], "search-continue": 10, "success": 1}

    def _wbgetentities(self, params):
        ids, entities = params["ids"].split("|"), {}
        if len(ids) > 50:
            return {"error": {"code": "toomanyvalues", "info": "The limit is 50."}}
        for qid in ids:
            heir = self.merged.get(qid)
            if heir and self.keys_merged_items_by_heir:
                entities[heir] = self.items[heir]
            elif heir:
                entities[qid] = {**self.items[heir], "redirects": {"from": qid, "to": heir}}
            else:
                entities[qid] = self.items.get(qid, {"id": qid, "missing": ""})
        return {"entities": entities, "success": 1}

    def _search(self, params):
        words = set(params["srsearch"].split())
        hits = [{"ns": 0, "title": t} for t in self.pages if words <= set(normalize(t).split())]
        return {
            "batchcomplete": "",
            "continue": {"continue": "-||", "sroffset": 8},
            "query": {"search": hits[: int(params["srlimit"])]},
        }

    def _query(self, params):
        titles = [title[:1].upper() + title[1:] for title in params["titles"].split("|")]
        if len(titles) > 50:
            return {"error": {"code": "toomanyvalues", "info": "The limit is 50."}}
        if "redirects" in params:
            targets = {r[0]: t for t, page in self.pages.items() for r in page["redirects"]}
            titles = [targets.get(title, title) for title in titles]
        start, pages, redirects = int(params.get("rdcontinue", 0)), {}, []
        for number, title in enumerate(dict.fromkeys(titles), 1):
            if page := self.pages.get(title):
                own = ("pageid", "ns", "title", *(() if start else ("pageprops", "extract")))
                pages[page["pageid"]] = {key: page[key] for key in own}
                redirects += [(page["pageid"], redirect) for redirect in page["redirects"]]
            else:
                pages[-number] = {"ns": 0, "title": title, "missing": ""}
        end = start + _REDIRECTS_IN_A_REPLY
        if "redirects" not in params["prop"]:
            redirects = []
        for pageid, (title, _, fragment) in redirects[start:end]:
            entry = {"ns": 0, "title": title} | ({"fragment": fragment} if fragment else {})
            pages[pageid].setdefault("redirects", []).append(entry)
        if end < len(redirects):
            return {
                "continue": {"rdcontinue": str(end), "continue": "||"},
                "query": {"pages": pages},
            }
        return {"batchcomplete": "", "query": {"pages": pages}}


def _text(value):
    return {"language": "en", "value": value}


def _statement(qid):
    value = {"value": {"entity-type": "item", "numeric-id": qid}, "type": "wikibase-entityid"}
    return {"mainsnak": {"snaktype": "value", "datavalue": value}, "rank": "normal"}
