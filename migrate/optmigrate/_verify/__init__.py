"""`optmigrate.verify`: evidence that a conversion holds the source's state and goes on alike.

The source is parsed by the converter's readers, which make it safe to open. From there the paths
part: weights are matched by value, the converted file is loaded by Keras itself, and the old
predictions, losses, gradients and updates come from `_reference`.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from optmigrate._saved.options import Options
from optmigrate._verify.report import Verification

__all__ = ["Verification", "verify"]


def verify(
    source: str | os.PathLike[str],
    converted: str | os.PathLike[str],
    *,
    steps: int | None = None,
    plot: str | os.PathLike[str] | None = None,
    data: str | os.PathLike[str] | None = None,
    old_python: str | os.PathLike[str] | None = None,
    build: Callable[[], Any] | None = None,
    architecture: str | os.PathLike[str] | None = None,
    custom_objects: Mapping[str, Any] | None = None,
    optimizer: str | None = None,
    settings: Mapping[str, Any] | None = None,
    names: Mapping[str, Any] | None = None,
    objects: Sequence[str] = (),
    weights_only: bool = False,
    inference: bool = False,
    allow_code: bool = False,
) -> Verification:
    """Compare a converted file with its source.

    The result is true if no check found a difference, and the weights and the predictions were
    among those that could be made.

    Args:
        source: The old file, in any form that `convert` takes.
        converted: What `convert` wrote.
        steps: How many gradients to replay. The default is 100, and fewer for a large model.
        plot: A .png, .svg or .pdf file in which to draw the drift.
        data: An .npz file with one batch of your own, as `x` and `y`.
        old_python: The Python of the release that saved the source, to ask in tf-keras's place.

    The other arguments mean what they mean to `convert`.
    """
    options = Options(
        build=build,
        architecture=architecture,
        custom_objects=custom_objects or {},
        optimizer=optimizer,
        settings=settings or {},
        names=names or {},
        objects=objects,
        weights_only=weights_only,
        inference=inference,
        allow_code=allow_code,
    )
    from optmigrate._verify.checks import VerifyOptions, run_checks

    extras = VerifyOptions(steps, plot, data, os.fspath(old_python) if old_python else None)
    return run_checks(source, converted, options, extras)
