"""SEEN and UNSEEN accuracy over training, where one is often traded for the other."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from oven.evaluation.baselines.results import Check

_LINES = {"seen": "SEEN", "unseen": "UNSEEN", "harmonic_mean": "Harmonic mean of all parts"}


def plot_curve(path: str, title: str, curve: Sequence[Check]) -> None:
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    steps = [check.step for check in curve]
    for field, label in _LINES.items():
        axes.plot(steps, [getattr(check, field) for check in curve], marker=".", label=label)
    axes.axvline(Check.best(curve).step, color="grey", linestyle=":", label="Kept")
    axes.set(title=title, xlabel="Step", ylabel="Validation accuracy, %", ylim=(-2, 102))
    figure.legend(loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=120)
