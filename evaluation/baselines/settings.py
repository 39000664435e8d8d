"""What decides a baseline's run, besides the build and the knowledge base."""

from typing import Annotated, Any, Literal

from pydantic import Field

from oven.schemas.config import Cap, Location, ModelName, Section, validated
from oven.schemas.errors import InputError, suggest

_COMMON = {"name", "encoder", "candidates", "growing", "seed"}
_OPTIONS = {
    "clip": {"pictures"},
    "clip2clip": {"pictures", "steps"},
    "clip-fusion": {"pictures", "steps"},
    "generate": {"linker_encoder"},
    "visual-ngrams": {"steps", "ngram_loss"},
}
NAMES = tuple(_OPTIONS)
DEFAULT_ENCODER = "google/siglip-base-patch16-224"
DEFAULT_ANSWERER = "Salesforce/blip-vqa-base"


class Settings(Section):
    name: str
    encoder: ModelName
    candidates: Cap | None = None
    growing: bool = False
    pictures: Location | None = None
    steps: Cap | None = None
    ngram_loss: Literal["jelinek-mercer", "naive"] = "jelinek-mercer"
    linker_encoder: ModelName | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)] = 0

    @property
    def trains(self) -> bool:
        return "steps" in _OPTIONS[self.name]


def checked_settings(name: str, options: dict[str, Any]) -> Settings:
    """An option that the baseline would ignore is an error."""
    if name not in NAMES:
        raise InputError(f"There is no baseline named '{name}'. {suggest(name, NAMES)}")
    given = {key: value for key, value in options.items() if value is not None}
    default = DEFAULT_ANSWERER if name == "generate" else DEFAULT_ENCODER
    settings = validated(Settings, {"name": name, "encoder": default} | given, "the options")
    if unused := sorted(given.keys() - _COMMON - _OPTIONS[name]):
        raise InputError(f"{name} has no use for --{unused[0].replace('_', '-')}. Leave it out.")
    if settings.encoder == "none":
        raise InputError(f"{name} needs a model. Leave out --encoder to use {default}.")
    return settings
