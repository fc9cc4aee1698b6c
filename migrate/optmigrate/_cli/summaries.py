"""The rows in which `inspect` and `convert` describe a file."""

from typing import TYPE_CHECKING

from optmigrate._cli.console import line

if TYPE_CHECKING:
    from optmigrate._saved.report import OptimizerSummary


def row(name: str, text: str) -> None:
    line(f"  {name:<13}{text}")


def show_optimizer(optimizer: "OptimizerSummary") -> None:
    slots = ", ".join(f"{name} for {count}" for name, count in (optimizer.slots or {}).items())
    unknown = "the file does not tell"
    row("step count", unknown if optimizer.iterations is None else f"{optimizer.iterations:,}")
    if optimizer.slots is None:
        row("slots", "unnamed")
    else:
        row("slots", f"{slots} variables" if slots else "none")
    settings = [
        f"{name}={_shown(value)}"
        for name, value in {**optimizer.settings, **(optimizer.loss_scale or {})}.items()
        if value is not None and name != "name"
    ]
    row("settings", ", ".join(settings) or unknown)


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return str(value.get("class_name", "..."))
    return f"{value:.6g}" if isinstance(value, float) else str(value)
