"""The counting module beside plain counts, on the toy task and on DETR's proposals.

Everything is fitted on photos of COCO's train2017, and scored on those of val2017, which DETR has
not seen. `python -m benchmarks.counting` rewrites the weights that the audit uses.
"""

import json
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from benchmarks.counting_toy import BATCH, toy_accuracy, train, trained_on_toy
from oven.cli.printing import print_table
from oven.schemas.hashing import hash_texts
from oven.vision.counting import SLOTS, CountingModule
from oven.vision.detector import DEFAULT_DETECTOR, Detector
from oven.vision.like_size import LEAST_AREA, WEIGHTS, LikeSizeCounter, relevance, without_small
from oven.vision.progress import Progress

TOY_TASKS = (  # a box's side, and the noise
    *((side, 0) for side in (1e-6, 0.2, 0.5, 0.8)),
    *((side, noise) for side in (1e-6, 0.5) for noise in (0.25, 0.5)),
    (0.5, 1),
)
PROMINENT = 0.02  # of the frame: what 95% of real questions about 'this bird' point to has as much
THRESHOLDS = [n / 20 for n in range(1, 20)]


class Cases(NamedTuple):
    """Each pair of a photo and a class that COCO boxes in it."""

    boxes: Tensor
    weights: Tensor
    counts: Tensor  # COCO's, up to the number of slots
    photos: pl.Series


def real_cases(data: Path, split: str, like_size: bool) -> Cases:
    photos = pl.read_csv(data / "counting/photos.csv").filter(coco2017_split=split)
    found = Detector(DEFAULT_DETECTOR).detect(
        hash_texts(photos["coco_id"].cast(pl.String)),
        lambda place: Image.open(data / "counting" / photos["file"][place]).convert("RGB"),
        Progress(),
    )
    area = (pl.col("x1") - pl.col("x0")) * (pl.col("y1") - pl.col("y0"))
    counted = area >= (LEAST_AREA if like_size else 0) * area.max()
    pairs = (
        pl.read_parquet(data / "counting/boxes.parquet")
        .join(photos.with_row_index("place"), on="coco_id")
        .group_by("place", "category")
        .agg(count=counted.sum().clip(upper_bound=SLOTS), largest=area.max())
        .filter(pl.col("largest") >= (PROMINENT if like_size else 0))
        .sort("place", "category")
    )
    proposals = [found.at(place) for place in pairs["place"]]
    weights = [relevance(p, [name]) for p, name in zip(proposals, pairs["category"], strict=True)]
    boxes = torch.from_numpy(np.stack([p.boxes for p in proposals]))
    counts = torch.tensor(pairs["count"].to_list()).float()
    return Cases(boxes, torch.stack(weights), counts, pairs["place"])


def trained_on_proposals(cases: Cases) -> CountingModule:
    torch.manual_seed(0)
    module = CountingModule()

    def loss() -> Tensor:
        some = torch.randint(len(cases.counts), (BATCH,))
        count = module(cases.boxes[some], cases.weights[some]).count
        return functional.smooth_l1_loss(count, cases.counts[some], beta=0.5)

    train(module, loss, 200, 0.03)
    return module


def only_like_size(cases: Cases) -> Cases:
    return cases._replace(weights=without_small(cases.boxes, cases.weights))


def fit_like_size(data: Path) -> None:
    cases, model = real_cases(data, "train", like_size=True), LikeSizeCounter()
    model.counter = trained_on_proposals(only_like_size(cases)).requires_grad_(False)

    def loss() -> Tensor:
        several = model(cases.boxes, cases.weights)[1]
        return functional.binary_cross_entropy(several, (cases.counts > 1).float())

    for values in model.calibration.parameters():
        torch.nn.init.zeros_(values)
    train(model.calibration, loss, 300, 0.2)
    state = {
        name: values.double().round(decimals=4).tolist()
        for name, values in model.state_dict().items()
    }
    WEIGHTS.write_text(json.dumps(state).replace(', "', ',\n "') + "\n")


def outcomes(counts: Tensor, cases: Cases) -> list[Tensor]:
    """Whether each count is right, and whether it is right about there being several."""
    counts = counts.detach().round().clamp(max=SLOTS)
    return [counts == cases.counts, (counts > 1) == (cases.counts > 1)]


def gain(ours: Tensor, theirs: Tensor, photos: pl.Series) -> str:
    """In points, with half the width of a 95% interval in which a photo's cases go together."""
    lead = (ours.double() - theirs.double()).numpy()
    by_photo = np.bincount(photos.to_numpy(), lead - lead.mean())
    return f"{100 * lead.mean():+.1f} ± {196 * np.linalg.norm(by_photo) / len(lead):.1f}"


def report_real(data: Path, like_size: bool, toy: CountingModule) -> None:
    fit, test = (real_cases(data, split, like_size) for split in ("train", "val"))
    if like_size:
        fit, test = only_like_size(fit), only_like_size(test)

    def above(threshold: float, cases: Cases) -> list[Tensor]:
        return outcomes((cases.weights > threshold).sum(1).float(), cases)

    # Each measure gets the threshold that suits it best.
    best = [max(THRESHOLDS, key=lambda t: above(t, fit)[n].sum()) for n in range(2)]
    plain = [above(threshold, test)[n] for n, threshold in enumerate(best)]
    results = {"Boxes above {} and {}".format(*best): plain}
    modules = {"untrained": CountingModule(), "toy": toy, "proposals": trained_on_proposals(fit)}
    for name, module in modules.items():
        results[f"Module, {name}"] = outcomes(module(test.boxes, test.weights).count, test)
    rows = [
        [name]
        + [f"{100 * right.float().mean():.1f}" for right in both]
        + [gain(*pair, test.photos) for pair in zip(both, plain, strict=True)]
        for name, both in results.items()
    ]
    title = f"{len(test.counts)} counts of {'like size' if like_size else 'any size'}"
    print_table([title, "Exact, %", "Several, %", "Gain, exact", "Gain, several"], rows)


def report_flag(data: Path) -> None:
    test = real_cases(data, "val", like_size=True)
    several, truth = LikeSizeCounter.trained()(test.boxes, test.weights)[1], test.counts > 1
    flagged = several >= 0.5
    print(
        f"The shipped weights flag {flagged.sum()} cases with a mean confidence of "
        f"{several[flagged].mean():.2f}, and {truth[flagged].sum()} of COCO's {truth.sum()}."
    )


def run(args: Namespace, folder: Path) -> None:
    rows, toy = [], {}
    for task in TOY_TASKS:
        models = [trained_on_toy(with_module, *task) for with_module in (True, False)]
        rows.append([*map(str, task), *(f"{100 * toy_accuracy(m, *task):.1f}" for m in models)])
        toy[task] = models[0].counter
    print_table(["Side", "Noise", "Module, %", "Baseline, %"], rows)
    for like_size in (False, True):
        report_real(args.data, like_size, toy[0.5, 0.25])
    report_flag(args.data)


if __name__ == "__main__":
    fit_like_size(Path("../shared/data"))
