"""The drift over the steps of a comparison, as a picture."""

from pathlib import Path

from optmigrate._compare.report import Comparison
from optmigrate._plots import Curve, Panel, draw_panels


def draw(path: Path, found: Comparison) -> None:
    steps = "updates"
    if found.differences:
        first = found.differences[0]
        steps += f"; first to part, at step {first.step}: {first.cause}"
    draw_panels(path, [Panel(f"Drift from {found.old}", steps, [Curve(found.drift, found.new)])])
