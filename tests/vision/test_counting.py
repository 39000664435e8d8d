import json
import runpy

import pytest

torch = pytest.importorskip("torch")

from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from oven.vision.counting import SLOTS, CountingModule


def with_curves(rises, slots=SLOTS):
    module = CountingModule(slots).double().requires_grad_(False)
    for curve, values in zip(module.curves, rises, strict=True):
        curve.rises.copy_(torch.as_tensor(values, dtype=torch.float64))
    return module


def random_curves(seed):
    return with_curves(torch.randn(8, 16, generator=torch.Generator().manual_seed(seed)))


def counted(module, boxes, weights):
    boxes, weights = (torch.tensor(values, dtype=torch.float64) for values in (boxes, weights))
    return module(boxes.reshape(1, len(weights), 4), weights[None])


def square(place):
    return [2 * place, 0, 2 * place + 1, 1]


def test_it_matches_the_authors_module(real_data):
    reference = json.loads((real_data / "counting/reference_cases.json").read_text())
    assert len(reference["cases"]) == 100
    for case in reference["cases"]:
        rises = [curve[1:] for curve in reference["weights"][case["weights"]]]
        found = counted(with_curves(rises, case["slots"]), case["boxes"], case["attention"])
        for name, value in found._asdict().items():
            assert value[0].tolist() == pytest.approx(case[name], abs=1e-9, rel=0), case["name"]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=SLOTS), st.integers(0, 99))
def test_clear_cases_are_exact_with_any_curves_and_any_number_of_boxes(boxes, seed):
    objects = len({place for place, is_relevant in boxes if is_relevant})
    found = counted(random_curves(seed), [square(p) for p, _ in boxes], [w for _, w in boxes])
    assert float(found.count) == pytest.approx(objects, abs=1e-6)
    assert found.output[0].tolist() == pytest.approx(torch.eye(SLOTS + 1)[objects], abs=1e-6)


def test_only_the_heaviest_boxes_count_in_any_order_and_scale():
    torch.manual_seed(0)
    corners, weights = torch.rand(1, 30, 2).double(), torch.rand(1, 30).double()
    boxes, module = torch.cat([corners, corners + 0.4], 2), random_curves(0)
    heaviest = weights[0].argsort()[-SLOTS:]
    stretched = boxes[:, heaviest] * torch.tensor([640, 480, 640, 480])
    expected = module(stretched, weights[:, heaviest]).output
    assert torch.allclose(module(boxes, weights).output, expected)


def test_boxes_that_partly_overlap_count_between_one_and_two():
    # IoU 1/3. Each share is 1 / (1 + 1/9), so the count is sqrt(2 * 2/3 * 0.81 + 2 * 0.9).
    found = counted(with_curves(torch.ones(8, 16)), [[0, 0, 2, 1], [1, 0, 3, 1]], [1, 1])
    assert float(found.count) == pytest.approx(2.88**0.5)
    assert float(found.confidence) == pytest.approx(0.5 + (0.5 + 1 / 6) / 2)


def test_it_beats_the_sum_of_the_weights_on_the_toy_task():
    toy = runpy.run_path(ROOT / "benchmarks/counting_toy.py")
    module, baseline = (
        toy["toy_accuracy"](toy["trained_on_toy"](with_module, 0.5, 0, steps=150), 0.5, 0)
        for with_module in (True, False)
    )
    assert module > baseline + 0.2
