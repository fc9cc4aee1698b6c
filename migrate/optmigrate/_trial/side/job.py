"""What the parent asks of a side."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._reference.portable import job


@dataclass(frozen=True)
class Job(job.Job):
    module = "_trial.side.session"

    target: str
    """A script or a notebook, or with `is_module` a module."""
    args: list[str]
    is_module: bool
    steps: int
    old_release: str | None = None
    """Set for the reference: the release that tf-keras stands for, if this Python needs it to."""
    run_options: list[str] | None = None
    """Start the program through `optmigrate run`, with these options."""
    follow: str | None = None
    """The reference's folder. After each update, the variables take the values that it had."""
    nudge: bool = False
    """Change the last bits of those values, to see what rounding alone does."""
    first_on_path: str | None = None
    sources: dict[str, str] = field(default_factory=dict)
    """The real path of a file of code, and the file whose text to run in its place."""
