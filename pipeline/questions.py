"""Questions for the entity track."""

from collections.abc import Sequence

from oven.schemas.records import Mention
from oven.schemas.text import giveaways, holds_any

_GENERAL = (
    "what is shown in the photo?",
    "what is this called?",
    "what does the picture show?",
    "what is the main subject of this image?",
    "what is the name of the thing in this picture?",
)
_ANY_KIND = (
    "what kind of {kind} is this?",
    "what is this {kind} called?",
    "what is the name of this {kind}?",
    "which {kind} is shown in the photo?",
)
_SPECIES = (
    "which species of {kind} is this?",
    "what species is the {kind} in the picture?",
    "what is the name of this {kind}?",
    "which {kind} is shown in the photo?",
)
_MODEL = (
    "what is the model of this {kind}?",
    "which {kind} model is shown in the photo?",
    "what model is the {kind} in the picture?",
)
_ORGANISMS = (
    "amphibian animal arachnid bird fish fungus insect mammal mollusc organism plant reptile"
)
TEMPLATES: dict[str, tuple[str, ...]] = {
    "": _GENERAL,
    **dict.fromkeys(_ORGANISMS.split(), _SPECIES),
    "car": _MODEL,
    "aircraft": _MODEL,
    "manufacturer": (
        "which company made this aircraft?",
        "who is the manufacturer of this aircraft?",
        "who built the aircraft in the photo?",
    ),
    "food": (*_ANY_KIND, "which dish is this?"),
    "sport": (*_ANY_KIND, "which activity does the picture show?"),
    "scene": (
        "what kind of place is this?",
        "what type of scene does the photo show?",
        "in what sort of place was this picture taken?",
        "which kind of location is shown here?",
    ),
    "landmark": (
        "what is the name of this place?",
        "which landmark is shown in the photo?",
        "what is this place called?",
        "which site does the picture show?",
    ),
}


def fair_questions(
    mention: Mention, answer: str, entity_text: str, templates: Sequence[str] = ()
) -> list[str]:
    """The questions that may be asked about a mention: those that do not hold its answer."""
    phrases = giveaways(answer, entity_text)
    if mention.question:
        return [] if holds_any(mention.question, phrases) else [mention.question]
    templates = templates or TEMPLATES.get(mention.kind, _ANY_KIND)
    own = [template.replace("{kind}", mention.kind or "thing") for template in templates]
    return [q for q in own if not holds_any(q, phrases)] or [
        q for q in _GENERAL if not holds_any(q, phrases)
    ]
