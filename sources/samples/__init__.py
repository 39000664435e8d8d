"""Small generated datasets in each source's native format, for the demo, tests and benchmarks."""

from pathlib import Path

from oven.sources.samples import recognition, vqa
from oven.sources.samples.content import LABELS, Label, entities_csv
from oven.sources.samples.sample import Sample

WRITERS = {
    "imagenet21k": recognition.imagenet21k,
    "inaturalist2017": recognition.inaturalist2017,
    "cars196": recognition.cars196,
    "sun397": recognition.sun397,
    "food101": recognition.food101,
    "sports100": recognition.sports100,
    "fgvc_aircraft": recognition.fgvc_aircraft,
    "flowers102": recognition.flowers102,
    "gldv2": recognition.gldv2,
    "vqa_v2": vqa.vqa_v2,
    "okvqa": vqa.okvqa,
    "visual7w": vqa.visual7w,
    "visual_genome": vqa.visual_genome,
    "textvqa": vqa.textvqa,
}


def write_sample(
    source: str,
    folder: Path,
    labels: list[Label] | None = None,
    photos_each: int = 8,
    draw: bool = True,
) -> None:
    """Write one source into `folder`. Without `draw`, only its annotations are written."""
    WRITERS[source](Sample(folder, labels or LABELS[source], photos_each, draw))


__all__ = ["LABELS", "WRITERS", "Label", "entities_csv", "write_sample"]
