"""What the user says about a conversion."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from optmigrate._errors import UsageError, reported_as

KERAS3_TARGETS = ("auto", "keras", "compat")


@dataclass(frozen=True)
class UsersCode:
    """The values of `--model` and `--custom-objects`, as they were typed."""

    model: str | None = None
    custom_objects: tuple[str, ...] = ()


@dataclass(frozen=True)
class Options:
    """Except for `code`, the fields are the keywords of `optmigrate.convert`."""

    target: str = "auto"
    build: Callable[[], Any] | None = None
    custom_objects: Mapping[str, Any] = field(default_factory=dict)
    optimizer: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    names: Mapping[str, Any] = field(default_factory=dict)
    objects: Sequence[str] = ()
    weights_only: bool = False
    allow_code: bool = False
    architecture: str | os.PathLike[str] | None = None
    code: UsersCode = UsersCode()
    inference: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.objects, str):
            object.__setattr__(self, "objects", (self.objects,))
        if self.inference:
            object.__setattr__(self, "weights_only", True)

    def check(self, targets: Sequence[str]) -> None:
        if self.target not in targets:
            raise UsageError(f"`{self.target}` is not a target.", f"Use {', '.join(targets)}.")
        if self.build and self.architecture:
            raise UsageError("build= and architecture= both give the model.", "Drop one of them.")
        if self.weights_only and (self.optimizer or self.settings):
            raise UsageError(
                "--weights-only leaves no optimizer for --optimizer or --set.", "Drop one of them."
            )

    def without_optimizer(self) -> Self:
        return replace(self, weights_only=True, optimizer=None, settings={})

    def call_build(self) -> Any:
        assert self.build is not None
        what = f"{getattr(self.build, '__name__', 'build')}() failed"
        with reported_as(UsageError, what, "It must take no arguments, and return the model."):
            return self.build()
