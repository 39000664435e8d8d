"""English word forms, from spaCy's look-up tables."""

import functools

_PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")


class English:
    def __init__(self) -> None:
        import spacy  # slow to import, and search never needs it
        from spacy.lookups import load_lookups

        self._tokenizer = spacy.blank("en").tokenizer
        tables = load_lookups("en", ["lemma_index", "lemma_exc", "lemma_rules"])
        self.words = {p: frozenset(tables.get_table("lemma_index")[p]) for p in _PARTS_OF_SPEECH}
        self._irregular: dict[str, list[str]] = tables.get_table("lemma_exc")["noun"]
        self._endings: list[list[str]] = [*tables.get_table("lemma_rules")["noun"], ["oes", "o"]]

    def singulars(self, word: str) -> list[str]:
        """What `word` may be the plural of. Only noun rules apply: 'rose' is not 'rise'."""
        regular = [word[: -len(old)] + new for old, new in self._endings if word.endswith(old)]
        forms = [f for f in (*self._irregular.get(word, ()), *regular) if len(f) > 1 and f != word]
        known = [form for form in forms if form in self.words["noun"]]
        return list(dict.fromkeys(known or ([] if word.endswith("ss") else forms)))

    def is_number(self, word: str) -> bool:
        return all(token.like_num for token in self._tokenizer(word))


@functools.cache
def english() -> English:
    return English()
