"""Why each candidate scored as it did."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from oven.linking.links import Link
from oven.linking.mentions.parsed import Parsed
from oven.linking.ranker.model import Choices, Weights, rank, terms
from oven.schemas.records import Mention

_CANDIDATES = 5


def verdict(mention: Mention, link: Link) -> str:
    found = f"{link.entity_id} {link.entity_text}" if link.entity_id else "no link"
    how = ", ".join(filter(None, (link.method, link.reason, f"confidence {link.confidence}")))
    setting = mention.question or mention.kind
    return _printable(f"{mention.text}{f' ({setting})' if setting else ''} -> {found} ({how})")


def workings(choices: Choices, weights: Weights) -> list[str]:
    """For each mention, the lines that follow its verdict."""
    doubts = terms(choices.doubts, choices.mentions["family"], weights)
    evidence = terms(choices.features, choices.candidates["family"], weights)
    lines: list[list[str]] = [[] for _ in choices.parsed]
    ranked = rank(choices, weights, _CANDIDATES)
    ranked = ranked.hstack(choices.candidates[ranked["row"]].select("qid", "title", "normal"))
    for one in ranked.iter_rows(named=True):
        own, parsed = lines[one["mention"]], choices.parsed[one["mention"]]
        if not own and isinstance(parsed, Parsed):
            own += [f"  sense: {parsed.sense.gloss}"] if parsed.sense else []
            if parsed.family == "answer":
                own.append(f"  log odds of no entity: {_sum(doubts, one['mention'])}")
        own.append(
            f"  Q{one['qid']} {one['title']}, found as '{one['normal']}': "
            f"score {one['score']:.2f}, confidence {one['confidence']:.2f}"
        )
        own.append(f"      {_sum(evidence, one['row'])}")
    return ["".join(f"\n{_printable(line)}" for line in own) for own in lines]


def _sum(parts: Mapping[str, NDArray[np.float64]], row: int) -> str:
    added: Sequence[tuple[str, float]] = [(name, values[row]) for name, values in parts.items()]
    largest = sorted(added, key=lambda part: -abs(part[1]))
    return ", ".join(f"{name} {value:+.2f}" for name, value in largest if round(value, 2))


def _printable(line: str) -> str:
    return "".join(char if char.isprintable() else " " for char in line)
