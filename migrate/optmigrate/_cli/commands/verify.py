import contextlib
import json
import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from optmigrate._cli import options as shared
from optmigrate._cli.console import line, result
from optmigrate._cli.startup import start_tensorflow
from optmigrate._saved.options import Options

if TYPE_CHECKING:
    from optmigrate._verify import Verification


@shared.with_source_options
def command(
    *,
    source: Annotated[str, typer.Argument(help="The old file.")],
    converted: Annotated[str, typer.Argument(help="What convert wrote.")],
    steps: Annotated[
        int | None,
        typer.Option(metavar="N", help="Gradients to replay: 100, or fewer for a large model."),
    ] = None,
    plot: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Draw the drift in a .png, .svg or .pdf file."),
    ] = None,
    data: Annotated[
        str | None,
        typer.Option(metavar="FILE.npz", help="Also compare on your own batch, saved as x and y."),
    ] = None,
    old_python: Annotated[
        str | None,
        typer.Option(metavar="PYTHON", help="Ask the Keras that saved the source, not tf-keras."),
    ] = None,
    options: Options,
    as_json: shared.Json = False,
) -> None:
    """Check that a converted file holds the source's state, and trains on as the source would."""
    start_tensorflow(start_xla=True, for_checks=True)
    from optmigrate._verify.checks import VerifyOptions, run_checks

    with contextlib.redirect_stdout(sys.stderr):  # The user's code may print.
        extras = VerifyOptions(steps, plot, data, old_python)
        found = run_checks(source, converted, options, extras)
    if as_json:
        result(json.dumps(found.as_json(), indent=2))
    else:
        show(found)
    if not found.ok:
        raise typer.Exit(1)


def show(found: "Verification") -> None:
    from optmigrate._verify.report import Finding

    line(f"{found.converted} against {found.source}")
    several = len({check.optimizer for check in found.checks} - {None}) > 1
    replays, heading = {replay.optimizer: replay for replay in found.replays}, None
    for check in found.checks:
        if several and check.optimizer not in (None, heading):
            heading = check.optimizer
            line(f"`{heading}`")
        outcome = check.outcome.upper() if check.outcome is Finding.DIFFERENT else check.outcome
        line(f"  {check.name:<16}{outcome:<13}{check.detail}")
        replay = replays.get(str(check.optimizer)) if check.name == "replay" else None
        if replay and any(replay.worst.values()):
            worst = (f"{name} {drift:.1e}" for name, drift in replay.worst.items() if drift)
            line(f"{'':<31}worst: {', '.join(worst)}")
    counts = Counter(check.outcome for check in found.checks)
    skipped = counts.pop(Finding.NOT_CHECKED, 0)
    different = counts[Finding.DIFFERENT]
    verdict = f"Differences in {different} of" if different else "No difference in"
    rest = f"; {skipped} could not be made" if skipped else ""
    line(f"{verdict} {counts.total()} checks{rest}.")
    for check in found.checks:
        if check.remedy:
            line(f"NOT VERIFIED, since the {check.name} could not be checked. {check.remedy}")
