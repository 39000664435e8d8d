"""The adapters, by config name."""

from oven.schemas.config import SourceSettings
from oven.schemas.errors import InputError, suggest
from oven.sources.base import Source
from oven.sources.cars196 import Cars196
from oven.sources.fgvc_aircraft import FgvcAircraft
from oven.sources.flowers102 import Flowers102
from oven.sources.food101 import Food101
from oven.sources.gldv2 import Gldv2
from oven.sources.imagenet21k import ImageNet21k
from oven.sources.inaturalist2017 import INaturalist2017
from oven.sources.okvqa import OkVqa
from oven.sources.sports100 import Sports100
from oven.sources.sun397 import Sun397
from oven.sources.textvqa import TextVqa
from oven.sources.visual7w import Visual7W
from oven.sources.visual_genome import VisualGenome
from oven.sources.vqa_v2 import VqaV2

SOURCES: dict[str, type[Source]] = {
    "imagenet21k": ImageNet21k,
    "inaturalist2017": INaturalist2017,
    "cars196": Cars196,
    "sun397": Sun397,
    "food101": Food101,
    "sports100": Sports100,
    "fgvc_aircraft": FgvcAircraft,
    "flowers102": Flowers102,
    "gldv2": Gldv2,
    "vqa_v2": VqaV2,
    "okvqa": OkVqa,
    "visual7w": Visual7W,
    "visual_genome": VisualGenome,
    "textvqa": TextVqa,
}
_COMMON_KEYS = ("path", "image_root", "held_out")


def create_source(name: str, settings: SourceSettings) -> Source:
    if name not in SOURCES:
        raise InputError(f"sources.{name}: unknown source. {suggest(name, SOURCES)}")
    adapter = SOURCES[name]
    keys = (*_COMMON_KEYS, *adapter.extra_keys)
    for key in sorted(settings.model_fields_set - set(keys)):
        raise InputError(f"sources.{name}: unknown key '{key}'. {suggest(key, keys)}")
    for split in sorted(set(settings.held_out or ()) - set(adapter.splits)):
        raise InputError(
            f"sources.{name}.held_out: it has no split '{split}'. {suggest(split, adapter.splits)}"
        )
    return adapter(name, settings)
