"""The build config."""

import os
import re
import tomllib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

import pydantic
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
)

from oven.schemas.errors import InputError, suggest

UserPath = str | os.PathLike[str]
S = TypeVar("S", bound=BaseModel)

_MAX_DEFAULT_WORKERS = 8
_MENDS = {
    "missing": "add this key",
    "string_pattern_mismatch": "use up to 64 English letters, digits, _ and -",
}


def resolve_path(path: UserPath, base: str = "") -> str:
    """An absolute path or a URL, with forward slashes. Relative paths start at `base`."""
    text = os.path.expanduser(os.fspath(path).replace("\\", "/"))
    if "://" not in text:
        text = os.path.join(base, text)
    return text.rstrip("/") if "://" in text else os.path.abspath(text).replace(os.sep, "/")


def _as_text(path: object) -> object:
    return os.fspath(path) if isinstance(path, os.PathLike) else path


def _from_config_folder(path: str, info: ValidationInfo) -> str:
    return resolve_path(path, info.context or "")


# Paths are left out of dumps, so that the manifest does not depend on where inputs lie.
Location = Annotated[
    str, BeforeValidator(_as_text), Field(min_length=1), AfterValidator(_from_config_folder)
]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Cap = Annotated[int, Field(ge=1, lt=2**31, strict=True)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @pydantic.model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(key, cls.model_fields)}")
        return values


def _adapter_reference(name: str, info: ValidationInfo) -> str:
    """In 'birds.py:Birds' the file is a path. Anything else is a name."""
    match = re.fullmatch(r"(.+\.py)(:\w+)?", name)
    return resolve_path(match[1], info.context or "") + (match[2] or "") if match else name


def _as_list(values: object) -> object:
    return values if isinstance(values, list | tuple) else [values]


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
# A source's name is part of file names.
SourceName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]


class SourceSettings(Section):
    """The keys under [sources.NAME] in a config."""

    type: Annotated[Text, AfterValidator(_adapter_reference)] | None = None
    path: Location
    image_root: Location | None = None
    held_out: list[str] | None = None
    image_data: Location | None = None
    classes: Location | None = None
    kind: Text | None = None
    split: Text | None = None
    columns: dict[str, Text] = {}
    templates: Annotated[list[Text], BeforeValidator(_as_list), Field(max_length=200)] = []
    options: dict[str, pydantic.JsonValue] = {}
    _config_folder: str = pydantic.PrivateAttr("")

    def model_post_init(self, context: Any) -> None:
        self._config_folder = resolve_path(context or "")

    @property
    def config_folder(self) -> str:
        """Where its relative paths started."""
        return self._config_folder


def _encoder_name_or_folder(name: str, info: ValidationInfo) -> str:
    """A name such as 'org/model' stays a name, unless there is a folder of that name."""
    if name.lower() == "none":
        return "none"
    folder = resolve_path(name, info.context or "")
    return folder if os.path.isdir(folder) or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) else name


ModelName = Annotated[str, BeforeValidator(_as_text), AfterValidator(_encoder_name_or_folder)]


class LinkingSettings(Section):
    """The keys under [linking] in a config."""

    encoder: ModelName = Field(default="none", exclude=True)
    min_confidence: Share = 0.6
    allow_broader: bool = False
    class_links: bool = True
    default_blocklist: bool = True
    blocklist: Location | None = Field(default=None, exclude=True)
    synonyms: Location | None = Field(default=None, exclude=True)
    conceptnet: Location | None = Field(default=None, exclude=True)
    overrides: Location | None = Field(default=None, exclude=True)


class SplitSettings(Section):
    """The keys under [splits] in a config."""

    unseen_fraction: Share = 0.5
    val_fraction: Share = 0.05
    test_fraction: Share = 0.15
    max_train_per_entity: Cap = 1000
    max_eval_per_entity: Cap = 50

    @pydantic.model_validator(mode="after")
    def _leave_room(self) -> Self:
        if not 0 < self.val_fraction + self.test_fraction < 1:
            raise ValueError("val_fraction + test_fraction must be above 0 and below 1")
        return self


class PinSettings(Section):
    """The keys under [pin] in a config."""

    splits: Annotated[list[Location], BeforeValidator(_as_list)] = []
    links: Location | None = None


class Config(Section):
    """A build's settings, with the keys of a config file."""

    seed: Annotated[int, Field(strict=True)] = 0
    kb: Location = Field(exclude=True)
    images: Literal["reference", "embed", "skip"] = "reference"
    max_missing_images: Share = 0.01
    max_image_side: Cap | None = None
    human_review: Location | None = Field(default=None, exclude=True)
    audit: Location | None = Field(default=None, exclude=True)
    pin: PinSettings = Field(default=PinSettings(), exclude=True)
    linking: LinkingSettings = LinkingSettings()
    splits: SplitSettings = SplitSettings()
    sources: dict[SourceName, SourceSettings] = Field(min_length=1, exclude=True)

    @pydantic.model_validator(mode="after")
    def _resize_only_embedded(self) -> Self:
        if self.max_image_side and self.images != "embed":
            raise ValueError('max_image_side needs images = "embed"')
        return self


def parse_config(text: str, path: str) -> Config:
    """The config in `text`, whose relative paths start in the folder of `path`."""
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text needs quotes, and a path with backslashes "
            "needs single ones."
        ) from None
    return validated(Config, values, path, folder=path.rpartition("/")[0] + "/")


def validated(section: type[S], values: dict[str, Any], origin: str, folder: str = "") -> S:
    try:
        return section.model_validate(values, context=folder)
    except pydantic.ValidationError as error:
        faults = [
            f"{origin}, {'.'.join(map(str, fault['loc'])) or 'top level'}: "
            + _MENDS.get(fault["type"], fault["msg"].removeprefix("Value error, "))
            for fault in error.errors()
        ]
        raise InputError("\n".join(faults)) from None


def worker_count(asked: int | None) -> int:
    if asked is not None and asked < 1:
        raise InputError(f"--workers is {asked}. Choose 1 or more.")
    return asked or min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS)
