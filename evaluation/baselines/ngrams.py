"""Visual n-grams (Li et al., ICCV 2017): a language model of names, given a photo."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from oven.evaluation.baselines.features import Pair
from oven.evaluation.baselines.models import Model
from oven.evaluation.baselines.task import Places
from oven.schemas.text import normalize

Ngram = tuple[str, ...]

LONGEST = 5
SMOOTHING = 0.2  # the share of the longer context
END, UNKNOWN = "<end>", "<unknown>"  # without an end, a name's first word would beat the name
_MAX_WORDS = 16
_TINY = 1e-30


class Dictionary:
    """The n-grams of some names. Those with the same words before their last share a context."""

    def __init__(self, names: Iterable[str]) -> None:
        found = {ngram for name in names for ngram in _ngrams(_words(name))} | {(UNKNOWN,)}
        self.numbers = {ngram: number for number, ngram in enumerate(sorted(found))}
        self.contexts = {c: number for number, c in enumerate(sorted({n[:-1] for n in found}))}

    def windows(self, name: str) -> list[Ngram]:
        """Each word with the longest known context before it, which is all that it depends on."""
        words = tuple(word if (word,) in self.numbers else UNKNOWN for word in _words(name))
        windows = []
        for end in range(1, len(words) + 1):
            start = end - 1
            while start and words[start - 1 : end - 1] in self.contexts:
                start -= 1
            windows.append(words[start:end])
        return windows

    def terms(self, window: Ngram) -> Iterator[tuple[int, float]]:
        """The recursion p(w | c) = s q(w | c) + (1 - s) p(w | shorter c), as a sum of terms."""
        left = 1.0
        for start in range(len(window)):
            weight = left * SMOOTHING if start < len(window) - 1 else left
            left -= weight
            if (number := self.numbers.get(window[start:])) is not None:
                yield number, weight


def _words(name: str) -> Ngram:
    return (*normalize(name).split()[:_MAX_WORDS], END)


def _ngrams(words: Ngram) -> Iterator[Ngram]:
    return (words[i : i + n] for n in range(1, LONGEST + 1) for i in range(len(words) - n + 1))


class Bags(NamedTuple):
    """Weighted sums of a table's rows."""

    rows: Tensor
    starts: Tensor
    weights: Tensor

    @classmethod
    def of(cls, sums: Iterable[Iterable[tuple[int, float]]], device: torch.device) -> "Bags":
        listed = [list(terms) for terms in sums]
        rows, weights = zip(*(term for terms in listed for term in terms), strict=True)
        starts = np.cumsum([0, *map(len, listed[:-1])])
        return cls(*(torch.tensor(values, device=device) for values in (rows, starts, weights)))

    def __call__(self, table: Tensor) -> Tensor:
        return functional.embedding_bag(
            self.rows, table.contiguous(), self.starts, mode="sum", per_sample_weights=self.weights
        )


class Names(NamedTuple):
    windows: Bags  # from n-grams' probabilities to those of the distinct windows
    means: Bags  # from the windows' logarithms to their mean in each name


class VisualNgrams(Model):
    """A name's score is the mean log-probability of its words, with either loss."""

    learning_rate = 3e-3

    def __init__(
        self,
        names: Callable[[Places], Sequence[str]],
        dictionary: Dictionary,
        mean_photo: Tensor,
        naive: bool = False,
    ) -> None:
        super().__init__()
        self._names, self._dictionary, self._naive = names, dictionary, naive
        contexts = [dictionary.contexts[ngram[:-1]] for ngram in dictionary.numbers]
        self.contexts, self.mean_photo = nn.Buffer(torch.tensor(contexts)), nn.Buffer(mean_photo)
        self.ngrams = nn.Linear(len(mean_photo), len(contexts))
        for parameter in self.ngrams.parameters():
            nn.init.zeros_(parameter)

    def queries(self, rows: Pair) -> Tensor:
        return (rows.picture - self.mean_photo) * math.sqrt(len(self.mean_photo))

    def entities(self, places: Places) -> Names:
        distinct: dict[Ngram, int] = {}
        means = [
            [(distinct.setdefault(window, len(distinct)), 1 / len(windows)) for window in windows]
            for windows in map(self._dictionary.windows, self._names(places))
        ]
        device = self.contexts.device
        return Names(Bags.of(map(self._dictionary.terms, distinct), device), Bags.of(means, device))

    def scores(self, queries: Tensor, entities: Names) -> Tensor:
        return entities.means((entities.windows(self.observed(queries)) + _TINY).log()).T

    def observed(self, queries: Tensor) -> Tensor:
        """q, by n-gram and row: a softmax over the n-grams of each context."""
        logits = self.ngrams(queries).T
        shape = (len(self._dictionary.contexts), len(queries))
        places = self.contexts[:, None].expand_as(logits)
        highest = logits.new_full(shape, -math.inf).scatter_reduce(
            0, places, logits.detach(), "amax"
        )
        raised = (logits - highest[self.contexts]).exp()
        return raised / raised.new_zeros(shape).index_add(0, self.contexts, raised)[self.contexts]

    def loss(self, rows: Pair, answers: Places) -> Tensor:
        """The sum of -log p over a name's words or, for the naive loss, over its n-grams."""
        queries, names = self.queries(rows), [_words(name) for name in self._names(answers)]
        if self._naive:
            numbers = self._dictionary.numbers
            ngrams = (((numbers[ngram], 1.0) for ngram in _ngrams(words)) for words in names)
            logs = Bags.of(ngrams, queries.device)(self.ngrams(queries).log_softmax(1).T)
            return -logs.diagonal().mean()
        lengths = queries.new_tensor([len(words) for words in names])
        return -(self.scores(queries, self.entities(answers)).diagonal() * lengths).mean()
