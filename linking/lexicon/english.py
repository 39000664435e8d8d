"""English word forms, from spaCy's look-up tables."""

import functools
import re

_PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
_BINOMIAL = re.compile(r"([A-Z][a-z]+) ([a-z][a-z-]+)(?: [a-z][a-z-]+)?")


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


class English:
    def __init__(self) -> None:
        import spacy  # slow to import, and search never needs it
        from spacy.lookups import load_lookups
        from spacy.util import load_language_data, registry

        nlp = spacy.blank("en")
        self._tokenizer = nlp.tokenizer
        self.stop_words = frozenset(nlp.Defaults.stop_words) - {"top", "front", "back", "side"}
        tables = load_lookups("en", ["lemma_index", "lemma_exc", "lemma_rules"])
        self.words = {p: frozenset(tables.get_table("lemma_index")[p]) for p in _PARTS_OF_SPEECH}
        self._known = frozenset().union(*self.words.values(), self.stop_words)
        self._irregular: dict[str, dict[str, list[str]]] = {
            part: tables.get_table("lemma_exc")[part] for part in ("noun", "verb")
        }
        self._endings: dict[str, list[list[str]]] = {
            "noun": [*tables.get_table("lemma_rules")["noun"], ["oes", "o"], ["ves", "fe"]],
            "verb": tables.get_table("lemma_rules")["verb"],
        }
        # Read as a plain file, because a spaCy table keeps only the hashes of its keys.
        norms = load_language_data(registry.lookups.get("en")["lexeme_norm"])
        assert isinstance(norms, dict)
        pairs = ((k.lower(), v.lower()) for k, v in norms.items())
        american = {k: v for k, v in pairs if k.isalpha() and v.isalpha() and len(k) > 3}
        self.other_spelling: dict[str, str] = {v: k for k, v in american.items()} | american
        self.singulars = functools.lru_cache(1 << 16)(self._singulars)
        self.stem = functools.lru_cache(1 << 16)(self._stem)
        self.is_known = functools.lru_cache(1 << 16)(self._is_known)
        self.is_number = functools.lru_cache(1 << 16)(self._is_number)

    def _bases(self, word: str, part: str) -> list[str]:
        endings = self._endings[part]
        regular = [word[: -len(old)] + new for old, new in endings if word.endswith(old)]
        forms = (*self._irregular[part].get(word, ()), *regular)
        return list(dict.fromkeys(form for form in forms if len(form) > 1 and form != word))

    def _singulars(self, word: str) -> list[str]:
        """What `word` may be the plural of. Only noun rules apply: 'rose' is not 'rise'."""
        if word.endswith("ss"):
            return []
        forms = self._bases(word, "noun")
        known = [form for form in forms if form in self.words["noun"]]
        return known or ([] if word in self.words["noun"] or word.endswith("us") else forms)

    def _stem(self, word: str) -> str:
        return next(iter(self.singulars(word)), word)

    def verbs(self, word: str) -> list[str]:
        """The verbs that `word` is an inflection of."""
        return [base for base in self._bases(word, "verb") if base in self.words["verb"]]

    def is_noun(self, word: str) -> bool:
        return word in self.words["noun"] or self.stem(word) in self.words["noun"]

    def _is_known(self, word: str) -> bool:
        return word in self._known or self.stem(word) in self._known or bool(self.verbs(word))

    def _is_number(self, word: str) -> bool:
        return all(token.like_num for token in self._tokenizer(word))

    def content_words(self, normal: str) -> list[str]:
        return [self.stem(w) for w in normal.split() if len(w) > 1 and w not in self.stop_words]

    def is_scientific_name(self, name: str) -> bool:
        match = _BINOMIAL.fullmatch(name)
        return bool(match and not self.is_known(match[2]))


@functools.cache
def english() -> English:
    return English()
