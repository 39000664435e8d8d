"""What must hold before a job goes to Dataflow, where a mistake costs ten minutes and money."""

import importlib.metadata
import re
import sys
from collections.abc import Mapping

from oven.schemas.config import Config
from oven.schemas.errors import InputError
from oven.storage import files

# Those of the Dockerfile. A tag such as py3.12-beam2.80.0 says that an image has others.
IMAGE_PYTHON, IMAGE_BEAM = "3.11", "2.79.0"


def paths_that_workers_open(config: Config, out: str, work: str) -> dict[str, str | None]:
    """The launcher reads the knowledge base, the encoder, the overrides, verdicts and adapters."""
    paths: dict[str, str | None] = {"--out": out, "--work": work}
    for name, source in config.sources.items():
        keys = ("path", "image_root", "image_data", "classes")
        paths |= {f"sources.{name}.{key}": getattr(source, key) for key in keys}
    tables = ("synonyms", "blocklist", "conceptnet")
    paths |= {f"linking.{key}": getattr(config.linking, key) for key in tables}
    paths |= {f"pin.splits[{n}]": path for n, path in enumerate(config.pin.splits)}
    return paths | {"pin.links": config.pin.links, "human_review": config.human_review}


def check_job(paths: Mapping[str, str | None], image: str | None) -> None:
    faults = [
        f"{key} is {path}, which Dataflow's workers cannot reach. Use a gs:// path."
        for key, path in paths.items()
        if path and (not files.is_remote(path) or path.startswith("file:"))
    ]
    if image:
        faults += _version_faults(image)
    else:
        faults.append("Dataflow needs --sdk_container_image, built from the project's Dockerfile.")
    if faults:
        raise InputError("\n".join(faults))


def _version_faults(image: str) -> list[str]:
    python = re.search(r"py(?:thon)?(3\.\d+)", image)
    beam = re.search(r"(?:beam|_sdk:)(\d+\.\d+\.\d+)", image)
    versions = {
        "Python": ("{}.{}".format(*sys.version_info), python[1] if python else IMAGE_PYTHON),
        "Beam": (importlib.metadata.version("apache-beam"), beam[1] if beam else IMAGE_BEAM),
    }
    return [
        f"This is {name} {own}, but the image {image} has {theirs}. Launch from the image with "
        "`docker run --entrypoint oven`, or use its version here."
        for name, (own, theirs) in versions.items()
        if own != theirs
    ]
