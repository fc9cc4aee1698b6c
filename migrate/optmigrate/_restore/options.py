"""What the user says about a conversion."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from optmigrate._errors import UsageError

KERAS3_TARGETS = ("auto", "keras", "compat")
TF_KERAS = "tf-keras"


@dataclass(frozen=True)
class Options:
    """The fields are the keywords of `optmigrate.convert`."""

    target: str = "auto"
    build: Callable[[], Any] | None = None
    custom_objects: Mapping[str, Any] = field(default_factory=dict)
    optimizer: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    names: Mapping[str, Any] = field(default_factory=dict)
    objects: Sequence[str] = ()
    weights_only: bool = False
    allow_code: bool = False

    def check(self, targets: Sequence[str]) -> None:
        if self.target not in targets:
            raise UsageError(f"`{self.target}` is not a target.", f"Use {', '.join(targets)}.")
        if self.weights_only and (self.optimizer or self.settings):
            raise UsageError(
                "--weights-only leaves no optimizer for --optimizer or --set.", "Drop one of them."
            )
