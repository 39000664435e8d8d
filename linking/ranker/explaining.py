"""Why each candidate scored as it did."""

from oven.linking.linker import Outcome
from oven.linking.mentions.parsed import Features
from oven.linking.ranker.model import Weights, contributions
from oven.schemas.records import Mention

_CANDIDATES = 5


def explain(mention: Mention, outcome: Outcome, weights: Weights) -> str:
    link, reading, ranking = outcome
    verdict = f"{link.entity_id} {link.entity_text}" if link.entity_id else "no link"
    how = ", ".join(filter(None, (link.method, link.reason, f"confidence {link.confidence}")))
    setting = mention.question or mention.kind
    lines = [f"{mention.text}{f' ({setting})' if setting else ''} -> {verdict} ({how})"]
    if reading and reading.sense:
        lines.append(f"  sense: {reading.sense.gloss}")
    if reading and ranking and ranking.options:
        ranker, trust = (weights[f"{m}_{ranking.model}"][reading.regime] for m in ("rank", "trust"))
        for candidate, features, score, share in ranking.options[:_CANDIDATES]:
            entity = candidate.profile.entity
            lines.append(
                f"  {entity.entity_id} {entity.title}, found as '{candidate.form.normal}': "
                f"score {score:.2f}, share {share:.2f}"
            )
            lines.append(f"      {_terms(contributions(features, ranker))}")
        lines.append(
            f"  log odds that the first is right: {_terms(contributions(ranking.evidence, trust))}"
        )
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def _terms(parts: Features) -> str:
    largest = sorted(parts.items(), key=lambda part: -abs(part[1]))
    return ", ".join(f"{name} {value:+.2f}" for name, value in largest if round(value, 2))
