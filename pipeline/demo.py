"""`oven demo`: a real build of generated inputs."""

import os
import tempfile
from pathlib import Path

from oven.dataset import Build
from oven.pipeline.build import build, own_files
from oven.schemas.config import UserPath, resolve_path
from oven.schemas.errors import InputError
from oven.sources.samples import WRITERS, entities_csv, write_sample
from oven.storage import files
from oven.storage.publishing import OutputFolder

_CONFIG = """\
# Paths are relative to this file.
seed = 0
kb = "entities.csv"
images = "reference"
"""


def inputs_folder(out: str) -> str:
    return f"{out}.inputs"


def write_demo_inputs(folder: Path) -> Path:
    """Write all 14 sources, a knowledge base and a config. Returns the config."""
    for source in WRITERS:
        write_sample(source, folder / source)
    (folder / "entities.csv").write_text(entities_csv(), "utf-8")
    sources = "".join(f'\n[sources.{source}]\npath = "{source}"\n' for source in WRITERS)
    (folder / "config.toml").write_text(_CONFIG + sources, "utf-8")
    return folder / "config.toml"


def demo(out: UserPath = "oven-demo", *, progress: bool = False) -> Build:
    """Build the demo into `out`, with bars if `progress` is set.

    Its inputs are written once, beside it, and are yours to edit.
    """
    with OutputFolder(resolve_path(out), own_files) as folder:
        inputs = inputs_folder(folder.path)
        if not os.path.exists(inputs):
            with tempfile.TemporaryDirectory(prefix=".", dir=files.parent_of(inputs)) as partial:
                write_demo_inputs(Path(partial, "inputs"))
                os.rename(Path(partial, "inputs"), inputs)
    if not files.is_file(f"{inputs}/config.toml"):
        raise InputError(f"{inputs} exists and is not the demo's. Choose another --out.")
    return build(f"{inputs}/config.toml", out, workers=1, progress=progress)
