"""The drift over the steps of a replay, as a picture."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from optmigrate._atomic import staged
from optmigrate._errors import UsageError
from optmigrate._urls import Location
from optmigrate._verify.report import Replay

_SUFFIXES = (".png", ".svg", ".pdf")
_FLOOR = 1e-9
_OTHERS = {
    "fresh": ("a fresh optimizer", "#d55e00", ":"),
    "stock": ("stock Keras 3, given the same state", "#e69f00", "--"),
}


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


def draw(path: Location, replays: Sequence[Replay]) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(7.5, 4.2 * len(replays)), dpi=120, layout="constrained")
    for axes, replay in zip(
        figure.subplots(len(replays), squeeze=False).flat, replays, strict=True
    ):
        curves = [(replay.others[key], *_OTHERS[key]) for key in _OTHERS if key in replay.others]
        curves.append((replay.drift, f"this conversion ({replay.converted})", "#0072b2", "-"))
        for drift, name, colour, style in curves:
            axes.semilogy(
                range(1, len(drift) + 1),
                np.maximum(drift, _FLOOR),
                color=colour,
                linestyle=style,
                linewidth=2,
                marker="o" if len(drift) == 1 else None,
                label=_plain(f"{name}: {drift[-1]:.2g}"),
            )
        place = f" (`{replay.optimizer}`)" if replays[1:] else ""
        axes.set_title(_plain(f"Drift from {replay.reference}{place}"), loc="left")
        axes.set_xlabel("steps after resuming, all on the same gradients")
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
