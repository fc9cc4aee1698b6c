"""What the parent asks of a side."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._reference.portable import job

MANY_CALLS = 100
"""From so many calls of `fit` or `predict` on, the time that each takes to start matters."""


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
    script: str | None = None
    """For a notebook, the script that holds its cells."""
    copy: str = ""
    """The root of the copy that the program runs in. Empty under an overlay."""
    is_guarded: bool = True
    """Whether the operating system stops the writes that are not diverted."""
    replaced: list[str] = field(default_factory=list)
    """The originals of the files that the copy has from a git revision."""
