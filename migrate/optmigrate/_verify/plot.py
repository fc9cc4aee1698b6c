"""The drift over the steps of a replay, as a picture."""

from collections.abc import Sequence

from optmigrate._plots import Curve, Panel, draw_panels
from optmigrate._urls import Location
from optmigrate._verify.report import Replay

_OTHERS = {
    "fresh": ("a fresh optimizer", "#d55e00", ":"),
    "stock": ("stock Keras 3, given the same state", "#e69f00", "--"),
}


def draw(path: Location, replays: Sequence[Replay]) -> None:
    draw_panels(path, [_panel(replay, is_one_of_several=len(replays) > 1) for replay in replays])


def _panel(replay: Replay, *, is_one_of_several: bool) -> Panel:
    curves = [Curve(replay.others[key], *_OTHERS[key]) for key in _OTHERS if key in replay.others]
    curves.append(Curve(replay.drift, f"this conversion ({replay.converted})"))
    place = f" (`{replay.optimizer}`)" if is_one_of_several else ""
    steps = "steps after resuming, all on the same gradients"
    return Panel(f"Drift from {replay.reference}{place}", steps, curves)
