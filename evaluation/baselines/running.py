"""`oven baseline`: from a finished build to a score."""

import json
from typing import Any

from oven.dataset import open_build
from oven.dataset.guarding import guard_build
from oven.dataset.photos import Roots
from oven.evaluation.baselines.results import FORMAT, Baseline, Scored
from oven.evaluation.baselines.settings import checked_settings
from oven.evaluation.baselines.task import Task
from oven.evaluation.evaluating import evaluate
from oven.evaluation.predictions import write_predictions
from oven.linking import KnowledgeBase, open_kb
from oven.schemas.config import UserPath, resolve_path
from oven.schemas.errors import InputError
from oven.storage import files
from oven.storage.guard import guard_output
from oven.storage.inputs import read_bytes
from oven.storage.publishing import OutputFolder
from oven.vision.extra import require_extra
from oven.vision.progress import Progress

PREDICTIONS, RESULT, CURVE = "predictions.jsonl", "result.json", "training.png"


def run_baseline(
    name: str,
    build: UserPath,
    kb: UserPath | KnowledgeBase,
    *,
    out: UserPath | None = None,
    roots: Roots = None,
    progress: bool = False,
    **options: Any,
) -> Baseline:
    """Train the baseline `name` where needed, then score it on `build`, with the entities of `kb`.

    `options` are the command's: `encoder`, `candidates`, `growing`, `pictures`, `steps`,
    `ngram_loss`, `linker_encoder` and `seed`. The folder `out` is by default the build's path +
    '.baselines/NAME'. `roots` is as for `open_build`, and `progress` shows how far it is.
    """
    settings = checked_settings(name, options)
    require_extra("Baselines need", "baselines", "matplotlib")
    build = open_build(build, roots)
    out = resolve_path(out) if out else f"{files.real_path(build.path)}.baselines/{name}"
    guard_build(out, build.path, build.roots)
    inputs = {
        "the knowledge base": kb,
        "the encoder": settings.encoder,
        "the linker's encoder": settings.linker_encoder,
    }
    guard_output(out, inputs, {"the pictures": settings.pictures})
    with OutputFolder(out, _own_files) as folder:
        task = Task(build, open_kb(kb), settings)
        from oven.evaluation.baselines import generating, matching  # PyTorch is slow to import

        guesses = (generating if name == "generate" else matching).predict(task, Progress(progress))
        *smaller, whole = (
            Scored(task.describe(size), evaluate(build, table))
            for size, table in zip(task.sizes, guesses.tables, strict=True)
        )
        result = Baseline(
            folder.path,
            settings.model_dump(),
            guesses.tables[-1],
            *whole,
            smaller,
            guesses.curve,
            guesses.weights,
        )
        files.remove(staged := f"{folder.scratch}/new")
        _write(result, staged)
        folder.publish(staged)
    return result


def _write(result: Baseline, folder: str) -> None:
    write_predictions(f"{folder}/{PREDICTIONS}", result.predictions)
    if result.curve:
        from oven.evaluation.baselines.plotting import plot_curve

        plot_curve(f"{folder}/{CURVE}", result.settings["name"], result.curve)
    files.write_bytes(f"{folder}/{RESULT}", json.dumps(result.to_json(), indent=2).encode())


def _own_files(folder: str) -> list[str]:
    if FORMAT.encode() not in read_bytes(f"{folder}/{RESULT}"):
        raise InputError(f"{folder}/{RESULT} is not the result of a baseline.")
    return [PREDICTIONS, RESULT, CURVE]
