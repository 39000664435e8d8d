"""The knowledge bases that `oven fetch` can download."""

from oven.sources.facts import MB, Facts, files_of

_WIKI6M = "https://storage.googleapis.com/gresearch/open-vision-language/Wiki6M_ver_1_0"
_WIKIDATA = "https://dumps.wikimedia.org/wikidatawiki/entities/latest-all.json.gz"
_WIKIPEDIA = [
    f"https://dumps.wikimedia.org/enwiki/latest/enwiki-latest-{table}.sql.gz"
    for table in ("page", "page_props", "redirect")
]

DEFAULT_KB = "wiki6m"  # its leads give the scientific and common names that titles lack
DUMPS = ("wikidata", "wikipedia")  # these take too long to be built in passing
# Of those already in a folder, the first is used.
KNOWLEDGE_BASES = {
    "wikidata": Facts("CC0", [files_of("wikidata")(_WIKIDATA)]),
    "wikipedia": Facts("CC BY-SA", [files_of("wikipedia")(url) for url in _WIKIPEDIA]),
    DEFAULT_KB: Facts(
        "CC BY-SA", [files_of("wiki6m")(f"{_WIKI6M}.jsonl.gz", rough_size=7400 * MB)]
    ),
    "wiki6m-titles": Facts(
        "CC BY-SA", [files_of("wiki6m")(f"{_WIKI6M}_title_only.jsonl", rough_size=440 * MB)]
    ),
}
