"""Drift over steps, as a picture."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from optmigrate._atomic import staged
from optmigrate._errors import UsageError
from optmigrate._urls import Location

_SUFFIXES = (".png", ".svg", ".pdf")
_FLOOR = 1e-9


@dataclass(frozen=True)
class Curve:
    drift: Sequence[float]
    name: str
    colour: str = "#0072b2"
    style: str = "-"


@dataclass(frozen=True)
class Panel:
    title: str
    steps: str
    """The label of the horizontal axis."""
    curves: Sequence[Curve]


def check_plot(path: Location, inputs: Sequence[Path]) -> None:
    """Refuse before the work and not after it."""
    if path.suffix not in _SUFFIXES:
        raise UsageError(f"{path} is no name for a picture.", "End it in .png, .svg or .pdf.")
    if isinstance(path, Path) and path.exists() and any(path.samefile(file) for file in inputs):
        raise UsageError(f"{path} is one of the files to compare.", "Plot to another file.")
    if isinstance(path, Path) and not path.absolute().parent.is_dir():
        raise UsageError(f"The folder of {path} does not exist.", "Make it first.")
    if importlib.util.find_spec("matplotlib") is None:
        raise UsageError("--plot needs matplotlib.", "Run: pip install 'optmigrate[plot]'")


def draw_panels(path: Location, panels: Sequence[Panel]) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(7.5, 4.2 * len(panels)), dpi=120, layout="constrained")
    for axes, panel in zip(figure.subplots(len(panels), squeeze=False).flat, panels, strict=True):
        for curve in panel.curves:
            axes.semilogy(
                range(1, len(curve.drift) + 1),
                [max(drift, _FLOOR) for drift in curve.drift],
                color=curve.colour,
                linestyle=curve.style,
                linewidth=2,
                marker="o" if len(curve.drift) == 1 else None,
                label=_plain(f"{curve.name}: {curve.drift[-1]:.2g}"),
            )
        axes.set_title(_plain(panel.title), loc="left")
        axes.set_xlabel(panel.steps)
        axes.set_ylabel("gap between the weights / distance moved")
        axes.set_ylim(_FLOOR / 3, max(10.0, axes.get_ylim()[1]))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="best", bbox_to_anchor=(0, 0.2, 1, 0.55), frameon=False)
    with staged(path) as scratch:
        figure.savefig(scratch, metadata={"Software": None} if path.suffix == ".png" else None)


def _plain(text: str) -> str:
    """Between dollar signs, matplotlib would read a name from a file as a formula."""
    return text.replace("$", r"\$")
